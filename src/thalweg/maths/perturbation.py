"""Gradients from two-sided perturbations, on the array API.

Shapes: d parameters, and m directions Δ that are rows of an (m, d) array. A *difference* is the
central one across a pair of probes, (J(u + cΔ) − J(u − cΔ)) / 2.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from thalweg.base.arrays import Array, namespace
from thalweg.maths import draws

# The magnitudes of the segmented uniform distribution, which give it a mean square of 1.
SEGMENT = (0.4, 1.4983)


class Schedule(NamedTuple):
    """The gains a_n = a/(n + A)^α and c_n = c/n^γ, for n from 1."""

    A: float
    alpha: float
    gamma: float

    def step(self, n: float) -> float:
        """a_n / a."""
        return (n + self.A) ** -self.alpha

    def width(self, n: float) -> float:
        """c_n / c."""
        return n**-self.gamma

    @property
    def converges(self) -> bool:
        """Whether Σa_n = ∞, Σ(a_n/c_n)² < ∞ and c_n → 0."""
        return self.gamma > 0 and self.alpha <= 1 and self.alpha - self.gamma > 0.5


def segmented(rng: np.random.Generator, shape: tuple[int, ...], template: Array) -> Array:
    """Perturbations that are uniform on two intervals either side of 0."""
    sizes = SEGMENT[0] + (SEGMENT[1] - SEGMENT[0]) * draws.uniform(rng, shape, template)
    return sizes * draws.signs(rng, shape, template)


def orthogonal_rows(order: np.ndarray, flips: np.ndarray, start: int, count: int) -> np.ndarray:
    """Rows of Hartley's transform with its columns shuffled and flipped, in O(d) each. NumPy only.

    Their entries have a mean square of 1. Past the last row they begin again.
    """
    index = np.arange(start, start + count)[:, None]
    return _hartley_wave(len(order))[index * order % len(order)] * flips


@lru_cache(maxsize=1)
def _hartley_wave(dim: int) -> np.ndarray:
    return np.sqrt(2) * np.cos(2 * np.pi * np.arange(dim) / dim - np.pi / 4)


def mirrored(centre: Array, offsets: Array) -> Array:
    """centre + offset and then centre − offset, for each of the offsets: (2m, d)."""
    xp, (count, dim) = namespace(offsets), offsets.shape
    points = xp.empty((2 * count, dim), dtype=offsets.dtype, device=offsets.device)
    xp.add(centre, offsets, out=points[0::2])
    xp.subtract(centre, offsets, out=points[1::2])
    return points


def simultaneous_gradient(differences: Array, directions: Array, width: Array) -> Array:
    """SPSA's difference/(cΔ_i), averaged over the directions. `width` is c: a number or (d,)."""
    return (differences @ (1 / directions)) / (directions.shape[0] * width)


def tail_average(average: Array, point: Array, count: int, power: float) -> Array:
    """The mean of the first `count` iterates under weights that grow as n^power."""
    return average + (power + 1) / (count + power) * (point - average)


def extend_path(path: Array, step: Array, rate: float, variance: float = 1.0) -> Array:
    """A fading sum of steps. Its variance is 1 if they are independent with this `variance`."""
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) / variance) * step
