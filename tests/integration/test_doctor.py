"""`rdmabench doctor` on healthy and on broken hosts and paths, and the checks that `run` shares with it."""

import json
import re
from collections import Counter

import jsonschema
import pytest

from disturbances import as_nobody, changed, interface_mtu, netem
from machines import ROOT
from rig import PROGRAM, load_result

VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "results/doctor.schema.json").read_text()))


def doctor(rig, *words, status=0, under=(), device=None):
    device = rig.device if device is None else ["-d", device]
    job = rig.near.start([*under, PROGRAM, "doctor", "--json", *device, *words])
    assert job.wait() == status, str(job)
    report = json.loads(job.stdout)
    VALIDATOR.validate(report)
    return report


def finding(report, check):
    found = [entry for entry in report["findings"] if entry["check"] == check]
    assert found, report["findings"]
    return found[0]


def passed(report):
    return {(m["transport"], m["op"], m["size"]) for m in report["messages"] if m["status"] == "ok"}


@pytest.mark.core("rxe-pair", "siw-pair")
def test_a_healthy_path_carries_a_small_and_a_full_size_message_of_each_verb(rig):
    report = doctor(rig, *rig.usual_peer())
    assert {message["status"] for message in report["messages"]} <= {"ok", "unsupported"}
    assert {(op, size > 1024) for _, op, size in passed(report)} >= {
        (op, is_full) for op in ("send", "write", "read") for is_full in (False, True)
    }
    if rig.driver in ("sim", "rxe", "mlx5"):
        transports = Counter(transport for transport, _, _ in passed(report))
        assert transports == {"rc": 12, "uc": 8, "ud": 4} | (
            {"dc": 12, "xrc": 12} if rig.driver == "mlx5" else {}
        )


@pytest.mark.on("sim")
def test_text_for_people_and_json_in_a_file(rig):
    path = rig.path(".json")
    job = rig.command("doctor", "-d", "sim:e810", "-o", path, "--strict")
    assert job.wait() == 0, str(job)
    assert "fetch-add unsupported" in job.stdout
    assert "Fit to measure: 0 errors, 0 warnings" in job.stdout
    assert json.loads(path.read_text())["verdict"] == "fit"
    assert rig.command("doctor", "-d", "sim", "-i", "7").wait() == 2


def about_gpus(report):
    checks = ("gpu", "acs", "iommu")
    return {
        (f["check"], f["subject"], f["severity"]) for f in report["findings"] if f["check"].startswith(checks)
    }


@pytest.mark.on("sim")
def test_gpus_are_listed_with_their_ports_and_judged_only_if_their_memory_is_named(rig):
    faults = {"gpu 1": {"width": 8}, "gpu 2": {"bar_bytes": 2**28}, "gpu 7": {"down": True}}
    device = rig.profile(like="server-shared", server=faults)
    report = doctor(rig, "--strict", device=device)
    assert [gpu["nearest_ports"][0]["port"] for gpu in report["gpus"][:6]] == [3, 4, 1, 2, 7, 8]
    assert [gpu["problem"] for gpu in report["gpus"]] == [None] * 7 + ["no driver"]
    assert report["gpus"][0]["nearest_ports"][0]["registration"] == "dma-buf"
    assert {severity for _, _, severity in about_gpus(report)} == {"note"}

    report = doctor(rig, "--strict", "--memory", "sim-gpu", device=device, status=1)
    assert about_gpus(report) == {
        ("gpu-link", "sim-gpu:1", "warning"),
        ("gpu-bar", "sim-gpu:2", "warning"),
        ("gpu-driver", f"the GPU at {report['gpus'][7]['address']}", "warning"),
        ("acs", None, "note"),
    }
    assert len(passed(report)) == 24
    assert doctor(rig, "--memory", "host", device=device)["gpus"] == []
    for memory in ("sim-gpu:7", "sim-gpu:0,sim-gpu:1", "gpu"):
        assert rig.command("doctor", "-d", device, "--memory", memory).wait() == 2


