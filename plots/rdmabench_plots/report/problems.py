"""Warnings, and the points that were skipped or failed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Optional

from ..errors import blaming
from .inputs import Result
from .tables import Cell, Column, Row, Table, count_cell, table_of

# A result's label, what it says, and of which point; none for the run as a whole.
_Statement = tuple[str, str, Optional[str]]


@dataclass(frozen=True)
class Problems:
    count: int
    table: Table


def warnings_of(results: Sequence[Result]) -> Problems:
    statements: list[_Statement] = []
    for result in results:
        with blaming(result.path):
            statements += [(result.label, str(text), None) for text in result.document.get("warnings") or []]
            for point, entry in result.entries:
                statements += [(result.label, str(text), point.name) for text in entry.get("warnings") or []]
    table = grouped("Warning", statements, len(results) > 1)
    return Problems(len(table.rows), table)


def points_that(status: str, results: Sequence[Result]) -> Problems:
    statements = [
        (result.label, point.reason or "no reason was recorded", point.name)
        for result in results
        for point in result.points
        if point.status == status
    ]
    return Problems(len(statements), grouped("Reason", statements, len(results) > 1))


def grouped(title: str, statements: Iterable[_Statement], name_results: bool) -> Table:
    """One row for each text, since a sweep may be skipped a thousand times for the same reason."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for label, text, name in statements:
        groups[label, text] += [] if name is None else [name]
    rows = [
        Row(
            [
                Cell(label if name_results else ""),
                Cell(text, tone="prose"),
                count_cell(len(names)) if names else Cell(),
                Cell(names[0], tone="name", more=names[1:]) if names else Cell("the whole run", tone="quiet"),
            ]
        )
        for (label, text), names in groups.items()
    ]
    return table_of(
        [Column("Result"), Column(title), Column("Points", is_number=True), Column("Where")], rows
    )
