"""For ci/measurements: each function runs the tools of one section of the page, and returns its tables."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PROGRAM = Path(os.environ.get("RDMABENCH") or BUILD / "rdmabench").resolve()
PYTEST = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"
# These tools exit with 1 for a poor score, which the page must show like a good one.
ANY_SCORE = 0, 1


class MeasurementError(Exception):
    pass


def run(*words: object, statuses: Sequence[int] = (0,)) -> str:
    command = [str(word) for word in words]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=3600)
    if done.returncode not in statuses:
        raise MeasurementError(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def find(pattern: str, output: str) -> tuple[str, ...]:
    if found := re.search(pattern, output):
        return found.groups()
    raise MeasurementError(f"nothing matches '{pattern}' in this output:\n{output}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def rows_in(text: str) -> list[list[str]]:
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]


def load(path: str) -> Any:
    return json.loads(Path(path).read_text())


def cost_per_operation() -> str:
    output = run(ROOT / "ci/overhead", "instructions", "--afresh")
    find("counts passed", output)
    header, *rows = rows_in(output)
    return table(header, rows)


def beside_perftest() -> str:
    sets = {
        "Bandwidth": ["ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_write_bw -n 1000 -b"],
        "Latency": ["ib_write_lat -s 64K -n 200", "ib_read_lat -s 1M -n 100", "ib_send_lat -s 256K -n 200"],
        "Atomic rate, limited by the simulator's CPU": ["ib_atomic_bw"],
    }
    test = ROOT / "tests/integration/test_stand_in_beside_perftest.py"
    name = f"{test}::test_the_output_has_perftests_layout_and_is_imported_alike"
    cases = [f"{name}[{flags}-sim]" for group in sets.values() for flags in group]
    output = run(*PYTEST, "-s", "--beside-perftest", *cases)
    agreement = []
    for kind, group in sets.items():
        ratios = [find(rf"\n{flags}  +\S+ +\S+ +([\d.]+)\n", output)[0] for flags in group]
        agreement.append([kind, ", ".join(ratios)])
    output = run(ROOT / "ci/overhead", "perftest", "--no-extras")
    costs = [
        [shape, *(find(rf"\| {shape} \| {sender} (?:\| \S+ ){{3}}\| (\S+)", output)[0] for sender in senders)]
        for senders in [("perftest", "By default", "Direct, plain")]
        for shape in ("1 / 64", "1 / 1", "16 / 16")
    ]
    return "\n\n".join(
        [
            table(["Average", "Ours ÷ perftest's"], agreement),
            table(["CPU ns", "perftest", "By default", "Direct, plain"], costs),
        ]
    )


def known_answers() -> str:
    output = run(PROGRAM, "calibrate", "-o", "calibration.json", statuses=ANY_SCORE)
    find("(Known answers)", output)
    groups = {
        "200 us one way": "Latency over 200 us",
        "10 Gb/s link": "Bandwidth of 10 Gb/s",
        "10 us a doorbell": "Rate with postlists",
        "2 us READ: median": "READ of 2 us",
        "2 us READ: ib_read_lat": "The same by `ib_read_lat`",
    }
    rows = []
    for start, name in groups.items():
        checks = [each for each in load("calibration.json")["calibration"] if each["what"].startswith(start)]
        if not checks:
            raise MeasurementError(f"calibrate did not measure '{start}':\n{output}")
        worst = max(checks, key=lambda each: abs(float(each["error"])))
        limit = "-" if worst["tolerance"] is None else f"{worst['tolerance']:.1%}"
        rows.append([name, f"{abs(worst['error']):.3%}", limit + " (exceeded)" * (worst["passed"] is False)])
    return table(["Known", "Worst error", "Limit"], rows)


def characterize() -> str:
    flags = "--program", PROGRAM, "--profiles", 4, "--budget", 30
    output = run(ROOT / "ci/characterize-accuracy", *flags, statuses=ANY_SCORE)
    (invented,) = find(r"(\d+) knees where there is none", output)
    profiles = [re.findall(r"(\S+) > (\S+)", line) for line in output.splitlines() if " > " in line]
    rows = [[f"{found} ({truth})" for truth, found in checks] for checks in profiles]
    header = "Inline limit, B", "One way, us", "Link, Gb/s", "QP cache"
    return f"{table(header, rows)}\n\nIt reported {invented} knees that do not exist."


def search() -> str:
    def score(flags: str) -> str:
        return run(ROOT / "ci/search-accuracy", "--program", PROGRAM, *flags.split(), statuses=ANY_SCORE)

    # The budget is ample, so that the points end each search and the host's load does not.
    places = {"Simulated NIC": "--profiles 1 --budget 3000", "Model": "--on-model"}
    rows = []
    with ThreadPoolExecutor() as pool:
        rivals = pool.submit(score, "--parts rivals")
        scores = {
            place: pool.map(score, [f"--seed 404 {flags} --parts {part}" for part in ("planted", "healthy")])
            for place, flags in places.items()
        }
        for place, (planted, healthy) in scores.items():
            right, others = find(r"(\d+ of \d+) anomalies right, and (\d+) other", planted)
            rows.append([place, right, others, " in ".join(find(r"(\d+) false finds in (\d+)", healthy))])
    output = rivals.result()
    ours, random = (find(rf"\n{way} +\d+ of \d+ +(\S+)", output)[0] for way in ("covering", "random"))
    return (
        table(["On", "Found rightly", "Other finds", "Finds in healthy NICs"], rows)
        + f"\n\nOn the model it reaches its finds in {float(ours):.0f} points on average, and a random "
        f"search in {float(random):.0f}."
    )


def the_regression_gate() -> str:
    output = run(BUILD / "compare_tests", "--gtest_filter=Simulation.*", statuses=ANY_SCORE)

    def verdicts(test: str) -> str:
        counts = r"of \d+ suites: (\d+) pass, (\d+) inconclusive, (\d+) regressed"
        return "/".join(find(rf"RUN +\] Simulation\.{test}\w*\n{counts}", output))

    # Each is the start of a test's name in tests/unit/compare/simulation_test.cpp.
    cases = [
        ("2% of repetitions are slow", "DisturbedRepetitions", "ATenthLostInOnePoint", "10%"),
        ("Repetitions vary by 2%", "NoisyRepetitions", "ATenthLostIsCaughtAmongNoisy", "10%"),
        ("Repetitions vary by 5%", "HeavyNoise", "", ""),
        ("Launches differ by 2%", "ShiftsBetweenLaunches", "AFifthLost", "20%"),
        ("Only small messages differ, by 3%", "SteadyLargeMessages", "", ""),
        ("Against 20 nights", "OneUnchangedResult", "ATenthLostIsCaughtAgainstTwenty", "10%"),
    ]
    rows = [
        [noise, verdicts(unchanged), f"{verdicts(worse)} ({loss})" if worse else "-"]
        for noise, unchanged, worse, loss in cases
    ]
    return table(["Noise", "Unchanged", "One point worse (by)"], rows)


def history() -> str:
    output = run("env", f"PYTHONPATH={ROOT}/plots", sys.executable, ROOT / "tests/plots/history_accuracy.py")
    noises = {
        "1%": "1%",
        "5%": "5%",
        "1%, and one night in 20 is 10% to 40% worse": "1%, with bad nights",
        "2%, correlated 0.6 with the night before": "2%, correlated",
        "1%, and each monthly boot is off by 1%": "1%, and 1% between monthly boots",
    }
    rows = [
        [name, *find(rf"\| {re.escape(noise)} \| (\S+) \| (\S+) / \S+ \| (\S+) .* (\S+) \|\n", output)]
        for noise, name in noises.items()
    ]
    return table(["Noise", "False marks", "5% step", "10% step", "10% drift"], rows)


def fleet_and_node() -> str:
    tests = BUILD / "fleet_tests", "--gtest_filter=ManyFleets*"
    output = run("env", "FLEETS=4000", *tests, statuses=ANY_SCORE)
    fleets, naming = find(r"(\d+) fleets, of which (\d+) name", output)
    faulty, passed = find(r"(\d+) with a bad node or rail: (\d+) good", output)
    flawless, good = find(r"(\d+) flawless: (\d+) good", output)
    (named,) = find(r"(\d+ of \d+) bad nodes named", output)
    rows = [
        ["Faulty fleets that passed", f"{passed} of {faulty}"],
        ["Healthy fleets that passed", f"{good} of {flawless}"],
        ["Bad nodes named", named],
        ["Scans naming a healthy node", f"{naming} of {fleets}"],
    ]
    node_tests = *PYTEST, ROOT / "tests/integration/test_node.py", "-k", "planted", "--junitxml=node.xml"
    output = run("env", "NODE_SEEDS=2", *node_tests, statuses=ANY_SCORE)
    cases = list(ElementTree.parse("node.xml").iter("testcase"))
    for name, word in (
        ("Healthy servers that passed", "nothing_planted"),
        ("Bad parts named alone", "_fault_"),
    ):
        outcomes = [{each.tag for each in case} for case in cases if word in case.attrib["name"]]
        if not outcomes or any(tags & {"error", "skipped"} for tags in outcomes):
            raise MeasurementError(f"the tests of `run node` did not all run:\n{output}")
        rows.append([name, f"{sum('failure' not in tags for tags in outcomes)} of {len(outcomes)}"])
    return table(["Outcome", "Count"], rows)


def copy_to_an_agent(*sources: str) -> str:
    os.environ["RDMABENCH_TOKEN"] = secrets.token_hex(16)
    serve = str(PROGRAM), "serve", "-d", "sim", "--listen", "127.0.0.1", "-p", "0", "--root", "copies"
    Path("copies").mkdir(exist_ok=True)
    log = Path("agent.log")
    with log.open("w") as stream, subprocess.Popen(serve, stdout=stream, stderr=stream) as agent:
        try:
            deadline = time.monotonic() + 30
            while (
                "serving on" not in log.read_text() and agent.poll() is None and time.monotonic() < deadline
            ):
                time.sleep(0.05)
            (address,) = find(r"serving on (\S+?);? ", log.read_text())
            meter = "/usr/bin/time", "-f", "took %e %M"
            output = run(*meter, PROGRAM, "copy", "-d", "sim", *sources, f"{address}:.")
        finally:
            agent.terminate()
    seconds, kibibytes = map(float, find(r"took (\S+) (\d+)", output))
    return f"{seconds:.1f} s, {kibibytes / 1024:.0f} MiB"


def bulk_data() -> str:
    rows = []
    for rate in "500Mbps", "5Gbps":
        run(PROGRAM, "run", "stream", "-d", "sim", "--rate", rate, "-D", "1s", "-o", "stream.json")
        metrics = load("stream.json")["points"][0]["metrics"]
        achieved, offered = (metrics[f"{each}bits_per_second"]["value"] for each in ("", "offered_"))
        rows.append([f"Stream at {rate}", f"{abs(achieved / offered - 1):.3%} off"])
    Path("tree").mkdir()
    for number in range(10_000):
        Path("tree", str(number)).write_bytes(os.urandom(8192))
    rows.append(["Copy of 10,000 files of 8 KiB", copy_to_an_agent("tree")])
    rows.append(["Copy of 4 GiB, without disks", copy_to_an_agent("--from-memory", "4G", "--discard")])
    return table(["Job", "Result"], rows)


def large_results() -> str:
    output = run(ROOT / "ci/overhead", "growth")
    jobs = {
        "10000 points": "`run` of 10,000 points",
        "plot of 10000 points": "`plot` of those",
        "report of 10000 points": "`report` of those",
    }
    rows = [[name, *find(rf"\| {job} \| (\S+) \| (\S+) \|", output)] for job, name in jobs.items()]
    output = run(BUILD / "fleet-scale", 128, 8, 0, "fleet.json")
    rows.append(["Scan of 128 hosts, 8 NICs each", *find(r"\((\S+) s of CPU\), (\d+) MiB", output)])
    whole = [[name, *(f"{float(figure):.0f}" for figure in figures)] for name, *figures in rows]
    return table(["Job", "CPU seconds", "Peak MiB"], whole)


TIMED = {
    "beside-perftest": beside_perftest,
    "known-answers": known_answers,
    "characterize": characterize,
    "bulk-data": bulk_data,
    "large-results": large_results,
}
SECTIONS = TIMED | {
    "cost-per-operation": cost_per_operation,
    "search": search,
    "the-regression-gate": the_regression_gate,
    "history": history,
    "fleet-and-node": fleet_and_node,
}
