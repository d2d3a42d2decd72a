"""What the flags mean in the stand-in for perftest, and the files that it writes."""

import json
import re
import signal
import subprocess

import pytest

from disturbances import changed, lossy
from rig import exactly, load_result, value
from stand_in import LINKS, both_say, call, errors, rows, run_and_keep, run_pair, start_pair

on_sim = pytest.mark.on("sim")
driven = pytest.mark.usefixtures("driven_clock")


@on_sim
@driven
def test_the_peak_is_the_links_rate_where_stalls_lower_the_average(rig):
    pair = run_pair(
        rig, "ib_write_bw -s 16K -n 2000 -t 4 --report_gbits", stall_every=500, stall_ns=5_000_000
    )
    _, _, peak, average, _ = pair.row
    assert peak == pytest.approx(10, abs=0.05)
    assert average < 6.5


@on_sim
@driven
def test_a_last_short_interval_does_not_raise_the_peak(rig):
    _, count, peak, average, _ = run_pair(rig, "ib_write_bw -s 4K -n 130 -q 3 --report_gbits").row
    assert count == 390
    assert average <= peak <= 10


@on_sim
@driven
@pytest.mark.parametrize("flags", ["-N -n 100", "-n 20001", "-D 0.01"])
def test_there_is_no_peak_where_perftest_has_none(rig, flags):
    assert run_pair(rig, f"ib_write_bw -s 4K {flags}").row[2] == 0


@on_sim
@driven
def test_a_duration_has_one_window_between_its_margins(rig):
    pair, result = run_and_keep(rig, "ib_write_bw -D 10 -t 4 -W hw_counters/send_requests", link_gbps=0.1)
    ((repetition,),) = (point["repetitions"] for point in result["points"])
    assert repetition["seconds"] == pytest.approx(6, abs=0.03)
    assert pair.row[1] == repetition["operations"]
    assert f"\thw_counters/send_requests={repetition['operations']}\n" in pair.client.stdout
    assert result["points"][0]["params"]["cools_down"]


@on_sim
@pytest.mark.parametrize(
    ("flags", "params"),
    [
        (
            "ib_write_bw",
            {"depth": 128, "signal_every": 1, "inlined": False, "warmup_ns": 0, "iterations": 5000},
        ),
        ("ib_write_bw -s 64 -n 200 -q 3", {"signal_every": 100, "qps": 3, "iterations": 600}),
        (
            "ib_write_bw -s 64 -n 20 -I 64 -S 3 --tclass 96",
            {"depth": 20, "inlined": True, "sl": 3, "tclass": 96},
        ),
        ("ib_write_bw -n 20 --write_with_imm --cqe_poll 4", {"op": "write-imm", "poll_batch": 4}),
        ("ib_send_bw -n 20 -c UD -m 1024 -q 2 --mr_per_qp", {"size": 1024, "mtu": 1024, "mr_per_qp": True}),
        ("ib_read_bw -n 20 -o 2 --flow_label 7 --no_lock", {"read_depth": 2, "flow_label": 7}),
        ("ib_atomic_lat -n 20 -A CMP_AND_SWAP -e", {"op": "compare-swap", "size": 8, "events": True}),
    ],
)
def test_flags_and_defaults_reach_the_harness(rig, flags, params):
    (point,) = run_and_keep(rig, flags, link_gbps=0)[1]["points"]
    assert params.items() <= point["params"].items()
    assert point["payload_check"] == "passed"


@on_sim
def test_the_ends_may_differ_and_each_has_its_say(rig):
    client, server = "-n 24 -l 4 -s 1K --report_gbits", "-r 64 -m 1024 --output=message_rate"
    pair, result = run_and_keep(rig, "ib_send_bw", on_client=client, on_server=server)
    (point,) = result["points"]
    assert {"iterations": 24, "postlist": 4, "size": 1024, "rx_depth": 64, "mtu": 1024}.items() <= point[
        "params"
    ].items()
    assert float(pair.server.stdout) == pair.row[4]


@on_sim
def test_reversed_the_server_sends_as_its_own_flags_say(rig):
    pair, result = run_and_keep(rig, "ib_write_bw --reversed", on_server="-n 30")
    (point,) = result["points"]
    assert (point["flows"][0]["from"]["rank"], pair.row[1]) == (1, 30)
    assert point["name"].endswith("/reversed:on")
    assert ("TX depth" in pair.server.stdout, "TX depth" in pair.client.stdout) == (True, False)


@on_sim
def test_what_the_ports_overrule_is_said(rig):
    pair = run_pair(rig, "ib_read_bw -n 20 -m 4096 -o 64", mtu=1024, max_rd_atomic=16)
    assert "--mtu is above the 1024" in pair.client.stderr
    assert "--outs is above the 16" in pair.client.stderr
    assert " Mtu             : 1024[B]" in pair.client.stdout
    assert "--mtu 1500 is not a valid RDMA MTU" in run_pair(rig, "ib_read_bw -n 20 -m 1500").client.stderr


