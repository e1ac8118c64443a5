"""Seeded awkward problems with known answers, in random units of x and f and with an offset.

`python tests/newton/awkward.py 1000 1600` counts the verdicts for those seeds.
"""

import sys
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

import thalweg

EPS = np.finfo(float).eps
T = np.linspace(0, 4, 20)


class Shape(NamedTuple):
    """A function of z, written so that complex steps give its gradient.

    `least` is its least value, or None where it has no minimum. A solver may fail on one that is
    not `owed`, since a local method can be led away from the answer. `regular` means that the
    Hessian is positive definite at the minimum, which is at z = `best`.
    """

    g: object
    start: np.ndarray
    least: float | None = 0.0
    best: np.ndarray | None = None
    owed: bool = True


def squares(r):
    return np.sum(r * r)


def bowl(rng):
    d = rng.integers(1, 6)
    A = np.linalg.qr(rng.normal(size=(d, d)))[0] * 10 ** rng.uniform(-2, 0, (d, 1))
    return Shape(lambda z: squares(np.sinh(A @ z)), rng.normal(size=d) * 2, best=np.zeros(d))


def valley(rng):
    steep = 10 ** rng.uniform(0, 1.5)
    start = rng.uniform(-2, 2, 2)
    return Shape(
        lambda z: (1 - z[0]) ** 2 + (steep * (z[1] - z[0] ** 2)) ** 2, start, 0, np.ones(2)
    )


def well(rng):
    """From the rim of a Gaussian well, where the slope is slight."""
    way = rng.normal(size=2)
    start = way / np.linalg.norm(way) * rng.uniform(0.5, 2.2)
    return Shape(lambda z: 1 - np.exp(-squares(z)), start, best=np.zeros(2))


def wiggle(rng):
    """Only a parabola from afar."""
    return Shape(
        lambda z: z[0] ** 2 - np.exp(-4 * z[0] ** 2) + 1, rng.normal(size=1), 0, np.zeros(1)
    )


def saturation(rng):
    """A rate so high at the start that the data hardly depend on it, or not at all."""
    data, start = 2 * (1 - np.exp(-T[1:])), [rng.uniform(0.5, 3), 10 ** rng.uniform(0.5, 3)]
    return Shape(
        lambda z: squares(z[0] * (1 - np.exp(-z[1] * T[1:])) - data),
        np.array(start),
        best=np.array([2.0, 1]),
    )


def decay(rng):
    """A start with the wrong sign leads along a valley to a straight line at infinity."""
    data = 10 - 5 * np.exp(-2 * T)
    return Shape(
        lambda z: squares(z[0] - z[1] * np.exp(-z[2] * T) - data),
        rng.uniform(0.3, 2, 3),
        best=np.array([10.0, 5, 2]),
        owed=False,
    )


def quartic(rng):
    mix = rng.normal() * rng.integers(2)
    return Shape(lambda z: (z[0] + mix * z[1]) ** 4 + z[1] ** 2, rng.normal(size=2))


def redundant(rng):
    forms = (
        lambda z: (z[0] + 2 * z[1] - 1) ** 2 + z[2] ** 2,
        lambda z: (z[0] * z[1] - 2) ** 2 + z[2] ** 2,
        lambda z: (z[0] - 1) ** 2 + np.cosh(z[2]) - 1,
        lambda z: squares(z[0] * np.exp(z[1] - z[2] * T) - 2 * np.exp(-T)),
    )
    return Shape(forms[rng.integers(4)], rng.uniform(0.5, 1.5, 3))


def hinge(rng):
    """The least value is reached on a half-line."""
    return Shape(lambda z: (z[0] * (z[0].real > 0)) ** 2 + z[1] ** 2, rng.uniform(0.5, 3, 2))


def saddle(rng):
    start = np.array([0.0, rng.normal()])
    return Shape(lambda z: (z[0] ** 2 - 1) ** 2 + z[1] ** 2, start)


def ridge(rng):
    """A valley with a sharp floor, on which a smooth method sticks."""
    mix, start = rng.normal(), rng.normal(size=2) * 2
    return Shape(
        lambda z: (w := z[0] - mix * z[1]) * np.sign(w.real) + (z[1] - 1) ** 2, start, owed=False
    )


def slope(rng):
    tilt, bend = 10 ** rng.uniform(-2, 0), rng.integers(2)
    return Shape(
        lambda z: tilt * z[0] + (z[1] - bend * np.sin(z[0])) ** 2, rng.normal(size=2), None
    )


def tail(rng):
    """It levels off towards infinity, along an axis or across the axes."""
    forms = (
        lambda s: np.exp(-s),
        lambda s: 1 / (1 + s * s),
        lambda s: 1 / np.sqrt(1 + s * s),
        lambda s: np.log(1 + np.exp(-3 * s)),
        lambda s: np.exp(-s * s),
    )
    form, mix = forms[rng.integers(5)], rng.normal() * rng.integers(2)
    return Shape(lambda z: form(z[0]) + (z[1] - mix * z[0]) ** 2, rng.uniform(0.5, 1.5, 2), None)


def runaway(rng):
    """A curved valley that falls for ever."""
    line = 1 + T
    forms = (
        (lambda z: (z[0] * z[1] - 1) ** 2 + z[1] ** 2, 2),
        (lambda z: squares(z[0] * T / (1 + z[1] ** 2 + T) - T), 2),
        (lambda z: squares(z[0] - z[1] * np.exp(-(z[2] ** 2) * T) - line), 3),
    )
    form, d = forms[rng.integers(3)]
    return Shape(form, rng.uniform(0.5, 2, d), None)


