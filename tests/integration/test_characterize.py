"""`rdmabench characterize` as a user runs it. A short budget on a loaded machine may measure little, so these
assert only what holds however slow it is; ci/characterize-accuracy scores the figures."""

import json
import signal

import jsonschema
import pytest

from machines import ROOT
from rig import HOSTILE, Run, exactly, value

FINDINGS = jsonschema.Draft202012Validator(json.loads((ROOT / "results/findings.schema.json").read_text()))
HEADLINES = {
    "base_latency_ns": "latency_p50_ns",
    "peak_bits_per_second": "bits_per_second",
    "peak_ops_per_second": "ops_per_second",
    "contended_atomic_ops_per_second": "ops_per_second",
}
INLINE_LIMITS = {
    "null": 1024,
    "ideal": 1024,
    "connectx-ib": 828,
    "connectx-roce": 828,
    "e810": 101,
    "broadcom": 96,
    "efa": 32,
}


def start(rig, *words, device=None, path=None):
    path = path or rig.path(".json")
    device = rig.device if device is None else ["-d", device]
    return Run(rig.command("characterize", *device, *words, "-o", path), path)


def findings_of(run):
    FINDINGS.validate(run.result)
    assert not HOSTILE & {point["benchmark"] for point in run.points}
    measured = {point["name"] for point in run.having("ok")}
    for key, finding in run.result["findings"].items():
        assert set(finding["points"]) <= measured, key
        assert finding["value"] is None or finding["low"] <= finding["value"] <= finding["high"], key
    points = {point["name"]: point for point in run.points}
    for key, metric in HEADLINES.items():
        if (finding := run.result["findings"][key])["value"] is not None:
            point = points[finding["points"][0]]
            assert finding["value"] == exactly(value(point, metric)), key
            assert not any(one["verified_bytes"] for one in point.get("set_aside", [])), key
    page = " ".join(run.job.stdout.split())
    for section in run.result["summary"]["sections"]:
        assert section["title"] in page
    return run.result["findings"]


def finish_in_budget(run):
    """A machine can be too busy for even one point, which is an exit status of its own."""
    nothing = run.job.wait() == 2 and "nothing was measured in the time" in run.job.stderr
    run.finish(2 if nothing else 0)
    assert run.result["complete"]
    return findings_of(run)


def interrupt_at(run, progress):
    run.job.wait_for_text(progress)
    run.job.send(signal.SIGINT)
    run.finish(1)
    assert not run.result["complete"]
    assert "interrupted" in run.result["stopped"]
    assert "It stopped early" in run.job.stdout
    return findings_of(run)


@pytest.mark.on("sim")
@pytest.mark.parametrize("profile", INLINE_LIMITS)
def test_every_built_in_profile_runs_through(rig, profile):
    run = start(rig, "--budget", "3s", device=f"sim:{profile}")
    found = finish_in_budget(run)
    assert found["max_inline"]["value"] == INLINE_LIMITS[profile]
    assert "not a real NIC's" in run.job.stdout
    if profile == "efa":
        assert found["max_inline"]["details"] == {"rc": None, "uc": None, "ud": 32, "srd": 32}
        assert found["contended_atomic_ops_per_second"]["reason"] == "SRD has no atomics"
        assert "RC" not in run.job.stdout
    assert ({"dc", "xrc"} <= found["max_inline"]["details"].keys()) == (profile == "connectx-ib")


@pytest.mark.on("rxe-pair", "siw-pair", "mlx5", "device")
def test_kernel_verbs_run_through(rig):
    run = start(rig, "--budget", "15s", "--timeout", "60s", *rig.usual_peer())
    found = finish_in_budget(run)
    assert found["max_inline"]["value"] == run.result["hosts"][0]["devices"][0]["max_inline"]["rc"]
    assert ("loopback" in run.job.stdout) != rig.is_pair


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_an_interrupted_run_keeps_its_findings_and_is_an_ordinary_result(rig):
    path = rig.path(".json")
    path.write_text("an earlier file")
    device = rig.profile(max_inline=333, latency_ns=300_000, link_gbps=1)
    run = start(rig, "--label", "new card", device=device, path=path)
    found = interrupt_at(run, ": message rate")
    assert found["max_inline"]["value"] == 333
    # A byte takes 8 ns on this link.
    assert found["base_latency_ns"]["value"] == 300_008
    assert 0.98e9 < found["peak_bits_per_second"]["value"] <= 1e9
    assert found["working_set_knee"]["value"] is None
    assert run.result["label"] == "new card"
    assert path.with_name(path.name + ".1").read_text() == "an earlier file"

    (name,) = found["base_latency_ns"]["points"][:1]
    same = rig.run("latency --op write -c rc -s 1", device=device)
    assert same.point["name"] == name
    exported = rig.command("export", path, "--format", "csv")
    assert exported.wait() == 0, str(exported)
    assert name in exported.stdout


@pytest.mark.on("sim")
def test_the_agent_serves_on_after_an_interruption(rig):
    _, address = rig.serve(device=rig.profile(max_inline=64))
    found = interrupt_at(start(rig, "--peer", address, device=rig.profile(max_inline=200)), ": bandwidth")
    assert found["max_inline"]["value"] == 200
    assert "only 64 B" in found["max_inline"]["text"]
    rig.run("latency --op read -c rc -s 8", peer=["--peer", address]).verified()


@pytest.mark.on("sim")
def test_a_repetition_that_outlasts_the_budget_is_cut_off(rig):
    run = start(rig, "--budget", "2s", "--timeout", "1h", device=rig.profile(latency_ns=10**10))
    run.finish(2)
    assert "raise --budget" in run.job.stderr
    assert "--budget" in findings_of(run)["base_latency_ns"]["reason"]


@pytest.mark.on("sim")
def test_a_device_that_damages_data_fails(rig):
    run = start(rig, "--budget", "1h", device=rig.profile(corrupt=1)).finish(1)
    assert "failed" in findings_of(run)["base_latency_ns"]["reason"]
    assert "five points in a row failed" in run.result["stopped"]


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--budget", "soon"], "--budget"),
        (["--budget", "100ms"], "at least 1s"),
        (["--peer", "127.0.0.1:1,127.0.0.1:2"], "name one agent"),
        (["-i", "1,2"], "one port at a time"),
    ],
)
def test_bad_usage_changes_no_file(rig, words, message):
    path = rig.path(".json")
    path.write_text("kept")
    job = start(rig, *words, device=rig.profile(ports=2), path=path).job
    assert job.wait() == 2
    assert message in job.stderr
    assert path.read_text() == "kept"
