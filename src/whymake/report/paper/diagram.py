"""The flow of rows as a diagram in the manner of CONSORT and STROBE."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from unicodedata import east_asian_width

from whymake.report.paper.flow import Flow, Flows, Loss
from whymake.report.paper.markdown import one_line
from whymake.report.wording import opening, short
from whymake.spec.words import joined

_MOST_COLUMNS = 6
_BOX, _COLUMN, _LINE, _PAD, _GAP, _LETTER = 220, 260, 17, 9, 26, 7.4


@dataclass
class _Sheet:
    """Boxes are placed by their left edge and top, and give their bottom."""

    marks: list[str] = field(default_factory=list)

    def text(self, x: float, y: float, width: float, head: str, items: Iterable[str] = ()) -> float:
        lines = [(line, "bold") for line in _wrapped(head, width / 1.1)]
        lines += [(line, "normal") for item in items for line in _wrapped(item, width)]
        for line, weight in lines:
            y += _LINE
            place = f'x="{x:g}" y="{y - 4:g}" font-weight="{weight}"'
            self.marks.append(f"<text {place}>{escape(line)}</text>")
        return y

    def box(self, x: float, y: float, width: float, head: str, items: Iterable[str] = ()) -> float:
        bottom = self.text(x + _PAD, y + _PAD, width - 2 * _PAD, head, items) + _PAD
        self.path(f"M{x:g} {y:g}h{width:g}V{bottom:g}H{x:g}z")
        return bottom

    def path(self, route: str, *, arrow: bool = False) -> None:
        end = ' marker-end="url(#arrow)"' * arrow
        self.marks.append(f'<path d="{route}" fill="none" stroke="black"{end}/>')

    def aside(self, x: float, y: float, width: float, losses: Sequence[tuple[str, int]]) -> float:
        """Boxes that branch off a line at `x`, for the rows excluded and those added."""
        for word, sign in (("Excluded", 1), ("Added", -1)):
            if own := [(why, sign * rows) for why, rows in losses if sign * rows > 0]:
                self.path(f"M{x:g} {y + _GAP + 17:g}h20", arrow=True)
                items = [_counted(opening(why), rows) for why, rows in own]
                head = _counted(word, sum(rows for _, rows in own))
                y = self.box(x + 20, y + _GAP, width, head, items)
        return y


def draw(flows: Flows) -> str:
    """One diagram for each flow that differs from the others."""
    alike: dict[Flow, list[str]] = {}
    for (outcome, contrast), flow in flows.items():
        alike.setdefault(flow, []).append(f"{outcome} ({contrast})" if contrast else outcome)
    sheet, y = _Sheet(), 10.0
    width = max(2, *(len(_columns(flow)) for flow in alike)) * _COLUMN + 20
    for flow, names in alike.items():
        if len(alike) > 1:
            y = sheet.text(20, y, width - 40, joined(names, 8)) + _PAD
        y = _one(sheet, flow, width, y) + _GAP
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y:g}" '
        f'viewBox="0 0 {width} {y:g}" font-family="Helvetica, Arial, sans-serif" font-size="13">\n'
        "<title>Flow of rows, from the table to the analysis</title>\n"
        '<marker id="arrow" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto">'
        '<path d="M0 0L8 4L0 8z"/></marker>\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(sheet.marks)
        + "\n</svg>\n"
    )


def _columns(flow: Flow) -> list[int]:
    """The arms that reach the analysis, unless they are too many to draw."""
    kept = [place for place, rows in enumerate(flow.left_by_arm) if rows and flow.arms]
    return kept if len(kept) <= _MOST_COLUMNS else []


def _one(sheet: _Sheet, flow: Flow, width: float, y: float) -> float:
    columns = _columns(flow)
    left = (width - _BOX) / 2 if columns else 20
    stem = left + (_BOX / 2 if columns else 20)
    y = sheet.box(left, y, _BOX, _counted("Rows in the table", sum(flow.start)))
    last = [loss for loss in flow.losses if not (columns and loss.by_arm)]
    if columns:
        y = _arms(sheet, flow, columns, (stem, y), "Remaining" if last else "Analysed", bool(last))
    if columns and not last:
        return y
    room = min(width - stem - 30, 2 * _BOX)
    bottom = sheet.aside(stem, y, room, [(loss.reason, loss.rows) for loss in last]) + _GAP
    sheet.path(f"M{stem:g} {y:g}V{bottom:g}", arrow=True)
    return sheet.box(left, bottom, _BOX, _counted("Analysed", flow.left))


def _arms(
    sheet: _Sheet, flow: Flow, columns: list[int], at: tuple[float, float], end: str, rejoin: bool
) -> float:
    """The arms side by side. Those with no rows left branch off before the rest divide."""
    (stem, top), others = at, [i for i in range(len(flow.arms)) if i not in columns]

    def lost(places: Sequence[int]) -> list[tuple[str, int]]:
        return [(loss.reason, _among(loss, places)) for loss in flow.losses]

    fork = sheet.aside(stem, top, _BOX + 20, lost(others)) + _GAP
    sheet.path(f"M{stem:g} {top:g}V{fork:g}")
    edges = [stem + (i - len(columns) / 2) * _COLUMN + 20 for i in range(len(columns))]
    starts, y = [], fork
    for place, x in zip(columns, edges, strict=True):
        sheet.path(f"M{stem:g} {fork:g}H{x + _BOX / 2:g}v{_GAP}", arrow=True)
        name = f"{short(flow.treatment, 60)} = {short(flow.arms[place], 60)}"
        starts.append(sheet.box(x, fork + _GAP, _BOX, _counted(name, flow.start[place])))
        y = max(y, sheet.aside(x + 12, starts[-1], _BOX - 12, lost([place])) + _GAP)
    for place, x, start in zip(columns, edges, starts, strict=True):
        sheet.path(f"M{x + 12:g} {start:g}V{y:g}", arrow=True)
        bottom = sheet.box(x, y, _BOX, _counted(end, flow.left_by_arm[place]))
        if rejoin:
            sheet.path(f"M{x + _BOX / 2:g} {bottom:g}v{_GAP}H{stem:g}")
    return bottom + _GAP * rejoin


def _among(loss: Loss, places: Sequence[int]) -> int:
    return sum(loss.by_arm[place] for place in places) if loss.by_arm else 0


def _counted(label: str, rows: int) -> str:
    return f"{label} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{rows:,})"


def _wrapped(text: str, width: float) -> list[str]:
    text = one_line(text)
    wide = any(east_asian_width(letter) in "WF" for letter in text)
    return textwrap.wrap(text, int(width / (13 if wide else _LETTER)))
