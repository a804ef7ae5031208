"""`whymake.run`, and the study that it and `whymake.load` give."""

import datetime
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ruamel.yaml import YAML

import whymake
from tests.commands.test_init import stranger  # noqa: F401 (a fixture)
from tests.pipeline.support import contents, environment, snakemake, table
from tests.support import ROOT
from whymake.analysis.api import frame_settings
from whymake.commands.save import _params
from whymake.data.source import Snapshot
from whymake.data.table import Table
from whymake.data.table.frames import frozen, write_parquet
from whymake.pipeline.git import git
from whymake.report.notebook import BROKE
from whymake.spec.load import read_settings
from whymake.spec.settings.data import Data

ODD = "<img src=x onerror=alert(1)> \x1b[2J$y$"
QUICK = {
    "question": {"treatment": "t", "outcome": "y"},
    "confounders": ["x"],
    "estimators": ["regression"],
}


def mixed():
    frame = table(n=300)
    return frame.assign(
        shop=pd.Categorical(np.arange(300) % 3 + 1, [3, 1, 2, 9]),
        day=pd.date_range("2024-01-01", periods=300, tz="Europe/Oslo"),
        x=frame["x"].astype("float32").mask(frame.index == 7),
    ).set_axis(range(900, 600, -1))


@pytest.fixture(scope="module")
def quick():
    return whymake.run(table(), **QUICK)


@pytest.mark.slow
def test_the_pipeline_gives_what_was_saved_byte_for_byte(tmp_path):
    frame, folder = mixed(), tmp_path / "study"
    study = whymake.run(
        frame,
        seed=np.int64(3),
        data={"missing": "drop", "where": "day > '2024-01-05'"},
        question=QUICK["question"],
        confounders=frame.columns[[0, 3]],
        estimators=["regression", "aipw"],
    )
    pd.testing.assert_frame_equal(frame, mixed())
    shown = study.estimates.copy()
    frame.loc[:, "y"], study.estimates.loc[:, "estimate"] = 0.0, 0.0
    study.save(folder)
    saved, loaded = contents(folder / "results"), whymake.load(folder)
    assert type(loaded) is type(study)
    assert loaded.answers == study.answers
    pd.testing.assert_frame_equal(loaded.estimates, shown, check_exact=True)

    tracked = git(folder, "ls-files").splitlines()
    assert {"params.yaml", "Snakefile", "data/table.parquet.dvc"} <= set(tracked)
    assert git(folder, "status", "--porcelain").split() == ["M", "metrics.json"]
    assert not [name for name in tracked if name.endswith(".parquet") or "results" in name]

    assert "Estimating" in snakemake(folder).stdout
    assert contents(folder / "results") == saved
    assert not list(folder.glob("results.*"))


def test_saving_overwrites_nothing_of_anothers(quick, tmp_path):
    (mine := tmp_path / "study/results/estimates.csv").parent.mkdir(parents=True)
    mine.write_text("mine")
    for _ in range(2):
        quick.save(tmp_path / "study")
    assert (tmp_path / "study/results.yours-1/estimates.csv").read_text() == "mine"
    before = contents(tmp_path / "study")
    for other, message in [
        (whymake.run(table(), seed=1, **QUICK), "params.yaml` is not this run's"),
        (whymake.run(table(seed=1), **QUICK), "table.parquet` is not this run's"),
        (whymake.load(tmp_path / "study"), "A loaded run"),
    ]:
        with pytest.raises(whymake.StudyError, match=message):
            other.save(tmp_path / "study")
    assert contents(tmp_path / "study") == before
    for path in (mine, mine / "below"):
        with pytest.raises(whymake.StudyError, match=r"is a file|Could not save"):
            quick.save(path)


def _pandas():
    return pd.DataFrame(
        {
            " padded ": [1, 2, 3],
            7: pd.array([1, None, 2**60], "Int64"),
            "codes": pd.Categorical([10, None, 2], [2, 10, 99], ordered=True),
            "bands": pd.cut([1, 5, 9], 2),
            "zoned": pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo"),
            "seconds": pd.to_datetime(["2024-01-01", None, "2024-01-03"]).as_unit("s"),
            "dates": [datetime.date(2024, 1, 1), None, datetime.date(2024, 2, 1)],
            "months": pd.period_range("2024-01", periods=3, freq="M"),
            "short": np.float32([0.7, np.nan, 1]),
            "mixed": [1, "a", None],
            "money": [Decimal("1.10"), Decimal("2"), None],
            "flags": [True, None, False],
            "a.b": ["01", "02", "NA"],
            "none": [None] * 3,
            "unusable": [1j, 2j, 3j],
        }
    )


def _polars():
    return pl.DataFrame(
        {
            " padded ": [1, None, 3],
            "codes": pl.Series(["10", None, "2"], dtype=pl.Categorical),
            "levels": pl.Series(["b", "a", None], dtype=pl.Enum(["b", "a", "c"])),
            "dates": [datetime.date(2024, 1, 1), None, datetime.date(2024, 2, 1)],
            "money": [Decimal("1.10"), Decimal("2"), None],
            "text": ["a", None, "b"],
            "unusable": [[1], [], None],
        }
    )


