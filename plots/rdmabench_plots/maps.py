"""Draws a grid of two axes: a metric as a heat map, or which of several rivals wins each cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from .charts import KEPT, Chart
from .grouping import Panel, values_of
from .model import AxisValue, Estimate, Point
from .palette import inks_of, tint
from .scales import LOGARITHMIC_ABOVE, inner_size, label_categories, set_label
from .subjects import Subject
from .typesetting import POINTS_PER_INCH, SMALL_TYPE, literal, text_width
from .winners import contests
from .wording import amount_text, printable, share_text, value_text


class _Cells:
    """The grid that all the maps of a page share. The first row is at the bottom."""

    def __init__(self, chart: Chart, points: Sequence[Point]) -> None:
        self._chart = chart
        self._axes = (chart.x or "", chart.rows or "")
        self._places = [
            {value: place for place, value in enumerate(values_of(points, axis))} for axis in self._axes
        ]
        self.columns, self.rows = (len(places) for places in self._places)

    def place(self, point: Point) -> tuple[int, int]:
        column, row = (places[point.axes[axis]] for axis, places in zip(self._axes, self._places))
        return column, row

    def paint(self, axes: Axes, values: dict[tuple[int, int], float], **colors: Any) -> None:
        """A cell with no value is blank."""
        grid = [[values.get((x, y), math.nan) for x in range(self.columns)] for y in range(self.rows)]
        edges = [[place - 0.5 for place in range(count + 1)] for count in (self.columns, self.rows)]
        axes.grid(visible=False)
        borders = {"edgecolors": "white", "linewidth": 0.4} if max(self.columns, self.rows) <= 30 else {}
        axes.pcolormesh(*edges, grid, **borders, **colors)
        for axis, name, places in zip((axes.xaxis, axes.yaxis), self._axes, self._places):
            label_categories(axis, [value_text(name, value) for value in places])
            set_label(axis, self._chart.axis_name(name))

    def write(
        self, axes: Axes, wordings: Sequence[dict[tuple[int, int], str]], fills: dict[Any, Any]
    ) -> None:
        """Writes the first wording that fits every cell, if any does."""
        wide, tall = inner_size(axes)
        most_lines = tall / self.rows / (1.2 * SMALL_TYPE / POINTS_PER_INCH)
        for texts in wordings:
            if all(
                text_width(text, SMALL_TYPE) < 0.97 * wide / self.columns
                and text.count("\n") + 1 <= most_lines
                for text in texts.values()
            ):
                for place, text in texts.items():
                    ink = {"color": ink_on(fills[place]), "fontsize": SMALL_TYPE}
                    axes.text(*place, literal(text), ha="center", va="center", **ink)
                return


def ink_on(fill: Any) -> str:
    red, green, blue = to_rgb(fill)
    return "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 0.48 else "white"


class HeatMaps:
    """One colour scale serves every map of a page. Its lightness rises steadily, so it survives greyscale."""

    def __init__(self, subject: Subject, panels: Sequence[Panel]) -> None:
        self._chart = subject.chart
        self._unit_of = "ratio" if subject.baseline else self._chart.metric
        self._cells = _Cells(self._chart, [point for panel in panels for point in panel.points])
        self._is_kept = self._unit_of == KEPT
        shades = [shade for panel in panels for shade in self._shades(panel).values()]
        shades += [0, 1] if self._is_kept else []
        lowest, highest = min(shades), max(shades)
        # The scale always spans a factor of two, so that noise of a few percent does not look like an effect.
        lowest = min(lowest, highest / 2)
        logarithmic = (
            lowest > 0 and highest / lowest > LOGARITHMIC_ABOVE and not self._chart.shows_share_of_best
        )
        norm = LogNorm(lowest, highest) if logarithmic else Normalize(lowest, highest or 1)
        self._colors = ScalarMappable(norm, "viridis")

    def draw(self, axes: Axes, panel: Panel) -> None:
        shades = self._shades(panel)
        self._cells.paint(axes, shades, cmap=self._colors.cmap, norm=self._colors.norm)
        estimates = {self._cells.place(point): point.metrics[self._chart.metric] for point in panel.points}
        values = {self._cells.place(point): self._text(point) for point in panel.points}
        wordings = [
            {
                place: values[place].replace(" ", gap) + (_margin(estimates[place]) if margin else "")
                for place in values
            }
            for margin in (True, False)
            for gap in " \n"
        ]
        fills = dict(zip(shades, self._colors.to_rgba(list(shades.values()))))
        self._cells.write(axes, wordings, dict.fromkeys(values, "white") | fills)

    def add_color_bar(self, figure: Any, phrases: Sequence[str], **place: Any) -> None:
        bar = figure.colorbar(self._colors, **place)
        axis = bar.ax.yaxis
        logarithmic = isinstance(self._colors.norm, LogNorm)
        axis.set_major_locator(LogLocator(numticks=6) if logarithmic else MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
        if self._chart.shows_share_of_best or self._is_kept:
            axis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
            set_label(axis, *(phrases if self._is_kept else ["Share of the map's best"]))
        else:
            axis.set_major_formatter(FuncFormatter(lambda amount, _: amount_text(self._unit_of, amount)))
            set_label(axis, *phrases)

    def _text(self, point: Point) -> str:
        value = point.metrics[self._chart.metric].value
        text = share_text(value) if self._is_kept else amount_text(self._unit_of, value)
        return f"({text})" if point.is_withheld else text

    def _shades(self, panel: Panel) -> dict[tuple[int, int], float]:
        values = {
            self._cells.place(point): point.metrics[self._chart.metric].value
            for point in panel.points
            if not point.is_withheld
        }
        if not self._chart.shows_share_of_best:
            return values
        best = max(values.values())
        return {place: value / best if best else 1 for place, value in values.items()}


def _margin(estimate: Estimate) -> str:
    return (
        f"\n±{estimate.margin / estimate.value:.1%}" if estimate.margin is not None and estimate.value else ""
    )


class WinnerMaps:
    """Each cell has its winner's colour and, for readers without colour, its initials."""

    def __init__(self, subject: Subject, panels: Sequence[Panel]) -> None:
        self._chart = subject.chart
        self._cells = _Cells(self._chart, [point for panel in panels for point in panel.points])
        self._rivals = values_of(subject.drawn, self._chart.rivals or "")
        self._initials = _initials(self._rivals)
        self._fills = [tint(ink.color, 0.25) for ink in inks_of(self._rivals).values()]

    def draw(self, axes: Axes, panel: Panel) -> dict[str, Artist]:
        """Returns the legend's entries."""
        cells = {self._cells.place(contest.winner): contest for contest in contests(panel, self._chart)}
        rival = {
            place: self._rivals.index(contest.winner.axes[self._chart.rivals or ""])
            for place, contest in cells.items()
        }
        colors = matplotlib.colors.ListedColormap(self._fills)
        self._cells.paint(axes, dict(rival), cmap=colors, vmin=-0.5, vmax=len(self._rivals) - 0.5)
        marks = {
            place: self._initials[rival[place]] + ("*" if cells[place].is_close else "") for place in cells
        }
        leads = {place: _lead_text(cell.lead) for place, cell in cells.items()}
        wordings = [{place: f"{marks[place]}{gap}{leads[place]}".strip() for place in cells} for gap in "\n "]
        self._cells.write(axes, [*wordings, marks], {place: self._fills[rival[place]] for place in cells})
        return {
            f"{initials}: {printable(str(name))}": Patch(facecolor=fill)
            for initials, name, fill in zip(self._initials, self._rivals, self._fills)
        }


def _lead_text(lead: float | None) -> str:
    if lead is None:
        return ""
    return f"+{lead:.0%}" if lead < 9.99 else ">999%"


def _initials(names: Sequence[AxisValue]) -> list[str]:
    initials = ["".join(word[:1] for word in printable(str(name)).split("-")).upper() for name in names]
    return initials if len(set(initials)) == len(names) else [str(n + 1) for n in range(len(names))]
