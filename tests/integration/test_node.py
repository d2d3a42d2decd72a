"""`rdmabench run node` names the part of a host that is bad, and no other.

Each fault is planted in one layout. NODE_SEEDS=20 plants it in both, with 20 seeds that draw the noise and
pick the part.
"""

import csv
import io
import json
import os
import signal

import pytest

from rig import PROGRAM, SHORT_CHECK

SEEDS = range(1, int(os.environ.get("NODE_SEEDS", "1")) + 1)
# The driven clock costs a system call for each message, so points have few.
SMALL = ["-s", "64K", "-t", "8", "--working-set", "64K", "--warmup", "0"]
QUICKLY = [*SMALL, "-D", "60us", "--repetitions", "1"]
# The ports and GPUs under each switch, and the switches of a socket.
LAYOUTS = {
    "server-paired": ([([n + 1], [n]) for n in range(8)], 4),
    "server-shared": ([([3, 4], [0, 1]), ([1, 2], [2, 3]), ([7, 8], [4, 5]), ([5, 6], [6, 7])], 2),
}
FAULTS = {
    "narrow port": ("port", {"width": 8}),
    "slow port": ("port", {"rate_share": 0.7}),
    "port down": ("port", {"down": True}),
    "slow link": ("port", {}),
    "failing port": ("port", {"reads_fail": True}),
    "damaging port": ("port", {"corrupt": 1}),
    "narrow gpu": ("gpu", {"width": 8}),
    "gpu at a low speed": ("gpu", {"speed": 8}),
    "small bar": ("gpu", {"bar_bytes": 256 << 20}),
    "gpu without a driver": ("gpu", {"down": True}),
    "slow gpu": ("gpu", {"rate_share": 0.7}),
    "slow reads of a gpu": ("gpu", {"read_share": 0.3}),
    "failing gpu": ("gpu", {"reads_fail": True}),
    "damaging gpu": ("gpu", {"corrupt": 1}),
    "narrow uplink": ("switch", {"width": 8}),
    "slow uplink": ("switch", {"rate_share": 0.7}),
    "acs": ("switch", {"redirects": True}),
    "memory slow under load": ("socket", {"rate_share": 0.35}),
    "slow memory": ("socket", {"rate_share": 0.1}),
}

PLANTED = [
    (layout, fault)
    for place, layout in enumerate(LAYOUTS)
    for number, fault in enumerate(FAULTS)
    if "NODE_SEEDS" in os.environ or number % 2 == place
]

on_made_up_hosts = pytest.mark.on("sim")


@pytest.fixture(autouse=True)
def exact_on_the_simulated_nic(rig, request):
    if rig.kind == "sim":
        request.getfixturevalue("driven_clock")


def server(rig, layout="server-shared", faults=None, **keys):
    return rig.profile(**{"like": layout, "server": faults or {}, "copy_payloads": False} | keys)


def check(rig, device, *flags, status, length=QUICKLY):
    return rig.run("node", *flags, device=device, peer=[], length=length, status=status)


def unvalidated(rig, device, length=QUICKLY):
    """The schema takes longer than the run, and the other tests hold results against it."""
    run = rig.start("node", device=device, peer=[], length=length)
    return run.job.wait(), json.loads(run.path.read_text()), run.text


def named(result):
    return [suspect["part"] for suspect in result["suspects"]]


def paths(run, **fields):
    return [path for path in run.result["node"]["paths"] if fields.items() <= path.items()]


def victim(layout, kind, seed):
    """Its number, and the ports that it holds back."""
    switches, per_socket = LAYOUTS[layout]
    if kind == "socket":
        own = switches[seed % 2 * per_socket :][:per_socket]
        return seed % 2, [port for ports, _ in own for port in ports]
    if kind == "switch":
        return seed % len(switches), switches[seed % len(switches)][0]
    if kind == "gpu":
        return seed % 8, next(ports for ports, gpus in switches if seed % 8 in gpus)
    return seed % 8 + 1, [seed % 8 + 1]


