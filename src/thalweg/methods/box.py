"""The bounds and the grid of a domain, on the back end that a search runs on."""

from functools import cached_property
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy
from thalweg.maths import draws
from thalweg.methods.protocol import Task
from thalweg.space.transform import Transform

WIDEST = 0.12  # of a perturbation, in box widths: wider ones lose more to bias than they gain
# Near a bound a perturbation shrinks to stay two-sided, but not below this share of its size.
NARROWEST = 0.5


class Box:
    """Keeps iterates inside the bounds, and fits perturbations to the bounds and the grid.

    Attributes
    ----------
    start
        (d,), on the back end and device of `template`, as is every array that this returns.
    """

    def __init__(self, task: Task, template: Array | None = None) -> None:
        self.domain, self.rng = task.domain, task.rng
        self.start = task.start if template is None else like(task.start, template)
        self.dot: Any = np.ndarray.dot if self.xp is np else self.xp.matmul  # quicker than `@`
        self.lower, self.upper = self.moved(self.domain.lower), self.moved(self.domain.upper)
        self.bounded = bool(np.isfinite([self.domain.lower, self.domain.upper]).any())
        self.stepped = bool(self.domain.discrete.any())
        uneven = (self.domain.discrete & self.domain.transform.log).any()
        self._spacing = None if uneven else self.moved(self.domain.spacing(task.start))

    @property
    def xp(self) -> Any:
        """Not kept, since a module cannot be pickled."""
        return namespace(self.start)

    @cached_property
    def coarseness(self) -> float:
        """The least useful width: below it, real parameters drown in the integers' steps."""
        spacing = self.domain.spacing(to_numpy(self.start))[self.domain.discrete]
        return min(float(spacing.mean()) / 2, WIDEST) if self.stepped else 1e-13

    @cached_property
    def transform(self) -> Transform:
        return self.domain.transform if self.xp is np else self.domain.transform.on(self.start)

    def moved(self, values: Array) -> Array:
        """`values` on this back end."""
        return like(values, self.start)

    def clip(self, u: Array) -> Array:
        xp = self.xp
        return xp.minimum(xp.maximum(u, self.lower), self.upper) if self.bounded else u

    def licence(self, u: Array) -> float:
        """A factor on the longest step. It grows far from the start, to cover any distance."""
        return 1 + max(float(abs(u).max()) - 1, 0) / (4 * WIDEST)

    def spacing(self, u: Array) -> Array:
        """The distance to the next allowed value; 0 where continuous."""
        if self._spacing is not None:
            return self._spacing
        return self.moved(self.domain.spacing(to_numpy(self.clip(u))))

    def inside(self, u: Array, width: Array) -> Array:
        """`width`, narrowed in the parameters where u is nearer than that to a bound."""
        if not self.bounded:
            return width
        room = self.xp.minimum(u - self.lower, self.upper - u)
        return room.clip(NARROWEST * width, width)

    def across_grid(self, u: Array, width: Array) -> Array:
        """`width`, raised to half a step of the grid so that the probes of a pair differ."""
        return (self.spacing(u) / 2).clip(min=width) if self.stepped else width

    def dithered(self, u: Array, count: int) -> Array:
        """u, or (count, d) copies shifted so that rounding them is unbiased."""
        if not self.stepped:
            return u
        return u + self.spacing(u) * (draws.uniform(self.rng, (count, len(u)), u) - 0.5)


def refuse_choices(task: Task, name: str) -> None:
    """Raise for unordered choices and for conditions, which have no slope."""
    if task.domain.conditions is not None:
        raise ValueError(f"method {name!r} cannot search with `when`; use 'gp-newton' or 'vo'")
    if task.domain.categorical.any():
        raise ValueError(f"method {name!r} cannot search a Choice; use 'vo' or 'gp-newton'")
