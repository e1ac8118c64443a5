"""Functions of real, integer and categorical parameters."""

import math

import numpy as np

from benchmarks.problems.problem import Problem, instances, reals, vector
from benchmarks.problems.shapes import rosenbrock
from thalweg import Choice, Integer, Real


def shuffled(options, rng):
    return Choice([options[i] for i in rng.permutation(len(options))])


def branin_variants(rng):
    """Branin's function, moved and raised differently by each of four options."""
    variants = {name: (rng.uniform(-1, 1, 2), 2.0 * k) for k, name in enumerate("abcd")}
    count = rng.integers(2, 10)

    def f(p):
        shift, penalty = variants[p["variant"]]
        a, b = np.array([p["a"], p["b"]]) - shift
        valley = (b - 5.1 * a * a / (4 * math.pi**2) + 5 * a / math.pi - 6) ** 2
        branin = valley + 10 * (1 - 1 / (8 * math.pi)) * math.cos(a) + 10
        return branin + penalty + 0.5 * abs(p["n"] - count)

    space = {"a": Real(-5, 10), "b": Real(0, 15), "n": Integer(1, 10)}
    return Problem(space | {"variant": shuffled("abcd", rng)}, f, best=5 / (4 * math.pi))


def ackley_choices(rng):
    """Ackley's function, with three of its five inputs given as unordered options."""
    centre, levels = rng.uniform(-0.5, 0.5, 2), [-1.0, -0.5, 0.0, 0.5, 1.0]

    def f(p):
        v = np.append(vector(p, "x") - centre, vector(p, "c"))
        ripple = math.exp(np.cos(2 * math.pi * v).mean())
        return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(v @ v / 5)) - ripple

    choices = {f"c{i}": shuffled(levels, rng) for i in range(3)}
    return Problem(reals(2, -1, 1) | choices, f, budget=100)


def rosenbrock_integers(rng):
    """Rosenbrock's valley in six inputs, every other one on a grid."""
    centre, level = rng.uniform(-1, 1, 3), rng.integers(3, 13, 3)

    def f(p):
        v = 1 + np.column_stack([vector(p, "x") - centre, (vector(p, "n") - level) / 4]).ravel()
        return rosenbrock(v)

    return Problem(reals(3, -2, 2) | {f"n{i}": Integer(0, 15) for i in range(3)}, f, budget=100)


def every_kind(rng):
    """A tilted bowl in a real, a log, a periodic, two integer and two categorical parameters."""
    x, rate, phase = rng.uniform(0.2, 0.8), 10 ** rng.uniform(-4, -1), rng.uniform(0, 2 * math.pi)
    depth, width = rng.integers(2, 9), 2 ** rng.integers(4, 9)
    mixing = np.eye(5) + 0.4 * rng.standard_normal((5, 5))

    def f(p):
        v = [3 * (p["x"] - x), math.log10(p["rate"] / rate) / 2, math.sin(p["phase"] - phase)]
        v = mixing @ [*v, (p["depth"] - depth) / 3, math.log2(p["width"] / width) / 2]
        return (v @ v + 1 - math.cos(p["phase"] - phase)) * (1 + p["mode"]) + 0.3 * p["kind"]

    space = {
        "x": Real(0, 1),
        "rate": Real(1e-5, 1, log=True),
        "phase": Real(0, 2 * math.pi, periodic=True),
        "depth": Integer(1, 9),
        "width": Integer(8, 512, log=True),
        "mode": shuffled([0, 1, 2], rng),
        "kind": shuffled([0, 1, 2, 4], rng),
    }
    return Problem(space, f, budget=100)


def switched_functions(rng):
    """Each option is another function with its minimum elsewhere, so little carries over."""
    shapes = {
        "cone": lambda v: 2 * np.linalg.norm(v) + 0.5,
        "bowl": lambda v: 3 * v @ v + 0.3,
        "well": lambda v: 2 - 2 * math.exp(-2 * v @ v),
    }
    centres, count = {name: rng.uniform(-0.6, 0.6, 3) for name in shapes}, rng.integers(1, 6)

    def f(p):
        return shapes[p["shape"]](vector(p, "x") - centres[p["shape"]]) + (p["n"] - count) ** 2 / 20

    space = reals(3, -1, 1) | {"n": Integer(0, 6), "shape": shuffled(list(shapes), rng)}
    return Problem(space, f, budget=80)


def track(seed):
    return instances(
        [branin_variants, ackley_choices, rosenbrock_integers, every_kind, switched_functions], seed
    )
