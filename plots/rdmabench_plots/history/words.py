"""What figures, tables and the report say about a history. An anonymous text names no host or path."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from ..comparison import percent_text
from ..wording import counted, metric_title, printable, settings_text
from .levels import FEWEST_NIGHTS
from .timeline import Difference, Timeline
from .tracks import Change, Event, History, Track

NOTHING_CHANGED = "nothing recorded changed"
_LONGEST_VALUE = 60
_PRIVATE = ("host", "environment", "profile")
_MOST_PLACES = 3


def day(timeline: Timeline, night: int) -> str:
    """With the time, where a day has several results."""
    if night >= len(timeline.dates):
        return "no date"
    return (
        f"{timeline.dates[night]:%Y-%m-%d %H:%M}"
        if timeline.is_hourly
        else f"{timeline.dates[night]:%Y-%m-%d}"
    )


def span(timeline: Timeline, first: int, last: int) -> str:
    return " to ".join(dict.fromkeys((day(timeline, first), day(timeline, last))))


def when(event: Event) -> str:
    return span(event.timeline, event.night, event.last if event.is_drift else event.night)


def doubt(event: Event) -> str:
    """The other dates that a step may have had."""
    timeline = event.timeline
    if event.is_drift:
        return "a drift"
    if event.first in timeline.gaps:
        return f"after {day(timeline, event.first - 1)}, by {day(timeline, event.last)}"
    return f"within {span(timeline, event.first, event.last)}" if event.first < event.last else ""


def size(share: float) -> str:
    return "from 0" if math.isinf(share) else percent_text(share)


def sizes(changes: Sequence[Change]) -> list[str]:
    """For example: message rate worse, −9.1% to −12.0% at 14 points."""
    groups: dict[tuple[str, str], list[float]] = {}
    for change in sorted(changes, key=lambda one: one.direction != "worse"):
        groups.setdefault((change.track.metric, change.direction), []).append(change.share)
    return [
        f"{metric_words(metric)} {direction}, "
        + " to ".join(dict.fromkeys(size(pick(shares, key=abs)) for pick in (min, max)))
        + f" at {counted(len(shares), 'point')}"
        for (metric, direction), shares in groups.items()
    ]


def difference_text(difference: Difference, anonymous: bool, of_points: bool = False) -> str:
    before, after = difference.before, difference.after
    if difference.what in ("environment", "inline limit"):
        old, new = before.split(), after.split()
        before = " ".join(word for word in old if word not in new and word != "none") or "unset"
        after = " ".join(word for word in new if word not in old and word != "none") or "unset"
    hidden = anonymous and difference.what in _PRIVATE
    text = f"{difference.what} " + ("changed" if hidden else f"{clipped(before)} → {clipped(after)}")
    where = difference.where
    places = [counted(len(where), "end")] if len(where) > _MOST_PLACES else list(where)
    places += [counted(len(difference.points), "point")] if of_points and difference.points else []
    return printable(text + (f" at {', '.join(places)}" if places else ""))


def causes(event: Event, anonymous: bool, change: Change | None = None) -> list[str]:
    """All that is known to have changed beside the level: of the event, or of one of its points."""
    differences = change.set_up if change else event.set_up
    lines = [
        difference_text(one, anonymous, of_points=change is None)
        + (f" on {day(event.timeline, one.night)}" if one.night != event.night or event.is_drift else "")
        for one in differences
        if not one.is_routine
    ]
    lines = [*_hosts(event), *lines]
    routine = dict.fromkeys(difference_text(one, anonymous) for one in differences if one.is_routine)
    if not (usual := ", ".join(list(routine)[:_MOST_PLACES])):
        return lines or [NOTHING_CHANGED]
    return [*lines, f"{'and' if lines else f'{NOTHING_CHANGED}, except'} as on many nights: {usual}"]


def cause_names(change: Change) -> list[str]:
    """Only what changed, without the values."""
    names = [*_brief_hosts(change.event), *(one.what for one in change.set_up if not one.is_routine)]
    return list(dict.fromkeys(names)) or [NOTHING_CHANGED]


def brief_causes(change: Change, anonymous: bool) -> list[str]:
    """Ever shorter texts to stand beside a mark."""
    names = cause_names(change)
    if names == [NOTHING_CHANGED]:
        return [NOTHING_CHANGED, "same set-up"]
    texts = [difference_text(one, anonymous) for one in change.set_up if not one.is_routine]
    whole = ", ".join(dict.fromkeys([*_brief_hosts(change.event), *texts]))
    return [whole, ", ".join(names), *([f"{names[0]} and more"] if len(names) > 1 else [])]


def unusual_text(histories: Sequence[History]) -> str:
    count = sum(track.unusual_nights > 0 for history in histories for track in history.tracks)
    text = f"The latest result has {counted(count, 'unusual value')}, too recent to tell from a bad night."
    return text if count else ""


def event_line(event: Event, anonymous: bool, with_sizes: bool = False) -> str:
    remark = f" ({text})" if (text := doubt(event)) else ""
    moved = f"{_first_few(sizes(event.changes), 3)}. In the set-up, " if with_sizes else ""
    return f"{when(event)}{remark}: {moved}{_first_few(causes(event, anonymous), 5)}."


def _first_few(lines: Sequence[str], most: int) -> str:
    more = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "; ".join([*lines[:most], *more])


def metric_words(metric: str) -> str:
    """Its title, within a sentence."""
    title = metric_title(metric)
    return title if title[1:2].isupper() else title[:1].lower() + title[1:]


def point_title(track: Track) -> str:
    return settings_text(track.point.axes.items()) or track.point.benchmark


def history_title(history: History, anonymous: bool) -> str:
    timeline = history.timeline
    settings = [f"{axis} {clipped(value)}" for axis, value in timeline.settings]
    return ", ".join([timeline.testbed.title(anonymous), *settings])


def coverage(history: History) -> str:
    """How many nights there are, and what is wrong with some."""
    timeline = history.timeline
    dated = f", {span(timeline, 0, len(timeline.dates) - 1)} (UTC)" if timeline.dates else ""
    troubles = Counter(trouble for own in troubles_of(timeline).values() for trouble in own)
    parts = [f"{count} {trouble}" for trouble, count in troubles.items()]
    parts += [counted(len(timeline.gaps), "gap")] if timeline.gaps else []
    text = f"{counted(len(timeline.runs), 'result')}{dated}" + (f": {', '.join(parts)}." if parts else ".")
    few = f" A change of level cannot be told from fewer than {FEWEST_NIGHTS} dated results."
    return text if history.is_judged else text + few


def troubles_of(timeline: Timeline) -> dict[int, list[str]]:
    found = {}
    for night, run in enumerate(timeline.runs):
        troubles = [] if run.complete else ["incomplete"]
        troubles += ["with failed points"] * any(point.status == "failed" for point in timeline.points[night])
        if troubles:
            found[night] = troubles
    return found


def clipped(value: str) -> str:
    half = _LONGEST_VALUE // 2
    return value if len(value) <= _LONGEST_VALUE else f"{value[:half]}…{value[-half:]}"


def _hosts(event: Event) -> list[str]:
    return [
        f"the host got {'slower' if share > 0 else 'faster'} at rank {rank} "
        f"(a fixed piece of work takes {abs(share):.0%} {'more' if share > 0 else 'less'} time)"
        for rank, share in sorted(event.host_slowdowns.items())
    ]


def _brief_hosts(event: Event) -> list[str]:
    return [f"host {'slower' if share > 0 else 'faster'}" for share in event.host_slowdowns.values()]
