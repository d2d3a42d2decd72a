"""What goes wrong on the device or the wire fails a point, with a cause, or is counted."""

import json
import re

import pytest

from disturbances import as_nobody, changed, flap_under_traffic, lossy, netem
from rig import ALL_OPERATIONS, PROGRAM, counted, value

ONCE = ["--warmup", "1ms", "--repetitions", "1"]
sim_only = pytest.mark.on("sim")


@sim_only
@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_damaged_byte_fails_every_operation(rig, name):
    words = f"{name} --op {ALL_OPERATIONS} -s 8,5000"
    run = rig.run(words, "--timeout", "2s", device=rig.profile(corrupt=1), status=1)
    assert not run.having("ok")
    assert len(run.having("failed")) == 22
    for point in run.having("failed"):
        assert "payload check failed" in point["reason"], point["name"]
        assert "metrics" not in point


@sim_only
def test_no_verify_leaves_the_payload_unchecked_and_says_so(rig):
    point = rig.run("bandwidth --op write -c rc -s 64 --no-verify", device=rig.profile(corrupt=1)).point
    assert point["payload_check"] == "not_done"
    assert point["repetitions"][0]["verified_bytes"] is None


@sim_only
def test_damage_found_by_the_agent_reaches_the_client(rig):
    _, address = rig.serve()
    words = "bandwidth --op write -c rc -s 64"
    run = rig.run(words, device=rig.profile(corrupt=1), peer=["--peer", address], status=1)
    assert "rank 1, target): payload check failed" in run.point["reason"]


@sim_only
def test_an_error_completion_at_the_agent_reaches_the_client(rig):
    _, address = rig.serve(device=rig.profile(fail_after=20))
    run = rig.run("latency --op send,read -c rc -s 64", peer=["--peer", address], status=1)
    assert "rank 1, target): a request completed with" in run.points[0]["reason"]
    assert run.points[1]["status"] == "ok"
    assert run.result["complete"]


@sim_only
def test_a_link_that_never_answers_meets_the_timeout(rig):
    run = rig.run("latency -c rc -s 8 --timeout 300ms", device=rig.profile(latency_ns=10**10), status=1)
    assert ["nothing completed or arrived for 300" in point["reason"] for point in run.points] == [True] * 3


@sim_only
def test_loss_is_counted_and_is_not_a_failure(rig):
    device = rig.profile(loss=0.25, seed=1)
    length = ["-n", "2000", "--repetitions", "1"]
    for point in rig.run(
        "bandwidth --op send,write-imm -c uc,ud -s 64", device=device, length=length
    ).verified():
        assert point["sent"] == 2000
        assert 1350 < point["received"] < 1650
    point = rig.run("bandwidth --op write -c uc -s 64", device=device).point
    assert point["received"] == 60 - counted(point, "dropped_messages")
    assert 0 < point["repetitions"][0]["lost_slots"] == 60 - point["received"] < 40


@sim_only
@pytest.mark.usefixtures("driven_clock")
def test_a_ping_pong_outlives_loss_and_a_lost_ping_gives_no_sample(rig):
    device = rig.profile(loss=0.1, seed=1, latency_ns=1000)
    run = rig.run("latency --op write,send -c uc,ud -s 64 -q 1,2", device=device)
    assert len(run.verified()) == 6
    for point in run.having():
        (repetition,) = point["repetitions"]
        assert repetition["unanswered"] > 0
        assert repetition["operations"] + repetition["unanswered"] == 60
        assert sum(count for *_, count in point["histogram"]["buckets"]) == repetition["operations"]
        assert value(point, "latency_p50_ns") == value(point, "latency_max_ns") == 1000


@sim_only
@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_total_loss_is_a_failure(rig, name):
    words = f"{name} --op write,send -c uc -s 64 --timeout 400ms"
    run = rig.run(words, device=rig.profile(loss=1), status=1)
    assert ["arrived" in point["reason"] for point in run.having("failed")] == [True, True]
    assert "NaN" not in json.dumps(run.result)


@sim_only
@pytest.mark.parametrize("words", ["latency", "bandwidth", "bandwidth --poll-api extended"])
@pytest.mark.parametrize(
    ("fault", "name"), [("fail_after", "IBV_WC_GENERAL_ERR"), ("event_after", "IBV_EVENT_PATH_MIG_ERR")]
)
def test_an_error_completion_or_event_is_described_and_fails_one_point(rig, words, fault, name):
    run = rig.run(f"{words} --op read,send -c rc -s 64", device=rig.profile(**{fault: 20}), status=1)
    assert [point["status"] for point in run.points] == ["failed", "ok"]
    assert re.search(rf"{name}.* on QP 0x[1-9a-f]\w*; .*READ of 64 B on RC", run.points[0]["reason"])


