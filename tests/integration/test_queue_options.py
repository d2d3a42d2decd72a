"""The options of queues and buffers work in every benchmark that takes them."""

import re
import subprocess

import pytest

from machines import DEADLINE
from rig import PROGRAM, benchmark_names

SHAPES = {
    "rpc": "--design herd,ud-send,rc-send,rc-write --clients 2 --window 2 -s 32",
    "sequencer": "--clients 2",
    "ud-fanout": "--clients 2 --postlist 2",
    "ud-fanin": "--clients 2",
    "atomics": "--op fetch-add --words 1 --clients 2",
    "function-shipping": "--input-size 64 --output-size 64 --compute 0",
    "stream": "-c rc -s 4K",
    "relay": "-c rc -s 4K --ranks 3",
    "mix": "--mix read,write,send -s 256",
    "sequence": "--sequence write,send -s 256",
    "scatter-gather": "--op send --pieces 2 -s 256",
    "load-latency": "--op send --rate 2k",
}
OPTIONS = {
    "--srq": {"srq": True},
    "--events": {"events": True},
    "--post-api wr": {"post_api": "wr"},
    "--poll-api extended": {"poll_api": "extended"},
    "--relaxed-ordering on": {"relaxed_ordering": True},
    "--align 4K --offset 8": {"align": 4096, "offset": 8},
}
# Why a point of a benchmark that takes the option still cannot have it.
CANNOT = (
    "watches the last byte",
    "no use for --srq",
    "ibv_next_poll damages the CQ",
    "--srq does not apply to the atomics loop",
)
# Atomics use no RECVs, an open loop must be awake when a request is due, and streams always use events.
NOT_TAKEN = {("atomics", "--srq"), *((name, "--events") for name in ("load-latency", "stream", "relay"))}
# On an SRQ the check could not tell how long the message in a buffer should be.
NOT_TAKEN |= {("mix", "--srq"), ("sequence", "--srq")}


@pytest.mark.on("sim", "rxe", "mlx5")
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("benchmark", SHAPES)
def test_an_option_is_in_force_or_refused(rig, benchmark, option):
    words = f"{benchmark} {SHAPES[benchmark]} {option}"
    if (benchmark, option) in NOT_TAKEN:
        assert f"{option} is not an axis of '{benchmark}'" in rig.run(words, status=2).text
        return
    run = rig.run(words)
    assert all(OPTIONS[option].items() <= point["params"].items() for point in run.verified())
    for point in run.having("skipped"):
        assert any(cause in point["reason"] for cause in CANNOT), point["reason"]


@pytest.mark.on("rxe", "siw", "mlx5")
@pytest.mark.parametrize(
    "words", ["rpc --design rc-send --clients 2 --window 2 --events", "stream -c rc -s 4K"]
)
def test_a_shared_receive_queue_works_on_kernel_verbs(rig, words):
    assert rig.run(f"{words} --srq").verified()


@pytest.mark.parametrize("benchmark", benchmark_names())
def test_a_benchmarks_help_is_its_own_and_short(benchmark):
    def output_of(*words):
        return subprocess.check_output([PROGRAM, *words], text=True, timeout=DEADLINE)

    listing, help_text = output_of("list", benchmark), output_of("run", benchmark, "--help")
    sweep, others, _ = listing.split("\n\n", 3)[1:]
    assert listing.startswith(f"{benchmark}: ")
    assert help_text.startswith(listing.partition("\n")[0])
    assert sweep in help_text
    assert set(re.findall(r"(?m)^  (?:-\w, )?(--[a-z-]+)", others)) <= set(help_text.split())
    assert len(help_text.splitlines()) <= 50
    assert max(map(len, help_text.splitlines())) <= 110
    assert ("--design" in listing) == (benchmark in ("rpc", "sequencer"))
