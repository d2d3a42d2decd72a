"""Every benchmark and built-in suite plans what tests/plans/ holds: the names, `params` and skip reasons.

Users' baselines are matched by these names and mean what these params say. After a change that is meant, run
this file with REPIN=1 and read the diff.
"""

import json
import os
import socket
from pathlib import Path

import pytest

from machines import ROOT
from rig import PROGRAM, SUITES, benchmark_names, once

pytestmark = pytest.mark.on("sim")

PLANS = ROOT / "tests/plans"
PROFILES = ["connectx-ib", "e810"]
NAMES = benchmark_names() + SUITES


def on_two_cpus():
    """Default sweeps follow the CPUs that are allowed, and their NUMA node."""
    elsewhere = {int(path.name[3:]) for path in Path("/sys/devices/system/node").glob("node[1-9]*/cpu[0-9]*")}
    cpus = sorted(os.sched_getaffinity(0) - elsewhere)[:2]
    assert len(cpus) == 2, "the pinned plans are those of two CPUs on NUMA node 0"
    return ["taskset", "-c", ",".join(map(str, cpus))]


def planned(rig, name, profile):
    words = [*on_two_cpus(), PROGRAM, "run", name, "-d", f"sim:{profile}", "--seed", "1"]
    # These plan each round as they go, so they have to be run. Nobody can fail a limit of one bit a second.
    flags = {"fleet": ["--ranks", "3"], "node": ["--memory", "host", "--limit", "bandwidth >= 1b/s"]}.get(
        name
    )
    how = [*flags, *once(1), "-o", path := rig.path(".json")] if flags else ["--dry-run", "--json"]
    job = rig.near.start([*words, *how])
    assert job.wait() in (2, 3 if name == "fleet" else 0), str(job)
    points = json.loads(path.read_text() if flags else job.stdout)["points"]
    assert (job.wait() == 2) == all("reason" in point for point in points)
    return [
        point for point in points if not any(point["axes"].get(f"{x}_node") for x in ("memory", "background"))
    ]


def described(points):
    """For each benchmark the params that its points share, and then what is each point's own."""
    lines = []
    for benchmark in dict.fromkeys(point["benchmark"] for point in points):
        own = [point for point in points if point["benchmark"] == benchmark]
        params = [point["params"] for point in own if "reason" not in point]
        first = params[0] if params else {}
        shared = {
            key: value for key, value in first.items() if all((key, value) in one.items() for one in params)
        }
        lines += [
            f"== {benchmark}",
            *(f"{key} = {json.dumps(value)}" for key, value in sorted(shared.items())),
            "",
        ]
        for point in own:
            known = shared | point["axes"]
            rest = [
                f"{key}={json.dumps(value)}"
                for key, value in sorted(point["params"].items())
                if (key, value) not in known.items()
            ]
            lines.append(
                " ".join([point["name"], *(["SKIPPED:", point["reason"]] if "reason" in point else rest)])
            )
        lines.append("")
    return "\n".join(lines)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("name", NAMES)
def test_the_plan_is_the_pinned_one(rig, name, profile):
    pinned, text = PLANS / profile / f"{name}.txt", described(planned(rig, name, profile))
    text = text.replace(f" on {socket.gethostname()} ", " on HOST ")
    if os.environ.get("REPIN"):
        pinned.write_text(text)
    assert text == pinned.read_text(), f"if that is meant, REPIN=1 rewrites {pinned}"


def test_no_pinned_plan_has_lost_its_benchmark_or_suite():
    pinned = {(path.parent.name, path.stem) for path in PLANS.glob("*/*.txt")}
    assert pinned == {(profile, name) for profile in PROFILES for name in NAMES}


def test_a_run_has_the_params_and_reasons_that_its_dry_run_gave(rig):
    words = "bandwidth --op write,read -s 64"
    plan = json.loads(rig.run(f"{words} --dry-run --json", device="sim:e810").job.stdout)["points"]
    for foreseen, point in zip(plan, rig.run(words, device="sim:e810").points, strict=True):
        assert (foreseen["name"], foreseen.get("reason")) == (point["name"], point.get("reason"))
        assert foreseen["params"].items() <= point["params"].items()
    assert "goes to --output" in rig.run(f"{words} --json", status=2).text
    assert "leave out --json" in rig.run("fleet --dry-run --json", status=2).text
