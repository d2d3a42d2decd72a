"""Suite files, the built-in suites, --dry-run, shuffling and --resume."""

import json
import re
import shlex
import signal
import subprocess

import jsonschema
import pytest

from machines import ROOT, read, wait_until
from rig import PROGRAM, SHORT_CHECK, SUITES, Run, load_result

SCHEMA = json.loads((ROOT / "results/suite.schema.json").read_text())
READS = {"op": "read", "transport": "rc"}
sim_only = pytest.mark.on("sim")
sim_and_pairs = pytest.mark.on("sim", "rxe-pair", "siw-pair", "mlx5", "device")


def write_suite(rig, suite):
    path = rig.path(".suite.json")
    path.write_text(json.dumps(suite, indent=1))
    return path


def write_long_suite(rig, seconds):
    """Has 32 repetitions, a skipped point, and a point with a histogram for each of two flows."""
    benchmarks = [
        {"benchmark": "latency", "axes": {"size": 8, "bidirectional": [False, True]}},
        {"benchmark": "bandwidth", "axes": {"size": [64, "4K"]}},
        {"benchmark": "bandwidth", "axes": {"size": 64, "transport": "ud"}},
    ]
    settings = {"repetitions": 8, "duration": seconds, "warmup": "1ms"}
    return str(write_suite(rig, {"settings": settings, "axes": READS, "benchmarks": benchmarks}))


def interrupted_in_time(interrupt):
    """What `interrupt(seconds)` returns. On a busy machine its run may end first; a longer one follows."""
    outcome = next(filter(None, map(interrupt, (0.1, 0.4, 1.6, 6.4))), None)
    assert outcome, "every run ended before it could be interrupted"
    return outcome


def without_comments(text):
    return json.loads(re.sub(r"(?m)^\s*(//.*|/\*.*\*/)$", "", text))


def names_planned(rig, *words):
    job = rig.command(*words, "--benchmark_list_tests")
    assert job.wait() == 0, str(job)
    return job.stdout.split()


def journalled(run):
    """The position and the figures of each repetition, in the order in which they were measured."""
    records = map(json.loads, read(run.journal).split("\n")[:-1])
    return [(each["position"], each["repetition"]["repetition"]) for each in records if "repetition" in each]


def wait_for_repetitions(run, count):
    wait_until(lambda: len(journalled(run)) >= count or run.job.has_ended(), f"{count} repetitions")
    assert not run.job.has_ended() or run.job.wait() == 0, str(run.job)
    return run


def repetitions_in(result):
    return sum(len(point.get("repetitions", [])) for point in result["points"])


def is_cut_short(run):
    run.job.wait()
    return repetitions_in(load_result(run.path)) < 32


def again(rig, run, *more):
    """The same command with --resume; of a repeated setting the last counts."""
    return Run(rig.command(*shlex.split(run.job.command)[1:], "--resume", *more), run.path)


def files_of(run):
    return {path.name: path.read_bytes() for path in run.path.parent.glob(run.path.name + "*")}


def assert_honest(result):
    for point in result["points"]:
        if point["status"] != "ok":
            continue
        assert point["params"]["repetitions"] == len(point["repetitions"])
        assert (len(point["repetitions"]) < 8) == any("ended before" in text for text in point["warnings"])
        for index, flow in enumerate(point["flows"]):
            if "histogram" in flow:
                counted = sum(repetition["flows"][index]["operations"] for repetition in point["repetitions"])
                assert flow["histogram"]["count"] == counted


def assert_completes(run, earlier):
    assert run.result["complete"]
    assert not {"stopped", "plan"} & run.result.keys()
    assert [run.result[key] for key in ("seed", "launch_id")] == [earlier["seed"], earlier["launch_id"]]
    assert [len(point.get("repetitions", [])) for point in run.points] == [8, 8, 8, 8, 0]
    assert_honest(run.result)
    repetitions = {point["name"]: point["repetitions"] for point in run.verified()}
    for point in earlier["points"]:
        kept = point.get("repetitions", [])
        assert repetitions.get(point["name"], [])[: len(kept)] == kept
    for point in run.points[:2]:
        assert point["histogram"]["count"] == sum(each["operations"] for each in point["repetitions"])
    assert list(files_of(run)) == [run.path.name]


