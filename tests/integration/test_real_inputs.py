"""perftest logs and host files as clusters and their people leave them. tests/inputs/ has made-up ones."""

import re

import pytest

from machines import ROOT
from rig import load_result, value

pytestmark = pytest.mark.on("sim")

INPUTS = ROOT / "tests/inputs"
WRITE = "bandwidth/op:write/transport:rc/size:65536"
HEADER = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"


def text_of(name):
    return (INPUTS / name).read_text()


def row(gigabits):
    return f" 65536      5000      0.00      {gigabits:.2f}      {gigabits * 1e3 / 8 / 65536:.6f}\n"


def imported(rig, *texts, flags=()):
    logs = [rig.path(".log") for _ in texts]
    for log, text in zip(logs, texts, strict=True):
        log.write_text(text)
    job = rig.command("import", *logs, *flags, "-o", path := rig.path(".json"))
    assert job.wait() == 0, str(job)
    return path, job.stderr


def figures(rig, *texts, **options):
    path, said = imported(rig, *texts, **options)
    points = load_result(path)["points"]
    return {point["name"]: round(value(point, "bits_per_second") / 1e9, 2) for point in points}, said


@pytest.mark.parametrize(
    "flag", ["--report_gbit", "--report_g", "--report_gbits", "'--report_gbit'", "\\\n  --report_gb"]
)
def test_a_shortened_flag_gives_its_unit(rig, flag):
    assert figures(rig, text_of("shortened_flag.log").replace("--report_gbit", flag))[0] == {WRITE: 195.25}


@pytest.mark.parametrize(
    "arguments",
    [
        "<server> --report_gbits",
        "-d $(ibdev2netdev | head -1) --report_gbits peer",
        "2>/dev/null --report_gbits peer",
        "-F\n--report_gbits peer",
        "\u2013report_gbits peer",
    ],
)
def test_a_flag_counts_wherever_it_stands(rig, arguments):
    assert figures(rig, f"$ ib_write_bw --output=bandwidth {arguments}\n195.250000\n")[0] == {WRITE: 195.25}


@pytest.mark.parametrize("flags", ["$FLAGS", "$SERVER_OPTS", "..."])
def test_a_command_that_is_not_all_there_proves_no_unit(rig, flags):
    text = text_of("shortened_flag.log").replace("--report_gbit", flags)
    (log := rig.path(".log")).write_text(text)
    job = rig.command("import", log, "-o", rig.path(".json"))
    assert job.wait() == 2
    assert "--unit" in job.stderr
    assert list(figures(rig, text, flags=["--unit", "Gb/s", "--size", "64K"])[0].values()) == [195.25]


def test_rows_of_runs_that_overlap_get_only_what_the_runs_share(rig):
    path, said = imported(rig, text_of("two_nics_at_once.log"))
    result = load_result(path)
    assert "overlap" in said
    assert [point["params"]["op"] for point in result["points"]] == ["write", "write"]
    assert not re.search("mlx5_[01]", path.read_text())

    found, said = figures(rig, text_of("write_and_read_at_once.log"))
    assert "overlap" in said
    assert found == {"bandwidth/transport:rc/size:65536": 180, "bandwidth/transport:rc/size:65536/run:2": 120}


def banner(op, number):
    start = text_of("two_nics_at_once.log").split(HEADER)[0]
    return (
        start.replace("Write", op).replace("mlx5_0", f"mlx5_{number}").replace("0x1111", f"0x{number}777")
        + HEADER
    )


def ended(gigabits):
    return row(gigabits) + "-" * 80 + "\n"


WRITES, READS, MORE_READS = banner("Write", 0), banner("Read", 1), banner("Read", 2)
ERROR = " Completion with error at client\n"
OVERLAPPING = {
    "echoed commands": f"+ ib_write_bw a\n{WRITES}+ ib_read_bw a\n{READS}{ended(98)}{ended(390)}",
    "staggered": WRITES + READS + ended(98) + MORE_READS + ended(390) + ended(200),
    "one fails": WRITES + READS + ERROR + MORE_READS + ended(98) + ended(390),
    "no banners": f"ib_write_bw -d mlx5_0 a &\nib_read_bw -d mlx5_1 a &\n{HEADER}{row(98)}{HEADER}{row(390)}",
}


