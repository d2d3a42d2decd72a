"""`rdmabench search` as a user runs it. The searches on the simulated NIC end by their points and not by the
time, so they are exact; ci/search-accuracy scores the search at large."""

import json
import shlex
import signal

import jsonschema
import pytest

from machines import ROOT, read, wait_until
from rig import Run, value

SUITE = jsonschema.Draft202012Validator(json.loads((ROOT / "results/suite.schema.json").read_text()))
# Its short queues keep every point small.
SMALL_NIC = {
    "latency_ns": 1000,
    "link_gbps": 50,
    "doorbell_ns": 200,
    "request_ns": 20,
    "max_qp_wr": 64,
    "max_cqe": 2048,
}
SLOW_READS = {"when": {"op": "read", "min_qps": 3, "max_mtu": 1024}, "rate_share": 0.25}
AS_FOUND = {"op": "read", "min_qps": 4, "max_mtu": 1024}


def start(rig, *words, path=None):
    path = path or rig.path(".json")
    return Run(rig.command("search", *words, "-o", path), path)


def on_small_nic(rig, points, **keys):
    return ["-d", rig.profile(**SMALL_NIC | keys), "--budget", "1h", "--points", str(points), "--seed", "1"]


def finds_of(run):
    """Its finds, once what they refer to is checked."""
    names = [point["name"] for point in run.points]
    assert [each["point"] for each in run.result["search"]["judged"]] == names
    assert {point["benchmark"] for point in run.points} == {"mix"}
    for find in run.result["anomalies"]:
        assert {*find["points"], *find["healthy_points"]} <= set(names)
        assert find["summary"] in run.job.stdout
    return run.result["anomalies"]


