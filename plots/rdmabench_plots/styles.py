"""The colour, marker, dashes, hatching and legend text of each series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .captions import latency_kind_text
from .charts import Kind
from .grouping import Series, runs_of, settings_order
from .model import Run
from .subjects import Subject
from .wording import settings_text

# From Paul Tol's palettes. All stay apart for colour-blind readers, and the first four
# differ in lightness too.
COLORS = ("#004488", "#ddaa33", "#bb5566", "#000000", "#66ccee", "#cc3311", "#663333", "#bbbbbb")
HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||", "++++", "oo", "**")
_RAMP = ScalarMappable(cmap="viridis").cmap
_MARKERS = "os^DvP<X>*"
_DASHES = ("solid", (0, (4, 1.6)), (0, (1, 1.3)), (0, (5, 1.3, 1, 1.3)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
_MOST_FULL_ENTRIES = 6


@dataclass(frozen=True)
class Style:
    label: str
    color: str
    marker: str
    dashes: Any
    hollow: bool
    hatch: str

    def line(self, xs: Sequence[float] = (), ys: Sequence[float] = (), **changes: Any) -> Line2D:
        properties = {
            "label": self.label,
            "color": self.color,
            "linestyle": self.dashes,
            "marker": self.marker,
            # A hollow marker is larger and clear, so that one which it coincides with still shows.
            "markerfacecolor": "none" if self.hollow else self.color,
            "markersize": matplotlib.rcParams["lines.markersize"] * (1.3 if self.hollow else 1),
        }
        return Line2D(xs, ys, **(properties | changes))

    def fill(self) -> dict[str, Any]:
        face = tint(self.color, 0.65 if self.hollow else 0.3)
        return {"facecolor": face, "edgecolor": "black", "linewidth": 0.5, "hatch": self.hatch}


class Styles:
    """Series differ in settings, file and metric. Colour and marker follow the first of these that varies,
    and dashes the others, alike in every panel. So no two series differ in colour alone.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        series = [series for panel in subject.panels for series in panel.series]
        self._runs = runs_of(subject.drawn)
        self._settings = sorted({one.settings for one in series}, key=settings_order)
        counts = (len(self._settings), len(self._runs), 1 + len(subject.chart.beside))
        self._leading = next((index for index, count in enumerate(counts) if count > 1), 0)
        self._leading_count = counts[self._leading]
        self._variants = sorted({self._variant(one) for one in series})
        self._names_latency_kind = subject.shows_latency and any(
            len({point.latency_kind for point in panel.points}) > 1
            and all(len({point.latency_kind for point in one.points}) == 1 for one in panel.series)
            for panel in subject.panels
        )

    def of(self, series: Series) -> Style:
        lead = self._place(series)[self._leading]
        variant = self._variants.index(self._variant(series))
        alone = len(self._variants) == 1
        return Style(
            label=self._label(series, ": ".join(filter(None, self._phrases(series, (1, 0, 2))))),
            color=self._color(lead),
            marker=_MARKERS[(lead + variant // len(_DASHES) * self._leading_count) % len(_MARKERS)],
            dashes=_DASHES[(lead if alone else variant) % len(_DASHES)],
            hollow=(lead + lead // len(_MARKERS) if alone else variant) % 2 == 1,
            hatch=HATCHES[(lead + variant * self._leading_count) % len(HATCHES)],
        )

    def legend(self, shown: Sequence[Series]) -> dict[str, Artist]:
        """An entry for each series or, where those are many, for each colour and each kind of dashes."""
        styled = [(series, self.of(series)) for series in sorted(shown, key=self._place)]
        full = {style.label: style for _, style in styled if style.label}
        if self._subject.chart.kind is Kind.BARS:
            return {label: Patch(**style.fill()) for label, style in full.items()}
        if len(full) <= _MOST_FULL_ENTRIES or not 1 < len(self._variants) <= len(_DASHES):
            return {label: style.line() for label, style in full.items()}
        others = [index for index in (1, 2) if index != self._leading]
        colors, dashes = {}, {}
        for series, style in styled:
            (lead,) = self._phrases(series, [self._leading])
            colors[self._label(series, lead)] = style.line(linestyle="none", markerfacecolor=style.color)
            face = "none" if style.hollow else "0.35"
            variant = ": ".join(filter(None, self._phrases(series, others)))
            dashes[variant] = style.line(color="0.35", marker="o", markerfacecolor=face)
        return colors | dashes

    def dashes_of(self, run: Run) -> Any:
        return _DASHES[self._runs.index(run) % len(_DASHES)]

    def prefixed(self, run: Run, text: str) -> str:
        """The text, after the file's label if there are several files."""
        return ": ".join(filter(None, (run.label if len(self._runs) > 1 else "", text)))

    def _place(self, series: Series) -> tuple[int, int, int]:
        beside = self._subject.chart.beside
        metric = beside.index(series.metric) + 1 if series.metric in beside else 0
        return self._settings.index(series.settings), self._runs.index(series.run), metric

    def _variant(self, series: Series) -> tuple[int, ...]:
        return tuple(place for index, place in enumerate(self._place(series)) if index != self._leading)

    def _phrases(self, series: Series, wanted: Sequence[int]) -> list[str]:
        chart = self._subject.chart
        named = chart.beside and series.metric not in chart.apart
        metric = chart.metric_name(series.metric).lower().removesuffix(" latency") if named else ""
        phrases = (settings_text(series.settings), self.prefixed(series.run, ""), metric)
        return [phrases[index] for index in wanted]

    def _label(self, series: Series, text: str) -> str:
        return f"{text} ({latency_kind_text(series.points)})" if self._names_latency_kind else text

    def _color(self, index: int) -> str:
        first = self._settings[0]
        ordered = len(self._settings) > 4 and len(first) == 1 and not isinstance(first[0][1], str)
        if ordered or self._leading_count > len(COLORS):
            return str(to_hex(_RAMP(0.88 * index / (self._leading_count - 1))))
        return COLORS[index]


def lone_styles(count: int) -> list[Style]:
    """For series that differ in one way only, and have no labels yet."""
    colors = (
        COLORS if count <= len(COLORS) else [to_hex(_RAMP(0.88 * at / (count - 1))) for at in range(count)]
    )
    return [Style("", colors[at], _MARKERS[at % len(_MARKERS)], "solid", False, "") for at in range(count)]


def tint(color: str, whiteness: float) -> str:
    return str(to_hex([part + (1 - part) * whiteness for part in to_rgb(color)]))
