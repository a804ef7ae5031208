import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report import made
from tests.report.support import section_html, text_of
from whymake.report import blocks as b
from whymake.report.figures.style import canvas
from whymake.report.markup import MOST_ROWS, inline
from whymake.report.notebook import BROKE, Report
from whymake.spec.contrasts import Contrast

RUN = made.run(made.answer())


def shown(*blocks):
    return section_html(RUN, lambda view: blocks)


@given(st.text(st.sampled_from("<>&;\"'/ab*_$#[]()!")))
def test_text_reads_as_typed(text):
    assert not {"<", ">"} & set(inline(text))
    assert unescape(inline(text)) == text


def test_no_block_lets_markup_through():
    name = '"><script>x</script>'
    html = shown(
        b.Heading(name),
        b.Text(f"`{name}`"),
        b.Bullets([name]),
        b.Callout(name, "bad", name),
        b.Facts({name: name}),
        b.Code(name),
        b.Grid(pd.DataFrame({name: [name], "Status": [name]}), name),
        b.Details(name, [b.Plot(canvas()[0], name, name)]),
        b.Svg(f"<svg>{name}</svg>", name, name),
    )
    assert "<script" not in html
    assert text_of(html).count(name) == 16


def test_tables_format_numbers_blanks_and_statuses():
    frame = pd.DataFrame(
        {
            "n": [12000, 3],
            "x": [-0.12345, np.nan],
            "Used": [True, False],
            "Status": ["pass", "warn"],
        }
    )
    assert "12,000 −0.123 yes Pass 3 – no Warning" in text_of(shown(b.Grid(frame)))


def test_a_long_table_says_that_it_is_cut():
    html = shown(b.Grid(pd.DataFrame({"n": range(1000)})))
    assert html.count("<td") == MOST_ROWS
    assert "of 1,000 lines" in html


@pytest.mark.parametrize("label", ["_hidden", r"$\nonsense{$", "Net income (€)"])
def test_labels_in_figures_are_plain_text(label):
    drawn = []

    def section(view):
        figure, axes = canvas()
        axes.plot([1, 1000], label=label)
        axes.plot([1, 2])
        axes.set(xlabel=label, yscale="log")
        axes.legend()
        drawn.append(axes)
        yield b.Plot(figure, "lines", "")

    assert "image/svg+xml" in section_html(RUN, section)
    (axes,) = drawn
    assert [text.get_text().lstrip("\u200b") for text in axes.get_legend().get_texts()] == [label]
    assert "100" in [tick.get_text() for tick in axes.get_yticklabels()]


def test_letters_that_the_font_lacks_are_left_to_the_browser():
    def section(view):
        figure, axes = canvas()
        axes.set_xlabel("売上")
        yield b.Plot(figure, "sales", "")

    image = Report(RUN).draw(section)[0]
    assert image.mime == "image/svg+xml"
    assert "売上</text>" in image.body


def test_the_contents_link_to_headings_that_are_not_folded_away():
    html = shown(b.Heading("A", 2), b.Details("More", [b.Heading("B")]), b.Heading("C"))
    links = re.findall(r'href="#([^"]+)">(\w)<', html)
    assert [text for _, text in links] == ["A", "C"]
    assert all(f'id="{anchor}">{text}<' in html for anchor, text in links)


def test_a_section_that_breaks_says_so_in_its_place():
    (piece,) = Report(RUN).draw(lambda view: view.findings["absent"]["column"])
    assert BROKE in piece.html


def test_sections_cannot_read_individual_rows():
    run = made.run(made.answer(), effects=pd.DataFrame({"row": [0], "effect": [1.0]}))
    assert "effects" in run.findings
    assert "effects" not in Report(run).view.findings


def test_sections_repeat_by_comparison_by_outcome_or_not_at_all():
    contrasts = [Contrast("none", arm) for arm in "abc"]
    run = made.run(*(made.answer(outcome=o, contrast=c) for o in "yz" for c in contrasts))

    def section(view):
        yield b.Text(f"[{len(view.findings['estimates'])}]")

    for per, expected in (("comparison", "111111"), ("outcome", "33"), ("run", "6")):
        text = text_of(section_html(run, section, per=per))
        assert "".join(re.findall(r"\[(\d)\]", text)) == expected
