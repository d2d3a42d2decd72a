"""Sorts results by the hosts and ports that they were measured on, so that no series mixes unlike ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from ..model import End, Run

# More testbeds than this, each with few of the nights, are a scheduler's pick of the nodes that were free.
_MOST_OCCASIONAL = 8
_FEW_NIGHTS = 10
_NIGHTS_BEFORE_A_SUCCESSOR = 3
_MOST_ENDS_NAMED = 4


@dataclass(frozen=True, eq=False)
class Testbed:
    runs: list[Run]
    ends: tuple[End, ...]
    is_pooled: bool = False

    @property
    def days(self) -> set[date]:
        return days_of(self.runs)

    @property
    def nature(self) -> tuple[object, ...]:
        """What no series may mix."""
        return self.runs[0].imported_from, frozenset(end.kind for end in self.ends)

    @property
    def identity(self) -> tuple[object, ...]:
        return self.ends, self.nature, self.is_pooled

    def title(self, anonymous: bool) -> str:
        ends = dict.fromkeys(
            end.port if anonymous or self.is_pooled or not end.host else f"{end.host}/{end.port}"
            for end in self.ends
        )
        names = [name for name in ends if name] or ["an unrecorded device"]
        text = (" → " if len(self.ends) == 2 else ", ").join(names[:_MOST_ENDS_NAMED])
        more = f" and {len(names) - _MOST_ENDS_NAMED} more" if len(names) > _MOST_ENDS_NAMED else ""
        more += f" ({len(self.ends)} ends)" if len(self.ends) > max(len(names), 2) else ""
        tool = f", by {tool}" if (tool := self.runs[0].imported_from) else ""
        return text + more + (" on various hosts" if self.is_pooled else "") + tool


def days_of(runs: Iterable[Run]) -> set[date]:
    return {run.set_up.date.date() for run in runs if run.set_up.date}


def testbeds_of(runs: Sequence[Run], idle: Collection[Run]) -> list[Testbed]:
    """`runs` are in the order of their dates, and `idle` are those that measured nothing."""
    found: dict[tuple[object, ...], Testbed] = {}
    for run in (run for run in runs if run not in idle):
        found.setdefault((run.imported_from, run.set_up.ends), Testbed([], run.set_up.ends)).runs.append(run)
    testbeds = _joined(_pooled(list(found.values())))
    for run in (run for run in runs if run in idle):
        # A run whose peer never answered knows only its own end.
        for testbed in testbeds:
            if any(set(run.set_up.ends) <= set(other.set_up.ends) for other in testbed.runs):
                testbed.runs.append(run)
                break
    places = {run: place for place, run in enumerate(runs)}
    for testbed in testbeds:
        testbed.runs.sort(key=places.__getitem__)
    return testbeds


def _pooled(testbeds: Sequence[Testbed]) -> list[Testbed]:
    nights = len(days_of(run for testbed in testbeds for run in testbed.runs))
    models: dict[tuple[object, ...], list[Testbed]] = defaultdict(list)
    for testbed in (one for one in testbeds if 0 < len(one.days) <= min(_FEW_NIGHTS, nights / _FEW_NIGHTS)):
        boards = frozenset(testbed.runs[0].set_up.values_of("board"))
        models[testbed.nature, boards, len(testbed.ends)].append(testbed)
    pools = [members for members in models.values() if len(members) > _MOST_OCCASIONAL]
    pooled = {testbed for members in pools for testbed in members}
    return [
        *(testbed for testbed in testbeds if testbed not in pooled),
        *(Testbed([run for one in some for run in one.runs], some[-1].ends, True) for some in pools),
    ]


def _joined(testbeds: Sequence[Testbed]) -> list[Testbed]:
    """A peer that was replaced, or a port that was renamed, is a change in the set-up of one testbed."""
    joined: list[Testbed] = []
    for testbed in testbeds:
        earlier = [one for one in joined if _succeeds(testbed, one)]
        if len(earlier) == 1 and sum(_succeeds(other, earlier[0], testbed) for other in testbeds) == 1:
            joined[joined.index(earlier[0])] = Testbed(earlier[0].runs + testbed.runs, testbed.ends)
        else:
            joined.append(testbed)
    return joined


def _succeeds(later: Testbed, earlier: Testbed, alongside: Testbed | None = None) -> bool:
    """With `alongside`, only if it also starts while that one runs, which makes the succession ambiguous."""
    if later.is_pooled or earlier.is_pooled or later.nature != earlier.nature:
        return False
    if not {end.host for end in later.ends if end.host} & {end.host for end in earlier.ends}:
        return False
    before, after = earlier.days, later.days
    if len(before) < _NIGHTS_BEFORE_A_SUCCESSOR or not after or max(before) >= min(after):
        return False
    return alongside is None or min(after) <= max(alongside.days)
