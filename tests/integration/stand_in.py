"""Both ends of a perftest command, started as a script would, with our links first on PATH."""

import os
import re
from dataclasses import dataclass

from machines import Job
from rig import PROGRAM, load_result

LINKS = PROGRAM.with_name("perftest")
LINK = {"link_layer": "ethernet", "link_gbps": 10, "latency_ns": 2000}


def start(rig, machine, words, environment=None):
    settings = {"RDMABENCH_TOKEN": ""} | (environment or {})
    path = f"PATH={LINKS}:{os.environ['PATH']}"
    return rig.command(path, *words, on=machine, environment=settings, program="env")


def device_flags(rig, **profile):
    return ["-d", rig.profile(**LINK | profile)] if rig.kind == "sim" else rig.device


@dataclass
class Pair:
    client: Job
    server: Job

    def finish(self, status=0):
        assert (self.client.wait(), self.server.wait()) == (status, status), f"{self.client}\n{self.server}"
        return self

    @property
    def row(self):
        (row,) = rows(self.client.stdout)
        return row


def serve(rig, words, *more, environment=None):
    """The server, and the words that call it."""
    port = ["-p", rig.free_port()]
    server = start(rig, rig.far, [*words.split(), *more, *port], environment)
    # It listens before it prints anything.
    server.wait_for_text("This is rdmabench")
    return server, [*port, rig.far.address]


def call(rig, words, *more, environment=None):
    return start(rig, rig.near, [*words.split(), *more], environment)


def start_pair(rig, words, on_client="", on_server="", environment=None, device=None, **profile):
    device = device.split() if device else device_flags(rig, **profile)
    server, address = serve(rig, f"{words} {on_server}", *device, environment=environment)
    return Pair(call(rig, f"{words} {on_client}", *device, *address, environment=environment), server)


def run_pair(rig, words, status=0, **options):
    return start_pair(rig, words, **options).finish(status)


def run_and_keep(rig, words, status=0, **options):
    """With the result file that the client keeps."""
    folder = rig.path("-results")
    pair = run_pair(rig, words, status, environment={"RDMABENCH_RESULTS": folder}, **options)
    (path,) = folder.iterdir()
    return pair, load_result(path)


def rows(text):
    return [[float(word) for word in line.split()] for line in text.splitlines() if re.match(r" \d", line)]


def errors(job):
    return [line for line in job.stderr.splitlines() if line.startswith("rdmabench: ")]


def both_say(pair, cause):
    assert all(cause in errors(job)[-1] for job in (pair.client, pair.server)), (
        f"{pair.client}\n{pair.server}"
    )
