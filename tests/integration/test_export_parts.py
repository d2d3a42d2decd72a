"""Exports of flows, nodes and suspects, and what Debian's node_exporter and promtool make of them."""

import csv
import http.client
import io
import json
import re
import subprocess
import sys
from datetime import datetime

import pytest

from launchers import HEALTHY, mpirun
from machines import DEADLINE, ROOT, unpacked_program, wait_until
from rig import PROGRAM, exactly, once, value

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]

SAMPLE = ROOT / "tests/formats/result-1.json"
SMALL_SCAN = ROOT / "tests/formats/fleet-1.json"


def run_export(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([PROGRAM, "export", *words], timeout=DEADLINE, **options)


def export(*words, **options):
    done = run_export(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(*words):
    return list(csv.DictReader(io.StringIO(export(*words))))


def gauges(path, name="nic0"):
    return export(path, "--format", "prometheus", "--name", name)


def samples(text):
    """A list of (name, labels, value). An empty label is the same as none."""
    return [
        (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)+)"', labels)), float(number))
        for name, labels, number in re.findall(r"(?m)^(rdmabench_\w+)\{(.*)\} (\S+)$", text)
    ]


def series(text):
    return sorted((name, sorted(labels.items())) for name, labels, _ in samples(text))


def by_label(text, gauge, label, **wanted):
    return {
        labels.get(label): number
        for name, labels, number in samples(text)
        if name == f"rdmabench_{gauge}" and wanted.items() <= labels.items()
    }


def verdict_of(path):
    (verdict,) = (name for name, is_so in by_label(gauges(path), "scan_verdict", "verdict").items() if is_so)
    return verdict


def changed(path, folder, change):
    result = json.loads(path.read_text())
    change(result)
    copy = folder / f"changed-{len(list(folder.iterdir()))}.json"
    copy.write_text(json.dumps(result))
    return copy


def alerts(folder, *texts, hours_later=1):
    """Evaluates the manual's rules on an export for each day. Returns the labels of each alert that fires."""
    (rules,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/import-export.md").read_text())
    (folder / "rules.yml").write_text(rules)
    days = {}
    for day, text in enumerate(texts):
        for line in re.findall(r"(?m)^rdmabench_.*", text):
            name, number = line.rsplit(" ", 1)
            # promtool's clock starts at 0.
            number = str(day * 86400) if "start_time" in name else number
            days.setdefault(name, ["_"] * len(texts))[day] = number
    inputs = [
        {"series": name, "values": " ".join(number for number in [*numbers, numbers[-1]] for _ in range(24))}
        for name, numbers in days.items()
    ]
    # promtool has no way to print a query's result but to say how it differs from nothing.
    hours = 24 * (len(texts) - 1) + hours_later
    query = {"expr": "ALERTS", "eval_time": f"{hours}h", "exp_samples": []}
    test = {"interval": "1h", "input_series": inputs, "promql_expr_test": [query]}
    suite = {"rule_files": ["rules.yml"], "evaluation_interval": "1h", "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(suite))
    command = [unpacked_program("promtool"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=DEADLINE)
    said = done.stdout + done.stderr
    assert done.returncode == 0 or "got:" in said, said
    fired = {}
    for labels in re.findall(r'\{__name__="ALERTS",(.*?)\} 1', said):
        alert = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        fired.setdefault(alert["alertname"], []).append(alert)
    return fired


def on_ranks(rig, words, *links):
    devices = [rig.profile(**HEALTHY | {"link_gbps": link}) for link in links]
    return mpirun(rig, words, devices)


def test_every_format_has_each_flow_and_the_points_total_stays(rig, tmp_path):
    words = "permutation -s 10000 -D 20ms --warmup 0 --repetitions 2"
    run = on_ranks(rig, words, 1, 1, 1, 0.5).finish()
    flows, total = run.point["flows"], value(run.point, "bits_per_second")
    *loads, probe = flows
    rates = [value(flow, "bits_per_second") for flow in loads]
    assert len(rates) == 4

    assert [float(row["bits_per_second"]) for row in table(run.path)] == [exactly(total)]
    rows = table(run.path, "--per", "flow")
    assert [(int(row["from_rank"]), int(row["to_rank"]), row["role"]) for row in rows] == [
        (flow["from"]["rank"], flow["to"]["rank"], flow.get("role", "")) for flow in flows
    ]
    assert [row["latency_kind"] for row in rows] == ["", "", "", "", "round_trip"]
    for row, flow in zip(rows, flows, strict=True):
        for metric, estimate in flow["metrics"].items():
            cells = [float(cell) if cell else None for cell in (row[metric], row[f"{metric}_high"])]
            assert cells == [(estimate or {}).get(key) for key in ("value", "high")], metric

    text = gauges(run.path)
    assert list(by_label(text, "bytes_per_second", "flow").items()) == [(None, exactly(total / 8))]
    of_flows = by_label(text, "flow_bytes_per_second", "flow")
    assert [of_flows[number] * 8 for number in "1234"] == exactly(rates)
    assert by_label(text, "flow_latency_p50_seconds", "role") == {
        "probe": exactly(value(probe, "latency_p50_ns") / 1e9)
    }

    def means(*flags):
        report = json.loads(export(run.path, "--format", "google-benchmark", *flags))
        return [row for row in report["benchmarks"] if row.get("aggregate_name") == "mean"]

    assert [row["bytes_per_second"] * 8 for row in means()] == [exactly(total)]
    *of_loads, of_probe = means("--per", "flow")
    assert [row["bytes_per_second"] * 8 for row in of_loads] == exactly(rates)
    assert of_probe["run_name"].startswith(f"{run.point['name']}/probe:5/from:")

    script = "import json, sys, rdmabench_plots as p; print(json.dumps(p.load(sys.argv[1]).rows('flow')))"
    listed = subprocess.check_output(
        [sys.executable, "-c", script, run.path], cwd=ROOT / "plots", timeout=DEADLINE
    )
    assert {(row["flow"], row["to_rank"], row["metric"]): row["value"] for row in json.loads(listed)} == {
        (number, flow["to"]["rank"], metric): estimate["value"]
        for number, flow in enumerate(flows, start=1)
        for metric, estimate in flow["metrics"].items()
        if estimate
    }

    # The next night has another launch, file and seed, and the link has been mended. Which percentiles
    # the probe has depends on its number of samples.
    mended = gauges(on_ranks(rig, words, 1, 1, 1, 1).finish().path)
    assert [one for one in series(mended) if "probe" not in str(one)] == [
        one for one in series(text) if "probe" not in str(one)
    ]
    assert alerts(tmp_path, mended) == {}
    fired = alerts(tmp_path, mended, mended, text)
    assert set(fired) == {"SlowFlow", "ThroughputBelowLastWeek"}
    slow = [str(flow["from"]["rank"]) for flow, rate in zip(loads, rates, strict=True) if rate < 0.6e9]
    assert [alert["from_rank"] for alert in fired["SlowFlow"]] == slow == ["3"]


def test_a_scan_gives_its_verdict_nodes_and_suspects(rig, tmp_path):
    words = "fleet -s 10000 -n 20 --warmup 0 --repetitions 3"
    good = on_ranks(rig, words, *[1] * 8).finish()
    bad = on_ranks(rig, words, 1, 1, 1, 1, 1, 0.5, 1, 1).finish(1)
    nodes, (suspect,) = bad.result["fleet"]["nodes"], bad.result["suspects"]
    statuses = ["suspect" if node["rank"] == 5 else "good" for node in nodes]
    assert [verdict_of(path) for path in (good.path, bad.path, SMALL_SCAN)] == [
        "good",
        "bad",
        "inconclusive",
    ]

    rows = table(bad.path, "--per", "node")
    assert [(row["node"], row["status"], row["verdict"]) for row in rows] == [
        (node["name"], status, "bad") for node, status in zip(nodes, statuses, strict=True)
    ]
    columns = [f"{one['name']}/{one['metric']}" for one in bad.result["fleet"]["quantities"]]
    assert [[float(row[column]) for column in columns] for row in rows] == [node["values"] for node in nodes]
    (row,) = table(good.path, bad.path, "--per", "suspect")
    assert (row["node"], row["evidence"], row["reason"]) == (suspect["node"], "slow", suspect["reason"])
    assert float(row[columns[1]]) < float(row[columns[1] + "_limit"]) < float(row[columns[1] + "_median"])

    text, good_text = gauges(bad.path), gauges(good.path)
    assert by_label(text, "node_bytes_per_second", "node") == {
        node["name"]: exactly(node["values"][1] / 8) for node in nodes
    }
    assert by_label(text, "node_latency_p50_seconds", "node") == {
        node["name"]: exactly(node["values"][0] / 1e9) for node in nodes
    }
    assert list(by_label(text, "node_status", "node", status="suspect").values()) == [0, 0, 0, 0, 0, 1, 0, 0]
    assert [by_label(one, "scan_suspects", "export") for one in (good_text, text)] == [
        {"nic0": 0},
        {"nic0": 1},
    ]
    # The second scan drew other pairs and took more rounds, but lost no series.
    assert not [one for one in series(good_text) if one not in series(text)]

    report = json.loads(export(bad.path, "--format", "google-benchmark", "--per", "node"))
    assert [report["context"][key] for key in ("scan_verdict", "scan_suspects")] == [
        "bad",
        suspect["node"],
    ]
    rates = {
        row["run_name"]: row["bytes_per_second"]
        for row in report["benchmarks"]
        if "bytes_per_second" in row and row.get("aggregate_name") == "median"
    }
    assert len(rates) == 8
    assert min(rates, key=rates.get).endswith(suspect["node"])

    assert alerts(tmp_path, good_text) == {}
    fired = alerts(tmp_path, good_text, text)
    assert set(fired) == {"ScanNotGood", "SuspectNode"}
    assert [alert["node"] for alert in fired["SuspectNode"]] == [suspect["node"]]
    assert set(alerts(tmp_path, gauges(SMALL_SCAN))) == {"ScanNotGood"}

    def blame(scan):
        scan["fleet"] |= {
            "verdict": "bad",
            "bad_rails": [{"rail": "sim0"}],
            "bad_paths": [{"first": "b", "second": "a"}],
        }

    blamed = gauges(changed(good.path, tmp_path, blame))
    assert by_label(blamed, "bad_rail_info", "rail") == {"sim0": 1}
    assert by_label(blamed, "bad_path_info", "first", second="b") == {"a": 1}
    assert set(alerts(tmp_path, blamed)) == {"ScanNotGood"}


def test_a_rank_that_never_came_is_a_suspect_without_a_node(rig, tmp_path):
    evidence = [{"kind": "lost", "text": "it never came"}]
    lost = [
        {"rank": rank, "host": '=n"9', "device": None, "reason": "it never came", "evidence": evidence}
        for rank in (3, 4)
    ]
    path = changed(SMALL_SCAN, tmp_path, lambda scan: scan.update(suspects=lost))
    assert [(row["rank"], row["host"], row["status"]) for row in table(path, "--per", "node")] == [
        *((rank, "vm", "unjudged") for rank in "012"),
        *((rank, "'=n\"9", "suspect") for rank in "34"),
    ]
    assert by_label(gauges(path), "suspect_info", "rank", host=r"=n\"9", evidence="lost") == {"3": 1, "4": 1}
    assert verdict_of(path) == "bad"


@pytest.mark.parametrize(
    "damage",
    [
        lambda scan: scan["fleet"].pop("nodes"),
        lambda scan: scan["fleet"]["nodes"][0]["values"].pop(),
        lambda scan: scan.update(suspects="none"),
        lambda scan: scan["points"][0]["flows"][0].update(metrics={"latency_p50_ns": "fast"}),
    ],
)
def test_a_damaged_scan_is_refused(rig, tmp_path, damage):
    done = run_export(changed(SMALL_SCAN, tmp_path, damage), "--format", "prometheus")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is damaged in" in done.stderr


def test_the_alerts_see_a_result_that_is_missing_stale_partial_or_failed(rig, tmp_path):
    def spoil(result):
        result["complete"] = False
        result["points"][0] |= {"status": "failed", "reason": "it broke"}

    path = rig.run("bandwidth --op write -c rc -s 64", length=once(50)).path
    assert alerts(tmp_path, gauges(path), hours_later=25) == {}
    fired = alerts(tmp_path, gauges(changed(path, tmp_path, spoil), "nic1"), hours_later=27)
    assert set(fired) == {"ResultMissing", "ResultStale", "ResultPartial", "PointFailed"}


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    except ConnectionRefusedError:
        return None
    finally:
        connection.close()


def test_node_exporter_serves_every_series_of_every_file_in_a_folder(rig, tmp_path):
    two_ports = {"device": rig.profile(ports=2), "length": once(50)}
    first, second, other_suite = (
        rig.run(words, **two_ports).path
        for words in (
            "bandwidth --op write -c rc -s 64 -i 1",
            "bandwidth --op write -c rc -s 64 -i 2",
            "latency --op read -c rc -s 64 -i 1",
        )
    )
    for name, path in (
        ("a", first),
        ("again", first),
        ("a.prom", first),
        ("old", SAMPLE),
        ("scan", SMALL_SCAN),
    ):
        export(path, "-o", tmp_path / f"{name}.prom")
    export(first, second, "-o", tmp_path / "both.prom")
    for name in "redirected", "redirected-too":
        with (temporary := tmp_path / f"{name}.prom.4711").open("w") as stream:
            export(first, "--format", "prometheus", stdout=stream)
        temporary.rename(tmp_path / f"{name}.prom")
    for number, path in enumerate([first, second, other_suite]):
        (tmp_path / f"piped-{number}.prom").write_text(export(path, "--format", "prometheus"))
    (tmp_path / "named.prom").write_text(gauges(first, "named"))

    port = rig.free_port()
    flags = [
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={tmp_path}",
    ]
    server = rig.near.start(
        [unpacked_program("prometheus-node-exporter"), f"--web.listen-address=127.0.0.1:{port}", *flags]
    )
    rig.background.append(server)
    served = wait_until(lambda: scrape(port), lambda: f"an answer from {server}")

    written = "".join(path.read_text() for path in tmp_path.glob("*.prom"))
    assert series(served) == series(written)
    assert "node_textfile_scrape_error 0" in served
    assert "level=error" not in server.stderr, server.stderr
    starts = by_label(served, "result_start_time_seconds", "export")
    assert set(starts) == {
        *("a", "again", "a.prom", "old", "scan", "both", "redirected", "redirected-too", "named"),
        *("bandwidth@sim0", "bandwidth@sim0/2", "latency@sim0"),
    }
    assert starts["old"] == datetime.fromisoformat(json.loads(SAMPLE.read_text())["started_at"]).timestamp()
    # Files of the first release may lie in the folder too, and their help must agree.
    assert "# HELP rdmabench_bytes_per_second The point's bits_per_second, in base units.\n" in written
    for path in tmp_path / "scan.prom", tmp_path / "both.prom":
        command = [unpacked_program("promtool"), "check", "metrics"]
        check = subprocess.run(
            command, input=path.read_text(), capture_output=True, text=True, timeout=DEADLINE
        )
        assert (check.returncode, check.stdout + check.stderr) == (0, "")
