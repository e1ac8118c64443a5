"""What was known of the parameters before the data: a Gaussian over some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from thalweg.base.sigma import Sigma, real_array

SAVED = "$parameters"


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """Over the parameters with these `names`, which are at `indices` in a row."""

    names: list[str]
    indices: list[int]
    cov: np.ndarray
    sigma: Sigma

    @classmethod
    def read(cls, prior: Any, names: Sequence[str]) -> Self | None:
        """From (mean, sd) pairs in a dict or a list, or anything with a `mean` and a `cov`."""
        if isinstance(prior, Mapping) and SAVED in prior:
            chosen, mean, cov = prior[SAVED], prior["mean"], prior["cov"]
        elif hasattr(prior, "cov") and hasattr(prior, "mean") and not callable(prior.mean):
            chosen, mean, cov = _joint(prior, names)
        else:
            chosen, mean, cov = _independent(prior, names)
        if unknown := [name for name in chosen if name not in names]:
            raise ValueError(f"prior has {unknown[0]!r}, which is not a parameter")
        if not chosen:
            return None
        if not (np.isfinite(mean).all() and np.isfinite(cov).all()):
            raise ValueError("prior must have finite means and errors")
        try:
            sigma = Sigma(cov, mean)
        except ValueError:
            raise ValueError("prior's covariance must be symmetric and positive definite") from None
        return cls(chosen, [names.index(name) for name in chosen], cov, sigma)

    def saved(self) -> dict[str, Any]:
        return {SAVED: self.names, "mean": self.sigma.observed, "cov": self.cov}

    def residuals(self, row: np.ndarray) -> np.ndarray:
        return self.sigma.residuals(row[self.indices])

    def jacobian(self, count: int) -> np.ndarray:
        """Of the residuals, by all `count` parameters."""
        return self.sigma.whiten(np.eye(count)[:, self.indices]).T


def _joint(prior: Any, names: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """An earlier fit says nothing of the parameters that it held."""
    mean, cov = real_array(prior.mean, "prior").ravel(), np.atleast_2d(prior.cov)
    own = list(getattr(prior, "names", ()))
    if not own or own[0] == "x[0]":
        if len(mean) != len(names):
            raise ValueError(f"prior has {len(mean)} means, for {len(names)} parameters")
        own = list(names)
    varied = np.flatnonzero(cov.diagonal() != 0)
    return [own[i] for i in varied], mean[varied], cov[np.ix_(varied, varied)]


def _independent(prior: Any, names: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    if not isinstance(prior, Mapping):
        if not isinstance(prior, list | tuple | np.ndarray):
            raise TypeError(f"prior takes (mean, sd) pairs in a dict or a list, not {prior!r}")
        if len(prior) == 2 and all(map(np.isscalar, prior)):
            prior = [prior] * len(names)
        if len(prior) != len(names):
            raise ValueError(f"prior has {len(prior)} entries, for {len(names)} parameters")
        prior = dict(enumerate(prior))
    pairs = {}
    for key, pair in prior.items():
        name = names[key] if isinstance(key, int) and 0 <= key < len(names) else key
        if pair is None:
            continue
        try:
            mean, sd = map(float, pair)
        except (TypeError, ValueError):
            raise TypeError(f"the prior of {name!r} must be (mean, sd), not {pair!r}") from None
        if not sd > 0:
            raise ValueError(f"the prior of {name!r} needs a positive sd, not {sd}")
        pairs[name] = mean, sd
    means, sds = np.reshape(list(pairs.values()), (-1, 2)).T
    return list(pairs), means, np.diag(sds**2)
