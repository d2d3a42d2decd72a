"""Turns what a user asked to see into subjects: the benchmarks' own charts, or a chart of their choice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .captions import left_out_text
from .charts import LATENCY, RATE, Chart, Kind, charts_for
from .errors import NothingMeasuredError, PlotError
from .grouping import choose_x, values_of, varying_axes, with_every_axis
from .isolation import share_matrix
from .model import Point, Run
from .ratios import find_run
from .subjects import Subject, arrange
from .time_series import REPETITION, TIME, TIME_AXES
from .wording import listing, units_of

KINDS = {
    "line": Kind.LINES,
    "bar": Kind.BARS,
    "cdf": Kind.CDF,
    "tail": Kind.TAIL,
    "heatmap": Kind.HEAT_MAP,
    "time": Kind.LINES,
}


@dataclass(frozen=True)
class Choice:
    """The flags that say what to draw. Whatever is left out follows the benchmark's own figure."""

    kind: str | None = None
    x: str | None = None
    y: tuple[str, ...] = ()
    series: tuple[str, ...] | None = None
    facets: tuple[str, ...] | None = None
    ratio_to: str | None = None

    @property
    def is_custom(self) -> bool:
        return replace(self, ratio_to=None) != Choice()

    @property
    def groups(self) -> tuple[str, ...]:
        return (*(self.series or ()), *(self.facets or ()))


class _DoesNotApplyError(PlotError):
    """The choice suits no point of this benchmark, but may suit another."""


def subjects_for(
    points: Sequence[Point], choice: Choice, most_series: tuple[int, int]
) -> tuple[list[Subject], list[str]]:
    """The subjects, and a note for each benchmark that the choice does not suit."""
    _check(choice)
    ratio_to = find_run(points, choice.ratio_to) if choice.ratio_to is not None and points else None
    subjects = [] if choice.is_custom else share_matrix(points, most_series, ratio_to)
    notes = []
    for benchmark, own in _by_benchmark(points, choice):
        if not any((point.status == "ok" and point.metrics) or point.intervals for point in own):
            continue
        try:
            subjects += _subjects(benchmark, own, choice, most_series, ratio_to)
        except _DoesNotApplyError as error:
            notes.append(str(error))
    if not subjects:
        raise PlotError("\n".join(notes)) if notes else NothingMeasuredError(_nothing_measured(points))
    return subjects, notes


def _nothing_measured(points: Sequence[Point]) -> str:
    cause = f"no point was measured ({left_out_text(points)})" if points else "there are no points"
    return f"{cause}. The result's `reason` and `stopped` fields say why; put that right and measure again."


def _check(choice: Choice) -> None:
    if choice.kind is not None and choice.kind not in KINDS:
        raise PlotError(f"there is no kind '{choice.kind}'. Choose from {', '.join(KINDS)}.")
    named = [axis for axis in (choice.x, *choice.groups) if axis is not None]
    for axis in (axis for axis in named if named.count(axis) > 1):
        raise PlotError(f"{axis} is given twice among --x, --series and --facet. Give it one place.")
    distribution = choice.kind in ("cdf", "tail")
    if distribution and (choice.x or not all(metric.startswith("latency_") for metric in choice.y)):
        raise PlotError(f"--kind {choice.kind} draws latency histograms. Leave out --x and --y.")
    if choice.kind == "time" and choice.x not in (None, *TIME_AXES):
        raise PlotError("--kind time draws against --x time or --x repetition. Give one, or neither.")
    if choice.ratio_to is not None and (distribution or choice.kind == "time" or choice.x in TIME_AXES):
        raise PlotError("distributions and time series have no ratio. Leave out --ratio-to to overlay them.")
    if choice.kind == "heatmap" and (
        len(choice.y) > 1 or len(choice.series or ()) > 1 or choice.x in TIME_AXES
    ):
        raise PlotError(
            "a heat map has one axis as --x, one as --series for its rows, and one metric as --y."
        )


def _by_benchmark(points: Sequence[Point], choice: Choice) -> Iterator[tuple[str, list[Point]]]:
    if "benchmark" in (choice.x, *choice.groups):
        yield "benchmarks", [replace(p, axes={"benchmark": p.benchmark, **p.axes}) for p in points]
        return
    for benchmark in dict.fromkeys(point.benchmark for point in points):
        yield benchmark, [point for point in points if point.benchmark == benchmark]


def _subjects(
    benchmark: str, points: list[Point], choice: Choice, most_series: tuple[int, int], ratio_to: Run | None
) -> list[Subject]:
    charts = charts_for(benchmark, points)
    if choice.is_custom:
        points = _with_values_in_force(points, (choice.x or "", *choice.groups))
        charts = [_chosen_chart(benchmark, points, choice, charts)]
    if ratio_to is not None:
        charts = [
            replace(chart, name=f"{chart.name}-ratio", shows_share_of_best=False)
            for chart in charts
            if not chart.kind.is_distribution and chart.kind is not Kind.WINNERS
        ]
    subjects = [subject for chart in charts if (subject := arrange(chart, points, most_series, ratio_to))]
    if subjects:
        return subjects
    if ratio_to is not None:
        raise _DoesNotApplyError(
            f"{benchmark}: no point was measured both in '{ratio_to.label}' and in another result. "
            "Run the same sweep for both, or leave out --ratio-to."
        )
    wanted = "a histogram" if choice.kind in ("cdf", "tail") else "all that was chosen"
    raise _DoesNotApplyError(f"{benchmark}: no point has {wanted}. Choose another figure.")


