"""The stand-in beside Debian's perftest, on one simulated NIC and on the emulated card."""

import re

import pytest

from launchers import run_perftest
from rig import PROGRAM, load_result
from stand_in import LINKS, Pair, call, rows, serve

# Slow enough that the link is the limit, even between two processes.
SLOW_LINK = {"link_gbps": 2, "latency_ns": 5000}
FLAG_SETS = [
    "ib_write_bw",
    "ib_write_bw -n 1000 --report_gbits",
    "ib_write_bw -n 500 -q 4",
    "ib_write_bw -n 100 -s 1M",
    "ib_write_bw -n 1000 -b",
    "ib_write_bw -n 1000 -b --report-both --report_gbits",
    "ib_write_bw -n 1000 -l 8",
    "ib_write_bw -n 1000 -t 16",
    "ib_write_bw -n 10000 -s 8K -Q 16",
    "ib_write_bw -n 1000 -c UC",
    "ib_write_bw -n 1000 -m 1024 -x 0",
    "ib_write_bw -n 1000 -N -S 2",
    "ib_write_bw -n 500 -q 2 --mr_per_qp --perform_warm_up",
    "ib_write_bw -n 1000 --output=bandwidth",
    "ib_write_bw -n 1000 --output=message_rate",
    "ib_write_bw -n 1000 --disable_pcie_relaxed --use_old_post_send",
    "ib_write_bw -n 1000 -R -T 41",
    "ib_write_bw -D 4",
    "ib_write_bw -D 2 -q 2 --cpu_util --report_gbits",
    "ib_write_bw -D 2 -O --report-per-port",
    "ib_write_bw -a -n 20",
    "ib_read_bw",
    "ib_read_bw -n 500 -q 2 -o 4 --report_gbits",
    "ib_read_bw -b -u 18",
    "ib_read_bw -e",
    "ib_read_bw -R",
    "ib_send_bw",
    "ib_send_bw -r 256 --recv_post_list=4 --report_gbits",
    "ib_send_bw -n 500 -q 2 --use-srq",
    "ib_send_bw -c UC",
    "ib_send_bw -c UD -s 4096 -n 15000",
    "ib_send_bw -b",
    "ib_atomic_bw",
    "ib_atomic_bw -A CMP_AND_SWAP --report_gbits",
    "ib_write_lat -s 64K -n 200",
    "ib_write_lat -s 64K -n 200 --output=latency",
    "ib_write_lat -H -n 10",
    "ib_read_lat -s 1M -n 100",
    "ib_read_lat -s 1M -D 2",
    "ib_send_lat -s 256K -n 200",
    "ib_send_lat -c UD -a -n 20",
    "ib_atomic_lat",
]
# perftest's own start takes seconds, so CI takes one set for each part of the layout.
USUAL = [FLAG_SETS[index] for index in (2, 5, 6, 10, 13, 16, 19, 22, 27, 33, 36, 38, 40)]


def blanked(line):
    """Without what differs from run to run. A figure becomes F, with any spaces beyond its seven columns."""
    if re.match(r" \d", line):
        line = re.sub(r"(\d+\.\d\d) *", lambda found: "F" + found[0][max(7, len(found[1])) :], line)
        return re.sub(r"F\d{4}", "F6", re.sub(r"^( \d+ +)\d+ +", r"\1N ", line))
    for pattern, blank in (
        (r"(LID|QPN|PSN|RKey|VAddr|SRQn) \w+", r"\1 X"),
        (r"^ GID: (\d\d+:){15}\d\d+$", " GID"),
        (r"^(\d+), [\d.]+$", r"\1, F"),
        (r"^\d+\.\d{6}$", "F6"),
        # The ends meet over TCP with -R too.
        ("method : rdma_cm", "method : Ethernet"),
    ):
        line = re.sub(pattern, blank, line)
    return line


def layout(text):
    lines = [blanked(line) for line in text.splitlines() if "This is rdmabench" not in line]
    # perftest prints a rule too many when it does not know the device.
    while lines[:1] == ["-" * 87] and (len(lines) == 1 or not re.match(" {20}|Post List", lines[1])):
        lines.pop(0)
    return lines


