"""The set-up of each run and of the hosts at its ends, side by side."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from ..errors import blaming
from ..reading import Json
from ..wording import amount_text, counted, size_text
from .inputs import Result
from .notation import host_list, ranges

MOST_COLUMNS = 4
_MOST_SET_UPS = 11
_MOST_SPANS = 6
_OWN_TO_A_HOST = ("rank", "hostname", "clock", "command_line", "devices")
_OWN_TO_A_PORT = ("name", "lid", "gid", "netdev", "numa_node", "choices", "guid", "counters_before")

Facts = dict[str, list[str]]


@dataclass(frozen=True)
class Sheet:
    """Each row is a title and, for each heading, the lines of its cell."""

    headings: Sequence[tuple[str, str]]
    rows: Sequence[tuple[str, Sequence[Sequence[str]]]]


def _pairs(facts: Json) -> list[str]:
    return [f"{key.replace('_', ' ')} {value}" for key, value in facts.items() if value is not None]


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _cpu(cpu: Json) -> str:
    count, governor = cpu.get("count"), cpu.get("governor")
    return _joined(cpu.get("model"), count and counted(count, "CPU"), governor and f"governor {governor}")


def _clock(clock: Json) -> str:
    times = (("resolution_ns", "resolution"), ("cost_ns", "a reading costs"))
    return _joined(
        clock.get("source"),
        *(f"{words} {amount_text('ns', clock[key])}" for key, words in times if clock.get(key)),
    )


def link_text(link: Json) -> str:
    protocol, rate, lanes = link.get("protocol"), link.get("bits_per_second"), link.get("lanes")
    names = {"infiniband": "InfiniBand", "roce": "RoCE", "iwarp": "iWARP", "efa": "EFA"}
    return _joined(
        names.get(str(protocol), protocol),
        rate and amount_text("bits_per_second", rate),
        lanes and counted(lanes, "lane"),
        (members := link.get("bond_members")) and f"a bond of {members} links",
    )


def _command(words: list[str]) -> str:
    """A stored result may hold a password, in a command such as `sshpass -p PASSWORD ssh`."""
    flag, withheld = "--ssh-command", "(not recorded)"
    return shlex.join(
        withheld
        if before in (flag, f"{flag}=")
        else f"{flag}={withheld}"
        if word.startswith(f"{flag}=")
        else word
        for before, word in zip(["", *words], words)
    )


def _inline_limits(limits: Json) -> str:
    return _joined(*(f"{transport.upper()} {size_text(size)}" for transport, size in limits.items()))


def _gpu(gpu: Json) -> str:
    pcie, bar = gpu.get("pcie") or {}, gpu.get("bar_bytes")
    return f"{gpu.get('memory')}: " + _joined(
        gpu.get("model"),
        " ".join(str(gpu[key]) for key in ("driver", "driver_version") if gpu.get(key)),
        pcie.get("address"),
        pcie.get("width") and f"{pcie.get('speed')} x{pcie['width']}",
        bar and f"BAR1 {size_text(bar)}",
    )


def _plain(value: Any) -> str | list[str]:
    if isinstance(value, dict):
        return _joined(*_pairs(value))
    return [str(item) for item in value] if isinstance(value, list) else str(value)


# A key's title and wording. A key that is not here, as from a later release, is shown as it stands.
_Wording = Mapping[str, tuple[str, Callable[[Any], Union[str, list[str]]]]]
_HOST: _Wording = {
    "hostname": ("Host", _plain),
    "kernel": ("Kernel", _plain),
    "cpu": ("CPU", _cpu),
    "numa_nodes": ("NUMA nodes", lambda nodes: ", ".join(map(str, nodes))),
    "gpus": ("GPUs", lambda gpus: [_gpu(gpu) for gpu in gpus]),
    "clock": ("Clock", _clock),
    "environment": ("Provider variables", lambda pairs: [f"{name}={value}" for name, value in pairs.items()]),
    "rdma_core": ("rdma-core", _plain),
    "tool_version": ("Tool version", _plain),
    "command_line": ("Command", _command),
}
_DEVICE: _Wording = {
    "name": ("Device", _plain),
    "profile": ("Simulated profile", _plain),
    "link": ("Link", link_text),
    "pcie": ("PCIe", _plain),
    "numa_node": ("Device's NUMA node", _plain),
    "mtu": ("MTU", size_text),
    "guid": ("Node GUID", _plain),
    "pci_id": ("PCI ID", _plain),
    # The section on hardware has them.
    "counters_before": ("", lambda _: ""),
    "lid": ("LID", _plain),
    "gid": ("GID", _plain),
    "gid_index": ("GID index", _plain),
    "gid_type": ("GID type", _plain),
    "netdev": ("Network device", _plain),
    "max_inline": ("Inline limit", _inline_limits),
    "choices": ("Chosen automatically", _plain),
}
_RUN: _Wording = {
    "started_at": ("Started", _plain),
    "stopped": ("Stopped early", _plain),
    "suite": ("Suite", lambda suite: str(suite.get("name", ""))),
    "imported": ("Imported from", lambda source: [source.get("tool", ""), *source.get("files", [])]),
    "rendezvous": ("Ends met through", _plain),
    "launch_id": ("Launch", _plain),
    "seed": ("Seed", _plain),
}


def host_sheets(results: Sequence[Result]) -> list[Sheet]:
    columns = []
    for result in results:
        with blaming(result.path):
            for ranks, facts in _distinct_hosts(result.document["hosts"]):
                columns.append(((ranks, result.label if len(results) > 1 else ""), facts))
    return _sheets(columns)


def run_sheets(results: Sequence[Result]) -> list[Sheet]:
    columns = []
    for result in results:
        with blaming(result.path):
            facts = _facts({key: result.document.get(key) for key in _RUN}, _RUN)
        columns.append(((result.label, ""), {"File": [result.path.name]} | facts))
    return _sheets(columns)


def _distinct_hosts(hosts: Sequence[Json]) -> Iterator[tuple[str, Facts]]:
    """Ranks that are alike in everything, as the two ends of a loopback are, share a column."""
    groups: dict[str, tuple[list[int], Facts]] = {}
    for index, host in enumerate(hosts):
        facts = _host_facts(host)
        groups.setdefault(repr(facts), ([], facts))[0].append(int(host.get("rank", index)))
    if len(groups) > MOST_COLUMNS:
        yield from _alike_hosts(hosts)
        return
    for ranks, facts in groups.values():
        yield _ranks_text(ranks), facts


def _ranks_text(ranks: Sequence[int]) -> str:
    spans = [str(rank) for rank in ranks] if len(ranks) <= MOST_COLUMNS else ranges(ranks)
    if len(spans) > _MOST_SPANS:
        return counted(len(ranks), "rank")
    return f"Rank{'s' if len(ranks) > 1 else ''} {', '.join(spans)}"


def _alike_hosts(hosts: Sequence[Json]) -> Iterator[tuple[str, Facts]]:
    """In a cluster, ranks that differ only in what identifies them share a column. The commonest is first."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for index, host in enumerate(hosts):
        shared = {key: value for key, value in host.items() if key not in _OWN_TO_A_HOST}
        kinds = sorted({repr(_anonymous(device)) for device in host.get("devices") or []})
        groups[repr((shared, kinds, len(host.get("devices") or [])))].append({"rank": index} | host)
    ordered = sorted(groups.values(), key=len, reverse=True)
    for members in ordered[:_MOST_SET_UPS]:
        yield _ranks_text([host["rank"] for host in members]), _host_facts(_merged(members))
    if rest := [host for members in ordered[_MOST_SET_UPS:] for host in members]:
        remark = f"{counted(len(ordered) - _MOST_SET_UPS, 'more set-up')}, which the result file has"
        yield _ranks_text([host["rank"] for host in rest]), {"Host": [_names(rest), remark]}


