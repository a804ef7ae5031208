"""A figure as a small SVG file, in which text stays text."""

import io
import re
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from whymake.report.figures.fitting import fit
from whymake.report.figures.lettering import FONTS, SIZE, measured, width, writable
from whymake.report.figures.style import INK

_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
TRUE_WIDTHS = 'text-rendering="geometricPrecision"'
"""Or browsers round the width of each letter to whole pixels."""
_SHORT = 7
_DESCENT, _HEIGHT = 0.21, 0.94
"""Of a line of Helvetica, in ems."""


def picture(figure: Figure) -> str:
    """The same figure gives the same bytes."""
    _Canvas(figure)
    figure.set_dpi(72)
    fit(figure)
    with rc_context({"svg.hashsalt": "whymake", "svg.image_inline": True}):
        renderer = _Renderer(*figure.bbox.size, text := io.StringIO(), metadata=_NO_METADATA)
        figure.draw(renderer)
        renderer.finalize()
    return _compact(text.getvalue())


def natural_width(svg: str) -> float:
    """In points, or 0 if it gives none."""
    found = re.search(r'<svg[^>]* width="([\d.]+)pt', svg)
    return float(found[1]) if found else 0


class _Renderer(RendererSVG):
    """Measures and writes text with no font file, which is most of what drawing would cost."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return width(s, size, bold=prop.get_weight() == "bold"), _HEIGHT * size, _DESCENT * size

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, *_: Any, **__: Any
    ) -> None:
        look = {
            "x": f"{x:.1f}",
            "y": f"{y:.1f}",
            "transform": angle and f"rotate({-angle:g} {x:.1f} {y:.1f})",
            "fill": (colour := to_hex(gc.get_rgb())) != INK and colour,
            "font-size": (size := prop.get_size_in_points()) != SIZE and f"{size:g}",
            "font-weight": prop.get_weight() == "bold" and "bold",
            "font-style": prop.get_style() == "italic" and "italic",
        }
        if len(s) > _SHORT and measured(s):
            # A reader's font may be wider, and must not run into a neighbour or off the edge.
            length = self.get_text_width_height_descent(s, prop, False)[0]
            look |= {"textLength": f"{length:.1f}", "lengthAdjust": "spacingAndGlyphs"}
        self.writer.element("text", writable(s), {key: it for key, it in look.items() if it})

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Groups add bytes and change nothing."""

    def close_group(self, s: str) -> None:
        """None was opened."""


class _Canvas(FigureCanvasSVG):
    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        self._measurer = _Renderer(1, 1, io.StringIO(), metadata=_NO_METADATA)

    def get_renderer(self) -> _Renderer:
        return self._measurer


def _compact(svg: str) -> str:
    """With the font named once, and places to a hundredth of a point. Only tags are touched."""
    font = f'font-family="{FONTS}" font-size="{SIZE}" fill="{INK}" xml:space="preserve"'
    svg = f"<svg {font} {TRUE_WIDTHS}" + svg.partition("<svg")[2]
    return re.sub(r"<[^>]*>(\s*\n\s*)?", _compact_tag, svg) + "\n"


def _compact_tag(tag: re.Match[str]) -> str:
    text = " ".join(tag[0].split())
    return re.sub(r"(\.\d\d)\d+", r"\1", text) if text.startswith(("<path", "<use")) else text
