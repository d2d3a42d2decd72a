"""Where each value lies on a drawn figure, and what pointing at it says."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from ..captions import latency_kind_text
from ..charts import LATENCY, Chart, Kind
from ..comparison import Change, percent_text
from ..distributions import cumulative
from ..grouping import Panel, Series, group_by, runs_of, value_order, values_of
from ..lines import SATURATED, x_value
from ..model import Point
from ..spots import Spot
from ..subjects import Subject
from ..wording import amount_text, metric_title, printable, settings_text
from .verdicts import interval_text

_CDF_SHARES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999)
_TAIL_SHARES = (0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.999999)
# Error bars' caps and reference lines are drawn as lines too.
_NOT_VALUES = ("_", "|", "None")


class Mark(NamedTuple):
    """Its centre and size are shares of the figure, from the top left. A point has no size."""

    x: float
    y: float
    width: float
    height: float
    series: int
    lines: Sequence[str]


def marks_of(subject: Subject, panels: Sequence[Panel], all_axes: Sequence[Axes]) -> list[Mark]:
    """In the order that the arrow keys visit them: panel by panel, and along each series."""
    reader = _Reader(subject, [point for panel in panels for point in panel.points])
    marks: list[Mark] = []
    for axes, panel in zip(all_axes, panels):
        for spots in reader.spots(axes, panel):
            marks += _placed(axes, spots, marks[-1].series + 1 if marks else 0)
    return marks


def marks_of_listed(changes: Sequence[Change], axes: Axes) -> list[Mark]:
    """Each row of the list answers along its whole width."""
    left, right = axes.get_xlim()
    spots = [
        Spot((left + right) / 2, row, _change_lines(one), right - left, 1) for row, one in enumerate(changes)
    ]
    return [mark._replace(series=row) for row, mark in enumerate(_placed(axes, spots, 0))]


def marks_of_overview(changes: Sequence[Change], axes: Axes) -> list[Mark]:
    gains = [
        (one.change * (1 if one.higher_is_better else -1), one) for one in changes if one.change is not None
    ]
    gains.sort(key=lambda pair: pair[0])
    return _placed(
        axes, [Spot(rank, gain, _change_lines(one)) for rank, (gain, one) in enumerate(gains, 1)], 0
    )


def marks_of_spots(series: Sequence[tuple[Axes, Sequence[Spot]]]) -> list[Mark]:
    return [mark for number, (axes, spots) in enumerate(series) for mark in _placed(axes, spots, number)]


def _placed(axes: Axes, spots: Sequence[Spot], series: int) -> list[Mark]:
    """Leaves out what lies beyond the axes, as the drawing does."""
    if not spots:
        return []
    to_figure = axes.transData + axes.figure.transFigure.inverted()
    centres = to_figure.transform([(spot.x, spot.y) for spot in spots]).tolist()
    corners = to_figure.transform([(spot.x + spot.width, spot.y + spot.height) for spot in spots]).tolist()
    area = axes.get_position().padded(1e-6)
    return [
        Mark(
            round(x, 4),
            round(1 - y, 4),
            round(abs(far_x - x), 4),
            round(abs(far_y - y), 4),
            series,
            [line if line.isprintable() else printable(line) for line in spot.lines if line],
        )
        for spot, (x, y), (far_x, far_y) in zip(spots, centres, corners)
        if area.contains(x, y)
    ]


class _Reader:
    """Finds the values in the panels of one page."""

    def __init__(self, subject: Subject, points: Sequence[Point]) -> None:
        self._subject, self._chart, self._points = subject, subject.chart, points
        self._names_runs = len(runs_of(subject.drawn)) > 1

    def spots(self, axes: Axes, panel: Panel) -> Iterator[list[Spot]]:
        """One list for each series."""
        if self._chart.kind.is_map:
            return self._cells(panel)
        if self._chart.kind.is_distribution:
            return (self._percentiles(panel, series) for series in panel.series)
        if self._chart.kind is Kind.BARS:
            return self._bars(axes, panel)
        return self._vertices(axes, panel)

    def _vertices(self, axes: Axes, panel: Panel) -> Iterator[list[Spot]]:
        """Places are read off the drawn lines, which follow the series, and x within each."""
        places = (
            place
            for line in axes.lines
            if line.get_marker() not in _NOT_VALUES and line.get_label() != SATURATED
            for place in line.get_xydata().tolist()
        )
        for series in panel.series:
            points = sorted(series.points, key=lambda point: value_order(x_value(point, self._chart.x)))
            yield [
                Spot(x, y, self._point_lines(panel, series, point)) for point, (x, y) in zip(points, places)
            ]

    def _bars(self, axes: Axes, panel: Panel) -> Iterator[list[Spot]]:
        for series, bars in zip(panel.series, axes.containers):
            yield sorted(
                Spot(
                    bar.get_x() + bar.get_width() / 2,
                    bar.get_y() + bar.get_height(),
                    self._point_lines(panel, series, point),
                )
                for point, bar in zip(series.points, bars)
            )

    def _percentiles(self, panel: Panel, series: Series) -> list[Spot]:
        tail = self._chart.kind is Kind.TAIL
        spots = []
        for point in series.points:
            times, shares = cumulative(point.histogram)
            samples = sum(bucket.samples for bucket in point.histogram)
            heading, kind = self._heading(panel, series, point), latency_kind_text([point])
            for share in (
                share for share in (_TAIL_SHARES if tail else _CDF_SHARES) if 1 - share > 1 / samples
            ):
                time = times[bisect_left(shares, share)]
                text = f"{share * 100:.6g}% of samples take {amount_text(LATENCY, time)} or less"
                spots.append(Spot(time, 1 - share if tail else share, [heading, text, kind]))
            slowest = f"All {samples:,} samples take {amount_text(LATENCY, times[-1])} or less"
            spots.append(Spot(times[-1], 1 / samples if tail else 1, [heading, slowest, kind]))
        return spots

    def _cells(self, panel: Panel) -> Iterator[list[Spot]]:
        """Row by row from the top. A cell of a map of winners lists every rival, the best first."""
        chart = self._chart
        across, up = chart.x or "", chart.rows or ""
        columns, rows = (
            {value: at for at, value in enumerate(values_of(self._points, a))} for a in (across, up)
        )
        for _, row in reversed(group_by(panel.points, [up])):
            spots = []
            for _, rivals in group_by(row, [across]):
                rivals.sort(key=lambda point: point.metrics[chart.metric].value)
                place = [(axis, rivals[0].axes[axis]) for axis in (up, across)]
                heading = self._prefixed(rivals[0], settings_text([*panel.settings, *place]))
                lines = [_value_line(chart, point, chart.metric, chart.rivals) for point in rivals]
                spots.append(Spot(columns[place[1][1]], rows[place[0][1]], [heading, *lines], 1, 1))
            yield spots

    def _point_lines(self, panel: Panel, series: Series, point: Point) -> list[str]:
        metrics = [series.metric, *([self._chart.across] if self._chart.across else [])]
        timed = self._subject.shows_latency and series.metric.startswith("latency_")
        return [
            self._heading(panel, series, point),
            *(_value_line(self._chart, point, metric) for metric in metrics),
            latency_kind_text([point]) if timed else "",
            SATURATED if point.saturated else "",
        ]

    def _heading(self, panel: Panel, series: Series, point: Point) -> str:
        x = self._chart.x
        settings = [*panel.settings, *series.settings, *([(x, point.axes[x])] if x else [])]
        return self._prefixed(point, settings_text(settings) or point.name)

    def _prefixed(self, point: Point, text: str) -> str:
        return f"{point.run.label}: {text}" if self._names_runs else text


def _value_line(chart: Chart, point: Point, metric: str, named_by: str | None = None) -> str:
    estimate = point.metrics[metric]
    title = settings_text([(named_by, point.axes[named_by])]) if named_by else chart.metric_name(metric)
    text = f"{title}: {amount_text(metric, estimate.value)}"
    if point.is_withheld:
        return f"{text}, which says nothing of the NIC"
    if estimate.low is None or estimate.high is None:
        return text
    return f"{text} ({amount_text(metric, estimate.low)} to {amount_text(metric, estimate.high)})"


def _change_lines(change: Change) -> list[str]:
    metric = change.metric or ""
    amounts = " → ".join(
        amount_text(metric, one) for one in (change.baseline, change.candidate) if one is not None
    )
    shift = "" if change.change is None else f": {percent_text(change.change)}"
    interval = f" ({text})" if (text := interval_text(change)) else ""
    return [
        change.point,
        f"{metric_title(metric)}: {amounts}" if amounts else "",
        f"{change.verdict}{shift}{interval}",
        change.reason or "",
    ]