def run_printed(rig, command, status=0):
    program, *words = shlex.split(command)
    assert program == "rdmabench"
    path = rig.path(".json")
    return Run(rig.command(*words, "--repetitions", "1", "-o", path), path).finish(status).point


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_find_comes_with_commands_and_a_suite_that_show_and_avoid_it(rig):
    profile = rig.folder / "it's a NIC.json"
    profile.write_text(json.dumps(SMALL_NIC | {"anomalies": [SLOW_READS]}))
    run = start(rig, "-d", f"sim:{profile}", "--budget", "1h", "--points", "50", "--seed", "1").finish(1)
    assert "can stall a shared NIC" in run.job.stderr.splitlines()[0]
    (find,) = finds_of(run)
    assert find["conditions"] == AS_FOUND
    assert find["rate_share"] == pytest.approx(0.25, rel=0.01)

    shown, avoided = (run_printed(rig, find[key]) for key in ("shows", "avoids"))
    assert (shown["name"], avoided["name"]) == (find["points"][0], find["healthy_points"][0])
    assert value(shown, "bits_per_second") == pytest.approx(12.5e9, rel=0.01)
    assert value(avoided, "bits_per_second") == pytest.approx(50e9, rel=0.01)

    suite = run.path.with_suffix(".suite.json")
    assert json.loads(suite.read_text()) == run.result["search"]["suite"]
    SUITE.validate(run.result["search"]["suite"])
    assert shlex.split(run.job.stdout.split("after a firmware update: ")[1])[2:] == [
        str(suite),
        "-d",
        f"sim:{profile}",
    ]
    report = rig.command("report", run.path, "-o", page := rig.path(".html"))
    assert report.wait() == 0, str(report)
    assert find["summary"] in page.read_text()
    good, bad = (
        rig.run(str(suite), device=device, length=["--extra-time", "0"])
        for device in (rig.profile(**SMALL_NIC), f"sim:{profile}")
    )
    assert "can stall a shared NIC" in bad.job.stderr
    gate = rig.command("compare", good.path, bad.path, "--format", "json")
    assert gate.wait() == 1, str(gate)
    rows = json.loads(gate.stdout)["rows"]
    assert {row["point"] for row in rows if row["verdict"] == "regressed"} == {shown["name"]}


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_cache_knees_are_no_find(rig):
    knees = {
        f"{cache}_cache_{key}": n
        for cache in ("qp", "region", "page")
        for key, n in (("entries", 32), ("miss_ns", 900))
    }
    path = rig.path(".json")
    path.with_suffix(".suite.json").write_text("of an earlier search")
    run = start(rig, *on_small_nic(rig, 70, **knees), path=path).finish(0)
    assert "The slowest point with a fixed cost ran at" in run.job.stdout
    assert finds_of(run) == []
    assert run.result["search"]["ruled_out"]["fixed_cost"]
    assert "It found no anomaly" in run.job.stdout
    assert not run.path.with_suffix(".suite.json").exists()


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_between_two_ports_both_directions_are_held_to_twice_one(rig):
    both_ways = {"when": {"bidirectional": True, "min_sges": 1}, "rate_share": 0.45}
    words = on_small_nic(rig, 60, ports=2, transports=["rc"], anomalies=[both_ways])
    (find,) = finds_of(start(rig, *words, "--peer-ib-port", "2").finish(1))
    assert find["conditions"]["bidirectional"]
    assert find["rate_share"] == pytest.approx(0.45, rel=0.02)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_too_few_points_prove_nothing_and_more_can_follow(rig):
    words = on_small_nic(rig, 4)
    first = start(rig, *words).finish(3)
    assert "cannot tell" in first.job.stdout
    before = first.path.read_text()
    assert "nothing to resume" in start(rig, *words, "--resume", path=first.path).finish(3).job.stderr
    assert first.path.read_text() == before
    more = start(rig, *words, "--points", "6", "--resume", path=first.path).finish(3)
    assert [point["repetitions"] for point in more.points[:4]] == [
        point["repetitions"] for point in first.points
    ]
    assert len(more.points) == 6


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_workloads_that_fail_damage_data_or_cause_pauses_are_finds_and_the_search_goes_on(rig):
    anomalies = [
        {"when": {"op": "read", "min_sges": 3}, "corrupt": 1},
        {"when": {"transport": "ud", "min_depth": 16}, "fails": True},
        {"when": {"op": "write", "min_regions": 1024}, "pauses": True},
    ]
    run = start(rig, *on_small_nic(rig, 90, link_layer="ethernet", anomalies=anomalies)).finish(1)
    damage, failure, pauses = finds = finds_of(run)
    assert [find["conditions"] for find in finds] == [anomaly["when"] for anomaly in anomalies]
    assert [find["symptoms"] for find in finds] == [["damage"], ["failure"], ["pauses"]]
    assert "payload check failed" in damage["cause"]
    assert run_printed(rig, failure["shows"], status=1)["status"] == "failed"
    assert run_printed(rig, failure["avoids"])["status"] == "ok"
    assert pauses["rate_share"] == pytest.approx(1, rel=0.01)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_workload_that_stalls_is_a_find(rig):
    # A round trip of 2 ms becomes one of 2 s.
    stalls = {"when": {"op": "read", "min_sges": 3}, "rate_share": 0.001}
    words = on_small_nic(rig, 45, latency_ns=10**6, transports=["rc"], anomalies=[stalls])
    (find,) = finds_of(start(rig, *words, "--timeout", "1500ms").finish(1))
    assert (find["conditions"], find["symptoms"]) == (stalls["when"], ["stall"])
    assert "--timeout 1500ms" in find["shows"]


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_search_goes_on_after_an_interruption_and_after_a_kill(rig):
    words = on_small_nic(rig, 60, anomalies=[SLOW_READS])

    def stop_after(points, how, *more, path=None):
        run = start(rig, *words, *more, path=path)
        wait_until(lambda: read(run.journal).count('{"begin"') > points or run.job.has_ended(), "the points")
        run.job.send(how)
        return run

    first = stop_after(5, signal.SIGINT).finish(3)
    assert not first.result["complete"]
    assert "it was interrupted" in first.job.stdout
    assert "--resume goes on" in first.job.stderr
    killed = stop_after(25, signal.SIGKILL, "--resume", path=first.path)
    killed.job.wait()
    assert killed.journal.exists()

    other = start(rig, "-d", rig.profile(mtu=1024), "--resume", path=first.path).job
    assert other.wait() == 2
    assert "the set-up has changed" in other.stderr

    last = start(rig, *words[:2], "--resume", path=first.path).finish(1)
    assert [find["conditions"] for find in finds_of(last)] == [AS_FOUND]
    assert last.result["complete"]
    assert last.result["launch_id"] == first.result["launch_id"]
    for before, after in zip(first.points, last.points, strict=False):
        assert before["repetitions"][0] == after["repetitions"][0]
    assert not last.journal.exists()


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_search_with_an_agent_names_its_peer_in_the_commands_and_not_its_token(rig):
    rig.near.environment["RDMABENCH_TOKEN"] = "a-secret-of-some-length"
    words = on_small_nic(rig, 45, transports=["rc"], anomalies=[SLOW_READS])
    _, address = rig.serve(device=words[1])
    run = start(rig, *words, "--peer", address).finish(1)
    (find,) = finds_of(run)
    assert find["conditions"] == AS_FOUND
    assert run_printed(rig, find["shows"])["name"] == find["points"][0]
    assert find["shows"].endswith(f" --peer {address}")
    assert "a-secret" not in run.path.read_text() + run.text


# Never on a user's NIC, which these loads could stall.
@pytest.mark.on("rxe", "rxe-pair", "siw-pair", "mlx5")
@pytest.mark.core("rxe")
def test_real_providers_run_through(rig):
    """How far it comes depends on the machine, so this asserts only what holds however slow that is."""
    run = start(rig, "--budget", "10s", "--timeout", "60s", *rig.device, *rig.usual_peer())
    assert run.job.wait() in (0, 1, 3), str(run.job)
    run.finish(run.job.wait())
    assert run.result["complete"]
    assert run.having("ok")
    # Between two busy guests Soft-RoCE can lose so many packets that a QP gives up, which is a find.
    assert all(rig.is_pair and "RETRY_EXC" in point["reason"] for point in run.having("failed"))
    if rig.kind != "mlx5":
        assert bool(finds_of(run)) == bool(run.having("failed"))


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--budget", "100ms"], "at least 1s"),
        (["--points", "0"], "--points"),
        (["--peer", "127.0.0.1:1,127.0.0.1:2"], "name one agent"),
        (["-i", "1,2"], "one port at a time"),
        (["--resume"], "not from 'search'"),
    ],
)
def test_bad_usage_changes_no_file(rig, words, message):
    path = rig.path(".json")
    path.write_text(kept := (ROOT / "tests/formats/result-1.json").read_text())
    job = start(rig, *words, "-d", rig.profile(ports=2), path=path).job
    assert job.wait() == 2
    assert message in job.stderr
    assert path.read_text() == kept
