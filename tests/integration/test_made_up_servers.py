"""A made-up server is seen as a real one is, and its links bound the flows that share them."""

from pathlib import Path

import pytest

from rig import once, value

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]

GEN4_X16 = 16 * 16 * 128 / 130 * 0.9


def measure(rig, words, server=None, **keys):
    profile = rig.profile(like="server-shared", server=server or {}, copy_payloads=False, **keys)
    return rig.run(f"bandwidth --op write -c rc -s 1M -t 4 {words}", device=profile, length=once(60))


def gbps(run):
    assert run.point["status"] == "ok"
    return value(run.point, "bits_per_second") / 1e9


@pytest.mark.parametrize(
    "words, server, expected",
    [
        ("-i 1", {}, GEN4_X16),
        ("-i 1 --peer-ib-port 5", {}, 200),
        ("-i 1,2", {}, GEN4_X16),
        ("-i 1,2 --memory sim-gpu", {}, 2 * GEN4_X16),
        ("-i 2 --memory sim-gpu", {"gpu 3": {"width": 4}}, GEN4_X16 / 4),
        ("-i 1,3", {}, 2 * GEN4_X16),
        ("-i 1,3", {"socket 0": {"rate_share": 0.25}}, 200),
        ("-i 1 --memory-node 1", {}, 180),
        ("-i 5", {"port 5": {"rate_share": 0.5}}, GEN4_X16 / 2),
    ],
)
def test_the_scarcest_resource_bounds_the_flows(rig, words, server, expected):
    assert gbps(measure(rig, words, server)) == pytest.approx(expected, rel=0.02)


def test_a_result_has_the_ports_own_link_and_node_and_nothing_is_left(rig):
    run = measure(rig, "-i 7", {"port 7": {"width": 8}})
    device = run.result["hosts"][0]["devices"][0]
    assert (device["pcie"]["width"], device["pcie"]["max_width"], device["numa_node"]) == (8, 16, 1)
    assert {end["memory_node"] for end in run.point["placement"]} == {1}
    assert "its PCIe link runs at 16 GT/s x8" in run.text
    left = Path("/dev/shm").glob(f"rdmabench-simnic-*/{(device['lid'] - 1) // 8 + 1}/sim0/simulated_profile")
    assert device["profile"] not in [path.read_text().strip() for path in left]


def test_noise_differs_by_seed_and_only_slows(rig):
    rates = [gbps(measure(rig, "-i 1", rate_spread=0.1, seed=seed)) for seed in (1, 2, 3)]
    assert len({round(rate) for rate in rates}) == 3
    assert all(0.7 * GEN4_X16 < rate <= GEN4_X16 for rate in rates)
