"""Builds made-up results of fleet scans and traffic patterns, laid out as the program writes them."""

import random
import statistics

from synthetic_results import default_sweep, estimate, measured, result, unmeasured

LATENCY = "fleet/measure:latency/op:read/size:8"
BANDWIDTH = "fleet/measure:rate/op:write/size:131072"
QUANTITIES = {
    LATENCY: ({"measure": "latency", "op": "read", "size": 8}, "latency_p50_ns", 2000.0),
    BANDWIDTH: ({"measure": "rate", "op": "write", "size": 131072}, "bits_per_second", 1e11),
}
PATTERNS = ("incast", "outcast", "all-to-all", "permutation")
MODEL = "mlx5 on infiniband"


def host_name(rank):
    return f"node{rank:03}"


def hosts_of(count, nics=1, kind="hardware"):
    return [
        {
            "rank": rank,
            "hostname": host_name(rank),
            "kernel": "6.1.0",
            "devices": [
                {"name": f"nic_{nic}", "kind": kind, "port": 1, "firmware": "28.39", "lid": rank * nics + nic}
                for nic in range(nics)
            ],
        }
        for rank in range(count)
    ]


def end(rank, nic=0):
    return {"rank": rank, "host": host_name(rank), "device": f"nic_{nic}", "port": 1}


def name_of(rank, nic=0):
    return f"{host_name(rank)}/nic_{nic}"


def scan(hosts, nics=1, slow=(), lost=(), failing=(), noise=0.01, kind="hardware", **fields):
    """Three rounds, in each of which the lower half of the hosts meets the upper, rail by rail.

    On the first rail, `slow` ranks lose 20% of their bandwidth, and the pairs of `failing` ones fail.
    `lost` ranks take no part.
    """
    chance = random.Random(1)
    ports = [(rank, nic) for rank in range(hosts) for nic in range(nics)]
    figures = {(port, quantity): [] for port in ports for quantity in QUANTITIES}
    points = []
    for number in (1, 2, 3):
        pairs = [pair for nic in range(nics) for pair in _pairs(hosts, nic, number, lost)]
        broken = [pair for pair in pairs if any(nic == 0 and rank in failing for rank, nic in pair)]
        for first, second in broken:
            point = unmeasured("fleet", QUANTITIES[LATENCY][0] | {"round": number}, "failed")
            flows = [
                {"from": end(*a), "to": end(*b), "metrics": {}} for a, b in ((first, second), (second, first))
            ]
            points.append(
                point
                | {
                    "name": f"{point['name']}/pair:{first[0]}-{second[0]}",
                    "flows": flows,
                    "reason": "retries exceeded",
                }
            )
        for quantity, (axes, metric, usual) in QUANTITIES.items():
            flows, tallies = [], []
            for pair in (pair for pair in pairs if pair not in broken):
                is_slow = quantity == BANDWIDTH and any(nic == 0 and rank in slow for rank, nic in pair)
                values = [usual * (0.8 if is_slow else 1) * chance.gauss(1, noise) for _ in pair]
                for (one, other), value in zip((pair, pair[::-1]), values):
                    flows.append({"from": end(*one), "to": end(*other), "metrics": {metric: estimate(value)}})
                    tallies.append({"operations": 9, "seconds": 1.0, "metrics": {metric: value}})
                    figures[one, quantity].append((min if quantity == BANDWIDTH else max)(values))
            repetition = {"operations": 9, "seconds": 1.0, "metrics": {}, "flows": tallies}
            if flows:
                points.append(
                    measured(
                        "fleet",
                        axes | {"round": number},
                        {metric: estimate(usual)},
                        flows=flows,
                        repetitions=[repetition],
                    )
                )
    suspects = [
        *(_suspect(rank, 0, "slow", "20% slower than the fleet", quantity=BANDWIDTH) for rank in slow),
        *(_suspect(rank, 0, "failing", "failed with 3 of 3 partners") for rank in failing),
        *(_suspect(rank, nic, "lost", "it stopped answering") for rank in lost for nic in range(nics)),
    ]
    sections = {"suspects": suspects, "fleet": _findings(ports, figures, suspects)}
    return result(points, hosts=hosts_of(hosts, nics, kind), **sections) | fields


def _pairs(hosts, nic, number, lost):
    half = hosts // 2
    upper = random.Random(nic).sample(range(half, 2 * half), half)
    pairs = [(rank, upper[(rank + number) % half]) for rank in range(half)]
    return [((one, nic), (other, nic)) for one, other in pairs if one not in lost and other not in lost]


