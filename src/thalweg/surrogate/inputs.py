"""The input transform: the coordinates in which a surrogate's kernel is isotropic."""

from functools import cached_property

import numpy as np

from thalweg.space.encoding import Encoding
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.warps import typical


class InputTransform:
    """v = metric · offsets / spread for the numbers, and every other feature times its relevance.

    The `features`, (n, f), of the samples set the spread. A local model takes a typical distance,
    and a global one the root mean square, which stays as it is when samples gather.

    Attributes
    ----------
    samples
        Their coordinates v, (n, f).
    """

    def __init__(self, encoding: Encoding, learned: Hyperparameters, features: np.ndarray) -> None:
        self.encoding, self.metric = encoding, learned.numeric_metric(encoding.domain)
        size = len(self.metric)
        self.spread = self._spread(features, local=learned.metric is not None)
        self._matrix = self.metric.T / self.spread
        self._factors = np.empty(0)
        if not encoding.plain:
            self._factors = learned.relevance[encoding.parameter[size:]]
            self._factors[: encoding.lengths - size] /= self.spread
        self.samples = self._scaled(features)

    def __call__(self, U: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        """The coordinates, (n, f), of the points U, (n, d)."""
        return self._scaled(self.encoding(U, context))

    @cached_property
    def inverse_metric(self) -> np.ndarray:
        return np.linalg.inv(self.metric)

    def pull_back(self, u: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient by the coordinates of u, (..., f), as one by u, (..., d)."""
        return self.encoding.pull_back(u, self._scaled(gradient, transposed=True))

    def _spread(self, features: np.ndarray, local: bool) -> float:
        if not local:
            return float(np.sqrt((features[:, : self.encoding.lengths] ** 2).sum(1).mean())) or 1.0
        offsets = features[:, : len(self.metric)] @ self.metric.T
        return typical(np.sqrt((offsets * offsets).sum(1)))

    def _scaled(self, X: np.ndarray, transposed: bool = False) -> np.ndarray:
        matrix = self._matrix.T if transposed else self._matrix
        if not len(self._factors):
            return X @ matrix
        numbers, others = X[..., : len(matrix)], X[..., len(matrix) :]
        return np.concatenate([numbers @ matrix, others * self._factors], axis=-1)