@on_sim
@driven
@pytest.mark.parametrize(("flags", "status"), [("-w 9", 0), ("-w 11", 1), ("-y 0.018", 0), ("-y 0.02", 1)])
def test_a_limit_decides_the_status(rig, flags, status):
    pair = run_pair(rig, f"ib_write_bw -n 100 --report_gbits {flags}", status)
    assert ("below the --limit" in pair.client.stderr) == bool(status)


@on_sim
@driven
@pytest.mark.parametrize(
    ("words", "gigabits"),
    [
        ("ib_write_bw --rate_limit=2.5", 2.5),
        ("ib_read_bw --rate_limit=100 --rate_units=M --rate_limit_type=SW", 100 * 2**20 * 8 / 1e9),
        ("ib_send_bw --rate_limit=1000 --rate_units=p", 1000 * 65536 * 8 / 1e9),
    ],
)
def test_a_rate_limit_is_kept(rig, words, gigabits):
    assert run_pair(rig, f"{words} -n 100 --report_gbits").row[3] == pytest.approx(gigabits, abs=0.0051)


@on_sim
def test_a_link_layer_is_checked_and_not_forced(rig):
    run_pair(rig, "ib_write_bw -n 20 --force-link=Ethernet")
    server = call(rig, f"ib_write_bw -d sim --force-link=Ethernet -p {rig.free_port()}")
    assert server.wait() == 1
    assert "--force-link=Ethernet cannot be honoured" in errors(server)[0]


@on_sim
def test_the_json_is_valid_and_has_the_rows_figures(rig):
    path = rig.path(".perftest")
    pair = run_pair(rig, "ib_read_lat -n 50", on_client=f"--out_json --out_json_file={path}")
    written = json.loads(path.read_text())
    assert list(written["results"].values()) == pair.row
    assert {"test": "RDMA_Read_Latency_Test", "Device": "sim0", "TX_depth": 1}.items() <= written[
        "test_info"
    ].items()
    log = rig.path(".json")
    assert rig.command("import", path, "-o", log).wait() == 0
    assert value(load_result(log)["points"][0], "latency_mean_ns") == exactly(1000 * pair.row[5])


@pytest.mark.on("sim", "rxe-pair")
def test_an_endless_run_prints_rows_until_it_is_stopped(rig):
    folder = rig.path("-results")
    pair = start_pair(rig, "ib_write_bw --run_infinitely -D 0.05", environment={"RDMABENCH_RESULTS": folder})
    pair.server.wait_for_text("\n 65536 ", 3)
    pair.client.send(signal.SIGINT)
    pair.finish()
    (result,) = map(load_result, folder.iterdir())
    assert result["complete"]
    counts = [repetition["operations"] for repetition in result["points"][0]["repetitions"]]
    assert counts == [row[1] for row in rows(pair.client.stdout)]
    assert pair.client.stdout.count("#bytes") == 1


@on_sim
@driven
def test_kept_runs_feed_compare_and_pair_with_an_imported_log(rig):
    folder, words = rig.path("-results"), "ib_write_bw -n 200 -q 2 -t 128 -l 4"
    pairs = [
        run_pair(rig, words, environment={"RDMABENCH_RESULTS": folder}, link_gbps=rate) for rate in (10, 5)
    ]
    fast, slow = sorted(
        folder.iterdir(), key=lambda path: -value(load_result(path)["points"][0], "bits_per_second")
    )
    log, baseline = rig.path(".log"), rig.path(".json")
    log.write_text(pairs[0].client.stdout)
    assert rig.command("import", log, "-o", baseline).wait() == 0
    assert rig.command("compare", baseline, fast).wait() == 0
    assert rig.command("compare", baseline, slow).wait() == 1
    assert rig.command("compare", fast, slow).wait() == 1
    assert rig.command("compare", slow, "--limit", "bits_per_second>9G").wait() == 1


@on_sim
@pytest.mark.parametrize("flags", ["-O", "-n 50 -t 256", "-t 16 -Q 4 -b", "-s 64 -I 64 -c UC"])
def test_a_kept_point_is_named_as_its_log_is(rig, flags):
    pair, kept = run_and_keep(rig, f"ib_write_bw -n 200 {flags}", ports=2, link_gbps=0)
    log, path = rig.path(".log"), rig.path(".json")
    log.write_text(pair.client.stdout)
    assert rig.command("import", log, "-o", path).wait() == 0
    assert kept["points"][0]["name"] == load_result(path)["points"][0]["name"]


@on_sim
@driven
@pytest.mark.parametrize(("flags", "interval"), [("-q 16", 16 * 65536), ("-q 256 -s 4K", 256 * 100 * 4096)])
def test_deep_queues_are_emptied_within_the_window(rig, flags, interval):
    """What is in flight takes a third of it. The end is known to a signal interval or two of each QP."""
    _, result = run_and_keep(rig, f"ib_write_bw -D 0.3 {flags}")
    assert 0.3 <= result["points"][0]["repetitions"][0]["seconds"] <= 0.303 + 2 * interval * 8 / 10e9


