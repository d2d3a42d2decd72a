"""Each metric of each point over the nights, its changes of level, and the events that those add up to."""

from __future__ import annotations

import math
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..charts import LATENCY, NATURAL_CHARTS, RATE, TAIL_LATENCY, THROUGHPUT
from ..metrics import better
from ..model import Point
from .levels import FEWEST_NIGHTS, PLAUSIBLE, Shift, find_shifts, logarithms, noise_of
from .timeline import Difference, Timeline

_SLOWER_HOST = 0.05
_UNUSUAL_SHARE, _UNUSUAL_DEVIATIONS = 0.05, 4
# Of nights that fit a step about equally well, one on which the set-up changed is the likelier.
_BONUS_OF_A_SET_UP_CHANGE = 4.0


@dataclass(frozen=True, eq=False)
class Track:
    """`nights` are those with a value. `points` has the others too, such as one on which it failed."""

    timeline: Timeline
    metric: str
    points: Mapping[int, Point]
    nights: Sequence[int]
    values: Sequence[float]
    changes: list[Change] = field(default_factory=list)

    @property
    def point(self) -> Point:
        """As it was last measured."""
        return self.points[self.nights[-1]]

    @property
    def dated(self) -> int:
        """How many of its values have a date."""
        return bisect_left(self.nights, len(self.timeline.dates))

    @cached_property
    def noise(self) -> float:
        return noise_of(logarithms(self.values))

    @cached_property
    def levels(self) -> list[float]:
        """For each value: the median of its stretch between changes, or its place along a drift."""
        levels: list[float] = []

        def stay_until(night: int) -> None:
            if stretch := self.values[len(levels) : bisect_left(self.nights, night)]:
                levels.extend([statistics.median(stretch)] * len(stretch))

        for change in self.changes:
            stay_until(change.night)
            for night in self.nights[
                len(levels) : bisect_left(self.nights, change.end + 1) * change.is_drift
            ]:
                share = (night - change.night) / (change.end - change.night)
                levels.append(change.before * (change.after / change.before) ** share)
        stay_until(len(self.timeline.runs))
        return levels

    @property
    def unusual_nights(self) -> int:
        """How many of the very latest nights are far off the level, all to one side."""
        if (
            self.dated < max(len(self.values), FEWEST_NIGHTS)
            or self.nights[-1] < len(self.timeline.dates) - 1
        ):
            return 0
        logs = logarithms([*self.values, *self.levels])
        offsets = logs[: len(self.values)] - logs[len(self.values) :]
        bound = max(math.log1p(_UNUSUAL_SHARE), _UNUSUAL_DEVIATIONS * self.noise)
        side = math.copysign(1, offsets[-1])
        return next((count for count, one in enumerate(offsets[::-1]) if side * one < bound), 0)


@dataclass(frozen=True, eq=False)
class Change:
    """A step whose new level starts on `night`, or a drift from then until `end`."""

    track: Track
    event: Event
    night: int
    end: int
    before: float
    after: float

    @property
    def is_drift(self) -> bool:
        return self.end > self.night

    @property
    def share(self) -> float:
        return share_of(self.before, self.after)

    @property
    def direction(self) -> str:
        return direction_of(self.track.metric, self.before, self.after)

    @property
    def set_up(self) -> list[Difference]:
        return [one for one in self.event.differences if one.concerns(self.track.point.name)]


@dataclass(frozen=True, eq=False)
class Event:
    """What changed together. A step is dated `night`, within `first` to `last`, which a drift spans."""

    timeline: Timeline
    night: int
    first: int
    last: int
    is_drift: bool
    changes: list[Change] = field(default_factory=list)
    # By rank, the share by which the host's fixed piece of work took longer.
    host_slowdowns: dict[int, float] = field(default_factory=dict)

    @cached_property
    def differences(self) -> list[Difference]:
        """In a drift or a doubtful date, what differs every night would bury the rest."""
        return [
            one
            for one in self.timeline.differences
            if self.first <= one.night <= self.last
            and not (one.is_routine and (self.is_drift or one.night != self.night))
        ]

    @property
    def points(self) -> list[str]:
        return list(dict.fromkeys(change.track.point.name for change in self.changes))

    @property
    def set_up(self) -> list[Difference]:
        names = self.points
        return [one for one in self.differences if not names or any(map(one.concerns, names))]


