"""The hyperparameters of a fit as one vector of logarithms, with their priors."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from thalweg.base.arrays import to_numpy

# The width of each default prior, in e-folds.
WIDTHS = {"lengthscale": math.sqrt(3), "variance": 3.0, "noise": 2.0, "period": 0.5}
OTHER_WIDTH = 2.0


@dataclass(frozen=True)
class LogNormal:
    """A prior under which log θ is normal. `fit` maximises the density of log θ.

    Parameters
    ----------
    median : float or (d,) array
        In the units of the hyperparameter.
    sigma : float
        The standard deviation of log θ.
    """

    median: float | np.ndarray
    sigma: float = 1.0

    def __post_init__(self) -> None:
        if not (np.all(np.isfinite(self.median) & np.greater(self.median, 0)) and self.sigma > 0):
            raise ValueError(f"a LogNormal needs a positive median and sigma, not {self}")


Priors: TypeAlias = Mapping[str, LogNormal | None] | None


class HyperparameterLayout:
    """Where each named hyperparameter lies in the vector, and what is believed of it."""

    def __init__(
        self, typical: Mapping[str, np.ndarray], priors: Priors, upward: Mapping[str, float]
    ) -> None:
        """`upward` weakens the default prior of some kinds above its centre, by a factor."""
        self.shapes = {name: np.shape(value) for name, value in typical.items()}
        sizes = [math.prod(shape) for shape in self.shapes.values()]
        ends = pairwise(accumulate(sizes, initial=0))
        self.places = {name: slice(*pair) for name, pair in zip(typical, ends, strict=True)}
        self.kinds = np.repeat([name.rpartition(".")[2] for name in typical], sizes)
        self.owners = np.repeat([name.rpartition(".")[0] for name in typical], sizes)
        self.centre = np.log(np.hstack(list(typical.values())))
        self.precision = np.array([WIDTHS.get(kind, OTHER_WIDTH) ** -2 for kind in self.kinds])
        self.upward = np.array([upward.get(kind, 1.0) for kind in self.kinds])
        if priors is None:
            self.precision[:] = 0
        for key, prior in (priors or {}).items():
            if not isinstance(prior, LogNormal | None):
                raise TypeError(f"the prior of {key!r} must be a LogNormal or None, not {prior!r}")
            self.precision[self.mask([key])] = prior.sigma**-2 if prior else 0
            self.upward[self.mask([key])] = 1
            self.centre = self.vector({key: prior.median} if prior else {}, self.centre)

    def matches(self, key: str) -> list[str]:
        """The names that `key` stands for: "variance" stands for "0.variance" and "1.variance"."""
        names = [name for name in self.places if key in (name, name.rpartition(".")[2])]
        if not names:
            raise ValueError(f"there is no hyperparameter {key!r}, only {', '.join(self.places)}")
        return names

    def mask(self, keys: Collection[str]) -> np.ndarray:
        chosen = np.zeros(len(self.centre), dtype=bool)
        for name in (name for key in keys for name in self.matches(key)):
            chosen[self.places[name]] = True
        return chosen

    def vector(self, values: Mapping[str, Any], default: np.ndarray) -> np.ndarray:
        """The logarithms of `values`, and `default` for the names that it lacks."""
        logs = default.copy()
        for key, name in ((k, match) for k in values for match in self.matches(k)):
            value, shape = to_numpy(values[key]), self.shapes[name]
            if value.shape not in ((), shape) or not np.all(np.isfinite(value) & (value > 0)):
                raise ValueError(f"{name} must be positive and of shape {shape}, not {value}")
            logs[self.places[name]] = np.log(value)
        return logs

    def values(self, logs: np.ndarray) -> list[Any]:
        """Each hyperparameter in turn: a number or an array."""
        flat = np.exp(logs)
        places = zip(self.places.values(), self.shapes.values(), strict=True)
        return [flat[place] if shape else float(flat[place.start]) for place, shape in places]

    def log_prior(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density up to a constant, and its gradient."""
        pull = self.precision * np.where(logs > self.centre, self.upward, 1) * (self.centre - logs)
        return 0.5 * float(pull @ (logs - self.centre)), pull
