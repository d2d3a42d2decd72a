"""The CUDA and ROCm code against the stand-in libraries, registering through the real mlx5 provider.

The stand-ins crash a program that touches GPU memory, hide the card's writes until a flushing READ, and
report each broken rule, which fails the test.
"""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from machines import read, wait_until
from rig import ALL_OPERATIONS, PROGRAM, card_qps, once
from stand_in import call, run_and_keep, run_pair

pytestmark = pytest.mark.on("mlx5", any_one=True)
VENDORS = ("cuda", "rocm")
POINT = "bandwidth --op send -c rc -s 8"
BRIEFLY = [*once(12), "--check-messages", "6"]
# By their numbers. The card is at 0000:41:00.0, under one switch with the second.
GPUS = ("0000:c4:00.0", "0000:4b:00.0", "0000:1a:00.0")
DATA_DIRECT = "0000:c3:00.0"
# Each bridge, with the first and the last bus below it.
BRIDGES = {
    "0000:19:00.0": (0x1A, 0x1A),
    "0000:3e:00.0": (0x3F, 0x4B),
    "0000:3f:00.0": (0x40, 0x4B),
    "0000:40:00.0": (0x41, 0x41),
    "0000:40:01.0": (0x4B, 0x4B),
    "0000:c0:00.0": (0xC1, 0xC4),
    "0000:c1:00.0": (0xC2, 0xC4),
    "0000:c2:00.0": (0xC3, 0xC3),
    "0000:c2:01.0": (0xC4, 0xC4),
}
OLD_KERNEL = {"CARD_DMA_BUF": 0}
MODULE = {"STAND_IN_PEER_MEMORY": 1}


@pytest.fixture(autouse=True)
def stand_ins(rig):
    rig.near.environment |= {"LD_LIBRARY_PATH": PROGRAM.with_name("gpus"), "STAND_IN_LOG": 1}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())


def make_up_host(rig, driver, bar_bytes=1 << 36):
    """This machine's CPUs, with the card and GPUS on a made-up PCI bus."""
    root = rig.path("-host")
    for address in (*BRIDGES, *GPUS, DATA_DIRECT, "0000:41:00.0"):
        folder = root / "sys/bus/pci/devices" / address
        header = bytearray(64)
        if address in BRIDGES:
            header[0x0E] = 1
            header[0x18:0x1B] = int(address[5:7], 16), *BRIDGES[address]
        put(folder / "config", bytes(header))
        put(
            folder / "class",
            "0x060400" if address in BRIDGES else "0x030200" if address in GPUS else "0x020700",
        )
        put(folder / "numa_node", 0)
        for which in "current", "max":
            put(folder / f"{which}_link_speed", "32.0 GT/s PCIe")
            put(folder / f"{which}_link_width", 16)
        if address in GPUS:
            put(
                folder / "resource",
                f"0x1000000 0x1ffffff 0x40200\n{1 << 40:#x} {(1 << 40) + bar_bytes - 1:#x} 0x14220c",
            )
            (folder / "driver").symlink_to(f"../../drivers/{driver}")
    put(root / "sys/module" / driver / "version", "580.1")
    put(root / f"boot/config-{os.uname().release}", "CONFIG_PCI_P2PDMA=y")
    (root / "sys/devices").mkdir()
    (root / "sys/devices/system").symlink_to("/sys/devices/system")
    rig.near.environment |= {"HWLOC_FSROOT": root, "STAND_IN_GPUS": ",".join(GPUS)}
    return root


def run_here(rig, words, **options):
    return rig.run(words, **{"peer": [], "length": BRIEFLY} | options)


def buffers(job):
    """The allocations that the card read or wrote, as the stand-ins logged them."""
    lines = re.findall(r"stand-in GPU: freed (.*)", job.stderr)
    freed = [dict(pair.split("=") for pair in line.split()) for line in lines]
    return [each for each in freed if each["nic_read"] != "0" or each["nic_wrote"] != "0"]


def seen(job, key):
    return {each[key] for each in buffers(job)}


