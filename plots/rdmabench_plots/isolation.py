"""The matrix of what each victim keeps beside each neighbour, whatever their benchmarks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .charts import KEPT, Chart, Kind
from .model import Point, Run
from .subjects import Subject, arrange
from .wording import printable, settings_text, share_text

_RAW = "raw_kept_ratio"
_CHART = Chart(
    "isolation", "The share that each victim keeps", KEPT, "victim", kind=Kind.HEAT_MAP, rows="neighbour"
)
_WITHHELD = "says nothing of the NIC: threads shared CPUs, or the neighbour did not run throughout."


def share_matrix(
    points: Sequence[Point], most_series: tuple[int, int], ratio_to: Run | None
) -> list[Subject]:
    """Nothing unless a suite had its points measured alone too."""
    pairs = [point for point in points if "with" in point.axes and point.params.get("also_alone") == "on"]
    numbers = {victim: number for number, victim in enumerate(dict.fromkeys(map(_victim, pairs)), start=1)}
    cells = [
        replace(point, axes={"victim": numbers[_victim(point)], "neighbour": point.axes["with"]})
        for point in pairs
    ]
    if ratio_to is None:
        cells = [_with_raw_share(cell) for cell in cells]
    chart = _CHART if ratio_to is None else replace(_CHART, name=f"{_CHART.name}-ratio")
    if (subject := arrange(chart, cells, most_series, ratio_to)) is None:
        return []
    key = [printable(f"Victim {number}: {victim}.") for victim, number in numbers.items()]
    if withheld := [cell for cell in cells if cell.is_withheld]:
        # A lone share is drawn as a bar, which has no brackets.
        lone = f"This share ({share_text(withheld[0].metrics[KEPT].value)})"
        key.append(f"{'A share in brackets' if subject.chart.kind.is_map else lone} {_WITHHELD}")
    return [replace(subject, key=key)]


def _victim(point: Point) -> str:
    settings = settings_text(setting for setting in point.axes.items() if setting[0] != "with")
    return f"{point.benchmark}, {settings}"


def _with_raw_share(point: Point) -> Point:
    if KEPT in point.metrics or _RAW not in point.metrics:
        return point
    return replace(point, metrics={KEPT: point.metrics[_RAW]}, is_withheld=True)
