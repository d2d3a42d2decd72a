"""Draws a check's ports against what they were measured with. A row is a port."""

from collections.abc import Iterator, Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Patch, Rectangle

from .. import captions
from ..figures import Names, Sheet
from ..fleet.drawing import SUSPECT_COLOR, Drawing, caption_of
from ..looks import TWO_COLUMNS, Grid, Look
from ..maps import ink_on
from ..page import Page, Words
from ..rows import Row, device_kind
from ..scales import inner_size, label_categories, set_label, set_named_ticks
from ..spots import Spot
from ..tables import MISSING, Table
from ..typesetting import SMALL_TYPE, text_width
from ..wording import amount_text, printable, unit_for
from .reading import METRIC, QUANTITIES, Check, Loopback

_Cells = Mapping[tuple[str, str], Loopback]
_UNMEASURED = {"failing": "failed", "damaging": "damaged"}


def draw_checks(checks: Sequence[Check], look: Look, names: Names) -> Iterator[tuple[Sheet, Drawing]]:
    for check in checks:
        stem = f"node {check.label[:40] if len(checks) > 1 else ''}"
        for kind, heat_map in _heat_maps(check, look):
            drawing = heat_map.draw()
            yield Sheet(names.take(f"{stem} {kind}"), drawing.figure, drawing.rows, drawing.table), drawing


def _heat_maps(check: Check, look: Look) -> Iterator[tuple[str, "_HeatMap"]]:
    # Of a port's several GPUs the slowest comes last, and is drawn.
    paths = sorted(check.paths, key=lambda path: -(path.value or 0))
    own = {
        (path.port, QUANTITIES.get(path.quantity, path.quantity)): path
        for path in paths
        if path.role in ("own", "together")
    }
    if own:
        columns = list(dict.fromkeys([*QUANTITIES.values(), *(column for _, column in own)]))
        how = (
            "Each cell is a port in loopback, with its near memory or its GPU, alone or with all the others."
        )
        yield "ports", _HeatMap(check, look, "Each port with its own memory and GPU", how, columns, own)
    every = {
        (path.port, path.source): path
        for path in paths
        if path.source == path.target and path.role != "together"
    }
    if check.has_matrix and every:
        how = "Each cell is a port alone in loopback, which reads and writes that memory."
        yield "matrix", _HeatMap(check, look, "Ports against NUMA nodes and GPUs", how, check.stores, every)


