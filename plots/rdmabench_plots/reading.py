"""Reads result files into points."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .errors import PlotError
from .model import AxisValue, Bucket, Device, Estimate, Flow, Interval, Point, Run
from .set_up import host_probe_of, placement_of, set_up_of
from .user_files import REMEDY, read_json

FORMAT_VERSION = 1

Json = dict[str, Any]

_UNRECORDED = "an unrecorded device"


class Abridged(Json):
    """A result with only what a history needs, which is a small part of it."""

    _OF_A_POINT = (
        *("name", "benchmark", "axes", "params", "status", "reason", "path"),
        *("latency_kind", "metrics", "saturated", "placement", "flows"),
    )

    def __init__(self, document: Json, earlier: dict[str, Json]) -> None:
        """`earlier` holds the last point of each name, whose parts are shared where they are the same."""
        super().__init__(document, points=[self._point(entry, earlier) for entry in document["points"]])
        self.host_probe_ns = host_probe_of(document)

    def _point(self, entry: Json, earlier: dict[str, Json]) -> Json:
        point = {key: entry[key] for key in self._OF_A_POINT if key in entry}
        before = earlier.get(entry["name"], {})
        point |= {key: value for key, value in before.items() if key in point and point[key] == value}
        earlier[entry["name"]] = point
        return point


class _Devices:
    """Finds the device at a flow's end. A cluster has thousands of both."""

    def __init__(self, hosts: list[Json]) -> None:
        self._first = hosts[0] if hosts else {}
        self._hosts = {host.get("rank", index): host for index, host in reversed(list(enumerate(hosts)))}
        self._found: dict[tuple[object, ...], Device] = {}

    def at(self, end: Json, loopback: bool) -> Device:
        key = (end["rank"], end.get("device"), end.get("host"), loopback)
        if key not in self._found:
            # The ranks of a loopback run share a host, which may be listed only once.
            self._found[key] = _device(end, self._hosts.get(end["rank"], self._first if loopback else {}))
        return self._found[key]


def read_points(paths: Sequence[Path]) -> list[Point]:
    """The points of all the files. Files that hold the same benchmark get different labels."""
    return points_of(paths, [_read_document(path) for path in paths])


def points_of(paths: Sequence[Path], documents: Sequence[Json]) -> list[Point]:
    """The same, for documents that have been read and have passed `check_result`."""
    return [point for _, points in results_of(paths, documents) for point in points]


def results_of(
    paths: Sequence[Path], documents: Sequence[Json], labels: Sequence[str] = ()
) -> list[tuple[Run, list[Point]]]:
    """The same, file by file, so that one without points has its place."""
    results = []
    for path, document, label in zip(paths, documents, labels or _labels(paths, documents)):
        try:
            run = _run(document, label, path)
            devices = _Devices(document["hosts"])
            own = [_point(entry, run, devices) for entry in document["points"]]
            own = _with_logged_devices(own, document["imported"]) if "imported" in document else own
            results.append((run, own))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise PlotError(
                f"{path} is damaged: {cause}. Check it against results/result.schema.json, or measure again."
            ) from error
    return results


def check_version(path: Path, document: Json) -> None:
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise PlotError(
            f"{path} has format version {version}, newer than this program's {FORMAT_VERSION}. "
            "Update rdmabench."
        )
    if version != FORMAT_VERSION:
        raise PlotError(f"{path} has no valid format_version. {REMEDY}")


def check_result(path: Path, document: object) -> Json:
    if not isinstance(document, dict) or document.get("format") != "rdmabench-result":
        raise PlotError(f"{path} is not an rdmabench result. {REMEDY}")
    check_version(path, document)
    entries = document.get("points")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise PlotError(f"{path} is damaged: it has no list of points. {REMEDY}")
    return document


def _read_document(path: Path) -> Json:
    return check_result(path, read_json(path))


def _labels(paths: Sequence[Path], documents: Sequence[Json]) -> list[str]:
    """For each file, the shortest name that no other file in the same figures would also take."""
    choices = []
    for number, (path, document) in enumerate(zip(paths, documents), start=1):
        label = str(document.get("label") or "").strip()
        names = [label, f"{label} ({path.stem})", f"{label} ({path})"] if label else [path.stem, str(path)]
        choices.append([*names, f"{names[0]} #{number}"])
    benchmarks = [{str(entry.get("benchmark")) for entry in document["points"]} for document in documents]
    takers = Counter(
        (name, benchmark)
        for names, held in zip(choices, benchmarks)
        for name in set(names)
        for benchmark in held
    )
    return [
        next((name for name in names if all(takers[name, benchmark] == 1 for benchmark in held)), names[-1])
        for names, held in zip(choices, benchmarks)
    ]


