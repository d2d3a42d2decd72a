"""Draws the nodes of one model from the worst to the best, and names the suspects."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..looks import ONE_COLUMN, TWO_COLUMNS, Grid, Look
from ..page import BESIDE, Page
from ..rows import Row
from ..scales import (
    LOGARITHMIC_ABOVE,
    inner_size,
    scale_linearly,
    scale_logarithmically,
    set_label,
    set_named_ticks,
    set_title,
)
from ..spots import Spot
from ..tables import MISSING, Table
from ..typesetting import SMALL_TYPE, literal, shorten
from ..wording import amount_text, counted, metric_title
from .drawing import (
    LINE_HEIGHT,
    LONGEST_NAME,
    SUSPECT_COLOR,
    Drawing,
    caption_of,
    change_text,
    origin_of,
    stress_suspects,
    value_line,
    words_for,
)
from .scan import Node, Quantity, Scan, pair_figures

# The usual number of named rows, and the most that suspects may stretch it to.
_SCREEN_ROWS, _PAPER_ROWS = (30, 60), (20, 40)
_GOOD, _OTHER, _SLOW = "node", "suspect for another reason", "suspect"
_IMPAIRED, _UNJUDGED = "slow with its rail or fleet", "not judged"
_MARKS = {
    _GOOD: {"marker": "o", "color": "#004488", "markeredgewidth": 0, "zorder": 2.5},
    _UNJUDGED: {"marker": "o", "color": "0.35", "markerfacecolor": "white", "zorder": 2.5},
    _IMPAIRED: {"marker": "D", "color": "#997700", "markeredgewidth": 0, "zorder": 2.8},
    _OTHER: {"marker": "s", "color": SUSPECT_COLOR, "markerfacecolor": "white", "zorder": 3},
    _SLOW: {"marker": "X", "color": SUSPECT_COLOR, "markeredgewidth": 0, "markersize": 7, "zorder": 3.5},
}
_HOW_TO_READ = (
    "A node's figure is the median over its good partners, each in its worse direction. One beyond the limit "
    "is a suspect only if further partners bear that out."
)


def draw_rankings(scan: Scan, quantity: Quantity, look: Look) -> list[Drawing]:
    """One for each model that has a figure, since each is held against its own standard."""
    models: dict[str, list[Node]] = defaultdict(list)
    for node in scan.nodes:
        models[node.model].append(node)
    measured = [nodes for nodes in models.values() if any(quantity.name in node.values for node in nodes)]
    measured.sort(key=len, reverse=True)
    # The others must show somewhere, so they join the commonest model.
    rest = [node for nodes in models.values() if nodes not in measured for node in nodes]
    return [
        _Ranking(scan, quantity, look, nodes + (rest if nodes is measured[0] else [])).draw(len(measured) > 1)
        for nodes in measured
    ]


class _Ranking:
    def __init__(self, scan: Scan, quantity: Quantity, look: Look, nodes: Sequence[Node]) -> None:
        self._scan, self._quantity, self._look = scan, quantity, look
        self._model = nodes[0].model
        self._norm = scan.norms.get((self._model, quantity.name))
        self._values = {node: node.values[quantity.name] for node in nodes if quantity.name in node.values}
        self._ranked = sorted(
            self._values, key=self._values.__getitem__, reverse=not quantity.higher_is_better
        )
        self._places = {node: place for place, node in enumerate(self._ranked, start=1)}
        self._unranked = [node for node in nodes if node not in self._values]
        self._named = self._worth_naming(*(_PAPER_ROWS if look.paper else _SCREEN_ROWS))
        self._pairs = pair_figures(scan.readings, quantity)
        self._entries: dict[str, Artist] = {}

    def draw(self, names_model: bool) -> Drawing:
        look, quantity = self._look, self._quantity
        panels = 1 if set(self._named) >= set(self._ranked) else 2
        width = look.width or ((ONE_COLUMN, TWO_COLUMNS) if look.paper else (7.0, 9.0))[panels - 1]
        height = max((len(self._named) + 0.4) * LINE_HEIGHT * (1 if look.paper else 1.15), 1.2)
        with look.context():
            page = Page(look, Grid(width, panels if width > 5 else 1, height, panels), panels)
            self._paint_named(page.panels[-1])
            if panels > 1:
                self._paint_all(page.panels[0])
                set_title(page.panels[1], "Suspects and the worst" if self._scan.suspects else "The worst")
            settings = ", ".join(filter(None, (quantity.settings, self._model if names_model else "")))
            title = f"Ranking: {quantity.word}" + (f" — {settings}" if settings else "")
            notes = [f"Model: {self._model}."] if names_model and look.paper else []
            words = words_for(self._scan, look, title, _HOW_TO_READ, notes + self._omissions())
            figure = page.finish(words, self._entries)
        shown = [self._ranked, self._named][-panels:]
        return Drawing(
            title,
            figure,
            self._rows,
            lambda: self._table(caption_of(words, _HOW_TO_READ)),
            lambda: [(axes, self._spots(axes, nodes)) for axes, nodes in zip(page.panels, shown)],
        )

    def _worth_naming(self, usual: int, most: int) -> list[Node]:
        """Every suspect that fits, and then the worst of the others. Lost nodes never crowd out slow ones."""
        if len(self._ranked) + len(self._unranked) <= usual:
            return [*self._unranked, *self._ranked]
        slow = [node for node in self._ranked if node.charge]
        absent = [node for node in self._unranked if node.charge][: max(most // 3, most - len(slow))]
        suspects = [*absent, *slow][:most]
        others = [node for node in self._ranked if not node.charge][: max(usual - len(suspects), 3)]
        return sorted([*suspects, *others], key=lambda node: self._places.get(node, 0))

    def _omissions(self) -> list[str]:
        unnamed = [node for node in (*self._ranked, *self._unranked) if node not in self._named]
        suspects = sum(bool(node.charge) for node in unnamed)
        unmeasured = sum(not node.charge and node not in self._values for node in unnamed)
        notes = [f"Named only in the CSV: {counted(suspects, 'more suspect')}."] if suspects else []
        return notes + ([f"Left out: {counted(unmeasured, 'node')} with no figure."] if unmeasured else [])

    def _paint_named(self, axes: Axes) -> None:
        nodes, room = self._named, min(LONGEST_NAME, 0.45 * inner_size(axes)[0])
        axes.set_ylim(len(nodes) + 0.7, 0.3)
        names = [shorten(node.title(self._look.paper), room, SMALL_TYPE) for node in nodes]
        set_named_ticks(axes.yaxis, range(1, len(nodes) + 1), names)
        axes.tick_params(axis="y", length=0, labelsize=SMALL_TYPE)
        stress_suspects(axes, nodes)
        self._paint(axes, nodes)
        pairs = [(value, row) for row, node in enumerate(nodes, 1) for value in self._pairs[node].values()]
        if pairs:
            ticks = Line2D(*zip(*pairs), color="0.45", marker="|", linestyle="none", zorder=2.2)
            self._entries["with one partner"] = axes.add_line(ticks)
        place = {"xycoords": ("axes fraction", "data"), "xytext": (4, 0), "textcoords": "offset points"}
        for row, node in enumerate(nodes, start=1):
            color = SUSPECT_COLOR if node.charge else "0.25"
            text = ", ".join(filter(None, (self._change(node), *self._remarks(node))))
            axes.annotate(
                literal(text), (1, row), va="center", fontsize=SMALL_TYPE, color=color, label=BESIDE, **place
            )

    def _paint_all(self, axes: Axes) -> None:
        count = len(self._ranked)
        axes.set_ylim(1.02 * count + 0.5, 0.5 - 0.02 * count)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True).tick_values(1, count)
        axes.set_yticks([1, *(tick for tick in ticks if 1 < tick <= count)])
        set_title(axes, f"All {counted(count, 'node')}")
        set_label(axes.yaxis, "Place, from the worst")
        self._paint(axes, self._ranked)

    def _paint(self, axes: Axes, nodes: Sequence[Node]) -> None:
        self._scale(axes)
        for kind, style in _MARKS.items():
            marks = [
                (self._values[node], row)
                for row, node in enumerate(nodes, start=1)
                if node in self._values and self._kind(node) == kind
            ]
            if marks:
                line = Line2D(*zip(*marks), label=kind, linestyle="none", **style)
                self._entries.setdefault(kind, axes.add_line(line))
        if self._norm is None:
            return
        standard = "best" if self._norm.best else "median"
        for name, value, dashes in ((standard, self._norm.standard, "-"), ("limit", self._norm.limit, "--")):
            if value is not None:
                label = f"{name}, {amount_text(self._quantity.metric, value)}"
                self._entries[label] = axes.axvline(
                    value, label=name, color="0.2", linestyle=dashes, linewidth=0.8
                )

    def _scale(self, axes: Axes) -> None:
        """At least 10% either side of the standard shows, so that noise looks small."""
        metric, shown = self._quantity.metric, list(self._values.values())
        if self._norm:
            standard = self._norm.standard
            shown += [0.9 * standard, 1.1 * standard, self._norm.limit or standard]
        lowest, highest = min(shown), max(shown)
        unit = ""
        if lowest > 0 and highest / lowest > LOGARITHMIC_ABOVE and not self._quantity.higher_is_better:
            scale_logarithmically(axes.xaxis, metric, lowest / 1.3, highest * 1.3)
        else:
            margin = 0.08 * (highest - lowest)
            unit = scale_linearly(axes.xaxis, metric, highest + margin, max(lowest - margin, 0))
            axes.xaxis.set_major_locator(
                MaxNLocator(4 if inner_size(axes)[0] < 3.6 else 6, steps=[1, 2, 2.5, 5, 10])
            )
        kind = "" if self._quantity.higher_is_better else "round trip"
        set_label(axes.xaxis, metric_title(metric) + (f" ({unit})" if unit else ""), kind)

    def _kind(self, node: Node) -> str:
        if node.charge:
            return _SLOW if self._quantity.name in node.slow_in else _OTHER
        return {"impaired": _IMPAIRED, "unjudged": _UNJUDGED}.get(node.verdict, _GOOD)

    def _change(self, node: Node) -> str:
        return change_text(self._scan, self._quantity, node, self._values.get(node))

    def _remarks(self, node: Node) -> list[str]:
        if node.charge and node.charge != "slow":
            return [node.charge]
        failures = self._scan.failures.get(node)
        return [f"{failures} failed"] if failures else [] if node in self._values else ["no figure"]

    def _rows(self) -> list[Row]:
        anonymous, origin = self._look.paper, origin_of(self._scan)
        return [
            {
                "label": self._scan.label,
                "quantity": self._quantity.name,
                "place": self._places.get(node),
                "node": node.title(anonymous),
                "rank": node.rank,
                "host": None if anonymous else node.host,
                "model": node.model,
                "partners": node.partners,
                "failed_pairs": self._scan.failures.get(node, 0),
                "metric": self._quantity.metric,
                "value": self._values.get(node),
                "median": self._norm.median if self._norm else None,
                "limit": self._norm.limit if self._norm else None,
                "suspect": node.charge,
                "reason": None if anonymous else node.reason,
                "best": self._norm.best if self._norm else None,
                "verdict": node.verdict,
                **origin,
            }
            for node in (*self._unranked, *self._ranked)
        ]

    def _table(self, caption: str) -> Table:
        rows = [
            [
                node.title(self._look.paper),
                node.charge or MISSING,
                str(self._places.get(node, MISSING)),
                amount_text(self._quantity.metric, self._values[node]) if node in self._values else MISSING,
                self._change(node) or MISSING,
            ]
            for node in self._named
        ]
        header = ("Node", "Suspect", "Place", self._quantity.word.capitalize(), f"From {self._scan.standard}")
        return Table(caption, header, rows, 2)

    def _spots(self, axes: Axes, nodes: Sequence[Node]) -> list[Spot]:
        """A node with no figure answers along its whole row."""
        left, right = axes.get_xlim()
        spots = []
        for row, node in enumerate(nodes, start=1):
            if (value := self._values.get(node)) is None:
                spots.append(
                    Spot((left + right) / 2, row, [node.name, node.reason or "no figure"], right - left, 1)
                )
            else:
                spots.append(
                    Spot(
                        value,
                        row,
                        [node.name, value_line(self._scan, self._quantity, node, value), node.reason],
                    )
                )
        return spots
