"""Observations and their errors: which are present, and how to whiten residuals against them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from thalweg.base.arrays import floating, to_numpy
from thalweg.base.linalg import Cholesky, try_cholesky

# A covariance that was printed and read back is symmetric to about this, as a correlation.
ASYMMETRY = 1e-6


def real_array(values: Any, name: str) -> np.ndarray:
    """Floats, with NaN for whatever NumPy or pandas marks as missing."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    try:
        if hasattr(values, "isna"):
            values = np.where(values.isna(), np.nan, values.to_numpy())
        return to_numpy(floating(values))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, but {error}") from None


def by_label(values: Any, like: Any, name: str) -> Any:
    """A Series, frame or dict in the order of the labels of `like`, if both have labels.

    A Series goes with the columns of a frame.
    """
    if not hasattr(like, "reindex"):
        return values
    if isinstance(values, Mapping):
        import pandas as pd

        values = pd.Series(values)
    if hasattr(values, "reindex"):
        for axis, wanted in zip(range(values.ndim), like.axes[-values.ndim :], strict=False):
            if not (given := values.axes[axis]).equals(wanted):
                if not given.is_unique:
                    raise ValueError(f"{name} repeats the label {given[given.duplicated()][0]!r}")
                if len(lacking := wanted[~wanted.isin(given)]):
                    fault = f"{name} lacks the label {lacking.tolist()[0]!r}"
                    raise ValueError(f"{fault}: to match by position, pass an array")
                values = values.reindex(wanted, axis=axis)
    return values


class Sigma:
    """The errors of n observations, of which m are present.

    Parameters
    ----------
    sigma
        Standard deviations that broadcast to `observed`, the (n, n) covariance of its flat
        entries, or None if they are unknown. An infinite one leaves its observation out.
    observed
        An array, Series or frame, in which NaN is missing.
    name
        What messages call it.
    missing
        Marks further observations that are left out.

    Attributes
    ----------
    observed : array
        As floats, in the shape given.
    present : (n,) array of bool
    size
        m.
    std : (m,) array
        Ones unless sigma is `known`.
    """

    def __init__(
        self, sigma: Any, observed: Any, name: str = "observed", missing: np.ndarray | None = None
    ) -> None:
        self.observed, self.known = real_array(observed, name).copy(), sigma is not None
        self.present = np.isfinite(flat := self.observed.ravel())
        if np.count_nonzero(self.present) < len(flat) and np.isinf(flat).any():
            where = self.place(np.isinf(flat).argmax())
            raise ValueError(f"{name}{where} is infinite: make it NaN to leave it out")
        if missing is not None:
            self.present &= ~missing.ravel()
        self._factor: Cholesky | None = None
        spread = self._spread(sigma, observed) if self.known else None
        self.size = int(np.count_nonzero(self.present))
        if not self.size:
            raise ValueError(f"{name} holds no numbers to fit")
        self._kept = None if self.size == len(flat) else np.flatnonzero(self.present)
        if spread is not None:
            self.std = spread[self.present]

    @cached_property
    def std(self) -> np.ndarray:
        return np.ones(self.size)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """L⁻¹ times the present entries of the last axis, (..., n) → (..., m), where LLᵀ is their
        covariance."""
        values = values if self._kept is None else values[..., self._kept]
        if self._factor is not None:
            rows = values.reshape(-1, self.size)
            return self._factor.whiten(rows.T).T.reshape(values.shape)
        return values / self.std if self.known else values

    def colour(self, white: np.ndarray) -> np.ndarray:
        """The inverse of `whiten`, among the present observations: (..., m) → (..., m)."""
        return white @ self._factor.lower.T if self._factor else white * self.std

    def residuals(self, predicted: np.ndarray) -> np.ndarray:
        """The whitened differences from the observations, (..., n) → (..., m)."""
        return self.whiten(predicted - self.observed.ravel())

    @property
    def log_det(self) -> float:
        """Of the covariance of the present observations."""
        return self._factor.log_det if self._factor else 2 * float(np.log(self.std).sum())

    def _spread(self, sigma: Any, observed: Any) -> np.ndarray:
        """The n standard deviations. A covariance is factorised too."""
        n, shape = self.observed.size, self.observed.shape
        if np.ndim(sigma) == 2 and np.ndim(observed) == 1 and hasattr(sigma, "reindex"):
            sigma = by_label(by_label(sigma, observed, "sigma").T, observed, "sigma").T
        else:
            sigma = by_label(sigma, observed, "sigma")
        sigma = real_array(sigma, "sigma")
        full = sigma.shape == (n, n) != shape
        try:
            spread = sigma.diagonal() if full else np.broadcast_to(sigma, shape).ravel()
        except ValueError:
            raise ValueError(
                f"sigma has the shape {sigma.shape}: it must broadcast to the observations' "
                f"{shape}, or be their {(n, n)} covariance"
            ) from None
        self.present &= spread != np.inf
        if (wrong := self.present & ~(spread > 0)).any():
            i = wrong.argmax()
            raise ValueError(f"sigma must be positive, but is {spread[i]} for {self.place(i)}")
        if not full:
            return spread
        spread = np.sqrt(np.where(self.present, spread, 1.0))
        cov, std = sigma[np.ix_(self.present, self.present)], spread[self.present]
        if not (np.abs(cov - cov.T) <= ASYMMETRY * np.outer(std, std)).all():
            raise ValueError("sigma, as a covariance, must be finite and symmetric")
        if (lower := try_cholesky(cov, cov.diagonal())) is None:
            raise ValueError("sigma, as a covariance, must be positive definite")
        self._factor = Cholesky(lower)
        return spread

    def place(self, index: Any) -> str:
        return str([int(i) for i in np.unravel_index(index, self.observed.shape)])
