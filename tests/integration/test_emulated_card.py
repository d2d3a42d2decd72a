"""Other people's programs on the emulated card, and rdmabench when that card misbehaves.

The programs are unmodified, so they show that the card follows the real interface and not our habits.
"""

import re
from pathlib import Path

import pytest

from launchers import client_and_server, mpirun, run_perftest
from machines import NEWEST_RDMA_CORE, read
from rig import ALL_OPERATIONS, card_qps, once, value

pytestmark = pytest.mark.on("mlx5")
LOG = {"CARD_LOG": "1"}
# More than any ring here holds, so that each of them wraps.
MESSAGES = 140


def ping_pong_words(rig, words):
    """RoCE has no LIDs, and these programs do not choose a GID."""
    return [*words.split(), *(["-g", 3] if rig.is_roce_card else []), "-r", 16]


def row_and_qps(rig, words):
    """The figures of the client's one row, and the QP at each end."""
    rig.near.environment |= LOG
    client, server = run_perftest(rig, *words.split(), "-n", MESSAGES)
    assert server.wait() == 0, str(server)
    assert f"Link type       : {'Ethernet' if rig.is_roce_card else 'IB'}" in client.stdout
    assert "ibv_wr* API     : ON" in client.stdout
    return client.stdout.splitlines()[-2].split(), *card_qps(client), *card_qps(server)


def test_the_target_loads_the_rdma_core_that_it_names(rig):
    agent, address = rig.serve()
    assert rig.run("latency --op read -c rc -s 8", peer=["--peer", address]).verified()
    maps = Path("/proc", read(agent.stem.with_suffix(".pid")).strip(), "maps").read_text()
    libraries = {Path(name) for name in re.findall(r"/.*/lib(?:ibverbs|mlx5)\.so[.\d]*", maps)}
    assert sorted(path.name.partition(".")[0] for path in libraries) == ["libibverbs", "libmlx5"]
    home = NEWEST_RDMA_CORE.resolve() if rig.is_newest else Path("/usr/lib")
    for path in libraries:
        assert path.is_relative_to(home)
        # A library's version ends with the release of rdma-core.
        assert not rig.is_newest or path.name.endswith(home.name.replace("rdma-core-", "."))


@pytest.mark.parametrize(
    ("words", "transport", "inlined"),
    [
        ("ibv_rc_pingpong -s 16", "RC", MESSAGES),
        ("ibv_rc_pingpong -s 5000 --events", "RC", 0),
        ("ibv_rc_pingpong -s 8193 --chk", "RC", 0),
        ("ibv_rc_pingpong -s 5000 --chk --new_send", "RC", 0),
        ("ibv_uc_pingpong -s 5000 --chk", "UC", 0),
        ("ibv_ud_pingpong -s 1000 --chk", "UD", 0),
    ],
)
def test_rdma_cores_ping_pongs_work(rig, words, transport, inlined):
    rig.near.environment |= LOG
    for end in client_and_server(rig, *ping_pong_words(rig, words), "-n", MESSAGES):
        assert end.wait() == 0, str(end)
        assert f"{2 * MESSAGES * int(words.split()[2])} bytes in" in end.stdout
        assert "invalid data" not in end.stdout
        (qp,) = card_qps(end)
        assert (qp["type"], qp["inlined"]) == (transport, inlined)
        assert qp["wqes"] == qp["doorbells"] == qp["blueflames"] == qp["cqes"] == qp["arrivals"] == MESSAGES


def test_the_ping_pongs_data_check_sees_the_bytes_that_the_card_moved(rig):
    # The card damages a message's middle byte, and the program checks the first byte of each page.
    rig.near.environment["CARD_FAULT"] = "damage:1"
    _, server = client_and_server(rig, *ping_pong_words(rig, "ibv_rc_pingpong -s 8193 --chk"), "-n", 1)
    assert server.wait() == 0, str(server)
    assert re.findall(r"invalid data in page (\d+)", server.stdout) == ["1"]


def test_ib_write_lat_works(rig):
    row, *qps = row_and_qps(rig, "ib_write_lat -s 28")
    assert row[:2] == ["28", str(MESSAGES)]
    assert len(qps) == 2
    for qp in qps:
        assert qp["wqes"] == qp["inlined"] == qp["blueflames"] == qp["arrivals"] == MESSAGES
        # The control and address segments have 16 B each, and inline data has a 4 B header.
        assert qp["wqe_bytes"] == 64