@pytest.mark.parametrize("make", [_pandas, _polars])
def test_the_saved_table_reads_back_the_same(make, tmp_path):
    kept, path = frozen(make()), tmp_path / "table.parquet"
    write_parquet(kept, path)
    read = Table.open(Snapshot(path, ""), Data(source="table.parquet"))
    assert read.columns == kept.columns
    (found, said), (expected, notices) = read.read(read.columns[:-1]), kept.read(kept.columns[:-1])
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert said == notices
    assert found["codes"].dtype == "category"
    assert found["dates"].dtype.kind == "M"


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*/params.yaml")), ids=str)
def test_the_saved_settings_read_back_the_same(example, tmp_path, monkeypatch):
    monkeypatch.chdir(example.parent)
    values = YAML(typ="safe").load(example)
    values["data"] = {k: v for k, v in values["data"].items() if k not in ("source", "query")}
    settings = frame_settings(values)
    (tmp_path / "params.yaml").write_text(_params(settings), "utf-8")
    assert read_settings(tmp_path / "params.yaml").model_dump() == settings.model_dump()


def test_an_array_that_polars_shares_can_be_edited_afterwards():
    kept = frozen(pl.DataFrame({"x": (values := np.array([0.5, 1.5]))}))
    values[:] = 0
    assert list(kept.load(["x"])["x"]) == [0.5, 1.5]


def test_a_query_sees_the_frame_as_source_and_is_saved_with_it(quick, tmp_path):
    frame, data = table(), {"query": "select x, t, 2 * y as y from source"}
    study = whymake.run(frame, data=data, **QUICK)
    assert study.answers[0].estimate == pytest.approx(2 * quick.answers[0].estimate)
    asked = {**QUICK["question"], "confounders": ["x"], "estimator": "regression", "data": data}
    assert whymake.estimate(pl.from_pandas(frame), **asked).estimate == study.answers[0].estimate
    study.save(tmp_path / "study")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "study/data/table.parquet"), frame)
    assert whymake.load(tmp_path / "study").settings.data.query == data["query"]


def test_polars_gives_the_same_numbers(quick):
    frame = pl.from_pandas(table())
    assert whymake.run(frame, **QUICK).answers == quick.answers
    one = whymake.estimate(frame, **QUICK["question"], confounders=["x"], estimator="regression")
    assert one.estimate == quick.answers[0].estimate


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (pl.from_pandas(table()).lazy(), {}, r"not LazyFrame. Call its `collect\(\)`"),
        (pl.Series([1]), {}, "pandas or Polars DataFrame, not Series"),
        ("table.csv", {}, "not str"),
        (table(), {"sead": 1}, "Did you mean `seed`"),
        (table(), {"outcome": "y"}, "Put `outcome` under `question`"),
        (table(), {"data": {"source": "a.csv"}}, "Remove `source` from `data`"),
        (table(), {"data": {"query": "select z from source"}}, "`z`"),
        (table(), {"data": table()}, "`data`"),
        (table(), {"confounders": ["z"]}, "no column `z`"),
    ],
)
def test_bad_input(frame, settings, message):
    with pytest.raises(whymake.StudyError, match=message) as caught:
        whymake.run(frame, **QUICK | settings)
    assert caught.value._render_traceback_() == [f"StudyError: {caught.value}"]


def test_a_sound_study_is_a_few_lines_or_one_screen(quick):
    assert repr(quick).startswith("If higher is better for `y`: go ahead with `t`")
    assert len(repr(quick).splitlines()) < 9
    body, style = quick._repr_html_().removesuffix("</style>").split("<style>")
    assert all(part in body for part in ("Above the threshold", "Main risk", "data:image/svg"))
    assert BROKE not in body
    depths = np.cumsum([{"{": 1, "}": -1}[brace] for brace in re.findall("[{}]", style)])
    assert style.startswith(".whymake") and depths[:-1].all(), "a rule lies outside the class"


def test_an_unreliable_answer_says_so_first_and_names_stay_text():
    frame = (
        table(n=600)
        .assign(t=lambda f: (f["x"] + 0.4 * f["t"] > 0).astype(int))
        .rename(columns={"y": ODD})
    )
    with pytest.warns(whymake.UnreliableWarning, match="^Unreliable.*Failed: overlap") as caught:
        study = whymake.run(frame, **QUICK | {"question": {"treatment": "t", "outcome": ODD}})
    assert caught[0].filename == __file__
    assert repr(study).startswith("Unreliable")
    assert "\x1b" not in repr(study)
    assert "<img src=x" not in (html := study._repr_html_())
    assert "&lt;img src=x" in html and "no reliable answer" in html


def test_the_public_names_are_listed_and_load_nothing_until_used():
    code = "import sys, whymake; print(*dir(whymake), *{'pandas', 'polars'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True)
    assert [name for name in printed.split() if name[0] != "_"] == whymake.__all__
    assert all(hasattr(whymake, name) for name in whymake.__all__)
