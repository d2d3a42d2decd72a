"""Builds result files with made-up figures in plausible shapes, and checks each against the schema."""

import json
from itertools import product
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "results/result.schema.json").read_text()))
MAX_INLINE = {"rc": 220, "uc": 220, "ud": 188}
TRANSPORTS_OF = {"write": ("rc", "uc"), "read": ("rc",), "send": ("rc", "uc", "ud")}
SLOWDOWN = {"write": 1.0, "read": 1.8, "send": 1.15, "rc": 1.0, "uc": 0.9, "ud": 1.2}


def estimate(value):
    return {"value": value, "low": value * 0.95, "high": value * 1.05}


def unmeasured(benchmark, axes, status="skipped"):
    name = "/".join([benchmark, *(f"{axis}:{value}" for axis, value in axes.items())])
    identity = {"name": name, "benchmark": benchmark, "axes": axes, "params": dict(axes)}
    return identity | {"status": status, "reason": "the transport does not allow it"}


def measured(benchmark, axes, metrics, **fields):
    point = unmeasured(benchmark, axes)
    del point["reason"]
    return point | {
        "status": "ok",
        "path": "wire",
        "flows": [{"from": {"rank": 0}, "to": {"rank": 1}, "metrics": {}}],
        "metrics": metrics,
        "repetitions": [{"operations": 1000, "seconds": 1.0, "metrics": {}}],
        **fields,
    }


def rate_point(benchmark, axes, rate, **fields):
    metrics = {"ops_per_second": estimate(rate), "bits_per_second": estimate(rate * axes.get("size", 8) * 8)}
    return measured(benchmark, axes, metrics, **fields)


def latency_point(benchmark, axes, median_ns, **fields):
    shape = {0.9: 900, 0.95: 3000, 1.0: 4000, 1.1: 1500, 1.3: 500, 2.0: 90, 4.0: 9, 20.0: 1}
    buckets = [[int(median_ns * at), int(median_ns * at * 1.04), samples] for at, samples in shape.items()]
    whole = axes.get("op") == "read" or benchmark == "postlist-latency"
    latency = {
        "latency_kind": "round_trip" if whole else "half_round_trip",
        "histogram": {"count": sum(shape.values()), "buckets": buckets},
    }
    metrics = {"latency_p50_ns": estimate(median_ns), "latency_p999_ns": None}
    return measured(benchmark, axes, metrics, **(latency | fields))


def result(points, kind="hardware", **fields):
    hosts = [
        {"hostname": host, "devices": [{"name": device, "kind": kind, "max_inline": MAX_INLINE}]}
        for host, device in (("alpha", "nic_0"), ("beta", "nic_1"))
    ]
    header = {"format": "rdmabench-result", "format_version": 1, "complete": True, "launch_id": "7f3a9c"}
    return header | {"hosts": hosts, "points": points} | fields


def write(path, document):
    if document["format"] == "rdmabench-result":
        VALIDATOR.validate(document)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1))
    return path


def sweep(**axes):
    return [dict(zip(axes, values)) for values in product(*axes.values())]


def default_sweep(benchmark, speed=1.0):
    """Points like those of a benchmark's default sweep."""
    verbs = {"op": list(TRANSPORTS_OF), "transport": ["rc", "uc", "ud"]}
    few_verbs = {"op": ["write", "send"], "transport": ["rc", "ud"]}
    doubling = [1, 2, 4, 8, 16, 32, 64]
    plans = {
        "latency": sweep(**verbs, size=[2 * 4**step for step in range(8)] + [65536]),
        "bandwidth": sweep(**verbs, size=[2 * 4**step for step in range(12)]),
        "postlist": sweep(**few_verbs, size=[32], postlist=doubling),
        "postlist-latency": sweep(
            op=["read", "write"], size=[64], batch=doubling, posting=["chained", "single"]
        ),
        "inline": sweep(
            **few_verbs, measure=["rate", "latency"], inline=["off", "max"], size=range(4, 280, 16)
        ),
        "unsignaled": sweep(op=["write"], transport=["rc"], size=[32], signal_every=[*doubling, 128]),
        "numa-loopback": sweep(cpu_node=[0, 1], memory_node=[0, 1], size=[64, 4096], depth=[1, 4, 16, 64]),
    }
    if benchmark not in plans:
        return application_sweep(benchmark, speed)
    return [_modelled_point(benchmark, axes, speed) for axes in plans[benchmark]]


