"""The stand-in for perftest on DC, XRC and SRD."""

import pytest

from rig import PROGRAM, load_result
from stand_in import both_say, call, errors, rows, run_and_keep, run_pair

on_sim = pytest.mark.on("sim")
CONNECTX = {"transports": ["rc", "dc", "xrc"]}


@pytest.fixture
def efa(rig):
    """The flag that names an EFA, simulated or emulated."""
    return "-d sim:efa" if rig.kind == "sim" else "-d efa_0"


def kept_point(rig, words, **options):
    pair, result = run_and_keep(rig, words, **options)
    assert {point["payload_check"] for point in result["points"]} == {"passed"}
    return pair, result["points"][-1]


def refusal(rig, words):
    job = call(rig, words, "-p", rig.free_port())
    assert job.wait() == 1
    return errors(job)[-1]


@on_sim
@pytest.mark.parametrize("transport", ["DC", "XRC"])
@pytest.mark.parametrize(
    ("words", "qps_shown", "params"),
    [
        ("ib_write_bw -q 2 -b --use-srq", 4, {"qps": 2, "srq": False}),
        ("ib_write_bw -q 3 --write_with_imm --reversed", 3, {"op": "write-imm", "srq": True}),
        ("ib_send_bw -q 24 -s 64", 24, {"srq": True, "rx_depth": 24}),
        ("ib_send_bw -q 2 --mr_per_qp", 2, {"srq": False}),
        ("ib_send_lat -e", 2, {"qps": 1}),
        ("ib_read_bw -o 4 --use_cuda=0", 1, {"read_depth": 4, "memory": "sim-gpu:0"}),
        ("ib_atomic_lat", 2, {"qps": 1}),
    ],
)
def test_dc_and_xrc_have_perftests_settings(rig, transport, words, qps_shown, params):
    pair, point = kept_point(rig, f"{words} -n 20 -c {transport}", **CONNECTX)
    assert params.items() <= point["params"].items()
    assert "srq" not in point["axes"]
    for job in (pair.client, pair.server):
        assert f"Connection type : {transport}\t\tUsing SRQ      : ON" in job.stdout
        assert f"Number of qps   : {qps_shown}\t" in job.stdout
        assert job.stdout.count("local address") == job.stdout.count("remote address") == qps_shown
    assert addresses(pair.client, "local") == addresses(pair.server, "remote")


def addresses(job, side):
    return [line.partition("address:")[2] for line in job.stdout.splitlines() if f"{side} address" in line]


@pytest.mark.on("sim", "efa")
@pytest.mark.core("efa")
@pytest.mark.parametrize(
    ("words", "size", "warning"),
    [
        ("ib_send_bw", 8928, "limited to 8928 B here, so that size is used"),
        ("ib_send_lat -a", 8192, "so the sizes end there"),
        ("ib_read_bw -q 2 -Q 4", 65536, "-Q (--cq-mod) has no effect on SRD"),
    ],
)
def test_an_efa_needs_no_flags(rig, efa, words, size, warning):
    pair, point = kept_point(rig, f"{words} -n 5", device=efa)
    assert (point["params"]["transport"], rows(pair.client.stdout)[-1][0]) == ("srd", size)
    assert warning in pair.client.stderr
    for job in (pair.client, pair.server):
        assert "Connection type : SRD" in job.stdout
        assert "has no RC, so SRD is used" in job.stderr


@pytest.mark.on("sim", "efa")
@pytest.mark.core("efa")
def test_a_write_latency_on_an_efa_has_an_immediate(rig, efa):
    if rig.kind == "efa" and not rig.is_newest:
        both_say(run_pair(rig, "ib_write_lat", 1), "for WRITE rdma-core 46")
        return
    pair, point = kept_point(rig, "ib_write_lat -n 5", on_client="-c SRD --write_with_imm", device=efa)
    assert point["name"] == "latency/op:write-imm/transport:srd/size:2"
    assert "RDMA_Write_imm Latency Test" in pair.server.stdout
    assert "so --write_with_imm is turned on" in pair.server.stderr
    assert "so --write_with_imm is turned on" not in pair.client.stderr


@pytest.mark.on("sim", "efa")
@pytest.mark.parametrize("words", ["ib_read_bw -b", "ib_send_lat"])
def test_srd_reaches_a_gpu(rig, efa, words):
    if rig.kind == "efa":
        rig.near.environment["LD_LIBRARY_PATH"] = PROGRAM.with_name("gpus")
    _, point = kept_point(rig, f"{words} -n 5 --use_cuda=0 --use_cuda_dmabuf", device=efa)
    assert point["params"]["memory"] == ("sim-gpu:0" if rig.kind == "sim" else "cuda:0")


@on_sim
def test_an_efas_write_latency_needs_no_flag_for_a_gpu(rig, efa):
    assert kept_point(rig, "ib_write_lat -n 5 --use_cuda", device=efa)[1]["params"]["op"] == "write-imm"


@on_sim
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ib_write_bw -c RC", "has no RC QPs; leave out -c at both ends, or give -c SRD"),
        ("ib_send_bw -s 64K", "--size is above the 8928"),
        ("ib_send_bw --use-srq", "has no SRQ; leave out --use-srq"),
    ],
)
def test_what_was_asked_of_an_efa_is_not_changed(rig, efa, words, cause):
    both_say(run_pair(rig, words, 1, device=efa), cause)


@on_sim
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ib_atomic_bw -d sim:efa", "has no RC, so SRD is used, but SRD has no atomics; name a device"),
        ("ib_write_bw -d sim:efa -R", "so SRD is used, but rdma_cm connects only RC and UD; leave out -R"),
    ],
)
def test_what_srd_lacks_is_refused_before_any_client_comes(rig, words, cause):
    assert cause in refusal(rig, words)


@on_sim
def test_a_log_of_the_stand_in_pairs_with_a_point_of_run(rig):
    log, baseline = rig.path(".log"), rig.path(".json")
    log.write_text(run_pair(rig, "ib_send_lat -c DC -n 20", **CONNECTX).client.stdout)
    assert rig.command("import", log, "-o", baseline).wait() == 0
    own = rig.run("latency --op send -c dc -s 2", device=rig.profile(**CONNECTX))
    assert [point["name"] for point in load_result(baseline)["points"]] == [own.point["name"]]