@sim_and_pairs
def test_smoke_tries_every_verb(rig):
    run = rig.run("smoke", length=[])
    assert not run.having("failed")
    assert len(run.verified()) >= (12 if rig.driver == "siw" else 36 if rig.kind != "device" else 1)
    assert run.result["suite"]["name"] == "smoke"


@sim_and_pairs
def test_quick_prints_one_table_for_each_benchmark(rig):
    run = rig.run("quick", "--benchmark_filter=op:(write|read)/.*(size:(8|28)|postlist:4|batch:4|every:4)$")
    assert not run.having("failed")
    benchmarks = list(dict.fromkeys(point["benchmark"] for point in run.verified()))
    assert len(benchmarks) == 6
    assert re.findall(r"(?m)^([a-z-]+): .*\?$", run.job.stdout) == benchmarks


@sim_only
@pytest.mark.parametrize("name", SUITES)
def test_a_printed_suite_fits_the_schema_and_runs_unchanged(rig, name):
    job = rig.command("list", "suites", name)
    assert job.wait() == 0
    jsonschema.validate(without_comments(job.stdout), SCHEMA)
    path = rig.path(".suite.json")
    path.write_text(job.stdout)
    # Neighbours need a duration, and one victim beside them all takes long enough.
    pick, length = (["--benchmark_filter=^latency"], "-D5ms") if name == "isolation" else ([], "-n20")
    run = rig.run(str(path), *pick, *SHORT_CHECK, length=[length, "--warmup", "0", "--repetitions", "1"])
    assert [point["name"] for point in run.points] == names_planned(rig, "run", name, *pick, "-d", "sim")
    assert len(run.verified()) > 0.9 * len(run.points)
    listing = rig.command("list", "suites")
    assert listing.wait() == 0
    assert f"  {name} " in listing.stdout


@sim_only
def test_a_result_records_its_suite_and_how_to_measure_it_again(rig):
    sample = ROOT / "tests/formats/suite-1.json"
    jsonschema.validate(without_comments(sample.read_text()), SCHEMA)
    flags = ["--label", "-o", "--seed=5", "--benchmark_filter", "^latency", "-q2", "--repetitions", "2"]
    run = rig.run(str(sample), *flags, length=[])
    assert run.result["suite"] == {
        "name": "sample",
        "command": ["run", str(sample), "-q2", "-d", "sim"],
        "shuffled": True,
        "thresholds": {"all": "5%", "latency_p99_ns": "15%"},
        "limits": [
            {"points": "^latency/", "require": "latency_p50_ns <= 1s"},
            {"require": "ops_per_second >= 1"},
        ],
    }
    command = [*run.result["suite"]["command"], "--benchmark_filter=^latency"]
    assert names_planned(rig, *command) == [point["name"] for point in run.points]
    assert rig.run("latency --op read -c rc -s 8").result["suite"]["name"] == "latency"


@sim_only
def test_the_schema_and_the_parser_know_the_same_keys(rig):
    settings = SCHEMA["$defs"]["settings"]["properties"]
    unknown = {"zzz": 1}
    for suite, keys in [
        (unknown, SCHEMA["properties"]),
        ({"settings": unknown}, settings | SCHEMA["properties"]["settings"]["properties"]),
        ({"benchmarks": [unknown]}, SCHEMA["$defs"]["entry"]["properties"]),
        ({"benchmarks": [{"benchmark": "latency", "settings": unknown}]}, settings),
        ({"limits": [unknown]}, SCHEMA["$defs"]["limit"]["properties"]),
    ]:
        job = rig.command("run", write_suite(rig, {"benchmarks": ["latency"]} | suite))
        assert job.wait() == 2
        assert set(re.search("choose from (.*)", job.stderr)[1].split(", ")) == set(keys)


