from dataclasses import replace

import pytest

from benchmarks.panel import COMMON, ONE, STAGGERED, World
from tests.panels import settings
from tests.report.support import report_html, run_of, section_html, text_of
from whymake.report.panel import events, groups, synthetic

SECTIONS = [
    *(groups.adoption, groups.trends, synthetic.section),
    *(events.event_study, events.cohorts, events.sensitivity),
]


def test_the_notebook_shows_the_synthetic_control_and_keeps_names_as_text():
    frame = ONE.draw(0)[0]
    frame = frame.assign(unit="<script>" + frame["unit"].astype(str), y=frame["y"] + 5 * frame["d"])
    html = report_html(run_of(frame, **settings()), "panel")
    assert html.count("<img") == 6
    assert "<script>" not in html
    assert "Had the treated been pulling ahead anyway" in text_of(html)
    assert "the synthetic control misses the treated by" in text_of(html)


@pytest.mark.parametrize(
    ("world", "figures"),
    [
        (STAGGERED, 3),
        (World(2, {1: 100}, 100), 2),
        (World(30, dict.fromkeys(range(5, 25), 1), 0, gaps=0.05, level=0, growth=1), 3),
        (replace(ONE, untreated=4), 5),
    ],
)
def test_every_pattern_of_adoption_is_drawn(world, figures):
    run = run_of(world.draw(0)[0], **settings())
    decided = run.answers[0].verdict in ("above", "below")
    assert section_html(run, *SECTIONS).count("<img") == figures + decided


def test_tables_do_not_grow_with_the_units():
    def rows(units):
        world = replace(COMMON, cohorts={8: units}, untreated=units)
        tables = run_of(world.draw(0)[0], **settings()).findings.tables
        return {name: len(table) for name, table in tables.items()}

    assert rows(200) == rows(2000)
