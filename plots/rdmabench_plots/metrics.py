"""The table of metrics. The program is built with the same metrics.json."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Literal

Better = Literal["higher", "lower", "neither"]


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    better: Better
    title: str


METRICS = {
    row["name"]: Metric(row["name"], row["unit"], row["better"], row["title"])
    for row in json.loads(files(__package__).joinpath("metrics.json").read_text(encoding="utf-8"))
}

# The plots derive this from the flows, so no result has it and no threshold can name it.
FAIR_SHARE = Metric("fair_share_ratio", "ratio", "neither", "Throughput ÷ an equal share")


def find_metric(name: str) -> Metric | None:
    """None for a metric of a later release."""
    if (parts := re.fullmatch(r"class(\d+)_(.+)", name)) and (whole := METRICS.get(parts[2])):
        return replace(whole, name=name, title=f"{whole.title} of class {parts[1]}")
    if name not in METRICS and name.endswith("_per_operation"):  # a counter of a user's kernel
        return Metric(name, "ratio", "lower", name.replace("_", " ").capitalize())
    return FAIR_SHARE if name == FAIR_SHARE.name else METRICS.get(name)


def better(metric: str) -> Better:
    """The direction in which the metric improves. That of an unknown metric is "neither"."""
    known = find_metric(metric)
    return known.better if known else "neither"
