"""Lays out a figure: heading, legend, panels and notes each get a band, so none covers another.

Lengths are in inches. matplotlib's own layout engines take several times as long as drawing does.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from .looks import Grid, Look
from .typesetting import POINTS_PER_INCH, SMALL_TYPE, literal, text_width, type_size, wrap

# Marks a text that stands outside its axes, and needs room there.
BESIDE = "beside"
_GAP = 0.06
_COLOR_BAR_WIDTH = 0.12
WARNING_COLOR = "#b00020"
# In multiples of the type size: a legend's sample, and the gaps after it and between columns.
_HANDLE, _HANDLE_GAP, _COLUMN_GAP = 2.6, 0.5, 1.2


@dataclass(frozen=True)
class Words:
    """What stands around the panels. A paper's figure has a caption in place of the title."""

    title: str
    caveats: Sequence[str]
    notes: Sequence[str]


@dataclass(frozen=True)
class _Overhang:
    """How far ticks, labels and titles reach beyond an axes' own area."""

    left: float
    right: float
    above: float
    below: float


class Page:
    def __init__(self, look: Look, grid: Grid, panel_count: int, color_bar: bool = False) -> None:
        self._look, self._grid = look, grid
        self._margin = 0.02 if look.paper else 0.12
        self._columns = min(grid.columns, panel_count) if not look.paper else grid.columns
        self.figure = Figure(figsize=(grid.width, grid.panel_height))
        self._renderer = FigureCanvasAgg(self.figure).get_renderer()
        # Ticks and titles are fitted to this width, which errs on the narrow side.
        room = (grid.width - (0.8 if color_bar else 0)) / self._columns - (0.6 if look.paper else 0.95)
        area = (0, 0, room / grid.width, 1)
        self.panels: list[Axes] = [self.figure.add_axes(area) for _ in range(panel_count)]
        self.color_bar: Axes | None = None
        if color_bar:
            self.color_bar = self.figure.add_axes(
                (0, 0, _COLOR_BAR_WIDTH / grid.width, 1), label="<colorbar>"
            )

    def finish(self, words: Words, entries: Mapping[str, Artist]) -> Figure:
        """Adds the words and the legend, and makes the figure as tall as everything needs."""
        if self._look.paper:
            self._drop_repeated_labels()
        above, below = self._bands(words, entries)
        top = self._margin
        tops: dict[Artist, float] = {}
        for artist in above:
            tops[artist], top = top, top + self._height(artist) + _GAP
        areas, top = self._panel_areas(top)
        for artist in below:
            tops[artist], top = top, top + self._height(artist) + _GAP / 2
        width, height = self._grid.width, round(top + self._margin, 2)
        self.figure.set_size_inches(width, height)
        for artist, depth in tops.items():
            if isinstance(artist, Legend):
                artist.set_bbox_to_anchor((0.5, 1 - depth / height))
            else:
                artist.set_position((self._margin / width, 1 - depth / height))
        tall = self._grid.panel_height
        for axes, (left, depth, wide) in areas.items():
            axes.set_position((left / width, 1 - (depth + tall) / height, wide / width, tall / height))
        return self.figure

    def _bands(self, words: Words, entries: Mapping[str, Artist]) -> tuple[list[Artist], list[Artist]]:
        caveats = [". ".join(words.caveats) + "."] if words.caveats else []
        size = SMALL_TYPE if self._look.paper else type_size()
        warnings = [self._text(text, size, bold=True, color=WARNING_COLOR) for text in caveats]
        notes = [self._text(note, SMALL_TYPE, color="0.25") for note in words.notes if note]
        room = self._grid.width - 2 * self._margin
        legend = [fitted_legend(self.figure, entries, room)] if entries else []
        if self._look.paper:
            return legend, warnings + notes
        return [self._text(words.title, 12, bold=True), *warnings], legend + notes

    def _panel_areas(self, top: float) -> tuple[dict[Axes, tuple[float, float, float]], float]:
        """The left edge, depth and width of each axes, and the depth at which they all end."""
        reach = {axes: self._overhang(axes) for axes in self.panels}
        columns = [self.panels[index :: self._columns] for index in range(self._columns)]
        lefts = [max((reach[axes].left for axes in column), default=0.4) for column in columns]
        rights = [max((reach[axes].right for axes in column), default=0) + _GAP for column in columns]
        end = self._grid.width - self._margin
        areas = {}
        if self.color_bar is not None:
            end -= self._overhang(self.color_bar).right + _COLOR_BAR_WIDTH
            areas[self.color_bar] = (end, top + reach[self.panels[0]].above + _GAP, _COLOR_BAR_WIDTH)
            top, end = top + _GAP, end - _GAP
        wide = (end - self._margin - sum(lefts) - sum(rights)) / self._columns
        for start in range(0, len(self.panels), self._columns):
            row = self.panels[start : start + self._columns]
            top += max(reach[axes].above for axes in row)
            for index, axes in enumerate(row):
                left = self._margin + sum(lefts[: index + 1]) + sum(rights[:index]) + index * wide
                areas[axes] = (left, top, wide)
            top += self._grid.panel_height + max(reach[axes].below for axes in row) + _GAP
        return areas, top

    def _overhang(self, axes: Axes) -> _Overhang:
        beside = [text for text in axes.texts if text.get_label() == BESIDE]
        inner, outer = axes.bbox, axes.get_tightbbox(self._renderer, bbox_extra_artists=beside)
        sides = (inner.x0 - outer.x0, outer.x1 - inner.x1, outer.y1 - inner.y1, inner.y0 - outer.y0)
        return _Overhang(*(max(side / self.figure.dpi, 0) + 0.01 for side in sides))

    def _drop_repeated_labels(self) -> None:
        labels = [(axes.get_xlabel(), axes.get_ylabel()) for axes in self.panels]
        for index, axes in enumerate(self.panels):
            under = index + self._columns
            if under < len(labels) and labels[under][0] == labels[index][0]:
                axes.set_xlabel("")
            if index % self._columns and labels[index - 1][1] == labels[index][1]:
                axes.set_ylabel("")

    def _height(self, artist: Artist) -> float:
        return float(artist.get_window_extent(self._renderer).height / self.figure.dpi)

    def _text(self, words: str, size: float, bold: bool = False, color: str = "black") -> Text:
        wrapped = literal(wrap(words, 0.99 * self._grid.width - 2 * self._margin, size, bold))
        weight = "bold" if bold else "normal"
        return self.figure.text(0, 0, wrapped, va="top", fontsize=size, fontweight=weight, color=color)


