"""Draws latency histograms as a CDF, or as the tail above it."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .charts import LATENCY
from .grouping import Panel
from .model import Bucket, Point
from .scales import scale_logarithmically, set_label
from .styles import Styles

# A logarithmic axis has no place for a sample of 0 ns.
_SHORTEST_NS = 1.0
# The CDF is for the body of a distribution; the tail has its own figure.
_CDF_REACH = 0.999
_MARKERS_PER_CURVE = 4


def cumulative(histogram: Sequence[Bucket]) -> tuple[list[float], list[float]]:
    """Both edges of every bucket, and the share of samples that lie below each edge."""
    total = sum(bucket.samples for bucket in histogram)
    times, shares, below = [], [], 0
    for bucket in histogram:
        times += [max(bucket.lowest_ns, _SHORTEST_NS), max(bucket.highest_ns, _SHORTEST_NS)]
        shares += [below / total, (below + bucket.samples) / total]
        below += bucket.samples
    return times, shares


def draw_distributions(axes: Axes, panel: Panel, styles: Styles, tail: bool) -> None:
    for index, series in enumerate(panel.series):
        # Each curve has its markers at other heights, so that they show where curves coincide.
        steps = [
            (step + (index + 0.5) / len(panel.series)) / _MARKERS_PER_CURVE
            for step in range(_MARKERS_PER_CURVE)
        ]
        for point in series.points:
            times, shares = cumulative(point.histogram)
            samples = _samples(point)
            levels = [1 - samples**-step for step in steps] if tail else steps
            marked = {next(at for at, share in enumerate(shares) if share >= level) for level in levels}
            if tail:
                # The curve ends at the slowest sample, not at a share of 0, which the axis cannot show.
                shares = [max(1 - share, 1 / samples) for share in shares]
                marked.add(len(shares) - 1)
            axes.add_line(styles.of(series).line(times, shares, markevery=sorted(marked)))


class DistributionScale:
    """Fits both axes to the points of all the panels of a page."""

    def __init__(self, points: Sequence[Point], tail: bool) -> None:
        self._tail = tail
        self._lowest = max(min(point.histogram[0].lowest_ns for point in points), _SHORTEST_NS) / 1.5
        self._highest = max(_time_reaching(point, 1 if tail else _CDF_REACH) for point in points) * 1.5
        self._least_share = 0.5 / max(10, *(_samples(point) for point in points))

    def apply(self, axes: Axes) -> None:
        scale_logarithmically(axes.xaxis, LATENCY, self._lowest, self._highest)
        if self._tail:
            scale_logarithmically(axes.yaxis, "share", self._least_share, 1.5)
            set_label(axes.yaxis, "Samples slower than this")
        else:
            axes.set_ylim(-0.02, 1.02)
            axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
            axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
            set_label(axes.yaxis, "Samples at or below this")


def _samples(point: Point) -> int:
    return sum(bucket.samples for bucket in point.histogram)


def _time_reaching(point: Point, share: float) -> float:
    return next(time for time, below in zip(*cumulative(point.histogram)) if below >= share)
