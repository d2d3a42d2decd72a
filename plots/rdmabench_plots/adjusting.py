"""Gives painted panels the labels, limits and scales that a user asked for."""

from __future__ import annotations

import re
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

from .errors import PlotError
from .overrides import AxisOverrides, Overrides, unit_named
from .scales import SHOWN, SweepScale, scale_linearly, scale_logarithmically, set_label, set_title
from .wording import base_unit, metric_title, unit_for

_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]+)[)\]]")


def adjust(panels: Sequence[Axes], overrides: Overrides) -> None:
    for axes in panels:
        title = _text_of(axes.get_title())
        if (renamed := overrides.renamed(title)) != title:
            set_title(axes, renamed)
    for name, wishes in (("x", overrides.x), ("y", overrides.y)):
        # Panels that share a scale go on sharing it.
        alike: dict[object, list[Axis]] = {}
        for axis in (getattr(axes, f"{name}axis") for axes in panels):
            alike.setdefault((SHOWN.get(axis), *axis.get_view_interval()), []).append(axis)
        for axes_alike in alike.values() if wishes != AxisOverrides() else ():
            values = [value for axis in axes_alike for value in _values_along(axis)]
            for axis in axes_alike:
                overrides.met.update(name + wish for wish in _adjust_axis(axis, wishes, values))


def _adjust_axis(axis: Axis, wishes: AxisOverrides, values: Sequence[float]) -> list[str]:
    """Returns the wishes that it met."""
    shown = SHOWN.get(axis)
    label = wishes.label
    if label is not None and not isinstance(shown, str):
        set_label(axis, label)
    elif label is not None and isinstance(shown, str) and (named := _units_in(label)):
        # "Throughput (Gb/s)" is not meant for the figure of message rates.
        label = label if base_unit(shown) in named else None
    met = ["label"] * (label is not None)
    if shown is None:
        return met
    unit = base_unit(shown) if isinstance(shown, str) else shown.unit
    limits = wishes.limits if wishes.limits is not None and wishes.limits.suit(unit) else None
    low, high = limits[:2] if limits else (None, None)
    was_log = axis.get_scale() != "linear"
    log = was_log and low != 0 if wishes.scale is None else wishes.scale == "log"
    if isinstance(shown, SweepScale):
        shown.reapply(axis.axes, log, low, high)
    else:
        old_unit = "" if was_log else unit_for(shown, axis.get_view_interval()[1])[0]
        start, end = axis.get_view_interval() if log == was_log else _range(shown, values, log)
        start, end = start if low is None else low, end if high is None else high
        if start >= end:
            start, end = (end / 2, end) if low is None else (start, 2 * start)
        _rescale(axis, shown, log, start, end)
        _relabel(axis, shown, label, old_unit)
    return met + ["lim"] * (limits is not None) + ["scale"]


def _units_in(label: str) -> dict[str, float]:
    """The size of each unit that it has in brackets, by the base unit."""
    return dict(unit for word in _IN_BRACKETS.findall(label) if (unit := unit_named(word)) and unit[0])


def _range(metric: str, values: Sequence[float], log: bool) -> tuple[float, float]:
    lowest, highest = min(values, default=1), max(values, default=1)
    if not log:
        return 0, 1.12 * highest
    if lowest <= 0:
        raise PlotError(
            f"a log scale cannot show {metric_title(metric).lower()}, which has a value of 0. "
            "Keep the scale linear, or pick other points with --where."
        )
    margin = max((highest / lowest) ** 0.12, 1.5)
    return lowest / margin, highest * margin


def _rescale(axis: Axis, metric: str, log: bool, start: float, end: float) -> None:
    if log:
        scale_logarithmically(axis, metric, start, end)
    else:
        scale_linearly(axis, metric, end, start)
    if axis.axis_name == "y":
        for bar in (bar for bars in axis.axes.containers for bar in bars):
            top = bar.get_y() + bar.get_height()
            bar.set(y=min(start, top), height=top - min(start, top))


def _relabel(axis: Axis, metric: str, label: str | None, old_unit: str) -> None:
    """The ticks follow a unit that the user's label has in brackets. Otherwise the label gets theirs."""
    is_log = axis.get_scale() == "log"
    unit = "" if is_log else unit_for(metric, axis.get_view_interval()[1])[0]
    if label is None:
        name, *rest = _text_of(axis.get_label_text()).split(", ")
        name = name.removesuffix(f" ({old_unit})")
        set_label(axis, f"{name} ({unit})" if unit else name, *rest)
        return
    if factor := _units_in(label).get(base_unit(metric)):
        axis.set_major_formatter(FuncFormatter(lambda amount, _: f"{amount / factor:,.10g}"))
        unit = ""
    set_label(axis, f"{label} ({unit})".lstrip() if unit else label)


def _values_along(axis: Axis) -> list[float]:
    """Those of the lines and bars, without their intervals."""
    axes, index = axis.axes, "xy".index(axis.axis_name)
    lines = [line for line in axes.lines if line.get_marker() not in ("_", "|", "None")]
    tops = [bar.get_y() + bar.get_height() for bars in axes.containers for bar in bars] if index else []
    return [*(float(value) for line in lines for value in line.get_data()[index]), *tops]


def _text_of(drawn: str) -> str:
    """As it was before it was wrapped and escaped."""
    return drawn.replace("\n", " ").replace(r"\$", "$")
