"""Reads the files and folders that a user names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .comparison import is_comparison
from .errors import PlotError, blaming
from .fleet.reading import is_scan
from .model import Point
from .node.reading import is_check
from .reading import Abridged, Json, check_result, results_of
from .user_files import read_json
from .wording import listing

# A year of results would take gigabytes whole, and a history needs no histograms or repetitions.
_FEWEST_TO_ABRIDGE = 20
DAMAGED = "A file was left out:"


def read_files(paths: Sequence[Path], notes: list[str]) -> list[tuple[Path, Json]]:
    """Results, of which many are abridged, and the comparisons that were named. Adds what it left out."""
    listed = [(path, _files_in(path) if path.is_dir() else None) for path in paths]
    count = sum(1 if files is None else len(files) for _, files in listed)
    accept = partial(_accepted, earlier={} if count >= _FEWEST_TO_ABRIDGE else None)
    documents: list[tuple[Path, Json]] = []
    for path, files in listed:
        if files is None:
            document: Any = read_json(path)
            documents.append((path, document if is_comparison(document) else accept(path, document)))
        else:
            documents += _results_in(path, files, accept, notes)
    return documents


def whole(path: Path, document: Json) -> Json:
    return check_result(path, read_json(path)) if isinstance(document, Abridged) else document


def whole_points(points: Sequence[Point]) -> list[Point]:
    """The same points with their histograms and repetitions, for which abridged files are read again."""
    found = {}
    for run in {point.run for point in points}:
        if run.abridged_from:
            document = check_result(run.abridged_from, read_json(run.abridged_from))
            ((_, own),) = results_of([Path(run.file)], [document], labels=[run.label])
            found[run] = {point.name: point for point in own}
    try:
        return [found[point.run][point.name] if point.run in found else point for point in points]
    except KeyError as error:
        raise PlotError(f"a result has lost its point {error} since it was loaded. Load it again.") from error


def _files_in(folder: Path) -> list[Path]:
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if ".json" in path.name and not path.name.startswith(".") and path.is_file()
        )
    except OSError as error:
        raise PlotError(f"cannot list {folder}: {error.strerror}. Check its permissions.") from error


def _accepted(path: Path, document: object, earlier: dict[str, Json] | None) -> Json:
    """With `earlier`, the result is abridged."""
    result = check_result(path, document)
    # A pipe cannot be read again, a scan has no history, and a check is drawn from its findings.
    if earlier is None or not path.is_file() or is_scan(result) or is_check(result):
        return result
    with blaming(path):
        return Abridged(result, earlier)


def _results_in(
    folder: Path, files: Sequence[Path], accept: Callable[[Path, object], Json], notes: list[str]
) -> Iterator[tuple[Path, Json]]:
    """One night's damaged file must not end the history of all the others."""
    others, damaged, count = [], [], 0
    for path in files:
        try:
            # Numbered backups and journals do not end in .json.
            document = read_json(path) if path.suffix == ".json" else None
            if isinstance(document, dict) and document.get("format") == "rdmabench-result":
                yield path, accept(path, document)
                count += 1
            else:
                others.append(path.name)
        except PlotError as error:
            if _has_comments(path):
                others.append(path.name)
            else:
                damaged.append(str(error))
    if not count:
        raise PlotError(
            damaged[0]
            if damaged
            else f"{folder} holds no result. Give a folder with .json files from `run -o`."
        )
    notes += [f"{DAMAGED} {cause}" for cause in damaged]
    if others:
        notes.append(f"Left out of {folder}, as backups, journals or no results: {listing(others)}.")


def _has_comments(path: Path) -> bool:
    """A suite or a profile may have them, and is no damaged result for that."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(1 << 16)
        return b'"rdmabench-result"' not in start and (b"//" in start or b"/*" in start)
    return False
