"""Samples in the form that a surrogate is conditioned on."""

import numpy as np

from thalweg.space.domain import Domain
from thalweg.space.encoding import Encoding
from thalweg.surrogate.hyperparameters import Prior
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.warps import Warps, squeezed, typical

NOISY_CEILING = 100.0  # in typical gaps: noisy values that are not warped must still not drown all
LINEAR_REACH = 5.0  # noise levels above the lowest value, within which no warp bends much
WIDEST_GAP = 1e100  # in typical gaps, which on a plateau may be tiny: its square must be finite


class Targets:
    """The samples' features, and their gaps above the lowest value in units of a typical gap.

    The values may be (n, k), for k outputs that are not warped. `noise` only steers the warps.

    Attributes
    ----------
    warped, log_slopes
        (w, n): the gaps under each of w transforms, and the logs of their derivatives.
    stated
        (n,): the stated variance of one measurement in those units; 0 where there is none.
    """

    def __init__(
        self, domain: Domain, prior: Prior, samples: Samples, centre: np.ndarray, noise: float
    ) -> None:
        self.domain, self.prior, self.samples, self.centre = domain, prior, samples, centre
        self.encoding = Encoding(domain, centre, samples.points, samples.context, not prior.local)
        self.features = self.encoding(samples.points, samples.context)
        self.lowest = samples.values.min(0)
        gaps = samples.values - self.lowest
        alike = gaps.ndim == 1 or prior.pooled
        self.unit = typical(gaps) if alike else np.array(list(map(typical, gaps.T)))
        self.gaps = self.gaps_of(samples.values)
        least_shift = LINEAR_REACH * noise / self.unit if prior.warped and prior.noisy else 0.0
        self._warps = Warps(self.gaps, least_shift) if prior.warped and self.gaps.any() else None
        self.warped, self.log_slopes = self.warp(self.gaps)
        self.stated = self.stated_in(samples)

    @np.errstate(over="ignore")
    def gaps_of(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip((values - self.lowest) / self.unit, -WIDEST_GAP, WIDEST_GAP))

    def warp(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._warps is not None:
            return self._warps(gaps)
        plain = squeezed(gaps, NOISY_CEILING) if self.prior.noisy else gaps
        return plain[None], np.zeros((1, len(gaps)))

    def stated_in(self, samples: Samples) -> np.ndarray:
        if np.ndim(self.unit) or not (known := samples.variance > 0).any():
            return np.zeros(len(samples))
        return np.where(known, (np.sqrt(samples.variance * samples.counts) / self.unit) ** 2, 0)
