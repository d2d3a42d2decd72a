"""A real Slurm with four nodes on this machine, whose names are not their host's."""

import os
import re
import subprocess

import pytest

from launchers import HEALTHY, MPIRUN, lost_hosts, start_server, start_slurm_nodes
from machines import ROOT, read, wait_until
from rig import BRIEFLY, PROGRAM, Run, load_result

pytestmark = pytest.mark.on("sim")

# The first has this host's name, so that the ranks find it without --leader.
HOST = subprocess.check_output(["hostname", "-s"], text=True).strip()
NODES = [HOST, *(f"{HOST}-{number}" for number in (2, 3, 4))]
ONLY_HERE = ["--mca", "ras", "^slurm", "--mca", "plm", "isolated"]
# It is also how long the ranks that do start may take.
PATIENCE = ["--timeout", "8s"]


def test_the_manuals_script_outlives_a_rank_and_its_suspects_can_be_drained(rig):
    slurm = start_slurm_nodes(rig, NODES, "WaitTime=1\nKillOnBadExit=1")
    folder = rig.path(".job")
    folder.mkdir()
    script = re.search(r"```sh\n(#!/bin/bash.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)[1]
    flags = " ".join(["-d", rig.profile(**HEALTHY), *BRIEFLY, *PATIENCE])
    (folder / "script").write_text(script.replace("--expect-nics 8", flags))
    (folder / "rdmabench").write_text(
        f"""#!/bin/bash
        [[ $SLURMD_NODENAME != {NODES[2]} ]] || exit 1
        [[ $1 != report ]] || exec cp "$2" "$4"
        exec {PROGRAM} "$@"
        """
    )
    (folder / "rdmabench").chmod(0o755)
    sbatch = slurm.command(f"PATH={folder}:{os.environ['PATH']}", "sbatch", "--nodes=4", "--chdir", folder)
    submission = start_server(rig, [*sbatch, "--parsable", folder / "script"])
    assert submission.wait() == 0
    job = submission.stdout.strip()
    wait_until((folder / f"fleet-{job}.html").exists, lambda: read(folder / f"slurm-{job}.out"), 120)
    result = load_result(folder / f"fleet-{job}.json")
    assert result["complete"]
    assert [host["hostname"].split(".")[0] for host in result["hosts"]] == NODES
    assert lost_hosts(result) == [(2, NODES[2])]
    drain = ["scontrol", "update", f"nodename={result['fleet']['host_list']}", "state=drain", "reason=scan"]
    assert start_server(rig, slurm.command(*drain)).wait() == 0


@pytest.mark.parametrize("way", ["tcp", "memcached"])
def test_absent_ranks_get_their_own_nodes_when_rank_0_is_not_on_the_first(rig, way):
    slurm = start_slurm_nodes(rig, NODES, "SchedulerParameters=bf_interval=1")
    path = rig.path(".json")
    meeting = ["--leader", "127.0.0.1"] if way == "tcp" else ["--registry", rig.memcached()]
    # Rank 1 shares rank 0's node, rank 4 is alone on its own, and rank 3 shares one with rank 2.
    words = ["bash", "-c", '[[ $SLURM_PROCID == [34] ]] || exec "$@"', "_", PROGRAM, "run", "fleet"]
    words += ["-d", rig.profile(**HEALTHY), *BRIEFLY, *PATIENCE, *meeting, "-o", path]
    parts = [["-w", NODES[2], "-n2", *words], ["-w", ",".join(NODES[:2]), "-N2", "-n3", *words]]
    run = Run(start_server(rig, slurm.command("srun", *parts[0], ":", *parts[1])), path).finish(1)
    assert lost_hosts(run.result) == [(3, NODES[0]), (4, NODES[1])]
    assert run.result["hosts"][0]["hostname"] == NODES[2]


def test_layouts_and_names(rig):
    slurm = start_slurm_nodes(rig, NODES)

    def start(*words, flags=()):
        path = rig.path(".json")
        incast = [PROGRAM, "run", "incast", "-s", "4K", "-d", "sim", *BRIEFLY, *flags, "-o", path]
        return Run(start_server(rig, slurm.command("srun", *words, *incast)), path)

    # The others would call the wrong node.
    run = start("--kill-on-bad-exit", "-m", "arbitrary", "-w", f"{NODES[2]},{NODES[0]}", "-n2")
    assert run.job.wait() != 0
    assert f"give --leader {NODES[2]}" in run.text

    # Healthy nodes that cannot reach rank 0 are no suspects.
    only_rank_0 = [
        "bash",
        "-c",
        '[[ $SLURM_PROCID != 0 ]] || exec "$1" run fleet -d sim --timeout 100ms',
        "_",
    ]
    run = start("-N3", *only_rank_0).finish(2)
    assert f"no node but {NODES[0]} called" in run.text

    # mpirun may hand on another node's variables.
    run = start(
        "-w", NODES[1], "-n1", *MPIRUN, *ONLY_HERE, "-n", "2", "-x", f"SLURMD_NODENAME={NODES[3]}"
    ).finish()
    assert run.result["rendezvous"] == "mpi"
    assert [host["hostname"] for host in run.result["hosts"]] == [NODES[1]] * 2
