"""The figures of some scans, each under a name of its own."""

from collections.abc import Iterator, Sequence

from ..figures import Names, Sheet
from ..looks import Look
from .drawing import Drawing
from .matrix import draw_matrix
from .ranking import draw_rankings
from .scan import Scan


def draw_scans(scans: Sequence[Scan], look: Look, names: Names) -> Iterator[tuple[Sheet, Drawing]]:
    for scan in scans:
        words = [quantity.word for quantity in scan.quantities]
        for quantity in scan.quantities:
            if not any(reading.quantity == quantity.name for reading in scan.readings):
                continue
            settings = quantity.settings if words.count(quantity.word) > 1 else ""
            stem = f"fleet {scan.label[:40] if len(scans) > 1 else ''} {quantity.word} {settings}"
            drawings = [("ranking", one) for one in draw_rankings(scan, quantity, look)]
            pairs = {(one.sender, one.receiver) for one in scan.readings if one.quantity == quantity.name}
            # Two nodes are a single pair, of which the ranking says everything.
            if not drawings or len({node for pair in pairs for node in pair}) > 2:
                drawings.append(("matrix", draw_matrix(scan, quantity, look)))
            for kind, drawing in drawings:
                yield (
                    Sheet(names.take(f"{stem} {kind}"), drawing.figure, drawing.rows, drawing.table),
                    drawing,
                )
