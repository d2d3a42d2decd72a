"""Draws tracks onto one pair of axes: against date, or grouped by firmware or label."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..captions import latency_kind_text
from ..grouping import value_order
from ..model import AxisValue
from ..palette import inks_of, tint
from ..scales import annotate, inner_size, label_categories, scale_linearly, scale_logarithmically, set_label
from ..spots import Spot
from ..styles import plain_style
from ..typesetting import POINTS_PER_INCH, SMALL_TYPE, text_width
from ..wording import amount_text, axis_title, metric_title, printable
from . import words
from .choosing import DATE, category_of
from .levels import Array
from .rows import quartiles, spread_text, values_by
from .timeline import Timeline
from .tracks import Change, History, Track, direction_of, share_of

DIRECTION_COLORS = {"worse": "#bb2233", "better": "#117744", "higher": "#333333", "lower": "#333333"}
GAP_COLOR = "0.92"
_LOGARITHMIC_ABOVE = 8
# At least this much shows either side of a level, so that noise looks small.
_LEAST_REACH = 0.06
_LINE_HEIGHT = 1.25 * SMALL_TYPE / POINTS_PER_INCH
_FEW_NIGHTS = 40
_FOOT = 0.025
_MOST_LABEL_ROWS = 4
# What a night without a value is called, and its marker and colour.
_TROUBLES = {
    "failed": ("x", DIRECTION_COLORS["worse"]),
    "skipped, or without a value": ("o", "0.45"),
    "run stopped early": ("s", "#aa7700"),
}


@dataclass(frozen=True)
class Line:
    """`name` picks its colour: the one value that sets it apart, or else its label."""

    label: str
    name: AxisValue
    track: Track
    history: History


class _Frame(NamedTuple):
    """The range in which a panel's dots lie, and the number of lines of text above it."""

    bottom: float
    top: float
    label_rows: int


