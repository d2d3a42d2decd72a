"""The History section: what changed and when, then an overview, then the points that changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..choices import Choice
from ..figures import Names
from ..history import words
from ..history.choosing import DATE
from ..history.figures import most_telling
from ..history.levels import FEWEST_NIGHTS
from ..history.tracks import Event, History, Track, direction_of, share_of
from ..wording import counted, metric_title
from .banners import Banner
from .pictures import Picture, draw_history
from .tables import Cell, Column, Row, Table, amount_cell, table_of

# These keep the page quick to make and to open. The tables hold every change.
_MOST_PANELS = 32
_MOST_TESTBEDS_DRAWN = 8
_TONES = {"worse": "bad", "better": "good"}


@dataclass(frozen=True)
class Chronicle:
    """One testbed's part of the section."""

    title: str
    coverage: str
    is_judged: bool
    events: Table
    unusual: Table
    pictures: Sequence[Picture]
    remark: str
    changes: Table
    quiet: Table
    nights: Table


def chronicles_of(histories: Sequence[History], choice: Choice, names: Names) -> list[Chronicle]:
    # The testbeds on which something changed are drawn first.
    drawn = sorted(histories, key=lambda history: not history.events)[:_MOST_TESTBEDS_DRAWN]
    # A reader who chose what to draw, or has few points, wants to see the steady ones too.
    whole = choice != Choice(x=DATE) or sum(len(history.tracks) for history in drawn) <= _MOST_PANELS / 2
    tracks = most_telling(drawn, _MOST_PANELS, only_changed=not whole)
    return [
        Chronicle(
            title=words.history_title(history, anonymous=False),
            coverage=words.coverage(history),
            is_judged=history.is_judged,
            events=_events(history),
            unusual=_unusual(history),
            pictures=draw_history(history, tracks, choice, names) if history in drawn else [],
            remark=_remark([one for one in history.tracks if whole or one.changes], tracks),
            changes=_changes(history),
            quiet=_quiet(history),
            nights=_nights(history),
        )
        for history in histories
    ]


def history_banners(histories: Sequence[History]) -> Iterator[Banner]:
    events = [event for history in histories for event in history.events]
    unusual = words.unusual_text(histories)
    if not any(history.is_judged for history in histories):
        yield Banner(
            "doubt",
            "Too few nights to tell a change of level.",
            f"It takes {FEWEST_NIGHTS} dated results.",
            "history",
        )
    elif not events:
        yield Banner("doubt" if unusual else "good", "No change of level was found.", unusual, "history")
    else:
        latest = max(events, key=lambda event: event.timeline.dates[event.last])
        worse = any(change.direction == "worse" for event in events for change in event.changes)
        place = f" on {latest.timeline.testbed.title(False)}" if len(histories) > 1 else ""
        text = f"The latest{place}, {words.event_line(latest, False, with_sizes=True)} {unusual}"
        yield Banner(
            "doubt" if worse or unusual else "good",
            f"{counted(len(events), 'change')} of level.",
            text,
            "history",
        )


def _remark(wanted: Sequence[Track], drawn: set[Track]) -> str:
    count = sum(track in drawn for track in wanted)
    if count == len(wanted):
        return ""
    return (
        f"Only {count} of {len(wanted):,} panels are drawn, with the largest of each change first. "
        "rdmabench plot draws the others."
    )


def _date_cell(event: Event) -> Cell:
    aside = (
        f"a drift, until {words.day(event.timeline, event.last)}" if event.is_drift else words.doubt(event)
    )
    return Cell(words.day(event.timeline, event.night), event.night, aside, "date")


def _events(history: History) -> Table:
    rows = []
    for number, event in reversed(list(enumerate(history.events, start=1))):
        directions = {change.direction for change in event.changes}
        tone = "bad" if "worse" in directions else "good" if directions == {"better"} else ""
        first, *others = event.points
        cells = [
            Cell(str(number), number),
            _date_cell(event),
            _lines_cell(words.sizes(event.changes), f"prose {tone}"),
            _lines_cell(words.causes(event, anonymous=False), "prose"),
            Cell(first, len(event.points), tone="name", more=others),
        ]
        rows.append(Row(cells))
    titles = ("Date", "Change", "In the set-up", "Points")
    return table_of([Column("No.", is_number=True), *map(Column, titles)], rows)


