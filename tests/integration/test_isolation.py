"""Victims beside bad neighbours. No test here applies to a user's NIC."""

import csv
import json
import os
import re
import signal

import pytest

from machines import read, wait_until
from rig import HOSTILE, PROGRAM, SUITES, Run, counted, exactly, once, value

TIMED = ["-D", "20ms", "--warmup", "0", "--repetitions", "1"]
sim_only = pytest.mark.on("sim")
driven = pytest.mark.usefixtures("driven_clock")


def writes(qps, depth=2, **more):
    axes = {"op": "write", "transport": "rc", "size": 1000, "qps": qps, "depth": depth, "signal_every": 1}
    return {"benchmark": "bandwidth", "axes": axes, **more}


def suite_of(rig, neighbours, victims=None, **more):
    path = rig.path(".suite.json")
    path.write_text(json.dumps({"benchmarks": victims or [writes(2)], "neighbours": neighbours, **more}))
    return str(path)


def matrix_of(run):
    rows = run.job.stdout.rpartition("---\n")[2].partition("\n\n")[0]
    return {name: cells for name, *cells in map(str.split, rows.splitlines())}


def status_of(rig, *words):
    job = rig.command(*words)
    return job.wait(), " ".join(job.stdout.split())


@sim_only
@driven
def test_the_matrix_has_the_shares_that_the_link_gives(rig):
    """The link serves the QPs in turn, so flows in one direction share it as their QPs do."""
    datagram_writes = {
        "name": "none",
        "benchmark": "bandwidth",
        "axes": writes(2)["axes"] | {"transport": "ud"},
    }
    neighbours = [writes(2, name="two"), writes(6, name="six"), datagram_writes]
    suite = suite_of(rig, neighbours, [writes(2), writes(6)])
    run = rig.run(suite, device=rig.profile(link_gbps=1), length=[*TIMED[:-1], "2"])
    assert matrix_of(run) == {"two": ["50%", "75%"], "six": ["25%", "50%"], "none": ["skipped"] * 2}
    assert (
        "victim 2: bandwidth/op:write/transport:rc/size:1000/depth:2/qps:6/signal_every:1\n" in run.job.stdout
    )
    for point in run.verified():
        own, other = point["params"]["qps"], point["params"][point["axes"]["with"] + ".qps"]
        assert value(point, "alone_ops_per_second") == exactly(125_000)
        # Of the phase's 2,500 requests, a window's worth at either end may go to either flow.
        assert value(point, "kept_ratio") == pytest.approx(own / (own + other), abs=16 / 2500)
    assert status_of(rig, "compare", run.path, "--limit", "kept >= 0.2")[0] == 0
    status, text = status_of(rig, "compare", run.path, "--limit", "kept >= 0.4")
    assert status == 1
    assert set(re.findall(r"qps:\d\S*with:\w+", text)) == {"qps:2/signal_every:1/with:six"}
    page = rig.path(".html")
    assert status_of(rig, "report", run.path, "-o", page)[0] == 0
    assert "The share that each victim keeps" in page.read_text()
    assert "neighbour six, victim 1" in page.read_text()