def cliff(rng):
    """The function falls up to an edge, and has no value beyond."""
    beyond = rng.choice([np.inf, np.nan])
    return Shape(
        lambda z: beyond if z[0].real > 1 else (z[0] - 2) ** 2 + (z[1] - z[0]) ** 2,
        rng.uniform(-1, 0.9, 2),
        None,
    )


SHAPES = (
    *(bowl, valley, well, wiggle, saturation, decay, quartic, redundant, hinge, saddle),
    *(ridge, slope, tail, runaway, cliff),
)

# A function, a start, and whether it has a root.
EQUATIONS = (
    (np.arctan, 30.0, True),
    (lambda s: (s - 1) ** 2, 3.0, True),
    (lambda s: s * s - 4, 0.0, True),
    (lambda s: s**3 - 8, 0.0, True),
    (np.cos, 0.0, True),
    (lambda s: np.tanh(s) - 0.5, 40.0, True),
    (lambda s: s**3 - 2 * s + 2, 0.0, True),
    (lambda s: s * s + 1e-6, 100.0, False),
    (lambda s: np.exp(-s * s), 20.0, False),
    (lambda s: np.tanh(s) - 1, 15.0, False),
    (lambda s: np.sqrt(abs(s - 1)) + 0.01, 50.0, False),
)


class Awkward:
    """f(x) = factor × (g(z) + offset + noise), where z = x / units − origin."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        make = SHAPES[seed % len(SHAPES)]
        self.kind, self.shape = make.__name__, make(rng)
        d = len(self.shape.start)
        self.factor = 10 ** (rng.uniform(-12, 12) * (rng.random() < 0.7))
        self.offset = rng.choice([-1, 1]) * 10 ** rng.uniform(0, 11) * (rng.random() < 0.4)
        self.noise = 10 ** rng.uniform(-12, -5) * (rng.random() < 0.25)
        self.units = 10 ** (rng.uniform(-6, 6, d) * (rng.random() < 0.6))
        self.origin = 10 ** rng.uniform(0, 4, d) * (rng.random() < 0.2)
        self.jac = self.gradient if rng.random() < 0.4 else None
        self.x0 = (self.shape.start + self.origin) * self.units
        self.blur = self.noise + EPS * abs(self.offset)

    def z(self, x):
        return x / self.units - self.origin

    def __call__(self, x):
        noise = self.noise and self.noise * self.rng.normal()
        return self.factor * (self.shape.g(self.z(x)) + self.offset + noise)

    def slopes(self, z):
        return np.array([np.imag(self.shape.g(z + 1e-100j * e)) for e in np.eye(len(z))]) * 1e100

    def gradient(self, x):
        return self.factor * self.slopes(self.z(x)) / self.units

    def std(self):
        best = self.shape.best
        rows = [self.slopes(best + e) - self.slopes(best - e) for e in 1e-6 * np.eye(len(best))]
        variances = np.linalg.inv(np.array(rows) / 2e-6).diagonal()
        return np.sqrt(variances / self.factor) * self.units

    def verdict(self, result):
        """One of "right", "false success", "missed" and, for a Laplace fit, "wrong errors"."""
        least = self.shape.least
        if not result.success:
            # Noise that counts on the scale of an error bar hides whether a direction is flat.
            hidden = self.shape.best is None and self.blur * max(self.factor, 1) > 1e-5
            excused = least is None or not self.shape.owed or (result.x_err is not None and hidden)
            return "right" if excused else "missed"
        if least is None or not self.shape.g(self.z(result.x)) - least < 1e-7 + 100 * self.blur:
            return "false success"
        if result.x_err is not None and self.shape.best is not None:
            allowed = min(0.01 + 300 * self.blur**0.5, 0.3)
            if not np.allclose(result.x_err, self.std(), rtol=allowed, atol=0):
                return "wrong errors"
        return "right"


def solve_root(seed):
    """One awkward equation and a linear one, mixed in x, each on a scale of its own."""
    rng = np.random.default_rng(seed)
    g, start, has_root = EQUATIONS[seed % len(EQUATIONS)]
    factors, units = 10 ** rng.uniform(-12, 12, 2), 10 ** rng.uniform(-6, 6, 2)
    mix, z0 = rng.normal() * rng.integers(2), np.array([start, rng.normal()])

    def equations(z):
        return np.array([g(z[0]), z[1] - mix * z[0] - 1])

    result = thalweg.newton.root(lambda x: factors * equations(x / units), z0 * units)
    if not result.success:
        return None, result, "missed" if has_root else "right"
    found = has_root and np.abs(equations(result.x / units)).max() < 1e-8
    return None, result, "right" if found else "false success"


def solve(solver, seed):
    if solver is thalweg.newton.root:
        return solve_root(seed)
    problem = Awkward(seed)
    with np.errstate(all="ignore"):
        result = solver(problem, problem.x0, problem.jac)
        return problem, result, problem.verdict(result)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for solver in (thalweg.newton.minimize, thalweg.laplace, thalweg.newton.root):
        runs = [solve(solver, seed) for seed in range(*map(int, sys.argv[1:]))]
        calls = np.median([result.nfev for _, result, _ in runs])
        print(solver.__name__, dict(Counter(run[2] for run in runs)), f"median {calls:.0f} calls")
