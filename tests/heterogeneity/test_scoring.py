import shutil

import numpy as np
import pandas as pd
import pytest

import whymake
from tests.simulate import confounded
from whymake import StudyError
from whymake.analysis.api import analyse
from whymake.commands.score import ScoreWarning
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec import progress
from whymake.spec.folder import Run, save
from whymake.spec.load import validate

NEW = pd.DataFrame({"a": [-1.0, 0.5, 1.0, 1.5], "b": 0.0, "c": ["no", "Yes", "Yes ", "no"]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A finished study whose true effect is 2 + 2a."""
    folder = tmp_path_factory.mktemp("study")
    frame, _ = confounded(1000, varying=True)
    frame.assign(c=frame["c"].map({0: "no", 1: "yes"})).to_csv(folder / "data.csv", index=False)
    settings = validate(
        {
            "data": {"source": "data.csv"},
            "question": {"treatment": "t", "outcome": "y"},
            "confounders": ["a", "b", "c"],
            "estimators": ["regression"],
            "learners": {"folds": 2, "repeats": 1},
            "checks": {"repetitions": 0},
            "heterogeneity": {"cost": 1, "budget": 0.5, "learners": "s"},
        }
    )
    snapshot = fetch(settings.data, folder, folder / "cache")
    found = analyse(Table.open(snapshot, settings.data), settings)
    manifest = {"data": {"sha256": snapshot.sha256}}
    save(Run(found.answers, found.findings, settings, manifest), folder / "results")
    return folder


def test_new_rows_are_scored_alike_from_a_frame_and_a_file(folder, tmp_path):
    scores = whymake.score(folder, NEW)
    assert scores["effect"].to_numpy() == pytest.approx(2 + 2 * NEW["a"], abs=0.4)
    assert scores["treat"].tolist() == [False, False, True, True]
    assert scores["segment"].iloc[-1] == "persuadables"
    NEW[["c", "b", "a"]].to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(whymake.score(folder / "results", tmp_path / "new.csv"), scores)


def test_long_scoring_shows_its_progress(folder, monkeypatch, capsys):
    monkeypatch.setattr(progress, "pause", lambda elapsed: 0.01)
    whymake.score(folder, NEW)
    assert progress.PREFIX in capsys.readouterr().err


def test_what_the_study_never_saw_is_flagged(folder):
    odd = NEW.assign(a=[np.nan, 0, 0, 500], c="maybe")
    with pytest.warns(ScoreWarning) as caught:
        assert whymake.score(folder, odd)["effect"].notna().all()
    said = " ".join(str(each.message) for each in caught)
    assert all(words in said for words in ("blank in 1 row", "far outside", "`maybe`"))
    with pytest.raises(StudyError, match="no column `b`"):
        whymake.score(folder, NEW.drop(columns="b"))


def test_models_other_than_the_reports_are_never_used(folder, tmp_path):
    study = shutil.copytree(folder, tmp_path / "copy")
    stored = pd.read_parquet(study / "results/effects.parquet")
    stored.assign(effect=stored["effect"] + 0.01).to_parquet(study / "results/effects.parquet")
    with pytest.raises(StudyError, match="no longer gives"):
        whymake.score(study, NEW)
    with (study / "data.csv").open("a") as file:
        file.write("0,0,no,0,0\n")
    with pytest.raises(StudyError, match="has changed"):
        whymake.score(study, NEW)
