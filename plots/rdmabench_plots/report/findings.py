"""What `rdmabench characterize` found, and its summary in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import blaming
from ..reading import Json
from ..wording import amount_text, size_text
from .inputs import Result
from .measurements import anchor_of
from .steadiness import has_own_estimates

_EXACT_BYTES_BELOW = 10_000
_RATES_AND_TIMES = ("bits_per_second", "ops_per_second", "ns")


@dataclass(frozen=True)
class Finding:
    """`value` is empty if nothing was found. Each point is a name and its row's anchor, if any."""

    title: str
    value: str
    bracket: str
    sentence: str
    details: Sequence[str]
    points: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Study:
    label: str
    advice: Sequence[tuple[str, Sequence[str]]]
    findings: Sequence[Finding]
    estimate: str


def studies(results: Sequence[Result]) -> list[Study]:
    found = []
    for number, result in enumerate(results):
        anchors = {p.name: anchor_of(number, at) for at, p in enumerate(result.points) if p.status == "ok"}
        with blaming(result.path):
            entries = result.document.get("findings") or {}
            findings = [_finding(key, entry, anchors) for key, entry in entries.items()]
            estimate = _estimate(result.document)
            advice = _advice(result.document.get("summary") or {}, findings)
        if findings or advice:
            found.append(
                Study(result.label, advice, sorted(findings, key=lambda one: not one.value), estimate)
            )
    return found


def _estimate(document: Json) -> str:
    if "findings" not in document:
        return ""
    rule = "its best repetition (from five on, its second best)"
    if not has_own_estimates(document):
        rule = f"the repetitions within {document['summary']['agreement']:.0%} of {rule}"
    return (
        f"On the cards, in the figures and in the tables, a point's value comes from {rule}, "
        "because other work on a host only makes a repetition worse. The range beside a rate or a time is "
        "that of all its repetitions."
    )


def _advice(summary: Json, findings: Sequence[Finding]) -> list[tuple[str, Sequence[str]]]:
    """The summary's sections, less the lines that only repeat a finding."""
    said = tuple(finding.sentence for finding in findings if finding.sentence)
    return [
        (str(section["title"]), lines)
        for section in summary.get("sections") or []
        if (lines := [line for line in section["lines"] if not line.endswith(said)])
    ]


def _finding(key: str, entry: Json, anchors: Mapping[str, str]) -> Finding:
    unit, value, low, high = (entry.get(field) for field in ("unit", "value", "low", "high"))
    has_bracket = value is not None and low is not None and high is not None and low != high
    return Finding(
        title=str(entry.get("title") or key),
        value="" if value is None else _amount(str(unit), value),
        bracket=f"{_amount(str(unit), low)} to {_amount(str(unit), high)}" if has_bracket else "",
        sentence=str(entry.get("text") or entry.get("reason") or ""),
        details=[
            _detail(name, held)
            for name, held in (entry.get("details") or {}).items()
            if held not in (None, [])
        ],
        points=[(name, anchors.get(name, "")) for name in entry.get("points") or []],
    )


def _amount(unit: str, amount: Any) -> str:
    if unit == "bytes":
        return _bytes(amount)
    if unit == "count":
        return f"{amount:,.0f}"
    return amount_text(unit, amount) + ("×" if unit == "ratio" else "")


def _bytes(size: float) -> str:
    """A limit such as 220 B is exact, but a knee at 13220285 B is an estimate."""
    if size < _EXACT_BYTES_BELOW:
        return size_text(size)
    steps = (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10))
    return next(f"{amount_text('', size / step)} {unit}" for unit, step in steps if size >= step)


def _detail(name: str, held: object) -> str:
    """A detail's name ends in its unit, if it has one."""
    unit = next((unit for unit in _RATES_AND_TIMES if f"_{name}".endswith(f"_{unit}")), "")
    items = held if isinstance(held, list) else [held]
    title = name.removesuffix(f"_{unit}") if unit else name
    return f"{title.replace('_', ' ')}: {', '.join(_item(unit, item) for item in items)}"


def _item(unit: str, item: object) -> str:
    if isinstance(item, bool):
        return "yes" if item else "no"
    if isinstance(item, float) or (unit and isinstance(item, int)):
        return _amount(unit, item)
    return str(item)
