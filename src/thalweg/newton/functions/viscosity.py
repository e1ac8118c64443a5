"""A start for a steep problem, by continuation from a smooth one.

Each equation gains μ times the highest derivative of its unknown, with the sign that this has
already. For a large μ the solution is near u0, and as μ falls to 0 its layers steepen. The grid is
refined on the way.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from thalweg.newton.continuation import Station, follow
from thalweg.newton.functions.chebyshev import resized
from thalweg.newton.functions.collocation import Collocation
from thalweg.newton.functions.resolution import lengths, scales, tail_share
from thalweg.newton.iteration import Breakdown
from thalweg.newton.linear import Linear

# The grid is refined where the tail of the series is above this share, and a step is too long
# if it raises the tail by the factor.
RESOLVED, SUDDEN = 1e-6, 100.0
# The path starts where Newton's method needs no damping: μ = sinh τ is tried for these τ.
STARTS = np.arange(3.0, 120, 4)
# A path that climbs this far above its start has turned back for good.
TURNED_BACK = 5.0
# An inner layer can slide at no cost that rounding shows. This shift of the derivative holds it.
SHIFT = 0.03
# At the path's end the shift is a whole one, and each of so many steps gains a digit or more.
SETTLING_STEPS = 6
# The work of a step grows with the cube of the size. That of so many at the largest is allowed.
MAX_WORK = 40


class Viscous:
    """F(u) + sinh(τ)·P(u − u0) on one grid, where P is the principal part of F′(u0), evened out."""

    def __init__(self, level: Collocation, anchor: np.ndarray, coefficients: np.ndarray) -> None:
        self.level, self.shape = level, level.unknowns.shape
        self.anchor = resized(anchor, level.grid.size).ravel()
        highest, lowest = level.principal_parts(coefficients)
        # The lowest part keeps the sum invertible under conditions on slopes alone.
        self.viscosity, self.shift = highest + lowest, SHIFT * lowest
        self.least = lengths(anchor)

    def pull(self, x: np.ndarray) -> np.ndarray:
        return np.pad(self.viscosity @ (x - self.anchor), (0, self.level.constraint_count))

    def residual(self, x: np.ndarray, tau: float) -> np.ndarray:
        return self.level.residual(x) + np.sinh(tau) * self.pull(x)

    def linearise(self, x: np.ndarray, tau: float) -> tuple[Linear, np.ndarray]:
        return self.level.factorise(x, np.sinh(tau) * self.viscosity + self.shift), np.cosh(
            tau
        ) * self.pull(x)

    def scales(self, x: np.ndarray) -> np.ndarray:
        sizes = np.maximum(lengths(x.reshape(self.shape)), self.least)
        return np.repeat(np.where(sizes > 0, sizes, sizes.max() or 1.0), self.level.unknowns.each)

    def roughness(self, x: np.ndarray) -> float:
        series = x.reshape(self.shape)
        return tail_share(series, scales(series, RESOLVED))

    def leaps(self, before: np.ndarray, after: np.ndarray) -> bool:
        """A step across a pole of F leaves a kink, where the path itself steepens gradually."""
        was = self.roughness(before)  # 0 on a grid that has just been refined
        return was > 0 and self.roughness(after) > max(SUDDEN * was, RESOLVED / SUDDEN)

    def first_station(self) -> Station | None:
        for tau in STARTS:
            x, sizes = self.anchor, [math.inf]
            try:
                while len(sizes) < 8:
                    step = -self.linearise(x, tau)[0](self.residual(x, tau))
                    x = x + step
                    sizes.append(float(np.linalg.norm(step / self.scales(x))))
                    if sizes[-1] < 1e-8:
                        return Station(np.append(x, tau), np.append(0 * x, -1.0))
                    if not sizes[-1] < sizes[-2] / 4:
                        break
            except Breakdown:
                continue
        return None


def settle(
    level: Callable[[int], Collocation], sizes: list[int], series: np.ndarray
) -> Iterator[np.ndarray]:
    """The series on finer and finer grids, after steps that a singular derivative allows."""
    coefficients = level(series.shape[-1]).principal_coefficients(series.ravel())
    for size in (n for n in sizes if n >= series.shape[-1]):
        problem = Viscous(level(size), series, coefficients)
        x, problem.shift = problem.anchor, problem.shift / SHIFT
        try:
            for _ in range(SETTLING_STEPS):
                x = x - problem.linearise(x, 0.0)[0](problem.residual(x, 0.0))
        except Breakdown:
            return
        yield (series := x.reshape(problem.shape))


def steepen(
    level: Callable[[int], Collocation], sizes: list[int], anchor: np.ndarray, max_steps: int
) -> tuple[np.ndarray | None, bool]:
    """The series at the end of the path from `anchor`; or None, and whether it grew too steep."""
    size, work = anchor.shape[-1], 0.0
    coefficients = level(size).principal_coefficients(anchor.ravel())
    homotopy = Viscous(level(size), anchor, coefficients)
    if (station := homotopy.first_station()) is None:
        return None, False
    highest = station.z[-1] + TURNED_BACK
    while True:
        homotopy.least = np.maximum(
            lengths(station.z[:-1].reshape(homotopy.shape)), lengths(anchor)
        )
        for reached in follow(homotopy, station):
            series, tau = reached.z[:-1].reshape(homotopy.shape), reached.z[-1]
            max_steps, work = max_steps - 1, work + (size / sizes[-1]) ** 3
            if size < sizes[-1] and homotopy.roughness(series) > RESOLVED:
                break  # the step is taken again on a finer grid
            if tau <= 0:
                return series, False
            if max_steps <= 0 or work > MAX_WORK or tau > highest:
                return None, work > MAX_WORK
            station = reached
        else:
            return None, size == sizes[-1]
        size = next((n for n in sizes if n >= 1.5 * size), sizes[-1])
        station = Station(*(_regridded(z, homotopy.shape, size) for z in station))
        homotopy = Viscous(level(size), anchor, coefficients)


def _regridded(z: np.ndarray, shape: tuple[int, ...], size: int) -> np.ndarray:
    return np.append(resized(z[:-1].reshape(shape), size), z[-1])
