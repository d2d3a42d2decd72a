"""`--redact`: names and addresses are planted through real runs, and every byte of the output is searched."""

import base64
import json
import re
import tarfile
from pathlib import Path

import pytest

from machines import ROOT
from rig import BRIEFLY, PROGRAM, Run, load_result

pytestmark = pytest.mark.on("sim")

HOSTS = ["zebra07.okapi-lab.example", "zebra08", "zebra09", "Quagga"]
PLANTED = ["zebra", "quagga", "okapi", "wombat", "127.77."]


def user_namespace(rig):
    """The words that enter it. Simulated NICs reach each other only within one."""
    holder = rig.command("--map-root-user", "sh", "-c", "echo $$; exec sleep 600", program="unshare")
    holder.wait_for_text("\n")
    return ["nsenter", "--user", "--preserve-credentials", "--target", holder.stdout.strip()]


def start_on(rig, namespace, host, *words, environment=None):
    """Starts the command where the kernel has that name for the host."""
    renamed = ["unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh"]
    return rig.command(*namespace[1:], *renamed, *words, program=namespace[0], environment=environment)


def run_on(rig, hosts, words, status=0, slow=()):
    """Rank 0 is the first of the hosts. Each of the others has an agent at an address of its own."""
    folder = rig.path(".home") / "wombat's runs"
    folder.mkdir(parents=True)
    devices = []
    for host in hosts:
        profile = folder / f"{host}.profile.json"
        profile.write_text(
            json.dumps({"latency_ns": 10_000, "link_gbps": 0.5 if host in slow else 1, "mtu": 1024})
        )
        devices.append(f"sim:{profile}")
    namespace, peers = user_namespace(rig), []
    for number, (host, device) in enumerate(zip(hosts[1:], devices[1:], strict=True)):
        serve = [PROGRAM, "serve", "--listen", f"127.77.0.{number + 2}", "-p", "0", "-d", device]
        agent = start_on(rig, namespace, host, *serve)
        agent.wait_for_text("serving on")
        peers.append(re.search(r"127\.77\.0\.\d+:\d+", agent.stderr)[0])
    path = folder / f"{hosts[0]}.json"
    flags = ["--hosts" if len(peers) > 1 else "--peer", ",".join(peers), "-d", devices[0], "-o", path]
    return Run(start_on(rig, namespace, hosts[0], PROGRAM, "run", *words, *flags), path).finish(status)


def output_of(rig, *words, status=0):
    job = rig.command(*words)
    assert job.wait() == status, str(job)
    return job.stdout if status == 0 else job.stderr


def assert_clean(text, *more):
    images = re.findall(r"data:image/svg\+xml;base64,([\w+/=]+)", text)
    whole = re.sub(r"base64,[\w+/=]+", "", text + "".join(base64.b64decode(one).decode() for one in images))
    for secret in (*PLANTED, *more):
        at = whole.lower().find(secret.lower())
        assert at < 0, whole[max(at - 80, 0) : at + 80]


def identifiers(result):
    devices = [device for host in result["hosts"] for device in host["devices"]]
    found = [device[key] for device in devices for key in ("guid", "gid") if device.get(key)]
    return [one for one in found if "127.0.0.1" not in one]


@pytest.mark.usefixtures("driven_clock")
def test_a_scan_still_reads_and_no_format_or_report_has_a_name(rig):
    words = [
        "fleet",
        "-s",
        "10000",
        "-n",
        "20",
        "--warmup",
        "0",
        "--repetitions",
        "3",
        "--label",
        "zebra08run",
    ]
    words += ["--limit", "bandwidth >= 800Mbps", "--limit", "p50 <= 1ms"]
    run = run_on(rig, [*HOSTS, "zebra10"], words, status=1, slow=["zebra08", "zebra09"])
    assert run.result["fleet"]["host_list"] == "zebra[08-09]"
    secrets = [*identifiers(run.result), "pytest-of"]
    path = rig.path(".json")
    output_of(rig, "export", "--redact", run.path, "-o", path)
    assert_clean(path.read_text(), *secrets)
    result = load_result(path)
    assert [host["hostname"] for host in result["hosts"]] == [f"host{number}" for number in range(1, 6)]
    assert result["fleet"]["host_list"] == "host[2-3]"
    assert [suspect["node"] for suspect in result["suspects"]] == ["host2/sim0", "host3/sim0"]
    assert [point["metrics"] for point in result["points"]] == [point["metrics"] for point in run.points]
    assert "host2" in output_of(rig, "export", path, "--per", "suspect")
    for form in ("csv", "google-benchmark", "prometheus"):
        assert_clean(output_of(rig, "export", "--redact", "--format", form, run.path), *secrets)
    page = output_of(rig, "report", "--redact", run.path, "--title", "Is zebra09 bad?", "-o", "-")
    assert_clean(page, *secrets)
    assert "Is host3 bad?" in page
    assert "image/svg" in page


