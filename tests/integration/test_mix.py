"""Mixes, sequences and the shares of QPs."""

import json
import re

import pytest

from rig import card_qps, counted, exactly, once, value

# A byte takes a nanosecond, and the way there a microsecond.
WIRE = {"latency_ns": 1000, "link_gbps": 8}
READS_AND_WRITES = "90% read 64, 10% write 64K"
EVERY_OPERATION = "write 5000, read 100, send 3000, write-imm 8, send-imm 0, fetch-add, compare-swap"


def classes(point):
    params = point["params"]
    return {name: key for key, name in params.items() if key.startswith("class")}


def of_class(point, name, metric):
    return value(point, f"{classes(point)[name]}_{metric}")


@pytest.mark.on("sim")
def test_each_class_has_its_share_its_rate_and_its_latency(rig, driven_clock):
    run = rig.run("mix -t 1 --mix", READS_AND_WRITES, device=rig.profile(**WIRE), length=once(1040))
    (point,) = run.verified()
    assert point["name"] == "mix/mix:90%_read_64+10%_write_64K/depth:1"
    assert point["params"]["lap"] == 520
    rate = 1e9 / (0.9 * 2064 + 0.1 * 67536)
    assert value(point, "ops_per_second") == exactly(rate)
    assert value(point, "bits_per_second") == exactly(rate * 8 * (0.9 * 64 + 0.1 * 65536))
    assert point["repetitions"][0]["bytes"] == 936 * 64 + 104 * 65536
    assert point["histogram"]["count"] == 1040
    for name, share, size in ("read 64 B", 0.9, 64), ("write 64 KiB", 0.1, 65536):
        assert of_class(point, name, "share_ratio") == exactly(share)
        assert of_class(point, name, "ops_per_second") == exactly(share * rate)
        assert of_class(point, name, "bits_per_second") == exactly(share * rate * 8 * size)
        assert (
            of_class(point, name, "latency_min_ns") == of_class(point, name, "latency_max_ns") == 2000 + size
        )
    assert "class2, write 64 KiB (10%): 11.6 kops/s, 6.09 Gb/s, p50 67.5 us" in run.text


@pytest.mark.on("sim")
@pytest.mark.parametrize("shape", ["write,read -t 8 -Q 4", "write,read -t 12 -l 4 -Q 2", "write -t 1 -q 3"])
def test_with_a_full_queue_a_request_waits_for_those_before_it(rig, driven_clock, shape):
    words = f"mix -s 10000 --mix {shape}"
    (point,) = rig.run(words, device=rig.profile(link_gbps=8), length=once(1536)).verified()
    params = point["params"]
    assert point["histogram"]["count"] == 1536 // params["signal_every"]
    assert value(point, "bits_per_second") == exactly(8e9)
    assert value(point, "latency_max_ns") == 10000 * params["depth"] * params["qps"]
    assert counted(point, "doorbells") == 1536 // params["postlist"]


@pytest.mark.on("sim")
def test_an_open_loop_times_each_class_from_when_it_was_due(rig, driven_clock):
    profile = rig.profile(**WIRE)
    run = rig.run("mix --rate 10k,100k --mix", READS_AND_WRITES, device=profile, length=once(1040))
    idle, loaded = run.verified()
    assert (idle["saturated"], value(idle, "offered_ops_per_second")) == (False, exactly(10_000))
    assert of_class(idle, "read 64 B", "latency_max_ns") == 2064
    assert of_class(idle, "write 64 KiB", "latency_max_ns") == 67536
    # A READ that falls due 10 us after a WRITE waits for the rest of it.
    assert of_class(loaded, "read 64 B", "latency_max_ns") >= 65536 - 10_000 + 2064


@pytest.mark.on("sim")
def test_a_repetition_that_is_too_short_for_the_shares_says_so(rig):
    def warns(count):
        return (
            "so short that a class missed its share"
            in rig.run("mix --mix", "99.9% write 64, 0.1% write 1K", length=once(count)).text
        )

    # Only whole laps, here of 10,000, have the shares whatever the seed.
    assert (warns(100), warns(20_000)) == (True, False)


