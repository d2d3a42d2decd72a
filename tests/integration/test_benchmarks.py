"""Every benchmark, operation and transport, on every target."""

import pytest

from rig import value

OPERATIONS = {
    "rc": {"write", "read", "send", "write-imm", "send-imm", "fetch-add", "compare-swap"},
    "uc": {"write", "send", "write-imm", "send-imm"},
    "ud": {"send", "send-imm"},
}
ALL_OPERATIONS = ",".join(sorted(OPERATIONS["rc"]))


def pairs(points):
    return {(point["params"]["transport"], point["params"]["op"]) for point in points}


@pytest.mark.core("rxe-pair", "siw-pair")
@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_every_operation_runs_where_the_transport_and_device_have_it(rig, name):
    run = rig.run(f"{name} --op {ALL_OPERATIONS} -s 8")
    ran = pairs(run.verified())
    offered = run.result["hosts"][0]["devices"][0]["max_inline"] if rig.kind == "device" else ()
    added = [transport for transport in ("dc", "xrc") if rig.kind == "mlx5" or transport in offered]
    operations = OPERATIONS | dict.fromkeys(added, OPERATIONS["rc"])
    possible = {(transport, op) for transport, ops in operations.items() for op in ops}
    basic = {("rc", "write"), ("rc", "read"), ("rc", "send")}
    if rig.kind == "device":
        assert basic <= ran <= possible
    else:
        assert ran == (basic if rig.driver == "siw" else possible)
    assert len(run.having("skipped")) == 7 * len(operations) - len(ran)


@pytest.mark.core("rxe-pair")
@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_sizes_from_empty_to_many_packets(rig, name):
    run = rig.run(f"{name} -s 0,1,1001,20000", length=["-n", "12", "--repetitions", "1"])
    run.verified()
    assert len(run.having(transport="rc", size=20000)) == 3
    assert len(run.having(transport="rc", size=0)) == (2 if name == "latency" else 3)
    if run.having(transport="ud"):
        assert "MTU" in run.having("skipped", op="send", transport="ud", size=20000)[0]["reason"]


def test_latency_has_ordered_figures_and_a_histogram_of_every_sample(rig):
    run = rig.run("latency -c rc -s 64", length=["-n", "50", "--repetitions", "2"])
    for point in run.verified():
        kind = "round_trip" if point["params"]["op"] == "read" else "half_round_trip"
        assert point["latency_kind"] == kind
        assert [repetition["operations"] for repetition in point["repetitions"]] == [50, 50]
        assert sum(bucket[2] for bucket in point["histogram"]["buckets"]) == 100
        least, median, mean, most = (value(point, f"latency_{x}_ns") for x in ("min", "p50", "mean", "max"))
        assert 0 < least <= median <= most
        assert least <= mean <= most
        assert point["metrics"]["latency_p999_ns"] is None


@pytest.mark.parametrize("name", ["latency", "bandwidth"])
def test_a_duration_is_filled(rig, name):
    for point in rig.run(f"{name} -c rc -s 64", length=["-D", "60ms", "--repetitions", "1"]).verified():
        (repetition,) = point["repetitions"]
        assert 0.0599 < repetition["seconds"] < 20
        if name == "latency":
            assert point["histogram"]["count"] == repetition["operations"]
        else:
            rate = repetition["operations"] / repetition["seconds"]
            assert value(point, "ops_per_second") == pytest.approx(rate)
            assert value(point, "bits_per_second") == pytest.approx(rate * 64 * 8)


@pytest.mark.core("rxe-pair")
def test_postlist_takes_lengths_that_divide_nothing(rig):
    run = rig.run("postlist -c rc -l 1,12 -Q 5,48 -t 128", length=["-n", "301", "--repetitions", "1"])
    assert [point["repetitions"][0]["operations"] for point in run.verified()] == [301] * 12


@pytest.mark.core("rxe-pair")
def test_postlist_latency_times_whole_batches(rig):
    points = rig.run("postlist-latency --batch 1,5", length=["-n", "20", "--repetitions", "1"]).verified()
    assert len(points) == 8
    for point in points:
        assert point["histogram"]["count"] == 20
        assert point["repetitions"][0]["operations"] == 20 * point["params"]["batch"]


@pytest.mark.core("rxe", "siw")
def test_inline_stands_on_both_sides_of_the_probed_limit(rig):
    run = rig.run("inline --measure rate --inline max", length=["-n", "10", "--repetitions", "1"])
    limit = min(host["devices"][0]["max_inline"]["rc"] for host in run.result["hosts"])
    inlined = {point["params"]["size"]: point["params"]["inlined"] for point in run.verified()}
    assert inlined[limit]
    assert not inlined[limit + 1]
    assert limit == {"rxe": 512, "siw": 80, "mlx5": 972}.get(rig.driver, limit)
    both = rig.run(f"inline --measure latency -s {limit}").verified()
    assert [point["params"]["inlined"] for point in both] == [False, True]


@pytest.mark.core("siw-pair")
def test_unsignaled_sweeps_up_to_the_depth(rig):
    points = rig.run("unsignaled --op write,send -t 12").verified()
    assert [point["params"]["signal_every"] for point in points] == [1, 2, 4, 8, 12] * 2


@pytest.mark.core("rxe")
def test_numa_loopback_puts_threads_and_memory_where_it_says(rig):
    run = rig.run("numa-loopback -s 4K -t 4", peer=[])
    for point in run.verified():
        assert point["path"] == "loopback"
        for place in point["placement"]:
            assert place["cpu_node"] == point["params"]["cpu_node"]
            assert place["memory_node"] in (point["params"]["memory_node"], *([None] if rig.device else []))
    if rig.target in ("rxe", "siw"):
        assert len(run.having()) == 4


@pytest.mark.core("rxe-pair", "siw")
def test_the_result_says_what_it_was_measured_on(rig):
    run = rig.run("latency --op read -c rc -s 8", environment={"MLX5_SHUT_UP_BF": "0"})
    near, far = run.result["hosts"]
    kinds = {"sim": ["simulated"], "mlx5": ["hardware"], "device": ["hardware", "software"]}.get(
        rig.kind, ["software"]
    )
    assert near["environment"]["MLX5_SHUT_UP_BF"] == "0"
    assert "latency" in near["command_line"]
    for host in near, far:
        (device,) = host["devices"]
        assert device["kind"] in kinds
        assert device["name"] in run.job.stdout
        assert device["mtu"] >= 256
        assert all([host["kernel"], host["tool_version"], host["cpu"]["count"], device["choices"]])
        assert (device["kind"].upper() in run.job.stdout) == (device["kind"] != "hardware")
    assert run.point["path"] == ("wire" if rig.is_pair else "loopback")
    assert ("loopback" in run.job.stdout.lower()) != rig.is_pair
    assert (near["hostname"] != far["hostname"]) == rig.is_pair
