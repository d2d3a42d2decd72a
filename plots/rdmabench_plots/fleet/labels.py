"""Names the rows and columns of a matrix, however many they are."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from ..scales import inner_size, set_named_ticks
from ..typesetting import SMALL_TYPE, shorten
from .drawing import LINE_HEIGHT, LONGEST_NAME, SUSPECT_COLOR, stress_suspects
from .scan import ABSENT, Node

_LEADER = {"arrowstyle": "-", "color": SUSPECT_COLOR, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 0}
_LEADER_POINTS = 8


def name_nodes(axes: Axes, nodes: Sequence[Node], titles: Sequence[str]) -> int:
    """Names every node if there is room. If not, the rows name the suspects and the columns give the order.

    Returns how many suspects are left without a name.
    """
    wide, tall = inner_size(axes)
    room = max(int(tall / LINE_HEIGHT), 1)

    def names(places: Sequence[int]) -> list[str]:
        return [
            shorten(titles[place], min(LONGEST_NAME, max(0.6 * wide, 0.8)), SMALL_TYPE) for place in places
        ]

    sample = range(0, len(nodes), 1 if len(nodes) <= room else math.ceil(3 * len(nodes) / room))
    suspects = [place for place, node in enumerate(nodes) if node.charge]
    if len(nodes) <= room or not suspects:
        rows = list(sample)
        set_named_ticks(axes.yaxis, rows, names(rows))
    else:
        # Slow nodes come first: a lost one shows as a band even without its name.
        rows = sorted(sorted(suspects, key=lambda place: nodes[place].charge in ABSENT)[:room])
        heights = _spread(rows, len(nodes) / room, len(nodes))
        set_named_ticks(axes.yaxis, heights, names(rows))
        axes.tick_params(axis="y", length=0, pad=_LEADER_POINTS + 1)
        ends = {"xycoords": ("axes fraction", "data"), "textcoords": ("offset points", "data")}
        for row, height in zip(rows, heights):
            axes.annotate("", (0, row), (-_LEADER_POINTS, height), arrowprops=_LEADER, **ends)
    stress_suspects(axes, [nodes[row] for row in rows])
    columns = sample[:: math.ceil(len(sample) * LINE_HEIGHT / wide)]
    set_named_ticks(axes.xaxis, columns, names(columns), rotation=90)
    axes.tick_params(labelsize=SMALL_TYPE)
    return len(set(suspects) - set(rows))


def _spread(rows: Sequence[int], gap: float, count: int) -> list[float]:
    """Heights near these sorted rows, at least `gap` apart and within the matrix."""
    heights: list[float] = []
    for row in rows:
        heights.append(max(row, heights[-1] + gap if heights else 0))
    return [min(height, count - 1 - gap * after) for after, height in enumerate(reversed(heights))][::-1]
