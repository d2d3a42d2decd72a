"""A baseline outlives changes of default: `run --like`, on results that an earlier release wrote."""

import json
import shlex
import signal

import pytest

from machines import ROOT, read, wait_until
from rig import Run, load_result

pytestmark = pytest.mark.on("sim")

FORMATS = ROOT / "tests/formats"
# The suite that gave result-1-defaults.json.
SUITE = {
    "name": "defaults",
    "settings": {"repetitions": 2, "iterations": 200},
    "benchmarks": [
        {"benchmark": "bandwidth", "axes": {"op": ["write", "read"], "transport": "rc", "size": "64K"}},
        {"benchmark": "bandwidth", "axes": {"op": "write", "transport": "uc", "size": 64}},
        {"benchmark": "latency", "axes": {"op": ["write", "send"], "transport": "rc", "size": 8}},
    ],
}


def like(rig, result, *flags, status=0):
    path = rig.path(".json")
    return Run(rig.command("run", "--like", result, *flags, "-o", path), path).finish(status)


def in_force(points):
    """Which CPU and node a thread gets is the host's affair."""
    free = ("samples_arrivals", "cpu_node", "memory_node", "peer_cpu_node", "peer_memory_node")
    return {
        point["name"]: {name: value for name, value in point["params"].items() if name not in free}
        for point in points
        if point["status"] == "ok"
    }


def compared(rig, *words):
    job = rig.command("compare", *words, "--format", "json")
    job.wait()
    return json.loads(job.stdout)


@pytest.mark.parametrize("name", ["result-1.json", "result-1-defaults.json", "fleet-1.json"])
def test_a_stored_result_is_measured_again_with_the_values_that_were_in_force(rig, name):
    stored = load_result(FORMATS / name)["points"]
    again = like(rig, FORMATS / name, status=3 if "fleet" in name else 0).points
    assert {point["name"]: point["status"] for point in again} == {p["name"]: p["status"] for p in stored}
    now = in_force(again)
    for point, params in in_force(stored).items():
        assert params.items() <= now[point].items(), point


@pytest.fixture
def baseline_and_candidate(rig):
    (suite := rig.path(".suite.json")).write_text(json.dumps(SUITE))
    candidate = rig.run(str(suite), length=[])
    # As if the stored one had been measured on this machine.
    stored = load_result(FORMATS / "result-1-defaults.json")
    for old, new in zip(stored["hosts"], candidate.result["hosts"], strict=True):
        old |= {key: new[key] for key in new if key not in ("command_line", "tool_version")}
    (baseline := rig.path(".json")).write_text(json.dumps(stored))
    return baseline, candidate


def test_compare_says_that_a_default_has_changed_and_its_commands_mend_that(rig, baseline_and_candidate):
    baseline, candidate = baseline_and_candidate
    comparison = compared(rig, baseline, candidate.path)
    assert (comparison["verdict"], comparison["exit_status"]) == ("invalid", 2)
    (problem,) = comparison["problems"]
    for setting in "relaxed_ordering", "qps", "post_api", "isolation", "lock_free_cq":
        assert f"the default of {setting} has changed" in problem

    measure, judge = map(shlex.split, comparison["measure_again"])
    assert measure[1:4] == ["run", "--like", str(baseline)]
    assert rig.command(*measure[1:]).wait() == 0
    again = compared(rig, *judge[2:])
    assert again["problems"] == []
    assert len({row["point"] for row in again["rows"]}) == 5


def test_another_difference_is_not_put_down_to_a_default(rig, baseline_and_candidate):
    baseline, candidate = baseline_and_candidate
    candidate.result["hosts"][0]["kernel"] = "another"
    candidate.path.write_text(json.dumps(candidate.result))
    comparison = compared(rig, baseline, candidate.path)
    assert "default" not in comparison["problems"][0]
    assert comparison["measure_again"] == []


