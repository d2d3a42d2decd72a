"""Gathers everything that the page shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..captions import provenance
from ..errors import PlotError
from ..figures import Names
from ..folders import DAMAGED
from .banners import Banner, device_warnings, shortfall_banners, source_banners, stamp_for, verdict_banners
from .checks import CheckedHost, checked_host
from .findings import Study, studies
from .gate import NoVerdictError, comparison_for
from .hardware import Hardware, hardware_of
from .history import Chronicle, chronicles_of, history_banners
from .hosts import Sheet, host_sheets, run_sheets
from .inputs import Inputs
from .instability import instability_banners, unstable_points
from .measurements import Benchmark, benchmark_tables, summary_table
from .pictures import Picture, draw_changes, draw_fleets, draw_hosts, draw_pictures
from .problems import Problems, points_that, warnings_of
from .scans import Fleet, fleet_of
from .searches import SearchReport, search_report
from .tables import Table
from .verdicts import Judgement, judgement_of

_MOST_LABELS_IN_TITLE = 3


@dataclass(frozen=True)
class Report:
    title: str
    files: Sequence[str]
    provenance: Sequence[str]
    stamp: str
    is_redacted: bool
    hardware: Sequence[Hardware]
    banners: Sequence[Banner]
    chronicles: Sequence[Chronicle]
    latest: str
    fleets: Sequence[Fleet]
    checked_hosts: Sequence[CheckedHost]
    searches: Sequence[SearchReport]
    findings: Sequence[Study]
    summary: Table
    comparison: Judgement | None
    benchmarks: Sequence[Benchmark]
    hosts: Sequence[Sheet]
    runs: Sequence[Sheet]
    unstable: Problems
    warnings: Problems
    failed: Problems
    skipped: Problems
    comparison_pictures: Sequence[Picture]
    pictures: Sequence[Picture]


def gather(inputs: Inputs, compare_flags: Sequence[str], title: str | None) -> Report:
    results = inputs.results
    scans = [result.scan for result in results if result.scan]
    fleets = [fleet_of(result, result.scan, len(results) > 1) for result in results if result.scan]
    checks = [result.check for result in results if result.check]
    hosts = [checked_host(result, result.check, len(results) > 1) for result in results if result.check]
    # A scan's points are rounds, whose totals say nothing: its own sections stand for them.
    ordinary = [result for result in results if not result.scan and not result.check]
    # A search's points are scattered, and make no lines.
    sweeps = [result for result in ordinary if not result.search]
    points = [point for result in sweeps if "findings" not in result.document for point in result.points]
    studied = [point for result in sweeps if "findings" in result.document for point in result.points]
    judgement, verdict = _judge(inputs, compare_flags)
    comparison = judgement.comparison if judgement else None
    benchmarks, names = benchmark_tables(sweeps), Names()
    searches = [search_report(one, one.search, len(results) > 1, names) for one in results if one.search]
    histories = inputs.histories
    caveats = device_warnings(
        results, comparison, [one.point for history in histories for one in history.tracks]
    )
    return Report(
        title=title or (comparison.title if comparison and not results else _title(inputs)),
        files=[*inputs.sources, *(path.name for path in inputs.paths)],
        provenance=[
            *(scan.provenance for scan in scans),
            *provenance([point for result in ordinary for point in result.points if point.status == "ok"]),
        ],
        stamp=stamp_for(caveats),
        is_redacted=bool(results) and all(result.document.get("redacted") for result in results),
        hardware=hardware_of(results),
        banners=[
            *source_banners(results, caveats),
            *verdict,
            *(history_banners(histories) if histories else []),
            *(
                Banner("doubt", DAMAGED, note[len(DAMAGED) + 1 :])
                for note in inputs.notes
                if note.startswith(DAMAGED)
            ),
            *(banner for fleet in fleets for banner in fleet.banners),
            *(banner for host in hosts for banner in host.banners),
            *(search.banner for search in searches),
            *shortfall_banners(results),
            *instability_banners(sweeps),
        ],
        chronicles=chronicles_of(histories, inputs.choice, names),
        latest=results[-1].path.name if histories else "",
        fleets=fleets,
        checked_hosts=hosts,
        searches=searches,
        findings=studies(sweeps),
        summary=summary_table(sweeps, benchmarks),
        comparison=judgement,
        benchmarks=benchmarks,
        hosts=host_sheets(results),
        runs=run_sheets(results),
        unstable=unstable_points(sweeps),
        warnings=warnings_of(results),
        failed=points_that("failed", ordinary),
        skipped=points_that("skipped", ordinary),
        comparison_pictures=draw_changes(comparison, names) if comparison else [],
        pictures=[
            *draw_fleets(scans, names),
            *draw_hosts(checks, names),
            *draw_pictures(points, studied, names),
        ],
    )


def _judge(inputs: Inputs, flags: Sequence[str]) -> tuple[Judgement | None, list[Banner]]:
    if flags and inputs.histories:
        raise PlotError(
            f"{flags[0].partition('=')[0]} has nothing to act on: a history has no verdict. "
            "Give it to `rdmabench compare --json FILE`, and name that file here."
        )
    try:
        source = comparison_for(inputs, flags)
    except NoVerdictError as error:
        return None, [Banner("doubt", "No verdict.", str(error), command=error.command)]
    if source is None:
        return None, []
    judgement = judgement_of(*source, inputs.results)
    return judgement, list(verdict_banners(judgement))


def _title(inputs: Inputs) -> str:
    if inputs.histories:
        return f"History of {', '.join(source.rstrip('/') for source in inputs.sources)}"
    *first, last = [result.label for result in inputs.results]
    if len(first) >= _MOST_LABELS_IN_TITLE:
        return f"{first[0]} and {len(first)} other results"
    return f"{', '.join(first)} and {last}" if first else last
