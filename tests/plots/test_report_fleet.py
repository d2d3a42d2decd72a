"""The report of a fleet scan."""

import json

import pytest

from rdmabench_plots.report.notation import host_list
from report_pages import HOSTILE, batching, make_report, parse
from synthetic_clusters import BANDWIDTH, hosts_of, name_of, recovered, scan, with_bad_rail
from synthetic_results import change, comparison


def sections(page):
    return [section.attributes["id"] for section in page.all("section")]


def banners(page):
    return [banner.text for banner in page.all("header")[0].all(style="banner")]


def finding(document, **found):
    return document | {"fleet": document["fleet"] | found}


def marks(page, name):
    return json.loads(page.part(f"figure-{name}").all("script")[0].text)


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    document = scan(12, slow=[3], lost=[7], failing=[1])
    document["fleet"] |= {
        "shortfalls": ["The median carries 50% of its line rate."],
        "bad_paths": [{"first": name_of(0), "second": name_of(9), "text": "half the fleet's"}],
        "differences": [{"what": "pcie_width", "usual": "x16", "found": "x8", "where": [name_of(3)]}],
        "notes": ["One node was in no pair."],
    }
    return parse(make_report(tmp_path_factory.mktemp("troubled"), scan=document))


def test_it_leads_with_the_findings(troubled):
    assert sections(troubled) == ["fleet", "hardware", "figures", "nodes", "set-up"]
    assert banners(troubled)[0].startswith("3 suspects. node001/nic_0 (failing), node003/nic_0 (slow)")
    assert "2 pairs failed in scan. Details" in banners(troubled)
    fleet = troubled.part("fleet")
    assert fleet.rows[1] == {
        "Node": name_of(3),
        "Rank": "3",
        "Kind": "slow",
        "Evidence": "20% slower than the fleet",
    }
    assert fleet.all(style="host-list")[0].text == "node001,node003,node007"
    texts = (
        "node001,",
        "50% of its line rate",
        "half the fleet's",
        "retries exceeded",
        "PCIe width",
        "in no pair",
    )
    assert sorted(texts, key=fleet.text.index) == list(texts)
    failed = fleet.all(style="unmeasured-pairs")[0].rows
    assert [(row["Between"], row["Status"]) for row in failed] == [(name_of(1), "failed")] * 2


def test_the_node_table_has_every_node_with_the_suspects_first(troubled):
    rows = troubled.part("nodes").rows
    assert len(rows) == 12 and [row["Suspect"] for row in rows[:4]] == ["slow", "failing", "lost", ""]
    assert "Gb/s −2" in rows[0]["Payload throughput, WRITE, 128 KiB"] and rows[1]["Failed pairs"] == "2"


def test_pairs_and_nodes_answer_to_pointing(troubled):
    cells = {lines[0]: (x, y, lines[1]) for x, y, *_, lines in marks(troubled, "fleet-bandwidth-matrix")}
    there, back = (
        next(cell for name, cell in cells.items() if part in name) for part in ("3/nic_0 →", "→ node003")
    )
    assert "Gb/s (−" in there[2] and there[0] > back[0] and there[1] < back[1]
    assert sum(text == "failed: retries exceeded" for _, _, text in cells.values()) == 4
    nodes = {lines[0]: lines[1:] for *_, lines in marks(troubled, "fleet-bandwidth-ranking")}
    assert len(nodes) == 12 and nodes[name_of(7)] == ["it stopped answering"]
    assert nodes[name_of(3)][1] == "20% slower than the fleet"


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (scan(8), "No suspect."),
        (scan(8, complete=False), "Cannot tell"),
        (scan(4), "Cannot tell"),
        (recovered(scan(8, slow=[3])), "The nodes were not judged."),
        (recovered(scan(8)) | {"points": []}, "Cannot tell"),
        (finding(scan(8), verdict="inconclusive", notes=["No line rate."]), "Cannot tell"),
        (finding(scan(8), verdict="bad", faults=["Data was damaged."]), "1 fault with no suspect."),
    ],
    ids=["healthy", "partial", "small", "recovered", "empty", "inconclusive", "untraced"],
)
def test_only_a_judged_scan_is_called_healthy(tmp_path, document, said):
    page = parse(make_report(tmp_path, scan=document))
    assert banners(page)[0].startswith(said) and ("No suspect" in page.text) == (said == "No suspect.")
    assert len(page.all("figure")) == (4 if document["points"] else 0) and "in no pair" not in page.text


def test_a_bad_rail_leads_the_report_and_marks_its_nodes(tmp_path):
    page = parse(make_report(tmp_path, scan=with_bad_rail(scan(4, nics=2), 1)))
    assert banners(page)[0].startswith("1 bad rail. nic_1.") and "No suspect" not in page.text
    assert page.all(style="bad-rails")[0].rows == [{"Rail": "nic_1", "Evidence": "half of the best"}]
    assert [row["Remark"] for row in page.part("nodes").rows] == ["slow with its rail or fleet"] * 4 + [
        ""
    ] * 4


def test_two_scans_show_their_comparison(tmp_path):
    rows = [change(f"{BANDWIDTH}/node:{name_of(3)}", -0.2, "regressed", "bits_per_second")]
    page = parse(make_report(tmp_path, before=scan(8), after=scan(8, slow=[3]), verdict=comparison(rows)))
    assert sections(page) == ["fleet", "hardware", "comparison", "figures", "nodes", "set-up"]
    assert [text.split(".")[0] for text in banners(page)] == [
        "Verdict: regressed",
        "No suspect in before",
        "1 suspect in after",
    ]
    assert page.part("figure-fleet-after-bandwidth-matrix") and page.part("figure-comparison")


def test_a_node_name_stays_text(tmp_path):
    document = json.loads(json.dumps(scan(8, slow=[3])).replace("node003", json.dumps(HOSTILE + "$x$")[1:-1]))
    page = parse(make_report(tmp_path, scan=document))
    assert page.part("fleet").rows[0]["Node"] == f"{HOSTILE}$x$/nic_0" and len(page.all("img")) == 4


def test_hundreds_of_hosts_share_a_column_and_an_odd_one_stands_beside_them(tmp_path):
    hosts = hosts_of(300, nics=8)
    hosts[17]["devices"][2]["firmware"] = "28.10"
    set_up = parse(make_report(tmp_path, a=batching({1: 1e6}, hosts=hosts))).part("set-up")
    facts = {row.pop(""): row for row in set_up.rows}
    assert facts["Host"] == {"Ranks 0-16, 18-299": "node[000-016,018-299]", "Rank 17": "node017"}
    assert (
        facts["Device (device 2)"]["Rank 17"] == "nic_2"
        and facts["Firmware (device 2)"]["Rank 17"] == "28.10"
    )
    assert len(set_up.text) < 1500


def test_set_ups_too_many_to_show_are_counted(tmp_path):
    hosts = [host | {"kernel": f"6.{host['rank']}"} for host in hosts_of(40)]
    set_up = parse(make_report(tmp_path, a=batching({1: 1e6}, hosts=hosts))).part("set-up")
    assert "node[011-039]" in set_up.text and "29 more set-ups" in set_up.text


def test_host_lists():
    names = ["r1n9", "r1n10", "r1n11", "login", "n01.ib", "n02.ib", "n02.ib"]
    assert host_list(names) == "login, n[01-02].ib, r1n9, r1n[10-11]"
