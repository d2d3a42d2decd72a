"""A folder of nightly results, as figures, in Python and in the report."""

import csv
import json
import os
import random
from datetime import datetime, timedelta
from statistics import median

import pytest
from matplotlib import dates
from matplotlib.figure import Figure

import rdmabench_plots
from figure_contents import words
from rdmabench_plots import PlotError
from rdmabench_plots.cli import main, sheets_for
from rdmabench_plots.flags import parser
from rdmabench_plots.report.cli import main as report_main
from report_pages import HOSTILE, parse
from synthetic_results import ROOT, VALIDATOR, comparison, latency_point, rate_point, result, unmeasured

START = datetime(2026, 3, 1, 2)
SIZES = (8, 64, 256, 1024, 4096)


def night(number, speed=1.0, firmware="1.9", hosts=("alpha", "beta"), sizes=(8,), kind="hardware", **fields):
    """`speed` applies to the first size only."""
    noise = random.Random(number)
    rates = [1e6 * (speed if size == sizes[0] else 1) * noise.gauss(1, 0.004) for size in sizes]
    points = [rate_point("postlist", {"size": size}, rates[at]) for at, size in enumerate(sizes)]
    started_at = f"{(START + timedelta(days=number)).isoformat()}Z"
    document = result(points, kind, **({"started_at": started_at, "launch_id": f"{number}"} | fields))
    for at, host in enumerate(document["hosts"]):
        host.update(hostname=hosts[at], kernel="6.1", environment={})
        host["devices"][0]["firmware"] = firmware
    return document


def flashed(count=24, at=12, **fields):
    """The first size is 10% slower with the second firmware, whose name sorts first."""
    return [night(n, *((0.9, "1.10") if n >= at else ()), **fields) for n in range(count)]


@pytest.fixture
def folder(tmp_path):
    def folder_of(documents):
        path = tmp_path / "nightly"
        path.mkdir(exist_ok=True)
        # The names are in no order, since only the dates may count.
        for number, document in enumerate(documents):
            (path / f"run-{number * 7 % 101}.json").write_text(json.dumps(document))
        return path

    return folder_of


def plotted(*arguments):
    notes = []
    options = parser().parse_args([*map(str, arguments), "-o", "unused"])
    return {sheet.name: sheet for sheet in sheets_for(options, notes)}, notes


def changes(path):
    rows = rdmabench_plots.load(path).level_changes()
    return [(row["date"][:10], round(row["change"], 2), row["set_up"]) for row in rows]


def line(axes, label):
    (found,) = (one for one in axes.lines if one.get_label() == label)
    return found


def reported(path, *flags):
    page = path.parent / "report.html"
    assert report_main([str(path), *flags, "-o", str(page)]) == 0
    return parse(page)


def loss(documents):
    """Of the first point's median, from the first firmware to the second."""
    rates = {"1.9": [], "1.10": []}
    for one in documents:
        rates[one["hosts"][0]["devices"][0]["firmware"]].append(
            one["points"][0]["metrics"]["ops_per_second"]["value"]
        )
    return f"−{1 - median(rates['1.10']) / median(rates['1.9']):.1%}"


def test_a_folder_gives_its_history_on_a_time_axis(folder):
    documents = [one for number, one in enumerate(flashed(kind="simulated")) if number not in (5, 6)]
    VALIDATOR.validate(documents[-1])
    sheets, notes = plotted(folder(documents))
    assert (list(sheets), notes) == (["postlist-ops-per-second-by-date"], [])
    (sheet,) = sheets.values()
    (axes,) = sheet.figure.axes
    days = [START + timedelta(days=number) for number in range(24) if number not in (5, 6)]
    assert list(line(axes, "_nights").get_xdata()) == list(dates.date2num(days))
    rates = [one["points"][0]["metrics"]["ops_per_second"]["value"] for one in documents]
    assert list(line(axes, "_nights").get_ydata()) == rates == [row["value"] for row in sheet.rows()]
    assert line(axes, "_level change").get_xdata()[0] == dates.date2num(START + timedelta(days=12))
    assert [text.get_text() for text in axes.texts] == [f"{loss(documents)}: firmware 1.9 → 1.10"]
    for text in ("SIMULATED NIC", "22 results, 2026-03-01 to 2026-03-24 (UTC): 1 gap."):
        assert text in words(sheet.figure)
    assert "no result" in [text.get_text() for text in sheet.figure.legends[0].get_texts()]


