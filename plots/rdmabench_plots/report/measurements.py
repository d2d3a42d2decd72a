"""A table of the measured points for each benchmark, and a line about each for the summary."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..captions import latency_kind_text
from ..charts import LATENCY, RATE, THROUGHPUT, charts_for
from ..errors import blaming
from ..grouping import fixed_settings, varying_axes, with_every_axis
from ..model import Point
from ..reading import Json
from ..wording import amount_text, axis_title, bit_rate, counted, metric_title, settings_text, value_text
from .inputs import Result
from .tables import Cell, Column, Row, Table, count_cell, estimate_cell, table_of

# Axes and metrics that fit across a printed page. Further metrics get a table of their own.
_MOST_COLUMNS = 10
_LATENCIES = [f"latency_{name}_ns" for name in ("min", "p50", "mean", "p99", "p999", "max")]
_METRIC_ORDER = {metric: place for place, metric in enumerate((RATE, THROUGHPUT, *_LATENCIES))}
_ROUND_TRIPS: dict[str | None, str] = {"half_round_trip": "half", "round_trip": "whole"}
_BEST = {LATENCY: "Lowest median latency", RATE: "Highest rate", THROUGHPUT: "Highest throughput"}


@dataclass(frozen=True)
class Benchmark:
    name: str
    anchor: str
    fixed: str
    in_force: str
    tables: Sequence[Table]


@dataclass(frozen=True)
class _Measured:
    source: str
    anchor: str
    remarks: str
    checked: int | None
    point: Point


def anchor_of(result_index: int, point_index: int) -> str:
    return f"point-{result_index + 1}-{point_index + 1}"


def benchmark_tables(results: Sequence[Result]) -> list[Benchmark]:
    groups: dict[str, list[_Measured]] = defaultdict(list)
    for number, result in enumerate(results):
        with blaming(result.path):
            for index, (point, entry) in enumerate(result.entries):
                if point.status == "ok":
                    checked = entry.get("checked_messages")
                    member = _Measured(
                        result.label,
                        anchor_of(number, index),
                        _remarks(point, entry, point.name in result.unstable),
                        None if checked is None else int(checked),
                        point,
                    )
                    groups[point.benchmark].append(member)
    return [_benchmark(name, f"table-{n}", members) for n, (name, members) in enumerate(groups.items(), 1)]


def summary_table(results: Sequence[Result], benchmarks: Sequence[Benchmark]) -> Table:
    anchors = {benchmark.name: benchmark.anchor for benchmark in benchmarks}
    rows = []
    for name in dict.fromkeys(point.benchmark for result in results for point in result.points):
        for result in results:
            if own := [point for point in result.points if point.benchmark == name]:
                identity = [Cell(name, link=anchors.get(name, "")), Cell(result.label * (len(results) > 1))]
                rows.append(Row([*identity, *_best_cells(own), *_status_cells(own)]))
    numbers = [*_BEST.values(), "Measured", "Skipped", "Failed"]
    columns = [Column("Benchmark"), Column("Result"), *(Column(title, is_number=True) for title in numbers)]
    return table_of(columns, rows)


def _status_cells(points: Sequence[Point]) -> list[Cell]:
    counts = Counter(point.status for point in points)
    return [count_cell(counts["ok"]), count_cell(counts["skipped"]), count_cell(counts["failed"], "bad")]


def _best_cells(points: Sequence[Point]) -> list[Cell]:
    measured = with_every_axis([point for point in points if point.status == "ok"])
    varying = varying_axes(measured, excluding=()) if measured else []
    return [_best_cell(measured, varying, metric) for metric in _BEST]


def _best_cell(points: Sequence[Point], varying: Sequence[str], metric: str) -> Cell:
    rivals = [point for point in points if metric in point.metrics]
    if not rivals:
        return Cell()
    best = (min if metric == LATENCY else max)(rivals, key=lambda point: point.metrics[metric].value)
    where = settings_text((axis, best.axes[axis]) for axis in varying)
    kind = latency_kind_text([best]) if metric == LATENCY and best.latency_kind else ""
    value = best.metrics[metric].value
    return Cell(amount_text(metric, value), value, "; ".join(filter(None, (where, kind))))


def _remarks(point: Point, entry: Json, is_unstable: bool) -> str:
    remarks = ["unstable"] * is_unstable + ["saturated"] * point.saturated
    sent, received = entry.get("sent"), entry.get("received")
    if sent and received is not None and received < sent:
        is_estimate = any("arrival_samples" in one for one in entry.get("repetitions") or [])
        remarks.append(f"{'about ' * is_estimate}{100 * (sent - received) / sent:.3g}% lost")
    if entry.get("payload_check") == "not_done":
        remarks.append("payload not checked")
    if warnings := entry.get("warnings"):
        remarks.append(counted(len(warnings), "warning"))
    return ", ".join(remarks)


def _benchmark(name: str, anchor: str, members: Sequence[_Measured]) -> Benchmark:
    # The same point of several results stands together.
    places = {name: place for place, name in enumerate(dict.fromkeys(one.point.name for one in members))}
    members = sorted(members, key=lambda member: places[member.point.name])
    points = with_every_axis([member.point for member in members])
    members = [replace(member, point=point) for member, point in zip(members, points)]
    axes = varying_axes(points, excluding=())
    metrics = _metrics_in_order(name, points)
    width = max(_MOST_COLUMNS - len(axes), _MOST_COLUMNS // 2)
    tables = [
        _table(members, axes, metrics[start : start + width], is_first=start == 0)
        for start in range(0, len(metrics) or 1, width)
    ]
    timed = [point for point in points if point.latency_kind]
    fixed = [
        settings_text(fixed_settings(points)),
        f"latency is {latency_kind_text(timed)}" if len({p.latency_kind for p in timed}) == 1 else "",
    ]
    return Benchmark(name, anchor, "; ".join(filter(None, fixed)), _in_force(points), tables)


def _metrics_in_order(benchmark: str, points: Sequence[Point]) -> list[str]:
    """Those that the benchmark's figures show come first."""
    drawn = {metric for chart in charts_for(benchmark, points) for metric in chart.metrics}
    return sorted(
        {metric for point in points for metric in point.metrics},
        key=lambda metric: (metric not in drawn, _METRIC_ORDER.get(metric, len(_METRIC_ORDER)), metric),
    )


