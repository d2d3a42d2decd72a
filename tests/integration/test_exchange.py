"""import and export as a user runs them, with the real perftest and the real promtool."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from launchers import run_perftest
from machines import DEADLINE, ROOT, unpacked_program
from rig import PROGRAM, VALIDATOR, load_result, value

SAMPLE = ROOT / "tests/formats/result-1.json"
SWEEP = """\
me@host:~$ ib_read_bw -a peer
                    RDMA_Read BW Test
 Dual-port       : OFF\t\tDevice         : nic0
 Number of qps   : 1\t\tTransport type : IB
 Connection type : RC\t\tUsing SRQ      : OFF
 TX depth        : 128
 Mtu             : 2048[B]
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
 1024       5000             0.00               1000.00\t\t   1.024000
 2048       5000             0.00               2000.00\t\t   1.024000
"""
PING_PONG = """\
                    Send Latency Test
 Connection type : UD\t\tUsing SRQ      : OFF
 #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]
 2       1000          1.01           9.09         2.42
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rdmabench(*words, status=0, **options):
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=DEADLINE, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def files_here():
    return sorted(path.name for path in Path().iterdir())


def imported(name, text, *flags):
    rdmabench("import", "-", "-o", name, *flags, input=text)
    return load_result(Path(name))


def perftest(rig, *words, on_client=()):
    """What the client and the server print, on the simulated NIC."""
    client, server = run_perftest(rig, PROGRAM, "with-sim", "--", *words, on_client=on_client)
    return client.stdout, server.stdout


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("ib_write_bw -s 64 -q 2 -l 4 --report_gbits", "bandwidth --op write -s 64 -q 2 -l 4"),
        ("ib_read_bw -s 65536 -t 32", "bandwidth --op read -s 64K -t 32"),
        ("ib_read_lat -s 32", "latency --op read -s 32"),
    ],
)
def test_perftests_own_output_becomes_the_point_that_run_measures(rig, theirs, ours):
    client, server = perftest(rig, *theirs.split(), "-n", "200")
    (point,) = imported("text.json", server + client)["points"]
    measured = rig.run(ours, "-c", "rc").point
    for key in ("name", "axes", "latency_kind"):
        assert point.get(key) == measured.get(key)
    assert point["params"].keys() <= measured["params"].keys()

    row = [float(word) for word in client.splitlines()[-2].split()]
    if "latency_kind" in point:
        assert value(point, "latency_p50_ns") == pytest.approx(row[4] * 1e3)
    else:
        unit = 1e9 if "gbits" in theirs else 8 * 2**20
        assert value(point, "bits_per_second") == pytest.approx(row[3] * unit)
        assert value(point, "ops_per_second") == pytest.approx(row[4] * 1e6)


@pytest.mark.on("sim")
@pytest.mark.parametrize("unit", [[], ["--report_gbits"]])
def test_perftests_json_gives_what_its_text_does(rig, unit):
    path = rig.path(".perftest")
    flags = ["--out_json", f"--out_json_file={path}"]
    text, _ = perftest(rig, "ib_read_bw", "-n", "200", *unit, on_client=flags)
    assert imported("a.json", path.read_text())["points"] == imported("b.json", text)["points"]


def test_a_log_saved_on_windows_gives_the_same_points_and_is_left_alone():
    saved = SWEEP.replace("\n", "\r\n").encode("utf-8-sig")
    Path("log").write_bytes(saved)
    rdmabench("import", "log", "-o", "result.json")
    assert load_result(Path("result.json"))["points"] == imported("plain.json", SWEEP)["points"]
    Path("link").symlink_to("log")
    assert "is an input" in rdmabench("import", "log", "-o", "link", status=2).stderr
    assert Path("log").read_bytes() == saved


def test_the_status_is_0_if_any_row_was_read_and_else_nothing_is_written():
    Path("good").write_text(SWEEP)
    Path("bare").write_text("12.500000\n")
    assert "bare:1: " in rdmabench("import", "bare", "good", "-o", "result.json").stderr
    first = Path("result.json").read_text()
    assert "give --unit" in rdmabench("import", "bare", "-o", "result.json", status=2).stderr
    assert "cannot read" in rdmabench("import", "good", "missing", "-o", "result.json", status=2).stderr
    rdmabench("import", "bare", "--unit", "GB/s", "-o", "result.json", status=2)
    assert files_here() == ["bare", "good", "result.json"]

    rdmabench("import", "bare", "--unit", "Gb/s", "-s", "4K", "--op", "send", "-c", "UC", "-o", "result.json")
    (point,) = load_result(Path("result.json"))["points"]
    assert point["name"] == "bandwidth/op:send/transport:uc/size:4096"
    assert value(point, "bits_per_second") == 12.5e9
    assert Path("result.json.1").read_text() == first


