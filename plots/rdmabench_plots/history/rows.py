"""A history as tidy rows, and as tables for people."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

from ..captions import devices_text
from ..rows import Row, device_kind
from ..tables import MISSING, Table
from ..wording import amount_text, counted, metric_title
from . import words
from .choosing import FIRMWARE, category_of
from .timeline import Timeline
from .tracks import Change, Track


def night_rows(tracks: Sequence[Track], anonymous: bool) -> list[Row]:
    """A row for each night on which a point was tried. All have the same keys."""
    axes: Row = dict.fromkeys(axis for track in tracks for axis in track.point.axes)
    nights = {one: list(_nights(one, anonymous)) for one in {track.timeline for track in tracks}}
    rows = []
    for track in tracks:
        identity = _identity(track) | axes | dict(track.point.axes) | _identity(track)
        levels = {night: track.levels[index] for index, night in enumerate(track.nights)}
        for night, point in sorted(track.points.items()):
            estimate = point.metrics[track.metric] if night in levels else None
            when, where = nights[track.timeline][night]
            row: Row = {
                "value": estimate.value if estimate else None,
                "low": estimate.low if estimate else None,
                "high": estimate.high if estimate else None,
                "level": levels.get(night),
                "status": point.status,
                "reason": point.reason,
                "latency_kind": point.latency_kind,
                "path": point.path,
            }
            rows.append(when | identity | row | where)
    return rows


def change_rows(changes: Sequence[Change], anonymous: bool) -> list[Row]:
    return [
        {
            "date": _moment(change.track.timeline, change.night),
            "earliest": _moment(
                change.track.timeline, change.night if change.is_drift else change.event.first
            ),
            "latest": _moment(change.track.timeline, change.end if change.is_drift else change.event.last),
            **_identity(change.track),
            "kind": "drift" if change.is_drift else "step",
            "before": change.before,
            "after": change.after,
            "change": change.share if change.before else None,
            "direction": change.direction,
            "set_up": "; ".join(words.causes(change.event, anonymous, change)),
            **_origin(change.track, anonymous),
        }
        for change in changes
    ]


def level_rows(tracks: Sequence[Track], anonymous: bool) -> list[Row]:
    """The level at which each track starts, then each change."""
    rows: list[Row] = []
    for track in tracks:
        start: Row = {"date": _moment(track.timeline, track.nights[0]), "earliest": None, "latest": None}
        level: Row = {"kind": "start", "before": None, "after": track.levels[0], "change": None}
        rest: Row = {"direction": None, "set_up": None}
        rows += [
            start | _identity(track) | level | rest | _origin(track, anonymous),
            *change_rows(track.changes, anonymous),
        ]
    return rows


def change_table(tracks: Sequence[Track], caption: str) -> Table:
    changes = sorted((one for track in tracks for one in track.changes), key=lambda one: one.event.night)
    rows = [
        [
            words.span(change.track.timeline, change.night, change.end),
            f"{change.track.point.benchmark}: {words.point_title(change.track)}",
            metric_title(change.track.metric),
            ", ".join(words.cause_names(change)),
            *(amount_text(change.track.metric, amount) for amount in (change.before, change.after)),
            words.size(change.share),
        ]
        for change in changes
    ]
    return Table(caption, ["Date", "Point", "Metric", "Set-up", "Before", "After", "Change"], rows, 4)


def category_table(tracks: Sequence[Track], axis: str, caption: str, anonymous: bool) -> Table:
    several = len({track.timeline for track in tracks}) > 1
    rows = []
    for track in tracks:
        place = f"{track.timeline.testbed.title(anonymous)}: " if several else ""
        for category, values in values_by(track, axis).items():
            amounts = [amount_text(track.metric, amount) for amount in quartiles(values)]
            middle = f"{amounts[0]} to {amounts[2]}" if len(values) > 1 else MISSING
            rows.append([place + words.point_title(track), category, f"{len(values)}", amounts[1], middle])
    return Table(caption, ["Point", axis.capitalize(), "Nights", "Median", "Middle half"], rows, 2)


def values_by(track: Track, axis: str) -> dict[str, list[float]]:
    groups: dict[str, list[float]] = {}
    for index, night in enumerate(track.nights):
        groups.setdefault(category_of(track.timeline.runs[night], axis), []).append(track.values[index])
    return groups


def quartiles(values: Sequence[float]) -> list[float]:
    return statistics.quantiles(values, method="inclusive") if len(values) > 1 else [values[0]] * 3


def spread_text(metric: str, values: Sequence[float]) -> list[str]:
    low, median, high = (amount_text(metric, amount) for amount in quartiles(values))
    return [f"median {median} of {counted(len(values), 'night')}", f"middle half {low} to {high}"]


def _identity(track: Track) -> Row:
    return {"benchmark": track.point.benchmark, "point": track.point.name, "metric": track.metric}


def _origin(track: Track, anonymous: bool) -> Row:
    devices = track.point.sources + track.point.targets
    return {"devices": devices_text(devices, anonymous), "device_kind": device_kind(devices)}


def _moment(timeline: Timeline, night: int) -> str | None:
    return f"{timeline.dates[night].isoformat()}Z" if night < len(timeline.dates) else None


def _nights(timeline: Timeline, anonymous: bool) -> Iterator[tuple[Row, Row]]:
    for night, run in enumerate(timeline.runs):
        ends = {end for point in timeline.points[night] for end in point.sources + point.targets}
        devices = sorted(ends, key=lambda device: (device.host, device.name))
        when: Row = {"date": _moment(timeline, night), "firmware": category_of(run, FIRMWARE)}
        where: Row = {"devices": devices_text(devices, anonymous), "device_kind": device_kind(devices)}
        yield when | {"label": run.set_up.label or None}, {"complete": run.complete} | where