def test_few_named_files_still_overlay_and_a_folder_may_be_drawn_in_other_ways(folder):
    path = folder(flashed(12, sizes=(8, 64)))
    files = sorted(path.iterdir())
    assert list(plotted(*files[:4])[0]) == ["postlist"]
    assert list(plotted(*files)[0]) == ["postlist-ops-per-second-by-date"]
    assert list(plotted(path, "--x", "size")[0]) == ["postlist-ops-per-second-by-size"]


def test_histograms_come_back_when_a_figure_of_many_results_needs_them(folder, monkeypatch):
    documents = [
        night(number) | {"points": [latency_point("latency", {"size": 8}, 1000)]} for number in range(20)
    ]
    path = folder(documents)
    (sheet,) = plotted(path, "--kind", "cdf", "--where", "date=2026-03-02")[0].values()
    assert sum(row["samples"] for row in sheet.rows()) == 10000
    axes = Figure().subplots()
    monkeypatch.chdir(path)
    results = rdmabench_plots.load(".")
    monkeypatch.chdir(path.parent)
    results.where("date>2026-03-18").draw(axes, kind="cdf")
    assert len(axes.get_legend().get_texts()) == 2


@pytest.mark.parametrize(("x", "names"), [("firmware", ["1.9", "1.10"]), ("label", ["no label", "after"])])
def test_groups_are_in_order_of_first_date_with_the_spread_of_their_nights(folder, x, names):
    documents = flashed()
    for document in documents[12:]:
        document["label"] = "after"
    (sheet,) = plotted(folder(documents), "--x", x, "--y", "bits_per_second")[0].values()
    (axes,) = sheet.figure.axes
    assert [label.get_text() for label in axes.get_xticklabels()] == names
    assert [round(place) for place in line(axes, "_nights").get_xdata()] == [0] * 12 + [1] * 12
    assert line(axes, "_median").get_ydata()[::3] == pytest.approx([64e6, 57.6e6], rel=0.003)
    assert [(text.get_text(), text.get_color()) for text in axes.texts] == [(loss(documents), "#bb2233")]
    assert [row[1:3] for row in sheet.table().rows] == [[name, "12"] for name in names]


def _device(**fields):
    return lambda document: document["hosts"][1]["devices"][0].update(fields)


def _host(**fields):
    return lambda document: document["hosts"][0].update(fields)


def _params(**fields):
    return lambda document: document["points"][0]["params"].update(fields)


def _probe(*times):
    return lambda document: document["points"][0]["repetitions"][0].update(host_probe_ns=list(times))


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (_params(seed=1), _params(seed=2), "nothing recorded changed"),
        (_device(), _device(mtu=1024), "nothing recorded changed"),
        (_device(), _device(firmware="2"), "firmware 1.9 → 2 at rank 1"),
        (_device(mtu=4096), _device(mtu=1024), "MTU 4096 → 1024"),
        (
            _device(driver="m", driver_version="1"),
            _device(driver="m", driver_version="2"),
            "driver m 1 → m 2",
        ),
        (_device(pcie={"width": 16}), _device(pcie={"width": 8}), "PCIe width x16 → x8"),
        (
            _device(link={"bits_per_second": 2e11}),
            _device(link={"bits_per_second": 1e11}),
            "link rate 200 Gb/s → 100 Gb/s",
        ),
        (_host(), _host(kernel="6.2"), "kernel 6.1 → 6.2 at rank 0"),
        (_host(), _host(hostname="gamma"), "host alpha → gamma at rank 0"),
        (_host(cpu={"governor": "a"}), _host(cpu={"governor": "b"}), "governor a → b"),
        (_host(rdma_core="44.0"), _host(rdma_core="50.0"), "rdma-core 44.0 → 50.0"),
        (_host(tool_version="1"), _host(tool_version="2"), "rdmabench version 1 → 2"),
        (
            _host(environment={"A": "1"}),
            _host(environment={"A": "1", "B": "2"}),
            "environment unset → B=2 at rank 0",
        ),
        (_params(depth=128), _params(depth=16), "depth 128 → 16"),
        (_probe(100, 100), _probe(100, 104), "nothing recorded changed"),
        (
            _probe(100, 100),
            _probe(100, 112),
            "the host got slower at rank 1 (a fixed piece of work takes 12% more time)",
        ),
    ],
)
def test_a_mark_says_what_changed_in_the_set_up(folder, before, after, said):
    documents = [night(number, 0.9 if number >= 12 else 1) for number in range(24)]
    for number, document in enumerate(documents):
        (after if number >= 12 else before)(document)
    assert changes(folder(documents)) == [("2026-03-13", -0.1, said)]


