"""Turns each point into a sweep over its own repetitions, or over the intervals of its run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .model import Estimate, Point

REPETITION, TIME = "repetition", "time"
TIME_AXES = (REPETITION, TIME)


def over_time(points: Sequence[Point], axis: str) -> list[Point]:
    return [
        replace(
            point,
            axes={**point.axes, axis: moment},
            metrics={name: Estimate(value, None, None) for name, value in metrics.items()},
        )
        for point in points
        for moment, metrics in _moments(point, axis)
    ]


def _moments(point: Point, axis: str) -> Iterator[tuple[float, Mapping[str, float]]]:
    if axis == REPETITION:
        return enumerate(point.repetitions, start=1)
    return ((interval.start_seconds + interval.seconds / 2, interval.metrics) for interval in point.intervals)
