"""Measures how well changes of level are found in seeded noise. `ci/measurements history` runs it:

PYTHONPATH=plots python3 tests/plots/history_accuracy.py [YEARS [TRIALS]]

Each row has the noise; the false marks in a year of 100 series; a step of 5% and one of 10%, each found
within a week / on its night; a step of 10% found when it is 3 / 5 nights old; and a drift of 10%.
"""

import sys

import numpy

from rdmabench_plots.history.levels import find_shifts

NIGHTS = 365
DAYS = numpy.arange(NIGHTS)
# Set-up changes lower the evidence that a step needs, so every series has some, and no step falls on one.
SET_UP_CHANGES = (5, 10, 15, 350, 355)


def _normal(random, deviation):
    return random.normal(0, deviation, NIGHTS)


def _correlated(random):
    logs = _normal(random, 0.02)
    for night in DAYS[1:]:
        logs[night] = 0.6 * logs[night - 1] + 0.8 * logs[night]
    return logs


NOISES = {
    "1%": lambda random: _normal(random, 0.01),
    "2%": lambda random: _normal(random, 0.02),
    "5%": lambda random: _normal(random, 0.05),
    "1% with heavy tails (Student's t, 3 degrees)": lambda random: 0.01 * random.standard_t(3, NIGHTS),
    "1%, and one night in 20 is 10% to 40% worse": lambda random: (
        _normal(random, 0.01)
        + numpy.log1p(-(random.random(NIGHTS) < 0.05).astype(float) * random.uniform(0.1, 0.4, NIGHTS))
    ),
    "2%, correlated 0.6 with the night before": _correlated,
    "1%, then 5% for the last ten weeks": lambda random: _normal(random, numpy.where(DAYS < 295, 0.01, 0.05)),
    "1%, and each monthly boot is off by 1%": lambda random: (
        _normal(random, 0.01) + random.normal(0, 0.01, NIGHTS)[DAYS // 30]
    ),
}


def shifts(noise, random, factors=1.0):
    return find_shifts(numpy.exp(NOISES[noise](random)) * factors, SET_UP_CHANGES)


def false_marks(noise, random, series):
    return sum(len(shifts(noise, random)) for _ in range(series))


def steps_found(noise, random, loss, trials, nights=(20, 345)):
    """How many were marked as a step within a week, and how many on the very night."""
    errors = []
    for night in random.integers(*nights, trials):
        found = shifts(noise, random, numpy.where(night > DAYS, 1, 1 - loss))
        errors.append(min((abs(one.start - night) for one in found if not one.is_drift), default=NIGHTS))
    return sum(error <= 7 for error in errors), errors.count(0)


def drifts_found(noise, random, trials):
    """How many losses of 10% over the year were marked as a drift, with no step."""
    found = [shifts(noise, random, 0.9 ** (DAYS / NIGHTS)) for _ in range(trials)]
    return sum(bool(some) and all(one.is_drift for one in some) for some in found)


def main(years=20, trials=400):
    for noise in NOISES:
        random = numpy.random.default_rng(16)
        steps = [steps_found(noise, random, loss, trials) for loss in (0.05, 0.1)]
        late = [steps_found(noise, random, 0.1, trials, (NIGHTS - ago, NIGHTS - ago + 1)) for ago in (3, 5)]
        cells = [
            f"{false_marks(noise, random, 100 * years) / years:.2g}",
            *(f"{found / trials:.0%} / {dated / trials:.0%}" for found, dated in steps),
            " / ".join(f"{found / trials:.0%}" for found, _ in late),
            f"{drifts_found(noise, random, trials) / trials:.0%}",
        ]
        print(f"| {noise} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
