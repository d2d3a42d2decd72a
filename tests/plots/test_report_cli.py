"""The command as a user meets it: bad input, and what happens to files."""

import json
import os
import subprocess
import sys

import pytest

from rdmabench_plots.report.cli import main
from report_pages import batching, parse
from synthetic_results import ROOT, change, comparison, result, write

EMPTY = result([])
READY = comparison([change("postlist/postlist:1", 0.01)])


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.json", EMPTY)


def test_the_module_needs_no_build_and_no_utf8_locale(tmp_path):
    write(tmp_path / "a.json", batching({1: 1e6}, label="größer \ud800\u202e"))
    environment = {"PYTHONPATH": str(ROOT / "plots"), "PATH": "", "LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "rdmabench_plots.report", "a.json"]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    assert run.stdout == "report.html\n"
    assert parse(tmp_path / "report.html").all("h1")[0].text == "größer"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (json.dumps(EMPTY)[:100], "truncated"),
        ('{"benchmarks": []}', "not an rdmabench result"),
        (json.dumps(EMPTY | {"format_version": 2}), "Update rdmabench"),
        (json.dumps(EMPTY | {"findings": [1]}), "damaged"),
        (json.dumps(EMPTY | {"findings": {"x": {"value": "big", "unit": "bytes"}}}), "damaged"),
        (json.dumps(EMPTY | {"summary": {"sections": [{"lines": ["x"]}]}}), "'title' is missing"),
        (json.dumps(EMPTY | {"hosts": [{"hostname": "a", "cpu": 3, "devices": []}]}), "damaged"),
        (json.dumps(READY | {"differences": [{}]}), "'what' is missing"),
        (json.dumps(READY | {"format_version": 2}), "Update rdmabench"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_is_named_and_the_earlier_report_stays(tmp_path, capsys, content, cause):
    (tmp_path / "report.html").write_text("earlier")
    if content is not None:
        (tmp_path / "bad.json").write_text(content)
    assert main(["bad.json"]) == 2
    message = capsys.readouterr().err
    assert "bad.json" in message
    assert cause in message
    assert (tmp_path / "report.html").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.json -o a.json", "one of the inputs"),
        ("a.json -o link.json", "one of the inputs"),
        ("a.json -o .", "is a folder"),
        ("a.json -o a.json/report.html", "a.json is not a folder"),
        ("c.json c.json", "a report shows one"),
        ("a.json c.json --threshold 1%", "--threshold has nothing to act on"),
        ("a.json a.json a.json --allow-change mtu", "more than two results"),
    ],
)
def test_a_mistaken_command_changes_nothing(tmp_path, capsys, arguments, cause):
    (tmp_path / "c.json").write_text(json.dumps(READY))
    (tmp_path / "link.json").symlink_to("a.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(arguments.split()) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_earlier_report_is_replaced_and_any_other_file_is_kept(tmp_path, capsys):
    (tmp_path / "baseline.json").write_text("precious")
    (tmp_path / "baseline.json.1").write_text("older")
    for title in ("first", "second"):
        assert main(["a.json", "--title", title, "-o", "baseline.json"]) == 0
    assert capsys.readouterr().err.count("is kept as baseline.json.2") == 1
    assert [(tmp_path / f"baseline.json.{n}").read_text() for n in (1, 2)] == ["older", "precious"]
    assert len(list(tmp_path.iterdir())) == 4
    assert parse(tmp_path / "baseline.json").all("h1")[0].text == "second"


def test_a_link_is_followed_and_a_missing_folder_is_made(tmp_path):
    (tmp_path / "latest.html").symlink_to("reports/today.html")
    assert main(["a.json", "-o", "latest.html"]) == 0
    assert (tmp_path / "latest.html").is_symlink()
    assert parse(tmp_path / "reports/today.html").all("h1")[0].text == "a"


def test_a_program_that_dies_costs_only_the_verdict(tmp_path, monkeypatch, capsys):
    program = tmp_path / "broken"
    program.write_text("#!/bin/sh\nexit 70\n")
    program.chmod(0o755)
    monkeypatch.setenv("RDMABENCH_PROGRAM", str(program))
    write(tmp_path / "a.json", batching({1: 1e6}))
    assert main(["a.json", "a.json"]) == 0
    assert (
        "No verdict. rdmabench compare failed: it gave no comparison, and status 70"
        in capsys.readouterr().err
    )
    assert parse(tmp_path / "report.html").part("tables")
