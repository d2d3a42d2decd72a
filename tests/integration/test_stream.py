"""Paced streams and relays."""

import signal
import time

import pytest

from disturbances import netem
from rig import GUESTS, Run, value

ONCE = ["--warmup", "1ms", "--repetitions", "1"]
SMALL = "--ring 64K --parts 8"
# The emulated InfiniBand port has no IP interface.
with_tcp = pytest.mark.on("sim", *GUESTS, "mlx5-roce", "device")


def lasting(duration):
    return ["-D", duration, *ONCE]


def chain(rig, *devices):
    """Agents for a relay, and the flags that lead through them. On a pair every hop crosses the wire."""
    agents = [
        rig.serve(device=device, on=rig.near if index % 2 else rig.far)
        for index, device in enumerate(devices)
    ]
    addresses = [address for _, address in agents]
    return [agent for agent, _ in agents], ["--via", ",".join(addresses[:-1]), "--peer", addresses[-1]]


@pytest.mark.core("rxe-pair", "siw-pair")
@with_tcp
def test_a_stream_delivers_its_bytes_over_rdma_and_tcp(rig):
    run = rig.run(f"stream -c rc,tcp -q 1,3 {SMALL} --bytes 300001", length=ONCE)
    assert len(run.verified()) == 3
    for point in run.verified():
        (repetition,) = point["repetitions"]
        assert repetition["bytes"] == repetition["verified_bytes"] == 300001
        assert repetition["operations"] == 37
        assert sum(interval["bytes"] for interval in point["intervals"]) == 300001
        assert value(point, "bits_per_second") == pytest.approx(8 * 300001 / repetition["seconds"])
        assert min(value(point, f"{end}_cpu_ns_per_byte") for end in ("source", "target")) > 0


@pytest.mark.core("rxe")
@pytest.mark.on("sim", "rxe", "rxe-pair")
def test_a_stream_connects_through_rdma_cm(rig):
    assert rig.run(f"stream -R -q 2 {SMALL}").verified()


@pytest.mark.on("sim", "mlx5-roce")
def test_any_shape_of_ring_works(rig):
    run = rig.run("stream -c rc,tcp -s 1,9,5000 --parts 1,2,7 -q 1,2")
    assert len(run.verified()) == 24
    assert {point["repetitions"][0]["operations"] for point in run.verified()} == {60}


def test_a_slow_stream_keeps_its_pace_and_sleeps(rig):
    run = rig.run("stream --rate 200kbps -s 1000 --catch-up 10s --interval 250ms", length=lasting("1s"))
    (repetition,) = run.point["repetitions"]
    assert repetition["bytes"] == 25000
    assert repetition["seconds"] >= 1
    assert value(run.point, "offered_bits_per_second") == 200e3
    assert run.job.stdout.count(" s  ") >= len(run.point["intervals"]) >= 4
    rates = [one["metrics"]["bits_per_second"] for one in run.point["intervals"] if one["seconds"] >= 0.125]
    assert run.point["worst_interval"]["metrics"]["bits_per_second"] == min(rates)
    if rig.kind == "sim":
        for end in "source", "target":
            assert value(run.point, f"{end}_cpu_ns_per_byte") * 25000 < 0.2e9


@pytest.mark.on("sim")
def test_a_stall_is_the_worst_interval_and_is_not_made_up_for(rig):
    agent, address = rig.serve()
    run = rig.start("stream --rate 80Mbps --interval 100ms --forever", peer=["--peer", address], length=[])
    run.job.wait_for_text("Mb/s", 3)
    agent.send(signal.SIGSTOP)
    run.job.wait_for_text(" 0.00 b/s", 8)
    agent.send(signal.SIGCONT)
    time.sleep(0.5)
    run.job.send(signal.SIGINT)
    point = run.finish().point
    assert run.result["complete"]
    assert point["worst_interval"]["bytes"] == 0
    # What falls due in an interval, the ring, the catch-up and a part.
    assert max(interval["bytes"] for interval in point["intervals"]) <= 1e6 + 16 * 40e3 + 0.5e6 + 40e3
    assert point["saturated"]
    agent.wait_for_text("the run has ended")