def recorded(run, key):
    return {place["gpu"][key] for point in run.verified() for place in point["placement"]}


def refusal(run):
    assert not buffers(run.job)
    assert not (run.result and run.having())
    return run.job.stderr.splitlines()[-1]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("benchmark", ["bandwidth", "latency"])
def test_every_operation_moves_checked_data_between_gpus(rig, benchmark, vendor):
    run = run_here(rig, f"{benchmark} --memory {vendor} --op {ALL_OPERATIONS} -c rc,ud -s 8,70000")
    ran = {
        (point["axes"]["op"], point["axes"]["transport"], point["axes"]["size"]) for point in run.verified()
    }
    operations = ALL_OPERATIONS.split(",")
    assert ran == {
        *((op, "rc", 8) for op in operations),
        *((op, "rc", 70000) for op in operations[:5]),
        *((op, "ud", 8) for op in ("send", "send-imm")),
    }
    assert not any(point["params"]["inlined"] for point in run.having())
    assert seen(run.job, "vendor") == {vendor}
    assert recorded(run, "registration") == seen(run.job, "registration") == {"dma-buf"}
    assert max(int(each["nic_wrote"]) for each in buffers(run.job)) >= 12 * 70000


@pytest.mark.parametrize(("memory", "peer_memory"), [("cuda", "host"), ("host", "rocm"), ("rocm", "cuda")])
def test_each_end_has_the_memory_that_it_was_given(rig, memory, peer_memory):
    agent, address = rig.serve()
    words = f"bandwidth --memory {memory} --peer-memory {peer_memory} --op write,read,send -c rc -s 8"
    run = run_here(rig, words, peer=["--peer", address])
    assert len(run.verified()) == 3
    for job, role, kind in (run.job, "source", memory), (agent, "target", peer_memory):
        assert seen(job, "vendor") == {kind} - {"host"}
        for point in run.points:
            (place,) = (place for place in point["placement"] if place["role"] == role)
            assert place.get("gpu", {"memory": "host"})["memory"].startswith(kind)


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("bandwidth --op send,read,fetch-add -c rc -s 8 -Q 1 --post-api post-send,wr,direct", 9),
        ("latency --op send -c rc,ud -s 8 --post-api post-send,direct", 4),
        (
            "bandwidth --op send -c rc -s 8 --post-api direct --isolation context -q 16 --doorbell blueflame",
            1,
        ),
        ("latency --op send -c rc -s 8 --poll-api extended --events off,on", 2),
        ("bandwidth --op send,write -c rc,uc -s 32 -b -q 2", 4),
        ("bandwidth --op send -c rc,ud -s 8 --srq --threads 2", 2),
        ("scatter-gather -s 48 --pieces 3", 1),
        ("ud-fanin --clients 2 -s 8", 1),
    ],
)
def test_no_way_to_post_or_poll_touches_the_payload(rig, words, count):
    run = run_here(rig, f"{words} --memory cuda")
    assert len(run.verified()) >= count, run.text
    assert seen(run.job, "vendor") == {"cuda"}


def test_scatter_to_cqe_is_off_whatever_the_user_has_set_and_only_for_the_gpu(rig):
    # With these a CQE holds 64 B.
    environment = {"MLX5_SCATTER_TO_CQE": 1, "MLX5_CQE_SIZE": 128}
    run = run_here(rig, "bandwidth --op send -c rc -s 64 --memory host,cuda", environment=environment)
    assert len(run.verified()) == 2
    assert max(int(each["nic_wrote"]) for each in buffers(run.job)) >= 12 * 64


def test_write_latency_uses_immediates_and_says_so(rig):
    run = run_here(rig, "latency --op write -c rc -s 8 --memory rocm", environment={"CARD_LOG": 1})
    (point,) = run.verified()
    assert (point["axes"]["op"], point["params"]["op"]) == ("write", "write-imm")
    assert any("immediate" in warning for warning in point["warnings"])
    assert sum(qp["wqes"] for qp in card_qps(run.job)) >= 2 * 12
    assert not any(qp["inlined"] for qp in card_qps(run.job) if qp["wqes"])


