"""A figure's values as a table for people to read."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from . import explanations
from .grouping import Panel, Series, runs_of, settings_order, value_order, varying_axes
from .model import Estimate, Point
from .subjects import Subject
from .wording import axis_title, settings_text, unit_for, value_text

MISSING = "–"
_MOST_VALUE_COLUMNS = 6
_PERCENTILES = tuple(f"latency_{name}_ns" for name in ("min", "p50", "p99", "p999", "max"))


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # How many columns at the left say what a row is. The rest hold numbers.
    key_columns: int


@dataclass(frozen=True)
class _Entry:
    series: Series
    point: Point
    metric: str


def table_of(subject: Subject, panels: Sequence[Panel], anonymous: bool) -> Table:
    """A column for each series if they are few, or else for each metric."""
    entries = _entries(subject, panels)
    runs = runs_of(subject.drawn)
    metrics = list(dict.fromkeys(entry.metric for entry in entries))
    by_series = len({(e.series.settings, e.series.run, e.metric) for e in entries}) <= _MOST_VALUE_COLUMNS
    by_series = by_series and not subject.chart.kind.is_distribution
    in_columns = {axis for axis, _ in entries[0].series.settings} if by_series else set()
    axes = [axis for axis in varying_axes(subject.drawn, in_columns) if axis != subject.chart.x]
    axes += [subject.chart.x] if subject.chart.x and subject.chart.x not in in_columns else []
    units = {metric: _unit(subject, metric, entries) for metric in metrics}
    run_in_rows = len(runs) > 1 and not by_series

    def heading(entry: _Entry) -> str:
        run = entry.series.run.label if by_series and len(runs) > 1 else ""
        settings = settings_text(entry.series.settings) if by_series else ""
        metric = subject.chart.metric_name(entry.metric) if len(metrics) > 1 or not (run or settings) else ""
        unit = units[entry.metric][0]
        return ", ".join(filter(None, (run, settings, metric))) + (f" ({unit})" if unit else "")

    def column_order(entry: _Entry) -> tuple[object, ...]:
        series = (settings_order(entry.series.settings), runs.index(entry.series.run)) if by_series else ()
        return *series, metrics.index(entry.metric)

    headings = list(dict.fromkeys(heading(entry) for entry in sorted(entries, key=column_order)))
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for entry in sorted(entries, key=lambda e: [value_order(e.point.axes[axis]) for axis in axes]):
        key = [value_text(axis, entry.point.axes[axis]) for axis in axes]
        key += [entry.series.run.label] if run_in_rows else []
        text = _cell(entry.point.metrics[entry.metric], entry.metric, *units[entry.metric])
        text = f"({text})" if entry.point.is_withheld else text
        cells.setdefault(tuple(key), {})[heading(entry)] = text + (" †" if entry.point.saturated else "")
    keys = [*map(axis_title, axes), *(["Result"] if run_in_rows else [])]
    rows = [[*key, *(row.get(column, MISSING) for column in headings)] for key, row in cells.items()]
    return Table(_caption(subject, panels, metrics, anonymous), [*keys, *headings], rows, len(keys))


def _entries(subject: Subject, panels: Sequence[Panel]) -> list[_Entry]:
    chart = subject.chart
    across = [chart.across] if chart.across else []
    return [
        _Entry(series, point, metric)
        for panel in panels
        for series in panel.series
        for point in series.points
        for metric in (_PERCENTILES if chart.kind.is_distribution else (*across, series.metric))
        if metric in point.metrics
    ]


def _unit(subject: Subject, metric: str, entries: Sequence[_Entry]) -> tuple[str, float]:
    if subject.baseline and metric in subject.chart.metrics:
        return "ratio", 1
    return unit_for(
        metric, statistics.median(e.point.metrics[metric].value for e in entries if e.metric == metric)
    )


def _caption(subject: Subject, panels: Sequence[Panel], metrics: Sequence[str], anonymous: bool) -> str:
    name = subject.chart.metric_name(metrics[0]).lower() if len(metrics) == 1 else ""
    values = "" if name in subject.chart.title.lower() else f" Values: {name}."
    saturated = " †: saturated." if any(point.saturated for panel in panels for point in panel.points) else ""
    text = explanations.caption(subject, panels, "± covers", anonymous)
    start = len(explanations.title(subject)) + 1
    return text[:start] + values + saturated + text[start:]


def _cell(estimate: Estimate, metric: str, unit: str, factor: float) -> str:
    """A count that every repetition agrees on has neither decimals nor a margin."""
    is_exact = metric.endswith("_count") and not unit and not estimate.margin and estimate.value % 1 == 0
    return f"{estimate.value:.0f}" if is_exact else estimate_text(estimate, factor)


def estimate_text(estimate: Estimate, factor: float) -> str:
    """Three significant digits, and the margin to the same place, rounded up."""
    value = estimate.value / factor
    places = max(2 - math.floor(math.log10(abs(float(f"{value:.3g}")))), 0) if value else 0
    if estimate.margin is None:
        return f"{value:.{places}f}"
    margin = math.ceil(round(estimate.margin / factor * 10**places, 6)) / 10**places
    return f"{value:.{places}f} ± {margin:.{places}f}"
