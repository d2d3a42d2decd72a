"""The command line of `rdmabench plot`."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .captions import left_out_text, partial_runs
from .changes import draw_comparison
from .choices import Choice, subjects_for
from .comparison import Comparison, comparison_of, is_comparison
from .conditions import parse_conditions, select
from .errors import NothingMeasuredError, PlotError
from .figures import MOST_PANELS, Names, Sheet, draw_sheets
from .flags import PROGRAM, parser
from .fleet.figures import draw_scans
from .fleet.reading import narrowed, scan_of
from .fleet.scan import Scan
from .folders import read_files, whole_points
from .history.choosing import Results, histories_of, history_axis, narrowed_results
from .history.figures import draw_histories, most_telling
from .history.tracks import History, Track
from .looks import Look
from .model import Point
from .node.heat_maps import draw_checks
from .node.reading import Check, check_of, is_check
from .output import TABLE_FORMATS, files_of, replace_file
from .reading import Json, results_of
from .search.figures import draw_searches
from .search.reading import Search, is_search, search_of
from .user_files import print_line
from .wording import printable


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_intermixed_args(arguments)
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            _plot(options, notes)
    except PlotError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    for note in dict.fromkeys([*notes, *(_warning_text(str(warning.message)) for warning in caught)]):
        _say(f"note: {note}")
    return 0


def _say(message: str) -> None:
    for line in message.split("\n"):
        print_line(f"{PROGRAM}: {printable(line)}", sys.stderr)


def _warning_text(message: str) -> str:
    if message.startswith("Glyph "):
        return "the figures' fonts lack a character of a label, and show a box. The CSV has the text."
    return message


def _plot(options: argparse.Namespace, notes: list[str]) -> None:
    look = _look(options)
    formats = options.format or (["pdf"] if look.paper else ["png"])
    tables = options.tables or (TABLE_FORMATS if look.paper else ())
    for sheet in sheets_for(options, notes):
        for name, content in files_of(sheet, look, formats, tables):
            replace_file(options.output / name, content, options.results)
            print_line(printable(str(options.output / name)), sys.stdout)


def _look(options: argparse.Namespace) -> Look:
    return Look(paper=options.style == "paper", width=options.width)


def sheets_for(options: argparse.Namespace, notes: list[str]) -> Iterator[Sheet]:
    """Every mistake in the inputs or the flags is found before the first sheet."""
    choice = Choice(options.kind, options.x, options.y or (), options.series, options.facet, options.ratio_to)
    conditions = [condition for text in options.where for condition in parse_conditions(text)]
    files = read_files(options.results, notes)
    results = [(path, document) for path, document in files if not is_comparison(document)]
    comparisons = [_with_rows(path, comparison_of(path, one)) for path, one in files if is_comparison(one)]
    if not results and (choice != Choice() or conditions):
        raise PlotError(
            "a comparison has one figure, and takes no --kind, --x, --y, --series, --facet, --where or "
            "--ratio-to. Leave them out, or give the result files instead."
        )
    look, names = _look(options), Names(options.name)
    runs = dict(results_of([path for path, _ in results], [document for _, document in results]))
    if x := history_axis(runs, choice, any(path.is_dir() for path in options.results)):
        choice = replace(choice, x=x)
        histories = histories_of(narrowed_results(runs, conditions), choice, notes)
        tracks = _tracks_to_draw(histories, notes, options.all_pages)
        yield from (sheet for sheet, _ in draw_histories(histories, choice, look, names, tracks))
    elif results:
        points, scans = _points_and_scans(results, runs, notes)
        points = select(points, conditions)
        scans = _scans_to_draw(scans, points, choice)
        # With a choice of the user's own, the points of a check or a search are drawn like any others.
        is_chosen = choice != Choice() or bool(conditions)
        checks = [] if is_chosen else _checks(results, runs)
        searches = [] if is_chosen else _searches(results, runs)
        in_scans = {point.run for scan in scans for point in scan.points}
        in_scans |= {point.run for check in checks for point in check.points}
        in_scans |= {point.run for search in searches for point in search.points}
        try:
            others = [point for point in points if point.run not in in_scans]
            subjects, unsuited = subjects_for(others, choice, look.most_series)
        except NothingMeasuredError as error:
            if not scans and not checks and not any(search.judged for search in searches):
                where = ", ".join(str(path) for path, _ in results)
                raise PlotError(f"nothing to draw in {where}: {error}") from error
            subjects, unsuited = [], []
        # A search's figures show its failed points.
        searched = {point.run for search in searches for point in search.points}
        swept = [point for point in points if point.run not in searched]
        notes += [*partial_runs(points), *_omissions(swept), *unsuited]
        yield from (sheet for sheet, _ in draw_scans(scans, look, names))
        yield from (sheet for sheet, _ in draw_checks(checks, look, names))
        yield from (sheet for sheet, _ in draw_searches(searches, look, names))
        yield from draw_sheets(subjects, look, names, notes, options.all_pages)
    for comparison in comparisons:
        yield from draw_comparison(comparison, look, names, notes, options.all_pages)


def _scans_to_draw(scans: Sequence[Scan], chosen: Sequence[Point], choice: Choice) -> list[Scan]:
    """A figure of the user's own choice shows a scan's rounds, like any other points."""
    scans = [some for scan in scans if (some := narrowed(scan, chosen)).readings]
    if scans and choice.ratio_to is not None:
        raise PlotError(
            "--ratio-to cannot divide scans, whose rounds have different pairs. Pair them by node with "
            "`rdmabench compare BEFORE AFTER --json FILE`, and plot that file."
        )
    return [] if choice.is_custom else list(scans)


def _checks(results: Sequence[tuple[Path, Json]], runs: Results) -> list[Check]:
    checks = [
        check_of(path, document, run.label, points)
        for (path, document), (run, points) in zip(results, runs.items())
        if is_check(document)
    ]
    return [check for check in checks if check.paths]


def _searches(results: Sequence[tuple[Path, Json]], runs: Results) -> list[Search]:
    return [
        search_of(path, document, run.label, points)
        for (path, document), (run, points) in zip(results, runs.items())
        if is_search(document)
    ]


def _tracks_to_draw(histories: Sequence[History], notes: list[str], all_pages: bool) -> set[Track]:
    count = sum(len(history.tracks) for history in histories)
    if all_pages or count <= MOST_PANELS:
        return most_telling(histories, count)
    notes.append(
        f"the history has {count:,} panels, and only {MOST_PANELS} were drawn, those that changed first. "
        "Pick some with --where or --y, or add --all-pages."
    )
    return most_telling(histories, MOST_PANELS)


def _points_and_scans(
    results: Sequence[tuple[Path, Json]], runs: Results, notes: list[str]
) -> tuple[list[Point], list[Scan]]:
    points, scans = [], []
    for number, (run, abridged) in enumerate(runs.items()):
        path, document = results[number]
        own = whole_points(abridged)
        points += own
        if not own:
            notes.append(f"{path} has no points.")
        elif run.is_scan:
            scans.append(scan_of(path, document, run.label, own))
    return points, scans


def _with_rows(path: Path, comparison: Comparison) -> Comparison:
    if not comparison.changes:
        raise PlotError(
            f"nothing to draw in {path}: it has no rows, and its verdict is {comparison.verdict}. "
            "`rdmabench compare` says why; put that right and compare again."
        )
    return comparison


def _omissions(points: Sequence[Point]) -> list[str]:
    notes = []
    unmeasured = [point for point in points if point.status != "ok" or not point.metrics]
    for benchmark in dict.fromkeys(point.benchmark for point in unmeasured):
        own = [point for point in unmeasured if point.benchmark == benchmark]
        what = "pairs not measured" if benchmark == "fleet" else "points left out"
        but = " Their series are drawn against time." if any(point.intervals for point in own) else ""
        notes.append(f"{benchmark} {what}: {left_out_text(own)}.{but}")
    return notes
