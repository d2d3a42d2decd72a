"""SRD, DC and XRC: what is posted, on the vendors' providers, and what is timed, on the driven clock."""

import re

import pytest

from rig import ALL_OPERATIONS, PROGRAM, card_qps, counted, exactly, once, value

WITHOUT_ATOMICS = "write,read,send,write-imm,send-imm"
DELAY, JITTER, RECONNECT = 10_000, 4_000, 3_000


def device_for(rig, transport):
    """A card is the device already."""
    return {"device": "sim:efa" if transport == "srd" else "sim:connectx-ib"} if rig.kind == "sim" else {}


def own_transports(rig):
    if rig.kind != "device":
        return {"sim": ["dc", "xrc", "srd"], "mlx5": ["dc", "xrc"], "efa": ["srd"]}[rig.kind]
    swept = " ".join(planned_names(rig, "bandwidth", *rig.device))
    offered = [name for name in ("dc", "xrc", "srd") if f"transport:{name}" in swept]
    return offered or pytest.skip("the device has no DC, XRC or SRD")


def operations_of(rig, transport):
    if transport != "srd":
        return ALL_OPERATIONS
    if rig.kind == "device":
        # EFAs have gained READ and then WRITE over their generations.
        run = rig.run(f"bandwidth -c srd -s 8 --op {WITHOUT_ATOMICS}")
        return ",".join(point["params"]["op"] for point in run.verified())
    return "read,send,send-imm" if rig.target == "efa" else WITHOUT_ATOMICS


def run_all(rig, words, transport, count, **options):
    run = rig.run(words, "-c", transport, **device_for(rig, transport), **options)
    assert len(run.verified()) == len(run.points) == count, run.text
    return run


def reasons(run):
    return [point["reason"] for point in run.having("skipped")]


def planned_names(rig, benchmark, *words):
    job = rig.command("run", benchmark, *words, "--benchmark_list_tests")
    assert job.wait() == 0, str(job)
    return job.stdout.split()


@pytest.mark.without_rc
@pytest.mark.on("sim", "mlx5", "efa", "device")
@pytest.mark.core("mlx5", "efa:newest")
@pytest.mark.parametrize("benchmark", ["latency", "bandwidth"])
def test_every_operation_reaches_every_target(rig, benchmark):
    for transport in own_transports(rig):
        operations = operations_of(rig, transport)
        words = f"{benchmark} --op {operations} -s 8 -q 2 --targets 3 --check-messages 24"
        run = run_all(rig, words, transport, len(operations.split(",")))
        # A slot that no message reached would fail the check.
        assert min(point["repetitions"][0]["checked_messages"] for point in run.points) >= 24


@pytest.mark.without_rc
@pytest.mark.on("sim", "mlx5", "efa", "device")
@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("bandwidth --op send -s 0,8K -b --threads 2", 2),
        ("bandwidth --op send -s 64 -r 4 -t 32 --targets 1,2 --events off,on", 4),
        ("bandwidth --op read -s 64,1M -l 1,8 --poll-api poll-cq,extended", 8),
        ("latency --op send -s 8 --inline off,max --targets 2 --events off,on", 4),
        ("postlist-latency --op read,send --batch 1,8", 8),
        ("load-latency --op read,send --rate 10k", 4),
        ("mr-scaling --op read --regions 4 --working-set 64K --huge-pages off", 1),
        ("scatter-gather --op send -s 1K --pieces 2", 2),
        ("latency --op read -s 8 --background 1 --background-path to-peer", 1),
    ],
)
def test_the_common_loops_and_their_options_work(rig, words, count):
    for transport in own_transports(rig):
        if re.search(r"\bread\b", words) and "read" not in operations_of(rig, transport):
            pytest.skip("this EFA has no READ")
        run_all(rig, words, transport, count)


@pytest.mark.on("sim", "mlx5")
def test_dc_and_xrc_take_what_rc_takes(rig):
    for transport in "dc", "xrc":
        run_all(rig, "bandwidth --op send -s 64 -q 3 --srq", transport, 1)
        run_all(rig, "mix -q 2", transport, 3)
        run_all(rig, "sequence", transport, 4)
    run_all(rig, "bandwidth --op write,send -s 64 --post-api post-send --targets 2", "xrc", 2)
    run_all(rig, "bandwidth --op write,send -s 64 --dc-streams 2 --targets 4 --srq off", "dc", 2)


