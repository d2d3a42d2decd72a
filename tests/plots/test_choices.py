"""--kind, --x, --y, --series, --facet, --where and --ratio-to."""

import math

import pytest

from figure_contents import (
    cell_texts,
    curves,
    error_bars,
    legend,
    one_line,
    panels,
    values_by_label,
    words,
    x_ticks,
)
from rdmabench_plots import PlotError, figures, load
from rdmabench_plots.cli import main
from synthetic_results import default_sweep, estimate, latency_point, rate_point, result, sweep, write


def rates(benchmark="postlist", scale=1, **axes):
    """Each point's rate is its place in the sweep, from 1."""
    return [rate_point(benchmark, point, scale * rate) for rate, point in enumerate(sweep(**axes), start=1)]


CUBE = result(rates(op=["write", "send"], size=[64, 4096], postlist=[1, 2]))


def only(figures_by_name):
    (figure,) = figures_by_name.values()
    return figure


def test_any_axis_can_be_x_series_or_facet(draw):
    drawn = draw("--x", "size", "--y", "ops_per_second", "--series", "op", "--facet", "postlist", a=CUBE)
    assert {
        title: values_by_label(axes)
        for title, axes in panels(drawn["postlist-ops-per-second-by-size"]).items()
    } == {
        "postlist 1": {"WRITE": [1, 3], "SEND": [5, 7]},
        "postlist 2": {"WRITE": [2, 4], "SEND": [6, 8]},
    }


def test_what_is_left_out_follows_the_benchmarks_own_figure(draw):
    figure = only(draw("--y", "bits_per_second", a=CUBE))
    assert list(panels(figure)) == ["WRITE", "SEND"]
    assert values_by_label(figure.axes[0])["64 B"] == [512, 1024]


@pytest.mark.parametrize("kind", ["line", "bar"])
def test_a_line_that_would_mix_unlike_points_is_refused_by_the_axis_that_differs(draw, kind):
    with pytest.raises(PlotError, match=r"differ in postlist \(1, 2\)\. .*--where postlist=1"):
        draw("--kind", kind, "--x", "size", "--series", "op", a=CUBE)


def test_the_remedy_that_the_refusal_gives_works(draw):
    figure = only(draw("--x", "size", "--series", "op", "--where", "postlist=1", a=CUBE))
    assert values_by_label(figure.axes[0]) == {"WRITE": [1, 3], "SEND": [5, 7]}


def test_an_axis_that_only_some_points_name_is_not_mixed_either(draw):
    points = [rate_point("postlist", {"op": "write", "postlist": 1}, 1, params={"mtu": 4096})]
    points.append(rate_point("postlist", {"op": "write", "postlist": 2, "mtu": 1024}, 2))
    with pytest.raises(PlotError, match=r"differ in mtu \(1024, 4096\)"):
        draw("--x", "postlist", "--series", "op", a=result(points))


def test_an_axis_that_differs_between_lines_is_named_in_the_legend(draw):
    points = rates(op=["write"], size=[32], postlist=[1, 2]) + rates(op=["read"], size=[64], postlist=[1, 2])
    assert legend(only(draw("--series", "op", a=result(points)))) == ["WRITE, 32 B", "READ, 64 B"]


def test_a_value_in_force_can_be_an_axis(draw):
    points = [rate_point("postlist", {"postlist": n}, n, params={"signal_every": 4 * n}) for n in (1, 2)]
    figure = only(draw("--kind", "bar", "--x", "signal-every", a=result(points)))
    assert list(x_ticks(figure.axes[0])) == ["4", "8"]


def test_benchmarks_share_a_figure_only_if_that_is_asked_for(draw):
    document = result(rates(size=[8, 64]) + rates("bandwidth", 10, size=[8, 64]))
    flags = ("--x", "size", "--y", "ops_per_second")
    assert len(draw(*flags, a=document)) == 2
    figure = only(draw(*flags, "--series", "benchmark", a=document))
    assert values_by_label(figure.axes[0]) == {"bandwidth": [10, 20], "postlist": [1, 2]}


def test_metrics_share_a_panel_only_if_they_share_a_unit(draw):
    points = [point for point in default_sweep("sequencer") if point["axes"]["design"] == "herd"]
    figure = only(draw("--y", "latency_p50_ns,latency_p99_ns,ops_per_second", a=result(points)))
    assert [len(curves(axes)) for axes in figure.axes] == [2, 1]
    assert legend(figure) == ["median", "p99"]
    assert figure.axes[1].get_ylabel() == "Message rate (Mops/s)"


