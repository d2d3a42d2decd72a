"""Traffic patterns, and scans for bad nodes."""

import json
import os
import signal

import pytest

from disturbances import changed, netem
from launchers import (
    HEALTHY,
    mpirun,
    mpirun_on_both_hosts,
    processes_naming,
    start_server,
    start_slurm,
    start_sshd,
)
from machines import read, wait_until
from rig import BRIEFLY, PROGRAM, Run, load_result, once, value


def suspects_of(run):
    return [(suspect["rank"], suspect["evidence"][0]["kind"]) for suspect in run.result["suspects"]]


@pytest.mark.core("siw-pair")
@pytest.mark.on("sim", "rxe-pair", "siw-pair", "mlx5")
@pytest.mark.parametrize(
    ("pattern", "flows"), [("incast", 2), ("outcast", 2), ("all-to-all", 6), ("permutation", 3)]
)
def test_a_pattern_reports_each_flow_and_the_whole(rig, pattern, flows):
    peers = ["--hosts", f"{rig.default_peer()},{rig.serve(on=rig.near)[1]}"]
    (point,) = rig.run(f"{pattern} -s 4K", peer=peers).verified()
    *loads, probe = point["flows"]
    assert (len(loads), probe["role"]) == (flows, "probe")
    assert value(point, "slowest_flow_bits_per_second") == min(
        value(flow, "bits_per_second") for flow in loads
    )
    assert 1 / flows <= value(point, "fairness_ratio") <= 1
    assert value(point, "probe_latency_p50_ns") == value(probe, "latency_p50_ns") > 0
    assert (point["metrics"]["retransmission_count"] is None) == (rig.driver == "siw")


def scan_eight(rig, *flags, **odd_ones):
    """`odd_ones` are like rank5={"link_gbps": 0.9}."""
    devices = [rig.profile(**HEALTHY | odd_ones.get(f"rank{rank}", {})) for rank in range(8)]
    return mpirun(rig, "fleet -s 10000 --seed 1 -n 20 --warmup 0 --repetitions 3", devices, *flags)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_mpirun_finds_the_rank_past_the_margin_and_compare_names_it(rig):
    before = scan_eight(rig).finish()
    assert (before.result["suspects"], before.result["fleet"]["judged"]) == ([], True)
    assert "compared only with each other" in before.text

    odd_ones = {"rank2": {"link_gbps": 0.96}, "rank5": {"link_gbps": 0.94}}
    after = scan_eight(rig, **odd_ones).finish(1)
    assert suspects_of(after) == [(5, "slow")]
    assert "--only '5'" in after.text
    assert suspects_of(scan_eight(rig, "--only", "5,6", **odd_ones).finish(1)) == [(5, "slow")]
    assert suspects_of(scan_eight(rig, "--threshold", "7%", **odd_ones).finish()) == []

    job = rig.command("compare", before.path, after.path, "--format", "json")
    assert job.wait() == 1, str(job)
    rows = json.loads(job.stdout)["rows"]
    assert [row["point"].rpartition("@")[2] for row in rows if row["verdict"] == "regressed"] == ["5"]


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_only_a_rank_whose_latency_is_past_the_margin_is_a_suspect(rig):
    delays = {"rank1": 0.5, "rank3": 1.04, "rank6": 1.06}
    odd_ones = {rank: {"latency_ns": factor * HEALTHY["latency_ns"]} for rank, factor in delays.items()}
    run = scan_eight(rig, "--benchmark_filter", "latency", **odd_ones).finish(1)
    assert suspects_of(run) == [(6, "slow")]


AT_LINE_RATE = {"latency_ns": 10_000, "link_gbps": 10}


