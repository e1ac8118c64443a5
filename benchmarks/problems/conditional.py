"""Problems in which one parameter decides which others are read."""

import math

import numpy as np

from benchmarks.problems.problem import Problem, instances
from thalweg import AtLeast, Choice, Integer, Real


def model_families(rng):
    """Three families with two parameters each, and a rate that they share."""
    floors, centres = rng.permutation([0, 0.3, 1]), rng.uniform(0.15, 0.85, (3, 3))
    space = {"family": Choice([0, 1, 2]), "rate": Real(1e-4, 1, log=True)}
    space |= {f"{name}{k}": Real(0, 1, when={"family": k}) for k in range(3) for name in "ab"}

    def f(x):
        k = x["family"]
        own = [1 + math.log10(x["rate"]) / 4, x[f"a{k}"], x[f"b{k}"]]
        return floors[k] + [8, 4, 2] @ (own - centres[k]) ** 2

    return Problem(space, f, conditional=True)


def layers(rng):
    """One to four layers, each with a width."""
    depth, widths = rng.integers(2, 5), rng.uniform(3, 8, 4)
    space = {"depth": Integer(1, 4), "rate": Real(1e-4, 1, log=True)}
    space |= {f"width{k}": Real(4, 512, log=True, when={"depth": AtLeast(k + 1)}) for k in range(4)}

    def f(x):
        misfits = [(math.log2(x[f"width{k}"]) - widths[k]) ** 2 for k in range(x["depth"])]
        return (
            0.3 * abs(x["depth"] - depth)
            + np.mean(misfits) / 4
            + math.log10(x["rate"] / 0.003) ** 2
        )

    return Problem(space, f, conditional=True)


def steep_family(rng):
    """The family that is best when tuned is by far the worst at random."""
    floors, steepness = np.array([[0, 0.3, 0.5], [20, 0.3, 0.3]])[:, rng.permutation(3)]
    centres, space = rng.uniform(0.1, 0.9, (3, 4)), {"family": Choice([0, 1, 2]), "s": Real(0, 1)}
    space |= {f"{name}{k}": Real(0, 1, when={"family": k}) for k in range(3) for name in "abc"}

    def f(x):
        own = [x["s"], *(x[f"{name}{x['family']}"] for name in "abc")]
        return floors[k := x["family"]] + steepness[k] * np.sum((own - centres[k]) ** 2)

    return Problem(space, f, conditional=True)


def track(seed):
    return instances([model_families, layers], seed)