@pytest.mark.on("mlx5", "efa")
@pytest.mark.core("mlx5-ib", "efa")
def test_gpu_memory_is_flushed_and_checked(rig):
    rig.near.environment["LD_LIBRARY_PATH"] = PROGRAM.with_name("gpus")
    for transport in own_transports(rig):
        for benchmark in "latency", "bandwidth":
            run_all(rig, f"{benchmark} --op read,send -s 8 --memory cuda", transport, 2, peer=[])


@pytest.mark.on("efa")
@pytest.mark.core("efa:newest")
def test_the_check_passes_although_the_card_reorders_and_fails_if_it_damages(rig):
    words = f"bandwidth --op {operations_of(rig, 'srd')} -c srd -s 4K --check-messages 200"
    run = rig.run(words, length=once(600), environment={"CARD_LOG": 1})
    assert len(run.verified()) == len(run.points)
    # Only a WRITE can be seen half written, and Debian's provider has none.
    for disorder in ["overtaken", "late_cqes"] + ["torn"] * rig.is_newest:
        assert sum(qp.get(disorder, 0) for qp in card_qps(run.job)) > 0, disorder
    run = rig.run(words, length=once(600), environment={"CARD_FAULT": "damage:7"}, status=1)
    assert ["payload check failed" in point["reason"] for point in run.points] == [True] * len(run.points)


@pytest.mark.on("efa")
@pytest.mark.core("efa")
def test_efas_statuses_are_explained_in_its_terms(rig):
    run = rig.run("latency --op read -c srd -s 8", environment={"CARD_FAULT": "error:20"}, status=1)
    assert "on EFA this means that the key or the address is not registered" in run.point["reason"]
    assert "firmware" not in run.point["reason"]


@pytest.mark.on("mlx5", "efa")
@pytest.mark.core("mlx5-ib", "efa")
def test_what_a_card_or_its_library_lacks_is_skipped_with_the_reason(rig):
    def reason(words, lacks):
        run = rig.run(f"bandwidth -s 8 {words}", peer=[], environment={"CARD_LACKS": lacks}, status=2)
        return run.text

    if rig.kind == "efa":
        assert "has no read on SRD; it takes an instance type that has it" in reason(
            "-c srd --op read", "read"
        )
        assert "for WRITE rdma-core 46" in reason("-c srd --op write", "write")
        assert "has no DC QPs; they take an mlx5 card" in reason("-c dc --op read", "")
    else:
        assert "has no DC QPs" in reason("-c dc --op read", "dc")
        assert "has no XRC QPs" in reason("-c xrc --op read", "xrc")
        assert "has no streams on DC" in reason("-c dc --op read --dc-streams 2", "streams")
        assert "has no SRD QPs; they take an AWS EFA" in reason("-c srd --op read", "")


@pytest.mark.on("rxe", "siw")
@pytest.mark.core("rxe")
def test_a_software_device_has_none_of_them_and_plans_none(rig):
    run = rig.run("latency --op read -s 8 -c rc,srd,dc,xrc")
    assert [point["params"]["transport"] for point in run.verified()] == ["rc"]
    assert len(reasons(run)) == 3
    assert {name.split("/")[2] for name in planned_names(rig, "latency")} == {
        f"transport:{transport}" for transport in ("rc", "uc", "ud")
    }


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("profile", "words", "reason"),
    [
        ("connectx-ib", "bandwidth -c rc --targets 2", "a QP of RC has one target"),
        ("connectx-ib", "bandwidth -c dc --post-api post-send", "give --post-api wr"),
        ("connectx-ib", "bandwidth -c dc --dc-streams 32", "has 16 streams on DC; lower --dc-streams"),
        ("connectx-ib", "bandwidth -c xrc --dc-streams 2", "has no streams on XRC"),
        ("connectx-ib", "bandwidth -c xrc --op send --srq --targets 2", "the targets are the SRQs"),
        ("connectx-ib", "bandwidth -c dc -R", "rdma_cm connects only RC and UD"),
        ("connectx-ib", "bandwidth -c dc --targets 4096 -t 16", "--depth x --targets is above"),
        ("connectx-ib", "rnr-storm -c xrc", "does not name a destination in each request"),
        ("efa", "bandwidth -c srd --op send -s 9000", "above the 8928"),
        ("efa", "bandwidth -c srd --op fetch-add", "fetch-add needs RC"),
        ("efa", "bandwidth -c srd --op write -Q 2", "every request signalled"),
        ("efa", "bandwidth -c srd --op write -I 8", "--inline is above the 0 B"),
        ("efa", "scatter-gather --op write --pieces 2 --gather sge", "only a SEND can have pieces"),
        ("efa", "mix", "by the order of completions"),
    ],
)
def test_what_cannot_work_is_skipped_with_the_reason(rig, profile, words, reason):
    size = [] if " -s " in words else ["-s", "8"]
    assert reason in rig.run(words, *size, device=f"sim:{profile}", status=2).text


