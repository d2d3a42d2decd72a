"""The simulated NIC's anomalies, as runs on the driven clock meet them."""

import pytest

from rig import counted, once, value

pytestmark = [pytest.mark.on("sim"), pytest.mark.usefixtures("driven_clock")]

TIMES = {"latency_ns": 1000, "link_gbps": 100, "doorbell_ns": 120, "request_ns": 10}
SMALL = "bandwidth --op write --size 64"


def shares(rig, anomalies, words, *more, count=1024, agent=False, **keys):
    """Each point's rate with the anomalies, over that without."""
    words += "" if "--transport" in words else " --transport rc"

    def rates(planted):
        device = rig.profile(**TIMES | keys, anomalies=planted)
        peer = ["--peer", rig.serve(device=device)[1]] if agent else []
        run = rig.run(words, *more, device=device, peer=peer, length=once(count, warmup="50us"))
        return [value(point, "ops_per_second") for point in run.verified()]

    return [slow / usual for slow, usual in zip(rates(anomalies), rates([]), strict=True)]


def quarter(**conditions):
    return [{"when": conditions, "rate_share": 0.25}]


def about(*wanted):
    """Threads that act at one instant go in any order, and the clock counts whole nanoseconds."""
    return pytest.approx(list(wanted), rel=0.005)


@pytest.mark.parametrize(
    "conditions, words, wanted",
    [
        ({"op": "write"}, "bandwidth --size 64 --op write,write-imm,read,send", [0.25, 0.25, 1, 1]),
        ({"op": "send-imm"}, "bandwidth --size 64 --op send,send-imm", [1, 0.25]),
        ({"transport": "ud"}, "bandwidth --size 64 --op send --transport rc,ud", [1, 0.25]),
        ({"min_size": 64, "max_size": 128}, "bandwidth --op write --size 63,64,128,129", [1, 0.25, 0.25, 1]),
        ({"min_qps": 3, "max_qps": 3}, SMALL + " --qps 2,3,4", [1, 0.25, 1]),
        ({"min_postlist": 4, "max_postlist": 4}, SMALL + " --postlist 2,4,8", [1, 0.25, 1]),
        ({"min_depth": 64, "max_depth": 64}, SMALL + " --depth 32,64,128", [1, 0.25, 1]),
        ({"max_mtu": 1024}, SMALL + " --mtu 1024,2048", [0.25, 1]),
        (
            {"min_sges": 2, "max_sges": 2},
            "scatter-gather --size 96 --gather sge --pieces 1,2,3",
            [1, 0.25, 1],
        ),
        (
            {"min_regions": 4, "max_regions": 4},
            "mr-scaling --huge-pages off --working-set 1M --regions 2,4,8",
            [1, 0.25, 1],
        ),
        ({"max_regions": 1, "mixed_sizes": False}, "bandwidth --size 64 --op send", [0.25]),
        ({"op": "read", "min_qps": 2}, "bandwidth --size 64 --op write,read --qps 1,2", [1, 1, 1, 0.25]),
    ],
    ids=lambda each: "-".join(each) if isinstance(each, dict) else "",
)
def test_only_traffic_that_meets_the_conditions_slows_down(rig, conditions, words, wanted):
    assert shares(rig, quarter(**conditions), words) == about(*wanted)


def test_the_share_holds_whether_the_pipeline_the_link_or_the_round_trip_limits(rig):
    words = "bandwidth --op write,read --size 64,16K --depth 1,64"
    assert shares(rig, quarter(), words, count=256) == about(*[0.25] * 8)


def test_the_share_holds_with_few_requests_on_each_of_many_qps(rig):
    # A larger cache would hold other QPs after a slower warm-up.
    cache = {"qp_cache_entries": 1, "qp_cache_miss_ns": 400}
    assert shares(rig, quarter(min_qps=2000), SMALL + " --qps 2000", count=4000, **cache) == about(0.25)


def test_a_mix_slows_down_as_a_whole_when_one_class_matches(rig):
    anomalies = quarter(op="read", max_size=64, mixed_sizes=True, min_regions=4, max_regions=4)
    mixes = "10% read 64, 90% write 1K; 10% read 64, 90% write 512; 10% write 64, 90% read 1K"
    assert shares(rig, anomalies, "mix --regions 4", "--mix", mixes) == about(0.25, 1, 1)


def test_the_lowest_share_holds(rig):
    anomalies = [{"when": {}, "rate_share": share} for share in (0.5, 0.2, 0.8)]
    assert shares(rig, anomalies, SMALL) == about(0.2)


@pytest.mark.parametrize("agent", [False, True], ids=["loopback", "agent"])
def test_credits_are_neither_judged_nor_the_other_direction(rig, agent):
    anomalies = [
        *quarter(bidirectional=True, max_qps=2),
        {"when": {"bidirectional": False, "min_qps": 2}, "rate_share": 0.5},
        {"when": {"op": "write"}, "rate_share": 0.01},
    ]
    words = "bandwidth --op send --size 64 --qps 2"
    assert shares(rig, anomalies, words, agent=agent) == about(0.5)
    assert shares(rig, anomalies, words + " -b", agent=agent) == about(0.25)


def test_an_anomaly_can_pause_fail_or_damage(rig):
    anomalies = [
        {"when": {"min_size": size, "max_size": size}, **effect}
        for size, effect in [(16, {"pauses": True}), (32, {"fails": True}), (64, {"corrupt": 1})]
    ]
    device = rig.profile(**TIMES, link_layer="ethernet", anomalies=anomalies)
    run = rig.run(
        "bandwidth --op write --transport rc --size 8,16,32,64", device=device, length=once(64), status=1
    )
    healthy, paused, failed, damaged = run.points
    assert [counted(healthy, "rx_pause"), counted(paused, "rx_pause")] == [0, counted(paused, "doorbells")]
    assert [point["status"] for point in run.points] == ["ok", "ok", "failed", "failed"]
    assert "general" in failed["reason"].lower()
    assert "payload" in damaged["reason"]
    assert "anomal" not in run.path.read_text().replace(str(rig.folder), "")
