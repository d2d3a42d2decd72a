"""--send-program through a real sshd. Its hosts all share one home, as they would on NFS."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from launchers import lost_hosts, ssh_command, ssh_folder, sshd
from rig import PROGRAM

pytestmark = pytest.mark.on("sim")

PRIVATE = f"rdmabench-programs-{os.getuid()}"


class Hosts:
    """node* log in as usual. Every other name has a server whose logins first run some shell code."""

    def __init__(self, rig, **preludes):
        self.home = ssh_folder(rig)
        entries = f"Host node*\nPort {sshd(rig, self.home)[1]}\n"
        for name, prelude in preludes.items():
            script = self.home / name
            script.write_text(f'{prelude}\nexec /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n')
            entries += f"Host {name}*\nPort {sshd(rig, self.home, f'ForceCommand /bin/sh {script}')[1]}\n"
        self.flags = ["--ssh", "--ssh-command", ssh_command(rig, self.home, entries)]


def files_below(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


def stand_in(rig, name, script):
    """Shell code that puts a command of that name first on the host's PATH."""
    folder = rig.path(".bin")
    folder.mkdir()
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"PATH={folder}:$PATH"


def test_hosts_get_one_private_copy_and_only_what_is_damaged_is_sent_again(rig):
    hosts = Hosts(rig)
    flags = [*hosts.flags, "--send-program"]
    top = hosts.home / ".cache" / PRIVATE
    (hosts.home / ".cache").mkdir()
    top.mkdir(0o700)
    for name in ("unused", "recent"):
        (top / name).mkdir()
    os.utime(top / "unused", (0, 0))

    run = rig.run("incast -s 4K --hosts node[1-3]", *flags)
    assert run.verified() and "sent the program to node" in run.text
    (copy,) = set(top.iterdir()) - {top / "recent"}
    program = copy / "bin/rdmabench"
    assert [host["command_line"][0] for host in run.result["hosts"][1:]] == [str(program)] * 3
    assert program.read_bytes() == PROGRAM.read_bytes()
    assert not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))
    # The copy takes from the host only glibc, rdma-core, and rdma-core's own libnl.
    listing = subprocess.check_output(["ldd", program], env={"LD_LIBRARY_PATH": copy / "lib"}, text=True)
    found = {line.split()[0]: Path(line.split()[2]) for line in listing.splitlines() if "=>" in line}
    of_the_host = {name.split(".")[0] for name, path in found.items() if copy not in path.parents}
    assert of_the_host == {"libc", "libm", "libibverbs", "librdmacm", "libnl-3", "libnl-route-3"}

    before = files_below(top)
    assert "sent the program" not in rig.run("fleet --dry-run --hosts node1", *flags).text
    assert files_below(top) == before

    with program.open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        file.write(b"damaged!")
    assert "sent the program to node1" in rig.run("fleet --dry-run --hosts node1", *flags).text
    assert program.read_bytes() == PROGRAM.read_bytes()
    assert {path for path, _ in files_below(top).items() ^ before.items()} == {program}


def test_a_csh_login_and_a_folder_with_an_awkward_name(rig):
    csh = shutil.which("tcsh")
    assert csh, "tcsh is missing; 'ci/install test' installs it"
    hosts = Hosts(rig, csh=f'exec {csh} -f -c "$SSH_ORIGINAL_COMMAND"')
    folder = rig.path(""" it's "$(here)" `x` !1 %s \\n&""")
    run = rig.run("incast -s 4K --hosts csh1", *hosts.flags, "--send-program", "--send-to", folder)
    assert run.verified()
    program = run.result["hosts"][1]["command_line"][0]
    assert folder / PRIVATE in Path(program).parents
    assert rig.run("incast -s 4K --hosts csh1", *hosts.flags, "--remote-program", program).verified()

    run = rig.run("fleet --hosts csh1,node[1-2]", *hosts.flags, "--remote-program", "/no/such", status=2)
    assert (
        "on csh1: the program is missing" in run.text and "on node[1-2]: the program is missing" in run.text
    )
    assert "give --send-program" in run.text and "Suspect" not in run.text


def test_a_scan_goes_on_without_one_host_that_has_lost_the_program(rig):
    hosts = Hosts(rig, unmounted="exec /no/such/rdmabench")
    run = rig.run("fleet --hosts node1,unmounted,node2", *hosts.flags, status=1)
    assert lost_hosts(run.result) == [(2, "unmounted")]
    assert "give --send-program" in run.text


def test_each_fault_is_named_with_its_hosts_and_makes_no_suspect(rig):
    def in_own_cache(name):
        return f"export XDG_CACHE_HOME={rig.folder}/cache-{name}"

    (rig.folder / "cache-open" / PRIVATE).mkdir(parents=True)
    (rig.folder / "cache-open" / PRIVATE).chmod(0o777)
    # These libraries come before the host's own, and lack the symbol versions that the program needs.
    old = {name: rig.path(".lib") for name in ("libm.so.6", "libibverbs.so.1")}
    versions = rig.path(".map")
    versions.write_text("OLD { };")
    for name, folder in old.items():
        folder.mkdir()
        options = [f"-Wl,--version-script={versions}", "-o", folder / name]
        subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", *options], check=True)
    working_find = stand_in(rig, "find", 'LD_LIBRARY_PATH= exec /usr/bin/find "$@"')  # It needs libm too.
    faults = {
        "arm": (stand_in(rig, "uname", "echo armv7l"), "it is armv7l, and this program is for"),
        "full": (f"{in_own_cache('full')}; ulimit -f 100", "cannot be written (File too large)"),
        "open": (in_own_cache("open"), "is not this user's private folder"),
        "noexec": (f"{in_own_cache('noexec')}; {stand_in(rig, 'chmod', '')}", "mounted noexec"),
        "garbled": (
            f"{in_own_cache('garbled')}; {stand_in(rig, 'head', '/usr/bin/head $* | tr a b')}",
            "bin/rdmabench arrived damaged",
        ),
        "cut": (
            f"{in_own_cache('cut')}; {stand_in(rig, 'chmod', 'kill $PPID')}",
            "sending the program broke off",
        ),
        "glibc": (f"export LD_LIBRARY_PATH={old['libm.so.6']}; {working_find}", "is too old for this build"),
        "verbs": (f"export LD_LIBRARY_PATH={old['libibverbs.so.1']}", "install or update rdma-core's"),
    }
    hosts = Hosts(rig, **{name: prelude for name, (prelude, _) in faults.items()})
    run = rig.run(f"fleet --hosts {','.join(faults)}", *hosts.flags, "--send-program", status=2)
    told = dict(part.split(": ", 1) for part in run.job.stderr.split("cannot start an agent on ")[1:])
    assert told.keys() == faults.keys(), run.text
    for name, (_, cause) in faults.items():
        assert cause in told[name], run.text
    assert "Suspect" not in run.text
    assert not any(files_below(cache) for cache in rig.folder.glob("cache-*"))
