"""A result file, as far as figures need it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

AxisValue = int | float | str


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


@dataclass(frozen=True, eq=False)
class Run:
    """What the points of one file share."""

    label: str
    complete: bool
    stopped: str | None
    max_inline: Mapping[str, int]
    file: str = ""
    imported_from: str | None = None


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
