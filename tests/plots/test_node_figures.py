"""The heat maps and the report of one host's check."""

from pathlib import Path

import pytest

from figure_contents import cell_texts
from rdmabench_plots.errors import PlotError
from rdmabench_plots.node.reading import check_of
from report_pages import HOSTILE, batching, make_report, parse


def path(port, store, value, verdict="good", role="own"):
    return {
        "device": "nic",
        "port": port,
        "from": store,
        "to": store,
        "quantity": "host" if store.startswith("numa") else "gpu",
        "role": role,
        "distance": "numa-node",
        "verdict": verdict,
        "readings": 1,
        "value": value,
        "failure": None if value else "no answer",
    }


def check(part="GPU cuda:1", **found):
    paths = [
        *(path(port, "numa:0", 400e9) for port in (1, 2)),
        path(1, "cuda:0", 390e9),
        path(2, "cuda:1", 120e9, "slow"),
        path(1, "cuda:1", None, "failing", "matrix"),
        path(2, "cuda:0", 150e9, "unjudged", "matrix"),
    ]
    lists = ("shortfalls", "bad_paths", "faults", "differences", "notes", "not_tested", "parts")
    node = {
        "verdict": "bad",
        "host": "h",
        "matrix": True,
        "stores": ["numa:0", "cuda:0", "cuda:1"],
        "paths": paths,
    }
    suspect = {
        "kind": "gpu",
        "part": part,
        "ports": ["nic/2"],
        "rank": 0,
        "host": "h",
        "device": "nic",
        "reason": "",
    }
    return batching({1: 1e6}) | {
        "node": {name: [] for name in lists} | node | found,
        "suspects": [suspect | {"evidence": [{"kind": "slow", "text": "it is slow"}]}] if part else [],
    }


def test_each_cell_has_its_path_and_the_bad_ones_are_marked(draw):
    figures = draw(result=check())
    assert list(figures) == ["node-ports", "node-matrix"]
    axes = figures["node-matrix"].axes[0]
    assert cell_texts(axes) == {
        ("numa:0", "nic port 1"): "400",
        ("numa:0", "nic port 2"): "400",
        ("cuda:0", "nic port 1"): "390",
        ("cuda:0", "nic port 2"): "150?",
        ("cuda:1", "nic port 1"): "failed",
        ("cuda:1", "nic port 2"): "120",
    }
    frames = [patch.get_xy() for patch in axes.patches if patch.get_facecolor()[3] == 0]
    assert sorted((round(x), round(y)) for x, y in frames) == [(2, 0), (2, 1)]
    assert [label.get_text() for label in axes.get_xticklabels() if label.get_weight() == "bold"] == [
        "cuda:1"
    ]
    assert list(draw(result=check(matrix=False))) == ["node-ports"]


def test_damaged_findings_are_an_error_that_names_the_file():
    document = check()
    document["node"]["paths"] = [{"device": "nic"}]
    with pytest.raises(PlotError, match=r"result\.json"):
        check_of(Path("result.json"), document, "", [])


def test_the_report_leads_with_the_suspects_and_keeps_text_as_text(tmp_path):
    page = parse(make_report(tmp_path, result=check(HOSTILE, not_tested=["The wire."])))
    assert [section.attributes["id"] for section in page.all("section")] == [
        "node",
        "hardware",
        "figures",
        "paths",
        "set-up",
    ]
    assert [(row["Part"], row["Evidence"]) for row in page.part("node").rows] == [(HOSTILE, "it is slow")]
    assert "The wire." in page.part("node").text
    assert [row["Verdict"] for row in page.part("paths").rows][:3] == ["slow", "failing", "good"]


def test_a_check_that_cannot_tell_is_not_called_good(tmp_path):
    page = parse(make_report(tmp_path, result=check(None, verdict="inconclusive", notes=["Too few CPUs."])))
    assert "Cannot tell whether h is good. Too few CPUs." in page.all("header")[0].text
    assert "No suspect" not in page.text


def test_one_port_with_one_memory_is_a_bar_and_no_map(draw):
    figures = draw(a=check(paths=[path(1, "numa:0", 400e9) | {"limit": 300e9}]))
    (axes,) = figures.pop("node-ports").axes
    assert not figures and [bar.get_width() for bar in axes.patches] == [400e9]
    assert [text.get_text() for text in axes.texts] == ["400 Gb/s"] and axes.lines[0].get_xdata()[0] == 300e9
