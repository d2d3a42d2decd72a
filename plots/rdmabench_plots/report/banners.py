"""What a reader must know before believing anything else on the page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..captions import KIND_WARNINGS, caveats, left_out_text
from ..comparison import Comparison
from ..errors import blaming
from ..model import Point
from ..wording import counted
from .inputs import Result
from .verdicts import Judgement


@dataclass(frozen=True)
class Banner:
    tone: str
    lead: str
    text: str
    link: str = ""
    command: str = ""


def device_warnings(
    results: Sequence[Result], comparison: Comparison | None, earlier: Sequence[Point]
) -> list[str]:
    """`earlier` are points that stand for a history, which has the latest result in it."""
    measured = earlier or [point for result in results for point in result.points if point.status == "ok"]
    warnings = caveats(measured)
    # With nothing measured, the devices are still what they are.
    others = [*(comparison.caveats if comparison else []), *([] if measured else _kinds_listed(results))]
    return warnings + [
        text for text in dict.fromkeys(others) if not any(w.startswith(text) for w in warnings)
    ]


def stamp_for(warnings: Sequence[str]) -> str:
    """Names the style sheet's reminder, which stays in view and is on every printed page."""
    if any(warning.startswith(tuple(KIND_WARNINGS.values())) for warning in warnings):
        return "not-hardware"
    return "loopback" if warnings else ""


def source_banners(results: Sequence[Result], warnings: Sequence[str]) -> Iterator[Banner]:
    if stamp := stamp_for(warnings):
        meaning = (
            "leave out the cable and the switch" if stamp == "loopback" else "say nothing about a real NIC"
        )
        yield Banner("bad", f"{'. '.join(warnings)}.", f"Such figures {meaning}.")
    for result in results:
        if tool := next((point.run.imported_from for point in result.points), None):
            text = (
                "Logs hold no distributions and little of the set-up, and may not show that a NIC was real."
            )
            yield Banner("doubt", f"{result.label} was measured by {tool}.", text)


def shortfall_banners(results: Sequence[Result]) -> Iterator[Banner]:
    for result in results:
        points, stopped = result.points, result.document.get("stopped")
        section = "fleet" if result.scan else "paths" if result.check else ""
        if not result.document.get("complete", True):
            text = f"It stopped early: {stopped}." if stopped else "Its run is going on, or was killed."
            yield Banner("doubt", f"{result.label} is a partial result.", text)
        if not points:
            yield Banner("doubt", f"{result.label} has no points.", "There is only its set-up to show.")
        elif not any(point.status == "ok" for point in points):
            link = "failed" if any(point.status == "failed" for point in points) else "skipped"
            text = f"Of its points: {left_out_text(points)}."
            yield Banner("doubt", f"Nothing was measured in {result.label}.", text, section or link)
        elif failed := sum(point.status == "failed" for point in points):
            noun, link = "pair" if result.scan else "point", section or "failed"
            yield Banner("bad", f"{counted(failed, noun)} failed in {result.label}.", "", link)


def verdict_banners(judgement: Judgement) -> Iterator[Banner]:
    comparison = judgement.comparison
    against = comparison.baseline.label if len(judgement.sides) > 1 else "its limits"
    text = f"{comparison.candidate.label} against {against}: {comparison.tally or 'nothing to judge'}."
    yield Banner(judgement.tone, judgement.headline, text, "comparison")
    if judgement.strangers:
        text = f"It does not name {', '.join(judgement.strangers)}."
        yield Banner("doubt", "The comparison may be of other results.", text)


def _kinds_listed(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        with blaming(result.path):
            kinds = {device.get("kind") for host in result.document["hosts"] for device in host["devices"]}
        yield from (warning for kind, warning in KIND_WARNINGS.items() if kind in kinds)
