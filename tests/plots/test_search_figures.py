"""The figures and the report of a search for anomalies."""

from pathlib import Path

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off
from rdmabench_plots.errors import PlotError
from rdmabench_plots.search.reading import search_of
from rdmabench_plots.table_formats import latex_text
from report_pages import HOSTILE, make_report, parse
from synthetic_results import rate_point, result, unmeasured

SHARES = {1: 1.0, 2: 0.98, 4: 0.3, 8: 0.5, 16: None}


def name(qps):
    return f"mix/qps:{qps}"


def point(qps, share):
    if share is None:
        return unmeasured("mix", {"qps": qps}, "failed")
    # The slow one ran twice as many operations, so its doorbells did not rise.
    operations, pauses = (2000, 50) if qps == 4 else (1000, 0)
    counters = {"port_counters": {}, "hw_counters": {"doorbells": operations, "rx_pause": pauses}}
    return rate_point(
        "mix",
        {"qps": qps},
        share * 1e6,
        repetitions=[{"operations": operations, "seconds": 1, "metrics": {}}],
        counters=[{"rank": 0, "host": "alpha", "device": "nic_0", "port": 1} | counters],
    )


def anomaly(**changes):
    inside, outside = ({"point": name(qps), "value": qps, "rate_share": SHARES[qps]} for qps in (4, 2))
    return {
        "conditions": {"op": "read", "min_qps": 4, "max_size": 4096},
        "rate_share": 0.3,
        "points": [name(4)],
        "symptoms": ["slow", "pauses"],
        "summary": "READs are slow.",
        "confirmed": True,
        "healthy_points": [name(2)],
        "shows": "rdmabench run mix --qps 4",
        "avoids": "rdmabench run mix --qps 2",
        "edges": [{"condition": "min_qps", "inside": inside, "outside": outside}],
    } | changes


def search(*anomalies, verdict="found"):
    remarks = {4: {"symptoms": ["slow", "pauses"]}, 8: {"ruled_out": "cpu"}, 16: {"symptoms": ["failure"]}}
    found = {
        **dict.fromkeys(("budget_seconds", "most_points", "seconds", "seed", "coverage"), 1),
        **{"verdict": verdict, "summary": ["It measured 5 points."], "slow_share": 0.75},
        **{"counts": {}, "ruled_out": {}},
        "judged": [
            {"point": name(qps), "rate_share": share, "stage": "explore"} | remarks.get(qps, {})
            for qps, share in SHARES.items()
        ],
    }
    document = result([point(*each) for each in SHARES.items()], anomalies=list(anomalies), search=found)
    document["hosts"][0]["devices"][0]["firmware"] = "28.39.1002"
    return document


def test_the_overview_has_every_workload_by_its_kind(draw):
    figures = draw(a=search(anomaly(), anomaly(edges=[], confirmed=False, points=[name(16)])))
    assert list(figures) == ["search", "search-anomaly-1"]
    (axes,) = figures["search"].axes
    assert {line.get_label(): line.get_xydata().tolist() for line in axes.lines[:4]} == {
        "healthy": [[1, 1], [2, 0.98]],
        "slow, but ruled out": [[4, 0.5]],
        "with a symptom": [[3, 0.3]],
        "failed": [[5, 0]],
    }
    assert [(text.get_text(), text.xy) for text in axes.texts] == [("1", (3, 0.3)), ("2", (5, 0))]


def test_an_edge_is_a_bar_on_each_side(draw):
    (axes,) = draw(a=search(anomaly()))["search-anomaly-1"].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["QPs 4", "QPs 2"]
    assert [bar.get_width() for bar in axes.patches] == [0.3, 0.98]
    assert [text.get_text() for text in axes.texts] == ["30%, pauses", "98%"]


@pytest.mark.parametrize("style", [(), ("--style", "paper", "--width", "one")])
def test_nothing_overlaps(draw, style):
    for figure in draw(*style, a=search(anomaly())).values():
        assert_nothing_overlaps_or_is_cut_off(figure)


def test_a_choice_draws_the_points_like_any_others(draw):
    assert list(draw("--x", "qps", a=search(anomaly()))) == ["mix-ops-per-second-by-qps"]


def test_the_report_has_what_a_vendor_needs(tmp_path):
    page = parse(make_report(tmp_path, a=search(anomaly())))
    assert [one.attributes["id"] for one in page.all("section")] == [
        "hardware",
        "search",
        "workloads",
        "set-up",
        "failed",
    ]
    assert "1 anomaly found." in page.all("header")[0].text
    assert page.all(style="devices")[0].rows[0]["Firmware"] == "28.39.1002"
    (find,) = page.all(style="anomaly")
    assert "Symptoms: slow, pauses. Conditions: READ, QPs ≥ 4, size ≤ 4 KiB." in find.text
    assert [code.text[-7:] for code in find.all("code")] == ["--qps 4", "--qps 2"]
    assert [list(row.values())[1:] for row in find.all(style="counters")[0].rows] == [["rx_pause", "25", "0"]]
    assert (len(find.all("figure")), len(page.all("figure"))) == (1, 2)
    assert [row["Point"] for row in page.part("workloads").rows] == [name(qps) for qps in (16, 4, 8, 2, 1)]


@pytest.mark.parametrize(
    ("verdict", "lead"), [("none", "No anomaly found."), ("cannot_tell", "Cannot tell whether there is")]
)
def test_a_search_without_finds_says_how_far_it_went(tmp_path, verdict, lead):
    page = parse(make_report(tmp_path, a=search(verdict=verdict)))
    assert lead in page.all("header")[0].text
    assert ("No anomaly" in page.text) == (verdict == "none")
    assert "It measured 5 points." in page.part("search").text
    assert len(page.all("figure")) == 1


def test_text_stays_text(tmp_path, sheets):
    hostile = anomaly(summary=HOSTILE, cause=HOSTILE, shows=HOSTILE, avoids=None, confirmed=False)
    (find,) = parse(make_report(tmp_path, a=search(hostile))).all(style="anomaly")
    assert (find.text.count(HOSTILE), len(find.all("img"))) == (3, 1)
    assert "Not confirmed." in find.text

    document = search(anomaly())
    document["search"]["judged"][0]["point"] = r"\input{x} 90% read"
    latex = latex_text(sheets(a=document)["search"].table(), "search")
    assert (r"\input{" in latex, r"90\% read" in latex) == (False, True)


def test_a_damaged_search_is_an_error_that_names_the_file():
    with pytest.raises(PlotError, match=r"result\.json is damaged"):
        search_of(Path("result.json"), search(anomaly(edges=[{}])), "", [])
