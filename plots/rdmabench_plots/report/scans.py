"""What a fleet scan found, and a table of its nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import blaming
from ..fleet.drawing import change_text
from ..fleet.scan import Node, Quantity, Scan
from ..reading import Json
from ..wording import amount_text, counted
from .banners import Banner
from .inputs import Result
from .tables import Cell, Column, Row, Table, amount_cell, count_cell, table_of

_SETTINGS = {
    "link_rate": "Link rate",
    "pcie_width": "PCIe width",
    "pcie_speed": "PCIe speed",
    "mtu": "MTU",
    "nics": "Number of NICs",
}
_MOST_SUSPECTS_IN_BANNER = 3


@dataclass(frozen=True)
class Fleet:
    label: str
    banners: Sequence[Banner]
    suspects: Table
    host_list: str
    shortfalls: Sequence[str]
    faults: Sequence[str]
    bad_rails: Table
    bad_paths: Table
    unmeasured_pairs: Table
    differences: Table
    notes: Sequence[str]
    norms: Table
    nodes: Table


def fleet_of(result: Result, scan: Scan, names_result: bool) -> Fleet:
    with blaming(result.path):
        found = result.document["fleet"]
        # The notes of such a scan were written before its first round.
        is_stale = scan.is_recovered or not scan.points
        return Fleet(
            label=result.label,
            banners=list(_banners(scan, found, f" in {result.label}" if names_result else "")),
            suspects=_suspects(scan),
            host_list=str(found["host_list"]),
            shortfalls=[str(text) for text in found.get("shortfalls") or []],
            faults=[str(text) for text in found.get("faults") or []],
            bad_rails=_bad_rails(scan),
            bad_paths=_bad_paths(found.get("bad_paths") or []),
            unmeasured_pairs=_unmeasured_pairs(scan),
            differences=differences_table(found.get("differences") or []),
            notes=[] if is_stale else [str(text) for text in found.get("notes") or []],
            norms=_norms(scan, found["norms"]),
            nodes=_nodes(scan),
        )


def _banners(scan: Scan, found: Json, where: str) -> Iterator[Banner]:
    suspects = scan.suspects
    if suspects:
        more = len(suspects) - _MOST_SUSPECTS_IN_BANNER
        names = ", ".join(f"{node.name} ({node.charge})" for node in suspects[:_MOST_SUSPECTS_IN_BANNER])
        text = f"{names} and {more:,} more." if more > 0 else f"{names}."
        yield Banner("bad", f"{counted(len(suspects), 'suspect')}{where}.", text, "fleet")
    if rails := list(dict.fromkeys(rail.name for rail in scan.bad_rails)):
        yield Banner("bad", f"{counted(len(rails), 'bad rail')}{where}.", f"{', '.join(rails)}.", "fleet")
    if found.get("shortfalls"):
        yield Banner("bad", f"The whole fleet{where} falls short.", "", "fleet")
    if paths := {(path["first"], path["second"]) for path in found.get("bad_paths") or []}:
        yield Banner("bad", f"{counted(len(paths), 'bad path')}{where}.", "", "fleet")
    if faults := found.get("faults"):
        yield Banner("bad", f"{counted(len(faults), 'fault')} with no suspect{where}.", "", "fleet")
    if scan.is_recovered:
        text = "The scan was killed first. Their figures are worked out from the pairs that it finished."
        yield Banner("doubt", f"The nodes{where} were not judged.", text)
    elif scan.verdict == "inconclusive":
        notes = found.get("notes") if scan.points else None
        text = str(notes[0]) if notes else "It did not measure enough."
        yield Banner("doubt", f"Cannot tell whether every node{where} is good.", text, "fleet")
    elif scan.verdict == "good":
        others = sum(node.verdict == "unjudged" for node in scan.nodes)
        text = f"{counted(others, 'node')} served only as partners." if others else "Every node is good."
        yield Banner("good", f"No suspect{where}.", text if "verdict" in found else "")


def _bad_rails(scan: Scan) -> Table:
    rows = [Row([Cell(rail.name), Cell(rail.text, tone="prose")]) for rail in scan.bad_rails]
    return table_of([Column("Rail"), Column("Evidence")], rows)


def _suspects(scan: Scan) -> Table:
    rows = [
        Row(
            [Cell(node.name), Cell(str(node.rank), node.rank), _charge(node), Cell(node.reason, tone="prose")]
        )
        for node in scan.suspects
    ]
    return table_of(
        [Column("Node"), Column("Rank", is_number=True), Column("Kind"), Column("Evidence")], rows
    )


def _charge(node: Node) -> Cell:
    return Cell(node.charge, tone="verdict bad") if node.charge else Cell()


def _verdict(node: Node) -> Cell:
    """A suspect has a column of its own."""
    words = {"impaired": "slow with its rail or fleet", "unjudged": "not judged"}.get(node.verdict, "")
    return Cell(words, tone="bad" if node.verdict == "impaired" else "")


def _bad_paths(paths: Sequence[Json]) -> Table:
    rows = [Row([Cell(str(path[key])) for key in ("first", "second", "text")]) for path in paths]
    return table_of([Column("Between"), Column("And"), Column("Evidence")], rows)


def _unmeasured_pairs(scan: Scan) -> Table:
    # Such a pair is a point of its own, with a flow in each direction.
    pairs = {id(one.point): one for one in reversed(scan.readings) if one.point.status != "ok"}
    rows = [
        Row(
            [
                Cell(one.sender.name),
                Cell(one.receiver.name),
                Cell(str(one.point.axes.get("round", ""))),
                Cell(one.point.status, tone="verdict bad" if one.point.status == "failed" else ""),
                Cell(one.point.reason or "no reason was recorded", tone="prose"),
            ],
            one.point.name,
        )
        for one in reversed(pairs.values())
    ]
    return table_of([Column(title) for title in ("Between", "And", "Round", "Status", "Reason")], rows)


def differences_table(differences: Sequence[Json]) -> Table:
    rows = []
    for one in differences:
        where = [str(name) for name in one["where"]]
        cells = [
            Cell(_SETTINGS.get(one["what"], str(one["what"]).capitalize())),
            Cell(str(one["usual"])),
            Cell(str(one["found"])),
            count_cell(len(where)),
            Cell(", ".join(where[:3]), more=where[3:]),
        ]
        rows.append(Row(cells))
    columns = [*map(Column, ("What", "Usual", "Found")), Column("Count", is_number=True), Column("Where")]
    return table_of(columns, rows)


def _norms(scan: Scan, norms: Sequence[Json]) -> Table:
    quantities = {quantity.name: quantity for quantity in scan.quantities}
    rows = []
    for norm in norms:
        quantity, share = quantities[norm["quantity"]], norm.get("line_rate_share")
        cells = [
            Cell(str(norm["model"])),
            Cell(quantity.title),
            count_cell(norm["nodes"]),
            *(amount_cell(quantity.metric, norm.get(key)) for key in ("best", "median", "limit")),
            Cell() if share is None else Cell(f"{share:.0%}", share),
        ]
        rows.append(Row(cells))
    numbers = (
        Column(title, is_number=True) for title in ("Nodes", "Best", "Median", "Limit", "Of line rate")
    )
    return table_of([Column("Model"), Column("Quantity"), *numbers], rows)


def _nodes(scan: Scan) -> Table:
    """Suspects first, and then from the worst to the best."""

    def worst_loss(node: Node) -> float:
        return max(
            (scan.loss(one, node, node.values.get(one.name)) or 0 for one in scan.quantities), default=0
        )

    several_models = len({node.model for node in scan.nodes} - {""}) > 1
    names_differ = any(node.rail != node.port for node in scan.nodes)
    rows = [
        Row(
            [
                Cell(node.name),
                Cell(str(node.rank), node.rank),
                Cell(node.model if several_models else ""),
                Cell(node.rail if names_differ else ""),
                _charge(node),
                _verdict(node),
                *(_value_cell(scan, quantity, node) for quantity in scan.quantities),
                count_cell(node.partners),
                count_cell(scan.failures[node], "bad") if node in scan.failures else Cell(),
            ]
        )
        for node in sorted(scan.nodes, key=lambda node: (not node.charge, -worst_loss(node)))
    ]
    numbers = [*(quantity.title for quantity in scan.quantities), "Partners", "Failed pairs"]
    columns = [
        Column("Node"),
        Column("Rank", is_number=True),
        *map(Column, ("Model", "Rail", "Suspect", "Remark")),
    ]
    return table_of([*columns, *(Column(title, is_number=True) for title in numbers)], rows)


def _value_cell(scan: Scan, quantity: Quantity, node: Node) -> Cell:
    if (value := node.values.get(quantity.name)) is None:
        return Cell()
    tone = "bad" if quantity.name in node.slow_in else ""
    return Cell(amount_text(quantity.metric, value), value, change_text(scan, quantity, node, value), tone)