@pytest.mark.on("sim")
def test_the_messages_go_through_the_gpu_that_is_named(rig):
    device = rig.profile(like="server-paired", dma_buf=False, server={"gpu 0": {"reads_fail": True}})
    report = doctor(rig, "-i", "1", device=device)
    assert report["gpus"][0]["nearest_ports"][0]["registration"] == "peer-memory"
    report = doctor(rig, "-i", "1", "--memory", "sim-gpu", device=device, status=1)
    assert "sim-gpu:0" in finding(report, "rdma-path")["seen"]
    assert "GPU" in finding(report, "rdma-path")["fix"]
    report = doctor(rig, "--peer-memory", "sim-gpu:9", device=device, status=1)
    assert "there is no GPU sim-gpu:9" in finding(report, "gpu-memory")["seen"]


@pytest.mark.on("sim")
def test_a_run_and_doctor_warn_of_the_gpu_at_an_agent(rig):
    _, peer = rig.serve("-i", "1", device=rig.profile(like="server-paired", server={"gpu 5": {"width": 4}}))
    words = ["--peer", peer, "--peer-memory", "sim-gpu:5"]
    assert about_gpus(doctor(rig, *words)) == {
        ("gpu-link", "sim-gpu:5", "warning"),
        ("gpu-distance", "sim-gpu:5", "warning"),
    }
    warnings = rig.run("latency --op send -c rc -s 64", *words).point["warnings"]
    assert [text for text in warnings if re.match("sim-gpu:5 on .*: its PCIe link runs at 32 GT/s x4", text)]
    assert [text for text in warnings if "on another socket" in text and "with sim-gpu:0" in text]


@pytest.mark.on("sim")
def test_a_device_that_damages_data_or_has_no_gid_is_unfit(rig):
    report = doctor(rig, device=rig.profile(corrupt=1), status=1)
    assert "payload check failed" in finding(report, "rdma-path")["seen"]
    report = doctor(rig, device=rig.profile(link_layer="ethernet", gids=[]), status=1)
    assert (report["verdict"], finding(report, "no-gid")["subject"]) == ("unfit", "sim0 port 1")


@pytest.mark.on("sim")
def test_a_missing_agent_is_told_from_a_broken_rdma_path(rig):
    report = doctor(rig, "--peer", f"127.0.0.1:{rig.free_port()}", "--timeout", "200ms", status=1)
    assert "RDMA was not tried" in finding(report, "control")["why"]


@pytest.mark.on("sim")
def test_ends_that_disagree_are_shown_side_by_side(rig):
    def roce(address, version):
        gids = [{"index": 2, "gid": address, "type": version, "netdev": "e0"}]
        return rig.profile(link_layer="ethernet", gids=gids)

    _, address = rig.serve(device=roce("::ffff:10.0.0.2", "v2"))
    for device, difference in (
        ("sim", "infiniband"),
        (roce("::ffff:10.0.0.1", "v1"), "RoCE v1"),
        (roce("fd00::1", "v2"), "fd00::1"),
    ):
        report = doctor(rig, "--peer", address, device=device, status=1)
        assert difference in finding(report, "agreement")["seen"]
        assert report["ports"][1]["device"]["gid"] == "10.0.0.2"


