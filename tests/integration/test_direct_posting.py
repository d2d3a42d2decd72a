"""--post-api direct on the emulated card, which judges every WQE, doorbell and record that it is given."""

import re

import pytest

from rig import ALL_OPERATIONS, card_qps, once

pytestmark = pytest.mark.on("mlx5", any_one=True)
DIRECT = "--post-api direct"
LOG = {"CARD_LOG": "1"}


def sending_qp(rig, words, count, environment=None):
    """The point, and what the card saw of its one QP in the timed phase."""
    run = rig.run(
        f"{words} --check-messages 0", peer=[], length=once(count), environment=LOG | (environment or {})
    )
    return run.point, next(qp for qp in card_qps(run.job) if qp["wqes"] == count)


@pytest.mark.parametrize("doorbell", ["auto", "plain"])
@pytest.mark.parametrize("name", ["latency", "bandwidth"])
@pytest.mark.core("mlx5")
def test_every_operation_and_transport_delivers_its_payload(rig, name, doorbell):
    words = (
        f"{name} --op {ALL_OPERATIONS} -s 8,32,300 -I off,max {DIRECT} --doorbell {doorbell} --timeout 60s"
    )
    points = rig.run(words, length=once(20)).verified()
    # Five operations on RC, four on UC and two on UD in three sizes, and two atomics in one.
    assert len(points) == 2 * (3 * 11 + 2)
    assert {(point["params"]["post_api"], point["params"]["poll_api"]) for point in points} == {
        ("direct", "direct")
    }


@pytest.mark.parametrize(
    "words",
    [
        # Requests of three blocks run over the end of a ring whose length is a power of two.
        "--op write,send -c rc -s 130 -I max -t 5 -Q 2",
        "--op send -c ud -s 0,100 -I max -t 5 -Q 2",
        "--op write,read -c rc -s 0,64 -l 3 -Q 7 -t 9 -q 5",
        # Too many buffers for prebuilt WQEs.
        "--op write,send -c rc -s 130 -I max -t 5 -Q 2 --working-set 1M",
        "--op send -c rc -s 16 --rx-depth 8 --rx-postlist 3 -t 4 --threads 2 -b",
    ],
)
def test_queues_wrap_in_any_shape(rig, words):
    run = rig.run(f"bandwidth {words} {DIRECT} --timeout 60s", length=once(301))
    assert run.verified() == run.points


def test_the_16_bit_counters_wrap(rig):
    run = rig.run(f"bandwidth --op send -c rc -s 8 -l 64 {DIRECT}", peer=[], length=once(66_000))
    assert run.verified()[0]["repetitions"][0]["operations"] == 66_000


@pytest.mark.parametrize(
    "words",
    [
        "rpc --design herd,ud-send,rc-send,rc-write --clients 2 --window 2 -s 32",
        "ud-fanin --clients 2",
        "ud-fanout --clients 3 -l 1,4",
        "atomics --words 1 --clients 2",
        "function-shipping --input-size 64 --output-size 64 --compute 0",
        "scatter-gather --op write,send --pieces 5 -s 256 -I off,max",
        "mr-scaling --regions 4 --working-set 64K",
        "postlist-latency --batch 4",
        "load-latency --op send --rate 2k",
    ],
)
def test_other_loops_can_post_directly(rig, words):
    assert {point["params"]["post_api"] for point in rig.run(f"{words} {DIRECT}").verified()} == {"direct"}


@pytest.mark.parametrize(
    ("words", "environment", "doorbell", "doorbells", "blueflames"),
    [
        ("-s 32", {}, "blueflame", 96, 96),
        ("-s 220 -I max", {}, "blueflame", 96, 96),
        ("-s 221 -I max", {}, "plain", 96, 0),
        ("-s 32 --doorbell plain", {}, "plain", 96, 0),
        ("-s 32 -l 16", {}, "plain", 6, 0),
        ("-s 32", {"MLX5_SHUT_UP_BF": "1"}, "plain", 96, 0),
    ],
)
def test_the_doorbell_is_the_one_that_is_recorded(rig, words, environment, doorbell, doorbells, blueflames):
    point, qp = sending_qp(rig, f"bandwidth --op write -c rc {words} -Q 16 {DIRECT}", 96, environment)
    assert point["params"]["doorbell"] == doorbell
    assert (qp["doorbells"], qp["blueflames"], qp["cqes"]) == (doorbells, blueflames, 6)


@pytest.mark.parametrize("words", ["--op write -c rc -I 64", "--op read -c rc", "--op send-imm -c ud -I 64"])
def test_the_card_gets_the_same_requests_as_from_the_provider(rig, words):
    ours, theirs = (
        sending_qp(rig, f"bandwidth {words} -s 40 --post-api {api}", 96)[1] for api in ("direct", "wr")
    )
    for key in "wqe_bytes", "inlined", "doorbells", "blueflames", "cqes", "sq_bytes":
        assert ours[key] == theirs[key], key


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_damaged_byte_fails_every_operation(rig, name):
    words = f"{name} --op {ALL_OPERATIONS} -s 8,1000 {DIRECT} --timeout 60s"
    run = rig.run(words, peer=[], environment={"CARD_FAULT": "damage:1"}, status=1)
    assert not run.having("ok")
    assert ["payload check failed" in point["reason"] for point in run.having("failed")] == [True] * 24


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_an_error_is_reported_as_the_provider_reports_it(rig, name):
    def reason(api):
        words = f"{name} --op read -c rc -s 64 --post-api {api}"
        run = rig.run(words, peer=[], environment={"CARD_FAULT": "error:20"}, status=1)
        return re.sub(r"QP 0x[1-9a-f]\w*", "QP", run.point["reason"])

    assert "IBV_WC_REM_ACCESS_ERR" in (ours := reason("direct"))
    assert ours == reason("wr")


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_card_that_stalls_meets_the_timeout(rig, name):
    words = f"{name} --op read -c rc -s 8 --timeout 500ms {DIRECT}"
    run = rig.run(words, peer=[], environment={"CARD_FAULT": "stall:20"}, status=1)
    assert "nothing completed or arrived for 500" in run.point["reason"]


@pytest.mark.parametrize(
    ("setting", "remedy"), [("MLX5_CQE_SIZE=128", "unset MLX5_CQE_SIZE"), ("MLX5_SCATTER_TO_CQE=0", None)]
)
def test_the_providers_settings_work_or_are_named(rig, setting, remedy):
    words, environment = f"latency --op send -c rc -s 8 {DIRECT}", dict([setting.split("=")])
    run = rig.run(words, peer=[], environment=environment, status=2 if remedy else 0)
    assert remedy in run.point["reason"] if remedy else run.verified()


@pytest.mark.on("sim", "rxe", "siw")
@pytest.mark.core("rxe")
def test_another_device_skips_with_the_reason(rig):
    run = rig.run("bandwidth --op write -c rc -s 8 --post-api post-send,direct")
    assert len(run.verified()) == 1
    assert "needs an mlx5 device" in run.having("skipped", post_api="direct")[0]["reason"]
