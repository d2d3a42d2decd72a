"""The regression gate from the command line. Where noise would decide a verdict, figures are replaced."""

import copy
import json
import shutil
import subprocess
from xml.etree import ElementTree

import jsonschema
import pytest

from disturbances import netem
from machines import DEADLINE, ROOT
from rig import PROGRAM, load_result

SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "results/comparison.schema.json").read_text()))
READS = "latency --op read -c rc -s 8,64"
TEN_TIMES = ["-n", "15", "--warmup", "1ms", "--repetitions", "10"]
SMALL, LARGE = (f"latency/op:read/transport:rc/size:{size}" for size in (8, 64))
STEADY = [995, 1005] * 5
NOISY = [500, 2000] * 5


def compare(*words, status):
    done = subprocess.run([PROGRAM, "compare", *words], capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def judged(*words, status):
    comparison = json.loads(compare(*words, "--format", "json", status=status).stdout)
    SCHEMA.validate(comparison)
    assert comparison["exit_status"] == status
    return comparison


def verdicts(comparison):
    """Each point's worst."""
    return {row["point"]: row["verdict"] for row in reversed(comparison["rows"])}


def row_for(comparison, metric):
    (row,) = (row for row in comparison["rows"] if row["metric"] == metric)
    return row


def with_medians(result, path, small=STEADY, large=STEADY):
    result = copy.deepcopy(result)
    result["launch_id"] = str(path)
    for point in result["points"]:
        medians = small if point["name"] == SMALL else large
        for repetition, median in zip(point["repetitions"], medians, strict=False):
            repetition["metrics"].update(latency_p50_ns=median, latency_mean_ns=median)
            repetition["descheduled_seconds"] = 0
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(result))
    return path


def follow_advice(comparison, folder):
    *measuring, comparing = comparison["measure_again"]
    script = "\n".join([*measuring, f"{comparing} --json second.json || test $? != 2"])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=DEADLINE
    )
    assert done.returncode == 0, script + done.stdout + done.stderr
    return json.loads((folder / "second.json").read_text())


@pytest.fixture
def reads(rig):
    return rig.run(READS, length=TEN_TIMES).result


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_costlier_doorbell_is_a_regression_in_every_format(rig, tmp_path):
    old = rig.run(READS, device=rig.profile(firmware="1.0", doorbell_ns=2000), length=TEN_TIMES).path
    new = rig.run(READS, device=rig.profile(firmware="1.1", doorbell_ns=1_000_000), length=TEN_TIMES).path
    names = {"--junit": "gate.xml", "--markdown": "gate.md", "--json": "gate.json", "--figure": "gate.svg"}
    outputs = [word for flag, name in names.items() for word in (flag, tmp_path / name)]
    text = compare(old, new, "--expect", "firmware=1.1", *outputs, status=1).stdout

    assert text.index("firmware (rank 0): 1.0 -> 1.1") < text.index(SMALL) < text.index("REGRESSED")
    assert "(simulated)" in text
    comparison = json.loads((tmp_path / "gate.json").read_text())
    SCHEMA.validate(comparison)
    assert verdicts(comparison) == {SMALL: "regressed", LARGE: "regressed"}
    assert len(ElementTree.parse(tmp_path / "gate.xml").findall("testsuite/testcase/failure")) == 4
    assert f"| regressed | {SMALL} | p50 |" in (tmp_path / "gate.md").read_text()
    assert ElementTree.parse(tmp_path / "gate.svg").getroot().tag.endswith("svg")

    assert set(verdicts(judged(new, old, status=0)).values()) == {"improved"}
    assert "has 1.0 at rank 0" in compare(old, old, "--expect", "firmware=1.1", status=2).stdout
    assert set(verdicts(judged(new, "--limit", "p50 <= 100us", status=1)).values()) == {"failed"}
    assert verdicts(judged(new, "--limit", "p50 <= 10s for size:8{1,2}$", status=0)) == {SMALL: "pass"}


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(
    ("words", "key", "verdicts_by_factor"),
    [
        (
            "bandwidth --op write -c rc -s 64",
            "request_ns",
            {1.05: "pass", 1.06: "regressed", 0.9: "improved"},
        ),
        ("latency --op read -c rc -s 64", "latency_ns", {1.04: "pass", 1.06: "regressed", 0.9: "improved"}),
    ],
)
def test_the_verdict_turns_at_the_threshold(rig, words, key, verdicts_by_factor):
    metrics = 1 if key == "request_ns" else 2

    def measure(factor):
        return rig.run(words, device=rig.profile(**{key: 1000 * factor}), length=TEN_TIMES).path

    before = measure(1)
    for factor, verdict in verdicts_by_factor.items():
        rows = judged(before, measure(factor), status=int(verdict == "regressed"))["rows"]
        change = pytest.approx((1 / factor if key == "request_ns" else factor) - 1)
        assert [(row["verdict"], row["change"]) for row in rows] == [(verdict, change)] * metrics


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(
    ("stall_every", "stall_ns", "regressed"),
    [
        (50, 2_000_000, {"latency_mean_ns", "latency_p99_ns"}),
        (200, 8_000_000, {"latency_mean_ns"}),
        (50, 20_000, {"latency_p99_ns"}),
    ],
)
def test_stalls_that_leave_the_median_alone_are_a_regression(rig, stall_every, stall_ns, regressed):
    def measure(**stalls):
        profile = rig.profile(latency_ns=20_000, **stalls)
        return rig.run("latency --op read -c rc -s 8", device=profile, length=[]).path

    comparison = judged(measure(), measure(stall_every=stall_every, stall_ns=stall_ns), status=1)
    assert {row["metric"] for row in comparison["rows"] if row["verdict"] == "regressed"} == regressed


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_one_slow_link_of_eight_is_a_regression_of_its_flow(rig):
    def measure(gbps_of_rank_3):
        agents = [
            rig.serve(device=rig.profile(link_gbps=gbps_of_rank_3 if rank == 3 else 10))[1]
            for rank in range(1, 8)
        ]
        words = "permutation --pattern ring --op write -c rc -s 64K -t 4"
        length = ["-D", "20ms", "--warmup", "0", "--repetitions", "3", "--check-messages", "0"]
        return rig.run(
            words, device=rig.profile(link_gbps=10), peer=["--peer", ",".join(agents)], length=length
        ).path

    words = [measure(10), measure(7), "--allow-change", "link-rate,placement", "--threshold", "fairness=5%"]
    comparison = judged(*words, status=1)
    (row,) = (row for row in comparison["rows"] if row["verdict"] != "pass")
    assert row["flow"].startswith("rank 3 ")
    assert row["change"] == pytest.approx(-0.3, abs=1e-5)
    assert row_for(comparison, "fairness_ratio")["verdict"] == "pass"
    assert row["flow"] in compare(*words, status=1).stdout


