"""What publishers and reviewers ask of a figure, checked on the files with Poppler's tools."""

import os
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest
from PIL import Image, ImageChops

from figure_contents import assert_nothing_overlaps_or_is_cut_off, curves, legend, words
from perception import VISIONS, distance, lightness
from rdmabench_plots.charts import NATURAL_CHARTS
from rdmabench_plots.cli import main
from rdmabench_plots.looks import Look
from rdmabench_plots.output import files_of
from rdmabench_plots.styles import COLORS
from synthetic_clusters import MODEL, points_of_any, scan
from synthetic_results import ROOT, change, comparison, default_sweep, rate_point, result, sweep, write

PAPER = ("--style", "paper")
HEIGHT_OF_A_PAGE = 9 * 72


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def page_size(pdf):
    size = re.search(r"Page size: +([\d.]+) x ([\d.]+) pts", output_of("pdfinfo", pdf))
    return float(size[1]), float(size[2])


def smallest_type(pdf):
    """pdftohtml rounds sizes to whole numbers, so it is asked for three times the size."""
    page = ElementTree.fromstring(output_of("pdftohtml", "-xml", "-stdout", "-i", "-zoom", "3", pdf))
    return min(int(font.get("size")) for font in page.iter("fontspec")) / 3


def assert_fonts_are_embedded_outlines(pdf):
    fonts = output_of("pdffonts", pdf).splitlines()[2:]
    assert fonts
    assert not [font for font in fonts if "Type 3" in font or font.split()[-5] != "yes"]


def assert_fit_to_print(sheet, folder, widths=(3.33, 7), device="nic_0 (simulated)"):
    pdf = folder / f"{sheet.name}.pdf"
    pdf.write_bytes(next(files_of(sheet, Look(paper=True), ["pdf"], []))[1])
    width, height = page_size(pdf)
    assert round(width / 72, 2) in widths
    assert height <= HEIGHT_OF_A_PAGE
    assert smallest_type(pdf) >= 8
    assert_fonts_are_embedded_outlines(pdf)
    assert_nothing_overlaps_or_is_cut_off(sheet.figure)
    text = " ".join(output_of("pdftotext", pdf, "-").split())
    assert "SIMULATED NIC, not hardware" in text
    assert device in text
    assert "alpha" not in text, "a host name would give away the authors of an anonymous submission"
    return text


@pytest.mark.parametrize("benchmark_name", NATURAL_CHARTS)
def test_each_benchmarks_figures_are_fit_to_print(sheets, tmp_path, benchmark_name):
    drawn = sheets(*PAPER, a=result(points_of_any(benchmark_name), "simulated"))
    assert set(drawn) >= {chart.name for chart in NATURAL_CHARTS[benchmark_name]}
    for sheet in drawn.values():
        assert_fit_to_print(sheet, tmp_path)
        for axes in sheet.figure.axes:
            looks = {
                line.get_label(): (line.get_marker(), line.get_markerfacecolor() == "none")
                for line in curves(axes)
            }
            assert len(set(looks.values())) == len(looks), "two series differ only in colour or dashes"


@pytest.mark.parametrize(
    "flags",
    [
        "--kind bar --x size --where size<=128",
        "--kind cdf --where size=8",
        "--kind tail --where size=8",
        "--kind heatmap --x size --series transport",
        "--ratio-to a",
    ],
)
def test_each_kind_is_fit_to_print_in_one_column(sheets, tmp_path, flags):
    documents = {
        name: result(default_sweep("latency", speed), "simulated") for name, speed in (("a", 1), ("b", 2))
    }
    (sheet,) = sheets(*PAPER, "--width", "one", "--where", "op=send", *flags.split(), **documents).values()
    assert_fit_to_print(sheet, tmp_path, widths=[3.33])


def test_a_full_page_of_a_comparison_is_fit_to_print(sheets, tmp_path):
    rows = [change(f"postlist/op:write/size:{size}", -0.1, "regressed") for size in range(50)]
    assert_fit_to_print(sheets(*PAPER, a=comparison(rows, "nic_0 (simulated)"))["comparison"], tmp_path)


@pytest.mark.parametrize(
    ("width", "inches"), [("one", 3.33), ("two", 7), ("88.9mm", 3.5), ("252.945pt", 3.5)]
)
def test_the_page_is_as_wide_as_was_asked_and_sizes_read_in_binary_units(sheets, tmp_path, width, inches):
    points = [rate_point("bandwidth", {"size": size}, 1e6) for size in (64, 4096)]
    sheet = sheets(*PAPER, "--width", width, a=result(points, "simulated"))["bandwidth"]
    text = assert_fit_to_print(sheet, tmp_path, widths=[inches])
    assert "64 B" in text
    assert "4 KiB" in text


def test_the_checks_notice_type_3_and_small_type(draw, tmp_path):
    figure = draw(*PAPER, a=result(default_sweep("unsignaled")))["unsignaled"]
    figure.texts[0].set_fontsize(7.6)
    # Outside the style's context, matplotlib writes Type 3.
    figure.savefig(tmp_path / "bad.pdf")
    with pytest.raises(AssertionError):
        assert_fonts_are_embedded_outlines(tmp_path / "bad.pdf")
    with Look(paper=True).context():
        figure.savefig(tmp_path / "small.pdf")
    assert smallest_type(tmp_path / "small.pdf") < 8


