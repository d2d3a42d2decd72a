"""Fits a legend to the width of its figure, in as few rows as it can."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from .overrides import Overrides
from .typesetting import POINTS_PER_INCH, SMALL_TYPE, literal, text_width, type_size, wrap

# As a share of the height of the panels.
TALLEST_LEGEND = 0.5
_ROW_HEIGHT = 1.3


class _Spacing(NamedTuple):
    """In multiples of the type size: a legend's sample, and the gaps after it and between columns."""

    handlelength: float
    handletextpad: float
    columnspacing: float


_USUAL, _TIGHT = _Spacing(2.6, 0.5, 1.2), _Spacing(2.0, 0.3, 0.6)


def fitted_legend(
    owner: Figure | Axes,
    entries: Mapping[str, Artist],
    room: tuple[float, float],
    overrides: Overrides,
    **place: Any,
) -> Legend:
    """It hangs from its anchor. `room` is the width that it may take, and a panel's height, in inches."""
    names = [overrides.renamed(name) for name in entries]
    for spacing, size in ((_USUAL, type_size("legend.fontsize")), (_TIGHT, SMALL_TYPE)):
        labels, columns = _arranged(names, room[0], spacing, size)
        lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
        if lines * _ROW_HEIGHT * size / POINTS_PER_INCH <= TALLEST_LEGEND * room[1]:
            break
    # matplotlib drops a label that starts with "_", so the real ones are set afterwards.
    legend = owner.legend(
        list(entries.values()),
        ["label"] * len(entries),
        loc="upper center",
        ncol=columns,
        fontsize=size,
        frameon=False,
        borderaxespad=0,
        borderpad=0.1,
        labelspacing=_ROW_HEIGHT - 1,
        **spacing._asdict(),
        **place,
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=literal(label), usetex=False)
    return legend


def _arranged(names: Sequence[str], inches: float, spacing: _Spacing, size: float) -> tuple[list[str], int]:
    """The labels, wrapped, and the number of columns."""
    em = size / POINTS_PER_INCH
    sample, gap = (spacing.handlelength + spacing.handletextpad) * em, spacing.columnspacing * em
    labels = [wrap(name, 0.97 * inches - sample, size) for name in names]
    widths = [text_width(label, size) + sample + gap for label in labels]
    counts = (math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1))
    fitting = (count for count in counts if _width_in_columns(widths, count) <= 0.98 * inches + gap)
    return labels, next(fitting, 1)


def _width_in_columns(widths: Sequence[float], columns: int) -> float:
    """matplotlib fills column by column, and gives the first ones any extra row."""
    rows, longer = divmod(len(widths), columns)
    starts = [index * rows + min(index, longer) for index in range(columns + 1)]
    return sum(max(widths[starts[index] : starts[index + 1]]) for index in range(columns))
