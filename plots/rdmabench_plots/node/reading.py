"""Reads the `node` and `suspects` of a result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import blaming
from ..model import Point
from ..reading import Json

METRIC = "bits_per_second"
QUANTITIES = {
    "host": "host memory",
    "all-host": "host, all ports",
    "gpu": "GPU, both ways",
    "gpu-read": "GPU, read",
    "gpu-write": "GPU, written",
    "all-gpu": "GPU, all ports",
}


@dataclass(frozen=True)
class Loopback:
    """A port that reads one store of memory and writes another, or the same."""

    port: str
    source: str
    target: str
    quantity: str
    role: str
    distance: str
    verdict: str
    value: float | None
    best: float | None
    limit: float | None
    failure: str

    @property
    def is_bad(self) -> bool:
        return self.verdict not in ("good", "unjudged")

    @property
    def memory(self) -> str:
        return self.source if self.source == self.target else f"{self.source} → {self.target}"


@dataclass(frozen=True)
class Suspect:
    part: str
    kind: str
    address: str
    ports: Sequence[str]
    evidence: Sequence[str]


@dataclass(frozen=True)
class Check:
    label: str
    host: str
    verdict: str
    has_matrix: bool
    stores: Sequence[str]
    paths: Sequence[Loopback]
    suspects: Sequence[Suspect]
    points: Sequence[Point]


def is_check(document: Json) -> bool:
    return "node" in document


def check_of(path: Path, document: Json, label: str, points: Sequence[Point]) -> Check:
    with blaming(path):
        found = document["node"]
        return Check(
            label=label,
            host=str(found["host"]),
            verdict=str(found["verdict"]),
            has_matrix=bool(found["matrix"]),
            stores=[str(store) for store in found["stores"]],
            paths=[_loopback(entry) for entry in found["paths"]],
            suspects=[_suspect(entry) for entry in document.get("suspects") or []],
            points=points,
        )


def _loopback(entry: Json) -> Loopback:
    return Loopback(
        f"{entry['device']} port {entry['port']}",
        str(entry["from"]),
        str(entry["to"]),
        str(entry["quantity"]),
        str(entry["role"]),
        str(entry["distance"]),
        str(entry["verdict"]),
        _rate(entry.get("value")),
        _rate(entry.get("best")),
        _rate(entry.get("limit")),
        str(entry.get("failure") or ""),
    )


def _suspect(entry: Json) -> Suspect:
    return Suspect(
        str(entry["part"]),
        str(entry["kind"]),
        str(entry.get("address") or ""),
        [str(port) for port in entry["ports"]],
        [str(evidence["text"]) for evidence in entry["evidence"]],
    )


def _rate(value: float | None) -> float | None:
    return float(value) if value is not None and 0 < value < math.inf else None
