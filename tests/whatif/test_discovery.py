import numpy as np
import pandas as pd
import pytest
from causallearn.utils.cit import CIT
from typer.testing import CliRunner

from whymake.analysis.discovery import draft_graph
from whymake.cli import app
from whymake.data.examples import discount
from whymake.data.table import Table
from whymake.graph.read import read_graph
from whymake.spec.errors import StudyError
from whymake.whatif.discovery import Wilks


def world(n=1500):
    """a → c ← b, c → d, and a pair whose direction no test can tell."""
    a, b, p, *noise = np.random.default_rng(0).normal(size=(6, n))
    c = a + (b > 0) * 2 + noise[0]
    frame = {"a": a, "b": np.where(b > 0, "up", "down"), "c": c, "d": c + noise[1]}
    return pd.DataFrame({**frame, "p": p, 'q, "net"': p + noise[2]})


def edges(frame, **given):
    found = draft_graph(Table.of(frame), resamples=20, **given).edges
    return {(e.source, "->" if e.directed else "--", e.target): e for e in found}


def test_it_finds_what_the_data_decide_and_no_more():
    found = edges(world())
    assert set(found) == {
        ("a", "->", "c"),
        ("b", "->", "c"),
        ("c", "->", "d"),
        ("p", "--", 'q, "net"'),
    }
    assert all(edge.stability > 0.9 for edge in found.values())


def test_it_honours_what_is_known():
    found = edges(
        world(), known=["d -> p"], forbidden=["a -> c", "c -> a"], order=[['q, "net"'], ["p"]]
    )
    assert found["d", "->", "p"].known
    assert ('q, "net"', "->", "p") in found
    assert not [edge for edge in found if {edge[0], edge[2]} == {"a", "c"}]
    with pytest.raises(StudyError, match="runs back in time"):
        edges(world(), known=["d -> c"], order=[["c"], ["d"]])
    with pytest.raises(StudyError, match="Did you mean `a`"):
        edges(world(), order=[["A"], ["c"]])


def test_the_test_matches_fishers_z():
    data = np.random.default_rng(0).normal(size=(400, 3)) @ [[1, 0, 0], [0.1, 1, 0], [1, 1, 1]]
    blocks = [(np.array([place]),) * 2 for place in range(3)]
    ours = Wilks(data, np.cov(data.T), blocks, 400, set())(0, 1, [2])
    assert ours == pytest.approx(CIT(data, "fisherz")(0, 1, [2]), rel=0.05)


def test_a_computed_column_is_pointed_out():
    frame = world(300)[["a", "c", "p"]].assign(total=lambda f: f["a"] + f["c"])
    (notice,) = draft_graph(Table.of(frame), resamples=2).notices
    assert notice.startswith("`a`, `c` and `total` are tied by an exact formula")


def test_a_column_that_follows_a_rule_is_pointed_out():
    frame = discount.table().drop(columns="sales_per_visit")
    (notice,) = draft_graph(Table.of(frame), resamples=2).notices
    assert "gives `is_loyal` in every row" in notice
    assert not draft_graph(Table.of(frame.drop(columns="is_loyal")), resamples=2).notices


def test_the_draft_cannot_run_until_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world().assign(id=range(1500)).to_csv("table.csv", index=False)
    (tmp_path / "params.yaml").write_text(params := "data: {source: table.csv}\n")
    done = CliRunner().invoke(app, ["discover", "--resamples", "10"])
    assert done.exit_code == 0
    assert "Left out: `id`" in done.output
    assert (tmp_path / "params.yaml").read_text() == params
    text = (tmp_path / "draft-graph.txt").read_text("utf-8")
    with pytest.raises(StudyError, match="undirected"):
        read_graph(text)
    assert ("p", 'q, "net"') in read_graph(text.replace(" -- ", " -> ")).graph.edges
    again = CliRunner().invoke(app, ["discover"])
    assert again.exit_code == 1
    assert (tmp_path / "draft-graph.txt").read_text("utf-8") == text
