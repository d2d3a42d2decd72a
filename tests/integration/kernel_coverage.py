"""Checks that a test run measured every benchmark, transport and way of meeting on a real provider."""

import pytest

from rig import CARDS, GUESTS, VALIDATOR, benchmark_names, kind_of


def note_coverage(item, rig):
    """As properties of the test, since those reach the main process from a worker."""
    covered = set()
    for run in (run for machine in rig.machines for run in machine.runs if run.result):
        for point in run.having("ok"):
            params = point["params"]
            where = "in a guest" if rig.target in GUESTS else f"on {rig.driver}"
            covered |= {f"{point['benchmark']} {where}", f"meeting by {run.result['rendezvous']} {where}"}
            covered.add(f"{params.get('transport')} on {rig.driver}")
            if params.get("rdma_cm"):
                covered.add(f"rdma_cm on {rig.driver}")
    item.user_properties += [("covers", name) for name in sorted(covered)]


def wanted(targets):
    ways = VALIDATOR.schema["properties"]["rendezvous"]["enum"]
    everything = [*benchmark_names(), "copy", *(f"meeting by {way}" for way in ways)]
    places = {}
    if set(targets) & set(GUESTS):
        places["in a guest"] = everything
        places["on rxe"] = ["rc", "uc", "ud", "tcp", "rdma_cm"]
        places["on siw"] = ["rc", "rdma_cm"]
    cards = {kind_of(target) for target in targets if target in CARDS}
    if "mlx5" in cards:
        places["on mlx5"] = [*everything, "rc", "uc", "ud", "dc", "xrc"]
    if "efa" in cards:
        places["on efa"] = ["latency", "bandwidth", "connection-scaling", "fleet", "node", "srd", "ud"]
    if not places:
        raise pytest.UsageError("--kernel-coverage needs a guest or an emulated card as a --target")
    return {f"{name} {where}" for where, names in places.items() for name in names}


class KernelCoverage:
    def __init__(self, targets):
        self.missing = wanted(targets)

    def pytest_runtest_logreport(self, report):
        self.missing -= {name for key, name in report.user_properties if key == "covers"}

    def pytest_sessionfinish(self, session):
        if self.missing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.write_line(
            f"FAILED: no test measured {', '.join(sorted(self.missing))}; mark a test of each as core"
            if self.missing
            else "Every benchmark, transport and way of meeting ran on a real provider."
        )