def scan_agents(rig, changes, *flags, status, check="12"):
    """An agent for each change to a healthy profile, with enough messages to fill its link."""
    agents = [rig.serve(device=rig.profile(**AT_LINE_RATE | change))[1] for change in changes]
    words = f"fleet --lead-only --seed 1 -s 64K --check-messages {check}"
    return rig.run(words, *flags, peer=["--hosts", ",".join(agents)], length=once(100), status=status)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_status_0_takes_a_link_or_a_limit_that_every_node_meets(rig):
    assert "No suspects" in scan_agents(rig, [{}] * 4, status=0).text
    halves = scan_agents(rig, [{"link_gbps": 5}, {"link_gbps": 2}, {}, {}], status=1)
    assert suspects_of(halves) == [(1, "slow"), (2, "slow")]
    uniform = scan_agents(rig, [{"link_gbps": 5}] * 4, status=3)
    assert "50% of their line rate" in uniform.text
    two = scan_agents(rig, [{}] * 2, status=3)
    assert "--limit 'p50 <= TIME'" in two.text
    assert "No suspects" not in uniform.text + two.text
    scan_agents(rig, [{}] * 2, "--limit", "p50 <= 21us", status=0)
    missed = scan_agents(rig, [{}] * 2, "--limit", "p50 <= 21us", "--limit", "bandwidth >= 11Gb/s", status=1)
    assert "misses the limit 'bandwidth >= 11Gb/s'" in missed.text
    assert "does not measure that" in rig.run("fleet --limit", "p99 <= 1us", status=2).text


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_node_that_damages_one_message_in_a_hundred_is_the_only_suspect(rig):
    run = scan_agents(
        rig, [{}, {"corrupt": 0.01}, {}, {}], "--benchmark_filter", "latency", check="1000", status=1
    )
    assert suspects_of(run) == [(2, "damaging")]


@pytest.mark.core()
@pytest.mark.on("sim", "rxe-pair", "mlx5")
@pytest.mark.parametrize("way", ["tcp", "memcached"])
def test_dead_frozen_and_absent_agents_are_named_and_the_scan_goes_on(rig, way):
    registry = ["--registry", rig.memcached()] if way == "memcached" else []
    names = [f"agent{number}" for number in range(4)]
    agents = [rig.serve(*(registry and [*registry, "--name", name])) for name in names]
    hosts = [*(names if registry else (address for _, address in agents)), f"127.0.0.1:{rig.free_port()}"]
    peers = ["--hosts", ",".join(hosts), *registry]
    words = f"fleet --partners all --timeout {'10s' if rig.is_pair else '4s'}"
    run = rig.start(words, peer=peers, length=["-D", "100ms", "--repetitions", "2"])
    run.job.wait_for_text("round 2 ")
    agents[0][0].send(signal.SIGKILL)
    agents[2][0].send(signal.SIGSTOP)
    run.finish(1)
    agents[2][0].send(signal.SIGCONT)
    assert suspects_of(run) == [(1, "lost"), (3, "lost"), (5, "lost")]
    assert "just those that took part again" in run.text
    assert run.result["complete"]
    pairs = {(flow["from"]["rank"], flow["to"]["rank"]) for point in run.having() for flow in point["flows"]}
    assert pairs >= {(0, 2), (2, 0), (0, 4), (2, 4)}
    assert rig.run("latency -c rc --op read -s 8", peer=["--peer", hosts[2], *registry]).verified()


@pytest.mark.on("sim")
@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_under_mpirun_a_lost_rank_leaves_the_finished_rounds_on_disk(rig, number):
    marked = rig.profile()
    run = mpirun(rig, "fleet -D 100ms --repetitions 2 --timeout 4s", ["sim", "sim", marked, "sim"])
    run.job.wait_for_text("round 2 ")
    (victim,) = (pid for pid, words in processes_naming(marked).items() if words[0] == str(PROGRAM))
    os.kill(victim, number)
    assert run.job.wait() != 0
    result = load_result(run.path)
    assert [point["status"] for point in result["points"][:2]] == ["ok", "ok"]
    assert result["fleet"]["rounds"] >= 1
    if number == signal.SIGSTOP:
        assert result["complete"]
        assert [suspect["rank"] for suspect in result["suspects"]] == [2]
    wait_until(lambda: not read(rig.folder / f"/proc/{victim}/cmdline"), "mpirun to end the rank")


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_every_port_is_a_node_and_pairs_can_be_given(rig):
    two_ports = {"device": rig.profile(ports=2, **HEALTHY)}
    run = rig.run("fleet --ranks 3 --expect-nics 3", status=1, **two_ports)
    assert len(run.result["fleet"]["nodes"]) == 6
    assert all(
        flow["from"]["port"] == flow["to"]["port"] for point in run.verified() for flow in point["flows"]
    )
    assert "nics 2 instead of 3" in run.text
    assert "Too few nodes to judge" in run.text

    pairs = rig.path(".pairs")
    pairs.write_text("0 2\n")
    run = rig.run("fleet --ranks 3 --pairs-from", pairs, status=3, **two_ports)
    assert {flow["from"]["rank"] for point in run.verified() for flow in point["flows"]} == {0, 2}
    plan = rig.run("fleet --ranks 4 --dry-run")
    assert plan.result is None
    assert "4 nodes in 3 rounds" in plan.text