def test_a_comparison_and_a_history_have_the_same_stand_ins_throughout(rig):
    words = ["latency", "--op", "read", "-c", "rc", "-s", "8", *BRIEFLY]
    before, after = (run_on(rig, hosts, words).path for hosts in (HOSTS[:2], HOSTS[3:1:-1]))
    comparison, folder = rig.path(".json"), rig.path(".public")
    rig.command("compare", before, after, "--json", comparison).wait()
    assert "zebra" in comparison.read_text()
    copies = output_of(rig, "export", "--redact", before, after, comparison, "-o", f"{folder}/").split()
    assert [Path(copy).name for copy in copies[:2]] == ["host1.json", "host3.json"]
    assert_clean("".join(path.read_text() for path in folder.iterdir()), "pytest-of")
    assert "name the results" in output_of(rig, "report", "--redact", comparison, status=2)
    assert before.name in output_of(rig, "report", "--redact", comparison, after, status=2)
    judged = rig.command("compare", *copies[:2], "--allow-change", "host", "--format", "full")
    judged.wait()
    assert "A result is redacted" in judged.stdout
    nights = rig.path(".zebra08")
    nights.mkdir()
    for path in (before, after):
        (nights / path.name).write_bytes(path.read_bytes())
    (nights / "quagga-cut.json").write_text(before.read_text()[:900])
    assert_clean(output_of(rig, "report", "--redact", nights, comparison, "-o", "-"), "pytest-of")


def test_a_journal_is_redacted_as_a_result_is_and_broken_json_is_left_out(rig):
    journal, broken, folder = rig.path(".json.journal"), rig.path(".json"), rig.path(".public")
    text = (ROOT / "tests/formats/result-1.json.journal").read_text()
    assert '"host":"vm"' in text and re.search(r'"lid":\d', text)
    journal.write_text(
        text.replace('"run","', '"run","--peer","zebra07","--send-to","wombat/x","', 1) + '{"host":"vm'
    )
    assert "zebra07" in journal.read_text()
    broken.write_text('{"hosts": [{"hostname": "vm"')
    (copy,) = output_of(rig, "export", "--redact", journal, broken, "-o", f"{folder}/").split()
    assert not re.search(r'"vm|"lid":\d|zebra|wombat', Path(copy).read_text())
    output_of(rig, "recover", copy, "-o", rig.path(".json"))


def test_hosts_named_like_words_damage_no_other_text(rig):
    run = run_on(
        rig,
        ["a", "read"],
        ["latency", "--op", "read", "-c", "rc,ud", "-s", "8", "--label", "a read test", *BRIEFLY],
    )
    result = json.loads(output_of(rig, "export", "--redact", run.path))
    assert [host["hostname"] for host in result["hosts"]] == ["host1", "host2"]
    assert result["label"] == "a read test"
    assert result["hosts"][0]["command_line"][1:5] == ["run", "latency", "--op", "read"]
    for key in ("name", "params", "reason"):
        assert [point.get(key) for point in result["points"]] == [point.get(key) for point in run.points]
    assert {finding["host"] for finding in result["doctor"]["findings"]} == {"host1", "host2"}
    assert [(flow["from"]["host"], flow["to"]["host"]) for flow in result["points"][0]["flows"]] == [
        ("host1", "host2")
    ]


def test_an_imported_log_loses_its_name_and_the_lines_that_it_quotes(rig):
    log = rig.path(".logs") / "zebra07-to-quagga.log"
    log.parent.mkdir()
    seed = (ROOT / "tests/fuzz/seeds/perftest-logs/bandwidth").read_text()
    log.write_text(seed + "Couldn't connect to okapi:18515\n")
    path = rig.path(".json")
    output_of(rig, "import", log, "-o", path)
    assert "okapi" in path.read_text()
    assert_clean(output_of(rig, "export", "--redact", path))


@pytest.mark.on("mlx5-roce")
def test_the_file_from_test_nic_has_no_name_or_address(rig):
    home = rig.path(".home") / "wombat"
    (home / "ci").mkdir(parents=True)
    (home / "results").mkdir()
    (home / "tests/integration").mkdir(parents=True)
    (home / "ci/test-nic").write_bytes((ROOT / "ci/test-nic").read_bytes())
    (home / "tests/integration/conftest.py").write_text(
        "def pytest_addoption(parser):\n    parser.addoption('--target')\n"
    )
    (home / "tests/integration/test_it.py").write_text(
        "import os, pytest\n"
        "@pytest.mark.on_target\n"
        "def test_fails():\n"
        "    assert [os.uname().nodename * 9, os.getcwd(), 'fd77::7'] == '127.77.0.9'\n"
    )
    command = ["bash", home / "ci/test-nic", "mlx5_0"]
    job = start_on(rig, user_namespace(rig), HOSTS[0], *command, environment={"RDMABENCH": PROGRAM})
    assert job.wait() == 1, str(job)
    assert "zebra07" in job.stdout
    (archive,) = (home / "results").iterdir()
    with tarfile.open(archive) as packed:
        assert {member.uname for member in packed} == {""}
        files = {
            Path(one.name).name: packed.extractfile(one).read().decode() for one in packed if one.isfile()
        }
    assert files.keys() == {"host.txt", "doctor.txt", "tests.txt", "tests.xml"}
    assert "mlx5_0 port 1 on host1" in files["doctor.txt"]
    assert "1 failed" in files["tests.txt"]
    assert_clean(
        "".join(files.values()), "fd77", "'ze", *identifiers(rig.run("latency --op read -c rc -s 8").result)
    )