class HistoryPainter:
    """Holds what the panels of one page share: the x axis, and one legend."""

    def __init__(self, x: str, lines: Sequence[Line], anonymous: bool) -> None:
        self._x, self._anonymous = x, anonymous
        inks = inks_of(sorted({line.name for line in lines}, key=value_order))
        self._styles = {name: plain_style(ink) for name, ink in inks.items()}
        self._timelines = list(dict.fromkeys(line.track.timeline for line in lines))
        runs = [run for timeline in self._timelines for run in timeline.runs]
        runs.sort(key=lambda run: run.set_up.date or datetime.max)
        names = [] if x == DATE else dict.fromkeys(category_of(run, x) for run in runs)
        self._categories = {name: place for place, name in enumerate(names)}
        self._places = {one: dates.date2num(one.dates) for one in self._timelines}
        self._frames: dict[Axes, _Frame] = {}
        self.legend: dict[str, Artist] = {
            line.label: self._styles[line.name].line(linestyle="solid") for line in lines if line.label
        }

    def paint(self, axes: Axes, lines: Sequence[Line]) -> None:
        self._scale(axes, [line.track for line in lines])
        if self._x == DATE:
            scale_by_date(axes, self._timelines)
            for history in dict.fromkeys(line.history for line in lines):
                self._draw_set_up(axes, history, {line.track.point.name for line in lines})
            for line in lines:
                self._draw_nights(axes, line)
            self._mark_changes(axes, [change for line in lines for change in line.track.changes])
            return
        axes.set_xlim(-0.6, len(self._categories) - 0.4)
        axes.grid(False, axis="x")
        label_categories(axes.xaxis, list(self._categories), are_words=True)
        set_label(axes.xaxis, axis_title(self._x))
        for number, line in enumerate(lines):
            self._draw_spread(axes, line, *_slot(number, len(lines)))
        if len(lines) == 1:
            self._mark_categories(axes, lines[0].track)

    def spots(self, axes: Axes, lines: Sequence[Line]) -> Iterator[list[Spot]]:
        """What pointing at each night or group says."""
        bottom, top, _ = self._frames[axes]
        for number, line in enumerate(lines):
            track, timeline = line.track, line.track.timeline
            if self._x != DATE:
                offset, _ = _slot(number, len(lines))
                yield [
                    Spot(
                        self._categories[name] + offset,
                        quartiles(own)[1],
                        [words.clipped(name), line.label, *spread_text(track.metric, own)],
                    )
                    for name, own in values_by(track, self._x).items()
                ]
                continue
            marks = {
                one.night: [f"level {words.size(one.share)}", *words.causes(one.event, self._anonymous, one)]
                for one in track.changes
            }
            yield [
                Spot(
                    self._places[timeline][night],
                    min(max(value := track.values[index], bottom), top),
                    [
                        words.day(timeline, night),
                        line.label,
                        amount_text(track.metric, value),
                        *marks.get(night, []),
                    ],
                )
                for index, night in enumerate(track.nights)
            ]

    def _scale(self, axes: Axes, tracks: Sequence[Track]) -> None:
        """The axis follows the levels. A wild night would flatten them, and stands at the edge instead."""
        lowest, highest = math.inf, 0.0
        for track in tracks:
            reach = math.exp(min(max(_LEAST_REACH, 3.5 * track.noise), 2))
            usual = numpy.quantile(track.values, [0.05, 0.95] if len(track.values) > _FEW_NIGHTS else [0, 1])
            groups = values_by(track, self._x).values() if self._x != DATE else []
            middles = [
                quartiles(values)[1] for values in groups if len(values) > 2 or len(groups) <= _FEW_NIGHTS
            ]
            # Few nights tell little about their noise.
            reach = reach if len(track.values) > _FEW_NIGHTS else math.exp(_LEAST_REACH)
            lowest = min(lowest, min(track.levels) / reach, usual[0] / 1.01, *(one / 1.01 for one in middles))
            highest = max(
                highest, max(track.levels) * reach, usual[1] * 1.01, *(one * 1.01 for one in middles)
            )
        events = len({change.event for track in tracks for change in track.changes})
        rows = min(events, _MOST_LABEL_ROWS) if self._x == DATE else 1
        room = min((rows + 0.5) * _LINE_HEIGHT / inner_size(axes)[1], 0.4)
        self._frames[axes] = _Frame(lowest, highest, rows)
        above, below = room / (1 - room), 0.07
        metric, unit = tracks[0].metric, ""
        if lowest > 0 and _LOGARITHMIC_ABOVE < highest / lowest < 1e30:
            ratio = highest / lowest
            scale_logarithmically(axes.yaxis, metric, lowest / ratio**below, highest * ratio**above)
        else:
            extent = highest - lowest or 1
            unit = scale_linearly(axes.yaxis, metric, highest + above * extent, lowest - below * extent)
        titles = ", ".join(dict.fromkeys(metric_title(track.metric) for track in tracks))
        kind = latency_kind_text(track.point for track in tracks) if metric.startswith("latency_") else ""
        set_label(axes.yaxis, f"{titles} ({unit})" if unit else titles, kind)

    def _draw_set_up(self, axes: Axes, history: History, names: set[str]) -> None:
        timeline, places = history.timeline, self._places[history.timeline]
        half = timeline.period / timedelta(days=2)
        if len(self._timelines) == 1 and timeline.gaps:
            spans = [(places[at - 1] + half, places[at] - places[at - 1] - 2 * half) for at in timeline.gaps]
            axes.broken_barh(
                spans, (0, 1), transform=axes.get_xaxis_transform(), facecolor=GAP_COLOR, zorder=0
            )
            self.legend["no result"] = Patch(facecolor=GAP_COLOR)
        nights = {
            one.night for one in timeline.differences if not one.is_routine and any(map(one.concerns, names))
        }
        if nights:
            style = {"color": "0.68", "linewidth": 0.7, "linestyle": (0, (1, 2))}
            axes.vlines(places[sorted(nights)], 0, 1, transform=axes.get_xaxis_transform(), zorder=1, **style)
            self.legend["set-up changed"] = Line2D([], [], **style)

    def _draw_nights(self, axes: Axes, line: Line) -> None:
        track, color = line.track, self._styles[line.name].color
        places = self._places[track.timeline]
        xs = places[list(track.nights)]
        self._draw_dots(axes, line, xs)
        if line.history.is_judged:
            axes.plot(
                xs, track.levels, color=color, linewidth=1.3, drawstyle="steps-post", label="_level", zorder=3
            )
            if not line.label:
                self.legend = {"level": Line2D([], [], color=color, linewidth=1.3), **self.legend}
        for trouble, nights in troubles_of(track).items():
            marker, ink = _TROUBLES[trouble]
            style = {
                "marker": marker,
                "color": ink,
                "markerfacecolor": "none",
                "linestyle": "none",
                "markersize": 3.5,
                "markeredgewidth": 0.8,
            }
            axes.plot(
                places[nights],
                [_FOOT] * len(nights),
                transform=axes.get_xaxis_transform(),
                label=f"_{trouble}",
                **style,
            )
            self.legend[trouble] = Line2D([], [], **style)

    def _draw_dots(self, axes: Axes, line: Line, xs: Array) -> None:
        """`xs` has a place for each of the track's values. Where those are few, each has its interval."""
        track, style = line.track, self._styles[line.name]
        ys, few = numpy.array(track.values), len(xs) <= _FEW_NIGHTS
        estimates = [track.points[night].metrics[track.metric] for night in track.nights] if few else []
        if bars := [
            (xs[at], one.low, one.high) for at, one in enumerate(estimates) if one.margin is not None
        ]:
            axes.vlines(*numpy.transpose(bars), color=tint(style.color, 0.55), linewidth=0.8, zorder=1.5)
            sample = Line2D([], [], color="0.6", linestyle="none", marker="|", markersize=9)
            self.legend["95% interval within a night"] = sample
        bottom, top, _ = self._frames[axes]
        plain = {"linestyle": "none", "color": tint(style.color, 0.4), "markeredgewidth": 0}
        within = (bottom <= ys) & (ys <= top)
        axes.plot(
            xs[within],
            ys[within],
            marker=style.marker,
            markersize=4 if few else 2.2,
            label=line.label or "_nights",
            zorder=2,
            **plain,
        )
        for marker, beyond, edge in (("^", ys > top, top), ("v", ys < bottom, bottom)):
            if beyond.any():
                axes.plot(
                    xs[beyond],
                    [edge] * beyond.sum(),
                    marker=marker,
                    markersize=4,
                    label="_off the scale",
                    **plain,
                )
                self.legend["off the scale"] = Line2D(
                    [], [], marker="^", markersize=4, color="0.5", linestyle="none"
                )

    def _mark_changes(self, axes: Axes, changes: Sequence[Change]) -> None:
        """Each event once, with the largest of its changes here. The words go to the larger events first."""
        largest = {one.event: one for one in sorted(changes, key=lambda one: abs(one.share))}
        labels = _Labels(axes, self._frames[axes].label_rows)
        for change in sorted(largest.values(), key=lambda one: -abs(one.share)):
            places, color = self._places[change.track.timeline], DIRECTION_COLORS[change.direction]
            start, end = places[change.night], places[change.end]
            if change.is_drift:
                axes.axvspan(start, end, color=color, alpha=0.07, linewidth=0, zorder=0.5)
            else:
                axes.axvline(start, color=color, linewidth=0.9, label="_level change", zorder=2.5)
            name = f"{'drift' if change.is_drift else 'step'}, {change.direction}"
            self.legend[name] = (
                Patch(color=color, alpha=0.15, linewidth=0)
                if change.is_drift
                else Line2D([], [], color=color, linewidth=0.9)
            )
            shares = [one.share for one in changes if one.event is change.event]
            size = " to ".join(dict.fromkeys(words.size(pick(shares)) for pick in (min, max)))
            size += " drift" if change.is_drift else ""
            texts = [f"{size}: {cause}" for cause in words.brief_causes(change, self._anonymous)]
            labels.add(start, [*texts, size], color)

    def _draw_spread(self, axes: Axes, line: Line, offset: float, width: float) -> None:
        """Each night is a dot, in order of date from left to right. The box holds the middle half."""
        track = line.track
        groups = numpy.array(
            [self._categories[category_of(track.timeline.runs[at], self._x)] for at in track.nights]
        )
        xs = groups + float(offset)
        boxes: list[tuple[float, float]] = []
        medians: list[tuple[float, float]] = []
        for name, values in values_by(line.track, self._x).items():
            middle = self._categories[name] + offset
            xs[groups == self._categories[name]] += (
                0.9 * width * ((numpy.arange(len(values)) + 0.5) / len(values) - 0.5)
            )
            (low, median, high), left, right = quartiles(values), middle - width / 2, middle + width / 2
            boxes += [
                (left, low),
                (right, low),
                (right, high),
                (left, high),
                (left, low),
                (math.nan, math.nan),
            ]
            medians += [(left, median), (right, median), (math.nan, math.nan)]
        self._draw_dots(axes, line, xs)
        color = self._styles[line.name].color
        axes.plot(*numpy.transpose(boxes), color=color, linewidth=0.6, label="_middle half", zorder=3)
        axes.plot(*numpy.transpose(medians), color=color, linewidth=1.6, label="_median", zorder=3)

    def _mark_categories(self, axes: Axes, track: Track) -> None:
        """Each median against the one before, in colour if the level changed where that group began."""
        medians = {name: quartiles(own)[1] for name, own in values_by(track, self._x).items()}
        names = sorted(medians, key=self._categories.__getitem__)
        runs = track.timeline.runs
        shifted = {
            category_of(runs[one.night], self._x)
            for change in track.changes
            for one in change.set_up
            if one.what == self._x
            and not change.is_drift
            and (not one.is_routine or one.night == change.night)
        }
        has_room = inner_size(axes)[0] / len(self._categories) > text_width("+10.0%", SMALL_TYPE)
        labels = _Labels(axes, self._frames[axes].label_rows)
        for at in (at for at in range(1, len(names)) if has_room or names[at] in shifted):
            before, after = medians[names[at - 1]], medians[names[at]]
            color = (
                DIRECTION_COLORS[direction_of(track.metric, before, after)] if names[at] in shifted else "0.4"
            )
            labels.add(
                self._categories[names[at]], [words.size(share_of(before, after))], color, centred=True
            )


