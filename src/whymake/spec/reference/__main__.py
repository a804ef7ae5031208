from pathlib import Path

from whymake.spec.reference import files

for name, text in files().items():
    Path(name).write_text(text, "utf-8")
    print(f"Wrote {name}")