def _modelled_point(benchmark, axes, speed):
    op, transport, size = axes.get("op", "read"), axes.get("transport", "rc"), axes["size"]
    if transport not in TRANSPORTS_OF[op] or (transport == "ud" and size > 4096):
        return unmeasured(benchmark, axes)
    cost = SLOWDOWN[op] * SLOWDOWN[transport] / speed
    if axes.get("inline") == "max" and size <= MAX_INLINE[transport]:
        cost *= 0.6 + size // 64 * 0.1
    if "latency" in (benchmark, axes.get("measure")) or "batch" in axes:
        posting_ns = axes.get("batch", 0) * (40 if axes.get("posting") == "chained" else 110)
        return latency_point(benchmark, axes, cost * (1000 + posting_ns) + size / 12)
    cost *= 1 + 0.25 * axes.get("cpu_node", 0) + 0.15 * axes.get("memory_node", 0)
    sharing = axes.get("postlist") or axes.get("signal_every") or axes.get("depth") or 8
    return rate_point(benchmark, axes, 1e9 / (cost * (30 + 120 / sharing) + size / 12 / speed))


STRATEGIES = ["send-output", "write-output", "read-output", "send-input", "read-input"]
CLIENTS = [1, 2, 4, 8]


def application_sweep(benchmark, speed):
    """The same, for the benchmarks of application patterns."""
    designs = ["herd", "ud-send", "rc-send", "rc-write"]
    calls = ["create-qp", "create-cq", "create-ah", "connect", "connect-cm"]
    plan, model = {
        "ud-fanout": (sweep(size=[32], qps=[1, 3], postlist=[1, 16], clients=CLIENTS), _datagrams),
        "ud-fanin": (sweep(qps=[1], rx_batch=[1, 16], clients=CLIENTS), _datagrams),
        "rpc": (sweep(design=designs, size=[32], workers=[1], clients=CLIENTS, window=[1, 8]), _requests),
        "sequencer": (sweep(design=["herd", "fetch-add"], clients=CLIENTS), _requests),
        "atomics": (sweep(op=["fetch-add", "compare-swap"], words=[1, 64], clients=CLIENTS), _requests),
        "function-shipping": (
            sweep(
                input_size=[64, 65536],
                output_size=[64, 4096, 65536],
                compute_ns=[0, 1000, 10000, 100000],
                strategy=STRATEGIES,
            ),
            _shipping,
        ),
        "interference": (
            sweep(measure=["latency", "rate"], background_size=[64, 65536], background=[0, 1, 2, 4]),
            _interference,
        ),
        "rnr-storm": (sweep(size=[4096], qps=[1, 16]), _storm),
        "registration-storm": (sweep(size=[4096, 4 << 20], threads=[1, 2, 4]), _storm),
        "load-latency": (sweep(arrivals=["constant", "poisson"], rate=range(200000, 1400001, 200000)), _load),
        "qp-scaling": (
            sweep(op=["write", "read"], measure=["rate", "latency"], qps=[4**n for n in range(8)]),
            _scaling,
        ),
        "connection-scaling": (
            sweep(
                transport=["rc", "xrc", "dc", "srd", "ud"],
                measure=["rate", "latency"],
                peers=[4**n for n in range(7)],
            ),
            _connections,
        ),
        "mr-scaling": (
            sweep(huge_pages=[False], regions=[1, 64], working_set=[1 << 20, 16 << 20, 256 << 20]),
            _scaling,
        ),
        "scatter-gather": (
            sweep(size=[256, 4096], gather=["sge", "copy"], pieces=[1, 2, 4, 8, 16]),
            _scaling,
        ),
        "setup-cost": (
            sweep(call=["register"], huge_pages=[False, True], size=[4096 * 16**n for n in range(4)])
            + sweep(call=calls, huge_pages=[False], size=[0]),
            _setup,
        ),
        "all-to-all-steps": (sweep(size=[4096, 65536, 1 << 20]), _lock_step),
        "mix": (sweep(mix=["90% read 64, 10% write 64K", "95% read 256, 5% write 256"]), _mix),
        "sequence": (sweep(sequence=["write 4K", "write 4K, send 0 fence"]), _mix),
        "stream": (sweep(transport=["rc", "tcp"]), _stream),
        "relay": (sweep(transport=["rc", "tcp"]), _stream),
        "copy": (sweep(source=["files", "memory"], streams=[4]), _copy),
    }[benchmark]
    return [model(benchmark, axes, speed) for axes in plan]


