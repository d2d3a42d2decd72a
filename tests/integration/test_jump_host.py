"""--ssh through a real sshd as the jump host."""

import os
import signal
import socket

import pytest

from launchers import lost_hosts, processes_naming, ssh_command, ssh_folder, sshd
from machines import wait_until
from rig import PROGRAM

pytestmark = pytest.mark.on("sim")


def behind_a_jump_host(rig, jump_settings="", more=""):
    """Its server, and the flags. The names node* and direct* lead to a second sshd, the latter directly."""
    folder = ssh_folder(rig)
    jump, jump_port = sshd(rig, folder, jump_settings)
    hosts = f"""{more}
        Host jump
        Port {jump_port}
        Host node* direct*
        Port {sshd(rig, folder)[1]}
        Host !jump* !direct* *
        ProxyJump jump
        """
    return jump, ["--ssh", "--ssh-command", ssh_command(rig, folder, hosts)]


def test_24_logins_stay_within_the_default_limit(rig):
    jump, flags = behind_a_jump_host(rig)
    run = rig.run("fleet --dry-run --hosts node[10-33]", *flags)
    assert "25 nodes" in run.text and "going on without" not in run.text, run.text
    assert jump.stderr.count("Accepted publickey") == 24
    assert "MaxStartups" not in jump.stderr


def test_dropped_logins_are_tried_again_and_only_a_hosts_own_fault_makes_it_a_suspect(rig):
    jump, flags = behind_a_jump_host(rig, "MaxStartups 1", "Host node4\nUser nonesuch")
    run = rig.run("fleet --hosts node[1-4],unplugged", *flags, status=1)
    assert "MaxStartups" in jump.stderr
    assert lost_hosts(run.result) == [(4, "node4"), (5, "unplugged")]
    assert "Permission denied" in run.text and "Connection refused" in run.text


@pytest.mark.parametrize(
    ("jump_settings", "more", "cause"),
    [
        ("AllowTcpForwarding no", "", "administratively prohibited"),
        ("DenyUsers *", "", "Permission denied"),
        ("", "Host node1\nProxyJump jump-that-is-down", "Connection refused"),
        ("", "Host node1\nProxyJump jump,jump-that-is-down", "Connection refused"),
    ],
)
def test_a_jump_hosts_fault_makes_no_suspect(rig, jump_settings, more, cause):
    _, flags = behind_a_jump_host(rig, jump_settings, more)
    run = rig.run("fleet --hosts direct1,node1", *flags, status=2)
    assert "did not get past the jump host or proxy for node1" in run.text
    assert cause in run.text and "Suspect" not in run.text


def test_a_jump_host_that_stays_silent_or_full_makes_no_suspect(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        more = f"Host jump-silent\nPort {silent.getsockname()[1]}\nHost node1\nProxyJump jump-silent"
        jump, flags = behind_a_jump_host(rig, "MaxStartups 1", more)
        run = rig.run("fleet --hosts node1 --timeout 1s", *flags, status=2)
    assert "did not get past the jump host" in run.text and "no answer in time" in run.text
    with socket.create_connection(("127.0.0.1", int(jump.stderr.split("port ")[1].split(".")[0]))) as other:
        assert other.recv(3) == b"SSH"
        run = rig.run("fleet --hosts node2 --timeout 1s", *flags, status=2)
    assert "did not get past the jump host" in run.text


def test_an_address_that_rank_0_cannot_reach(rig):
    # The agent names another address than it is reached by, as it does behind NAT.
    program = rig.path(".sh")
    program.write_text(f'#!/bin/sh\n{PROGRAM} "$@" 2>&1 | sed -u "s/on 127.0.0.1:/on 127.0.0.9:/"\n')
    program.chmod(0o755)
    flags = [*behind_a_jump_host(rig)[1], "--remote-program", program]
    assert rig.run("incast -s 4K --hosts direct1,direct2", *flags).verified()
    run = rig.run("fleet --hosts direct1,node1", *flags, status=2)
    assert "the agent on node1 has started" in run.text and "direct TCP route" in run.text


def test_a_run_outlives_its_jump_host(rig):
    _, flags = behind_a_jump_host(rig)
    run = rig.start("incast -s 4K --hosts node1", *flags, length=["-D", "1s", "--repetitions", "1"])
    wait_until(run.path.exists, "the run to begin")
    config = flags[-1].split()[-1]
    (proxy,) = (pid for pid, words in processes_naming(config).items() if "-W" in words)
    os.kill(proxy, signal.SIGKILL)
    assert run.finish().verified()