@pytest.mark.on("sim")
def test_the_exports_have_the_rate_and_the_classes(rig):
    run = rig.run("mix --mix", f"{READS_AND_WRITES}; send 8", length=once(640))

    def exported(name):
        job = rig.command("export", run.path, "--format", name)
        assert job.wait() == 0, str(job)
        return job.stdout

    row = json.loads(exported("google-benchmark"))["benchmarks"][0]
    assert row["items_per_second"] == exactly(value(run.points[0], "ops_per_second"))
    assert row["class2_bits_per_second"] == exactly(value(run.points[0], "class2_bits_per_second"))
    assert re.search(
        r'rdmabench_class_info{.*class="class2".*requests="write 64 KiB".*} 1', exported("prometheus")
    )


@pytest.mark.on("sim")
def test_the_seed_decides_the_draw(rig, driven_clock):
    def histogram(seed):
        words = f"mix -t 4 -Q 1 --seed {seed} --mix"
        return rig.run(words, READS_AND_WRITES, device=rig.profile(**WIRE), length=once(520)).point[
            "histogram"
        ]

    assert histogram(1) == histogram(1) != histogram(2)


@pytest.mark.on("sim")
def test_sizes_come_from_a_file_which_the_result_holds(rig):
    table = rig.path(".cdf")
    table.write_text("200 0.75\n3000 0.75\n3000 1\n")
    first = rig.run("mix --mix read --sizes", table, peer=["--peer", rig.default_peer()], length=once(8192))
    (point,) = first.verified()
    assert point["repetitions"][0]["bytes"] == 8192 * (0.75 * 200 + 0.25 * 3000)
    assert of_class(point, "read up to 256 B", "share_ratio") == 0.75
    assert of_class(point, "read over 1 KiB up to 4 KiB", "share_ratio") == 0.25
    table.unlink()
    again = rig.run("--like", first.path, length=[]).point
    assert (again["name"], again["params"]["sizes"]) == (point["name"], point["params"]["sizes"])
    assert again["repetitions"][0]["bytes"] == point["repetitions"][0]["bytes"]


@pytest.mark.on("sim")
def test_under_loss_a_class_counts_what_arrived(rig):
    run = rig.run(
        "mix -c ud --mix", "75% send 64, 25% send-imm 1K", device=rig.profile(loss=0.2), length=once(2048)
    )
    (point,) = run.verified()
    arrived = point["received"]
    assert 1500 < arrived < 1800
    small = of_class(point, "send 64 B", "share_ratio") * arrived
    assert point["repetitions"][0]["bytes"] == round(64 * small + 1024 * (arrived - small))
    assert value(point, "sent_bits_per_second") == exactly(value(point, "sent_ops_per_second") * 8 * 304)
    assert "latency_p50_ns" not in point["metrics"]


@pytest.mark.on("sim")
def test_few_sends_among_many_writes_never_find_the_receiver_unready(rig):
    words = "mix -r 4 -t 64 -Q 8 -l 1,2 -q 2 --mix"
    for point in rig.run(words, "80% write 64, 20% send 64", length=once(5001, warmup="1ms")).verified():
        assert counted(point, "rnr_retries") == 0


@pytest.mark.on("sim")
def test_sends_land_in_every_region(rig):
    (point,) = rig.run("mix --mix send -s 100 --regions 50 --check-messages 0", length=once(1000)).verified()
    assert point["checked_messages"] == 50


@pytest.mark.on("sim")
def test_a_sequence_is_one_operation_and_its_fence_waits_for_the_read(rig, driven_clock):
    sequences = "write 4K, send 0 fence; read 4K, write 8; read 4K, write 8 fence"
    run = rig.run("sequence -r 512 --sequence", sequences, device=rig.profile(**WIRE), length=once(50))
    for point, time, size in zip(run.verified(), (6096, 6104, 6096 + 2008), (4096, 4104, 4104), strict=True):
        assert point["repetitions"][0]["operations"] == point["histogram"]["count"] == 50
        assert value(point, "latency_min_ns") == value(point, "latency_max_ns") == time
        assert value(point, "bits_per_second") == exactly(8e9 * size / time)
        assert (counted(point, "doorbells"), counted(point, "send_requests")) == (50, 100)


