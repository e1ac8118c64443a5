"""Random problems with one minimum, in the units, starts and bounds that people really give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.problems import noisy

SHAPES = {name: noisy.SHAPES[name] for name in ("bowl", "wall", "valley")}
SHAPES["kink"] = noisy.SHAPES["cone"]
DIMS = {1: 0.16, 2: 0.24, 3: 0.2, 4: 0.14, 6: 0.12, 10: 0.06, 20: 0.02, 30: 0.03, 50: 0.03}
NOISES = {"exact": 0.32, "gaussian": 0.26, "counts": 0.14, "wins": 0.14, "spikes": 0.14}
STARTS = {"ordinary": 0.5, "tiny": 0.25, "zero": 0.25}
BOUNDS = {"none": 0.35, "tight": 0.4, "1e12": 0.25}
STOPS = {"budget": 0.5, "target": 0.125, "target out of reach": 0.125, "tolerance": 0.25}
NOISY_BUDGETS = {0.07: 0.16, 0.4: 0.42, 1: 0.42}  # as shares of the default
SPIKE_CHANCE = 0.05


def _one_of(chances: dict[Any, float], rng: np.random.Generator) -> Any:
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


@dataclass
class Awkward:
    """The expected value is `floor` + `gain` × a height, which is 0 at `minimum` and 1 at `start`.

    Wins and losses flatten that height, so that their chance stays below 1.

    Attributes
    ----------
    kinds
        What was drawn, by name.
    units
        (d,): the lengths over which each parameter matters.
    size
        Of Gaussian noise, and of spikes, in heights.
    spiked
        Whether there has been a spike. Until then nothing can tell that they are in the mean.
    """

    kinds: dict[str, Any]
    minimum: np.ndarray
    start: np.ndarray
    units: np.ndarray
    mixing: np.ndarray
    floor: float
    gain: float
    size: float
    spike: float
    rng: np.random.Generator
    spiked: bool = False

    def _raw(self, x: np.ndarray) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return SHAPES[self.kinds["shape"]](self.mixing @ ((x - self.minimum) / self.units))

    def gap(self, x: np.ndarray) -> float:
        """Of the expected value above the least, as a share of the start's."""
        height = self._raw(x) / self._raw(self.start)
        return 2 - 2 / (1 + height) if self.kinds["noise"] == "wins" else height

    def mean(self, x: np.ndarray) -> float:
        return self.floor + self.gain * (self.gap(x) + self.spiked * SPIKE_CHANCE * self.spike)

    def __call__(self, x: np.ndarray) -> float:
        rng, level = self.rng, self.floor + self.gain * float(self.gap(x))
        if self.kinds["noise"] == "counts":
            return float(rng.poisson(level)) if level < 1e15 else level
        if self.kinds["noise"] == "wins":
            return float(rng.random() < level)
        spike = self.spike * (rng.random() < SPIKE_CHANCE)
        self.spiked |= spike != 0
        return level + self.gain * (self.size * rng.standard_normal() + spike)


def draw(seed: int) -> tuple[Awkward, dict[str, Any]]:
    """A problem, and the keywords with which `minimize` is called on it."""
    rng = np.random.default_rng([seed, 15])
    tables = {"parameters": DIMS, "noise": NOISES, "start": STARTS, "bounds": BOUNDS, "stop": STOPS}
    kinds = {name: _one_of(chances, rng) for name, chances in tables.items()}
    kinds["shape"] = list(SHAPES)[rng.integers(len(SHAPES))]
    dim, noise = kinds["parameters"], kinds["noise"]
    units = 10 ** (rng.uniform(-3, 3) + rng.choice([0, 3]) * rng.uniform(-1, 1, dim))
    minimum = units * rng.choice([-1, 1], dim) * rng.uniform(0.2, 0.8, dim)
    start = minimum + units * rng.uniform(-0.6, 0.6, dim)
    if kinds["start"] != "ordinary":
        small = (rng.random(dim) < 0.5) | (np.arange(dim) == 0)
        tiny = units * 10 ** rng.uniform(-13, -3, dim) * (kinds["start"] == "tiny")
        start = np.where(small, tiny, start)
    mixing = np.eye(dim) + min(0.3, dim**-0.5 / 2) * rng.normal(size=(dim, dim))
    gain = 10 ** rng.uniform(-6, 6)
    floor = gain * rng.choice([0, 1, -30, 1000])
    if noise == "counts":
        floor, gain = rng.choice([0.3, 3, 30]), rng.choice([5, 50, 500])
    if noise == "wins":
        floor, gain = rng.uniform(0.1, 0.35), 0.3
    sizes = {"gaussian": [1e-4, 0.003, 0.03, 0.2], "spikes": [0, 0.01]}.get(noise, [0])
    spike = rng.choice([1, 20, -1]) * (noise == "spikes")
    numbers = map(float, (floor, gain, rng.choice(sizes), spike))
    problem = Awkward(kinds, minimum, start, units, mixing, *numbers, rng)
    return problem, _keywords(problem, rng)


def _keywords(problem: Awkward, rng: np.random.Generator) -> dict[str, Any]:
    kinds, ends = problem.kinds, np.array([problem.start, problem.minimum])
    dim, exact = kinds["parameters"], kinds["noise"] == "exact"
    margins = problem.units * rng.uniform(0.05, 0.6, (2, dim))
    tight = np.column_stack([ends.min(0) - margins[0], ends.max(0) + margins[1]])
    bounds = {"none": None, "tight": tight, "1e12": [(-1e12, 1e12)] * dim}[kinds["bounds"]]
    budget = round((100 + 50 * dim) * (1 if exact else _one_of(NOISY_BUDGETS, rng)))
    least = problem.floor + problem.gain * SPIKE_CHANCE * problem.spike
    near = problem.gain * 10 ** rng.uniform(*((-6, -2) if exact else (-2, -0.5)))
    stop = {
        "budget": {},
        "target": {"target": least + near},
        "target out of reach": {"target": least - near},
        "tolerance": {"tolerance": near},
    }
    return {"x0": problem.start, "bounds": bounds, "budget": budget} | stop[kinds["stop"]]
