"""The shapes and paths of --background."""

import pytest

from rig import exactly, once, value

VICTIM = "latency --op read -c rc -s 8 --background 1 --background-size 256 --background-depth 4"
ENDS = {"loopback": (0, 0), "to-peer": (0, 1), "from-peer": (1, 0)}


def load_of(point):
    """Its ends, and what it did in the first repetition."""
    (flow,) = (flow for flow in point["flows"] if flow.get("role") == "background")
    return (flow["from"]["rank"], flow["to"]["rank"]), point["repetitions"][0]["flows"][-1]


@pytest.mark.core("rxe-pair")
def test_each_operation_loads_each_path_and_is_checked(rig):
    run = rig.run(VICTIM, "--background-op", "write,read,send", "--background-path", ",".join(ENDS))
    assert len(run.verified()) == 9
    for point in run.points:
        ends, tally = load_of(point)
        assert ends == ENDS[point["axes"].get("background_path", "loopback")]
        assert tally["operations"] > 0
        assert tally["verified_bytes"] > 0


def test_the_load_can_be_a_mix(rig):
    mix = "50% read 100, 50% send 300"
    point = rig.run(VICTIM, "--background-mix", mix, "--background-path", "from-peer").point
    assert point["name"].endswith(
        "/background_mix:50%_read_100+50%_send_300/background_path:from-peer/background_size:256"
    )
    assert load_of(point)[1]["verified_bytes"] > 0
    assert (
        100 < value(point, "background_bits_per_second") / 8 / value(point, "background_ops_per_second") < 300
    )


@pytest.mark.on("sim", "rxe-pair", "mlx5")
def test_the_load_takes_any_transport_qps_and_postlist(rig):
    shape = "--background-path from-peer --background-qps 3 --background-postlist 2"
    run = rig.run(f"{VICTIM} {shape} --background-op write,send --background-transport rc,uc,ud")
    assert [load_of(point)[1]["verified_bytes"] > 0 for point in run.verified()] == [True] * 5
    assert run.having("skipped")[0]["reason"].startswith("the background flows cannot run: UD has only")


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("transport", ["rc", "ud"])
def test_a_load_of_sends_is_counted_only_beside_the_measured_flows(rig, transport):
    """The link serves the QPs in turn, and the victim has one of the four."""
    load = f"--background 1 --background-op send --background-transport {transport} --background-path to-peer"
    words = f"bandwidth --op write -c rc -s 1000 -t 2 {load} --background-size 1000 --background-depth 2"
    point = rig.run(
        f"{words} --background-qps 3 --also-alone", device=rig.profile(link_gbps=1), length=once(400)
    ).point
    assert value(point, "alone_ops_per_second") == exactly(125_000)
    # Either window may open or close with a round of the other's requests in it.
    assert value(point, "kept_ratio") == pytest.approx(1 / 4, rel=8 / 400)
    assert value(point, "background_ops_per_second") == pytest.approx(125_000 * 3 / 4, rel=8 / 400)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
@pytest.mark.parametrize("end", ["this", "peer"])
def test_a_load_is_not_counted_while_word_of_the_end_is_on_its_way(rig, end):
    """The NIC's pipeline serves the two QPs in turn. The phase is so short that any delay would show."""
    load = (
        f"--background 1 --background-at {end} --background-op write --background-size 8 --background-depth 2"
    )
    words = f"bandwidth --op write -c rc -s 8 -t 2 {load} -n 100 --warmup 0 --repetitions 8"
    point = rig.run(words, device=rig.profile(request_ns=1000), length=[]).point
    for repetition in point["repetitions"]:
        victim, load = repetition["flows"]
        assert load["seconds"] == pytest.approx(victim["seconds"], abs=4e-6)


@pytest.mark.on("sim")
@pytest.mark.usefixtures("driven_clock")
def test_a_probe_stops_with_the_flow_beside_it(rig):
    words = "incast --ranks 3 -s 8 -t 2 -n 100 --warmup 0 --repetitions 8"
    for repetition in rig.run(words, device=rig.profile(request_ns=1000), length=[]).point["repetitions"]:
        beside, _, probe = repetition["flows"]
        # It finishes the sample that it has begun, behind at most four requests.
        assert probe["seconds"] == pytest.approx(beside["seconds"], abs=5.5e-6)


@pytest.mark.on("sim")
def test_damage_to_the_load_fails_the_point(rig):
    words = "latency --op read -c rc -s 0 --background 1 --background-op write --background-path to-peer"
    reason = rig.run(words, device=rig.profile(corrupt=1), status=1).point["reason"]
    assert "background): payload check failed" in reason


@pytest.mark.on("sim")
def test_the_usual_shape_leaves_names_and_params_as_they_were(rig):
    usual = "--background-op read --background-transport rc --background-qps 1 --background-path loopback"
    plain, spelled = (rig.run(f"{VICTIM} {more}").point for more in ("", usual))
    assert (plain["name"], plain["params"]) == (spelled["name"], spelled["params"])
    assert {name for name in plain["params"] if name.startswith("background_")} == {
        f"background_{name}" for name in ("at", "node", "size", "depth")
    }


@pytest.mark.on("sim")
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (f"{VICTIM} --background-op fetch-add", 2, "use --background-size 8"),
        (f"{VICTIM} --background-op send --background-mix write", 2, "not both"),
        (f"{VICTIM} --background-mix wirte", 2, "--background-mix"),
        (f"{VICTIM} --background-postlist 8", 2, "raise --background-depth"),
        (f"{VICTIM} --background-path to-peer --background-at peer", 0, "no effect outside loopback"),
        ("latency --op read -c rc -s 8 --background-qps 2", 0, "has no effect without --background"),
        ("latency --op read -c rc -s 8 --also-alone", 0, "--also-alone has no effect"),
        ("node --also-alone", 2, "leave out --also-alone"),
        ("stream -c rc --background 1 --also-alone", 2, "leave out --also-alone"),
    ],
)
def test_a_flag_that_cannot_work_is_named(rig, words, status, message):
    assert message in " ".join(rig.run(words, status=status).text.split())