@pytest.mark.on("rxe-pair", "siw-pair")
def test_a_scan_covers_both_rails_of_two_hosts(rig):
    run = rig.run("fleet -s 4K --expect-nics 2", status=3)
    assert [node["partners"] for node in run.result["fleet"]["nodes"]] == [1] * 4
    for point in run.verified():
        assert point["path"] == "wire"
        assert all(flow["from"]["device"] == flow["to"]["device"] for flow in point["flows"])


@pytest.mark.on("rxe-pair", "siw-pair")
@pytest.mark.parametrize("all_rails", ["off", "on"])
def test_the_other_wire_is_loaded_from_gpu_memory_only_with_all_rails(rig, all_rails):
    def bytes_on_the_other_wire():
        return int(rig.far.shell("cat /sys/class/net/eth1/statistics/rx_bytes"))

    pairs = rig.path(".pairs")
    pairs.write_text(f"host1/{rig.driver}0 host2/{rig.driver}0\n")
    before = bytes_on_the_other_wire()
    words = f"fleet -s 64K --measure rate --all-rails {all_rails} --memory sim-gpu --pairs-from"
    (point,) = rig.run(words, pairs, length=once(20), status=3).verified()
    assert {flow["from"]["device"] for flow in point["flows"]} == {f"{rig.driver}0"}
    assert {thread["gpu"]["memory"] for thread in point["placement"]} == {"sim-gpu:0"}
    assert (bytes_on_the_other_wire() - before >= 64 << 10) == (all_rails == "on")


def swapped_names(machine):
    swap = "rdma dev set rxe0 name aside; rdma dev set rxe1 name rxe0; rdma dev set aside name rxe1"
    return changed(machine, swap, swap)


def unlike_names(machine):
    rename = "rdma dev set {} name {}; rdma dev set {} name {}"
    return changed(
        machine, rename.format("rxe0", "vf9", "rxe1", "vf3"), rename.format("vf9", "rxe0", "vf3", "rxe1")
    )


@pytest.mark.on("rxe-pair")
def test_ports_are_paired_by_their_subnets_whatever_they_are_called(rig):
    def scan(*flags, status):
        # An agent that is running keeps the names that it first saw.
        peer = ["--hosts", rig.serve()[1]]
        run = rig.run("fleet --benchmark_filter latency", *flags, peer=peer, length=once(5), status=status)
        ends = [
            (flow["from"]["device"], flow["to"]["device"])
            for one in run.verified()
            for flow in one["flows"][::2]
        ]
        assert len(ends) == len(run.points) == 2
        return run, {frozenset(pair) for pair in ends}

    with swapped_names(rig.far):
        run, pairs = scan(status=3)
    assert pairs == {frozenset({"rxe0", "rxe1"})}
    assert run.result["suspects"] == [] and "Too few nodes to judge" in run.text
    with unlike_names(rig.far):
        run, pairs = scan("--limit", "p50 <= 10s", status=0)
    assert pairs == {frozenset({"rxe0", "vf9"}), frozenset({"rxe1", "vf3"})}
    assert {node["rail"] for node in run.result["fleet"]["nodes"]} == {"192.0.2.0/24", "198.51.100.0/24"}


