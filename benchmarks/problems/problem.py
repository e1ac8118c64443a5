"""A problem with a known least value, on which any solver can be scored."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from thalweg import Choice, Integer, Real

CUBE_PROBES, NAMED_PROBES = 65, 15  # a named problem may train a model at each


@dataclass
class Problem:
    """`space` names the parameters, and a point is a dict; or it is the dimension of the unit cube.

    There a point is an array, and no solver wins by scaling.
    """

    space: dict[str, Real | Integer | Choice] | int
    mean: Callable  # the noise-free value, or that and constraints which should be at most 0
    best: float = 0.0  # for a real model, a loss that nothing reaches
    budget: int = 60
    draw: Callable | None = None  # one noisy measurement, which is then all that a solver sees
    max_digits: float = 6.0
    name: str = ""
    start: Any = None  # if left out on the cube, it is drawn from the seed of the run
    probes: int | None = None  # the random points behind the typical gap, if not the usual number
    conditional: bool = False  # `mean` reads only the parameters that are active

    @property
    def on_cube(self) -> bool:
        return isinstance(self.space, int)

    def admit(self, x: Any) -> Any:
        return np.clip(np.asarray(x, float).ravel(), 0, 1) if self.on_cube else x

    def measure(self, x: Any, rng: np.random.Generator | None = None) -> tuple[float, list[float]]:
        """The value and the constraints; without noise, unless there is an `rng`."""
        returned = self.draw(x, rng) if self.draw and rng else self.mean(x)
        value, constraints = returned if isinstance(returned, tuple) else (returned, [])
        return float(value), [float(c) for c in constraints]

    def random_point(self, rng: np.random.Generator) -> Any:
        if self.on_cube:
            return rng.random(self.space)
        return {name: quantile(kind, rng.random()) for name, kind in self.space.items()}

    @cached_property
    def typical_gap(self) -> float:
        """How far from the best value a random point lies (median)."""
        rng, usual = np.random.default_rng(0), CUBE_PROBES if self.on_cube else NAMED_PROBES
        values = [self.measure(self.random_point(rng))[0] for _ in range(self.probes or usual)]
        return float(np.median(abs(np.array(values) - self.best)))

    def digits(self, x: Any) -> float:
        """Powers of ten by which x is nearer the best value than a random x; 0 if infeasible."""
        value, constraints = self.measure(x)
        if max(constraints, default=0) > 0:
            return 0.0
        gap = max(value - self.best, 1e-300)
        return float(np.clip(np.log10(self.typical_gap / gap), 0, self.max_digits))


def quantile(parameter: Real | Integer | Choice, share: float) -> Any:
    """The value that this share of random draws lies below.

    A change in the last bit of a start changes a run, so keep the order of this arithmetic.
    """
    if isinstance(parameter, Choice):
        return parameter.options[int(share * len(parameter.options))]
    ends, log = np.array([parameter.low, parameter.high], float), parameter.log
    middle = np.sqrt(ends).prod() if log else ends.mean()
    width = np.ptp(np.log(ends) if log else ends)

    def scaled(x):
        return (np.log(x / middle) if log else x - middle) / width

    def unscaled(u):
        return float(np.clip(middle * np.exp(u * width) if log else middle + u * width, *ends))

    if isinstance(parameter, Integer):  # half a step more gives the end levels their share
        low, high = scaled(ends) + np.array([-0.5, 0.5]) / width / (ends if log else 1)
        return round(unscaled(low + share * (high - low)))
    low, high = scaled(ends) * (1 + 1e-15)  # so that the bounds can be reached
    return unscaled(scaled(unscaled(low + share * (high - low))))


def generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def instances(makers: Iterable[Callable], seed: int) -> Iterator[Problem]:
    """One problem from each `make(rng)`, under its maker's name and with a random start."""
    for make in makers:
        problem = make(rng := generator(seed, make.__name__))
        yield replace(problem, name=make.__name__, start=problem.random_point(rng))


def reals(count: int, low: float, high: float) -> dict[str, Real]:
    return {f"x{i}": Real(low, high) for i in range(count)}


def vector(point: dict, prefix: str) -> np.ndarray:
    return np.array([value for name, value in point.items() if name.startswith(prefix)], float)