class _Labels:
    """Lines of text along the top of the axes, in which nothing overlaps."""

    def __init__(self, axes: Axes, rows: int) -> None:
        self._axes, self._width = axes, inner_size(axes)[0]
        self._taken: list[list[tuple[float, float]]] = [[] for _ in range(rows)]

    def add(self, x: float, texts: Sequence[str], color: str, centred: bool = False) -> None:
        """Takes the first of the texts that has room."""
        left, right = self._axes.get_xlim()
        at = (x - left) / (right - left) * self._width
        for text in map(printable, texts):
            length = text_width(text, SMALL_TYPE) + 0.08
            sides = [("center", at - length / 2, 0)] * centred + [("left", at, 2), ("right", at - length, -2)]
            for row, taken in enumerate(self._taken):
                for side, start, nudge in sides:
                    end = start + length
                    if start < 0 or end > self._width or any(start < b and a < end for a, b in taken):
                        continue
                    taken.append((start, end))
                    annotate(
                        self._axes,
                        text,
                        (x, 1),
                        xytext=(nudge, -1 - row * _LINE_HEIGHT * POINTS_PER_INCH),
                        textcoords="offset points",
                        ha=side,
                        va="top",
                        fontsize=SMALL_TYPE,
                        color=color,
                        zorder=4,
                        bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.4, "alpha": 0.85},
                    )
                    return


