"""How figures look, and how users' text stays text in them."""

import re
from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend

from whymake.report.figures.fitting import grow
from whymake.report.figures.lettering import SIZE, width, wrapped

INK, SOFT, MUTED, GRID = "#1f2933", "#52606d", "#7b8794", "#e4e7eb"
CONTROL, TREATED, PRIMARY = "#3b7fb8", "#e08a2c", "#14532d"
GOOD, WARN, BAD = "#2f855a", "#b7791f", "#c53030"
SERIES = (CONTROL, TREATED, GOOD, "#805ad5", BAD, "#319795", "#97266d", MUTED)

DASHES = (0, (4, 3))

WIDTH = 360
"""In points. A phone shows a point as a pixel or more, so one drawing serves every page."""

WIDEST = 380
"""In points: the most that a phone of 390 pixels shows at a pixel to the point."""

_TALLEST_BESIDE = 2.2
"""In inches, for a panel of half the width."""

RC: dict[str, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": SIZE,
    "axes.prop_cycle": rcsetup.cycler(color=SERIES),
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": SIZE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "legend.frameon": False,
    "legend.borderaxespad": 0.2,
    "legend.borderpad": 0.1,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "path.simplify_threshold": 0.2,
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.size": 3 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2.5 for axis in "xy"},
}
"""In force while a section runs. With mathematics off, `$x$` is a column's name."""

_UNLABELLED = re.compile(r"_(child\d+|container\d+|nolegend_?)?")
_KEY = 3.1 * SIZE
"""What an entry of a legend takes beside its words."""


def _fitted_legend(make: Callable[..., Legend], room: float, *args: Any, **kw: Any) -> Legend:
    """With as many of the columns asked for as there is room for."""
    kw.pop("fontsize", None)
    legend = make(*args, **kw)
    sizes = [_KEY + width(text.get_text()) for text in legend.get_texts()]
    asked = columns = min(kw.get("ncols", 1), len(sizes))
    while columns > 1 and sum(map(max, np.array_split(sizes, columns))) > room:
        columns -= 1
    if columns < asked:
        legend.remove()
        legend = make(*args, **kw | {"ncols": columns})
        grow(legend.figure, 1.3 * SIZE * (ceil(len(sizes) / columns) - ceil(len(sizes) / asked)))
    for text in legend.get_texts():
        text.set_text(wrapped(text.get_text(), room - _KEY))
    return legend


class _Figure(Figure):
    def legend(self, *args: Any, **kw: Any) -> Legend:
        return _fitted_legend(super().legend, WIDTH, *args, **kw)


class _Axes(Axes):
    """Keeps labels that start with an underscore, which matplotlib leaves out of legends."""

    def _reveal(self) -> None:
        artists: list[Any] = [*self.get_children(), *self.containers]
        for artist in artists:
            label = str(artist.get_label())
            if label.startswith("_") and not _UNLABELLED.fullmatch(label):
                artist.set_label("\N{ZERO WIDTH SPACE}" + label)

    def legend(self, *args: Any, **kw: Any) -> Legend:
        """One that is set above the axes spans the figure, if they are in its top row."""
        self._reveal()
        spec = self.get_subplotspec()
        if kw.get("bbox_to_anchor") == (0, 1) and spec and spec.is_first_row():
            args = args or self.get_legend_handles_labels()
            return self.figure.legend(*args, loc="outside upper right", ncols=kw.get("ncols", 1))
        columns = spec.get_gridspec().ncols if spec else 1
        return _fitted_legend(super().legend, WIDTH / columns - 4 * SIZE, *args, **kw)

    def get_legend_handles_labels(self, *args: Any, **kw: Any) -> Any:
        self._reveal()
        return super().get_legend_handles_labels(*args, **kw)


def canvas(height: float = 3.0) -> tuple[Figure, Axes]:
    """A figure with one pair of axes, this many inches high."""
    figure, (axes,) = panels(1, height=height)
    return figure, axes


def panels(
    count: int, columns: int = 2, height: float = 2.6, **kw: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` pairs of axes, in rows of this height.

    At most two stand side by side, unless they are given `width_ratios`.
    """
    columns = min(columns, count, count if "width_ratios" in kw else 2)
    rows = ceil(count / columns)
    if columns > 1 and not kw:
        height = min(height, _TALLEST_BESIDE)
    layout = ConstrainedLayoutEngine(wspace=0.04, hspace=0.04, w_pad=0.03, h_pad=0.03)
    figure = _Figure(figsize=(WIDTH / 72, height * rows), dpi=72, layout=layout)
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"axes_class": _Axes}, **kw)
    axes = list(grid.flat)
    for spare in axes[count:]:
        spare.remove()
    if count % columns and not kw:
        axes[count - 1].set_subplotspec(axes[0].get_gridspec()[-1, :])
    return figure, axes[:count]
