"""Sets one NIC's inbound message rate beside its outbound one: `incast` and `outcast` of the same run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .charts import RATE, Chart
from .model import Point, Run
from .subjects import Subject, arrange

_DIRECTIONS = {"incast": "inbound", "outcast": "outbound"}
_CHART = Chart("inbound-outbound", "Inbound and outbound message rate", RATE, "size", ("direction",))
_ONE_PEER = (
    "There was one peer, whose outbound rate caps the inbound one. "
    "It takes several peers to show how much more a NIC can take in."
)


def both_directions(
    points: Sequence[Point], most_series: tuple[int, int], ratio_to: Run | None
) -> tuple[list[Subject], list[Point]]:
    """The figure, if there is one, and the points that still need their own benchmark's figures."""
    directions: dict[Run, set[str]] = {}
    for point in (point for point in points if point.benchmark in _DIRECTIONS and _CHART.can_draw(point)):
        directions.setdefault(point.run, set()).add(point.benchmark)
    runs = {run for run, measured in directions.items() if len(measured) == len(_DIRECTIONS)}
    paired = [point for point in points if point.run in runs and point.benchmark in _DIRECTIONS]
    directed = [_directed(point) for point in paired]
    chart = _CHART if ratio_to is None else replace(_CHART, name=f"{_CHART.name}-ratio")
    if (subject := arrange(chart, directed, most_series, ratio_to)) is None:
        return [], list(points)
    peers = {len({flow.sender + flow.receiver for flow in point.flows}) for point in subject.drawn}
    # With one flow and no probe, the patterns' own figures would add only a fairness of 1.
    adds_nothing = peers == {1} and not any("probe_latency_p50_ns" in point.metrics for point in paired)
    rest = [one for one in points if not (adds_nothing and one.run in runs and one.benchmark in _DIRECTIONS)]
    return [replace(subject, key=[_ONE_PEER] * (1 in peers))], rest


def _directed(point: Point) -> Point:
    """Without the settings that only undo a traffic pattern's own defaults, which would fill the title."""
    plain = (("depth", "auto"), ("inline", "auto"), ("probe", "off"))
    axes = dict(setting for setting in point.axes.items() if setting not in plain)
    return replace(point, axes={"direction": _DIRECTIONS[point.benchmark], **axes})
