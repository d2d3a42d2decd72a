"""A rate is called the CPU's when a thread hardly had to wait, and only then."""

import pytest

from rig import once


def is_blamed(point, who):
    return any(f"a {who} thread hardly had to wait" in warning for warning in point["warnings"])


@pytest.mark.on("mlx5", any_one=True)
@pytest.mark.parametrize("api", ["post-send", "wr", "direct"])
@pytest.mark.parametrize("shape", ["-l 1 -Q 64", "-l 1 -Q 1", "-l 16 -Q 16"])
def test_a_sender_that_the_card_outruns_is_blamed(rig, api, shape):
    (point,) = rig.run(
        f"bandwidth --op write -c rc -s 32 {shape} --post-api {api}", length=once(512)
    ).verified()
    assert point["overhead"]["sender_busy_share"] == pytest.approx(1, abs=0.01)
    assert is_blamed(point, "sending")


@pytest.mark.on("mlx5", any_one=True)
@pytest.mark.parametrize("words", ["--op write", "--op send --post-api direct", "--op read --events"])
def test_threads_that_wait_for_the_card_are_not(rig, words):
    words = f"bandwidth {words} -c rc -s 32 -t 16 -Q 4 --check-messages 0"
    run = rig.run(words, peer=[], length=once(64), environment={"CARD_FAULT": "pace:10000000"})
    assert run.point["overhead"]["sender_busy_share"] < 0.5
    assert not is_blamed(run.point, "sending")
    assert not is_blamed(run.point, "receiving")


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(
    "words", ["bandwidth --op send -c rc,ud -s 1K", "ud-fanout --clients 2 -s 1K -l 1 -q 1"]
)
def test_all_of_a_wait_for_the_link_counts_as_waiting(rig, words):
    for point in rig.run(
        words, device=rig.profile(link_gbps=1, latency_ns=1000), length=once(500)
    ).verified():
        shares = [point["overhead"][f"{who}_busy_share"] for who in ("sender", "receiver")]
        assert shares == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.on("sim")
def test_a_device_that_does_nothing_leaves_the_cpu_as_the_limit(rig):
    point = rig.run("bandwidth --op write -c rc -s 32", device="sim:null", length=once(100_000)).point
    assert is_blamed(point, "sending")


@pytest.mark.on("sim")
def test_a_latency_is_not_judged_so(rig):
    assert "sender_busy_share" not in rig.run("latency --op read -c rc -s 8").point["overhead"]
