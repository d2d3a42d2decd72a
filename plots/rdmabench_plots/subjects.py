"""Arranges a chart's points in panels and series. Nothing here draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .charts import CLASS, FAIR_SHARE, SLOWEST_RANK, STRAGGLER, Chart, Kind
from .classes import by_class
from .errors import PlotError
from .flows import by_flow, by_rank
from .grouping import (
    Panel,
    Series,
    choose_x,
    group_by,
    runs_of,
    split,
    split_as_chosen,
    values_of,
    varying_axes,
    with_every_axis,
)
from .measures import without_measure
from .model import Point, Run
from .ratios import ratios_to
from .time_series import TIME_AXES, over_time
from .wording import axis_title, bit_rate

_VALUES_AFTER_THINNING = 6
_MOST_CHOSEN_SERIES = 30


@dataclass(frozen=True)
class Subject:
    """A chart, with its axes settled, and all its points. They may fill several pages."""

    chart: Chart
    panels: Sequence[Panel]
    drawn: Sequence[Point]
    left_out: Sequence[Point]
    # The points that the others were divided by, if the chart shows ratios.
    baseline: Sequence[Point] = ()
    remarks: Sequence[str] = ()
    # What the figure's own numbers and marks stand for.
    key: Sequence[str] = ()

    @property
    def shows_latency(self) -> bool:
        """Whether it matters that a latency is of half a round trip or a whole one."""
        chart = self.chart
        named = dict(chart.names)
        return not self.baseline and any(m.startswith("latency_") and m not in named for m in chart.metrics)


def arrange(
    chart: Chart, points: Sequence[Point], most_series: tuple[int, int], ratio_to: Run | None = None
) -> Subject | None:
    """None if the chart can draw none of the points."""
    concerned = [point for point in points if chart.concerns(point)]
    remarks: list[str] = []
    if chart.metric == FAIR_SHARE:
        chart, concerned = by_flow(chart, concerned, remarks)
    if chart.metric in (SLOWEST_RANK, STRAGGLER) and not chart.is_chosen:
        concerned = by_rank(chart.metric, concerned)
    if chart.x in ("rate", CLASS):
        concerned = _with_numeric_rates(concerned)
    if chart.x == CLASS:
        chart, concerned = by_class(chart, concerned)
    drawn = [point for point in concerned if chart.can_draw(point)]
    left_out = [point for point in concerned if not chart.can_draw(point)]
    baseline: list[Point] = []
    if ratio_to is not None:
        baseline = [point for point in drawn if point.run is ratio_to]
        others = [point for point in drawn if point.run is not ratio_to]
        drawn = ratios_to(baseline, others, chart.metrics)
        if unmatched := len(others) - len(drawn):
            remarks.append(f"Points left out for want of a match in {ratio_to.label}: {unmatched}.")
    if chart.x in TIME_AXES:
        if failed := sum(point.status != "ok" for point in drawn):
            remarks.append(f"Series that end in a failure: {failed}.")
        drawn = [moment for moment in over_time(drawn, chart.x) if chart.can_draw(moment)]
    if not drawn:
        return None
    drawn = with_every_axis(without_measure(drawn) if chart.joins_measures else drawn)
    if chart.kind.is_distribution and not chart.is_chosen:
        drawn = _thinned(drawn, most_series[1], remarks)
    wanted, chart = chart.metrics, _settled(chart, drawn)
    remarks += [
        f"{chart.metric_name(one)}: no point has a value." for one in wanted if one not in chart.metrics
    ]
    panels = _maps(chart, drawn) if chart.kind.is_map else _curves(chart, drawn, most_series)
    return Subject(chart, panels, drawn, left_out, baseline, remarks)


def _with_numeric_rates(points: list[Point]) -> list[Point]:
    """A rate in bits is a word, which no line joins. A sweep of them follows the request rates in force."""
    if len({point.axes.get("rate") for point in points}) < 2:
        return points
    return [
        replace(point, axes={**point.axes, "rate": point.params["rate"]})
        if bit_rate(point.axes.get("rate", "")) is not None
        and isinstance(point.params.get("rate"), (int, float))
        else point
        for point in points
    ]


def _thinned(points: list[Point], most: int, remarks: list[str]) -> list[Point]:
    """Each point is a curve, so a long sweep is shown by a few of its values, evenly spread."""
    for axis in varying_axes(points, excluding=()):
        values = values_of(points, axis)
        if len(values) > most and not any(isinstance(value, str) for value in values):
            last = _VALUES_AFTER_THINNING - 1
            kept = {values[round(step * (len(values) - 1) / last)] for step in range(last + 1)}
            points = [point for point in points if point.axes[axis] in kept]
            remarks.append(f"{axis_title(axis)}: {len(kept)} of {len(values)} values are drawn.")
    return points


def _settled(chart: Chart, points: Sequence[Point]) -> Chart:
    """Drops further metrics that no point has, and moves to a swept axis if the usual one was not swept."""
    measured = {metric for point in points for metric in point.metrics}
    if chart.joins_measures:
        first, *rest = (metric for metric in chart.metrics if metric in measured)
        chart = replace(chart, metric=first, apart=tuple(rest))
    chart = replace(
        chart,
        beside=tuple(metric for metric in chart.beside if metric in measured),
        apart=tuple(metric for metric in chart.apart if metric in measured),
    )
    if chart.kind.is_distribution:
        return replace(chart, x=None)
    if chart.kind is Kind.WINNERS:
        swept = varying_axes(points, excluding=[chart.rivals])
        usual = [axis for axis in (chart.x, chart.rows) if axis is not None]
        x, rows, *_ = dict.fromkeys([*(axis for axis in usual if axis in swept), *swept, *usual])
        return replace(chart, x=x, rows=rows)
    if chart.kind.is_map or chart.is_chosen:
        return chart
    return replace(chart, x=choose_x(points, chart.x))


def _curves(chart: Chart, points: Sequence[Point], most_series: tuple[int, int]) -> list[Panel]:
    if chart.series is None:
        panels = split(points, chart.x, chart.facets, most_series)
    else:
        panels = split_as_chosen(points, chart.x, chart.series, chart.facets)
        if (count := len({one.settings for panel in panels for one in panel.series})) > _MOST_CHOSEN_SERIES:
            raise PlotError(
                f"--series {','.join(chart.series)} makes {count} series, and only {_MOST_CHOSEN_SERIES} can "
                "be told apart. Move an axis to --facet, or pick values with --where."
            )
    groups = [(chart.metric, *chart.beside), *((metric,) for metric in chart.apart)]
    return [
        Panel(panel.settings, series)
        for panel in panels
        for metrics in groups
        if (series := _for_each_metric(panel.series, metrics, chart.kind))
    ]


def _for_each_metric(all_series: Sequence[Series], metrics: Sequence[str], kind: Kind) -> list[Series]:
    return [
        Series(series.run, series.settings, points, metric)
        for series in all_series
        for metric in metrics
        if (points := [point for point in series.points if kind.is_distribution or metric in point.metrics])
    ]


def _maps(chart: Chart, points: Sequence[Point]) -> list[Panel]:
    """A map for each file and each value of the other axes. Its series are the rivals, or its columns."""
    facets = varying_axes(points, excluding=(chart.x, chart.rows, chart.rivals))
    panels = []
    for settings, members in group_by(points, facets):
        for run in runs_of(members):
            own = [point for point in members if point.run is run]
            groups = group_by(own, [chart.rivals or chart.x or ""])
            panels.append(Panel(settings, [Series(run, key, some, chart.metric) for key, some in groups]))
    return panels
