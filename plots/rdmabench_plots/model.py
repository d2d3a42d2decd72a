"""A result file, as far as figures need it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Union

AxisValue = Union[int, float, str]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None

    @property
    def margin(self) -> float | None:
        """The distance to the further end of the interval."""
        if self.low is None or self.high is None:
            return None
        return max(self.high - self.value, self.value - self.low)


class Bucket(NamedTuple):
    lowest_ns: float
    highest_ns: float
    samples: int


@dataclass(frozen=True)
class Interval:
    """One stretch of a long measurement."""

    start_seconds: float
    seconds: float
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class Device:
    name: str
    host: str
    kind: str
    profile: str | None = None


@dataclass(frozen=True)
class Flow:
    """`sender` and `receiver` are ranks. A flow with a role is no part of its point's total."""

    sender: int
    receiver: int
    source: Device
    target: Device
    metrics: Mapping[str, Estimate]
    role: str | None = None
    latency_kind: str | None = None  # of a flow that a suite set beside the measured ones


class End(NamedTuple):
    host: str
    port: str
    kind: str


class Fact(NamedTuple):
    """Something about a set-up, such as the firmware at rank 0."""

    what: str
    where: str


@dataclass(frozen=True)
class SetUp:
    """When and on what a run was measured. `date` is in UTC, and `label` is as the user gave it."""

    date: datetime | None = None
    is_dated_by_name: bool = False
    label: str = ""
    launch_id: str = ""
    ends: tuple[End, ...] = ()
    facts: Mapping[Fact, str] = field(default_factory=dict)
    # For each rank, how long a fixed piece of work took its host, or 0.
    host_probe_ns: tuple[float, ...] = ()

    def values_of(self, what: str) -> list[str]:
        """Each once, in the order of the ranks."""
        return list(dict.fromkeys(value for fact, value in self.facts.items() if fact.what == what))


@dataclass(frozen=True, eq=False)
class Run:
    """What the points of one file share."""

    label: str
    complete: bool
    stopped: str | None
    max_inline: Mapping[str, int]
    file: str = ""
    imported_from: str | None = None
    set_up: SetUp = field(default_factory=SetUp)
    is_scan: bool = False
    # If its points lack their histograms, repetitions and intervals: the file that has them.
    abridged_from: Path | None = None


@dataclass(frozen=True)
class Point:
    run: Run
    benchmark: str
    status: str
    axes: Mapping[str, AxisValue]
    params: Mapping[str, AxisValue]
    metrics: Mapping[str, Estimate]
    latency_kind: str | None
    histogram: tuple[Bucket, ...]
    loopback: bool
    sources: tuple[Device, ...]
    targets: tuple[Device, ...]
    name: str = ""
    reason: str | None = None
    path: str | None = None
    saturated: bool = False
    repetitions: tuple[Mapping[str, float], ...] = ()
    intervals: tuple[Interval, ...] = ()
    flows: tuple[Flow, ...] = ()
    placement: tuple[tuple[Fact, str], ...] = ()
    # In the matrix of shares: its figure stands in for one that the run withheld.
    is_withheld: bool = False
