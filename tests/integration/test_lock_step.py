"""All-to-all in lock step."""

import json

import pytest

from rig import counted, exactly, once, value

NAME = "all-to-all-steps"
# A message of 10,000 B takes 800 ns.
FAST = {"latency_ns": 1000, "link_gbps": [100]}


def two_agents(rig):
    return ["--hosts", f"{rig.default_peer()},{rig.serve(on=rig.near)[1]}"]


def agents_with(rig, *profiles):
    return ["--hosts", ",".join(rig.serve(device=rig.profile(**keys))[1] for keys in profiles)]


def shares_by_rank(point, metric="slowest_rank_ratio"):
    return {flow["from"]["rank"]: value(flow, metric) for flow in point["flows"]}


@pytest.mark.core("rxe-pair", "mlx5")
@pytest.mark.on("sim", "rxe-pair", "mlx5")
def test_three_ranks_run_the_same_steps_for_a_duration(rig):
    run = rig.run(f"{NAME} -s 0,4K", peer=two_agents(rig), length=["-D", "30ms", "--repetitions", "1"])
    assert len(run.verified()) == 2
    for point in run.points:
        (repetition,) = point["repetitions"]
        steps = point["histogram"]["count"]
        assert [flow["operations"] for flow in repetition["flows"]] == [steps] * 6
        assert sum(shares_by_rank(point).values()) == pytest.approx(1)


@pytest.mark.core()
@pytest.mark.on("sim", "rxe-pair")
def test_each_rank_both_calls_and_listens_with_rdma_cm(rig):
    (point,) = rig.run(f"{NAME} -s 64 -R", peer=two_agents(rig), length=once(5)).verified()
    assert point["histogram"]["count"] == 5


@pytest.mark.on("mlx5", any_one=True)
def test_every_way_of_posting_keeps_step(rig):
    run = rig.run(f"{NAME} -s 64 --post-api post-send,wr,direct", peer=two_agents(rig), length=once(40))
    assert [point["histogram"]["count"] for point in run.verified()] == [40] * 3


@pytest.mark.on("sim")
def test_each_rail_steps_by_itself(rig):
    device = rig.profile(ports=2)
    (point,) = rig.run(f"{NAME} -s 64 --ranks 3 -i 1,2", device=device, length=once(10)).verified()
    assert (len(point["flows"]), point["histogram"]["count"]) == (12, 20)
    assert counted(point, "send_requests") == 12 * (1 + 2 * 10)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_equal_ranks_take_the_profiles_time_and_share_the_blame(rig):
    peers = agents_with(rig, FAST)
    run = rig.run(f"{NAME} -s 10000", device=rig.profile(**FAST), peer=peers, length=once(30))
    (point,) = run.verified()
    # The message, and the round trip to its completion.
    assert [value(point, f"latency_{name}_ns") for name in ("min", "max")] == [2800, 2800]
    assert value(point, "algorithm_bits_per_second") == exactly(2 * 80_000 / 2800e-9)
    assert value(point, "bus_bits_per_second") == exactly(80_000 / 2800e-9)
    assert shares_by_rank(point) == {0: 0.5, 1: 0.5}
    # Each rank opens with a barrier, and then sends data and a barrier in each step.
    assert counted(point, "send_requests") == 2 * (1 + 2 * 30)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_each_step_has_the_time_of_whichever_rank_is_the_slowest_in_it(rig):
    """Rank 1's pipeline stalls on its data in every third step, and rank 0's less long in every fifth."""
    peers = agents_with(rig, FAST | {"stall_every": 6, "stall_ns": 50_000})
    device = rig.profile(**FAST, stall_every=10, stall_ns=20_000)
    (point,) = rig.run(f"{NAME} -s 10000", device=device, peer=peers, length=once(15)).verified()
    assert point["histogram"]["sum_ns"] == 15 * 2800 + 5 * 50_000 + 2 * 20_000
    # Rank 1 has its five, rank 0 its two, and they take turns in the other eight.
    assert shares_by_rank(point) == {0: exactly(5 / 15), 1: exactly(10 / 15)}


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_the_rank_with_a_slow_port_is_named(rig):
    peers = agents_with(rig, FAST | {"link_gbps": [1]}, FAST)
    run = rig.run(f"{NAME} -s 10000", device=rig.profile(**FAST), peer=peers, length=once(20))
    (point,) = run.verified()
    shares = shares_by_rank(point, "straggler_ratio")
    assert (shares[1], shares[0] + shares[2]) == (1, exactly(1))
    assert "straggler most often: rank 1 " in run.text
    # Two messages of 80 us each way and a round trip, perhaps behind a fast one that left with them.
    assert 162_000 <= value(point, "latency_min_ns") <= value(point, "latency_max_ns") <= 162_800


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_the_gate_judges_the_steps_and_not_the_flows(rig):
    length = ["-n", "4", "--repetitions", "5"]
    runs = [
        rig.run(f"{NAME} -s 64", device=rig.profile(latency_ns=delay), length=length)
        for delay in (1000, 2000)
    ]
    job = rig.command("compare", *(run.path for run in runs), "--allow-change", "profile", "--format", "json")
    assert job.wait() == 1, str(job)
    rows = json.loads(job.stdout)["rows"]
    assert {row["metric"]: row["verdict"] for row in rows}["latency_p50_ns"] == "regressed"
    assert not any("flow" in row for row in rows)


@pytest.mark.on("sim")
def test_damage_in_a_few_steps_fails_the_point(rig):
    peers = agents_with(rig, {}, {"corrupt": 0.02})
    run = rig.run(f"{NAME} -s 64 --check-messages 3000", peer=peers, length=once(1), status=1)
    assert "of a message from rank 2 is" in run.point["reason"]


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_rank_whose_nic_stops_ends_the_point_in_a_timeout(rig):
    peers = agents_with(rig, FAST, FAST | {"stall_every": 20, "stall_ns": 60e9})
    words = f"{NAME} -s 64 --timeout 2s"
    run = rig.run(words, device=rig.profile(**FAST), peer=peers, length=once(100), status=1)
    assert "nothing completed or arrived for 2" in run.point["reason"]
