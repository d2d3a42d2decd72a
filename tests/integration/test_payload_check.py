"""The check run and the soak, in which every message is seen, and the arrivals of UC WRITEs."""

import signal

import pytest

from disturbances import lossy
from rig import ALL_OPERATIONS, Run, once, value

sim_only = pytest.mark.on("sim")
EVERY_SHAPE = [
    f"bandwidth --op {ALL_OPERATIONS} -s 8,4K,64K",
    f"latency --op {ALL_OPERATIONS} -s 8,4K",
    "bandwidth --op write,send -c rc -s 4K -q 3 --threads 2 -l 4 -b",
    "postlist-latency --batch 4 --posting chained",
    "load-latency --rate 1Gbps",
    "scatter-gather --pieces 4",
    "mix --mix read,write,send,fetch-add;write-imm,send-imm;compare-swap -s 4K -c rc,uc",
    "mix --mix write --sizes rpc --rate 1Gbps",
    "sequence",
    "mr-scaling --op write,read --regions 16 --working-set 64K",
    "rpc -s 32 --clients 2 --window 4",
    "function-shipping --input-size 4K --compute 1us",
    "ud-fanout -q 1 -l 4",
    "ud-fanin -q 1 -l 4",
    "incast -s 4K --ranks 3",
    "fleet -s 4K --ranks 2",
]


def ran(run):
    points = [point for point in run.points if point["status"] != "skipped"]
    assert points
    return points


@pytest.mark.on("sim", "mlx5")
@pytest.mark.parametrize("words", EVERY_SHAPE)
def test_enough_messages_are_seen_to_find_damage_to_one_in_a_hundred(rig, words):
    # A busy machine makes the card a slow link, on which the check is whole only if its length is given.
    length = [*once(16), *(["--check-messages", "400"] if rig.kind == "mlx5" else [])]
    for point in rig.run(words, length=length, status=3 if "fleet" in words else 0).verified():
        assert 0.99 ** point["checked_messages"] < 0.02, point["name"]


@pytest.mark.on("rxe", "mlx5")
@pytest.mark.parametrize(
    "words", ["latency -s 64", "bandwidth -s 64", "rpc --clients 2 --window 2", "ud-fanout -q 1 -l 4"]
)
def test_each_kind_of_check_run_works_on_kernel_verbs(rig, words):
    for point in rig.run(f"{words} --check-messages 40", length=once(4)).verified():
        assert point["checked_messages"] > 40, point["name"]


@sim_only
@pytest.mark.parametrize("words", EVERY_SHAPE)
def test_each_message_that_is_counted_was_seen(rig, words):
    """A point gets past 4,000 such messages once in 10^17 runs."""
    device = rig.profile(corrupt=0.01)
    run = rig.run(f"{words} --check-messages 4000 --timeout 2s", device=device, length=once(16), status=1)
    for point in ran(run):
        assert "payload check failed" in point.get("reason", ""), point["name"]


@sim_only
@pytest.mark.usefixtures("driven_clock")
def test_damage_to_one_message_in_a_hundred_fails_95_points_in_a_hundred(rig):
    words, points = "bandwidth --op write,read,send -c rc -s 4K,64K", []
    for seed in range(1, 21):
        device = rig.profile(corrupt=0.01, link_gbps=10, seed=seed)
        points += rig.run(words, device=device, length=once(8), status=1).points
    assert sum(point["status"] == "failed" for point in points) >= 0.95 * 120


@sim_only
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(("gigabits", "checked"), [(10, 400), (0.1, 5)])
def test_the_check_is_whole_at_ten_gigabits_and_its_time_is_bounded_below(rig, gigabits, checked):
    # 400 messages may take twice their 0.8 ms at 10 Gb/s, and 1 ms more each: 1.04 s, or 13 of 80 ms.
    words = "bandwidth --op write -c rc -s 1000000"
    point = rig.run(words, device=rig.profile(link_gbps=gigabits), length=once(4)).point
    assert point["checked_messages"] == pytest.approx({400: 401, 5: 14}[checked], abs=1)
    assert ("the link is slow" in " ".join(point.get("warnings", []))) == (gigabits < 10)


