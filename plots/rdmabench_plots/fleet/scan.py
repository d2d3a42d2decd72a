"""A fleet scan, as far as figures and the report need it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..model import Point
from ..reading import axes_in_name
from ..wording import counted, metric_title, settings_text

# A suspect with one of these kinds of evidence stopped taking part, or never did.
ABSENT = ("lost", "unusable")
_PATHS = {"loopback": "in loopback", "wire": "over the wire"}
_MOST_MODELS_NAMED = 3


@dataclass(frozen=True)
class Quantity:
    name: str
    metric: str
    higher_is_better: bool

    @property
    def word(self) -> str:
        return "bandwidth" if self.higher_is_better else "latency"

    @property
    def settings(self) -> str:
        return settings_text(item for item in axes_in_name(self.name).items() if item[0] != "measure")

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (metric_title(self.metric), self.settings)))

    def loss(self, value: float, standard: float) -> float:
        """How much worse than the standard a value is, as a share of it."""
        return (value / standard - 1) * (-1 if self.higher_is_better else 1)


@dataclass(frozen=True, eq=False)
class Node:
    """A port of a rank, or a suspect rank that brought none. `values` are by the quantities' names."""

    name: str
    rank: int
    host: str
    port: str
    rail: str
    model: str
    partners: int
    values: Mapping[str, float]
    # The gravest kind of evidence against it. It is empty unless the node is a suspect.
    charge: str = ""
    reason: str = ""
    slow_in: frozenset[str] = frozenset()
    # As in the file: good, suspect, impaired or unjudged. Older scans have none.
    verdict: str = ""

    def title(self, anonymous: bool) -> str:
        return "/".join(filter(None, (f"rank {self.rank}", self.port))) if anonymous else self.name

    @property
    def order(self) -> list[tuple[int, str]]:
        """Rail by rail, with node9 before node10."""
        parts = re.findall(r"([0-9]{1,18})|([^0-9]+)", f"{self.rail} {self.host} {self.rank}")
        return [(int(digits or -1), letters) for digits, letters in parts]


@dataclass(frozen=True)
class Reading:
    """One direction of a pair, in one round. A pair that failed or was skipped has no value."""

    quantity: str
    sender: Node
    receiver: Node
    value: float | None
    point: Point


@dataclass(frozen=True)
class Norm:
    median: float
    limit: float | None
    # The median pair of the best nodes, which older scans lack.
    best: float | None = None

    @property
    def standard(self) -> float:
        return self.best or self.median


@dataclass(frozen=True)
class BadRail:
    name: str
    text: str


@dataclass(frozen=True)
class Scan:
    label: str
    quantities: Sequence[Quantity]
    nodes: Sequence[Node]
    # In the order of the rounds, with the two directions of a pair after each other.
    readings: Sequence[Reading]
    # By model and quantity.
    norms: Mapping[tuple[str, str], Norm]
    margin: float
    # Good, bad or inconclusive.
    verdict: str
    bad_rails: Sequence[BadRail]
    # The file has no figures for its nodes, so they were worked out from the pairs.
    is_recovered: bool
    points: Sequence[Point]

    @property
    def suspects(self) -> list[Node]:
        return sorted((node for node in self.nodes if node.charge), key=lambda node: node.rank)

    @property
    def standard(self) -> str:
        """What the nodes are held against."""
        return "the best" if any(norm.best for norm in self.norms.values()) else "the median"

    @cached_property
    def failures(self) -> Mapping[Node, int]:
        """With how many partners each node failed."""
        partners: dict[Node, set[Node]] = defaultdict(set)
        for reading in self.readings:
            if reading.point.status == "failed":
                partners[reading.sender].add(reading.receiver)
        return {node: len(own) for node, own in partners.items()}

    def loss(self, quantity: Quantity, node: Node, value: float | None) -> float | None:
        norm = self.norms.get((node.model, quantity.name))
        return None if norm is None or value is None else quantity.loss(value, norm.standard)

    @property
    def provenance(self) -> str:
        ports = [node for node in self.nodes if node.model]
        models = list(dict.fromkeys(node.model for node in ports))
        more = len(models) - _MOST_MODELS_NAMED
        named = ", ".join(models[:_MOST_MODELS_NAMED]) + (f" and {more} more" if more > 0 else "")
        rounds = counted(len({point.axes.get("round") for point in self.points}), "round")
        paths = " and ".join(sorted({_PATHS[point.path] for point in self.points if point.path in _PATHS}))
        hosts = counted(len({node.host for node in ports}), "host")
        return (
            f"{self.label}: {counted(len(ports), 'node')} ({named}) on {hosts}, {rounds} {paths}".strip()
            + "."
        )


def pair_figures(readings: Sequence[Reading], quantity: Quantity) -> dict[Node, dict[Node, float]]:
    """For each node and partner, the worse direction of their last measurement."""
    worse = min if quantity.higher_is_better else max
    last = {
        (one.sender, one.receiver): one.value
        for one in readings
        if one.quantity == quantity.name and one.value is not None
    }
    figures: dict[Node, dict[Node, float]] = defaultdict(dict)
    for (sender, receiver), value in last.items():
        figures[sender][receiver] = worse(value, last.get((receiver, sender), value))
    return figures
