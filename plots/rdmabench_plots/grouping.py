"""Sorts points into panels and series, so that the points of one line differ only in x."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from .errors import PlotError
from .model import AxisValue, Point, Run
from .wording import bit_rate, listing

Settings = tuple[tuple[str, AxisValue], ...]

DEFAULT = "default"

# Node numbers are names: a line from one to the next would mean nothing.
_NOMINAL_AXES = {"cpu_node", "memory_node", "peer_cpu_node", "peer_memory_node", "background_node"}
# Of several axes mixed, and of a single axis.
_MOST_SERIES = (8, 24)
_WORDS = (
    *("write", "read", "send", "rc", "uc", "ud", "xrc", "dc", "srd", "off"),
    *("herd", "ud-send", "rc-send", "rc-write", "fetch-add", "sge"),
    *("send-output", "write-output", "read-output", "send-input", "read-input"),
    *("register", "create-cq", "create-qp", "create-ah"),
)
_SIZE = re.compile(r"(\d+(?:\.\d+)?) (?:([KMG])i)?B\b")
_WORD_ORDER = {word: place for place, word in enumerate(_WORDS)}


@dataclass(frozen=True)
class Series:
    run: Run
    settings: Settings
    points: Sequence[Point]
    metric: str = ""


@dataclass(frozen=True)
class Panel:
    settings: Settings
    series: Sequence[Series]

    @property
    def points(self) -> list[Point]:
        """Each once, though it may be in a series for each of several metrics."""
        return list({id(point): point for series in self.series for point in series.points}.values())


def with_every_axis(points: Sequence[Point]) -> list[Point]:
    """Gives all the points the same axes: a point's name leaves out one that is at its default."""
    axes = list(dict.fromkeys(axis for point in points for axis in point.axes))
    if len({tuple(point.axes) for point in points}) == 1:
        return list(points)
    defaults = {
        run: {axis: _default_value([point for point in points if point.run is run], axis) for axis in axes}
        for run in runs_of(points)
    }
    return [replace(point, axes={**defaults[point.run], **point.axes}) for point in points]


def _default_value(points: Sequence[Point], axis: str) -> AxisValue:
    """The value in force, if there is just one and no other point asked for it."""
    in_force = {point.params.get(axis, DEFAULT) for point in points if axis not in point.axes}
    requested = {point.axes[axis] for point in points if axis in point.axes}
    return in_force.pop() if len(in_force) == 1 and in_force.isdisjoint(requested) else DEFAULT


def runs_of(points: Iterable[Point]) -> list[Run]:
    return list(dict.fromkeys(point.run for point in points))


def values_of(points: Iterable[Point], axis: str) -> list[AxisValue]:
    return sorted({point.axes[axis] for point in points}, key=value_order)


def value_order(value: AxisValue) -> tuple[int, float, str]:
    if isinstance(value, str) and value.endswith("bps") and value.removesuffix("bps").isdecimal():
        return 0, int(value.removesuffix("bps")), value
    if isinstance(value, str):
        bits = bit_rate(value)
        return 1, _WORD_ORDER.get(value, len(_WORD_ORDER)) if bits is None else bits, _sortable(value)
    return 0, value, ""


def _sortable(text: str) -> str:
    """Puts "read 64 B" before "read 4 KiB"."""
    if " " not in text:
        return text
    return _SIZE.sub(lambda size: f"{float(size[1]) * 1024 ** ' KMG'.index(size[2] or ' '):020.0f}", text)


def settings_order(settings: Settings) -> list[tuple[int, float, str]]:
    return [value_order(value) for _, value in settings]


def fixed_settings(points: Sequence[Point]) -> Settings:
    return tuple((axis, value) for axis, value in points[0].axes.items() if len(values_of(points, axis)) == 1)


def varying_axes(points: Sequence[Point], excluding: Collection[str | None]) -> list[str]:
    return [axis for axis in points[0].axes if axis not in excluding and len(values_of(points, axis)) > 1]


def choose_x(points: Sequence[Point], natural: str | None, excluding: Collection[str] = ()) -> str | None:
    """The natural axis if it varies, else the numeric axis that varies most, else any that there is."""
    axes = [axis for axis in points[0].axes if axis not in excluding]
    numbers = {
        axis: sum(not isinstance(value, str) for value in values_of(points, axis))
        for axis in axes
        if axis not in _NOMINAL_AXES
    }
    richest = max(numbers, key=lambda axis: numbers[axis], default=None)
    # An axis with too many values for lines of their own must be x, or each would take a panel.
    crowded = richest is not None and numbers[richest] > max(_MOST_SERIES[1], numbers.get(natural or "", 0))
    if natural in varying_axes(points, excluding) and not crowded:
        return natural
    if richest is not None and numbers[richest] > 1:
        return richest
    return next((axis for axis in (natural, "size", *axes) if axis in axes), None)


def split(
    points: Sequence[Point], x: str | None, facets: Sequence[str], most_series: tuple[int, int] = _MOST_SERIES
) -> list[Panel]:
    """Each varying axis but x makes series, or panels if it is in `facets` or would crowd one."""
    varying = varying_axes(points, excluding=[x])
    series_axes = [
        axis for axis in varying if axis not in facets and not _is_crowded(points, [axis], most_series)
    ]
    while series_axes and _is_crowded(points, series_axes, most_series):
        series_axes.remove(min(series_axes, key=lambda axis: len(values_of(points, axis))))
    panel_axes = [axis for axis in varying if axis not in series_axes]
    return [
        Panel(settings, _series(members, series_axes)) for settings, members in group_by(points, panel_axes)
    ]


def split_as_chosen(
    points: Sequence[Point], x: str | None, series: Sequence[str], facets: Sequence[str]
) -> list[Panel]:
    """No other axis may differ within a line. One that differs between lines joins their labels."""
    others = varying_axes(points, excluding=(x, *series, *facets))
    lines = _series(points, [*facets, *series])
    if mixed := [axis for axis in others if any(len(values_of(line.points, axis)) > 1 for line in lines)]:
        causes = " and in ".join(f"{axis} ({listing(values_of(points, axis))})" for axis in mixed)
        raise PlotError(
            f"one line would mix {points[0].benchmark} points that differ in {causes}. Add "
            f"{','.join(mixed)} to --series or --facet, or pick a value, as in "
            f"--where {mixed[0]}={values_of(points, mixed[0])[0]}."
        )
    of_panels = [axis for axis in others if _count(points, [*facets, axis]) == _count(points, facets)]
    series_axes = [*series, *(axis for axis in others if axis not in of_panels)]
    return [
        Panel(settings, _series(members, series_axes))
        for settings, members in group_by(points, [*facets, *of_panels])
    ]


def group_by(points: Iterable[Point], axes: Sequence[str]) -> list[tuple[Settings, list[Point]]]:
    groups: dict[Settings, list[Point]] = defaultdict(list)
    for point in points:
        groups[tuple((axis, point.axes[axis]) for axis in axes)].append(point)
    return sorted(groups.items(), key=lambda group: settings_order(group[0]))


def _is_crowded(points: Sequence[Point], axes: Sequence[str], most_series: tuple[int, int]) -> bool:
    return _count(points, axes) > most_series[len(axes) == 1]


def _count(points: Sequence[Point], axes: Sequence[str]) -> int:
    return len({tuple(point.axes[axis] for axis in axes) for point in points})


def _series(points: Sequence[Point], axes: Sequence[str]) -> list[Series]:
    return [
        Series(run, settings, [point for point in members if point.run is run])
        for settings, members in group_by(points, axes)
        for run in runs_of(members)
    ]
