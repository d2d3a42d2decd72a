"""Runs each test on every target that it applies to, booting each guest once."""

import pytest

from kernel_coverage import KernelCoverage, note_coverage
from rig import Rig

GUESTS = ("rxe", "rxe-pair", "siw", "siw-pair")
KINDS = ("sim", *GUESTS, "device")


def pytest_addoption(parser):
    parser.addoption(
        "--target", action="append", help="sim (the default), rxe, rxe-pair, siw, siw-pair or device:NAME"
    )
    parser.addoption("--core", action="store_true", help="in guests, run only the tests that CI always runs")
    parser.addoption(
        "--kernel-coverage",
        action="store_true",
        help="fail unless every benchmark, transport and way of meeting was measured in a guest",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*kinds): the kinds of target that a test applies to")
    config.addinivalue_line("markers", "core(*kinds): the guests that run it under --core")
    config.addinivalue_line("markers", "last: it leaves its guests unfit for other tests")
    config.addinivalue_line("markers", "xdist_group(name): known here too, for where xdist is not installed")
    config.addinivalue_line("markers", "on_target: given to every test that has a rig")
    for target in targets_of(config):
        if kind_of(target) not in KINDS or target == "device":
            raise pytest.UsageError(f"no target '{target}'; see --help")
    if config.getoption("--kernel-coverage") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(KernelCoverage())


def targets_of(config):
    return config.getoption("--target") or ["sim"]


def kind_of(target):
    return target.partition(":")[0]


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        metafunc.parametrize("rig", targets_of(metafunc.config), indirect=True)


def pytest_itemcollected(item):
    if "rig" in item.fixturenames:
        item.add_marker("on_target")
        # One worker gets all the tests of a guest, so that it boots once.
        if (target := item.callspec.params["rig"]) in GUESTS:
            item.add_marker(pytest.mark.xdist_group(target))


def core_guests(item, kinds):
    """Without a marker, a test that the simulated NIC cannot run has the first guest that it names."""
    if marker := item.get_closest_marker("core"):
        assert set(marker.args) <= set(kinds), f"{item.nodeid}: core names a guest that it does not apply to"
        return marker.args
    return () if "sim" in kinds else kinds[:1]


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if "rig" not in item.fixturenames:
            return True
        marker = item.get_closest_marker("on")
        kind, kinds = kind_of(item.callspec.params["rig"]), marker.args if marker else KINDS
        is_left_out = config.getoption("--core") and kind in GUESTS and kind not in core_guests(item, kinds)
        return kind in kinds and not is_left_out

    def order(item):
        target = targets_of(config).index(item.callspec.params["rig"]) if "rig" in item.fixturenames else -1
        return target, item.get_closest_marker("last") is not None

    items[:] = sorted(filter(applies, items), key=order)


@pytest.fixture(scope="session")
def open_rigs():
    rigs = []
    yield rigs
    for rig in rigs:
        rig.close()


@pytest.fixture
def rig(request, open_rigs, tmp_path_factory):
    if open_rigs and open_rigs[0].target != request.param:
        open_rigs.pop().close()
    if not open_rigs:
        folder = tmp_path_factory.mktemp(kind_of(request.param))
        open_rigs.append(Rig(request.param, folder, request.config.getoption("--core")))
    yield open_rigs[0]
    if request.param in GUESTS:
        note_coverage(request.node, open_rigs[0])
    open_rigs[0].end_test()


@pytest.fixture
def driven_clock(rig):
    """Time passes only as the simulated NIC says, whatever the machine's load."""
    rig.near.environment["RDMABENCH_SIM_CLOCK"] = rig.path(".clock")
