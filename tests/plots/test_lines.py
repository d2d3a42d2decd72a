"""Which points make which lines, and on what axes."""

import pytest

from figure_contents import curves, error_bars, legend, panels, values_by_label, words, x_ticks
from synthetic_results import default_sweep, estimate, latency_point, measured, rate_point, result, sweep


def rates(benchmark, **axes):
    """Each point's rate is its place in the sweep, from 1."""
    return [rate_point(benchmark, point, rate) for rate, point in enumerate(sweep(**axes), start=1)]


def test_a_line_holds_the_values_in_order_of_x_with_their_intervals(draw):
    intervals = {16: (30, 25, 31), 1: (10, 9, 12), 4: (20, None, None)}
    points = [
        measured("postlist", {"postlist": n}, {"ops_per_second": {"value": value, "low": low, "high": high}})
        for n, (value, low, high) in intervals.items()
    ]
    (axes,) = draw(a=result(points))["postlist"].axes
    (line,) = curves(axes)
    assert list(line.get_ydata()) == [10, 20, 30]
    assert list(x_ticks(axes)) == ["1", "4", "16"]
    assert list(x_ticks(axes).values()) == list(line.get_xdata())
    assert error_bars(axes) == [(9, 12), (25, 31)]


def test_every_other_varying_axis_makes_a_series_or_a_panel(draw):
    figure = draw(a=result(rates("postlist", op=["write", "send"], qps=[1, 2], postlist=[1, 2])))["postlist"]
    assert {title: values_by_label(axes) for title, axes in panels(figure).items()} == {
        "WRITE": {"QPs 1": [1, 2], "QPs 2": [3, 4]},
        "SEND": {"QPs 1": [5, 6], "QPs 2": [7, 8]},
    }


def test_a_value_in_force_that_was_not_asked_for_does_not_split_a_line(draw):
    points = rates("postlist", postlist=[1, 2, 4])
    for point in points:
        point["params"]["signal_every"] = 16 * point["axes"]["postlist"]
    (axes,) = draw(a=result(points))["postlist"].axes
    assert [list(line.get_ydata()) for line in curves(axes)] == [[1, 2, 3]]


def test_a_point_that_lacks_the_x_axis_lies_at_its_default(draw):
    points = [rate_point("bandwidth", {"size": 64, "depth": depth}, depth) for depth in (32, 256)]
    points.append(rate_point("bandwidth", {"size": 64}, 128, params={"size": 64, "depth": 128}))
    (axes,) = draw(a=result(points))["bandwidth-rate"].axes
    assert axes.get_xlabel() == "Requests in flight"
    assert list(x_ticks(axes)) == ["32", "128", "256"]
    assert list(curves(axes)[0].get_ydata()) == [32, 128, 256]


def test_points_at_a_default_stay_apart_from_those_that_asked_for_the_same_value(draw):
    points = rates("postlist", postlist=[1, 2], inline=[64])
    points += [rate_point("postlist", {"postlist": n}, 10 * n, params={"inline": 64}) for n in (1, 2)]
    (axes,) = draw(a=result(points))["postlist"].axes
    assert values_by_label(axes) == {"inline 64 B": [1, 2], "inline default": [10, 20]}


def test_a_word_on_the_x_axis_is_not_joined_to_the_numbers(draw):
    (axes,) = draw(a=result(rates("bandwidth", size=[8], inline=[0, 64, "max"])))["bandwidth-rate"].axes
    numbers, word = curves(axes)
    assert list(numbers.get_ydata()) == [1, 2]
    assert (list(word.get_xdata()), list(word.get_ydata())) == ([x_ticks(axes)["max"]], [3])


def test_size_zero_has_a_place_left_of_a_doubling_sweep(draw):
    (axes,) = draw(a=result(rates("bandwidth", size=[0, 64, 512, 4096])))["bandwidth"].axes
    ticks = x_ticks(axes)
    assert list(ticks) == ["0 B", "64 B", "512 B", "4 KiB"]
    assert axes.get_xlim()[0] < ticks["0 B"] < ticks["64 B"]
    _, small, middle, large = axes.xaxis.get_transform().transform(list(ticks.values()))
    assert middle - small == pytest.approx(large - middle)
    assert list(curves(axes)[0].get_xdata()) == list(ticks.values())


