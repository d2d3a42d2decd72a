"""On a driven clock each figure of the application benchmarks and of streams is exact too."""

import pytest

from rig import counted, exactly, once, value

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]


def extremes(point, prefix="latency"):
    return value(point, f"{prefix}_min_ns"), value(point, f"{prefix}_max_ns")


@pytest.mark.parametrize("words", ["rpc --workers 1", "sequencer", "atomics --words 4"])
def test_a_client_gets_its_window_answered_in_each_round_trip(rig, words):
    device = rig.profile(latency_ns=1000)
    for point in rig.run(f"{words} --clients 1 --window 1,4", device=device, length=once(40)).verified():
        assert extremes(point) == (2000, 2000)
        assert value(point, "ops_per_second") == exactly(point["params"]["window"] * 500_000)


@pytest.mark.parametrize("words", ["ud-fanout", "ud-fanin --rx-batch 4"])
def test_datagrams_are_sent_at_the_rate_of_the_pipeline(rig, words):
    device = rig.profile(request_ns=1000)
    (point,) = rig.run(f"{words} -q 1 -l 4 -Q 8 --clients 2", device=device, length=once(400)).verified()
    assert value(point, "ops_per_second") == value(point, "sent_ops_per_second") == exactly(1e6)


def test_qp_scaling_bends_at_the_size_of_the_cache(rig):
    device = rig.profile(qp_cache_entries=48, qp_cache_miss_ns=20_000, request_ns=1000)
    words = "qp-scaling --op read --measure rate -q 48,49 -t 1"
    fits, spills = rig.run(words, device=device, length=once(480)).verified()
    assert [counted(point, "qp_cache_misses") for point in (fits, spills)] == [48, 480]
    assert value(fits, "ops_per_second") == exactly(480e9 / (480 * 1000 + 48 * 20_000))
    assert value(spills, "ops_per_second") == exactly(1e9 / 21_000)


@pytest.mark.parametrize(
    ("cache", "words"),
    [("region", "--regions 16,256 --working-set 64K"), ("page", "--regions 1 --working-set 64K,1M")],
)
def test_mr_scaling_feels_the_translation_caches(rig, cache, words):
    device = rig.profile(request_ns=1000, **{f"{cache}_cache_entries": 16, f"{cache}_cache_miss_ns": 20_000})
    run = rig.run(f"mr-scaling --huge-pages off --seed 1 {words}", device=device, length=once(1024, "10ms"))
    fits, spills = (
        (point["repetitions"][0]["seconds"] * 1e9 - 1024_000) / 20_000 for point in run.verified()
    )
    assert fits == pytest.approx(0, abs=1e-9)
    # The cache holds one in 16, so about that share of random requests finds its entry.
    assert spills == exactly(round(spills))
    assert 0.9 * 1024 < spills <= 1024


def test_an_open_loop_keeps_its_pace_until_the_link_is_full(rig):
    # A request takes 800 us on the link, and falls due every 1600 us or every 400.
    words = "load-latency --arrivals constant --rate 5Mbps,20Mbps -s 1000"
    below, above = rig.run(words, device=rig.profile(link_gbps=0.01), length=once(100)).verified()
    assert (below["params"]["rate"], below["saturated"], above["saturated"]) == (625, False, True)
    assert value(below, "bits_per_second") == exactly(5e6)
    assert extremes(below) == (800_000, 800_000)
    assert extremes(below, "lateness") == (0, 0)
    assert extremes(above) == (800_000, 800_000 + 99 * 400_000)
    assert value(above, "bits_per_second") == exactly(10e6)


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("arrivals", ["constant", "poisson"])
def test_a_short_open_loop_never_reads_above_the_link_rate(rig, arrivals, count):
    words = f"load-latency --arrivals {arrivals} --rate 9Mbps,1Gbps -s 1000"
    near, above = rig.run(words, device=rig.profile(link_gbps=0.01), length=once(count)).verified()
    assert value(near, "bits_per_second") <= 10e6 * (1 + 1e-12)
    assert value(above, "bits_per_second") == exactly(10e6)


def test_a_rate_in_bits_is_rounded_to_whole_requests(rig):
    run = rig.run("load-latency --arrivals constant --rate 5Mbps", device=rig.profile(link_gbps=0.01))
    assert run.point["params"]["rate"] == 153


def test_a_stall_delays_every_request_that_fell_due_in_it(rig):
    device = rig.profile(stall_every=300, stall_ns=200e6, latency_ns=1000)
    words = "load-latency --arrivals constant --rate 1k -t 1"
    (point,) = rig.run(words, device=device, length=once(500)).verified()
    # The stalled request, and one for each millisecond that it took.
    assert sum(count for low, _, count in point["histogram"]["buckets"] if low > 500_000) == 200
    assert extremes(point) == (2000, 200_002_000)
    assert value(point, "lateness_max_ns") == 199_002_000
    assert value(point, "post_to_completion_p50_ns") == pytest.approx(2000, rel=0.004)
    assert value(point, "post_to_completion_mean_ns") == 2000 + 200e6 / 500


