"""Where a series changed level, in seeded noise."""

import numpy
import pytest

import history_accuracy
from rdmabench_plots.history.levels import find_shifts

QUIET, HEAVY_TAILS, BAD_NIGHTS = (list(history_accuracy.NOISES)[at] for at in (0, 3, 4))


def series(*stretches, noise=0.005):
    """Each stretch is a number of nights and their level."""
    levels = numpy.concatenate([numpy.broadcast_to(level, nights) for nights, level in stretches])
    return list(levels * numpy.exp(numpy.random.default_rng(1).normal(0, noise, len(levels))))


def starts(values, suspected=()):
    return [shift.start for shift in find_shifts(values, suspected)]


@pytest.mark.parametrize("noise", [QUIET, HEAVY_TAILS, BAD_NIGHTS])
def test_a_year_of_100_steady_points_has_no_mark_and_every_step_is_found(noise):
    random = numpy.random.default_rng(2)
    assert history_accuracy.false_marks(noise, random, 100) == 0
    found, dated = history_accuracy.steps_found(noise, random, 0.05, 30)
    assert found == 30
    assert dated >= 25


def test_a_step_has_its_night_and_its_levels():
    (shift,) = find_shifts(series((40, 200), (60, 180)))
    assert (shift.start, shift.is_drift, list(shift.costs)) == (40, False, [40])
    assert (shift.before, shift.after) == pytest.approx((200, 180), rel=0.003)


@pytest.mark.parametrize(
    ("stretches", "suspected", "expected"),
    [
        ([(50, 100), (1, 1), (50, 100)], (), []),
        ([(50, 100), (4, 50), (50, 100)], (), []),
        ([(50, 100), (6, 80), (50, 100)], (), [50, 56]),
        ([(100, 100), (4, 80), (100, 100)], (100, 104), [100, 104]),
        ([(100, 100), (2, 80)], (), []),
        ([(100, 100), (3, 80)], (), [100]),
        ([(100, 100), (2, 80)], (100,), [100]),
        ([(100, 100), (1, 80)], (100,), []),
        ([(50, 100), (50, 98)], (), []),
        ([(50, 100), (50, 90)], (49,), [50]),
        ([(40, 100), (40, 90), (40, 80), (40, 100)], (), [40, 80, 120]),
        ([(3, 100), (2, 50)], (3,), []),
    ],
)
def test_how_many_nights_it_takes(stretches, suspected, expected):
    assert starts(series(*stretches), suspected) == expected


def test_values_without_noise_and_counts_of_zero():
    assert starts([0] * 20) == starts([7] * 20) == []
    assert starts([7] * 10 + [8] * 10) == starts([0] * 10 + [1] * 10) == [10]


def test_a_slow_drift_is_one_mark_and_a_step_within_it_another():
    slope = numpy.geomspace(100, 80, 200)
    (drift,) = find_shifts(series((80, 100), (200, slope), (80, 80)))
    assert (drift.start, drift.end) == pytest.approx((80, 280), abs=8)
    assert (drift.before, drift.after) == pytest.approx((100, 80), rel=0.005)
    found = find_shifts(series((100, slope[:100]), (100, 0.8 * slope[100:])))
    assert [(shift.start if not shift.is_drift else "drift") for shift in found] == ["drift", 100, "drift"]
