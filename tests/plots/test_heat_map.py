"""The NUMA heat map."""

import pytest

from figure_contents import panels
from rdmabench_plots import PlotError
from synthetic_results import default_sweep, rate_point, result, unmeasured


def placement(cpu_node, memory_node):
    return {"cpu_node": cpu_node, "memory_node": memory_node, "size": 64, "depth": 1}


def test_rows_are_cpu_nodes_and_a_skipped_cell_is_blank(draw):
    rates = {(0, 0): 4e6, (0, 2): 3e6, (2, 0): 1e6}
    points = [rate_point("numa-loopback", placement(*nodes), rate) for nodes, rate in rates.items()]
    points.append(unmeasured("numa-loopback", placement(2, 2)))
    (axes,) = panels(draw(a=result(points))["numa-loopback-heat-map"]).values()
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("CPU node", "Memory node")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "2"]
    assert axes.collections[0].get_array().ravel().tolist() == [1, 0.75, 0.25, None]
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0, 0): "4 Mops/s\n±5.0%",
        (1, 0): "3 Mops/s\n±5.0%",
        (0, 1): "1 Mops/s\n±5.0%",
    }


def test_each_size_and_depth_has_its_own_map(draw):
    figure = draw(a=result(default_sweep("numa-loopback")))["numa-loopback-heat-map"]
    assert list(panels(figure)) == [
        f"{size}, depth {n}" for size in ("64 B", "4 KiB") for n in (1, 4, 16, 64)
    ]


def test_hosts_with_one_node_get_no_map(draw):
    documents = {
        name: result([rate_point("numa-loopback", placement(0, 0), rate)])
        for name, rate in (("a", 5), ("b", 7))
    }
    assert list(draw(**documents)) == ["numa-loopback"]
    with pytest.raises(PlotError, match="would have one cell"):
        draw("--kind", "heatmap", "--x", "memory_node", "--series", "cpu_node", **documents)


def test_a_contest_of_one_cell_is_drawn_as_bars(draw):
    flags = ("--where", "input_size=64,output_size=64,compute_ns=0")
    (axes,) = draw(*flags, a=result(default_sweep("function-shipping")))["function-shipping"].axes
    assert axes.get_xlabel() == "Strategy" and len(axes.patches) == len(axes.get_xticks()) > 1
