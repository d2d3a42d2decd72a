"""The two styles: for a screen, and for print at a paper's column widths."""

from __future__ import annotations

import math
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from .errors import PlotError

# Lengths are in inches. These suit ACM's and USENIX's two-column pages; IEEE's are a little wider.
ONE_COLUMN, TWO_COLUMNS = 3.33, 7.0
_COLUMNS = {"one": ONE_COLUMN, "two": TWO_COLUMNS}
# A point is TeX's, as \the\columnwidth prints it.
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}
_NARROWEST, _WIDEST = 2.0, 30.0

_COMMON_SETTINGS = {
    # Unhinted text is as wide in a PNG as in a PDF, so one layout serves every format.
    "text.hinting": "no_hinting",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    # Embeds TrueType. The default is Type 3, which publishers refuse.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    # Without a salt, the names inside an SVG are random.
    "svg.hashsalt": "rdmabench",
}
_SCREEN_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 10,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "savefig.dpi": 150,
}
_PAPER_SETTINGS = {
    # Both come with matplotlib. The first matches Times, and the second has the letters that it lacks.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.7,
    **{
        f"{axis}tick.major.{key}": value
        for axis in "xy"
        for key, value in (("size", 2.5), ("width", 0.6), ("pad", 2))
    },
    "savefig.dpi": 300,
}


@dataclass(frozen=True)
class Grid:
    """How panels fill a page. `panel_height` is that of the area inside a panel's axes."""

    width: float
    columns: int
    panel_height: float
    panels_per_page: int


@dataclass(frozen=True)
class Look:
    paper: bool = False
    # By default, as wide as the panels need.
    width: float | None = None

    @property
    def most_series(self) -> tuple[int, int]:
        """How many lines a panel can hold: of several axes mixed, and of a single axis."""
        return (6, 8) if self.paper else (8, 24)

    def context(self) -> AbstractContextManager[Any]:
        """The context to draw and save in. It ignores a matplotlibrc, which might read labels as TeX."""
        import matplotlib.style

        own = _PAPER_SETTINGS if self.paper else _SCREEN_SETTINGS
        context: AbstractContextManager[Any] = matplotlib.style.context(["default", _COMMON_SETTINGS, own])
        return context

    def grid(self, panels: int, in_a_row: int = 1, panel_width: float | None = None) -> Grid:
        """`in_a_row` neighbours belong side by side, if they fit. `panel_width` is a map's, on a screen."""
        if self.paper:
            width = self.width or (ONE_COLUMN if panels == 1 else TWO_COLUMNS)
            columns = _columns(panels, in_a_row, max(int(width / (0.65 * (panel_width or 3.4))), 1))
            height = min(0.48 * width / columns, 2.0) if panels == 1 else 1.35
            return Grid(width, columns, max(height, 1.35), 3 * columns)
        wanted = panel_width or 4.4
        columns = _columns(panels, in_a_row, max(int((self.width or 13.5) / wanted), 1))
        height = 3.1 if panels == 1 else min(0.55 * wanted, 2.4)
        return Grid(self.width or max(columns * wanted, 7.0), columns, height, 4 * columns)


def _columns(panels: int, in_a_row: int, most: int) -> int:
    if 1 < in_a_row <= most:
        return in_a_row
    # The fewest columns that need no more rows: four panels stand two by two, not three and one.
    return math.ceil(panels / math.ceil(panels / most)) if panels <= 2 * most else most


def width_in_inches(text: str) -> float:
    length = re.fullmatch(r"(\d+\.?\d*) ?(in|cm|mm|pt)", text)
    inches = float(length[1]) / _PER_INCH[length[2]] if length else _COLUMNS.get(text, 0)
    if not _NARROWEST <= inches <= _WIDEST:
        raise PlotError(
            f"{text!r} is not a width. Give one or two, for that many columns, or a length from "
            f"{_NARROWEST:g}in to {_WIDEST:g}in, in {', '.join(_PER_INCH)}."
        )
    return inches
