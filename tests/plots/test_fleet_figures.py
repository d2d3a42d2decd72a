"""The pair matrix and the ranking of a fleet scan."""

import json

import pytest

from figure_contents import assert_nothing_overlaps_or_is_cut_off, legend, panels, words
from rdmabench_plots import PlotError
from rdmabench_plots.cli import main
from synthetic_clusters import BANDWIDTH, LATENCY, name_of, recovered, scan, with_bad_rail
from synthetic_results import change, comparison, write

BANDWIDTH_ONLY = ("--where", "measure=rate")


def row_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def stressed(axes):
    return {label.get_text() for label in axes.get_yticklabels() if label.get_fontweight() == "bold"}


def lines(axes, label):
    return [line for line in axes.lines if line.get_label() == label]


def plot_unchecked(folder, document, *flags):
    """For results too large to hold against the schema, or damaged on purpose."""
    (folder / "scan.json").write_text(json.dumps(document))
    return main([str(folder / "scan.json"), "-o", str(folder / "out"), *flags])


def test_a_scan_gets_a_ranking_and_a_matrix_for_each_quantity_with_their_data(tmp_path):
    assert main([str(write(tmp_path / "scan.json", scan(8, slow=[3]))), "-o", str(tmp_path / "out")]) == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        f"fleet-{quantity}-{figure}.{extension}"
        for quantity in ("latency", "bandwidth")
        for figure in ("ranking", "matrix")
        for extension in ("png", "csv")
    }


def test_a_cell_is_one_direction_of_a_pair_and_its_median_repetition(sheets):
    document = scan(8, noise=0, kind="simulated")
    point = document["points"][1]
    (repetition,) = point["repetitions"]
    point["repetitions"] = [json.loads(json.dumps(repetition)) for _ in range(3)]
    for one, value in zip(point["repetitions"], (1e9, 5e10, 6e10)):
        one["flows"][0]["metrics"]["bits_per_second"] = value
    sender, receiver = (point["flows"][0][end]["rank"] for end in ("from", "to"))
    sheet = sheets(*BANDWIDTH_ONLY, a=document)["fleet-bandwidth-matrix"]
    axes = sheet.figure.axes[0]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert (cells[receiver, sender], cells[sender, receiver], len(cells)) == ("50", "100", 24)
    assert row_names(axes) == [name_of(rank) for rank in range(8)]
    assert "Values are in Gb/s" in words(sheet.figure) and "SIMULATED" in words(sheet.figure)
    worst = max(sheet.rows(), key=lambda row: row["worse_by"])
    assert (worst["from"], worst["to"], worst["worse_by"]) == (name_of(sender), name_of(receiver), 0.5)
    assert worst["device_kind"] == "simulated"


def test_the_ranking_puts_the_worst_first_between_the_median_and_the_limit(sheets):
    drawn = sheets(a=scan(12, slow=[3], lost=[7]))
    sheet = drawn["fleet-bandwidth-ranking"]
    (axes,) = sheet.figure.axes
    assert row_names(axes)[:2] == [name_of(7), name_of(3)] and stressed(axes) == {name_of(7), name_of(3)}
    assert axes.texts[0].get_text() == "lost"
    assert [lines(axes, name)[0].get_xdata()[0] for name in ("median", "limit")] == [1e11, 9.5e10]
    assert list(lines(axes, "suspect")[0].get_xdata()) == [pytest.approx(8e10, rel=0.03)]
    values = [row["value"] for row in sheet.rows()[1:]]
    assert values == sorted(values)
    latencies = [row["value"] for row in drawn["fleet-latency-ranking"].rows()[1:]]
    assert latencies == sorted(latencies, reverse=True)
    assert "suspect for another reason" in legend(drawn["fleet-latency-ranking"].figure)


def test_failed_pairs_and_lost_nodes_show_in_every_matrix(draw):
    figures = draw(a=scan(12, failing=[2], lost=[5]))
    for quantity in ("latency", "bandwidth"):
        figure = figures[f"fleet-{quantity}-matrix"]
        assert {"failed pair", "lost or unusable node"} <= set(legend(figure))
        crosses = lines(figure.axes[0], "failed")[0].get_xydata().tolist()
        assert len(crosses) == 6 and all(2 in cross for cross in crosses)


@pytest.mark.parametrize("style", ["screen", "paper"])
@pytest.mark.parametrize(("hosts", "nics"), [(1000, 1), (125, 8)])
def test_a_thousand_nodes_stay_readable(sheets, monkeypatch, style, hosts, nics):
    monkeypatch.setattr("synthetic_results.VALIDATOR", type("Unchecked", (), {"validate": id}))
    slow = [0, 1, 2, 77, hosts - 3, hosts - 2]
    drawn = sheets(*BANDWIDTH_ONLY, "--style", style, a=scan(hosts, nics, slow=slow, lost=[20]))
    for sheet in drawn.values():
        assert_nothing_overlaps_or_is_cut_off(sheet.figure)
    names = {name_of(rank) if style == "screen" else f"rank {rank}/nic_0" for rank in (*slow, 20)}
    assert stressed(drawn["fleet-bandwidth-ranking"].figure.axes[1]) >= names
    matrix = drawn["fleet-bandwidth-matrix"].figure
    assert len(panels(matrix)) == nics
    assert stressed(matrix.axes[0]) == {name.removesuffix("/nic_0" * (nics > 1)) for name in names}
    sides = [
        path.get_extents(matrix.axes[0].transData).height
        for path in matrix.axes[0].collections[0].get_paths()[::50]
    ]
    assert min(sides) / matrix.dpi * 72 > 1.5
    assert len(drawn["fleet-bandwidth-ranking"].rows()) == 1000


