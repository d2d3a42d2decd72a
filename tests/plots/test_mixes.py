"""The figures of mixed workloads, sequences and lock steps."""

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off
from rdmabench_plots.metrics import find_metric
from synthetic_results import default_sweep, estimate, measured, result


def mix(classes, **axes):
    """`classes` has each one's rate and median latency."""
    amounts = {"ops_per_second": sum(rate for rate, _ in classes.values()), "latency_p50_ns": 5000}
    for number, (rate, median) in enumerate(classes.values(), start=1):
        amounts |= {f"class{number}_ops_per_second": rate, f"class{number}_latency_p50_ns": median}
    metrics = {name: estimate(amount) for name, amount in amounts.items()}
    point = measured("mix", {"mix": "reads and writes"} | axes, metrics)
    point["params"] |= {f"class{number}": name for number, name in enumerate(classes, start=1)}
    return point


def bars_of(axes):
    names = [label.get_text() for label in axes.get_xticklabels()]
    heights = {round(bar.get_x() + bar.get_width() / 2): bar.get_height() for bar in axes.patches}
    return [(names[place], height) for place, height in sorted(heights.items())]


def test_a_metric_of_a_class_is_like_that_of_the_whole():
    metric = find_metric("class12_latency_p99_ns")
    assert (metric.unit, metric.better, metric.title) == ("ns", "lower", "p99 latency of class 12")
    assert find_metric("class1_of_a_later_release") is None


def test_each_class_is_a_bar_in_the_order_of_its_size(draw):
    classes = {"write over 256 B up to 1 KiB": (1e6, 7000), "write up to 256 B": (3e6, 2000)}
    figures = draw(a=result([mix(classes)]))
    assert list(figures) == ["mix", "mix-latency"]
    assert bars_of(figures["mix"].axes[0]) == [("all", 4e6), ("write ≤ 256 B", 3e6), ("write ≤ 1 KiB", 1e6)]
    assert [height for _, height in bars_of(figures["mix-latency"].axes[0])] == [5000, 2000, 7000]


def test_an_open_loop_has_each_class_against_the_offered_rate(draw):
    points = [
        mix({"read 64 B": (0.9 * rate, rate / 500), "write 64 KiB": (0.1 * rate, rate / 100)}, rate=rate)
        for rate in (1_000_000, 2_000_000)
    ]
    axes = draw(a=result(points))["mix-latency"].axes[0]
    lines = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert axes.get_xlabel() == "Offered rate"
    assert lines["read 64 B"] == [[1e6, 2000], [2e6, 4000]]
    assert lines["write 64 KiB"] == [[1e6, 10_000], [2e6, 20_000]]


@pytest.mark.parametrize("windows", [[1], [1, 2]])
def test_the_legend_or_the_panels_name_each_sequence(sheets, windows):
    times = {"write 4K": 2000, "write 4K, send 0 fence": 4000}
    points = [
        measured("sequence", {"sequence": text, "window": window}, {"latency_p50_ns": estimate(time)})
        for text, time in times.items()
        for window in windows
    ]
    sheet = sheets(a=result(points))["sequence-latency"]
    legend = [text.get_text() for legend in sheet.figure.legends for text in legend.get_texts()]
    assert set(times) <= {*legend, *(axes.get_title() for axes in sheet.figure.axes)}
    assert {(row["sequence"], row["value"]) for row in sheet.rows()} == set(times.items())


def test_a_lock_step_shows_how_often_each_rank_was_the_slowest(draw):
    figures = draw(a=result(default_sweep("all-to-all-steps")[:1]))
    assert bars_of(figures["all-to-all-steps-slowest"].axes[0]) == [("0", 0.2), ("1", 0.5), ("2", 0.3)]
    assert len(figures) == 4
    for figure in figures.values():
        assert_nothing_overlaps_or_is_cut_off(figure)
