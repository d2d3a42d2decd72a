"""ci/measurements replaces the figures of the sections that it measured, and nothing else."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FILES = PAGE, README, COUNTS = "docs/measurements.md", "README.md", "tests/instruction-counts.md"
NEW = "| A | B |\n|---|---|\n| 1 | 2 |"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "ci")
    return runpy.run_path(str(ROOT / "ci/measurements"))


@pytest.fixture
def tree(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def texts(root):
    return [(root / name).read_text() for name in FILES]


def recorded_counts():
    page, _, others = texts(ROOT)
    rows = [re.search(r"\| Loop .*?\n(?=\n|$)", text, re.S)[0].splitlines() for text in (page, others)]
    return "\n".join(rows[0] + rows[1][2:])


def test_a_section_keeps_its_method_and_the_others_keep_everything(script):
    page = "# Title\n\n## One two\n\nMethod.\n\n| Old |\n|---|\n\nOld note.\n\n## Last\n\nText.\n\n| Kept |\n"
    assert script["with_figures"](page, "one-two", NEW) == (
        f"# Title\n\n## One two\n\nMethod.\n\n{NEW}\n\n## Last\n\nText.\n\n| Kept |\n"
    )
    assert script["with_figures"](page, "last", NEW) == page.replace("| Kept |", NEW)


def test_every_section_of_the_page_has_figures_and_a_function_that_measures_them(script):
    _, *sections = re.split(r"(?m)^(?=## )", texts(ROOT)[0])
    assert sorted(map(script["anchor_of"], sections)) == sorted(script["SECTIONS"])
    assert all("\n|---" in section for section in sections)


def test_the_readme_has_the_recorded_counts(script, tree):
    script["regenerate"](tree, {"cost-per-operation": recorded_counts})
    assert texts(tree) == texts(ROOT)


def test_a_new_count_reaches_the_page_and_the_readme(script, tree):
    row = "| RC WRITE, 16 / 16 | 1 (1) | - | 2 (2) | 3 (3) |"
    counts = re.sub(r"\| RC WRITE, 16 / 16 \|.*", row, recorded_counts())
    script["regenerate"](tree, {"cost-per-operation": lambda: counts})
    page, readme, others = texts(tree)
    assert row in page
    assert "\n| 16 / 16 | 3 | 1 | 2 |\n" in readme
    assert others == texts(ROOT)[2]


def test_a_tool_that_fails_leaves_every_file_as_it_was(script, tree):
    run = sys.modules["measured_sections"].run
    with pytest.raises(script["MeasurementError"], match="false exited with 1"):
        script["regenerate"](tree, {"history": lambda: NEW, "search": lambda: run("false")})
    assert texts(tree) == texts(ROOT)


def test_a_missing_heading_leaves_every_file_as_it_was(script, tree):
    with pytest.raises(script["MeasurementError"], match="one heading for 'absent'"):
        script["regenerate"](tree, {"history": lambda: NEW, "absent": lambda: NEW})
    assert texts(tree) == texts(ROOT)
