"""On a driven clock each figure of the core benchmarks is exactly what the profile's arithmetic gives."""

import pytest

from rig import ALL_OPERATIONS, exactly, load_result, once, value

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]

ROUND_TRIPS = ("read", "fetch-add", "compare-swap")
# A byte takes a nanosecond.
LINK = {"link_gbps": 8, "latency_ns": 1000}


def latencies(point, prefix="latency"):
    return {value(point, f"{prefix}_{name}_ns") for name in ("min", "p50", "mean", "max")}


def nanoseconds(point):
    (repetition,) = point["repetitions"]
    return repetition["seconds"] * 1e9


@pytest.mark.parametrize("with_agent", [False, True])
@pytest.mark.parametrize("delay", [1000, 200_000])
def test_a_delay_shows_once_in_a_ping_pong_and_twice_in_a_round_trip(rig, delay, with_agent):
    device = rig.profile(latency_ns=delay)
    peer = ["--peer", rig.serve(device=device)[1]] if with_agent else []
    points = rig.run(f"latency --op {ALL_OPERATIONS} -s 8", device=device, peer=peer).verified()
    assert len(points) == 13
    for point in points:
        assert latencies(point) == {2 * delay if point["params"]["op"] in ROUND_TRIPS else delay}
        assert nanoseconds(point) == exactly(60 * 2 * delay)


def test_a_payload_adds_its_time_on_the_link(rig):
    points = rig.run("latency -c rc -s 1000,50000", device=rig.profile(**LINK), length=once(5)).verified()
    assert len(points) == 6
    for point in points:
        delays = 2000 if point["params"]["op"] == "read" else 1000
        assert latencies(point) == {delays + point["params"]["size"]}


def test_percentiles_rank_the_samples_of_all_repetitions(rig):
    # One READ in 50 takes a hundred times as long: more than 1% of them, and less than half.
    device = rig.profile(latency_ns=500, stall_every=50, stall_ns=99_000)
    length = ["-n", "5000", "--warmup", "0", "--repetitions", "2"]
    point = rig.run("latency --op read -c rc -s 8", device=device, length=length).point
    assert [value(point, f"latency_{name}_ns") for name in ("min", "mean", "max")] == [1000, 2980, 100_000]
    # A percentile is the middle of its bucket, which is 1/128 of an octave wide.
    assert value(point, "latency_p50_ns") == pytest.approx(1000, rel=0.004)
    assert value(point, "latency_p99_ns") == pytest.approx(100_000, rel=0.004)


@pytest.mark.parametrize(
    ("flags", "flows"),
    [("", 1), ("-b", 2), ("--threads 2 -q 2", 1), ("--post-api wr --poll-api extended", 1)],
)
def test_a_stream_lasts_its_bytes_on_the_link_and_one_round_trip(rig, flags, flows):
    words = f"bandwidth --op write,read -c rc -s 4000 {flags}"
    points = rig.run(words, device=rig.profile(**LINK), length=once(300, warmup="1ms")).verified()
    assert len(points) == 2
    for point in points:
        seconds = (flows * 300 * 4000 + 2000) / 1e9
        assert value(point, "ops_per_second") == exactly(flows * 300 / seconds)
        assert value(point, "bits_per_second") == exactly(flows * 300 * 4000 * 8 / seconds)


def test_datagrams_arrive_at_the_link_rate(rig):
    run = rig.run("bandwidth --op send -c uc,ud -s 4000", device=rig.profile(**LINK), length=once(300))
    assert [value(point, "bits_per_second") for point in run.verified()] == [exactly(8e9)] * 2


def test_credits_do_not_hold_back_a_stream_of_sends(rig):
    point = rig.run("bandwidth --op send -c rc -s 4000", device=rig.profile(**LINK), length=once(300)).point
    # In loopback the receiver's credits share the link, and each is a WRITE of 12 bytes.
    credits = sum(port["hw_counters"]["send_requests"] for port in point["counters"]) - 300
    assert round(nanoseconds(point)) in {300 * 4000 + 2000 + 12 * early for early in range(credits + 1)}


def test_a_postlist_shares_one_doorbell(rig):
    device = rig.profile(doorbell_ns=10_000, request_ns=1000)
    points = rig.run("postlist --op write,read -c rc", device=device, length=once(640)).verified()
    assert len(points) == 14
    for point in points:
        postlist = point["params"]["postlist"]
        assert value(point, "ops_per_second") == exactly(1e9 * postlist / (10_000 + postlist * 1000))


