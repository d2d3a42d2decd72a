"""What the check of one host found, and a table of its paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import blaming
from ..node.reading import METRIC, QUANTITIES, Check
from ..wording import counted
from .banners import Banner
from .inputs import Result
from .scans import differences_table
from .tables import Cell, Column, Row, Table, amount_cell, table_of


@dataclass(frozen=True)
class CheckedHost:
    title: str
    banners: Sequence[Banner]
    suspects: Table
    faults: Sequence[str]
    differences: Table
    notes: Sequence[str]
    not_tested: Sequence[str]
    paths: Table


def checked_host(result: Result, check: Check, names_result: bool) -> CheckedHost:
    with blaming(result.path):
        found = result.document["node"]
        notes = [str(text) for text in found["notes"]]
        faults = [*found["shortfalls"], *found["faults"], *(path["text"] for path in found["bad_paths"])]
        title = f"{check.host} ({check.label})" if names_result else check.host
        return CheckedHost(
            title=title,
            banners=list(_banners(check, title, len(faults), notes)),
            suspects=_suspects(check),
            faults=[str(text) for text in faults],
            differences=differences_table(found["differences"]),
            notes=notes,
            not_tested=[str(text) for text in found["not_tested"]],
            paths=_paths(check),
        )


def _banners(check: Check, host: str, faults: int, notes: Sequence[str]) -> Iterator[Banner]:
    if check.suspects:
        names = ", ".join(suspect.part for suspect in check.suspects)
        yield Banner("bad", f"{counted(len(check.suspects), 'suspect')} in {host}.", f"{names}.", "node")
    if faults:
        yield Banner("bad", f"{counted(faults, 'fault')} with no suspect in {host}.", "", "node")
    if check.verdict == "good":
        yield Banner("good", f"No suspect in {host}.", "The wire was not tested.", "node")
    elif check.verdict != "bad":
        yield Banner("doubt", f"Cannot tell whether {host} is good.", notes[0] if notes else "", "node")


def _suspects(check: Check) -> Table:
    rows = [
        Row(
            [
                Cell(suspect.part),
                Cell(suspect.kind, tone="verdict bad"),
                Cell(suspect.address),
                Cell(", ".join(suspect.ports)),
                Cell(
                    suspect.evidence[0] if suspect.evidence else "", tone="prose", lines=suspect.evidence[1:]
                ),
            ]
        )
        for suspect in check.suspects
    ]
    return table_of([Column(title) for title in ("Part", "Kind", "PCI address", "Ports", "Evidence")], rows)


def _paths(check: Check) -> Table:
    """The bad ones first."""
    rows = [
        Row(
            [
                Cell(path.port),
                Cell(path.memory),
                Cell(QUANTITIES.get(path.quantity, path.quantity)),
                Cell(path.distance),
                Cell(
                    "cross path" if path.role == "cross" else path.verdict, tone="verdict bad" * path.is_bad
                ),
                *(amount_cell(METRIC, rate) for rate in (path.value, path.best, path.limit)),
                Cell(path.failure, tone="prose"),
            ]
        )
        for path in sorted(check.paths, key=lambda path: not path.is_bad)
    ]
    words = map(Column, ("Port", "Memory", "Quantity", "Distance", "Verdict"))
    numbers = (Column(title, is_number=True) for title in ("Bandwidth", "Expected", "Limit"))
    return table_of([*words, *numbers, Column("Failure")], rows)
