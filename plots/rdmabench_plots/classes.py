"""Turns each point of a mixed workload into one for each of its classes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile

from .charts import CLASS, Chart, Kind
from .grouping import choose_x, values_of, with_every_axis
from .model import Point

ALL = "all"


def by_class(chart: Chart, points: Sequence[Point]) -> tuple[Chart, list[Point]]:
    """Bars of the classes, or where a number is swept, a line for each class and a panel for each mix."""
    measured = with_every_axis([point for point in points if point.status == "ok"])
    x = choose_x(measured, "rate") if measured else None
    values = values_of(measured, x) if x else []
    if sum(not isinstance(value, str) for value in values) > 1:
        chart = replace(chart, x=x, kind=Kind.LINES, facets=("mix", "sizes", "sequence"))
    if any("class1" in point.params for point in measured):
        return chart, [one for point in points for one in _classes(point)]
    # Each is one bar, which the legend names.
    blank = {CLASS: ""} if chart.kind is Kind.BARS else {}
    return chart, [replace(point, axes={**point.axes, **blank}) for point in points]


def _classes(point: Point) -> list[Point]:
    """Each class and the whole, unless one class is the whole."""
    keys = takewhile(point.params.__contains__, (f"class{number}" for number in count(1)))
    parts: dict[str, Point] = {}
    for key in keys:
        # A range of sizes starts where the one before it ends, and a tick has little room.
        prefix, title = f"{key}_", re.sub(r"(over \S+ \S+ )?up to", "≤", str(point.params[key]))
        metrics = {
            name.removeprefix(prefix): value
            for name, value in point.metrics.items()
            if name.startswith(prefix)
        }
        title = f"{title} ({key})" if title in (*parts, ALL) else title
        if metrics:
            parts[title] = replace(point, name=f"{point.name}/{CLASS}:{title}", metrics=metrics)
    parts = parts | {ALL: point} if len(parts) != 1 else parts
    return [replace(part, axes={**point.axes, CLASS: title}) for title, part in parts.items()]
