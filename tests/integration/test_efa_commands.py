"""characterize, fleet, node, doctor and search on the three kinds of EFA, with no flag for the transport."""

import copy
import json

import pytest

from rig import PROGRAM, SHORT_CHECK, once
from test_characterize import finish_in_budget, interrupt_at
from test_characterize import start as characterize
from test_doctor import doctor, finding, passed
from test_fleet import suspects_of
from test_node import check
from test_search import start as search

# By the best operation that each has.
EFAS = {"write": {}, "read": {"srd_write": False}, "send": {"srd_write": False, "srd_read": False}}
# What a made-up server needs to have such ports.
EFA_PORTS = {
    "link_layer": "unspecified",
    "rdma_cm": False,
    "transports": ["ud", "srd"],
    "max_msg_sz": 8928,
    "max_inline": 32,
    "max_rd_atomic": 0,
    "atomics": False,
    "srq": False,
    "signal_all_required": True,
}


def efa(rig, op, **keys):
    return rig.profile(like="efa", **EFAS[op] | keys)


def verbs(run):
    return {tuple(point["params"][key] for key in ("transport", "op", "size")) for point in run.verified()}


def best_op(rig):
    return "write" if rig.is_newest else "read"


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("op", ["write", "read"])
def test_characterize_finds_the_profile_with_the_best_operation(rig, op):
    device = efa(rig, op, latency_ns=300_000, link_gbps=1, srd_jitter_ns=0)
    found = interrupt_at(characterize(rig, device=device), ": message rate")
    # A doorbell, a request, the path, and a byte on this link.
    assert found["base_latency_ns"]["value"] == 300 + 100 + 300_000 + 8
    assert found["base_latency_ns"]["text"].startswith("A 1 B SRD SEND")
    peak = found["peak_bits_per_second"]
    assert 0.98e9 < peak["value"] <= 1e9
    assert peak["text"].startswith(f"SRD {op.upper()}s reach")
    assert found["max_inline"]["value"] == 32
    assert "must be signalled" in found["best_signal_every"]["reason"]


@pytest.mark.on("sim")
def test_characterize_with_sends_alone(rig):
    run = characterize(rig, "--budget", "2s", device=efa(rig, "send"))
    assert "READs on SRD" in finish_in_budget(run)["working_set_knee"]["reason"]
    assert {point["params"]["op"] for point in run.having()} <= {"send"}
    assert all(point["params"]["size"] <= 8928 for point in run.points)


def scan(rig, devices, *flags, status):
    hosts = ",".join(rig.serve(device=device)[1] for device in devices)
    words = "fleet --lead-only --seed 1 --check-messages 12"
    return rig.run(words, *flags, peer=["--hosts", hosts], length=once(40), status=status)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("op", EFAS)
def test_fleet_finds_a_slow_and_a_damaging_efa_with_what_every_port_has(rig, op):
    usual = {"link_gbps": 10, "srd_jitter_ns": 0}
    odd_ones = [efa(rig, op, **usual), efa(rig, "write", **usual | {"link_gbps": 5})]
    devices = [*odd_ones, efa(rig, "write", **usual, corrupt=1), *[efa(rig, "write", **usual)] * 3]
    run = scan(rig, devices, "--limit", "bandwidth >= 7Gb/s", status=1)
    assert suspects_of(run) == [(2, "slow"), (3, "damaging")]
    latency, rate = (("send", 8), ("send", 8192)) if op == "send" else (("read", 8), (op, 131072))
    assert verbs(run) == {("srd", *latency), ("srd", *rate)}
    assert f"rate/op:{op}/" in run.text
    kinds = {point.get("latency_kind") for point in run.having(size=8)}
    assert kinds == {"half_round_trip" if op == "send" else "round_trip"}
    assert {point["params"]["depth"] for point in run.having(size=rate[1])} == {128 if op == "send" else 16}


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_fleet_keeps_what_is_given(rig):
    devices = [efa(rig, "send")] * 2
    assert "has no write on SRD" in scan(rig, devices, "--op", "write", status=2).text
    assert "above the 8928" in scan(rig, devices, "-s", "64K", status=3).text
    assert scan(rig, devices, "-t", "16", status=3).having(size=8192, depth=16)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("op", ["write", "read"])
