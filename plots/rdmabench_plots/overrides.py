"""What a user asks of a figure's words and axes, in place of what it would have."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .errors import PlotError
from .wording import UNIT_STEPS, listing

SCALES = ("linear", "log")
_AMOUNT = re.compile(r"(\d+\.?\d*(?:[eE][+-]?\d+)?)\s*(.*)")
# Each spelling's base unit and size. A plain number has the base unit "".
_UNITS = {
    **{
        spelling.lower(): (base, 1000.0**step)
        for base, units in UNIT_STEPS.items()
        for step, unit in enumerate(units)
        for spelling in (
            unit,
            unit.replace("µ", "u"),
            unit.replace("b/s", "bps"),
            unit.replace("ops/s", "ops"),
        )
    },
    **{prefix: ("", 1024.0**power) for power, prefix in enumerate(("", "k", "m", "g"))},
    **{f"{prefix}ib": ("bytes", 1024.0**power) for power, prefix in enumerate("kmg", start=1)},
    "%": ("", 0.01),
}
_BYTE_RATE = re.compile(r"([kKmMgGtT]?)(i?)B(?:/[sS]|ps)")


def unit_named(spelling: str) -> tuple[str, float] | None:
    """Its base unit and size. Case matters only in a rate's B, which means bytes."""
    if not (rate := _BYTE_RATE.fullmatch(spelling)):
        return _UNITS.get(spelling.lower())
    power = " kmgt".index(rate[1].lower() or " ")
    return "bits_per_second", 8 * (1024.0 if rate[2] else 1000.0) ** power


class Limits(NamedTuple):
    """In base units. They are for the axes that have the base unit `unit`, or for any if that is None."""

    low: float | None
    high: float | None
    unit: str | None = None

    def suit(self, unit: str) -> bool:
        return self.unit in (None, unit) or (self.unit, unit) == ("", "bytes")


def _amount(text: str) -> tuple[float, str] | None:
    match = _AMOUNT.fullmatch(text)
    if not match or not (unit := unit_named(match[2])):
        return None
    return float(match[1]) * unit[1], unit[0]


def parse_limits(text: str) -> Limits:
    """For example: 1us..20us, 64..4K, or ..100Gb/s."""
    ends = [end.strip() for end in re.split(r"\.\.|,", text)]
    amounts = [_amount(end) for end in ends]
    if len(ends) != 2 or any(end and not amount for end, amount in zip(ends, amounts)):
        raise PlotError(
            f"{text!r} is not a range. Write one like 1us..20us, 64..4K, 0..100Gb/s, ..50Mops or 90%..100%."
        )
    low, high = (amount[0] if amount else None for amount in amounts)
    # Zero needs no unit.
    units = {unit for value, unit in filter(None, amounts) if unit or value}
    if len(units) > 1 and units != {"", "bytes"}:
        raise PlotError(f"the ends of {text!r} differ in unit. Give each its unit, as in 500ns..20us.")
    return Limits(low, high, max(units, default=None))


@dataclass(frozen=True)
class AxisOverrides:
    label: str | None = None
    limits: Limits | None = None
    scale: str | None = None

    def __post_init__(self) -> None:
        if self.scale not in (None, *SCALES):
            raise PlotError(f"there is no scale {self.scale!r}. Choose from {', '.join(SCALES)}.")
        if self.limits is None:
            return
        low, high, _ = self.limits
        ends = [end for end in (low, high) if end is not None]
        if (
            not ends
            or not all(0 <= end < 1e18 for end in ends)
            or (low or 0) >= (math.inf if high is None else high)
        ):
            raise PlotError(
                "limits run from a lower to a higher value, each from 0 to 1e18. One may be left out."
            )
        if self.scale == "log" and low == 0:
            raise PlotError("a log scale cannot start at 0. Give a higher limit, or leave the lower one out.")


@dataclass(frozen=True)
class Overrides:
    title: str | None = None
    x: AxisOverrides = AxisOverrides()
    y: AxisOverrides = AxisOverrides()
    renames: Mapping[str, str] = field(default_factory=dict)
    footer: bool = True
    # The figures fill these in as they are drawn, so that a wish that none could meet is reported.
    met: set[str] = field(default_factory=set, compare=False)
    names: set[str] = field(default_factory=set, compare=False)

    def renamed(self, label: str) -> str:
        """A name is a whole label or a part of one: "before: WRITE, RC" has three."""
        self.names.update(filter(None, re.split(r"[:,] ", label.split(" (")[0])))
        if not self.renames:
            return label
        olds = sorted(self.renames, key=len, reverse=True)

        def new_name(match: re.Match[str]) -> str:
            old = olds[(match.lastindex or 1) - 1]
            self.met.add(f"rename {old}")
            return self.renames[old]

        any_old = "|".join(f"({re.escape(old)})" for old in olds)
        return re.sub(rf"(?:^|(?<=[:,] ))(?:{any_old})(?=$|[:,] | \()", new_name, label, flags=re.IGNORECASE)

    def unmet(self) -> list[str]:
        """For each wish that no figure has met so far, the cause and the remedy."""
        causes = [
            f"no series or panel is called {old!r}, so it cannot be renamed. "
            + (f"The names are {listing(self.names)}." if self.names else "No figure has a legend.")
            for old in self.renames
            if f"rename {old}" not in self.met
        ]
        for name, wishes in (("x", self.x), ("y", self.y)):
            if wishes.limits is not None and f"{name}lim" not in self.met:
                causes.append(
                    f"{name}lim suits no figure. It needs an axis of numbers, and that axis's unit, "
                    "as in 1us..20us, 0..100Gb/s, 0..50Mops or 64..4K."
                )
            if wishes.label is not None and f"{name}label" not in self.met:
                causes.append(
                    f"{name}label suits no figure. If it names a unit, an axis must have that kind."
                )
            if wishes.scale is not None and f"{name}scale" not in self.met:
                causes.append(f"{name}scale suits no figure. It needs an axis of numbers, not of names.")
        return causes
