"""An executed notebook of the user's as HTML, less its code and whatever could run or fetch."""

import re
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import PurePath
from typing import Any

import nh3
from markdown_it import MarkdownIt

from whymake.report.blocks import Callout, Text
from whymake.report.markup import Piece, pieces
from whymake.report.notebook import from_output

_IMAGES = ("image/png", "image/jpeg", "image/gif")
_UNSEEN = {"remove-cell", "remove_cell", "not-run"}
_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OBJECT = re.compile(r"\s*[\[(]?<[A-Za-z_].*>[\])]?\s*|Text\(.*\)", re.DOTALL)
"""What a plotting call leaves as a cell's value, such as `<Axes: >`."""
_SCRIPTED = "An interactive output is left out, since this page runs no script."
_TAGS = (nh3.ALLOWED_TAGS | {"tfoot"}) - {"nav", "header", "footer", "map", "area"}
_ATTRIBUTES = {
    **{tag: {"colspan", "rowspan"} for tag in ("td", "th")},
    "*": {"class"},
    "a": {"href"},
    "img": {"src", "alt"},
    "ol": {"start"},
    "details": {"open"},
}
_PROSE = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def chapter(notebook: Mapping[str, Any]) -> str:
    """Its opening heading, or else its file's name, is the title. Other headings rank below."""
    about = notebook["metadata"]["whymake"]
    cells = (c for c in notebook["cells"] if not _UNSEEN & set(c["metadata"]["tags"]))
    body = _safe("".join(part for cell in cells for part in _cell(cell)))
    title = escape(re.sub("[-_]", " ", PurePath(about["path"]).stem).capitalize())
    if opening := re.match(r"\s*<h([12])>(.*?)</h\1>", body, re.DOTALL):
        title, body = re.sub("</?a\\b[^>]*>", "", opening[2]), body[opening.end() :]
    top = min(map(int, re.findall(r"<h([1-6])\b", body)), default=3)
    body = re.sub(
        r"<(/?)h([1-6])\b[^>]*>", lambda m: f"<{m[1]}h{min(int(m[2]) - top + 3, 6)}>", body
    )
    notes: list[Any] = [Text(f"From the study's own notebook `{about['path']}`.", "small")]
    if failure := about.get("failure"):
        words = f"{failure} The analysis is not affected."
        notes.append(Callout(words, "bad", "This chapter is incomplete."))
    head = "".join(piece.html for piece in pieces(notes))
    return f'<h2>{title}</h2>{head}<div class="own">{body}</div>'


def _cell(cell: Mapping[str, Any]) -> Iterator[str]:
    if cell["cell_type"] == "markdown":
        text = "".join(cell["source"])
        for name, bundle in cell.get("attachments", {}).items():
            for mime in set(bundle).intersection(_IMAGES):
                address = f"data:{mime};base64,{''.join(''.join(bundle[mime]).split())}"
                text = text.replace(f"(attachment:{name})", f"({address})")
        yield _PROSE.render(text)
    elif not {"remove-output", "remove_output"} & set(cell["metadata"]["tags"]):
        printed = ""  # A kernel sends what is printed in pieces, as the clock has it.
        for output in cell.get("outputs", ()):
            if output.get("name") == "stdout":
                printed += "".join(output["text"])
            elif "data" in output:
                yield from (_text(printed), _output(output))
                printed = ""
        yield _text(printed)


def _output(output: Mapping[str, Any]) -> str:
    """The richest form that needs no script."""
    if "whymake" in output.get("metadata", {}):
        return from_output(dict(output)).html
    data = {m: "".join(v) for m, v in output["data"].items() if m.startswith(("text/", "image/"))}
    for mime in (*_IMAGES, "image/svg+xml"):
        if mime in data:
            body = "".join(data[mime].split()) if mime in _IMAGES else data[mime]
            return f"<figure>{Piece(body, mime, 'from the notebook').html}</figure>"
    if "text/html" in data:
        html = _safe(data["text/html"])
        if "<img" in html or nh3.clean(html, tags=set()).strip():
            return f'<figure><div class="scroll">{html}</div></figure>'
    elif "text/markdown" in data:
        return _PROSE.render(data["text/markdown"])
    elif not any(mime.startswith("application/") for mime in output["data"]):
        plain = data.get("text/plain", "")
        return "" if _OBJECT.fullmatch(plain) else _text(plain)
    return f'<p class="small">{_SCRIPTED}</p>'


def _text(text: str) -> str:
    return f"<pre>{escape(_ANSI.sub('', text).rstrip())}</pre>" if text.strip() else ""


def _safe(html: str) -> str:
    """Text, tables, links and embedded images, with every tag closed."""

    def kept(tag: str, attribute: str, value: str) -> str | None:
        starts = {"src": ("data:image/",), "href": ("https://", "http://")}.get(attribute, ("",))
        return value if value.startswith(starts) else None

    schemes = {"data", "http", "https"}
    return nh3.clean(html, _TAGS, None, _ATTRIBUTES, kept, url_schemes=schemes)
