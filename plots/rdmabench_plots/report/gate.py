"""Gets the comparison from `rdmabench compare`, so that a report and the gate never disagree."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..comparison import is_comparison
from ..errors import PlotError
from ..reading import Json
from .inputs import Inputs, Result

_DEADLINE_SECONDS = 300
_BY_HAND = "Run this where rdmabench is built, and add comparison.json to the report's files:"


class NoVerdictError(Exception):
    """Says why there is none, and perhaps the command that gives one. The rest of the report stands."""

    def __init__(self, cause: str, words: Sequence[str] = ()) -> None:
        super().__init__(f"{cause} {_BY_HAND}" if words else cause)
        self.command = shlex.join([*words, "--json", "comparison.json"]) if words else ""


def comparison_for(inputs: Inputs, flags: Sequence[str]) -> tuple[Path, Json] | None:
    """The ready comparison, or a new one, or None if the results do not call for one."""
    results = inputs.results
    if flags and (inputs.comparison or len(results) > 2):
        cause = (
            "a comparison file is already judged" if inputs.comparison else "there are more than two results"
        )
        raise PlotError(
            f"{flags[0].partition('=')[0]} has nothing to act on: {cause}. "
            "Give it to `rdmabench compare --json FILE`, and name that file here."
        )
    if inputs.comparison or not (flags or _overlap(results)):
        return inputs.comparison
    if len(results) > 2:
        sides = ["--baseline", "FILE...", "--candidate", "FILE..."]
        cause = f"Of {len(results)} results, only you can say which are the baseline."
        raise NoVerdictError(cause, ["rdmabench", "compare", *sides])
    return Path("the output of `rdmabench compare`"), _compare([result.path for result in results], flags)


def find_program() -> str | None:
    return os.environ.get("RDMABENCH_PROGRAM") or shutil.which("rdmabench")


def _overlap(results: Sequence[Result]) -> bool:
    names = [{point.name for point in result.points} for result in results]
    return sum(map(len, names)) > len(set().union(*names))


def _compare(paths: Sequence[Path], flags: Sequence[str]) -> Json:
    files = [f"./{path}" if str(path).startswith("-") else str(path) for path in paths]
    words = ["rdmabench", "compare", *files, *flags]
    program = find_program()
    if program is None:
        raise NoVerdictError("The rdmabench program, which judges, is not on PATH.", words)
    if not all(path.is_file() for path in paths):
        raise NoVerdictError("A result came through a pipe, which cannot be read twice. Give it as a file.")
    try:
        run = subprocess.run(
            [*words, "--format", "json"],
            executable=program,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DEADLINE_SECONDS,
            check=False,
        )
    except OSError as error:
        raise NoVerdictError(f"{program} cannot be run: {error.strerror}.", words) from error
    except subprocess.TimeoutExpired as error:
        raise NoVerdictError(f"It took over {_DEADLINE_SECONDS} s to compare.", words) from error
    return _document_in(run, has_flags=bool(flags))


def _document_in(run: subprocess.CompletedProcess[bytes], has_flags: bool) -> Json:
    """Every verdict has its own exit status, so only the output tells a verdict from a refusal."""
    try:
        document: Json = json.loads(run.stdout)
        if is_comparison(document):
            return document
    except ValueError:
        pass
    cause = run.stderr.decode(errors="replace").strip().removeprefix("rdmabench: ")
    message = f"rdmabench compare failed: {cause or f'it gave no comparison, and status {run.returncode}'}"
    raise PlotError(message) if has_flags else NoVerdictError(message)
