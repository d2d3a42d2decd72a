"""Open MPI, Slurm, sshd and perftest, started for a test and reached over loopback or between its guests."""

import re
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from machines import Job, wait_until
from rig import PROGRAM, SHORT_CHECK, Run

HEALTHY = {"latency_ns": 10_000, "link_gbps": 1}
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]


def client_and_server(rig, *words, on_client=(), status=0):
    """For a program that serves unless it is given a host. The client has ended on return."""
    command = [*words, "-p", rig.free_port()]
    server = start_server(rig, command)

    def connect():
        client = start_server(rig, [*command, *on_client, "127.0.0.1"])
        ended_with = client.wait()
        if re.search("Couldn't connect|Unable to perform rdma_client", client.stderr + client.stdout):
            assert not server.has_ended(), str(server)
            return None
        assert ended_with == status, f"{client}\n{server}"
        return client

    return wait_until(connect, lambda: f"a connection to {server}"), server


def run_perftest(rig, *words, on_client=()):
    def attempt():
        client, server = client_and_server(rig, *words, "-F", on_client=on_client)
        server.wait()
        # On a busy machine perftest may fail to time its own clock, and then prints no true figures.
        return "Correlation coefficient" not in client.stderr and (client, server)

    return wait_until(attempt, "perftest to find its clock's rate")


def mpirun(rig, words, devices, *more, options=(), path=None):
    """A rank for each device, each with a command line of its own."""
    path = path or rig.path(".json")
    command = [*MPIRUN, *options]
    for device in devices:
        command += [
            "-n",
            "1",
            PROGRAM,
            "run",
            *words.split(),
            *SHORT_CHECK,
            *more,
            "-d",
            device,
            "-o",
            path,
            ":",
        ]
    return Run(start_server(rig, command[:-1]), path)


def mpirun_on_both_hosts(rig, ranks, *words):
    """A half on each guest, the far ones started through sshd."""
    path = rig.path(".json")
    settings = {"plm_rsh_agent": start_sshd(rig), "pml": "ob1", "btl": "self,tcp"}
    settings |= {"oob_tcp_if_include": "eth0", "btl_tcp_if_include": "eth0"}
    command = [*MPIRUN[:2], "--bind-to", "none", "--host", f"host1:{ranks // 2},node2:{ranks // 2}"]
    command += [word for setting in settings.items() for word in ("--mca", *setting)]
    return Run(
        start_server(rig, [*command, PROGRAM, "run", *words, *rig.check, "--timeout", "60s", "-o", path]),
        path,
    )


def processes_naming(text):
    """Those whose command lines have the text, with those lines."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if any(str(text) in word for word in words):
            found[int(folder.name)] = words
    return found


def start_server(rig, words, environment=None, on=None):
    job = (on or rig.near).start(words, environment)
    rig.background.append(job)
    return job


def slurm_nodes(rig, names):
    """By name. Guests are told each other's, since ranks look up the step's first node."""
    if not rig.is_pair:
        return dict.fromkeys(names, rig.near)
    nodes = {"host1": rig.near, "host2": rig.far}
    for guest in rig.machines:
        guest.shell("".join(f"echo {node.address} {name} >>/etc/hosts\n" for name, node in nodes.items()))
    return nodes


@dataclass
class Slurm:
    environment: dict[str, Path]
    daemons: dict[str, Job]  # each node's slurmd

    def command(self, *words):
        return ["env", f"SLURM_CONF={self.environment['SLURM_CONF']}", *words]


def start_slurm(rig):
    """Returns srun's first words."""
    slurm = start_slurm_nodes(rig, ["only"])
    return slurm.command("srun", "--overcommit", "--nodes", len(slurm.daemons))


