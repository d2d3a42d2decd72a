"""Which figures a report has, the most important first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..charts import KEPT, RATE, THROUGHPUT, Chart
from ..choices import Choice, subjects_for
from ..errors import NothingMeasuredError
from ..grouping import group_by, values_of
from ..model import Point
from ..subjects import Subject, arrange

# What a data sheet quotes, then what limits an application, then tuning. Other figures keep their order.
_IMPORTANCE = (
    *("bandwidth", "latency", "bandwidth-rate", "postlist", "bandwidth-mtu", "bandwidth-qps", "bandwidth-threads"),
    *("qp-scaling-rate", "qp-scaling-latency", "mr-scaling", "mr-scaling-working-set"),
    *("inline-latency", "inline-rate", "unsignaled"),
)
_PLAIN_AXES = {"op", "transport", "size", "qps"}


def report_subjects(points: Sequence[Point], studied: Sequence[Point], most_series: tuple[int, int]) -> list[Subject]:
    """`studied` are the points of `characterize`, and `points` all the others."""
    # Beside an ordinary sweep, a study's points share its figures.
    is_alone = not any(point.benchmark == "bandwidth" for point in points)
    own = [point for point in studied if is_alone and point.benchmark == "bandwidth"]
    others = [*points, *(point for point in studied if not (is_alone and point.benchmark == "bandwidth"))]
    subjects = [subject for chart, some in _bandwidth_charts(own) if (subject := arrange(chart, some, most_series))]
    with suppress(NothingMeasuredError):
        subjects += subjects_for(others, Choice(), most_series)[0]
    return sorted(subjects, key=_place)


def _place(subject: Subject) -> tuple[bool, bool, int]:
    chart = subject.chart
    place = _IMPORTANCE.index(chart.name) if chart.name in _IMPORTANCE else len(_IMPORTANCE)
    return chart.metric != KEPT, chart.kind.is_distribution, place


def _bandwidth_charts(points: Sequence[Point]) -> Iterator[tuple[Chart, list[Point]]]:
    """A study changes one setting at a time. In one figure, every sweep but that of sizes would be a dot."""
    plain = [point for point in points if point.axes.keys() == _PLAIN_AXES]
    one_qp = [point for point in plain if point.axes["qps"] == 1]
    yield Chart("bandwidth", "Bandwidth of one QP", THROUGHPUT, "size"), one_qp
    yield Chart("bandwidth-rate", "Message rate of one QP", RATE, "size"), one_qp
    for axis, title in (("mtu", "MTU"), ("qps", "QPs"), ("threads", "threads")):
        along = [point for point in points if point.axes.keys() == _PLAIN_AXES | {axis}]
        lines = [line for _, line in group_by(along, ("op", "size")) if len(values_of(line, axis)) > 1]
        chart = Chart(f"bandwidth-{axis}", f"Bandwidth against {title}", THROUGHPUT, axis)
        yield chart, [point for line in lines for point in line]
