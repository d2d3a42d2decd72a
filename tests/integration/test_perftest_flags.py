"""Command lines that people bring from perftest."""

import pytest

pytestmark = pytest.mark.on("sim")


def test_its_flags_mean_what_ours_do(rig):
    theirs = "--connection=RC --post_list 4 --cq-mod=8 --inline_size=64 --tx-depth 32"
    theirs += " --qp=2 --outs 4 -FN --report_gbits"
    ours = "-c rc -l 4 -Q 8 -I 64 -t 32 -q 2 --read-depth 4"
    points = [rig.run(f"bandwidth --op write -s 32 {flags}").point for flags in (theirs, ours)]
    assert points[0]["name"] == points[1]["name"]
    assert points[0]["params"] == points[1]["params"]


def test_its_flags_may_be_shortened_and_run_together(rig):
    theirs = "--connection RC --report_gbit --data_validation --tx-dep 32 -Fbq2"
    points = [
        rig.run(f"bandwidth --op write -s 32 {flags}").point for flags in (theirs, "-c rc -t 32 -b -q 2")
    ]
    assert points[0]["params"] == points[1]["params"]


def test_all_sizes_are_its_23(rig):
    run = rig.run("bandwidth --op write -c rc -aF --ib-dev=sim --iters=5 --benchmark_list_tests", length=[])
    assert [int(name.rpartition(":")[2]) for name in run.job.stdout.split()] == [2**n for n in range(1, 24)]


def test_a_label_is_left_alone(rig):
    assert rig.run("latency --op read -c rc -s 8 --label=-aF").result["label"] == "-aF"


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--run_infinitely", "run stream"),
        ("-p 18515", "--peer B:"),
        ("--use_cuda=0", "--memory cuda:N"),
        ("--use_neuron=0", "host memory"),
        ("--output=bandwidth", "export"),
        ("127.0.0.1", "--peer 127.0.0.1"),
        ("-zR", "-R connects"),
        ("--numa_node=0", "--cpu-node"),
        ("--pin_cores=1", "--cpus"),
        ("--use_data_direct", "wherever they work"),
        ("--run_inf", "run stream"),
    ],
)
def test_one_that_we_lack_says_what_to_use(rig, flag, advice):
    assert advice in rig.run(f"bandwidth {flag}", status=2).job.stderr
