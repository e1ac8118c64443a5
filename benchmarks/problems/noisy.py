"""Simple shapes under many kinds of noise, and in awkward settings."""

import numpy as np

import thalweg

SHAPES = {
    "bowl": lambda v: v @ v,
    "cone": lambda v: abs(v).sum(),
    "valley": lambda v: np.sum(20 * (v[1:] - 2 * v[:-1] ** 2) ** 2) + v @ v,
    "well": lambda v: 1 - np.exp(-6 * v @ v / len(v)),
    "ripples": lambda v: np.sum(v * v + 0.1 * (1 - np.cos(15 * v))),
    "wall": lambda v: np.sum(np.exp(5 * v) - 5 * v - 1),
}


def chance(y):
    return 0.1 + 0.8 * y / (1 + y)


def games(count):
    return lambda y, size, rng: rng.binomial(count, chance(y)) / count


NOISES = {
    "even": lambda y, size, rng: y + size * rng.standard_normal(),
    "stated": lambda y, size, rng: thalweg.Measurement(y + size * rng.standard_normal(), size),
    "growing": lambda y, size, rng: y + (size + 0.2 * y) * rng.standard_normal(),
    "heavy-tailed": lambda y, size, rng: y + size * rng.standard_t(3),
    "skewed": lambda y, size, rng: y + size * (1 + y) * (rng.exponential() - 1),
    "50 games": games(50),
    "one game": games(1),
}


def tilted_shape(shape, dim, rng):
    """The function, whose median over the cube is 1, and its minimum."""
    centre = rng.uniform(0.2, 0.8, dim)
    mixing = np.eye(dim) + min(0.3, dim**-0.5 / 2) * rng.normal(size=(dim, dim))
    typical = np.median([SHAPES[shape](mixing @ (x - centre)) for x in rng.random((30, dim))])
    return lambda x: SHAPES[shape](mixing @ (x - centre)) / typical, centre


def gaussian(size):
    return lambda y, rng: NOISES["even"](y, size, rng)


def win_or_lose(y, rng):
    return float(rng.random() < 0.2 + 0.7 * y / (0.3 + y))


USUAL = {"dim": 4, "budget": 40, "noise": gaussian(0.03), "bounds": (0, 1), "away": 1.0}
EDGES = {
    "1 parameter": {"dim": 1, "budget": 15},
    "2 parameters": {"dim": 2, "budget": 20},
    "20 parameters": {"dim": 20, "budget": 100},
    "30 parameters": {"dim": 30, "budget": 150},
    "no bounds": {"bounds": None},
    "no bounds, far start": {"bounds": None, "away": 30.0},
    "minimum on the boundary": {"boundary": True},
    "good start": {"away": 0.03},
    "good start, exact": {"away": 0.03, "noise": gaussian(0), "budget": 10},
    "box 1000 times too wide": {"bounds": (-400, 600)},
    "the same, exact": {"bounds": (-400, 600), "noise": gaussian(0), "budget": 15},
    "0/1 outcomes": {"dim": 3, "noise": win_or_lose, "budget": 150},
    "noise 1e-6": {"noise": gaussian(1e-6)},
    "noise 1": {"noise": gaussian(1), "budget": 150},
}


def quartic_bowl(case, rng):
    """The function, and a start at which it is typically near 1."""
    dim = case["dim"]
    minimum = rng.uniform(0.15, 0.85, dim)
    mixing = np.linalg.qr(rng.normal(size=(dim, dim)))[0] * np.geomspace(1, 4, dim) / dim**0.5
    start = minimum + case["away"] * (rng.random(dim) - minimum)
    slope = np.zeros(dim)
    if case.get("boundary"):
        minimum[:2], slope[:2] = 0, 0.5

    def height(x):
        v = (x - minimum) @ mixing
        return v @ v + 0.3 * np.sum(v**3) + 0.1 * np.sum(v**4) + slope @ x

    return height, start
