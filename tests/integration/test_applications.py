"""The application benchmarks, on every target."""

import pytest

from disturbances import lossy
from rig import value

DESIGNS = ["herd", "ud-send", "rc-send", "rc-write"]
STRATEGIES = ["send-output", "write-output", "read-output", "send-input", "read-input"]
with_ud = pytest.mark.on("sim", "rxe", "rxe-pair", "mlx5", "device")


def values_of(points, axis):
    return [point["params"][axis] for point in points]


def offered(rig, designs):
    return [design for design in designs if rig.driver != "siw" or design.startswith("rc-")]


def made_all(point, count=60):
    return point.get("sent", point["repetitions"][0]["operations"]) == count


@pytest.mark.core("rxe-pair")
@with_ud
@pytest.mark.parametrize(
    "words", ["ud-fanout -l 7 --threads 2", "ud-fanin --rx-batch 5 -l 7 --client-threads 2"]
)
def test_datagrams_are_counted_at_both_ends(rig, words):
    points = rig.run(f"{words} -q 3 --clients 5 -s 0,32,1000").verified()
    assert values_of(points, "size") == [0, 32, 1000]
    for point in points:
        assert 0 < point["received"] <= point["sent"] == 60
        assert point["repetitions"][0]["operations"] == point["received"]
        threads = point["params"]["threads"]
        assert value(point, "ops_per_second_per_thread") == pytest.approx(
            value(point, "ops_per_second") / threads
        )
        assert value(point, "sent_ops_per_second") >= value(point, "ops_per_second")


@pytest.mark.core("rxe-pair", "siw-pair")
def test_every_design_answers_every_request(rig):
    run = rig.run("rpc --clients 3 --workers 2 --window 3 -s 9,1000 --reply-size 500")
    assert values_of(run.verified(), "design") == [name for name in offered(rig, DESIGNS) for _ in "ab"]
    for point in run.having():
        (repetition,) = point["repetitions"]
        assert made_all(point)
        assert point["histogram"]["count"] == repetition["operations"] == 60 - repetition.get("unanswered", 0)
        assert point["latency_kind"] == "round_trip"
        assert value(point, "ops_per_second") == pytest.approx(
            repetition["operations"] / repetition["seconds"]
        )


@pytest.mark.core("rxe")
@pytest.mark.on("sim", "rxe", "rxe-pair")
def test_rdma_cm_connects_a_server_to_its_clients(rig):
    run = rig.run("rpc -R --clients 3 --client-threads 2 --workers 2 --window 2")
    assert values_of(run.verified(), "design") == DESIGNS[1:]
    assert "leave out -R" in run.points[0]["reason"]
    assert rig.run("ud-fanout -R -q 2 -l 4 --clients 3").verified()


