"""Runs each test on every target that it applies to, booting each guest once."""

import pytest

from rig import Rig

KINDS = ("sim", "rxe", "rxe-pair", "siw", "siw-pair", "device")


def pytest_addoption(parser):
    parser.addoption(
        "--target", action="append", help="sim (the default), rxe, rxe-pair, siw, siw-pair or device:NAME"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*kinds): the kinds of target that a test applies to")
    config.addinivalue_line("markers", "last: it leaves its guests unfit for other tests")
    config.addinivalue_line("markers", "on_target: given to every test that has a rig")
    for target in targets_of(config):
        if kind_of(target) not in KINDS or target == "device":
            raise pytest.UsageError(f"no target '{target}'; see --help")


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


def pytest_collection_modifyitems(config, items):
    def applies(item):
        marker = item.get_closest_marker("on")
        return marker is None or kind_of(item.callspec.params["rig"]) in marker.args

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
        open_rigs.append(Rig(request.param, tmp_path_factory.mktemp(kind_of(request.param))))
    yield open_rigs[0]
    open_rigs[0].end_test()