@pytest.mark.parametrize("kind", OVERLAPPING)
def test_however_runs_overlap_no_row_gets_an_operation_or_a_device_that_is_not_proved(rig, kind):
    result = load_result(imported(rig, OVERLAPPING[kind])[0])
    assert len(result["points"]) == OVERLAPPING[kind].count(" 65536 ")
    assert not any("op" in point["params"] for point in result["points"])
    assert not any("device" in source for source in result["imported"]["rows"])


def test_a_run_that_hung_casts_doubt_on_the_next_row_only(rig):
    found, _ = figures(rig, WRITES + READS + ended(98) + MORE_READS + ended(390))
    assert found == {"bandwidth/transport:rc/size:65536": 98, WRITE.replace("write", "read"): 390}


def test_the_width_of_a_row_tells_a_latency_from_a_bandwidth(rig):
    latency = READS.replace("BW Test", "Latency Test").replace(
        HEADER, " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n"
    )
    result = load_result(imported(rig, f"{WRITES}{latency} 2 1000 2.39 5.63 2.50 2.51\n{ended(390)}")[0])
    assert {source["point"]: source["device"] for source in result["imported"]["rows"]} == {
        WRITE: "mlx5_0",
        "latency/op:read/transport:rc/size:2": "mlx5_1",
    }


@pytest.mark.parametrize(
    ("note", "name"),
    [
        ("ib_read_bw gave no errors but is slower:", "bandwidth/size:65536"),
        ("And atomics:", "bandwidth/size:65536"),
        ("With UC:", "bandwidth/op:write/size:65536"),
        ("The same on mlx5_1:", f"{WRITE}/run:2"),
    ],
)
def test_a_note_about_another_set_up_ends_what_a_command_proves(rig, note, name):
    path, _ = imported(rig, f"$ ib_write_bw -d mlx5_0 a\n{HEADER}{row(96)}\n{note}\n{HEADER}{row(72)}")
    first, second = load_result(path)["imported"]["rows"]
    assert (first["point"], first["device"], second["point"]) == (WRITE, "mlx5_0", name)
    assert ("device" in second) == ("UC" in note)


def test_runs_that_follow_each_other_do_not_overlap(rig):
    first = text_of("header_without_second_hash.txt")
    second = first.replace("mlx5_0", "mlx5_1").replace("0x1111", "0x2222").replace("96.00", "96.01")
    found, said = figures(rig, first + second)
    assert found == {f"{WRITE}/device:mlx5_0": 96, f"{WRITE}/device:mlx5_1": 96.01}
    assert "overlap" not in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (text_of("two_tests_named_in_a_sentence.md"), {"write": 96, "send": 91}),
        (text_of("test_named_in_each_row.md"), {"write": 96, "read": 72}),
        (f"## RDMA Write\n{HEADER}{row(96)}\n## RDMA Read\n{HEADER}{row(72)}", {"write": 96, "read": 72}),
    ],
    ids=["label rows", "in each row", "headings"],
)
def test_a_table_in_notes_gets_the_operation_that_its_labels_give(rig, text, expected):
    found, _ = figures(rig, text)
    assert found == {f"bandwidth/op:{op}/size:65536": rate for op, rate in expected.items()}


@pytest.mark.parametrize(
    "sentence",
    [
        "We ran ib_send_bw and ib_write_bw.",
        "Unlike ib_send_bw, this one is fast.",
        "See `ib_read_bw` for the rest.",
        "Unlike ib_read_bw -a, the write test is fast:",
    ],
)
def test_a_sentence_about_a_program_proves_no_operation(rig, sentence):
    found, said = figures(rig, f"{sentence}\n\n{HEADER}{row(96)}")
    assert found == {"bandwidth/size:65536": 96}
    assert "--op" in said