def test_a_batch_takes_its_doorbells_its_requests_and_a_round_trip(rig):
    device = rig.profile(doorbell_ns=10_000, request_ns=1000, latency_ns=500)
    chained, single = rig.run("postlist-latency --op write --batch 7", device=device).verified()
    assert latencies(chained) == {10_000 + 7 * 1000 + 1000}
    assert latencies(single) == {7 * (10_000 + 1000) + 1000}


def test_the_depth_is_what_is_in_flight(rig):
    words = "bandwidth --op write -c rc -s 8 -t 1,4,16 -Q 1"
    points = rig.run(words, device=rig.profile(latency_ns=500), length=once(160)).verified()
    assert [value(point, "ops_per_second") for point in points] == [exactly(n * 1e6) for n in (1, 4, 16)]


def test_a_duration_is_filled_and_only_what_is_in_flight_overruns_it(rig):
    length = ["-D", "10ms", "--warmup", "1ms", "--repetitions", "1"]
    pings = rig.run("latency -c rc -s 64", device=rig.profile(latency_ns=50_000), length=length).verified()
    assert [(point["histogram"]["count"], nanoseconds(point)) for point in pings] == [(100, exactly(1e7))] * 3
    words = "bandwidth --op write,read -c rc -s 1000 -t 8 -Q 1"
    for point in rig.run(words, device=rig.profile(link_gbps=0.08), length=length).verified():
        assert value(point, "bits_per_second") == exactly(0.08e9)
        assert 100 <= point["repetitions"][0]["operations"] <= 100 + 8


def test_the_nics_timestamps_agree_with_the_harnesss(rig):
    point = rig.run("latency --op read -c rc -s 8 --nic-timestamps", device=rig.profile(latency_ns=700)).point
    assert latencies(point, "completion_gap") == latencies(point) == {1400}


def calibrate(rig, *words, status, environment=None):
    path = rig.path(".json")
    job = rig.command("calibrate", *words, "-o", path, environment=environment)
    assert job.wait() == status, str(job)
    answers = load_result(path)["calibration"]
    for answer in answers:
        assert answer["what"] in job.stdout
        assert answer["error"] == pytest.approx(answer["measured"] / answer["known"] - 1)
    return job, [answer for answer in answers if "ib_read_lat" not in answer["what"]]


def test_calibrate_passes_a_true_clock(rig):
    job, answers = calibrate(rig, "-d", rig.profile(request_ns=100_000), status=0)
    assert [answer["passed"] for answer in answers] == [True] * 14
    assert [answer["error"] for answer in answers if answer["unit"] == "ns"] == [0] * 4
    # A window of 100 ms ends with one round trip of 2 us.
    assert [answer["error"] for answer in answers] == [pytest.approx(0, abs=2e-5)] * 14
    for text in "resolution", "per operation", "SIMULATED", "of the ceiling", "ib_read_lat's":
        assert text in job.stdout


def test_calibrate_fails_a_clock_that_is_three_percent_fast(rig):
    # Without ib_read_lat, whose error on the host's clock would be the limit of the 2 us READ.
    job, answers = calibrate(rig, status=1, environment={"RDMABENCH_SIM_CLOCK_SKEW": 0.03, "PATH": ""})
    assert [answer["passed"] for answer in answers] == [False] * 6 + [None] + [True] * 7
    for answer in answers:
        error = 0.03 if answer["unit"] == "ns" else 1 / 1.03 - 1
        assert answer["error"] == pytest.approx(error, abs=3e-5)
    assert "above their limits" in job.stderr


@pytest.mark.parametrize(
    ("words", "device", "status", "remedy"),
    [
        ("setup-cost", "sim", 2, "unset RDMABENCH_SIM_CLOCK"),
        ("stream -c tcp", "sim", 2, "unset RDMABENCH_SIM_CLOCK"),
        ("bandwidth", "sim:null", 2, "unset RDMABENCH_SIM_CLOCK"),
        ("latency --op read -c rc -s 8", "sim", 1, "give the profile a request_ns"),
    ],
)
def test_what_the_clock_cannot_time_gives_no_figure(rig, words, device, status, remedy):
    assert remedy in rig.run(words, device=device, length=["-D", "1ms"], status=status).text


def test_a_clock_is_never_kept_in_another_file_or_by_one_end_alone(rig):
    words, notes = "latency --op read -c rc -s 8", rig.path(".txt")
    notes.write_text("notes")
    assert "not a clock" in rig.run(words, environment={"RDMABENCH_SIM_CLOCK": notes}, status=2).text
    assert notes.read_text() == "notes"
    assert "between -1 and 1" in rig.run(words, environment={"RDMABENCH_SIM_CLOCK_SKEW": "3%"}, status=2).text
    _, address = rig.serve(environment={"RDMABENCH_SIM_CLOCK": ""})
    assert "different clocks" in rig.run(words, peer=["--peer", address], status=1).text
