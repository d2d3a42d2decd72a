"""The figure of connection-scaling, and those of sweeps over many transports or their own axes."""

import pytest

from figure_contents import (
    assert_nothing_overlaps_or_is_cut_off,
    curves,
    legend,
    one_line,
    panels,
    values_by_label,
    words,
)
from synthetic_results import default_sweep, rate_point, result, sweep, unmeasured

NAME = "connection-scaling"
TITLES = ["RC", "UD", "XRC", "DC", "SRD"]


def y_labels(figure):
    return [one_line(axes.get_ylabel()) for axes in figure.axes]


@pytest.mark.parametrize("style", ["screen", "paper"])
def test_four_panels_stand_two_by_two_and_a_transport_looks_alike_in_all(draw, style):
    (figure,) = draw("--style", style, a=result(default_sweep(NAME))).values()
    assert y_labels(figure) == [
        "Message rate (Mops/s)",
        "Median latency (µs), half a round trip",
        "QPs",
        "Queue memory",
    ]
    assert legend(figure) == TITLES
    assert {axes.get_xscale() for axes in figure.axes} == {"log"}
    assert figure.axes[-1].get_xlabel() == "Peers per thread"
    assert len({round(axes.get_position().x0, 3) for axes in figure.axes}) == 2
    looks = {
        (line.get_label(), line.get_color(), line.get_marker()) for a in figure.axes for line in curves(a)
    }
    assert [len(set(column)) for column in zip(*looks)] == [len(looks)] * 3 == [5] * 3
    assert "1 MB" in [label.get_text() for label in figure.axes[-1].get_yticklabels()]
    assert_nothing_overlaps_or_is_cut_off(figure)


def test_each_value_comes_from_the_point_that_measured_it(sheets):
    sheet = sheets(a=result(default_sweep(NAME)))[NAME]
    rows = [row for row in sheet.rows() if (row["transport"], row["peers"]) == ("xrc", 64)]
    assert [(row["metric"], row["point"].split("/")[2], row["value"]) for row in rows] == [
        ("ops_per_second", "measure:rate", 2e7 / 1.3),
        ("latency_p50_ns", "measure:latency", 1300),
        ("qp_count", "measure:rate", 8),
        ("queue_memory_bytes", "measure:rate", 36096),
    ]
    table = sheet.table()
    assert table.header[2:] == ["Message rate (Mops/s)", "Median latency (µs)", "QPs", "Queue memory (kB)"]
    assert ["XRC", "64", "15.4 ± 0.8", "1.30 ± 0.07", "8", "36.1 ± 1.9"] in table.rows
    assert "Latency is half a round trip." in table.caption


@pytest.mark.parametrize(
    ("measure", "first", "memory"), [("rate", "Message", 4064), ("latency", "Median", 3064)]
)
def test_one_measure_alone_has_three_panels(draw, measure, first, memory):
    figure = draw("--where", f"measure={measure}", a=result(default_sweep(NAME)))[NAME]
    assert [label.split()[0] for label in y_labels(figure)] == [first, "QPs", "Queue"]
    assert values_by_label(figure.axes[-1])["RC"][0] == memory


def test_two_results_can_be_divided(draw):
    slow, fast = (result(default_sweep(NAME, speed)) for speed in (1, 2))
    figure = draw("--ratio-to", "slow", slow=slow, fast=fast)[f"{NAME}-ratio"]
    assert [values_by_label(axes)["DC"][0] for axes in figure.axes] == pytest.approx([2, 0.5, 1, 1])


@pytest.mark.parametrize("style", ["screen", "paper"])
def test_six_transports_share_a_panel(draw, style):
    plan = sweep(op=["send"], transport=["dc", "rc", "srd", "uc", "ud", "xrc"], size=[64, 1024, 4096])
    figure = draw("--style", style, a=result([rate_point("bandwidth", axes, 1e6) for axes in plan]))[
        "bandwidth"
    ]
    assert legend(figure) == ["RC", "UC", *TITLES[1:]]
    assert_nothing_overlaps_or_is_cut_off(figure)


def test_a_sweep_in_which_only_srd_ran_is_drawn(draw):
    plan = sweep(op=["write", "read"], transport=["rc", "uc", "srd"], size=[64, 4096])
    points = [
        rate_point("bandwidth", axes, 1e6) if axes["transport"] == "srd" else unmeasured("bandwidth", axes)
        for axes in plan
    ]
    figure = draw(a=result(points))["bandwidth"]
    assert list(panels(figure)) == ["WRITE", "READ"]
    assert "SRD" in words(figure)
    assert "8 skipped" in words(figure)


@pytest.mark.parametrize(
    ("axis", "title"), [("targets", "Targets per QP"), ("dc_streams", "Streams per DC initiator")]
)
def test_a_sweep_of_targets_or_streams_starts_at_the_one_that_names_leave_out(draw, axis, title):
    plan = [{"transport": "dc", "size": 64}, *sweep(transport=["dc"], size=[64], **{axis: [2, 4]})]
    points = [rate_point("bandwidth", axes, 1e6) for axes in plan]
    points[0]["params"] |= {axis: 1}
    figure = draw(a=result(points))["bandwidth"]
    assert figure.axes[0].get_xlabel() == title
    assert [list(line.get_xdata()) for line in curves(figure.axes[0])] == [[1, 2, 4]]
