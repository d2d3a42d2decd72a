"""Runs beside each other, and beside other work."""

import pytest

from disturbances import as_nobody
from rig import PROGRAM, Run, once

# Only in a guest are no other tests running.
pytestmark = pytest.mark.on("rxe")
WRITES = "bandwidth --op write -c rc -s 4K"


def sender_of(run):
    (cpu,) = [place["cpu"] for place in run.point["placement"] if place["role"] == "source"]
    return cpu


def keep_busy(rig, cpu):
    hog = rig.near.start(["taskset", "-c", cpu, "bash", "-c", "echo spinning; while :; do :; done"])
    rig.background.append(hog)
    hog.wait_for_text("spinning")


def test_runs_of_different_users_that_start_together_get_different_cpus(rig):
    rig.near.shell("chmod a+rw /dev/infiniband/*")
    words = [PROGRAM, "run", *WRITES.split(), "-D", "6s", "--repetitions", "1", "--warmup", "0", "-o", "-"]
    jobs = [rig.near.start([*prefix, *words]) for prefix in ([], as_nobody())]
    rig.background += jobs
    runs = [Run(job, job.stem.with_suffix(".out")).finish() for job in jobs]
    assert sorted(map(sender_of, runs)) == [0, 1]


@pytest.mark.core()
@pytest.mark.parametrize("busy", [0, 1])
def test_a_busy_cpu_is_passed_over(rig, busy):
    keep_busy(rig, busy)
    # The guest's own work may fill the other CPU for a moment, and then neither is better.
    assert any(sender_of(rig.run(WRITES, length=once(60))) == 1 - busy for _ in range(20))


@pytest.mark.on("sim", "rxe")
@pytest.mark.core("rxe")
def test_a_thread_that_must_share_its_cpu_says_for_how_long(rig):
    cpu = rig.near.shell("taskset -cp $$ | grep -o '[0-9]*$'").strip()
    keep_busy(rig, cpu)
    run = rig.run(f"{WRITES} --cpus {cpu}", length=["-D", "500ms", "--repetitions", "2"])
    for repetition in run.point["repetitions"]:
        assert 0.25 * repetition["seconds"] < repetition["descheduled_seconds"] <= repetition["seconds"]
    assert "kept from running" in " ".join(run.point["warnings"])
    assert "kept from running" in run.job.stderr