@pytest.mark.on("sim")
def test_a_signal_keeps_what_a_timed_stream_measured(rig):
    run = rig.start("stream --rate 8Mbps --interval 50ms", length=lasting("1h"))
    run.job.wait_for_text(" s  ", 2)
    run.job.send(signal.SIGINT)
    assert "signal" in run.finish(1).result["stopped"]
    assert run.point["intervals"]
    assert any("a signal ended" in warning for warning in run.point["warnings"])


@pytest.mark.on("sim")
def test_flows_and_repetitions_make_one_series_and_a_figure(rig):
    run = rig.run(
        "stream --ranks 3 --rate 8Mbps --catch-up 10s", length=["-D", "100ms", "--repetitions", "2"]
    )
    assert value(run.point, "offered_bits_per_second") == 16e6
    assert sum(interval["bytes"] for interval in run.point["intervals"]) == pytest.approx(400e3, rel=0.01)
    starts = [interval["start_seconds"] for interval in run.point["intervals"]]
    assert starts == sorted(set(starts))
    assert {interval["repetition"] for interval in run.point["intervals"]} == {0, 1}
    figures = rig.path("")
    assert rig.command("plot", run.path, "-o", figures).wait() == 0
    assert list(figures.glob("stream-time.*"))


@pytest.mark.on("sim")
@pytest.mark.parametrize("name", ["stream", "relay"])
def test_damage_fails_the_check(rig, name):
    run = rig.run(name, device=rig.profile(corrupt=0.05), status=1)
    assert "payload check failed" in run.point["reason"]


@pytest.mark.on("sim")
def test_a_stream_that_fails_keeps_its_series_and_its_figure(rig):
    words = "stream --ranks 3 --rate 8Mbps -s 1000 --interval 50ms"
    run = rig.run(words, device=rig.profile(fail_after=4000), length=lasting("1h"), status=1)
    assert "GENERAL_ERR" in run.point["reason"]
    assert "metrics" not in run.point
    # A part takes a WRITE, a SEND and at most one credit.
    assert 0.5e6 < sum(interval["bytes"] for interval in run.point["intervals"]) <= 2e6
    for choice in [], ["--kind", "time"]:
        figures = rig.path("")
        assert rig.command("plot", run.path, "-o", figures, "--format", "svg", *choice).wait() == 0
        (figure,) = figures.glob("stream-*time.svg")
        assert "end in a failure" in figure.read_text()


@pytest.mark.on("sim", "rxe-pair")
@pytest.mark.parametrize("finished", [0, 1])
def test_a_lost_peer_leaves_the_series_and_a_resumed_run_replaces_it(rig, finished):
    words = ["stream", "--rate", "200kbps", "-s", "1000", "--interval", "250ms"]
    length = ["-D", "8s" if rig.is_pair else "3s", "--warmup", "0", "--repetitions", finished + 1]
    agent, address = rig.serve()
    run = rig.start(*words, peer=["--peer", address], length=length)
    run.job.wait_for_text("0.25 -    0.50 s", finished + 1)
    agent.send(signal.SIGKILL)
    point = run.finish(1).point
    assert (point["status"], len(point.get("repetitions", []))) == ("ok" if finished else "failed", finished)
    assert [interval["repetition"] for interval in point["intervals"][-2:]] == [finished] * 2

    again = ["run", *words, *rig.device, "--peer", rig.serve()[1], *length, "-o", run.path, "--resume"]
    (point,) = Run(rig.command(*again), run.path).finish().verified()
    assert sum(one["bytes"] for one in point["intervals"]) == sum(
        one["bytes"] for one in point["repetitions"]
    )


