"""What a fit leaves in doubt: its error bars allow for the trend and hyperparameters it learned."""

from typing import NamedTuple, Self

from thalweg.base.arrays import Array, like, to_numpy
from thalweg.gp.exact import KernelPosterior, UnknownTrend
from thalweg.gp.means import Basis
from thalweg.gp.universal import span_and_root

# Errors grow by about p/n when p numbers are fitted to n values (Akaike's final prediction error).
# Hyperparameters are not linear coefficients: with this factor, 95% of held-out values are covered.
OVERFIT = 1.5


class Doubt(NamedTuple):
    """A factor on standard deviations, and the `basis` and `root` of an `UnknownTrend`."""

    widening: float = 1.0
    basis: Basis | None = None
    root: Array = None

    @classmethod
    def after(cls, posterior: KernelPosterior, learned: float, basis: Basis | None) -> Self:
        """Of a fit that `learned` so many hyperparameters, and any trend in `basis`."""
        size, root = posterior.y.shape[0], None
        if basis:
            white = posterior.whiten(basis(posterior.points))
            root = like(span_and_root(to_numpy(white))[1], white)
            size -= root.shape[1]
        return cls(1 + OVERFIT * learned / max(size, 1), basis, root)

    def trend(self, posterior: KernelPosterior) -> UnknownTrend | None:
        """For the fit's own posterior, or one with more points, which keeps the same trend."""
        if (basis := self.basis) is None:
            return None
        span = posterior.whiten(basis(posterior.points)) @ self.root
        slopes = self.root[1:] / like(basis.scale, span)[:, None] if basis.linear else None
        return UnknownTrend(basis, self.root, span, slopes)
