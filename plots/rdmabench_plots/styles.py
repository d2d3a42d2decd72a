"""The colour, marker, dashes, hatching and legend text of each series."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .captions import latency_kind_text
from .charts import Kind
from .grouping import Series, Settings, runs_of, settings_order, value_order
from .model import AxisValue, Run
from .palette import COLORS, Ink, inks_of, tint
from .subjects import Subject
from .wording import settings_text

HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||", "++++", "oo", "**")
_MARKERS = "os^DvP<X>*"
_DASHES = ("solid", (0, (4, 1.6)), (0, (1, 1.3)), (0, (5, 1.3, 1, 1.3)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
_FILLS = ("full", "none", "left", "bottom", "right", "top")
_MOST_FULL_ENTRIES = 6
# Where series differ in several axes, the first of these gets the colours.
_LEADING_AXES = ("transport", "op")
_SWITCH = {"off", "on", "default"}
# The file and the metric, where they stand among a series' settings.
_FILE, _METRIC = " file", " metric"


@dataclass(frozen=True)
class Style:
    label: str
    color: str
    marker: str
    dashes: Any
    filling: str
    hatch: str

    def line(self, xs: Sequence[float] = (), ys: Sequence[float] = (), **changes: Any) -> Line2D:
        properties = {
            "label": self.label,
            "color": self.color,
            "linestyle": self.dashes,
            "marker": self.marker,
            "fillstyle": self.filling,
            # A hollow marker is larger and clear, so that one which it coincides with still shows.
            "markersize": matplotlib.rcParams["lines.markersize"] * (1 if self.filling == "full" else 1.3),
        }
        return Line2D(xs, ys, **(properties | changes))

    def fill(self) -> dict[str, Any]:
        face = tint(self.color, 0.3 if self.filling == "full" else 0.6)
        return {"facecolor": face, "edgecolor": "black", "linewidth": 0.5, "hatch": self.hatch}


class Styles:
    """Series differ in settings, file and metric. Colour and marker follow one of these, as the palette has
    them, and dashes and the marker's filling follow the others. So no two series differ in colour alone.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        series = [series for panel in subject.panels for series in panel.series]
        self._runs = runs_of(subject.drawn)
        values: dict[str, set[AxisValue]] = {}
        for axis, value in (trait for one in series for trait in self._traits(one)):
            values.setdefault(axis, set()).add(value)
        self._leading = _leading_axis({axis: own for axis, own in values.items() if len(own) > 1})
        leads = sorted(values.get(self._leading or "", ()), key=value_order)
        if self._leading == _FILE:
            leads = [run.label for run in self._runs if run.label in leads]
        if self._leading == _METRIC:
            leads = [metric for metric in (*subject.chart.metrics, "") if metric in leads]
        self._inks = inks_of(leads)
        self._variants = list(dict.fromkeys(self._variant(one) for one in sorted(series, key=self._order)))
        self._names_latency_kind = subject.shows_latency and any(
            len({point.latency_kind for point in panel.points}) > 1
            and all(len({point.latency_kind for point in one.points}) == 1 for one in panel.series)
            for panel in subject.panels
        )

    def of(self, series: Series) -> Style:
        label = self._label(series, self._text(self._traits(series)))
        if self._leading is None:
            return replace(plain_style(_lone_ink(series)), label=label)
        lead = dict(self._traits(series))[self._leading]
        ink, variant = self._inks[lead], self._variants.index(self._variant(series))
        if len(self._variants) == 1:
            dashes, filling, hatch = ink.rank, (ink.rank + ink.rank // len(_MARKERS)) % 2, ink.rank
        else:
            dashes, filling = variant, variant + variant // len(_DASHES)
            hatch = list(self._inks).index(lead) + variant * len(self._inks)
        return replace(
            plain_style(ink),
            label=label,
            dashes=_DASHES[dashes % len(_DASHES)],
            filling=_FILLS[filling % len(_FILLS)],
            hatch=HATCHES[hatch % len(HATCHES)],
        )

    def legend(self, shown: Sequence[Series]) -> dict[str, Artist]:
        """An entry for each series or, where those are many, for each colour and each kind of dashes."""
        styled = [(series, self.of(series)) for series in sorted(shown, key=self._order)]
        full = {style.label: style for _, style in styled if style.label}
        if self._subject.chart.kind is Kind.BARS:
            return {label: Patch(**style.fill()) for label, style in full.items()}
        colors, dashes = {}, {}
        for series, style in styled:
            lead = [trait for trait in self._traits(series) if trait[0] == self._leading]
            # The operation decides whether a latency is of half a round trip, so its entry says which.
            on_lead = self._leading == "op" or "op" not in dict(series.settings)
            texts = [self._text(lead), self._text(self._variant(series))]
            texts[not on_lead] = self._label(series, texts[not on_lead])
            colors[texts[0]] = style.line(linestyle="none", fillstyle="full")
            dashes[texts[1]] = style.line(color="0.35", marker="o")
        if len(full) <= max(_MOST_FULL_ENTRIES, len(colors) + len(dashes)):
            return {label: style.line() for label, style in full.items()}
        return colors | dashes

    def dashes_of(self, run: Run) -> Any:
        return _DASHES[self._runs.index(run) % len(_DASHES)]

    def prefixed(self, run: Run, text: str) -> str:
        """The text, after the file's label if there are several files."""
        return ": ".join(filter(None, (run.label if len(self._runs) > 1 else "", text)))

    def _traits(self, series: Series) -> Settings:
        """All that may tell a series from the others of its panel."""
        chart = self._subject.chart
        metric = series.metric if chart.beside and series.metric not in chart.apart else ""
        return (*series.settings, (_FILE, series.run.label), (_METRIC, metric))

    def _variant(self, series: Series) -> Settings:
        return tuple(trait for trait in self._traits(series) if trait[0] != self._leading)

    def _order(self, series: Series) -> tuple[object, ...]:
        metric = self._subject.chart.metrics.index(series.metric)
        return settings_order(series.settings), self._runs.index(series.run), metric

    def _text(self, traits: Sequence[tuple[str, AxisValue]]) -> str:
        own = dict(traits)
        file, metric = str(own.pop(_FILE, "")), str(own.pop(_METRIC, ""))
        metric = metric and self._subject.chart.metric_name(metric).lower().removesuffix(" latency")
        return ": ".join(filter(None, (file * (len(self._runs) > 1), settings_text(own.items()), metric)))

    def _label(self, series: Series, text: str) -> str:
        return f"{text} ({latency_kind_text(series.points)})" if self._names_latency_kind else text


def _leading_axis(varying: Mapping[str, Collection[AxisValue]]) -> str | None:
    def claim(axis: str) -> tuple[object, ...]:
        usual = _LEADING_AXES.index(axis) if axis in _LEADING_AXES else len(_LEADING_AXES)
        has_numbers = not all(isinstance(value, str) for value in varying[axis])
        return (
            usual,
            axis == _METRIC,
            axis == _FILE,
            set(varying[axis]) <= _SWITCH,
            has_numbers,
            -len(varying[axis]),
        )

    return min(varying, key=claim) if varying else None


def _lone_ink(series: Series) -> Ink:
    """A series with no other beside it has its transport's colour."""
    transports = {point.params.get("transport", point.axes.get("transport")) for point in series.points}
    if len(transports) == 1 and (transport := transports.pop()) is not None:
        return inks_of([transport])[transport]
    return Ink(COLORS[0], 0, 0)


def plain_style(ink: Ink) -> Style:
    """A solid line with no label yet."""
    return Style("", ink.color, _MARKERS[ink.place % len(_MARKERS)], "solid", "full", "")