@with_tcp
def test_a_relay_carries_every_byte_through_agents(rig):
    _, peers = chain(rig, None, None)
    run = rig.run(f"relay -c rc,tcp {SMALL} --bytes 200001", peer=peers, length=ONCE)
    assert len(run.verified()) == 2
    for point in run.verified():
        assert [(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"]] == [(0, 1), (1, 2)]
        (repetition,) = point["repetitions"]
        assert [tally["bytes"] for tally in (repetition, *repetition["flows"])] == [200001] * 3


@pytest.mark.on("sim")
def test_a_local_relay_comes_in_on_one_port_and_leaves_on_another(rig):
    run = rig.run("relay --ranks 4 -q 3 -i 1 --via-ib-port 1:2,2:3", device=rig.profile(ports=3))
    ports = [(flow["from"]["port"], flow["to"]["port"]) for flow in run.verified()[0]["flows"]]
    assert ports == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.on("rxe-pair", "siw-pair")
def test_a_relay_comes_in_on_one_device_and_leaves_on_another(rig):
    first, second = (f"{rig.driver}{rail}" for rail in (0, 1))
    _, peers = chain(rig, None, None)
    ends = ["--via-device", f"{first}:{second}", "--peer-device", second]
    (point,) = rig.run(f"relay {SMALL}", *ends, device=first, peer=peers).verified()
    hops = [(flow["from"]["device"], flow["to"]["device"]) for flow in point["flows"]]
    assert (hops, point["path"]) == ([(first, first), (second, second)], "wire")


@pytest.mark.on("rxe-pair")
@pytest.mark.parametrize("slow", [0, 1])
def test_the_hop_over_a_delayed_wire_is_named(rig, slow):
    first, second = ("rxe0", "rxe1") if slow else ("rxe1", "rxe0")
    _, peers = chain(rig, None, None)
    ends = ["--via-device", f"{first}:{second}", "--peer-device", second]
    with netem(rig.near, "delay 25ms", "eth1"), netem(rig.far, "delay 25ms", "eth1"):
        run = rig.run("relay --ring 4K --parts 2", *ends, device=first, peer=peers, length=lasting("3s"))
    (point,) = run.verified()
    assert point["slowest_hop"]["flow"] == slow, run.text
    # At most one ring gets through in a round trip.
    assert value(point, "bits_per_second") <= 8 * 4096 / 0.05


@pytest.mark.on("rxe-pair")
def test_flows_over_the_wire_make_one_series(rig):
    peers = ["--hosts", f"{rig.default_peer()},{rig.serve(on=rig.near)[1]}"]
    run = rig.run("stream --rate 200kbps -s 1000 --catch-up 60s", peer=peers, length=lasting("1s"))
    (point,) = run.verified()
    assert (len(point["flows"]), value(point, "offered_bits_per_second")) == (2, 400e3)
    assert sum(interval["bytes"] for interval in point["intervals"]) == point["repetitions"][0]["bytes"]


@pytest.mark.on("sim", "rxe-pair")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_losing_a_relay_ends_the_whole_chain(rig, number):
    (first, middle, last), peers = chain(rig, None, None, None)
    run = rig.start("relay --rate 8Mbps --interval 50ms --forever", peer=peers, length=[])
    run.job.wait_for_text(" s  ", 2)
    middle.send(number)
    assert "rank 2" in run.finish(1).result["stopped"]
    for agent in first, last:
        agent.wait_for_text("ended early")


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("stream --rate 500M", "500Mbps"),
        ("stream -c ud", "--transport rc or tcp"),
        ("stream --ring 64K -s 64K", "raise --ring"),
        ("stream -q 17", "raise --parts"),
        ("stream --bytes 1M -D 1", "only one of"),
        ("stream --forever --parts 2,4", "one point"),
        ("stream --via b --peer c", "run relay"),
        ("relay --peer c", "--via"),
        ("relay --ranks 2", "--ranks 3"),
        ("bandwidth -c tcp", "has no TCP baseline"),
        ("latency --interval 1", "run stream"),
    ],
)
def test_a_mistake_gets_its_remedy(rig, words, advice):
    assert advice in rig.run(words, length=[], status=2).text
