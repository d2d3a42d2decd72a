"""Writes the page without losing anything that was there."""

from __future__ import annotations

import errno
import itertools
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ..errors import PlotError
from ..user_files import unwritable

STANDARD_OUTPUT = Path("/dev/stdout")
_LONGEST_WAIT_SECONDS = 10
_OUR_MARK = b'<meta name="generator" content="rdmabench report">'
_REMEDY = "Give -o a file that you can write, such as report.html."


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    """Finds the usual mistakes before the figures are drawn."""
    try:
        if path.is_dir():
            raise PlotError(f"{path} is a folder. {_REMEDY}")
        if path.is_file() and any(one.is_file() and path.samefile(one) for one in inputs):
            raise PlotError(f"{path} is one of the inputs, and would be overwritten. {_REMEDY}")
    except OSError as error:
        raise unwritable(path, error, _REMEDY) from error


def save(path: Path, page: bytes) -> Path | None:
    """Replaces an earlier report. Any other file is kept, and its new name returned."""
    try:
        if path == STANDARD_OUTPUT or (path.exists() and not path.is_file()):
            with os.fdopen(
                os.dup(sys.stdout.fileno()) if path == STANDARD_OUTPUT else _open_stream(path), "wb"
            ) as stream:
                stream.write(page)
            return None
        return _replace(Path(os.path.realpath(path)) if path.is_symlink() else path, page)
    except OSError as error:
        raise unwritable(path, error, _REMEDY) from error


def _open_stream(path: Path) -> int:
    """A plain open() of a pipe would wait for a reader for ever."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.01)
        else:
            os.set_blocking(descriptor, True)
            return descriptor
    raise PlotError(f"cannot write {path}: nothing reads it. Start its reader first, or write elsewhere.")


def _replace(path: Path, page: bytes) -> Path | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".rdmabench-report.{os.getpid()}")
    try:
        temporary.write_bytes(page)
        backup = path.replace(_free_backup_name(path)) if _is_worth_keeping(path) else None
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    return backup


def _is_worth_keeping(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        start = file.read(512)
    return bool(start) and _OUR_MARK not in start


def _free_backup_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
