"""rdmabench as a user runs it, on one target. Every result that passes through here is validated."""

import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

from machines import DEADLINE, ROOT, CardHost, Job, ThisMachine, boot_guests, read, shut_down, wait_until

PROGRAM = Path(os.environ.get("RDMABENCH", ROOT / "build/rdmabench"))
VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "results/result.schema.json").read_text()))
METRICS = {row["name"] for row in json.loads((ROOT / "plots/rdmabench_plots/metrics.json").read_text())}
BRIEFLY = ["-n", "60", "--warmup", "1ms", "--repetitions", "1"]
# For emulated guests, crowded ranks and long sweeps, which take seconds over the usual 400 messages.
SHORT_CHECK = ["--check-messages", "12"]
SET_THEIR_OWN_CHECK = {"--check-messages", "--no-verify", "--like", "stream", "relay", "setup-cost"}
ALL_OPERATIONS = "write,read,send,write-imm,send-imm,fetch-add,compare-swap"
SUITES = sorted(path.stem for path in (ROOT / "benchmarks/suites").glob("*.json"))
BENCHMARKS = ["latency", "bandwidth", "postlist", "postlist-latency", "inline", "unsignaled", "numa-loopback"]
# These can stall a NIC, so no test may run them on the target "device".
HOSTILE = {"rnr-storm", "registration-storm"}
GUESTS = ("rxe", "rxe-pair", "siw", "siw-pair")
CARDS = ("mlx5-ib", "mlx5-roce", "mlx5-ib:newest", "mlx5-roce:newest", "efa", "efa:newest")
# Each of pytest's workers has its own, below those that the kernel gives to outgoing connections.
FIRST_PORT = 10000 + 200 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 100)
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 200))


def is_free(port):
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


def load_result(path):
    result = json.loads(path.read_text(), parse_constant=refuse_constant)
    VALIDATOR.validate(result)
    names = [point["name"] for point in result["points"]]
    assert len(set(names)) == len(names)
    tallies = (tally for point in result["points"] for tally in (point, *point.get("flows", [])))
    used = {re.sub(r"^class\d+_", "", name) for tally in tallies for name in tally.get("metrics", {})}
    unknown = used - METRICS
    if any("kernel_qps" in point["params"] for point in result["points"]):
        unknown = {name for name in unknown if not name.endswith("_per_operation")}
    assert not unknown, f"plots/rdmabench_plots/metrics.json lacks {sorted(unknown)}"
    return result


@dataclass
class Run:
    job: Job
    path: Path

    def __post_init__(self):
        self.result = None
        self.job.machine.runs.append(self)

    def finish(self, status=0):
        assert self.job.wait() == status, str(self.job)
        assert "broken" not in self.job.stderr, str(self.job)
        assert "did not release" not in self.job.stderr, str(self.job)
        self.result = load_result(self.path) if self.path.exists() else None
        return self

    @property
    def journal(self):
        return self.path.with_name(self.path.name + ".journal")

    def wait_for_first_point(self):
        wait_until(lambda: '{"begin"' in read(self.journal) or self.job.has_ended(), "the first point")

    @property
    def text(self):
        return self.job.stdout + self.job.stderr

    @property
    def points(self):
        return self.result["points"]

    @property
    def point(self):
        (point,) = self.points
        return point

    def having(self, status="ok", **params):
        return [
            point
            for point in self.points
            if point["status"] == status and params.items() <= point["params"].items()
        ]

    def verified(self):
        """The points that ran, of which there are some, each with its payload checked."""
        for point in self.having():
            assert point["payload_check"] == "passed", point["name"]
            for repetition in point["repetitions"]:
                assert repetition["operations"] > 0
                assert repetition["verified_bytes"] > 0 or point["params"]["size"] == 0, point["name"]
        assert self.having(), self.text
        return self.having()


def benchmark_names():
    listing = subprocess.check_output([PROGRAM, "list", "benchmarks"], text=True, timeout=DEADLINE)
    return re.findall(r"(?m)^  ([a-z-]+) ", listing)


def once(count, warmup="0"):
    return ["-n", str(count), "--warmup", warmup, "--repetitions", "1"]


def value(point, metric):
    return point["metrics"][metric]["value"]


def exactly(number):
    """Equal but for the rounding of a double."""
    return pytest.approx(number, rel=1e-12)


def counted(point, name):
    return sum(port["hw_counters"][name] for port in point["counters"])


def card_qps(job):
    """What an emulated card logged under CARD_LOG=1 for each QP that the job destroyed."""
    lines = re.findall(r"emulated card: qp (.*)", job.stderr)
    qps = [dict(pair.split("=") for pair in line.split()) for line in lines]
    names = ("type", "qpn", "register")
    return [{key: text if key in names else float(text) for key, text in qp.items()} for qp in qps]


