"""The CSV, LaTeX and Markdown beside a figure."""

import csv
import re
import subprocess

import pytest

from figure_contents import curves
from rdmabench_plots.cli import main
from rdmabench_plots.model import Estimate
from rdmabench_plots.table_formats import csv_text, markdown_text
from rdmabench_plots.tables import estimate_text
from synthetic_results import (
    change,
    comparison,
    default_sweep,
    latency_point,
    rate_point,
    result,
    sweep,
    write,
)

HOSTILE = [
    r"\input{missing} \end{table} 100% $x^2_ & #1 ~ {",
    '[3pt] *a* `b` <img src=x> | "c" -- !` \x1b\n\\\\',
    "=1+1, Zürich µ 网卡 🚀 ^^41",
]


def read_csv(text):
    return list(csv.DictReader(text.splitlines()))


def test_the_csv_holds_what_is_drawn_in_base_units(sheets):
    sheet = sheets(a=result(default_sweep("postlist"), "simulated"))["postlist"]
    rows = read_csv(csv_text(sheet.rows()))
    lines = [line for axes in sheet.figure.axes for line in curves(axes)]
    drawn = [(x, y) for line in lines for x, y in zip(*line.get_data())]
    assert [(int(row["postlist"]), float(row["value"])) for row in rows] == drawn
    value = float(rows[0]["value"])
    assert rows[0] == {
        **{
            "label": "a",
            "benchmark": "postlist",
            "point": "postlist/op:write/transport:rc/size:32/postlist:1",
        },
        **{"op": "write", "transport": "rc", "size": "32", "postlist": "1", "metric": "ops_per_second"},
        **{"value": str(value), "low": str(value * 0.95), "high": str(value * 1.05), "latency_kind": ""},
        "devices": "nic_0 (simulated) on alpha, nic_1 (simulated) on beta",
        **{"device_kind": "simulated", "path": "wire"},
    }


def test_a_distributions_csv_has_its_buckets_and_its_table_the_percentiles(sheets):
    histogram = {"count": 4, "buckets": [[100, 109, 3], [200, 219, 1]]}
    sheet = sheets(a=result([latency_point("latency", {"size": 8}, 104, histogram=histogram)]))["latency-cdf"]
    buckets = [[row[key] for key in ("lowest_ns", "highest_ns", "samples", "share")] for row in sheet.rows()]
    assert buckets == [[100, 109, 3, 0.75], [200, 219, 1, 1]]
    assert (sheet.table().header, sheet.table().rows) == (["Median latency (ns)"], [["104 ± 6"]])


def test_a_table_has_a_column_for_each_series_and_a_dash_for_a_gap(sheets):
    rates = {("rc", 1): 1e6, ("rc", 8): 12.5e6, ("ud", 1): 2e6}
    points = [
        rate_point("postlist", {"transport": t, "size": 32, "postlist": n}, rate)
        for (t, n), rate in rates.items()
    ]
    assert markdown_text(sheets(a=result(points))["postlist"].table()).splitlines() == [
        "| Work requests per doorbell | RC (Mops/s) | UD (Mops/s) |",
        "| --- | ---: | ---: |",
        "| 1 | 1.00 ± 0.05 | 2.00 ± 0.10 |",
        "| 8 | 12.5 ± 0.7 | – |",
        "",
        "Doorbell batching — 32 B. Values: message rate. ± covers the 95% interval over the repetitions. "
        r"a: nic\_0 on alpha → nic\_1 on beta, over the wire.",
    ]


@pytest.mark.parametrize(
    "benchmark_name", ["load-latency", "function-shipping", "interference", "numa-loopback"]
)
def test_no_value_of_a_figure_is_lost_from_its_table(sheets, benchmark_name):
    points = default_sweep(benchmark_name)[:16]
    for sheet in sheets(a=result(points), b=result(points)).values():
        table = sheet.table()
        cells = [cell for row in table.rows for cell in row[table.key_columns :] if cell != "–"]
        rows = sheet.rows()
        values = {
            (row["label"], row["point"], row.get(key))
            for row in rows
            for key in ("metric", "x_metric")
            if key in row
        }
        assert len(cells) == len(values)