@pytest.mark.parametrize("vendor", VENDORS)
def test_damage_in_gpu_memory_fails_the_check(rig, vendor):
    words = f"bandwidth --op write -c rc -s 256 --memory {vendor}"
    run = run_here(rig, words, environment={"CARD_FAULT": "damage:1"}, status=1)
    assert "payload check failed" in run.point["reason"]


@pytest.mark.parametrize(
    ("vendor", "host", "registration"),
    [
        ("cuda", MODULE, "dma-buf"),
        ("cuda", MODULE | OLD_KERNEL, "peer-memory"),
        ("cuda", MODULE | {"STAND_IN_DMA_BUF": 0}, "peer-memory"),
        ("cuda", MODULE | {"STAND_IN_CUDA_VERSION": 11040}, "peer-memory"),
        ("rocm", MODULE | OLD_KERNEL, "peer-memory"),
        ("rocm", MODULE | {"STAND_IN_DMA_BUF": 0}, "peer-memory"),
    ],
)
def test_it_registers_through_dma_buf_and_else_through_the_module(rig, vendor, host, registration):
    run = run_here(rig, f"{POINT} --memory {vendor}", environment=host)
    assert recorded(run, "registration") == seen(run.job, "registration") == {registration}


@pytest.mark.parametrize("vendor", VENDORS)
def test_regions_may_start_inside_a_page(rig, vendor):
    words = f"mr-scaling --regions 4 --working-set 6K -s 100 --offset 3 --memory {vendor}"
    assert recorded(run_here(rig, words), "registration") == {"dma-buf"}


@pytest.mark.on("mlx5-ib")
def test_data_direct_is_used_where_the_library_and_the_card_have_it(rig):
    make_up_host(rig, "nvidia")
    rig.near.environment["CARD_DATA_DIRECT"] = f"/devices/pci0000:c0/0000:c0:00.0/{DATA_DIRECT}"
    for words in f"{POINT},70000", "mr-scaling --regions 4 --working-set 6K -s 100 --offset 3":
        run = run_here(rig, f"{words} --memory cuda")
        # The nearest GPU is then the one beside the second function.
        way, gpu = ("data-direct", GPUS[0]) if rig.is_newest else ("dma-buf", GPUS[1])
        assert recorded(run, "registration") == seen(run.job, "registration") == {way}
        assert (seen(run.job, "gpu"), recorded(run, "distance")) == ({gpu}, {"same-switch"})


@pytest.mark.on("mlx5-ib")
@pytest.mark.parametrize(
    ("vendor", "host"),
    [("cuda", {"STAND_IN_CUDA_VERSION": 12040}), ("cuda", {"STAND_IN_PCIE_MAPPING": 0}), ("rocm", {})],
)
def test_a_gpu_that_cannot_use_data_direct_is_reached_by_the_usual_function(rig, vendor, host):
    make_up_host(rig, "nvidia")
    rig.near.environment["CARD_DATA_DIRECT"] = f"/devices/pci0000:c0/0000:c0:00.0/{DATA_DIRECT}"
    run = run_here(rig, f"{POINT} --memory {vendor}", environment=host)
    assert recorded(run, "registration") == seen(run.job, "registration") == {"dma-buf"}
    assert (seen(run.job, "gpu"), recorded(run, "distance")) == ({GPUS[1]}, {"same-switch"})


