"""The command line of `rdmabench report`."""

from __future__ import annotations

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
from .redaction import Request, redacted
from .saving import STANDARD_OUTPUT, check_output, save

PROGRAM = "rdmabench report"
# These go to `rdmabench compare` as they are, and it checks them.
_COMPARE_FLAGS = (
    ("--threshold", "[METRIC=]N%,...", "the smallest slowdown that counts as a regression"),
    ("--limit", "LIMIT", "a limit that the result must meet, like 'p99 <= 3us'"),
    ("--allow-change", "WHAT,...", "accept these differences between the two set-ups, like mtu"),
    (
        "--expect",
        "WHAT=VALUE,...",
        "what the second result must have been measured with, like firmware=28.39.1002",
    ),
    ("--ignore-counter", "NAME,...", "error counters that may rise without failing the comparison"),
    ("--filter", "REGEX", "compare only the matching points; figures and tables still show all"),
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
        description="Turns results into one HTML page that needs no network. With two results, the page also "
        "compares them, and the first is the baseline. With a folder, it shows their history.",
        epilog=f"Example: {PROGRAM} before.json after.json --threshold 3% -o report.html",
        allow_abbrev=False,
    )
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="a result, a folder of results, or a file from `rdmabench compare --json`",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PAGE",
        type=lambda text: STANDARD_OUTPUT if text == "-" else Path(text),
        default=Path("report.html"),
        help="the page to write, or - for standard output (default: report.html)",
    )
    parser.add_argument("--title", metavar="TEXT", help="the page's heading (default: the results' labels)")
    parser.add_argument(
        "--redact",
        action="store_true",
        help="replace host names, user names, addresses, GUIDs and folders with stand-ins",
    )
    add = parser.add_argument_group("for the history of a folder of results").add_argument
    add("--x", choices=HISTORY_AXES, help="the horizontal axis (default: date)")
    add(
        "--y",
        metavar="METRICS",
        type=axis_names,
        default=(),
        help="the metrics to draw (default: each point's rate or latencies)",
    )
    add(
        "--where",
        metavar="CONDITION",
        action="append",
        default=[],
        help="draw only the points that match, like op=read or 'date>=2026-03'",
    )
    group = parser.add_argument_group("for the comparison, as in `rdmabench compare`")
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


def _gathered(options: argparse.Namespace, request: Request) -> tuple[Report, list[str]]:
    conditions = [condition for text in options.where for condition in parse_conditions(text)]
    choice = Choice(x=options.x, y=options.y)
    # A large result is millions of objects with no cycles, which the collector would scan again and again.
    gc.disable()
    try:
        inputs = read_inputs(request.files, request.folders, choice, conditions, list(request.notes))
        gc.freeze()
    finally:
        gc.enable()
    if not options.redact:
        check_output(options.output, inputs.read)
    with warnings.catch_warnings(record=True) as caught:
        report = gather(inputs, request.compare_flags, request.title)
    return report, [*_notes(report, caught), *inputs.notes]


def _report(options: argparse.Namespace) -> None:
    check_output(options.output, options.files)
    folders = [f"{path.resolve().name}/" for path in options.files if path.is_dir()]
    request = Request(options.files, folders, options.title, options.compare_flags or [])
    if options.redact:
        left_out: list[str] = []
        with redacted(request, left_out) as (of_copies, originals):
            report, notes = _gathered(options, of_copies)
        check_output(options.output, originals)
        notes += left_out
    else:
        report, notes = _gathered(options, request)
    backup = save(options.output, render(report).encode())
    for note in dict.fromkeys(notes):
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
