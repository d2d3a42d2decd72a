"""The words that go with a subject: its title, how to read it, and a caption for a paper."""

from collections.abc import Sequence

from . import captions
from .charts import Kind
from .grouping import Panel, fixed_settings, values_of
from .model import Point
from .subjects import Subject
from .time_series import REPETITION, TIME
from .wording import settings_text, value_text


def title(subject: Subject) -> str:
    """With the settings that every point shares."""
    chart = subject.chart
    evident = {chart.x, chart.rows} if chart.kind.is_map else {chart.x} if chart.across is None else set()
    evident |= {axis for axis, _ in chart.only} | ({"measure"} if chart.measure else set())
    fixed = settings_text(setting for setting in fixed_settings(subject.drawn) if setting[0] not in evident)
    relative = f", relative to {subject.baseline[0].run.label}" if subject.baseline else ""
    return chart.title + relative + (f" — {fixed}" if fixed else "")


def points_behind(subject: Subject, panels: Sequence[Panel]) -> list[Point]:
    """Those whose devices a page must name."""
    return [*subject.baseline, *(point for panel in panels for point in panel.points)]


def essential_notes(subject: Subject, panels: Sequence[Panel]) -> list[str]:
    """What the figure cannot be read rightly without, so that even a paper's figure has it."""
    notes = [*subject.key, *_mixed_latency_kinds(subject, panels)]
    if subject.chart.kind is Kind.WINNERS:
        notes.append("+N%: the runner-up takes that much longer. *: their intervals overlap.")
    return notes + captions.partial_runs([*subject.baseline, *subject.drawn, *subject.left_out])


def further_notes(subject: Subject, panels: Sequence[Panel], interval_mark: str) -> list[str]:
    notes = [_intervals_note(subject, panels, interval_mark), *subject.remarks]
    if subject.left_out:
        notes.append(f"Points left out: {captions.left_out_text(subject.left_out)}.")
    return [note for note in notes if note]


def caption(subject: Subject, panels: Sequence[Panel], interval_mark: str, anonymous: bool) -> str:
    points = points_behind(subject, panels)
    # Beside a latency's points there may be a rate's, which have no kind of latency.
    timed = [panel for panel in panels if panel.series[0].metric.startswith("latency_")]
    shown = [point for panel in timed or panels for point in panel.points]
    kinds = {point.latency_kind for point in shown}
    kind = [f"Latency is {_kind_phrase(shown)}."] if subject.shows_latency and len(kinds) == 1 else []
    if subject.shows_latency and len(kinds) > 1:
        kind = [_kinds_by_operation(shown)]
    return " ".join(
        [
            f"{title(subject)}.",
            *kind,
            *subject.key,
            *further_notes(subject, panels, interval_mark),
            *captions.partial_runs([*points, *subject.left_out]),
            *captions.provenance(points, anonymous),
            *(f"{caveat}." for caveat in captions.caveats(points)),
        ]
    )


def _intervals_note(subject: Subject, panels: Sequence[Panel], mark: str) -> str:
    chart = subject.chart
    if chart.kind.is_distribution:
        return "The samples of all repetitions are pooled."
    if chart.x in (REPETITION, TIME):
        return (
            f"Each value is that of one {'repetition' if chart.x == REPETITION else 'interval of the run'}."
        )
    series = [series for panel in panels for series in panel.series]
    if all(point.metrics[one.metric].low is None for one in series for point in one.points):
        return "No intervals: they need two repetitions or more."
    if not mark:
        return ""
    if subject.baseline:
        return f"{mark} an approximate 95% interval, from those of both results."
    return f"{mark} the 95% interval over the repetitions."


def _mixed_latency_kinds(subject: Subject, panels: Sequence[Panel]) -> list[str]:
    """A note for where neither an axis label nor the legend can tell the kinds apart."""
    points = [point for panel in panels for point in panel.points]
    groups = (
        [points]
        if subject.chart.kind.is_map
        else [list(one.points) for panel in panels for one in panel.series]
    )
    mixed = any(len({point.latency_kind for point in group}) > 1 for group in groups)
    return [_kinds_by_operation(points)] if mixed and subject.shows_latency else []


def _kinds_by_operation(points: Sequence[Point]) -> str:
    if "op" not in points[0].axes:
        return f"Latency is {_kind_phrase(points)}."
    parts = []
    for kind in dict.fromkeys(point.latency_kind for point in points):
        own = [point for point in points if point.latency_kind == kind]
        operations = ", ".join(value_text("op", op) for op in values_of(own, "op"))
        parts.append(f"{_kind_phrase(own)} for {operations}")
    return f"Latency is {' and '.join(parts)}."


def _kind_phrase(points: Sequence[Point]) -> str:
    return captions.latency_kind_text(points).replace("whole", "a whole").replace("kind not", "of a kind not")