def test_a_flash_on_another_night_is_not_blamed_and_a_daily_label_explains_nothing(folder):
    documents = [night(n, 0.9 if n >= 12 else 1, "2" if n >= 11 else "1", label=f"n{n}") for n in range(24)]
    said = "nothing recorded changed, except as on many nights: label n11 → n12"
    assert changes(folder(documents)) == [("2026-03-13", -0.1, said)]


def test_a_step_while_a_point_failed_goes_with_the_flash_in_that_time(folder):
    documents = flashed(sizes=(8, 64))
    for document in documents[10:15]:
        document["points"][0] = unmeasured("postlist", {"size": 8}, "failed")
    (row,) = rdmabench_plots.load(folder(documents)).level_changes()
    assert [row[key][:10] for key in ("earliest", "date", "latest")] == [
        "2026-03-11",
        "2026-03-13",
        "2026-03-16",
    ]
    assert row["set_up"] == "firmware 1.9 → 1.10"


def test_a_noisy_point_takes_the_date_of_the_others(folder):
    documents = flashed(60, 30, sizes=(8, 64))
    for number, document in enumerate(documents):
        # Alone, its step would seem to have come a night later.
        value = 0.954 if number == 30 else (0.9 if number > 30 else 1) * (1 + 0.02 * (number % 3 - 1))
        document["points"][1]["metrics"]["ops_per_second"]["value"] = value
        for host in document["hosts"]:
            del host["devices"][0]["firmware"]
    results = rdmabench_plots.load(folder(documents))
    assert [row["date"][:10] for row in results.where(size=64).level_changes()] == ["2026-04-01"]
    assert [row["date"][:10] for row in results.level_changes()] == ["2026-03-31"] * 2


def test_nights_without_a_value_are_marked(folder):
    documents = flashed(sizes=(8, 64))
    documents[2]["points"][0] = unmeasured("postlist", {"size": 8}, "failed")
    documents[3]["points"][0] = unmeasured("postlist", {"size": 8})
    documents[4] |= {"complete": False, "points": [], "hosts": documents[4]["hosts"][:1]}
    (sheet,) = plotted(folder(documents), "--where", "size=8")[0].values()
    (axes,) = sheet.figure.axes
    for number, label in enumerate(
        ("_failed", "_skipped, or without a value", "_run stopped early"), start=2
    ):
        assert list(line(axes, label).get_xdata()) == [dates.date2num(START + timedelta(days=number))]
    assert [(row["status"], row["value"]) for row in sheet.rows()[2:4]] == [
        ("failed", None),
        ("skipped", None),
    ]
    assert "1 with failed points, 1 incomplete." in words(sheet.figure)


def test_host_pairs_in_one_folder_are_not_mixed(folder):
    path = folder([night(n, 1 - n % 2 / 2, hosts=("alpha", ("beta", "gamma")[n % 2])) for n in range(24)])
    assert changes(path) == []
    sheets, _ = plotted(path)
    levels = {name[:23]: round(sheet.rows()[0]["level"], -5) for name, sheet in sheets.items()}
    assert levels == {"alpha-nic-0-beta-nic-1-": 1e6, "alpha-nic-0-gamma-nic-1": 5e5}
    (sheet,) = plotted(path, "--series", "host")[0].values()
    assert len(line(sheet.figure.axes[0], "alpha/nic_0 → gamma/nic_1").get_xdata()) == 12
    assert len(rdmabench_plots.load(path).where(host="gamma").history()) == 12


def test_series_of_different_latency_kinds_say_which_is_which(folder):
    points = [latency_point("latency", {"op": op}, 1000) for op in ("write", "read")]
    (sheet,) = plotted(folder([night(n) | {"points": points} for n in range(3)]), "--series", "op")[
        0
    ].values()
    labels = [text.get_text() for text in sheet.figure.legends[0].get_texts()]
    assert labels[:2] == ["WRITE (half a round trip)", "READ (whole round trip)"]


def test_a_simulated_device_never_continues_the_series_of_a_real_one(folder):
    path = folder([night(n, 2, kind="simulated") if n >= 12 else night(n) for n in range(24)])
    assert changes(path) == []
    assert ["SIMULATED" in words(sheet.figure) for sheet in plotted(path)[0].values()] == [False, True]


