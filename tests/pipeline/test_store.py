import pytest

from tests.pipeline.support import make_study
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import Entry
from whymake.spec.errors import StudyError


def fill(entry, provisional=False):
    with entry.writing() as draft:
        (draft.files / "result").write_bytes(bytes(range(256)))
        if provisional:
            draft.mark_provisional()
    return entry


@pytest.fixture
def blueprint(tmp_path):
    """With every job done."""
    blueprint = Blueprint.of(Layout(make_study(tmp_path)))
    for name in blueprint.jobs:
        fill(blueprint.entry(name))
    return blueprint


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry.files / "result").write_bytes(bytes(range(255))),
        lambda entry: (entry.files / "result").write_bytes(bytes([1, *range(1, 256)])),
        lambda entry: (entry.files / "result").unlink(),
        lambda entry: (entry.files / "stranger").touch(),
        lambda entry: entry.seal.write_bytes(b""),
        lambda entry: entry.seal.write_bytes(b"\xff\xfe\x00"),
        lambda entry: entry.seal.unlink(),
    ],
)
def test_damage_is_found(tmp_path, damage):
    entry = fill(Entry(tmp_path / "key"))
    assert entry.intact()
    damage(entry)
    assert not entry.intact()


def test_a_job_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(OSError), Entry(tmp_path / "key").writing() as draft:
        (draft.files / "half").touch()
        raise OSError
    assert not list(tmp_path.iterdir())


def test_the_audit_reads_only_what_the_run_will_need(blueprint):
    (blueprint.entry("estimate-naive").files / "result").write_text("damaged")
    assert blueprint.pending(blueprint.published) == set()
    for name in ("tables", "conclude"):
        blueprint.entry(name).discard()
    assert blueprint.pending(blueprint.published) == {"tables", "conclude", "estimate-naive"}
    assert not blueprint.entry("estimate-naive").folder.exists()


def test_a_provisional_result_lasts_for_one_run(blueprint):
    fill(blueprint.entry("report"), provisional=True)
    assert blueprint.verified(["report"])
    assert blueprint.pending(blueprint.published) == {"report"}


def test_damage_during_a_run_is_never_read(blueprint):
    (blueprint.entry("prepare").files / "result").write_text("damaged")
    with pytest.raises(StudyError, match="damaged"):
        blueprint.verified(["prepare", "share"])
    assert not blueprint.entry("prepare").folder.exists()
    assert blueprint.entry("share").intact()
