"""A transport, a kind of memory and kernels that are each one more file in the program: tests/additions."""

import pytest

from rig import PROGRAM, once, value


@pytest.fixture(autouse=True)
def with_additions(rig):
    rig.program = PROGRAM.with_name("rdmabench-with-additions")


@pytest.mark.on("sim", "rxe", "mlx5")
def test_a_new_transport_gets_what_its_traits_ask_for(rig):
    run = rig.run("bandwidth -c unordered --op write,read,send,fetch-add -s 8", peer=[])
    assert {(point["params"]["op"], point["params"]["signal_every"]) for point in run.verified()} == {
        ("write", 1),
        ("read", 1),
        ("send", 1),
    }
    assert [point["reason"] for point in run.having("skipped")] == ["fetch-add needs RC"]
    run = rig.run("latency -c unordered --op write,read,send -s 8", peer=[])
    assert [point["params"]["op"] for point in run.verified()] == ["read", "send"]
    assert "may deliver that byte first" in run.having("skipped")[0]["reason"]


@pytest.mark.on("sim", "rxe", "mlx5")
def test_memory_that_the_cpu_cannot_reach_is_checked_through_copies(rig):
    run = rig.run("bandwidth --memory scrambled -c rc --op write,read,send -s 8,4K", peer=[])
    assert [point["params"]["inlined"] for point in run.verified()] == [False] * 6
    assert "copied in" in run.text
    assert "copied out" in run.text
    run = rig.run("latency --memory scrambled -c rc --op write,read -s 8", peer=[])
    assert [point["params"]["op"] for point in run.verified()] == ["write-imm", "read"]


@pytest.mark.on("sim")
def test_damage_in_such_memory_is_noticed(rig):
    device = rig.profile(corrupt=1)
    run = rig.run("bandwidth --memory scrambled -c rc --op write -s 4K", device=device, status=1)
    assert "payload" in run.point["reason"]


@pytest.mark.core("rxe", "siw")
@pytest.mark.on("sim", "rxe", "siw", "mlx5")
@pytest.mark.parametrize("flags", ["", "--events --threads 2"])
def test_a_two_sided_kernel_runs_at_both_ends(rig, flags):
    _, peer = rig.serve()
    point = rig.run(f"echo {flags}", peer=["--peer", peer], length=once(50, "1ms")).point
    threads = point["params"]["threads"]
    assert point["repetitions"][0]["operations"] == 50
    assert point["repetitions"][0]["verified_bytes"] == 8 * 50
    assert value(point, "answers_per_operation") == 1
    assert (point["latency_kind"], threads) == ("round_trip", 2 if flags else 1)


@pytest.mark.on("sim", "rxe")
@pytest.mark.core("rxe")
def test_an_agent_without_a_two_sided_kernel_names_it_and_serves_on(rig):
    _, peer = rig.serve(program=PROGRAM)
    for words, missing in [
        ("echo", "kernel 'echo'"),
        ("latency --op read -s 8 -c unordered", "transport 'unordered'"),
        ("latency --op read -s 8 -c rc --memory scrambled", "memory 'scrambled'"),
    ]:
        assert (
            f"has no {missing}; start 'serve'"
            in rig.run(words, peer=["--peer", peer], status=2).point["reason"]
        )
    assert "has no kernel 'echo'" in rig.run("echo --dry-run", peer=["--peer", peer], status=2).text
    assert rig.run("careless", peer=["--peer", peer]).point["status"] == "ok"


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("no-operation", "must call more()"),
        ("throws", "out of cheese"),
        ("unknown-counter", "counted 'sheep'"),
        ("posts-nothing", "nothing completed"),
        ("wrong-data", "payload check"),
        ("out-of-bounds", "Needs::target_bytes"),
        ("returns-early", "while more() was still true"),
    ],
)
def test_a_kernels_mistake_fails_its_point_and_no_other(rig, mistake, reason):
    timeout = "1s" if mistake == "posts-nothing" else "60s"
    run = rig.start(f"careless --mistake {mistake},none --timeout {timeout}")
    assert run.job.wait() == 1
    assert reason in run.text
    assert "1 failed" in run.text


@pytest.mark.on("sim")
@pytest.mark.parametrize("how", ["idle", "pause"])
def test_a_target_that_never_returns_fails_its_point_and_no_other(rig, how):
    run = rig.run(f"echo --lingers {how},no --timeout 2s", status=1)
    assert [point["status"] for point in run.points] == ["failed", "ok"]
    assert "after its source" in run.points[0]["reason"]


@pytest.mark.on("sim")
def test_a_thread_with_no_share_of_the_iterations_reports_none(rig):
    point = rig.run("careless --threads 2", length=once(1, "5ms")).point
    assert point["repetitions"][0]["operations"] == 1


@pytest.mark.on("sim")
def test_a_kernel_that_checks_nothing_is_not_said_to_pass(rig):
    assert rig.run("careless").point["payload_check"] != "passed"
