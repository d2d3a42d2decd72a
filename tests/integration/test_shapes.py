"""Threads, QPs, shared queues, directions, events, addressing and the fast paths."""

import pytest

LOOPS = ["latency", "bandwidth"]
NOT_IWARP = ("sim", "rxe", "rxe-pair", "mlx5", "device")


@pytest.mark.parametrize("name", LOOPS)
def test_threads_and_qps_share_the_count(rig, name):
    run = rig.run(f"{name} -s 100 --threads 2 -q 3")
    for point in run.verified():
        assert len(point["placement"]) == 4
        assert point.get("sent", point["repetitions"][0]["operations"]) == 60
    assert len(run.having(transport="rc")) == 3


@pytest.mark.parametrize("name", LOOPS)
def test_bidirectional_has_a_flow_each_way(rig, name):
    for point in rig.run(f"{name} -c rc -s 64 -b").verified():
        assert [(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"]] == [(0, 1), (1, 0)]
        assert all(flow["metrics"] for flow in point["flows"])
        assert point["repetitions"][0]["operations"] == 120


@pytest.mark.core("rxe", "siw")
@pytest.mark.parametrize("name", LOOPS)
def test_a_shared_receive_queue(rig, name):
    run = rig.run(f"{name} --op send -s 64 -q 3 --srq")
    assert len(run.verified()) == {"siw": 1, "mlx5": 5}.get(rig.driver, 3) or rig.kind == "device"


def test_credits_hold_a_sender_to_a_small_receive_queue(rig):
    run = rig.run("postlist --op send -c rc -l 1,3 -r 5 -q 2 --srq off,on --rx-postlist 1,2")
    assert len(run.verified()) >= (4 if rig.kind == "device" else 8)
    for point in run.having():
        for port in point["counters"]:
            for name in ("rnr_retries", "rcvd_rnr_err", "send_rnr_err", "out_of_buffer"):
                assert port["hw_counters"].get(name, 0) == 0


@pytest.mark.core("rxe")
@pytest.mark.parametrize("name", LOOPS)
def test_completion_events(rig, name):
    run = rig.run(f"{name} --op read,send -s 64 -e")
    assert all(point["params"]["events"] for point in run.verified())
    assert len(run.having(transport="rc")) == 2


@pytest.mark.core("rxe-pair")
@pytest.mark.parametrize("name", LOOPS)
def test_rdma_cm(rig, name):
    on_card = "load the rdma_ucm module" if rig.is_roce_card else "give its IPoIB interface one"
    lack = on_card if rig.kind == "mlx5" else None
    run = rig.run(f"{name} -s 64 -q 2 -R --tclass 104", status=2 if lack else 0)
    if lack:
        assert lack in run.having("skipped", op="send", transport="rc")[0]["reason"]
        return
    assert all(point["params"]["rdma_cm"] and point["params"]["mtu"] for point in run.verified())
    assert len(run.having(transport="rc")) == 3
    assert len(run.having(transport="ud")) == (0 if rig.driver == "siw" else 1)


@pytest.mark.core("rxe")
@pytest.mark.on(*NOT_IWARP)
def test_path_settings(rig):
    run = rig.run("bandwidth --op send -s 200,3000 -m 256 --sl 3 --tclass 104 --flow-label 77 --pkey 0xffff")
    wanted = {"mtu": 256, "sl": 3, "tclass": 104, "flow_label": 77, "pkey": 0xFFFF}
    assert run.verified() == run.having(**wanted)
    assert len(run.having(transport="rc")) == 2
    assert "partition" in rig.run("latency --op read -c rc -s 8 --pkey 0x1234", status=2).point["reason"]


@pytest.mark.on(*NOT_IWARP)
def test_unreliable_transports_report_received_beside_sent(rig):
    run = rig.run("bandwidth --op send,write-imm -c uc,ud -s 64")
    for point in run.verified():
        assert point["sent"] == 60
        assert 0 < point["received"] <= 60
        assert point["repetitions"][0]["operations"] == point["received"]
    assert "received" in run.job.stdout.lower()


@pytest.mark.core("rxe")
@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.parametrize("flags", ["--post-api wr", "--poll-api extended", "--lock-free-cq"])
@pytest.mark.on("sim", "rxe", "siw", "mlx5")
def test_extended_apis(rig, name, flags):
    operations = "write,read,send,write-imm,send-imm,fetch-add,compare-swap" if "wr" in flags else "read,send"
    run = rig.run(
        f"{name} --op {operations} -c rc,ud -s 8 -I off,max {flags}",
        status=2 if rig.driver == "siw" else 0,
    )
    if rig.driver == "siw":
        reason = run.having("skipped", op="read", transport="rc")[0]["reason"]
        assert "ibv_wr_*" in reason or "extended CQ" in reason
    else:
        assert len(run.verified()) == (18 if "wr" in flags else 6)


@pytest.mark.on("sim", "rxe", "siw", "mlx5")
def test_isolation(rig):
    run = rig.run("bandwidth --op send -c rc -s 64 --threads 2 --isolation shared,context,thread-domain")
    expected = {"sim": 3, "mlx5": 3, "rxe": 2, "siw": 1}[rig.driver]
    assert [point["params"]["isolation"] for point in run.verified()] == [
        "shared",
        "context",
        "thread-domain",
    ][:expected]
    assert expected == 3 or "thread domain" in run.points[2]["reason"]


@pytest.mark.on("rxe")
def test_nic_timestamps_are_refused_where_the_device_has_none(rig):
    assert "timestamps" in rig.run("latency --op read -c rc -s 8 --nic-timestamps", status=2).text


def test_relaxed_ordering_is_never_on_polled_memory(rig):
    run = rig.run("latency -c rc -s 64 --relaxed-ordering")
    assert [point["params"]["op"] for point in run.verified()] == ["read", "send"]
    assert "relaxed ordering" in run.having("skipped", op="write")[0]["reason"]


@pytest.mark.on("sim", "rxe", "siw", "mlx5", "device")
def test_alignment_and_working_set(rig):
    length = ["-n", "1500", "--repetitions", "1"]
    flags = "-s 100 --align 256 --offset 3 --working-set 281856 --poll-batch 3"
    run = rig.run(f"bandwidth -c rc {flags}", length=length)
    assert [point["repetitions"][0]["verified_bytes"] for point in run.verified()] == [1101 * 100] * 3