@pytest.mark.parametrize(("vendor", "driver", "api"), [("cuda", "nvidia", "13.0"), ("rocm", "amdgpu", "6.3")])
def test_it_takes_the_nearest_gpu_unless_one_is_named(rig, vendor, driver, api):
    make_up_host(rig, driver)
    run = run_here(rig, f"{POINT} --memory {vendor}")
    assert (recorded(run, "memory"), recorded(run, "distance")) == ({f"{vendor}:1"}, {"same-switch"})
    assert set(re.findall(r"stand-in GPU: context .* gpu=(.*)", run.job.stderr)) == {GPUS[1]}
    assert "it is the nearest of 3" in run.text
    (gpu,) = run.result["hosts"][0]["gpus"]
    assert (gpu["driver"], gpu["driver_version"], gpu["api_version"]) == (driver, "580.1", api)
    assert (gpu["pcie"]["address"], gpu["pcie"]["width"], gpu["bar_bytes"]) == (GPUS[1], 16, 1 << 36)
    named = run_here(rig, f"{POINT} --memory {vendor}:2 --peer-memory {vendor}:0")
    assert recorded(named, "distance") == {"numa-node"}
    assert {each["gpu"] for each in buffers(named.job) if each["nic_wrote"] == "0"} == {GPUS[2]}
    assert {each["gpu"] for each in buffers(named.job) if each["nic_wrote"] != "0"} == {GPUS[0]}


@pytest.mark.parametrize(
    ("file", "text", "missing"),
    [
        ("boot/config-", "CONFIG_PCI_P2PDMA=y\nCONFIG_DMABUF_MOVE_NOTIFY=y", None),
        ("boot/config-", "# CONFIG_PCI_P2PDMA is not set\nCONFIG_DMABUF_MOVE_NOTIFY=y", "CONFIG_PCI_P2PDMA"),
        (
            "boot/config-",
            "CONFIG_PCI_P2PDMA=y\n# CONFIG_DMABUF_MOVE_NOTIFY is not set",
            "CONFIG_DMABUF_MOVE_NOTIFY",
        ),
        ("boot/config-", "", "options are unknown"),
    ],
)
def test_rocm_exports_nothing_where_the_kernel_would_move_it_to_the_host(rig, file, text, missing):
    put(make_up_host(rig, "amdgpu") / file.replace("-", f"-{os.uname().release}"), text)
    run = run_here(rig, f"{POINT} --memory rocm", status=2 if missing else 0)
    if missing:
        assert missing in refusal(run)
    else:
        assert recorded(run, "registration") == {"dma-buf"}


