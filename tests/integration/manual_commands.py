"""Runs the commands of each page of the manual, in order, in an empty folder. ci/manual starts it."""

import os
import re
import shutil

import pytest

from launchers import ssh_command, ssh_folder, sshd
from machines import ROOT, TOKEN, wait_until
from manual import PAGES, blocks_of
from rig import PROGRAM

AGENTS = "BCD"
# The other needs, such as a cluster or a NIC, are reported.
PROVIDED = {"gpu", "mlx5", "mpi", "serve-root", "ssh", "two-hosts"}
SECONDS_FOR_A_PAGE = 3600

# A verdict on this machine's noise is no fault of a command, and a suite at its full length takes minutes.
RDMABENCH = """#!/bin/bash
more=()
case "$1: $* " in
  serve:*) more=(--listen 127.0.0.1) ;;
  run:*" -"[Dn]" "* | run:*" --like "* | run:*" --help "* | run:*" --bytes "*) ;;
  run:*" fleet "* | run:*" node "* | run:*" --soak "*) more=(-D 2ms --warmup 1ms --repetitions 3) ;;
  run:*) more=(-D 2ms --warmup 1ms --repetitions 3 --check-messages 12 --extra-time 0) ;;
  search:* | characterize:*) more=(--budget 20s) ;;
esac
[[ $1 != serve ]] || exec {program} "$@" "${{more[@]}}"
[[ ! -v MANUAL_FULL ]] || more=()
{program} "$@" "${{more[@]}}"
status=$?
case $status:$1:$2 in
  [13]:compare:* | [13]:search:* | [13]:calibrate:* | [13]:run:fleet | [13]:run:node) ;;
  *) exit $status ;;
esac
"""


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def set_up_hosts(rig, home):
    """Returns a folder for PATH, with the programs as the manual calls them."""
    tools = home / "bin"
    tools.mkdir()
    write_script(tools / "rdmabench", RDMABENCH.format(program=PROGRAM))
    (home / ".rdmabench").mkdir()
    (home / ".rdmabench/token").touch(0o600)
    (home / ".rdmabench/token").write_text(TOKEN)
    for name in AGENTS:
        (home / name).mkdir()
        words = ["sh", "-c", f'hostname {name}; exec "$@"', "-", PROGRAM, "serve", "--listen", name]
        rig.command("--uts", *words, "--root", home / name, program="unshare").wait_for_text("serving on")
    keys = ssh_folder(rig)
    # A login starts in the user's real home, where the manual's scp would replace the token.
    login = f'cd {keys} && {" ".join(rig.near.prefix)} bash -c "$SSH_ORIGINAL_COMMAND"'
    _, port = sshd(rig, keys, f"ForceCommand {login}")
    options = ssh_command(rig, keys, f"Host {' '.join(AGENTS)}\nPort {port}").removeprefix("ssh ")
    write_script(tools / "ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n')
    write_script(tools / "scp", f'#!/bin/sh\nexec {shutil.which("scp")} -O {options} "$@"\n')
    write_script(
        tools / "mpirun", '#!/bin/sh\nexec mpirun.openmpi --allow-run-as-root --oversubscribe "$@"\n'
    )
    return tools


def script_of(page, folder):
    """Writes the files that the page shows, and returns its commands."""
    script = ""
    for block in blocks_of(page):
        if block.file_name:
            (folder / block.file_name).write_text(block.text)
        elif block.language == "sh" and block.needs <= PROVIDED:
            # What is typed on the other host runs beside the rest.
            script += re.sub(r"(?m)\s+# on host B\b.*$", " & sleep 3", block.text)
        elif block.language == "sh":
            print(f"\nNOT run, for want of {', '.join(sorted(block.needs - PROVIDED))}:\n{block.text}")
    return script.replace("/usr/local/lib/rdmabench/perftest", str(PROGRAM.with_name("perftest")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(rig, page, tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    script = script_of(page, folder)
    if not script:
        pytest.skip("it has no command that can run here")
    rig.near.environment["LD_LIBRARY_PATH"] = PROGRAM.with_name("gpus")
    path = f"{set_up_hosts(rig, tmp_path)}:{PROGRAM.parent}:{os.environ['PATH']}"
    start = f"cd {folder}; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; set -ex\n"
    settings = {"PATH": path, "HOME": tmp_path, "PYTHONPATH": ROOT / "plots"}
    job = rig.command("-c", start + script, program="bash", environment=settings)
    wait_until(job.has_ended, lambda: f"the end of {job}", SECONDS_FOR_A_PAGE)
    assert job.wait() == 0, str(job)
