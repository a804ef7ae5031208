import os
from types import SimpleNamespace

import pytest

from tests.pipeline.support import make_study
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.rules import Jobs


def job(name):
    return SimpleNamespace(job=name)


@pytest.fixture
def jobs(tmp_path):
    layout = Layout(make_study(tmp_path, estimators=["naive", "bayes"]))
    return Jobs(SimpleNamespace(layout=layout, blueprint=Blueprint.of(layout)))


def test_jobs_ask_for_more_as_the_data_grow(jobs):
    def asked():
        share = job("share")
        return jobs.threads(share), jobs.mem_mb(share, 1), jobs.minutes(share, 1)

    small = asked()
    assert jobs.blueprint.small and small[0] == 1
    os.truncate(jobs.blueprint.snapshot.path, 10**9)
    assert not jobs.blueprint.small
    assert all(more > 2 * less for more, less in zip(asked(), small, strict=True))
    assert jobs.threads(job("report")) == 1


def test_a_few_columns_of_a_large_table_ask_for_little(jobs):
    os.truncate(jobs.blueprint.snapshot.path, 10**9)
    with jobs.blueprint.entry("prepare").writing() as draft:
        (draft.files / "result").write_bytes(bytes(1000))
    assert jobs.threads(job("share")) == 1
    assert jobs.mem_mb(job("share"), 1) < jobs.mem_mb(job("prepare"), 1) / 5


def test_each_retry_doubles_the_memory(jobs):
    first, second, third = (jobs.mem_mb(job("share"), attempt) for attempt in (1, 2, 3))
    assert (second, third) == (2 * first, 4 * first)


def test_the_longest_jobs_start_first(jobs):
    order = ["estimate-bayes", "share", "estimate-naive", "check-naive"]
    first, second, third, last = (jobs.priority(job(name)) for name in order)
    assert first > second > third > last