def test_suspects_too_many_to_name_are_counted_and_lost_ones_hide_no_slow_one(draw):
    figures = draw(*BANDWIDTH_ONLY, a=scan(180, slow=[80], lost=range(70)))
    assert "Named only in the CSV: 11 more suspects" in words(figures["fleet-bandwidth-ranking"])
    assert "Not named here" in words(figures["fleet-bandwidth-matrix"])
    assert name_of(80) in stressed(figures["fleet-bandwidth-ranking"].axes[1])
    assert name_of(80) in stressed(figures["fleet-bandwidth-matrix"].axes[0])
    for figure in figures.values():
        assert_nothing_overlaps_or_is_cut_off(figure)


def test_each_model_is_ranked_against_its_own_median(sheets):
    document = scan(8)
    for node in document["fleet"]["nodes"][:3]:
        node.update(model="older", values=[4000, 2.5e10])
    drawn = sheets(*BANDWIDTH_ONLY, a=document)
    medians = [[row["median"] for row in drawn[f"fleet-bandwidth-ranking{n}"].rows()] for n in ("", "-2")]
    assert medians == [[1e11] * 5, [2.5e10] * 3]


def test_a_rank_that_brought_no_port_is_in_the_ranking(draw):
    document = scan(8)
    evidence = [{"kind": "lost", "text": "it never came"}]
    absent = {"rank": 8, "host": "ghost", "device": None, "port": None, "node": None}
    document["suspects"].append(absent | {"reason": "it never came", "evidence": evidence})
    assert stressed(draw(*BANDWIDTH_ONLY, a=document)["fleet-bandwidth-ranking"].axes[0]) == {
        "ghost (rank 8)"
    }


def test_a_recovered_scan_is_ranked_from_its_pairs_and_blames_nobody(sheets):
    document = scan(12, slow=[3])
    sheet = sheets(*BANDWIDTH_ONLY, a=recovered(document))["fleet-bandwidth-ranking"]
    assert {row["node"]: row["value"] for row in sheet.rows()} == {
        node["name"]: node["values"][1] for node in document["fleet"]["nodes"]
    }
    assert not stressed(sheet.figure.axes[0]) and not lines(sheet.figure.axes[0], "limit")
    assert "not judged" in words(sheet.figure) and "partial result" in words(sheet.figure)


def test_a_bad_rail_is_named_and_its_nodes_are_held_against_the_best(draw):
    figure = draw(*BANDWIDTH_ONLY, a=with_bad_rail(scan(4, nics=2), 1))["fleet-bandwidth-ranking"]
    (axes,) = figure.axes
    assert "1 bad rail: nic_1." in words(figure)
    assert len(lines(axes, "slow with its rail or fleet")[0].get_xdata()) == 4
    assert lines(axes, "best")[0].get_xdata()[0] == 1e11


def test_small_scans_give_what_they_can(draw):
    figures = draw(*BANDWIDTH_ONLY, a=scan(2))
    assert len(figures) == 2 and all("could not tell" in words(figure) for figure in figures.values())
    assert list(draw(a=scan(2, failing=[0]))) == ["fleet-latency-matrix"]
    with pytest.raises(PlotError, match="there are no points"):
        draw(a=recovered(scan(8)) | {"points": []})


def test_the_paper_style_names_no_host(tmp_path):
    document = scan(8, slow=[3], failing=[1])
    assert plot_unchecked(tmp_path, document, "--style", "paper", "--format", "svg", *BANDWIDTH_ONLY) == 0
    texts = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert len(texts) == 8 and all("rank 3/nic" in text and "node00" not in text for text in texts.values())


def test_flags_on_scans(draw):
    assert set(draw(*BANDWIDTH_ONLY, old=scan(4), new=scan(4))) == {
        f"fleet-{label}-bandwidth-{kind}" for label in ("old", "new") for kind in ("matrix", "ranking")
    }
    assert list(draw("--x", "round", "--y", "bits_per_second", a=scan(4))) == [
        "fleet-bits-per-second-by-round"
    ]
    with pytest.raises(PlotError, match="rdmabench compare"):
        draw("--ratio-to", "old", old=scan(4), new=scan(4))


@pytest.mark.parametrize("damage", [{"nodes": []}, {"quantities": None}, {"norms": [{"median": "x"}]}])
def test_a_damaged_scan_is_refused(tmp_path, capsys, damage):
    document = scan(4)
    document["fleet"] |= damage
    assert plot_unchecked(tmp_path, document) == 2
    assert "scan.json is damaged" in capsys.readouterr().err


def test_the_changes_of_two_scans_are_named_by_node(draw):
    rows = [
        change(f"{BANDWIDTH}/node:vm/sim0@3", -0.5, "regressed", "bits_per_second"),
        change(f"{LATENCY}/node:node001/mlx5_0/2", 0.01, metric="latency_p50_ns"),
    ]
    assert row_names(draw(c=comparison(rows))["comparison"].axes[0]) == [
        "vm/sim0@3, WRITE, 128 KiB, payload throughput",
        "node001/mlx5_0/2, READ, 8 B, median latency",
    ]
