import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib import rc_context

from tests.report import made
from tests.report.support import run_of, section_html, text_of
from tests.simulate import confounded
from whymake.report import answer, data, method
from whymake.report.blocks import Details, Plot
from whymake.report.checks import comparable, explanation, hidden, stability
from whymake.report.figures.style import RC, canvas, panels
from whymake.report.figures.svg import picture
from whymake.report.notebook import Report, each

LONG = {
    "a": "Net income (€) of the household in the year before the programme began",
    "t": "Was offered the extended onboarding programme",
    "y": "Renewed the annual subscription within ninety days of expiry",
}


@pytest.fixture(scope="module")
def run():
    return run_of(
        confounded(400, binary=True)[0].rename(columns=LONG),
        question={"treatment": LONG["t"], "outcome": LONG["y"]},
        confounders=[LONG["a"], "c"],
        estimators=["stratification"],
        learners={"repeats": 1},
        checks={"repetitions": 0},
        report={"full": True},
    )


def plots(blocks):
    for block in blocks:
        if isinstance(block, Details):
            yield from plots(block.blocks)
        elif isinstance(block, Plot):
            yield block


def clipped(figure):
    """The layout makes room for everything but the length of axis labels and legends."""
    labels = [axis.label for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    for artist in (*filter(lambda label: label.get_text(), labels), *figure.texts, *figure.legends):
        box = artist.get_window_extent()
        if not all(figure.bbox.padded(1).contains(*corner) for corner in (box.min, box.max)):
            yield artist


def test_long_names_stay_inside_their_figures(run):
    sections = (answer.section, data.section, method.section, explanation.gap)
    sections += (comparable.balance, hidden.sensitivity, stability.specifications)
    with rc_context(RC):
        drawn = [plot for section in sections for plot in plots(each(Report(run).view, section))]
        assert len(drawn) >= len(sections)
        for plot in drawn:
            picture(plot.figure)
            assert not list(clipped(plot.figure)), plot.name


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_figure_is_the_same_plain_svg_each_time():
    name = '<script>alert(1)</script> & $x$ 3.14159 "q"'

    def drawn():
        with rc_context(RC):
            figure, axes = canvas()
            axes.plot([1, 2], "o-", label=name)
            axes.set_xlabel("a\x00b")
            axes.legend()
            return picture(figure)

    svg = drawn()
    assert svg == drawn() and len(svg) < 8_000
    assert {name, "a b"} <= set(texts(svg))
    assert not re.search(r'<script|<foreignObject| on\w+="|href="(?!#)', svg)


def test_crowded_numbers_are_thinned_and_categories_all_kept():
    regions = [f"Northern_region_{number}" for number in range(5)]
    with rc_context(RC):
        figure, (numbers, categories) = panels(2)
        numbers.plot([-3e9, 3e9], [0, 1])
        numbers.set_xticks(range(-3 * 10**9, 4 * 10**9, 10**9))
        categories.set_xticks(range(5), regions)
        shown = texts(picture(figure))
    assert set(regions) <= set(shown)
    assert 0 in numbers.get_xticks() and len(numbers.get_xticks()) < 7


def test_a_benchmark_at_its_cap_gives_no_number():
    bound = {"estimator": "aipw", "model": "linear", "scale": 3.0, "estimate": 2.0, "threshold": 1}
    robustness = pd.DataFrame([bound | {"value": 0.2, "to_interval": 0.1, "randomised": False}])
    benchmarks = pd.DataFrame(
        [("age", 0.99, 0.99, -27.7), ("sex", 0.1, 0.2, 1.55)],
        columns=["covariate", "treatment_share", "outcome_share", "adjusted"],
    )
    found = made.run(made.answer(), robustness=robustness, benchmarks=benchmarks)
    text = text_of(section_html(found, hidden.sensitivity))
    assert "age no bound ≥ 99% ≥ 99% sex 1.55 10.0% 20.0%" in text
