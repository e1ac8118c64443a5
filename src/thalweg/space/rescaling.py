"""Other search coordinates for the same domain, in scales that a search has learned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.space.domain import Domain

DECADES_ABOVE_ZERO = 6  # that a log scale covers where the lower bound is 0
MILD_RATIO = 20.0  # of the lengths of a step at the two ends of a mild log scale


@dataclass(frozen=True)
class Scales:
    """For each parameter, a factor on its unit, and whether it is to be searched on a log scale.

    The factors are powers of two, so that points convert exactly. A `mild` log scale is that of
    the distance from a point a little below the lower bound.
    """

    factors: np.ndarray
    log: np.ndarray
    mild: np.ndarray

    @classmethod
    def unchanged(cls, dim: int) -> Self:
        return cls(np.ones(dim), np.zeros(dim, bool), np.zeros(dim, bool))

    @property
    def changed(self) -> bool:
        return bool(self.log.any() or (self.factors != 1).any())


def could_be_log(domain: Domain) -> np.ndarray:
    """Which parameters have a linear scale, but bounds that would suit a logarithmic one."""
    t = domain.transform
    above = (t.low > 0) | ((t.low == 0) & np.isfinite(t.high) & ~domain.discrete)
    return above & (t.high > 30 * t.low) & ~(t.log | t.periodic | domain.categorical)


def could_be_mild(domain: Domain) -> np.ndarray:
    """Which parameters are continuous and linear, between two bounds that are both in reach."""
    t = domain.transform
    boxed = (domain.box == [domain.lower, domain.upper]).all(0)
    return boxed & ~(t.log | t.periodic | domain.discrete)


class Rescaling:
    """Converts between the coordinates of `outer` and those of `inner`, which has these scales."""

    def __init__(self, outer: Domain, scales: Scales) -> None:
        self.outer, self.scales, t, log = outer, scales, outer.transform, scales.log
        self._shift = np.where(log & (t.low == 0), t.high * 10.0**-DECADES_ABOVE_ZERO, 0)
        mild = np.flatnonzero(scales.mild)
        self._shift[mild] = (t.high[mild] - t.low[mild]) / (MILD_RATIO - 1) - t.low[mild]
        origin, low, high = (column + self._shift for column in (t.origin, t.low, t.high))
        span = np.log(np.where(log, high, 1) / np.where(log, low, 1))
        unit = np.where(
            log, np.where(np.isinf(span), 1 / FIRST_STEP, span), t.unit * scales.factors
        )
        transform = replace(t, origin=origin, unit=unit, low=low, high=high, log=t.log | log)
        kinds = outer.categorical, outer.anchored, None, outer.fixed_choices
        self.inner = Domain(transform, *kinds, conditions=outer.conditions)
        self.inner.descriptors = outer.descriptors

    def inward(self, U: np.ndarray) -> np.ndarray:
        V, t = U / self.scales.factors, self.outer.transform
        if not self.scales.log.any():
            return V
        # Past results may lie below the bounds, even at 0.
        X = np.maximum(t.origin + t.unit * U + self._shift, self.inner.transform.low / 10)
        X = np.where(self.scales.log, X, t.origin)
        return np.where(self.scales.log, self.inner.transform.to_search(X), V)

    def outward(self, V: np.ndarray) -> np.ndarray:
        U, t = V * self.scales.factors, self.outer.transform
        if not self.scales.log.any():
            return U
        X = self.inner.transform.to_user(V) - self._shift
        return np.where(self.scales.log, (X - t.origin) / t.unit, U)

    def slopes(self, v: np.ndarray) -> np.ndarray:
        """The derivatives of the outer coordinates by the inner ones."""
        return self.inner.transform.slope(v) / self.outer.transform.slope(self.outward(v))
