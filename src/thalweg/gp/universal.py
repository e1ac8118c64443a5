"""Exact inference about an unknown plane (universal kriging), on NumPy. Shapes are as in `exact`.

The plane's coefficients have a flat prior, so a linear function is known from d + 1 points, and
only what no plane explains counts as evidence for the kernel (restricted maximum likelihood).
"""

from functools import cached_property

import numpy as np

from thalweg.gp.exact import ExactPosterior, Factorisation, UnknownTrend, products

UNSEEN = 1e-9  # of the best known direction: one that the points span less has no slope


class UniversalPosterior(ExactPosterior):
    """The process plus a plane, given y.

    Attributes
    ----------
    plane
        (1 + d,) or (1 + d, k): the value at the origin, then the slopes.
    """

    def __init__(
        self, factorisation: Factorisation, y: np.ndarray, amplitude: float | None = 1.0
    ) -> None:
        self.factorisation, self.y = factorisation, y
        self.kernel, self.points = factorisation.kernel, factorisation.X
        self._span, root = span_and_root(self.whiten(_basis(self.points)))
        self.unknown = UnknownTrend(_basis, root, self._span, root[1:])
        white = self.whiten(y)
        along = self._span.T @ white
        self.plane, rest = root @ along, white - self._span @ along
        self.weights, self.misfit = self.whiten(rest, transpose=True), products(rest, rest)
        self.set_amplitude(amplitude)

    @property
    def freedom(self) -> int:
        return max(len(self.y) - self._span.shape[1], 1)

    @cached_property
    def _inverse(self) -> np.ndarray:
        """A⁻¹, less the part that only serves to find the plane."""
        spent = self.whiten(self._span, transpose=True)
        return np.asarray(self.factorisation.factor.inverse - spent @ spent.T)

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return np.asarray(super().mean(queries) + self.plane[0] + queries @ self.plane[1:])

    def mean_gradient(self, queries: np.ndarray) -> np.ndarray:
        return np.asarray(super().mean_gradient(queries) + self.plane[1:].T)

    def predict(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = super().predict(queries)
        return mean + _basis(queries) @ self.plane, std

    def predict_with_gradients(self, queries: np.ndarray) -> tuple[np.ndarray, ...]:  # type: ignore[override]
        mean, std, slope, std_slope = super().predict_with_gradients(queries)
        return mean + _basis(queries) @ self.plane, std, slope + self.plane[1:].T, std_slope


def span_and_root(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of an `UnknownTrend`, from its whitened basis at the points."""
    left, sizes, right = np.linalg.svd(white, full_matrices=False)
    seen = sizes > UNSEEN * sizes[0]
    return left[:, seen], right[seen].T / sizes[seen]


def _basis(X: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones((len(X), 1)), X], axis=1)
