"""Scans of hosts with several rails and GPUs."""

import pytest

from launchers import mpirun

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]

LAYOUT = {"socket 0": {"holds": ["switch 0"]}, "switch 0": {"holds": ["port 1", "port 2", "gpu 0"]}}


def scan(rig, flags, faults, status):
    """Of four hosts whose two 100 Gb/s ports share a switch. The faults are rank 2's."""
    faulty = {part: LAYOUT.get(part, {}) | faults.get(part, {}) for part in LAYOUT | faults}
    servers = [LAYOUT, LAYOUT, faulty, LAYOUT]
    devices = [rig.profile(link_gbps=100, latency_ns=1000, server=server) for server in servers]
    words = f"fleet --measure rate --seed 1 -n 30 --warmup 0 --repetitions 1 {flags}"
    return mpirun(rig, words, devices, "--limit", "bandwidth >= 90Gb/s").finish(status)


def suspects_of(run):
    return sorted((one["rank"], one["port"], one["evidence"][0]["kind"]) for one in run.result["suspects"])


def test_a_slow_uplink_shows_only_with_all_rails_loaded(rig):
    slow_uplink = {"switch 0": {"rate_share": 0.25}}
    assert suspects_of(scan(rig, "", slow_uplink, 0)) == []
    run = scan(rig, "--all-rails", slow_uplink, 1)
    assert suspects_of(run) == [(2, 1, "slow"), (2, 2, "slow")]
    assert "all_rails:" in run.points[0]["name"]


@pytest.mark.parametrize(("fault", "kind"), [({"reads_fail": True}, "failing"), ({"corrupt": 1}, "damaging")])
def test_a_broken_rail_is_held_against_no_other(rig, fault, kind):
    run = scan(rig, "--all-rails", {"port 2": fault}, 1)
    assert suspects_of(run) == [(2, 2, kind)]
    assert ("measured without its load" in run.text) == (kind == "failing")


def test_a_slow_gpu_shows_only_from_its_memory(rig):
    slow_gpu = {"gpu 0": {"read_share": 0.1}}
    assert suspects_of(scan(rig, "", slow_gpu, 0)) == []
    run = scan(rig, "--memory sim-gpu", slow_gpu, 1)
    assert suspects_of(run) == [(2, 1, "slow"), (2, 2, "slow")]
    assert [len(host["gpus"]) for host in run.result["hosts"]] == [1] * 4
    assert {thread["gpu"]["distance"] for thread in run.points[0]["placement"]} == {"same-switch"}


def test_a_host_without_the_gpu_is_a_suspect_and_a_fleet_without_it_is_a_mistake(rig):
    two_gpus = LAYOUT | {"switch 0": {"holds": ["port 1", "gpu 0", "gpu 1"]}, "gpu 1": {}}
    servers = [two_gpus, two_gpus, two_gpus | {"gpu 1": {"down": True}}, two_gpus]
    devices = [rig.profile(link_gbps=100, server=server) for server in servers]
    words = "fleet --measure rate --seed 1 -n 30 --warmup 0 --repetitions 1 --memory"
    run = mpirun(rig, f"{words} sim-gpu:1", devices).finish(1)
    assert suspects_of(run) == [(2, 1, "failing")]
    assert "there is no GPU sim-gpu:1" in run.result["suspects"][0]["evidence"][0]["text"]
    run = mpirun(rig, f"{words} sim-gpu:2", devices).finish(2)
    assert ("there is no GPU sim-gpu:2" in run.text, run.result) == (True, None)
