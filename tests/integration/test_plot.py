"""Figures from what the program really writes. tests/plots checks the drawing, on made-up results."""

import csv

import pytest

from rig import once

pytestmark = pytest.mark.on("sim")

TWICE = ["-D", "2ms", "--warmup", "1ms", "--repetitions", "2"]
# A small sweep of each application benchmark, and the metrics that its own figure must show.
SWEEPS = {
    "ud-fanout": ("-q 1 -l 4 --clients 1,2", {"ops_per_second", "sent_ops_per_second"}),
    "ud-fanin": ("-q 1 --rx-batch 4 --clients 1,2", {"ops_per_second", "sent_ops_per_second"}),
    "rpc": ("--design herd,rc-send --workers 1 --clients 1 --window 1", {"ops_per_second"}),
    "sequencer": ("--clients 1", {"ops_per_second"}),
    "atomics": ("--words 1 --clients 1", {"ops_per_second"}),
    "function-shipping": ("--input-size 64 --output-size 64 --compute 0", {"latency_p50_ns"}),
    "interference": (
        "--measure rate --background-size 4K --background-depth 1 --background 1",
        {"slowdown_ratio", "background_bits_per_second"},
    ),
    "load-latency": ("--arrivals constant --rate 10000,20000", {"latency_p50_ns"}),
    "qp-scaling": ("--measure rate -q 1,2", {"ops_per_second"}),
    "connection-scaling": ("-c rc --peers 1,2", {"ops_per_second", "latency_p50_ns", "qp_count"}),
    "mr-scaling": ("--huge-pages off --regions 1,2 --working-set 1M", {"ops_per_second"}),
    "scatter-gather": ("-s 256 --pieces 1,2", {"ops_per_second"}),
    "setup-cost": ("--call create-cq,create-qp", {"latency_p50_ns"}),
}
FIGURE_NAMES = {"interference": "interference-rate", "qp-scaling": "qp-scaling-rate"}


def plotted(rig, *words):
    folder = rig.path("-figures")
    job = rig.command("plot", *words, "-o", folder, "--format", "svg")
    assert job.wait() == 0, str(job)
    return folder


def data_of(folder, name):
    return list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))


def test_each_application_benchmark_gets_its_own_figure(rig):
    paths = [rig.run(f"{name} {sweep}", length=TWICE).path for name, (sweep, _) in SWEEPS.items()]
    folder = plotted(rig, *paths, "--style", "paper")
    for name, (_, metrics) in SWEEPS.items():
        rows = data_of(folder, FIGURE_NAMES.get(name, name))
        assert metrics <= {row["metric"] for row in rows}, name
        assert {row["device_kind"] for row in rows} == {"simulated"}
    assert [row["winner"] for row in data_of(folder, "function-shipping")].count("true") == 1


def test_the_paper_suite_gives_a_design_studys_figures_with_one_peer(rig):
    few = "^(in|out)cast/op:write/size:8/|^(sequencer|ud-fanout)/.*clients:1(/|$)|/peers:4(/|$)"
    run = rig.run("paper --benchmark_filter", few, peer=["--peer", rig.default_peer()], length=once(100))
    folder = plotted(rig, run.path)
    assert {path.stem for path in folder.glob("*.svg")} == {
        *("inbound-outbound", "connection-scaling"),
        *("sequencer", "sequencer-latency", "ud-fanout", "ud-fanout-per-thread"),
    }
    rows = data_of(folder, "inbound-outbound")
    assert {(row["benchmark"], row["direction"]) for row in rows} == {
        ("incast", "inbound"),
        ("outcast", "outbound"),
    }


def test_a_comparison_is_drawn_with_its_warnings(rig):
    before, after = (rig.run("postlist --op write -c rc -l 1,4", length=TWICE).path for _ in range(2))
    comparison = rig.path(".json")
    # Any verdict will do.
    assert rig.command("compare", before, after, "--json", comparison).wait() != 2
    folder = plotted(rig, comparison)
    assert len(data_of(folder, "comparison")) == 2
    assert "SIMULATED NIC, not hardware. Loopback, not the wire." in (folder / "comparison.svg").read_text()
