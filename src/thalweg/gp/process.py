"""The Gaussian process that users build: a prior, to be conditioned on data or fitted to it."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from thalweg.base.arrays import Array, like, to_numpy
from thalweg.gp.data import Data
from thalweg.gp.doubt import Doubt
from thalweg.gp.fitting import learn
from thalweg.gp.inputs import header
from thalweg.gp.model import ProcessModel
from thalweg.gp.outliers import are_wild, suspects
from thalweg.gp.posterior import Posterior
from thalweg.gp.priors import Priors

LARGEST_INPUT = 1e150  # beyond, the square in a spread overflows
WILD_ERROR = 100.0  # of a wild value, as a multiple of its miss: it then has no pull
SET_ASIDE = (
    "y is wild in rows {}, far from all that the other values predict, so they are set aside: "
    "if they are true, give the noise, or transform y"
)


@dataclass(frozen=True, eq=False)
class GaussianProcess(ProcessModel):
    """A prior over functions, and a model of how they are measured.

    Parameters
    ----------
    kernel : Kernel
        By default Matérn 5/2, for which `fit` learns a lengthscale for each input.
    noise : float or (n,) array, optional
        The known standard deviation of the measurements, or of each one. Left out, `fit` learns
        it and `condition` takes the values as exact.
    mean : float, (k,) array, callable, "constant" or "linear", optional
        A number or one for each output, a function from (n, d) to (n,) or (n, k), or the kind of
        trend for `fit` to learn. Left out, `fit` learns a constant, and `condition` takes 0, or
        for many outputs the average of each.
    amplitude : float, (k,) array or "learned", optional
        For each output, a factor on the kernel and on the noise's variance. Left out, it is
        learned for many outputs, by `condition` too, unless a noise is given in the units of y.
    likelihood : Bernoulli or Poisson, optional
        For labels or counts in place of values with Gaussian noise. The posterior is then Laplace's
        approximation, computed in NumPy.
    inducing : int, (m, d) array or False, optional
        The most inducing points to use, the points themselves, or False for exact inference. Left
        out, inference is exact up to 10,000 points and beyond takes as many inducing points as
        help, up to 4,096.
    """

    def condition(self, X: Array, y: Array, *, err: Array | None = None) -> Posterior[Self]:
        """The posterior under exactly these hyperparameters.

        Parameters
        ----------
        X : (n, d) array, tensor or table, or (n,) for one input
        y : (n,) or (n, k) array, tensor or table
            The k outputs are independent, and share the kernel and its factorisation.
        err : float or (n,) array, optional
            Known standard errors of y, which add to `noise` in quadrature.
        """
        if isinstance(self.mean, str):
            raise ValueError(f"mean={self.mean!r} has to be learned: call fit, or give a function")
        data = self._data(X, y, err)
        return Posterior(*self._inferred(data), data, header(X), header(y))

    def fit(
        self,
        X: Array,
        y: Array,
        *,
        err: Array | None = None,
        priors: Priors = MappingProxyType({}),
        fixed: str | Collection[str] = (),
        start: Posterior | Mapping[str, Any] | None = None,
        max_iterations: int = 200,
    ) -> Posterior[Self]:
        """The posterior under the hyperparameters that maximise evidence times prior.

        Values given to the kernel are one of the starting points. The others, and the default
        priors, come from the spread of the data, so the answer does not depend on units.
        The error bars allow for what was learned. While the noise is learned, a few wild values are
        set aside, with a warning.

        Parameters
        ----------
        X, y, err
            As for `condition`.
        priors : dict of LogNormal or None, optional
            By name, as in `Posterior.hyperparameters`. None in place of a prior, or of the
            dictionary, is a flat one.
        fixed : names, optional
            The hyperparameters that keep the values given to the kernel.
        start : Posterior or dict, optional
            Search only from these hyperparameters, as after a few more points have come in.
        max_iterations : int
            A cap on the quasi-Newton iterations.
        """
        if not isinstance(max_iterations, Integral) or max_iterations < 0:
            raise ValueError(f"max_iterations must be 0, 1, 2, ..., not {max_iterations!r}")
        data = self._data(X, y, err)
        if (largest := float(abs(data.X).max())) > LARGEST_INPUT:
            row = int(abs(data.X).argmax()) // data.X.shape[1]
            raise ValueError(f"X has {largest:.3g} in row {row}: a fit takes up to {LARGEST_INPUT}")
        self._inducing_count(data.size)  # refuses too many points before the search
        first = start.hyperparameters if isinstance(start, Posterior) else start
        held = [fixed] if isinstance(fixed, str) else fixed
        search = partial(
            learn, self, priors=priors, fixed=held, start=first, max_iterations=max_iterations
        )

        def posterior(model: Self, fit: Any, data: Data, wild: Any = ()) -> Posterior[Self]:
            model, inferred = model._inferred(data)
            doubt = Doubt.after(inferred, fit.learned, fit.basis)
            return Posterior(model, inferred, data, header(X), header(y), doubt, wild)

        if len(rows := self._suspects(data)):
            odd, others = data.rows(rows), data.rows(np.delete(np.arange(data.size), rows))
            found = search(others)
            mean, std = posterior(*found, others).predict(odd.X, noise=True)
            misses, err = to_numpy(abs(odd.y - mean)), to_numpy(data.err).copy()
            if are_wild(misses, np.hypot(to_numpy(std), err[rows]), to_numpy(others.y)):
                warnings.warn(SET_ASIDE.format(rows.tolist()), stacklevel=2)
                err[rows] = WILD_ERROR * misses
                return posterior(*found, data._replace(err=like(err, data.err)), rows)
        return posterior(*search(data), data)

    def _suspects(self, data: Data) -> np.ndarray:
        """A noise that is given, or a likelihood, says that the values are what they seem."""
        if data.outputs or self.likelihood or not (self.noise is None is self.amplitude):
            return np.empty(0, int)
        return suspects(to_numpy(data.X), to_numpy(data.y))