@pytest.mark.parametrize(
    ("words", "host", "cause"),
    [
        ("--memory cuda", {"STAND_IN_GPUS": ""}, "CUDA finds no GPU"),
        ("--memory rocm", {"STAND_IN_GPUS": ""}, "ROCm finds no GPU"),
        ("--memory cuda:2", {}, "there is no GPU cuda:2"),
        ("--peer-memory rocm:2", {}, "there is no GPU rocm:2"),
        ("--memory cuda", {"STAND_IN_INIT_ERROR": 34}, "the toolkit's stub"),
        ("--memory cuda", {"STAND_IN_INIT_ERROR": 803}, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("--memory cuda", {"STAND_IN_BUSY": 1}, "CUDA_ERROR_DEVICE_UNAVAILABLE"),
        ("--memory cuda --working-set 4K,16M", {"STAND_IN_MEMORY": 8 << 20}, "8 MiB are free"),
        ("--memory rocm --working-set 4K,16M", {"STAND_IN_MEMORY": 8 << 20}, "8 MiB are free"),
        ("--memory cuda", {"STAND_IN_MEMORY": 1000}, "has no room"),
        ("--memory cuda", OLD_KERNEL, "Linux 5.12.*modprobe nvidia-peermem"),
        ("--memory cuda", {"STAND_IN_DMA_BUF": 0}, "open kernel module.*modprobe nvidia-peermem"),
        ("--memory rocm", OLD_KERNEL, "Linux 5.12.*amdgpu module"),
        ("--memory cuda", {"STAND_IN_BAR1": 0}, "BAR1 may be full"),
    ],
)
def test_what_cannot_work_gives_status_2_before_anything_is_measured(rig, words, host, cause):
    assert re.search(cause, refusal(run_here(rig, f"{POINT} {words}", environment=host, status=2)))


def test_two_ranks_on_one_gpu_see_the_same_free_memory(rig):
    # The ranks start side by side, and one's trial buffer would seldom show in the other's count.
    for _ in range(50):
        run = run_here(
            rig,
            f"{POINT} --memory rocm --working-set 4K,16M",
            environment={"STAND_IN_MEMORY": 8 << 20},
            status=2,
        )
        assert "8 MiB are free" in refusal(run)


@pytest.mark.parametrize(("vendor", "library"), [("cuda", "libcuda.so.1"), ("rocm", "libamdhip64.so")])
def test_a_host_without_the_library_gives_status_2(rig, vendor, library):
    folder = rig.path("-libraries")
    # An empty file hides a real library that this machine may have.
    for name in "libcuda.so.1", *(f"libamdhip64.so.{version}" for version in (5, 6, 7)):
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        put(folder / name, b"")
    environment = {"LD_LIBRARY_PATH": folder, "ROCM_PATH": folder}
    message = refusal(run_here(rig, f"{POINT} --memory {vendor}", environment=environment, status=2))
    assert "library does not load" in message
    assert library in message
    assert run_here(rig, POINT, environment=environment).verified()


def test_an_agent_without_gpus_gives_status_2_and_serves_on(rig):
    _, address = rig.serve(environment={"STAND_IN_GPUS": ""})
    peer = ["--peer", address]
    assert "CUDA finds no GPU" in refusal(run_here(rig, f"{POINT} --memory cuda", peer=peer, status=2))
    assert run_here(rig, f"{POINT} --memory cuda --peer-memory host", peer=peer).verified()


@pytest.mark.parametrize("way", ["dma-buf", "peer-memory", "sysfs"])
def test_buffers_past_a_small_bar1_are_skipped_with_the_cause(rig, way):
    if way == "sysfs":
        make_up_host(rig, "nvidia", 32 << 20)
    host = {"STAND_IN_BAR1": 4 << 20} | (MODULE | OLD_KERNEL if way == "peer-memory" else {})
    sets = "64K,40M,128K" if way == "sysfs" else "64K,6M,128K"
    run = run_here(
        rig, f"bandwidth --op write -c rc -s 4K --working-set {sets} --memory cuda", environment=host
    )
    assert [point["status"] for point in run.points] == ["ok", "skipped", "ok"]
    assert ("BAR1 of 32 MiB" if way == "sysfs" else "BAR1 may be full") in run.points[1]["reason"]


def test_an_agents_cap_counts_gpu_memory(rig):
    agent, address = rig.serve("--max-memory", "8M")
    words = "bandwidth --op write -c rc -s 4K --working-set 64K,16M --peer-memory cuda"
    run = run_here(rig, words, peer=["--peer", address])
    assert [point["status"] for point in run.points] == ["ok", "skipped"]
    assert "--max-memory of 8 MiB" in run.points[1]["reason"]
    assert max(int(size) for size in re.findall(r"freed .* bytes=(\d+)", agent.stderr)) < 8 << 20


def held_by(agent):
    process = Path("/proc", read(agent.stem.with_suffix(".pid")).strip())
    files = (process / "maps").read_text()
    for descriptor in (process / "fd").iterdir():
        # It may have been closed since it was listed.
        with contextlib.suppress(FileNotFoundError):
            files += str(descriptor.readlink())
    return set(re.findall(r"memfd:stand-in-(context|memory|dma-buf)", files))


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_agent_holds_no_context_or_memory_between_runs(rig, vendor):
    agent, address = rig.serve()
    words, peer = f"{POINT} --peer-memory {vendor}", ["--peer", address]
    assert not held_by(agent)
    killed = rig.start(words, peer=peer, length=["-D", "1h"])
    wait_until(lambda: held_by(agent) >= {"context", "memory"}, "the agent to use its GPU")
    killed.wait_for_first_point()
    killed.job.send(signal.SIGKILL)
    agent.wait_for_text("the run ended early")
    wait_until(lambda: not held_by(agent), lambda: f"the agent to give back {held_by(agent)}", 30)
    assert run_here(rig, words, peer=peer).verified()
    wait_until(lambda: not held_by(agent), lambda: f"the agent to give back {held_by(agent)}", 30)
    assert agent.stderr.count("stand-in GPU: context") == 2


def test_a_node_check_finds_the_gpus_itself_and_does_not_pass_those_it_cannot_use(rig):
    root = make_up_host(rig, "nvidia")
    for address in GPUS:
        put(root / "sys/bus/pci/devices" / address / "vendor", "0x10de")
    # The card's rates are this machine's, so a threshold of 99% leaves them unjudged.
    flags = ["node", "-s", "4K", "--limit", "bandwidth >= 1b/s", "--threshold", "99%"]
    run = rig.run(*flags, peer=[], length=BRIEFLY)
    paths = {(path["from"], path["to"]) for path in run.result["node"]["paths"]}
    for gpu in ("cuda:0", "cuda:1", "cuda:2"):
        assert {(gpu, gpu), (gpu, "numa:0"), ("numa:0", gpu)} <= paths
    assert len(run.verified()) == len(run.points)
    for setting, cause in [("INIT_ERROR", "3 GPUs on the PCI bus"), ("BUSY", "could not be measured")]:
        run = rig.run(*flags, peer=[], length=BRIEFLY, environment={f"STAND_IN_{setting}": 1}, status=3)
        assert cause in run.text
        assert run.verified()


@pytest.mark.parametrize(
    ("vendor", "host", "remedy"),
    [("cuda", {}, None), ("cuda", OLD_KERNEL, "nvidia-peermem"), ("rocm", {}, "CONFIG_PCI_P2PDMA")],
)
def test_doctor_sends_through_the_gpu_or_gives_the_remedy(rig, vendor, host, remedy):
    root = make_up_host(rig, "nvidia" if vendor == "cuda" else "amdgpu")
    put(root / f"boot/config-{os.uname().release}", "# CONFIG_PCI_P2PDMA is not set")
    doctor = rig.command("doctor", *rig.device, "--memory", vendor, environment=host)
    assert doctor.wait() == (1 if remedy else 0), str(doctor)
    assert seen(doctor, "gpu") == (set() if remedy else {GPUS[1]})
    assert ("[gpu-registration]" in doctor.stdout) == bool(remedy)
    assert not remedy or remedy in doctor.stdout, str(doctor)


@pytest.mark.on("mlx5-ib")
def test_perftests_flags_name_the_gpu_and_the_way(rig):
    make_up_host(rig, "nvidia")
    rig.near.environment["CARD_DATA_DIRECT"] = f"/devices/pci0000:c0/0000:c0:00.0/{DATA_DIRECT}"
    direct = "--use_cuda=0 --use_cuda_dmabuf --use_data_direct"
    ends = {"on_client": direct, "on_server": "--use_cuda_bus_id=1A:00.0"}
    if not rig.is_newest:
        assert "no data-direct interface" in run_pair(rig, "ib_read_bw -n 8", 1, **ends).client.stderr
        return
    pair, result = run_and_keep(rig, "ib_read_bw -n 8", **ends)
    assert (seen(pair.client, "gpu"), seen(pair.client, "registration")) == ({GPUS[0]}, {"data-direct"})
    assert (seen(pair.server, "gpu"), seen(pair.server, "registration")) == ({GPUS[2]}, {"dma-buf"})
    assert "cannot be registered as peer memory" in pair.server.stderr
    assert result["points"][0]["payload_check"] == "passed"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--use_cuda=9", "there is no GPU 9"), ("--use_cuda_bus_id=01:00.0", "no GPU at 01:00.0")],
)
def test_perftests_server_does_not_wait_without_its_gpu(rig, flags, cause):
    server = call(rig, f"ib_write_bw {flags} -p {rig.free_port()}")
    assert server.wait() == 1
    assert cause in server.stderr


@pytest.mark.on("sim")
def test_the_simulated_nic_refuses_a_vendors_memory(rig):
    assert (
        "cannot register the memory of cuda:" in run_here(rig, f"{POINT} --memory cuda", status=2).job.stderr
    )