@pytest.mark.on("sim")
def test_what_srd_ignores_is_warned_of(rig):
    flags = {"--mtu": "1024", "--sl": "1", "--tclass": "4", "--flow-label": "7", "--read-depth": "2"}
    words = " ".join(f"{flag} {setting}" for flag, setting in flags.items())
    (point,) = rig.run(f"latency -c srd --op read -s 8 {words}", device="sim:efa").verified()
    assert {f"{flag} has no effect on read on SRD" for flag in flags} <= set(point["warnings"])


@pytest.mark.on("sim")
def test_default_sweeps_add_only_what_the_device_has(rig):
    for benchmark in "latency", "bandwidth":
        usual = planned_names(rig, benchmark, "-d", "sim:e810")
        assert planned_names(rig, benchmark, "-d", "no_such_device") == usual
        for profile, added in ("efa", {"srd"}), ("connectx-ib", {"dc", "xrc"}):
            names = planned_names(rig, benchmark, "-d", f"sim:{profile}")
            assert [name for name in names if name in usual] == usual
            assert {re.search("transport:([a-z]+)", name)[1] for name in set(names) - set(usual)} == added


@pytest.mark.on("sim", "efa")
@pytest.mark.core("efa:newest")
def test_on_an_efa_srd_takes_the_place_of_rc(rig):
    options = device_for(rig, "srd")
    run = rig.run("qp-scaling --op read -q 2 --measure rate", **options)
    assert [point["name"] for point in run.verified()] == [
        "qp-scaling/op:read/measure:rate/qps:2/transport:srd"
    ]
    assert "has no RC QPs" in rig.run("qp-scaling --op read -q 2 -c rc", **options, status=2).text
    if rig.target == "efa":
        return
    run = rig.run("regression --benchmark_filter=size:(8|64)$", **options)
    assert {(point["benchmark"], point["params"]["op"]) for point in run.having(transport="srd")} >= {
        ("latency", "write-imm"),
        *((benchmark, op) for benchmark in ("latency", "bandwidth") for op in ("read", "send")),
        ("bandwidth", "write"),
    }
    assert "on SRD a WRITE's last byte may land first" in run.text


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
class TestTimes:
    def figures(self, rig, words, metric, count=200, warmup="1ms", **keys):
        device = rig.profile(transports=["rc", "ud", "srd", "dc", "xrc"], latency_ns=DELAY, **keys)
        points = rig.run(words, device=device, length=once(count, warmup)).verified()
        assert [counted(point, "rule_violations") for point in points] == [0] * len(points)
        return [value(point, metric) for point in points] if metric else points

    def test_a_latency_is_the_delay(self, rig):
        words = "latency -c srd,dc,xrc -s 8 --op"
        assert self.figures(rig, f"{words} write,send --targets 1,3", "latency_max_ns") == [DELAY] * 12
        assert self.figures(rig, f"{words} read --targets 1,3", "latency_max_ns") == [2 * DELAY] * 6

    def test_a_dci_pays_for_each_change_of_target_that_no_stream_hides(self, rig):
        words = "latency -c dc --op read -s 8 --targets 1,2,4 --dc-streams 1,2"
        points = self.figures(rig, words, None, dc_reconnect_ns=RECONNECT, dci_streams=2)
        assert {
            (point["params"]["targets"], point["params"]["dc_streams"]): value(point, "latency_mean_ns")
            - 2 * DELAY
            for point in points
        } == {(1, 1): 0, (1, 2): 0, (2, 1): RECONNECT, (2, 2): 0, (4, 1): RECONNECT, (4, 2): RECONNECT}

    def test_a_full_dci_changes_target_with_every_request(self, rig):
        words = "bandwidth -c dc --op write -s 8 --targets 2,4 -q 1,2"
        for point in self.figures(rig, words, None, count=4000, dc_reconnect_ns=RECONNECT):
            seconds = 4000 / point["params"]["qps"] * RECONNECT / 1e9 + 2 * DELAY / 1e9
            assert value(point, "ops_per_second") == pytest.approx(4000 / seconds, rel=1e-6)

    def test_an_open_loop_times_each_srd_request_to_its_own_completion(self, rig):
        # Twenty requests fall due within the jitter. Matched by order, they would all seem to take its half.
        words = "load-latency -c srd --op write -s 8 --arrivals constant --rate 5M"
        (point,) = self.figures(rig, words, None, count=10_000, srd_jitter_ns=JITTER)
        for metric, share in ("min", 0), ("p50", 0.5), ("p99", 0.99), ("max", 1):
            added = value(point, f"latency_{metric}_ns") - 2 * DELAY
            assert added == pytest.approx(share * JITTER, abs=0.05 * JITTER), metric

    def test_an_srd_batch_ends_with_its_slowest_request(self, rig):
        words = "postlist-latency -c srd --op write --posting chained --batch 1,15"
        means = self.figures(rig, words, "latency_mean_ns", count=1000, srd_jitter_ns=JITTER)
        # The greatest of n even draws has the mean n / (n + 1).
        assert [(mean - 2 * DELAY) / JITTER for mean in means] == pytest.approx([1 / 2, 15 / 16], abs=0.02)

    @pytest.mark.parametrize("transport", ["srd", "dc", "xrc"])
    def test_credits_keep_every_send_from_an_empty_receive_queue(self, rig, transport):
        words = f"bandwidth -c {transport} --op send -s 8 -t 64 -r 8 --targets 1,3"
        for point in self.figures(rig, words, None, count=3000, srd_jitter_ns=20 * DELAY):
            assert point["repetitions"][0]["operations"] == 3000
            assert (counted(point, "rnr_retries"), counted(point, "out_of_buffer")) == (0, 0)

    def test_rc_outgrows_the_qp_cache_where_dc_and_xrc_do_not(self, rig):
        words = "connection-scaling --measure latency --peers 8,128 -c rc,xrc,dc,srd,ud"
        points = self.figures(
            rig, words, None, count=256, warmup="6ms", qp_cache_entries=64, qp_cache_miss_ns=500
        )
        added = {
            (point["params"]["transport"], point["params"]["peers"]): value(point, "latency_mean_ns") - DELAY
            for point in points
        }
        assert added["rc", 128] == exactly(500)
        assert [added[transport, 128] for transport in ("xrc", "dc")] == [0, 0]
        assert [added[transport, 8] for transport in ("rc", "xrc", "dc", "srd", "ud")] == [0] * 5