@sim_only
def test_the_schema_and_the_parser_take_the_same_values(rig):
    places = [
        *(lambda value, key=key: {key: value} for key in SCHEMA["properties"]),
        *(
            lambda value, key=key: {"settings": {key: value}}
            for key in [*SCHEMA["$defs"]["settings"]["properties"], "shuffle"]
        ),
        lambda value: {"settings": {"duration": 1, "iterations": value}},
        lambda value: {"benchmarks": [value]},
        lambda value: {"benchmarks": [{"benchmark": "latency", "settings": {"shuffle": value}}]},
        lambda value: {"axes": {"srq" if value is True else "size": value}},
        lambda value: {"thresholds": {"all": value}},
        lambda value: {"limits": [{"require": value}]},
    ]
    validator = jsonschema.Draft202012Validator(SCHEMA)
    suites = [
        {"benchmarks": ["latency"]} | place(value)
        for place in places
        for value in (None, True, 0, 1, 0.5, [], [1], {})
    ]
    for suite in suites:
        words = [PROGRAM, "run", write_suite(rig, suite), "--benchmark_list_tests"]
        done = subprocess.run(words, capture_output=True, check=False, timeout=60)
        assert done.returncode == (0 if validator.is_valid(suite) else 2), (suite, done.stderr)


@sim_only
def test_a_suite_may_be_saved_by_any_editor_and_have_any_name(rig):
    text = json.dumps({"name": "../é", "axes": READS | {"size": 8}, "benchmarks": ["latency"]}, indent=1)
    path = rig.path(".suite.json")
    path.write_bytes(f"// é\n{text}".replace("\n", "\r\n").encode("utf-8-sig"))
    job = rig.command("run", path, "-d", "sim", "-n", "5")
    assert job.wait() == 0, str(job)
    assert (
        load_result(rig.folder / re.search(r"is in (results/_+-\S+)", job.stderr)[1])["suite"]["name"]
        == "../é"
    )


@sim_only
def test_a_mistake_in_the_last_entry_is_found_before_anything_runs(rig):
    path = write_suite(rig, {"benchmarks": ["latency", {"benchmark": "bandwidth", "axes": {"sise": 8}}]})
    run = rig.run(str(path), status=2)
    assert f"{path}, line 7, benchmarks[1].axes.sise: " in run.job.stderr
    assert "the nearest is 'size'" in run.job.stderr
    assert (run.job.stdout, files_of(run)) == ("", {})


@sim_only
def test_a_dry_run_gives_the_plan_and_writes_nothing(rig):
    run = rig.run("regression --dry-run", length=[], device="sim:e810")
    assert not files_of(run)
    assert re.search(r"latency/op:write/transport:rc/size:8 +10 x 500 ms", run.job.stdout)
    assert re.search(r"Skipped 2 points: .* has no atomics\n +op fetch-add, compare-swap", run.job.stdout)
    assert re.search(r"In all: \d+ points, \d+0 repetitions, about (8|9|10) min", run.job.stdout)
    assert re.search(r"In all: .* about \d+ s;", rig.run("quick --dry-run", length=[]).job.stdout)
    assert "no point can run" in rig.run("latency --op read -c ud --dry-run", status=2).text


@sim_only
def test_a_resumed_run_keeps_the_order_of_its_seed(rig):
    def order_until_killed(run, count):
        wait_for_repetitions(run, count).job.stop()
        return [position for position, _ in journalled(run)]

    words = "bandwidth --op read -c rc -s 1..5+1 --shuffle --seed"
    length = ["-D", "10ms", "--repetitions", "10000"]
    unbroken = rig.start(words, "1", length=length)
    unbroken.job.wait_for_text("shuffled with seed 1;")
    broken = rig.start(words, "1", length=length)
    done = len(order_until_killed(broken, 7))
    resumed = Run(
        rig.command("run", *words.split()[:-1], "-d", "sim", *length, "-o", broken.path, "--resume"),
        broken.path,
    )
    rest = order_until_killed(resumed, done + 20)[done : done + 20]
    order = order_until_killed(unbroken, done + 20)
    assert rest == order[done : done + 20]
    rounds = [tuple(order[start : start + 5]) for start in range(0, 25, 5)]
    assert {tuple(sorted(each)) for each in rounds} == {(0, 1, 2, 3, 4)}
    assert len(set(rounds)) > 1
    assert order_until_killed(rig.start(words, "2", length=length), 25)[:25] != order[:25]


