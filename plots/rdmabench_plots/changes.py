"""Draws a comparison: each change with its interval, worst first, and an overview if they are many."""

from __future__ import annotations

import statistics
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .comparison import Change, Comparison, percent_text
from .figures import Names, Sheet
from .looks import TWO_COLUMNS, Grid, Look
from .page import BESIDE, Page, Words
from .reading import axes_in_name
from .scales import set_label, set_named_ticks
from .typesetting import POINTS_PER_INCH, SMALL_TYPE, literal, shorten, wrap
from .wording import amount_text, metric_title, settings_text

ROWS_PER_PAGE = 50
_MOST_LINES_IN_A_ROW = 3
MOST_ROWS_LISTED = 300
_LINE_HEIGHT = 1.3 * SMALL_TYPE / POINTS_PER_INCH
_MOST_NOTES = 4
_SCREEN_WIDTH = 11.0
_BEYOND = "#f6e3e3"
_MARKS = {
    "regressed": ("X", "#bb2233"),
    "failed": ("s", "#000000"),
    "inconclusive": ("D", "#b8860b"),
    "improved": ("^", "#004488"),
    "pass": ("o", "#777777"),
}
_OTHER_MARK = ("v", "#000000")


def draw_comparison(
    comparison: Comparison,
    look: Look,
    names: Names,
    notes: list[str],
    all_pages: bool = False,
    most_rows: int = MOST_ROWS_LISTED,
) -> Iterator[Sheet]:
    changes = comparison.changes
    listed = changes if all_pages else changes[:most_rows]
    if len(listed) < len(changes):
        notes.append(
            f"the comparison has {len(changes)} rows. The overview shows all, and the pages list the worst "
            f"{len(listed)}; --all-pages lists the rest."
        )
    width = look.width or (TWO_COLUMNS if look.paper else _SCREEN_WIDTH)
    with look.context():
        lines = max(_wrapped(label, width).count("\n") + 1 for label in _labels(listed)[1])
    # On a screen a page can simply grow.
    per_page = ROWS_PER_PAGE // lines if look.paper else ROWS_PER_PAGE
    for start in range(0, len(listed), per_page):
        shown = listed[start : start + per_page]
        extent = f"Rows {start + 1} to {start + len(shown)} of {len(changes)}, worst first. " * (
            shown != changes
        )
        with look.context():
            figure = _list_page(
                comparison, shown, look, Grid(width, 1, (len(shown) + 0.4) * lines * _LINE_HEIGHT, 1), extent
            )
        yield Sheet(
            names.take("comparison"),
            figure,
            partial(comparison.rows, shown),
            partial(comparison.table, shown),
        )
    if len(changes) > per_page and any(change.change is not None for change in changes):
        with look.context():
            figure = _overview(comparison, look, width)
        yield Sheet(
            names.take("comparison-overview"),
            figure,
            partial(comparison.rows, changes),
            partial(comparison.table, ()),
        )


def _words(comparison: Comparison, look: Look, remark: str) -> Words:
    notes = [comparison.provenance, f"{remark}In all: {comparison.tally}."]
    if not look.paper:
        warnings_first = sorted(comparison.notes, key=lambda note: not note.startswith("Warning"))
        notes += [textwrap.shorten(note, 400) for note in warnings_first[:_MOST_NOTES]]
    return Words(comparison.title, comparison.caveats, notes)


def _list_page(
    comparison: Comparison, changes: Sequence[Change], look: Look, grid: Grid, extent: str
) -> Figure:
    page, width = Page(look, grid, 1), grid.width
    (axes,) = page.panels
    low, high = _limits(changes, [change.change for change in changes])
    axes.set(xlim=(low, high), ylim=(len(changes) - 0.3, -0.7))
    shared, labels = _labels(changes)
    set_named_ticks(
        axes.yaxis, range(len(changes)), [_wrapped(label, width) for label in labels], linespacing=1
    )
    axes.tick_params(axis="y", length=0, labelsize=SMALL_TYPE)
    _label_percentages(axes, "x", 6 if width > 5 else 2)
    axes.set_xlabel("Change from the baseline" if width > 5 else "Change")
    axes.axvline(0, color="0.3", linewidth=0.7)
    zones = [zone for row, change in enumerate(changes) if (zone := _zone(row, change, low, high))]
    axes.add_collection(PolyCollection(zones, facecolors=_BEYOND, linewidths=0, zorder=0), autolim=False)
    entries = _draw_marks(axes, [(row, change, 1) for row, change in enumerate(changes)], upright=False)
    for row, change in enumerate(changes):
        text = _outcome(change, with_amounts=not look.paper)
        place = {"xycoords": ("axes fraction", "data"), "xytext": (4, 0), "textcoords": "offset points"}
        axes.annotate(
            literal(shorten(text, 0.25 * width, SMALL_TYPE)),
            (1, row),
            va="center",
            fontsize=SMALL_TYPE,
            label=BESIDE,
            **place,
        )
    if zones:
        entries["worse than the threshold"] = Patch(facecolor=_BEYOND)
    remark = f"Every row: {shared}. " if shared else ""
    return page.finish(
        _words(comparison, look, f"{remark}Lines are the comparison's intervals. {extent}"), entries
    )


