"""What a vendor asks for first: which cards and software, their port counters, and what doctor found."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import blaming
from ..reading import Json
from ..wording import counted, size_text
from .hosts import MOST_COLUMNS, Sheet, link_text
from .inputs import Result
from .notation import host_list
from .tables import Cell, Column, Row, Table, table_of

_UNKNOWN = "unknown"
_MOST_KINDS = 2 * MOST_COLUMNS
_TONES = {"error": "bad", "warning": "doubt", "note": "quiet"}


@dataclass(frozen=True)
class Hardware:
    label: str
    ends: Sequence[Sheet]
    remarks: Sequence[str]
    counters: Sheet
    idle_counters: Sequence[str]
    # None if the result does not record them.
    diagnostics: Table | None


def hardware_of(results: Sequence[Result]) -> list[Hardware]:
    found = []
    for result in results:
        with blaming(result.path):
            ends = [
                (host, device) for host in result.document["hosts"] for device in host.get("devices") or []
            ]
            if ends:
                sheets, remarks = _identity(ends)
                counters, idle = _counters(result.document)
                found.append(
                    Hardware(result.label, sheets, remarks, counters, idle, _diagnostics(result.document))
                )
    return found


def _facts(host: Json, device: Json) -> dict[str, str]:
    pcie = device.get("pcie") or {}
    facts = {
        "Product": ", ".join(filter(None, (device.get("product"), device.get("chip")))),
        "Part number": device.get("part_number"),
        "Board ID (PSID)": device.get("board"),
        "PCI ID": device.get("pci_id"),
        "Node GUID": device.get("guid"),
        "Firmware": device.get("firmware"),
        "Driver": device.get("driver")
        and f"{device['driver']}, version {device.get('driver_version') or _UNKNOWN}",
        "rdma-core": host.get("rdma_core"),
        "Kernel": host.get("kernel"),
        "Link": link_text(device.get("link") or {}),
        "Port MTU": device.get("mtu") and size_text(device["mtu"]),
        "PCIe link": pcie.get("width") and f"{pcie.get('speed')} x{pcie['width']}",
    }
    return {title: str(text or _UNKNOWN) for title, text in facts.items()}


def _port(device: Json) -> str:
    return f"{device['name']} port {device['port']}" if device.get("port") else str(device["name"])


def _identity(ends: Sequence[tuple[Json, Json]]) -> tuple[list[Sheet], list[str]]:
    # The two ends of a loopback are one port.
    distinct = list(
        dict.fromkeys(
            (str(host.get("hostname") or ""), _port(device), tuple(_facts(host, device).items()))
            for host, device in ends
        )
    )
    remarks = []
    columns = [((port, host), dict(facts)) for host, port, facts in distinct]
    if len(columns) > MOST_COLUMNS:
        kinds = defaultdict(list)
        for (_, host), facts in columns:
            kinds[tuple(item for item in facts.items() if item[0] != "Node GUID")].append(host)
        ordered = sorted(kinds.items(), key=lambda kind: -len(kind[1]))
        columns = [((counted(len(hosts), "port"), host_list(hosts)), dict(facts)) for facts, hosts in ordered]
        remarks.append("Ports that are alike share a column. Their GUIDs are in the result file.")
        if len(columns) > _MOST_KINDS:
            remarks.append(f"The {_MOST_KINDS} commonest of {len(columns)} kinds are shown.")
    cards = [device for _, device in ends if device.get("kind") == "hardware"]
    if any(not device.get("part_number") for device in cards):
        remarks.append("Only root can read a card's part number; 'lspci -vv' shows it, if the card has one.")
    if any(device.get("driver") and not device.get("driver_version") for device in cards):
        remarks.append("A driver that comes with the kernel usually has no version of its own.")
    columns = columns[:_MOST_KINDS]
    parts = [columns[start : start + MOST_COLUMNS] for start in range(0, len(columns), MOST_COLUMNS)]
    sheets = [
        Sheet(
            [heading for heading, _ in part],
            [(title, [[facts[title]] for _, facts in part]) for title in part[0][1]],
        )
        for part in parts
    ]
    return sheets, remarks


def _readings(document: Json) -> Iterator[Json]:
    """The port also counted during the repetitions that were set aside."""
    for point in document["points"]:
        for holder in (point, *(point.get("set_aside") or [])):
            yield from holder.get("counters") or []


def _counters(document: Json) -> tuple[Sheet, list[str]]:
    """The counters that were or became other than 0, and the names of the rest."""
    hosts = {host.get("rank", index): host for index, host in enumerate(document["hosts"])}
    rises: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    before: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    unreadable: dict[tuple[str, str], set[str]] = defaultdict(set)
    for reading in _readings(document):
        host = hosts.get(reading["rank"], {})
        device = {"name": reading.get("device", _UNKNOWN), "port": reading.get("port")}
        end = (f"{_port(device)}, rank {reading['rank']}", str(host.get("hostname") or ""))
        changes = {**(reading.get("port_counters") or {}), **(reading.get("hw_counters") or {})}
        rises[end].update({name: change or 0 for name, change in changes.items()})
        unreadable[end] |= {name for name, change in changes.items() if change is None}
        own: Json = next((one for one in host.get("devices") or [] if _port(one) == _port(device)), {})
        before[end] = Counter(own.get("counters_before") or {})
    ends = sorted(rises)
    names = sorted({name for end in ends for name in (*rises[end], *before[end])})
    groups = [[end] for end in ends] if len(ends) <= MOST_COLUMNS else [ends]

    def cell(name: str, group: Sequence[tuple[str, str]]) -> list[str]:
        if not any(name in rises[end] or name in before[end] for end in group):
            return []
        rise, earlier = (sum(counts[end][name] for end in group) for counts in (rises, before))
        notes = [f"{earlier:,} before the run"] * bool(earlier)
        notes += ["stuck at its maximum, or reset"] * any(name in unreadable[end] for end in group)
        return [f"+{rise:,} ({'; '.join(notes)})" if notes else f"+{rise:,}" if rise else "0"]

    rows = [(name, [cell(name, group) for group in groups]) for name in names]
    idle = {name for name, cells in rows if all(lines in ([], ["0"]) for lines in cells)}
    headings = ends if len(ends) <= MOST_COLUMNS else [(f"Sum over {len(ends):,} ports", "")]
    return Sheet(headings, [row for row in rows if row[0] not in idle]), sorted(idle)


def _diagnostics(document: Json) -> Table | None:
    if "doctor" not in document:
        return None
    hosts = defaultdict(list)
    for one in document["doctor"]["findings"]:
        hosts[one["severity"], one["subject"] or "", one["seen"], one["why"], one["fix"]].append(
            one["host"] or ""
        )
    order = {severity: place for place, severity in enumerate(_TONES)}
    rows = [
        Row(
            [
                Cell(severity, order.get(severity), tone=_TONES.get(severity, "")),
                Cell(" on ".join(filter(None, (subject, host_list(filter(None, names)))))),
                Cell(f"{seen}; {why}", tone="prose"),
                Cell(fix, tone="prose"),
            ]
        )
        for (severity, subject, seen, why, fix), names in sorted(
            hosts.items(), key=lambda one: order.get(one[0][0], 0)
        )
    ]
    return table_of([Column("Severity"), Column("Where"), Column("Finding"), Column("Remedy")], rows)
