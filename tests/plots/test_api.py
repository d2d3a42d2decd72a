"""The public Python interface."""

import os
import re
import subprocess
import sys

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import rdmabench_plots
from figure_contents import curves, one_line, values_by_label
from rdmabench_plots import PlotError, load
from synthetic_results import ROOT, default_sweep, rate_point, result, unmeasured, write


@pytest.fixture
def results(tmp_path):
    return load(
        write(tmp_path / "a.json", result(default_sweep("latency") + default_sweep("postlist"), "simulated"))
    )


def test_the_public_names_are_these():
    assert rdmabench_plots.__all__ == ["PlotError", "Results", "load", "paper_style"]
    assert [name for name in dir(rdmabench_plots.Results) if name[0] != "_"] == [
        "draw",
        "frame",
        "history",
        "level_changes",
        "rows",
        "where",
    ]


def test_rows_are_tidy_and_keep_points_that_were_not_measured(tmp_path):
    axes = {"postlist": 4, "signal_every": "=postlist", "inline": "max"}
    points = [rate_point("postlist", axes, 100, params={"signal_every": 4, "inline": 220, "mtu": 4096})]
    points.append(unmeasured("latency", {"size": 8}))
    loaded = load(str(write(tmp_path / "a.json", result(points, "software", label="rxe"))))
    rate, throughput, skipped = loaded.rows()
    assert len(loaded) == 2
    assert rate == {
        **{"label": "rxe", "benchmark": "postlist", "point": points[0]["name"]},
        **{"postlist": 4, "signal_every": 4, "inline": "max", "mtu": 4096, "size": None},
        **{"metric": "ops_per_second", "value": 100, "low": 95, "high": 105},
        **{"status": "ok", "reason": None, "saturated": False, "latency_kind": None, "path": "wire"},
        **{"devices": "nic_0 (software) on alpha, nic_1 (software) on beta", "device_kind": "software"},
    }
    assert throughput["metric"] == "bits_per_second"
    assert list(skipped) == list(rate)
    assert (skipped["status"], skipped["value"], skipped["reason"]) == ("skipped", None, points[1]["reason"])


def test_a_frame_has_numeric_columns(results):
    frame = results.where(benchmark="latency", op="read", transport="rc", size=[8, "2K"]).frame()
    assert list(frame["size"]) == [8, 2048]
    assert frame["value"].dtype == float


def test_loading_needs_neither_pandas_nor_matplotlib(tmp_path):
    path = write(tmp_path / "a.json", result(default_sweep("unsignaled")))
    program = (
        "import sys; sys.modules.update(pandas=None, matplotlib=None); import rdmabench_plots\n"
        "results = rdmabench_plots.load(sys.argv[1]); print(len(results.rows())); results.frame()"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT / "plots")}
    run = subprocess.run(
        [sys.executable, "-c", program, path], env=environment, capture_output=True, text=True
    )
    assert run.stdout == "16\n"
    assert "ImportError: frame() needs pandas. Install it (Debian: python3-pandas)" in run.stderr


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_drawing_keeps_to_the_callers_axes_and_names_the_devices(results, layout):
    settings = dict(matplotlib.rcParams.copy())
    figure = Figure(figsize=(7, 3.5), constrained_layout=layout == "constrained")
    mine, other = figure.subplots(1, 2)
    caption = results.where("op=send", benchmark="latency").draw(
        mine, x="size", y="latency_p50_ns", series="transport"
    )
    assert list(values_by_label(mine)) == ["RC", "UC", "UD"]
    assert list(curves(mine)[0].get_xdata()[:3]) == [2, 8, 32], "coordinates are the values themselves"
    assert not other.lines
    assert dict(matplotlib.rcParams.copy()) == settings
    assert "half a round trip" in caption
    warning, devices = mine.texts
    assert warning.get_text() == "SIMULATED NIC, not hardware."
    assert one_line(devices.get_text()).startswith("nic_0 (simulated) → nic_1 (simulated)")
    FigureCanvasAgg(figure).draw()
    downwards = [
        artist.get_window_extent() for artist in (mine, mine.xaxis.label, mine.get_legend(), warning, devices)
    ]
    assert all(upper.y0 >= lower.y1 for upper, lower in zip(downwards, downwards[1:]))
    assert downwards[-1].y0 >= 0


@pytest.mark.parametrize("kind", ["bar", "cdf", "tail", "heatmap"])
def test_every_kind_draws_onto_a_callers_axes(results, kind):
    with rdmabench_plots.paper_style():
        axes = Figure().subplots()
        results.where("size<=8", benchmark="latency", op="write").draw(axes, kind=kind, legend=False)
    marks = {
        "bar": len(axes.patches),
        "heatmap": sum(mesh.get_array().size for mesh in axes.collections[:1] if kind == "heatmap"),
    }
    assert marks.get(kind, len(curves(axes))) == 4
    assert axes.get_legend() is None


@pytest.mark.parametrize(
    ("conditions", "arguments", "message"),
    [
        ([], {}, r"differ in benchmark \(latency, postlist\)"),
        (["benchmark=latency"], {"series": "op"}, "differ in transport"),
        (
            ["benchmark=latency"],
            {"kind": "heatmap", "series": "op"},
            "differ in transport, and would need 3 panels",
        ),
        (["benchmark=postlist"], {"y": ["ops_per_second", "bits_per_second"]}, "differ in unit"),
        (["benchmark=postlist"], {"kind": "pie"}, "no kind 'pie'"),
        (["op=read,transport=ud"], {}, "nothing to draw: no point was measured"),
    ],
)
def test_what_one_panel_cannot_show_is_refused_before_anything_is_drawn(
    results, conditions, arguments, message
):
    axes = Figure().subplots()
    with pytest.raises(PlotError, match=message):
        results.where(*conditions).draw(axes, **arguments)
    assert not axes.has_data()


def test_the_guides_example_runs(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/paper-figures.md").read_text(), re.DOTALL)
    write(tmp_path / "nic.json", result(default_sweep("latency")))
    environment = os.environ | {"PYTHONPATH": str(ROOT / "plots")}
    subprocess.run([sys.executable, "-c", example], env=environment, cwd=tmp_path, check=True)
    assert (tmp_path / "mine.pdf").read_bytes().startswith(b"%PDF")
