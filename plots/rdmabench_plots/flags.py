"""The flags of `rdmabench plot`."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from .choices import KINDS
from .conditions import axis_name
from .errors import PlotError
from .looks import width_in_inches
from .output import FORMATS, TABLE_FORMATS
from .overrides import SCALES, parse_limits

PROGRAM = "rdmabench plot"

_Parsed = TypeVar("_Parsed")

_EXAMPLES = f"""examples:
  {PROGRAM} before.json after.json -o figures
  {PROGRAM} nic.json -o figures --style paper --format pdf,svg
  {PROGRAM} latency.json -o figures --y latency_p99_ns --series transport --facet op
  {PROGRAM} latency.json -o figures --ylim 1us..20us --rename RC=Reliable --no-footer
  {PROGRAM} before.json after.json -o figures --ratio-to before.json --where 'size<=4K'
  {PROGRAM} nightly/ -o figures --x firmware --y latency_p99_ns"""


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s RESULT... -o DIR [options]",
        description="Draws figures from results, and writes the data of each beside it as CSV.\n"
        "Several results are drawn in the same figures. A folder of nightly results is drawn over time.",
        epilog=_EXAMPLES,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=26, width=110),
        # An abbreviation that works today would break when a flag is added.
        allow_abbrev=False,
    )
    result.add_argument(
        "results",
        metavar="RESULT",
        nargs="+",
        type=Path,
        help="a result file, a folder of them, or a file from `compare --json`",
    )
    _add_output_flags(result.add_argument_group("what is written").add_argument)
    _add_choice_flags(
        result.add_argument_group("what is drawn (default: each benchmark's own figures)").add_argument
    )
    _add_look_flags(result.add_argument_group("labels and axes").add_argument)
    return result


def _add_output_flags(add: Callable[..., object]) -> None:
    add("-o", "--output", metavar="DIR", required=True, type=_folder, help="the folder for the files")
    add(
        "--style",
        metavar="STYLE",
        choices=("screen", "paper"),
        default="screen",
        help="screen (the default), or paper for figures at print size and with no title",
    )
    add(
        "--width",
        type=_checked(width_in_inches),
        help="one or two for that many columns of a paper, or a length like 3.5in, 89mm or 241pt",
    )
    add(
        "--format",
        metavar="LIST",
        type=_some_of(FORMATS),
        help="any of png,pdf,svg (default: png, or pdf in the paper style)",
    )
    add(
        "--tables",
        metavar="LIST",
        type=_some_of((*TABLE_FORMATS, "none")),
        help="also write tables: latex, markdown or none (default: both in the paper style)",
    )
    add("--name", type=_file_stem, help="call the files NAME, NAME-2 and so on")
    add(
        "--all-pages",
        action="store_true",
        help="draw all of a huge result, not just its first 150 panels or 300 compared rows",
    )


def _add_choice_flags(add: Callable[..., object]) -> None:
    add(
        "--where",
        metavar="CONDITION",
        action="append",
        default=[],
        help="draw only such points, like op=write,read or 'size<=4K'; may be repeated",
    )
    add("--kind", metavar="KIND", choices=KINDS, help=f"one of {', '.join(KINDS)} (default: line)")
    add(
        "--x",
        metavar="AXIS",
        type=axis_name,
        help="what the x axis shows: a setting such as size, a metric, repetition or time; "
        "for nightly results also date, firmware or label",
    )
    add(
        "--y",
        metavar="METRICS",
        type=axis_names,
        help="what the y axis shows, like ops_per_second or latency_p50_ns,latency_p99_ns",
    )
    add(
        "--series",
        metavar="AXES",
        type=axis_names,
        help="draw a line, a bar or a heat map's row for each value of these settings",
    )
    add("--facet", metavar="AXES", type=axis_names, help="draw a panel for each value of these settings")
    add("--ratio-to", metavar="RESULT", help="divide the other results by the one with this label or path")


def _add_look_flags(add: Callable[..., object]) -> None:
    add("--title", metavar="TEXT", help="the title of each figure; '' removes it")
    add("--xlabel", metavar="TEXT", help="the label of the x axis")
    add(
        "--ylabel",
        metavar="TEXT",
        help="the label of the y axis; the ticks follow a unit in brackets, as in 'RTT (us)'",
    )
    limits = {"metavar": "LOW..HIGH", "type": _checked(parse_limits)}
    add("--xlim", **limits, help="the range of the x axis, like 64..4K; one end may be left out")
    add("--ylim", **limits, help="the range of each y axis that has this unit, like 1us..20us or ..100Gb/s")
    for axis in "xy":
        add(f"--{axis}scale", metavar="SCALE", choices=SCALES, help=f"make the {axis} axis linear or log")
    add(
        "--rename",
        metavar="OLD=NEW",
        type=_renaming,
        action="append",
        default=[],
        help="give a series or a panel another name, like RC=Reliable; may be repeated",
    )
    add(
        "--no-footer",
        action="store_true",
        help="leave out the notes below the figure; the warning about a simulated NIC, "
        "a software device or loopback stays",
    )


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not old or not new:
        raise argparse.ArgumentTypeError(f"{text!r} is not OLD=NEW. Write it like RC=Reliable.")
    return old, new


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


def _checked(parse: Callable[[str], _Parsed]) -> Callable[[str], _Parsed]:
    def parse_argument(text: str) -> _Parsed:
        try:
            return parse(text)
        except PlotError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse_argument


def _file_stem(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no plain name. Use letters, digits, '-', '_' and '.'.")
    return text
