"""Decides whether results are drawn as a history, and turns them into one for each testbed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ..choices import Choice
from ..conditions import RUN_AXES, Condition, select
from ..errors import PlotError
from ..model import Point, Run
from ..wording import listing
from .testbeds import days_of, testbeds_of
from .timeline import Timeline
from .tracks import History, history_of

DATE, FIRMWARE, LABEL, HOST = "date", "firmware", "label", "host"
HISTORY_AXES = (DATE, FIRMWARE, LABEL)
# Fewer results than this are overlaid, unless they fill a folder over several days.
_MANY = 10
_DAYS_IN_A_FOLDER = 3

Results = Mapping[Run, Sequence[Point]]


def history_axis(results: Results, choice: Choice, has_folder: bool) -> str | None:
    """What a history of these results is drawn against, or None if they are not to be drawn as one."""
    if choice.x in HISTORY_AXES:
        return choice.x
    if choice.x or choice.kind not in (None, "line") or choice.ratio_to is not None:
        return None
    repeats: dict[str, list[Run]] = defaultdict(list)
    for run, points in results.items():
        if run.set_up.date and not run.is_scan:
            for name in dict.fromkeys(point.name for point in points if point.status == "ok"):
                repeats[name].append(run)
    most: list[Run] = max(repeats.values(), key=len, default=[])
    for testbed in testbeds_of(sorted(most, key=_in_order), idle=()):
        days = len(days_of(testbed.runs))
        if days >= _MANY or (has_folder and (days >= _DAYS_IN_A_FOLDER or len(testbed.runs) >= _MANY)):
            return DATE
    return None


def narrowed_results(results: Results, conditions: Sequence[Condition]) -> Results:
    """A run without points is a night on which nothing was measured, unless other runs were asked for."""
    keeps_empty = not any(condition.axis in RUN_AXES for condition in conditions)
    chosen: dict[Run, list[Point]] = {run: [] for run, own in results.items() if keeps_empty and not own}
    for point in select([point for points in results.values() for point in points], conditions):
        chosen.setdefault(point.run, []).append(point)
    return chosen


def histories_of(results: Results, choice: Choice, notes: list[str]) -> list[History]:
    """`choice.x` is one of the HISTORY_AXES. Adds to `notes` what it leaves out."""
    _check(results, choice)
    groups: dict[tuple[tuple[str, str], ...], list[Run]] = defaultdict(list)
    for run in sorted(_usable(results, choice, notes), key=_in_order):
        apart = (axis for axis in choice.groups if axis in (FIRMWARE, LABEL))
        groups[tuple((axis, category_of(run, axis)) for axis in apart)].append(run)
    idle = {run for run, points in results.items() if not any(point.status == "ok" for point in points)}
    timelines = [
        Timeline(testbed, [results[run] for run in testbed.runs], settings)
        for settings, runs in groups.items()
        for testbed in testbeds_of(runs, idle)
    ]
    if choice.x == DATE and any(len(one.runs) > 1 for one in timelines):
        timelines = [one for one in timelines if len(one.runs) > 1]
    drawn = {run for timeline in timelines for run in timeline.runs}
    if alone := [run for runs in groups.values() for run in runs if run not in drawn]:
        notes.append(
            f"Left out of the history, as the only result of their hosts and ports: {_files(alone)}."
        )
    histories = [history for one in timelines if (history := history_of(one, choice.y)).tracks]
    if not histories:
        raise PlotError(
            "nothing to draw: no point was measured. The results' `reason` and `stopped` fields say why; "
            "put that right and measure again."
        )
    return sorted(histories, key=lambda history: -len(history.timeline.runs))


def category_of(run: Run, axis: str) -> str:
    if axis == FIRMWARE:
        return " / ".join(run.set_up.values_of(FIRMWARE)) or "not recorded"
    # An undated result without a label can go only by its file, as it does in an overlay.
    return run.set_up.label or ("no label" if run.set_up.date else run.label)


def _in_order(run: Run) -> datetime:
    return run.set_up.date or datetime.max


def _check(results: Results, choice: Choice) -> None:
    if choice.kind not in (None, "line") or choice.ratio_to is not None:
        raise PlotError(f"--x {choice.x} draws every night as it is. Leave out --kind and --ratio-to.")
    if choice.x in choice.groups:
        raise PlotError(f"{choice.x} is given twice among --x, --series and --facet. Give it one place.")
    points = [point for own in results.values() for point in own]
    if choice.y and (known := {name for point in points if point.status == "ok" for name in point.metrics}):
        for metric in (metric for metric in choice.y if metric not in known):
            raise PlotError(f"no point has a value for {metric}. For --y, they have {listing(known)}.")
    if choice.groups:
        axes = {"benchmark", HOST, FIRMWARE, LABEL, *(axis for point in points for axis in point.axes)}
        for axis in (axis for axis in choice.groups if axis not in axes):
            raise PlotError(f"no point has the axis {axis}. They have {listing(axes)}.")


def _usable(results: Results, choice: Choice, notes: list[str]) -> list[Run]:
    runs = [run for run in results if not run.is_scan]
    if not runs:
        raise PlotError(
            "a fleet scan has no history, since its rounds have different pairs. Pair two scans by node with "
            "`rdmabench compare BEFORE AFTER --json FILE`, and plot that file."
        )
    if scans := [run for run in results if run.is_scan]:
        notes.append(f"Left out of the history, as fleet scans: {_files(scans)}.")
    if copies := set(_copies(runs, results)):
        notes.append(f"Left out of the history, as copies of other results: {_files(list(copies))}.")
    runs = [run for run in runs if run not in copies]
    if named := [run for run in runs if run.set_up.date and run.set_up.is_dated_by_name]:
        notes.append(f"Dated by their names or labels, since they record no start: {_files(named)}.")
    undated = [run for run in runs if run.set_up.date is None]
    if choice.x != DATE or not undated:
        return runs
    remedy = "Put the day in the file's name, as in 2026-03-14.json, or use --x label."
    if len(undated) == len(runs):
        raise PlotError(f"no result has a date. {remedy}")
    notes.append(f"Left out of the history, as they have no date: {_files(undated)}. {remedy}")
    return [run for run in runs if run.set_up.date]


def _copies(runs: Sequence[Run], results: Results) -> Iterator[Run]:
    """Such as latest.json, which would count one night twice."""
    seen: dict[tuple[object, ...], list[Run]] = defaultdict(list)
    for run in runs:
        earlier = seen[run.set_up.launch_id, run.set_up.date, run.set_up.ends]
        if run.set_up.date and any(
            one.set_up == run.set_up and [replace(point, run=run) for point in results[one]] == results[run]
            for one in earlier
        ):
            yield run
        else:
            earlier.append(run)


def _files(runs: Sequence[Run]) -> str:
    return listing(Path(run.file).name for run in runs)
