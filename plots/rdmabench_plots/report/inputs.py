"""Reads the files named on the command line: results, and perhaps a comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from ..comparison import is_comparison
from ..errors import PlotError
from ..fleet.reading import is_scan, scan_of
from ..fleet.scan import Scan
from ..model import Point
from ..reading import Json, check_result, points_of
from ..user_files import read_json


@dataclass(frozen=True)
class Result:
    path: Path
    label: str
    document: Json
    points: Sequence[Point]

    @cached_property
    def scan(self) -> Scan | None:
        return scan_of(self.path, self.document, self.label, self.points) if is_scan(self.document) else None

    @property
    def entries(self) -> Iterator[tuple[Point, Json]]:
        """Each point beside its JSON, which holds what figures have no use for."""
        return zip(self.points, self.document["points"], strict=True)


@dataclass(frozen=True)
class Inputs:
    results: Sequence[Result]
    comparison: tuple[Path, Json] | None

    @property
    def paths(self) -> list[Path]:
        return [result.path for result in self.results] + ([self.comparison[0]] if self.comparison else [])


def read_inputs(paths: Sequence[Path]) -> Inputs:
    results, comparisons = [], []
    for path in paths:
        document: Any = read_json(path)
        if is_comparison(document):
            comparisons.append((path, document))
        else:
            results.append((path, check_result(path, document)))
    if len(comparisons) > 1:
        names = " and ".join(str(path) for path, _ in comparisons)
        raise PlotError(f"{names} are comparisons, and a report shows one. Make a report of each.")
    return Inputs(_results(results), comparisons[0] if comparisons else None)


def _results(files: Sequence[tuple[Path, Json]]) -> list[Result]:
    points = iter(points_of([path for path, _ in files], [document for _, document in files]))
    shares = [list(islice(points, len(document["points"]))) for _, document in files]
    labels = [
        own[0].run.label if own else str(document.get("label") or path.stem)
        for (path, document), own in zip(files, shares, strict=True)
    ]
    # Figures let files of different benchmarks share a label; here they stand side by side.
    takers = Counter(labels)
    return [
        Result(path, label if takers[label] == 1 else f"{label} ({path.name})", document, own)
        for (path, document), label, own in zip(files, labels, shares, strict=True)
    ]