def scale_by_date(axes: Axes, timelines: Sequence[Timeline]) -> None:
    first, last = min(one.dates[0] for one in timelines), max(one.dates[-1] for one in timelines)
    margin = max(0.015 * (last - first), min(one.period for one in timelines) / 2, timedelta(seconds=5))
    locator = dates.AutoDateLocator(dates.UTC, minticks=3, maxticks=max(int(inner_size(axes)[0] / 0.48), 5))
    axes.xaxis_date(dates.UTC)
    axes.set_xlim(*dates.date2num([first - margin, last + margin]))
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, dates.UTC, show_offset=False))
    axes.grid(False, axis="x")
    set_label(axes.xaxis, "Date (UTC)")


def troubles_of(track: Track) -> dict[str, list[int]]:
    """The nights without a value, by their cause. A point that a whole run lacks was not in its plan."""
    failed, skipped, stopped = _TROUBLES
    troubles: dict[str, list[int]] = {}
    measured = set(track.nights)
    for night, run in enumerate(track.timeline.runs):
        if night in track.points and night not in measured:
            troubles.setdefault(failed if track.points[night].status == "failed" else skipped, []).append(
                night
            )
        elif night not in measured and not run.complete:
            troubles.setdefault(stopped, []).append(night)
    return troubles


def _slot(number: int, count: int) -> tuple[float, float]:
    """The offset and the width of one of the series that stand side by side in a group."""
    width = 0.8 / count
    return (number - (count - 1) / 2) * width, 0.85 * width
