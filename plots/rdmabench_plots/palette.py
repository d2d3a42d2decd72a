"""The colour and marker of each named value. They follow from the name, so they are alike in every figure."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_hex, to_rgb

from .model import AxisValue
from .wording import bit_rate

# The three sets share no colour. Within each, all stay apart for colour-blind readers, and the first three
# differ in lightness too. The transports' are from Paul Tol's palettes.
TRANSPORT_COLORS = {
    "rc": "#004488",
    "uc": "#ddaa33",
    "ud": "#bb5566",
    "xrc": "#66ccee",
    "dc": "#000000",
    "srd": "#663333",
    "tcp": "#bbbbbb",
}
OPERATION_COLORS = {
    "write": "#085533",
    "read": "#ff9955",
    "send": "#9955cc",
    "write-imm": "#00bb99",
    "send-imm": "#dd99dd",
    "fetch-add": "#995500",
    "compare-swap": "#550055",
}
COLORS = ("#444444", "#dd4411", "#99bb77", "#1199bb", "#771100", "#7777dd", "#997777", "#005577")
_OWN_COLORS = TRANSPORT_COLORS | OPERATION_COLORS
_RAMP = ScalarMappable(cmap="viridis").cmap

# The words of a group may meet in one figure. A word's place in its group picks its colour and marker.
_GROUPS = (
    tuple(TRANSPORT_COLORS),
    tuple(OPERATION_COLORS),
    ("off", "on", "", "max", "", "default", "", "auto"),
    ("herd", "ud-send", "rc-send", "rc-write"),
    ("send-output", "write-output", "read-output", "send-input", "read-input"),
    ("register", "create-cq", "create-qp", "create-ah", "connect", "connect-cm"),
    ("post-send", "wr", "direct", "poll-cq", "extended"),
    ("random", "sequential", "ring", "bisection"),
    ("shared", "context", "thread-domain"),
    ("loopback", "to-peer", "from-peer"),
    ("host", "cuda", "rocm", "sim-gpu"),
    ("this", "peer", "both"),
    ("outbound", "inbound"),
    ("rate", "latency"),
    ("chained", "single"),
    ("constant", "poisson"),
    ("sge", "copy"),
    ("plain", "blueflame"),
    ("latency_p50_ns", "latency_p99_ns", "latency_max_ns", "latency_p999_ns", "latency_mean_ns"),
    ("probe_latency_p50_ns", "probe_latency_p99_ns", "probe_latency_max_ns"),
    ("ops_per_second", "sent_ops_per_second"),
    ("bits_per_second", "slowest_flow_bits_per_second"),
)
_PLACES = {word: place for group in _GROUPS for place, word in enumerate(group)}


class Ink(NamedTuple):
    """`place` picks the marker, and `rank` the dashes and hatching. Within a figure, neither repeats."""

    color: str
    place: int
    rank: int


def inks_of(values: Sequence[AxisValue]) -> dict[AxisValue, Ink]:
    """For the values that one figure compares, in their order.

    A name that is not listed here, such as a file's label, gets a place from its letters, and moves on only
    if another name of the figure has that place. Numbers get a ramp from dark to light.
    """
    names = [value for value in values if isinstance(value, str) and bit_rate(value) is None]
    if len(names) > len(COLORS):
        names = [name for name in names if name in _OWN_COLORS]
    places: dict[AxisValue, int] = {}
    for name in sorted(names, key=lambda name: (name not in _OWN_COLORS, name not in _PLACES, name)):
        wanted = _PLACES.get(name, zlib.crc32(name.encode(errors="replace")))
        tries = ((wanted + step) % len(COLORS) for step in range(len(COLORS)))
        places[name] = next((place for place in tries if place not in places.values()), len(places))
    colors: dict[AxisValue, str] = {
        name: _OWN_COLORS.get(name, COLORS[places[name] % len(COLORS)]) for name in names
    }
    ramped = [value for value in values if value not in places]
    for step, value in enumerate(ramped):
        places[value] = next(place for place in count() if place not in places.values())
        # The ramp ends before its yellow, which is too pale for a line.
        colors[value] = str(to_hex(_RAMP(0.75 * step / max(len(ramped) - 1, 1))))
    are_listed = all(value in _PLACES for value in values)
    return {
        value: Ink(colors[value], places[value], places[value] if are_listed else rank)
        for rank, value in enumerate(values)
    }


def tint(color: str, whiteness: float) -> str:
    return str(to_hex([part + (1 - part) * whiteness for part in to_rgb(color)]))
