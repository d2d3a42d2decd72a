"""Runs each test on every target that it applies to, booting each guest once."""

import re
import zlib

import pytest

from kernel_coverage import KernelCoverage, note_coverage
from rig import CARDS, GUESTS, Rig, kind_of

# Those of a test without a marker. An EFA has no RC, so a test runs there only if it names "efa".
KINDS = ("sim", *GUESTS, "mlx5", "device")


def pytest_addoption(parser):
    parser.addoption(
        "--target", action="append", help=f"sim (the default), {', '.join(GUESTS + CARDS)} or device:NAME"
    )
    parser.addoption(
        "--core", action="store_true", help="in guests and on emulated cards, run only what CI always runs"
    )
    parser.addoption(
        "--beside-perftest",
        action="store_true",
        help="run every set of flags beside perftest, and with -s print both averages and their ratio",
    )
    parser.addoption(
        "--kernel-coverage",
        action="store_true",
        help="fail unless every benchmark, transport and way of meeting ran on a real provider",
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "on(*kinds, any_one=False): the kinds of target that a test applies to; one card may do"
    )
    config.addinivalue_line(
        "markers", "core(*kinds): the guests and cards that all run it under --core; core() is none"
    )
    config.addinivalue_line("markers", "last: it leaves its guests unfit for other tests")
    config.addinivalue_line("markers", "without_rc: ci/test-nic runs it on an EFA too")
    config.addinivalue_line("markers", "xdist_group(name): known here too, for where xdist is not installed")
    config.addinivalue_line("markers", "on_target: given to every test that has a rig")
    for target in targets_of(config):
        if target not in ("sim", *GUESTS, *CARDS) and not re.fullmatch("device:.+", target):
            raise pytest.UsageError(f"no target '{target}'; see --help")
    if config.getoption("--kernel-coverage") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(KernelCoverage(targets_of(config)))


def targets_of(config):
    return config.getoption("--target") or ["sim"]


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        metafunc.parametrize("rig", targets_of(metafunc.config), indirect=True)


def pytest_itemcollected(item):
    if "rig" in item.fixturenames:
        item.add_marker("on_target")
        # One worker gets all the tests of a guest, so that it boots once.
        if (target := item.callspec.params["rig"]) in GUESTS:
            item.add_marker(pytest.mark.xdist_group(target))


def core_kinds(item, kinds):
    """Without a marker, a test that the simulated NIC cannot run has the first kind that it names."""
    if marker := item.get_closest_marker("core"):
        applies = all(name in kinds or (name in CARDS and is_among(name, kinds)) for name in marker.args)
        assert applies, f"{item.nodeid}: core names a kind that it does not apply to"
        return marker.args
    marker = item.get_closest_marker("on")
    return () if "sim" in kinds or marker.kwargs.get("any_one") else kinds[:1]


def is_among(target, kinds):
    """A marker may also name one link of a card, such as mlx5-roce, or one target, such as efa:newest."""
    return not {kind_of(target), target.partition(":")[0], target}.isdisjoint(kinds)


def is_core(item, target, kinds):
    if is_among(target, core_kinds(item, kinds)):
        return True
    if target in CARDS:
        if (marker := item.get_closest_marker("core")) and not marker.args:
            return False
        # The cards share the other tests out. A test's name picks its card, so that every run is alike.
        cards = [card for card in CARDS if card in targets_of(item.config) and is_among(card, kinds)]
        name = item.originalname + item.name.removeprefix(item.originalname).replace(target, "", 1)
        return target == cards[zlib.crc32(name.encode()) % len(cards)]
    return target not in GUESTS


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if "rig" not in item.fixturenames:
            return True
        marker = item.get_closest_marker("on")
        target, kinds = item.callspec.params["rig"], marker.args if marker else KINDS
        return is_among(target, kinds) and (not config.getoption("--core") or is_core(item, target, kinds))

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
    if request.param in GUESTS + CARDS:
        note_coverage(request.node, open_rigs[0])
    open_rigs[0].end_test()


@pytest.fixture
def driven_clock(rig):
    """Time passes only as the simulated NIC says, whatever the machine's load."""
    rig.near.environment["RDMABENCH_SIM_CLOCK"] = rig.path(".clock")
