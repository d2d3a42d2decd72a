"""What ends a run does so soon and with a cause, keeps the finished points, and leaves the agent working.

The deadlines here only tell a prompt end from a timeout. `pytest -rP` prints the times that were taken.
"""

import json
import signal
import time

import pytest

from disturbances import changed, link_down
from machines import read, wait_until
from rig import PROGRAM, Run, load_result

ENDLESS = "bandwidth --op read -c rc -s 1..60+1"
SLOWLY = ["-D", "300ms", "--repetitions", "1"]
FOR_EVER = ["-D", "10min", "--repetitions", "1"]
PATIENTLY = ["--timeout", "10min"]
UNEXPLAINED = "check that it is still running and can be reached"
BRIEF = "latency --op read -c rc -s 8"
LOOPS = {
    "stream": "bandwidth --op send -c rc -s 64",
    "ping-pong": "latency --op send -c ud -s 64",
    "polled-memory": "latency --op write -c rc -s 64",
    "batch": "postlist-latency --op write",
    "set-up-calls": "setup-cost",
    "open": "load-latency",
    "fan-in": "ud-fanin",
    "fan-out": "ud-fanout",
    "rpc": "rpc",
    "atomics": "atomics",
    "shipping": "function-shipping",
    "ring": "stream --ring 64K --parts 8",
}
either_way = pytest.mark.parametrize("way", ["tcp", "memcached"])
either_end = pytest.mark.parametrize("victim", ["agent", "client"])
on_one_host_and_two = pytest.mark.on("sim", "rxe-pair", "device")


class Meeting:
    """An agent, and the flags that reach it in one way."""

    def __init__(self, rig, way):
        self.rig = rig
        self.is_tcp = way == "tcp"
        # TCP reports a killed end at once, whatever the timeout. A registry shows only its silence.
        self.timeout_for_kill = "10min" if self.is_tcp else "10s" if rig.is_pair else "3s"
        if self.is_tcp:
            self.agent, self.name = rig.serve()
            self.flags = ["--peer", self.name]
        else:
            registry = ["--registry", rig.memcached()]
            self.agent, self.name = rig.serve("--name", "b", *registry)[0], "b"
            self.flags = ["--peer", "b", *registry]

    def assert_agent_is_clean_and_serves(self):
        self.agent.wait_for_text("the run ended early")
        if self.rig.is_pair:
            wait_until(
                lambda: "rdmabench" not in self.rig.far.shell("rdma res show qp; rdma res show mr"), "no QPs"
            )
        assert self.rig.run(BRIEF, peer=self.flags).verified()


def start_and_finish_a_point(rig, *more, **options):
    run = rig.start(ENDLESS, *more, length=SLOWLY, **options)
    wait_until(lambda: read(run.journal).count('{"outcome"') >= 2 or run.job.has_ended(), "two points")
    return run


def assert_partial(run):
    assert not run.result["complete"]
    assert 2 <= len(run.verified()) < 60
    assert run.result["stopped"] in run.text


def strike(job, number):
    """Sends the signal, and gives the time at which it went."""
    mark = job.stem.with_suffix(".struck")
    job.machine.shell(f"kill -{number.name[3:]} $(<{job.stem}.pid); : >{mark}")
    return mark.stat().st_mtime


def report_end(job, since):
    ended = job.stem.with_suffix(".status").stat().st_mtime
    print(f"ended after {ended - since:.2f} s: {job.stderr.splitlines()[-3]}")


def kill_one_end(meeting, run, victim):
    if victim == "agent":
        struck = strike(meeting.agent, signal.SIGKILL)
        rank = f"rank 1 ({meeting.name})"
        assert (f"lost {rank}" if meeting.is_tcp else f"{rank} has been silent") in run.finish(1).result[
            "stopped"
        ]
        report_end(run.job, struck)
    else:
        struck = strike(run.job, signal.SIGKILL)
        if meeting.is_tcp:
            meeting.agent.wait_for_text("the run ended early: lost rank 0")
        else:
            meeting.agent.wait_for_text("the run ended early: rank 0")
            meeting.agent.wait_for_text(UNEXPLAINED)
        print(f"ended after {time.time() - struck:.2f} s")
        meeting.assert_agent_is_clean_and_serves()


@pytest.mark.core("siw-pair")
@pytest.mark.on("sim", "rxe-pair", "siw-pair", "mlx5", "device")
@either_way
@either_end
def test_a_killed_end_is_named_and_the_finished_points_are_kept(rig, way, victim):
    meeting = Meeting(rig, way)
    run = start_and_finish_a_point(rig, "--timeout", meeting.timeout_for_kill, peer=meeting.flags)
    kill_one_end(meeting, run, victim)
    if victim == "agent":
        assert_partial(run)
        return
    assert not load_result(run.path)["complete"]
    assert rig.command("recover", run.journal).wait() == 0
    assert len(load_result(run.path)["points"]) >= 2