@sim_only
@driven
def test_a_neighbour_takes_only_from_its_own_path(rig):
    """A loopback takes both directions of its port."""
    device = rig.profile(link_gbps=1)
    paths = {
        "out": ({"path": "to-peer"}, [(0, 1)], "50%"),
        "in": ({"path": "from-peer"}, [(1, 0)], "100%"),
        "far": ({"path": "loopback", "at": "peer"}, [(1, 1)], "50%"),
        "both": ({"path": "loopback", "at": "both"}, [(0, 0), (1, 1)], "50%"),
    }
    suite = suite_of(rig, [writes(2, name=name, **keys) for name, (keys, _, _) in paths.items()])
    options = {"device": device, "peer": ["--peer", rig.serve(device=device)[1]]}
    first = rig.run(suite, length=TIMED, **options)
    again = rig.run("--like", first.path, length=[], **options)
    for run in first, again:
        assert matrix_of(run) == {name: [share] for name, (_, _, share) in paths.items()}
        for point, (_, ends, _) in zip(run.verified(), paths.values(), strict=True):
            assert [(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"][1:]] == ends
    assert [point["params"] for point in again.points] == [point["params"] for point in first.points]


@sim_only
@driven
def test_a_latency_keeps_the_inverse_of_its_slowdown(rig):
    """Each READ of 1,000 B waits behind a WRITE of that size from each of three QPs."""
    victim = {"benchmark": "latency", "axes": {"op": "read", "transport": "rc", "size": 1000}}
    run = rig.run(suite_of(rig, [writes(3)], [victim]), device=rig.profile(link_gbps=1), length=TIMED)
    assert value(run.point, "kept_ratio") == pytest.approx(1 / 4, rel=0.008)  # the histogram's step


@sim_only
@driven
def test_a_mix_is_a_neighbour_like_any_other(rig):
    mix = {"benchmark": "mix", "axes": {"mix": "50% write 500, 50% send 1500", "qps": 3, "depth": 2}}
    run = rig.run(suite_of(rig, [mix], [writes(1)]), device=rig.profile(link_gbps=1), length=TIMED)
    assert matrix_of(run) == {"mix": ["25%"]}


@sim_only
@driven
def test_a_share_is_withheld_if_the_neighbour_stopped_early(rig):
    """The victim's queue takes 8 ms to empty, after a phase of 2 ms."""
    suite = suite_of(rig, [{**writes(1), "name": "brief", "path": "from-peer"}], [writes(1, depth=1000)])
    device = rig.profile(link_gbps=1)
    peer = ["--peer", rig.serve(device=device)[1]]
    run = rig.run(suite, device=device, peer=peer, length=["-D", "2ms", *TIMED[2:]])
    assert matrix_of(run) == {"brief": ["(100%)a"]}
    assert "a: the neighbour stopped well before" in run.job.stdout


@sim_only
def test_a_share_is_withheld_if_threads_shared_a_cpu(rig):
    path, cpu = rig.path(".json"), min(os.sched_getaffinity(0))
    words = ["run", suite_of(rig, [writes(2)], thresholds={"kept": "10%"}), "-d", "sim", *TIMED, "-o", path]
    run = Run(rig.near.start(["taskset", "-c", cpu, PROGRAM, *words]), path).finish()
    assert run.point["metrics"]["kept_ratio"] is None
    shown, share = re.match(r"(\(([\d.]+)%\))a", matrix_of(run)["bandwidth"][0]).groups()
    assert float(share) == pytest.approx(100 * value(run.point, "raw_kept_ratio"), abs=0.5)
    assert "a: threads shared CPUs" in run.job.stdout
    status, text = status_of(rig, "compare", path, "--limit", "kept >= 0.001")
    assert (status, "the share kept may not be the NIC's doing" in text) == (3, True)

    folder = rig.path("-figures")
    assert status_of(rig, "plot", path, "-o", folder, "--format", "svg")[0] == 0
    (row,) = csv.DictReader((folder / "isolation.csv").read_text().splitlines())
    assert (row["victim"], row["neighbour"], row["withheld"]) == ("1", "bandwidth", "true")
    drawing = (folder / "isolation.svg").read_text()
    assert shown in drawing
    assert "Victim 1: bandwidth, WRITE, RC, 1000 B" in drawing


@sim_only
@driven
def test_an_interrupted_matrix_is_resumed(rig):
    suite = suite_of(rig, [writes(2, name="two"), writes(6, name="six")], caution="mind the others")
    words = [suite, "-d", rig.profile(link_gbps=1), *TIMED[:-1], "4"]
    path = rig.path(".json")
    run = Run(rig.command("run", *words, "-o", path), path)
    wait_until(lambda: '"kept_ratio"' in read(run.journal) or run.job.has_ended(), "a repetition")
    run.job.send(signal.SIGINT)
    run.job.wait()
    resumed = Run(rig.command("run", *words, "-o", path, "--resume"), path).finish()
    assert matrix_of(resumed) == {"two": ["50%"], "six": ["25%"]}
    assert [len(point["repetitions"]) for point in resumed.points] == [4, 4]
    for text in resumed.job.stderr, rig.run("--like", path, "--dry-run", length=[]).job.stderr:
        assert "caution: mind the others" in text


@sim_only
@driven
def test_an_rnr_storm_is_retried_at_its_timers_pace(rig):
    """Timer 12 is 640 us, so a hold of 1 ms takes two NAKs, and the SEND gets through on its third try."""
    words = "rnr-storm -q 1 --rnr-hold 1ms --rnr-timer 12"
    run = rig.run(words, device=rig.profile(latency_ns=1000), length=once(5))
    (point,) = run.verified()
    assert value(point, "rnr_count") == counted(point, "rnr_retries") == 5 * 2
    assert value(point, "rnr_wait_ratio") == exactly(1)
    assert point["checked_messages"] == 5 + 1
    assert not point.get("warnings")
    assert run.job.stderr.index("caution: rnr-storm") < run.job.stderr.index("rank")


@pytest.mark.on("sim", "rxe", "rxe-pair", "mlx5")
@pytest.mark.core("rxe-pair", "mlx5")
def test_an_rnr_storm_ends_cleanly_and_leaves_evidence(rig):
    run = rig.run("rnr-storm -q 2 --rnr-hold 200ms -c rc,ud", length=once(4))
    (point,) = run.verified()
    assert value(point, "rnr_wait_ratio") > 0
    # The emulated card retries without counting.
    assert rig.kind == "mlx5" or counted(point, "rnr_retries" if rig.kind == "sim" else "rcvd_rnr_err") > 0
    assert "--rx-depth" not in run.text
    assert "UD has no RNR NAK" in run.having("skipped")[0]["reason"]


@pytest.mark.on("siw")
def test_iwarp_has_no_rnr_storm(rig):
    assert "iWARP has no RNR NAK" in rig.run("rnr-storm -q 1", status=2).point["reason"]


@sim_only
def test_an_rnr_storm_notices_damage_and_a_short_timeout(rig):
    point = rig.run("rnr-storm -q 1", device=rig.profile(corrupt=1), status=1).point
    assert "payload check failed" in point["reason"]
    assert "raise --timeout" in rig.run("rnr-storm -q 1 --rnr-hold 1s --timeout 1s", status=2).point["reason"]


@pytest.mark.on("sim", "rxe", "mlx5")
@pytest.mark.core("rxe", "mlx5")
def test_a_registration_storm_has_several_threads(rig):
    run = rig.run("registration-storm -s 64K --threads 3 --isolation auto,context", peer=[], length=once(30))
    assert "caution: registration-storm" in run.job.stderr
    for point in run.points:
        assert [thread["role"] for thread in point["placement"]].count("source") == 3
        (repetition,) = point["repetitions"]
        assert value(point, "registrations_per_second") == exactly(30 / repetition["seconds"])


@pytest.mark.on("sim", "rxe-pair", "mlx5")
@pytest.mark.core("rxe-pair")
def test_the_built_in_suite_sets_a_victim_beside_its_neighbours(rig):
    names = (
        ["loopback-peer", "rnr", "register"]
        if rig.is_pair
        else ["link-inbound", "many-qps", "rnr", "register"]
    )
    pick = f"--benchmark_filter=^latency.*with:({'|'.join(names)})$"
    run = rig.run("isolation", pick, "--timeout", "60s", length=TIMED)
    assert sorted(matrix_of(run)) == sorted(names)
    assert all(value(point, "raw_kept_ratio") > 0 for point in run.verified())
    assert len(run.having()) == len(names)
    assert re.findall(r"caution: (\S+)", run.job.stderr) == ["these", "rnr-storm", "registration-storm"]


@sim_only
@pytest.mark.parametrize("name", SUITES)
def test_only_the_isolation_suite_has_hostile_loads(rig, name):
    run = rig.run(name, "--dry-run", "--json", length=[])
    points = json.loads(run.job.stdout)["points"]
    used = {point["benchmark"] for point in points}
    used |= {text for point in points for key, text in point["params"].items() if key.endswith(".benchmark")}
    assert used & HOSTILE == (HOSTILE if name == "isolation" else set())
    assert ("caution:" in run.job.stderr) == (name == "isolation")


@sim_only
@pytest.mark.parametrize(
    ("neighbours", "victim", "message"),
    [
        ([], writes(2), "the list is empty"),
        ([writes(2), writes(2)], writes(2), "another neighbour is called 'bandwidth'"),
        ([writes(2)], writes(2, **{"with": [writes(2)]}), 'an entry has no "with"'),
        ([writes(2, path="up")], writes(2), "neighbours[0].path: 'up' is not allowed"),
        ([writes(2, at="peer")], writes(2), 'give "path": "loopback"'),
        ([{"benchmark": "rpc", "path": "loopback"}], writes(2), "decides for itself where its flows go"),
        ([{"benchmark": "setup-cost", "path": "to-peer"}], writes(2), "sends nothing"),
    ],
)
def test_a_mistake_among_the_neighbours_is_named(rig, neighbours, victim, message):
    assert message in rig.run(suite_of(rig, neighbours, [victim]), length=TIMED, status=2).text
