import json
import re

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.support import ROOT
from whymake.report.own.chapter import chapter
from whymake.report.own.kernel import execute
from whymake.spec.errors import StudyError
from whymake.spec.own_notebooks import OwnNotebook


def shown(*cells):
    for cell in cells:
        cell.metadata.tags = []
    return chapter(new_notebook(cells=cells, metadata={"whymake": {"path": "my_notes.ipynb"}}))


def test_a_notebook_runs_on_this_runs_results_until_a_cell_fails(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "summary.json").write_text("the earlier run")
    (tmp_path / "helper.py").write_text("WORD = 'imported'")
    cells = [
        new_markdown_cell("# Mine\n## A part"),
        new_code_cell(
            "import helper, logging, os\n%time print(helper.WORD, os.path.getsize(rows) > 0)\n"
            "assert logging.getLogger('whymake.progress').level > logging.INFO"
        ),
        new_code_cell("print(open('../results/summary.json').read(), settings['question'])"),
        new_code_cell("import matplotlib.pyplot as plt\nplt.plot([1, 2])"),
        new_code_cell("# Oops\n1 / 0"),
        new_markdown_cell("Never reached"),
    ]
    file, out = tmp_path / "notebooks" / "mine.ipynb", tmp_path / "out.ipynb"
    kernel = {"name": "elsewhere", "display_name": "Elsewhere"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), file)
    before, notebook = file.read_bytes(), OwnNotebook.read(tmp_path, "notebooks/mine.ipynb")
    failure = execute(notebook, tmp_path, ROOT / "results", pd.DataFrame([1]).to_parquet, out)
    assert "failed in cell 5, which begins `# Oops`. ZeroDivisionError" in failure
    assert file.read_bytes() == before
    html = chapter(json.loads(out.read_bytes()))
    assert html.startswith("<h2>Mine</h2>") and "<h3>A part</h3>" in html
    assert "imported True" in html and "cell 5" in html and "data:image/png" in html
    assert '"answers"' in html and "'treatment': 'discount'" in html
    assert not re.search("earlier run|Never reached|Line2D|import helper", html)


def test_a_kernel_that_dies_names_its_cell(tmp_path):
    cells = [new_code_cell("print(1)"), new_code_cell("import os; os._exit(3)")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "mine.ipynb")
    notebook = OwnNotebook.read(tmp_path, "mine.ipynb")
    failure = execute(notebook, tmp_path, ROOT / "results", None, tmp_path / "out.ipynb")
    assert "failed in cell 2" in failure and "kernel died" in failure


def test_a_chapter_runs_and_fetches_nothing():
    html = (
        '<style>b {color: red}</style><script>alert(1)</script><img src="https://example.org/a.png">'
        '<table><tr><td onclick="alert(2)" style="background: url(//example.org)">kept</div></main>'
    )
    outputs = [
        new_output("display_data", {"text/html": html}),
        new_output("display_data", {"text/html": "<div><script>plot()</script></div>"}),
        new_output("stream", text="<b>as text</b>"),
    ]
    found = shown(
        new_markdown_cell("![remote](https://example.org/b.png) <script>alert(3)</script>"),
        new_code_cell(outputs=outputs),
    )
    assert found.startswith("<h2>My notes</h2>") and "<td>kept</td>" in found
    assert "&lt;b&gt;as text" in found and "interactive output is left out" in found
    assert not re.search("<script|<style|example.org|onclick|</main", found)
    assert found.count("<div") == found.count("</div")


@pytest.mark.parametrize(
    ("path", "message"),
    [("mien.ipynb", "Did you mean `mine.ipynb`"), ("mine.ipynb", "is no notebook")],
)
def test_a_notebook_that_cannot_be_read(tmp_path, path, message):
    (tmp_path / "mine.ipynb").write_text("print(1)")
    with pytest.raises(StudyError, match=message):
        OwnNotebook.read(tmp_path, path)
