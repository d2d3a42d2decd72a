"""Bad input, output files, and the programs that read them."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest

from rig import BENCHMARKS, BRIEFLY, PROGRAM, load_result

pytestmark = pytest.mark.on("sim")
ONE_POINT = ["latency", "--op", "read", "-c", "rc", "-s", "8", "-d", "sim"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run", "name a benchmark"),
        ("run speed -d sim", "choose one of .*bandwidth.*smoke"),
        ("run regresion -d sim", "the nearest is 'regression'"),
        ("run nonesuch.json -d sim", "cannot read 'nonesuch.json'"),
        ("run quick -d sim -s 8..2", "^rdmabench: --size"),
        ("run quick -d sim --shuffle=maybe", "on or off"),
        ("run quick -d sim --verify --no-verify", "not both"),
        ("run quick -d sim --resume", "name it with -o"),
        ("run quick -d sim --resume -o nonesuch.json", "no run in 'nonesuch.json'"),
        ("list suites nonesuch", "choose one of isolation, paper"),
        ("list axes quick", "leave out 'quick'"),
        ("run latency -d nonesuch", "nonesuch|no RDMA device"),
        ("run latency -d sim -i 3", "choose from: sim0 port 1"),
        ("run latency -d sim:nonesuch", "nonesuch"),
        ("run latency -d sim -s 8..2", "--size"),
        ("run latency -d sim -s 1..", "--size"),
        ("run latency -d sim -s -1", "--size"),
        ("run latency -d sim --op erase", "use write, read"),
        ("run latency -d sim -Q =nothing", "names no other axis"),
        ("run latency -d sim --batch 2", "not an axis of 'latency'"),
        ("run latency -d sim -n 0", "--iterations"),
        ("run latency -d sim -n 5 -D 1", "not both"),
        ("run latency -d sim -D soon", "--duration"),
        ("run latency -d sim --repetitions 0", "from 1 to"),
        ("run latency -d sim -o 16", "--read-depth 16"),
        ("run latency -d sim -o /proc/nonesuch/r.json", "--output"),
        ("run latency -d sim --benchmark_out=/proc/nonesuch/r.json", "--benchmark_out"),
        ("run latency -d sim --benchmark_filter=(", "not a regular expression"),
        ("run latency -d sim --benchmark_filter=zebra", "no point matches"),
        ("run latency -d sim --benchmark_min_time=1", "--duration"),
        ("run latency -d sim --frobnicate", "--help"),
        ("run latency -d sim --sizs 8", r"no flag --sizs \(the nearest is --size\)"),
        ("run latency -d sim -s", "-s needs a value"),
        ("recover a.journal b.journal", "'b.journal' is one word too many"),
        ("run latency -d sim --peer 127.0.0.1:99999", "99999"),
        ("run latency -d sim --peer 127.0.0.1:{port} --timeout 300ms", "serve"),
        ("run latency -d sim --registry 127.0.0.1:{port} --timeout 300ms", "memcached|registry"),
        ("serve -d sim --token-file secret", "cannot read 'secret'"),
        ("serve -d sim --name b", "HRD_REGISTRY_IP"),
        ("with-sim ibv_devinfo", "after '--'"),
        ("with-sim -- nonesuch", "PATH"),
        ("recover nonesuch.json.journal", "nonesuch"),
        ("list everything", "benchmarks, axes"),
        ("measure", "--help"),
    ],
)
def test_bad_input_names_the_cause_and_measures_nothing(rig, words, message):
    before = set(rig.folder.glob("**/*.json"))
    job = rig.command(*words.format(port=rig.free_port()).split())
    assert job.wait() == 2, str(job)
    assert re.search(message, job.stderr), str(job)
    assert job.stdout == ""
    assert set(rig.folder.glob("**/*.json")) == before


def test_a_bad_profile_names_the_key(rig):
    assert "latency_nz" in rig.run("latency", device=rig.profile(latency_nz=5), status=2).text
    assert "loss" in rig.run("latency", device=rig.profile(loss=2), status=2).text


def test_the_simulated_nic_is_never_chosen_silently(rig):
    has_device = rig.command("list", "devices").wait() == 0
    job = rig.command("run", *ONE_POINT[:-2], *BRIEFLY, "-o", rig.path(".json"))
    assert job.wait() == (0 if has_device else 2)
    assert "SIMULATED" not in job.stdout
    assert has_device or "use -d sim" in job.stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-c ud --op send -s 1M", "must fit the MTU"),
        ("--cpu-node 99", "NUMA node 99"),
        ("--memory-node 99", "NUMA node 99"),
        ("--cpus 999", "CPU 999"),
        ("--op write --working-set 1000G", "do not fit"),
    ],
)
def test_when_no_point_can_run_the_status_is_two(rig, flags, reason):
    run = rig.run(
        f"bandwidth -c rc --op read -s 8 {flags}".replace("-c rc --op read -s 8 -c", "-c"), status=2
    )
    assert reason in run.points[-1]["reason"]
    assert reason in run.job.stdout


def test_point_names_hold_what_was_asked_for(rig):
    words = ["postlist", "--op", "write", "-c", "rc", "-l", "16", "-t", "256", "-I", "max", "-b", "-q", "1"]
    job = rig.command("run", *words, "-Q", "=postlist", "--benchmark_list_tests")
    assert job.wait() == 0
    key = "postlist/op:write/transport:rc/size:32/postlist:16"
    assert job.stdout == f"{key}/bidirectional:on/depth:256/inline:max/signal_every:16\n"


def test_an_old_result_is_kept_and_a_label_stays_text(rig):
    path = rig.path(".json")
    labels = ["first", 'se"cond\\ <b>\n$(x)', "third"]
    for label in labels:
        assert rig.command("run", *ONE_POINT, *BRIEFLY, "-o", path, "--label", label).wait() == 0
    kept = [path.with_name(path.name + suffix) for suffix in (".1", ".2", "")]
    assert [load_result(file)["label"] for file in kept] == labels


def test_defaults_are_five_repetitions_and_a_timestamped_name(rig):
    job = rig.command("run", *ONE_POINT, "-n", "20")
    assert job.wait() == 0
    (point,) = load_result(rig.folder / re.search(r"results/latency-\d{8}-\S+json", job.stderr)[0])["points"]
    assert len(point["repetitions"]) == 5
    median = point["metrics"]["latency_p50_ns"]
    assert median["low"] <= median["value"] <= median["high"]


def test_a_seed_repeats_a_shuffle(rig):
    def order(*flags):
        job = rig.command("run", "latency", "--benchmark_list_tests=true", *flags)
        assert job.wait() == 0
        return job.stdout.split()

    assert order("--shuffle", "--seed", "1") == order("--shuffle", "--seed", "1") != order()
    assert sorted(order("--shuffle")) == sorted(order())


def test_list_shows_benchmarks_axes_and_devices(rig):
    job = rig.command("list", "-d", "sim:connectx-roce")
    assert job.wait() == 0
    for text in [*BENCHMARKS, "--signal-every", "sim0 port 1", "<- default", "e810"]:
        assert text in job.stdout


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(rig):
    ours, theirs = pty.openpty()
    words = [PROGRAM, "run", *ONE_POINT, "-D", "100ms", "-o", rig.path(".json")]
    subprocess.run(
        words, stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"}, check=True, timeout=60
    )
    assert b"left" in os.read(ours, 65536)
    assert b"\r" not in subprocess.run(words, capture_output=True, check=True, timeout=60).stderr


def test_google_benchmarks_compare_reads_the_output(rig):
    outputs = [rig.path(".google.json"), rig.path(".google.json")]
    for output in outputs:
        flags = ["--benchmark_filter=op:(read|send)/transport:rc", "--benchmark_repetitions=3"]
        flags += ["--benchmark_format=json", f"--benchmark_out={output}"]
        run = rig.run("latency -s 8", *flags, length=["-n", "50"])
        assert len(run.points) == 2
        assert json.loads(run.job.stdout)["benchmarks"] == json.loads(output.read_text())["benchmarks"]
    compare = [sys.executable, "/usr/share/benchmark/compare.py", "--no-color", "benchmarks", *outputs]
    report = subprocess.run(compare, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "latency/op:send/transport:rc/size:8_pvalue" in report


def test_plot_draws_every_benchmark_from_real_results(rig):
    sweeps = ["-s 8,4K", "-s 8,4K", "-l 1,8 -Q =postlist", "--batch 1,4", "-s 8,64", "-Q 1,8", "-s 64"]
    length = ["-n", "200", "--repetitions", "2"]
    paths = [
        rig.run(f"{name} {sweep}", length=length).path for name, sweep in zip(BENCHMARKS, sweeps, strict=True)
    ]
    job = rig.command("plot", *paths, "-o", "figures", "--format", "svg")
    assert job.wait() == 0, str(job)
    drawn = {path.stem for path in (rig.folder / "figures").iterdir()}
    expected = {*BENCHMARKS, "inline-rate", "inline-latency", "latency-cdf"}
    assert expected - {"inline"} <= drawn
    nodes = {point["axes"]["memory_node"] for point in load_result(paths[-1])["points"]}
    assert ("numa-loopback-heat-map" in drawn) == (len(nodes) > 1)
