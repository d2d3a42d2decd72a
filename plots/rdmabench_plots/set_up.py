"""When and on what a result was measured. The facts are those that `rdmabench compare` compares."""

from __future__ import annotations

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from .model import End, Fact, SetUp

_MOMENT = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:Z|([+-])(\d\d):?(\d\d)?)?)?",
    re.IGNORECASE,
)
_DAY_IN_A_NAME = re.compile(r"(?<![\d.])(20\d\d)(-?)(\d\d)\2(\d\d)(?!\d)")


def set_up_of(path: Path, document: Mapping[str, Any], host_probe_ns: Sequence[float]) -> SetUp:
    hosts, label = document["hosts"], str(document.get("label") or "").strip()
    # A host's name in a log is a guess from a prompt, and the rest would be the importer's.
    imported = "imported" in document
    facts: dict[Fact, object] = {Fact("label", ""): label or "none"}
    for index, host in enumerate(hosts):
        where = f"rank {host.get('rank', index)}"
        for number, device in enumerate(host.get("devices") or [], start=1):
            at = where if number == 1 else f"{where} device {number}"
            facts.update({Fact(what, at): value for what, value in _of_device(device, imported)})
        facts.update({Fact(what, where): value for what, value in ([] if imported else _of_host(host))})
    started = _moment(str(document.get("started_at") or ""))
    return SetUp(
        date=started or _day_in(path.name) or _day_in(label),
        is_dated_by_name=started is None,
        label=label,
        launch_id=str(document.get("launch_id") or ""),
        ends=tuple(
            End("" if imported else str(host.get("hostname") or ""), _port(device), str(device.get("kind")))
            for host in hosts
            for device in host.get("devices") or []
        ),
        facts={fact: str(value) for fact, value in facts.items() if value not in (None, "", "unknown")},
        host_probe_ns=tuple(host_probe_ns),
    )


def host_probe_of(document: Mapping[str, Any]) -> list[float]:
    """For each rank, the median over all repetitions, or 0 if it has none."""
    times: dict[int, list[float]] = defaultdict(list)
    for point in document["points"]:
        for repetition in point.get("repetitions") or []:
            for rank, time in enumerate(repetition.get("host_probe_ns") or []):
                if time and 0 < time < 1e18:
                    times[rank].append(time)
    return [statistics.median(times[rank] or [0]) for rank in range(max(times, default=-1) + 1)]


def placement_of(threads: Sequence[Mapping[str, Any]]) -> tuple[tuple[Fact, str], ...]:
    found: dict[Fact, set[str]] = defaultdict(set)
    for thread in threads:
        for key, what in (("cpu_node", "threads' node"), ("memory_node", "memory's node"), ("cpu", "cores")):
            if thread.get(key) is not None:
                found[Fact(what, f"rank {thread.get('rank')}")].add(str(thread[key]))
        if gpu := thread.get("gpu"):
            path = f"{gpu.get('registration')} ({gpu.get('distance')})"
            found[Fact("GPU path", f"rank {thread.get('rank')}")].add(path)
    return tuple((fact, ",".join(sorted(values))) for fact, values in found.items())


def _port(device: Mapping[str, Any]) -> str:
    name, port = str(device.get("name") or ""), device.get("port")
    return name if port in (None, 1) else f"{name}:{port}"


def _of_device(device: Mapping[str, Any], imported: bool) -> Iterator[tuple[str, object]]:
    link, pcie = device.get("link") or {}, device.get("pcie") or {}
    yield "firmware", device.get("firmware")
    yield "driver", " ".join(str(device[key]) for key in ("driver", "driver_version") if device.get(key))
    yield "device", _port(device)
    yield "board", device.get("board")
    yield "profile", device.get("profile")
    yield "protocol", link.get("protocol")
    yield "GID type", device.get("gid_type")
    yield "link rate", f"{rate / 1e9:g} Gb/s" if (rate := link.get("bits_per_second")) else None
    yield "link width", f"x{lanes}" if (lanes := link.get("lanes")) else None
    # A log gives the path's MTU, which its points have too, and not the port's.
    yield "MTU", None if imported else device.get("mtu") or None
    yield "PCIe width", f"x{width}" if (width := pcie.get("width")) else None
    yield "PCIe speed", pcie.get("speed")
    yield "NIC's node", device.get("numa_node")
    limits = sorted((device.get("max_inline") or {}).items())
    yield "inline limit", " ".join(f"{transport.upper()}={size}" for transport, size in limits)


def _of_host(host: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    cpu, variables = host.get("cpu") or {}, host.get("environment")
    yield "host", host.get("hostname")
    yield "kernel", host.get("kernel")
    yield "rdma-core", host.get("rdma_core")
    yield "CPU", cpu.get("model")
    yield "governor", cpu.get("governor")
    for what, keys in (("GPU", ["model"]), ("GPU driver", ["driver", "driver_version"])):
        words = {" ".join(str(gpu[key]) for key in keys if gpu.get(key)) for gpu in host.get("gpus") or []}
        yield what, ", ".join(sorted(words))
    yield "clock", (host.get("clock") or {}).get("source")
    yield "rdmabench version", host.get("tool_version")
    if variables is not None:
        yield "environment", " ".join(f"{name}={variables[name]}" for name in sorted(variables)) or "none"


def _moment(text: str) -> datetime | None:
    """RFC 3339, as UTC without a zone. Before Python 3.11, `fromisoformat` reads only a part of that."""
    if not (match := _MOMENT.fullmatch(text.strip())):
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    ahead = timedelta(hours=int(match[8] or 0), minutes=int(match[9] or 0)) * (-1 if match[7] == "-" else 1)
    with suppress(ValueError, OverflowError):
        moment = datetime(year, month, day, hour, minute, min(second, 59)) - ahead
        # A host whose clock was never set says 1970.
        return moment if 2000 <= moment.year < 3000 else None
    return None


def _day_in(name: str) -> datetime | None:
    match = _DAY_IN_A_NAME.search(name)
    return _moment(f"{match[1]}-{match[3]}-{match[4]}") if match else None
