"""Flows of different shapes in one point: the "with" of a suite's entry."""

import json

import jsonschema
import pytest

from machines import ROOT
from rig import exactly, value

TIMED = ["-D", "30ms", "--warmup", "1ms", "--repetitions", "1"]
MOUSE = {"benchmark": "latency", "axes": {"op": "read", "transport": "rc", "size": 8}}
ELEPHANT = {
    "name": "bulk",
    "benchmark": "bandwidth",
    "axes": {"op": "write", "transport": "rc", "size": "16K", "depth": 2},
}
CALLS = {"benchmark": "rpc", "axes": {"design": "rc-send", "clients": 2, "window": 1, "size": 32}}


def suite_of(rig, *entries):
    path = rig.path(".suite.json")
    path.write_text(json.dumps({"benchmarks": entries}))
    return str(path)


@pytest.mark.core("rxe-pair")
def test_each_group_has_its_own_kernel_values_and_figures(rig):
    entry = {**MOUSE, "with": [ELEPHANT, CALLS]}
    jsonschema.validate({"benchmarks": [entry]}, json.loads((ROOT / "results/suite.schema.json").read_text()))
    run = rig.run(suite_of(rig, entry), length=["-D", "500ms", *TIMED[2:]])
    (point,) = run.verified()
    assert point["name"] == "latency/op:read/transport:rc/size:8/with:bulk+rpc"
    assert {"size": 8, "bulk.size": 16384, "bulk.loop": "stream", "rpc.clients": 2}.items() <= point[
        "params"
    ].items()
    mouse, elephant, calls = point["flows"]
    assert [flow.get("group") for flow in point["flows"]] == [None, "bulk", "rpc"]
    assert value(elephant, "bits_per_second") == exactly(value(elephant, "ops_per_second") * 16384 * 8)
    assert calls["latency_kind"] == "round_trip"
    assert value(calls, "latency_mean_ns") > 0
    tallies = point["repetitions"][0]["flows"]
    assert all(tally["verified_bytes"] > 0 for tally in tallies)
    assert point["repetitions"][0]["operations"] == tallies[0]["operations"]
    assert value(point, "latency_mean_ns") == value(mouse, "latency_mean_ns")
    assert "with bulk (0 -> 1)" in run.text


@pytest.mark.on("sim")
def test_like_measures_the_groups_again(rig):
    first = rig.run(suite_of(rig, {**MOUSE, "with": [ELEPHANT]}), "--sl", "3", length=TIMED)
    assert first.point["params"]["bulk.sl"] == 3
    again = rig.run("--like", first.path, length=[])
    assert (again.point["name"], again.point["params"]) == (first.point["name"], first.point["params"])


@pytest.mark.on("sim")
def test_an_unreliable_groups_overruns_do_not_fail_the_gate(rig):
    datagrams = {
        "name": "lossy",
        "benchmark": "bandwidth",
        "axes": {"op": "send", "transport": "ud", "size": 8},
    }
    run = rig.run(suite_of(rig, {**MOUSE, "with": [datagrams]}), length=TIMED)
    paths = []
    for drops in (0, 5000):
        for port in run.point["counters"]:
            port["hw_counters"] = dict.fromkeys(port["hw_counters"], 0) | {"out_of_buffer": drops}
        paths.append(rig.path(".json"))
        paths[-1].write_text(json.dumps(run.result | {"launch_id": f"launch-{drops}"}))
    comparison = rig.command("compare", *paths)
    assert comparison.wait() == 3, str(comparison)  # one repetition cannot pass


@pytest.mark.on("sim")
def test_a_group_that_cannot_run_skips_the_point_by_name(rig):
    group = {**ELEPHANT, "axes": {**ELEPHANT["axes"], "transport": "ud"}}
    point = rig.run(suite_of(rig, {**MOUSE, "with": [group]}), length=TIMED, status=2).point
    assert point["reason"].startswith("the flows of 'bulk' cannot run: UD has only")
    point = rig.run(suite_of(rig, {**MOUSE, "with": [ELEPHANT]}), status=2).point
    assert "give --duration" in point["reason"]


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([], "give 1 to 16"),
        ([{"benchmark": "bandwidth", "axes": {"op": "write", "transport": "rc"}}], "give one value for size"),
        ([{**ELEPHANT, "name": "a/b"}], "letters, digits"),
        ([ELEPHANT, ELEPHANT], "other flows are called 'bulk' too"),
        ([{**ELEPHANT, "axes": {"background": 1}}], "is for the measured flows"),
        ([{**ELEPHANT, "with": [CALLS]}], "with"),
        ([{"benchmark": "fleet"}], "cannot run beside other flows"),
    ],
)
def test_a_mistake_in_a_group_is_named_with_its_place(rig, groups, message):
    run = rig.run(suite_of(rig, {**MOUSE, "with": groups}), length=TIMED, status=2)
    assert message in run.text
    assert "benchmarks[0].with" in run.text


@pytest.mark.on("sim")
def test_one_name_cannot_stand_for_two_shapes(rig):
    other = {**ELEPHANT, "axes": {**ELEPHANT["axes"], "size": 64}}
    suite = suite_of(rig, {**MOUSE, "with": [ELEPHANT]}, {**MOUSE, "with": [other]})
    assert "other flows are called 'bulk' too" in rig.run(suite, length=TIMED, status=2).text
