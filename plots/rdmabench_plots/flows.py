"""Turns each point of a traffic pattern into one for each of its flows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .charts import FAIR_SHARE, RECEIVER, SENDER, THROUGHPUT, Chart, Kind
from .model import Estimate, Flow, Point

_MOST_BARS = 16
_MOST_CELLS_IN_A_MAP = 32 * 32


def by_flow(chart: Chart, points: Sequence[Point], remarks: list[str]) -> tuple[Chart, list[Point]]:
    """The chart that suits so many flows, and its points. A point with no flow to show stays as it is."""
    most = max((len(_sharing(point)) for point in points), default=0)
    if chart.rows == SENDER and most > _MOST_CELLS_IN_A_MAP:
        chart = replace(chart, x=SENDER, rows="size")
        remarks.append("Each sender is shown by its slowest flow.")
    elif chart.rows != SENDER and sum(len(_sharing(point)) for point in points) <= _MOST_BARS:
        chart = replace(chart, kind=Kind.BARS, rows=None)
    return chart, [one for point in points for one in _shares(point, (chart.x, chart.rows)) or [point]]


def by_rank(metric: str, points: Sequence[Point]) -> list[Point]:
    """Of a lock step. Each flow of a rank has its share, and of several ports the largest stands for it."""
    ranks = []
    for point in points:
        flows = [flow for flow in point.flows if metric in flow.metrics]
        flows.sort(key=lambda flow: (flow.sender, flow.metrics[metric].value))
        ranks += [
            replace(
                point,
                name=f"{point.name}/{SENDER}:{rank}",
                axes={**point.axes, SENDER: rank},
                metrics={metric: flow.metrics[metric]},
            )
            for rank, flow in {flow.sender: flow for flow in flows}.items()
        ] or [point]
    return ranks


def _sharing(point: Point) -> list[Flow]:
    """The flows whose throughputs make up the point's, if there are several."""
    flows = [flow for flow in point.flows if flow.role is None and THROUGHPUT in flow.metrics]
    return flows if len(flows) > 1 else []


def _shares(point: Point, axes: Sequence[str | None]) -> list[Point]:
    flows = _sharing(point)
    total = sum(flow.metrics[THROUGHPUT].value for flow in flows)
    if total <= 0:
        return []
    slowest: dict[tuple[tuple[str, int], ...], Flow] = {}
    for flow in sorted(flows, key=lambda flow: flow.metrics[THROUGHPUT].value):
        ends = ((SENDER, flow.sender), (RECEIVER, flow.receiver))
        slowest.setdefault(tuple(end for end in ends if end[0] in axes), flow)
    return [
        replace(
            point,
            name=point.name + "".join(f"/{axis}:{rank}" for axis, rank in ends),
            axes={**point.axes, **dict(ends)},
            metrics={FAIR_SHARE: _divided(flow.metrics[THROUGHPUT], total / len(flows))},
            sources=(flow.source,),
            targets=(flow.target,),
        )
        for ends, flow in sorted(slowest.items())
    ]


def _divided(estimate: Estimate, by: float) -> Estimate:
    low, high = (None if end is None else end / by for end in (estimate.low, estimate.high))
    return Estimate(estimate.value / by, low, high)