def _with_metrics(point, **values):
    point["metrics"] |= {name: estimate(value) for name, value in values.items()}
    return point


def _lock_step(benchmark, axes, speed):
    step_ns = (3000 + axes["size"] / 12) / speed
    per_peer = 8e9 * axes["size"] / step_ns
    shares = [0.2, 0.5, 0.3]
    point = latency_point(benchmark, axes, step_ns)
    point["flows"] = [
        {
            "from": {"rank": sender},
            "to": {"rank": receiver},
            "metrics": {"slowest_rank_ratio": estimate(share), "straggler_ratio": estimate(1.9 * share)},
        }
        for sender, share in enumerate(shares)
        for receiver in range(len(shares))
        if receiver != sender
    ]
    return _with_metrics(point, algorithm_bits_per_second=3 * per_peer, bus_bits_per_second=2 * per_peer)


def _mix(benchmark, axes, speed):
    (text,) = axes.values()
    point = latency_point(benchmark, axes, 200 * len(text) / speed)
    point = _with_metrics(point, ops_per_second=3e6 * speed, bits_per_second=9e10 * speed)
    whole = {name: one["value"] for name, one in point["metrics"].items() if one}
    for number, entry in enumerate(text.split(", ") if benchmark == "mix" else [], start=1):
        share, _, point["params"][f"class{number}"] = entry.partition("% ")
        scales = {name: int(share) / 100 if name.endswith("second") else 1 for name in whole}
        _with_metrics(point, **{f"class{number}_{name}": whole[name] * scales[name] for name in whole})
    return point


def _stream(benchmark, axes, speed):
    rate, cost = (speed * 9e10, 0.01) if axes["transport"] == "rc" else (speed * 3e10, 0.2)
    intervals = [
        {"start_seconds": second, "seconds": 1, "metrics": {"bits_per_second": rate * (1 - second / 50)}}
        for second in range(10)
    ]
    point = rate_point(benchmark, axes, rate / 64, intervals=intervals)
    return _with_metrics(point, source_cpu_ns_per_byte=cost, target_cpu_ns_per_byte=2 * cost)


def _copy(benchmark, axes, speed):
    point = rate_point(benchmark, axes, speed * 3e8)
    return _with_metrics(point, reading_seconds=1, network_seconds=2, checksum_seconds=0.5, writing_seconds=6)


def _datagrams(benchmark, axes, speed):
    sent = speed * 2e6 * axes["clients"] ** 0.5 * (axes.get("postlist") or axes["rx_batch"]) ** 0.4
    received = sent * (1 - 0.03 * axes["clients"])
    point = rate_point(benchmark, axes, received)
    return _with_metrics(point, sent_ops_per_second=sent, ops_per_second_per_thread=received / 2)


def _requests(benchmark, axes, speed):
    cost = {"herd": 1, "ud-send": 1.2, "rc-send": 1.7, "rc-write": 1.4}.get(axes.get("design"), 2)
    in_flight = axes["clients"] * axes.get("window", 1)
    median = cost * (2000 + 150 * in_flight / axes.get("words", 1)) / speed
    point = latency_point(benchmark, axes, median, latency_kind="round_trip")
    if axes.get("op") == "compare-swap":
        _with_metrics(point, swap_success_ratio=min(axes["words"] / axes["clients"], 1))
    return _with_metrics(point, ops_per_second=1e9 * in_flight / median, latency_p99_ns=2 * median)


def _shipping(benchmark, axes, speed):
    verb, shipped = axes["strategy"].split("-")
    moved = axes[f"{shipped}_size"] / {"send": 8, "write": 12, "read": 12}[verb]
    computing = axes["compute_ns"] * (1.5 if shipped == "output" else 1)
    median = {"send": 2000, "write": 2300, "read": 4000}[verb] + moved + computing
    return latency_point(benchmark, axes, median / speed, latency_kind="round_trip")


