"""Where results go: files before anything that is printed, standard output, pipes, and nothing secret."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from machines import DEADLINE, ROOT, wait_until
from rig import PROGRAM, VALIDATOR

SAMPLE = ROOT / "tests/formats/result-1.json"
LOG = ROOT / "tests/inputs/gpu0.log"
RUN = ["run", "latency", "--op", "read", "-c", "rc", "-s", "8", "-d", "sim", "-n", "20", "--repetitions", "2"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_here():
    return sorted(path.name for path in Path().iterdir())


def rdmabench(*words, before=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*before, PROGRAM, *words], text=True, timeout=DEADLINE, check=False, **options)


@pytest.mark.parametrize(
    ("words", "files"),
    [
        (["compare", SAMPLE, SAMPLE, "--junit", "a", "--json", "b", "--markdown", "c"], "a b c"),
        ([*RUN, "-o", "a", "--benchmark_out=b", "--benchmark_format=json"], "a b"),
        ([*RUN, "-o", "a"], "a"),
        (["run", "fleet", "-d", "sim", "--ranks", "2", "-n", "5", "-s", "64", "-o", "a"], "a"),
        (["characterize", "-d", "sim", "--budget", "2s", "-o", "a"], "a"),
        (["search", "-d", "sim", "--points", "2", "-o", "a"], "a"),
        (["import", LOG, "-o", "a"], "a"),
        (["doctor", "-d", "sim", "-o", "a"], "a"),
        (["report", SAMPLE, "-o", "a"], "a"),
        (["plot", SAMPLE, "-o", "."], "*.csv *.png"),
    ],
    ids=lambda given: given[0] if isinstance(given, list) else given,
)
def test_files_are_written_though_nothing_reads_what_is_printed(words, files):
    status = rdmabench(*words).returncode
    written = sorted(path for pattern in files.split() for path in Path().glob(pattern))
    assert len(written) >= len(files.split())
    for path in written:
        path.unlink()
    reader, writer = os.pipe()
    os.close(reader)
    assert rdmabench(*words, stdout=writer, stderr=writer).returncode == status
    os.close(writer)
    assert all(path.stat().st_size > 0 for path in written)


def test_a_comparison_that_cannot_be_made_leaves_no_older_verdict():
    files = ["--junit", "a", "--json", "b", "--markdown", "c"]
    rdmabench("compare", SAMPLE, SAMPLE, *files)
    assert rdmabench("compare", SAMPLE, "missing.json", *files).returncode == 2
    assert files_here() == ["a.1", "b.1", "c.1"]
    Path("a").write_text("notes")
    rdmabench("compare", SAMPLE, "missing.json", *files)
    assert Path("a").read_text() == "notes"


@pytest.mark.parametrize(
    ("words", "start"),
    [
        ([*RUN, "-o", "-"], "{"),
        (["characterize", "-d", "sim", "--budget", "1s", "-o", "-"], "{"),
        (["search", "-d", "sim", "--points", "2", "-o", "-"], "{"),
        (["import", LOG, "-o", "-"], "{"),
        (["doctor", "-d", "sim", "-o", "-"], "{"),
        (["compare", SAMPLE, SAMPLE, "--json", "-"], "{"),
        (["export", SAMPLE, "-o", "-"], "file,"),
        (["report", SAMPLE, "-o", "-"], "<!"),
    ],
    ids=lambda given: given[0] if isinstance(given, list) else "",
)
def test_a_dash_is_standard_output_which_then_has_nothing_else(words, start):
    done = rdmabench(*words)
    assert done.stdout.startswith(start), done.stderr
    if start == "{" and json.loads(done.stdout)["format"] == "rdmabench-result":
        VALIDATOR.validate(json.loads(done.stdout))
    assert files_here() == []


def test_figures_cannot_go_to_standard_output():
    done = rdmabench("plot", SAMPLE, "-o", "-")
    assert (done.returncode, files_here()) == (2, [])
    assert "name a folder" in done.stderr


@pytest.mark.parametrize(
    "words", [RUN, ["import", LOG], ["export", SAMPLE], ["report", SAMPLE]], ids=lambda words: words[0]
)
def test_a_pipe_is_written_when_it_has_a_reader_and_never_outlasts_a_signal(words):
    os.mkfifo("pipe")
    with subprocess.Popen([PROGRAM, *words, "-o", "pipe"]) as writer:
        assert len(Path("pipe").read_text()) > 300
        assert writer.wait(DEADLINE) == 0
    with subprocess.Popen([PROGRAM, *words, "-o", "pipe"], stderr=subprocess.PIPE, text=True) as writer:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{writer.pid}/wchan").read_text(), "its wait", 9)
        writer.send_signal(signal.SIGTERM)
        assert writer.wait(DEADLINE) != 0
        assert "nothing reads it" not in writer.stderr.read()


def test_a_pipe_that_nothing_reads_is_refused_before_the_run():
    os.mkfifo("pipe")
    done = rdmabench(*RUN, "-o", "pipe")
    assert (done.returncode, done.stdout) == (2, "")
    assert "nothing reads it" in done.stderr


def test_a_low_descriptor_limit_is_named():
    said = [rdmabench(*RUN, "-o", "a", before=["prlimit", f"--nofile={n}"]).stderr for n in range(4, 14)]
    assert not any(
        wrong in text for text in said for wrong in ("free some space", "permissions", "cannot talk")
    )
    assert any("Too many open files; raise the limit with 'ulimit -n'" in text for text in said)


@pytest.mark.parametrize("words", [RUN, ["characterize", "-d", "sim"]], ids=lambda words: words[0])
def test_a_folder_that_cannot_be_written_is_named(words):
    Path().chmod(0o555)
    without_privileges = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = rdmabench(*words, before=without_privileges)
    Path().chmod(0o755)
    assert done.returncode == 2
    assert "Permission denied" in done.stderr


@pytest.mark.parametrize("command", ["plot", "report", "export"])
def test_a_result_that_is_too_large_or_not_utf8_is_refused_unread(command):
    with Path("large.json").open("w") as file:
        file.truncate((2 << 30) + 1)
    Path("wide.json").write_text(SAMPLE.read_text(), encoding="utf-16")
    Path("marked.json").write_text(SAMPLE.read_text(), encoding="utf-8-sig")
    for name, cause in (("large.json", "2 GiB"), ("wide.json", "not UTF-8"), ("/dev/zero", "not UTF-8")):
        done = rdmabench(command, name, "-o", "out")
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert rdmabench(command, "marked.json", "-o", "out").returncode == 0


@pytest.mark.parametrize("flag", [["--ssh-command", "{}"], ["--ssh-command={}"]])
def test_a_password_in_the_ssh_command_is_recorded_nowhere(flag):
    Path("ssh").write_text('#!/bin/bash\nfor last; do :; done; exec bash -c "$last"\n')
    Path("ssh").chmod(0o755)
    flag = [word.format("./ssh -p hunter2") for word in flag]
    done = rdmabench(*RUN, "--peer", "127.0.0.1", "--ssh", *flag, "-o", "new.json")
    assert done.returncode == 0, done.stderr
    assert "hunter2" not in Path("new.json").read_text()

    stored = json.loads(Path("new.json").read_text())
    stored["hosts"][0]["command_line"] += flag
    stored["suite"]["command"] += flag
    Path("old.json").write_text(json.dumps(stored))
    for line in (
        "report old.json -o -",
        "compare old.json old.json --json -",
        "export old.json --format google-benchmark",
    ):
        done = rdmabench(*shlex.split(line))
        assert done.stdout, done.stderr
        assert "hunter2" not in done.stdout + done.stderr, line
