"""The flags of `rdmabench plot`."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from .choices import KINDS
from .conditions import axis_name
from .errors import PlotError
from .looks import width_in_inches
from .output import FORMATS, TABLE_FORMATS

PROGRAM = "rdmabench plot"

_EXAMPLES = f"""examples:
  {PROGRAM} before.json after.json -o figures
  {PROGRAM} nic.json -o figures --style paper --format pdf,svg
  {PROGRAM} latency.json -o figures --x size --y latency_p99_ns --series transport --facet op
  {PROGRAM} before.json after.json -o figures --ratio-to before.json --where 'size<=4K'
  {PROGRAM} nightly/ -o figures --x firmware --y latency_p99_ns
  {PROGRAM} comparison.json -o figures"""


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Draws each benchmark's figures, or one of your choice, with its data as CSV.\n"
        "Several results overlay under their labels, and a folder of nightly ones gives their history.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break when a flag is added.
        allow_abbrev=False,
    )
    result.add_argument(
        "results",
        metavar="RESULT",
        nargs="+",
        type=Path,
        help="a result, a folder of them, or a file from `compare --json`",
    )
    _add_output_flags(result.add_argument_group("what is written").add_argument)
    _add_choice_flags(
        result.add_argument_group("what is drawn (default: each benchmark's own figures)").add_argument
    )
    return result


def _add_output_flags(add: Callable[..., object]) -> None:
    add("-o", "--output", metavar="DIR", required=True, type=_folder, help="the folder; made if missing")
    add("--style", choices=("screen", "paper"), default="screen", help="paper: at print size, with no title")
    add(
        "--width",
        metavar="WIDTH",
        type=_width,
        help="one or two columns, or a length: one, two, 3.5in, 89mm, 241pt (default: to suit the panels)",
    )
    add(
        "--format",
        metavar="LIST",
        type=_some_of(FORMATS),
        help="any of png,pdf,svg (default: png; pdf for a paper)",
    )
    add(
        "--tables",
        metavar="LIST",
        type=_some_of((*TABLE_FORMATS, "none")),
        help="latex, markdown or none (default: none; both for a paper)",
    )
    add("--name", type=_file_stem, help="call the files NAME, NAME-2 and so on")
    add(
        "--all-pages",
        action="store_true",
        help="draw all of a huge sweep or comparison, however long it takes",
    )


def _add_choice_flags(add: Callable[..., object]) -> None:
    add("--kind", choices=KINDS, help="default: line")
    add(
        "--x",
        metavar="AXIS",
        type=axis_name,
        help="an axis, a metric, repetition, time, or for a history date, firmware or label",
    )
    add(
        "--y",
        metavar="METRICS",
        type=axis_names,
        help="such as ops_per_second, or latency_p50_ns,latency_p99_ns",
    )
    add(
        "--series",
        metavar="AXES",
        type=axis_names,
        help="a line for each value; a heat map's rows. Any other swept axis then needs --facet or --where",
    )
    add("--facet", metavar="AXES", type=axis_names, help="a panel for each value")
    add(
        "--where",
        metavar="CONDITION",
        action="append",
        default=[],
        help="only points such as op=write,read or 'size<=4K'; may be repeated",
    )
    add("--ratio-to", metavar="RESULT", help="divide the other results by the one with this label or path")


def _some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        formats = list(dict.fromkeys(word.strip().lower() for word in text.split(",")))
        for unknown in (name for name in formats if name not in known):
            raise argparse.ArgumentTypeError(f"no format {unknown!r}. Choose from {', '.join(known)}.")
        return formats

    return parse


def axis_names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(axis_name(word) for word in text.split(",")))
    if "" in names:
        raise argparse.ArgumentTypeError(f"{text!r} has an empty name. Give names with commas between them.")
    return names


def _folder(text: str) -> Path:
    if text == "-":
        raise argparse.ArgumentTypeError("figures are several files, so name a folder in place of '-'")
    return Path(text)


def _width(text: str) -> float:
    try:
        return width_in_inches(text)
    except PlotError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _file_stem(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no plain name. Use letters, digits, '-', '_' and '.'.")
    return text
