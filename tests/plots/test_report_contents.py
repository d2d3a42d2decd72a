"""What the report says."""

import json

import pytest

from rdmabench_plots.report import pictures
from report_pages import batching, finding, make_report, parse
from synthetic_results import (
    ROOT,
    change,
    comparison,
    latency_point,
    rate_point,
    result,
    sweep,
    unmeasured,
)

RATES = {1: 9e5, 2: 2e6, 4: 1.2e7}


@pytest.fixture
def report(tmp_path):
    return lambda *flags, **documents: parse(make_report(tmp_path, *flags, **documents))


@pytest.fixture
def words(report, monkeypatch):
    """The same without the results' figures, which take most of the time."""
    monkeypatch.setattr("rdmabench_plots.report.contents.draw_pictures", lambda *_: [])
    return report


def banners(page):
    return [banner.text for banner in page.all("header")[0].all(style="banner")]


def test_findings_come_first_with_their_brackets_and_evidence(report):
    findings = {
        "knee": finding("QP cache", None, "count", reason="no fall", text="The rate never fell."),
        "peak": finding(
            "Peak rate",
            1.2e7,
            "ops_per_second",
            low=1.1e7,
            high=1.3e7,
            text="It reaches 12 million.",
            points=["postlist/postlist:4"],
            details={"miss_ns": 1500.0, "postlist": 4, "unknown": None},
        ),
        "inline": finding("Inline limit", 220, "bytes", low=220, high=220),
        "cache": finding("Working set", 13220285, "bytes"),
    }
    sections = [
        {"title": "Figures", "lines": ["It reaches 12 million."]},
        {"title": "Settings to use", "lines": ["Post 4 at a time."]},
    ]
    page = report(nic=batching(RATES, findings=findings, summary={"sections": sections}))
    assert [one.attributes["id"] for one in page.all("section")] == [
        *("hardware", "findings", "summary", "figures", "tables", "set-up")
    ]
    cards = page.all(style="card")
    values = [card.all(style="value")[0].text for card in cards]
    assert values == ["12 Mops/s 11 Mops/s to 13 Mops/s", "220 B", "12.6 MiB", "Not found"]
    assert "The rate never fell." in cards[3].text
    assert [line.text for line in cards[0].all("li")] == [
        "miss: 1.5 µs",
        "postlist: 4",
        "postlist/postlist:4",
    ]
    row = page.part(cards[0].all("a")[0].attributes["href"][1:])
    assert row.attributes["title"] == "postlist/postlist:4"
    assert page.all(style="advice")[0].text == "Settings to use Post 4 at a time."


def test_the_summary_gives_each_benchmarks_best_and_its_counts(words):
    latencies = [
        latency_point("latency", {"op": "read", "size": 8}, 2000),
        latency_point("latency", {"op": "write", "size": 64}, 1100),
        unmeasured("latency", {"op": "send", "size": 8}),
    ]
    page = words(a=result([*latencies, *batching(RATES)["points"]]))
    latency, postlist = page.part("summary").rows
    assert latency["Lowest median latency"] == "1.1 µs WRITE, 64 B; half a round trip"
    assert (latency["Measured"], latency["Skipped"], latency["Failed"]) == ("2", "1", "0")
    assert postlist["Highest rate"] == "12 Mops/s postlist 4"
    assert [(row["Median latency"], row["Round trip"]) for row in page.part("table-1").rows] == [
        ("2 µs ±5.0%", "whole"),
        ("1.1 µs ±5.0%", "half"),
    ]


def test_a_row_says_what_is_doubtful_about_its_point(words):
    doubts = {
        "sent": 1000,
        "received": 750,
        "saturated": True,
        "payload_check": "not_done",
        "warnings": ["x"],
    }
    points = [
        rate_point("postlist", {"postlist": 1}, 1e6, **doubts),
        rate_point("postlist", {"postlist": 2}, 1e6),
    ]
    assert [row["Remarks"] for row in words(a=result(points)).part("tables").rows] == [
        "saturated, 25% lost, payload not checked, 1 warning",
        "",
    ]


