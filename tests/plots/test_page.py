"""What is written around the data, and that it covers nothing."""

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off, curves, legend, words
from rdmabench_plots.charts import NATURAL_CHARTS
from rdmabench_plots.wording import amount_text, size_text
from synthetic_clusters import PATTERNS
from synthetic_results import default_sweep, measured, rate_point, result, unmeasured


def one_point(**fields):
    return [rate_point("postlist", {"postlist": 1}, 1e6, **fields)]


OF_TWO_HOSTS = [name for name in NATURAL_CHARTS if name not in (*PATTERNS, "all-to-all-steps")]


@pytest.mark.parametrize("benchmark_name", OF_TWO_HOSTS)
def test_a_default_sweep_gives_all_its_figures_each_naming_its_devices(draw, benchmark_name):
    figures = draw(a=result(default_sweep(benchmark_name)))
    assert list(figures) == [chart.name for chart in NATURAL_CHARTS[benchmark_name]]
    for figure in figures.values():
        assert "nic_0 on alpha → nic_1 on beta, over the wire" in words(figure)
        assert "not hardware" not in words(figure)
        assert_nothing_overlaps_or_is_cut_off(figure)


def test_many_long_labels_make_the_figure_taller(draw):
    documents = {f"file{n}": result(one_point(), "simulated", label="W" * 70 + str(n)) for n in range(10)}
    figure = draw(**documents)["postlist"]
    assert len(legend(figure)) == 10
    assert_nothing_overlaps_or_is_cut_off(figure)


@pytest.mark.parametrize(("kind", "warning"), [("simulated", "SIMULATED NIC"), ("software", "SOFTWARE RDMA")])
def test_a_device_that_is_not_hardware_is_called_out_at_either_end(draw, kind, warning):
    document = result(one_point())
    document["hosts"][1]["devices"][0]["kind"] = kind
    text = words(draw(a=document)["postlist"])
    assert warning in text
    assert f"nic_0 on alpha → nic_1 ({kind}) on beta" in text


def test_a_warning_names_the_files_that_it_applies_to(draw):
    local = result(one_point(path="loopback"))
    del local["hosts"][1]
    text = words(draw(remote=result(one_point()), local=local)["postlist"])
    assert "Loopback, not the wire (local)." in text
    assert "local: nic_0 on alpha → nic_0 on alpha, in loopback" in text


def test_points_that_cannot_be_drawn_are_counted(draw):
    points = [
        *one_point(),
        unmeasured("postlist", {"postlist": 2}),
        unmeasured("postlist", {"postlist": 4}, "failed"),
        measured("postlist", {"postlist": 8}, {"ops_per_second": None}),
        measured("postlist", {"postlist": 16}, {"ops_per_second": {"value": None}}),
    ]
    figure = draw(a=result(points, complete=False, stopped="interrupted"))["postlist"]
    assert list(curves(figure.axes[0])[0].get_ydata()) == [1e6]
    assert "Points left out: 2 without a value, 1 skipped, 1 failed." in words(figure)
    assert "a is a partial result (interrupted)." in words(figure)


def test_amounts_read_in_their_units():
    sizes = [size_text(size) for size in (0, 64, 4096, 4100, 8 << 20)]
    assert sizes == ["0 B", "64 B", "4 KiB", "4100 B", "8 MiB"]
    assert amount_text("latency_p50_ns", 1250) == "1.25 µs"
    assert amount_text("bits_per_second", 999.9e6) == "1 Gb/s"