@pytest.mark.on("sim")
def test_each_qps_share_shows_a_slow_one(rig, driven_clock):
    # Each QP waits for its own round trips, which take longer by a factor of its own.
    profile = rig.profile(latency_ns=10, link_gbps=8, rate_spread=1)
    length = ["-D", "2ms", "--warmup", "0", "--repetitions", "1"]
    words = "bandwidth --op write -c rc -s 1K -q 4 -t 2 --qp-shares"
    run = rig.run(words, device=profile, length=length)
    shares = run.point["repetitions"][0]["qp_shares"]
    assert (len(shares), sum(shares)) == (4, exactly(1))
    assert value(run.point, "slowest_qp_ratio") == exactly(4 * min(shares))
    assert value(run.point, "qp_fairness_ratio") == exactly(1 / 4 / sum(share**2 for share in shares))
    assert "QP shares (0 -> 1" in run.text
    assert "give --duration" in rig.run(words, status=2).point["reason"]


@pytest.mark.on("sim")
def test_a_suite_takes_mixes_and_a_limit_judges_a_class(rig, driven_clock):
    suite = rig.path(".json")
    beside = {"name": "other", "benchmark": "mix", "axes": {"mix": "50% send 16K, 50% read 16K", "depth": 2}}
    entry = {
        "benchmark": "mix",
        "axes": {"mix": [READS_AND_WRITES, "write 8, read 8"], "depth": 1},
        "with": [beside],
    }
    limit = {"points": "write_64K", "require": "class2_latency_min_ns <= 60us"}
    suite.write_text(json.dumps({"benchmarks": [entry], "limits": [limit]}))
    run = rig.run(str(suite), device=rig.profile(**WIRE), length=["-D", "2ms", "--repetitions", "3"])
    assert [point["params"]["other.class1"] for point in run.verified()] == ["send 16 KiB"] * 2
    verdict = rig.command("compare", run.path)
    assert verdict.wait() == 1, str(verdict)
    assert "class2_latency_min_ns" in verdict.stdout


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "mix", "reason"),
    [
        ("-c uc", "write 64, send 64", "use write-imm"),
        ("-c ud", "send 64, send 8K", "must fit the MTU"),
        ("-c ud --rate 1k", "send 64", "cannot be timed"),
        ("-c ud --sizes datagram", "send, send 64", "cannot tell"),
        ("-c uc", "send 64 fence", "has fences"),
        ("--lap 64", "99.9% read 64, 0.1% write 64", "cannot hold these shares"),
        ("--working-set 4K", READS_AND_WRITES, "a buffer for each class"),
        ("--pieces 2 -I 64", "write 64", "give --inline off"),
    ],
)
def test_what_cannot_be_measured_is_skipped_with_the_reason(rig, words, mix, reason):
    assert reason in rig.run(f"mix {words} --mix", mix, status=2).point["reason"]


@pytest.mark.core("rxe-pair", "siw", "mlx5")
def test_mixes_and_sequences_deliver_their_payload(rig):
    mix = "write 5000, read 100, send 3000, send 0" if rig.driver == "siw" else EVERY_OPERATION
    shapes = [{"mix": mix, "qps": 2, "regions": 5}, {"mix": "write, send", "sizes": "datagram", "pieces": 2}]
    shapes += [{"mix": mix, "rate": "20k"}, {"mix": "send 64, send-imm 1000", "transport": ["uc", "ud"]}]
    entries = [{"benchmark": "mix", "axes": axes} for axes in shapes]
    entries.append({"benchmark": "sequence", "axes": {"sequence": "read 4K, write 4K fence, send 0 fence"}})
    suite = rig.path(".json")
    suite.write_text(json.dumps({"benchmarks": entries}))
    run = rig.run(str(suite), "--check-messages", "20", "--timeout", "60s")
    assert len(run.verified()) == (4 if rig.driver == "siw" else 6), run.text


@pytest.mark.on("mlx5", any_one=True)
@pytest.mark.parametrize("api", ["post-send", "wr", "direct"])
@pytest.mark.parametrize("inline", ["off", "max"])
def test_the_card_is_given_each_fence(rig, api, inline):
    words = f"sequence --post-api {api} -I {inline} --check-messages 0 --sequence"
    run = rig.run(
        words, "read 64, write 200 fence, write 8", peer=[], length=once(70), environment={"CARD_LOG": "1"}
    )
    run.verified()
    (sender,) = [qp for qp in card_qps(run.job) if qp["wqes"] == 210]
    assert sender["fenced"] == 70
