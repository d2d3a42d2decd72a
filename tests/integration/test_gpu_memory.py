"""GPU memory, on the simulated GPU. test_gpu_libraries.py has CUDA and ROCm."""

import json
import re
from pathlib import Path

import pytest

from machines import read, wait_until
from rig import ALL_OPERATIONS, benchmark_names, once, value

ON_GPU = "--memory sim-gpu"
# What each benchmark needs to be brief. Those whose loops read or write the payload with the CPU are apart.
RUNS = {
    "latency": "-s 8",
    "bandwidth": "-s 64",
    "postlist": "--postlist 4",
    "postlist-latency": "--batch 4",
    "inline": "-s 64 -c rc --op write",
    "unsignaled": "--signal-every 4 -c rc",
    "numa-loopback": "-s 4K",
    "load-latency": "-c rc --rate 10k",
    "mix": "--mix read,write,send -s 1K",
    "sequence": "--sequence write,send -s 1K",
    "scatter-gather": "-s 1K --pieces 3",
    "mr-scaling": "--regions 4 --working-set 64K --huge-pages off",
    "qp-scaling": "-q 4",
    "connection-scaling": "--peers 4",
    "interference": "-c rc --background 1 -s 64",
    "atomics": "--clients 2 --words 2",
    "sequencer": "--clients 2 --window 2 --workers 1",
    "ud-fanin": "--clients 2 -s 64 -q 1 --rx-batch 4",
    "ud-fanout": "--clients 2 -s 64 -q 1 --postlist 4",
    "incast": "--ranks 3 -s 4K",
    "outcast": "--ranks 3 -s 4K",
    "all-to-all": "--ranks 3 -s 4K",
    "all-to-all-steps": "--ranks 3 -s 4K",
    "permutation": "--ranks 3 -s 4K",
}
SKIPS = {
    "rpc": "--clients 2",
    "function-shipping": "--compute 0",
    "stream": "",
    "relay": "--ranks 3",
    "rnr-storm": "",
}


def gpus_of(point):
    return {thread["role"]: thread["gpu"] for thread in point["placement"] if "gpu" in thread}


@pytest.mark.on("sim")
def test_every_benchmark_is_accounted_for():
    assert set(benchmark_names()) - set(RUNS) - set(SKIPS) <= {
        "setup-cost",
        "registration-storm",
        "fleet",
        "node",
    }


@pytest.mark.on("sim", "rxe")
@pytest.mark.parametrize("name", RUNS)
def test_a_benchmark_runs_and_checks_its_payload(rig, name):
    run = rig.run(f"{name} {RUNS[name]} {ON_GPU}")
    for point in run.verified():
        assert point["checked_messages"] > 0
        assert not point["params"].get("inlined")
        assert {gpu["memory"] for gpu in gpus_of(point).values()} == {"sim-gpu:0"}
    # Any other point would be skipped on the host too.
    on_host = rig.run(f"{name} {RUNS[name]} --dry-run", peer=[]).text
    for point in run.having("skipped"):
        assert "cannot reach sim-gpu memory" in point["reason"] or point["reason"] in " ".join(
            on_host.split()
        )


@pytest.mark.on("sim")
@pytest.mark.parametrize("name", SKIPS)
@pytest.mark.parametrize("flag", ["--memory", "--peer-memory"])
def test_a_loop_that_touches_the_payload_is_skipped(rig, name, flag):
    run = rig.run(f"{name} {SKIPS[name]} {flag} sim-gpu", length=[], status=2)
    assert {point["reason"] for point in run.points} == {
        f"the CPU touches the payload in this point, and cannot reach sim-gpu memory; use {flag} host"
    }


@pytest.mark.core("rxe", "siw", "mlx5-ib")
@pytest.mark.on("sim", "rxe", "siw", "rxe-pair", "siw-pair", "mlx5-ib", "mlx5-roce")
def test_either_end_may_be_on_the_gpu(rig):
    run = rig.run("bandwidth -c rc --op write,read,send -s 8 --memory sim-gpu --peer-memory host,sim-gpu")
    assert len(run.verified()) == 6
    way = "dma-buf" if rig.kind == "sim" else "peer-memory"
    for point in run.points:
        ends = gpus_of(point)
        assert set(ends) == {"source"} | ({"target"} if point["params"]["peer_memory"] != "host" else set())
        assert {gpu["registration"] for gpu in ends.values()} == {way}


