"""Made-up learning curves whose first steps mislead, each in another way. All have a known best."""

import zlib
from functools import cached_property

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.problems.problem import reals

STEPS, DIM = 40, 4
T = np.arange(1, STEPS + 1)


def _plain(end, u):
    return end + (1 - end) * np.exp(-T / (2 + 6 * u[1]))


# The best settings have a small u[0], which is what starts slowly, drops late or diverges.
SHAPES = {
    "slow start": lambda end, u: end + (1 - end) * np.exp(-T / (1 + 11 * (1 - u[0]) ** 2)),
    "long plateau": lambda end, u: (
        end + (1 - end) / (1 + np.exp((T - 1 - 16 * (1 - u[0]) ** 2) / (3 - 2 * u[0])))
    ),
    "late drop": lambda end, u: end + (1 - end) * np.exp(-T / 3) + (1 - u[0]) / 4 * (T < 28),
    "crossing": lambda end, u: end + (0.2 + 1.5 * u[1]) * ((p := T ** -(0.4 + u[2])) - p[-1]),
    "overfitting": lambda end, u: (
        end + (1 - end) * np.exp(-T / (1 + 4 * u[1])) + 0.006 * (0.2 + u[2]) * T
    ),
    "diverging": lambda end, u: np.where(
        3 + 60 * u[0] * (1.5 - u[1]) >= T, end + (1 - end) / T, np.nan
    ),
    "noisy": _plain,
}
JITTER, SHIFT = 0.02, 0.005  # of each report of a noisy curve, and of all of a run's together


class Shaped:
    """A rippled bowl, which the curves approach in one of the `SHAPES`."""

    space, steps = reals(DIM, 0, 1), STEPS

    def __init__(self, shape: str, seed: int) -> None:
        self.shape, self.rng = shape, np.random.default_rng([seed, zlib.crc32(shape.encode())])
        self.centre = np.append(self.rng.uniform(0.1, 0.3), self.rng.uniform(0.15, 0.85, DIM - 1))
        self.weights = 10 ** self.rng.uniform(-0.7, 0.2, DIM)

    def _expected(self, u) -> np.ndarray:
        offsets = u - self.centre
        height = self.weights @ (offsets**2 + 0.03 * (1 - np.cos(9 * offsets)))
        return SHAPES[self.shape](0.1 + 0.5 * height / (1 + height), u)

    def train(self, x: dict):
        noise = JITTER * self.rng.standard_normal(STEPS) + SHIFT * self.rng.standard_normal()
        yield from self._expected(np.array(list(x.values()))) + noise * (self.shape == "noisy")

    def truth(self, x: dict) -> float:
        """The expected value at its best step."""
        return float(np.nanmin(self._expected(np.array(list(x.values())))))

    @cached_property
    def best(self) -> float:
        def least(u):
            return np.nanmin(self._expected(u))

        return differential_evolution(least, [(0, 1)] * DIM, seed=0, popsize=8, maxiter=40).fun
