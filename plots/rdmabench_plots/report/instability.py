"""The banner and the table for points whose repetitions disagree."""

from collections.abc import Iterator, Sequence

from ..errors import blaming
from ..wording import amount_text, counted, metric_title
from .banners import Banner
from .inputs import Result
from .problems import Problems
from .steadiness import Spread
from .tables import Cell, Column, Row, amount_cell, count_cell, table_of

# In a long sweep a few points are always unlucky.
_SHARE_FOR_A_BANNER = 0.05
_MOST_NAMED = 3
_REMEDY = (
    "Stop other work on both hosts and on the fabric, check them with 'rdmabench doctor', "
    "name idle cores with --cpus and --peer-cpus, and measure again."
)


def _worst_first(result: Result) -> list[Spread]:
    return sorted(result.unstable.values(), key=lambda spread: spread.low / spread.high)


def _headline_points(result: Result) -> set[str]:
    """Those whose figure is on a card of the findings."""
    findings = (result.document.get("findings") or {}).values()
    return {
        finding["points"][0]
        for finding in findings
        if finding.get("points") and finding.get("unit") in ("ns", "bits_per_second", "ops_per_second")
    }


def instability_banners(results: Sequence[Result]) -> Iterator[Banner]:
    for result in results:
        measured = sum(point.status == "ok" for point in result.points)
        with blaming(result.path):
            headlines = _headline_points(result) & result.unstable.keys()
        if not headlines and len(result.unstable) <= _SHARE_FOR_A_BANNER * measured:
            continue
        named = sorted(_worst_first(result), key=lambda spread: spread.name not in headlines)[:_MOST_NAMED]
        examples = "; ".join(
            f"{one.name} ranges from {amount_text(one.metric, one.low)} "
            f"to {amount_text(one.metric, one.high)}"
            for one in named
        )
        yield Banner(
            "doubt",
            f"{result.label} is unstable at {len(result.unstable):,} of {counted(measured, 'point')}.",
            f"Their repetitions disagree: {examples}. {_REMEDY}",
            "unstable",
        )


def unstable_points(results: Sequence[Result]) -> Problems:
    rows = [
        Row(
            [
                Cell(result.label * (len(results) > 1)),
                Cell(spread.name, tone="name"),
                Cell(metric_title(spread.metric)),
                amount_cell(spread.metric, spread.low),
                amount_cell(spread.metric, spread.high),
                count_cell(spread.repetitions),
            ]
        )
        for result in results
        for spread in _worst_first(result)
    ]
    numbers = [Column(title, is_number=True) for title in ("Lowest", "Highest", "Repetitions")]
    return Problems(
        len(rows), table_of([Column("Result"), Column("Point"), Column("Metric"), *numbers], rows)
    )
