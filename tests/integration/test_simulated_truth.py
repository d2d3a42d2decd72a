"""The simulated NIC knows what was posted, and what a real NIC would refuse."""

import math

import pytest

from rig import BENCHMARKS, PROGRAM, SHORT_CHECK, counted, once, value

pytestmark = pytest.mark.on("sim")


@pytest.mark.parametrize("count", [4800, 4801, 7])
@pytest.mark.parametrize("api", ["post-send", "wr"])
def test_what_is_posted_is_what_the_flags_say(rig, count, api):
    words = f"postlist --op write,read -c rc -l 1,12,16 -Q 1,5,48,64 -t 128 -I off,32 --post-api {api}"
    points = rig.run(words, length=once(count)).verified()
    assert len(points) == 48
    for point in points:
        params = point["params"]
        assert counted(point, "send_requests") == count
        assert counted(point, "doorbells") == math.ceil(count / params["postlist"])
        assert counted(point, "signaled_requests") == math.ceil(count / params["signal_every"])
        assert counted(point, "inline_requests") == (count if params["inlined"] else 0)
        assert params["inlined"] == (params["op"] == "write" and params["inline"] == 32)
        assert counted(point, "rule_violations") == 0


def test_a_timed_stream_also_posts_what_the_flags_say(rig):
    words = "postlist --op write,send -c rc,ud -l 12 -Q 48,50 -t 128"
    for point in rig.run(words, length=["-D", "10ms", "--repetitions", "1"]).verified():
        if point["params"]["op"] == "send" and point["params"]["transport"] == "rc":
            continue  # its receiver posts credits through the same port
        count = point.get("sent", point["repetitions"][0]["operations"])
        assert counted(point, "send_requests") == count == 12 * counted(point, "doorbells")
        assert counted(point, "signaled_requests") == math.ceil(count / point["params"]["signal_every"])


def test_a_batch_has_one_completion_and_as_many_doorbells_as_asked(rig):
    for point in rig.run("postlist-latency --batch 7", length=once(10)).verified():
        assert counted(point, "doorbells") == (10 if point["params"]["posting"] == "chained" else 70)
        assert counted(point, "signaled_requests") == 10
        assert point["repetitions"][0]["verified_bytes"] == 7 * 32


def test_the_least_depth_works_and_one_less_is_skipped(rig):
    run = rig.run("postlist --op write -c rc -l 12 -Q 16 -t 23,24", length=once(1000))
    assert "at least 24" in run.points[0]["reason"]
    assert run.points[1]["status"] == "ok"


def test_on_the_hosts_clock_nothing_beats_the_delay_or_the_link(rig):
    # Load can only slow a run, so these bounds hold under any. The driven clock gives the other side.
    points = rig.run("latency -s 64", device=rig.profile(latency_ns=2_000_000), length=once(5)).verified()
    assert len(points) == 6
    for point in points:
        assert value(point, "latency_min_ns") >= 0.99 * (4e6 if point["params"]["op"] == "read" else 2e6)
    run = rig.run("bandwidth -c rc -s 64K", device=rig.profile(link_gbps=0.2), length=once(100))
    assert [value(point, "bits_per_second") < 1.02 * 2e8 for point in run.verified()] == [True] * 3


def test_a_qp_cache_that_overflows(rig):
    device = rig.profile(qp_cache_entries=8, qp_cache_miss_ns=200_000)
    fits, overflows = rig.run(
        "bandwidth --op write -c rc -s 8 -t 1 -q 8,32", device=device, length=once(640)
    ).points
    assert counted(fits, "qp_cache_misses") <= 8
    assert counted(overflows, "qp_cache_misses") > 500


def test_two_ports_at_once(rig):
    point = rig.run("bandwidth --op write -c rc -s 64 -i 1,2", device=rig.profile(ports=2)).point
    assert [flow["from"]["port"] for flow in point["flows"]] == [1, 2]
    assert [port["hw_counters"]["send_requests"] for port in point["counters"]] == [60, 60]
    assert (
        rig.run("latency -s 8 --peer-ib-port 2", device=rig.profile(ports=2)).verified()[0]["path"] == "wire"
    )


def test_thousands_of_qps(rig):
    point = rig.run("bandwidth --op write -c rc -s 8 -q 4096 -t 4", length=once(4096 * 3)).point
    assert point["repetitions"][0]["verified_bytes"] == 4096 * 3 * 8


RIGHT_REASONS = {
    "null": ["moves no data"],
    "e810": ["has no UC QPs"],
    "broadcom": ["has no UC QPs"],
    "efa": ["has no RC QPs", "has no UC QPs", "for a send on SRD", "needs every request signalled"],
}
EVERYWHERE = ["UD has only", "needs RC", "must fit the MTU"]


@pytest.mark.parametrize(
    "profile", ["null", "ideal", "connectx-ib", "connectx-roce", "e810", "broadcom", "efa"]
)
def test_every_default_sweep_on_every_profile_runs_or_skips_for_the_right_reason(rig, profile):
    for benchmark in BENCHMARKS:
        run = rig.run(benchmark, device=f"sim:{profile}", length=[*once(8), *SHORT_CHECK])
        assert f"profile {profile}" in run.job.stdout
        for point in run.having("skipped"):
            assert any(reason in point["reason"] for reason in RIGHT_REASONS.get(profile, []) + EVERYWHERE)
        checks = {point["payload_check"] for point in run.having()}
        assert checks == {"not_done" if profile == "null" else "passed"}


