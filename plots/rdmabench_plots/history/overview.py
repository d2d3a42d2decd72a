"""All the tracks of a history in one picture: a row for each, coloured by its distance from its start."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby

import numpy
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..metrics import better
from ..page import BESIDE
from ..scales import annotate, inner_size, label_rows
from ..spots import Spot
from ..typesetting import POINTS_PER_INCH, SMALL_TYPE, text_width
from ..wording import amount_text, metric_title
from . import words
from .levels import Array, logarithms
from .panels import DIRECTION_COLORS, scale_by_date, troubles_of
from .tracks import History, Track

_FULL_COLOR_AT = 0.2
_MOST_ROWS_NAMED = 40
_ROW_HEIGHT = 1.3 * SMALL_TYPE / POINTS_PER_INCH
_THIN_ROW_HEIGHT, _GREATEST_HEIGHT = 0.04, 8.0
_NO_VALUE, _FAILED = "0.8", "#000000"
_COLORS = LinearSegmentedColormap.from_list("history", [DIRECTION_COLORS["worse"], "white", "#2166ac"])


class Overview:
    def __init__(self, history: History) -> None:
        self._history, self._tracks = history, history.tracks
        self._places = dates.date2num(history.timeline.dates)
        self._is_named = len(self._tracks) <= _MOST_ROWS_NAMED
        self._groups = [list(own) for _, own in groupby(self._tracks, key=_group_title)]
        thin = min(_THIN_ROW_HEIGHT, _GREATEST_HEIGHT / len(self._tracks))
        # A small group's rows are taller, so that its name has room.
        heights = [
            _ROW_HEIGHT if self._is_named else max(thin, _ROW_HEIGHT / len(own))
            for own in self._groups
            for _ in own
        ]
        self._edges = numpy.cumsum([0, *heights])
        self._middles = {
            track: (self._edges[row] + self._edges[row + 1]) / 2 for row, track in enumerate(self._tracks)
        }
        self.height = max(float(self._edges[-1]), 1.4)

    def paint(self, axes: Axes, color_bar: Axes) -> dict[str, Artist]:
        """Returns the legend."""
        columns, edges = self._columns()
        gains = numpy.full((len(self._tracks), len(edges) - 1), math.nan)
        failed = gains.copy()
        for row, track in enumerate(self._tracks):
            logs = logarithms([*track.values, track.levels[0]])
            sign = -1 if better(track.metric) == "lower" else 1
            gains[row, columns[list(track.nights)]] = sign * numpy.expm1(logs[:-1] - logs[-1])
            failed[row, columns[troubles_of(track).get("failed", [])]] = 1
        scale = Normalize(-_FULL_COLOR_AT, _FULL_COLOR_AT)
        cells = axes.pcolormesh(edges, self._edges, gains, cmap=_COLORS, norm=scale, rasterized=True)
        legend: dict[str, Artist] = (
            {"no value": Patch(facecolor=_NO_VALUE)} if numpy.isnan(gains).any() else {}
        )
        if (failed == 1).any():
            axes.pcolormesh(
                edges,
                self._edges,
                failed,
                cmap=ListedColormap([_FAILED]),
                rasterized=True,
            )
            legend["failed"] = Patch(facecolor=_FAILED)
        ticks = [-_FULL_COLOR_AT, -_FULL_COLOR_AT / 2, 0, _FULL_COLOR_AT / 2, _FULL_COLOR_AT]
        bar = axes.figure.colorbar(cells, cax=color_bar, ticks=ticks)
        bar.set_ticklabels(
            [
                f"{abs(tick):.0%} {'better' if tick > 0 else 'worse'}" if tick else "first level"
                for tick in ticks
            ]
        )
        scale_by_date(axes, [self._history.timeline])
        axes.set(xlim=(edges[0], edges[-1]), ylim=(self._edges[-1], 0), facecolor=_NO_VALUE)
        axes.grid(False)
        self._name_rows(axes)
        return legend | self._mark(axes)

    def spots(self) -> Iterator[list[Spot]]:
        """Each stretch of each row answers."""
        timeline = self._history.timeline
        for row, track in enumerate(self._tracks):
            starts = [track.nights[0], *(change.night for change in track.changes), track.nights[-1]]
            spots = []
            for at, change in enumerate([None, *track.changes]):
                left, right = self._places[starts[at]], self._places[starts[at + 1]]
                lines = [f"{track.point.benchmark}: {words.point_title(track)}", metric_title(track.metric)]
                level = amount_text(track.metric, change.after if change else track.levels[0])
                lines.append(f"from {words.day(timeline, starts[at])}: {level}")
                lines += (
                    [words.size(change.share), *words.causes(change.event, False, change)] if change else []
                )
                spots.append(
                    Spot(
                        (left + right) / 2,
                        self._middles[track],
                        lines,
                        right - left,
                        self._edges[row + 1] - self._edges[row],
                    )
                )
            yield spots

    def _columns(self) -> tuple[Array, Sequence[float]]:
        """The column of each night, and the columns' edges. A gap is a column of its own."""
        timeline, places = self._history.timeline, self._places
        half, gaps = timeline.period / timedelta(days=2), set(timeline.gaps)
        columns, edges = [0], [places[0] - half]
        for night in range(1, len(places)):
            before, after = places[night - 1], places[night]
            edges += [before + half, after - half] if night in gaps else [(before + after) / 2]
            columns.append(len(edges) - 1)
        return numpy.array(columns), [*edges, places[-1] + half]

    def _name_rows(self, axes: Axes) -> None:
        if self._is_named:
            alone = len(self._groups) == 1
            names = {
                self._middles[track]: words.point_title(track) + ("" if alone else f": {_group_title(track)}")
                for track in self._tracks
            }
        else:
            names = {
                (self._middles[own[0]] + self._middles[own[-1]]) / 2: _group_title(own[0])
                for own in self._groups
            }
        label_rows(axes.yaxis, names, 0.42 * axes.figure.get_figwidth())
        firsts = numpy.cumsum([len(own) for own in self._groups])[:-1]
        axes.hlines(self._edges[firsts], *axes.get_xlim(), color="0.35", linewidth=0.5)

    def _mark(self, axes: Axes) -> dict[str, Artist]:
        history, legend = self._history, {}
        changes = [change for track in self._tracks for change in track.changes]
        for name, marker, is_drift in (("step", "o", False), ("start of a drift", ">", True)):
            if some := [one for one in changes if one.is_drift == is_drift]:
                style = {
                    "marker": marker,
                    "markersize": 3.5 if self._is_named or is_drift else 2.4,
                    "color": "black",
                    "markeredgewidth": 0,
                    "linestyle": "none",
                }
                axes.plot(
                    [self._places[one.night] for one in some],
                    [self._middles[one.track] for one in some],
                    label=f"_{name}",
                    **style,
                )
                legend[name] = Line2D([], [], marker=marker, markersize=4, color="black", linestyle="none")
        if quiet := [self._places[event.night] for event in history.quiet_events]:
            style = {
                "marker": "v",
                "markersize": 4,
                "color": "0.6",
                "markeredgewidth": 0,
                "linestyle": "none",
            }
            axes.plot(quiet, [1] * len(quiet), transform=axes.get_xaxis_transform(), clip_on=False, **style)
            legend["set-up changed, with no step"] = Line2D([], [], **style)
        # The rows' names will take some of the width.
        days_per_inch = (axes.get_xlim()[1] - axes.get_xlim()[0]) / (0.55 * inner_size(axes)[0])
        reached = [-math.inf] * 2
        for number, event in enumerate(history.events, start=1):
            place, half = (
                self._places[event.night],
                days_per_inch * text_width(f" {number}", SMALL_TYPE, True) / 2,
            )
            row = next((row for row, end in enumerate(reached) if place - half > end), None)
            if row is not None:
                reached[row] = place + half
                text = annotate(
                    axes, str(number), (place, 1), xytext=(0, 3 + 9 * row), textcoords="offset points"
                )
                text.set(ha="center", va="bottom", fontsize=SMALL_TYPE, fontweight="bold", label=BESIDE)
        return legend


def _group_title(track: Track) -> str:
    return f"{track.point.benchmark}, {words.metric_words(track.metric)}"