@on_made_up_hosts
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_server_with_nothing_planted_is_good(rig, layout, seed):
    status, result, text = unvalidated(rig, server(rig, layout, seed=seed, rate_spread=0.02))
    assert (status, named(result)) == (0, []), text
    assert {part["verdict"] for part in result["node"]["parts"]} == {"good"}
    assert [part["kind"] for part in result["node"]["parts"]][:16] == ["port"] * 8 + ["gpu"] * 8


@on_made_up_hosts
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout, fault", PLANTED)
def test_a_planted_fault_is_named_and_nothing_else(rig, layout, fault, seed):
    kind, settings = FAULTS[fault]
    number, ports = victim(layout, kind, seed)
    keys = {"seed": seed, "rate_spread": 0.02, "copy_payloads": "corrupt" in settings}
    if fault == "slow link":
        keys["link_gbps"] = [100 if port == number else 200 for port in range(1, 9)]
    device = server(rig, layout, {f"{kind} {number}": settings}, **keys)
    status, result, text = unvalidated(rig, device, [*QUICKLY, *SHORT_CHECK])
    assert (status, [suspect["kind"] for suspect in result["suspects"]]) == (1, [kind]), text
    (suspect,) = result["suspects"]
    names = {"port": f"sim0 port {number}", "gpu": f"GPU sim-gpu:{number}", "socket": f"socket {number}"}
    if fault == "gpu without a driver":
        names["gpu"] = f"GPU {suspect['address']}"
        assert suspect["address"] not in [gpu["pcie"]["address"] for gpu in result["hosts"][0]["gpus"]]
    assert suspect["part"] == names.get(kind, f"PCIe switch {suspect['address']}"), text
    assert suspect["device"] == "sim0"
    assert suspect["port"] in ports, text
    found = result["node"]
    assert found["bad_paths"] + found["faults"] + found["shortfalls"] == [], text


@on_made_up_hosts
def test_a_port_with_a_slower_link_is_the_only_suspect_on_the_hosts_own_clock_too(rig):
    del rig.near.environment["RDMABENCH_SIM_CLOCK"]
    device = rig.profile(ports=4, link_gbps=[100, 100, 25, 100])
    run = check(rig, device, "--memory", "host", status=1, length=["--working-set", "256K", *SHORT_CHECK])
    assert [(one["kind"], one["device"], one["port"]) for one in run.result["suspects"]] == [
        ("port", "sim0", 3)
    ]
    assert "its link runs at 25.0 Gb/s, and others of its model at 100 Gb/s" in run.text
    assert "no cable, transceiver or network switch was tried" in run.text


@on_made_up_hosts
def test_where_the_cpus_may_be_the_limit_it_cannot_tell_and_blames_nothing(rig):
    del rig.near.environment["RDMABENCH_SIM_CLOCK"]
    # No CPU copies 800 Gb/s through buffers of this size.
    device, path = rig.profile(ports=2), rig.path(".json")
    flags = ["-d", device, "--memory", "host", "--working-set", "16M", "-D", "5ms", "--repetitions", "1"]
    cpu = str(min(os.sched_getaffinity(0)))
    job = rig.near.start(["taskset", "-c", cpu, PROGRAM, "run", "node", *flags, *SHORT_CHECK, "-o", path])
    assert job.wait() == 3, str(job)
    assert "the CPUs may be the limit" in job.stdout
    assert json.loads(path.read_text())["suspects"] == []


