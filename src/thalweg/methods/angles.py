"""Which parameters are angles, or may be: only the data can show that they act as such."""

import math

import numpy as np

from thalweg.space.domain import Domain

ROUNDED_PI = 1e-3  # a bound may be typed as 3.14
MOST_TURNS = 4  # as in ±4π; a wider box is a whole number of turns by chance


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