@pytest.mark.on("sim", "rxe", "mlx5")
@pytest.mark.parametrize(
    "words",
    [
        f"bandwidth -c rc,uc,ud --op {ALL_OPERATIONS} -s 8",
        "bandwidth -c rc --op write,send -s 5000 --offset 3 --threads 2 -q 2 -b",
        "bandwidth -c rc --op write -s 64K --align 2M --post-api post-send",
    ],
)
def test_each_operation_and_shape_runs(rig, words):
    on_host = {point["name"] for point in rig.run(words).verified()}
    on_gpu = rig.run(f"{words} {ON_GPU}").verified()
    assert {point["name"].replace("/memory:sim-gpu", "") for point in on_gpu} == on_host


@pytest.mark.on("sim")
def test_registration_is_timed_on_the_gpu(rig):
    point = rig.run(f"setup-cost --call register --huge-pages off -s 1M {ON_GPU}").point
    assert (point["status"], gpus_of(point)["source"]["registration"]) == ("ok", "dma-buf")


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    "words",
    [
        "bandwidth -c rc --op write -s 4K",
        "bandwidth -c rc --op read -s 4K",
        "latency -c rc --op write -s 64",
        "ud-fanin --clients 1 -s 64 -q 1 --rx-batch 4",
        "ud-fanout --clients 1 -s 64 -q 1 --postlist 1",
    ],
)
def test_rare_damage_is_found_as_on_the_host(rig, words):
    device = rig.profile(corrupt=0.01, seed=1)
    run = rig.run(f"{words} {ON_GPU} --check-messages 2000", device=device, length=once(5), status=1)
    assert "payload check failed" in run.point["reason"]


@pytest.mark.on("sim")
def test_write_latency_uses_immediates_and_says_so(rig):
    run = rig.run("latency -c rc --op write -s 8 --peer-memory host,sim-gpu")
    assert [point["params"]["op"] for point in run.verified()] == ["write", "write-imm"]
    said = [any("measured with immediate data" in line for line in point["warnings"]) for point in run.points]
    assert said == [False, True]


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("bandwidth --inline 64", "use --inline off"),
        ("bandwidth --inline max", "use --inline off"),
        ("bandwidth --huge-pages", "only host memory has huge pages"),
        ("scatter-gather --pieces 2 --gather copy", "cannot reach sim-gpu memory"),
    ],
)
def test_what_was_asked_for_is_not_changed(rig, words, reason):
    run = rig.run(f"{words} -c rc --op write -s 64 {ON_GPU}", status=2)
    assert reason in run.point["reason"]


@pytest.mark.on("sim")
def test_atomics_keep_only_the_servers_words_on_the_gpu(rig):
    words = f"atomics --op fetch-add --clients 1 --words 1 {ON_GPU}"
    (point,) = rig.run(words).verified()
    assert (point["params"]["peer_memory"], list(gpus_of(point))) == ("host", ["target"])
    assert "use --peer-memory host" in rig.run(f"{words} --peer-memory sim-gpu", status=2).point["reason"]


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--memory host,sim-gpu:1", "there is no GPU sim-gpu:1; this process sees only sim-gpu:0"),
        ("--peer-memory sim-gpu --working-set 1M,9G", "need 9216 MiB of sim-gpu:0"),
        ("--memory cuda:x", "'cuda:x' is not allowed; use host, cuda, cuda:N"),
        ("--memory cuda:", "'cuda:' is not allowed"),
        ("--memory host:0", "'host:0' is not allowed"),
    ],
)
def test_a_gpu_that_will_not_do_ends_the_run_before_it_measures(rig, flags, cause):
    run = rig.run(f"bandwidth -c rc --op write -s 4K {flags}", status=2)
    assert cause in run.text
    assert run.result is None


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("layout", "numbers"), [("server-paired", range(8)), ("server-shared", [2, 3, 0, 1, 6, 7, 4, 5])]
)
def test_each_port_gets_the_gpu_beside_it(rig, layout, numbers):
    run = rig.run(f"bandwidth -c rc --op write -s 4K -i 1,2,3,4,5,6,7,8 {ON_GPU}", device=f"sim:{layout}")
    host = run.result["hosts"][0]
    for device, number in zip(host["devices"], numbers, strict=True):
        assert re.match(rf"GPU sim-gpu:{number} .*under the same PCIe switch", device["choices"][-1])
        assert device["choices"][-1] in run.text
    assert {gpu["pcie"]["width"] for gpu in host["gpus"]} == {16}
    assert {thread["gpu"]["distance"] for thread in run.point["placement"]} == {"same-switch"}


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_sweep_over_gpus_shows_their_distance(rig):
    device = rig.profile(like="server-paired", copy_payloads=False)
    run = rig.run(
        "bandwidth -c rc --op write -s 1M -t 4 --memory sim-gpu:0..4 --peer-memory host",
        device=device,
        length=once(40),
    )
    distances = [gpus_of(point)["source"]["distance"] for point in run.points]
    assert (distances[0], distances[4], len(distances)) == ("same-switch", "across-sockets", 5)
    assert value(run.points[0], "bits_per_second") > 1.4 * value(run.points[4], "bits_per_second")


