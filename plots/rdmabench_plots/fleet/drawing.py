"""What the matrix and the ranking share: their words, their colours, and how they name a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import captions
from ..comparison import percent_text
from ..looks import Look
from ..page import Words
from ..rows import Row, device_kind
from ..spots import Spot
from ..tables import Table
from ..typesetting import POINTS_PER_INCH, SMALL_TYPE
from ..wording import amount_text, counted
from .scan import Node, Quantity, Scan

SUSPECT_COLOR = "#bb2233"
LINE_HEIGHT = 1.3 * SMALL_TYPE / POINTS_PER_INCH
# In inches.
LONGEST_NAME = 1.5


@dataclass(frozen=True)
class Drawing:
    title: str
    figure: Figure
    rows: Callable[[], Sequence[Row]]
    table: Callable[[], Table]
    # Each list is a series, which the arrow keys step along.
    spots: Callable[[], Sequence[tuple[Axes, Sequence[Spot]]]]


def words_for(scan: Scan, look: Look, title: str, how_to_read: str, notes: Sequence[str]) -> Words:
    """A paper's figure leaves `how_to_read` to its caption."""
    notes = [*([] if look.paper else [how_to_read]), *notes, *captions.partial_runs(scan.points)]
    if scan.is_recovered:
        notes.append("The nodes were not judged: their figures are worked out from the pairs.")
    elif scan.verdict == "inconclusive":
        notes.append("The scan could not tell whether every node is good.")
    elif scan.bad_rails:
        rails = list(dict.fromkeys(rail.name for rail in scan.bad_rails))
        notes.append(f"{counted(len(rails), 'bad rail')}" + ("." if look.paper else f": {', '.join(rails)}."))
    elif scan.verdict == "bad" and not scan.suspects:
        notes.append("The scan found a fault that is no one node's.")
    measured = [point for point in scan.points if point.status == "ok"]
    return Words(title, captions.caveats(measured or scan.points), [scan.provenance, " ".join(notes)])


def caption_of(words: Words, how_to_read: str) -> str:
    notes = [note.removeprefix(how_to_read).strip() for note in words.notes]
    parts = [f"{words.title}.", how_to_read, *notes, *(f"{caveat}." for caveat in words.caveats)]
    return " ".join(filter(None, parts))


def origin_of(scan: Scan) -> Row:
    devices = {device for point in scan.points for device in point.sources}
    paths = sorted({point.path for point in scan.points if point.path})
    return {"device_kind": device_kind(devices), "path": " and ".join(paths)}


def change_text(scan: Scan, quantity: Quantity, node: Node, value: float | None) -> str:
    """From the standard of the node's model."""
    norm = scan.norms.get((node.model, quantity.name))
    return "" if norm is None or value is None else percent_text(value / norm.standard - 1)


def value_line(scan: Scan, quantity: Quantity, node: Node, value: float) -> str:
    change = change_text(scan, quantity, node, value)
    return amount_text(quantity.metric, value) + (f" ({change} from {scan.standard})" if change else "")


def stress_suspects(axes: Axes, nodes: Sequence[Node]) -> None:
    """`nodes` are those of the y axis's ticks."""
    for label, node in zip(axes.get_yticklabels(), nodes):
        if node.charge:
            label.set(color=SUSPECT_COLOR, fontweight="bold")