def kind_of(target):
    """Every link and rdma-core of one emulated card is the same kind of target."""
    place = target.partition(":")[0]
    return place.partition("-")[0] if target in CARDS else place


class Rig:
    def __init__(self, target, folder, is_core=False):
        # A check run costs a guest as much as the repetition, so the core tests leave it to those about it.
        self.check = ["--check-messages", "0"] if is_core else SHORT_CHECK
        self.target = target
        self.folder = folder
        self.kind = kind_of(target)
        place, _, name = target.partition(":")
        self.driver = self.kind if target in CARDS else target.split("-")[0]
        self.is_pair = target.endswith("-pair")
        self.is_roce_card = place == "mlx5-roce"
        self.is_newest = target in CARDS and name == "newest"
        devices = {"sim": "sim", "mlx5": "mlx5_0", "efa": "efa_0", "device": name}
        self.device = ["-d", devices[self.kind]] if self.kind in devices else []
        if target in CARDS:
            self.machines = [CardHost(folder, PROGRAM.with_name("on-card"), place, self.is_newest)]
        elif self.device:
            self.machines = [ThisMachine(folder)]
        else:
            self.machines = boot_guests(folder, self.driver, 2 if self.is_pair else 1)
        self.near, self.far = self.machines[0], self.machines[-1]
        self.numbers = itertools.count()
        self.background = []
        self.shared_agent = None
        self.program = PROGRAM

    def path(self, suffix):
        return self.folder / f"file-{next(self.numbers)}{suffix}"

    def command(self, *words, on=None, environment=None, program=None):
        job = (on or self.near).start([program or self.program, *words], environment)
        self.background.append(job)
        return job

    def start(self, words, *more, device=None, peer=None, length=BRIEFLY, environment=None):
        """With the target's usual peer unless `peer` or --ranks is given; `peer=[]` is loopback."""
        if peer is None:
            peer = [] if "--ranks" in [*words.split(), *more] else self.usual_peer()
        path = self.path(".json")
        device = self.device if device is None else ["-d", device]
        arguments = ["run", *words.split(), *more, *device, *peer, *length, "-o", path]
        assert self.kind != "device" or not {*HOSTILE, "isolation"}.intersection(arguments), "a hostile load"
        if not self.device and not (SET_THEIR_OWN_CHECK | HOSTILE).intersection(arguments):
            arguments += self.check
        return Run(self.command(*arguments, environment=environment), path)

    def run(self, words, *more, status=0, **options):
        return self.start(words, *more, **options).finish(status)

    def profile(self, **keys):
        path = self.path(".profile.json")
        path.write_text(json.dumps(keys))
        return f"sim:{path}"

    def serve(self, *words, on=None, device=None, environment=None, program=None):
        """An agent, and what to give as --peer for it."""
        machine = on or self.far
        device = self.device if device is None else ["-d", device]
        listen = [] if "--name" in words else ["--listen", machine.address, "-p", "0"]
        agent = self.command(
            "serve", *listen, *device, *words, on=machine, environment=environment, program=program
        )
        agent.wait_for_text("serving on")
        return agent, re.search(r"serving on (\S+?);? ", agent.stderr)[1]

    def default_peer(self):
        if self.shared_agent is None:
            self.shared_agent = self.serve(program=PROGRAM)
            self.background.remove(self.shared_agent[0])
        return self.shared_agent[1]

    def usual_peer(self):
        """Runs go to an agent on a pair of guests and on a card's RoCE link, and else stay in one process."""
        return ["--peer", self.default_peer()] if self.is_pair or self.is_roce_card else []

    def free_port(self):
        return next(filter(is_free, PORTS))

    def memcached(self, port=None, options=()):
        address, port = self.near.address, port or self.free_port()
        words = ["memcached", "-u", "root", "-U", "0", "-t", "1", "-l", address, "-p", port, *options]
        server = self.near.start(words)
        self.background.append(server)
        reach = f"(exec 3<>/dev/tcp/{address}/{port}) 2>/dev/null"
        self.near.shell(f"for try in $(seq 300); do {reach} && exit 0; sleep 0.1; done; exit 1")
        return f"{address}:{port}"

    def end_test(self):
        self.program = PROGRAM
        while self.background:
            self.background.pop().stop()
        for machine in self.machines:
            machine.environment.clear()
            machine.runs.clear()
        broken = self.near.take_broken_rules()
        assert not broken, "\n".join([*broken[:5], f"({len(broken)} in all)"])

    def close(self):
        shut_down(self.machines)
