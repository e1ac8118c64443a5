"""The log marginal likelihood as a function of the hyperparameters, with its gradient."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from thalweg.base.arrays import Array, like
from thalweg.base.buffers import copy, outer, plus
from thalweg.base.linalg import add_to_diagonal
from thalweg.gp.data import Data, noise_floor
from thalweg.gp.exact import ExactPosterior, Factorisation, regression
from thalweg.gp.kernels import Kernel
from thalweg.gp.laplace import LaplacePosterior, Steps
from thalweg.gp.likelihoods import Likelihood
from thalweg.gp.means import least_squares

TREND_VARIANCE = 9.0  # of each coefficient of a trend in log odds or log rate: vague, but proper
MODE_TOLERANCE = 1e-2  # of the last step, whose error is about its square: enough for a search


class Evaluation(NamedTuple):
    log_evidence: float
    gradient: Callable[[], np.ndarray]  # by the logs of the kernel's values, then of the noise
    coefficients: np.ndarray  # of the trend, (q,) or (q, k)


class RegressionEvidence:
    """For y = offset + trend + f + Gaussian noise, with the most likely trend in `columns`.

    An `amplitude` of None takes the most likely one too. The evidence counts `weight` times.
    """

    def __init__(
        self,
        data: Data,
        offset: Array,
        columns: Array | None,
        amplitude: Array | None = 1.0,
        weight: float = 1.0,
    ) -> None:
        self.amplitude, self.weight = amplitude, weight
        self.X, self.y, self.columns = data.X, data.y - offset, columns
        self.known_variance, self.nugget = data.err**2, data.least_noise()

    def __call__(self, kernel: Kernel, noise: float) -> Evaluation:
        y, coefficients = self.y, np.empty(0)
        # The least noise is added, not taken as a floor, so that the evidence stays smooth.
        variance = noise_floor(self.nugget, kernel.diagonal(self.X))
        variance += self.known_variance + noise**2
        factorisation = Factorisation(kernel, self.X, variance)
        if self.columns is not None:
            whiten = factorisation.factor.whiten
            coefficients = least_squares(whiten(self.columns), whiten(y))
            y = y - self.columns @ like(coefficients, y)
        posterior = ExactPosterior(factorisation, y, self.amplitude)

        def gradient() -> np.ndarray:
            W = posterior.sensitivity
            by_noise = 2 * noise**2 * float(W.trace())
            add_to_diagonal(W, self.nugget * W.diagonal())
            return self.weight * np.concatenate(
                [factorisation.gram.parameter_gradient(W), [by_noise]]
            )

        return Evaluation(self.weight * posterior.log_evidence, gradient, coefficients)


class LaplaceEvidence:
    """For y ~ p(y | offset + trend + f), with the trend in `columns` integrated out."""

    def __init__(
        self, data: Data, offset: Array, columns: np.ndarray | None, likelihood: Likelihood
    ) -> None:
        self.X, self.y, self.offset, self.likelihood = data.X, data.y, offset, likelihood
        self.columns = np.empty((data.size, 0)) if columns is None else columns
        self.trend_cov = None if columns is None else (TREND_VARIANCE * columns) @ columns.T
        self.nugget = data.least_noise()  # huge counts pin f more finely than K resolves
        self.mode: np.ndarray | None = None

    def __call__(self, kernel: Kernel, noise: float) -> Evaluation:
        gram = kernel.gram(self.X, self.X)
        K = copy(gram.matrix) if self.trend_cov is None else plus(gram.matrix, self.trend_cov)
        add_to_diagonal(K, self.nugget * gram.matrix.diagonal())
        steps = Steps(partial(regression, kernel, self.X, K), K)
        latent = LaplacePosterior(
            steps, self.likelihood, self.y, self.offset, self.mode, MODE_TOLERANCE
        )
        self.mode = latent.mode

        def gradient() -> np.ndarray:
            """Rasmussen and Williams (2006), section 5.5.1: the mode moves too, and with it W."""
            last, variance = cast(ExactPosterior, latent.regression), latent.variance
            posterior_variance = variance * (1 - variance * last.precisions())
            skew = self.likelihood.skew(self.y, self.offset + latent.mode)
            drift = last.factorisation.factor.solve(-0.5 * posterior_variance * skew)
            W = last.sensitivity
            W += outer(drift, latent.weights)
            add_to_diagonal(W, self.nugget * W.diagonal())
            return np.append(gram.parameter_gradient(W), 0.0)

        coefficients = TREND_VARIANCE * latent.weights @ self.columns
        return Evaluation(latent.log_evidence, gradient, coefficients)
