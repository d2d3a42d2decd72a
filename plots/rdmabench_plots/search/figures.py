"""Draws all the workloads that a search judged, and each anomaly at the edges of its conditions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import captions
from ..figures import Names, Sheet
from ..fleet.drawing import SUSPECT_COLOR, Drawing, caption_of
from ..looks import TWO_COLUMNS, Grid, Look
from ..page import Page, Words
from ..rows import Row, device_kind
from ..scales import label_rows, set_label
from ..spots import Spot
from ..styles import COLORS, tint
from ..tables import Table
from ..typesetting import SMALL_TYPE, literal
from .reading import Anomaly, Judged, Search, Side, share_text

_SHARE = "Share of the expected rate"
_EXPECTED = "The expected rate follows from this NIC's own measured peaks."
# A point far above its expected rate would flatten the others, and is drawn here.
_HIGHEST_SHARE = 1.5
_MARKS: dict[str, dict[str, Any]] = {
    "healthy": {"marker": "o", "color": COLORS[0], "markersize": 3},
    "slow, but ruled out": {"marker": "s", "color": "0.45", "markerfacecolor": "none"},
    "with a symptom": {"marker": "v", "color": SUSPECT_COLOR},
    "failed": {"marker": "x", "color": SUSPECT_COLOR},
}
_FILLS: dict[str, dict[str, Any]] = {
    "inside": {
        "facecolor": tint(SUSPECT_COLOR, 0.3),
        "hatch": "////",
        "edgecolor": "black",
        "linewidth": 0.5,
    },
    "outside": {"facecolor": tint(COLORS[0], 0.3), "edgecolor": "black", "linewidth": 0.5},
}


def draw_searches(searches: Sequence[Search], look: Look, names: Names) -> Iterator[tuple[Sheet, Drawing]]:
    for search in searches:
        stem = f"search {search.label[:40] if len(searches) > 1 else ''}"
        yield from ((sheet, drawing) for _, sheet, drawing in draw_search(search, look, names, stem))


def draw_search(search: Search, look: Look, names: Names, stem: str) -> Iterator[tuple[int, Sheet, Drawing]]:
    """Each with its anomaly's number, which for the overview is 0."""

    def numbered(number: int, name: str, drawing: Drawing) -> tuple[int, Sheet, Drawing]:
        return number, Sheet(names.take(name), drawing.figure, drawing.rows, drawing.table), drawing

    if search.judged:
        yield numbered(0, stem, _overview(search, look))
    for anomaly in (anomaly for anomaly in search.anomalies if anomaly.edges):
        yield numbered(anomaly.number, f"{stem} anomaly {anomaly.number}", _edges(search, anomaly, look))