def test_many_metrics_continue_in_a_further_table_with_the_figures_own_first(words):
    points = [rate_point("postlist", {"postlist": at}, 1e6) for at in (1, 2)]
    points[1]["metrics"] |= {f"extra_{letter}": {"value": 7} for letter in "abcdefghi"}
    first, second = (table.rows for table in words(a=result(points)).part("table-1").all(style="sortable"))
    assert [list(row)[1] for row in first] == ["Message rate"] * 2
    assert second == [{"Work requests per doorbell": "2", "Extra h": "7", "Extra i": "7"}]


def test_both_hosts_stand_side_by_side_with_keys_that_later_releases_add(words):
    document = batching(RATES)
    document["hosts"][0] |= {"command_line": ["rdmabench", "--label", "a b"], "power_plan": "fast"}
    document["hosts"][1]["devices"][0] |= {
        "firmware": "28.39",
        "link": {"protocol": "roce", "bits_per_second": 1e11},
    }
    rows = {row[""]: (row["Rank 0"], row["Rank 1"]) for row in words(a=document).part("set-up").rows}
    assert rows["Host"] == ("alpha", "beta")
    assert rows["Firmware"] == ("not recorded", "28.39")
    assert rows["Link"][1] == "RoCE, 100 Gb/s"
    assert rows["Command"][0] == "rdmabench --label 'a b'"
    assert rows["Power plan"][0] == "fast"


def test_warnings_and_unmeasured_points_are_grouped_by_what_they_say(words):
    points = [
        *(rate_point("postlist", {"postlist": at}, 1e6, warnings=["a short window"]) for at in (1, 2)),
        *(unmeasured("postlist", {"postlist": at}) for at in (4, 8, 16)),
        unmeasured("postlist", {"postlist": 32}, "failed") | {"reason": "wrong data"},
    ]
    page = words(a=result(points, warnings=["the governor is powersave"]))
    assert [(row["Warning"], row["Points"]) for row in page.part("warnings").rows] == [
        ("the governor is powersave", ""),
        ("a short window", "2"),
    ]
    assert page.part("failed").rows == [
        {"Reason": "wrong data", "Points": "1", "Where": "postlist/postlist:32"}
    ]
    (skipped,) = page.part("skipped").rows
    assert skipped["Reason"] == "the transport does not allow it"
    assert all(f"postlist/postlist:{at}" in skipped["Where"] for at in (4, 8, 16))
    assert banners(page) == ["1 point failed in a. Details"]


@pytest.mark.parametrize(
    ("kind", "path", "expected"),
    [
        ("hardware", "wire", []),
        (
            "hardware",
            "loopback",
            ["Loopback, not the wire. Such figures leave out the cable and the switch."],
        ),
        ("simulated", "wire", ["SIMULATED NIC, not hardware. Such figures say nothing about a real NIC."]),
    ],
)
def test_the_top_says_when_it_is_not_a_nic_on_a_wire(words, kind, path, expected):
    assert (
        banners(words(a=result([rate_point("postlist", {"postlist": 1}, 1e6, path=path)], kind))) == expected
    )


def test_a_result_from_soft_roce_is_labelled(report):
    page = report(a=json.loads((ROOT / "results/examples/soft-roce-latency.json").read_text()))
    assert banners(page)[0].startswith("SOFTWARE RDMA device, not hardware. Loopback, not the wire.")
    assert {"": "Driver", "Ranks 0, 1": "rdma_rxe"} in page.part("set-up").rows
    assert page.part("figure-latency-tail")


@pytest.mark.parametrize(
    ("document", "message", "sections"),
    [
        (result([]), "a has no points.", ["set-up"]),
        (result([], hosts=[]), "a has no points.", ["set-up"]),
        (result([], "simulated"), "SIMULATED NIC", ["set-up"]),
        (
            result([unmeasured("latency", {"size": 8})]),
            "Nothing was measured in a.",
            ["summary", "set-up", "skipped"],
        ),
        (
            batching(RATES, complete=False, stopped="interrupted"),
            "a is a partial result. It stopped early: interrupted.",
            ["summary", "figures", "tables", "set-up"],
        ),
    ],
)
def test_an_empty_or_partial_result_gives_what_it_can_and_a_message(
    report, capsys, document, message, sections
):
    page = report(a=document)
    assert banners(page)[0].startswith(message)
    assert message in capsys.readouterr().err
    assert [one.attributes["id"] for one in page.all("section")] == ["hardware"] * bool(
        document["hosts"]
    ) + sections