def _with_values_in_force(points: list[Point], axes: Sequence[str]) -> list[Point]:
    """Makes an axis of a setting that is not in a point's name, or that follows another axis there."""
    return [
        replace(point, axes={**point.axes, **in_force}) if in_force else point
        for point in points
        for in_force in [
            {
                axis: point.params[axis]
                for axis in axes
                if axis in point.params and str(point.axes.get(axis, "=")).startswith("=")
            }
        ]
    ]


def _chosen_chart(benchmark: str, points: Sequence[Point], choice: Choice, own: Sequence[Chart]) -> Chart:
    against_time = choice.x == TIME or (choice.x is None and choice.kind == "time")
    measured = [point for point in points if point.status == "ok" or (against_time and point.intervals)]
    known = {metric for point in measured for metric in point.metrics}
    known |= {metric for point in measured for one in point.intervals[:1] for metric in one.metrics}
    _check_names(benchmark, measured, choice, known)
    kind = KINDS[choice.kind or "line"]
    usual = _usual_chart(
        own, measured, LATENCY if kind.is_distribution else choice.y[0] if choice.y else None
    )
    metric, *others = [LATENCY] if kind.is_distribution else choice.y or [usual.metric]
    beside = tuple(other for other in others if units_of(other) == units_of(metric))
    chart = Chart(
        name=benchmark,
        title=benchmark,
        metric=metric,
        facets=usual.facets if choice.facets is None and choice.series is None else choice.facets or (),
        kind=kind,
        measure=usual.measure if "measure" not in (choice.x, *choice.groups) else None,
        beside=beside,
        apart=tuple(other for other in others if other not in beside),
        across=choice.x if choice.x in known else None,
        series=choice.series,
        names=tuple((name, text) for name, text in usual.names if benchmark == "setup-cost"),
        is_chosen=True,
    )
    if chart.across is not None and kind is not Kind.LINES:
        raise PlotError(f"--x {choice.x} is a metric, which only lines can be drawn against. Give an axis.")
    drawable = with_every_axis(
        [p for p in measured if chart.concerns(p) and (chart.can_draw(p) or p.status != "ok")]
    )
    if drawable and not kind.is_distribution:
        chart = _with_axes(chart, drawable, choice, usual)
    return _named(chart)


def _check_names(benchmark: str, points: Sequence[Point], choice: Choice, metrics: set[str]) -> None:
    for metric in (metric for metric in choice.y if metric not in metrics):
        raise _DoesNotApplyError(
            f"{benchmark} has no value for {metric}. For --y, it has {listing(metrics)}."
        )
    axes = {axis for point in points for axis in point.axes}
    named = [*choice.groups, *([choice.x] if choice.x and choice.x not in (*TIME_AXES, *metrics) else [])]
    for axis in (axis for axis in named if axis not in axes):
        hint = " Files always make series of their own." if axis in ("label", "file") else ""
        raise _DoesNotApplyError(f"{benchmark} has no axis {axis}. It has {listing(axes)}.{hint}")
    if choice.x == TIME and not any(point.intervals for point in points):
        raise _DoesNotApplyError(f"{benchmark} has no intervals to draw against time. Use --x {REPETITION}.")


def _usual_chart(own: Sequence[Chart], points: Sequence[Point], metric: str | None) -> Chart:
    """The benchmark's own chart that comes nearest. It supplies what the user left out."""
    usable = [chart for chart in own if any(chart.concerns(p) and chart.can_draw(p) for p in points)]
    curves = [chart for chart in usable if chart.kind is Kind.LINES] or usable or [Chart("", "", RATE)]
    if metric is None:
        return curves[0]
    alike = [chart for chart in curves if units_of(chart.metric) == units_of(metric)]
    nearest = (alike or curves)[0]
    # Of interference's two charts, either has every metric: neither may hide the other's points.
    return nearest if len({chart.measure for chart in alike}) == 1 else replace(nearest, measure=None)


def _with_axes(chart: Chart, points: Sequence[Point], choice: Choice, usual: Chart) -> Chart:
    x = choice.x if chart.across is None else None
    if x is None and choice.kind == "time":
        x = TIME if any(point.intervals for point in points) else REPETITION
    x = x or choose_x(points, usual.x, excluding=choice.groups)
    if chart.kind is not Kind.HEAT_MAP:
        return replace(chart, x=x)
    swept = varying_axes(points, excluding=(x, *choice.groups))
    rows = choice.series or sorted(swept, key=lambda axis: -len(values_of(points, axis)))
    if x is None or not rows:
        raise _DoesNotApplyError(
            f"{chart.name}: a heat map needs two axes. Name its columns with --x and its rows with --series."
        )
    return replace(chart, x=x, rows=rows[0], series=None)


def _named(chart: Chart) -> Chart:
    if chart.kind.is_distribution:
        suffix, title = ("cdf", "distribution") if chart.kind is Kind.CDF else ("tail", "tail")
        return replace(chart, name=f"{chart.name}-{suffix}", title=f"{chart.name}: latency {title}")
    suffix = {Kind.BARS: "-bars", Kind.HEAT_MAP: "-heat-map"}.get(chart.kind, "")
    against = chart.across or chart.x
    metrics = "-".join(metric.removeprefix(f"{chart.name}_") for metric in chart.metrics)
    name = f"{chart.name}-{metrics}" + (f"-by-{against}" if against else "") + suffix
    titles = [chart.metric_name(metric) for metric in chart.metrics]
    return replace(
        chart, name=name, title=f"{chart.name}: {', '.join(t[0].lower() + t[1:] for t in titles if t)}"
    )
