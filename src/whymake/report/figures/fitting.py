"""Make a figure's text fit its narrow page: nothing too small, cut off or overlapping."""

from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.text import Text

from whymake.report.figures.lettering import SIZE, width, wrapped
from whymake.report.scale import exact

ROW_LABELS = 125
"""The most points that the names of rows take from a figure's width."""

_LINE = 1.15 * SIZE
_GAP = 0.7 * SIZE
"""Between neighbouring labels along the bottom."""


def fit(figure: Figure) -> None:
    """Lay a figure out for good. It grows taller where wrapped text needs the room."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _plain_ticks(axis)
        for text in (*axes.texts, *_titles(axes)):
            text.set_fontsize(max(SIZE, float(text.get_fontsize())))
        _wrap_rows(axes.yaxis)
        axes.spines[:].set_in_layout(False)  # Measuring one would place all the ticks again.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        changes = [_make_rows_tall_enough(figure), *map(_wrap_labels, figure.axes)]
        changes += [_part_categories(axes.xaxis) for axes in figure.axes]
        if any(changes):
            engine.execute(figure)
        figure.set_layout_engine("none")
    for axes in figure.axes:
        _thin_ticks(axes.xaxis)
        _keep_in_sight(axes.xaxis.label, axes)


def grow(part: Figure | SubFigure, points: float) -> None:
    figure = part.figure
    assert isinstance(figure, Figure)
    figure.set_figheight(figure.get_figheight() + points / 72)


def _titles(axes: Axes) -> list[Text]:
    """Matplotlib has no public name for a title set to one side."""
    children = (each for each in axes.get_children() if isinstance(each, Text))
    return [text for text in children if text.get_text() and text not in axes.texts]


def _plain_ticks(axis: Axis) -> None:
    """Write numbers out in full, with no offset in the corner and no powers of ten."""
    if type(axis.get_major_formatter()) in (ticker.ScalarFormatter, ticker.LogFormatterSciNotation):
        largest = max(map(abs, axis.get_view_interval()))
        axis.set_major_formatter(lambda value, _: exact(value, beside=largest))
        axis.set_minor_formatter(ticker.NullFormatter())
        axis.set_minor_locator(ticker.NullLocator())


def _named(axis: Axis) -> list[Text]:
    """The labels of ticks that a section has placed itself."""
    if not isinstance(axis.get_major_locator(), ticker.FixedLocator):
        return []
    labels = axis.get_majorticklabels()
    for label in labels:
        label.set_fontsize(max(SIZE, float(label.get_fontsize())))
    return labels


def _wrapped(text: Text, room: float) -> str:
    bold = text.get_fontweight() == "bold"
    return wrapped(text.get_text(), room, float(text.get_fontsize()), bold=bold)


def _wrap_rows(axis: Axis) -> None:
    if labels := _named(axis):
        axis.set_ticklabels([_wrapped(label, ROW_LABELS) for label in labels], ma="right")


def _make_rows_tall_enough(figure: Figure) -> bool:
    """Whether the figure had to grow, to keep the names of rows apart."""
    stretch, heights = 1.0, {}
    for axes in figure.axes:
        heights[round(axes.bbox.y0)] = axes.bbox.height
        lines = [label.get_text().count("\n") + 1 for label in _named(axes.yaxis)]
        if len(lines) > 1:
            # What a forest plot writes beside its rows needs the same room.
            beside = (text.get_text().count("\n") + 1 for text in axes.texts)
            lines = list(np.maximum(lines, max(beside, default=1)))
            places = axes.get_yaxis_transform().transform([(0, y) for y in axes.get_yticks()])
            needed = _LINE * np.convolve(lines, [0.5, 0.5], "valid") + 2.5
            stretch = max(stretch, *needed / np.abs(np.diff(places[:, 1])).clip(1))
    grow(figure, (stretch - 1) * sum(heights.values()))
    return stretch > 1


def _wrap_labels(axes: Axes) -> bool:
    """Whether a title or the name of an axis had to be wrapped."""
    box, page = axes.bbox, axes.figure.bbox
    alone = not any(
        other is not axes and other.bbox.y0 < box.y1 and box.y0 < other.bbox.y1
        for other in axes.figure.axes
    )
    rooms = {
        axes.xaxis.label: page.width - 2 * SIZE if alone else box.width + SIZE,
        axes.yaxis.label: box.height + SIZE,
        **dict.fromkeys(_titles(axes), page.x1 - box.x0 - 2 if alone else box.width + 4),
    }
    before = [text.get_text() for text in rooms]
    for text, room in rooms.items():
        text.set_text(_wrapped(text, max(room, 5 * SIZE)))
    return before != [text.get_text() for text in rooms]


def _places(axis: Axis, ticks: Sequence[float]) -> np.ndarray:
    points = np.column_stack([ticks, np.zeros(len(ticks))])
    return axis.axes.get_xaxis_transform().transform(points)[:, 0]


def _collide(places: np.ndarray, names: Sequence[str]) -> bool:
    spans = zip(places, map(width, names), strict=True)
    return any(abs(b - a) < (left + right) / 2 + _GAP for (a, left), (b, right) in pairwise(spans))


def _are_categories(axis: Axis) -> bool:
    """Names at every step, none of which can be guessed from its neighbours."""
    names = "".join(label.get_text() for label in _named(axis))
    return any(map(str.isalpha, names)) and np.allclose(np.diff(axis.get_majorticklocs()), 1)


def _part_categories(axis: Axis) -> bool:
    """Whether the names along the bottom had to be wrapped or, failing that, stood upright."""
    if not _are_categories(axis):
        return False
    names = [label.get_text() for label in _named(axis)]
    places = _places(axis, list(axis.get_majorticklocs()))
    if not _collide(places, names):
        return False
    room = abs(places[1] - places[0]) - _GAP
    if all(width(word) <= room for name in names for word in name.replace("_", "_ ").split()):
        axis.set_ticklabels([wrapped(name, room) for name in names])
    else:
        axis.set_ticklabels([name.replace("\n", " ") for name in names], rotation=90)
        grow(axis.axes.figure, max(map(width, names)) - SIZE)
    return True


def _thin_ticks(axis: Axis) -> None:
    """Keep every second or third tick, zero among them, until the labels stand apart."""
    low, high = sorted(axis.get_view_interval())
    every, slack = axis.get_majorticklocs(), 1e-9 * (high - low)
    names = np.array(axis.get_major_formatter().format_ticks(list(every)), object)
    seen = (low - slack <= every) & (every <= high + slack)
    ticks, names = np.asarray(every)[seen], names[seen]
    if len(ticks) < 2:
        return
    places = _places(axis, list(ticks))
    if axis.get_major_ticks(1)[0].label1.get_rotation():
        names = np.where(names == "", "", "x")
        if np.abs(np.diff(places)).min() >= SIZE:
            return
    zero = int(np.abs(ticks).argmin())
    for step in count(1):
        kept = slice(zero % step, None, step)
        if not _collide(places[kept], list(names[kept])):
            break
    if step > 1:
        axis.set_ticks(ticks[kept], axis.get_major_formatter().format_ticks(list(ticks[kept])))


def _keep_in_sight(label: Text, axes: Axes) -> None:
    """Slide the name of the bottom axis, which is centred on it, back onto the page."""
    half, box = width(label.get_text()) / 2 + 2, axes.bbox
    middle = np.clip(box.x0 + box.width / 2, half, axes.figure.bbox.width - half)
    label.set_x((middle - box.x0) / box.width)
