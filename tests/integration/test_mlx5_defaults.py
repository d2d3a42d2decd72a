"""What the defaults and limits come to on the real mlx5 provider."""

import json
import re
import shlex

import pytest

from rig import card_qps, once

pytestmark = pytest.mark.on("mlx5", any_one=True)


def run_logged(rig, words, count=64):
    run = rig.run(f"{words} --check-messages 0", peer=[], length=once(count), environment={"CARD_LOG": "1"})
    return run, [qp for qp in card_qps(run.job) if qp["wqes"] > 0]


@pytest.mark.parametrize(
    ("words", "lock_free"),
    [
        ("bandwidth --op write -c rc -s 32", False),
        ("latency --op read -c rc -s 32", True),
        ("rpc --design herd --clients 1 --window 1 -s 32", False),
    ],
)
def test_the_cheapest_portable_way_is_taken_and_recorded(rig, words, lock_free):
    (point,) = rig.run(words).verified()
    ways = [point["params"][key] for key in ("post_api", "isolation", "lock_free_cq")]
    assert ways == ["wr", "thread-domain", lock_free]
    assert not re.search("post_api|isolation|lock_free", point["name"])


@pytest.mark.parametrize(
    "words", ["postlist -c rc -l 1", "unsignaled -Q 1", "qp-scaling --measure rate --qps 1"]
)
def test_a_small_write_for_a_rate_takes_one_block(rig, words):
    _, (qp,) = run_logged(rig, f"{words} --op write")
    assert (qp["wqe_bytes"], qp["inlined"]) == (48, 0)


@pytest.mark.parametrize(
    ("op", "transport", "size", "wqe"),
    [("write", "rc", 28, 64), ("send", "rc", 44, 64), ("send", "ud", 60, 128)],
)
def test_a_rate_inlines_all_that_adds_no_block(rig, op, transport, size, wqe):
    run, qps = run_logged(rig, f"postlist --op {op} -c {transport} -l 1 -s {size},{size + 1}")
    assert [point["params"]["inlined"] for point in run.points] == [True, False]
    assert [qp["wqe_bytes"] for qp in qps if qp["inlined"]] == [wqe]


@pytest.mark.parametrize(("transport", "limit"), [("rc", 220), ("ud", 188)])
def test_a_latency_keeps_blueflame_at_every_size(rig, transport, limit):
    run, qps = run_logged(rig, f"latency --op send -c {transport} -s 188,189,220,221", 8)
    assert max(point["params"]["size"] for point in run.having(inlined=True)) == limit
    assert [qp["blueflames"] for qp in qps] == [8] * 8


@pytest.mark.parametrize(
    ("words", "granted", "most"),
    [
        ("--op write -c rc", 988, 972),
        ("--op send -c uc", 1004, 988),
        ("--op send -c ud", 956, 940),
        ("--op write -c rc --post-api direct", 988, 972),
        ("--op send -c rc --post-api post-send", 828, 828),
    ],
)
@pytest.mark.core("mlx5")
def test_the_inline_limit_is_that_of_the_qp_in_use(rig, words, granted, most):
    # The provider grants room for a WQE of 64 segments, which is one more than a WQE can count.
    run = rig.run(f"bandwidth {words} -s {most} -I {granted},{granted + 1},max", length=once(8))
    assert [point["params"]["inline"] for point in run.verified()] == [granted, most]
    assert run.having(inlined=True) == run.verified()
    assert f"above the {granted} B" in run.having("skipped")[0]["reason"]


@pytest.mark.parametrize(
    ("words", "limit", "advice"),
    [
        ("--op write -c rc", 32768, "ask for that or less"),
        ("--op write -c rc --post-api post-send", 8192, "--post-api wr, which allows 32768"),
        ("--op write -c rc -I 220", 10922, "inline less"),
        ("--op send -c ud", 16384, "ask for that or less"),
    ],
)
@pytest.mark.core("mlx5")
def test_the_depth_that_a_skip_advises_works(rig, words, limit, advice):
    if rig.is_roce_card:
        # That card reports a quarter of its blocks as its depth, as newer kernels do.
        limit, advice = 8192, "ask for that or less"
    run = rig.run(f"bandwidth {words} -s 100 -t {limit},{limit + 1},65536", length=once(8))
    assert [point["params"]["depth"] for point in run.verified()] == [limit]
    for point in run.having("skipped"):
        assert f"above the {limit} that" in point["reason"]
        assert point["reason"].endswith(advice)


@pytest.mark.parametrize(("isolation", "registers", "warns"), [("auto", 1, False), ("shared", 5, True)])
def test_a_fifth_qp_brings_no_locked_register_by_default(rig, isolation, registers, warns):
    run, qps = run_logged(rig, f"qp-scaling --op write --measure rate -q 4,5 --isolation {isolation}")
    assert len({qp["register"] for qp in qps[-5:]}) == registers
    warned = [any("fifth QP" in warning for warning in point["warnings"]) for point in run.points]
    assert warned == [False, warns]


@pytest.mark.parametrize(("words", "earlier"), [("-s 32", 220), ("-s 900 -I max", 828)])
def test_a_baseline_with_the_earlier_inlining_is_recognised_and_measured_again(rig, words, earlier):
    def compare(*paths):
        job = rig.command("compare", *paths, "--format", "json")
        job.wait()
        return json.loads(job.stdout)

    candidate = rig.run(f"postlist --op write -c rc -l 1 {words}", peer=[])
    params = candidate.point["params"]
    params |= {"inline": earlier, "inlined": params["size"] <= earlier}
    (baseline := rig.path(".json")).write_text(json.dumps(candidate.result))
    comparison = compare(baseline, candidate.path)
    assert "the default of inline has changed" in comparison["problems"][0]
    measure, judge = map(shlex.split, comparison["measure_again"])
    assert rig.command(*measure[1:]).wait() == 0
    assert compare(*judge[2:])["problems"] == []


def test_no_two_threads_share_a_doorbell_page(rig):
    _, qps = run_logged(rig, "bandwidth --op write -c rc -s 32,64 --threads 3")
    for point in qps[:3], qps[3:]:
        assert len({qp["register"].partition(".")[0] for qp in point}) == 3


@pytest.mark.on("sim")
@pytest.mark.parametrize(("vendor", "api"), [(0, "wr"), (0x14E4, "post-send")])
def test_broadcoms_wr_calls_are_used_only_on_request(rig, vendor, api):
    run = rig.run("bandwidth --op write -c rc -s 32 --post-api auto,wr", device=rig.profile(vendor_id=vendor))
    assert [point["params"]["post_api"] for point in run.verified()] == [api, "wr"]


def test_set_up_calls_are_shown_without_what_only_messages_have(rig):
    table = rig.run(
        "setup-cost --call create-cq,create-ah,register,connect-cm -s 4K --huge-pages off", peer=[]
    ).job.stdout
    assert re.search(r"(?m)^create-cq +- +\d", table)
    assert re.search(r"(?m)^register +4 KiB ", table)
    assert not re.search(r"op write|trip|payload|\b0 B", table)
