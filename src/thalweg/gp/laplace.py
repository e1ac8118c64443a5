"""Laplace's approximation for data that are not Gaussian, in NumPy.

The mode minimises J(f) = ½ fᵀK⁻¹f − log p(y | m + f). With g and W the slope and curvature of
log p at f, Newton's step on J is regression on the values f + g/W with the noise variance 1/W.
The approximate posterior is that regression at the mode. With Gaussian data neither the values
nor the noise depend on f, so the first step is the last.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import dsymv
from scipy.sparse.linalg import LinearOperator, cg

from thalweg.base.arrays import Array
from thalweg.gp.exact import KernelPosterior
from thalweg.gp.likelihoods import Likelihood
from thalweg.newton.iteration import descend

Regress: TypeAlias = Callable[
    [np.ndarray, np.ndarray], KernelPosterior
]  # of noise variances and values

LEAST_CURVATURE = 1e-10  # keeps 1/W finite at points that are explained beyond doubt
ITERATIVE_FROM = 350  # points, below which a factorisation is as quick as conjugate gradients
ROWS_PER_PRODUCT = 10  # a factorisation takes as long as about n/10 products with K
NEGLIGIBLE_GAIN = 1e-2  # in J, of a step a tenth of a standard deviation long
STEP_TOLERANCE = 1e-4  # of the residual: tight enough not to cost another Newton step


class Steps:
    """The linear solve of Newton's method. Given the prior covariance K, it tries conjugate
    gradients, at O(n²) a step, until they once prove slower than a factorisation."""

    def __init__(self, regress: Regress, K: np.ndarray | None = None) -> None:
        self.regress, self.K = regress, K if K is not None and len(K) >= ITERATIVE_FROM else None

    def __call__(self, variance: np.ndarray, z: np.ndarray) -> np.ndarray:
        """K⁻¹f and f, (2, n), for the mean f of the regression on z."""
        if (K := self.K) is not None:
            root = variance**-0.5
            B = LinearOperator(K.shape, lambda x: x + root * dsymv(1, K.T, root * x), dtype=float)
            x, failed = cg(B, root * z, rtol=STEP_TOLERANCE, maxiter=len(K) // ROWS_PER_PRODUCT)
            if not failed:
                return np.array([root * x, dsymv(1, K.T, root * x)])
            self.K = None
        a = self.regress(variance, z).value_weights
        return np.array([a, z - a * variance])


class LaplacePosterior(KernelPosterior):
    """The process f given y ~ p(y | offset + f). The search for the mode starts near `guess`."""

    def __init__(
        self,
        steps: Steps,
        likelihood: Likelihood,
        y: np.ndarray,
        offset: Array,
        guess: np.ndarray | None = None,
        tolerance: float = 1e-5,
    ) -> None:
        def value(state: np.ndarray) -> float:
            a, f = state  # a = K⁻¹f moves along with f, so that K is never inverted
            # Only rounding makes fᵀK⁻¹f negative, and a line search must not follow it there.
            return 0.5 * abs(float(a @ f)) - likelihood.log_density(y, offset + f)

        def expansion(f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """g and 1/W."""
            slope, curvature = likelihood.derivatives(y, offset + f)
            return slope, 1 / np.maximum(curvature, LEAST_CURVATURE)

        def solve(state: np.ndarray) -> tuple[np.ndarray, float]:
            # Solving for the change, not the new state, keeps errors in proportion to the step.
            slope, variance = expansion(state[1])
            force = slope - state[0]
            step = steps(variance, force * variance)
            return step, -float(force @ step[1])

        guess = likelihood.guess(y) - offset if guess is None else guess
        slope, variance = expansion(guess)
        first = steps(variance, guess + slope * variance)
        with np.errstate(over="ignore"):
            start = min(first, np.zeros_like(first), key=value)
        self.outcome = descend(value, solve, start, tol=tolerance)
        self.mode = self.outcome.point.x[1]
        slope, self.variance = expansion(self.mode)
        self.y = self.mode + slope * self.variance
        self.regression = steps.regress(self.variance, self.y)
        self.kernel, self.points = self.regression.kernel, self.regression.points
        self.weights = self.regression.weights
        # Rounding in J can stop the line search, but only where the step left no longer matters.
        self.found = self.outcome.success or abs(solve(self.outcome.point.x)[1]) < NEGLIGIBLE_GAIN

    @property
    def log_det(self) -> float:
        return self.regression.log_det

    @property
    def log_evidence(self) -> float:
        return -self.outcome.point.value - 0.5 * (self.log_det - float(np.log(self.variance).sum()))

    @property
    def value_weights(self) -> np.ndarray:
        return self.regression.value_weights

    def precisions(self) -> np.ndarray:
        return self.regression.precisions()

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        return self.regression.whiten(B, transpose=transpose)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of f at each point, given the others' data."""
        mean, std = super().leave_one_out()
        return mean, np.sqrt(np.maximum(std**2 - self.variance, 0))
