"""Points as tidy rows: one observation each, in base units."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Union

from .captions import devices_text
from .charts import KEPT, Kind
from .grouping import Panel
from .model import AxisValue, Device, Point
from .subjects import Subject
from .winners import contests

Row = dict[str, Union[str, int, float, bool, None]]

# The least like a real NIC comes first.
_KINDS = ("simulated", "software")
_FLOW_COLUMNS = ("flow", "role", "from_rank", "from_host", "from_device", "to_rank", "to_host", "to_device")


def result_rows(points: Sequence[Point], per_flow: bool = False) -> list[Row]:
    """A row for each metric of each point or flow, and one for any that has none. All have the same keys."""
    columns = dict.fromkeys(axis for point in points for axis in (*point.axes, *point.params))
    rows: list[Row] = []
    for point in points:
        asked = {axis: value for axis, value in point.axes.items() if not str(value).startswith("=")}
        identity = _identity(point, {**columns, **point.params, **asked})
        outcome: Row = {"status": point.status, "reason": point.reason, "saturated": point.saturated}
        for part, place in _flows_as_points(point) if per_flow else [(point, {})]:
            start, end = identity | place, outcome | _origin(part, anonymous=False)
            rows += [start | _observation(part, metric) | end for metric in part.metrics or [None]]
    return rows


def _flows_as_points(point: Point) -> list[tuple[Point, Row]]:
    """Each with the columns that say which flow it is. A point without flows stands for itself."""
    parts: list[tuple[Point, Row]] = []
    for number, flow in enumerate(point.flows, start=1):
        kind = {None: point.latency_kind, "probe": "round_trip"}.get(flow.role, flow.latency_kind)
        part = replace(
            point, metrics=flow.metrics, latency_kind=kind, sources=(flow.source,), targets=(flow.target,)
        )
        start = (flow.sender, flow.source.host, flow.source.name)
        end = (flow.receiver, flow.target.host, flow.target.name)
        parts.append((part, dict(zip(_FLOW_COLUMNS, (number, flow.role, *start, *end)))))
    return parts or [(point, dict.fromkeys(_FLOW_COLUMNS))]


def figure_rows(subject: Subject, panels: Sequence[Panel], anonymous: bool) -> list[Row]:
    """Exactly what the panels show."""
    chart = subject.chart
    marks_saturation = any(point.saturated for point in subject.drawn)
    rows: list[Row] = []
    for panel in panels:
        winners = {id(one.winner) for one in contests(panel, chart)} if chart.kind is Kind.WINNERS else None
        for series in panel.series:
            for point in series.points:
                extras: Row = {}
                if chart.across is not None:
                    extras |= {f"x_{key}": value for key, value in _observation(point, chart.across).items()}
                if subject.baseline:
                    extras["ratio_to"] = subject.baseline[0].run.label
                if winners is not None:
                    extras["winner"] = id(point) in winners
                if marks_saturation:
                    extras["saturated"] = point.saturated
                if chart.metric == KEPT:
                    extras["withheld"] = point.is_withheld
                start, end = _identity(point, point.axes), extras | _origin(point, anonymous)
                middles = (
                    _buckets(point) if chart.kind.is_distribution else [_observation(point, series.metric)]
                )
                rows += [start | middle | end for middle in middles]
    return rows


def _identity(point: Point, settings: Mapping[str, AxisValue | None]) -> Row:
    identity: Row = {"label": point.run.label, "benchmark": point.benchmark, "point": point.name}
    return identity | dict(settings) | identity


def _observation(point: Point, metric: str | None) -> Row:
    if metric is None:
        return dict.fromkeys(("metric", "value", "low", "high"))
    estimate = point.metrics[metric]
    return {"metric": metric, "value": estimate.value, "low": estimate.low, "high": estimate.high}


def _buckets(point: Point) -> list[Row]:
    total, below = sum(bucket.samples for bucket in point.histogram), 0
    rows: list[Row] = []
    for lowest, highest, samples in point.histogram:
        below += samples
        rows.append({"lowest_ns": lowest, "highest_ns": highest, "samples": samples, "share": below / total})
    return rows


def device_kind(devices: Iterable[Device]) -> str:
    kinds = sorted({device.kind for device in devices} - {"hardware"})
    return next((kind for kind in (*_KINDS, *kinds) if kind in kinds), "hardware")


def _origin(point: Point, anonymous: bool) -> Row:
    devices = point.sources + point.targets
    return {
        "latency_kind": point.latency_kind,
        "devices": devices_text(devices, anonymous),
        "device_kind": device_kind(devices),
        "path": point.path,
    }
