"""Reads the `search` and `anomalies` of a result."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import blaming
from ..model import Point
from ..reading import Json
from ..wording import size_text

_SYMPTOMS = {"tail": "long tail", "damage": "damaged data"}
_CAUSES = {"cpu": "the CPU", "pcie": "PCIe", "fixed_cost": "an ordinary fixed cost"}
_NAMES = {"op": "operation", "qps": "QPs", "sges": "SGEs", "mtu": "MTU"}
_FLAGS = {"bidirectional": ("one way", "both ways"), "mixed_sizes": ("one size", "mixed sizes")}


@dataclass(frozen=True)
class Judged:
    """`ruled_out` is what explains a slow point that is no anomaly."""

    point: str
    share: float | None
    stage: str
    symptoms: Sequence[str]
    ruled_out: str

    @property
    def remark(self) -> str:
        return f"limited by {self.ruled_out}" if self.ruled_out else ", ".join(self.symptoms)


@dataclass(frozen=True)
class Side:
    point: str
    setting: str
    share: float | None


@dataclass(frozen=True)
class Edge:
    """Two workloads that differ only in one condition."""

    condition: str
    inside: Side
    outside: Side


@dataclass(frozen=True)
class Anomaly:
    number: int
    summary: str
    is_confirmed: bool
    symptoms: Sequence[str]
    conditions: Sequence[str]
    share: float | None
    cause: str
    shows: str
    avoids: str
    untested: Sequence[str]
    points: Sequence[str]
    healthy_points: Sequence[str]
    edges: Sequence[Edge]


@dataclass(frozen=True)
class Search:
    label: str
    verdict: str
    summary: Sequence[str]
    slow_share: float | None
    anomalies: Sequence[Anomaly]
    judged: Mapping[str, Judged]
    points: Sequence[Point]


def is_search(document: Json) -> bool:
    return "search" in document


def search_of(path: Path, document: Json, label: str, points: Sequence[Point]) -> Search:
    with blaming(path):
        found = document["search"]
        return Search(
            label=label,
            verdict=str(found["verdict"]),
            summary=_texts(found["summary"]),
            slow_share=_share(found.get("slow_share")),
            anomalies=[_anomaly(*each) for each in enumerate(document.get("anomalies") or [], start=1)],
            judged={one.point: one for one in map(_judged, found["judged"])},
            points=points,
        )


def share_text(share: float | None) -> str:
    return "no rate" if share is None else f"{share:.0%}"


def _judged(entry: Json) -> Judged:
    cause = str(entry.get("ruled_out") or "")
    return Judged(
        str(entry["point"]),
        _share(entry["rate_share"]),
        str(entry["stage"]),
        _symptoms(entry),
        _CAUSES.get(cause, cause),
    )


def _anomaly(number: int, entry: Json) -> Anomaly:
    conditions = entry["conditions"]
    return Anomaly(
        number=number,
        summary=str(entry["summary"]),
        is_confirmed=bool(entry["confirmed"]),
        symptoms=_symptoms(entry),
        conditions=list(dict.fromkeys(_condition(name, conditions) for name in conditions)),
        share=_share(entry.get("rate_share")),
        cause=str(entry.get("cause") or ""),
        shows=str(entry["shows"]),
        avoids=str(entry.get("avoids") or ""),
        untested=[_NAMES.get(name, name) for name in _texts(entry.get("untested"))],
        points=_texts(entry["points"]),
        healthy_points=_texts(entry["healthy_points"]),
        edges=[_edge(edge) for edge in entry["edges"]],
    )


def _edge(entry: Json) -> Edge:
    name = str(entry["condition"])
    inside, outside = (
        Side(str(side["point"]), _setting(_dimension(name), side["value"]), _share(side["rate_share"]))
        for side in (entry["inside"], entry["outside"])
    )
    return Edge(name, inside, outside)


def _dimension(condition: str) -> str:
    return condition.removeprefix("min_").removeprefix("max_")


def _condition(name: str, conditions: Json) -> str:
    dimension = _dimension(name)
    is_exact = conditions.get(f"min_{dimension}") == conditions.get(f"max_{dimension}")
    return _setting(
        dimension, conditions[name], "" if is_exact else "≥ " if name.startswith("min_") else "≤ "
    )


def _setting(dimension: str, value: object, bound: str = "") -> str:
    if dimension in _FLAGS:
        return _FLAGS[dimension][bool(value)]
    if dimension in ("op", "transport"):
        return str(value).upper()
    text = size_text(value) if dimension == "size" and isinstance(value, int) else str(value)
    return f"{_NAMES.get(dimension, dimension)} {bound}{text}"


def _symptoms(entry: Json) -> list[str]:
    return [_SYMPTOMS.get(word, word) for word in _texts(entry.get("symptoms"))]


def _texts(items: Sequence[object] | None) -> list[str]:
    return [str(item) for item in items or []]


def _share(value: float | None) -> float | None:
    return float(value) if value is not None and 0 <= value < math.inf else None