@pytest.mark.on("sim")
def test_a_warning_fails_only_a_strict_examination_and_stays_in_a_result(rig):
    _, address = rig.serve(device=rig.profile(mtu=1024))
    assert doctor(rig, "--peer", address)["verdict"] == "doubtful"
    seen = finding(doctor(rig, "--peer", address, "--strict", status=1), "mtu-mismatch")["seen"]
    run = rig.run("latency --op read -c rc -s 8", peer=["--peer", address])
    assert [seen in warning for warning in run.result["warnings"]] == [True]
    assert seen in run.job.stderr


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(("gigabits", "mebibytes"), [(200, 28), (400, 100)])
def test_the_locked_memory_that_doctor_asks_for_is_enough(rig, gigabits, mebibytes):
    for words in "latency -c rc", "bandwidth -c rc", "bandwidth --op write -c uc -s 8,8M":
        device = rig.profile(memlock_bytes=mebibytes << 20, link_gbps=gigabits)
        run = rig.start(words, device=device, length=["-n", "2", "--repetitions", "1"])
        assert run.job.wait() == 0, str(run.job)
        assert "did not release" not in run.job.stderr
        # A check run finds the limit by meeting it, which the simulated NIC reports.
        assert set(re.findall(r"rule (\d+) broken", run.job.stderr)) <= {"62"}
        for point in load_result(run.path)["points"]:
            assert (point["status"], point["checked_messages"] >= 400) == ("ok", True), point["name"]


@pytest.mark.on("rxe")
def test_each_layer_that_keeps_a_user_from_the_device(rig):
    def hiding(path):
        return ["unshare", "-m", "bash", "-c", f'mount -t tmpfs none {path}; exec "$@"', "-"]

    assert finding(doctor(rig, under=hiding("/dev/infiniband"), status=1), "device-file")["subject"] == "rxe0"
    assert finding(doctor(rig, under=hiding("/etc/libibverbs.d"), status=1), "provider")["subject"] == "rxe0"
    assert finding(doctor(rig, under=["unshare", "-n"], status=1), "no-gid")["subject"] == "rxe0 port 1"
    with changed(rig.near, "chmod 600 /dev/infiniband/uverbs0", "chmod 666 /dev/infiniband/uverbs0"):
        fix = finding(doctor(rig, under=as_nobody(), status=1), "permission")["fix"]
    assert "chmod a+rw /dev/infiniband/uverbs0" in fix
    report = doctor(rig, under=as_nobody("--memlock=1048576"))
    assert finding(report, "memlock")["seen"].endswith("1 MiB")


@pytest.mark.on("rxe")
def test_a_port_that_is_down_is_an_error_only_when_it_is_needed(rig):
    add = "ip link add unplugged type dummy; rdma link add dead type rxe netdev unplugged"
    with changed(rig.near, add, "rdma link del dead; ip link del unplugged"):
        assert (
            "ip link set dev unplugged up"
            in finding(doctor(rig, device="dead", status=1), "port-down")["fix"]
        )
        assert finding(doctor(rig), "port-down")["severity"] == "note"


@pytest.mark.on("rxe-pair")
def test_control_works_and_rdma_does_not(rig):
    peer = ["--peer", rig.default_peer()]
    with netem(rig.far, "loss 100%", "eth1"):
        seen = finding(doctor(rig, *peer, device="rxe1", status=1), "rdma-path")["seen"]
    for words in "control connection works", "198.51.100.1", "198.51.100.2", "RoCE v2", "MTU 4096":
        assert words in seen


@pytest.mark.on("rxe-pair")
def test_a_wire_that_drops_large_packets(rig):
    peer = ["--peer", rig.default_peer()]
    route = "198.51.100.2/32 dev eth1 mtu lock 1500"
    with changed(rig.near, f"ip route add {route}", f"ip route del {route}"):
        report = doctor(rig, *peer, device="rxe1", status=1)
    assert "--mtu 1024" in finding(report, "path-mtu")["fix"]


@pytest.mark.on("rxe-pair")
def test_mtus_that_differ_are_named_and_the_lower_works(rig):
    with interface_mtu(rig.far, 1500):
        run = rig.run("bandwidth --op write -c rc -s 8K -m auto,4096", device="rxe1")
    assert run.points[0]["params"]["mtu"] == 1024
    assert "above the 1024 that rxe1 on host2 allows" in run.points[1]["reason"]
    small, differing = run.result["warnings"]
    assert "rxe1 port 1 on host2: its MTU is 1024, not 4096" in small
    assert "only '--mtu 1024' or less works" in differing
    assert "ip link set dev eth1 mtu 4200" in differing
