"""Which figures a report has, the most important first."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..charts import KEPT, LATENCY, RATE, THROUGHPUT, Chart
from ..choices import Choice, subjects_for
from ..errors import NothingMeasuredError
from ..model import AxisValue, Point
from ..subjects import Subject, arrange

# What a data sheet quotes, then what limits an application, then tuning. Other figures keep their order.
_IMPORTANCE = (
    *(
        "bandwidth",
        "latency",
        "bandwidth-rate",
        "postlist",
        "bandwidth-mtu",
        "bandwidth-qps",
        "bandwidth-threads",
    ),
    *("qp-scaling-rate", "qp-scaling-latency", "mr-scaling", "mr-scaling-working-set"),
    *("inline-latency", "inline-rate", "postlist-depth", "postlist-threads", "unsignaled"),
)
# `characterize` changes one setting at a time. In a benchmark's own figure, most of its sweeps would be dots.
# The number is the fewest points that make a line.
_STUDY_CHARTS = (
    ("bandwidth", Chart("bandwidth", "Bandwidth of one QP", THROUGHPUT, "size"), 2),
    ("bandwidth", Chart("bandwidth-rate", "Message rate of one QP", RATE, "size"), 2),
    ("bandwidth", Chart("bandwidth-mtu", "Bandwidth against MTU", THROUGHPUT, "mtu"), 2),
    ("bandwidth", Chart("bandwidth-qps", "Bandwidth against QPs", THROUGHPUT, "qps"), 2),
    ("bandwidth", Chart("bandwidth-threads", "Bandwidth against threads", THROUGHPUT, "threads"), 2),
    ("latency", Chart("latency", "Latency", LATENCY, "size", ("op",)), 2),
    ("postlist", Chart("postlist", "Doorbell batching", RATE, "postlist"), 3),
    ("postlist", Chart("postlist-depth", "Message rate against queue depth", RATE, "depth"), 2),
    ("postlist", Chart("postlist-threads", "Message rate against threads", RATE, "threads"), 2),
    ("mr-scaling", Chart("mr-scaling", "Random access over memory regions", RATE, "regions"), 2),
    (
        "mr-scaling",
        Chart("mr-scaling-working-set", "Random access over a working set", RATE, "working_set"),
        2,
    ),
)


def report_subjects(
    points: Sequence[Point], studied: Sequence[Point], most_series: tuple[int, int]
) -> list[Subject]:
    """`studied` are the points of `characterize`, and `points` all the others."""
    # Beside an ordinary sweep of a benchmark, a study's points share its figures.
    swept = {point.benchmark for point in points}
    subjects = []
    for benchmark, chart, fewest in _STUDY_CHARTS:
        own = [point for point in studied if point.benchmark == benchmark and point.status == "ok"]
        if benchmark not in swept and (
            subject := arrange(chart, _lines(own, str(chart.x), fewest), most_series)
        ):
            subjects.append(subject)
    drawn = {subject.drawn[0].benchmark for subject in subjects}
    with suppress(NothingMeasuredError):
        usual, _ = subjects_for([*points, *studied], Choice(), most_series)
        subjects += [
            one for one in usual if one.chart.kind.is_distribution or one.drawn[0].benchmark not in drawn
        ]
    return sorted(subjects, key=_place)


def _place(subject: Subject) -> tuple[bool, bool, int]:
    chart = subject.chart
    place = _IMPORTANCE.index(chart.name) if chart.name in _IMPORTANCE else len(_IMPORTANCE)
    return chart.metric != KEPT, chart.kind.is_distribution, place


def _lines(points: Sequence[Point], x: str, fewest: int) -> list[Point]:
    """The points that lie on a sweep of that axis. A name leaves out an axis that is at its default."""
    lines: dict[object, dict[AxisValue, Point]] = defaultdict(dict)
    # Of two points at one place, that which names the axis is the sweep's own.
    for point in sorted(points, key=lambda point: x in point.axes):
        place = point.axes.get(x, point.params.get(x))
        # The working set grows with the regions.
        others = {
            axis: one
            for axis, one in point.axes.items()
            if axis != x and (x, axis) != ("regions", "working_set")
        }
        if place is not None:
            lines[point.run, frozenset(others.items())][place] = replace(point, axes={**others, x: place})
    return [point for line in lines.values() if len(line) >= fewest for point in line.values()]
