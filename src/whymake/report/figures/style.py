"""How figures look, and how users' text stays text in them."""

import io
import re
import warnings
from typing import Any

from matplotlib import rcsetup, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from PIL import Image

from whymake.report.scale import exact

INK, MUTED, GRID = "#1f2933", "#7b8794", "#e4e7eb"
CONTROL, TREATED, PRIMARY = "#3b7fb8", "#e08a2c", "#14532d"
GOOD, WARN, BAD = "#2f855a", "#b7791f", "#c53030"
SERIES = (CONTROL, TREATED, GOOD, "#805ad5", BAD, "#319795", "#97266d", MUTED)

DASHES = (0, (4, 3))

WIDTH, DPI = 8, 160

RC: dict[str, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9.5,
    "axes.prop_cycle": rcsetup.cycler(color=SERIES),
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    "svg.hashsalt": "whymake",
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.labelsize": 9 for axis in "xy"},
}
"""In force while a section runs. With mathematics off, `$x$` is a column's name."""

_UNLABELLED = re.compile(r"_(child\d+|container\d+|nolegend_?)?")


class _Axes(Axes):
    """Keeps labels that start with an underscore, which matplotlib leaves out of legends."""

    def _reveal(self) -> None:
        artists: list[Any] = [*self.get_children(), *self.containers]
        for artist in artists:
            label = str(artist.get_label())
            if label.startswith("_") and not _UNLABELLED.fullmatch(label):
                artist.set_label("\N{ZERO WIDTH SPACE}" + label)

    def legend(self, *args: Any, **kw: Any) -> Legend:
        self._reveal()
        return super().legend(*args, **kw)

    def get_legend_handles_labels(self, *args: Any, **kw: Any) -> Any:
        self._reveal()
        return super().get_legend_handles_labels(*args, **kw)


def canvas(height: float = 3.2) -> tuple[Figure, Axes]:
    """A figure as wide as the page, with one pair of axes."""
    figure, (axes,) = panels(1, height=height)
    return figure, axes


def panels(
    count: int, columns: int = 2, height: float = 2.8, **kw: Any
) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, with `count` pairs of axes in rows of this height."""
    columns = min(columns, count)
    rows = -(-count // columns)
    layout = ConstrainedLayoutEngine(wspace=0.05, hspace=0.06)
    figure = Figure(figsize=(WIDTH, height * rows), dpi=DPI, layout=layout)
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"axes_class": _Axes}, **kw)
    axes = list(grid.flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def picture(figure: Figure) -> bytes | str:
    """A PNG or, if the font lacks a letter of some label, an SVG, for which browsers find one."""
    for axes in figure.axes:
        _plain_ticks(axes.xaxis)
        _plain_ticks(axes.yaxis)
    with warnings.catch_warnings():
        try:
            warnings.filterwarnings("error", "Glyph .* missing")
            return _png(figure)
        except UserWarning:
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            # The missing letters may be wider than the room that is left for them.
            room: dict[str, Any] = {"bbox_inches": "tight", "pad_inches": 0.4}
            figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None}, **room)
            return text.getvalue()


def _png(figure: Figure) -> bytes:
    """In a small palette, which takes a third of the bytes of full colour."""
    figure.set_dpi(DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image = image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    # Averaging within the palette greys the background slightly.
    palette = image.getpalette() or []
    image.putpalette([255 if level > 250 else level for level in palette])
    image.save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def _plain_ticks(axis: Axis) -> None:
    """Write numbers out in full, with no offset in the corner and no powers of ten."""
    if type(axis.get_major_formatter()) in (ticker.ScalarFormatter, ticker.LogFormatterSciNotation):
        largest = max(map(abs, axis.get_view_interval()))
        axis.set_major_formatter(lambda value, _: exact(value, beside=largest))
        axis.set_minor_formatter(ticker.NullFormatter())
