import json
import os
import shutil
import subprocess
import sys
from itertools import count

import pytest

from tests.pipeline.runs import make_run
from tests.pipeline.support import contents, environment, namespaces
from whymake.commands.diff.comparison import compare
from whymake.pipeline import metrics
from whymake.pipeline.layout import Layout
from whymake.pipeline.publish import publish, resume
from whymake.pipeline.store import Entry
from whymake.pipeline.tracking import records
from whymake.spec import folder as stored
from whymake.spec.errors import StudyError
from whymake.spec.folder import load
from whymake.spec.inventory import INVENTORY

OLD = dict.fromkeys(
    [
        *("summary.json", "manifest.json", "estimates.csv", "scenarios.csv", "report.html"),
        *("figures/answer-gone.png", "tables/gone.parquet", "notebooks/panel.ipynb"),
    ],
    b"old",
)
NEW = dict.fromkeys(
    ["summary.json", "manifest.json", "estimates.csv", "figures/answer-a.png", "report.html"],
    b"new",
)
MINE = dict.fromkeys(
    ["figures/slide.png", "tables/mine.parquet", ".env", ".git/HEAD", "notebooks/mine.ipynb"],
    b"mine",
)


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def shown(layout):
    return {name: each for name, each in contents(layout.results).items() if name != INVENTORY}


def aside(layout, number=1):
    return contents(layout.study / f"results.yours-{number}")


def store(layout, files, key="0a"):
    """Put a run in the store, as its jobs would."""
    for job, names in (("tables", list(files)[:4]), ("report", list(files)[4:])):
        with Entry(layout.store / job / key).writing() as draft:
            folder(draft.files, {name: files[name] for name in names})


@pytest.fixture
def new(tmp_path):
    return [folder(tmp_path / "new" / str(i), {name: NEW[name]}) for i, name in enumerate(NEW)]


@pytest.fixture
def old(tmp_path):
    return [folder(tmp_path / "old", OLD)]


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "study").mkdir()
    return Layout(tmp_path / "study")


@pytest.fixture
def layout(empty, old):
    publish(old, empty)
    return empty


def test_nothing_of_the_earlier_run_is_left(new, layout):
    assert publish(new, layout) is None
    assert shown(layout) == NEW
    assert [path.name for path in layout.study.rglob("*") if path.is_dir()] == [
        "results",
        "figures",
    ]


def test_the_same_run_is_not_written_again(old, layout):
    for path in (paths := list(layout.results.rglob("*"))):
        os.utime(path, (1, 1))
    publish(old, layout)
    assert {path.stat().st_mtime for path in paths} == {1}


def test_the_users_own_files_stay_where_they_are(new, layout):
    folder(layout.results, MINE)
    (layout.results / "empty").mkdir()
    (layout.results / "link").symlink_to("nowhere")
    assert publish(new, layout) is publish(new, layout) is None
    assert shown(layout) == NEW | MINE
    assert (layout.results / "empty").is_dir() and (layout.results / "link").is_symlink()


def test_a_dropped_posterior_is_removed_and_the_users_own_is_kept(new, empty, tmp_path):
    publish([folder(tmp_path / "bayes", OLD | {"posterior.nc": b"old"})], empty)
    assert publish(new, empty) is None and shown(empty) == NEW
    folder(empty.results, mine := {"posterior.nc": b"mine"})
    assert "results.yours-1" in publish(new, empty)
    assert (shown(empty), aside(empty)) == (NEW, mine)


def test_edits_are_moved_away_though_size_and_time_are_the_same(new, layout):
    edits = {"summary.json": b"OLD", "tables/gone.parquet": b"OLD"}
    for number, mine in enumerate([edits, {"report.html": b"NEW"}], 1):
        times = {name: (layout.results / name).stat().st_mtime_ns for name in mine}
        folder(layout.results, mine)
        for name, time in times.items():
            os.utime(layout.results / name, ns=(time, time))
        assert f"moved to results.yours-{number}/" in publish(new, layout)
        assert (shown(layout), aside(layout, number)) == (NEW, mine)


def test_a_folder_that_was_never_whymakes_loses_nothing(new, empty):
    names = ("summary.json", "manifest.json", INVENTORY, "figures", "report.html/page")
    clashing = dict.fromkeys(names, b'{"tables/mine.parquet": "4:0"}')
    others = {"tables/mine.parquet": b"mine", "metrics.json": b"mine"}
    folder(empty.results, clashing | others)
    publish(new, empty)
    assert (shown(empty), aside(empty)) == (NEW | others, clashing)


def test_an_inventory_cannot_name_a_file_outside(new, layout):
    listed = json.loads((layout.results / INVENTORY).read_bytes())
    files = listed["written_by_whymake"]
    files["../params.yaml"] = files["summary.json"]
    folder(
        layout.study, {"params.yaml": b"old", f"results/{INVENTORY}": json.dumps(listed).encode()}
    )
    publish(new, layout)
    assert layout.params.read_bytes() == b"old"


def test_results_with_no_inventory_are_known_by_the_store(new, empty):
    store(empty, OLD)
    folder(empty.results, OLD | MINE | {"tables/gone.parquet": b"edited"})
    publish(new, empty)
    assert (shown(empty), aside(empty)) == (NEW | MINE, {"tables/gone.parquet": b"edited"})


def test_results_with_no_inventory_and_no_store_are_moved_whole(new, empty):
    folder(empty.results, OLD | MINE)
    publish(new, empty)
    assert aside(empty) == OLD | {"tables/mine.parquet": b"mine"}
    assert shown(empty).items() == (NEW | MINE).items() - aside(empty).items()


