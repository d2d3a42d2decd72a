"""Draws a metric as lines or bars, with its intervals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from .charts import Chart
from .grouping import Panel, Series, runs_of, value_order
from .model import AxisValue, Estimate, Point
from .scales import SweepScale, inner_size
from .styles import Style, Styles, tint
from .typesetting import SMALL_TYPE, text_width
from .wording import amount_text, size_text

SATURATED = "saturated"
_MOST_MARKERS = 24
_GROUP_WIDTH = 0.8

Segment = tuple[tuple[float, float], tuple[float, float]]


def x_value(point: Point, x: str | None) -> AxisValue:
    return "" if x is None else point.axes[x]


def draw_lines(
    axes: Axes, panel: Panel, chart: Chart, scale: SweepScale, styles: Styles
) -> dict[str, Artist]:
    """Returns legend entries for any marks besides the series."""
    saturated = []
    for index, series in enumerate(panel.series):
        style = styles.of(series)
        # With no sweep to tell them apart, the series stand side by side.
        shift = 0 if scale.is_sweep else 0.6 * ((index + 0.5) / len(panel.series) - 0.5)
        for points, joined in _stretches(series, chart):
            ys = [point.metrics[series.metric] for point in points]
            if chart.across is None:
                xs = [scale.position(x_value(point, chart.x)) + shift for point in points]
            else:
                across = [point.metrics[chart.across] for point in points]
                xs = [x.value for x in across]
                sideways = _intervals([y.value for y in ys], across)
                _draw_intervals(axes, [(a[::-1], b[::-1]) for a, b in sideways], tint(style.color, 0.4), "|")
            _draw_intervals(axes, _intervals(xs, ys), tint(style.color, 0.4), "_")
            _draw_marks(axes, xs, [y.value for y in ys], style, joined)
            saturated += [(x, y.value) for x, y, point in zip(xs, ys, points) if point.saturated]
    return {SATURATED: _ring(axes, saturated)} if saturated else {}


def _stretches(series: Series, chart: Chart) -> list[tuple[list[Point], bool]]:
    """The points at numbers, which a line joins, and those at words, which stand alone."""
    points = sorted(series.points, key=lambda point: value_order(x_value(point, chart.x)))
    numbers = [point for point in points if not isinstance(x_value(point, chart.x), str)]
    return [(some, joined) for some, joined in ((numbers, True), (points[len(numbers) :], False)) if some]


def _draw_marks(axes: Axes, xs: Sequence[float], ys: Sequence[float], style: Style, joined: bool) -> None:
    line = style.line(xs, ys, zorder=2.5)
    if not joined:
        line.set_linestyle("none")
    elif len(xs) > _MOST_MARKERS:
        line.set_markevery(len(xs) // (_MOST_MARKERS // 2))
    axes.add_line(line)


def _intervals(places: Sequence[float], estimates: Sequence[Estimate]) -> list[Segment]:
    return [
        ((place, estimate.low), (place, estimate.high))
        for place, estimate in zip(places, estimates)
        if estimate.low is not None and estimate.high is not None
    ]


def _draw_intervals(axes: Axes, bars: Sequence[Segment], color: str, cap: str) -> None:
    if not bars:
        return
    width = 0.65 * matplotlib.rcParams["lines.linewidth"]
    axes.add_collection(LineCollection(bars, colors=color, linewidths=width, zorder=2), autolim=False)
    xs, ys = zip(*(end for bar in bars for end in bar))
    axes.add_line(Line2D(xs, ys, color=color, linestyle="none", marker=cap, markeredgewidth=width))


def _ring(axes: Axes, places: Sequence[tuple[float, float]]) -> Line2D:
    size = 2.3 * matplotlib.rcParams["lines.markersize"]
    xs, ys = zip(*places)
    ring = Line2D(xs, ys, label=SATURATED, color="black", linestyle="none", marker="o", markersize=size)
    ring.set(markerfacecolor="none", markeredgewidth=0.6, zorder=3)
    return axes.add_line(ring)


def draw_bars(
    axes: Axes, panel: Panel, chart: Chart, scale: SweepScale, styles: Styles, unit_of: str
) -> None:
    """Each bar carries its value, in the unit of the metric `unit_of`, if all of them have room for it."""
    neighbours = Counter(x_value(point, chart.x) for series in panel.series for point in series.points)
    placed: Counter[AxisValue] = Counter()
    width = _GROUP_WIDTH / max(neighbours.values())
    floor = axes.get_ylim()[0]
    labels = []
    for series in panel.series:
        style = styles.of(series)
        groups = [x_value(point, chart.x) for point in series.points]
        xs = [scale.position(x) + (placed[x] + 0.5 - neighbours[x] / 2) * width for x in groups]
        placed.update(groups)
        ys = [point.metrics[series.metric] for point in series.points]
        axes.bar(xs, [y.value - floor for y in ys], width, floor, label=style.label, **style.fill())
        _draw_intervals(axes, _intervals(xs, ys), "black", "_")
        labels += [(x, max(y.value, y.high or 0), amount_text(unit_of, y.value)) for x, y in zip(xs, ys)]
    left, right = axes.get_xlim()
    room = inner_size(axes)[0] / (right - left) * width / (1 if width < _GROUP_WIDTH else _GROUP_WIDTH)
    if all(text_width(text, SMALL_TYPE) < room and top < axes.get_ylim()[1] for _, top, text in labels):
        for x, top, text in labels:
            axes.annotate(
                text, (x, top), (0, 2), textcoords="offset points", ha="center", fontsize=SMALL_TYPE
            )


def mark_inline_limits(axes: Axes, panel: Panel, styles: Styles) -> dict[str, Artist]:
    marks = {}
    left, right = axes.get_xlim()
    for run in runs_of(panel.points):
        transports = {str(point.axes.get("transport", "rc")) for point in panel.points if point.run is run}
        for transport in sorted(transports & run.max_inline.keys()):
            limit = run.max_inline[transport]
            label = styles.prefixed(run, f"{transport.upper()} inline limit, {size_text(limit)}")
            if left <= limit <= right:
                dashes = styles.dashes_of(run)
                marks[label] = axes.axvline(limit, label=label, color="0.5", linestyle=dashes, linewidth=0.8)
    return marks
