"""Problems with a cheap level and a dear one. Each is ``f(u, coarse)`` on the unit cube.

The functions are standard ones, each with a biased level. `heated_rod` is a real mesh.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded


class Pair(NamedTuple):
    f: Callable[[np.ndarray, bool], float]
    dim: int
    least: float


def forrester(u, coarse):
    value = (6 * u[0] - 2) ** 2 * np.sin(12 * u[0] - 4)
    return value / 2 + 10 * (u[0] - 0.5) - 5 if coarse else value


def branin(u, coarse):
    x, y = 15 * u[0] - 5, 15 * u[1]
    b, c, t = np.array([5.1 / (4 * np.pi**2), 5 / np.pi, 1 / (8 * np.pi)]) - coarse * np.array(
        [0.01, 0.1, -0.05]
    )
    return (y - b * x**2 + c * x - 6) ** 2 + 10 * (1 - t) * np.cos(x) + 10


def currin(u, coarse):
    """The coarse level is a mean over four points nearby."""
    x, y = (u + coarse * 0.05 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])).T
    ratio = np.polyval([2300, 1900, 2092, 60], x) / np.polyval([100, 500, 4, 20], x)
    return -np.mean((1 - np.exp(-0.5 / np.maximum(y, 1e-12))) * ratio)


def _hartmann(rates, centres):
    def f(u, coarse):
        depths = np.array([1, 1.2, 3, 3.2]) + coarse * np.array([0.1, -0.1, -0.3, 0.3])
        return -depths @ np.exp(-(np.array(rates) * (u - 1e-4 * np.array(centres)) ** 2).sum(1))

    return f


hartmann3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = _hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def rosenbrock(u, coarse):
    x = 4 * u - 2
    return np.sum(100 * (x[1:] - x[:-1] ** 2 + 0.1 * coarse) ** 2 + (x[:-1] - 1) ** 2)


PAIRS = {
    "forrester": Pair(forrester, 1, -6.020740055767),
    "branin": Pair(branin, 2, 5 / (4 * np.pi)),
    "currin": Pair(currin, 2, -13.798722044728),
    "hartmann3": Pair(hartmann3, 3, -3.862779787333),
    "rosenbrock": Pair(rosenbrock, 4, 0.0),
    "hartmann6": Pair(hartmann6, 6, -3.322368011416),
}


def heated_rod(u, cells):
    """Temperatures at 12 sensors, for a conductivity with a slope, a loss, and a source's strength,
    place and width. Central differences, so the error falls with the square of `cells`."""
    conductivity, slope, loss, strength, place, width = (
        np.array([0.5, -0.8, 1, 20, 0.3, 0.1]) + np.array([1.5, 1.6, 19, 40, 0.4, 0.15]) * u
    )
    x = np.linspace(0, 1, cells + 1)
    k = conductivity * np.exp(slope * (x[1:] + x[:-1] - 1)) * cells**2
    bands = [np.append(0, -k[1:-1]), k[1:] + k[:-1] + loss, np.append(-k[1:-1], 0)]
    heat = strength * np.exp(-(((x[1:-1] - place) / width) ** 2))
    heat[0] += k[0]  # the left end is held at 1, and the right at 0
    return np.interp(np.arange(1, 13) / 13, x, [1, *solve_banded((1, 1), bands, heat), 0])


def bent_front(u, coarse):
    """Two goals. The front is 1 − √u₀, along a line that the coarse level has elsewhere."""
    height = 1 + 3 * np.sum((u[1:] - 0.6 + 0.3 * u[0] + 0.05 * coarse) ** 2)
    return [u[0], (1 + 0.1 * coarse) * (height - np.sqrt(u[0] * height)) + 0.1 * coarse]
