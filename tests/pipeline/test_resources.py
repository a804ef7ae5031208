import os
from types import SimpleNamespace

import pytest

from tests.pipeline.support import make_study
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.resources import Needs


def job(name):
    return SimpleNamespace(job=name)


@pytest.fixture
def needs(tmp_path):
    return Needs(Blueprint.draw(Layout(make_study(tmp_path, estimators=["naive", "bayes"]))))


def test_jobs_ask_for_more_as_the_data_grow(needs):
    def asked():
        share = job("share")
        return needs.threads(share), needs.mem_mb(share, 1), needs.minutes(share, 1)

    small = asked()
    assert needs.small and small[0] == 1
    os.truncate(needs.blueprint.snapshot.path, 10**9)
    assert not needs.small
    assert all(more > 2 * less for more, less in zip(asked(), small, strict=True))
    assert needs.threads(job("report")) == 1


def test_a_few_columns_of_a_large_table_ask_for_little(needs):
    os.truncate(needs.blueprint.snapshot.path, 10**9)
    with needs.blueprint.entry("prepare").writing() as draft:
        (draft.files / "result").write_bytes(bytes(1000))
    assert needs.threads(job("share")) == 1
    assert needs.mem_mb(job("share"), 1) < needs.mem_mb(job("prepare"), 1) / 5


def test_each_retry_doubles_the_memory(needs):
    first, second, third = (needs.mem_mb(job("share"), attempt) for attempt in (1, 2, 3))
    assert (second, third) == (2 * first, 4 * first)


def test_the_longest_jobs_start_first(needs):
    order = ["share", "estimate-bayes", "estimate-naive", "check-naive"]
    first, second, third, last = (needs.priority(job(name)) for name in order)
    assert first > second > third > last
