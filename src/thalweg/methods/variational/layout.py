"""Which family each parameter belongs to, and how samples become points."""

import numpy as np
from scipy import special

from thalweg.base.arrays import Array
from thalweg.base.domain import FIRST_STEP
from thalweg.methods.box import Box
from thalweg.methods.protocol import Task
from thalweg.methods.variational.categorical import CategoricalFamily
from thalweg.methods.variational.gaussian import GaussianFamily

FULL_BY_DEFAULT = 100  # a covariance takes about 10 d² evaluations to learn
MOST_FULL, MOST_OPTIONS = 2_000, 10_000
STRAY = 0.3  # about this share of the samples tries a neighbouring value of some integer
WIDEST = 0.4  # of the box: wider samples would mostly be clipped


class Partition:
    """Splits the parameters between a Gaussian and a categorical distribution.

    Attributes
    ----------
    ordered, unordered
        Their indices.
    levels
        (len(unordered), k): where each option lies.
    """

    def __init__(self, task: Task, family: str) -> None:
        domain, t = task.domain, task.domain.transform
        counts = np.round((t.high - t.low) / np.where(domain.discrete, t.step, 1)) + ~t.periodic
        counts = np.where(domain.discrete, counts, np.inf)
        unordered = domain.categorical | (counts == 2)
        if family in ("bernoulli", "categorical"):
            unordered = counts <= (2 if family == "bernoulli" else MOST_OPTIONS)
            if not unordered.all():
                values = "two values" if family == "bernoulli" else f"at most {MOST_OPTIONS} values"
                raise ValueError(f"the family {family!r} needs parameters with {values} each")
        self.unordered = np.flatnonzero(unordered)
        self.ordered = np.flatnonzero(~unordered) if unordered.any() else slice(None)
        self.size, self.counts = int((~unordered).sum()), counts[unordered].astype(int)
        small = self.size <= FULL_BY_DEFAULT and task.template is None
        self.full = family == "full" or (family == "auto" and small)
        if self.full and self.size > MOST_FULL:
            raise ValueError(f"the family 'full' takes at most {MOST_FULL} ordered parameters")
        self.box = box = Box(task, None if self.full or unordered.any() else task.template)
        options = np.arange(self.counts.max(initial=0))[:, None]
        values_at = np.where(unordered, t.low + t.step * options, t.origin)
        self.levels = t.to_search(values_at).T[unordered]
        self.unit = box.moved(t.unit)[self.ordered]
        closed = np.isfinite(t.high - t.low)
        widest = np.where(closed, WIDEST * (domain.box[1] - domain.box[0]), 1e12)
        self.widest = box.moved(widest)[self.ordered]
        stray = min(STRAY / max((domain.discrete & ~unordered).sum(), 1), 0.15)
        self._least_steps = -0.5 / special.ndtri(stray / 2)

    def distributions(self, start: Array) -> tuple[GaussianFamily | None, CategoricalFamily | None]:
        mean = start[self.ordered]
        return (
            GaussianFamily.around(mean, 0 * mean + FIRST_STEP, self.full) if self.size else None,
            CategoricalFamily.uniform(self.counts) if len(self.counts) else None,
        )

    def points(self, ordered: Array, options: np.ndarray | None) -> Array:
        """Points, (n, d), from the two families' samples."""
        if options is None:
            return ordered
        points = np.empty((len(options), self.box.domain.dim))
        points[:, self.unordered] = self.levels[np.arange(len(self.levels)), options]
        if self.size:
            points[:, self.ordered] = ordered
        return points

    def mode(self, gaussian: GaussianFamily | None, categorical: CategoricalFamily | None) -> Array:
        """The likeliest point, (d,)."""
        ordered = None if gaussian is None else gaussian.mean[None, :]
        options = None if categorical is None else categorical.probabilities.argmax(1)[None, :]
        return self.box.clip(self.points(ordered, options)[0])

    def narrowest(self, point: Array) -> Array:
        """The least standard deviations, with which integers can still change."""
        return self._least_steps * self.box.spacing(point)[self.ordered] + 1e-18

    def outside(self, ordered: Array) -> Array:
        """By how much Gaussian samples, (n, len(ordered)), lie past the bounds."""
        box = self.box
        return ordered - ordered.clip(box.lower[self.ordered], box.upper[self.ordered])
