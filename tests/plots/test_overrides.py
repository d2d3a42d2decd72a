"""The flags and keywords that set titles, labels, limits, scales and names."""

import pytest
from matplotlib.figure import Figure

import rdmabench_plots
from figure_contents import assert_nothing_overlaps_or_is_cut_off, legend, one_line, panels, words, x_ticks
from rdmabench_plots import PlotError
from rdmabench_plots.cli import main
from rdmabench_plots.overrides import Limits, parse_limits
from synthetic_clusters import scan
from synthetic_results import latency_point, rate_point, result, sweep, write

AXES = sweep(op=["write", "send"], transport=["rc", "uc"], size=[8, 64, 4096, 65536])
LATENCIES = [latency_point("latency", axes, 1000 + axes["size"] / 8) for axes in AXES]
RATES = [rate_point("postlist", {"postlist": count}, 1e6 * count) for count in (1, 2, 4, 8)]
MEDIANS = ("--y", "latency_p50_ns")


def y_ticks(axes):
    low, high = axes.get_ylim()
    return [axes.yaxis.get_major_formatter()(tick, 0) for tick in axes.get_yticks() if low <= tick <= high]


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("500ns..20us", Limits(500, 20_000, "ns")),
        ("8gb/s..12GB/s", Limits(8e9, 96e9, "bits_per_second")),
        ("0..1MiB/s", Limits(0, 8 * 2**20, "bits_per_second")),
        ("64..4K", Limits(64, 4096, "")),
        ("64..4KiB", Limits(64, 4096, "bytes")),
        ("0..100Gb/s", Limits(0, 1e11, "bits_per_second")),
        ("..50Mops", Limits(None, 5e7, "ops_per_second")),
        ("50%,", Limits(0.5, None, "")),
    ],
)
def test_limits_are_read_in_base_units(text, limits):
    assert parse_limits(text) == limits


def test_limits_apply_to_the_axes_that_have_their_unit(draw):
    figures = draw("--ylim", "500ns..20us", "--xlim", "32..8KiB", a=result(LATENCIES + RATES))
    for axes in figures["latency"].axes:
        assert (axes.get_ylim(), axes.get_xlim()) == ((500, 20_000), (32, 8192))
        assert list(x_ticks(axes)) == ["64 B", "4 KiB"]
    assert figures["postlist"].axes[0].get_ylim() == draw(a=result(RATES))["postlist"].axes[0].get_ylim()


def test_the_unit_moves_between_ticks_and_label_with_the_scale(draw):
    (figure,) = draw(*MEDIANS, "--yscale", "linear", "--xscale", "linear", a=result(LATENCIES)).values()
    axes = figure.axes[0]
    assert (axes.get_xscale(), axes.get_yscale(), axes.get_ylim()[0]) == ("linear", "linear", 0)
    assert one_line(axes.get_ylabel()) == "Median latency (µs), half a round trip"
    assert y_ticks(axes) == ["0", "2.5", "5", "7.5", "10"]
    assert_nothing_overlaps_or_is_cut_off(figure)
    (axes,) = draw("--yscale", "log", a=result(RATES))["postlist"].axes
    assert (axes.get_yscale(), axes.get_ylabel()) == ("log", "Message rate") and "2 Mops/s" in y_ticks(axes)


@pytest.mark.parametrize(
    ("given", "label", "top"), [("Rate", "Rate (Mops/s)", "8"), ("Rate [kops/s]", "Rate [kops/s]", "8,000")]
)
def test_a_label_never_contradicts_its_ticks(draw, given, label, top):
    (axes,) = draw("--ylabel", given, "--xlabel", "Batch", a=result(RATES))["postlist"].axes
    assert (axes.get_xlabel(), axes.get_ylabel(), y_ticks(axes)[-1]) == ("Batch", label, top)


def test_a_label_in_bytes_converts_the_ticks_and_spares_other_metrics(draw):
    flags = ("--y", "bits_per_second,ops_per_second", "--ylabel", "Speed (GB/s)", "--ylim", "0..8Gb/s")
    every = [axes for figure in draw(*flags, a=result(RATES)).values() for axes in figure.axes]
    assert [one_line(axes.get_ylabel()) for axes in every] == ["Speed (GB/s)", "Message rate (Mops/s)"]
    assert y_ticks(every[0])[-1] == "1"


