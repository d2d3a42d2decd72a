"""Turns histories into finished pages, or into one panel on a caller's axes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .. import captions
from ..choices import Choice
from ..errors import PlotError
from ..figures import Names, Sheet
from ..fleet.drawing import Drawing
from ..looks import TWO_COLUMNS, Grid, Look
from ..model import AxisValue
from ..overrides import Overrides
from ..own_axes import hang_below
from ..page import Page, Words
from ..scales import set_title
from ..spots import Spot
from ..wording import counted, listing, metric_title, settings_text, units_of
from . import rows, words
from .choosing import DATE, HOST
from .overview import Overview
from .panels import HistoryPainter, Line
from .tracks import Event, History, Track

FEWEST_FOR_AN_OVERVIEW = 5
_MOST_SERIES = 24
_MOST_TESTBEDS_SIDE_BY_SIDE = 4
_MOST_EVENTS_LISTED = 12
_SCREEN_WIDTH = 13.0
_HOW_TO_READ = {
    True: "A dot is a night. Beside a change of level is what changed in the set-up then.",
    False: "A dot is a night, in order of date. A box holds the middle half, around the median. "
    "A percentage is from the median before, and in colour where the level changed just then.",
}

_Panel = tuple[str, list[Line]]


def most_telling(histories: Sequence[History], most: int, only_changed: bool = False) -> set[Track]:
    """The events take turns to name their largest change, newest first. Other tracks get any room left."""
    turns = [
        ((0, turn, -event.night), change.track)
        for history in histories
        for event in history.events
        for turn, change in enumerate(sorted(event.changes, key=lambda one: -abs(one.share)))
    ]
    if not only_changed:
        turns += [((1, place, 0), track) for one in histories for place, track in enumerate(one.tracks)]
    turns.sort(key=lambda turn: turn[0])
    return set(list(dict.fromkeys(track for _, track in turns))[:most])


def draw_overview(
    history: History, look: Look, names: Names, stem: str = "", lists_events: bool = True
) -> tuple[Sheet, Drawing]:
    overview, anonymous = Overview(history), look.paper
    metrics = {track.metric for track in history.tracks}
    subject = metric_title(metrics.pop()) if len(metrics) == 1 else "History"
    title = f"{subject} of {counted(len({track.point.name for track in history.tracks}), 'point')}"
    numbered = list(enumerate(history.events, start=1))
    lines = [
        f"{number}. {words.event_line(event, anonymous, with_sizes=True)}"
        for number, event in numbered[-2 * _MOST_EVENTS_LISTED :]
    ]
    if len(lines) < len(numbered):
        lines.insert(0, f"The CSV has the {counted(len(numbered) - len(lines), 'earlier change')}.")
    lines += ["No change of level was found."] if history.is_judged and not numbered else []
    lines += filter(None, [words.unusual_text([history])])
    text = _words(title, [history], history.tracks, lines if lists_events else [], anonymous)
    with look.context():
        grid = Grid(look.width or (TWO_COLUMNS if look.paper else _SCREEN_WIDTH), 1, overview.height, 1)
        page = Page(look, grid, 1, color_bar=True)
        (axes,) = page.panels
        figure = page.finish(text, overview.paint(axes, page.color_bar))
    drawing = Drawing(
        text.title,
        figure,
        partial(rows.level_rows, history.tracks, anonymous),
        partial(rows.change_table, history.tracks, _caption(replace(text, notes=text.notes[-1:]))),
        lambda: [(axes, spots) for spots in overview.spots()],
    )
    return _sheet(names.take(f"history {stem} overview"), drawing)


def draw_histories(
    histories: Sequence[History], choice: Choice, look: Look, names: Names, drawn: set[Track]
) -> Iterator[tuple[Sheet, Drawing]]:
    """An overview of each history, then a figure for each benchmark and metric of the tracks in `drawn`."""
    parts = figure_groups(histories, choice)
    for some in parts:
        stem = words.history_title(some[0], look.paper)[:50] if len(parts) > 1 else ""
        if choice.x == DATE and len(some) == 1 and len(some[0].tracks) >= FEWEST_FOR_AN_OVERVIEW:
            yield draw_overview(some[0], look, names, stem)
        figures: dict[tuple[str, str], list[Track]] = defaultdict(list)
        for track in (track for history in some for track in history.tracks if track in drawn):
            benchmark = "benchmarks" if "benchmark" in (choice.series or ()) else track.point.benchmark
            figures[benchmark, track.metric].append(track)
        for (benchmark, metric), tracks in figures.items():
            name = f"{stem} {benchmark}-{metric.removeprefix(f'{benchmark}_')}-by-{choice.x}"
            title = f"{benchmark}: {words.metric_words(metric)} by {choice.x}"
            yield from draw_tracks(some, tracks, choice, look, names, (name, title))


def figure_groups(histories: Sequence[History], choice: Choice) -> list[list[History]]:
    """Testbeds share figures, as series, where that is asked for or where few stand side by side."""
    testbeds = {history.timeline.testbed.identity for history in histories}
    few = (
        choice.x != DATE
        and len(testbeds) <= _MOST_TESTBEDS_SIDE_BY_SIDE
        and HOST not in (choice.facets or ())
    )
    series = choice.series or ()
    groups: dict[object, list[History]] = defaultdict(list)
    for history in histories:
        testbed = () if few or HOST in series else history.timeline.testbed.identity
        groups[testbed, tuple(one for one in history.timeline.settings if one[0] not in series)].append(
            history
        )
    return list(groups.values())


def draw_tracks(
    histories: Sequence[History],
    tracks: Sequence[Track],
    choice: Choice,
    look: Look,
    names: Names,
    heading: tuple[str, str],
) -> Iterator[tuple[Sheet, Drawing]]:
    """`heading` is the name of the files, and the title."""
    x, anonymous = choice.x or DATE, look.paper
    panels = _panels(histories, tracks, choice.series or (), anonymous)
    grid = look.grid(len(panels))
    grid = grid if look.paper or len(panels) == 1 else replace(grid, panel_height=1.9)
    pages = [panels[at : at + grid.panels_per_page] for at in range(0, len(panels), grid.panels_per_page)]
    for number, some in enumerate(pages, start=1):
        lines = [line for _, own in some for line in own]
        shown = [line.track for line in lines]
        title = heading[1] + (f" ({number} of {len(pages)})" if len(pages) > 1 else "")
        notes = [*([] if look.paper else [_HOW_TO_READ[x == DATE]]), *_event_lines(shown, anonymous)]
        text = _words(title, histories, shown, notes, anonymous)
        with look.context():
            page, painter = Page(look, grid, len(some)), HistoryPainter(x, lines, anonymous)
            for at, (panel_title, own) in enumerate(some):
                set_title(page.panels[at], panel_title)
                painter.paint(page.panels[at], own)
            figure = page.finish(text, painter.legend)
        table = (
            partial(rows.change_table, shown, _caption(text))
            if x == DATE
            else partial(rows.category_table, shown, x, _caption(text), anonymous)
        )
        spots = partial(_spots, painter, page.panels, some)
        yield _sheet(
            names.take(heading[0]),
            Drawing(text.title, figure, partial(rows.night_rows, shown, anonymous), table, spots),
        )


def draw_onto(axes: Axes, histories: Sequence[History], x: str, legend: bool, overrides: Overrides) -> str:
    """Every track is a series. Returns the caption."""
    tracks = [track for history in histories for track in history.tracks]
    metrics = list(dict.fromkeys(track.metric for track in tracks))
    if any(units_of(metric) != units_of(metrics[0]) for metric in metrics):
        raise PlotError(
            f"{listing(metrics)} differ in unit. Pick one with y=, and draw each on axes of its own."
        )
    every = {"benchmark", "metric", *(axis for track in tracks for axis in track.point.axes)}
    ((title, lines),) = _panels(histories, tracks, every, anonymous=True)
    painter = HistoryPainter(x, lines, anonymous=True)
    painter.paint(axes, lines)
    benchmarks = ", ".join(dict.fromkeys(track.point.benchmark for track in tracks))
    text = _words(
        f"{', '.join(filter(None, (benchmarks, title)))}, by {x}", histories, tracks, [], anonymous=True
    )
    entries: Mapping[str, Artist] = painter.legend if legend else {}
    hang_below(axes, entries, text.caveats, text.notes, overrides)
    return _caption(replace(text, notes=[_HOW_TO_READ[x == DATE], *_event_lines(tracks, True), *text.notes]))


def _panels(
    histories: Sequence[History], tracks: Sequence[Track], series: Sequence[str] | set[str], anonymous: bool
) -> list[_Panel]:
    """A panel holds the tracks that differ only in their testbed, or in the axes of `series`."""
    owners = {history.timeline: history for history in histories}
    testbeds = {history.timeline: words.history_title(history, anonymous) for history in histories}
    if len(set(testbeds.values())) < len(testbeds):
        testbeds = {
            one: f"{title} ({number})" for number, (one, title) in enumerate(testbeds.items(), start=1)
        }
    own: dict[Track, dict[str, AxisValue]] = {
        track: {"benchmark": track.point.benchmark, "metric": track.metric, **track.point.axes}
        for track in tracks
    }
    common = {
        axis for axis, value in own[tracks[0]].items() if all(one.get(axis) == value for one in own.values())
    }
    panels: dict[tuple[tuple[str, AxisValue], ...], list[Line]] = defaultdict(list)
    names: set[AxisValue] = set()
    kinds = {track.point.latency_kind for track in tracks if track.metric.startswith("latency_")}
    for track, settings in own.items():
        named = {
            axis: value for axis, value in settings.items() if axis not in common & {"benchmark", "metric"}
        }
        in_label = {axis: value for axis, value in named.items() if axis in series and axis not in common}
        label = ": ".join(filter(None, (testbeds[track.timeline] * (len(histories) > 1), _text(in_label))))
        if label and len(kinds) > 1 and track.metric.startswith("latency_"):
            label += f" ({captions.latency_kind_text([track.point])})"
        name = next(iter(in_label.values())) if len(in_label) == len(histories) == 1 else label
        names.add(name)
        line = Line(label, name, track, owners[track.timeline])
        panels[tuple(item for item in named.items() if item[0] not in in_label)].append(line)
    if len(names) > _MOST_SERIES:
        raise PlotError(
            f"{len(names)} series would share a panel, and at most {_MOST_SERIES} can be told apart. "
            "Pick points with --where, or in Python with where()."
        )
    # The y axis names the metric.
    return [(settings_text(one for one in key if one[0] != "metric"), lines) for key, lines in panels.items()]


def _text(settings: Mapping[str, AxisValue]) -> str:
    axes = settings_text(item for item in settings.items() if item[0] != "metric")
    return ": ".join(
        filter(None, (axes, metric_title(str(settings["metric"])) if "metric" in settings else ""))
    )


def _event_lines(tracks: Sequence[Track], anonymous: bool) -> list[str]:
    events: list[Event] = list(dict.fromkeys(change.event for track in tracks for change in track.changes))
    events.sort(key=lambda event: event.timeline.dates[event.night])
    several = len({track.timeline for track in tracks}) > 1
    lines = [
        f"Level changed{f' on {event.timeline.testbed.title(anonymous)}' if several else ''}, "
        + words.event_line(event, anonymous)
        for event in events[-_MOST_EVENTS_LISTED:]
    ]
    earlier = len(events) - len(lines)
    return [f"{counted(earlier, 'earlier change')} of level not listed.", *lines] if earlier else lines


def _words(
    title: str, histories: Sequence[History], tracks: Sequence[Track], notes: Sequence[str], anonymous: bool
) -> Words:
    notes = list(notes)
    for history in histories:
        if points := [track.point for track in tracks if track.timeline is history.timeline]:
            latest = max(points, key=lambda point: history.timeline.runs.index(point.run))
            (devices,) = captions.provenance([latest], anonymous)
            notes.append(
                f"{words.coverage(history)} The latest: {devices.removeprefix(f'{latest.run.label}: ')}"
            )
    place = (
        f", on {words.history_title(histories[0], anonymous)}"
        if len(histories) == 1 and not anonymous
        else ""
    )
    return Words(title + place, captions.caveats([track.point for track in tracks]), notes)


def _caption(text: Words) -> str:
    return " ".join([f"{text.title}.", *text.notes, *(f"{caveat}." for caveat in text.caveats)])


def _spots(
    painter: HistoryPainter, all_axes: Sequence[Axes], panels: Sequence[_Panel]
) -> list[tuple[Axes, Sequence[Spot]]]:
    return [(axes, spots) for at, axes in enumerate(all_axes) for spots in painter.spots(axes, panels[at][1])]


def _sheet(name: str, drawing: Drawing) -> tuple[Sheet, Drawing]:
    return Sheet(name, drawing.figure, drawing.rows, drawing.table), drawing
