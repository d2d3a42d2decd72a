"""`rdmabench report` on results that were really measured, with the verdict of the real gate."""

import html
import json
import re
import subprocess

import pytest

from machines import DEADLINE

pytestmark = pytest.mark.on("sim")

SWEEP = "latency --op read -c rc,ud -s 8,64"
LENGTH = ["-n", "20", "--warmup", "1ms", "--repetitions", "3"]


def report(rig, *words, status=0):
    """The page's words, and the job."""
    path = rig.path(".html")
    job = rig.command("report", *words, "-o", path)
    assert job.wait() == status, str(job)
    if status:
        assert not path.exists()
        return "", job
    body = re.sub(r"(?s)<(script|style).*?</\1>", "", path.read_text())
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split()), job


def slowed(rig, source, factor, **device):
    """A copy whose every repetition has one latency, so that the verdict does not depend on this machine."""
    document = json.loads(source.read_text())
    document["launch_id"] += str(factor)
    for host in document["hosts"]:
        host["devices"][0] |= device
    for point in document["points"]:
        for number, repetition in enumerate(point.get("repetitions", [])):
            repetition["metrics"].update(latency_p50_ns=factor * (1e6 + number), latency_mean_ns=1e6)
            repetition["descheduled_seconds"] = 0
    path = rig.path(".json")
    path.write_text(json.dumps(document))
    return path


def test_a_measured_result_is_reported_with_its_caveats_and_reasons(rig):
    run = rig.run(SWEEP, "--label", "<b>mine</b>", length=LENGTH)
    text, job = report(rig, run.path)
    assert text.count("<b>mine</b>") > 1
    assert "SIMULATED NIC, not hardware. Loopback, not the wire." in text
    assert "SIMULATED NIC" in job.stderr
    assert f"Host {run.result['hosts'][0]['hostname']}" in text
    assert run.having("skipped")[0]["reason"] in text
    assert "Verdict" not in text


@pytest.mark.on("mlx5", "rxe")
def test_the_report_names_each_ends_card_and_software(rig):
    run = rig.run("latency --op read -c rc -s 8")
    release = rig.near.shell(f"readlink -f $(ldd {rig.program} | grep -o '/.*libibverbs.so.1')").strip()
    page = rig.path(".html")
    subprocess.run([rig.program, "report", run.path, "-o", page], check=True, timeout=DEADLINE)
    for host in run.result["hosts"]:
        (device,) = host["devices"]
        assert release.endswith(f".{host['rdma_core']}")
        assert (
            device["guid"] == rig.near.shell(f"cat /sys/class/infiniband/{device['name']}/node_guid").strip()
        )
        assert device["guid"] in page.read_text()
        assert "counters_before" in device
        if rig.kind == "mlx5":
            assert (device["product"], device["part_number"]) == ("Emulated card, not a NIC", "EMULATED-PN")
            assert device["pci_id"].startswith("15b3:")
        elif rig.kind == "rxe":
            assert "part_number" not in device
    doctor = rig.command("doctor", "--json", *rig.device)
    doctor.wait()
    recorded, seen = (
        {finding["check"] for finding in one["findings"]}
        for one in (run.result["doctor"], json.loads(doctor.stdout))
    )
    assert recorded == seen - {"earlier-errors"}


def test_two_results_get_the_gates_verdict_under_the_flags_given(rig):
    measured = rig.run(SWEEP, length=LENGTH).path
    before, after = slowed(rig, measured, 1), slowed(rig, measured, 2)
    text, _ = report(rig, before, after)
    assert "Verdict: regressed." in text
    assert "regressed latency/op:read/transport:rc/size:64 Median latency 1 ms 2 ms +100%" in text
    assert "Verdict: pass." in report(rig, before, after, "--threshold", "p50=150%")[0]
    assert "lots" in report(rig, before, after, "--threshold", "lots", status=2)[1].stderr

    ready = rig.path(".json")
    assert rig.command("compare", after, before, "--json", ready).wait() == 0
    assert "2 improved" in report(rig, ready)[0]


def test_set_ups_that_differ_are_not_compared_unless_allowed(rig):
    measured = rig.run(SWEEP, length=LENGTH).path
    before, after = slowed(rig, measured, 1), slowed(rig, measured, 1.001, mtu=1024)
    text, _ = report(rig, before, after)
    assert "Verdict: invalid" in text
    assert "--allow-change" in text
    assert "Verdict: pass." in report(rig, before, after, "--allow-change", "mtu")[0]


def test_one_result_is_held_to_a_limit(rig):
    text, _ = report(rig, slowed(rig, rig.run(SWEEP, length=LENGTH).path, 1), "--limit", "p50 <= 1ns")
    assert "against its limits" in text
    assert "Verdict: regressed." in text
    assert "limit: " in text
