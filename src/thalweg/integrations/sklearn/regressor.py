"""`thalweg.gp` as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from thalweg import gp


class GPRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Gaussian-process regression that learns its hyperparameters and noise, in any units.

    Parameters
    ----------
    kernel, noise, mean, inducing
        As for `thalweg.gp.GaussianProcess`. The kernel is one of thalweg's, by default Matérn 5/2
        with a lengthscale for each feature, and `noise` is a standard deviation.
    optimize
        Whether to learn hyperparameters, or to use exactly those given.

    Attributes
    ----------
    posterior_
        The `thalweg.gp.Posterior`, for gradients, leave-one-out errors and more.
    kernel_, noise_, log_marginal_likelihood_value_
        What was learned, and its evidence.
    """

    def __init__(
        self,
        kernel: gp.Kernel | None = None,
        *,
        noise: Any = None,
        mean: Any = None,
        inducing: Any = None,
        optimize: bool = True,
    ) -> None:
        self.kernel, self.noise, self.mean = kernel, noise, mean
        self.inducing, self.optimize = inducing, optimize

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X, (n, d), and y, (n,), or (n, k) for targets that share the kernel."""
        X, y = validate_data(self, X, y, y_numeric=True, multi_output=True, dtype=np.float64)
        kernel = gp.Matern() if self.kernel is None else self.kernel
        prior = gp.GaussianProcess(kernel, self.noise, mean=self.mean, inducing=self.inducing)
        self.posterior_ = prior.fit(X, y) if self.optimize else prior.condition(X, y)
        self.kernel_, self.noise_ = self.posterior_.kernel, self.posterior_.noise
        self.log_marginal_likelihood_value_ = self.posterior_.log_evidence
        return self

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean, (m,), and if asked the latent function's std, (m,), or covariance, (m, m).

        With k targets, each has a last axis of k.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        X = self._queries(X)
        if return_std:
            return self.posterior_.predict(X)
        mean = self.posterior_.mean(X)
        return (mean, self.posterior_.cov(X)) if return_cov else mean

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Joint draws of the latent function, (m, n_samples) or (m, k, n_samples)."""
        X, seed = self._queries(X), check_random_state(random_state).randint(2**31 - 1)
        return np.moveaxis(self.posterior_.sample(X, n_samples, rng=seed), 0, -1)

    def _queries(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)