def test_a_metric_can_be_x(draw):
    points = default_sweep("sequencer")[:4]
    (axes,) = only(draw("--x", "ops_per_second", "--y", "latency_p50_ns", a=result(points))).axes
    assert list(curves(axes)[0].get_xdata()) == [
        point["metrics"]["ops_per_second"]["value"] for point in points
    ]


def test_bars_start_at_zero_and_have_their_intervals(draw):
    (axes,) = only(draw("--kind", "bar", "--x", "op", a=result(rates(scale=100, op=["write", "send"])))).axes
    assert [(bar.get_y(), bar.get_height()) for bar in axes.patches] == [(0, 100), (0, 200)]
    assert error_bars(axes) == [(95, 105), (190, 210)]
    assert list(x_ticks(axes)) == ["WRITE", "SEND"]


def test_bars_of_unlike_latencies_say_which_is_which(draw):
    points = [latency_point("latency", {"op": op}, 900) for op in ("write", "read")]
    text = words(only(draw("--style", "paper", "--kind", "bar", "--x", "op", a=result(points))))
    assert "half a round trip for WRITE and a whole round trip for READ" in text


def test_a_heat_map_takes_its_rows_from_series_and_makes_a_map_for_each_other_value(draw):
    maps = panels(only(draw("--kind", "heatmap", "--x", "postlist", "--series", "size", a=CUBE)))
    assert list(maps) == ["WRITE", "SEND"]
    assert cell_texts(maps["SEND"])["2", "64 B"] == "6 ops/s\n±5.0%"
    assert cell_texts(maps["SEND"])["1", "4 KiB"] == "7 ops/s\n±5.0%"


def timed(**fields):
    repetitions = [
        {"operations": 1, "seconds": 1, "metrics": {"ops_per_second": rate}} for rate in (5, None, 7)
    ]
    return result([rate_point("postlist", {"postlist": 1}, 6, repetitions=repetitions, **fields)])


def test_a_time_series_is_of_the_repetitions(draw):
    (axes,) = only(draw("--kind", "time", a=timed())).axes
    assert curves(axes)[0].get_xydata().tolist() == [[1, 5], [3, 7]]
    assert axes.get_xlabel() == "Repetition"


def test_a_time_series_is_of_the_intervals_where_there_are_some(draw):
    intervals = [
        {"start_seconds": 2.0 * n, "seconds": 2.0, "metrics": {"ops_per_second": n}} for n in range(300)
    ]
    (axes,) = only(draw("--kind", "time", a=timed(intervals=intervals))).axes
    assert curves(axes)[0].get_xydata().tolist() == [[2 * n + 1, n] for n in range(300)]
    assert x_ticks(axes)["200 s"] == 200


def test_a_ratio_divides_like_by_like_and_names_both_devices(draw):
    before = result(rates(scale=10, postlist=[1, 2]), "simulated", label="old")
    after = result([rate_point("postlist", {"postlist": n}, rate) for n, rate in ((4, 99), (2, 10), (1, 20))])
    figure = draw("--ratio-to", "old", before=before, after=after)["postlist-ratio"]
    (axes,) = figure.axes
    assert curves(axes)[0].get_xydata().tolist() == [[1, 2], [2, 0.5]]
    margin = math.hypot(0.05, 0.05)
    assert error_bars(axes)[0] == pytest.approx((2 * (1 - margin), 2 * (1 + margin)))
    assert one_line(axes.get_ylabel()) == "Message rate, after ÷ old"
    assert "SIMULATED NIC, not hardware (old)" in words(figure)
    assert "for want of a match in old: 1" in words(figure)


def test_a_ratio_to_nothing_or_without_an_interval_is_not_made_up(sheets, tmp_path):
    before = rates(postlist=[1, 2])
    before[0]["metrics"]["ops_per_second"] = estimate(0)
    before[1]["metrics"]["ops_per_second"] = {"value": 4}
    drawn = sheets("--ratio-to", str(tmp_path / "a.json"), a=result(before), b=result(rates(postlist=[1, 2])))
    assert [(row["value"], row["low"], row["ratio_to"]) for row in drawn["postlist-ratio"].rows()] == [
        (0.5, None, "a")
    ]