@on_sim
def test_a_server_for_all_sizes_prints_the_last_that_came(rig):
    pair = run_pair(rig, "ib_write_bw -n 20", on_client="-s 4096", on_server="-a")
    assert rows(pair.server.stdout) == [pair.row]


@on_sim
def test_a_folder_that_cannot_be_written_is_found_before_the_run(rig):
    client = call(rig, "ib_write_bw -d sim 127.0.0.1", environment={"RDMABENCH_RESULTS": "/proc/results"})
    assert client.wait() == 1
    assert "RDMABENCH_RESULTS" in errors(client)[0]


@on_sim
@driven
def test_on_the_simulated_nic_the_gpus_are_the_simulated_servers(rig):
    server = {"socket 0": {"holds": ["port 1", "gpu 0", "gpu 1"]}, "gpu 1": {"rate_share": 0.25}}
    pairs = [
        run_pair(rig, "ib_write_bw -n 50 --report_gbits", on_server=flag, server=server, link_gbps=200)
        for flag in ("--use_cuda=0", "--use_cuda=1")
    ]
    assert pairs[1].row[3] < 0.7 * pairs[0].row[3]
    assert "the GPU is simulated" in pairs[0].client.stderr


@on_sim
def test_ipv6_is_taken_where_it_is_asked_for(rig):
    gids = [
        re.search("GID: (.*)", run_pair(rig, f"ib_write_bw -n 20 {flag}").client.stdout)[1]
        for flag in ("", "--ipv6")
    ]
    assert [":255:255:" in gid for gid in gids] == [True, False]
    client = call(rig, "ib_write_bw -d sim --ipv6-addr 127.0.0.1")
    assert client.wait() == 1
    assert "has no IPv6 address" in errors(client)[0]


@pytest.mark.on("rxe-pair")
@pytest.mark.core()
@pytest.mark.parametrize("way", ["", "-R"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [("-u 16", "RETRY_EXC"), ("-u 31", "nothing completed"), ("-u 16 --retry_count 7", "nothing completed")],
)
def test_the_timeout_and_the_retries_reach_the_qps(rig, way, flags, cause):
    """With 7 retries Soft-RoCE never gives a dead link up."""
    timeout = {"RDMABENCH_TIMEOUT": "8s"}
    pair = start_pair(rig, f"ib_write_bw -d rxe1 -D 100 {flags} {way}", environment=timeout)
    pair.client.wait_for_text("remote address")
    with lossy(rig, "100%", [rig.far]):
        both_say(pair.finish(1), cause)


@pytest.mark.on("rxe-pair")
@pytest.mark.core()
def test_huge_pages_are_for_the_end_that_asks(rig):
    with changed(rig.far, "echo 16 >/proc/sys/vm/nr_hugepages", "echo 0 >/proc/sys/vm/nr_hugepages"):
        _, result = run_and_keep(rig, "ib_write_bw -n 20", on_server="--use_hugepages")
    pages = {place["rank"]: place["page_bytes"] for place in result["points"][0]["placement"]}
    assert pages == {0: 4096, 1: 2 << 20}


@pytest.mark.on("rxe-pair")
@pytest.mark.core()
@pytest.mark.parametrize(
    ("words", "params"),
    [
        ("ib_atomic_bw -n 50 -A CMP_AND_SWAP", {"op": "compare-swap"}),
        ("ib_atomic_lat -n 20 -H", {"op": "fetch-add"}),
        ("ib_write_bw -n 20 -c UC -s 1K", {"transport": "uc"}),
        ("ib_write_bw -n 20 --write_with_imm --reversed", {"op": "write-imm"}),
        ("ib_write_bw -n 20 -l 4 -Q 2 -I 64 -s 64 -b --report-both", {"postlist": 4, "inlined": True}),
        ("ib_read_bw -n 20 --rate_limit=0.05 -o 2", {"loop": "open", "read_depth": 2}),
        ("ib_read_bw -D 0.2 --cpu_util -W hw_counters/sent_pkts --ipv6", {"op": "read"}),
        ("ib_send_bw -n 20 -q 2 --use-srq -e --send_with_imm", {"srq": True, "events": True}),
        ("ib_send_bw -n 20 -q 2 -c UD --mr_per_qp", {"transport": "ud", "size": 4096}),
        ("ib_send_lat -n 20 -c UD", {"transport": "ud"}),
    ],
)
def test_the_other_flags_run_on_kernel_verbs(rig, words, params):
    pair, result = run_and_keep(rig, words)
    (point,) = result["points"]
    assert params.items() <= point["params"].items()
    assert point["payload_check"] == "passed"
    assert rows(pair.client.stdout)[0][0] == point["params"]["size"]


def test_the_links_are_all_eight():
    assert sorted(path.name for path in LINKS.iterdir()) == sorted(
        f"ib_{verb}_{kind}" for verb in ("write", "read", "send", "atomic") for kind in ("bw", "lat")
    )
    version = subprocess.check_output([LINKS / "ib_send_lat", "-V"], text=True, timeout=60)
    assert version.startswith("Version: 6.06 (rdmabench")
