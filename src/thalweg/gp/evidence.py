"""The log marginal likelihood as a function of the hyperparameters, with its gradient."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg.base.arrays import like
from thalweg.base.linalg import add_to_diagonal
from thalweg.gp.data import Data
from thalweg.gp.exact import Conditioned, Design
from thalweg.gp.kernels import Kernel
from thalweg.gp.means import Basis, least_squares


class Evaluation(NamedTuple):
    log_evidence: float
    gradient: Callable[[], np.ndarray]  # by the logs of the kernel's values, then of the noise
    coefficients: np.ndarray  # of the trend, (q,)


class Regression:
    """The evidence of values with Gaussian noise. The trend takes its most likely value."""

    def __init__(self, data: Data, basis: Basis | None) -> None:
        self.data, self.known_variance, self.nugget = data, data.err**2, data.least_noise()
        self.columns = basis(data.X) if basis else None

    def __call__(self, kernel: Kernel, noise: float) -> Evaluation:
        X, y, coefficients = self.data.X, self.data.y, np.empty(0)
        # The least noise is added, not taken as a floor, so that the evidence stays smooth.
        variance = self.known_variance + noise**2 + self.nugget * kernel.diagonal(X)
        design = Design(kernel, X, variance)
        if self.columns is not None:
            coefficients = least_squares(
                design.factor.whiten(self.columns), design.factor.whiten(y)
            )
            y = y - self.columns @ like(coefficients, y)
        belief = Conditioned(design, y)

        def gradient() -> np.ndarray:
            W = belief.sensitivity
            by_noise = 2 * noise**2 * float(W.trace())
            add_to_diagonal(W, self.nugget * W.diagonal())
            return np.append(design.gram.parameter_gradient(W), by_noise)

        return Evaluation(belief.log_evidence, gradient, coefficients)