@pytest.mark.on("rxe", "siw")
@pytest.mark.core("rxe")
def test_by_default_a_point_has_its_400_messages_or_says_that_the_link_is_too_slow(rig):
    job = rig.command("run", "bandwidth", "-c", "rc", "-s", "4K", *once(60), "-o", path := rig.path(".json"))
    for point in Run(job, path).finish().verified():
        is_cut_short = "the link is slow" in " ".join(point.get("warnings", []))
        assert 1 < point["checked_messages"] < 402 if is_cut_short else point["checked_messages"] >= 400


@pytest.mark.core("rxe-pair", "siw-pair")
def test_the_count_is_recorded_and_shown_and_no_part_of_the_figures(rig):
    run = rig.run("bandwidth --op write,read,send -c rc -s 4K --check-messages 100", length=once(10))
    for point in run.verified():
        (repetition,) = point["repetitions"]
        assert repetition["operations"] == 10
        assert 100 < repetition["checked_messages"] == point["checked_messages"] <= 110
        assert f"passed {point['checked_messages']}" in run.job.stdout


@sim_only
def test_a_soak_finds_one_damaged_message_in_a_million(rig):
    words = "bandwidth --op write -c rc -s 64 --soak 200s"
    run = rig.run(words, device=rig.profile(corrupt=1e-6), status=1)
    assert "payload check failed" in run.point["reason"]
    assert "messages right" in run.point["reason"]


def test_a_soak_lasts_until_a_signal_and_keeps_what_it_saw(rig):
    run = rig.start("bandwidth --op send -c rc -s 64 --soak 1h --check-messages 0", length=once(10))
    run.wait_for_first_point()
    rig.near.shell("sleep 2")
    run.job.send(signal.SIGINT)
    point = run.finish(1).point
    assert point["checked_messages"] > 10
    assert "a signal ended the soak early" in point["warnings"]


@sim_only
def test_a_check_that_is_off_cannot_be_lengthened(rig):
    assert "give --verify" in rig.run("bandwidth --no-verify --soak 1s", status=2).text


@sim_only
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize(
    "flags", ["-s 64", "-s 256", "-s 4K", "-s 64K", "-s 4K -q 4 -l 4", "-s 4K --no-verify"]
)
def test_a_uc_write_rate_is_of_what_arrived(rig, flags):
    device = rig.profile(loss=0.5, link_gbps=4)
    point = rig.run(f"bandwidth --op write -c uc {flags}", device=device, length=once(1000)).point
    dropped = sum(port["hw_counters"]["dropped_messages"] for port in point["counters"])
    assert (point["sent"], point["received"]) == (1000, 1000 - dropped)
    assert value(point, "sent_bits_per_second") == pytest.approx(4e9, rel=1e-9)
    assert value(point, "bits_per_second") == pytest.approx(4e9 * point["received"] / 1000, rel=1e-9)


@sim_only
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("loss", [0, 0.1, 0.5])
def test_in_a_long_window_the_arrivals_are_estimated_and_marked_so(rig, loss):
    device = rig.profile(loss=loss, link_gbps=4)
    run = rig.run("bandwidth --op write -c uc -s 4K", device=device, length=once(100_000))
    assert run.point["repetitions"][0]["arrival_samples"] > 700
    assert value(run.point, "bits_per_second") == pytest.approx(4e9 * (1 - loss), rel=0.08 if loss else 1e-9)
    assert f"~{run.point['received']}/100000" in run.job.stdout


@sim_only
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("size", ["64", "256", "4K"])
def test_the_samples_hardly_slow_a_nic_with_a_small_page_cache(rig, size):
    device = rig.profile(link_gbps=100, request_ns=50, page_cache_entries=64, page_cache_miss_ns=400)
    run = rig.run(f"bandwidth --op write -c rc,uc -s {size}", device=device, length=once(300_000))
    reliable, sampled = (value(point, "bits_per_second") for point in run.verified())
    assert sampled == pytest.approx(reliable, rel=0.02)


@pytest.mark.on("rxe-pair")
def test_uc_writes_that_a_wire_loses_are_not_counted(rig):
    with lossy(rig, "30%", [rig.near]):
        point = rig.run("bandwidth --op write -c uc -s 64", device="rxe1", length=once(300)).point
    assert point["sent"] == 300
    assert 150 < point["received"] < 270
    assert value(point, "bits_per_second") < value(point, "sent_bits_per_second")
