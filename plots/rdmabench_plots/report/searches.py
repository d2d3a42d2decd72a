"""What a search found, with all that a vendor needs to see it again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..charts import RATE, TAIL_LATENCY, THROUGHPUT
from ..errors import blaming
from ..figures import Names
from ..model import Point
from ..reading import Json
from ..search.reading import Anomaly, Search, share_text
from ..wording import amount_text, counted, metric_title
from .banners import Banner
from .inputs import Result
from .pictures import Picture, draw_finds
from .tables import Cell, Column, Row, Table, count_cell, estimate_cell, table_of

_FACTS = (
    "host",
    "device",
    "board",
    "firmware",
    "driver",
    "protocol",
    "link rate",
    "PCIe speed",
    "PCIe width",
)
_METRICS = (RATE, THROUGHPUT, TAIL_LATENCY)
# For each operation, a counter must rise this many times as much as in the healthy workload.
_NOTABLE_RISE = 1.5


@dataclass(frozen=True)
class Find:
    anomaly: Anomaly
    picture: Picture | None
    figures: Table
    counters: Table
    counters_note: str


@dataclass(frozen=True)
class SearchReport:
    label: str
    banner: Banner
    summary: Sequence[str]
    devices: Table
    finds: Sequence[Find]
    overview: Picture | None
    judged: Table


def search_report(result: Result, search: Search, names_result: bool, names: Names) -> SearchReport:
    pictures = draw_finds(search, names)
    points = {point.name: point for point in result.points}
    entries = {point.name: entry for point, entry in result.entries}
    with blaming(result.path):
        finds = [
            Find(one, pictures.get(one.number), _figures(one, points), *_counters(one, entries))
            for one in search.anomalies
        ]
    return SearchReport(
        label=result.label,
        banner=_banner(search, f" in {result.label}" if names_result else ""),
        summary=search.summary,
        devices=_devices(result.points),
        finds=finds,
        overview=pictures.get(0),
        judged=_judged(search, points),
    )


def _banner(search: Search, where: str) -> Banner:
    if count := len(search.anomalies):
        doubtful = sum(not anomaly.is_confirmed for anomaly in search.anomalies)
        lead = f"{count:,} {'anomaly' if count == 1 else 'anomalies'} found{where}."
        return Banner("bad", lead, f"Not confirmed: {doubtful}." if doubtful else "", "search")
    reach = f"The search judged {counted(len(search.judged), 'workload')}."
    if search.verdict == "none":
        return Banner("good", f"No anomaly found{where}.", f"{reach} Others may still hide one.", "search")
    return Banner("doubt", f"Cannot tell whether there is an anomaly{where}.", reach, "search")


def _devices(points: Sequence[Point]) -> Table:
    facts = points[0].run.set_up.facts if points else {}
    ends: dict[str, dict[str, str]] = {}
    for fact, value in facts.items():
        if fact.what in (*_FACTS, "kernel"):
            ends.setdefault(fact.where, {})[fact.what] = value
    titles = (*_FACTS, "kernel")
    rows = [Row([Cell(end), *(Cell(own.get(what, "")) for what in titles)]) for end, own in ends.items()]
    return table_of([Column(title[0].upper() + title[1:]) for title in ("end", *titles)], rows)


def _figures(anomaly: Anomaly, points: Mapping[str, Point]) -> Table:
    rows = [
        Row(
            [
                Cell(title),
                Cell(name, tone="name"),
                *(estimate_cell(metric, points[name].metrics.get(metric)) for metric in _METRICS),
            ]
        )
        for title, some in (("shows it", anomaly.points), ("avoids it", anomaly.healthy_points))
        for name in some[:1]
        if name in points
    ]
    numbers = (Column(metric_title(metric), is_number=True) for metric in _METRICS)
    return table_of([Column("Workload"), Column("Point"), *numbers], rows)


def _counters(anomaly: Anomaly, entries: Mapping[str, Json]) -> tuple[Table, str]:
    """The table, and a sentence that says what it holds or why it is empty."""
    own, healthy = (
        _rises(entries.get(some[0], {}) if some else {}) for some in (anomaly.points, anomaly.healthy_points)
    )
    rows = [
        Row([Cell(port), Cell(name, tone="name"), _rise_cell(rise), _rise_cell(healthy.get((port, name)))])
        for (port, name), rise in own.items()
        if rise > _NOTABLE_RISE * healthy.get((port, name), 0)
    ]
    numbers = (Column(title, is_number=True) for title in ("Shows it", "Avoids it"))
    table = table_of([Column("Port"), Column("Counter"), *numbers], rows)
    if not own:
        return table, "No counter was recorded for this workload."
    if not rows:
        return table, "No counter rose much more than in the workload that avoids it." if healthy else "None."
    return table, "The rise for each thousand operations."


def _rises(entry: Json) -> dict[tuple[str, str], float]:
    """For each thousand operations, since the points differ in rate and in their number of repetitions."""
    operations = sum(repetition["operations"] for repetition in entry.get("repetitions") or [])
    return {
        (f"rank {port['rank']}, {port['device']} port {port['port']}", str(name)): 1000 * rise / operations
        for port in (entry.get("counters") or [] if operations else [])
        for group in ("port_counters", "hw_counters")
        for name, rise in (port.get(group) or {}).items()
        if rise is not None
    }


def _rise_cell(rise: float | None) -> Cell:
    return Cell() if rise is None else Cell(amount_text("", rise), rise)


def _judged(search: Search, points: Mapping[str, Point]) -> Table:
    numbers = {name: anomaly.number for anomaly in search.anomalies for name in anomaly.points}
    order = sorted(enumerate(search.judged.values(), start=1), key=lambda each: each[1].share or 0)
    rows = [
        Row(
            [
                count_cell(place),
                Cell(one.point, tone="name"),
                Cell(one.stage),
                Cell(share_text(one.share), one.share or 0),
                *(estimate_cell(metric, metrics.get(metric)) for metric in (RATE, THROUGHPUT)),
                Cell(one.remark, tone="quiet" if one.ruled_out else "bad"),
                Cell(str(numbers.get(one.point, "")), numbers.get(one.point)),
            ]
        )
        for place, one in order
        for metrics in [points[one.point].metrics if one.point in points else {}]
    ]
    amounts = ("Share of the expected rate", metric_title(RATE), metric_title(THROUGHPUT))
    columns = [
        *(Column("Order", is_number=True), Column("Point"), Column("Stage")),
        *(Column(title, is_number=True) for title in amounts),
        *(Column("Remark"), Column("Anomaly", is_number=True)),
    ]
    return table_of(columns, rows)
