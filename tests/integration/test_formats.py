"""What users stored with any release opens, whole. tests/formats/ has a sample of each version."""

import csv
import html
import io
import json

import jsonschema
import pytest

from machines import ROOT
from rig import load_result, once, value

pytestmark = pytest.mark.on("sim")

FORMATS = ROOT / "tests/formats"
KINDS = {"result", "fleet", "findings", "search", "comparison", "suite", "profile"}


def each_sample(*patterns):
    samples = sorted(path for pattern in patterns for path in FORMATS.glob(pattern))
    assert samples
    return pytest.mark.parametrize("sample", samples, ids=lambda path: path.name)


def validated(sample, kind):
    document = json.loads(sample.read_text())
    jsonschema.validate(document, json.loads((ROOT / f"results/{kind}.schema.json").read_text()))
    return document


def output_of(rig, *words):
    job = rig.command(*words)
    assert job.wait() == 0, str(job)
    return job.stdout


def reported(rig, *files):
    output_of(rig, "report", *files, "-o", page := rig.path(".html"))
    return html.unescape(page.read_text())


def figures_of(rig, sample):
    output_of(rig, "plot", sample, "--format", "svg", "-o", folder := rig.path("-figures"))
    return "".join(path.read_text() for path in folder.iterdir())


def test_every_sample_is_of_a_kind_that_is_opened_here():
    assert {path.name.partition("-")[0] for path in FORMATS.iterdir()} == KINDS


@each_sample("result-*", "fleet-*", "findings-*", "search-*")
def test_a_result_keeps_every_point_and_figure(rig, sample):
    if sample.suffix == ".journal":
        journal, sample = sample, rig.path(".json")
        output_of(rig, "recover", journal, "-o", sample)
    points = load_result(sample)["points"]
    rows = list(csv.DictReader(io.StringIO(output_of(rig, "export", sample))))
    assert [row["name"] for row in rows] == [point["name"] for point in points] != []
    for row, point in zip(rows, points, strict=True):
        for metric in filter(point.get("metrics", {}).get, point.get("metrics", {})):
            assert float(row[metric]) == pytest.approx(value(point, metric))
    assert figures_of(rig, sample)


def test_a_scan_of_version_1_compares_by_node(rig):
    sample = FORMATS / "fleet-1.json"
    job = rig.command("compare", sample, sample, "--format", "json")
    assert job.wait() in (0, 3), str(job)
    assert [row["change"] for row in json.loads(job.stdout)["rows"]] == [0] * 6


@each_sample("findings-*")
def test_findings_are_reported(rig, sample):
    findings = validated(sample, "findings")["findings"]
    found = [finding["text"] for finding in findings.values() if finding["value"] is not None]
    page = reported(rig, sample)
    assert found
    assert [text for text in found if text not in page] == []


@each_sample("search-*")
def test_a_complete_search_says_again_what_it_found(rig, sample):
    (copy := rig.path(".json")).write_text(sample.read_text())
    job = rig.command("search", "-d", "sim", "--resume", "-o", copy)
    assert job.wait() == 1, str(job)
    (anomaly,) = load_result(sample)["anomalies"]
    assert anomaly["summary"] in job.stdout
    assert anomaly["avoids"] in job.stdout


@each_sample("comparison-*")
def test_a_comparison_is_drawn_and_reported(rig, sample):
    comparison = validated(sample, "comparison")
    assert "regressed" in figures_of(rig, sample).lower()
    page = reported(rig, FORMATS / "result-1.json", sample)
    assert comparison["rows"]
    assert [row["point"] for row in comparison["rows"] if row["point"] not in page] == []


@each_sample("suite-*")
def test_a_suite_runs(rig, sample):
    assert rig.run(str(sample), length=["--extra-time", "1s"]).verified()


@pytest.mark.usefixtures("driven_clock")
def test_a_profile_of_version_1_gives_the_nic_that_it_describes(rig):
    device = f"sim:{FORMATS / 'profile-1.json'}"
    run = rig.run("latency --op read,send -c rc,uc -s 1000 -i 2", device=device, length=once(5, warmup="1ms"))
    nic = run.result["hosts"][0]["devices"][0]
    facts = {"firmware": "1.2.3", "mtu": 2048, "gid": "192.0.2.7", "gid_index": 3, "netdev": "sample0"}
    assert facts.items() <= nic.items()
    assert nic["max_inline"] == {"rc": 200, "ud": 200}
    # A doorbell and a request, the bytes, and the delay twice or once.
    assert [value(point, "latency_min_ns") for point in run.verified()] == [11_400, 6400]