def start_first_point(rig, meeting, words, settle, timeout=None):
    timeout = timeout or meeting.timeout_for_kill
    run = rig.start(words, "--timeout", timeout, peer=meeting.flags, length=["--warmup", "0", *FOR_EVER])
    run.wait_for_first_point()
    time.sleep(settle)
    return run


@pytest.mark.on("sim", "rxe-pair", "mlx5", "device")
@pytest.mark.parametrize("loop", LOOPS)
def test_either_end_may_be_killed_in_any_timed_loop(rig, loop):
    meeting = Meeting(rig, ["tcp", "memcached"][list(LOOPS).index(loop) % 2])
    for victim in "client", "agent":
        kill_one_end(
            meeting, start_first_point(rig, meeting, LOOPS[loop], 1.5 if rig.is_pair else 0.2), victim
        )


@pytest.mark.core()
@pytest.mark.on("sim", "mlx5", "device")
@pytest.mark.parametrize("loop", sorted(LOOPS.keys() - {"set-up-calls"}))
def test_an_agent_outlives_a_client_that_freezes_in_any_timed_loop(rig, loop):
    meeting = Meeting(rig, "tcp")
    run = start_first_point(rig, meeting, LOOPS[loop], 0.3, timeout="3s")
    strike(run.job, signal.SIGSTOP)
    meeting.agent.wait_for_text("seems frozen")
    meeting.assert_agent_is_clean_and_serves()


@pytest.mark.on("rxe-pair", "siw-pair", "device")
@either_way
def test_either_end_may_be_killed_while_qps_are_connected(rig, way):
    meeting = Meeting(rig, way)
    for victim in "client", "agent":
        run = start_first_point(rig, meeting, "bandwidth --op write -c rc -s 8 -t 4 -q 400 -R", 1)
        kill_one_end(meeting, run, victim)


@on_one_host_and_two
@either_way
@either_end
def test_a_frozen_end_is_named_and_over_tcp_called_frozen(rig, way, victim):
    meeting = Meeting(rig, way)
    run = start_and_finish_a_point(rig, "--timeout", "6s" if rig.is_pair else "3s", peer=meeting.flags)
    frozen, other = (meeting.agent, run.job) if victim == "agent" else (run.job, meeting.agent)
    struck = strike(frozen, signal.SIGSTOP)
    other.wait_for_text("seems frozen" if meeting.is_tcp else UNEXPLAINED)
    print(f"ended after {time.time() - struck:.2f} s")
    frozen.send(signal.SIGCONT)
    assert_partial(run.finish(1))
    meeting.assert_agent_is_clean_and_serves()


# rdma_cm no longer connects on Soft-RoCE after these two.
@pytest.mark.last
@pytest.mark.on("rxe-pair")
@either_way
def test_a_peer_that_is_cut_off_is_not_called_frozen(rig, way):
    meeting = Meeting(rig, way)
    run = start_and_finish_a_point(rig, "--timeout", "6s", peer=meeting.flags)
    with link_down(rig, rig.far, "eth0"):
        since = time.time()
        assert_partial(run.finish(1))
        report_end(run.job, since)
    assert "rank 1" in run.result["stopped"]
    cause = "the link or the host seems to be down" if meeting.is_tcp else UNEXPLAINED
    assert cause in run.result["stopped"]
    meeting.assert_agent_is_clean_and_serves()


# Not on siw, which can wait in the kernel for a TCP connection across the dead link.
@pytest.mark.last
@pytest.mark.on("rxe-pair")
@pytest.mark.parametrize(("way", "host"), [("tcp", 2), ("memcached", 1)])
def test_an_rdma_link_that_goes_down_ends_the_run_while_control_lives(rig, way, host):
    meeting = Meeting(rig, way)
    run = start_and_finish_a_point(rig, "--timeout", "6s", peer=meeting.flags, device=f"{rig.driver}1")
    with link_down(rig, rig.machines[host - 1], "eth1"):
        since = time.time()
        assert_partial(run.finish(1))
        report_end(run.job, since)
    assert f"the link is down at port 1 of {rig.driver}1 on host{host}" in run.result["stopped"]
    meeting.assert_agent_is_clean_and_serves()