def _overview(search: Search, look: Look) -> Drawing:
    judged = list(enumerate(search.judged.values(), start=1))
    how = f"Each mark is a workload, and a number marks the simplest one of that anomaly. {_EXPECTED}"
    how = how if search.anomalies else f"Each mark is a workload. {_EXPECTED}"
    if any((one.share or 0) > _HIGHEST_SHARE for _, one in judged):
        how += f" Higher shares are drawn at {_HIGHEST_SHARE:.0%}."
    words = _words(search, look, "Search: every workload that was judged", how)
    series = {kind: [_spot(place, one) for place, one in judged if _kind(one) == kind] for kind in _MARKS}
    with look.context():
        page = _page(look, 2.6)
        (axes,) = page.panels
        entries: dict[str, Artist] = {}
        for kind, spots in series.items():
            if spots:
                xs, ys = [spot.x for spot in spots], [spot.y for spot in spots]
                (entries[kind],) = axes.plot(xs, ys, linestyle="none", label=kind, **_MARKS[kind])
        _number_anomalies(axes, search)
        highest = max(spot.y for spots in series.values() for spot in spots)
        axes.set(xlim=(0, len(judged) + 1), ylim=(-0.05, max(highest, 1) + 0.1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        set_label(axes.xaxis, "Workloads, in the order measured")
        figure = page.finish(words, entries | _share_axis(axes.yaxis, search))
    rows = [_row(search, one.point, one.share, {"order": place, "stage": one.stage}) for place, one in judged]
    cells = [[one.point, one.stage, one.remark, share_text(one.share)] for _, one in judged]
    table = Table(caption_of(words, how), ("Workload", "Stage", "Remark", _SHARE), cells, 3)
    return Drawing(
        words.title, figure, lambda: rows, lambda: table, lambda: [(axes, spots) for spots in series.values()]
    )


def _kind(one: Judged) -> str:
    healthy, ruled_out, suspect, failed = _MARKS
    return (
        failed if one.share is None else ruled_out if one.ruled_out else suspect if one.symptoms else healthy
    )


def _spot(place: int, one: Judged) -> Spot:
    lines = [one.point, f"{share_text(one.share)}, in the stage '{one.stage}'", one.remark]
    return Spot(place, min(one.share or 0, _HIGHEST_SHARE), lines)


def _number_anomalies(axes: Axes, search: Search) -> None:
    places = {name: place for place, name in enumerate(search.judged, start=1)}
    box = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": SUSPECT_COLOR, "linewidth": 0.8}
    for anomaly in search.anomalies:
        for name in (name for name in anomaly.points[:1] if name in places):
            x, y, *_ = _spot(places[name], search.judged[name])
            axes.annotate(
                str(anomaly.number),
                (x, y),
                (0, 16),
                textcoords="offset points",
                ha="center",
                fontsize=SMALL_TYPE,
                bbox=box,
                arrowprops={"arrowstyle": "-", "color": SUSPECT_COLOR, "linewidth": 0.8},
            )


def _edges(search: Search, anomaly: Anomaly, look: Look) -> Drawing:
    bars = [
        (2.6 * index + step, edge.condition, where, side)
        for index, edge in enumerate(anomaly.edges)
        for step, (where, side) in enumerate(zip(_FILLS, (edge.inside, edge.outside)))
    ]
    how = f"The two workloads of a pair differ only in that condition. {_EXPECTED}"
    words = _words(search, look, f"Anomaly {anomaly.number}: {', '.join(anomaly.conditions)}", how)
    with look.context():
        page = _page(look, 0.5 * len(anomaly.edges) + 0.2)
        (axes,) = page.panels
        spots = []
        for y, _, where, side in bars:
            length = min(side.share or 0, _HIGHEST_SHARE)
            axes.barh(y, length, 0.9, label=where, **_FILLS[where])
            text = _outcome(search, side)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.annotate(
                literal(text),
                (length, y),
                (4, 0),
                textcoords="offset points",
                va="center",
                size=SMALL_TYPE,
                bbox=box,
            )
            spots.append(Spot(length / 2, y, [side.setting, text, side.point], length, 0.9))
        longest = max(spot.width for spot in spots)
        axes.set(xlim=(0, max(longest, 1) + 0.35), ylim=(bars[-1][0] + 0.8, -0.8))
        axes.grid(visible=False, axis="y")
        label_rows(axes.yaxis, {y: side.setting for y, _, _, side in bars}, 1.6)
        entries: dict[str, Artist] = {f"just {where}": Patch(**fill) for where, fill in _FILLS.items()}
        figure = page.finish(words, entries | _share_axis(axes.xaxis, search))
    rows = [
        _row(search, side.point, side.share, {"condition": condition, "side": where, "setting": side.setting})
        for _, condition, where, side in bars
    ]
    cells = [[side.setting, where, _outcome(search, side)] for _, _, where, side in bars]
    table = Table(caption_of(words, how), ("Setting", "Side", _SHARE), cells, 2)
    return Drawing(words.title, figure, lambda: rows, lambda: table, lambda: [(axes, spots)])


def _outcome(search: Search, side: Side) -> str:
    """A bar shows slowness by itself, but neither its cause nor any other symptom."""
    judged = search.judged.get(side.point)
    if judged and judged.ruled_out:
        return f"{share_text(side.share)}, {judged.remark}"
    others = [symptom for symptom in (judged.symptoms if judged else ()) if symptom != "slow"]
    return ", ".join(others if side.share is None and others else [share_text(side.share), *others])


def _page(look: Look, height: float) -> Page:
    return Page(look, Grid(look.width or (TWO_COLUMNS if look.paper else 8.0), 1, height, 1), 1)


def _share_axis(axis: Axis, search: Search) -> dict[str, Artist]:
    """Returns the legend's entry for the limit, if the result has one."""
    axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    set_label(axis, _SHARE)
    rule = axis.axes.axhline if axis.axis_name == "y" else axis.axes.axvline
    rule(1, color="0.5", linewidth=0.6, zorder=0.9)
    if search.slow_share is None:
        return {}
    limit = rule(search.slow_share, color="0.3", linewidth=0.8, linestyle=(0, (4, 2)), zorder=0.9)
    return {f"slow below {search.slow_share:.0%}": limit}


def _words(search: Search, look: Look, title: str, how_to_read: str) -> Words:
    measured = [point for point in search.points if point.status == "ok"] or search.points
    notes = [*([] if look.paper else [how_to_read]), *captions.partial_runs(search.points)]
    return Words(
        title, captions.caveats(measured), [*captions.provenance(measured, look.paper), " ".join(notes)]
    )


def _row(search: Search, point: str, share: float | None, fields: Row) -> Row:
    judged, some = search.judged.get(point), search.points[:1]
    return {
        "label": search.label,
        "point": point,
        **fields,
        "rate_share": share,
        "remark": judged.remark if judged else "",
        "device_kind": device_kind(device for one in some for device in one.sources + one.targets),
        "path": next((one.path for one in some), None),
    }
