"""The command as a user meets it."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from rdmabench_plots.cli import main
from synthetic_results import ROOT, measured, rate_point, result, unmeasured, write

GOOD = result([rate_point("postlist", {"postlist": 1}, 1e6)])


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "good.json", GOOD)


def test_the_module_writes_each_format_whatever_the_users_matplotlibrc_says(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    arguments = ["good.json", "-o", "new/figures", "--format", "png,pdf,svg"]
    run = subprocess.run(
        [sys.executable, "-m", "rdmabench_plots", *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT / "plots")},
        capture_output=True,
        text=True,
        check=True,
    )
    starts = {path: (tmp_path / path).read_bytes()[:4] for path in run.stdout.splitlines()}
    assert starts == {
        "new/figures/postlist.png": b"\x89PNG",
        "new/figures/postlist.pdf": b"%PDF",
        "new/figures/postlist.svg": b"<?xm",
        "new/figures/postlist.csv": b"labe",
    }


def test_png_is_the_default_and_omissions_go_to_stderr(tmp_path, capsys):
    write(tmp_path / "a.json", result([*GOOD["points"], unmeasured("latency", {"size": 8}, "failed")]))
    assert main(["a.json", "-o", "out"]) == 0
    assert capsys.readouterr() == (
        "out/postlist.png\nout/postlist.csv\n",
        "rdmabench plot: note: latency points left out: 1 failed.\n",
    )


def test_labels_stay_text_and_file_names_stay_in_the_folder(tmp_path, capsys):
    label = r"_a $\nonsense{$ <b>"
    points = [measured("../$x$", {"mode": mode}, {"x": {"value": 1}}) for mode in ("$\\bad$", "\x01")]
    write(tmp_path / "a.json", result(points, label=label))
    write(tmp_path / "b.json", result(points))
    assert main(["a.json", "b.json", "-o", "out", "--format", "svg"]) == 0
    assert capsys.readouterr().out == "out/x-x.svg\nout/x-x.csv\n"
    svg = (tmp_path / "out/x-x.svg").read_text()
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert r"<!-- _a $\nonsense{$ &lt;b&gt; -->" in svg


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (None, "No such file", "rdmabench run"),
        (json.dumps(GOOD)[:200], "truncated", "copy it again"),
        ("", "truncated", "copy it again"),
        ('{"benchmarks": []}', "not an rdmabench result", "rdmabench run"),
        ("[]", "not an rdmabench result", "rdmabench run"),
        (json.dumps(GOOD | {"format_version": 2}), "newer", "Update rdmabench"),
        (json.dumps(GOOD | {"points": [{"name": "x"}]}), "'benchmark' is missing", "result.schema.json"),
        (json.dumps(GOOD | {"points": 3}), "no list of points", "rdmabench run"),
        (json.dumps(result([])), "there are no points", "measure again"),
        (json.dumps(result([unmeasured("latency", {"size": 8})])), "1 skipped", "measure again"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_its_cause_and_a_remedy(tmp_path, capsys, content, cause, remedy):
    if content is not None:
        (tmp_path / "bad.json").write_text(content)
    assert main(["bad.json", "-o", "out"]) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in ("bad.json", cause, remedy))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("folder", ["good.json", "good.json/figures"])
def test_an_unwritable_folder_is_refused(capsys, folder):
    assert main(["good.json", "-o", folder]) == 2
    assert "Give -o a folder that you can write to" in capsys.readouterr().err


def test_an_unknown_format_is_refused(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["good.json", "-o", "out", "--format", "png,gif"])
    assert stop.value.code == 2
    assert "no format 'gif'. Choose from png, pdf, svg" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("sys.version_info = (3, 6, 8)", "is Python 3.6, and figures need 3.9 or later"),
        ("import matplotlib; matplotlib.__version__ = '3.3.4'", "has matplotlib 3.3.4, and figures need 3.4"),
        ("sys.modules['matplotlib'] = None", "has no matplotlib"),
    ],
)
def test_an_interpreter_that_will_not_do_gets_one_line(tmp_path, change, cause):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\n{change}\n")
    run = subprocess.run(
        [sys.executable, "-m", "rdmabench_plots", "good.json", "-o", "out"],
        env=os.environ | {"PYTHONPATH": f"{ROOT / 'plots'}:{tmp_path}"},
        capture_output=True,
        text=True,
    )
    (line,) = run.stderr.splitlines()
    assert run.returncode == 2 and cause in line and "RDMABENCH_PYTHON" in line