@pytest.mark.on("sim", "rxe-pair", "siw-pair", "mlx5")
def test_clients_spread_over_the_agents_that_memcached_names(rig):
    registry = rig.memcached()
    for name, machine in ("a", rig.far), ("b", rig.near):
        rig.serve("--name", name, "--registry", registry, on=machine)
    peer = ["--peer", "a,b", "--registry", registry]
    point = rig.run("rpc --design rc-write --clients 3 --workers 1 --window 2", peer=peer).verified()[0]
    assert [(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"]] == [(1, 0), (2, 0)]
    assert [flow["operations"] for flow in point["repetitions"][0]["flows"]] == [60, 60]
    if rig.driver != "siw":
        assert len(rig.run("sequencer --clients 3", peer=peer).verified()) == 2


@pytest.mark.on("rxe-pair")
def test_a_server_on_two_ports(rig):
    point = rig.run("ud-fanout -q 2 -l 4 --clients 3", device="rxe0,rxe1").verified()[0]
    assert [flow["from"]["device"] for flow in point["flows"]] == ["rxe0", "rxe1"]
    assert point["sent"] == 120


@pytest.mark.on("rxe-pair")
def test_loss_on_the_wire_is_counted_and_the_run_goes_on(rig):
    options = {"device": "rxe1", "length": ["-n", "400", "--warmup", "0", "--repetitions", "1"]}
    with lossy(rig, "5%", rig.machines):
        words = "--clients 2 --workers 1 --window 4 --reply-timeout 200ms"
        asked = rig.run(f"rpc --design herd,ud-send {words}", **options).verified()
        asked += rig.run(f"sequencer --design herd {words}", **options).verified()
        fanned = rig.run("ud-fanin -q 2 --rx-batch 4 --clients 2", **options).verified()
    assert [point["repetitions"][0]["unanswered"] > 0 for point in asked] == [True] * 3
    assert all(0 < point["received"] < point["sent"] == 400 for point in asked + fanned)


@pytest.mark.core("rxe-pair")
@with_ud
def test_a_sequencer_gives_each_number_once(rig):
    run = rig.run("sequencer --clients 3 --client-threads 2")
    assert "herd" in values_of(run.verified(), "design") or rig.kind == "device"
    assert all(made_all(point) for point in run.having())
    assert (
        rig.kind == "device" or rig.run("sequencer --design herd,rc-send --clients 3 --workers 2").verified()
    )


@pytest.mark.core("rxe")
@pytest.mark.on("sim", "rxe", "rxe-pair", "mlx5")
def test_swaps_fail_only_on_a_shared_word(rig):
    points = rig.run("atomics --clients 4 --client-threads 1 --words 1,4").verified()
    assert len(points) == 4
    assert value(points[2], "swap_success_ratio") < 1 == value(points[3], "swap_success_ratio")
    assert "swap_success_ratio" not in points[0]["metrics"]


@pytest.mark.on("siw")
@pytest.mark.parametrize("name, reason", [("ud-fanin", "only RC"), ("atomics", "no atomics")])
def test_what_iwarp_lacks_is_skipped(rig, name, reason):
    assert all(reason in point["reason"] for point in rig.run(f"{name} --clients 1", status=2).points)


@pytest.mark.core("siw-pair")
def test_every_strategy_ships_the_right_result(rig):
    words = "function-shipping --input-size 5001 --output-size 13 --compute 10us --clients 2"
    points = rig.run(words, length=["-n", "10", "--repetitions", "1"]).verified()
    assert values_of(points, "strategy") == STRATEGIES
    assert [point["repetitions"][0]["verified_bytes"] for point in points] == [26] * 3 + [10002] * 2


@pytest.mark.core("rxe")
def test_interference_measures_the_victim_alone_too(rig):
    words = "interference --background 2 --background-node 0 --background-size 4K --background-depth 2"
    latency, rate = rig.run(words).verified()
    assert [flow.get("role") for flow in rate["flows"]] == [None, "background", "background"]
    assert latency["histogram"]["count"] == rate["repetitions"][0]["operations"] == 60
    assert value(rate, "slowdown_ratio") == pytest.approx(
        value(rate, "alone_ops_per_second") / value(rate, "ops_per_second")
    )
    assert value(latency, "slowdown_ratio") == pytest.approx(
        value(latency, "latency_p50_ns") / value(latency, "alone_latency_p50_ns")
    )
    behind = sum(flow["metrics"]["bits_per_second"]["value"] for flow in rate["flows"][1:])
    assert value(rate, "background_bits_per_second") == pytest.approx(behind)


@pytest.mark.parametrize(
    "words, where, ranks",
    [
        ("bandwidth --op send -c rc -s 64", "peer", [1]),
        ("rpc --design rc-send --clients 1 --workers 1 --window 2", "both", [0, 1]),
    ],
)
def test_background_flows_join_any_benchmark(rig, words, where, ranks):
    run = rig.run(f"{words} --background 1 --background-size 1K --background-depth 1 --background-at {where}")
    (point,) = run.verified()
    assert [(flow["from"]["rank"], flow["to"]["rank"]) for flow in point["flows"][1:]] == [
        (n, n) for n in ranks
    ]
    assert point["repetitions"][0]["operations"] == 60
    assert all(flow["operations"] and flow["verified_bytes"] for flow in point["repetitions"][0]["flows"])


@pytest.mark.core("rxe")
def test_an_open_loop_keeps_to_its_schedule_or_is_marked(rig):
    run = rig.run("load-latency --op read,send --arrivals constant --rate 200,1G -s 64")
    for point in run.verified():
        assert point["histogram"]["count"] == 60
        assert value(point, "ops_per_second") <= 1.001 * value(point, "offered_ops_per_second")
        if point["params"]["rate"] == 200:
            assert value(point, "offered_ops_per_second") == pytest.approx(200, rel=1e-3)
        else:
            assert point["saturated"]
    assert "SATURATED" in run.job.stdout


@pytest.mark.core("rxe")
def test_traffic_spreads_over_the_qps(rig):
    points = rig.run("qp-scaling --op read -q 1,20").verified()
    assert [point["repetitions"][0]["verified_bytes"] for point in points] == [32, 640, 32, 640]


@pytest.mark.core("rxe")
def test_random_access_reaches_each_buffer_of_each_region(rig):
    run = rig.run("mr-scaling --op read,write --huge-pages off --regions 1,6 --working-set 3840")
    assert [point["repetitions"][0]["verified_bytes"] for point in run.verified()] == [60 * 32] * 4


@pytest.mark.core("rxe", "siw")
def test_pieces_arrive_whole(rig):
    points = rig.run("scatter-gather --op send -s 1001 -t 8").verified()
    most = max(values_of(points, "pieces"))
    assert most == {"rxe": 32, "siw": 6, "sim": 4, "mlx5": 30}.get(rig.driver, most)
    assert values_of(points, "gather").count("sge") == len(points) / 2
    assert (
        rig.run(f"scatter-gather --gather sge -s 70 -I max --pieces {most + 1},2").points[0]["status"]
        == "skipped"
    )


@pytest.mark.core("rxe", "siw")
@pytest.mark.on("sim", "rxe", "siw", "mlx5")
def test_each_set_up_call_is_timed_or_skipped(rig):
    run = rig.run(
        "setup-cost -s 4K,1M --huge-pages off", length=["-n", "5", "--warmup", "0", "--repetitions", "1"]
    )
    lacking = {"sim": [], "mlx5": ["connect-cm"], "rxe": [], "siw": ["create-ah", "connect"]}[rig.driver]
    assert len(run.points) == 7
    assert values_of(run.having("skipped"), "call") == lacking
    for point in run.having():
        assert point["histogram"]["count"] == 5
        assert value(point, "latency_p50_ns") > 0 < value(point, "release_p50_ns")
