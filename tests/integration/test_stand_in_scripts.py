"""The command lines of public health checks, read as those read them. Only the runs are shorter."""

import re
from dataclasses import dataclass, replace

import pytest

import script_readers as readers
from rig import PROGRAM, load_result, value
from stand_in import LINKS, Pair, device_flags, start

MEBIBYTES = 1e9 / 8 / 2**20


@dataclass
class Script:
    name: str
    both: str
    read: object = readers.last_but_one
    client: str = ""
    server: str = ""
    metric: str = "bits_per_second"


WRITE_8M = "ib_write_bw -s 8388608 -F -x 0 --report_gbits"
NGC_JSON = "--out_json --out_json_file=JSON"
SCRIPTS = [
    Script("superbench-loopback", f"{WRITE_8M} --iters=5", readers.five_fields),
    Script("superbench-all-sizes", "ib_read_bw -a -F --iters=5 -x 0 --report_gbits", readers.five_fields),
    Script("superbench-latency", "ib_write_lat -F -n 5 -s 8388608 --report_gbits", readers.by_the_letters_bw),
    Script(
        "azure",
        "ib_write_bw_nongdr -s 1048576 -D 0.1 -x 0 -F --report_gbits --perform_warm_up -q 2",
        readers.first_line_with(1048576),
    ),
    Script("aks-latency", "ib_read_lat"),
    Script("aks", "ib_read_bw -a -F --report_gbits -q 1", client="-n 5"),
    Script(
        "ngc",
        "ib_write_bw -s 65536 -D 0.1 -F --report_gbit -b -q 4",
        readers.json_line("BW_average"),
        NGC_JSON,
        "--output=bandwidth",
    ),
    Script(
        "ngc-latency", "ib_send_lat -s 2 -D 0.1 -F", readers.json_line("t_avg"), NGC_JSON, "--output=latency"
    ),
    Script("network-operator", "ib_write_bw -R -a --report_gbits -n 5"),
    Script("nccl-latency", "ib_write_lat"),
    Script(
        "oci",
        "ib_write_bw -F -q 2 -x 3 --report_gbits",
        readers.peak_by_its_spacing,
        metric="peak_bits_per_second",
    ),
    Script("oci-latency", "ib_write_lat -F -x 3 -s 8 -n 10000", readers.mean_after_one_space),
    Script("oke", "ib_write_bw -F -x 3 --report_gbits -R -T 41 -q 4 -n 20"),
    Script("gke", "ib_send_bw -F -n 5 -q 2 -s 8388608 --mr_per_qp --bind_source_ip=SELF"),
    Script(
        "lnst",
        "ib_send_bw --output bandwidth --rdma_cm --size 65536 --duration 0.1",
        readers.one_line,
        "--source_ip SELF --mtu 1024 --perform_warm_up",
    ),
    Script("fsdp", "ib_read_bw -i 1 -F -R -n 20"),
    Script("fsdp-mlx4", "ib_send_bw -i 1 -F -x 0 -n 20"),
    Script("avocado", "ib_write_bw -i 1 -R -f 0.05 -D 0.2"),
    Script(
        "sichek", "ib_write_bw -s 65536 -D 0.1 -x 0 -F --report_gbits -q 2 --rdma_cm", readers.line_of_size
    ),
]
GPU_SCRIPTS = [
    Script(
        "superbench",
        "ib_write_bw -F -n 5 -s 8388608 --use_cuda=0 --report_gbits -b",
        readers.by_the_letters_bw,
    ),
    Script("azure", f"{WRITE_8M} -n 5 --perform_warm_up --use_cuda=0", readers.first_line_with(8388608)),
    Script(
        "ngc",
        "ib_read_bw -s 65536 -D 0.1 -F --use_cuda=0 --use_cuda_dmabuf --post_list=8 --report_gbit -b -q 4",
        readers.json_line("BW_average"),
        NGC_JSON,
        "--output=bandwidth",
    ),
    Script("nccl", "ib_write_bw -a", client="--use_cuda=0 --use_cuda_dmabuf -n 5"),
    Script(
        "cvs",
        "ib_write_bw --use_rocm=0 --use_rocm_dmabuf -x 3 --report_gbits -b -F -D 0.1 -s 65536 -q 8",
        readers.gpu_log,
    ),
    Script("sichek", "ib_write_bw -s 65536 -D 0.1 -F --report_gbits -q 2 --use_cuda", readers.line_of_size),
]


def named(scripts, *names):
    return pytest.mark.parametrize(
        "script",
        [script for script in scripts if not names or script.name in names],
        ids=lambda one: one.name,
    )