@on_made_up_hosts
def test_loopback_is_held_against_pcie_and_a_shared_uplink_against_its_design(rig):
    run = check(rig, server(rig), status=0, length=[*QUICKLY, "-D", "400us"])
    link = 16e9 * 16 * 128 / 130
    for quantity, share in [
        ("host", 1),
        ("gpu", 1),
        ("gpu-read", 1),
        ("gpu-write", 1),
        ("all-host", 0.5),
        ("all-gpu", 1),
    ]:
        assert [path["value"] for path in paths(run, quantity=quantity)] == [
            pytest.approx(0.9 * link * share, rel=0.03)
        ] * 8
    assert paths(run, quantity="host")[0]["pcie_ceiling"] == pytest.approx(0.8 * link)
    assert [path["from"] for path in paths(run, quantity="gpu")] == [
        f"sim-gpu:{n}" for n in (2, 3, 0, 1, 6, 7, 4, 5)
    ]
    assert len(run.result["hosts"][0]["gpus"]) == 8
    listed = rig.run("node --benchmark_list_tests", device=server(rig), length=QUICKLY).job.stdout
    assert listed.split() == [point["name"] for point in run.points]


@on_made_up_hosts
@pytest.mark.parametrize("peer_gbps, status", [(300, 0), (8, 3)])
def test_paths_through_a_socket_do_not_pass_by_being_slow_alike(rig, peer_gbps, status):
    sockets = {
        f"socket {n}": {"holds": [f"port {n + 1}", f"gpu {n}"], "peer_gbps": peer_gbps} for n in (0, 1)
    }
    run = check(rig, rig.profile(link_gbps=400, server=sockets, copy_payloads=False), status=status)
    assert ("under a quarter" in run.text) == (status == 3)


@on_made_up_hosts
def test_a_gpu_in_a_narrower_slot_than_its_like_is_named(rig):
    run = check(rig, server(rig, faults={"gpu 2": {"max_width": 4}}), status=1)
    assert named(run.result) == ["GPU sim-gpu:2"]


@on_made_up_hosts
def test_the_matrix_its_exports_and_figures(rig):
    run = check(rig, server(rig, faults={"gpu 5": {"rate_share": 0.25}}), "--matrix", status=1)
    assert named(run.result) == ["GPU sim-gpu:5"]
    cells = {(path["port"], path["from"]): path for path in paths(run) if path["quantity"] in ("host", "gpu")}
    assert len(cells) == 8 * 10
    assert {place for place, path in cells.items() if path["verdict"] != "good"} == {
        (port, "sim-gpu:5") for port in range(1, 9)
    }
    assert cells[1, "numa:1"]["value"] == pytest.approx(180e9, rel=0.06)
    assert "Gb/s of each port in each NUMA node's and GPU's memory" in run.text

    def output(*words):
        job = rig.command(*words)
        assert job.wait() == 0, str(job)
        return job.stdout

    (row,) = csv.DictReader(io.StringIO(output("export", run.path, "--per", "suspect")))
    assert (row["verdict"], row["kind"], row["node"].partition("/")[2]) == ("bad", "gpu", "sim-gpu:5")
    assert float(row["gpu-read/bits_per_second"]) < float(row["gpu-read/bits_per_second_limit"])
    gauges = output("export", run.path, "--format", "prometheus", "--name", "node").splitlines()
    (suspect,) = [line for line in gauges if line.startswith("rdmabench_suspect_info")]
    assert 'kind="gpu"' in suspect
    assert any('verdict="bad"} 1' in line for line in gauges)
    output("plot", run.path, "-o", figures := rig.path(""))
    assert {path.name for path in figures.glob("*.png")} == {"node-ports.png", "node-matrix.png"}
    with (figures / "node-matrix.csv").open() as file:
        drawn = {(row["port"], row["from"]): float(row["value"]) for row in csv.DictReader(file)}
    assert drawn == {
        (f"sim0 port {port}", store): pytest.approx(path["value"], rel=1e-4)
        for (port, store), path in cells.items()
    }


@on_made_up_hosts
def test_the_gpus_that_are_expected_decide_whether_one_is_missing(rig):
    device = server(rig, faults={"gpu 2": {"down": True}})

    assert "7 working GPUs instead of 8" in check(rig, device, "--expect-gpus", "8", status=1).text
    check(rig, device, "--expect-gpus", "7", status=0)