def test_a_value_that_the_user_chose_is_not_put_down_to_a_default(rig):
    runs = [rig.run(f"bandwidth --op write -c rc -s 64 {flag}") for flag in ("--relaxed-ordering off", "")]
    assert "default" not in compared(rig, *(run.path for run in runs))["problems"][0]


def as_released(run):
    """Without what counts the arrivals of UC WRITEs."""
    del run.point["params"]["samples_arrivals"]
    for repetition in run.point["repetitions"]:
        metrics = repetition["metrics"]
        for rate in ("ops_per_second", "bits_per_second"):
            metrics[rate] = metrics.pop(f"sent_{rate}")
    run.path.write_text(json.dumps(run.result))


@pytest.mark.usefixtures("driven_clock")
def test_a_stored_rate_of_sending_is_held_against_the_rate_of_sending(rig):
    options = {"device": rig.profile(loss=0.5, link_gbps=4), "length": ["-n", "100", "--repetitions", "3"]}
    before, after = (rig.run("bandwidth --op write -c uc -s 64K", **options) for _ in range(2))
    as_released(before)
    (row,) = compared(rig, before.path, after.path, "--ignore-counter", "dropped_messages")["rows"]
    assert (row["verdict"], row["candidate"]) == ("pass", pytest.approx(4e9))


def test_a_run_that_began_under_other_defaults_resumes_with_them(rig):
    words = [
        "bandwidth",
        "--op",
        "read",
        "-c",
        "rc",
        "-s",
        "64K",
        "-d",
        "sim",
        "-D",
        "100ms",
        "--repetitions",
        "20",
    ]
    path = rig.path(".json")
    first = Run(rig.command("run", *words, "-q", "1", "--relaxed-ordering", "off", "-o", path), path)
    wait_until(lambda: '"repetition"' in read(first.journal), "a repetition")
    first.job.send(signal.SIGINT)
    assert not first.finish(1).result["complete"]
    point = Run(rig.command("run", *words, "-o", path, "--resume"), path).finish().point
    assert (len(point["repetitions"]), point["params"]["qps"], point["params"]["relaxed_ordering"]) == (
        20,
        1,
        False,
    )


def test_a_run_that_began_before_dc_and_xrc_resumes_without_them(rig):
    words = ["bandwidth", "--op=read", "--size=64", "-d", "sim:connectx-ib", "-D", "50ms", "--repetitions=20"]
    path = rig.path(".json")
    first = Run(rig.command("run", *words, "-c", "rc,uc,ud", "-o", path), path)
    wait_until(lambda: '"repetition"' in read(first.journal), "a repetition")
    first.job.send(signal.SIGINT)
    assert not first.finish(1).result["complete"]
    for host in first.result["hosts"]:
        del host["devices"][0]["max_inline"]["dc"], host["devices"][0]["max_inline"]["xrc"]
    path.write_text(json.dumps(first.result))
    resumed = Run(rig.command("run", *words, "-o", path, "--resume"), path).finish()
    assert [point["params"]["transport"] for point in resumed.points] == ["rc", "uc", "ud"]
    assert len(resumed.points[0]["repetitions"]) == 20


def test_flags_choose_points_and_lengths_but_no_axes(rig):
    stored = FORMATS / "result-1-defaults.json"
    point = like(rig, stored, "--benchmark_filter=op:read", "--repetitions", "3").point
    assert (len(point["repetitions"]), point["params"]["qps"]) == (3, 1)
    assert "leave out --size" in like(rig, stored, "-s", "8", status=2).text
    assert "not an rdmabench result" in like(rig, FORMATS / "comparison-1.json", status=2).text


def test_no_program_to_run_is_taken_from_a_file(rig):
    stored = load_result(FORMATS / "result-1-defaults.json")
    stored["suite"]["command"] += ["--remote-program", "/bin/false", "--no-token", "--ssh-command", "false"]
    (path := rig.path(".json")).write_text(json.dumps(stored))
    assert f"as in {path}: -d sim\n" in like(rig, path).job.stderr
