"""The application benchmarks against what the simulated NIC knows."""

import pytest

from rig import counted, once, value

pytestmark = pytest.mark.on("sim")

ONE_POINT = {
    "ud-fanout": "-q 2 -l 4 --clients 3",
    "ud-fanin": "-q 2 --rx-batch 4 --clients 3",
    "rpc": "--clients 2 --workers 1 --window 2",
    "sequencer": "--clients 2",
    "atomics": "--clients 2 --words 1",
    "function-shipping": "--input-size 256 --output-size 256 --compute 0",
    "interference": "--measure rate --background 1 --background-node 0 --background-size 4K -t 4",
    "load-latency": "--arrivals poisson --rate 100k",
    "qp-scaling": "--op read --measure rate -q 3",
    "mr-scaling": "--huge-pages off --regions 4 --working-set 64K",
    "scatter-gather": "-s 256 --pieces 2",
}


@pytest.mark.parametrize("name", ONE_POINT)
def test_damaged_data_fails_every_point(rig, name):
    run = rig.run(f"{name} {ONE_POINT[name]}", device=rig.profile(corrupt=1), status=1)
    assert all("payload check failed" in point["reason"] for point in run.points)


@pytest.mark.parametrize("profile", ["null", "connectx-roce", "e810", "broadcom", "efa"])
def test_each_runs_or_skips_on_each_profile(rig, profile):
    runs = {
        "null": {
            "ud-fanout",
            "ud-fanin",
            "interference",
            "load-latency",
            "qp-scaling",
            "mr-scaling",
            "scatter-gather",
        },
        "e810": set(ONE_POINT) - {"sequencer", "atomics"},
        "efa": set(ONE_POINT) - {"sequencer", "atomics", "function-shipping"},
    }.get(profile, set(ONE_POINT))
    for name, words in ONE_POINT.items():
        rig.run(f"{name} {words}", device=f"sim:{profile}", status=0 if name in runs else 2)


def test_a_fan_out_posts_what_the_flags_say(rig):
    words = "ud-fanout -q 3 -l 8 -Q 16 --clients 5 --ranks 3"
    (point,) = rig.run(words, length=once(480)).verified()
    assert [counted(point, name) for name in ("send_requests", "doorbells", "signaled_requests")] == [
        960,
        120,
        60,
    ]
    assert counted(point, "inline_requests") == 960
    assert [(flow["sent"], flow["received"]) for flow in point["repetitions"][0]["flows"]] == [
        (576, 576),
        (384, 384),
    ]


def test_the_least_depth_of_a_fan_survives_a_warm_up_that_ends_mid_list(rig):
    run = rig.run("ud-fanout -q 1 -l 8 -Q 8 -t 14,15 --clients 1", length=once(101, warmup="1ms"))
    assert "at least 15" in run.points[0]["reason"]
    assert run.points[1]["sent"] == 101


@pytest.mark.parametrize(
    "name", ["rpc --design herd,ud-send --workers 1", "sequencer --design herd --workers 2"]
)
def test_lost_requests_and_replies_time_out(rig, name):
    words = f"{name} --clients 4 --window 8 --reply-timeout 50ms"
    for point in rig.run(words, device=rig.profile(loss=0.05), length=once(1000, warmup="1ms")).verified():
        (repetition,) = point["repetitions"]
        assert repetition["unanswered"] >= counted(point, "dropped_messages") > 50
        assert repetition["operations"] + repetition["unanswered"] == 1000


def test_when_all_is_lost_the_point_fails(rig):
    words = "rpc --design herd --clients 1 --workers 1 --window 1 --timeout 2s"
    run = rig.run(words, device=rig.profile(loss=1), length=["-D", "5ms", "--warmup", "0"], status=1)
    assert "ping each other" in run.point["reason"]


@pytest.mark.parametrize("words", ["sequencer --design fetch-add", "atomics --words 2"])
def test_a_counter_that_gives_a_number_twice_is_caught(rig, words):
    run = rig.run(
        f"{words} --clients 2",
        device=rig.profile(lost_updates=0.02),
        length=once(2000, warmup="1ms"),
        status=1,
    )
    assert all("given twice" in point["reason"] for point in run.points)


@pytest.mark.parametrize(
    "words, reason",
    [
        ("rpc --design rc-send --clients 1 --window 16 -r 8", "lower --window"),
        ("rpc --design ud-send --clients 8 --window 4 -r 16 --workers 1", "32 messages"),
        ("rpc --design herd --clients 1 --window 1 --reply-size 5000", "--reply-size is above the MTU"),
        ("rpc --design rc-write --clients 1 --window 1 -s 4", "need 8 B"),
        ("rpc --design rc-write --clients 1 --window 1 --srq", "no use for --srq"),
        ("rpc -c rc", "--transport is not an axis of 'rpc'"),
        ("ud-fanin --clients 1 -c rc", "--transport is not an axis"),
        ("ud-fanout --clients 1 --client-threads 2", "raise --clients"),
        ("load-latency --rate 1GB/s", "is in bytes"),
        ("load-latency --rate 1k -c uc --op write", "use RC"),
        ("mr-scaling --regions 64 --working-set 1K", "for each region"),
        ("latency --clients 2", "not an axis of 'latency'"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(rig, words, reason):
    assert reason in rig.run(words, status=2).text


def test_on_the_hosts_clock_the_function_really_computes(rig):
    words = "function-shipping --input-size 64 --output-size 64 --compute 1ms --server-speed 2"
    run = rig.run(f"{words} --strategy write-output,send-input", length=once(5))
    at_server, at_client = (value(point, "latency_min_ns") for point in run.verified())
    assert 0.3e6 < at_client < at_server
    assert at_server > 15e6
