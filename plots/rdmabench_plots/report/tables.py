"""A sortable table, as the template draws it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model import Estimate
from ..wording import amount_text


class Cell(NamedTuple):
    """Sorts by `order` if it has one. `aside` is small print, and `tone` a class of the style sheet.

    `lines` follow the text, and `more` is folded away.
    """

    text: str = ""
    order: float | None = None
    aside: str = ""
    tone: str = ""
    link: str = ""
    more: Sequence[str] = ()
    lines: Sequence[str] = ()


class Column(NamedTuple):
    title: str
    is_number: bool = False


class Row(NamedTuple):
    cells: Sequence[Cell]
    name: str = ""
    anchor: str = ""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Row]


def table_of(columns: Sequence[Column], rows: Sequence[Row]) -> Table:
    """Leaves out the columns that are empty in every row."""
    used = [index for index in range(len(columns)) if any(row.cells[index].text for row in rows)]
    return Table(
        [columns[index] for index in used],
        [row._replace(cells=[row.cells[index] for index in used]) for row in rows],
    )


def count_cell(count: int, tone: str = "") -> Cell:
    return Cell(f"{count:,}", count, tone=tone if count else "quiet")


def amount_cell(metric: str, amount: float | None) -> Cell:
    return Cell() if amount is None else Cell(amount_text(metric, amount), amount)


def estimate_cell(metric: str, estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell()
    return Cell(amount_text(metric, estimate.value), estimate.value, _margin_text(estimate))


def _margin_text(estimate: Estimate) -> str:
    if estimate.margin is None or estimate.value == 0:
        return ""
    share = estimate.margin / estimate.value
    if share >= 10:
        return "± over 1000%"
    return f"±{share:.1%}" if share < 0.1 else f"±{share:.0%}"
