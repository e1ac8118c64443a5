"""The observations that a process is conditioned on."""

import math
from typing import NamedTuple

import numpy as np

from thalweg.base.arrays import Array, copied, namespace, zeros
from thalweg.gp.inputs import as_deviations, as_outputs, as_points, finite

# No noise variance counts as less than this share of the prior variance. Below it, rounding would
# decide what repeated points mean.
LEAST_NOISE = 1e-12


class Data(NamedTuple):
    X: Array  # (n, d)
    y: Array  # (n,), or (n, k) for many outputs
    err: Array  # (n,): known standard deviations, on top of the noise that all points share

    @classmethod
    def checked(cls, X: Array, y: Array, err: Array | None, known: "Data | None" = None) -> "Data":
        """A copy of the user's data, with the back end and the columns of any `known` data."""
        X = finite(as_points(X, known.X if known else None), "X")
        if X.shape[0] == 0:
            raise ValueError("X has no points")
        y = as_outputs(y, X, known.outputs if known else None)
        err = zeros(y.shape[:1], y) if err is None else as_deviations(err, X, "err")
        return cls(copied(X), copied(y), copied(err))

    @property
    def size(self) -> int:
        return self.y.shape[0]

    @property
    def outputs(self) -> tuple[int, ...]:
        """(k,), or () for flat values."""
        return tuple(self.y.shape[1:])

    def rows(self, indices: np.ndarray) -> "Data":
        return Data(*(array[indices] for array in self))

    def joined(self, other: "Data") -> "Data":
        return Data(*(namespace(self.X).concat(pair) for pair in zip(self, other, strict=True)))

    def subset(self, size: int) -> "Data":
        """At most `size` rows, at random but the same every time."""
        if size >= self.size:
            return self
        rows = np.sort(np.random.default_rng(0).choice(self.size, size, replace=False))
        return self.rows(rows)

    def least_noise(self) -> float:
        """The smallest noise variance that this precision resolves, as a share of the prior's."""
        rounding = float(namespace(self.X).finfo(self.X.dtype).eps)
        return max(LEAST_NOISE, 4 * math.sqrt(self.size) * rounding)

    def noise_variance(self, noise: float, prior_variance: Array) -> Array:
        """The variance of each value about the latent function, (n,)."""
        floor = noise_floor(self.least_noise(), prior_variance)
        return namespace(floor).maximum(self.err**2 + noise**2, floor)


def noise_floor(share: float, prior_variance: Array) -> Array:
    """A `share` of the prior variance, and something positive where that is zero."""
    return share * (prior_variance + (prior_variance == 0))
