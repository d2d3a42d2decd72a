"""The figures of the application benchmarks."""

from figure_contents import cell_texts, curves, legend, one_line, panels, values_by_label, words, x_ticks
from synthetic_results import default_sweep, latency_point, result


def values(points, metric, **axes):
    return [point["metrics"][metric]["value"] for point in points if axes.items() <= point["axes"].items()]


def test_received_stands_beside_sent(draw):
    points = default_sweep("ud-fanin")
    lines = values_by_label(draw(a=result(points))["ud-fanin"].axes[0])
    assert lines["receive batch 16: received"] == values(points, "ops_per_second", rx_batch=16)
    assert lines["receive batch 16: sent"] == values(points, "sent_ops_per_second", rx_batch=16)


def test_the_map_names_the_fastest_strategy_its_lead_and_a_close_call(sheets):
    medians = {
        (0, 64): {"send-output": 100, "read-input": 150, "write-output": 200},
        (1024, 64): {"send-output": 300, "read-input": 150, "write-output": 153},
        (0, 4096): {"write-output": 500},
    }
    points = [
        latency_point(
            "function-shipping", {"input_size": input_size, "output_size": size, "strategy": strategy}, median
        )
        for (input_size, size), rivals in medians.items()
        for strategy, median in rivals.items()
    ]
    sheet = sheets(a=result(points))["function-shipping"]
    assert cell_texts(sheet.figure.axes[0]) == {
        ("0 B", "64 B"): "SO\n+50%",
        ("1 KiB", "64 B"): "RI*\n+2%",
        ("0 B", "4 KiB"): "WO",
    }
    assert legend(sheet.figure) == ["SO: send-output", "WO: write-output", "RI: read-input"]
    assert sorted(row["value"] for row in sheet.rows() if row["winner"]) == [100, 150, 500]


def test_the_map_uses_the_axes_that_were_swept(draw):
    points = [point for point in default_sweep("function-shipping") if point["axes"]["input_size"] == 64]
    (axes,) = draw(a=result(points))["function-shipping"].axes
    assert {axes.get_xlabel(), axes.get_ylabel()} == {"Compute time", "Output size"}


def test_latency_is_drawn_against_the_achieved_rate_with_saturation_ringed(draw):
    points = [point for point in default_sweep("load-latency") if point["axes"]["arrivals"] == "poisson"]
    figure = draw(a=result(points[::-1]))["load-latency"]
    (axes,) = figure.axes
    median, _ = curves(axes)
    assert list(median.get_xdata()) == values(points, "ops_per_second")
    assert list(median.get_ydata()) == values(points, "latency_p50_ns")
    (rings,) = (line for line in axes.lines if line.get_label() == "saturated")
    saturated = [point for point in points if point["saturated"]]
    assert list(rings.get_ydata()) == values(saturated, "latency_p50_ns") + values(
        saturated, "latency_p99_ns"
    )
    assert legend(figure) == ["median", "p99", "saturated"]


def test_a_percentile_that_lacks_samples_leaves_the_median_to_be_drawn(draw):
    points = default_sweep("load-latency")
    for point in points:
        point["metrics"]["latency_p99_ns"] = None
    figure = draw(a=result(points))["load-latency"]
    assert figure.axes[0].get_ylabel().startswith("Median latency")
    assert "p99 latency: no point has a value." in words(figure)


def test_interference_shows_the_slowdown_the_tail_and_the_flows_rate(draw):
    points = default_sweep("interference")
    figure = draw(a=result(points))["interference-latency"]
    shown = {
        one_line(axes.get_ylabel()): values_by_label(axes)["background size 64 KiB"] for axes in figure.axes
    }
    chosen = {"measure": "latency", "background_size": 65536}
    assert shown == {
        "Slowdown (×)": values(points, "slowdown_ratio", **chosen),
        "Tail slowdown (×)": values(points, "tail_slowdown_ratio", **chosen),
        "Background throughput (Gb/s)": values(points, "background_bits_per_second", **chosen),
    }


def test_a_background_flow_is_not_named_as_an_end_of_the_measurement(draw):
    points = default_sweep("interference")[:2]
    points[1]["flows"].append({"from": {"rank": 1}, "to": {"rank": 1}, "role": "background", "metrics": {}})
    assert "a: nic_0 on alpha → nic_1 on beta," in words(draw(a=result(points))["interference-latency"])


def test_registration_is_drawn_against_size_and_the_other_calls_as_bars(draw):
    figures = draw(a=result(default_sweep("setup-cost")))
    (calls,) = panels(figures["setup-cost"]).values()
    assert list(x_ticks(calls)) == ["create-cq", "create-qp", "create-ah", "connect", "connect-cm"]
    labels = [text.get_text() for text in sorted(calls.texts, key=lambda text: text.xy)]
    assert labels == ["200 µs", "400 µs", "3 µs", "900 µs", "4 ms"]
    assert "round trip" not in calls.get_ylabel()
    assert legend(figures["setup-cost-register"]) == ["huge pages off", "huge pages on"]
