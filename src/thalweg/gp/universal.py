"""Exact inference about an unknown plane (universal kriging), on NumPy. Shapes are as in `exact`.

The plane's coefficients have a flat prior, so a linear function is known from d + 1 points, and
only what no plane explains counts as evidence for the kernel (restricted maximum likelihood).
"""

from functools import cached_property

import numpy as np

from thalweg.gp.exact import ExactPosterior, Factorisation, products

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
        left, sizes, right = np.linalg.svd(self.whiten(_basis(self.points)), full_matrices=False)
        seen = sizes > UNSEEN * sizes[0]
        self._span, self._root = left[:, seen], right[seen].T / sizes[seen]
        white = self.whiten(y)
        along = self._span.T @ white
        self.plane, rest = self._root @ along, white - self._span @ along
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
        _, mean, std, _, _ = self._predict(queries)
        return mean, std

    def predict_with_gradients(self, queries: np.ndarray) -> tuple[np.ndarray, ...]:  # type: ignore[override]
        gram, mean, std, white, doubt = self._predict(queries)
        explained = gram.input_gradient(self.whiten(white + self._span @ doubt, transpose=True).T)
        slope = 0.5 * self.kernel.diagonal_gradient(queries) - explained
        slope = slope + (self._root[1:] @ doubt).T
        slope = slope if self.y.ndim == 1 else slope[:, None, :]
        return mean, std, self.mean_gradient(queries), slope * (self.amplitude / std)[..., None]

    def shared_cov(self, queries: np.ndarray) -> np.ndarray:
        doubt = self._predict(queries)[-1]
        return np.asarray(super().shared_cov(queries) + doubt.T @ doubt)

    def _predict(self, queries: np.ndarray) -> tuple:
        """With the whitened covariances, and a root of what doubt about the plane adds."""
        gram, basis = self.kernel.gram(queries, self.points), _basis(queries)
        white = self.whiten(gram.matrix.T)
        doubt = (basis @ self._root).T - self._span.T @ white
        std = self._std(queries, white, (doubt * doubt).sum(0))
        return gram, gram.matrix @ self.weights + basis @ self.plane, std, white, doubt


def _basis(X: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones((len(X), 1)), X], axis=1)