def test_each_strategy_takes_its_trips_its_bytes_and_its_sides_compute_time(rig):
    words = "function-shipping --input-size 1000 --output-size 3000 --compute 1ms --server-speed 25"
    points = rig.run(words, device=rig.profile(link_gbps=8, latency_ns=10_000), length=once(3)).verified()
    # A request is 8 bytes, and a byte takes a nanosecond.
    times = {
        "send-output": 20_008 + 3000 + 4_000_000,
        "write-output": 20_008 + 3000 + 4_000_000,
        "read-output": 40_008 + 3000 + 4_000_000,
        "send-input": 20_008 + 1000 + 1_000_000,
        "read-input": 40_008 + 1000 + 1_000_000,
    }
    assert {point["params"]["strategy"]: extremes(point) for point in points} == {
        strategy: (time, time) for strategy, time in times.items()
    }


def test_only_the_side_that_travels_costs_time_on_the_link(rig):
    words = "function-shipping --input-size 8,250000 --output-size 8,250000 --compute 0"
    device = rig.profile(link_gbps=8, latency_ns=1000)
    points = rig.run(f"{words} --strategy send-output,read-input", device=device, length=once(2)).verified()
    assert len(points) == 8
    for point in points:
        params = point["params"]
        is_output = params["strategy"] == "send-output"
        time = 2008 + params["output_size"] if is_output else 4008 + params["input_size"]
        assert extremes(point) == (time, time)


def test_a_background_flow_takes_half_of_the_link(rig):
    words = "interference --measure rate -s 1000 -t 2 --background 1 --background-node 0 --background-depth 2"
    point = rig.run(
        f"{words} --background-size 1000", device=rig.profile(link_gbps=1), length=once(400)
    ).point
    assert 0 < value(point, "background_bits_per_second") < 1e9
    assert value(point, "alone_ops_per_second") == exactly(125_000)
    # The window opens with up to two of the background's requests ahead of it.
    assert value(point, "slowdown_ratio") == pytest.approx(2, abs=2 / 400 + 1e-9)


def test_a_slow_sender_is_unfair_and_the_probe_takes_its_way(rig):
    agents = [rig.serve(device=rig.profile(link_gbps=rate, latency_ns=1000))[1] for rate in (1, 0)]
    options = {"device": rig.profile(latency_ns=1000), "peer": ["--hosts", ",".join(agents)]}
    (point,) = rig.run("incast -s 1000 -t 16 -Q 1 --probe off", length=once(160), **options).verified()
    # One is held by its link, and the other by its depth: ten round trips.
    slow, fast = 160 * 8000 / (160 * 8e-6 + 2e-6), 160 * 8000 / 20e-6
    assert value(point, "slowest_flow_bits_per_second") == exactly(slow)
    assert value(point, "fairness_ratio") == exactly((slow + fast) ** 2 / (2 * (slow**2 + fast**2)))
    assert value(point, "bits_per_second") == exactly(2 * slow)
    # The probe's 8 bytes take 64 ns on the slow link, and none on the other.
    point = rig.run("incast -s 1000 -t 16 -Q 1", length=once(160), **options).point
    assert value(point, "probe_latency_p50_ns") == 2064


def test_a_paced_stream_sends_each_part_when_it_falls_due(rig):
    length = ["-D", "1s", "--warmup", "0", "--repetitions", "1"]
    words = "stream --rate 200kbps -s 1000 --interval 200ms"
    point = rig.run(words, device=rig.profile(latency_ns=1000), length=length).point
    assert value(point, "bits_per_second") == exactly(200e3 / 1.000002)
    # A part goes once its last byte is due, so each fifth lands just past an interval's end.
    assert [interval["bytes"] for interval in point["intervals"]] == [4000, 5000, 5000, 5000, 6000]
    assert not point["saturated"]


@pytest.mark.parametrize("slow", [0, 1, 2])
def test_the_slow_hop_is_named_and_holds_back_the_source(rig, slow):
    devices = [rig.profile(link_gbps=0.02 if rank == slow else 0) for rank in range(4)]
    addresses = [rig.serve(device=device)[1] for device in devices[1:]]
    peers = ["--via", ",".join(addresses[:2]), "--peer", addresses[2]]
    run = rig.run("relay --ring 256K", device=devices[0], peer=peers, length=once(400))
    assert run.point["slowest_hop"]["flow"] == slow
    assert f"slowest hop: rank {slow} " in run.job.stdout
    # Notices and credits queue on the slow link too.
    assert 0.99 * 20e6 < value(run.point, "bits_per_second") < 20e6
    for flow in run.point["flows"][:slow]:
        assert value(flow, "ring_occupancy_ratio") > 0.9
        assert value(flow, "stalled_seconds") > 0.5
