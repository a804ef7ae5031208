"""The manual names only what exists, and its snippets work.

The tests named in `RUN_BY` run the pages' shell commands, and the snippet of tracking.md, in real
studies.
"""

import re
import shutil
import subprocess
import sys
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML
from snakemake.cli import get_argument_parser
from typer.main import get_command

from tests.support import ROOT
from whymake.cli import app
from whymake.commands.check import check
from whymake.data.examples import discount
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.graph.read import read_graph
from whymake.report.notebook import BROKE, PUBLISH
from whymake.spec import reference
from whymake.spec.document import parse
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.settings.base import NoOptions

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLES = {p.parent.name: YAML(typ="safe").load(p) for p in ROOT.glob("examples/*/params.yaml")}
COMMANDS = get_command(app).commands
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")

STUDIES = {
    "ab-tests.md": ["checkout"],
    "changes.md": ["call_centre"],
    "confounders.md": ["discount"],
    "cross-sections.md": [None],
    "heterogeneity.md": ["email"],
    "mediation.md": [None],
    "natural-experiments.md": ["spend_threshold", None, None],
    "panels.md": ["store_rollout"],
    "promotions-and-prices.md": ["promotions"],
    "scenarios.md": ["call_centre"],
    "series.md": ["launch"],
    "survival.md": ["churn"],
}
"""The example whose table each of a page's whole params.yaml fits."""
RUN_BY = {
    "README.md": "pipeline/test_manual.py",
    "commands.md": "pipeline/test_manual.py",
    "tracking.md": "pipeline/test_tracking.py",
    "tutorial.md": "pipeline/test_tutorial.py",
    "experiments.md": "pipeline/test_dvc.py",
    "clusters.md": "slurm/check_slurm.py",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def snippets(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def code(page):
    """Each span in backticks, and each shell command."""
    spans = [token.content for token in tokens(page) if token.type == "code_inline"]
    return spans + re.split(r"\n| && ", "".join(snippets(page, "sh")))


def found(pattern, page):
    return {match[1] for span in code(page) if (match := re.search(pattern, span))}


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    parts = tokens(page)
    titles = (parts[i + 1].content for i, part in enumerate(parts) if part.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@cache
def options(command):
    if command == "snakemake":
        return set(OPTION.findall(get_argument_parser().format_usage()))
    own = {name for each in COMMANDS[command].params for name in each.opts if OPTION.match(name)}
    return own | options("snakemake") if command in ("run", "verify") else own


def laid_over(example, snippet):
    bases = {"graph", "confounders", "design"}
    replaced = {*bases, "covariates"} if bases & snippet.keys() else set()
    kept = {key: value for key, value in example.items() if key not in replaced}
    return kept | snippet | {"data": example["data"] | snippet.get("data", {})}


def run_python(page):
    names = {}
    for snippet in snippets(DOCS / page, "python"):
        exec(snippet, names)
    return names


@each_page
def test_links_resolve(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


@each_page
def test_yaml_snippets_are_valid_changes_to_some_example(page):
    for text in snippets(page, "yaml"):
        if text.startswith(("# profiles/", "# yaml-language-server")):
            continue
        snippet, problems = parse(text, page.name).values, set()
        if "graph" in snippet:
            read_graph(snippet["graph"])
        whole = "source" in snippet.get("data", {}) and {"question", "graph"} & snippet.keys()
        for example in [{"data": {}}] if whole else EXAMPLES.values():
            try:
                validate(laid_over(example, snippet))
                break
            except StudyError as error:
                problems.add(str(error))
        else:
            pytest.fail("\n".join([text, *problems]))


def with_noise(rows=600):
    """The columns that the pages with no example name."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, rows))
    state, year = rng.integers(12, size=rows), rng.integers(2018, 2024, size=rows)
    return pd.DataFrame(
        {"state": state, "year": year, "expanded": (state < 6) & (year > 2020), "insured": a > 0}
        | {"age": 40 + 9 * b, "education": 12 + c, "person_weight": np.exp(d / 4)}
        | {"near_college": a > 0, "region": state, "schooling": 12 + a + b, "wage": b + c}
        | {"advert": d > 0, "visits": d + a, "sales": d + a + c}
        | {
            "treat": d > 0,
            "job_seek": d + a,
            "depress2": a + c,
            "econ_hard": year,
            "sex": b > 0,
        }
    )


@pytest.mark.parametrize("page", STUDIES)
def test_a_kind_of_study_opens_with_settings_that_are_ready_to_run(page, tmp_path, capsys):
    whole = [text for text in snippets(DOCS / page, "yaml") if "source:" in text]
    assert whole[0] == snippets(DOCS / page, "yaml")[0]
    (tmp_path / "data").mkdir()
    for text, example in zip(whole, STUDIES[page], strict=True):
        frame = (
            import_module(f"whymake.data.examples.{example}").table() if example else with_noise()
        )
        frame.to_csv(tmp_path / parse(text, page).values["data"]["source"], index=False)
        (tmp_path / "params.yaml").write_text(text, "utf-8")
        assert check(tmp_path) and "ready to run" in capsys.readouterr().out


@each_page
def test_settings_exist(page):
    known, block = set(), ""
    for line in reference.settings.page().splitlines():
        if match := re.match(r"#+ `([\w.]+)`", line):
            block = match[1]
            known.add(block)
        elif match := re.match(r"- ((`\w+`(, )?)+)", line):
            known |= {f"{block}.{name}" for name in re.findall(r"\w+", match[1])}
    named = found(r"^((?:data|question|design|checks|model|learners)(?:\.\w+)+)(?::|$)", page)
    assert named - {"checks.csv"} <= known


@each_page
def test_commands_and_their_options_exist(page):
    for line in code(page):
        if match := re.match(r"whymake ([a-z]+)|(snakemake)\b", line):
            assert set(OPTION.findall(line)) <= options(match[1] or match[2]), line
    assert found(r"--example ([a-z-]+)", page) <= EXAMPLES.keys()
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"))
    assert found(r"^make ([\w-]+)", page) <= set(targets)
    benchmarks = {path.stem for path in ROOT.glob("benchmarks/*.py")}
    assert found(r"-m benchmarks\.(\w+)", page) <= benchmarks


def test_every_command_is_one_that_a_test_runs():
    assert {page.name for page in PAGES if snippets(page, "sh")} == RUN_BY.keys()
    for page, test in RUN_BY.items():
        assert f'{page}"' in (ROOT / "tests" / test).read_text("utf-8")
    run = "".join(text for page in PAGES for text in snippets(page, "sh"))
    run += "dvc repro\nwhymake --help"  # By test_dvc.py and test_cli.py.
    for page in PAGES:
        assert {
            each for each in found(r"^((whymake|dvc|snakemake) .*)", page) if each not in run
        } == set()


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"run", "verify", "ui"}))
def test_a_command_is_described_with_its_own_options(command):
    text = (DOCS / "commands.md").read_text("utf-8")
    section = text.split(f"\n## {command}\n")[1].partition("\n## ")[0]
    assert set(OPTION.findall(section)) == options(command)


def test_the_architecture_names_real_files():
    for name in found(r"^([a-z/_]+(?:/|\.py))$", DOCS / "architecture.md"):
        assert (ROOT / name).exists() or (ROOT / "src/whymake" / name).exists(), name


def test_no_python_snippet_goes_untested():
    pages = {page.stem for page in PAGES if snippets(page, "python")}
    assert pages == {"architecture", "own-code", "report", "results", "tracking"}


def test_the_python_interface(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "results", tmp_path / "my-study" / "results")
    discount.table().to_csv(tmp_path / "customers.csv", index=False)
    monkeypatch.chdir(tmp_path)
    names = run_python("results.md")
    assert len(names["run"].findings["balance"])
    assert (tmp_path / "discounts" / "results" / "report.html").exists()
    assert names["result"].ci_low < discount.EFFECT < names["result"].ci_high


def test_an_estimator_and_a_learner_of_ones_own():
    names, frame = run_python("own-code.md"), discount.table()
    assert names["result"].estimator == "estimate" and names["result"].verdict == "above"
    assert names["curved"]().fit(frame[["visits"]], frame["sales"]).n_features_in_ == 1


def test_a_section_of_ones_own(monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = []
    before = PUBLISH.set(shown.append)
    try:
        run_python("report.md")
    finally:
        PUBLISH.reset(before)
    assert "regression" in str(shown) and BROKE not in str(shown)


def test_the_estimator_that_shows_how_to_add_one():
    frame = discount.table().astype(float)
    task = Task(Sample(frame, "discount", "sales", ("visits",)), "att", quick=True)
    exec(snippets(DOCS / "architecture.md", "python")[0], names := {})
    result = names["estimate"](task, NoOptions()).estimate
    assert result.ci_low < discount.EFFECT < result.ci_high


def test_the_check_that_shows_how_to_add_one(tmp_path):
    """Two files of a copy of the source are written as the recipe says, and no other."""
    source = shutil.copytree(ROOT / "src/whymake", tmp_path / "whymake")
    _, function, declaration = snippets(DOCS / "architecture.md", "python")
    (source / "checks/small_arms.py").write_text(function, "utf-8")
    with (source / "spec/checks.py").open("a", encoding="utf-8") as file:
        file.write(declaration)
    study = (
        "import whymake; from whymake.data.examples.discount import table; "
        "print(whymake.estimate(table().head(40), treatment='discount', outcome='sales', "
        "confounders=[], estimator='naive'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", study], cwd=tmp_path, text=True)
    assert "`small_arms` failed" in printed and "Collect more." in printed