def _suspect(rank, nic, kind, text, **more):
    evidence = [{"kind": kind, "text": text, **more}]
    return end(rank, nic) | {"node": name_of(rank, nic), "reason": text, "evidence": evidence}


def _findings(ports, figures, suspects):
    judged = len(ports) >= 8
    nodes = [
        end(*port)
        | {"name": name_of(*port), "model": MODEL, "partners": len(figures[port, LATENCY])}
        | {"values": [statistics.median(own) if (own := figures[port, one]) else None for one in QUANTITIES]}
        for port in ports
    ]
    norms = [
        {"model": MODEL, "quantity": name, "nodes": len(ports), "median": usual}
        | {"limit": usual * (0.95 if name == BANDWIDTH else 1.05) if judged else None}
        for name, (_, _, usual) in QUANTITIES.items()
    ]
    return {
        "rounds": 3,
        "margin": 0.05,
        "judged": judged,
        "host_list": ",".join(sorted({suspect["host"] for suspect in suspects})),
        "quantities": [
            {"name": name, "metric": metric, "higher_is_better": name == BANDWIDTH}
            for name, (_, metric, _) in QUANTITIES.items()
        ],
        "norms": norms,
        "nodes": nodes,
    }


def with_bad_rail(document, nic):
    """As a scan that records its verdicts reports a rail at half speed."""
    fleet, rail = document["fleet"], f"nic_{nic}"
    for node in fleet["nodes"]:
        node |= {"rail": node["device"], "verdict": "impaired" if node["device"] == rail else "good"}
        node["values"][1] *= 0.5 if node["device"] == rail else 1
    for norm in fleet["norms"]:
        norm |= {
            "best": norm["median"],
            "median": norm["median"] * (0.75 if norm["quantity"] == BANDWIDTH else 1),
        }
    names = [node["name"] for node in fleet["nodes"] if node["device"] == rail]
    found = {"rail": rail, "model": MODEL, "quantity": BANDWIDTH, "value": 5e10, "best": 1e11, "nodes": names}
    fleet |= {"verdict": "bad", "bad_rails": [found | {"text": "half of the best"}]}
    return document


def recovered(document):
    """As the journal leaves it: every round, under the findings from before the first."""
    nodes = [node | {"partners": 0, "values": [None, None]} for node in document["fleet"]["nodes"]]
    blank = {
        "rounds": 0,
        "judged": False,
        "host_list": "",
        "norms": [],
        "nodes": nodes,
        "notes": ["in no pair"],
    }
    return document | {"complete": False, "suspects": [], "fleet": document["fleet"] | blank}


def pattern(benchmark, ranks=4, sizes=(4096, 65536)):
    """Flows to and from the last rank get half as much as the others."""
    others = range(1, ranks)
    ends = {
        "incast": [(rank, 0) for rank in others],
        "outcast": [(0, rank) for rank in others],
        "all-to-all": [(one, other) for one in range(ranks) for other in range(ranks) if one != other],
        "permutation": [(rank, (rank + 1) % ranks) for rank in range(ranks)],
    }[benchmark]
    points = []
    for size in sizes:
        rates = [size * (5e4 if ranks - 1 in pair else 1e5) for pair in ends]
        flows = [
            {"from": end(one), "to": end(other), "metrics": {"bits_per_second": estimate(rate)}}
            for (one, other), rate in zip(ends, rates)
        ]
        probe = flows[0] | {"role": "probe", "metrics": {"bits_per_second": estimate(1.0)}}
        metrics = {
            "bits_per_second": sum(rates),
            "slowest_flow_bits_per_second": min(rates),
            "fairness_ratio": sum(rates) ** 2 / sum(rate**2 for rate in rates) / len(rates),
            "probe_latency_p50_ns": 4000 + size / 8,
            "probe_latency_p99_ns": 6000 + size / 4,
            "probe_latency_max_ns": 9000 + size / 2,
            "retransmission_count": 12,
        }
        estimates = {name: estimate(value) for name, value in metrics.items()} | {"congestion_count": None}
        points.append(measured(benchmark, {"op": "write", "size": size}, estimates, flows=[*flows, probe]))
    return result(points, hosts=hosts_of(ranks))


def points_of_any(benchmark):
    return pattern(benchmark)["points"] if benchmark in PATTERNS else default_sweep(benchmark)
