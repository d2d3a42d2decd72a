"""Checks that a test run measured every benchmark, transport and way of meeting on real kernel verbs."""

import pytest

from rig import VALIDATOR, benchmark_names


def note_coverage(item, rig):
    """As properties of the test, since those reach the main process from a worker."""
    covered = set()
    for run in (run for machine in rig.machines for run in machine.runs if run.result):
        for point in run.having("ok"):
            params = point["params"]
            covered |= {point["benchmark"], f"meeting by {run.result['rendezvous']}"}
            covered.add(f"{params.get('transport')} on {rig.driver}")
            if params.get("rdma_cm"):
                covered.add(f"rdma_cm on {rig.driver}")
    item.user_properties += [("covers", name) for name in sorted(covered)]


def wanted():
    ways = VALIDATOR.schema["properties"]["rendezvous"]["enum"]
    return {
        *benchmark_names(),
        "copy",
        *(f"meeting by {way}" for way in ways),
        *(f"{transport} on rxe" for transport in ("rc", "uc", "ud", "tcp", "rdma_cm")),
        *(f"{transport} on siw" for transport in ("rc", "rdma_cm")),
    }


class KernelCoverage:
    def __init__(self):
        self.missing = wanted()

    def pytest_runtest_logreport(self, report):
        self.missing -= {name for key, name in report.user_properties if key == "covers"}

    def pytest_sessionfinish(self, session):
        if self.missing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.write_line(
            f"FAILED: no guest measured {', '.join(sorted(self.missing))}; mark a test of each as core"
            if self.missing
            else "Every benchmark, transport and way of meeting ran on kernel verbs."
        )
