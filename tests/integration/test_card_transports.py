"""Other people's programs on the emulated cards' SRD, DC and XRC.

The programs are unmodified, so they show that the cards follow the real interfaces and not our habits.
"""

import re

import pytest

from launchers import client_and_server, run_perftest, start_server
from machines import wait_until
from rig import PROGRAM, card_qps

on_efa = pytest.mark.on("efa", any_one=True)
on_connectx = pytest.mark.on("mlx5", any_one=True)
# More than any ring here holds, so that each of them wraps.
MESSAGES = 140


def perftest_qps(rig, words):
    """The QPs of the client and of the server, after a run that printed its row."""
    rig.near.environment |= {"CARD_LOG": "1", "CARD_LOSSLESS": "1"}
    gid = ["-x", 0] if rig.kind == "efa" else []
    size = [] if "atomic" in words else ["-s", 1000]
    client, server = run_perftest(rig, *words.split(), *gid, *size, "-n", MESSAGES)
    assert server.wait() == 0, str(server)
    assert client.stdout.splitlines()[-2].split()[1] == str(MESSAGES)
    assert "ibv_wr* API     : ON" in client.stdout
    return card_qps(client), card_qps(server)


def traffic(qps):
    return sorted((qp["type"], qp["wqes"], qp["arrivals"]) for qp in qps)


def flows_both_ways(words):
    return " -b" in words or "send_lat" in words or "write_lat" in words


@on_efa
def test_ibv_devinfo_shows_an_efa(rig):
    job = rig.near.start(["ibv_devinfo", "-v"])
    assert job.wait() == 0, str(job)
    shown = dict(re.findall(r"(\w+):\s+(\S+)", job.stdout))
    expected = {
        "hca_id": "efa_0",
        "transport": "unspecified",
        "link_layer": "Unspecified",
        "port_lid": "0",
        "gid_tbl_len": "1",
        "max_msg_sz": hex(8928),
        "max_qp": "256",
        "max_srq": "0",
        "atomic_cap": "ATOMIC_NONE",
    }
    assert {key: shown[key] for key in expected} == expected


@on_efa
@pytest.mark.parametrize(
    "words",
    [
        "ib_send_bw -c SRD",
        "ib_send_bw -c SRD -b",
        "ib_send_lat -c SRD",
        "ib_read_bw -c SRD -l 20",
        "ib_read_lat -c SRD",
        # An EFA takes only signalled requests, which perftest sees to only on SRD.
        "ib_send_bw -c UD -Q 1",
    ],
)
def test_perftest_works_on_efa(rig, words):
    client, server = perftest_qps(rig, words)
    transport = words.split()[2]
    back = MESSAGES if flows_both_ways(words) else 0
    assert traffic(client) == [(transport, MESSAGES, back)]
    assert traffic(server) == [(transport, back, MESSAGES)]
    # A doorbell's own requests change places however slowly the program posts.
    if "-l" in words.split():
        assert client[0]["overtaken"] > 0
        assert client[0]["late_cqes"] > 0


@on_connectx
@pytest.mark.parametrize(
    ("transport", "sender", "receiver"), [("DC", "DCI", "DCT"), ("XRC", "XRC_SEND", "XRC_RECV")]
)
@pytest.mark.parametrize(
    "words", ["ib_write_bw", "ib_write_lat", "ib_send_bw -b", "ib_send_lat", "ib_read_bw", "ib_atomic_bw"]
)
def test_perftest_works_on_dc_and_xrc(rig, words, transport, sender, receiver):
    client, server = perftest_qps(rig, f"{words} -c {transport}")
    for qps, sends, receives in (
        (client, True, flows_both_ways(words)),
        (server, flows_both_ways(words), True),
    ):
        busy = [qp for qp in traffic(qps) if qp[1:] != (0, 0)]
        assert busy == sorted([(sender, MESSAGES, 0)] * sends + [(receiver, 0, MESSAGES)] * receives)


@on_connectx
def test_perftest_works_with_dci_streams(rig):
    client, server = perftest_qps(rig, "ib_write_bw -c DC --log_dci_streams 2")
    assert traffic(client + server) == [("DCI", MESSAGES, 0), ("DCT", 0, MESSAGES)]


def xsrq_words(rig):
    rig.near.environment["CARD_LOG"] = "1"
    return ["ibv_xsrq_pingpong", *(["-g", 3] if rig.is_roce_card else []), "-n", MESSAGES]


@on_connectx
def test_xsrq_pingpong_works(rig):
    for end in client_and_server(rig, *xsrq_words(rig)):
        assert end.wait() == 0, str(end)
        assert traffic(card_qps(end)) == [("XRC_RECV", 0, MESSAGES), ("XRC_SEND", MESSAGES, 0)]


@on_connectx
def test_xsrq_pingpong_serves_two_clients(rig):
    port = rig.free_port()
    words = [*xsrq_words(rig), "-p", port]
    server = start_server(rig, [*words, "-c", 2])
    listening = f":{port:04X} 0+:0000 0A"
    wait_until(lambda: re.search(listening, rig.near.shell("cat /proc/net/tcp*")), "the server to listen")
    clients = [start_server(rig, [*words, "127.0.0.1"]) for _ in range(2)]
    for end in server, *clients:
        assert end.wait() == 0, str(end)
    assert traffic(card_qps(server)) == [("XRC_RECV", 0, MESSAGES)] * 2 + [("XRC_SEND", MESSAGES, 0)] * 2


@pytest.mark.on("efa:newest", "mlx5-roce:newest")
@pytest.mark.core("efa:newest", "mlx5-roce:newest")
def test_the_cards_rules_hold_beneath_the_newest_providers(rig):
    """ctest runs them only on the system's rdma-core, whose EFA provider has no WRITE."""
    suites = "Efa*" if rig.kind == "efa" else "Dc*:Xrc*-*Thousands*"
    job = rig.near.start([PROGRAM.with_name("card_tests"), f"--gtest_filter={suites}"])
    assert job.wait() == 0, str(job)
    assert int(re.search(r"PASSED  \] (\d+)", job.stdout)[1]) > 10
    assert "SKIPPED" not in job.stdout