@pytest.mark.on("sim")
def test_a_gpus_number_stays_on_this_host(rig):
    _, peer = rig.serve("-i", "3", device="sim:server-paired")
    point = rig.run(
        "bandwidth -c rc --op write -s 4K --memory sim-gpu:1",
        device="sim:server-paired",
        peer=["--peer", peer],
    ).point
    assert (point["params"]["memory"], point["params"]["peer_memory"]) == ("sim-gpu:1", "sim-gpu")
    assert [gpu["memory"] for gpu in gpus_of(point).values()] == ["sim-gpu:1", "sim-gpu:2"]


@pytest.mark.on("sim")
def test_buffers_beyond_a_small_bar_are_skipped(rig):
    device = rig.profile(like="server-paired", server={"gpu 0": {"bar_bytes": 256 << 20}})
    run = rig.run(f"bandwidth -c rc --op write -s 4K --working-set 1M,300M {ON_GPU}", device=device)
    assert [point["status"] for point in run.points] == ["ok", "skipped"]
    assert "BAR1 of 256 MiB" in run.points[1]["reason"]


@pytest.mark.on("sim")
def test_an_agents_cap_covers_the_gpu_and_it_keeps_nothing(rig):
    agent, peer = rig.serve("--max-memory", "64M")
    words = "bandwidth -c rc --op write -s 4K --working-set 40M --peer-memory host,sim-gpu"
    run = rig.run(words, peer=["--peer", peer])
    assert [point["status"] for point in run.points] == ["ok", "skipped"]
    assert "--max-memory" in run.points[1]["reason"]
    rig.run(f"bandwidth -c rc --op write -s 4K {ON_GPU}", peer=["--peer", peer]).verified()
    maps = Path(f"/proc/{read(agent.stem.with_suffix('.pid')).strip()}/maps")
    wait_until(lambda: "sim-gpu" not in maps.read_text(), "the GPU's release")


@pytest.mark.on("sim", "rxe")
def test_a_suite_takes_it_and_like_repeats_it(rig):
    suite = rig.path(".suite.json")
    axes = {"op": "write", "transport": "rc", "size": 64, "memory": ["host", "sim-gpu:0"]}
    bulk = {"name": "bulk", "benchmark": "bandwidth", "axes": axes | {"memory": "sim-gpu"}}
    entry = {"benchmark": "latency", "axes": axes, "with": [bulk]}
    suite.write_text(json.dumps({"benchmarks": [entry]}))
    first = rig.run(str(suite), length=["-D", "5ms", "--warmup", "0", "--repetitions", "1"])
    again = rig.run(f"--like {first.path}", length=[])
    assert [point["params"] for point in again.verified()] == [point["params"] for point in first.points]
    assert first.points[1]["name"].endswith("/memory:sim-gpu:0/with:bulk")
    assert again.points[0]["params"]["bulk.memory"] == "sim-gpu"


@pytest.mark.on("sim")
def test_compare_refuses_another_way_of_registering(rig):
    words = f"bandwidth -c rc --op write -s 4K {ON_GPU}"
    before, after = (rig.run(words, device=rig.profile(dma_buf=has)) for has in (True, False))
    job = rig.command("compare", before.path, after.path)
    assert job.wait() == 2
    assert "--allow-change gpu_path" in " ".join((job.stdout + job.stderr).split())