@sim_and_pairs
def test_a_suite_goes_on_after_ctrl_c_and_after_a_kill(rig):
    def interrupt_twice(seconds):
        run = wait_for_repetitions(rig.start(write_long_suite(rig, seconds), length=[]), 5)
        run.job.send(signal.SIGINT)
        if not is_cut_short(run):
            return None
        done = repetitions_in(run.finish(1).result)
        wait_for_repetitions(again(rig, run), done + 2).job.stop()
        return run if len(journalled(run)) > done and is_cut_short(run) else None

    run = interrupted_in_time(interrupt_twice)
    interrupted = run.result
    assert repetitions_in(interrupted) >= 5
    assert_honest(interrupted)
    assert "The run ended early" in run.job.stdout
    assert "--resume" in run.job.stderr

    measured = journalled(run)
    finished = again(rig, run).finish()
    assert_completes(finished, interrupted)
    assert all(repetition in finished.points[position]["repetitions"] for position, repetition in measured)
    assert len(finished.result["suite"]["resumed_at"]) == 2

    before = files_of(run)
    assert "nothing to resume" in again(rig, run).finish().text
    assert files_of(run) == before


@sim_only
def test_after_a_lost_peer_only_the_same_set_up_and_plan_go_on(rig):
    def resume_with(device, *flags):
        _, address = rig.serve(device=device)
        words = ["run", suite, "-d", "sim", "--peer", address, "-o", run.path, "--resume", *flags]
        return Run(rig.command(*words), run.path)

    def lose_the_peer(seconds):
        suite = write_long_suite(rig, seconds)
        agent, address = rig.serve(device=old_firmware)
        run = wait_for_repetitions(rig.start(suite, peer=["--peer", address], length=[]), 5)
        agent.stop()
        return (suite, run) if is_cut_short(run) else None

    old_firmware = rig.profile(firmware="1.0")
    suite, run = interrupted_in_time(lose_the_peer)
    interrupted = run.finish(1).result
    before = files_of(run)
    for device, flags, difference in [
        (rig.profile(firmware="2.0"), [], 'rank 1\'s device firmware was "1.0" and is now "2.0"'),
        (rig.profile(firmware="1.0", mtu=1024), [], "MTU was 4096 and is now 1024"),
        (old_firmware, ["-D", "1ms"], "00 and is now 1000000"),
        (old_firmware, ["--benchmark_filter=latency"], "size:64 and 2 more are no longer planned"),
        (old_firmware, ["--seed", interrupted["seed"] ^ 1], f"had the seed {interrupted['seed']}"),
    ]:
        assert difference in resume_with(device, *flags).finish(2).job.stderr
        assert files_of(run) == before
    plan = resume_with(old_firmware, "--dry-run").finish().job.stdout
    assert re.search(f"In all: .*, {32 - repetitions_in(interrupted)} repetitions?, about", plan)
    assert files_of(run) == before
    assert_completes(resume_with(old_firmware).finish(), interrupted)


@sim_only
def test_a_shuffled_run_shows_progress_and_is_not_resumed_while_it_lasts(rig):
    run = rig.start("latency --op read -c rc -s 8 --shuffle", length=["-D", "10ms", "--repetitions", "2000"])
    run.job.wait_for_text(" of 2000 repetitions), ")
    assert run.job.stdout == ""
    run.job.send(signal.SIGSTOP)
    assert "still writing" in again(rig, run).finish(2).text


@sim_only
def test_a_point_that_fails_in_a_shuffled_run_is_not_tried_again(rig):
    length = ["-n", "20", "--repetitions", "3"]
    run = rig.run("latency -c rc -s 8 --shuffle", device=rig.profile(corrupt=1), length=length, status=1)
    assert len(run.having("failed")) == run.job.stderr.count("FAILED") == run.job.stdout.count("FAILED") == 3
    assert run.result["complete"]