def test_many_series_of_several_files_get_a_short_legend(draw):
    points = rates(qps=[1, 2, 3, 4], postlist=[1, 2])
    figure = draw(a=result(points), b=result(points))["postlist"]
    assert legend(figure) == ["QPs 1", "QPs 2", "QPs 3", "QPs 4", "a", "b"]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("op=write", [1, 2, 3, 4]),
        ("op:SEND,size=4K", [7, 8]),
        ("op!=write,read", [5, 6, 7, 8]),
        ("size < 4 KiB, postlist>=2", [2, 6]),
        ("size=64B,8,postlist==1", [1, 5]),
        ("benchmark=postlist,label=a,op=send,size>64", [7, 8]),
    ],
)
def test_conditions_pick_points(tmp_path, condition, kept):
    rows = load(write(tmp_path / "a.json", CUBE)).where(condition).rows()
    assert [row["value"] for row in rows if row["metric"] == "ops_per_second"] == kept


@pytest.mark.parametrize(
    "condition", ["rate=2M", "rate>1.5Mops", "compute-ns=10us", "inline=max", "inline=220", "srq=true"]
)
def test_conditions_know_units_and_values_in_force(tmp_path, condition):
    wanted = rate_point(
        "x", {"rate": 2000000, "compute_ns": 10000, "inline": "max"}, 1, params={"inline": 220, "srq": True}
    )
    other = rate_point("x", {"rate": 1000000, "compute_ns": 10, "inline": 0}, 2, params={"srq": False})
    rows = load(write(tmp_path / "a.json", result([wanted, other]))).where(condition).rows()
    assert {row["point"] for row in rows} == {wanted["name"]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--x sise", "no axis sise. It has op, postlist, size"),
        ("--y rate", "For --y, it has bits_per_second, ops_per_second"),
        ("--x size --series size", "size is given twice"),
        ("--series label", "Files always make series"),
        ("--where size", "is not a condition"),
        ("--where sise=4", "no point has such an axis. Choose from benchmark, label, op"),
        ("--where size=5", "leaves no point. size is 64, 4096"),
        ("--where size<big", "not a number"),
        ("--kind cdf", "no point has a histogram"),
        ("--kind cdf --x size", "Leave out --x"),
        ("--kind time --x size", "--x time or --x repetition"),
        ("--x time", "Use --x repetition"),
        ("--kind heatmap --where op=send,size=64", "needs two axes"),
        ("--kind heatmap --series op,size", "one as --series"),
        ("--kind bar --x ops_per_second", "only lines"),
        ("--ratio-to b", "names none of the results"),
        ("--ratio-to a", "needs a second result"),
        ("--ratio-to a --kind tail", "have no ratio"),
    ],
)
def test_a_choice_that_cannot_be_drawn_writes_nothing_and_says_why(tmp_path, capsys, flags, message):
    assert main([str(write(tmp_path / "a.json", CUBE)), "-o", str(tmp_path / "out"), *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_benchmark_that_a_choice_does_not_suit_gets_a_note(tmp_path, capsys):
    path = write(tmp_path / "a.json", result(rates(postlist=[1]) + rates("unsignaled", signal_every=[1])))
    assert main([str(path), "-o", str(tmp_path), "--x", "postlist"]) == 0
    assert "note: unsignaled has no axis postlist" in capsys.readouterr().err


def test_a_huge_sweep_stops_at_a_number_of_panels_and_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(figures, "MOST_PANELS", 4)
    points = rates(qps=range(1, 8), postlist=[1]) + rates("unsignaled", qps=[1], postlist=[1])
    arguments = [str(write(tmp_path / "a.json", result(points))), "-o", str(tmp_path), "--x", "postlist"]
    arguments += ["--facet", "qps", "--style", "paper", "--width", "one", "--format", "svg"]
    assert main(arguments) == 0
    printed = capsys.readouterr()
    assert printed.out.count(".svg") == 2
    assert "has 3 pages, and only the first 1 were drawn" in printed.err
    assert main([*arguments, "--all-pages"]) == 0
    assert capsys.readouterr().out.count(".svg") == 4


def test_a_long_sweep_of_distributions_is_thinned_unless_it_was_chosen(draw):
    document = result([latency_point("latency", {"size": size}, 900) for size in range(1, 27)])
    figure = draw(a=document)["latency-cdf"]
    assert legend(figure) == ["1 B", "6 B", "11 B", "16 B", "21 B", "26 B"]
    assert "6 of 26 values are drawn" in words(figure)
    assert len(legend(only(draw("--kind", "cdf", "--series", "size", a=document)))) == 26