def _table(
    members: Sequence[_Measured], axes: Sequence[str], metrics: Sequence[str], is_first: bool
) -> Table:
    """A benchmark's first table has every point. A further one has those with a value to add."""
    points = [member.point for member in members]
    several_sources = len({member.source for member in members}) > 1
    several_kinds = is_first and len({point.latency_kind for point in points} - {None}) > 1
    columns = [
        Column("Result"),
        *(Column(axis_title(axis), any(not isinstance(p.axes[axis], str) for p in points)) for axis in axes),
        *(Column(metric_title(metric), is_number=True) for metric in metrics),
        Column("Round trip"),
        Column("Messages checked", is_number=True),
        Column("Remarks"),
    ]
    rows = [
        Row(
            [
                Cell(member.source if several_sources else ""),
                *(_axis_cell(point, axis) for axis in axes),
                *(estimate_cell(metric, point.metrics.get(metric)) for metric in metrics),
                Cell(_ROUND_TRIPS.get(point.latency_kind, point.latency_kind or "") if several_kinds else ""),
                count_cell(member.checked) if is_first and member.checked else Cell(),
                Cell(member.remarks, tone="doubt") if member.remarks and is_first else Cell(),
            ],
            point.name,
            member.anchor if is_first else "",
        )
        for member, point in zip(members, points)
        if is_first or not point.metrics.keys().isdisjoint(metrics)
    ]
    return table_of(columns, rows)


def _axis_cell(point: Point, axis: str) -> Cell:
    value = point.axes[axis]
    return Cell(value_text(axis, value), bit_rate(value) if isinstance(value, str) else value)


def _in_force(points: Sequence[Point]) -> str:
    """The values that every point ran with, asked for or not, under their names in the result file."""
    return ", ".join(
        f"{name}={value}"
        for name, value in points[0].params.items()
        if all(point.params.get(name) == value for point in points)
    )