def fitted_legend(owner: Figure | Axes, entries: Mapping[str, Artist], inches: float, **place: Any) -> Legend:
    """A legend with as few rows as fit the width. It hangs from its anchor."""
    size = type_size("legend.fontsize")
    em = size / POINTS_PER_INCH
    sample = (_HANDLE + _HANDLE_GAP) * em
    labels = [wrap(label, min(0.97 * inches - sample, 4.0), size) for label in entries]
    widths = [text_width(label, size) + sample + _COLUMN_GAP * em for label in labels]
    counts = (math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1))
    room = 0.98 * inches + _COLUMN_GAP * em
    columns = next((count for count in counts if _width_in_columns(widths, count) <= room), 1)
    # matplotlib drops a label that starts with "_", so the real ones are set afterwards.
    legend = owner.legend(
        list(entries.values()),
        ["label"] * len(entries),
        loc="upper center",
        ncol=columns,
        frameon=False,
        borderaxespad=0,
        borderpad=0.1,
        labelspacing=0.3,
        handlelength=_HANDLE,
        handletextpad=_HANDLE_GAP,
        columnspacing=_COLUMN_GAP,
        **place,
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=literal(label), usetex=False)
    return legend


def _width_in_columns(widths: Sequence[float], columns: int) -> float:
    """matplotlib fills column by column, and gives the first ones any extra row."""
    rows, longer = divmod(len(widths), columns)
    starts = [index * rows + min(index, longer) for index in range(columns + 1)]
    return sum(max(widths[starts[index] : starts[index + 1]]) for index in range(columns))