@pytest.mark.on("rxe-pair")
def test_given_pairs_are_the_only_ones_measured(rig):
    pairs = rig.path(".pairs")
    pairs.write_text("host1/rxe1 host2/rxe1\n")
    run = rig.run("fleet -s 4K --pairs-from", pairs, status=3)
    assert {flow["from"]["device"] for point in run.verified() for flow in point["flows"]} == {"rxe1"}


@pytest.mark.on("rxe-pair")
def test_the_one_node_behind_a_delayed_wire_is_a_suspect(rig):
    agents = [rig.serve(on=rig.near, device="rxe1")[1] for _ in range(6)] + [rig.serve(device="rxe1")[1]]
    words = "fleet --benchmark_filter latency --threshold 95% --timeout 60s"
    with netem(rig.far, "delay 40ms", "eth1"):
        length = ["-n", "15", "--warmup", "0", "--repetitions", "1"]
        run = rig.run(words, device="rxe1", peer=["--hosts", ",".join(agents)], length=length, status=1)
    # Under emulation another process can really be slow. Who is cleared is tested on the driven clock.
    assert (7, "slow") in suspects_of(run), run.text
    assert len(suspects_of(run)) < 5, run.text


@pytest.mark.on("rxe-pair")
def test_mpirun_scans_both_hosts(rig):
    run = mpirun_on_both_hosts(rig, 2, "fleet", "-s", "4K", *BRIEFLY).finish(3)
    assert run.result["rendezvous"] == "mpi"
    assert [host["hostname"] for host in run.result["hosts"]] == ["host1", "host2"]
    assert {point["path"] for point in run.verified()} == {"wire"}
    devices = {flow["from"]["device"] for point in run.verified() for flow in point["flows"]}
    assert devices == {"rxe0", "rxe1"}


@pytest.mark.core()
@pytest.mark.on("rxe-pair")
def test_under_mpirun_a_rank_killed_on_the_other_host_leaves_the_finished_rounds(rig):
    run = mpirun_on_both_hosts(rig, 2, "fleet", "-s", "4K", "-D", "2s", "--repetitions", "1")
    run.job.wait_for_text("round 2 ")
    (victim,) = rig.far.shell(f"pgrep -f '^{PROGRAM} run .*{run.path.name}'").split()
    rig.far.shell(f"kill -KILL {victim}")
    assert run.job.wait() != 0
    result = load_result(run.path)
    assert [point["status"] for point in result["points"][:2]] == ["ok", "ok"]


@pytest.mark.on("rxe-pair")
def test_ssh_starts_an_agent_on_the_other_host(rig):
    flags = ["--hosts", rig.far.address, "--ssh", "--ssh-command", start_sshd(rig), "--timeout", "60s"]
    (point,) = rig.run("incast -s 4K", peer=flags).verified()
    assert (point["flows"][0]["from"]["host"], point["path"]) == ("host2", "wire")


@pytest.mark.on("rxe-pair")
def test_srun_ranks_on_both_hosts_tell_a_dead_rail_from_a_working_one(rig):
    srun, path = start_slurm(rig), rig.path(".json")
    words = ["fleet", "--benchmark_filter", "latency", "-n", "20", "--repetitions", "1", "--timeout", "60s"]
    words += rig.check
    with netem(rig.far, "loss 100%", "eth1"):
        job = start_server(rig, [*srun, "-n", "4", PROGRAM, "run", *words, "-o", path])
        run = Run(job, path).finish(3)
    assert run.result["rendezvous"] == "tcp"
    devices = {
        status: {flow["from"]["device"] for point in run.having(status) for flow in point["flows"]}
        for status in ("ok", "failed")
    }
    assert devices == {"ok": {"rxe0"}, "failed": {"rxe1"}}
    assert run.result["fleet"]["set_aside"] == ["host1/rxe1", "host2/rxe1"]
    assert run.result["suspects"] == []

    path = rig.path(".json")
    flags = ["--registry", rig.memcached(), "-o", path]
    run = Run(start_server(rig, [*srun, "-n", "2", PROGRAM, "run", *words, *flags]), path).finish(3)
    assert (run.result["rendezvous"], run.verified()[0]["path"]) == ("memcached", "wire")
