"""Turns each point of a mixed workload into one for each of its classes."""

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
    return chart, [one for point in points for one in _classes(point)]


def _classes(point: Point) -> list[Point]:
    """The whole comes last, and stands alone where there is nothing to tell apart."""
    keys = takewhile(point.params.__contains__, (f"class{number}" for number in count(1)))
    parts: dict[str, Point] = {}
    for key in keys:
        prefix, title = f"{key}_", str(point.params[key])
        metrics = {
            name.removeprefix(prefix): value for name, value in point.metrics.items() if name.startswith(prefix)
        }
        title = f"{title} ({key})" if title in (*parts, ALL) else title
        if metrics:
            parts[title] = replace(point, name=f"{point.name}/{CLASS}:{title}", metrics=metrics)
    parts = parts | {ALL: point} if len(parts) != 1 else parts
    return [replace(part, axes={**point.axes, CLASS: title}) for title, part in parts.items()]
