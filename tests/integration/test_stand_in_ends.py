"""How the two ends of the stand-in for perftest meet, where they run, and how they fail."""

import os
import re
import signal
import socket

import pytest

from disturbances import lossy
from machines import wait_until
from rig import PROGRAM, load_result
from stand_in import (
    Pair,
    both_say,
    call,
    device_flags,
    errors,
    rows,
    run_and_keep,
    run_pair,
    serve,
    start_pair,
)

on_sim = pytest.mark.on("sim")
driven = pytest.mark.usefixtures("driven_clock")


@pytest.mark.on("sim", "rxe-pair")
@pytest.mark.parametrize("victim", ["client", "server"])
def test_a_killed_peer_is_the_cause(rig, victim):
    pair = start_pair(rig, "ib_send_bw -D 100")
    for job in pair.client, pair.server:
        job.wait_for_text("remote address")
    getattr(pair, victim).send(signal.SIGKILL)
    survivor = pair.server if victim == "client" else pair.client
    assert survivor.wait() == 1
    assert re.search("connection closed|reset by peer|is gone", errors(survivor)[0]), str(survivor)
    assert not rows(survivor.stdout)


@on_sim
def test_a_frozen_peer_is_given_up(rig):
    pair = start_pair(rig, "ib_write_lat -D 100", environment={"RDMABENCH_TIMEOUT": "3s"})
    pair.server.wait_for_text("remote address")
    pair.server.send(signal.SIGSTOP)
    assert pair.client.wait() == 1
    assert re.search("silent|nothing completed", errors(pair.client)[0]), str(pair.client)


@on_sim
@pytest.mark.parametrize("words", ["ib_send_bw -c UD", "ib_write_bw -c UC -s 64 -n 500"])
def test_loss_is_counted_and_fails_the_run(rig, words):
    pair, result = run_and_keep(rig, words, 1, loss=0.1)
    both_say(pair, "messages were lost")
    lost, sent = map(int, re.search(r"(\d+) of (\d+) U", pair.client.stderr).groups())
    assert 0 < lost == sent - pair.row[1]
    assert result["points"][0]["status"] == "failed"


@on_sim
@driven
def test_a_lost_ping_fails_the_run(rig):
    both_say(run_pair(rig, "ib_send_lat -c UD", 1, loss=0.1), "UD messages were lost")


@on_sim
def test_a_ping_that_a_stopped_peer_answers_late_is_no_loss(rig):
    pair = start_pair(rig, "ib_send_lat -c UD -D 1", environment={"RDMABENCH_TIMEOUT": "60s"})
    pair.server.wait_for_text("remote address")
    pid = pair.server.stem.with_suffix(".pid").read_text().strip()
    rig.near.shell(f"sleep 0.3; kill -STOP {pid} || exit 0; sleep 0.2; kill -CONT {pid} || true")
    pair.finish()


@pytest.mark.on("rxe-pair")
def test_loss_on_a_wire_fails_the_run(rig):
    with lossy(rig, "20%", [rig.near]):
        both_say(run_pair(rig, "ib_send_bw -c UD -n 100 -d rxe1", 1), "UD messages were lost")


@on_sim
@pytest.mark.parametrize(
    "words", ["ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_write_lat -s 64", "ib_read_lat -s 64"]
)
def test_damaged_data_gives_no_figure(rig, words):
    pair = run_pair(rig, words, 1, corrupt=0.05, link_gbps=0)
    both_say(pair, "payload check failed")
    assert not rows(pair.client.stdout + pair.server.stdout)


@pytest.mark.on("mlx5", any_one=True)
def test_damage_by_a_connectx_gives_no_figure(rig):
    pair = run_pair(rig, "ib_write_bw -n 100", 1, environment={"CARD_FAULT": "damage:7"})
    both_say(pair, "payload check failed")
    assert not rows(pair.client.stdout + pair.server.stdout)


@on_sim
def test_a_client_without_a_server_does_not_wait(rig):
    client = call(
        rig, f"ib_write_bw -d sim -p {rig.free_port()} 127.0.0.1", environment={"RDMABENCH_TIMEOUT": "1h"}
    )
    assert client.wait() == 1
    assert "Couldn't connect to 127.0.0.1" in errors(client)[0]


@on_sim
@pytest.mark.parametrize(("on_client", "cause"), [("-s 1M", "do not fit"), ("-q 2", "-q 2' and the server")])
def test_another_test_ends_both(rig, on_client, cause):
    both_say(run_pair(rig, "ib_write_bw", 1, on_client=on_client), cause)


@on_sim
def test_a_server_takes_no_plan_and_no_files_and_outlives_strangers(rig):
    server, address = serve(rig, "ib_write_bw -d sim -n 20")
    peer = f"127.0.0.1:{address[1]}"
    with socket.create_connection(("127.0.0.1", address[1])) as probe:
        probe.sendall(b"GET / HTTP/1.0\r\n\r\n")
    file = rig.path(".txt")
    file.write_text("text")
    for words in ["run", "bandwidth", "--peer", peer], ["copy", file, f"{peer}:copied"]:
        job = rig.command(*words, "-d", "sim", "--no-token")
        assert job.wait() == 2, str(job)
        assert "takes no plan and no files" in job.stderr
    Pair(call(rig, "ib_write_bw -d sim -n 20", *address), server).finish()