def _lines_cell(lines: Sequence[str], tone: str, most: int = 6) -> Cell:
    return Cell(lines[0], tone=tone, more=lines[most:], lines=lines[1:most])


def _step_cells(track: Track, before: float, after: float) -> list[Cell]:
    share, direction = share_of(before, after), direction_of(track.metric, before, after)
    return [
        Cell(track.point.name, tone="name"),
        Cell(metric_title(track.metric)),
        amount_cell(track.metric, before),
        amount_cell(track.metric, after),
        Cell(words.size(share), min(share, 1e9), direction, _TONES.get(direction, "")),
    ]


def _changes(history: History) -> Table:
    rows = [
        Row(
            [
                Cell(words.span(history.timeline, change.night, change.end), change.night, tone="date"),
                *_step_cells(change.track, change.before, change.after),
                Cell(", ".join(words.cause_names(change))),
            ]
        )
        for event in reversed(history.events)
        for change in sorted(event.changes, key=lambda one: -abs(one.share))
    ]
    numbers = (Column(title, is_number=True) for title in ("Before", "After", "Change"))
    return table_of([Column("Date"), Column("Point"), Column("Metric"), *numbers, Column("Set-up")], rows)


def _unusual(history: History) -> Table:
    rows = [
        Row(
            [
                Cell(words.day(history.timeline, track.nights[-count]), -count, tone="date"),
                *_step_cells(track, track.levels[-1], track.values[-1]),
            ]
        )
        for track in history.tracks
        if (count := track.unusual_nights)
    ]
    numbers = (Column(title, is_number=True) for title in ("Level", "Latest", "Off by"))
    return table_of([Column("Since"), Column("Point"), Column("Metric"), *numbers], rows)


def _quiet(history: History) -> Table:
    rows = [
        Row([_date_cell(event), _lines_cell(words.causes(event, anonymous=False), "prose")])
        for event in reversed(history.quiet_events)
    ]
    return table_of([Column("Date"), Column("In the set-up")], rows)


def _nights(history: History) -> Table:
    """Gaps, runs that went wrong, and points that came and went."""
    timeline = history.timeline
    entries: dict[tuple[int, str], list[str]] = defaultdict(list)
    for night in timeline.gaps:
        entries[night, f"The first result since {words.day(timeline, night - 1)}"] = []
    for night, run in enumerate(timeline.runs):
        if not run.complete:
            entries[night, f"Stopped early: {run.stopped or 'it was killed, or is going on'}"] = []
        for point in (point for point in timeline.points[night] if point.status == "failed"):
            entries[night, f"Failed: {point.reason or 'no reason was recorded'}"].append(point.name)
    measured: dict[str, set[int]] = defaultdict(set)
    for track in history.tracks:
        measured[track.point.name].update(track.nights)
    # By days, since the points of a second plan may be measured an hour later each night.
    days = [moment.date() for moment in timeline.dates]
    whole = [day for night, day in enumerate(days) if timeline.runs[night].complete]
    for name, nights in measured.items():
        if whole and max(nights) < len(days):
            if days[min(nights)] > whole[0]:
                entries[min(nights), "Measured for the first time"].append(name)
            if days[max(nights)] < whole[-1]:
                entries[max(nights), "Measured for the last time"].append(name)
    rows = [
        Row(
            [
                Cell(words.day(timeline, night), night, tone="date"),
                Cell(text, tone="prose"),
                Cell(names[0], len(names), tone="name", more=names[1:]) if names else Cell(),
            ]
        )
        for (night, text), names in sorted(entries.items(), reverse=True)
    ]
    return table_of([Column("Date"), Column("What happened"), Column("Points")], rows)