@pytest.mark.on("sim")
def test_one_night_is_held_against_the_folder_that_it_lies_in(reads, tmp_path):
    def night(day, small, firmware="2.0"):
        reads["started_at"] = f"2026-03-{day:02}T02:00:00Z"
        reads["hosts"][0]["devices"][0]["firmware"] = firmware
        restless = 1000 * (1.1 if day % 2 else 0.9)
        return with_medians(reads, tmp_path / f"nights/{day}.json", [small + day % 3] * 10, [restless] * 10)

    assert "no result but the candidate" in compare(tmp_path / "nights", night(1, 500), status=2).stderr
    for day in range(1, 21):
        night(day, 500 if day < 6 else 1000, "1.0" if day < 6 else "2.0")
    comparison = judged(tmp_path / "nights", night(21, 1080), "--allow-change", "placement", status=1)
    assert verdicts(comparison) == {SMALL: "regressed", LARGE: "inconclusive"}
    assert "15 of the 21 results; left out: 1 the candidate itself, 5 of another" in comparison["notes"][0]
    second = follow_advice(comparison, tmp_path)
    assert second["baseline"]["files"] == comparison["baseline"]["files"]
    assert second["candidate"]["files"] == [str(tmp_path / "nights-21-again.json")]
    judged(tmp_path / "nights", night(21, 1000), "--filter", "size:8$", status=0)


@pytest.mark.on("rxe-pair")
def test_a_delay_on_the_wire_is_a_regression(rig):
    words, length = "latency --op read -c rc -s 8", ["-n", "3", "--warmup", "1ms", "--repetitions", "6"]
    before = rig.run(words, device="rxe1", length=length).path
    with netem(rig.far, "delay 200ms", "eth1"):
        after = rig.run(words, device="rxe1", length=length).path
    comparison = judged(before, after, "--allow-change", "placement", status=1)
    assert row_for(comparison, "latency_p50_ns")["verdict"] == "regressed"
    assert comparison["candidate"]["devices"] == ["rxe1 (software)"]


@pytest.mark.on("sim")
def test_the_printed_commands_measure_the_inconclusive_point_and_compare_it(reads, tmp_path):
    before = with_medians(reads, tmp_path / "before $(false).json")
    after = with_medians(reads, tmp_path / "it's after.json", small=NOISY)
    first = judged(before, after, "--threshold", "7%", "--allow-change", "placement", status=3)
    assert verdicts(first) == {SMALL: "inconclusive", LARGE: "pass"}
    row = row_for(follow_advice(first, tmp_path), "latency_p50_ns")
    measured = row["candidate_replicates"] + sum(row["candidate_set_aside"].values())
    assert (row["point"], measured, row["threshold"]) == (SMALL, 20, 0.07)
    assert [point["name"] for point in load_result(tmp_path / "it's after-again.json")["points"]] == [SMALL]


