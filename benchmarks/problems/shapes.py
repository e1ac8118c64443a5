"""Plain test functions. Worker processes import this, so it needs only NumPy."""

import numpy as np


def rosenbrock(v):
    return np.sum(100 * (v[1:] - v[:-1] ** 2) ** 2 + (1 - v[:-1]) ** 2)


def cube_rosenbrock(x):
    return float(rosenbrock(4 * x - 2))


def ellipsoid(x):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(len(x),) * 2))[0] @ (x - 0.27)
    return float(np.logspace(0, 2, len(x)) @ turned**2)


SKEW = np.triu(np.ones((10, 10))) / 10


def skewed_quartic(x):
    """Spall's, for one point or for rows of them."""
    v = x @ SKEW.T
    return (v**2 + 0.1 * v**3 + 0.01 * v**4).sum(-1)


def skewed_quartic_gradient(x):
    v = SKEW @ x
    return SKEW.T @ (2 * v + 0.3 * v**2 + 0.04 * v**3)


def peak(x, centre, width):
    offsets = x - centre
    return np.exp(-(offsets @ offsets + 0.8 * offsets[:-1] @ offsets[1:]) / width**2)


def reaction(name, seed):
    """The dimension and the yield, whose greatest value is 100."""
    dim = 6 if name == "broad, 6" else 3
    first, second = np.random.default_rng([seed, dim]).uniform(0.1, 0.9, (2, dim))
    if name == "two peaks, 3":
        return dim, lambda x: max(100 * peak(x, first, 0.3), 70 * peak(x, second, 0.5))
    return dim, lambda x: 100 * peak(x, first, 0.35 * dim**0.5)


# Functions of some reals, and of which choices are wrong. The least of each is 0.


def sphere_and_matches(x, wrong):
    return x @ x + wrong.sum()


def rosenbrock_and_leading(x, wrong):
    return rosenbrock(x) + len(wrong) - np.cumprod(~wrong).sum()


def moving_centre(x, wrong):
    """The best x depends on the choices."""
    return ((x - wrong) ** 2).sum() + wrong.sum()
