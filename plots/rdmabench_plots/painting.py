"""Draws a subject's panels onto axes, whether those are on one of our pages or a caller's own."""

from collections.abc import Sequence
from functools import cached_property

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from .captions import latency_kind_text
from .charts import FAIR_SHARE, RATE, SLOWEST_RANK, STRAGGLER, THROUGHPUT, Kind
from .distributions import DistributionScale, draw_distributions
from .grouping import Panel, runs_of, values_of
from .lines import draw_bars, draw_lines, mark_inline_limits
from .maps import HeatMaps, WinnerMaps
from .model import Estimate, Point
from .scales import LOGARITHMIC_ABOVE, SweepScale, scale_linearly, scale_logarithmically, set_label, set_title
from .styles import Styles
from .subjects import Subject
from .wording import base_unit, is_byte_axis, metric_title, settings_text, units_of

# Over sizes this far apart, a linear axis would flatten the small messages' latencies, which matter most.
_WIDE_RANGE_OF_SIZES, _LATENCY_LOGARITHMIC_ABOVE = 256, 1.5


class Painter:
    """Holds what the panels of one page share: their scales, and one legend."""

    def __init__(self, subject: Subject, panels: Sequence[Panel], styles: Styles) -> None:
        self._subject, self._chart, self._panels, self._styles = subject, subject.chart, panels, styles
        self._points = [point for panel in panels for point in panel.points]
        self._marks: dict[str, Artist] = {}

    def paint(self, axes: Axes, panel: Panel) -> None:
        kind = self._chart.kind
        title = settings_text(panel.settings)
        if kind.is_map:
            title = self._styles.prefixed(panel.series[0].run, title)
        if title:
            set_title(axes, title)
        if kind is Kind.HEAT_MAP:
            self._heat_maps.draw(axes, panel)
        elif kind is Kind.WINNERS:
            self._marks |= self._winner_maps.draw(axes, panel)
        elif kind.is_distribution:
            self._distribution_scale.apply(axes)
            draw_distributions(axes, panel, self._styles, tail=kind is Kind.TAIL)
            set_label(axes.xaxis, "Latency", self._latency_kind(panel.points))
        else:
            self._paint_curves(axes, panel)

    def legend(self) -> dict[str, Artist]:
        """Call it once the panels are painted."""
        if self._chart.kind.is_map:
            return self._marks
        return (
            self._styles.legend([series for panel in self._panels for series in panel.series]) | self._marks
        )

    def add_color_bar(self, axes: Axes, **place: Axes) -> None:
        self._heat_maps.add_color_bar(
            axes.figure, self._phrases([self._chart.metric], "", self._points), **place
        )

    @cached_property
    def _heat_maps(self) -> HeatMaps:
        return HeatMaps(self._subject, self._panels)

    @cached_property
    def _winner_maps(self) -> WinnerMaps:
        return WinnerMaps(self._subject, self._panels)

    @cached_property
    def _distribution_scale(self) -> DistributionScale:
        return DistributionScale(self._points, tail=self._chart.kind is Kind.TAIL)

    @cached_property
    def _sweep_scale(self) -> SweepScale:
        x = self._chart.x
        return SweepScale(x, values_of(self._points, x) if x else [""], self._chart.kind is Kind.BARS)

    def _paint_curves(self, axes: Axes, panel: Panel) -> None:
        chart, scale = self._chart, self._sweep_scale
        if chart.across is None:
            scale.apply(axes)
            set_label(axes.xaxis, chart.axis_name(chart.x))
        else:
            unit = self._scale(axes.xaxis, chart.across, [p.metrics[chart.across] for p in self._points])
            set_label(axes.xaxis, _with_unit(chart.metric_name(chart.across), unit))
        metric = panel.series[0].metric
        metrics = [metric] if metric in chart.apart else [chart.metric, *chart.beside]
        unit_of = "ratio" if self._subject.baseline else metric
        estimates = [p.metrics[one] for p in self._sharing_y(panel) for one in metrics if one in p.metrics]
        unit = self._scale(axes.yaxis, unit_of, estimates)
        set_label(axes.yaxis, *self._phrases(metrics, unit, panel.points))
        if self._subject.baseline or metric.endswith(("slowdown_ratio", FAIR_SHARE)):
            axes.set_ylim(top=max(axes.get_ylim()[1], 1.1))
            axes.axhline(1, label="_no change", color="0.5", linewidth=0.6, zorder=1.5)
        if chart.kind is Kind.BARS:
            draw_bars(axes, panel, chart, scale, self._styles, unit_of)
        else:
            self._marks |= draw_lines(axes, panel, chart, scale, self._styles)
        if chart.marks_inline_limit and chart.x == "size" and scale.is_sweep:
            self._marks |= mark_inline_limits(axes, panel, self._styles)

    def _sharing_y(self, panel: Panel) -> Sequence[Point]:
        """Panels share a y axis unless their sizes differ: the rate at 64 B would flatten that at 64 KiB."""
        sizes = [(axis, value) for axis, value in panel.settings if axis.endswith("size")]
        if self._subject.baseline or not sizes:
            return self._points
        return [point for point in self._points if all(point.axes[axis] == size for axis, size in sizes)]

    def _scale(self, axis: Axis, metric: str, estimates: Sequence[Estimate]) -> str:
        """Returns the unit, unless each tick has its own."""
        lowest, highest = min(y.value for y in estimates), max(y.value for y in estimates)
        # One wild interval runs off the top, and does not flatten every line.
        top = min(max(max(y.value, y.high or 0) for y in estimates), 1.5 * highest)
        # A bar's value stands above it.
        headroom = 0.16 if self._chart.kind is Kind.BARS else 0.06
        # A rate in proportion to a linear x must look so, and a link's ceiling must look like one.
        has_linear_x = self._chart.across is not None or self._sweep_scale.is_linear
        linear = metric in (THROUGHPUT, SLOWEST_RANK, STRAGGLER) or ("_per_second" in metric and has_linear_x)
        widest = _LATENCY_LOGARITHMIC_ABOVE if self._is_latency_over_sizes(metric) else LOGARITHMIC_ABOVE
        if not linear and lowest > 0 and highest / lowest > widest:
            scale_logarithmically(
                axis, metric, lowest / (top / lowest) ** 0.08, top * (top / lowest) ** headroom
            )
            return ""
        if metric == "ratio" and self._chart.kind is Kind.LINES:
            # A ratio is read from 1, and at least 10% either way shows, so that noise looks small.
            bottom = max(min(y.value if y.low is None else y.low for y in estimates), lowest / 1.5)
            bottom, top = min(bottom, 0.9), max(top, 1.1)
            margin = headroom * (top - bottom)
            return scale_linearly(axis, metric, top + margin, max(bottom - margin, 0))
        return scale_linearly(axis, metric, top * (1 + headroom))

    def _is_latency_over_sizes(self, metric: str) -> bool:
        chart = self._chart
        if base_unit(metric) != "ns" or chart.kind is not Kind.LINES or chart.across is not None:
            return False
        values = values_of(self._points, chart.x) if chart.x and is_byte_axis(chart.x) else []
        sizes = [size for size in values if not isinstance(size, str) and size > 0]
        return (
            bool(sizes) and sizes[-1] / sizes[0] >= _WIDE_RANGE_OF_SIZES and not self._sweep_scale.is_linear
        )

    def _phrases(self, metrics: Sequence[str], unit: str, points: Sequence[Point]) -> list[str]:
        title = self._chart.metric_name(metrics[0]) if len(metrics) == 1 else _common_title(metrics)
        if self._subject.baseline:
            runs, baseline = runs_of(self._subject.drawn), self._subject.baseline[0].run.label
            return [title, f"{runs[0].label} ÷ {baseline}" if len(runs) == 1 else f"relative to {baseline}"]
        unit = "×" if metrics[0].endswith("slowdown_ratio") else unit
        kind = self._latency_kind(points) if metrics[0].startswith("latency_") else ""
        return [_with_unit(title, unit), "round trip" if metrics[0].startswith("probe_latency_") else kind]

    def _latency_kind(self, points: Sequence[Point]) -> str:
        """Where kinds are mixed, the legend or a note says which is which."""
        single = len({point.latency_kind for point in points}) == 1
        return latency_kind_text(points) if single and self._subject.shows_latency else ""


def _with_unit(title: str, unit: str) -> str:
    return f"{title} ({unit})" if unit else title


def _common_title(metrics: Sequence[str]) -> str:
    if all(metric.startswith("latency_") for metric in metrics):
        return "Latency"
    if all(metric.startswith("probe_latency_") for metric in metrics):
        return "Probe latency"
    for usual in (RATE, THROUGHPUT):
        if units_of(metrics[0]) == units_of(usual):
            return metric_title(usual)
    return ", ".join(metric_title(metric) for metric in metrics)