@pytest.mark.on("sim", "rxe-pair", "mlx5", "device")
@pytest.mark.parametrize(
    ("way", "number"), [("loopback", signal.SIGINT), ("tcp", signal.SIGTERM), ("memcached", signal.SIGINT)]
)
def test_a_signal_to_the_leader_keeps_the_finished_points(rig, way, number):
    meeting = None if way == "loopback" else Meeting(rig, way)
    run = start_and_finish_a_point(rig, peer=meeting.flags if meeting else [])
    struck = strike(run.job, number)
    assert_partial(run.finish(1))
    report_end(run.job, struck)
    assert not list(rig.folder.glob(run.path.name + ".*"))
    if meeting:
        meeting.assert_agent_is_clean_and_serves()


@on_one_host_and_two
def test_a_registry_that_is_absent_or_restarted(rig):
    meeting = Meeting(rig, "memcached")
    server = next(job for job in rig.background if job.command.startswith("memcached"))
    run = start_and_finish_a_point(rig, peer=meeting.flags)
    struck = strike(server, signal.SIGKILL)
    assert_partial(run.finish(1))
    report_end(run.job, struck)
    assert f"the registry {meeting.flags[-1]}" in run.result["stopped"]
    assert f"the registry {meeting.flags[-1]}" in rig.run(BRIEF, peer=meeting.flags, status=2).text
    rig.memcached(int(meeting.flags[-1].rpartition(":")[2]))
    meeting.assert_agent_is_clean_and_serves()


@on_one_host_and_two
@either_way
def test_a_second_client_is_told_and_waits_its_turn(rig, way):
    meeting = Meeting(rig, way)
    first = start_and_finish_a_point(rig, peer=meeting.flags)
    second = rig.start(BRIEF, *PATIENTLY, peer=meeting.flags)
    second.job.wait_for_text("busy")
    assert not second.path.exists()
    first.job.send(signal.SIGINT)
    assert_partial(first.finish(1))
    assert second.finish().verified()
    assert "another rdmabench run" not in first.text + second.text


@pytest.mark.on("rxe", "device")
def test_two_runs_that_share_a_port_say_so(rig):
    first = rig.start(BRIEF, length=FOR_EVER)
    wait_until(
        lambda: "another rdmabench run was using" in " ".join(rig.run(BRIEF).point["warnings"]), "a warning"
    )
    first.job.stop()
    _, address = rig.serve()
    assert "another rdmabench run" not in rig.run(BRIEF, peer=["--peer", address]).text


@on_one_host_and_two
def test_another_version_of_one_protocol_works_and_is_noted(rig):
    version = rig.near.shell(f"{PROGRAM} --version").split()[1].encode()
    older = rig.folder / "older" / "rdmabench"
    older.parent.mkdir(exist_ok=True)
    older.write_bytes(
        PROGRAM.read_bytes().replace(version + b"\0", b"0.0.0".ljust(len(version), b"0") + b"\0")
    )
    older.chmod(0o755)
    path = rig.path(".json")
    starter = [PROGRAM, "with-sim", "ideal", "--"] if rig.kind == "sim" else []
    words = [*BRIEF.split(), *Meeting(rig, "tcp").flags, "-n", "10", "-o", path]
    run = Run(rig.near.start([*starter, older, "run", *words]), path).finish()
    assert run.verified()
    assert any(f"runs rdmabench {version.decode()}, and" in text for text in run.result["warnings"])


@pytest.mark.on("rxe")
def test_a_full_disk_is_an_error_and_costs_nothing_that_was_there(rig):
    def measure(words):
        job = rig.command("run", *words.split(), "-n", "5", "--repetitions", "1", "-o", "/mnt/r.json")
        assert job.wait() != 0
        assert "No space left on device" in job.stderr
        return job.stderr

    def leave_free(pages):
        rig.near.shell(f"cat /dev/zero >>/mnt/filler || truncate -s -{4096 * pages} /mnt/filler")

    with changed(
        rig.near, "mount -t tmpfs -o size=256k none /mnt; echo baseline >/mnt/r.json", "umount /mnt"
    ):
        for pages in 0, 1:
            leave_free(pages)
            measure(BRIEF)
            assert rig.near.shell("cd /mnt; ls; cat r.json").split() == ["filler", "r.json", "baseline"]
        leave_free(12)
        assert "The finished points are in '/mnt/r.json.journal'" in measure(ENDLESS)
        assert rig.near.shell("cat /mnt/r.json.1") == "baseline\n"
        assert not json.loads(rig.near.shell("cat /mnt/r.json"))["complete"]
        path = rig.path(".json")
        assert rig.command("recover", "/mnt/r.json.journal", "-o", path).wait() == 0
        assert load_result(path)["points"]
        # Nor does a failed recovery move the result aside.
        leave_free(1)
        assert rig.command("recover", "/mnt/r.json.journal").wait() == 1
        assert rig.near.shell("cd /mnt; ls r.*").split() == ["r.json", "r.json.1", "r.json.journal"]
