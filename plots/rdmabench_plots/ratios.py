"""Divides the points of some files by the same points of another."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .errors import PlotError
from .grouping import runs_of
from .model import Estimate, Point, Run


def find_run(points: Sequence[Point], wanted: str) -> Run:
    """The file with this label, or else with this path."""
    runs = runs_of(points)
    found = [run for run in runs if run.label == wanted] or [
        run
        for run in runs
        if Path(run.file).resolve() == Path(wanted).resolve() or Path(run.file).stem == wanted
    ]
    if len(found) != 1:
        choices = ", ".join(f"'{run.label}' ({run.file})" for run in runs)
        raise PlotError(
            f"--ratio-to '{wanted}' names {'several' if found else 'none'} of the results that have points. "
            f"Give the label or the path of one: {choices}."
        )
    if len(runs) == 1:
        raise PlotError(f"--ratio-to needs a second result with points, to divide by '{wanted}'. Add one.")
    return found[0]


def ratios_to(baseline: Sequence[Point], others: Sequence[Point], metrics: Sequence[str]) -> list[Point]:
    """Each of `others` that has a match, with `metrics` as ratios. The first metric must have one."""
    matches = {(point.name, point.latency_kind): point for point in baseline}
    divided = []
    for point in others:
        if (match := matches.get((point.name, point.latency_kind))) is None:
            continue
        ratios = {
            metric: _ratio(point.metrics[metric], match.metrics[metric])
            for metric in metrics
            if metric in point.metrics and metric in match.metrics and match.metrics[metric].value > 0
        }
        if metrics[0] in ratios:
            untouched = {name: value for name, value in point.metrics.items() if name not in metrics}
            divided.append(replace(point, metrics=untouched | ratios))
    return divided


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """The runs are independent, so to first order their errors add in quadrature."""
    value = top.value / bottom.value
    if top.low is None or top.high is None or bottom.low is None or bottom.high is None:
        return Estimate(value, None, None)
    down = math.hypot(top.value - top.low, value * (bottom.high - bottom.value)) / bottom.value
    up = math.hypot(top.high - top.value, value * (bottom.value - bottom.low)) / bottom.value
    return Estimate(value, max(value - down, 0), value + up)
