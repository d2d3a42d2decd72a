"""Draws who measured what with whom. A row sends, and a column receives."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..looks import ONE_COLUMN, TWO_COLUMNS, Grid, Look
from ..maps import ink_on
from ..page import Page
from ..rows import Row
from ..scales import inner_size, set_label, set_title
from ..spots import Spot
from ..tables import MISSING, Table
from ..typesetting import POINTS_PER_INCH, SMALL_TYPE, text_width
from ..wording import amount_text, counted, unit_for
from .drawing import (
    LINE_HEIGHT,
    SUSPECT_COLOR,
    Drawing,
    caption_of,
    change_text,
    origin_of,
    value_line,
    words_for,
)
from .labels import name_nodes
from .scan import ABSENT, Node, Quantity, Reading, Scan

# It darkens steadily, so it survives greyscale, and the many good pairs stay in the background.
_RAMP = LinearSegmentedColormap.from_list("loss", ["#c3d3e3", "#ddaa33", "#cc3311", "#550011"])
_UNMEASURED_MARKS = {"failed": "x", "skipped": "+"}
_ABSENT_COLOR = "0.86"
# In points: however many the nodes, a good pair stays visible and the worst stands out.
_LEAST_SIDES = (2.0, 5.0)
_MOST_NODES_UNSPLIT, _MOST_RAILS = 32, 16
_MOST_VECTOR_CELLS, _MOST_SPOTS, _MOST_TABLE_ROWS = 10_000, 10_000, 40
_HOW_TO_READ = "Each cell is the last measurement of one direction of a pair. Blank pairs did not meet."


def draw_matrix(scan: Scan, quantity: Quantity, look: Look) -> Drawing:
    return _Matrix(scan, quantity, look).draw()


class _Matrix:
    def __init__(self, scan: Scan, quantity: Quantity, look: Look) -> None:
        self._scan, self._quantity, self._look = scan, quantity, look
        self._readings = _readings_of(scan, quantity)
        last = {(one.sender, one.receiver): one for one in self._readings}
        # The worst are drawn last, on top.
        self._cells = sorted(last.values(), key=self._loss)
        self._rails = _rails([node for node in scan.nodes if node.rail], self._cells)
        limits = [
            quantity.loss(norm.limit, norm.standard)
            for (_, name), norm in scan.norms.items()
            if name == quantity.name and norm.limit
        ]
        # The scale follows the limit and not the worst pair, so noise stays pale and one wreck hides nothing.
        reach = max([5 * scan.margin, *(2 * limit for limit in limits)])
        reach = min(reach, 1) if quantity.higher_is_better else reach
        self._ticks: list[float] = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, reach))
        self._darkest = self._ticks[-1]
        self._colors = ScalarMappable(Normalize(0, self._darkest, clip=True), _RAMP)
        self._entries: dict[str, Artist] = {}
        self._notes: list[str] = []
        self._unnamed = sum(not node.rail for node in scan.nodes)
        self._placed: list[tuple[Axes, dict[Node, int], list[Reading]]] = []

    def draw(self) -> Drawing:
        scan, quantity = self._scan, self._quantity
        with self._look.context():
            page = Page(self._look, self._grid(), len(self._rails), color_bar=True)
            for axes, nodes in zip(page.panels, self._rails):
                self._paint(axes, nodes)
            bar = page.figure.colorbar(self._colors, cax=page.color_bar)
            *shares, last = (f"{tick * 100:.6g}%" for tick in self._ticks)
            bar.set_ticks(self._ticks)
            bar.set_ticklabels([*shares, f"≥{last}"])
            set_label(bar.ax.yaxis, f"{quantity.word.capitalize()} worse than {self._scan.standard}")
            if self._unnamed:
                self._notes.append(f"Not named here: {counted(self._unnamed, 'suspect')}.")
            title = f"Pair matrix: {quantity.word}" + (f" — {quantity.settings}" if quantity.settings else "")
            words = words_for(scan, self._look, title, _HOW_TO_READ, list(dict.fromkeys(self._notes)))
            figure = page.finish(words, self._entries)
        return Drawing(
            title, figure, self._rows, lambda: self._table(caption_of(words, _HOW_TO_READ)), self._spots
        )

    def _loss(self, cell: Reading) -> float:
        """Two models cannot do better than the slower one, so the kinder standard counts."""
        if cell.value is None:
            return math.inf if cell.point.status == "failed" else -math.inf
        losses = (self._scan.loss(self._quantity, node, cell.value) for node in (cell.sender, cell.receiver))
        return min((loss for loss in losses if loss is not None), default=0)

    def _grid(self) -> Grid:
        look, panels, size = self._look, len(self._rails), max(map(len, self._rails))
        small = panels == 1 and size <= 12
        width = look.width or (
            (ONE_COLUMN if small else TWO_COLUMNS) if look.paper else 7.0 if small else 9.0
        )
        columns = min(math.ceil(math.sqrt(panels)), max(int(width / 2.3), 1))
        height = max((width - 0.8) / columns - (1.0 if look.paper else 1.2), 1.3)
        return Grid(width, columns, min(height, max(0.45 * size, 1.6)), panels)

    def _paint(self, axes: Axes, nodes: Sequence[Node]) -> None:
        places = {node: place for place, node in enumerate(nodes)}
        cells = [cell for cell in self._cells if cell.sender in places]
        self._placed.append((axes, places, cells))
        cell_points = min(inner_size(axes)) * POINTS_PER_INCH / len(nodes)
        margin = max(_LEAST_SIDES[1] / cell_points, 1) / 2
        axes.set(xlim=(-margin, len(nodes) - 1 + margin), ylim=(len(nodes) - 1 + margin, -margin))
        axes.grid(visible=False)
        for spine in axes.spines.values():
            spine.set(visible=True, color="0.6")
        self._shade_suspects(axes, places, cell_points)
        measured = [cell for cell in cells if cell.value is not None]
        squares = []
        for cell in measured:
            badness = min(max(self._loss(cell) / self._darkest, 0), 1)
            half = max((_LEAST_SIDES[0] * (1 - badness) + _LEAST_SIDES[1] * badness) / cell_points, 0.94) / 2
            x, y = places[cell.receiver], places[cell.sender]
            squares.append(
                [(x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)]
            )
        fills = self._colors.to_rgba([self._loss(cell) for cell in measured])
        many = len(self._cells) > _MOST_VECTOR_CELLS
        axes.add_collection(
            PolyCollection(squares, facecolors=fills, linewidths=0, zorder=2, rasterized=many), autolim=False
        )
        for status, marker in _UNMEASURED_MARKS.items():
            if marks := [(places[c.receiver], places[c.sender]) for c in cells if c.point.status == status]:
                line = Line2D(*zip(*marks), label=status, marker=marker, linestyle="none", zorder=3)
                line.set(color="black" if status == "failed" else "0.5", markeredgewidth=0.9)
                line.set_markersize(min(max(0.6 * cell_points, 4.5), 9))
                self._entries[f"{status} pair"] = axes.add_line(line)
        self._write_values(axes, places, measured)
        titles = [node.title(self._look.paper) for node in nodes]
        if len(self._rails) == 1:
            axes.set(xlabel="To", ylabel="From")
        else:
            set_title(axes, nodes[0].rail)
            titles = [title.replace(f"/{nodes[0].rail}", "") for title in titles]
            self._notes.append("A row sends, and a column receives.")
        self._unnamed += name_nodes(axes, nodes, titles)

    def _shade_suspects(self, axes: Axes, places: dict[Node, int], cell_points: float) -> None:
        for node, place in places.items():
            if node.charge in ABSENT:
                half = max(2.5 / cell_points, 1) / 2
                for span in (axes.axhspan, axes.axvspan):
                    span(place - half, place + half, color=_ABSENT_COLOR, linewidth=0, zorder=0.5)
                self._entries["lost or unusable node"] = Patch(facecolor=_ABSENT_COLOR)
            elif node.charge:
                for line in (axes.axhline, axes.axvline):
                    guide = line(place, color=SUSPECT_COLOR, alpha=0.45, linewidth=0.5, zorder=1)
                self._entries["suspect"] = guide

    def _write_values(self, axes: Axes, places: dict[Node, int], cells: Sequence[Reading]) -> None:
        wide, tall = (inches / len(places) for inches in inner_size(axes))
        if tall < LINE_HEIGHT or not cells:
            return
        middle = self._cells[len(self._cells) // 2].value or cells[0].value or 0
        unit, factor = unit_for(self._quantity.metric, middle)
        texts = [amount_text("", (cell.value or 0) / factor) for cell in cells]
        if all(text_width(text, SMALL_TYPE) < 0.9 * wide for text in texts):
            self._notes.append(f"Values are in {unit}.")
            for cell, text in zip(cells, texts):
                ink = {"color": ink_on(self._colors.to_rgba(self._loss(cell))), "fontsize": SMALL_TYPE}
                axes.text(places[cell.receiver], places[cell.sender], text, ha="center", va="center", **ink)

    def _change(self, cell: Reading) -> str:
        return change_text(self._scan, self._quantity, self._slower_end(cell), cell.value)

    def _slower_end(self, cell: Reading) -> Node:
        """The end whose standard the cell is held against."""
        ends = (cell.sender, cell.receiver)
        return min(ends, key=lambda node: self._scan.loss(self._quantity, node, cell.value) or 0)

    def _rows(self) -> list[Row]:
        """Every measurement, and whether it is the one drawn."""
        anonymous, origin, drawn = self._look.paper, origin_of(self._scan), set(map(id, self._cells))
        return [
            {
                "label": self._scan.label,
                "quantity": self._quantity.name,
                "round": one.point.axes.get("round"),
                "from": one.sender.title(anonymous),
                "to": one.receiver.title(anonymous),
                "metric": self._quantity.metric,
                "value": one.value,
                "worse_by": None if one.value is None else self._loss(one),
                "status": one.point.status,
                "reason": None if anonymous else one.point.reason,
                "drawn": id(one) in drawn,
                **origin,
            }
            for one in self._readings
        ]

    def _table(self, caption: str) -> Table:
        worst = self._cells[::-1][:_MOST_TABLE_ROWS]
        rows = [
            [
                *(node.title(self._look.paper) for node in (cell.sender, cell.receiver)),
                cell.point.status if cell.value is None else amount_text(self._quantity.metric, cell.value),
                self._change(cell) or MISSING,
            ]
            for cell in worst
        ]
        extent = f" The worst {len(worst)} of {len(self._cells):,} cells." * (len(worst) < len(self._cells))
        return Table(
            caption + extent,
            ("From", "To", self._quantity.word.capitalize(), f"From {self._scan.standard}"),
            rows,
            2,
        )

    def _spots(self) -> list[tuple[Axes, Sequence[Spot]]]:
        worst = set(map(id, self._cells[-_MOST_SPOTS:]))
        series: list[tuple[Axes, Sequence[Spot]]] = []
        for axes, places, cells in self._placed:
            # The outline of a tiny cell would not show, so it is ringed like a point.
            side = 1 if len(places) <= _MOST_NODES_UNSPLIT else 0
            spots = [
                Spot(places[cell.receiver], places[cell.sender], self._lines(cell), side, side)
                for cell in cells
                if id(cell) in worst
            ]
            spots.sort(key=lambda spot: (spot.y, spot.x))
            series += [(axes, list(row)) for _, row in groupby(spots, key=lambda spot: spot.y)]
        return series

    def _lines(self, cell: Reading) -> list[str]:
        heading = f"{cell.sender.name} → {cell.receiver.name}"
        if cell.value is None:
            return [heading, f"{cell.point.status}: {cell.point.reason or 'no reason was recorded'}"]
        return [heading, value_line(self._scan, self._quantity, self._slower_end(cell), cell.value)]


def _readings_of(scan: Scan, quantity: Quantity) -> list[Reading]:
    """A pair that fails is not tried again in that round, so its failure stands for the later quantities."""

    def key(one: Reading) -> tuple[object, ...]:
        return one.sender, one.receiver, one.point.axes.get("round")

    tried = {key(one) for one in scan.readings if one.quantity == quantity.name}
    return [
        one
        for one in scan.readings
        if one.quantity == quantity.name or (one.point.status == "failed" and key(one) not in tried)
    ]


def _rails(nodes: Sequence[Node], cells: Sequence[Reading]) -> list[Sequence[Node]]:
    """A panel for each rail if no pair crosses them, since one matrix would be nearly all blank."""
    rails: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        rails[node.rail].append(node)
    crossing = any(cell.sender.rail != cell.receiver.rail for cell in cells)
    if crossing or len(nodes) <= _MOST_NODES_UNSPLIT or len(rails) > _MOST_RAILS:
        return [nodes]
    return list(rails.values())