def test_the_legend_is_printed_where_nothing_else_is(draw, tmp_path):
    points = [
        rate_point("postlist", axes, 1e6 * axes["qps"]) for axes in sweep(qps=range(1, 9), postlist=[1, 2])
    ]
    figure = draw(*PAPER, a=result(points))["postlist"]
    assert len(legend(figure)) == 8
    pictures = []
    for visible in (True, False):
        figure.legends[0].set_visible(visible)
        with Look(paper=True).context():
            figure.savefig(tmp_path / "figure.pdf")
        output_of("pdftoppm", "-gray", "-singlefile", tmp_path / "figure.pdf", tmp_path / "page")
        pictures.append(Image.open(tmp_path / "page.pgm").copy())
    under_the_legend = pictures[1].crop(ImageChops.difference(*pictures).getbbox())
    assert under_the_legend.getextrema() == (255, 255)


@pytest.mark.parametrize("vision", VISIONS)
def test_the_colours_stay_apart_for_colour_blind_readers(vision):
    assert min(distance(one, other, vision) for one, other in combinations([*COLORS, "white"], 2)) > 15


def test_the_simulation_of_colour_blindness_confuses_red_with_green():
    assert distance("#d62728", "#2ca02c", "deuteranopia") < 15 < distance("#d62728", "#2ca02c", "normal")


def test_the_first_four_colours_stay_apart_in_greyscale():
    greys = sorted(lightness(color) for color in [*COLORS[:4], "white"])
    assert min(lighter - darker for darker, lighter in zip(greys, greys[1:])) > 15


def test_a_heat_maps_lightness_rises_with_its_value(draw):
    points = [
        rate_point("postlist", axes, n + 1) for n, axes in enumerate(sweep(qps=[1, 2], postlist=[1, 2, 4]))
    ]
    (figure,) = draw(*PAPER, "--kind", "heatmap", a=result(points)).values()
    mesh = figure.axes[0].collections[0]
    greys = [lightness(color) for color in mesh.to_rgba(mesh.get_array().ravel())]
    assert min(lighter - darker for darker, lighter in zip(greys, greys[1:])) > 5


def test_bars_differ_without_their_hue(draw):
    points = [rate_point("postlist", axes, 1) for axes in sweep(transport=["rc", "uc", "ud"], postlist=[1])]
    (figure,) = draw(*PAPER, "--kind", "bar", "--x", "postlist", a=result(points), b=result(points)).values()
    bars = figure.axes[0].patches
    assert len(bars) == 6
    for one, other in combinations(bars, 2):
        greys_apart = abs(lightness(one.get_facecolor()) - lightness(other.get_facecolor()))
        assert one.get_hatch() != other.get_hatch() or greys_apart > 15


def test_a_paper_figure_has_no_title_but_keeps_its_warnings(draw):
    points = [rate_point("postlist", {"postlist": 1}, 1e6, path="loopback")]
    text = words(draw(*PAPER, a=result(points, "software", complete=False))["postlist"])
    assert "Doorbell batching" not in text
    assert "SOFTWARE RDMA device, not hardware. Loopback, not the wire." in text
    assert "a is a partial result" in text


def test_the_same_input_gives_the_same_bytes_in_another_process_place_and_time(tmp_path):
    points = default_sweep("unsignaled") + default_sweep("setup-cost")[-2:]
    points += default_sweep("numa-loopback")[::16]
    outputs = []
    for seed, epoch in (("1", "0"), ("2", "1000000000")):
        folder = tmp_path / seed
        write(folder / "a.json", result(points, label="Zürich"))
        subprocess.run(
            [
                sys.executable,
                "-m",
                "rdmabench_plots",
                folder / "a.json",
                "-o",
                "out",
                *PAPER,
                "--format",
                "pdf,svg,png",
            ],
            env=os.environ
            | {"PYTHONPATH": str(ROOT / "plots"), "PYTHONHASHSEED": seed, "SOURCE_DATE_EPOCH": epoch},
            cwd=folder,
            capture_output=True,
            check=True,
        )
        outputs.append({path.name: path.read_bytes() for path in (folder / "out").iterdir()})
    assert {name.split(".")[1] for name in outputs[0]} == {"pdf", "svg", "png", "csv", "tex", "md"}
    assert [name for name in outputs[0] if outputs[0][name] != outputs[1][name]] == []


def test_a_character_that_no_font_has_gets_a_note_and_still_no_type_3(tmp_path, capsys):
    points = default_sweep("unsignaled")
    paths = [
        str(write(tmp_path / f"{n}.json", result(points, label=label)))
        for n, label in enumerate(["网卡 🚀", "😀 ☃"])
    ]
    assert main([*paths, "-o", str(tmp_path), *PAPER]) == 0
    assert capsys.readouterr().err.count("fonts lack a character") == 1
    assert_fonts_are_embedded_outlines(tmp_path / "unsignaled.pdf")


@pytest.mark.parametrize(("hosts", "nics"), [(8, 1), (40, 2)])
def test_a_scans_figures_are_fit_to_print(sheets, tmp_path, hosts, nics):
    document = scan(hosts, nics, slow=[3], lost=[5], failing=[1], kind="simulated")
    drawn = sheets(*PAPER, "--where", "measure=latency", a=document)
    assert len(drawn) == 2
    for sheet in drawn.values():
        assert_fit_to_print(sheet, tmp_path, device=MODEL)