@on_sim
def test_an_agent_is_no_server(rig):
    host, port = rig.serve("--no-token")[1].split(":")
    client = call(rig, f"ib_write_bw -d sim -p {port} {host}")
    assert client.wait() == 1
    assert "it is `rdmabench serve`" in errors(client)[0]


@on_sim
def test_with_a_token_only_its_holder_is_served(rig):
    token = {"RDMABENCH_TOKEN": "a" * 32}
    server, address = serve(rig, "ib_write_bw -d sim -n 20", environment=token)
    for other, cause in ("", "only one end has RDMABENCH_TOKEN"), ("b" * 32, "token"):
        stranger = call(rig, "ib_write_bw -d sim -n 20", *address, environment={"RDMABENCH_TOKEN": other})
        assert stranger.wait() == 1
        assert cause in errors(stranger)[0]
    Pair(call(rig, "ib_write_bw -d sim -n 20", *address, environment=token), server).finish()


@on_sim
def test_without_one_a_refused_client_ends_the_server_too(rig):
    server, address = serve(rig, "ib_write_bw -d sim")
    Pair(call(rig, "ib_write_bw -d sim", *address, environment={"RDMABENCH_TOKEN": "a" * 32}), server).finish(
        1
    )


def real_perftest(rig, machine, *words):
    before = [PROGRAM, "with-sim", "--"] if rig.kind == "sim" else []
    program, *rest = [*before, "/usr/bin/ib_write_bw", "-F", *words]
    return rig.command(*rest, on=machine, program=program)


@pytest.mark.on("sim", "rxe-pair", "siw-pair")
@pytest.mark.parametrize("flags", ["", "-R"])
def test_a_server_says_that_perftest_itself_has_called(rig, flags):
    server, address = serve(rig, "ib_write_bw", *rig.device, *flags.split())
    server.wait_for_text("Waiting for client")
    real_perftest(rig, rig.near, *flags.split(), *address)
    assert server.wait() == 1
    assert "is perftest itself" in errors(server)[0]


@pytest.mark.on("sim", "rxe-pair")
def test_a_client_says_that_perftest_itself_has_answered(rig):
    port = rig.free_port()
    real_perftest(rig, rig.far, "-p", port)

    def answer():
        client = call(rig, f"ib_write_bw -p {port} {rig.far.address}", *rig.device)
        assert client.wait() == 1
        return "Connection refused" not in client.stderr and errors(client)[0]

    assert f"the server at {rig.far.address}:{port} is perftest itself" in wait_until(
        answer, "perftest to listen"
    )


@on_sim
def test_it_listens_on_a_port_that_its_script_holds(rig):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        words = f"{PROGRAM} perftest ib_write_bw -d sim -n 20 -p {holder.getsockname()[1]}"
        for _ in range(2):
            server = call(rig, words)
            server.wait_for_text("Waiting for client")
            Pair(call(rig, words, "localhost"), server).finish()


@on_sim
def test_eight_run_at_once_and_stay_within_taskset(rig):
    cpus, folder = sorted(os.sched_getaffinity(0)), rig.path("-results")
    device, wanted = device_flags(rig), [cpus[index % len(cpus)] for index in range(8)]
    servers = [serve(rig, f"taskset -c {cpu} ib_write_bw -n 200", *device) for cpu in wanted]
    pairs = [
        Pair(
            call(
                rig,
                f"taskset -c {cpu} ib_write_bw -n {200 + index}",
                *device,
                *address,
                environment={"RDMABENCH_RESULTS": folder},
            ),
            server,
        )
        for index, (cpu, (server, address)) in enumerate(zip(wanted, servers, strict=True))
    ]
    assert [pair.finish().row[1] for pair in pairs] == list(range(200, 208))
    points = sorted(
        (load_result(path)["points"][0] for path in folder.iterdir()),
        key=lambda one: one["params"]["iterations"],
    )
    assert [{place["cpu"] for place in point["placement"]} for point in points] == [{cpu} for cpu in wanted]


@on_sim
def test_each_end_takes_the_core_that_it_names(rig):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    _, result = run_and_keep(
        rig, "ib_send_bw -n 20", on_client=f"--pin_cores={last}", on_server=f"--pin_cores={first}"
    )
    assert {place["rank"]: place["cpu"] for place in result["points"][0]["placement"]} == {0: last, 1: first}


@on_sim
@pytest.mark.parametrize(("before", "node"), [("", 1), ("numactl --membind=0", 0)])
def test_buffers_go_near_the_nic_unless_numactl_says_otherwise(rig, before, node):
    server = {"socket 0": {}, "socket 1": {"holds": ["port 1"]}}
    _, result = run_and_keep(rig, f"{before} ib_write_bw -n 20", server=server)
    assert {place["memory_node"] for place in result["points"][0]["placement"]} == {node}
