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


def test_a_command_that_is_not_all_there_proves_no_unit(rig):
    text = text_of("shortened_flag.log").replace("--report_gbit", "$FLAGS")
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