def test_a_ready_comparison_gives_the_verdict_and_every_row(words):
    rows = [
        change("postlist/postlist:4", -0.2, "regressed"),
        {"point": "postlist/postlist:2", "metric": None, "verdict": "failed", "reason": "wrong data"},
        change("postlist/postlist:1", 0.01),
    ]
    difference = {"what": "mtu", "where": "rank 0", "baseline": "4096", "candidate": "1024", "allowed": False}
    ready = comparison(rows, verdict="regressed", differences=[difference])
    ready["baseline"]["files"], ready["candidate"]["files"] = ["old/a.json"], ["b.json"]
    page = words(a=batching(RATES), b=batching(RATES), c=ready)
    (banner,) = banners(page)
    assert banner.startswith("Verdict: regressed.")
    assert "1 regressed, 1 failed, 1 pass" in banner
    assert [(row["Verdict"], row["Change"], row["Remarks"]) for row in page.part("checks").rows] == [
        ("regressed", "−20.0%", ""),
        ("failed", "", "wrong data"),
        ("pass", "+1.0%", ""),
    ]
    assert page.part("differences").rows[0]["Comparable"] == "no"
    assert [row["Result"] for row in page.part("tables").rows] == ["a", "b"] * 3
    assert (
        "It does not name other.json" in banners(words(a=batching(RATES), other=batching(RATES), c=ready))[1]
    )


def test_a_comparison_alone_makes_a_report(report):
    page = report(c=comparison([change("postlist/postlist:1", 0.01)], device="sim0 (simulated)"))
    assert [one.attributes["id"] for one in page.all("section")] == ["comparison"]
    assert banners(page)[0].startswith("SIMULATED NIC")
    assert page.part("figure-comparison")


def test_without_the_program_it_says_how_to_get_the_verdict(words, monkeypatch, tmp_path):
    monkeypatch.delenv("RDMABENCH_PROGRAM", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    page = words("--limit", "p99 <= 3us", a=batching(RATES), b=batching(RATES))
    assert banners(page)[0].startswith("No verdict. The rdmabench program, which judges, is not on PATH.")
    assert page.all("header")[0].all("code")[0].text == (
        f"rdmabench compare {tmp_path}/a.json {tmp_path}/b.json '--limit=p99 <= 3us' --json comparison.json"
    )
    assert len(page.part("tables").rows) == 6


def test_results_with_no_point_in_common_are_not_compared(words):
    page = words(a=batching(RATES), b=result([latency_point("latency", {"size": 8}, 1000)]))
    assert banners(page) == []
    assert page.part("comparison") is None


def test_three_results_are_not_judged_by_guessing_the_sides(words):
    page = words(a=batching(RATES), b=batching(RATES), c=batching(RATES))
    assert "--baseline FILE... --candidate FILE..." in banners(page)[0]
    assert page.all("h1")[0].text == "a, b and c"


def test_a_huge_chart_is_cut_short_with_a_remark_and_its_table_is_whole(report, monkeypatch, capsys):
    monkeypatch.setattr(pictures, "_MOST_PANELS", 4)
    points = [
        rate_point("unsignaled", axes, 1e6) for axes in sweep(op=map(str, range(20)), signal_every=[1, 2])
    ]
    page = report(a=result([*points, *batching(RATES)["points"]]))
    assert [one.attributes["id"] for one in page.all("figure")] == ["figure-postlist", "figure-unsignaled"]
    remark = "of the 20 panels"
    assert remark in page.all("figcaption")[0].text
    assert remark in capsys.readouterr().err
    assert len(page.part("table-1").rows) == 40


def test_the_same_input_gives_the_same_bytes(tmp_path):
    first = make_report(tmp_path, a=batching(RATES)).read_bytes()
    assert make_report(tmp_path, a=batching(RATES)).read_bytes() == first
