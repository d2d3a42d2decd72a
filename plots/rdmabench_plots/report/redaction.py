"""Has `rdmabench export --redact` copy the inputs, so that the page never sees the originals."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import PlotError
from ..folders import DAMAGED, read_files
from ..reading import Json
from .gate import find_program

_DEADLINE_SECONDS = 1800


@dataclass(frozen=True)
class Request:
    """What the user named and typed. Each folder stands for its results, which are among the files."""

    files: Sequence[Path]
    folders: Sequence[str]
    title: str | None
    compare_flags: Sequence[str]
    notes: Sequence[str] = ()


@contextmanager
def redacted(request: Request, notes: list[str]) -> Iterator[tuple[Request, list[Path]]]:
    """The request about the copies, and the originals. Meanwhile the copies' folder is the current one."""
    program = find_program()
    if program is None:
        raise PlotError(
            "--redact needs the rdmabench program, which is not on PATH. Where it is built, run "
            "`rdmabench export --redact FILE... -o FOLDER/`, and make the report from that folder's files."
        )
    for path in request.files:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise PlotError(f"--redact reads {path} twice, which a pipe does not allow. Give it as a file.")
    originals = [path for path, _ in read_files(request.files, notes)]
    # An expectation may name a host, and the other flags hold patterns that must stay as they are.
    named = [flag for flag in request.compare_flags if flag.startswith("--expect=")]
    typed: Json = {"title": request.title, "folders": request.folders, "flags": named}
    with tempfile.TemporaryDirectory() as scratch:
        words, copies = Path(scratch, "typed.json"), Path(scratch, "copies")
        words.write_text(json.dumps(typed))
        *names, last = _export(program, [*originals, words], copies)
        typed = json.loads((copies / last).read_text(encoding="utf-8"))
        flags = [*(flag for flag in request.compare_flags if flag not in named), *typed["flags"]]
        damaged = [f"{DAMAGED} it is damaged." for note in notes if note.startswith(DAMAGED)]
        start = Path.cwd()
        os.chdir(copies)
        try:
            yield (
                Request([Path(name) for name in names], typed["folders"], typed["title"], flags, damaged[:1]),
                originals,
            )
        finally:
            os.chdir(start)


def _export(program: str, paths: Sequence[Path], folder: Path) -> list[str]:
    words = [program, "export", "--redact", "-o", f"{folder}/", *(str(path.absolute()) for path in paths)]
    try:
        run = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_DEADLINE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PlotError(
            f"--redact could not run {program}: {error}. Check that it is installed whole."
        ) from error
    names = [Path(os.fsdecode(line)).name for line in run.stdout.splitlines()]
    if run.returncode != 0 or len(names) != len(paths):
        raise PlotError(
            f"--redact: {run.stderr.decode(errors='replace').strip().removeprefix('rdmabench: ')}"
        )
    return names