def _anonymous(device: Json) -> Json:
    pcie = {key: value for key, value in (device.get("pcie") or {}).items() if key != "address"}
    return {key: value for key, value in device.items() if key not in _OWN_TO_A_PORT} | {"pcie": pcie}


def _names(hosts: Sequence[Json]) -> str:
    return host_list(str(host.get("hostname") or "") for host in hosts)


def _merged(hosts: Sequence[Json]) -> Json:
    """One host that stands for them all, with each kind of device once."""
    first = hosts[0]
    kinds: dict[str, list[Json]] = defaultdict(list)
    for device in (device for host in hosts for device in host.get("devices") or []):
        kinds[repr(_anonymous(device))].append(device)
    commands = {repr(host.get("command_line")) for host in hosts}
    return first | {
        "hostname": _names(hosts),
        "clock": {
            "source": _joined(*sorted({str((host.get("clock") or {}).get("source") or "") for host in hosts}))
        },
        "command_line": first.get("command_line") if len(commands) == 1 or first["rank"] == 0 else None,
        "devices": [
            {"name": ", ".join(sorted({str(device["name"]) for device in alike}))} | _anonymous(alike[0])
            for alike in kinds.values()
        ],
    }


def _host_facts(host: Json) -> Facts:
    facts = _facts({"hostname": host.get("hostname")}, _HOST)
    devices = host.get("devices") or []
    for number, device in enumerate(devices, start=1):
        suffix = f" (device {number})" if number > 1 else ""
        facts |= {title + suffix: lines for title, lines in _facts(device, _DEVICE).items()}
    return facts | _facts(
        {key: value for key, value in host.items() if key not in ("rank", "devices")}, _HOST
    )


def _facts(fields: Json, wording: _Wording) -> Facts:
    facts = {}
    for key, value in fields.items():
        title, describe = wording.get(key, (key.replace("_", " ").capitalize(), _plain))
        text = "" if value is None else describe(value)
        if text:
            facts[title] = [text] if isinstance(text, str) else text
    return facts


def _sheets(columns: Sequence[tuple[tuple[str, str], Facts]]) -> list[Sheet]:
    sheets = []
    for start in range(0, len(columns), MOST_COLUMNS):
        shown = columns[start : start + MOST_COLUMNS]
        # The fullest column gives the order of the rows.
        fullest_first = sorted((facts for _, facts in shown), key=len, reverse=True)
        titles = dict.fromkeys(title for facts in fullest_first for title in facts)
        rows = [(title, [facts.get(title, []) for _, facts in shown]) for title in titles]
        sheets.append(Sheet([heading for heading, _ in shown], rows))
    return sheets
