"""What a surrogate assumes, and what it has learned."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np

from thalweg.gp.kernels.stationary import Matern, Stationary
from thalweg.gp.stepwise import Ascent, Hyperprior
from thalweg.space.domain import Domain

# The logs are those of the lengthscale, the quadratic's variance, even noise, noise that grows with
# the value, the regular part's variance over the quadratic's, the additive part's lengthscale and
# variance, and then each parameter's relevance: a factor on its distances. The tables below lack
# the regular and the additive part, and have one last column.
LENGTH, QUADRATIC, EVEN, NOISES, REGULAR = 0, 1, 2, slice(2, 4), 4
ADDITIVE, RELEVANCE = slice(5, 7), slice(7, None)
Row = tuple[float, ...]
SHORTEST_STRIDE = (0.02, 0.1, 0.05, 0.05, 0.02)
LONGEST_STRIDE = (0.3, 1.5, 1.5, 1.5, 0.3)
ROUGH = -8.0  # the log of either noise, above which it is more than an exact prior lets in
# The additive part's columns of a `Hyperprior`. A far larger one would leave the rest no doubt.
ADDITIVE_COLUMNS = (-0.3, 1.0, -4.0, 4.0, 0.02, 0.3), (0.0, 0.1, -8.0, 5.0, 0.1, 1.0)


@dataclass(frozen=True)
class Prior:
    """The assumptions of a surrogate.

    Attributes
    ----------
    local
        It describes the surroundings of a point, in a full metric that is learned. Otherwise it
        describes the whole domain, and learns only how much each parameter matters.
    noisy
        Repeats and stated errors tell of the noise. Otherwise noise stands for roughness.
    warped
        The values go through the likeliest of several transforms.
    robust
        Outliers are weighed down.
    pessimistic
        Away from the samples it expects the worst value, and not the mean.
    additive
        Its kernel has a part that is a sum over the parameters, of a size that is learned.
    regular
        If it favours a round `Bowl`, and under noise `Quartics`: that part's centre, precision,
        lowest and highest.
    sloped
        It expects a plane instead, so that a linear function is known from d + 1 samples.
    pooled
        Several outputs have one unit, so that one stated error can stand for all.
    """

    local: bool
    noisy: bool
    warped: bool
    centre: Row
    precision: Row
    lowest: Row
    highest: Row
    robust: bool = False
    pessimistic: bool = True
    additive: bool = False
    regular: Row | None = None
    sloped: bool = False
    pooled: bool = False
    kernel: type[Stationary] = Matern

    @cache  # noqa: B019, as there are only a few priors
    def hyperprior(self, size: int) -> Hyperprior:
        """For `size` logs."""
        rows = (self.centre, self.precision, self.lowest, self.highest)
        table = np.array([*rows, SHORTEST_STRIDE, LONGEST_STRIDE])
        parts = [(*(self.regular or [0] * 4), 0.1, 1.0), *ADDITIVE_COLUMNS]
        table = np.insert(table, REGULAR, parts, axis=1)
        return Hyperprior(*table[:, np.minimum(np.arange(size), RELEVANCE.start)])


LOCAL_EXACT = Prior(
    local=True,
    noisy=False,
    warped=True,
    centre=(0.7, 0.0, -14.0, -11.0, 0.0),
    precision=(1.0, 0.03, 0.02, 0.02, 0.5),
    # A shorter lengthscale or a weaker quadratic would fit a rough function's dents, not its trend.
    lowest=(0.4, -4.5, -25.0, -25.0, -4.0),
    highest=(3.2, 14.0, 8.0, 8.0, 3.0),
    regular=(1.0, 0.3, -6.0, 10.0),
)
LOCAL_NOISY = replace(
    LOCAL_EXACT,
    noisy=True,
    warped=False,  # it is the mean that is minimised
    robust=True,
    centre=(1.15, 0.0, -4.0, -3.0, 0.0),
    lowest=(0.6, -1.9, -25.0, -25.0, -4.0),
    # Noise hides what is not quadratic, but it is there: a pure quadratic probes only corners.
    highest=(2.2, 0.0, 2.0, 3.0, 3.0),
    regular=(-1.0, 0.3, -6.0, 1.5),
)
GLOBAL_EXACT = Prior(
    local=False,
    noisy=False,
    warped=True,
    centre=(0.4, -2.0, -14.0, -25.0, 0.0),
    precision=(1.0, 0.1, 0.03, 1.0, 1.2),
    lowest=(-4.0, -14.0, -28.0, -25.0, -5.0),
    highest=(4.0, 14.0, 4.0, -25.0, 5.0),
)
GLOBAL_NOISY = replace(GLOBAL_EXACT, noisy=True, centre=(0.4, -2.0, -2.5, -25.0, 0.0))
PRIORS = {(p.local, p.noisy): p for p in (LOCAL_EXACT, LOCAL_NOISY, GLOBAL_EXACT, GLOBAL_NOISY)}


@dataclass(frozen=True)
class Hyperparameters:
    """What a fit has learned, and hands on to the next.

    Attributes
    ----------
    metric
        (k, k) for k numeric parameters, with determinant 1. None unless the prior is local.
    spread
        The usual distance of the samples from the centre, which is the unit of length.
    warp, jumps, learned
        The number of the transform, how many far values have been tried for the quadratic, and the
        most samples that have been fitted.
    ids, levels, outliers
        Under noise, each sample's expected value and the factor on its variance.
    campaign
        A campaign's model has logs of its own, which the `ascent` only summarises.
    """

    ascent: Ascent
    metric: np.ndarray | None
    spread: float = 0.3
    warp: int = 0
    jumps: int = 0
    learned: int = 0
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    levels: np.ndarray = field(default_factory=lambda: np.empty(0))
    outliers: np.ndarray = field(default_factory=lambda: np.empty(0))
    campaign: Ascent | None = None

    @classmethod
    def initial(cls, domain: Domain, prior: Prior) -> Self:
        size = RELEVANCE.start + domain.dim + len(domain.fixed_choices)
        metric = np.eye(domain.dim - domain.categorical.sum()) if prior.local else None
        return cls(Ascent.starting(prior.hyperprior(size)), metric)

    def expecting(self, prior: Prior) -> Self:
        """These, but with the noise and the regular part that this prior expects."""
        which = slice(EVEN, ADDITIVE.start)
        centre = prior.hyperprior(len(self.ascent.logs)).centre
        return replace(self, ascent=self.ascent.moved(which, centre[which]))

    @property
    def rough(self) -> bool:
        """Whether the values are not those of a smooth function."""
        return bool(self.ascent.logs[NOISES].max() > ROUGH)

    @property
    def relevance(self) -> np.ndarray:
        """(d + c,), of the free and then the fixed parameters; 1 for those in the `metric`."""
        return np.exp(self.ascent.logs[RELEVANCE])

    def numeric_metric(self, domain: Domain) -> np.ndarray:
        if self.metric is not None:
            return self.metric
        return np.diag(self.relevance[: domain.dim][~domain.categorical])

    def lengths(self, domain: Domain, U: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """How far the points U, (..., d), are from the centre in their numeric parameters."""
        offsets = domain.offsets(U, centre)[..., ~domain.categorical]
        offsets = offsets @ self.numeric_metric(domain).T
        return np.sqrt((offsets * offsets).sum(-1))

    def distances(
        self, domain: Domain, U: np.ndarray, centre: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        """The same with choices and fixed parameters."""
        distances, d = self.lengths(domain, U, centre), domain.dim
        if domain.categorical.any():
            changed = (centre != U) & domain.categorical
            distances = np.hypot(
                distances, self.spread * np.sqrt(changed @ self.relevance[:d] ** 2)
            )
        if context is not None and context.any():
            offsets = np.where(domain.fixed_choices, self.spread * (context != 0), context)
            distances = np.hypot(distances, np.linalg.norm(offsets * self.relevance[d:], axis=1))
        return distances
