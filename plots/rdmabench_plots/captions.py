"""What a figure says about where its points came from and what it leaves out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from .grouping import runs_of
from .model import Device, Point, Run
from .wording import LATENCY_KINDS

_MOST_DEVICES_NAMED = 4
_PATHS = {"loopback": "in loopback", "wire": "over the wire"}
LOOPBACK_WARNING = "Loopback, not the wire"
KIND_WARNINGS = {
    "simulated": "SIMULATED NIC, not hardware",
    "software": "SOFTWARE RDMA device, not hardware",
}


def caveats(points: Sequence[Point]) -> list[str]:
    """Why these figures may not be those of a real NIC on a real wire."""
    affected = {
        warning: [point for point in points if any(end.kind == kind for end in point.sources + point.targets)]
        for kind, warning in KIND_WARNINGS.items()
    }
    affected[LOOPBACK_WARNING] = [point for point in points if point.loopback]
    return [warning + _extent(some, points) for warning, some in affected.items() if some]


def _extent(some: Sequence[Point], points: Sequence[Point]) -> str:
    if len(some) == len(points):
        return ""
    runs = runs_of(some)
    if len(some) == sum(point.run in runs for point in points):
        return f" ({', '.join(run.label for run in runs)})"
    return f" ({len(some)} of {len(points)} points)"


def provenance(points: Sequence[Point], anonymous: bool = False) -> list[str]:
    """One line for each file, naming the devices at both ends. An anonymous one has no host names."""
    setups = {
        run: _setup_text(run, [point for point in points if point.run is run], anonymous)
        for run in runs_of(points)
    }
    if anonymous and len(set(setups.values())) == 1:
        return list(set(setups.values()))
    return [f"{run.label}: {setup}" for run, setup in setups.items()]


def _setup_text(run: Run, points: Sequence[Point], anonymous: bool) -> str:
    sources = devices_text((device for point in points for device in point.sources), anonymous)
    targets = devices_text((device for point in points for device in point.targets), anonymous)
    ends = f"{sources} at both ends" if anonymous and sources == targets else f"{sources} → {targets}"
    paths = " and ".join(sorted({_PATHS.get(point.path or "", "path not recorded") for point in points}))
    tool = f", measured by {run.imported_from}" if run.imported_from else ""
    return f"{ends}, {paths}{tool}."


def devices_text(devices: Iterable[Device], anonymous: bool = False) -> str:
    names = list(dict.fromkeys(_device_text(device, anonymous) for device in dict.fromkeys(devices)))
    more = len(names) - _MOST_DEVICES_NAMED
    return ", ".join(names[:_MOST_DEVICES_NAMED]) + (f" and {more} more" if more > 0 else "")


def _device_text(device: Device, anonymous: bool) -> str:
    # A profile may be a file, in a folder that bears its owner's name.
    name = PurePath(device.profile).name if anonymous and device.profile else device.profile
    profile = f", profile {name}" if name else ""
    kind = "" if device.kind == "hardware" else f" ({device.kind}{profile})"
    return f"{device.name}{kind}" + ("" if anonymous or not device.host else f" on {device.host}")


def latency_kind_text(points: Iterable[Point]) -> str:
    kinds = {point.latency_kind or "" for point in points}
    return " or ".join(sorted(LATENCY_KINDS.get(kind, kind or "kind not recorded") for kind in kinds))


def left_out_text(points: Sequence[Point]) -> str:
    """For example: 3 skipped, 1 failed, 2 without a value."""
    counts = Counter("without a value" if point.status == "ok" else point.status for point in points)
    return ", ".join(f"{count} {cause}" for cause, count in counts.most_common())


def partial_runs(points: Sequence[Point]) -> list[str]:
    return [
        f"{run.label} is a partial result" + (f" ({run.stopped})." if run.stopped else ".")
        for run in runs_of(points)
        if not run.complete
    ]