@pytest.mark.on("sim")
def test_only_the_results_in_a_folder_are_launches(rig, tmp_path):
    reads = rig.run(READS).result
    before, after = tmp_path / "before", tmp_path / "after"
    for launch in range(4):
        with_medians(reads, before / f"{launch}.json")
        with_medians(reads, after / f"{launch}.json", small=NOISY[launch:])
    with_medians(reads, after / "0.json.1", large=[9000])
    shutil.copy(ROOT / "tests/formats/result-1.json.journal", after / "0.json.journal")
    compare(before, after, "--json", after / "gate.json", status=3)

    comparison = judged(before, after, "--allow-change", "placement", status=3)
    assert comparison["replication"] == "file"
    assert {row["candidate_replicates"] for row in comparison["rows"]} == {4}
    listed = ["--baseline", *before.glob("*.json"), "--candidate", *after.glob("?.json")]
    assert verdicts(judged(*listed, status=3)) == verdicts(comparison)
    second = follow_advice(comparison, tmp_path)
    assert (second["replication"], len(second["candidate"]["files"])) == ("file", 20)

    (after / "cut.json").write_text((after / "0.json").read_text()[:10])
    assert "truncated" in compare(before, after, status=2).stderr


@pytest.mark.on("sim")
def test_what_a_worse_nic_does_never_passes(rig, tmp_path):
    def measure(**profile):
        words = "latency --op read,fetch-add -c rc -s 8"
        run = rig.run(
            words, device=rig.profile(**profile), length=TEN_TIMES, status=int("corrupt" in profile)
        )
        return with_medians(run.result, tmp_path / run.path.name) if "mtu" in profile else run.path

    healthy = measure(mtu=4096)
    assert "newly skipped" in compare(healthy, measure(atomics=False), status=1).stdout
    assert "damaged data" in compare(healthy, measure(corrupt=1), status=1).stdout
    smaller = measure(mtu=1024)
    assert "--allow-change mtu" in compare(healthy, smaller, status=2).stdout
    compare(healthy, smaller, "--allow-change", "mtu", status=0)


@pytest.mark.on("sim")
def test_bad_usage_is_refused_and_no_input_is_changed(reads, tmp_path):
    path = with_medians(reads, tmp_path / "a.json")
    (tmp_path / "link.json").symlink_to(path)
    (tmp_path / "empty").mkdir()
    kept = path.read_bytes()
    for words, cause in [
        ([], "name the two sides"),
        ([path], "--limit"),
        ([path, ""], "empty"),
        ([path, tmp_path / "absent.json"], "No such file"),
        ([path, tmp_path / "empty"], "holds no result"),
        ([path, path, "--json", tmp_path / "link.json"], "is an input"),
        ([path, path, "--json", tmp_path / "x", "--junit", tmp_path / "x"], "the file of --json"),
        ([path, path, "--junit", tmp_path / "absent/x.xml"], "cannot write"),
        ([path, path, "--figure", tmp_path / "x.gif"], ".svg"),
        ([path, path, "--threshold", "p98=5%"], "nearest is latency_p99_ns"),
        ([path, path, "--limit", "p99 < 3"], "--limit: "),
        ([path, path, "--filter", "write"], "no point matches"),
    ]:
        assert cause in compare(*words, status=2).stderr
    assert path.read_bytes() == kept
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["a.json", "empty", "link.json"]


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_perftest_logs_are_judged_by_the_threshold(rig, tmp_path):
    def imported(name, millions):
        rows = [
            f" {size} 5000 0.00 {size * rate / 1.048576:.2f} {rate:.6f}" for size, rate in millions.items()
        ]
        heading = " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]"
        log = tmp_path / f"{name}.txt"
        log.write_text("\n".join([" RDMA_Write BW Test", " Connection type : RC", heading, *rows, ""]))
        assert rig.command("import", log, "-o", log.with_suffix(".json")).wait() == 0
        return log.with_suffix(".json")

    old, new = imported("old", {8: 6.0, 4096: 1.0}), imported("new", {8: 5.0, 4096: 0.95})
    comparison = judged(old, new, "--threshold", "10%", status=1)
    assert [(row["verdict"], row["low"]) for row in comparison["rows"]] == [
        ("regressed", None),
        ("pass", None),
    ]
    assert comparison["replication"] == "none"

    ours = rig.run("bandwidth --op write -c rc -s 8,4096", device=rig.profile(request_ns=100_000)).path
    assert set(verdicts(judged(old, ours, status=1)).values()) == {"regressed"}