@dataclass(frozen=True, eq=False)
class History:
    timeline: Timeline
    tracks: Sequence[Track]
    # In order of date. One in which only the host's speed changed is among the `quiet_events`.
    events: Sequence[Event]
    quiet_events: Sequence[Event]

    @property
    def is_judged(self) -> bool:
        return any(track.dated >= FEWEST_NIGHTS for track in self.tracks)


def share_of(before: float, after: float) -> float:
    return after / before - 1 if before else math.inf if after else 0.0


def direction_of(metric: str, before: float, after: float) -> str:
    way = "higher" if after > before else "lower"
    return way if better(metric) == "neither" else "better" if better(metric) == way else "worse"


def history_of(timeline: Timeline, metrics: Sequence[str]) -> History:
    """Without `metrics`, each point has those that the gate would judge it by."""
    tracks = list(_tracks(timeline, metrics))
    probes = dict(_probes(timeline))
    changed = [one for one in timeline.differences if not one.is_routine]
    found = []
    for track in (*tracks, *probes):
        name = track.point.name if track.points else ""
        nights = {bisect_left(track.nights, one.night) for one in changed if one.concerns(name)}
        for shift in find_shifts(
            track.values[: track.dated], nights - {0, *range(track.dated, len(track.nights) + 1)}
        ):
            if track not in probes or abs(math.log(shift.after / shift.before)) > math.log1p(_SLOWER_HOST):
                found.append((track, shift))
    set_up_nights = {one.night for one in changed}
    eventful = set_up_nights | {track.nights[shift.start] for track, shift in found if not shift.is_drift}
    found = [(track, _settled(track, shift, eventful)) for track, shift in found]
    steps = _steps(timeline, [one for one in found if not one[1].is_drift], set_up_nights)
    events = []
    for event, members in (*steps, *_drifts(timeline, [one for one in found if one[1].is_drift])):
        events.append(event)
        for track, shift in members:
            if track in probes:
                event.host_slowdowns[probes[track]] = share_of(shift.before, shift.after)
                continue
            span = (
                (track.nights[shift.start], track.nights[shift.end]) if event.is_drift else (event.night,) * 2
            )
            event.changes.append(Change(track, event, span[0], span[1], shift.before, shift.after))
            track.changes.append(event.changes[-1])
    for track in tracks:
        track.changes.sort(key=lambda change: (change.night, change.is_drift))
    explained = {one for event in events if not event.is_drift for one in event.set_up}
    idle = {one.night for one in changed if one not in explained}
    events += [Event(timeline, night, night, night, False) for night in idle]
    events.sort(key=lambda event: event.night)
    return History(
        timeline, tracks, [one for one in events if one.changes], [one for one in events if not one.changes]
    )


def _tracks(timeline: Timeline, metrics: Sequence[str]) -> Iterator[Track]:
    """In the order of the latest plan, with the points of a benchmark together for each metric."""
    by_name: dict[tuple[str, object], dict[int, Point]] = defaultdict(dict)
    fullest = max(reversed(range(len(timeline.points))), key=lambda night: len(timeline.points[night]))
    for night in (fullest, *range(len(timeline.points))):
        for point in timeline.points[night]:
            by_name[point.name, point.axes.get("device")][night] = point
    groups: dict[str, dict[str, list[Track]]] = defaultdict(lambda: defaultdict(list))
    for points in by_name.values():
        measured = {night: points[night] for night in sorted(points) if points[night].status == "ok"}
        known = dict.fromkeys(metric for point in measured.values() for metric in point.metrics)
        benchmark = next(iter(points.values())).benchmark
        for metric in (one for one in metrics or _usual_metrics(benchmark, list(known)) if one in known):
            nights = [night for night, point in measured.items() if metric in point.metrics]
            values = [measured[night].metrics[metric].value for night in nights]
            groups[benchmark][metric].append(Track(timeline, metric, points, nights, values))
    return (track for by_metric in groups.values() for tracks in by_metric.values() for track in tracks)


