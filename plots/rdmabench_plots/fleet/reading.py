"""Reads the `fleet` and `suspects` of a result, and the pairs in its points."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

from ..errors import blaming
from ..model import Point
from ..reading import Json
from .scan import ABSENT, BadRail, Node, Norm, Quantity, Reading, Scan, pair_figures

_USUAL_MARGIN = 0.05
_GRAVEST_FIRST = (*ABSENT, "damaging", "failing", "slow")

_Port = tuple[int, Optional[str], Optional[int]]


def is_scan(document: Json) -> bool:
    return "fleet" in document


def scan_of(path: Path, document: Json, label: str, points: Sequence[Point]) -> Scan:
    """`points` are those of the document, in its order."""
    with blaming(path):
        fleet = document["fleet"]
        quantities = [
            Quantity(str(one["name"]), str(one["metric"]), bool(one["higher_is_better"]))
            for one in fleet["quantities"]
        ]
        nodes = _nodes(document, quantities)
        readings = list(_readings(document, points, quantities, nodes))
        is_recovered = not any(node.values for node in nodes.values()) and any(one.value for one in readings)
        if is_recovered:
            nodes = _with_figures(nodes, readings, quantities)
            readings = list(_readings(document, points, quantities, nodes))
        return Scan(
            label=label,
            quantities=quantities,
            nodes=sorted(nodes.values(), key=lambda node: node.order),
            readings=readings,
            norms=_medians(list(nodes.values())) | _norms(fleet["norms"]),
            margin=_positive(fleet.get("margin")) or _USUAL_MARGIN,
            verdict="inconclusive" if is_recovered else _verdict(document),
            bad_rails=[BadRail(str(one["rail"]), str(one["text"])) for one in fleet.get("bad_rails") or []],
            is_recovered=is_recovered,
            points=points,
        )


def narrowed(scan: Scan, chosen: Sequence[Point]) -> Scan:
    """Only the pairs of the chosen points, and the quantities that those have."""
    kept = {id(point) for point in chosen}
    readings = [one for one in scan.readings if id(one.point) in kept]
    names = {one.quantity for one in readings}
    return replace(scan, readings=readings, quantities=[one for one in scan.quantities if one.name in names])


def _verdict(document: Json) -> str:
    fleet = document["fleet"]
    has_failure = any(point["status"] == "failed" for point in document["points"])
    if "verdict" in fleet:
        verdict = str(fleet["verdict"])
    elif document.get("suspects") or fleet.get("shortfalls") or fleet.get("bad_paths"):
        verdict = "bad"
    else:
        verdict = "good" if fleet["judged"] and not fleet.get("notes") and not has_failure else "inconclusive"
    is_whole = document.get("complete", True)
    return verdict if verdict == "bad" or (verdict == "good" and is_whole) else "inconclusive"


def _positive(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) and value > 0 else None


def _port(entry: Json) -> _Port:
    return int(entry["rank"]), entry.get("device"), entry.get("port")


def _nodes(document: Json, quantities: Sequence[Quantity]) -> dict[_Port, Node]:
    nodes = {_port(entry): _node(entry, entry["name"], quantities) for entry in document["fleet"]["nodes"]}
    for suspect in document.get("suspects") or []:
        name = suspect.get("node") or f"{suspect['host']} (rank {suspect['rank']})"
        kinds = [str(one["kind"]) for one in suspect["evidence"]]
        nodes[_port(suspect)] = replace(
            nodes.get(_port(suspect)) or _node(suspect, name, ()),
            charge=next((kind for kind in _GRAVEST_FIRST if kind in kinds), "suspect"),
            reason=str(suspect["reason"]),
            slow_in=frozenset(str(one["quantity"]) for one in suspect["evidence"] if one.get("quantity")),
        )
    return nodes


def _node(entry: Json, name: str, quantities: Sequence[Quantity]) -> Node:
    rank, device, port = _port(entry)
    values = zip(quantities, entry.get("values") or [])
    port_name = str(device or "") + (f"/{port}" if port not in (None, 1) else "")
    return Node(
        name=str(name),
        rank=rank,
        host=str(entry["host"]),
        port=port_name,
        rail=str(entry.get("rail") or port_name),
        verdict=str(entry.get("verdict") or ""),
        model=str(entry.get("model") or ""),
        partners=int(entry.get("partners") or 0),
        values={one.name: figure for one, value in values if (figure := _positive(value))},
    )


def _readings(
    document: Json, points: Sequence[Point], quantities: Sequence[Quantity], nodes: Mapping[_Port, Node]
) -> Iterator[Reading]:
    metrics = {quantity.name: quantity.metric for quantity in quantities}
    for point, entry in zip(points, document["points"]):
        quantity = point.name.partition("/round:")[0]
        for index, flow in enumerate(entry.get("flows") or []):
            sender, receiver = (nodes.get(_port(flow[end])) for end in ("from", "to"))
            if sender is None or receiver is None or quantity not in metrics:
                raise ValueError(f"`fleet` lacks a node or the quantity of {point.name}")
            value = _figure(entry, index, metrics[quantity]) if point.status == "ok" else None
            if value is not None or point.status != "ok":
                yield Reading(quantity, sender, receiver, value, point)


def _figure(entry: Json, flow: int, metric: str) -> float | None:
    """The median over the repetitions, which is what the scan judged. The flow's own estimate is a mean."""
    values = [
        one["flows"][flow]["metrics"].get(metric)
        for one in entry.get("repetitions") or []
        if one.get("flows")
    ]
    if not values and (estimate := (entry["flows"][flow].get("metrics") or {}).get(metric)):
        values = [estimate["value"]]
    known = [float(value) for value in values if value is not None and math.isfinite(value)]
    return statistics.median(known) if known else None


def _with_figures(
    nodes: Mapping[_Port, Node], readings: Sequence[Reading], quantities: Sequence[Quantity]
) -> dict[_Port, Node]:
    figures = {quantity.name: pair_figures(readings, quantity) for quantity in quantities}
    partners: dict[Node, set[Node]] = defaultdict(set)
    for reading in readings:
        partners[reading.sender].add(reading.receiver)
    return {
        port: replace(
            node,
            partners=len(partners[node]),
            values={name: statistics.median(of[node].values()) for name, of in figures.items() if node in of},
        )
        for port, node in nodes.items()
    }


def _medians(nodes: Sequence[Node]) -> dict[tuple[str, str], Norm]:
    """For where the file has no norm. Only the scan itself sets limits."""
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for node in nodes:
        for quantity, value in node.values.items():
            values[node.model, quantity].append(value)
    return {key: Norm(median, None) for key, own in values.items() if (median := statistics.median(own)) > 0}


def _norms(entries: Sequence[Json]) -> dict[tuple[str, str], Norm]:
    return {
        (str(one["model"]), str(one["quantity"])): Norm(
            median, _positive(one.get("limit")), _positive(one.get("best"))
        )
        for one in entries
        if (median := _positive(one["median"]))
    }