def test_panels_share_a_y_axis_unless_their_sizes_differ(draw):
    figures = draw(a=result(default_sweep("postlist") + default_sweep("numa-loopback")))
    write, send = figures["postlist"].axes
    small, large = figures["numa-loopback"].axes
    assert write.get_ylim() == send.get_ylim()
    assert large.get_ylim()[1] < small.get_ylim()[1] / 4


def test_a_single_point_gives_a_figure(draw):
    figure = draw(a=result(rates("unsignaled", op=["write"], size=[32], signal_every=[8])))["unsignaled"]
    (line,) = curves(figure.axes[0])
    assert (list(line.get_ydata()), line.get_marker()) == ([1], "o")
    assert "WRITE, 32 B" in words(figure)


def test_files_overlay_under_their_labels_and_look_different(draw):
    points = rates("postlist", transport=["rc", "uc"], postlist=[1, 2])
    figure = draw(before=result(points), after=result(points, label="new firmware"))["postlist"]
    assert legend(figure) == ["before: RC", "new firmware: RC", "before: UC", "new firmware: UC"]
    assert len({(line.get_color(), line.get_linestyle()) for line in curves(figure.axes[0])}) == 4


def test_a_crowded_sweep_spreads_over_pages_and_loses_no_point(draw):
    points = rates("postlist", qps=range(1, 14), threads=range(1, 15), postlist=[1, 2])
    figures = draw(a=result(points))
    assert list(figures) == ["postlist", "postlist-2"]
    lines = [line for figure in figures.values() for axes in figure.axes for line in curves(axes)]
    assert sorted(list(line.get_ydata()) for line in lines) == [[n, n + 1] for n in range(1, len(points), 2)]


def test_inline_figures_separate_rate_from_latency_and_mark_each_transports_limit(draw):
    figures = draw(a=result(default_sweep("inline")))
    for name, title in (("inline-rate", "Message rate"), ("inline-latency", "Median latency")):
        for panel, limit in (("SEND, RC", 220), ("SEND, UD", 188)):
            axes = panels(figures[name])[panel]
            assert axes.get_ylabel().startswith(title)
            assert [line.get_xdata()[0] for line in axes.lines if "limit" in line.get_label()] == [limit]
            assert [list(line.get_xdata()) for line in curves(axes)] == [list(range(4, 280, 16))] * 2
        assert "UD inline limit, 188 B" in legend(figures[name])
        assert "Points left out: 36 skipped." in words(figures[name])


def test_latency_says_whether_it_is_half_a_round_trip(draw):
    points = [latency_point("latency", axes, 900) for axes in sweep(op=["write", "read"], size=[8, 64])]
    figures = draw(a=result(points))
    for op, kind in (("WRITE", "half a round trip"), ("READ", "whole round trip")):
        assert panels(figures["latency"])[op].get_ylabel().endswith(kind)
        assert panels(figures["latency-cdf"])[op].get_xlabel().endswith(kind)


def test_the_legend_tells_kinds_of_latency_apart_when_they_share_a_panel(draw):
    points = [
        latency_point("latency", {"size": 8, "mode": mode}, 900, latency_kind=kind)
        for mode, kind in (("a", "round_trip"), ("b", "half_round_trip"))
    ]
    assert legend(draw(a=result(points))["latency"]) == [
        "mode a (whole round trip)",
        "mode b (half a round trip)",
    ]


@pytest.mark.parametrize("metric", ["ops_per_second", "registration_ns"])
def test_an_unknown_benchmark_is_drawn_against_the_axis_that_varies(draw, metric):
    points = [measured("novel", {"size": 8, "regions": n}, {metric: estimate(n)}) for n in (1, 2, 3)]
    (figure,) = draw(a=result(points)).values()
    assert figure.axes[0].get_xlabel() == "Memory regions"
    assert list(curves(figure.axes[0])[0].get_ydata()) == [1, 2, 3]
