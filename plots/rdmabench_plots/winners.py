"""Which rival has the lowest value in each cell of a map."""

from __future__ import annotations

from dataclasses import dataclass

from .charts import Chart
from .grouping import Panel, group_by
from .model import Point


@dataclass(frozen=True)
class Contest:
    winner: Point
    # How much longer the runner-up takes, as a share of the winner's time.
    lead: float | None
    # Whether their intervals overlap, so that another run might reverse them.
    is_close: bool


def contests(panel: Panel, chart: Chart) -> list[Contest]:
    cells = group_by(panel.points, [chart.x or "", chart.rows or ""])
    return [_contest(rivals, chart.metric) for _, rivals in cells]


def _contest(rivals: list[Point], metric: str) -> Contest:
    winner, *others = sorted(rivals, key=lambda point: point.metrics[metric].value)
    if not others:
        return Contest(winner, None, is_close=False)
    best, second = winner.metrics[metric], others[0].metrics[metric]
    worst_of_best = best.value if best.high is None else best.high
    best_of_second = second.value if second.low is None else second.low
    lead = second.value / best.value - 1 if best.value else None
    return Contest(winner, lead, is_close=worst_of_best >= best_of_second)
