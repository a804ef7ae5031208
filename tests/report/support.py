"""From a conclusion to HTML, without the pipeline."""

import re
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import study
from whymake.report import notebooks, render
from whymake.report.notebook import BROKE, Report
from whymake.report.render import page
from whymake.spec.folder import Run, save
from whymake.spec.load import validate


def run_of(frame, **settings):
    """A whole study in memory, with the arguments of `tests.support.study`."""
    settings["data"] = {"source": "frame", **settings.get("data", {})}
    conclusion = study(frame, **settings)
    return Run(conclusion.answers, conclusion.findings, validate(settings), {})


def section_html(run, *sections, per="comparison"):
    """A page of these sections alone. Fails if one broke, which a report would only say."""
    pieces = [piece for section in sections for piece in Report(run).draw(section, per)]
    return _whole(page("\n".join(piece.html for piece in pieces), run.settings))


def report_html(run, *chosen):
    """The report as the pipeline makes it, from these notebooks or from all of the study's."""
    names = chosen or notebooks(run.settings)
    with TemporaryDirectory() as name:
        folder = Path(name)
        save(run, folder)
        for notebook in names:
            render.execute(notebook, folder, folder)
        executed = [folder / "notebooks" / f"{notebook}.ipynb" for notebook in names]
        render.assemble(executed, folder, folder / "report.html")
        return _whole((folder / "report.html").read_text("utf-8"))


def text_of(html):
    """What a reader sees, less the figures."""
    html = re.sub(r"</?code>", "", html[html.index("<body>") :])
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def _whole(html):
    assert BROKE not in html, text_of(html).partition(BROKE)[2][:300]
    return html