def test_only_an_imported_result_may_leave_things_out():
    result = imported("result.json", SWEEP + PING_PONG)
    del result["imported"]
    missing = " ".join(error.message for error in VALIDATOR.iter_errors(result))
    for key in ("hostname", "kind", "path", "flows", "seconds", "histogram"):
        assert f"'{key}' is a" in missing


def test_imported_results_plot_and_compare():
    imported("before.json", SWEEP + PING_PONG)
    imported("after.json", SWEEP.replace("1000.00\t\t   1.024", " 500.00\t\t   0.512") + PING_PONG)
    rdmabench("plot", "before.json", "after.json", "-o", "figures")
    assert {path.name.split("-")[0].split(".")[0] for path in Path("figures").iterdir()} >= {
        "bandwidth",
        "latency",
    }
    rows = json.loads(rdmabench("compare", "before.json", "after.json", "--format", "json", status=1).stdout)
    regressed = {row["point"] for row in rows["rows"] if row["verdict"] == "regressed"}
    assert regressed == {"bandwidth/op:read/transport:rc/size:1024"}


def test_csv_holds_the_figures_of_every_file():
    label = '=cmd|"a",\nb'
    points = load_result(SAMPLE)["points"] + imported("old.json", SWEEP, "--label", label)["points"]
    rows = list(csv.DictReader(io.StringIO(rdmabench("export", SAMPLE, "old.json").stdout)))
    assert [(row["name"], row["status"]) for row in rows] == [(one["name"], one["status"]) for one in points]
    assert rows[-1]["label"] == "'" + label
    for row, point in zip(rows, points, strict=True):
        for metric, estimate in point.get("metrics", {}).items():
            for column, key in ((metric, "value"), (f"{metric}_low", "low"), (f"{metric}_high", "high")):
                assert (float(row[column]) if row[column] else None) == pytest.approx(
                    (estimate or {}).get(key)
                )

    rows = csv.DictReader(io.StringIO(rdmabench("export", SAMPLE, "old.json", "--per", "repetition").stdout))
    assert [int(row["operations"]) for row in rows if row["status"] == "ok"] == [
        one["operations"] for point in points if point["status"] == "ok" for one in point["repetitions"]
    ]


def test_promtool_accepts_the_gauges_and_a_rewrite_leaves_no_backup():
    promtool = unpacked_program("promtool")
    imported("old.json", SWEEP + PING_PONG, "--label", 'a "b"\\\nc')
    Path("nic.prom").write_text("something else\n")
    for _ in range(2):
        rdmabench("export", SAMPLE, "old.json", "-o", "nic.prom")
    assert files_here() == ["nic.prom", "nic.prom.1", "old.json"]
    text = Path("nic.prom").read_text()
    check = subprocess.run(
        [promtool, "check", "metrics"], input=text, capture_output=True, text=True, timeout=DEADLINE
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    rates = [float(number) for series, number in samples if series.startswith("rdmabench_bytes_per_second{")]
    assert rates[-2:] == [1000 * 2**20, 2000 * 2**20]


def test_google_benchmarks_format_is_chosen_by_the_ending():
    imported("old.json", SWEEP + PING_PONG)
    rdmabench("export", "old.json", "-o", "google.json")
    rows = json.loads(Path("google.json").read_text())["benchmarks"]
    assert [row["real_time"] for row in rows] == pytest.approx([1e3 / 1.024, 1e3 / 1.024, 2420])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name the results"),
        ("result.json --format xml", "use csv"),
        ("result.json --format prometheus --per repetition", "only to CSV"),
        ("result.json --format google-benchmark --per suspect", "only to CSV"),
        ("result.json -o nic.prom --per flow", "always has the flows"),
        ("result.json --per node", "not a result of 'run fleet'"),
        ("result.json --name nic", "only to Prometheus"),
        ("result.json result.json", "twice"),
        ("result.json -o ./result.json", "is an input"),
        ("result.json cut.json -o table.csv", "'cut.json' is truncated"),
    ],
)
def test_export_refuses_and_writes_nothing(words, cause):
    shutil.copy(SAMPLE, "result.json")
    Path("cut.json").write_bytes(SAMPLE.read_bytes()[:900])
    done = rdmabench("export", *words.split(), status=2)
    assert cause in done.stderr
    assert (done.stdout, files_here()) == ("", ["cut.json", "result.json"])
    assert Path("result.json").read_bytes() == SAMPLE.read_bytes()