def _storm(benchmark, axes, speed):
    point = latency_point(benchmark, axes, 1e5 / speed, latency_kind="round_trip")
    if "qps" in axes:
        return _with_metrics(point, rnr_count=speed * 5000 * axes["qps"])
    return _with_metrics(
        point, registrations_per_second=speed * 1e6 * (axes["threads"] / axes["size"]) ** 0.5
    )


def _interference(benchmark, axes, speed):
    slowdown = 1 + axes["background"] * (0.1 if axes["background_size"] == 64 else 0.6)
    if axes["measure"] == "rate":
        point = rate_point(benchmark, axes, speed * 1e7 / slowdown)
    else:
        point = _with_metrics(
            latency_point(benchmark, axes, 1000 * slowdown), tail_slowdown_ratio=slowdown**2
        )
    return _with_metrics(point, slowdown_ratio=slowdown, background_bits_per_second=3e10 * (slowdown - 1))


def _load(benchmark, axes, speed):
    achieved = min(axes["rate"], speed * 1.1e6)
    saturated = achieved < axes["rate"]
    median = 3000 / (1 - 0.85 * achieved / (speed * 1.1e6)) + (axes["rate"] - achieved) * 5
    median *= 1.3 if axes["arrivals"] == "poisson" else 1
    point = latency_point(benchmark, axes, median, latency_kind="round_trip", saturated=saturated)
    return _with_metrics(
        point, ops_per_second=achieved, offered_ops_per_second=axes["rate"], latency_p99_ns=3 * median
    )


def _scaling(benchmark, axes, speed):
    cost = 1 + 3 * max(1 - 256 / axes.get("qps", 1), 0) + axes.get("working_set", 0) / 2**28
    cost += (
        axes.get("pieces", 0) * (0.2 if axes.get("gather") == "sge" else 0.02) + axes.get("regions", 0) / 99
    )
    cost *= SLOWDOWN[axes.get("op", "write")] / speed
    if axes.get("measure") == "latency":
        return latency_point(benchmark, axes, 1000 * cost)
    return rate_point(benchmark, axes, 2e7 / cost)


def _connections(benchmark, axes, speed):
    peers = axes["peers"]
    qps = {"rc": peers, "xrc": max(peers // 8, 1), "dc": min(peers, 8)}.get(axes["transport"], 1)
    cost = (1 + 3 * max(1 - 256 / qps, 0) + len(axes["transport"]) / 10) / speed
    if axes["measure"] == "latency":
        point = _with_metrics(latency_point(benchmark, axes, 1000 * cost), ops_per_second=5e5 / cost)
    else:
        point = rate_point(benchmark, axes, 2e7 / cost)
    point["metrics"]["qp_count"] = {"value": qps, "low": qps, "high": qps}
    per_qp = 4000 if axes["measure"] == "rate" else 3000
    return _with_metrics(point, queue_memory_bytes=per_qp * qps + 64 * peers)


def _setup(benchmark, axes, speed):
    fixed = {"create-qp": 4e5, "create-cq": 2e5, "create-ah": 3e3, "connect": 9e5, "connect-cm": 4e6}
    median = fixed.get(axes["call"], 2e4) + axes["size"] / (200 if axes["huge_pages"] else 10)
    return latency_point(benchmark, axes, median / speed, latency_kind="round_trip")


def change(name, value, verdict="pass", metric="ops_per_second", **fields):
    """A row of a comparison."""
    numbers = {"baseline": 1e6, "candidate": 1e6 * (1 + value), "change": value, "threshold": 0.05}
    interval = {"low": value - 0.01, "high": value + 0.02}
    judgement = {"verdict": verdict, "higher_is_better": "latency" not in str(metric), "reason": None}
    return {"point": name, "metric": metric} | numbers | interval | judgement | fields


def comparison(rows, device="nic_0", **fields):
    sides = {
        role: {"label": label, "files": [f"{label}.json"], "devices": [device]}
        for role, label in (("baseline", "before"), ("candidate", "after"))
    }
    header = {"format": "rdmabench-comparison", "format_version": 1, "verdict": "regressed", "exit_status": 1}
    return (
        header | sides | {"replication": "repetition", "notes": [], "differences": [], "rows": rows} | fields
    )
