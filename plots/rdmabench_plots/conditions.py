"""Picks points by the values of their axes: `--where`."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .errors import PlotError
from .model import AxisValue, Point, Run
from .wording import listing

_CONDITION = re.compile(r"\s*([A-Za-z_][\w-]*)\s*(<=|>=|!=|==|=|:|<|>)\s*(\S.*?)\s*", re.DOTALL)
_AMOUNT = re.compile(r"(\d+\.?\d*(?:e[+-]?\d+)?)\s*(\S*)")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BINARY = {
    prefix + suffix: 1024.0**power
    for power, prefix in enumerate(("", "k", "m", "g", "t"))
    for suffix in ("", "b", "ib")
}
_DECIMAL = {
    prefix + suffix: 1000.0**power
    for power, prefix in enumerate(("", "k", "m", "g"))
    for suffix in ("", "ops", "ops/s")
}
_TIMES = {"": 1.0, "ns": 1.0, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
RUN_AXES = ("label", "date", "firmware", "host", "device")
_DAY = re.compile(r"\d{4}(-\d\d){0,2}")
_SWITCHES = {"true": "on", "false": "off"}


@dataclass(frozen=True)
class Condition:
    axis: str
    relation: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.axis}{self.relation}{','.join(self.values)}"


def axis_name(text: str) -> str:
    """Flags spell an axis with dashes, and results with underscores."""
    return text.strip().replace("-", "_")


def parse_conditions(text: str) -> list[Condition]:
    """For example: op=write,read,size<=4K. A comma starts a further value, or a further condition."""
    conditions: list[Condition] = []
    for part in text.split(","):
        if match := _CONDITION.fullmatch(part):
            relation = "=" if match[2] in ("==", ":") else match[2]
            conditions.append(Condition(axis_name(match[1]), relation, (match[3],)))
        elif conditions and part.strip() and conditions[-1].relation not in _ORDERINGS:
            last = conditions.pop()
            conditions.append(Condition(last.axis, last.relation, (*last.values, part.strip())))
        else:
            raise PlotError(
                f"--where '{text}' is not a condition. Write one like op=write,read or 'size<=4K'."
            )
    return conditions


def select(points: Sequence[Point], conditions: Sequence[Condition]) -> list[Point]:
    """The points that meet every condition. It is an error if none does."""
    chosen = list(points)
    for condition in conditions:
        readings = [_readings(point, condition.axis) for point in chosen]
        present = {value for values in readings for value in values}
        if chosen and not present:
            known = {axis for point in chosen for axis in point.axes} | {"benchmark", "label"}
            raise PlotError(f"--where {condition}: no point has such an axis. Choose from {listing(known)}.")
        passing = {value for value in present if _matches(condition, value)}
        chosen = [
            point
            for point, values in zip(chosen, readings)
            if passing.isdisjoint(values) == (condition.relation == "!=")
        ]
        if present and not chosen:
            raise PlotError(f"--where {condition} leaves no point. {condition.axis} is {listing(present)}.")
    return chosen


def _readings(point: Point, axis: str) -> list[AxisValue]:
    """What was asked for and, where that was a word such as `max` or nothing, the value in force."""
    asked = point.axes.get(axis)
    if axis == "benchmark":
        return [point.benchmark]
    if axis in RUN_AXES and asked is None:
        return list(_readings_of_run(point.run, axis))
    in_force = point.params.get(axis) if asked is None or isinstance(asked, str) else None
    return [value for value in (asked, in_force) if value is not None]


def _readings_of_run(run: Run, axis: str) -> list[str]:
    if axis == "label":
        return [run.label, run.set_up.label or run.label]
    if axis == "date":
        return [run.set_up.date.date().isoformat()] if run.set_up.date else []
    return run.set_up.values_of(axis)


def _matches(condition: Condition, value: AxisValue) -> bool:
    if condition.axis == "date":
        if not all(map(_DAY.fullmatch, condition.values)):
            raise PlotError(f"--where {condition}: that is not a date. Write one like 2026-03-14 or 2026-03.")
        holds = _ORDERINGS.get(condition.relation, operator.eq)
        return any(holds(str(value)[: len(text)], text) for text in condition.values)
    if condition.relation in _ORDERINGS:
        bound = _amount(condition.axis, condition.values[0])
        if bound is None:
            raise PlotError(
                f"--where {condition}: that is not a number. Write one like 64, 4K, 10us or 2Mops."
            )
        return not isinstance(value, str) and bool(_ORDERINGS[condition.relation](value, bound))
    if isinstance(value, str):
        return any(value.lower() in (text.lower(), _SWITCHES.get(text.lower())) for text in condition.values)
    return any(value == _amount(condition.axis, text) for text in condition.values)


def _amount(axis: str, text: str) -> float | None:
    """As on the command line of `run`: sizes and counts are binary, and rates decimal."""
    units = _TIMES if axis.endswith("_ns") else _DECIMAL if axis == "rate" else _BINARY
    match = _AMOUNT.fullmatch(text.lower())
    return round(float(match[1]) * units[match[2]], 6) if match and match[2] in units else None