def imported(rig, command, job):
    log, path = rig.path(".log"), rig.path(".json")
    log.write_text(f"$ {command} server\n{job.stdout}")
    done = rig.command("import", log, "-o", path)
    assert done.wait() == 0, str(done)
    return [
        (point["name"], point["params"], sorted(point["metrics"])) for point in load_result(path)["points"]
    ]


def both(rig, flags, environment=None):
    program, *rest = flags.split()
    before = [PROGRAM, "with-sim", rig.profile(**SLOW_LINK, ports=2)[4:], "--"] if rig.kind == "sim" else []
    theirs = Pair(*run_perftest(rig, *before, program, *rest))
    words = " ".join(map(str, [*before, LINKS / program, *rest]))
    server, address = serve(rig, words)
    return Pair(call(rig, words, *address, environment=environment), server).finish(), theirs


def compare_text(rig, flags, ours, theirs):
    assert layout(ours.client.stdout) == layout(theirs.client.stdout)
    assert layout(ours.server.stdout) == layout(theirs.server.stdout)
    if "-D" not in flags:
        assert [row[:2] for row in rows(ours.client.stdout)] == [
            row[:2] for row in rows(theirs.client.stdout)
        ]
    assert imported(rig, flags, ours.client) == imported(rig, flags, theirs.client)


def compare_text_and_points(rig, flags):
    folder, log, baseline = rig.path("-results"), rig.path(".log"), rig.path(".json")
    ours, theirs = both(rig, flags, {"RDMABENCH_RESULTS": folder})
    compare_text(rig, flags, ours, theirs)
    log.write_text(theirs.client.stdout)
    assert rig.command("import", log, "-o", baseline).wait() == 0
    (kept,) = folder.iterdir()
    for own, other in zip(load_result(kept)["points"], load_result(baseline)["points"], strict=True):
        assert own["name"] == other["name"]
        assert other["params"].items() <= own["params"].items()


def average(flags, job):
    if "--output" in flags:
        return float(job.stdout.split()[-1])
    row = rows(job.stdout)[0 if "--report-both" in flags else -1]
    return row[3 if "_bw" in flags else 5 if len(row) == 9 else 2]


def pytest_generate_tests(metafunc):
    if "flags" in metafunc.fixturenames:
        metafunc.parametrize("flags", FLAG_SETS if metafunc.config.getoption("--beside-perftest") else USUAL)


@pytest.mark.on("sim")
def test_the_output_has_perftests_layout_and_is_imported_alike(rig, flags, request):
    ours, theirs = both(rig, flags)
    compare_text(rig, flags, ours, theirs)
    if request.config.getoption("--beside-perftest"):
        own, other = average(flags, ours.client), average(flags, theirs.client)
        print(f"\n{flags:64}{own:12g}{other:12g}{own / other:8.3f}")


@pytest.mark.on("mlx5-ib", "mlx5-roce", any_one=True)
@pytest.mark.parametrize(
    "words",
    ["ib_send_bw -n 20 -q 2 --mr_per_qp", "ib_send_lat -n 20", "ib_write_lat -n 20", "ib_read_bw -n 20"],
)
def test_on_a_connectx_it_has_perftests_defaults(rig, words):
    compare_text(rig, words, *both(rig, words))


@pytest.mark.on("mlx5-ib", "mlx5-roce", any_one=True)
@pytest.mark.parametrize(
    "words",
    [
        "ib_send_bw -c DC -n 20 -q 2",
        "ib_write_lat -c DC -n 20",
        "ib_write_bw -c XRC -n 20 -q 2 -b",
        "ib_read_lat -c XRC -n 20",
    ],
)
def test_on_dc_and_xrc_it_has_perftests_defaults_and_its_points_pair_with_perftests_logs(rig, words):
    compare_text_and_points(rig, words)


@pytest.mark.on("efa", any_one=True)
@pytest.mark.parametrize("words", ["ib_send_bw -n 20", "ib_send_lat -n 20", "ib_read_bw -n 20 -q 2"])
def test_on_srd_it_has_perftests_settings_and_its_points_pair_with_perftests_logs(rig, words):
    # Debian's perftest chooses no GID by itself.
    compare_text_and_points(rig, f"{words} -c SRD -x 0")
