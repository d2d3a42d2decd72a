"""A place on a figure, and what pointing at it says."""

from collections.abc import Sequence
from typing import NamedTuple


class Spot(NamedTuple):
    """Its centre and size are in the coordinates of its axes. A point has no size."""

    x: float
    y: float
    lines: Sequence[str]
    width: float = 0
    height: float = 0
