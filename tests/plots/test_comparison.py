"""The figure of a comparison."""

import json

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off, curves, one_line, words
from rdmabench_plots.cli import main
from synthetic_results import change, comparison, write

NO_NUMBERS = dict.fromkeys(("candidate", "change", "low", "high"))
ROWS = [
    change("latency/op:read/size:8", 0, "failed", None, reason="timed out", **NO_NUMBERS),
    change("latency/op:read/size:4096", 0.2, "regressed", "latency_p50_ns"),
    change("postlist/op:read/size:64", -0.1, "regressed"),
    change("postlist/op:read/size:8", 0.01, low=None, high=None),
]


def row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_each_row_has_its_change_its_interval_and_the_side_that_is_worse(draw):
    figure = draw(a=comparison(ROWS))["comparison"]
    (axes,) = figure.axes
    assert row_names(figure) == [
        "latency, 8 B",
        "latency, 4 KiB, median latency",
        "postlist, 64 B, message rate",
        "postlist, 8 B, message rate",
    ]
    assert axes.yaxis_inverted()
    marks = {line.get_label(): line.get_xydata().tolist() for line in curves(axes)}
    assert marks == {"regressed": [[0.2, 1], [-0.1, 2]], "pass": [[0.01, 3]]}
    zones, intervals, _ = axes.collections
    assert [bar[:, 0].tolist() for bar in intervals.get_segments()] == [
        [row["low"], row["high"]] for row in ROWS[1:3]
    ]
    latency, rate, _ = (zone.get_extents() for zone in zones.get_paths())
    assert (latency.x0, rate.x1) == (0.05, -0.05)
    assert [text.get_text() for text in axes.texts][:2] == ["failed: timed out", "+20.0%   1 ms → 1.2 ms"]
    assert "after against before: regressed" in words(figure)
    assert "Every row: READ." in words(figure)
    assert_nothing_overlaps_or_is_cut_off(figure)


def test_a_row_of_one_flow_names_it(draw):
    rows = [change("permutation/size:8", -0.3, "regressed", flow=f"rank {rank} to rank 0") for rank in (1, 2)]
    assert row_names(draw(a=comparison(rows))["comparison"]) == ["rank 1 to rank 0", "rank 2 to rank 0"]


def test_it_names_the_devices_and_says_what_is_not_hardware_or_the_wire(draw):
    document = comparison(ROWS, "rxe0 (software)", notes=["Loopback figures say nothing about a wire."])
    text = words(draw(a=document)["comparison"])
    assert "SOFTWARE RDMA device, not hardware. Loopback, not the wire." in text
    assert "Candidate, after: rxe0 (software)" in text


def many(count):
    return comparison(
        [change(f"latency/size:{n}", 0.5 - n / count, metric="latency_p50_ns") for n in range(count)]
    )


def test_two_hundred_rows_are_all_named_and_none_touches_the_next(draw):
    *pages, overview = draw(a=many(200)).values()
    assert [name for page in pages for name in row_names(page)] == [f"{n} B" for n in range(200)]
    assert_nothing_overlaps_or_is_cut_off(pages[0])
    assert_nothing_overlaps_or_is_cut_off(overview)


def test_ten_thousand_rows_give_few_pages_and_an_overview_of_all(sheets):
    drawn = sheets(a=many(10000))
    assert len(drawn) == 7
    overview = drawn["comparison-overview"]
    assert len(overview.rows()) == 10000
    (line,) = curves(overview.figure.axes[0])
    assert len(line.get_ydata()) == 10000
    assert line.get_ydata()[0] == -0.5, "a rise in latency is the worst change"


@pytest.mark.parametrize(
    ("document", "flags", "message"),
    [
        (comparison([], verdict="invalid"), [], "no rows, and its verdict is invalid"),
        (comparison([{"point": "x"}]), [], "'verdict' is missing"),
        (comparison([change("x", 0, low="wide")]), [], "is damaged"),
        (comparison(ROWS, format_version=2), [], "Update rdmabench"),
        (comparison(ROWS), ["--x", "size"], "takes no --kind, --x"),
    ],
)
def test_a_comparison_that_cannot_be_drawn_says_why(tmp_path, capsys, document, flags, message):
    assert main([str(write(tmp_path / "a.json", document)), "-o", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err


def test_an_input_is_never_overwritten(tmp_path, capsys):
    path = write(tmp_path / "comparison.csv", comparison(ROWS))
    assert main([str(path), "-o", str(tmp_path)]) == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert json.loads(path.read_text()) == comparison(ROWS)


def test_a_narrow_page_wraps_the_names_and_loses_none_of_them(draw):
    rows = [
        change(f"postlist/op:{op}/size:{n}/postlist:{n}/depth:{n}", 0)
        for n, op in enumerate(["read", "send"])
    ]
    figure = draw("--style", "paper", "--width", "2.5in", a=comparison(rows))["comparison"]
    assert "\n" in row_names(figure)[1]
    assert one_line(row_names(figure)[1]) == "SEND, 1 B, postlist 1, depth 1"
    assert_nothing_overlaps_or_is_cut_off(figure)