def test_node_tells_a_gpus_reads_from_its_writes_whichever_end_asks(rig, op):
    faults = {"gpu 2": {"read_share": 0.3}}
    device = rig.profile(like="server-shared", server=faults, copy_payloads=False, **EFA_PORTS | EFAS[op])
    run = check(rig, device, status=1)
    assert [suspect["part"] for suspect in run.result["suspects"]] == ["GPU sim-gpu:2"]
    slow = {path["quantity"] for path in run.result["node"]["paths"] if path["verdict"] == "slow"}
    assert "gpu-read" in slow
    assert "gpu-write" not in slow
    assert f"SRD {op.upper()}s of 64 KiB" in run.text


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_node_finds_a_slow_port_with_sends_alone(rig):
    faults = {"port 2": {"rate_share": 0.1}}
    device = rig.profile(like="server-shared", server=faults, copy_payloads=False, **EFA_PORTS | EFAS["send"])
    run = check(rig, device, "--memory", "host", "-i", "1,2,5,7", status=1, length=once(100))
    assert [suspect["part"] for suspect in run.result["suspects"]] == ["sim0 port 2"]
    assert "SRD SENDs of 8 KiB" in run.text


@pytest.mark.on("sim")
def test_doctor_gives_an_efa_its_own_advice(rig):
    report = doctor(rig, device=efa(rig, "write", corrupt=1), status=1)
    assert "(EFA, " in report["path"]
    assert "security group" in finding(report, "rdma-path")["fix"]


@pytest.mark.on("efa", any_one=True)
def test_an_efa_is_not_called_infiniband_and_compares_with_a_result_that_did(rig):
    run = rig.run("latency --op send -c ud -s 8")
    stored = copy.deepcopy(run.result)
    for host in stored["hosts"]:
        (device,) = host["devices"]
        assert (device["link"]["protocol"], device["lid"]) == ("efa", None)
        device["link"]["protocol"], device["lid"] = "infiniband", 0
    path = rig.path(".json")
    for driver, differs in ("efa", False), ("mlx5_core", True):
        for host in stored["hosts"]:
            host["devices"][0]["driver"] = driver
        path.write_text(json.dumps(stored))
        job = rig.command("compare", path, run.path)
        # One repetition is too few for a verdict.
        assert (job.wait(), "protocol" in job.stdout + job.stderr) == (2 if differs else 3, differs), str(job)


@pytest.mark.on("efa")
@pytest.mark.core("efa")
def test_doctor_on_the_real_provider(rig):
    report = doctor(rig)
    large = {"send": 8928, "send-imm": 8928, "read": 16384}
    large |= {"write": 16384, "write-imm": 16384} if rig.is_newest else {}
    expected = {("srd", op, size) for op, full in large.items() for size in (8, full)}
    assert {message for message in passed(report) if message[0] != "ud"} == expected
    assert [entry for entry in report["findings"] if entry["subject"]] == []


@pytest.mark.on("efa")
@pytest.mark.core("efa")
@pytest.mark.parametrize("memory", ["host", "cuda"])
def test_fleet_and_node_on_the_real_provider(rig, memory):
    rig.near.environment["LD_LIBRARY_PATH"] = PROGRAM.with_name("gpus")
    flags = ["--memory", memory, "--limit", "bandwidth >= 1b/s", *SHORT_CHECK]
    fleet = rig.run("fleet --ranks 2 --limit p50<=10s", *flags, length=once(16))
    assert verbs(fleet) == {("srd", "read", 8), ("srd", best_op(rig), 131072)}
    node = rig.run("node -t 8", *flags, length=once(16))
    assert verbs(node) == {("srd", best_op(rig), 262144)}
    for run in fleet, node:
        places = [place for point in run.points for place in point["placement"]]
        assert any("gpu" in place for place in places) == (memory == "cuda")


@pytest.mark.on("efa")
@pytest.mark.core("efa")
def test_characterize_on_the_real_provider(rig):
    run = characterize(rig, "--budget", "2s")
    assert finish_in_budget(run)["max_inline"]["value"] == 32
    assert {point["params"]["transport"] for point in run.having()} <= {"srd", "ud"}
    assert "RC" not in run.job.stdout


@pytest.mark.on("efa", any_one=True)
def test_search_covers_ud_and_says_so(rig):
    run = search(rig, *rig.device, "--budget", "1h", "--points", "4").finish(3)
    assert {point["params"]["transport"] for point in run.having()} == {"ud"}
    assert any("only UD is searched" in warning for warning in run.result["warnings"])
