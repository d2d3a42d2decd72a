"""How axes, metrics and their values are written on a figure."""

from __future__ import annotations

from collections.abc import Iterable

from .metrics import find_metric
from .model import AxisValue

LATENCY_KINDS = {"half_round_trip": "half a round trip", "round_trip": "whole round trip"}

_BYTE_AXES = {"size", "inline", "mtu", "working_set", "align", "offset", "ring", "chunk"}
_SELF_EXPLAINING_AXES = {
    *("op", "transport", "posting", "measure", "benchmark", "device"),
    *("design", "strategy", "arrivals", "gather", "call", "pattern"),
    *("mix", "sequence", "class", "direction"),
}
_AXIS_NAMES = {
    "cpu_node": "CPU node",
    "qps": "QPs",
    "mtu": "MTU",
    "srq": "SRQ",
    "compute_ns": "compute",
    "input_size": "input",
    "output_size": "output",
    "reply_size": "reply",
    "background": "background flows",
    "rx_batch": "receive batch",
    "dc_streams": "DC streams",
    "dcis": "DCIs",
}
_AXIS_TITLES = {
    "size": "Payload size",
    "postlist": "Work requests per doorbell",
    "batch": "Requests per batch",
    "signal_every": "Requests per completion",
    "depth": "Requests in flight",
    "qps": "QPs per thread",
    "targets": "Targets per QP",
    "dc_streams": "Streams per DC initiator",
    "dcis": "DC initiators per thread",
    "peers": "Peers per thread",
    "op": "Operation",
    "compute_ns": "Compute time",
    "input_size": "Input size",
    "output_size": "Output size",
    "reply_size": "Reply size",
    "window": "Requests in flight per client",
    "rate": "Offered rate",
    "regions": "Memory regions",
    "pieces": "Pieces per message",
    "time": "Time",
    "sender": "Sending rank",
    "receiver": "Receiving rank",
}
_MOST_LISTED = 20
_PREFIXES = ("", "k", "M", "G", "T")
UNIT_STEPS = {
    "ns": ["ns", "µs", "ms", "s"],
    "ns_per_byte": ["ns/B", "µs/B", "ms/B"],
    "bits_per_second": [prefix + "b/s" for prefix in _PREFIXES],
    "ops_per_second": [prefix + "ops/s" for prefix in _PREFIXES],
    "bytes": [prefix + "B" for prefix in _PREFIXES],
    "files_per_second": [prefix + "/s" for prefix in _PREFIXES],
}


def size_text(size: float) -> str:
    """Exact, so that neighbouring sizes never read alike: 4 KiB, but 4100 B."""
    for unit, factor in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= factor and size % factor == 0:
            return f"{size // factor:.0f} {unit}"
    return f"{size:.0f} B"


def units_of(metric: str) -> list[str]:
    """The base unit, then each that is a thousand times the last. Empty for a plain number.

    For an amount that is no metric's, the name of a unit in the table, such as "ns", stands for the metric.
    """
    return list(UNIT_STEPS.get(base_unit(metric), []))


def base_unit(metric: str) -> str:
    """The name of its unit in the table, or "" for a plain number."""
    known = find_metric(metric)
    unit = known.unit if known else metric
    return unit if unit in UNIT_STEPS else ""


def unit_for(metric: str, amount: float) -> tuple[str, float]:
    """The unit that suits the amount, and its size in base units."""
    units, step = units_of(metric) or [""], 0
    while step + 1 < len(units) and float(f"{amount:.3g}") >= 1000 ** (step + 1):
        step += 1
    return units[step], 1000.0**step


def share_text(share: float) -> str:
    """A latency can keep well under 1%."""
    return f"{share:.{int(share < 0.0995)}%}"


def amount_text(metric: str, amount: float) -> str:
    if amount == 0:
        return "0"
    unit, factor = unit_for(metric, amount)
    return f"{float(f'{amount / factor:.3g}'):.12g} {unit}".rstrip()


def is_byte_axis(axis: str) -> bool:
    return axis in _BYTE_AXES or axis.endswith("_size")


def axis_unit(axis: str) -> str:
    """The base unit of an axis's values."""
    if is_byte_axis(axis):
        return "bytes"
    return "ops_per_second" if axis == "rate" else "ns" if axis.endswith("_ns") else ""


def metric_title(metric: str) -> str:
    """A metric of a later release keeps its whole name, which has its unit."""
    known = find_metric(metric)
    return known.title if known else _capitalized(metric.replace("_", " "))


def axis_title(axis: str) -> str:
    return _AXIS_TITLES.get(axis) or _capitalized(_axis_name(axis))


def bit_rate(value: AxisValue) -> float | None:
    """The number in a word such as 1000000bps."""
    is_rate = isinstance(value, str) and value.endswith("bps") and value[:-3].isdecimal()
    return float(str(value)[:-3]) if is_rate else None


def value_text(axis: str, value: AxisValue) -> str:
    if axis == "rate" and (bits := bit_rate(value)) is not None:
        return amount_text("bits_per_second", bits)
    if isinstance(value, str):
        return value.upper() if axis in ("op", "transport", "design") else value
    if is_byte_axis(axis):
        return size_text(value)
    if axis == "time":
        return f"{value:.12g} s"
    unit, factor = unit_for(axis_unit(axis), value)
    return f"{value / factor:.12g} {unit if value else ''}".rstrip()


def settings_text(settings: Iterable[tuple[str, AxisValue]]) -> str:
    """For example: WRITE, RC, 64 B, postlist 16."""
    return ", ".join(
        value_text(axis, value)
        if (axis in _SELF_EXPLAINING_AXES and value != "default")
        or (axis == "size" and not isinstance(value, str))
        else "alone"
        if (axis, value) == ("with", "default")
        else f"{_axis_name(axis)} {value_text(axis, value)}"
        for axis, value in settings
    )


def listing(values: Iterable[AxisValue]) -> str:
    """For a message: in order, as they would be typed, and not too many."""
    ordered = sorted(values, key=lambda value: (isinstance(value, str), value))
    texts = [value if isinstance(value, str) else f"{value:.15g}" for value in ordered]
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters have no glyph, and make an SVG invalid."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def _axis_name(axis: str) -> str:
    return _AXIS_NAMES.get(axis, axis.replace("_", " "))


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
