"""An agent leaks nothing. SOAK_RUNS=1000 gives the full length."""

import os
import random
import re
import signal
import time

import pytest

from machines import read

RUNS = int(os.environ.get("SOAK_RUNS", "40"))
POINTS = [
    "bandwidth -c rc --op write -s 4K -q 2",
    "bandwidth -c ud --op send -s 64 --threads 2",
    "latency -c rc --op read -s 64",
    "bandwidth -c rc --op send -s 64 --srq --events",
    "rpc --design herd --clients 2 --window 2 --workers 1",
]
# For the allocator's lumps. Over 1,000 runs it is under 300 bytes a run.
SLACK_KIB = 256


def holdings(rig, agent):
    process = f"/proc/{read(agent.stem.with_suffix('.pid')).strip()}"
    status = rig.far.shell(f"cat {process}/status; echo Descriptors: $(ls {process}/fd | wc -l)")
    # Not RssShmem: that is the simulated NIC's tables, which fill until 1,024 freed entries are resting.
    names = ["Descriptors", "Threads", "VmPin", "RssAnon"]
    return {name: int(re.search(rf"{name}:\s+(\d+)", status)[1]) for name in names}


@pytest.mark.on("sim", "mlx5", "device")
def test_an_agent_holds_after_many_runs_what_it_held_after_ten(rig):
    # The card allocates in each of the agent's threads, and an arena for each would add lumps of its own.
    agent, address = rig.serve(environment={"MALLOC_ARENA_MAX": "1"} if rig.kind == "mlx5" else None)
    peer = ["--peer", address]
    moments = random.Random(1)
    for number in range(1, RUNS + 1):
        if number % 10 == 0:
            run = rig.start(moments.choice(POINTS), peer=peer, length=["-D", "1h"])
            agent.wait_for_text("a run has started", number)
            time.sleep(moments.choice([0, 0.01, 0.2]))
            run.job.send(moments.choice([signal.SIGKILL, signal.SIGINT]))
            run.job.wait()
        else:
            assert rig.run(POINTS[number % len(POINTS)], peer=peer).having()
        if number == 10:
            agent.wait_for_text("waiting for the next", number)
            early = holdings(rig, agent)
    agent.wait_for_text("waiting for the next", RUNS)
    assert agent.stderr.count("ended early") == RUNS // 10
    late = holdings(rig, agent)
    print(f"after 10 runs: {early}\nafter {RUNS} runs: {late}")
    for name, amount in early.items():
        assert late[name] <= amount + (SLACK_KIB if name == "RssAnon" else 0), name
