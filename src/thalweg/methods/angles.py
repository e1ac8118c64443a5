"""Which parameters are angles, or may be: only the data can show that they act as such."""

import math

import numpy as np

from thalweg.maths.perturbation import mirrored
from thalweg.space.domain import Domain

ROUNDED_PI = 1e-3  # a bound may be typed as 3.14
MOST_TURNS = 4  # as in ±4π; a wider box is a whole number of turns by chance
BOWL_PROBES = 9
# Twice as far out, a bowl is four times as high, and a circuit with many angles to a term is not.
LEAST_GROWTH, MOST_GROWTH = 2.5, 6.0
CLEAR = 4.0  # noise levels, by which the outer probes must lie above the centre


def periods(domain: Domain, unbounded: bool = False) -> np.ndarray:
    """Each parameter's period in search coordinates, (d,); 0 if it is no continuous angle.

    One that is not declared periodic is taken for radians if its bounds span whole turns of 2π, or
    with `unbounded` if it has none.
    """
    t = domain.transform
    turns = (t.high / math.tau - t.low / math.tau).clip(0.5, MOST_TURNS + 0.5)
    radians = abs(turns / turns.round().clip(1) - 1) < ROUNDED_PI
    radians |= unbounded & np.isinf(t.low) & np.isinf(t.high)
    guessed = math.tau / np.where(radians & ~t.log, t.unit, np.inf)
    return np.where(t.periodic, domain.period, guessed) * ~domain.discrete


def bowl_probes(centre: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Pairs of probes at the two `offsets`, (2, d), the same half as far out, and the centre."""
    return np.vstack([mirrored(centre, np.vstack([offsets, offsets / 2])), centre])


def is_bowl(values: list[float], noise: float) -> bool:
    """Whether the values there rise as those of a smooth function do, and not as a circuit's."""
    if len(values) < BOWL_PROBES or not all(map(math.isfinite, values)):
        return False
    pairs = np.reshape(values[: BOWL_PROBES - 1], (2, 2, 2))
    outer, inner = (pairs / 2).sum(2) - values[BOWL_PROBES - 1]
    slack = 2 * noise
    growing = (outer / MOST_GROWTH - slack < inner) & (inner < outer / LEAST_GROWTH + slack)
    return bool(growing.all() and outer.min() > CLEAR * noise)
