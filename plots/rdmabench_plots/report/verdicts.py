"""Lays out a comparison: its verdict, what differs between the set-ups, and every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..comparison import Change, Comparison, comparison_of, percent_text
from ..errors import blaming
from ..reading import Json
from ..wording import amount_text, metric_title
from .inputs import Result
from .problems import grouped
from .tables import Cell, Column, Row, Table, amount_cell, table_of

# Worst first.
_TONES = {
    "failed": "bad",
    "missing": "bad",
    "regressed": "bad",
    "invalid": "bad",
    "inconclusive": "doubt",
    "pass": "good",
    "improved": "good",
}
_MEANINGS = {"invalid": "the results cannot be compared", "inconclusive": "the measurements cannot tell"}
_COLUMNS = (
    *(Column(title) for title in ("Verdict", "Point", "Metric")),
    *(
        Column(title, is_number=True)
        for title in ("Baseline", "Candidate", "Change", "95% interval", "Threshold")
    ),
    Column("Remarks"),
)


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison
    sides: Sequence[tuple[str, str]]
    problems: Sequence[str]
    measure_again: Sequence[str]
    differences: Table
    rows: Table
    not_compared: Table
    # The results of this report that the comparison does not name.
    strangers: Sequence[str]

    @property
    def tone(self) -> str:
        return _TONES.get(self.comparison.verdict, "doubt")

    @property
    def headline(self) -> str:
        verdict = self.comparison.verdict
        return f"Verdict: {verdict}{f' ({_MEANINGS[verdict]})' if verdict in _MEANINGS else ''}."


def judgement_of(path: Path, document: Json, results: Sequence[Result]) -> Judgement:
    comparison = comparison_of(path, document)
    with blaming(path):
        files = {role: document[role].get("files") or [] for role in ("baseline", "candidate")}
        names = {Path(file).name for own in files.values() for file in own}
        sides = (("baseline", comparison.baseline), ("candidate", comparison.candidate))
        left_out = [("", str(one["reason"]), str(one["point"])) for one in document.get("not_compared") or []]
        return Judgement(
            comparison,
            sides=[
                (role.capitalize(), f"{side.label} ({', '.join(files[role])}) on {side.devices_text}")
                for role, side in sides
                if files[role] or side.devices
            ],
            problems=[str(problem) for problem in document.get("problems") or []],
            measure_again=[str(command) for command in document.get("measure_again") or []],
            differences=_differences(document.get("differences") or []),
            rows=table_of(_COLUMNS, list(map(_row, comparison.changes, document["rows"]))),
            not_compared=grouped("Reason", left_out, name_results=False),
            strangers=[result.path.name for result in results if names and result.path.name not in names],
        )


def interval_text(change: Change) -> str:
    if change.low is None or change.high is None:
        return ""
    return f"{percent_text(change.low)} to {percent_text(change.high)}"


def _row(change: Change, entry: Json) -> Row:
    metric, verdict = change.metric or "", change.verdict
    place = list(_TONES).index(verdict) if verdict in _TONES else None
    limit = f"limit: {entry['limit']}" if entry.get("limit") else ""
    ends = [entry.get(end) for end in ("candidate_low", "candidate_high")]
    own_interval = "" if None in ends else " to ".join(amount_text(metric, end or 0) for end in ends)
    shift, threshold = change.change, change.threshold
    return Row(
        [
            Cell(verdict, place, tone=f"verdict {_TONES.get(verdict, '')}"),
            Cell(change.subject, tone="name"),
            Cell(metric_title(metric)),
            amount_cell(metric, change.baseline),
            amount_cell(metric, change.candidate),
            Cell() if shift is None else Cell(percent_text(shift), shift),
            Cell(interval_text(change) or own_interval, change.low, tone="quiet"),
            Cell() if threshold is None else Cell(f"{threshold * 100:g}%", threshold),
            Cell("; ".join(filter(None, (limit, change.reason))), tone="prose"),
        ]
    )


def _differences(differences: Sequence[Json]) -> Table:
    rows = [
        Row(
            [
                *(Cell(str(one[key] or "")) for key in ("what", "where", "baseline", "candidate")),
                Cell("yes") if one["allowed"] else Cell("no", tone="verdict bad"),
            ]
        )
        for one in differences
    ]
    return table_of(
        [Column(title) for title in ("What", "Where", "Baseline", "Candidate", "Comparable")], rows
    )
