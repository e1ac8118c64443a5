"""Problems whose constraints are measured along with the value."""

import math

from benchmarks.problems.problem import Problem, instances, reals, vector
from thalweg import Integer, Real


def wavy_boundary(rng):
    """A plane under two constraints, with three local minima (Gramacy and others, 2016)."""

    def f(p):
        a, b = vector(p, "x")
        wave = 1.5 - a - 2 * b - 0.5 * math.sin(2 * math.pi * (a * a - 2 * b))
        return a + b, [wave, a * a + b * b - 1.5]

    return Problem(reals(2, 0, 1), f, best=0.599788052, budget=50)


def small_islands(rng):
    """Under 2% of the square is feasible (Gardner and others, 2014)."""

    def f(p):
        a, b = vector(p, "x")
        return math.sin(a) + b, [math.sin(a) * math.sin(b) + 0.95]

    return Problem(reals(2, 0, 6), f, best=math.asin(0.95) - 1, budget=50)


def spring(rng):
    """The lightest spring within limits on deflection, stress, surge and diameter."""

    def f(p):
        d, D, n = p["wire"], p["coil"], p["turns"]
        stress = (4 * D * D - d * D) / (12566 * (D * d**3 - d**4)) + 1 / (5108 * d * d)
        limits = [D**3 * n / (71785 * d**4), 140.45 * d / (D * D * n)]
        return (n + 2) * D * d * d, [1 - limits[0], stress - 1, 1 - limits[1], (D + d) / 1.5 - 1]

    space = {"wire": Real(0.05, 0.2), "coil": Real(0.25, 1.3), "turns": Real(2, 15)}
    return Problem(space, f, best=0.0126652328)


def pressure_vessel(rng):
    """The cheapest vessel of a given volume, from plate in sixteenths of an inch."""

    def f(p):
        shell, head, r, length = p["shell"] / 16, p["head"] / 16, p["radius"], p["length"]
        cost = 0.6224 * shell * r * length + 1.7781 * head * r * r
        cost += shell * shell * (3.1661 * length + 19.84 * r)
        volume = math.pi * r * r * (length + 4 * r / 3)
        return cost, [0.0193 * r - shell, 0.00954 * r - head, 1 - volume / 1_296_000]

    plates = {"shell": Integer(1, 99), "head": Integer(1, 99)}
    return Problem(plates | {"radius": Real(10, 200), "length": Real(10, 200)}, f, best=6059.714335)


def track(seed):
    return instances([wavy_boundary, small_islands, spring, pressure_vessel], seed)