def test_what_git_leaves_of_another_run_is_removed(new, layout):
    store(layout, OLD)
    publish(new, layout)
    folder(layout.results, {"scenarios.csv": b"old", "tables/gone.parquet": b"old"})
    assert publish(new, layout) is None
    assert shown(layout) == NEW


@pytest.mark.parametrize("name", ["results", "results/figures"])
def test_a_link_stays_a_link_and_nothing_behind_it_is_lost(new, layout, tmp_path, name):
    folder(layout.results, MINE)
    (layout.study / name).symlink_to((layout.study / name).rename(tmp_path / "elsewhere"))
    assert publish(new, layout) is None
    assert (layout.study / name).is_symlink()
    assert contents(layout.results / "figures") == {"answer-a.png": b"new", "slide.png": b"mine"}


def test_nothing_is_written_through_a_link(new, layout, tmp_path):
    (layout.results / "report.html").unlink()
    (layout.results / "report.html").symlink_to(folder(tmp_path, {"mine": b"mine"}) / "mine")
    publish(new, layout)
    assert (shown(layout), (tmp_path / "mine").read_bytes()) == (NEW, b"mine")


def test_a_mount_point_works_and_keeps_what_is_moved(new, layout, tmp_path):
    folder(layout.results, MINE | {"report.html": b"edited"})
    script = """
        mv results before && mkdir results && mount -t tmpfs none results &&
        cp -a before/. results && rm -r before && "$@" && cp -a results after
    """
    program = """if True:
        import pathlib, sys
        from whymake.pipeline.publish import Layout, publish
        publish(map(pathlib.Path, sys.argv[1:]), Layout(pathlib.Path()))
    """
    command = [*namespaces(), "sh", "-c", script, "sh", sys.executable, "-c", program, *new]
    subprocess.run(command, cwd=layout.study, env=environment(), check=True, timeout=300)
    after = contents(layout.study / "after")
    assert after.pop(INVENTORY)
    assert after == NEW | MINE | {"results.yours-1/report.html": b"edited"}


def test_the_users_files_are_not_read_or_logged_as_the_runs(empty, tmp_path):
    run = make_run(tmp_path / "run")
    publish([tmp_path / "run"], empty)
    folder(empty.results, MINE | {"effects.parquet": b"mine", "scenarios.csv": b"a\n1\n"})
    assert compare(run, load(empty.study)).same
    assert [path.name for path in records.files(empty.results)] == [
        path.name for path in records.files(tmp_path / "run")
    ]


@pytest.mark.parametrize(
    ("text", "replaced"),
    [
        ("{}", True),
        ('{"y.b vs a.estimate": 1, "y.b vs a.gates_unchecked": 0, "y.b vs a.pre_fit": 2}', True),
        ('{"scenarios.more.y.change": 1}', True),
        ('{"estimate": 1, "gates_unchecked": 0, "auc": 0.9}', False),
        ('{"estimate": 1, "n": 20}', False),
        ('{"auc": 0.9}', False),
        ('{"stored": 1}', True),
        ("[]", False),
        ("not JSON", False),
    ],
)
def test_only_whymakes_metrics_are_replaced(empty, text, replaced):
    latest = b'{"estimate": 2, "gates_unchecked": 0}'
    store(empty, {"metrics.json": b'{"stored": 1}'})
    folder(empty.study, {"results/metrics.json": latest, "metrics.json": text.encode()})
    assert (metrics.mirror(empty.results, empty.study) is None) == replaced
    assert (empty.study / "metrics.json").read_bytes() == (latest if replaced else text.encode())


def test_a_kill_between_any_two_operations_mixes_no_runs_and_is_mended(new, old, tmp_path):
    for fatal in count():
        layout = Layout(tmp_path / str(fatal))
        publish(old, layout)
        folder(layout.results, MINE)
        if not killed_while_publishing(new, layout, fatal):
            break
        left = {k: v for k, v in shown(layout).items() if k in OLD | NEW}
        assert left in (OLD, NEW) or "summary.json" not in left
        assert len(set(left.values())) <= 1
        assert resume(layout) is None
        assert shown(layout) in (OLD | MINE, NEW | MINE)
        assert publish(old, layout) is None
        assert shown(layout) == OLD | MINE
    assert fatal > len(OLD) + 2 * len(NEW)
    assert shown(layout) == NEW | MINE


@pytest.mark.parametrize("moment", ["_read_parquet", "_read_csv", "read_settings"])
@pytest.mark.slow
def test_a_reader_is_never_handed_parts_of_two_runs(tmp_path, monkeypatch, moment):
    layout = Layout(tmp_path)
    for seed in (1, 2):
        make_run(tmp_path / str(seed), seed=seed)
    publish([tmp_path / "1"], layout)
    read = getattr(stored, moment)

    def overtaken(*args, **options):
        publish([tmp_path / "2"], layout)
        return read(*args, **options)

    monkeypatch.setattr(stored, moment, overtaken)
    with pytest.raises(StudyError, match="while it was read"):
        load(tmp_path)
    assert load(tmp_path).settings.seed == 2


def test_a_folder_that_lacks_a_table_is_no_run(tmp_path):
    make_run(tmp_path / "run")
    publish([tmp_path / "run"], Layout(tmp_path))
    (tmp_path / "results" / "checks.csv").unlink()
    with pytest.raises(StudyError, match=r"part of a run: it lacks `checks\.csv`"):
        load(tmp_path)


def killed_while_publishing(parts, layout, fatal):
    """Stop dead, with no clearing up, at the `fatal`th change to the disk."""

    class Killed(BaseException):
        pass

    changes = count()

    def mortal(function):
        def call(*args, **options):
            if next(changes) >= fatal:
                raise Killed
            return function(*args, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "copyfile", mortal(shutil.copyfile))
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, mortal(getattr(os, name)))
        try:
            publish(parts, layout)
        except Killed:
            return True
    return False