def test_a_margin_is_never_rounded_down_to_nothing():
    assert estimate_text(Estimate(99.96, 99.95, 99.97), 1) == "100 ± 1"
    assert estimate_text(Estimate(1234, None, None), 1e6) == "0.00123"
    assert estimate_text(Estimate(0, 0, 0), 1) == "0 ± 0"


@pytest.fixture(scope="module")
def hostile_folder(tmp_path_factory):
    """Short, long and wide tables, with hostile text in headings, first cells and captions."""
    folder = tmp_path_factory.mktemp("hostile")
    points = [rate_point("postlist", axes, 1e6) for axes in sweep(mode=HOSTILE, postlist=range(1, 16))]
    points += [rate_point("unsignaled", {"signal_every": 1}, 1e6), *default_sweep("load-latency")]
    documents = [result(points, "simulated", label=label) for label in HOSTILE]
    documents.append(comparison([change(text, -0.1, "regressed") for text in HOSTILE]))
    paths = [str(write(folder / f"{n}.json", document)) for n, document in enumerate(documents)]
    assert main([*paths, "-o", str(folder), "--style", "paper"]) == 0
    return folder


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_latex_compiles_with_hostile_labels_and_prints_them(hostile_folder, columns):
    tables = sorted(hostile_folder.glob("*.tex"))
    assert len(tables) == 5
    body = "".join(rf"\input{{{table.stem}}}\clearpage" for table in tables)
    (hostile_folder / "paper.ltx").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage[margin=0.75in]{{geometry}}\usepackage{{booktabs,graphicx}}"
        rf"\begin{{document}}\noindent\includegraphics[width=\linewidth]{{unsignaled.pdf}}{body}\end{{document}}"
    )

    def run(*command):
        done = subprocess.run(
            command, cwd=hostile_folder, capture_output=True, text=True, errors="replace", timeout=300
        )
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.ltx")
    assert "Float too large" not in log
    assert [line for line in re.findall(r"Overfull \\hbox \((\d+)", log) if int(line) > 20] == []
    assert "Type 3" not in run("pdffonts", "paper.pdf")
    text = run("pdftotext", "-layout", "paper.pdf", "-")
    for shown in (
        r"\input{missing}",
        r"\end{table}",
        "100%",
        "[3pt]",
        "<img",
        "(U+7F51)",
        "continued",
        "1.00 ± 0.05",
    ):
        assert shown in text


def test_markdown_keeps_its_columns_and_has_no_markup(hostile_folder):
    for path in hostile_folder.glob("*.md"):
        text = re.sub(r"\\.", "", path.read_text())
        assert len({line.count("|") for line in text.splitlines() if line.startswith("|")}) == 1
        assert not set(text) & set("<>*_`[]\x1b")


def test_a_spreadsheet_finds_no_formula_in_the_csv(hostile_folder):
    labels = {row["label"] for row in read_csv((hostile_folder / "unsignaled.csv").read_text())}
    assert len(labels) == 3
    assert {HOSTILE[0], "'" + HOSTILE[2]} < labels


@pytest.mark.parametrize(
    ("flags", "extensions"),
    [
        ("--tables markdown", ".csv .md .png"),
        ("--style paper", ".csv .md .pdf .tex"),
        ("--style paper --tables none", ".csv .pdf"),
    ],
)
def test_the_flags_choose_the_files(tmp_path, flags, extensions):
    path = write(tmp_path / "a.json", result(default_sweep("unsignaled")))
    assert main([str(path), "-o", str(tmp_path / "out"), "--name", "fig.1", *flags.split()]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"fig.1{end}" for end in extensions.split()
    ]