@on_made_up_hosts
def test_flags_narrow_the_check_and_it_says_what_they_left_out(rig):
    device = server(rig, faults={"gpu 2": {"rate_share": 0.5}, "port 8": {"down": True}})
    run = check(rig, device, "--memory", "host", "--expect-nics", "7", status=0)
    assert "8 GPUs on the PCI bus" in run.text
    assert "sim0 port 8, which is down" in run.text
    assert {path["quantity"] for path in paths(run)} == {"host", "all-host"}
    run = check(rig, device, "--memory", "sim-gpu:2,sim-gpu:3", "-i", "1,2", status=1)
    assert (named(run.result), len(paths(run, role="own"))) == (["GPU sim-gpu:2"], 8)
    run = check(rig, device, "-i", "8", status=1)
    assert (named(run.result), run.points) == (["sim0 port 8"], [])


@on_made_up_hosts
def test_a_limit_replaces_the_floor(rig):
    device = rig.profile(ports=2, link_gbps=100, copy_payloads=False)
    check(rig, device, "--memory", "host", "--limit", "bandwidth >= 95% of line rate", status=0)
    run = check(rig, device, "--memory", "host", "--limit", "bandwidth >= 110Gb/s", status=1)
    assert run.result["suspects"] == []
    assert "misses the limit of 110 Gb/s" in run.text
    assert {path["readings"] for path in paths(run, role="own")} == {3}


@on_made_up_hosts
def test_two_checks_compare_by_the_points_that_each_has(rig):
    def result(faults, status):
        return check(
            rig,
            server(rig, faults=faults),
            "--memory",
            "host",
            status=status,
            length=[*SMALL, "-D", "60us"],
        ).path

    good, bad = result({}, 0), result({"port 2": {"rate_share": 0.5}}, 1)
    assert rig.command("compare", good, bad).wait() == 1
    job = rig.command("compare", bad, bad, "--format", "json")
    assert job.wait() in (0, 3), str(job)
    assert "round:2" not in job.stdout
    assert "give its command again" in rig.run("--like", good, length=[], status=2).text


@on_made_up_hosts
def test_a_check_that_is_interrupted_keeps_its_points_and_calls_nothing_good(rig):
    run = rig.start("node", device=server(rig), length=["-D", "2s"])
    run.wait_for_first_point()
    run.job.send(signal.SIGINT)
    run.finish(1)
    assert (run.result["complete"], run.result["node"]["verdict"]) == (False, "inconclusive")
    assert "good" not in {part["verdict"] for part in run.result["node"]["parts"]}


@on_made_up_hosts
@pytest.mark.parametrize(
    "words, cause",
    [
        ("node --ranks 2", "checks this host alone"),
        ("node --peer 127.0.0.1", "checks this host alone"),
        ("node -s 64K,128K", "give each axis one value"),
        ("node --op read", "not an axis of 'node'"),
        ("node -i 9", "port"),
        ("node --memory sim-gpu:8", "there is no such GPU"),
        ("node --limit p50<=2us", "only the bandwidth"),
        ("node --benchmark_filter host", "judges its paths together"),
        ("node --partners 2", "is for 'rdmabench run fleet'"),
        ("fleet --matrix", "is for 'rdmabench run node'"),
    ],
)
def test_a_wrong_command_measures_nothing(rig, words, cause):
    run = rig.run(words, device=server(rig), status=2)
    assert cause in run.text
    assert run.result is None


@pytest.mark.on("mlx5", "rxe", "siw")
@pytest.mark.core("mlx5", "rxe")
def test_it_runs_on_a_real_provider_and_passes_only_against_something(rig):
    length = ["-s", "64K", "-t", "8", "-n", "16", "--warmup", "0", "--repetitions", "1", *SHORT_CHECK]
    run = check(rig, None, "--memory", "host", status=3, length=length)
    assert run.verified()
    assert run.result["suspects"] == []
    run = check(rig, None, "--memory", "host", "--limit", "bandwidth >= 1b/s", status=0, length=length)
    assert {point["path"] for point in run.verified()} == {"loopback"}