def _usual_metrics(benchmark: str, known: Sequence[str]) -> Sequence[str]:
    """A point's rate and its throughput are in proportion, so the one in its own figure stands for both."""
    own = [chart.metric for chart in NATURAL_CHARTS.get(benchmark, [])]
    rate = [metric for metric in (*own, RATE, THROUGHPUT) if metric in (RATE, THROUGHPUT) and metric in known]
    usual = (*rate[:1], "slowest_flow_bits_per_second", LATENCY, "latency_mean_ns", TAIL_LATENCY)
    return [metric for metric in usual if metric in known] or known


def _probes(timeline: Timeline) -> Iterator[tuple[Track, int]]:
    times = [run.set_up.host_probe_ns for run in timeline.runs]
    for rank in range(max(map(len, times))):
        nights = [night for night, own in enumerate(times) if rank < len(own) and own[rank]]
        yield Track(timeline, "host_probe_ns", {}, nights, [times[night][rank] for night in nights]), rank


def _settled(track: Track, shift: Shift, eventful: set[int]) -> Shift:
    """Noise can blur a step into a short drift. It is a step if something else happened just then."""
    step = shift.as_step
    return step if step and any(track.nights[index] in eventful for index in step.costs) else shift


def _steps(
    timeline: Timeline, steps: Sequence[tuple[Track, Shift]], set_up_nights: set[int]
) -> Iterator[tuple[Event, list[tuple[Track, Shift]]]]:
    """Dates steps together: the night that suits most of them takes all that may have fallen on it."""
    waiting = [
        (
            track,
            shift,
            {
                night: cost
                for index, cost in shift.costs.items()
                # A step may have come on any night on which the point was not measured.
                for night in range(track.nights[index - 1] + 1, track.nights[index] + 1)
            },
        )
        for track, shift in steps
    ]
    while waiting:
        support: dict[int, float] = defaultdict(float)
        for _, _, costs in waiting:
            for night, cost in costs.items():
                support[night] += PLAUSIBLE - cost
        best = max(
            support, key=lambda at: (support[at] + _BONUS_OF_A_SET_UP_CHANGE * (at in set_up_nights), at)
        )
        # One track's two steps never fall on the same night.
        members = list({one[0]: one for one in waiting if best in one[2]}.values())
        waiting = [one for one in waiting if not any(one is member for member in members)]
        totals = {
            night: sum(costs.get(night, math.inf) for _, _, costs in members) for night in members[0][2]
        }
        likely = [night for night, total in totals.items() if total < totals[best] + PLAUSIBLE]
        yield Event(timeline, best, min(likely), max(likely), False), [one[:2] for one in members]


def _drifts(
    timeline: Timeline, drifts: Sequence[tuple[Track, Shift]]
) -> Iterator[tuple[Event, list[tuple[Track, Shift]]]]:
    """Drifts that share most of their nights are one event."""
    waiting = [(track.nights[shift.start], track.nights[shift.end], track, shift) for track, shift in drifts]
    waiting.sort(key=lambda one: one[0] - one[1])
    while waiting:
        start, end = waiting[0][:2]
        is_member = [2 * (min(end, one[1]) - max(start, one[0])) >= end - start for one in waiting]
        members = [one for at, one in enumerate(waiting) if is_member[at]]
        waiting = [one for at, one in enumerate(waiting) if not is_member[at]]
        first = statistics.median_low(one[0] for one in members)
        last = statistics.median_low(one[1] for one in members)
        yield Event(timeline, first, first, last, True), [one[2:] for one in members]
