"""Where values lie along an axis, and how its ticks and labels read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from .model import AxisValue
from .typesetting import POINTS_PER_INCH, SMALL_TYPE, literal, shorten, text_width, type_size, wrap
from .wording import amount_text, is_byte_axis, printable, unit_for, value_text

# Beyond this ratio, a linear axis flattens the small values into its floor.
LOGARITHMIC_ABOVE = 30
_MOST_TICKS = 12
# The multiples of ten that may get a tick, on an axis that spans less than so many times.
_WITHIN_A_DECADE = ((8, (1, 1.5, 2, 3, 5, 7)), (100, (1, 2, 5)), (600, (1, 3)))


def inner_size(axes: Axes) -> tuple[float, float]:
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def set_title(axes: Axes, title: str) -> None:
    # A fixed y spares matplotlib a costly search for ticks above the panel.
    lines = wrap(title, inner_size(axes)[0], type_size("axes.titlesize"))
    axes.set_title(literal(lines), y=1.0, usetex=False)


def set_label(axis: Axis, *phrases: str) -> None:
    """The phrases share a line if they fit."""
    room = inner_size(axis.axes)[0 if axis.axis_name == "x" else 1] + 0.08
    size = type_size("axes.labelsize")
    phrases = tuple(filter(None, phrases))
    text = printable(", ".join(phrases))
    if text_width(text, size) > room:
        text = ",\n".join(wrap(phrase, room, size) for phrase in phrases)
    axis.set_label_text(literal(text), usetex=False)


def annotate(axes: Axes, text: str, place: tuple[float, float], **properties: object) -> Text:
    """`place` is a value of x, and a share of the axes' height."""
    return axes.annotate(
        literal(text), place, xycoords=axes.get_xaxis_transform(), usetex=False, **properties
    )


class SweepScale:
    """Places an axis's values: evenly stepped ones linearly, others by their logarithm, words last.

    Numbers keep their own values as coordinates, unless there is no sweep or `categories` is asked for.
    """

    def __init__(self, axis: str | None, values: Sequence[AxisValue], categories: bool = False) -> None:
        self._axis = axis or ""
        numbers = [value for value in values if not isinstance(value, str)]
        self.is_sweep = len(numbers) > 1 and not categories
        self._numbers = numbers if self.is_sweep else []
        self._positive = [number for number in self._numbers if number > 0]
        self._logarithmic = self.is_sweep and numbers[0] >= 0 and _is_geometric(self._positive)
        self.is_linear = self.is_sweep and not self._logarithmic
        self._named: dict[AxisValue, float] = {value: index for index, value in enumerate(values)}
        if self.is_sweep:
            words = [value for value in values if isinstance(value, str)]
            self._named = {word: self._beyond(steps) for steps, word in enumerate(words, start=1)}

    def position(self, value: AxisValue) -> float:
        return self._named[value] if isinstance(value, str) or not self.is_sweep else value

    def apply(self, axes: Axes) -> None:
        if not self.is_sweep:
            axes.set_xlim(-0.6, len(self._named) - 0.4)
            axes.grid(visible=False, axis="x")
            label_categories(axes.xaxis, [value_text(self._axis, value) for value in self._named])
            return
        if self._logarithmic and self._numbers[0] == 0:
            octaves = math.log2(self._positive[-1] / self._positive[0])
            axes.set_xscale("symlog", base=2, linthresh=self._positive[0], linscale=max(octaves / 10, 0.5))
        elif self._logarithmic:
            axes.set_xscale("log", base=2)
        transform = axes.xaxis.get_transform()
        start, end = transform.transform([self._numbers[0], max([self._numbers[-1], *self._named.values()])])
        margin = 0.05 * (end - start)
        axes.set_xlim(*transform.inverted().transform([start - margin, end + margin]))
        choices = (
            {
                self.position(value): printable(value_text(self._axis, value))
                for value in (*ticks, *self._named)
            }
            for ticks in self._ever_fewer_ticks()
        )
        _set_first_that_fits(axes.xaxis, choices)

    def _beyond(self, steps: int) -> float:
        if self._logarithmic:
            return float(self._positive[-1] * (self._positive[-1] / self._positive[0]) ** (steps / 4))
        return self._numbers[-1] + steps * (self._numbers[-1] - self._numbers[0]) / 4

    def _ever_fewer_ticks(self) -> Iterator[Sequence[float]]:
        """The values themselves, then round numbers ever further apart."""
        yield self._numbers
        if not self._logarithmic:
            yield from self._stepped_ticks()
            return
        zero = [0] if self._numbers[0] == 0 else []
        lowest, highest = self._positive[0], self._positive[-1]
        if self._axis == "rate" or self._axis.endswith("_ns"):
            yield from ([*zero, *ticks] for ticks in _decimal_ticks(lowest, highest))
            return
        powers = range(math.ceil(math.log2(lowest)), math.floor(math.log2(highest)) + 1)
        for stride in count(1):
            yield [*zero, *(2**power for power in powers if power % stride == 0)]

    def _stepped_ticks(self) -> Iterator[Sequence[float]]:
        lowest, highest = self._numbers[0], self._numbers[-1]
        base, multiples = (2, (1,)) if is_byte_axis(self._axis) else (10, (1, 2, 5))
        first = math.floor(math.log((highest - lowest) / _MOST_TICKS, base))
        whole = all(isinstance(number, int) for number in self._numbers)
        for power in count(max(first, 0) if whole else first):
            for step in (multiple * base**power for multiple in multiples):
                yield [step * n for n in range(math.ceil(lowest / step), math.floor(highest / step) + 1)]


