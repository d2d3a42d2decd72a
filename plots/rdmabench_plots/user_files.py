"""Reads the user's JSON files within the limits that the other commands keep, and words errors in writing."""

from __future__ import annotations

import errno
import json
import os
import re
from pathlib import Path
from typing import TextIO

from .errors import PlotError

LARGEST_FILE = 2 << 30
REMEDY = "Give a file written by `rdmabench run -o FILE`."
_BYTES_PER_VALUE = 48
_FREE_SPACE = "Free some space, or write elsewhere."
_MORE_DESCRIPTORS = "Raise the limit with `ulimit -n`."
_REMEDIES: dict[int | None, str] = {
    errno.EMFILE: _MORE_DESCRIPTORS,
    errno.ENFILE: _MORE_DESCRIPTORS,
    errno.EFBIG: "Raise the limit with `ulimit -f`.",
    errno.ENOSPC: _FREE_SPACE,
    errno.EDQUOT: _FREE_SPACE,
}


def read_json(path: Path) -> object:
    text = _read_text(path)
    needed = len(text) + _BYTES_PER_VALUE * (sum(map(text.count, ",[{")) + text.count('"') // 2)
    if needed > 64 << 20 and needed > _free_memory():
        raise PlotError(
            f"reading {path} could take {needed >> 20} MiB, which is more memory than is free. "
            "Use a larger host."
        )
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PlotError(
            f"{path} is truncated, or is not JSON ({error}). If it is a copy, copy it again. {REMEDY}"
        ) from error


def _read_text(path: Path) -> str:
    too_large = PlotError(f"{path} is over the limit of {LARGEST_FILE >> 30} GiB. {REMEDY}")
    not_text = PlotError(
        f"{path} is not UTF-8 text. Save it as UTF-8, and unpack it first if it is compressed."
    )
    content = bytearray()
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise too_large
        # A pipe or a device has no size to look at.
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                if b"\0" in (block if len(block) == 1 << 20 else block.rstrip(b"\0")):
                    raise not_text
                content += block
                if len(content) > LARGEST_FILE:
                    raise too_large
        return content.decode("utf-8-sig")
    except OSError as error:
        raise PlotError(
            f"cannot read {path}: {error.strerror}. {_REMEDIES.get(error.errno, REMEDY)}"
        ) from error
    except UnicodeDecodeError as error:
        raise not_text from error


def _free_memory() -> float:
    found = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    return int(found[1]) << 10 if found else float("inf")


def unwritable(path: Path, error: OSError, remedy: str) -> PlotError:
    cause = f"{path.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
    return PlotError(f"cannot write {path}: {cause}. {_REMEDIES.get(error.errno, remedy)}")


def print_line(line: str, stream: TextIO) -> None:
    """A reader that has left, such as head, must not keep the files from being written."""
    try:
        print(line, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
