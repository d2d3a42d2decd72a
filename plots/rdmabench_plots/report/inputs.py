"""Reads the files named on the command line: results, folders of them, and perhaps a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ..choices import Choice
from ..comparison import is_comparison
from ..conditions import Condition
from ..errors import PlotError, blaming
from ..fleet.reading import is_scan, scan_of
from ..fleet.scan import Scan
from ..folders import read_files, whole
from ..history.choosing import DATE, histories_of, history_axis, narrowed_results
from ..history.tracks import History
from ..model import Point, Run
from ..node.reading import Check, check_of, is_check
from ..reading import Json, results_of
from ..search.reading import Search, is_search, search_of
from ..wording import counted
from .steadiness import Spread, as_the_cards_show_them, spread_of


@dataclass(frozen=True)
class Result:
    path: Path
    label: str
    document: Json
    points: Sequence[Point]

    @cached_property
    def scan(self) -> Scan | None:
        return scan_of(self.path, self.document, self.label, self.points) if is_scan(self.document) else None

    @cached_property
    def check(self) -> Check | None:
        return (
            check_of(self.path, self.document, self.label, self.points) if is_check(self.document) else None
        )

    @cached_property
    def search(self) -> Search | None:
        if not is_search(self.document):
            return None
        return search_of(self.path, self.document, self.label, self.points)

    @cached_property
    def unstable(self) -> dict[str, Spread]:
        with blaming(self.path):
            spreads = [spread_of(point, entry, self.document) for point, entry in self.entries]
        return {spread.name: spread for spread in spreads if spread}

    @property
    def entries(self) -> Iterator[tuple[Point, Json]]:
        """Each point beside its JSON, which holds what figures have no use for."""
        return zip(self.points, self.document["points"])


@dataclass(frozen=True)
class Inputs:
    """With histories, `results` is only the latest one."""

    results: Sequence[Result]
    comparison: tuple[Path, Json] | None
    # Every file that was used, with those in folders.
    read: Sequence[Path]
    histories: Sequence[History] = ()
    choice: Choice = field(default_factory=Choice)
    # The folders, or else a count of the files, that the histories came from.
    sources: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def paths(self) -> list[Path]:
        return [result.path for result in self.results] + ([self.comparison[0]] if self.comparison else [])


def read_inputs(
    paths: Sequence[Path],
    folders: Sequence[str],
    choice: Choice,
    conditions: Sequence[Condition],
    notes: list[str],
) -> Inputs:
    """`folders` are the names of the folders that the results came from."""
    files = read_files(paths, notes)
    results = [(path, document) for path, document in files if not is_comparison(document)]
    comparisons = [(path, document) for path, document in files if is_comparison(document)]
    if len(comparisons) > 1:
        names = " and ".join(str(path) for path, _ in comparisons)
        raise PlotError(f"{names} are comparisons, and a report shows one. Make a report of each.")
    comparison = comparisons[0] if comparisons else None
    read = [path for path, _ in files]
    runs = results_of([path for path, _ in results], [document for _, document in results])
    x = history_axis(dict(runs), choice, bool(folders))
    if not (x or choice.y or conditions):
        if any(run.abridged_from for run, _ in runs):
            results = [(path, whole(path, document)) for path, document in results]
            runs = results_of([path for path, _ in results], [document for _, document in results])
        return Inputs(_results(results, runs), comparison, read, notes=notes)
    if not results:
        raise PlotError(
            "--x, --y and --where draw a history, which a comparison lacks. Give the results too."
        )
    choice = replace(choice, x=x or DATE)
    histories = histories_of(narrowed_results(dict(runs), conditions), choice, notes)
    last = max((one.timeline.runs[-1] for one in histories), key=lambda run: run.set_up.date or datetime.min)
    path, document = results[[run for run, _ in runs].index(last)]
    document = whole(path, document)
    latest = _results([(path, document)], results_of([path], [document]))
    return Inputs(
        latest, comparison, read, histories, choice, folders or [counted(len(results), "result")], notes
    )


def _results(files: Sequence[tuple[Path, Json]], runs: Sequence[tuple[Run, list[Point]]]) -> list[Result]:
    shares = []
    for (path, document), (_, points) in zip(files, runs):
        with blaming(path):
            shares.append(as_the_cards_show_them(points, document))
    labels = [
        own[0].run.label if own else str(document.get("label") or path.stem)
        for (path, document), own in zip(files, shares)
    ]
    # Figures let files of different benchmarks share a label; here they stand side by side.
    takers = Counter(labels)
    return [
        Result(path, label if takers[label] == 1 else f"{label} ({path.name})", document, own)
        for (path, document), label, own in zip(files, labels, shares)
    ]
