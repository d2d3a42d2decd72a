"""What a vendor looks at first: one number for one point, the hardware, and the order of the figures."""

import json

import pytest

from report_pages import finding, make_report, parse
from synthetic_results import latency_point, rate_point, result

PEAK = {"op": "write", "transport": "rc", "size": 65536, "qps": 1}


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.setattr("rdmabench_plots.report.contents.draw_pictures", lambda *_: [])
    return lambda **documents: parse(make_report(tmp_path, **documents))


def repetitions(gigabits, **fields):
    return [
        {"operations": 9, "seconds": 1, "metrics": {"bits_per_second": one * 1e9}} | fields
        for one in gigabits
    ]


def bandwidth(gigabits, **axes):
    point = rate_point("bandwidth", PEAK | axes, 1, repetitions=repetitions(gigabits))
    return point | {"metrics": {"bits_per_second": {"value": sum(gigabits) / len(gigabits) * 1e9}}}


def study(points, peak, **summary):
    card = finding("Peak bandwidth", peak, "bits_per_second", points=[points[0]["name"]])
    return result(points, findings={"peak_bits_per_second": card}, summary={"sections": []} | summary)


def banners(page):
    return [banner.text for banner in page.all("header")[0].all(style="banner")]


@pytest.mark.parametrize("is_stored", [False, True])
def test_card_summary_table_and_figure_give_one_number_and_the_run_is_called_unstable(tmp_path, is_stored):
    if is_stored:
        document = study([bandwidth([60, 99.9, 86])], 99.9e9)
    else:
        aside = repetitions([60, 86], reason="slow")
        document = study([bandwidth([99.9]) | {"set_aside": aside}], 99.9e9, agreement=0.03)
    page = parse(make_report(tmp_path, nic=document))
    assert page.all(style="value")[0].text == "99.9 Gb/s"
    assert page.part("summary").rows[0]["Highest throughput"] == "99.9 Gb/s"
    assert page.part("tables").rows == [{"Payload throughput": "99.9 Gb/s", "Remarks": "unstable"}]
    (mark,) = json.loads(page.part("figure-bandwidth").all("script")[0].text)
    assert "99.9 Gb/s" in " ".join(mark[-1])
    (banner,) = banners(page)
    assert banner.startswith("nic is unstable at 1 of 1 point.")
    assert "size:65536/qps:1 ranges from 60 Gb/s to 99.9 Gb/s. Stop other work" in banner
    assert page.part("unstable").rows[0]["Repetitions"] == "3"


def test_a_steady_run_has_no_banner_and_one_unlucky_point_only_a_row(words):
    steady = [bandwidth([97, 100, 99], size=size) for size in range(1, 30)]
    assert words(nic=result(steady)).part("unstable") is None
    page = words(nic=result([*steady, bandwidth([50, 100])]))
    assert (banners(page), len(page.part("unstable").rows)) == ([], 1)
    assert len(banners(words(nic=study([bandwidth([50, 100]), *steady], 100e9)))) == 1


def test_a_studys_sweeps_are_lines_in_order_of_importance(tmp_path):
    points = [
        rate_point("atomics", {"op": "fetch-add", "clients": 1}, 1e6),
        latency_point("latency", {"op": "write", "transport": "rc", "size": 1}, 900),
        *(bandwidth([size / 1e3], op=op, size=size) for op in ("write", "read") for size in (64, 65536)),
        *(bandwidth([90], mtu=mtu) for mtu in (1024, 4096)),
        bandwidth([99], qps=2),
        bandwidth([180], bidirectional=True),
    ]
    figures = parse(make_report(tmp_path, nic=study(points, 1e6, agreement=0.03))).all("figure")
    names = [figure.attributes["id"].removeprefix("figure-") for figure in figures]
    assert names[:5] == ["bandwidth", "latency", "bandwidth-mtu", "bandwidth-qps", "atomics"]
    assert sorted(mark[4] for mark in json.loads(figures[0].all("script")[0].text)) == [0, 0, 1, 1]


def test_both_ends_have_their_identity_counters_and_doctors_findings(words):
    def reading(rank, **changes):
        return {"rank": rank, "device": f"nic_{rank}", "port_counters": changes}

    point = bandwidth([99]) | {
        "counters": [reading(0, symbol_error=2, link_downed=0), reading(1, symbol_error=None, link_downed=0)],
        "set_aside": repetitions([50], reason="slow", counters=[reading(0, symbol_error=5)]),
    }
    seen = {
        "check": "governor",
        "severity": "warning",
        "subject": None,
        "seen": "it saves",
        "why": "it drifts",
    }
    found = [seen | {"host": host, "fix": "run cpupower"} for host in ("alpha", "beta")]
    document = result([point], doctor={"findings": found})
    document["hosts"][0] |= {"rdma_core": "44.0"}
    document["hosts"][0]["devices"][0] |= {
        "part_number": "X-1",
        "guid": "0002:c903:0000:0001",
        "driver": "mlx5_core",
        "counters_before": {"symbol_error": 40},
    }
    page = words(nic=document)
    facts = {row[""]: [*row.values()][1:] for row in page.part("hardware").rows}
    assert facts["Part number"] == ["X-1", "unknown"]
    assert facts["Node GUID"] == ["0002:c903:0000:0001", "unknown"]
    assert facts["Driver"] == ["mlx5_core, version unknown", "unknown"]
    assert facts["rdma-core"] == ["44.0", "unknown"]
    (counter,) = page.part("counters-1").rows
    assert [*counter.values()] == [
        "symbol_error",
        "+7 (40 before the run)",
        "+0 (stuck at its maximum, or reset)",
    ]
    assert page.part("doctor-1").rows == [
        {
            "Severity": "warning",
            "Where": "alpha, beta",
            "Finding": "it saves; it drifts",
            "Remedy": "run cpupower",
        }
    ]


def test_a_result_without_doctors_findings_does_not_claim_that_there_were_none(words):
    assert "Unknown" in words(nic=result([bandwidth([99])])).part("doctor-1").text
    assert "Nothing." in words(nic=result([bandwidth([99])], doctor={"findings": []})).part("doctor-1").text