def test_nodes_that_a_scheduler_picked_are_one_history_that_says_so(folder):
    documents = [night(n, 0.9 if n >= 12 else 1, hosts=(f"a{n}", f"b{n}")) for n in range(24)]
    (sheet,) = plotted(folder(documents))[0].values()
    assert "on various hosts" in words(sheet.figure)
    assert "Level changed, 2026-03-13" in words(sheet.figure)


def test_dates_are_put_in_utc(folder):
    starts = [
        "2026-03-02T01:00:00+09:00",
        "2026-03-01T12:00:00.25-0530",
        "2026-03-01T17:00:00Z",
        "2026-03-01 18:00",
    ]
    rows = rdmabench_plots.load(folder([night(0, started_at=start) for start in starts])).history()
    assert [row["date"] for row in rows] == [
        f"2026-03-01T{time}:00Z" for time in ("16:00", "17:00", "17:30", "18:00")
    ]


def test_logs_without_a_date_go_by_their_names_or_only_by_label(tmp_path):
    for name in ("bw-20260301", "bw-2026-03-05", "old"):
        document = night(0, imported={"tool": "perftest"})
        del document["started_at"]
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    sheets, notes = plotted(tmp_path, "--x", "date")
    (sheet,) = sheets.values()
    assert [row["date"][:10] for row in sheet.rows()] == ["2026-03-01", "2026-03-05"]
    assert "as they have no date: old.json." in notes[-1]
    (sheet,) = plotted(tmp_path, "--x", "label")[0].values()
    assert [label.get_text() for label in sheet.figure.axes[0].get_xticklabels()] == ["no label", "old"]
    with pytest.raises(PlotError, match=r"no result has a date.* use --x label"):
        plotted(tmp_path / "old.json", "--x", "date")


def test_what_is_no_nightly_result_is_passed_over_and_named(folder):
    path = folder(flashed())
    stray = json.dumps(night(30, 0.1))
    (path / "sub").mkdir()
    for name in ("a.json.1", "a.json.journal", ".hidden.json", "sub/a.json"):
        (path / name).write_text(stray)
    (path / "cut.json").write_text(stray[:200])
    (path / "verdict.json").write_text(json.dumps(comparison([])))
    (path / "suite.json").write_bytes((ROOT / "tests/formats/suite-1.json").read_bytes())
    (path / "list.json").write_text("[1]")
    (path / "scan.json").write_bytes((ROOT / "tests/formats/fleet-1.json").read_bytes())
    (path / "today.json").symlink_to("run-0.json")
    os.mkfifo(path / "pipe.json")
    sheets, notes = plotted(path)
    (sheet,) = sheets.values()
    assert len(sheet.rows()) == 24
    assert "cut.json is truncated" in notes[0]
    assert [note.rpartition(": ")[2] for note in notes[1:]] == [
        "a.json.1, a.json.journal, list.json, suite.json, verdict.json.",
        "scan.json.",
        "today.json.",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--y latency_p50_ns", "no point has a value for latency_p50_ns"),
        ("--x date --kind cdf", "Leave out --kind and --ratio-to"),
        ("--x label --series label", "label is given twice"),
        ("--series colour", "no point has the axis colour"),
        ("--where date>yesterday", "that is not a date"),
    ],
)
def test_a_wrong_choice_is_refused(folder, flags, message):
    with pytest.raises(PlotError, match=message):
        plotted(folder(flashed(4)), *flags.split())


def test_python_says_when_there_are_too_few_nights_to_tell(folder):
    with pytest.warns(UserWarning, match="cannot be told from fewer than 6"):
        assert changes(folder(flashed(4, 2))) == []


def test_an_empty_folder_is_refused(folder):
    with pytest.raises(PlotError, match="holds no result"):
        plotted(folder([]))


def test_a_paper_has_an_overview_and_tables_and_names_no_host(folder, tmp_path):
    documents = flashed(sizes=SIZES, label="=1+1")
    for document in documents[12:]:
        document["hosts"][1]["hostname"] = "gamma"
    out = tmp_path / "out"
    assert main([str(folder(documents)), "-o", str(out), "--style", "paper", "--format", "svg"]) == 0
    rows = list(csv.DictReader((out / "history-overview.csv").open()))
    assert [row["kind"] for row in rows] == ["start", "step", "start", "start", "start", "start"]
    assert rows[1]["set_up"] == "firmware 1.9 → 1.10; host changed at rank 1"
    assert (
        "| 2026-03-13 | postlist: 8 B | Message rate | firmware, host |"
        in (out / "history-overview.md").read_text()
    )
    assert next(csv.DictReader((out / "postlist-ops-per-second-by-date.csv").open()))["label"] == "'=1+1"
    assert not [path.name for path in out.iterdir() for host in ("beta", "gamma") if host in path.read_text()]