def test_ib_send_bw_works(rig):
    row, sender, receiver = row_and_qps(rig, "ib_send_bw -s 5000 -t 32 -l 4 -Q 4")
    assert row[:2] == ["5000", str(MESSAGES)]
    assert sender["wqes"] == receiver["arrivals"] == MESSAGES
    assert sender["doorbells"] == sender["cqes"] == MESSAGES / 4
    assert sender["blueflames"] == receiver["wqes"] == 0


def test_a_rule_that_any_process_breaks_fails_the_test(rig):
    words = [*ping_pong_words(rig, "ibv_rc_pingpong -s 64"), "-n", 1]
    client, server = client_and_server(rig, *words, on_client=["-s", 65], status=1)
    assert "remote invalid request" in client.stderr
    assert server.wait() == 1, str(server)
    with pytest.raises(AssertionError, match="RECV 0 cannot take 65 B"):
        rig.end_test()


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_damaged_byte_fails_every_operation(rig, name):
    words = f"{name} --op {ALL_OPERATIONS} -s 8,1000 --timeout 60s"
    run = rig.run(words, peer=[], environment={"CARD_FAULT": "damage:1"}, status=1)
    assert not run.having("ok")
    assert len(run.having("failed")) == 48
    for point in run.having("failed"):
        assert "payload check failed" in point["reason"], point["name"]


@pytest.mark.parametrize("words", ["latency", "bandwidth", "bandwidth --poll-api extended"])
def test_an_error_cqe_is_described_and_fails_one_point(rig, words):
    run = rig.run(f"{words} --op read,send -c rc -s 64", environment={"CARD_FAULT": "error:20"}, status=1)
    assert [point["status"] for point in run.points] == ["failed", "ok"]
    assert re.search(
        r"IBV_WC_REM_\w+_ERR.* on QP 0x[1-9a-f]\w*; .*READ of 64 B on RC", run.points[0]["reason"]
    )


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_card_that_stalls_meets_the_timeout(rig, name):
    words = f"{name} --op read -c rc -s 8 --timeout 500ms"
    run = rig.run(words, peer=[], environment={"CARD_FAULT": "stall:20"}, status=1)
    assert "nothing completed or arrived for 500" in run.point["reason"]


def test_the_gaps_between_the_cards_timestamps_fill_the_repetition(rig):
    (point,) = rig.run("latency --op read -c rc -s 8 --nic-timestamps", length=once(60)).verified()
    # Whatever the machine's load, the 59 gaps span every request but the first and the last.
    least = 60 * value(point, "latency_mean_ns") - 2 * value(point, "latency_max_ns")
    most = 1e9 * point["repetitions"][0]["seconds"]
    assert 0.95 * least <= 59 * value(point, "completion_gap_mean_ns") <= 1.05 * most
    assert value(point, "completion_gap_min_ns") > 0


def test_ranks_that_mpirun_starts_meet_on_the_card(rig):
    # Otherwise Open MPI would try the card for its own messages.
    options = ["--mca", "pml", "ob1"]
    run = mpirun(rig, "bandwidth -c rc -s 64", ["mlx5_0"] * 2, *once(60), options=options).finish()
    assert (run.result["rendezvous"], len(run.verified())) == ("mpi", 3)


def test_the_result_has_the_links_address_and_the_cards_inline_limits(rig):
    run = rig.run("latency --op send -c rc,ud -s 8")
    assert len(run.verified()) == 2
    for host in run.result["hosts"]:
        (device,) = host["devices"]
        # The provider grants 16 B more, but a WQE's size field counts only to 63 segments of 16 B.
        limits = {"rc": 972, "uc": 972, "ud": 940, "dc": 924, "xrc": 956}
        assert (device["driver"], device["max_inline"]) == ("mlx5_core", limits)
        if rig.is_roce_card:
            assert (device["gid"], device["gid_type"], device["mtu"]) == ("127.0.0.1", "v2", 1024)
        else:
            assert (device["lid"], device["mtu"]) == (7, 4096)