def _run(document: Json, label: str, path: Path) -> Run:
    devices = document["hosts"][0]["devices"] if document["hosts"] else []
    limits = (devices[0].get("max_inline") if devices else None) or {}
    probe = document.host_probe_ns if isinstance(document, Abridged) else host_probe_of(document)
    return Run(
        label=label,
        complete=bool(document.get("complete", True)),
        stopped=document.get("stopped"),
        max_inline={transport: int(limit) for transport, limit in limits.items()},
        file=str(path),
        imported_from=str(document["imported"].get("tool", "another tool"))
        if "imported" in document
        else None,
        set_up=set_up_of(path, document, probe),
        is_scan="fleet" in document,
        abridged_from=path.absolute() if isinstance(document, Abridged) else None,
    )


def _point(entry: Json, run: Run, devices: _Devices) -> Point:
    loopback = entry.get("path") == "loopback"
    flows = [flow for flow in entry.get("flows") or [] if flow.get("role") not in ("background", "probe")]
    flows = flows or [{"from": {"rank": 0}, "to": {"rank": 1}}]
    buckets = (entry.get("histogram") or {}).get("buckets", [])
    return Point(
        run=run,
        benchmark=str(entry["benchmark"]),
        status=str(entry["status"]),
        axes=_axis_values(entry["axes"]) if entry.get("axes") else axes_in_name(entry["name"]),
        params=_axis_values(entry.get("params", {})),
        metrics=_estimates(entry.get("metrics") or {}),
        latency_kind=str(entry["latency_kind"]) if entry.get("latency_kind") else None,
        histogram=tuple(Bucket(float(low), float(high), int(n)) for low, high, n in sorted(buckets) if n > 0),
        loopback=loopback,
        sources=tuple(devices.at(flow["from"], loopback) for flow in flows),
        targets=tuple(devices.at(flow["to"], loopback) for flow in flows),
        name=str(entry["name"]),
        reason=str(entry["reason"]) if entry.get("reason") else None,
        path=str(entry["path"]) if entry.get("path") else None,
        saturated=bool(entry.get("saturated")),
        repetitions=tuple(_amounts(one["metrics"]) for one in entry.get("repetitions") or []),
        intervals=tuple(
            Interval(float(one["start_seconds"]), float(one["seconds"]), _amounts(one["metrics"]))
            for one in entry.get("intervals") or []
        ),
        flows=tuple(_flow(flow, devices, loopback) for flow in entry.get("flows") or []),
        placement=placement_of(entry.get("placement") or []),
    )


def _flow(flow: Json, devices: _Devices, loopback: bool) -> Flow:
    source, target = (devices.at(flow[end], loopback) for end in ("from", "to"))
    ranks = int(flow["from"]["rank"]), int(flow["to"]["rank"])
    metrics = _estimates(flow.get("metrics") or {})
    return Flow(*ranks, source, target, metrics, flow.get("role"), flow.get("latency_kind"))


def _with_logged_devices(points: list[Point], imported: Json) -> list[Point]:
    """One import may hold the logs of several devices. They are then an axis, so that no line mixes them."""
    logged = {row["point"]: str(row.get("device") or _UNRECORDED) for row in imported.get("rows", [])}
    if len(set(logged.values())) < 2:
        return points
    return [
        replace(
            point,
            axes={**point.axes, "device": (name := logged.get(point.name, _UNRECORDED))},
            sources=tuple(replace(device, name=name) for device in point.sources),
        )
        for point in points
    ]


def _axis_values(values: Json) -> dict[str, AxisValue]:
    return {
        # A year of results has over a million of these, and most need no second look.
        axis: value if type(value) in (int, str) else _axis_value(value)
        for axis, value in values.items()
        if value is not None
    }


def _axis_value(value: object) -> AxisValue:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value if isinstance(value, (int, float)) and math.isfinite(value) else str(value)


def axes_in_name(name: str) -> dict[str, AxisValue]:
    axes: dict[str, AxisValue] = {}
    # A node's name, which ends that of its point in a comparison of scans, has slashes of its own.
    name, _, node = name.partition("/node:")
    for part in name.split("/")[1:]:
        axis, _, text = part.partition(":")
        try:
            axes[axis] = _axis_value(json.loads(text))
        except ValueError:
            axes[axis] = text
    return axes | {"node": node} if node else axes


def _estimates(metrics: Json) -> dict[str, Estimate]:
    return {
        name: Estimate(value, _amount(estimate.get("low")), _amount(estimate.get("high")))
        for name, estimate in metrics.items()
        if estimate is not None and (value := _amount(estimate["value"])) is not None
    }


def _amounts(metrics: Json) -> dict[str, float]:
    return {name: amount for name, value in metrics.items() if (amount := _amount(value)) is not None}


def _amount(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _device(end: Json, host: Json) -> Device:
    named = (device for device in host.get("devices", []) if end.get("device") in (None, device["name"]))
    device: Json = next(named, {})
    return Device(
        name=str(device.get("name") or end.get("device") or _UNRECORDED),
        host=str(host.get("hostname") or end.get("host") or ""),
        kind=str(device.get("kind", "kind unknown")),
        profile=str(device["profile"]) if device.get("profile") else None,
    )
