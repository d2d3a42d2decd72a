"""Finds where a series of nightly values changed level. docs/history.md has the method and its accuracy.

All of it works on logarithms, in units of the series' own noise. A cost is a sum of squares in those units.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy

# Before numpy 1.22, its array type takes no parameters at run time.
if TYPE_CHECKING:
    Array = numpy.ndarray[Any, Any]
else:
    Array = numpy.ndarray

FEWEST_NIGHTS = 6
SMALLEST_SHIFT = 0.03
# A night whose cost as the first of a new level is within this of the best cannot be ruled out.
PLAUSIBLE = 8.0
# However bad a night is, it costs no more than this, so that it takes three to pay for a new level.
_COST_OF_A_BAD_NIGHT = 11.0
_COST_OF_A_SHIFT = 25.0
_GREATEST_DISCOUNT = 9.0
_EXTRA_COST_OF_A_DRIFT = 10.0
_SHORTEST_DRIFT = 10
_STANDARD_ERRORS = 4.5
# A histogram's buckets are wider than this, so a steadier series only looks so.
_LEAST_NOISE = 0.003
_NIGHTS_FOR_NOISE = 20


@dataclass(frozen=True)
class Shift:
    """A step, whose new level starts at `start`, or a drift from `start` to `end`. Both are indices."""

    start: int
    end: int
    before: float
    after: float
    # For a step, each index at which it may have started, and how much worse that fits than the best.
    costs: Mapping[int, float] = field(default_factory=dict)
    # For a drift, the one step that would fit nearly as well, if there is one.
    as_step: Shift | None = None

    @property
    def is_drift(self) -> bool:
        return self.end > self.start


def logarithms(values: Sequence[float]) -> Array:
    """A count of 0 is taken as half of the least that was seen."""
    amounts = numpy.array(values, dtype=float)
    positive = amounts[amounts > 0]
    result: Array = numpy.log(numpy.where(amounts > 0, amounts, positive.min() / 2 if len(positive) else 1))
    return result


def noise_of(logs: Array) -> float:
    """The deviation of one night, from differences between nights, which a shift hardly touches."""
    if len(logs) < 2:
        return _LEAST_NOISE
    half, most = numpy.quantile(numpy.abs(numpy.diff(logs)), [0.5, 0.75])
    # These are the same quantiles of a normal difference. The higher one sees values that take turns.
    return float(max(half / 0.954, most / 1.627, _LEAST_NOISE))


def find_shifts(values: Sequence[float], suspected: Collection[int] = ()) -> list[Shift]:
    """`suspected` are the indices at which the set-up changed, where less evidence will do."""
    if len(values) < FEWEST_NIGHTS:
        return []
    logs = logarithms(values)
    # From few nights the noise may come out too low.
    noise = noise_of(logs) * (1 + 6 / len(logs))
    series = _Series((logs - logs[0]) / noise, noise, values)
    edges = series.without_weak(_partition(series.scores, suspected))
    return list(series.shifts(edges))


def _loss(residuals: Array) -> Array:
    loss: Array = numpy.minimum(residuals**2, _COST_OF_A_BAD_NIGHT)
    return loss


def _partition(scores: Array, suspected: Collection[int]) -> list[int]:
    """The edges of the cheapest division into flat stretches, by dynamic programming over levels."""
    count = len(scores)
    prices = [_COST_OF_A_SHIFT] * count
    for index in suspected:
        prices[index] -= min(2 * math.log(count / len(suspected)), _GREATEST_DISCOUNT)
    grid = numpy.unique(numpy.round(scores * 4)) / 4
    # For each level: the least cost of a division that ends at it, and where its last stretch starts.
    costs, starts = numpy.zeros(len(grid)), numpy.zeros(len(grid), dtype=int)
    last_start = [0]
    best = 0
    for index, losses in enumerate(_loss(scores[:, None] - grid)):
        fresh = costs[best] + prices[index]
        starts[costs > fresh] = index
        numpy.minimum(costs, fresh, out=costs)
        costs += losses
        best = int(costs.argmin())
        last_start.append(int(starts[best]))
    edges = [count]
    while edges[-1]:
        edges.append(last_start[edges[-1]])
    return edges[::-1]


class _Series:
    def __init__(self, scores: Array, noise: float, values: Sequence[float]) -> None:
        self.scores, self._noise, self._values = scores, noise, values

    def without_weak(self, edges: list[int]) -> list[int]:
        """Drops the edges that a noisy stretch, or nights that resemble their neighbours, can explain."""
        while len(edges) > 2:
            levels = self._levels(edges)
            residuals = self.scores - numpy.repeat(levels, numpy.diff(edges))
            variances = [_variance(residuals, edges[at], edges[at + 1]) for at in range(len(levels))]
            strengths = numpy.abs(numpy.diff(levels)) / numpy.sqrt(numpy.add(variances[1:], variances[:-1]))
            if strengths.min() >= _STANDARD_ERRORS * _persistence(residuals):
                break
            del edges[1 + int(strengths.argmin())]
        return edges

    def shifts(self, edges: Sequence[int]) -> Iterator[Shift]:
        levels = self._levels(edges)
        rises = numpy.diff(levels)
        turns = [at for at in range(1, len(rises)) if rises[at] * rises[at - 1] < 0]
        smallest = math.log1p(SMALLEST_SHIFT) / self._noise
        minor = numpy.abs(rises)[numpy.abs(rises) < smallest]
        if len(minor) > 1 and len(turns) > 1:
            # A point that keeps moving up and down a little, as some do with each boot, must move further.
            smallest = max(smallest, 2 * float(numpy.median(minor)))
        bounds, reached = [0, *turns, len(rises)], 0
        for at in range(len(bounds) - 1):
            for shift in self._explain(edges[bounds[at] : bounds[at + 1] + 2], smallest, reached):
                reached = shift.end
                yield shift

    def _explain(self, edges: Sequence[int], smallest: float, earliest: int) -> Iterator[Shift]:
        """Stretches that all rise, or all fall, are one drift if that is cheaper, and else hold a step."""
        levels = self._levels(edges)
        if abs(levels[-1] - levels[0]) < smallest:
            return
        if drift := self._drift(edges, levels, earliest):
            yield drift
            return
        at = 1 + int(numpy.abs(numpy.diff(levels)).argmax())
        yield from self._explain(edges[: at + 1], smallest, earliest)
        if abs(levels[at] - levels[at - 1]) >= smallest:
            yield self._step(*edges[at - 1 : at + 2])
        yield from self._explain(edges[at:], smallest, edges[at])

    def _step(self, start: int, edge: int, end: int) -> Shift:
        scores = self.scores[start:end]
        old, new = self._level(start, edge), self._level(edge, end)
        # Beside a large step, a night that is a little off its level still plainly belongs to it.
        unit = max(abs(new - old) / 8, 1)
        gains = _loss((scores - old) / unit) - _loss((scores - new) / unit)
        costs = numpy.cumsum(gains)[:-1]
        costs -= costs.min()
        best = start + 1 + int(costs.argmin())
        before, after = (float(numpy.median(self._values[a:b])) for a, b in ((start, edge), (edge, end)))
        plausible = {start + 1 + int(at): float(costs[at]) for at in numpy.flatnonzero(costs < PLAUSIBLE)}
        return Shift(best, best, before, after, plausible)

    def _drift(self, edges: Sequence[int], levels: Sequence[float], earliest: int) -> Shift | None:
        """The best line that is flat, then slopes, then is flat, if it is cheaper than the steps."""
        nights = numpy.arange(edges[0], edges[-1])
        residuals = self.scores[nights] - numpy.repeat(levels, numpy.diff(edges))
        good = residuals**2 < _COST_OF_A_BAD_NIGHT
        nights = nights[good]
        if len(nights) < FEWEST_NIGHTS:
            return None
        reach = numpy.linspace(0, 1, 16) ** 2
        starts = numpy.unique(numpy.round(edges[1] - 1 - reach * (edges[1] - 1 - max(edges[0], earliest))))
        ends = numpy.unique(numpy.round(edges[-2] + reach * (edges[-1] - 1 - edges[-2])))
        start, end = (grid.reshape(-1, 1) for grid in numpy.meshgrid(starts, ends))
        shapes = numpy.clip((nights - start) / numpy.maximum(end - start, 1), 0, 1)
        scores, centred = self.scores[nights], shapes - shapes.mean(axis=1, keepdims=True)
        rises = centred @ scores / numpy.maximum((centred**2).sum(axis=1), 1e-9)
        costs = ((scores - scores.mean() - rises[:, None] * centred) ** 2).sum(axis=1)
        best = int(costs.argmin())
        first, last = int(start[best, 0]), int(end[best, 0])
        as_steps = (residuals[good] ** 2).sum() + _COST_OF_A_SHIFT * (len(levels) - 2)
        if last - first < _SHORTEST_DRIFT or costs[best] + _EXTRA_COST_OF_A_DRIFT > as_steps:
            return None
        low = scores.mean() - rises[best] * shapes[best].mean()
        origin = logarithms(self._values)[0]
        before, after = (math.exp(origin + score * self._noise) for score in (low, low + rises[best]))
        is_close = len(levels) == 2 and as_steps - costs[best] < _COST_OF_A_SHIFT
        return Shift(first, last, before, after, as_step=self._step(*edges) if is_close else None)

    def _level(self, start: int, end: int) -> float:
        return float(numpy.median(self.scores[start:end]))

    def _levels(self, edges: Sequence[int]) -> list[float]:
        return [self._level(edges[at], edges[at + 1]) for at in range(len(edges) - 1)]


def _variance(residuals: Array, start: int, end: int) -> float:
    """That of a stretch's level, whose nights may be noisier than those of the whole series."""
    margin = max(_NIGHTS_FOR_NOISE - (end - start), 0)
    noises = [1.0]
    for nearby in (residuals[max(start - margin, 0) : end], residuals[start : end + margin]):
        spread = float(numpy.median(numpy.abs(nearby))) / 0.674
        # Differences see a streak within a noisy stretch, but a few bad nights can spoil too many of them.
        noises.append(min(noise_of(nearby), 3 * spread) if len(nearby) >= _NIGHTS_FOR_NOISE else spread)
    return max(noises) ** 2 / (end - start)


def _persistence(residuals: Array) -> float:
    """How many times less sure a level is, for each night resembling the one before."""
    clipped = numpy.clip(residuals, -3, 3)
    likeness = min(max(float(clipped[1:] @ clipped[:-1] / max(clipped @ clipped, 1e-9)), 0), 0.7)
    return math.sqrt(1 + likeness) / (1 - likeness)
