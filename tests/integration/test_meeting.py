"""Agents, the registry and more than two ranks."""

import signal

import pytest

SWEEP = "bandwidth -c rc -s 64"


@pytest.mark.core("siw-pair")
def test_an_agent_serves_one_run_after_another(rig):
    agent, address = rig.serve()
    for words, count in (("latency -c rc -s 64", 3), ("postlist -c rc --op send -l 4", 1)):
        run = rig.run(words, peer=["--peer", address])
        assert len(run.verified()) == count
        assert run.result["rendezvous"] == "tcp"
        assert "serve" in run.result["hosts"][1]["command_line"]
    agent.send(signal.SIGTERM)
    assert agent.wait() == 0
    assert "broken" not in agent.stderr


def test_a_client_that_starts_first_waits(rig):
    port = rig.free_port()
    run = rig.start(SWEEP, "--timeout", "120s", peer=["--peer", f"{rig.far.address}:{port}"])
    run.job.wait_for_text("waiting")
    rig.serve("-p", str(port))
    assert len(run.finish().verified()) == 3


def test_three_ranks_in_one_process(rig):
    for point in rig.run(SWEEP, "--ranks", "3", peer=[]).verified():
        assert [flow["to"]["rank"] for flow in point["flows"]] == [1, 2]


def test_three_ranks_over_tcp(rig):
    peers = f"{rig.serve()[1]},{rig.serve()[1]}"
    run = rig.run(SWEEP, peer=["--peer", peers])
    assert len(run.result["hosts"]) == 3
    for point in run.verified():
        assert [flow["operations"] for flow in point["repetitions"][0]["flows"]] == [60, 60]


@pytest.mark.core("rxe-pair")
def test_three_ranks_and_two_runs_at_once_through_memcached(rig):
    registry = rig.memcached()
    names = ["b", "c with\r\nset x 0 0 1", "d"]
    for name in names:
        rig.serve("--name", name, environment={"HRD_REGISTRY_IP": registry})
    cm = [] if rig.kind in ("mlx5", "device") else ["-R"]
    first = rig.start(SWEEP, peer=["--registry", registry, "--peer", ",".join(names[:2])])
    second = rig.start(SWEEP, *cm, peer=["--peer", "d"], environment={"HRD_REGISTRY_IP": registry})
    for run, ranks in (first, 3), (second, 2):
        assert len(run.finish().verified()) == 3
        assert run.result["rendezvous"] == "memcached"
        assert len(run.result["hosts"]) == ranks


@pytest.mark.on("sim", "rxe", "device")
def test_the_keys_of_a_killed_agent_do_not_mislead(rig):
    registry = rig.memcached()
    rig.serve("--name", "b", "--registry", registry)[0].stop()
    run = rig.start(SWEEP, "--timeout", "60s", peer=["--registry", registry, "--peer", "b"])
    rig.serve("--name", "b", "--registry", registry)
    assert len(run.finish().verified()) == 3
    assert rig.run(SWEEP, peer=["--registry", registry]).result["rendezvous"] == "memcached"


@pytest.mark.on("sim")
def test_a_registry_with_too_few_connections_is_named_and_no_rank(rig):
    registry = rig.memcached(options=["-c", "40"])
    run = rig.run("incast -s 4K --ranks 48 --registry", registry, status=2)
    assert "needs 49 connections" in run.text and "limit of 40" in run.text and "larger -c" in run.text
    # Ten agents fit. The other six are not up, and must not be blamed for it.
    names = [f"agent{number}" for number in range(16)]
    for name in names[:10]:
        rig.serve("--name", name, "--registry", registry)
    run = rig.run("fleet --hosts", ",".join(names), "--registry", registry, status=2)
    assert "needs 34 connections" in run.text and "Suspect" not in run.text
    run = rig.run("incast -s 4K --hosts", names[0], "--registry", registry)
    assert run.verified()


def test_a_mistake_at_the_agent_reaches_the_client(rig):
    agent, address = rig.serve()
    run = rig.run(SWEEP, "--peer-device", "nonesuch", peer=["--peer", address], status=2)
    assert "no device 'nonesuch'" in run.text
    agent.wait_for_text("nonesuch")
    assert rig.run(SWEEP, peer=["--peer", address]).verified()
