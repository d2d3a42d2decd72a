"""The figures of the traffic patterns, and of rates given in bits."""

import pytest

from figure_contents import (
    assert_nothing_overlaps_or_is_cut_off,
    cell_texts,
    curves,
    legend,
    one_line,
    values_by_label,
    words,
)
from report_pages import make_report, parse
from synthetic_clusters import PATTERNS, pattern
from synthetic_results import estimate, latency_point, result


@pytest.mark.parametrize("benchmark", PATTERNS)
def test_each_pattern_has_its_own_figures(sheets, benchmark):
    drawn = sheets("--style", "paper", a=pattern(benchmark))
    assert list(drawn) == [benchmark, f"{benchmark}-flows", f"{benchmark}-probe"]
    shares = [row["value"] for row in drawn[f"{benchmark}-flows"].rows()]
    assert sum(shares) == pytest.approx(len(shares)) and max(shares) == pytest.approx(2 * min(shares))
    for sheet in drawn.values():
        assert_nothing_overlaps_or_is_cut_off(sheet.figure)


def test_totals_shares_and_the_probe_have_their_names_and_units(draw):
    figures = draw(a=pattern("incast", sizes=(4096, 65536)))
    total, fairness = figures["incast"].axes
    assert values_by_label(total) == {
        "total": [4096 * 2.5e5, 65536 * 2.5e5],
        "slowest flow": [4096 * 5e4, 65536 * 5e4],
    }
    assert (total.get_ylabel(), fairness.get_ylabel()) == (
        "Payload throughput (Gb/s)",
        "Fairness (Jain's index)",
    )
    (shares,) = figures["incast-flows"].axes
    assert shares.get_xlabel() == "Sending rank"
    assert [bar.get_height() for bar in shares.containers[0]] == pytest.approx([1.2, 1.2, 0.6])
    assert one_line(figures["incast-probe"].axes[0].get_ylabel()) == "Probe latency (µs), round trip"
    assert legend(figures["incast-probe"]) == ["median probe", "p99 probe", "maximum probe"]


def test_all_to_all_is_a_map_of_senders_and_receivers(draw):
    cells = cell_texts(draw(a=pattern("all-to-all", sizes=[4096]))["all-to-all-flows"].axes[0])
    assert len(cells) == 12 and (cells["3", "0"].split()[0], cells["1", "0"].split()[0]) == ("0.667", "1.33")


def test_many_flows_become_a_map_and_very_many_are_shown_by_each_senders_slowest(sheets):
    sheet = sheets(a=pattern("incast", ranks=40))["incast-flows"]
    assert sheet.figure.axes[0].get_ylabel() == "Payload size" and len(sheet.rows()) == 78
    sheet = sheets(a=pattern("all-to-all", ranks=34, sizes=[4096]))["all-to-all-flows"]
    assert len(sheet.rows()) == 34 and all(row["value"] < 0.6 for row in sheet.rows())
    assert "slowest flow" in words(sheet.figure)


def test_shares_are_divided_flow_by_flow(sheets):
    sheet = sheets("--ratio-to", "a", a=pattern("incast"), b=pattern("incast"))["incast-flows-ratio"]
    assert [row["value"] for row in sheet.rows()] == [1] * 6


def test_the_report_names_a_patterns_metrics(tmp_path):
    page = parse(make_report(tmp_path, a=pattern("incast", sizes=[4096])))
    (row,) = page.part("tables").rows
    assert row["Slowest flow"].startswith("205 Mb/s") and row["Median probe latency"].startswith("4.51 µs")
    assert row["Retransmission counts"].startswith("12 ") and row["Fairness (Jain's index)"].startswith(
        "0.926"
    )
    assert "Sending rank" not in page.text and "sender 3" in page.part("figure-incast-flows").text


def test_a_sweep_of_rates_in_bits_is_joined_in_order(draw):
    points = []
    for bits in (20_000_000, 5_000_000, 100_000_000):
        point = latency_point("load-latency", {"rate": f"{bits}bps"}, bits / 1000)
        point["params"]["rate"] = bits // 500
        point["metrics"]["ops_per_second"] = estimate(bits / 500)
        points.append(point)
    for figure in draw(a=result(points)).values():
        (line,) = curves(figure.axes[0])
        assert line.get_linestyle() != "None" and list(line.get_xdata()) == [10_000, 40_000, 200_000]