def run_script(rig, script):
    """What the script reads, in Gb/s or microseconds, and the last point of the result file."""
    folder, json_file, port = rig.path("-results"), rig.path(".perftest"), rig.free_port()
    renamed = rig.path("-bin")
    renamed.mkdir()
    (renamed / "ib_write_bw_nongdr").symlink_to(LINKS / "ib_write_bw")
    device = " ".join(device_flags(rig))

    def run(machine, more):
        command = f"{script.both} {more} -p {port} {device}".replace("SELF", machine.address)
        command = command.replace("JSON", str(json_file))
        if rig.kind != "sim":
            command = command.replace("-x 3", "-x 1" if rig.is_pair else "-x 0")
        words = ["bash", "-c", f"PATH={renamed}:$PATH; exec {command} 2>&1"]
        return start(rig, machine, words, {"RDMABENCH_RESULTS": folder})

    server = run(rig.far, script.server)
    server.wait_for_text("This is rdmabench")
    client = Pair(run(rig.near, f"{script.client} {rig.far.address}"), server).finish().client
    figure = script.read(json_file.read_text() if "JSON" in script.client else client.stdout)
    if script.read in (readers.five_fields, readers.by_the_letters_bw, readers.one_line) or script.server:
        read = readers.one_line if script.server else script.read
        assert read(server.stdout) == pytest.approx(figure, abs=0.0051)
    (path,) = folder.iterdir()
    point = load_result(path)["points"][-1]
    assert point["payload_check"] == "passed"
    is_in_mebibytes = point["benchmark"] == "bandwidth" and "--report_gbit" not in script.both
    return figure / MEBIBYTES if is_in_mebibytes else figure, point


def check_against_the_result(script, figure, point):
    if point["benchmark"] == "bandwidth":
        flows = point["flows"] if len(point["flows"]) > 1 else [point]
        assert figure == pytest.approx(sum(value(flow, script.metric) for flow in flows) / 1e9, abs=0.0051)
    elif "-D" in script.both:
        (run,) = point["repetitions"]
        assert figure == pytest.approx(1e6 * run["seconds"] / run["operations"] / 2, abs=0.0051)
    else:
        assert value(point, "latency_min_ns") - 6 <= 1000 * figure <= value(point, "latency_mean_ns") + 6


def check_against_the_link(script, figure, point):
    """It has 10 Gb/s each way, and 2 us."""
    if point["benchmark"] == "bandwidth":
        assert figure == pytest.approx(20 if " -b" in script.both else 10, rel=0.005)
    else:
        delays = 2 if point["params"]["op"] == "read" else 1
        assert figure == pytest.approx(2 * delays + point["params"]["size"] * 8 / 10e3, abs=0.02)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@named(SCRIPTS)
def test_a_script_reads_the_links_own_figure(rig, script):
    figure, point = run_script(rig, script)
    check_against_the_result(script, figure, point)
    check_against_the_link(script, figure, point)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@named(GPU_SCRIPTS)
def test_a_script_for_gpus_reads_it_too(rig, script):
    figure, point = run_script(rig, script)
    check_against_the_link(script, figure, point)
    assert point["placement"][0]["gpu"]["memory"] == "sim-gpu:0"


@pytest.mark.on("mlx5", any_one=True)
@named(GPU_SCRIPTS[1:])
def test_on_a_connectx_it_has_the_vendors_memory(rig, script):
    rig.near.environment |= {"LD_LIBRARY_PATH": PROGRAM.with_name("gpus"), "STAND_IN_PEER_MEMORY": 1}
    figure, point = run_script(rig, script)
    check_against_the_result(script, figure, point)
    gpu, words = point["placement"][0]["gpu"], script.both + script.client
    assert gpu["memory"].startswith(re.search("cuda|rocm", words)[0])
    assert gpu["registration"] == ("dma-buf" if "dmabuf" in words else "peer-memory")


@pytest.mark.on("mlx5", any_one=True)
def test_the_script_that_asks_for_dc_gets_it(rig):
    rig.near.environment["LD_LIBRARY_PATH"] = PROGRAM.with_name("gpus")
    (ngc,) = (script for script in GPU_SCRIPTS if script.name == "ngc")
    script = replace(ngc, both=f"{ngc.both} -c DC")
    figure, point = run_script(rig, script)
    check_against_the_result(script, figure, point)
    assert (point["params"]["transport"], point["params"]["memory"]) == ("dc", "cuda:0")


@pytest.mark.on("rxe-pair")
@pytest.mark.core()
@named(SCRIPTS)
def test_a_script_reads_what_was_measured_between_two_hosts(rig, script):
    check_against_the_result(script, *run_script(rig, script))


@pytest.mark.on("rxe-pair", "siw-pair")
@pytest.mark.core("rxe-pair", "siw-pair")
@named(SCRIPTS, "lnst", "nccl-latency")
def test_a_few_do_so_in_every_run_of_the_tests(rig, script):
    check_against_the_result(script, *run_script(rig, script))


@pytest.mark.on("sim")
def test_the_help_answers_the_probes(rig):
    job = start(rig, rig.near, ["ib_write_bw", "--help"])
    assert job.wait() == 0
    (line,) = (line for line in job.stdout.splitlines() if "--connection=" in line)
    assert re.split("[<>]", line)[1].split("/") == ["RC", "XRC", "UC", "DC", "SRD"]
    assert sum("use_rocm_dmabuf" in line for line in job.stdout.splitlines()) == 1