@pytest.mark.on("rxe-pair")
def test_the_kernels_error_completion_is_described_and_fails_one_point(rig):
    route = "198.51.100.2/32 dev eth1 mtu lock 1500"
    with changed(rig.near, f"ip route add {route}", f"ip route del {route}"):
        run = rig.run("bandwidth --op write -c rc -s 4K,64", device="rxe1", status=1)
    assert [point["status"] for point in run.points] == ["failed", "ok"]
    assert re.search(r"IBV_WC_\w+_ERR.* on QP 0x.*MTU.*WRITE of 4 KiB on RC", run.points[0]["reason"])


@pytest.mark.on("rxe")
@pytest.mark.parametrize("connect", [[], ["-R"]], ids=["verbs", "rdma_cm"])
def test_a_link_that_flaps_fails_one_point_though_an_idle_agent_hears_of_it_too(rig, connect):
    suite = rig.path(".suite.json")
    one_point = {"cpu_node": 0, "memory_node": 0, "depth": 16}
    alone = {"benchmark": "numa-loopback", "axes": one_point, "settings": {"duration": "10s"}}
    with_the_agent = {"benchmark": "bandwidth", "settings": {"iterations": 60}}
    axes = {"op": "read", "transport": "rc", "size": 8}
    settings = {"repetitions": 1, "shuffle": False}
    suite.write_text(json.dumps({"axes": axes, "settings": settings, "benchmarks": [alone, with_the_agent]}))
    run = rig.start(f"{suite} --timeout 10min", *connect, peer=["--peer", rig.serve()[1]], length=[])
    run.wait_for_first_point()
    flap_under_traffic(run.job)
    assert [point["status"] for point in run.finish(1).points] == ["failed", "ok"], run.text
    assert re.search(
        r"IBV_EVENT_PORT_ERR.* on port 1; the link went down.*READ of 8 B", run.points[0]["reason"]
    )
    assert re.search("before the point, .*IBV_EVENT_PORT_ERR", " ".join(run.points[1]["warnings"]))


@pytest.mark.on("rxe-pair")
def test_a_little_loss_on_uc_and_ud_is_reported_and_the_run_goes_on(rig):
    # Of 1200 packets each lost with a chance of 1%, none is lost once in 170,000 tries.
    with lossy(rig, "1%", [rig.near, rig.far]):
        streams, pings = (
            rig.run(f"{words} --op send -c uc,ud -s 64", device="rxe1", length=["-n", count, *ONCE])
            for words, count in (("bandwidth -t 16", 600), ("latency", 300))
        )
    assert len(streams.verified()) == len(pings.verified()) == 2
    assert sum(point["received"] for point in streams.points) < 1200
    assert sum(point["repetitions"][0]["unanswered"] for point in pings.points) > 0
    assert "timed out" in pings.job.stdout


@pytest.mark.on("rxe-pair")
def test_loss_on_rc_is_repaired_and_flagged(rig):
    with lossy(rig, "3%", [rig.near]):
        run = rig.run(
            "bandwidth --op write -c rc -s 64 -t 16",
            device="rxe1",
            length=["-n", "400", "--repetitions", "1"],
        )
    assert run.verified()[0]["repetitions"][0]["operations"] == 400
    assert counted(run.point, "completer_retry_err") > 0
    assert any("completer_retry_err" in text and "retransmitted" in text for text in run.point["warnings"])
    assert "retransmitted" in run.job.stderr


@pytest.mark.on("rxe-pair")
def test_a_wrong_gid_is_named_with_those_that_work(rig):
    text = rig.run("latency --op read -c rc -s 8 -x 1 --peer-gid-index 0", status=2).text
    flags = re.search(r"use '(--gid-index \d+ --peer-gid-index \d+)'", text)[1]
    assert rig.run(f"latency --op read -c rc -s 8 {flags}").verified()
    with netem(rig.far, "loss 100%", "eth1"):
        rig.near.shell("ip neigh flush dev eth1")
        run = rig.run("latency --op read -c rc -s 8", device="rxe1", status=1)
    assert re.search(r"GID \d+ \(198.51.100.* or choose another .*: 0 \(fe80", run.point["reason"])


@pytest.mark.on("rxe", "siw")
def test_an_unprivileged_user_is_told_how_much_locked_memory_is_needed(rig):
    sweep = ["bandwidth", "--op", "write", "-c", "rc", "-s", "4M,64", "-n", "10", "--repetitions", "1"]
    script = '"$@" -o /dev/shm/nobody.json >&2; cat /dev/shm/nobody.json'
    job = rig.near.start(
        ["bash", "-ec", script, "-", *as_nobody("--memlock=1048576"), PROGRAM, "run", *sweep]
    )
    assert job.wait() == 0, str(job)
    result = json.loads(job.stdout)
    assert re.search(
        r"needs at least 4\d* [KM]iB .* limit is 1 MiB.*ulimit -l", result["points"][0]["reason"]
    )
    assert result["points"][1]["status"] == "ok"
    assert any("locked-memory limit is 1 MiB" in text for text in result["warnings"])