def test_python_draws_a_series_for_each_point_and_leaves_labels_as_text(folder):
    documents = [night(n, *((0.9, r"$\bad$") if n >= 12 else ()), sizes=(8, 64)) for n in range(24)]
    results = rdmabench_plots.load(folder(documents))
    for x in ("date", "firmware"):
        axes = Figure().subplots()
        caption = results.draw(axes, x=x, y="ops_per_second")
        axes.figure.savefig(os.devnull, format="png")
        assert [len(line(axes, label).get_xdata()) for label in ("8 B", "64 B")] == [24, 24]
        assert r"2026-03-13: firmware 1.9 → $\bad$." in caption
    with pytest.raises(PlotError, match="differ in unit"):
        results.draw(Figure().subplots(), x="date", y=["ops_per_second", "bits_per_second"])


def test_the_report_leads_with_what_changed(folder):
    documents = flashed(40, 12, sizes=SIZES, kind="simulated")
    for number, document in enumerate(documents):
        if number >= 20:
            document["hosts"][0]["kernel"] = HOSTILE[:50]
        if number < 5:
            del document["points"][4]
    documents[30]["points"][1] = unmeasured("postlist", {"size": 64}, "failed")
    documents[39]["points"][2]["metrics"]["ops_per_second"]["value"] = 5e5
    page = reported(folder(documents))
    history = page.part("history")
    assert page.all("section")[0] is history
    banners = [banner.text for banner in page.all("header")[0].all(style="banner")]
    assert banners[0].startswith("SIMULATED NIC")
    assert banners[1].startswith("1 change of level. The latest, 2026-03-13: message rate worse, −")
    assert "The latest result has 1 unusual value" in banners[1]
    (events,), (quiet,), (odd,), (unusual,) = (
        history.all(style=style) for style in ("events", "quiet-changes", "odd-nights", "unusual")
    )
    assert events.rows == [
        {
            "No.": "1",
            "Date": "2026-03-13",
            "Change": f"message rate worse, {loss(documents)} at 1 point",
            "In the set-up": "firmware 1.9 → 1.10",
            "Points": "postlist/size:8",
        }
    ]
    assert quiet.rows == [{"Date": "2026-03-21", "In the set-up": f"kernel 6.1 → {HOSTILE[:50]} at rank 0"}]
    assert [(row["Date"], row["What happened"][:12], row["Points"]) for row in odd.rows] == [
        ("2026-03-31", "Failed: the ", "postlist/size:64"),
        ("2026-03-06", "Measured for", "postlist/size:4096"),
    ]
    assert [(row["Since"], row["Point"]) for row in unusual.rows] == [("2026-04-09", "postlist/size:256")]
    overview, panels = history.all("figure")
    assert overview.attributes["id"] == "figure-history-overview"
    marks = [mark[-1] for mark in json.loads(panels.all("script")[0].text)]
    rate = documents[12]["points"][0]["metrics"]["ops_per_second"]["value"]
    assert marks[12] == [
        "2026-03-13",
        f"{rate / 1e3:.0f} kops/s",
        f"level {loss(documents)}",
        "firmware 1.9 → 1.10",
    ]
    assert len(page.part("tables").rows) == len(SIZES)


def test_the_report_takes_x_and_y_and_says_when_it_cannot_tell(folder, capsys):
    path = folder(flashed(4, 2))
    page = reported(path, "--x", "firmware", "--y", "bits_per_second")
    assert "Too few nights to tell" in page.text
    assert "No change of level" not in page.text
    marks = json.loads(page.part("history").all("script")[0].text)
    assert [mark[-1][0] for mark in marks] == ["1.9", "1.10"]
    assert marks[0][-1][1].endswith("Mb/s of 2 nights")
    for flags, message in (
        (["--threshold", "3%"], "no verdict"),
        (["-o", str(path / "run-0.json")], "inputs"),
    ):
        assert report_main([str(path), "-o", str(path / "page.html"), *flags]) == 2
        assert message in capsys.readouterr().err