def _overview(comparison: Comparison, look: Look, width: float) -> Figure:
    """Turns each change so that down is worse, and sorts them."""
    page = Page(look, Grid(width, 1, 1.8 if look.paper else 3.5, 1), 1)
    (axes,) = page.panels
    signed = [
        (1 if one.higher_is_better else -1, one) for one in comparison.changes if one.change is not None
    ]
    signed.sort(key=lambda pair: pair[0] * (pair[1].change or 0))
    axes.set_xlim(-0.015 * len(signed), 1.015 * len(signed) + 1)
    axes.set_ylim(_limits([one for _, one in signed], [sign * (one.change or 0) for sign, one in signed]))
    _label_percentages(axes, "y", 6)
    set_label(axes.xaxis, "Rows, from the worst change to the best")
    set_label(axes.yaxis, "Change; below 0 is worse")
    axes.axhline(0, color="0.3", linewidth=0.7)
    entries = _draw_marks(
        axes, [(rank, one, sign) for rank, (sign, one) in enumerate(signed, 1)], upright=True
    )
    undrawn = len(comparison.changes) - len(signed)
    remark = f"Rows with no change to draw: {undrawn}. " if undrawn else ""
    return page.finish(_words(comparison, look, f"A rise in latency counts as a fall. {remark}"), entries)


def _limits(changes: Sequence[Change], values: Sequence[float | None]) -> tuple[float, float]:
    """Every value and threshold shows. A wild interval runs off the edge, and does not squash the rest."""
    reach = max([0.01, *(change.threshold or 0 for change in changes)])
    shown = [-reach, reach, *(value for value in values if value is not None)]
    span = max(shown) - min(shown)
    margins = [one.high - one.low for one in changes if one.low is not None and one.high is not None]
    usual = min(statistics.median(margins or [0]) / 2, 0.5)
    margin = max(min(max(margins, default=0) / 2, span / 4), usual) + span / 20
    return min(shown) - margin, max(shown) + margin


def _label_percentages(axes: Axes, name: str, most: int) -> None:
    axis = axes.xaxis if name == "x" else axes.yaxis
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter(lambda share, _: f"{share * 100:+.6g}%".replace("-", "−") if abs(share) > 1e-9 else "0")
    )


def _zone(row: int, change: Change, low: float, high: float) -> list[tuple[float, float]]:
    """Where this row's change would be worse than its threshold."""
    if change.threshold is None or change.change is None:
        return []
    left, right = (low, -change.threshold) if change.higher_is_better else (change.threshold, high)
    return [(left, row - 0.5), (right, row - 0.5), (right, row + 0.5), (left, row + 0.5)]


def _draw_marks(axes: Axes, placed: Sequence[tuple[int, Change, int]], upright: bool) -> dict[str, Artist]:
    """Each item is a place, a change and the sign to draw it with. Returns the legend's entries."""
    order = 1 if upright else -1
    entries: dict[str, Artist] = {}
    for verdict in dict.fromkeys(one.verdict for _, one, _ in placed if one.change is not None):
        marker, color = _MARKS.get(verdict, _OTHER_MARK)
        own = [(place, one, sign) for place, one, sign in placed if one.verdict == verdict]
        bars = [
            [(place, sign * one.low)[::order], (place, sign * one.high)[::order]]
            for place, one, sign in own
            if one.low is not None and one.high is not None
        ]
        faint = {"alpha": 0.35, "linewidths": 0.5} if upright else {"linewidths": 1.1}
        axes.add_collection(LineCollection(bars, colors=color, zorder=2, **faint), autolim=False)
        marks = [(place, sign * one.change)[::order] for place, one, sign in own if one.change is not None]
        line = Line2D(*zip(*marks), label=verdict, color=color, marker=marker, linestyle="none")
        # The few that matter lie above the many that pass.
        line.set(zorder=2.5 if verdict == "pass" else 3, markeredgewidth=0, markersize=4 if upright else 5.5)
        entries[verdict] = axes.add_line(line)
    return entries


def _outcome(change: Change, with_amounts: bool) -> str:
    if change.change is None:
        return change.verdict + (f": {change.reason}" if change.reason and with_amounts else "")
    if not with_amounts or change.baseline is None or change.candidate is None:
        return percent_text(change.change)
    before, after = (
        amount_text(change.metric or "", amount) for amount in (change.baseline, change.candidate)
    )
    return f"{percent_text(change.change)}   {before} → {after}"


def _labels(changes: Sequence[Change]) -> tuple[str, list[str]]:
    """What all the rows' names share, and the rest of each."""
    phrases = [_phrases(change) for change in changes]
    shared = [phrase for phrase in phrases[0] if len(changes) > 1 and all(phrase in own for own in phrases)]
    return ", ".join(shared), [", ".join(phrase for phrase in own if phrase not in shared) for own in phrases]


def _wrapped(label: str, page_width: float) -> str:
    lines = wrap(label, 0.5 * page_width, SMALL_TYPE).split("\n")
    last = shorten(" ".join(lines[_MOST_LINES_IN_A_ROW - 1 :]), 0.5 * page_width, SMALL_TYPE)
    return "\n".join([*lines[: _MOST_LINES_IN_A_ROW - 1], last]).rstrip()


def _phrases(change: Change) -> list[str]:
    axes = axes_in_name(change.point)
    metric = [metric_title(change.metric).lower()] if change.metric else []
    metric += [change.flow] if change.flow else []
    if "node" in axes:
        quantity = settings_text(item for item in axes.items() if item[0] not in ("node", "measure"))
        return [str(axes["node"]), *filter(None, [quantity]), *metric]
    settings = (settings_text([setting]) for setting in axes.items())
    return [change.point.split("/")[0], *settings, *metric]
