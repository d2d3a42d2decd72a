"""The command line of `rdmabench report`."""

import argparse
import gc
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..choices import Choice
from ..conditions import parse_conditions
from ..errors import PlotError
from ..flags import axis_names
from ..history.choosing import HISTORY_AXES
from ..user_files import print_line
from ..wording import printable
from .contents import Report, gather
from .inputs import read_inputs
from .page import render
from .saving import STANDARD_OUTPUT, check_output, save

PROGRAM = "rdmabench report"
# These go to `rdmabench compare` as they are, and it checks them.
_COMPARE_FLAGS = (
    ("--threshold", "[METRIC=]N%,...", "the loss that is a regression"),
    ("--limit", "LIMIT", "like 'p99 <= 3us'; also holds a single result to it"),
    ("--allow-change", "WHAT,...", "differences between the set-ups to accept, like mtu"),
    ("--expect", "WHAT=VALUE,...", "what the candidate must have, like firmware=28.39.1002"),
    ("--ignore-counter", "NAME,...", "error counters that may rise"),
    ("--filter", "REGEX", "judge only these points; the figures and tables still have all"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    try:
        _report(options)
    except PlotError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s FILE... [-o PAGE] [FLAGS]",
        description="Makes one HTML page that needs no network. Of two results, the first is the baseline.",
        epilog=f"Example: {PROGRAM} before.json after.json --threshold 3% -o report.html",
        allow_abbrev=False,
    )
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="a result, a folder of them, or a file from `rdmabench compare --json`",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PAGE",
        type=lambda text: STANDARD_OUTPUT if text == "-" else Path(text),
        default=Path("report.html"),
        help="or - for standard output (default: report.html)",
    )
    parser.add_argument("--title", metavar="TEXT", help="the page's heading (default: the results' labels)")
    add = parser.add_argument_group("the history of a folder of results").add_argument
    add("--x", choices=HISTORY_AXES, help="what its points are drawn against (default: date)")
    add("--y", metavar="METRICS", type=axis_names, default=(), help="default: each point's rate or latencies")
    add("--where", metavar="CONDITION", action="append", default=[], help="like op=read or 'date>=2026-03'")
    group = parser.add_argument_group("passed on to `rdmabench compare`")
    for flag, metavar, purpose in _COMPARE_FLAGS:
        group.add_argument(
            flag,
            metavar=metavar,
            help=purpose,
            dest="compare_flags",
            action="append",
            type=f"{flag}={{}}".format,
        )
    return parser


def _report(options: argparse.Namespace) -> None:
    check_output(options.output, options.files)
    conditions = [condition for text in options.where for condition in parse_conditions(text)]
    # A large result is millions of objects with no cycles, which the collector would scan again and again.
    gc.disable()
    try:
        inputs = read_inputs(options.files, Choice(x=options.x, y=options.y), conditions)
        gc.freeze()
    finally:
        gc.enable()
    check_output(options.output, inputs.read)
    with warnings.catch_warnings(record=True) as caught:
        report = gather(inputs, options.compare_flags or [], options.title)
    backup = save(options.output, render(report).encode())
    for note in dict.fromkeys([*_notes(report, caught), *inputs.notes]):
        _say(f"note: {note}")
    if backup:
        _say(f"note: {options.output} was not a report, and is kept as {backup}.")
    if options.output != STANDARD_OUTPUT:
        print_line(printable(str(options.output)), sys.stdout)


def _notes(report: Report, caught: Sequence[warnings.WarningMessage]) -> Iterator[str]:
    yield from (f"{banner.lead} {banner.text} {banner.command}".strip() for banner in report.banners)
    yield from (picture.remark for picture in report.pictures if picture.remark)
    # A letter that matplotlib's font lacks is drawn by the browser.
    yield from (str(one.message) for one in caught if not str(one.message).startswith("Glyph "))


def _say(message: str) -> None:
    print_line(f"{PROGRAM}: {printable(message)}", sys.stderr)
