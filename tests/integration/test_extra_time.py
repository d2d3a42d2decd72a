"""What a run does so that it can be judged: new launches, retries, and more repetitions for noisy points."""

import json
import signal

import pytest

from machines import wait_until
from rig import exactly, read, value

READS = "latency --op read -c rc -s 8,64"
FEW = ["-n", "20", "--warmup", "0"]


def medians(point):
    return [repetition["metrics"]["latency_p50_ns"] for repetition in point["repetitions"]]


def launches(point):
    return [repetition["launch"] for repetition in point["repetitions"]]


def gate_suite(rig, **settings):
    path = rig.path(".suite.json")

    suite = {
        "settings": {"repetitions": 5, "iterations": 20, "warmup": 0, "check_messages": 0, **settings},
        "benchmarks": [
            {"benchmark": "latency", "axes": {"op": "read", "transport": "rc", "size": 8}},
            {"benchmark": "bandwidth", "axes": {"op": "write", "transport": "rc", "size": "1M"}},
        ],
        "thresholds": {"all": "5%"},
    }
    path.write_text(json.dumps(suite))
    return str(path)


@pytest.mark.core("rxe-pair", "siw-pair")
def test_each_round_of_a_shuffled_run_is_a_launch(rig):
    run = rig.run(f"{READS} --shuffle", length=[*FEW, "--repetitions", "3"])
    assert [launches(point) for point in run.verified()] == [[1, 2, 3]] * 2
    for repetition in run.points[0]["repetitions"]:
        assert repetition["host_probe_ns"][0] > 1000


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_launch_opens_the_device_anew(rig):
    device, length = rig.profile(latency_ns=2000, launch_spread=0.1), [*FEW, "--repetitions", "4"]
    small, large = rig.run(f"{READS} --shuffle", device=device, length=length).points
    assert len(set(medians(small))) == 4
    assert medians(small) == medians(large)
    small, _ = rig.run(READS, device=device, length=length).points
    assert (len(set(medians(small))), launches(small)) == (1, [1] * 4)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_only_a_noisy_point_gets_more_repetitions_and_only_as_many_as_it_needs(rig):
    device = rig.profile(latency_ns=2000, link_gbps=10, launch_spread=0.025)
    run = rig.run(gate_suite(rig), "--extra-time", "1h", device=device, length=[])
    noisy, steady = run.points
    assert len(steady["repetitions"]) == steady["params"]["repetitions"] == 5
    assert noisy["params"]["repetitions"] == 5 < len(noisy["repetitions"]) < 50
    assert launches(noisy) == list(range(1, len(noisy["repetitions"]) + 1))
    assert "giving more repetitions to 1 point" in run.job.stderr
    assert "still noisy" not in run.job.stderr


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(
    ("settings", "flags", "repetitions", "says_so"),
    [
        ({}, ["--extra-time", "1h"], 50, True),
        ({}, ["--extra-time", "1ns"], 6, True),
        ({"extra_time": "1ns"}, [], 6, True),
        ({"extra_time": 0}, [], 5, False),
        ({}, ["--repetitions", "5"], 5, False),
    ],
)
def test_more_repetitions_end_with_the_time_or_at_ten_times_the_plan(
    rig, settings, flags, repetitions, says_so
):
    device = rig.profile(latency_ns=2000, link_gbps=10, launch_spread=0.3)
    run = rig.run(
        gate_suite(rig, **settings), "--benchmark_filter", "latency", *flags, device=device, length=[]
    )
    assert len(run.point["repetitions"]) == repetitions
    assert ("1 point is still noisy" in run.job.stderr) == says_so


@pytest.mark.on("sim")
def test_a_run_that_is_interrupted_in_its_extra_time_resumes(rig):
    device = rig.profile(latency_ns=1_000_000, launch_spread=0.3)
    words = [gate_suite(rig, iterations=5), "--benchmark_filter", "latency", "--extra-time", "1h"]
    run = rig.start(*words, device=device, length=[])
    wait_until(lambda: read(run.journal).count('{"repetition"') > 6, "a seventh repetition")
    run.job.send(signal.SIGINT)
    before = medians(run.finish(1).point)
    assert rig.command("run", *words, "-d", device, "-o", run.path, "--resume").wait() == 0
    point = json.loads(run.path.read_text())["points"][0]
    assert medians(point)[: len(before)] == before
    assert launches(point) == sorted(set(launches(point)))
    assert (len(medians(point)), point["params"]["repetitions"]) == (50, 5)


@pytest.mark.on("sim")
def test_a_disturbed_repetition_is_kept_aside_and_measured_again(rig):
    length = ["-D", "400ms", "--warmup", "0", "--repetitions", "2", "--extra-time", "1ns"]
    run = rig.start("latency --op read -c rc -s 8", length=length)
    run.wait_for_first_point()
    # However the stops fall, each window loses over a tenth.
    pid = f"$(<{run.job.stem}.pid)"
    # A process that is already exiting takes the STOP and is gone by the CONT, so either may end the loop.
    rig.near.shell(f"while kill -STOP {pid} && sleep 0.05 && kill -CONT {pid}; do sleep 0.1; done")
    point = run.finish().point
    (attempt,) = point["set_aside"]
    assert attempt["descheduled_seconds"] > 0.02 * attempt["seconds"]
    assert "kept from running" in attempt["reason"]
    assert attempt["histogram"]["count"] == attempt["operations"]
    assert len(point["repetitions"]) == 2
    assert point["histogram"]["count"] == sum(one["operations"] for one in point["repetitions"])
    assert value(point, "latency_max_ns") == exactly(
        max(one["metrics"]["latency_max_ns"] for one in point["repetitions"])
    )
    assert "the host disturbed 1 repetition" in run.job.stderr
