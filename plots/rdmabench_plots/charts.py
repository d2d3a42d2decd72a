"""Which figures each benchmark gets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from .model import Point
from .time_series import TIME
from .wording import axis_title, metric_title

RATE = "ops_per_second"
THROUGHPUT = "bits_per_second"
LATENCY = "latency_p50_ns"
TAIL_LATENCY = "latency_p99_ns"
SENT_RATE = "sent_ops_per_second"
KEPT = "kept_ratio"
# These exist only once a point is split into its flows.
FAIR_SHARE, SENDER, RECEIVER = "fair_share_ratio", "sender", "receiver"
SLOWEST_RANK, STRAGGLER = "slowest_rank_ratio", "straggler_ratio"
# This exists only once a point is split into its classes.
CLASS = "class"


class Kind(Enum):
    LINES = auto()
    BARS = auto()
    CDF = auto()
    TAIL = auto()
    HEAT_MAP = auto()
    WINNERS = auto()

    @property
    def is_distribution(self) -> bool:
        return self in (Kind.CDF, Kind.TAIL)

    @property
    def is_map(self) -> bool:
        return self in (Kind.HEAT_MAP, Kind.WINNERS)


@dataclass(frozen=True)
class Chart:
    """`metric` against the axis `x`. An axis in `facets` makes panels; any other makes series if they fit."""

    name: str
    title: str
    metric: str
    x: str | None = None
    facets: tuple[str, ...] = ()
    kind: Kind = Kind.LINES
    measure: str | None = None
    # The points of both measures are drawn, each in the panels of its own metrics.
    joins_measures: bool = False
    marks_inline_limit: bool = False
    # Further metrics, in the same panel and in panels of their own.
    beside: tuple[str, ...] = ()
    apart: tuple[str, ...] = ()
    # A metric that places each point from left to right. `x` is then the axis that a line follows.
    across: str | None = None
    # The vertical axis of a map. In a map of winners, the values of `rivals` compete for each cell.
    rows: str | None = None
    rivals: str | None = None
    shows_share_of_best: bool = False
    # A user's own chart is drawn as it stands, and `series` lists exactly the axes that make series.
    is_chosen: bool = False
    series: tuple[str, ...] | None = None
    # Axis values that a point must have, or must not have, to belong here.
    only: tuple[tuple[str, str], ...] = ()
    without: tuple[tuple[str, str], ...] = ()
    # What metrics and axes are called here, where the usual name would mislead.
    names: tuple[tuple[str, str], ...] = ()

    @property
    def metrics(self) -> tuple[str, ...]:
        return (self.metric, *self.beside, *self.apart)

    def metric_name(self, metric: str) -> str:
        return dict(self.names).get(metric) or metric_title(metric)

    def axis_name(self, axis: str | None) -> str:
        return dict(self.names).get(axis or "") or axis_title(axis or "")

    def concerns(self, point: Point) -> bool:
        return (
            (self.measure is None or point.axes.get("measure", self.measure) == self.measure)
            and all(point.axes.get(axis) == value for axis, value in self.only)
            and not any(point.axes.get(axis) == value for axis, value in self.without)
        )

    def can_draw(self, point: Point) -> bool:
        if point.status != "ok":
            # A stream that failed still has its series.
            return self.x == TIME and any(self.metric in one.metrics for one in point.intervals)
        if self.kind.is_distribution:
            return bool(point.histogram)
        if self.joins_measures:
            return any(metric in point.metrics for metric in self.metrics)
        needed = {self.x, self.rows, self.rivals} - {None}
        if self.kind.is_map and not self.is_chosen and not needed <= point.axes.keys():
            return False
        return self.metric in point.metrics and (self.across is None or self.across in point.metrics)


def _distributions(name: str, subject: str, facets: tuple[str, ...]) -> list[Chart]:
    return [
        Chart(f"{name}-cdf", f"{subject}: distribution", LATENCY, facets=facets, kind=Kind.CDF),
        Chart(f"{name}-tail", f"{subject}: tail", LATENCY, facets=facets, kind=Kind.TAIL),
    ]


def _inline(measure: str, title: str, metric: str) -> Chart:
    facets = ("op", "transport")
    return Chart(f"inline-{measure}", title, metric, "size", facets, measure=measure, marks_inline_limit=True)


def _datagrams(name: str, title: str, facets: tuple[str, ...]) -> list[Chart]:
    names = ((RATE, "Received"), (SENT_RATE, "Sent"))
    return [
        Chart(
            name, f"{title}: received beside sent", RATE, "clients", facets, beside=(SENT_RATE,), names=names
        ),
        Chart(
            f"{name}-per-thread", f"{title}: rate per thread", "ops_per_second_per_thread", "clients", facets
        ),
    ]


def _rate_and_latency(name: str, title: str, facets: tuple[str, ...]) -> list[Chart]:
    return [
        Chart(name, f"{title}: rate", RATE, "clients", facets, names=((RATE, "Request rate"),)),
        Chart(f"{name}-latency", f"{title}: latency", LATENCY, "clients", facets, apart=(TAIL_LATENCY,)),
    ]


def _pattern(name: str, across: str, rows: str = "size") -> list[Chart]:
    title, slowest = name.capitalize(), "slowest_flow_bits_per_second"
    return [
        Chart(
            name,
            f"{title}: total and slowest flow",
            THROUGHPUT,
            "size",
            ("op",),
            beside=(slowest,),
            apart=("fairness_ratio",),
            names=((THROUGHPUT, "Total"),),
        ),
        Chart(
            f"{name}-flows", f"{title}: each flow's share", FAIR_SHARE, across, kind=Kind.HEAT_MAP, rows=rows
        ),
        Chart(
            f"{name}-probe",
            f"{title}: latency of a probe under load",
            "probe_latency_p50_ns",
            "size",
            ("op",),
            beside=("probe_latency_p99_ns", "probe_latency_max_ns"),
        ),
    ]


def _interference(measure: str, *tail: str) -> Chart:
    return Chart(
        f"interference-{measure}",
        f"Interference with a flow's {measure}",
        "slowdown_ratio",
        "background",
        measure=measure,
        apart=(*tail, "background_bits_per_second"),
    )


def _stream(name: str, title: str) -> list[Chart]:
    return [
        Chart(f"{name}-time", f"{title}: throughput over time", THROUGHPUT, TIME),
        Chart(name, f"{title}: throughput", THROUGHPUT, "transport", kind=Kind.BARS),
        Chart(
            f"{name}-cpu",
            f"{title}: CPU time per byte",
            "source_cpu_ns_per_byte",
            "transport",
            kind=Kind.BARS,
            beside=("target_cpu_ns_per_byte",),
        ),
    ]


def _ranks(name: str, title: str, metric: str) -> Chart:
    return Chart(
        f"all-to-all-steps-{name}",
        f"Lock step: {title}",
        metric,
        SENDER,
        kind=Kind.BARS,
        names=((SENDER, "Rank"), (metric, "Share of the steps")),
    )


def _classes(name: str, title: str, bars: str) -> list[Chart]:
    rate = Chart(name, f"{title}: rate", RATE, CLASS, kind=Kind.BARS, names=((CLASS, bars),))
    return [
        replace(rate, apart=(THROUGHPUT,)),
        replace(
            rate, name=f"{name}-latency", title=f"{title}: latency", metric=LATENCY, apart=(TAIL_LATENCY,)
        ),
    ]


_STEP_TIMES = ((LATENCY, "Median step"), (TAIL_LATENCY, "p99 step"), ("latency_max_ns", "Longest step"))
_RPC_FACETS = ("size", "reply_size", "workers", "window")
_REGISTER = (("call", "register"),)
_PER_CALL = ((LATENCY, "Median time per call"), ("size", "Region size"))

NATURAL_CHARTS = {
    "latency": [
        Chart("latency", "Latency", LATENCY, "size", ("op",)),
        *_distributions("latency", "Latency", ("op", "transport")),
    ],
    "bandwidth": [
        Chart("bandwidth", "Bandwidth", THROUGHPUT, "size", ("op",)),
        Chart("bandwidth-rate", "Message rate", RATE, "size", ("op",)),
    ],
    "postlist": [Chart("postlist", "Doorbell batching", RATE, "postlist", ("op",))],
    "postlist-latency": [
        Chart("postlist-latency", "Time to complete a whole batch", LATENCY, "batch", ("op",)),
        *_distributions("postlist-latency", "Time to complete a whole batch", ("op", "posting")),
    ],
    "inline": [
        _inline("rate", "Inlining: message rate", RATE),
        _inline("latency", "Inlining: latency", LATENCY),
    ],
    "unsignaled": [Chart("unsignaled", "Selective signalling", RATE, "signal_every", ("op",))],
    "numa-loopback": [
        Chart("numa-loopback", "NUMA placement: READ rate", RATE, "depth", ("size",)),
        Chart(
            "numa-loopback-heat-map",
            "NUMA placement: READ rate",
            RATE,
            "memory_node",
            kind=Kind.HEAT_MAP,
            rows="cpu_node",
            shows_share_of_best=True,
        ),
    ],
    "ud-fanout": _datagrams("ud-fanout", "UD fan-out", ("size", "qps")),
    "ud-fanin": _datagrams("ud-fanin", "UD fan-in", ("size", "qps")),
    "rpc": [
        *_rate_and_latency("rpc", "Request and reply", _RPC_FACETS),
        Chart(
            "rpc-tail", "Request and reply: tail", LATENCY, facets=(*_RPC_FACETS, "clients"), kind=Kind.TAIL
        ),
    ],
    "sequencer": _rate_and_latency("sequencer", "Sequencer", ()),
    "atomics": [
        *_rate_and_latency("atomics", "Atomics", ("op",)),
        Chart(
            "atomics-swaps",
            "Compare-and-swap under contention",
            "swap_success_ratio",
            "clients",
            without=(("op", "fetch-add"),),
        ),
    ],
    "function-shipping": [
        Chart(
            "function-shipping",
            "Function shipping: the fastest strategy",
            LATENCY,
            "input_size",
            kind=Kind.WINNERS,
            rows="output_size",
            rivals="strategy",
        ),
        Chart(
            "function-shipping-latency",
            "Function shipping: latency",
            LATENCY,
            "output_size",
            ("input_size", "compute_ns"),
        ),
    ],
    "interference": [_interference("latency", "tail_slowdown_ratio"), _interference("rate")],
    "load-latency": [
        Chart(
            "load-latency",
            "Latency under load",
            LATENCY,
            "rate",
            beside=(TAIL_LATENCY,),
            across=RATE,
            names=((RATE, "Achieved rate"),),
        ),
        Chart(
            "load-latency-rate",
            "Achieved against offered rate",
            RATE,
            "rate",
            names=((RATE, "Achieved rate"),),
        ),
    ],
    "incast": _pattern("incast", SENDER),
    "outcast": _pattern("outcast", RECEIVER),
    "all-to-all": _pattern("all-to-all", RECEIVER, rows=SENDER),
    "all-to-all-steps": [
        Chart(
            "all-to-all-steps",
            "All-to-all in lock step: the slowest rank's time",
            LATENCY,
            "size",
            beside=(TAIL_LATENCY, "latency_max_ns"),
            names=_STEP_TIMES,
        ),
        Chart(
            "all-to-all-steps-bandwidth",
            "All-to-all in lock step: bandwidth",
            "algorithm_bits_per_second",
            "size",
            beside=("bus_bits_per_second",),
        ),
        _ranks("slowest", "how often each rank was the slowest", SLOWEST_RANK),
        _ranks("stragglers", "how often each rank was a straggler", STRAGGLER),
    ],
    "permutation": _pattern("permutation", SENDER),
    "mix": _classes("mix", "Mixed workload", "Class"),
    "sequence": _classes("sequence", "Sequence", "Sequence"),
    "qp-scaling": [
        Chart("qp-scaling-rate", "QP scaling: message rate", RATE, "qps", measure="rate"),
        Chart("qp-scaling-latency", "QP scaling: latency", LATENCY, "qps", measure="latency"),
    ],
    "connection-scaling": [
        Chart(
            "connection-scaling",
            "Connection scaling",
            RATE,
            "peers",
            ("op", "size", "threads"),
            joins_measures=True,
            apart=(LATENCY, "qp_count", "queue_memory_bytes"),
        )
    ],
    "mr-scaling": [
        Chart("mr-scaling", "Random access over memory regions", RATE, "regions", ("huge_pages",)),
        Chart(
            "mr-scaling-working-set", "Random access over a working set", RATE, "working_set", ("huge_pages",)
        ),
    ],
    "scatter-gather": [
        Chart("scatter-gather", "Gathering by the NIC or by a copy", RATE, "pieces", ("size",))
    ],
    "stream": _stream("stream", "Stream"),
    "relay": _stream("relay", "Relay"),
    "copy": [
        Chart("copy", "Copy: throughput", THROUGHPUT, "source", kind=Kind.BARS),
        Chart(
            "copy-time",
            "Copy: seconds in each stage",
            "reading_seconds",
            "source",
            kind=Kind.BARS,
            beside=("network_seconds", "checksum_seconds", "writing_seconds"),
        ),
    ],
    "rnr-storm": [
        Chart("rnr-storm", "SENDs that find no RECV: RNR NAKs", "rnr_count", "qps", kind=Kind.BARS)
    ],
    "registration-storm": [
        Chart("registration-storm", "Registering on several threads", "registrations_per_second", "threads")
    ],
    "setup-cost": [
        Chart(
            "setup-cost", "Set-up calls", LATENCY, "call", kind=Kind.BARS, without=_REGISTER, names=_PER_CALL
        ),
        Chart("setup-cost-register", "Registering memory", LATENCY, "size", only=_REGISTER, names=_PER_CALL),
    ],
}


def charts_for(benchmark: str, points: Sequence[Point]) -> list[Chart]:
    """The benchmark's own charts, or generic ones if it has none that can draw these points."""
    natural = NATURAL_CHARTS.get(benchmark, [])
    if any(chart.can_draw(point) for chart in natural for point in points):
        return natural
    measured = {metric for point in points for metric in point.metrics}
    metrics = [metric for metric in (LATENCY, THROUGHPUT, RATE) if metric in measured] or sorted(measured)
    return [
        *(
            Chart(
                f"{benchmark}-{metric}",
                f"{benchmark}: {metric_title(metric).lower()}",
                metric,
                facets=("op",),
            )
            for metric in metrics
        ),
        *_distributions(benchmark, f"{benchmark} latency", ("op", "transport")),
    ]
