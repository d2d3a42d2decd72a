"""The simulated NIC's connection manager, under rdmabench and under perftest."""

import os
import re
from pathlib import Path

import pytest

from machines import wait_until
from rig import once, value

pytestmark = pytest.mark.on("sim")


@pytest.mark.parametrize("profile", ["connectx-ib", "connectx-roce"])
@pytest.mark.parametrize("has_agent", [False, True], ids=["loopback", "agent"])
def test_rdma_cm_changes_no_latency_and_carries_data_both_ways(rig, driven_clock, profile, has_agent):
    device = f"sim:{profile}"
    ends = {"device": device, "peer": ["--peer", rig.serve(device=device)[1]] if has_agent else []}

    def latencies(*flags):
        run = rig.run("latency --op read,send -c rc,ud -s 64", *flags, length=once(20), **ends)
        return {point["name"]: value(point, "latency_p50_ns") for point in run.verified()}

    assert latencies("-R") == latencies()
    run = rig.run("bandwidth --op write,send -c rc,ud -s 64 -q 3 -b --tclass 104 -R", length=once(60), **ends)
    assert [point["params"]["rdma_cm"] for point in run.verified()] == [True] * 3


def test_each_infiniband_port_has_an_address_and_roce_ports_share_theirs(rig):
    words = "latency --op read -s 64 -R -i 2 --peer-ib-port 3"
    assert rig.run(words, device=rig.profile(ports=3)).verified()
    run = rig.run(words, device=rig.profile(ports=3, link_layer="ethernet"), status=2)
    assert "leads to another port" in run.points[0]["reason"]


def test_an_efa_has_no_rdma_cm(rig):
    run = rig.run("latency --op send -c ud -s 16 -R", device="sim:efa", status=2)
    assert "the port has no IP address" in run.point["reason"]


def is_listening(port):
    listener = rf"(?m) 00010000 .* @rdmabench-simnic-{os.geteuid()}-tcp-{port}$"
    return re.search(listener, Path("/proc/net/unix").read_text(errors="replace"))


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ("ideal", "ib_write_bw -q 2 -T 41"),
        ("ideal", "ib_read_lat"),
        ("connectx-roce", "ib_send_bw -q 2 -T 41"),
        ("connectx-roce", "ib_send_lat -c UD"),
    ],
)
def test_perftest_connects_through_rdma_cm(rig, profile, words):
    port = rig.free_port()
    command = ["with-sim", profile, "--", *words.split(), "-F", "-R", "-s", 64, "-n", 100, "-p", port]
    server = rig.command(*command)
    wait_until(lambda: is_listening(port) or server.has_ended(), "perftest's listener")
    client = rig.command(*command, "127.0.0.1")
    for job in client, server:
        assert job.wait() == 0, str(job)
        assert "simnic:" not in job.stderr, str(job)
    assert re.search(r"(?m)^ 64 +[12]00 ", client.stdout), str(client)