def test_gpus_are_told_apart_in_any_order(rig):
    logs = [text_of("gpu0.log"), text_of("gpu1.log")]
    assert figures(rig, *logs)[0] == {f"{WRITE}/gpu:0/memory:cuda": 226, f"{WRITE}/gpu:1/memory:cuda": 139}
    assert rig.command("compare", imported(rig, *logs)[0], imported(rig, *logs[::-1])[0]).wait() == 0


def test_a_gpu_has_the_number_that_its_host_knows_it_by(rig):
    logs = [f"$ CUDA_VISIBLE_DEVICES={n} ib_write_bw --use_cuda=0 a\n{HEADER}{row(100 + n)}" for n in (2, 5)]
    assert figures(rig, *logs)[0] == {f"{WRITE}/gpu:{n}/memory:cuda": 100 + n for n in (2, 5)}


def test_the_intervals_of_an_endless_run_are_the_repetitions_of_one_point(rig):
    paths = [imported(rig, text_of(f"endless_{when}.log"))[0] for when in ("before", "after")]
    for path, intervals in zip(paths, (4, 3), strict=True):
        (point,) = load_result(path)["points"]
        assert (point["name"], len(point["repetitions"])) == (WRITE, intervals)
        assert value(point, "bits_per_second") == pytest.approx(96e9, rel=1e-3)
    assert rig.command("compare", *paths).wait() == 0


PLAIN = text_of("header_without_second_hash.txt").replace(" iterations", " #iterations")
CHANGED = {
    "wrapped header": text_of("wrapped_header.txt"),
    "no second hash": text_of("header_without_second_hash.txt"),
    "no hashes": PLAIN.replace("#", ""),
    "escaped": PLAIN.replace("#", "\\#").replace("[", "\\[").replace("_", "\\_"),
    "bold": PLAIN.replace("96.00", "**96.00**"),
    "html": PLAIN.replace("96.00", "<b>96.00</b>").replace("96.10", "_96.10_"),
    "a stray zero": PLAIN.replace("Ethernet", "Ether\0net"),
    "capitals": PLAIN.replace("#bytes", "Bytes").replace("#iterations", "Iterations"),
    "code": PLAIN.replace("96.00", "`96.00`"),
    "wrapped row": PLAIN.replace("0.183105", "\n0.183105"),
    "quoted and wrapped": re.sub("(?m)^", "> ", text_of("wrapped_header.txt")),
}


@pytest.mark.parametrize("change", CHANGED)
def test_what_mail_or_markdown_has_changed_reads_the_same(rig, change):
    assert figures(rig, CHANGED[change])[0] == {WRITE: 96}


HOST_FILES = {
    "open mpi": text_of("hosts_slots.txt"),
    "pbs": text_of("hosts_repeated.txt"),
    "mpich": text_of("hosts_counts.txt"),
    "spaced": "127.0.0.2 slots = 8  # first\n\n127.0.0.3\tslots=8\n",
    "lsf": "127.0.0.2 8 127.0.0.3 8\n",
    "grid engine": "127.0.0.2 8 all.q@first UNDEFINED\n127.0.0.3 8 all.q@second UNDEFINED\n",
    "torque": "127.0.0.2 np=8 gpus=4 ib bigmem\n127.0.0.3 np=8 ib\n",
    "plain queues": "127.0.0.2 8 long UNDEFINED\n127.0.0.3 8 all.q 0,0:0,1\n",
    "mvapich": "127.0.0.2:8:mlx5_0\n127.0.0.3:8:mlx5_0\n",
    "windows": "\ufeff127.0.0.2:8\r\n127.0.0.3:8\r\n",
}


def test_the_host_files_of_launchers_name_their_hosts(rig):
    for address in ("127.0.0.2", "127.0.0.3"):
        rig.command("serve", "-d", "sim", "--listen", address).wait_for_text("serving on")
    for kind, text in HOST_FILES.items():
        (path := rig.path(".hosts")).write_text(text)
        job = rig.command("run", "fleet", "-d", "sim", "--dry-run", "--hosts", path)
        assert job.wait() == 0, f"{kind}: {job}"
        assert "3 nodes in 3 rounds" in job.stdout, kind
