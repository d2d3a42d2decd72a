"""A name looks the same in every figure, and a figure's legend and scale suit its data."""

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off, curves, legend, panels, words
from rdmabench_plots.palette import inks_of
from synthetic_results import latency_point, rate_point, result, sweep


def batching(**axes):
    return result([rate_point("postlist", one, 1e6) for one in sweep(**axes, postlist=[1, 2])])


def looks(figure):
    return {line.get_label(): (line.get_color(), line.get_marker()) for line in curves(figure.axes[0])}


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("transport", ["rc", "uc", "ud", "srd"]),
        ("op", ["write", "read", "send", "fetch-add"]),
        ("design", ["herd", "ud-send", "rc-write", "fetch-add"]),
        ("inline", ["off", "max", "auto"]),
        ("device", ["mlx5_0", "mlx5_1", "efa_0"]),
    ],
)
def test_a_value_keeps_its_look_whatever_stands_beside_it(draw, axis, values):
    every, some = (
        looks(*draw("--series", axis, a=batching(**{axis: chosen})).values())
        for chosen in (values, values[-2:])
    )
    assert len(some) == 2 and some.items() <= every.items()
    assert [len(set(column)) for column in zip(*every.values())] == [len(values)] * 2


def test_a_transport_keeps_its_look_alone_beside_other_axes_and_over_two_files(draw):
    ud = looks(draw(a=batching(transport=["rc", "ud"]))["postlist"])["UD"]
    assert (
        looks(
            draw(a=batching(transport=["rc", "ud"], qps=[1]), b=batching(transport=["ud"], qps=[1]))[
                "postlist"
            ]
        )["b: UD"]
        == ud
    )
    assert list(looks(draw(a=batching(transport=["ud"]))["postlist"]).values()) == [ud]
    mixed = looks(draw(a=batching(qps=[1, 2], transport=["rc", "ud"]))["postlist"])
    assert [look for label, look in mixed.items() if "UD" in label] == [ud, ud]


def test_a_file_keeps_its_look_in_any_order(draw):
    one, other = batching(), batching()
    assert looks(draw(old=one, new=other)["postlist"]) == looks(draw(new=other, old=one)["postlist"])


@pytest.mark.parametrize("count", [8, 9, 24])
def test_names_that_the_palette_does_not_know_never_share_a_colour(count):
    inks = inks_of([f"name {number}" for number in range(count)]).values()
    assert len({ink.color for ink in inks}) == len({ink.place for ink in inks}) == count


def test_no_two_of_many_series_differ_in_colour_alone(draw):
    document = batching(transport=["rc", "ud"], qps=[1, 2], depth=[1, 2, 3])
    (figure,) = draw("--series", "transport,qps,depth", a=document).values()
    in_grey = {(one.get_marker(), one.get_fillstyle()) for one in curves(figure.axes[0])}
    assert len(in_grey) == 12 and len(legend(figure)) == 2 + 6


@pytest.mark.parametrize("style", ["screen", "paper"])
def test_a_legend_is_at_most_half_as_tall_as_its_plot(draw, style):
    mixes = [f"{share}% read 64, {100 - share}% write 64K" for share in range(5, 65, 5)]
    (figure,) = draw("--style", style, "--series", "mix", a=batching(mix=mixes)).values()
    assert_nothing_overlaps_or_is_cut_off(figure)
    renderer = figure.canvas.get_renderer()
    assert len(legend(figure)) == len(mixes)
    assert figure.legends[0].get_window_extent(renderer).height <= 0.51 * figure.axes[0].bbox.height


@pytest.mark.parametrize(("sizes", "scale"), [([8, 512, 65536], "log"), ([8, 64, 512], "linear")])
def test_latency_over_a_wide_range_of_sizes_has_a_log_axis(draw, sizes, scale):
    points = [latency_point("latency", {"size": size}, ns) for size, ns in zip(sizes, (1000, 1200, 4000))]
    assert draw(a=result(points))["latency"].axes[0].get_yscale() == scale


def test_incast_and_outcast_of_one_run_stand_side_by_side(draw):
    rates = {"incast": 9e7, "outcast": 6e7}
    points = [rate_point(name, {"size": size}, rate) for name, rate in rates.items() for size in (8, 64)]
    figures = draw(a=result(points))
    assert list(figures) == ["inbound-outbound"] and "one peer" in words(figures["inbound-outbound"])
    drawn = {title: list(curves(axes)[0].get_ydata()) for title, axes in panels(*figures.values()).items()}
    assert drawn == {"inbound": [9e7, 9e7], "outbound": [6e7, 6e7]}
    assert list(draw(a=result(points[:2]), b=result(points[2:]))) == ["incast", "outcast"]
