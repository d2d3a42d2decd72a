"""The nights of one testbed, and what changed in the set-up from each to the next."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from ..model import Fact, Point, Run
from ..wording import value_text
from .testbeds import Testbed

# These do not change what a point measures, and may differ in every run.
_INCIDENTAL_PARAMS = ("repetitions", "seed", "check_messages")
_PARAM_TITLES = {"mtu": "path MTU"}
_FEWEST_ROUTINE_CHANGES = 6


@dataclass(frozen=True)
class Difference:
    """`where` is empty if it holds at every end, and `points` if it holds for every point."""

    night: int
    what: str
    before: str
    after: str
    where: tuple[str, ...] = ()
    points: frozenset[str] = frozenset()
    # It differs on most nights, like a label with the date in it, so it explains little.
    is_routine: bool = False

    def concerns(self, point: str) -> bool:
        return not self.points or point in self.points


@dataclass(frozen=True, eq=False)
class Timeline:
    """A night is an index into `runs`, which are in the order of their dates, with any undated ones last."""

    testbed: Testbed
    points: Sequence[Sequence[Point]]
    # The label or firmware that all its runs have, if the user asked to keep those apart.
    settings: tuple[tuple[str, str], ...] = ()

    @property
    def runs(self) -> Sequence[Run]:
        return self.testbed.runs

    @cached_property
    def dates(self) -> list[datetime]:
        return [run.set_up.date for run in self.runs if run.set_up.date]

    @property
    def is_dated(self) -> bool:
        return len(self.dates) == len(self.runs)

    @cached_property
    def period(self) -> timedelta:
        """The usual time from one result to the next."""
        steps = sorted(self.dates[at] - self.dates[at - 1] for at in range(1, len(self.dates)))
        return max(steps[(3 * len(steps) - 1) // 4], timedelta(seconds=1)) if steps else timedelta(days=1)

    @cached_property
    def is_hourly(self) -> bool:
        """Whether it takes the time of day to tell many of its results apart."""
        return len(self.testbed.days) < 0.75 * len(self.dates)

    @cached_property
    def gaps(self) -> list[int]:
        """The nights before which at least one is missing."""
        longest = 1.6 * max(self.period, timedelta(days=1))
        return [at for at in range(1, len(self.dates)) if self.dates[at] - self.dates[at - 1] > longest]

    @cached_property
    def differences(self) -> list[Difference]:
        found = [*self._of_ends(), *self._of_points()]
        nights = Counter(what for what, _ in {(one.what, one.night) for one in found})
        often = max(len(self.dates) / 4, _FEWEST_ROUTINE_CHANGES)
        # Threads take whichever cores are idle.
        routine = {"cores", *(what for what, count in nights.items() if count >= often)}
        found = [replace(one, is_routine=one.what in routine) for one in found]
        return sorted(found, key=lambda one: one.night)

    def _of_ends(self) -> Iterator[Difference]:
        known: dict[Fact, str] = {}
        for night, run in enumerate(self.runs[: len(self.dates)]):
            facts = run.set_up.facts
            places: dict[tuple[str, str, str], list[str]] = defaultdict(list)
            for fact, before, after in _updated(known, facts):
                places[fact.what, before, after].append(fact.where)
            for (what, before, after), where in places.items():
                everywhere = len(where) == sum(fact.what == what for fact in known)
                yield Difference(night, what, before, after, () if everywhere else tuple(where))

    def _of_points(self) -> Iterator[Difference]:
        last: dict[str, Point] = {}
        for night, points in enumerate(self.points[: len(self.dates)]):
            names: dict[tuple[Fact, str, str], set[str]] = defaultdict(set)
            for point in (point for point in points if point.status == "ok"):
                for change in _changes(last.get(point.name, point), point):
                    names[change].add(point.name)
                last[point.name] = point
            for (fact, before, after), some in names.items():
                where = (fact.where,) if fact.where else ()
                yield Difference(night, fact.what, before, after, where, frozenset(some))


def _updated(known: dict[Fact, str], facts: Mapping[Fact, str]) -> Iterator[tuple[Fact, str, str]]:
    """A fact that a result does not record is taken to be as it was."""
    for fact, value in facts.items():
        if known.setdefault(fact, value) != value:
            yield fact, known[fact], value
            known[fact] = value


def _changes(before: Point, after: Point) -> Iterator[tuple[Fact, str, str]]:
    if before.params != after.params:
        for name, value in after.params.items():
            if name not in _INCIDENTAL_PARAMS and (old := before.params.get(name, value)) != value:
                yield Fact(_PARAM_TITLES.get(name, name), ""), value_text(name, old), value_text(name, value)
    if before.placement != after.placement:
        yield from _updated(dict(before.placement), dict(after.placement))
    kinds = (("path", before.path, after.path), ("latency_kind", before.latency_kind, after.latency_kind))
    yield from ((Fact(what, ""), old, new) for what, old, new in kinds if old and new and old != new)
