"""Reads the file that `rdmabench compare --json` writes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .captions import KIND_WARNINGS, LOOPBACK_WARNING
from .errors import PlotError
from .reading import Json, check_version
from .rows import Row
from .tables import MISSING, Table
from .wording import amount_text, metric_title

_MOST_DEVICES_NAMED = 4


@dataclass(frozen=True)
class Change:
    """`change`, `low` and `high` are candidate ÷ baseline - 1."""

    point: str
    metric: str | None
    verdict: str
    baseline: float | None
    candidate: float | None
    change: float | None
    low: float | None
    high: float | None
    threshold: float | None
    higher_is_better: bool
    reason: str | None
    flow: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.point}, {self.flow}" if self.flow else self.point


@dataclass(frozen=True)
class Side:
    label: str
    devices: tuple[str, ...]

    @property
    def devices_text(self) -> str:
        more = len(self.devices) - _MOST_DEVICES_NAMED
        named = ", ".join(self.devices[:_MOST_DEVICES_NAMED]) or "an unrecorded device"
        return named + (f" and {more} more" if more > 0 else "")


@dataclass(frozen=True)
class Comparison:
    verdict: str
    baseline: Side
    candidate: Side
    changes: Sequence[Change]
    notes: Sequence[str]

    @property
    def title(self) -> str:
        return f"{self.candidate.label} against {self.baseline.label}: {self.verdict}"

    @property
    def tally(self) -> str:
        counts = Counter(change.verdict for change in self.changes)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())

    @property
    def caveats(self) -> list[str]:
        devices = self.baseline.devices + self.candidate.devices
        warnings = [
            text for kind, text in KIND_WARNINGS.items() if any(f"({kind}" in name for name in devices)
        ]
        loopback = any(note.startswith("Loopback") for note in self.notes)
        return warnings + ([LOOPBACK_WARNING] if loopback else [])

    @property
    def provenance(self) -> str:
        sides = (("Baseline", self.baseline), ("Candidate", self.candidate))
        return " ".join(f"{role}, {side.label}: {side.devices_text}." for role, side in sides)

    def rows(self, changes: Sequence[Change]) -> list[Row]:
        devices = {
            "baseline_devices": self.baseline.devices_text,
            "candidate_devices": self.candidate.devices_text,
        }
        return [asdict(change) | devices for change in changes]

    def table(self, changes: Sequence[Change]) -> Table:
        caption = " ".join([f"{self.title}.", self.provenance, *(f"{caveat}." for caveat in self.caveats)])
        header = ("Point", "Metric", "Verdict", "Baseline", "Candidate", "Change", "Interval")
        return Table(caption, header, [_table_row(change) for change in changes], key_columns=3)


def percent_text(share: float) -> str:
    text = f"{share:+.{1 if abs(share) < 1 else 0}%}"
    return "+0.0%" if text == "-0.0%" else text.replace("-", "−")


def _table_row(change: Change) -> list[str]:
    amounts = (change.baseline, change.candidate)
    ends = [percent_text(end) for end in (change.low, change.high) if end is not None]
    return [
        change.subject,
        metric_title(change.metric) if change.metric else MISSING,
        change.verdict,
        *(MISSING if amount is None else amount_text(change.metric or "", amount) for amount in amounts),
        MISSING if change.change is None else percent_text(change.change),
        " to ".join(ends) if len(ends) == 2 else MISSING,
    ]


def is_comparison(document: object) -> bool:
    return isinstance(document, dict) and document.get("format") == "rdmabench-comparison"


def comparison_of(path: Path, document: Json) -> Comparison:
    check_version(path, document)
    try:
        return Comparison(
            verdict=str(document["verdict"]),
            baseline=_side(document["baseline"], "baseline"),
            candidate=_side(document["candidate"], "candidate"),
            changes=[_change(row) for row in document["rows"]],
            notes=[str(note) for note in document.get("notes") or []],
        )
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise PlotError(f"{path} is damaged: {cause}. Run `rdmabench compare --json` again.") from error


def _side(side: Json, role: str) -> Side:
    files = side.get("files") or []
    label = side.get("label") or (Path(files[0]).stem if len(files) == 1 else role)
    devices = tuple(str(device) for device in side.get("devices") or [])
    return Side(str(label), devices)


def _change(row: Json) -> Change:
    def number(key: str) -> float | None:
        return float(row[key]) if row.get(key) is not None and math.isfinite(row[key]) else None

    return Change(
        point=str(row["point"]),
        metric=str(row["metric"]) if row.get("metric") else None,
        verdict=str(row["verdict"]),
        baseline=number("baseline"),
        candidate=number("candidate"),
        change=number("change"),
        low=number("low"),
        high=number("high"),
        threshold=number("threshold"),
        higher_is_better=row.get("higher_is_better") is not False,
        reason=str(row["reason"]) if row.get("reason") else None,
        flow=str(row["flow"]) if row.get("flow") else None,
    )
