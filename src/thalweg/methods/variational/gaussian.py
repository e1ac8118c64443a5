"""The Gaussian over the ordered parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from thalweg.base.arrays import Array, like, namespace
from thalweg.maths import draws
from thalweg.maths.perturbation import extend_path
from thalweg.maths.score import diagonal_scores, diagonal_step, full_scores

# The rates are those of CMA-ES, but for these.
SHAPE_BOOST = 2.5  # mirrored, orthogonal samples show the shape with less noise
DIAGONAL_BOOST = 1 / 6  # per parameter: the diagonal has d entries to learn, not d²/2
MOST_RATE = 0.6  # so that one step's samples never decide the whole shape


class Rates(NamedTuple):
    """Of the two paths; of the shape, from the long path and from the samples; and of the size."""

    short: float
    long: float
    along: float
    across: float
    size: float

    @classmethod
    def of(cls, dim: int, mass: float) -> Self:
        """`mass` is the effective number of selected samples."""
        short = (mass + 2) / (dim + mass + 5)
        across = SHAPE_BOOST * 2 * (mass - 1.75 + 1 / mass) / ((dim + 2) ** 2 + mass)
        damping = 1 + short + 2 * max(math.sqrt(max(mass - 1, 0) / (dim + 1)) - 1, 0)
        long, along = (
            (4 + mass / dim) / (dim + 4 + 2 * mass / dim),
            2 / ((dim + 1.3) ** 2 + mass),
        )
        return cls(short, long, along, min(across, MOST_RATE), short / damping)


@dataclass
class GaussianFamily:
    """Samples are mean + z·factor for standard normal rows z.

    Attributes
    ----------
    factor
        The standard deviations, (d,), on any back end; or (d, d).
    short_path, long_path
        Fading sums of the mean's steps in units of z. The length of the first shows whether steps
        are too short, and the second points along a valley.
    """

    mean: Array
    factor: Array
    short_path: Array
    long_path: Array

    @classmethod
    def around(cls, mean: Array, std: Array, full: bool) -> Self:
        return cls(mean, np.diag(std) if full else std, 0 * mean, 0 * mean)

    @property
    def std(self) -> Array:
        return self.factor if self.factor.ndim == 1 else np.sqrt((self.factor**2).sum(0))

    def offsets(self, z: Array) -> Array:
        return z * self.factor if self.factor.ndim == 1 else z @ self.factor

    def draw(self, rng: np.random.Generator, count: int, orthogonal: bool) -> Array:
        """Rows z that are each standard normal. Orthogonal ones cover more directions."""
        z, dim = draws.normal(rng, (count, len(self.mean)), self.mean), len(self.mean)
        if orthogonal and self.factor.ndim == 2:
            for block in (z[start : start + dim] for start in range(0, count, dim)):
                axes, triangle = np.linalg.qr(block.T)
                lengths = np.sqrt((block**2).sum(1)) * np.sign(triangle.diagonal())
                block[:] = (axes * lengths).T
        return z

    def descend(
        self, z: Array, estimate: Callable[[Array], Array], natural: bool, unit: Array
    ) -> None:
        """Take a textbook step. `estimate` turns scores into the step; `unit` is the user's."""
        xp = namespace(z)
        if self.factor.ndim == 1:
            of_mean, of_spread = diagonal_scores(z, self.factor * unit, natural)
            self.factor = self.factor * xp.exp(estimate(of_spread).clip(-30, 30))
        else:
            of_mean, of_spread = full_scores(z, self.factor * unit, natural)
            step = estimate(of_spread.reshape(len(z), -1)).reshape(self.factor.shape)
            self.factor = self.factor + step / unit
        self.mean = self.mean + estimate(of_mean) / unit

    def adapt(self, z: Array, weights: np.ndarray, chance: float, pace: float) -> None:
        """Take a natural step, and adapt its size.

        Parameters
        ----------
        weights
            (n,), adding up to 0. The mean follows the positive ones, which add up to 1.
        chance
            The variance that the mean's step would have if the values were random.
        pace
            The share of its step that the mean takes.
        """
        dim, shift = z.shape[1], weights.clip(min=0)
        rates, step = Rates.of(dim, 1 / (shift @ shift)), like(shift, z) @ z / math.sqrt(chance)
        self.short_path = extend_path(self.short_path, step, rates.short)
        usual = math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim**2))
        length = math.sqrt(float(self.short_path @ self.short_path)) / usual
        if length < 1.4 + 2 / (dim + 1):  # else the size is still catching up with a slope
            self.long_path = extend_path(self.long_path, step, rates.long)
        rows = namespace(z).concat([z, self.long_path[None, :]])
        shift, spread = np.append(pace * shift, 0), np.append(rates.across * weights, rates.along)
        if self.factor.ndim == 1:
            spread *= min((dim + 2) / 3, MOST_RATE / spread.clip(min=0).sum())
            moved = diagonal_step(self.mean, self.factor, rows, like(shift, z), like(spread, z))
            self.mean, self.factor = moved
        else:
            self._turn(rows, shift, spread)
        self.factor = self.factor * math.exp(min(rates.size * (length - 1), 1))

    def _turn(self, z: np.ndarray, shift: np.ndarray, spread: np.ndarray) -> None:
        """S ← (I + ½ Σ w (zzᵀ − I)) S, and further on the diagonal. It needs no factorisation."""
        dim, offsets = z.shape[1], z @ self.factor
        self.mean = self.mean + shift @ offsets
        # A long, bad sample must not take more variance than there is.
        spread = spread * np.where(spread < 0, dim / (z * z).sum(1).clip(min=1e-9), 1)
        turned = (1 - spread.sum() / 2) * self.factor + (z.T * (spread / 2)) @ offsets
        boost = min(DIAGONAL_BOOST * dim, MOST_RATE / 2 / spread.clip(min=0).sum())
        self.factor = diagonal_step(0.0, 1.0, z, shift, boost * spread)[1][:, None] * turned

    def limit(self, least: Array, most: Array) -> None:
        """Keep each parameter's standard deviation between these."""
        std = self.std
        self.factor = self.factor * (std.clip(max=most).clip(min=least) / std)