class _HeatMap:
    def __init__(
        self, check: Check, look: Look, title: str, how_to_read: str, columns: Sequence[str], cells: _Cells
    ) -> None:
        self._check, self._look, self._title, self._how_to_read = check, look, title, how_to_read
        self._ports = list(dict.fromkeys(path.port for path in check.paths))
        self._columns = [name for name in columns if any(column == name for _, column in cells)]
        self._cells = {place: path for place, path in cells.items() if place[1] in self._columns}
        fastest = max((path.value or 0 for path in cells.values()), default=0) or 1e9
        self._unit, self._factor = unit_for(METRIC, fastest)
        self._colors = ScalarMappable(Normalize(0, fastest / self._factor), "Blues")
        self._entries: dict[str, Artist] = {}

    def draw(self) -> Drawing:
        look = self._look
        with look.context():
            grid = Grid(
                look.width or (TWO_COLUMNS if look.paper else 8.0), 1, 0.3 * len(self._ports) + 0.6, 1
            )
            page = Page(look, grid, 1, color_bar=True)
            (axes,) = page.panels
            self._lay_out(axes)
            for (port, column), path in self._cells.items():
                self._paint(axes, self._columns.index(column), self._ports.index(port), path)
            bar = page.figure.colorbar(self._colors, cax=page.color_bar)
            set_label(bar.ax.yaxis, f"Bandwidth ({self._unit})")
            words = self._words()
            figure = page.finish(words, self._entries)
        caption = caption_of(words, self._how_to_read)
        return Drawing(
            self._title, figure, self._rows, lambda: self._table(caption), lambda: self._spots(axes)
        )

    def _lay_out(self, axes: Axes) -> None:
        axes.set(xlim=(-0.5, len(self._columns) - 0.5), ylim=(len(self._ports) - 0.5, -0.5))
        axes.grid(visible=False)
        label_categories(axes.xaxis, self._columns, are_words=True)
        set_named_ticks(axes.yaxis, range(len(self._ports)), map(printable, self._ports))
        parts = {suspect.part.removeprefix("GPU ") for suspect in self._check.suspects}
        for label in (*axes.get_xticklabels(), *axes.get_yticklabels()):
            if label.get_text() in parts:
                label.set(color=SUSPECT_COLOR, fontweight="bold")

    def _paint(self, axes: Axes, x: int, y: int, path: Loopback) -> None:
        fill = self._colors.to_rgba(path.value / self._factor if path.value else 0)
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=1))
        if path.is_bad:
            frame = {"facecolor": "none", "edgecolor": SUSPECT_COLOR, "linewidth": 1.8}
            axes.add_patch(Rectangle((x - 0.46, y - 0.42), 0.92, 0.84, zorder=3, **frame))
            self._entries["slow or broken"] = Patch(**frame)
        text = self._text(path)
        if text_width(text, SMALL_TYPE) < 0.9 * inner_size(axes)[0] / len(self._columns):
            axes.text(x, y, text, ha="center", va="center", color=ink_on(fill), fontsize=SMALL_TYPE)

    def _text(self, path: Loopback) -> str:
        if path.value is None:
            return _UNMEASURED.get(path.verdict, "skipped")
        return amount_text("", path.value / self._factor) + "?" * (path.verdict == "unjudged")

    def _words(self) -> Words:
        check = self._check
        notes = [*([] if self._look.paper else [self._how_to_read]), *captions.partial_runs(check.points)]
        if any(path.verdict == "unjudged" and path.value for path in self._cells.values()):
            notes.append("A figure with ? was not judged.")
        if check.suspects:
            notes.append(f"Suspects: {', '.join(suspect.part for suspect in check.suspects)}.")
        elif check.verdict != "good":
            notes.append(
                "The check found a fault that is no one part's."
                if check.verdict == "bad"
                else "The check could not tell whether every part is good."
            )
        where = [] if self._look.paper else [f"{check.label}: the check of {check.host}."]
        return Words(self._title, captions.caveats(check.points), [*where, " ".join(notes)])

    def _in_order(self) -> list[tuple[int, int, Loopback]]:
        return [
            (x, y, self._cells[port, column])
            for y, port in enumerate(self._ports)
            for x, column in enumerate(self._columns)
            if (port, column) in self._cells
        ]

    def _rows(self) -> list[Row]:
        kind = device_kind(device for point in self._check.points for device in point.sources)
        return [
            {
                "label": self._check.label,
                "port": path.port,
                "from": path.source,
                "to": path.target,
                "quantity": path.quantity,
                "distance": path.distance,
                "metric": METRIC,
                "value": path.value,
                "limit": path.limit,
                "status": path.verdict,
                "device_kind": kind,
                "path": "loopback",
            }
            for _, _, path in self._in_order()
        ]

    def _table(self, caption: str) -> Table:
        rows = [[port, *[MISSING] * len(self._columns)] for port in self._ports]
        for x, y, path in self._in_order():
            rows[y][x + 1] = self._text(path) + "*" * (path.is_bad and path.value is not None)
        return Table(
            f"{caption} Values are in {self._unit}, and * is slow.", ("Port", *self._columns), rows, 1
        )

    def _spots(self, axes: Axes) -> list[tuple[Axes, Sequence[Spot]]]:
        series: dict[int, list[Spot]] = {}
        for x, y, path in self._in_order():
            outcome = path.failure if path.value is None else amount_text(METRIC, path.value)
            lines = [f"{path.port}, {path.memory}", f"{outcome} ({path.verdict})"]
            series.setdefault(y, []).append(Spot(x, y, lines, 1, 1))
        return [(axes, spots) for spots in series.values()]