def test_bars_keep_their_values_on_another_scale(draw):
    (figure,) = draw("--kind", "bar", "--yscale", "log", a=result(RATES)).values()
    (axes,) = figure.axes
    assert [bar.get_y() + bar.get_height() for bar in axes.patches] == pytest.approx([1e6, 2e6, 4e6, 8e6])
    assert {bar.get_y() for bar in axes.patches} == {axes.get_ylim()[0]}


def test_series_and_panels_are_renamed_by_whole_names(draw):
    flags = ("--rename", "rc=Reliable", "--rename", "a=Old NIC", "--rename", "WRITE=RDMA Write")
    (figure,) = draw(*MEDIANS, *flags, a=result(LATENCIES), aa=result(LATENCIES)).values()
    assert legend(figure) == ["Old NIC: Reliable", "aa: Reliable", "Old NIC: UC", "aa: UC"]
    assert list(panels(figure)) == ["RDMA Write", "SEND"]


@pytest.mark.parametrize("style", ["screen", "paper"])
@pytest.mark.parametrize(
    ("kind", "mark"), [("simulated", "SIMULATED NIC"), ("software", "SOFTWARE RDMA device")]
)
def test_without_a_footer_only_the_title_and_the_warning_remain(draw, style, kind, mark):
    figure = draw("--style", style, "--no-footer", "--title", "Mine", a=result(RATES, kind))["postlist"]
    assert sorted(text.get_text() for text in figure.texts) == ["Mine", f"{mark}, not hardware."]


def test_a_scans_ranking_takes_them_too(draw):
    flags = ("--xlim", "0..120Gb/s", "--title", "Rack 7", "--where", "measure=rate")
    figure = draw(*flags, a=scan(4))["fleet-bandwidth-ranking"]
    assert figure.axes[0].get_xlim() == (0, 1.2e11) and "Rack 7" in words(figure)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ylim 0..5", "ylim suits no figure"),
        ("--ylim 5us..1us", "from a lower to a higher value"),
        ("--ylim 0..5us --yscale log", "cannot start at 0"),
        ("--rename UD=Datagram", "The names are RC, SEND, UC, WRITE."),
        ("--ylabel Speed(Gb/s)", "ylabel suits no figure"),
        ("--kind bar --xscale log", "xscale suits no figure"),
    ],
)
def test_what_cannot_be_met_is_refused_before_a_file_is_written(tmp_path, capsys, flags, cause):
    path = write(tmp_path / "a.json", result(LATENCIES))
    assert main([str(path), "-o", str(tmp_path / "out"), *MEDIANS, *flags.split()]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_log_scale_does_not_hide_a_zero(draw):
    with pytest.raises(PlotError, match="has a value of 0"):
        draw("--yscale", "log", a=result([*RATES, rate_point("postlist", {"postlist": 16}, 0)]))


def test_the_package_takes_the_same_and_keeps_the_warning(tmp_path):
    results = rdmabench_plots.load(write(tmp_path / "a.json", result(LATENCIES, "simulated"))).where(
        op="write"
    )
    axes = Figure().add_subplot()
    wishes = {"title": "Mine", "xlabel": "Bytes", "ylabel": "RTT (ns)", "rename": {"RC": "Reliable"}}
    results.draw(axes, **wishes, ylim=(0, 12_000), xlim="..4K", footer=False)
    assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == ("Mine", "Bytes", "RTT (ns)")
    assert (axes.get_ylim(), axes.get_xlim()[1], y_ticks(axes)[-1]) == ((0, 12_000), 4096, "10,000")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["Reliable", "UC"]
    assert [text.get_text() for text in axes.texts] == ["SIMULATED NIC, not hardware."]
    with pytest.raises(PlotError, match="no series or panel is called 'UD'"):
        results.draw(Figure().add_subplot(), rename={"UD": "Datagram"})