@pytest.mark.on("sim", "mlx5", "efa", "rxe")
@pytest.mark.core("mlx5-ib", "efa", "rxe")
def test_connection_scaling_counts_the_qps_and_weighs_their_memory(rig):
    length = ["-n", "96", "--warmup", "0", "--repetitions", "2"]
    run = rig.run("connection-scaling --peers 16,96", **device_for(rig, "dc"), length=length)
    assert len(run.verified()) == len(run.points)
    # A DCI and an XRC QP only send, so each has a second QP for what comes back.
    qps = {"rc": [16, 96], "xrc": [4, 24], "dc": [16, 16], "srd": [1, 1], "ud": [1, 1]}
    offered = {"efa": ["srd", "ud"], "rxe": ["rc", "ud"]}.get(rig.kind, ["rc", "xrc", "dc", "ud"])
    assert [value(point, "qp_count") for point in run.points] == 2 * [
        n for name in offered for n in qps[name]
    ]
    if rig.kind == "sim":
        return
    for point in run.points:
        first, second = (each["metrics"]["queue_memory_bytes"] for each in point["repetitions"])
        assert first == pytest.approx(second, rel=0.05, abs=10_000), point["name"]
    for measure in ("rate", "latency") if "rc" in offered else ():
        few, many = (
            value(point, "queue_memory_bytes") for point in run.having(transport="rc", measure=measure)
        )
        # Each QP's queues take a page at least.
        assert 4096 <= (many - few) / 80 <= 8 * 4096
        assert value(run.having(transport="ud", measure=measure)[1], "queue_memory_bytes") < many / 4


@pytest.mark.on("sim", "siw")
@pytest.mark.core("siw")
def test_through_rdma_cm_it_counts_the_qps_and_gives_no_memory(rig):
    for point in rig.run("connection-scaling -c rc --peers 3 -R").verified():
        assert value(point, "qp_count") == 3
        assert "queue_memory_bytes" not in point["metrics"]
