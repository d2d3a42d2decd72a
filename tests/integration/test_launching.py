"""Ranks started by mpirun, srun and ssh."""

import os
import shutil
import signal
import subprocess

import pytest

from launchers import (
    HEALTHY,
    MPIRUN,
    lost_hosts,
    mpirun,
    processes_naming,
    start_server,
    start_slurm,
    start_sshd,
)
from machines import ROOT, wait_until
from rig import BRIEFLY, PROGRAM, Run, load_result

pytestmark = pytest.mark.on("sim")

# No resolver asks a server about a name this long.
NO_SUCH_HOST = "n" * 70
SECOND_OF_TWO = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}


def ranks_in_flows(point):
    return {(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"] if "role" not in flow}


def test_mpi_ranks_have_their_own_devices_and_one_result(rig):
    run = mpirun(rig, "rpc --clients 2 --window 1 --workers 1", ["sim", "sim:e810", "sim"], *BRIEFLY)
    run.finish(2)
    assert run.job.stderr.count("cannot talk to") == 1
    run = mpirun(rig, "rpc --clients 2 --window 1 --workers 1", ["sim", "sim:connectx-ib", "sim"], *BRIEFLY)
    assert all(ranks_in_flows(point) == {(1, 0), (2, 0)} for point in run.finish().verified())
    assert run.result["rendezvous"] == "mpi"
    assert [host["devices"][0]["profile"] for host in run.result["hosts"]] == [
        "ideal",
        "connectx-ib",
        "ideal",
    ]
    assert run.job.stderr.count("the result is in") == 1


def test_mpi_binding_is_respected(rig):
    options = ["--bind-to", "hwthread:overload-allowed", "--use-hwthread-cpus", "--cpu-set", "0"]
    run = mpirun(rig, "latency -c rc --op send -s 8", ["sim"] * 2, *BRIEFLY, options=options).finish()
    assert len({thread["cpu"] for thread in run.point["placement"]}) == 1
    assert "share CPUs" in run.text


def test_a_waiting_mpi_rank_sleeps(rig):
    path = rig.path(".json")
    words = ["run", "latency", "--op", "read", "-c", "rc", "-s", "8", "-d", "sim", "-D", "4s", "-o", path]
    timed = ["bash", "-c", 'TIMEFORMAT="busy %U %S"; time "$@"', "_"]
    words += ["--repetitions", "1"]
    job = rig.near.start([*MPIRUN, "-n", "1", PROGRAM, *words, ":", "-n", "1", *timed, PROGRAM, *words])
    Run(job, path).finish()
    assert sum(map(float, job.stderr.split("busy ")[-1].split()[:2])) < 1.5


def test_without_its_mpi_module_it_runs_alone_and_says_what_is_missing(rig):
    folder = rig.path(".bare")
    folder.mkdir()
    for name in ("rdmabench", "librdmabench-simnic.so"):
        shutil.copy(PROGRAM.with_name(name), folder)
    words = [folder / "rdmabench", "run", "latency", "-s", "8", "-d", "sim", *BRIEFLY, "-o", "/dev/null"]
    assert rig.near.start(words).wait() == 0
    job = rig.near.start([*MPIRUN, "-n", "2", *words])
    assert job.wait() == 2
    assert "built without MPI" in job.stderr


def test_a_launcher_that_gives_no_size_is_not_taken_for_loopback(rig):
    """With -pmi-port MPICH's launcher sets PMI_ID alone, as Cray's sets PALS_RANKID."""
    folder = rig.path(".mpich")
    folder.mkdir()
    for name in ("rdmabench", "librdmabench-simnic.so"):
        shutil.copy(PROGRAM.with_name(name), folder)
    module = [ROOT / "harness/control/launch/mpi_module.cpp", "-o", folder / "librdmabench-mpi.so"]
    subprocess.run(["mpicxx.mpich", "-std=c++20", "-shared", "-fPIC", "-I", ROOT, *module], check=True)

    def incast(program, *flags, environment=None):
        mpiexec = ["mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
        path = rig.path(".json")
        words = [program, "run", "incast", "-s", "4K", "-d", "sim", *BRIEFLY, *flags, "-o", path]
        # UCX would take the simulated NIC for one that it can use.
        environment = {"UCX_TLS": "self,posix"} | (environment or {})
        return Run(start_server(rig, [*mpiexec, "-pmi-port", "-n", "3", *words], environment), path)

    # As in a shell that srun started.
    in_a_step = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}
    for flags, environment in ([], None), (["--launcher", "mpi"], None), ([], in_a_step):
        run = incast(folder / "rdmabench", *flags, environment=environment).finish()
        assert run.result["rendezvous"] == "mpi"
        assert ranks_in_flows(run.verified()[0]) == {(1, 0), (2, 0)}

    # This one has Open MPI's module.
    run = incast(PROGRAM)
    assert run.job.wait() != 0
    assert "the MPI that rdmabench was built with" in run.text
    assert not run.path.exists()


def test_srun_ranks_meet_through_tcp_or_memcached(rig):
    srun = start_slurm(rig)
    home = rig.path(".home")
    home.mkdir()
    for way, flags in (("tcp", []), ("memcached", ["--registry", rig.memcached()])):
        path = rig.path(".json")
        words = [PROGRAM, "run", "permutation", "--pattern", "ring", "-s", "4K", "-d", "sim", *BRIEFLY]
        without_token = ["env", "-u", "RDMABENCH_TOKEN", f"HOME={home}"]
        run = Run(
            rig.near.start([*without_token, *srun, "-n", "4", *words, *flags, "-o", path]), path
        ).finish()
        assert run.result["rendezvous"] == way
        assert ranks_in_flows(run.verified()[0]) == {(0, 1), (1, 2), (2, 3), (3, 0)}

    # Rank 2 never starts.
    path = rig.path(".json")
    script = ["bash", "-c", '[[ $SLURM_PROCID == 2 ]] || exec "$@"', "_", PROGRAM, "run"]
    flags = ["-d", rig.profile(**HEALTHY), *BRIEFLY, "--timeout", "8s", "-o", path]
    run = Run(rig.near.start([*srun, "-n", "4", *script, "fleet", *flags]), path).finish(1)
    assert [(suspect["rank"], suspect["host"]) for suspect in run.result["suspects"]] == [(2, "only")]
    assert run.verified()


def test_ssh_starts_agents_and_leaves_none_behind(rig):
    # The profile's name marks this test's agents, and must survive the remote shell.
    profile = rig.path(" it's $(here).json")
    profile.write_text("{}")
    flags = ["--ssh", "--ssh-command", start_sshd(rig)]
    options = {"device": f"sim:{profile}"}
    run = rig.run("incast -s 4K --hosts node[1-3]", *flags, **options)
    assert ranks_in_flows(run.verified()[0]) == {(1, 0), (2, 0), (3, 0)}
    assert not processes_naming(profile)

    for number in (signal.SIGINT, signal.SIGKILL):
        run = rig.start("incast -s 4K --hosts node1,node2", *flags, length=["-D", "100s"], **options)
        wait_until(run.path.exists, "the run to begin")
        assert sum("serve" in words for words in processes_naming(profile).values()) == 2
        run.job.send(number)
        run.job.wait()
        wait_until(lambda: not processes_naming(profile), "the agents to end", 30)
        assert not load_result(run.path)["complete"]

    run = rig.run("incast --hosts node1,unplugged", *flags, status=2, **options)
    assert "cannot start an agent on unplugged" in run.text
    assert "Connection refused" in run.text
    wait_until(lambda: not processes_naming(profile), "the agents to end", 30)
    run = rig.run("fleet --hosts node1,unplugged", *flags, status=1, **options)
    assert "Suspect hosts: unplugged" in run.text


@pytest.mark.parametrize(
    ("flags", "environment", "cause"),
    [
        ("--hosts node[1-", {}, "bracket without its partner"),
        ("--hosts a[1-3],a2", {}, "'a2' is in the host list twice"),
        ("--hosts ./no-such-file", {}, "cannot read"),
        ("--hosts 127.0.0.1:{port} --timeout 200ms", {}, "gave up on the agent 127.0.0.1:"),
        ("--ssh", {}, "name them with --hosts"),
        ("--hosts a --send-program", {}, "add --ssh"),
        ("--hosts a --ssh --send-to /tmp", {}, "--send-to needs --send-program"),
        ("--hosts a --ssh --send-program --send-to ~/x", {}, "without '~'"),
        ("--hosts a --ssh --send-program --remote-program x", {}, "not both"),
        ("--partners 2", {}, "is for 'rdmabench run fleet'"),
        ("--launcher mpi", {}, "not started by mpirun"),
        ("--ranks 3", {"PALS_RANKID": "1"}, "mpirun has started"),
        ("--ranks 3", {"PMIX_RANK": "1"}, "mpirun has started"),
        (
            "--ranks 3",
            SECOND_OF_TWO | {"PMIX_RANK": "1", "PMIX_NAMESPACE": "prterun@1"},
            "mpirun has started",
        ),
        (
            "--ranks 3",
            SECOND_OF_TWO | {"PMIX_RANK": "1", "PMIX_NAMESPACE": "slurm.pmix.7.0"},
            "srun has started",
        ),
        ("--ranks 3", SECOND_OF_TWO | {"PALS_RANKID": "1"}, "srun has started"),
        ("", SECOND_OF_TWO | {"SLURM_STEP_NODELIST": NO_SUCH_HOST + "[1-2]"}, "with --leader"),
        ("--ranks 3", {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}, "--launcher none"),
        ("", {"OMPI_COMM_WORLD_RANK": "x", "OMPI_COMM_WORLD_SIZE": "2"}, "no number"),
    ],
)
def test_mistakes_are_named(rig, flags, environment, cause):
    run = rig.run("incast " + flags.format(port=rig.free_port()), status=2, environment=environment)
    assert cause in run.job.stderr


def test_an_absent_agent_is_named_without_a_port_that_was_not_given(rig):
    run = rig.run("fleet --hosts", f"{rig.serve()[1]},{NO_SUCH_HOST}", status=1)
    assert lost_hosts(run.result) == [(2, NO_SUCH_HOST)]


def test_a_batch_script_is_no_launch(rig):
    run = rig.run("latency -c rc --op read -s 8", environment={"SLURM_PROCID": "0", "SLURM_NTASKS": "8"})
    assert run.result["rendezvous"] == "loopback"


def test_a_host_file_may_be_as_an_editor_saved_it(rig):
    hosts = rig.path(".hosts")
    hosts.write_bytes(f"\ufeff# rack 1\r\n{rig.serve()[1]}\r\n\r\n{rig.serve()[1]} # spare\r\n".encode())
    run = rig.run("outcast -s 4K --hosts", os.fspath(hosts))
    assert ranks_in_flows(run.verified()[0]) == {(0, 1), (0, 2)}
