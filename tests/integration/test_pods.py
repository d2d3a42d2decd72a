"""The scripts in the Kubernetes manifests, on an emulated card. `ci/container` runs them in the image."""

import re
import signal
import textwrap

import pytest

from machines import ROOT, TOKEN
from rig import BRIEFLY, PROGRAM, SHORT_CHECK, load_result

pytestmark = pytest.mark.on("mlx5", any_one=True)

MANIFESTS = ROOT / "ci/packaging/kubernetes"


def start_pod(rig, manifest, environment, more_flags):
    """Runs the container's script with a token file of the Secret's mode, and more flags for rdmabench."""
    text = (MANIFESTS / manifest).read_text()
    script = textwrap.dedent(re.search(r"(?m)^( +)- \|\n((?:\1 .*\n)+)", text)[2])
    folder = rig.path(".pod")
    folder.mkdir()
    if mode := re.search(r"defaultMode: (\d+)", text):
        (folder / "token").write_text(TOKEN[::-1])
        (folder / "token").chmod(int(mode[1]))
    (folder / "rdmabench").write_text(f'#!/bin/sh\nexec {PROGRAM} "$@" {" ".join(more_flags)}\n')
    (folder / "rdmabench").chmod(0o755)
    assert set(environment) - {"JOB_COMPLETION_INDEX"} == set(re.findall(r"- name: ([A-Z]+)\n", text))
    script = script.replace("/etc/rdmabench", str(folder))
    return rig.command("-c", f"PATH={folder}:$PATH\n{script}", program="sh", environment=environment)


def result_in_log(rig, pod):
    """Takes it out with the command of the manual."""
    (command,) = re.findall(r"(sed -n .*) pair.log", (ROOT / "docs/pods.md").read_text())
    path = rig.path(".json")
    rig.near.shell(f"{command} <{pod.stem}.out >{path}")
    return load_result(path)


def start_pair(rig, length):
    port = str(rig.free_port())
    # A script cannot give a port, since it looks the name up. The agent's own address stands in for one.
    address = f"127.1.{int(port) // 256}.{int(port) % 256}"
    narrow = ["--benchmark_filter", "^latency/op:write/.*size:8$", *length, *SHORT_CHECK]
    client = start_pod(rig, "pair.yaml", {"SERVER": address, "JOB_COMPLETION_INDEX": "0"}, narrow)
    client.wait_for_text("for the agent")
    server = start_pod(
        rig, "pair.yaml", {"SERVER": address, "JOB_COMPLETION_INDEX": "1"}, ["--listen", address]
    )
    return client, server


def test_the_client_waits_for_the_server_and_both_exit(rig):
    client, server = start_pair(rig, BRIEFLY)
    assert (client.wait(), server.wait()) == (0, 0), f"{client}\n{server}"
    assert "access to the token" not in client.stdout + server.stdout
    result = result_in_log(rig, client)
    assert result["complete"] and {point["payload_check"] for point in result["points"]} == {"passed"}


def test_a_client_that_is_stopped_logs_its_result_and_lets_the_server_exit(rig):
    client, server = start_pair(rig, ["-D", "100s"])
    client.wait_for_text("mlx5_0 port 1")
    client.send(signal.SIGTERM)
    assert (client.wait(), server.wait()) == (1, 0), f"{client}\n{server}"
    assert "the run ended early" in server.stdout
    assert not result_in_log(rig, client)["complete"]


def test_a_node_that_lacks_a_port_fails_its_pod(rig):
    pod = start_pod(rig, "node.yaml", {"NICS": "9", "MEMORY": "host"}, [*BRIEFLY, *SHORT_CHECK])
    assert pod.wait() == 1, str(pod)
    assert result_in_log(rig, pod)["node"]["verdict"] == "bad"
