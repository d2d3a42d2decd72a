"""Sets the points of a rate and of a latency side by side, though each was measured on its own."""

from collections.abc import Sequence
from dataclasses import replace

from .charts import LATENCY, RATE
from .model import AxisValue, Point, Run


def without_measure(points: Sequence[Point]) -> list[Point]:
    """The two then share a series. What both report, such as their QPs, is taken from the rate's point."""
    with_rate = {_place(point) for point in points if point.axes.get("measure") != "latency"}
    joined = []
    for point in points:
        if point.axes.get("measure") != "latency":
            wanted = point.metrics.keys() - {LATENCY}
        elif _place(point) in with_rate:
            wanted = point.metrics.keys() & {LATENCY}
        else:
            wanted = point.metrics.keys() - {RATE}
        metrics = {name: estimate for name, estimate in point.metrics.items() if name in wanted}
        joined.append(replace(point, axes=dict(_place(point)[1]), metrics=metrics))
    return joined


def _place(point: Point) -> tuple[Run, tuple[tuple[str, AxisValue], ...]]:
    return point.run, tuple(setting for setting in point.axes.items() if setting[0] != "measure")
