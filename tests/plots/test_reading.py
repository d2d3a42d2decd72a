"""Result files in, points out."""

import json

import pytest

from figure_contents import values_by_label, words
from rdmabench_plots import user_files
from rdmabench_plots.errors import PlotError
from rdmabench_plots.reading import read_points
from synthetic_results import rate_point, result, write


def document(benchmark="postlist", **fields):
    return result([rate_point(benchmark, {"op": "write", "size": 32, "inline": "max"}, 5)], **fields)


def labels(paths):
    return [point.run.label for point in read_points(paths)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = json.dumps(document(label="Zürich"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    path = tmp_path / "a.json"
    path.write_bytes(text.encode(encoding))
    (point,) = read_points([path])
    assert (point.run.label, point.metrics["ops_per_second"].value) == ("Zürich", 5)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_any_other_encoding_gets_one_message(tmp_path, encoding):
    path = tmp_path / "a.json"
    path.write_bytes(json.dumps(document(label="Zürich"), ensure_ascii=False).encode(encoding))
    with pytest.raises(PlotError, match="is not UTF-8 text"):
        read_points([path])


def test_a_file_that_would_not_fit_in_memory_is_not_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(user_files, "_free_memory", lambda: 80 << 20)
    path = tmp_path / "a.json"
    path.write_text("[" + "0," * 2_000_000 + "0]")
    with pytest.raises(PlotError, match="more memory than is free"):
        read_points([path])


def test_axes_come_from_the_name_when_they_are_absent(tmp_path):
    bare = document()
    del bare["points"][0]["axes"]
    (point,) = read_points([write(tmp_path / "a.json", bare)])
    assert point.axes == {"op": "write", "size": 32, "inline": "max"}


def test_equal_labels_gain_the_file_name(tmp_path):
    paths = [write(tmp_path / f"{name}.json", document(label="cx6")) for name in "ab"]
    assert labels(paths) == ["cx6 (a)", "cx6 (b)"]


def test_equal_file_names_gain_the_folder(tmp_path):
    paths = [write(tmp_path / folder / "run.json", document()) for folder in "ab"]
    assert labels(paths) == [str(path) for path in paths]


def test_a_file_given_twice_is_numbered(tmp_path):
    assert labels([write(tmp_path / "a.json", document())] * 2) == ["a #1", "a #2"]


def test_files_that_share_no_figure_keep_one_label(tmp_path):
    paths = [write(tmp_path / f"{name}.json", document(name, label="cx6")) for name in ("postlist", "inline")]
    assert labels(paths) == ["cx6", "cx6"]


def test_an_import_of_several_devices_names_each_and_mixes_none(draw):
    points = [rate_point("bandwidth", {"size": size}, size) for size in (8, 16, 32)]
    for point in points:
        del point["path"], point["flows"]
    devices = zip(points, ("mlx4_0", "mlx4_0", "efa_0"))
    rows = [{"point": point["name"], "file": "log", "line": 1, "device": name} for point, name in devices]
    imported = {"tool": "perftest", "files": ["log"], "rows": rows}
    figure = draw(a=result(points, hosts=[{"devices": [{"name": "mlx4_0"}]}], imported=imported))[
        "bandwidth-rate"
    ]
    assert values_by_label(figure.axes[0]) == {"efa_0": [32], "mlx4_0": [8, 16]}
    assert "efa_0 (kind unknown), mlx4_0 (kind unknown) → an unrecorded device" in words(figure)
    assert "path not recorded, measured by perftest" in words(figure)
