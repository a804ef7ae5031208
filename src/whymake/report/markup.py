"""Blocks as HTML. This is the one place where text is escaped."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files
from math import ceil
from numbers import Real
from typing import Any, assert_never

import numpy as np
import pandas as pd

from whymake.report import blocks as b
from whymake.report.columns import CARDS, Column, arrangement
from whymake.report.figures.style import WIDEST
from whymake.report.figures.svg import natural_width, picture
from whymake.report.wording import BADGES
from whymake.spec.words import number

MOST_ROWS = 200
SVG = "image/svg+xml"

_MOST_VARIANTS = 4
"""Side by side in a scorecard, so that it fits a phone."""


@dataclass(frozen=True)
class Piece:
    """One output of a notebook cell: HTML, SVG, or another image in base 64.

    A notebook shows the bodies in a row. The page adds the tags that nest them.
    """

    body: str
    mime: str = "text/html"
    name: str = ""
    before: str = ""
    after: str = ""

    @property
    def html(self) -> str:
        body = self.body
        if self.mime != "text/html":
            data = b64encode(body.encode()).decode() if self.mime == SVG else body
            alt = escape(re.sub("[-_]", " ", self.name))
            # A drawing that cannot be made narrow scrolls, rather than shrink past reading.
            points = natural_width(body)
            wide = f' style="--least: {points:.0f}px"' * (points > WIDEST)
            body = f'<img alt="Figure: {alt}"{wide} src="data:{self.mime};base64,{data}">'
        return self.before + body + self.after


def pieces(blocks: Iterable[b.Block]) -> Iterator[Piece]:
    for block in blocks:
        match block:
            case b.Plot(figure, name, caption):
                yield from _figure(Piece(picture(figure), SVG, name), "plot", caption)
            case b.Svg(source, name, caption):
                yield from _figure(Piece(source, SVG, name), "drawing", caption)
            case b.Details(summary, inner, opened):
                if inside := list(pieces(inner)):
                    tag = "<details open>" if opened else "<details>"
                    yield Piece(f"<summary>{inline(summary)}</summary>", before=tag)
                    yield from inside[:-1]
                    yield replace(inside[-1], after=inside[-1].after + "</details>")
            case b.Heading(text, level):
                yield Piece(f"<h{level}>{inline(text)}</h{level}>")
            case b.Text(text, size):
                yield Piece(f'<p class="{size}">{inline(text)}</p>')
            case b.Bullets(items):
                yield Piece(f"<ul>{''.join(f'<li>{inline(item)}</li>' for item in items)}</ul>")
            case b.Callout(text, tone, title, lead):
                tag = '<strong class="lead">' if lead else "<strong>"
                head = f"{tag}{inline(title)}</strong> " if title else ""
                yield Piece(f'<aside class="{tone}">{head}{inline(text)}</aside>')
            case b.Facts(values):
                facts = (f"<dt>{inline(k)}</dt><dd>{_cell(v)}</dd>" for k, v in values.items())
                yield Piece(f"<dl>{''.join(f'<div>{fact}</div>' for fact in facts)}</dl>")
            case b.Code(text):
                yield Piece(f"<pre>{escape(text)}</pre>")
            case b.Grid(frame, caption):
                if len(frame):
                    yield Piece(_table(frame, caption))
            case b.Scorecard():
                yield Piece(_scorecard(block))
            case _:
                assert_never(block)


def stylesheet() -> str:
    page, cards = (
        files("whymake.report").joinpath(name).read_text("utf-8")
        for name in ("page.css", "cards.css")
    )
    rules = (f"@media {media} {{ table.{name} {{\n{cards}}} }}\n" for name, media in CARDS.items())
    return page + "".join(rules)


def inline(text: str) -> str:
    """Escape text, and set apart what is in backticks."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(str(text), quote=False))


def _figure(image: Piece, kind: str, caption: str) -> Iterator[Piece]:
    yield replace(image, before=f'<figure class="{kind}"><div class="scroll">', after="</div>")
    yield Piece(f"<figcaption>{inline(caption)}</figcaption>", after="</figure>")


def _table(frame: pd.DataFrame, caption: str) -> str:
    if len(frame) > MOST_ROWS:
        caption = f"{caption} The first {MOST_ROWS} of {len(frame):,} lines.".strip()
        frame = frame.head(MOST_ROWS)
    columns = [_column(str(name), values, frame.shape[1]) for name, values in frame.items()]
    look = arrangement(columns)
    head = "".join(f'<th class="{each.kind}">{inline(each.header)}</th>' for each in columns)
    rows = zip(*(_cells(each, labelled=bool(look)) for each in columns), strict=True)
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    table = f'<table class="{look}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    note = f"<figcaption>{inline(caption)}</figcaption>" if caption else ""
    return f'<figure><div class="scroll">{table}</div>{note}</figure>'


def _column(header: str, values: pd.Series, among: int) -> Column:
    badges = header in ("Status", "Verdict")
    return Column(header, list(map(_badge if badges else _cell, values)), badges, among > 5)


def _cells(column: Column, *, labelled: bool) -> Iterator[str]:
    """On a card, a cell that has a value is labelled. An interval may go under its estimate."""
    label = f' data-label="{escape(column.header.replace("`", ""))}"' * labelled
    for cell in column.cells:
        if column.kind == "figures" and " (" in cell:
            cell = "<div><span>{}</span> <span>({}</span></div>".format(*cell.split(" (", 1))
        yield f'<td class="{column.kind}"{label * (cell not in ("", "–"))}>{cell}</td>'


def _scorecard(card: b.Scorecard) -> str:
    """Each metric's name has a line of its own, which leaves the whole width to the variants."""
    variants, tables = list(card.variants.items()), []
    for part in np.array_split(range(len(variants)), ceil(len(variants) / _MOST_VARIANTS)):
        head = "".join(
            f'<th scope="col">{inline(name)} {_badge(decision)}</th>'
            for name, decision in (variants[at] for at in part)
        )
        body = "".join(
            f'<tbody><tr><th scope="rowgroup" colspan="{len(part)}">{inline(metric.name)} '
            f'<span class="small">{inline(metric.aim)}</span></th></tr>'
            f"<tr>{''.join(_score(metric.scores[at], metric.decides) for at in part)}</tr></tbody>"
            for metric in card.metrics
        )
        tables.append(f'<table class="scorecard"><thead><tr>{head}</tr></thead>{body}</table>')
    return f"<figure>{''.join(tables)}<figcaption>{inline(card.caption)}</figcaption></figure>"


def _score(score: b.Score, filled: bool) -> str:
    parts = [("b", score.effect), ("strong", score.word), ("span", score.interval)]
    lines = (f"<{tag}>{inline(text)}</{tag}>" for tag, text in [*parts, ("i", score.lift)] if text)
    return f'<td class="{score.tone}{" filled" * filled}">{" ".join(lines)}</td>'


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value is pd.NaT:
        return "–"
    return number(float(value)) if isinstance(value, Real) else inline(value)


def _badge(value: Any) -> str:
    if value not in BADGES:
        return _cell(value)
    word, tone = BADGES[value]
    return f'<span class="badge {tone}">{word}</span>'
