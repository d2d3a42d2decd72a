"""Which points are unstable, and which repetition the figures of a stored study rest on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..charts import LATENCY, RATE, THROUGHPUT
from ..model import Estimate, Point
from ..reading import Json

# A point is unstable if the mean of its repetitions is this far from the best of them.
_TOLERANCE = 0.1
_FEWEST_FOR_SECOND_BEST = 5
_LARGEST_SMALL_MESSAGE = 256


@dataclass(frozen=True)
class Spread:
    """The range of an unstable point's repetitions."""

    name: str
    metric: str
    low: float
    high: float
    repetitions: int


def _main_metric(point: Point) -> str:
    size = point.params.get("size")
    rates = (
        (RATE, THROUGHPUT) if isinstance(size, int) and size <= _LARGEST_SMALL_MESSAGE else (THROUGHPUT, RATE)
    )
    wanted = (LATENCY, *rates) if point.latency_kind else rates
    return next((metric for metric in wanted if metric in point.metrics), "")


def spread_of(point: Point, entry: Json, document: Json) -> Spread | None:
    """None for a steady point. `run` measures again what it sets aside, but `characterize` does not."""
    metric = _main_metric(point)
    values = [one.get(metric) for one in point.repetitions]
    if "findings" in document:
        values += [one["metrics"].get(metric) for one in entry.get("set_aside") or []]
    known = [value for value in values if value is not None]
    if point.status != "ok" or len(known) < 2:
        return None
    best = min(known) if metric == LATENCY else max(known)
    if abs(fmean(known) - best) <= _TOLERANCE * best:
        return None
    return Spread(point.name, metric, min(known), max(known), len(known))


def has_own_estimates(document: Json) -> bool:
    """Whether it is a study whose findings took one repetition of a point, while its metrics are means."""
    return "findings" in document and "agreement" not in (document.get("summary") or {})


def as_the_cards_show_them(points: Sequence[Point], document: Json) -> list[Point]:
    """A study keeps only the repetitions that agree, and an interval over those would mean nothing."""
    if has_own_estimates(document):
        return list(_as_findings_took_them(points))
    if "findings" not in document:
        return list(points)
    return [
        replace(point, metrics={name: Estimate(one.value, None, None) for name, one in point.metrics.items()})
        for point in points
    ]


def _as_findings_took_them(points: Sequence[Point]) -> Iterator[Point]:
    """Each point with the figures of its best repetition, or from five on of its second best."""
    for point in points:
        metric = _main_metric(point)
        ranked = sorted(
            (one for one in point.repetitions if metric in one),
            key=lambda one: one[metric],
            reverse=metric != LATENCY,
        )
        if not ranked:
            yield point
            continue
        taken = ranked[len(ranked) >= _FEWEST_FOR_SECOND_BEST]
        yield replace(point, metrics={name: Estimate(value, None, None) for name, value in taken.items()})