def _is_geometric(numbers: Sequence[float]) -> bool:
    """Whether the logarithm spreads these sorted numbers more evenly than a linear scale does."""
    if len(numbers) < 3:
        return len(numbers) == 2 and numbers[1] > 8 * numbers[0]

    def widest_gap(positions: Sequence[float]) -> float:
        return max(after - before for before, after in zip(positions, positions[1:])) / (
            positions[-1] - positions[0]
        )

    return widest_gap([math.log2(number) for number in numbers]) < widest_gap(numbers)


def _decimal_ticks(lowest: float, highest: float) -> Iterator[list[float]]:
    powers = range(math.floor(math.log10(lowest)), math.ceil(math.log10(highest)) + 1)
    for multiples in (multiples for reach, multiples in _WITHIN_A_DECADE if highest < reach * lowest):
        ticks = (multiple * 10.0**power for power in powers for multiple in multiples)
        yield [tick for tick in ticks if lowest <= tick <= highest]
    for stride in count(1):
        yield [10.0**power for power in powers if power % stride == 0 and lowest <= 10.0**power <= highest]


def _set_first_that_fits(axis: Axis, choices: Iterator[Mapping[float, str]]) -> None:
    """`choices` never ends, and in time has next to no ticks."""
    for tries, ticks in enumerate(choices):
        if (len(ticks) <= _MOST_TICKS and _fit(axis, ticks)) or tries > 64:
            _set_ticks(axis, ticks)
            return


def _set_ticks(axis: Axis, ticks: Mapping[float, str], **text: object) -> None:
    axis.set_minor_locator(NullLocator())
    set_named_ticks(axis, list(ticks), ticks.values(), **text)


def set_named_ticks(axis: Axis, places: Sequence[float], names: Iterable[str], **text: object) -> None:
    axis.set_ticks(list(places))
    axis.set_ticklabels([literal(name) for name in names], usetex=False, **text)


def _fit(axis: Axis, ticks: Mapping[float, str]) -> bool:
    horizontal = axis.axis_name == "x"
    size = type_size(f"{axis.axis_name}tick.labelsize")
    em = size / POINTS_PER_INCH
    start, end, *places = axis.get_transform().transform([*axis.get_view_interval(), *ticks])
    inches = inner_size(axis.axes)[0 if horizontal else 1] / abs(end - start)
    lengths = [text_width(text, size) if horizontal else em for text in ticks.values()]
    spans = sorted(zip(places, lengths))
    return all(
        (after - before) * inches >= (one + other) / 2 + 0.55 * em
        for (before, one), (after, other) in zip(spans, spans[1:])
    )


def label_categories(axis: Axis, names: Sequence[str], are_words: bool = False) -> None:
    """Names the positions 0, 1, 2 and so on. Crowded words are slanted, and crowded numbers thinned out."""
    size = type_size(f"{axis.axis_name}tick.labelsize")
    ticks = {float(index): shorten(name, 1.1, size) for index, name in enumerate(names)}
    if _fit(axis, ticks):
        _set_ticks(axis, ticks)
    elif axis.axis_name == "x" and (are_words or not all(name[:1].isdigit() for name in names)):
        stride = math.ceil(len(names) * 1.5 * size / POINTS_PER_INCH / inner_size(axis.axes)[0])
        _set_ticks(axis, dict(list(ticks.items())[::stride]), rotation=40, ha="right", rotation_mode="anchor")
    else:
        first = math.ceil(len(names) / _MOST_TICKS)
        _set_first_that_fits(axis, (dict(list(ticks.items())[::stride]) for stride in count(first)))


def label_rows(axis: Axis, names: Mapping[float, str], inches: float) -> None:
    """Names the given positions in small type, with no tick marks."""
    _set_ticks(axis, {place: shorten(name, inches, SMALL_TYPE) for place, name in names.items()})
    axis.set_tick_params(length=0, labelsize=SMALL_TYPE)


def scale_linearly(axis: Axis, metric: str, highest: float, lowest: float = 0) -> str:
    """The ticks are plain numbers, in the unit that is returned."""
    axis.axes.set(**{f"{axis.axis_name}lim": (lowest, highest or 1)})
    unit, factor = unit_for(metric, highest)
    axis.set_major_locator(MaxNLocator(nbins=5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda amount, _: f"{amount / factor:.6g}"))
    return unit


def scale_logarithmically(axis: Axis, metric: str, lowest: float, highest: float) -> None:
    """Each tick has its own unit."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.axes.set(**{f"{axis.axis_name}lim": (lowest, highest)})
    choices = (
        {tick: _tick_text(metric, tick) for tick in ticks} for ticks in _decimal_ticks(lowest, highest)
    )
    _set_first_that_fits(axis, choices)


def _tick_text(metric: str, amount: float) -> str:
    if metric == "share":
        return f"{amount * 100:.10f}".rstrip("0").rstrip(".") + "%"
    return amount_text(metric, amount)
