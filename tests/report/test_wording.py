import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report.made import answer, settings
from whymake.report.headline import headline, ruling, title
from whymake.report.scale import Scale
from whymake.report.wording import short


@pytest.mark.parametrize(
    ("found", "sentence"),
    [
        (
            answer(),
            "Among the treated, `discount` raises `sales` by an estimated 2.00 on average "
            "(95% interval 1.50 to 2.50).",
        ),
        (
            answer(-2, -3, -1.5, estimand="ate"),
            "Across all rows in the study, `discount` lowers `sales` by an estimated 2.00 on "
            "average (95% interval 1.50 to 3.00).",
        ),
        (
            answer(0.5, -1, 2),
            "Among the treated, `discount` may raise or lower `sales`: the estimate is 0.50 "
            "(95% interval −1.00 to 2.00).",
        ),
        (
            answer(0.0766, 0.07, 0.0832, binary=True),
            "Among the treated, `discount` raises the rate of `sales` by an estimated 7.66 "
            "percentage points on average (95% interval 7.00 to 8.32).",
        ),
        (
            answer(0.5, None, None),
            "Among the treated, `discount` may raise or lower `sales`: the estimate is 0.500 "
            "(95% interval −∞ to ∞).",
        ),
    ],
)
def test_the_headline_says_whose_effect_and_in_what_units(found, sentence):
    assert headline(found, settings()) == sentence


def test_labels_and_units_replace_column_names():
    labels = {"discount": "a voucher", "sales": "weekly spend"}
    study = settings(report={"labels": labels, "units": {"sales": "euros"}})
    assert "a voucher raises weekly spend by an estimated 2.00 euros" in headline(answer(), study)
    assert title(study) == "The effect of a voucher on weekly spend"


def test_an_unreliable_number_is_not_quoted():
    found = answer(verdict="unreliable", failed=["overlap"])
    words = " ".join([headline(found, settings()), *ruling(found)])
    assert "no reliable answer" in words
    assert "overlap" in words
    assert not any(letter.isdigit() for letter in words)


def test_the_threshold_is_in_the_units_of_the_headline():
    assert "threshold of 7 percentage points" in ruling(answer(threshold=0.07, binary=True))[1]


@given(st.floats(-1e9, 1e9), st.floats(1e-5, 1e9))
def test_rounding_keeps_the_ends_of_an_interval_apart(low, width):
    shown = Scale().interval(low, low + width).replace("−", "-").replace(",", "")
    ends = [float(end) for end in shown.split(" to ")]
    assert ends[0] < ends[1]
    assert ends == pytest.approx([low, low + width], abs=0.06 * width)


def test_long_labels_keep_both_ends():
    label = short("household income before tax in the year 2021", 20)
    assert len(label) == 20
    assert label.startswith("household")
    assert label.endswith("2021")


def test_the_snakefile_can_list_notebooks_without_heavy_imports():
    code = (
        "import sys, whymake.report.headline;"
        "print({'pandas', 'matplotlib', 'papermill'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