def test_the_limits_of_real_nics(rig):
    e810 = rig.run("bandwidth --op fetch-add,send -c rc -s 8 --srq off,on -I 101,102", device="sim:e810")
    (point,) = e810.verified()
    assert (point["params"]["op"], point["params"]["inline"], point["params"]["srq"]) == ("send", 101, False)
    for reason in "has no atomics", "has no SRQ", "above the 101 B":
        assert reason in e810.job.stdout
    efa = rig.run("unsignaled --op send -c ud -Q 1,2", device="sim:efa")
    assert [point["status"] for point in efa.points] == ["ok", "skipped"]
    assert "every request signalled" in efa.points[1]["reason"]


def test_a_gid_table_with_holes_and_one_with_nothing(rig):
    gids = [
        {"index": 8, "gid": "::ffff:10.9.0.4", "type": "v1", "netdev": "pod0"},
        {"index": 9, "gid": "::ffff:10.9.0.4", "type": "v2", "netdev": "pod0"},
    ]
    device = rig.profile(link_layer="ethernet", gids=gids)
    for flags, index in ("", 9), ("-x 8", 8):
        run = rig.run(f"latency -s 8 {flags}", device=device)
        assert len(run.verified()) == 6
        assert run.result["hosts"][0]["devices"][0]["gid_index"] == index
    assert "same RoCE version" in rig.run("latency -x 8 --peer-gid-index 9", device=device, status=2).text
    empty = rig.profile(link_layer="ethernet", gids=[])
    assert "GID table is empty" in rig.run("latency", device=empty, status=2).text


def test_the_overhead_is_recorded_beside_the_figures(rig):
    rate = rig.run("bandwidth --op write -c rc -s 64K", device=rig.profile(link_gbps=1)).point
    assert rate["overhead"]["ceiling_ops_per_second"] > 100 * value(rate, "ops_per_second")
    assert not any("the CPU may limit" in warning for warning in rate["warnings"])
    latency = rig.run("latency --op read -c rc -s 8").point
    assert latency["overhead"]["latency_floor_ns"] > 0


def test_with_sim_runs_another_program_and_passes_on_its_status(rig):
    job = rig.command("with-sim", "e810", "--", "ibv_devinfo")
    assert job.wait() == 0
    assert "sim0" in job.stdout
    assert "SIMULATED" in job.stderr
    assert rig.command("with-sim", "--", "sh", "-c", "exit 7").wait() == 7


def test_sends_fill_a_deep_queue_and_a_shared_one(rig):
    points = rig.run("bandwidth --op send -c rc -s 8 -t 1024 -q 4 --srq off,on").verified()
    assert [point["params"]["rx_depth"] for point in points] == [2048, 8192]


def test_every_qp_gets_its_turn_at_scarce_shared_credits(rig):
    words = "bandwidth --op write-imm -c rc -s 64 -q 64 --srq -r 128 --working-set 4K"
    length = ["-D", "200ms", "--warmup", "0", "--repetitions", "1"]
    point = rig.run(words, device=rig.profile(latency_ns=200_000), length=length).point
    assert point["repetitions"][0]["verified_bytes"] == 64 * 64


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--op write -c rc --read-depth 4", "--read-depth has no effect on write"),
        ("--op read -c rc -I max", "--inline has no effect on read"),
        ("--op send -c rc -r 16", "too few RECVs"),
        ("--op write -c rc -l 64", "one whole postlist"),
        ("--op write -c uc -s 0", "that of sending"),
        ("--op send -c ud --mtu 1024", "--mtu has no effect on send on UD"),
    ],
)
def test_a_point_that_will_not_show_what_its_flags_suggest_has_a_warning(rig, flags, warning):
    run = rig.run(f"bandwidth {'' if '-s' in flags.split() else '-s 8'} {flags}")
    assert warning in " ".join(run.point["warnings"])
    assert warning in run.job.stderr


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("setup-cost --call register -s 4K --mtu 1024", "--mtu"),
        ("setup-cost --call create-cq --sl 1", "--sl"),
        ("rpc --design rc-write --poll-batch 4", "--poll-batch"),
        ("stream -s 64K --soak 1s", "--soak"),
    ],
)
def test_a_flag_that_a_benchmark_records_but_does_not_use_has_a_warning(rig, words, flag):
    run = rig.run(words)
    assert f"{flag} has no effect" in run.job.stderr
    for point in run.having():
        assert f"{flag} has no effect" in " ".join(point["warnings"]), point["name"]


def test_a_whole_run_is_clean_under_valgrind(rig):
    sweep = ["bandwidth", "-d", "sim", "-s", "64", "-n", "50", "--repetitions", "2", "--timeout", "120s"]
    memcheck = ["valgrind", "-q", "--fair-sched=yes", "--error-exitcode=99"]
    job = rig.command(
        "with-sim", "--", *memcheck, PROGRAM, "run", *sweep, *SHORT_CHECK, "-o", rig.path(".json")
    )
    assert job.wait() == 0, str(job)


def test_a_profile_that_copies_nothing_has_its_payload_check_reported_as_not_done(rig):
    point = rig.run("latency --op read -c rc -s 8", device=rig.profile(copy_payloads=False)).point
    assert point["payload_check"] == "not_done"