def start_slurm_nodes(rig, names, site_settings=""):
    """A slurmd for each name on this machine, or one on each guest of a pair."""
    nodes = slurm_nodes(rig, names)
    shared = rig.path(".slurm")
    shared.mkdir()
    # Left to choose, slurmd wants mounted cgroups, and for version 2 a systemd. None is used here.
    (shared / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    settings = shared / "slurm.conf"
    # The folder that guests share cannot hold a socket.
    folder = Path("/dev/shm", shared.name) if rig.is_pair else shared
    key, munge = secrets.token_hex(64), folder / "munge"
    files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "log", "seed")]
    for node in rig.machines:
        node.shell(f"mkdir -p {folder}; umask 077; echo {key} >{folder}/key")
        munged = ["/usr/sbin/munged", "--foreground", "--force", f"--socket={munge}", *files]
        start_server(rig, munged, on=node).wait_for_text("work threads")
    user = rig.near.shell("id -un").strip()
    node_lines = "\n".join(
        f"NodeName={name} NodeHostname={node.shell('hostname -s').strip()} NodeAddr={node.address} "
        f"Port={rig.free_port()} CPUs=2"
        for name, node in nodes.items()
    )
    # Rank 0's port follows from the job's id, so tests that run at once need different ids.
    port = rig.free_port()
    settings.write_text(
        f"""ClusterName=test
        SlurmctldHost={rig.near.shell("hostname -s").strip()}({rig.near.address})
        SlurmctldPort={port}
        FirstJobId={10 * port}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        MessageTimeout=60
        SlurmUser={user}
        SlurmdUser={user}
        AuthInfo=socket={munge}
        StateSaveLocation={folder}
        SlurmdSpoolDir={folder}/spool-%n
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd-%n.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        MailProg=/bin/true
        ReturnToService=2
        SlurmdParameters=config_overrides
        {site_settings}
        {node_lines}
        PartitionName=all Nodes=ALL Default=YES State=UP
        """
    )
    environment = {"SLURM_CONF": settings}
    start_server(rig, ["/usr/sbin/slurmctld", "-D", "-c"], environment).wait_for_text("primary controller")
    daemons = {
        name: start_server(rig, ["/usr/sbin/slurmd", "-D", "-N", name], environment, on=node)
        for name, node in nodes.items()
    }
    for daemon in daemons.values():
        daemon.wait_for_text("slurmd started")
    return Slurm(environment, daemons)


def lost_hosts(result):
    """The suspects that never came or dropped out, whatever the load made of the others' speeds."""
    return [
        (suspect["rank"], suspect["host"])
        for suspect in result["suspects"]
        if any(evidence["kind"] == "lost" for evidence in suspect["evidence"])
    ]


def ssh_folder(rig):
    folder = rig.path(".ssh")
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text("here " + (folder / "host.pub").read_text())
    return folder


def sshd(rig, folder, settings=""):
    """A server on the rig's far host with the keys in that folder, and its port."""
    port = rig.free_port()
    config = folder / f"sshd_config-{port}"
    config.write_text(
        f"""ListenAddress {rig.far.address}:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        PidFile none
        StrictModes no
        UsePAM yes
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        SetEnv HOME={folder}
        {settings}
        """
    )
    rig.far.shell("((EUID != 0)) || mkdir -p /run/sshd")
    server = start_server(rig, ["/usr/sbin/sshd", "-D", "-e", "-f", config], on=rig.far)
    server.wait_for_text("Server listening")
    return server, port


def ssh_command(rig, folder, hosts):
    """For --ssh-command. Every name leads to the far host, at a closed port unless `hosts` gives one."""
    (folder / "ssh_config").write_text(
        f"""{hosts}
        Host *
        Port {rig.free_port()}
        HostName {rig.far.address}
        HostKeyAlias here
        IdentityFile {folder}/user
        IdentityAgent none
        UserKnownHostsFile {folder}/known_hosts
        KexAlgorithms curve25519-sha256
        """
    )
    return f"ssh -F {folder}/ssh_config"


def start_sshd(rig):
    """Returns the text for --ssh-command. Every host whose name starts with 'node' is the rig's far one."""
    folder = ssh_folder(rig)
    return ssh_command(rig, folder, f"Host node* {rig.far.address}\nPort {sshd(rig, folder)[1]}")
