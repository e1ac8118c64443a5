"""Where the arena does not look: error bars, and awkward problems."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize

import thalweg
from benchmarks.problems.noisy import (
    EDGES,
    NOISES,
    SHAPES,
    USUAL,
    chance,
    quartic_bowl,
    tilted_shape,
)
from benchmarks.tables import Row, Rows


def error_bars(
    method: str = "auto",
    runs: int = 240,
    first: int = 0,
    dims: Sequence[int] = (1, 2, 3, 6),
    budgets: Sequence[int] = (40, 100, 250),
) -> Rows:
    """Runs on varied shapes, noise, sizes and budgets, with seeds from --first on.

    "held" is how often fun ± 2 fun_err holds the true value at x, or x ± 2 x_err the nearby
    minimum. "ratio" is the median of error over standard error.
    """
    seeds = range(first, first + runs)
    played = pd.DataFrame(_errors(seed, method, dims, budgets) for seed in seeds)
    yield _coverage("all", played)
    for kind in ("shape", "noise", "parameters", "budget", "size"):
        for name, alike in played.groupby(kind):
            yield _coverage(f"{kind} {name}", alike)


def _errors(seed, method, dims, budgets) -> Row:
    rng = np.random.default_rng(seed)
    shape, noise = rng.choice(list(SHAPES)), rng.choice(list(NOISES))
    dim, budget, size = rng.choice(dims), rng.choice(budgets), rng.choice([0.001, 0.02, 0.1, 0.3])
    height, nearby = tilted_shape(shape, dim, rng)
    keywords = {"bounds": [(0, 1)] * dim, "budget": budget, "method": method, "rng": seed}
    r = thalweg.minimize(lambda x: NOISES[noise](height(x), size, rng), **keywords)
    truth = chance(height(r.x)) if "game" in noise else height(r.x)
    x_ratio = np.full(dim, np.nan)
    if r.x_err is not None:
        steps = {"initial_simplex": np.vstack([r.x, r.x + 0.01 * np.eye(dim)]), "xatol": 1e-7}
        if shape == "ripples":
            nearby = optimize.minimize(height, r.x, method="Nelder-Mead", options=steps).x
        x_ratio = abs(r.x - nearby) / r.x_err
    kinds = {"shape": shape, "noise": noise, "parameters": dim, "budget": budget, "size": size}
    ratio = abs(r.fun - truth) / (r.fun_err or 1e-300)
    return kinds | {"fun": ratio, "x": x_ratio, "gap": height(r.x)}


def _coverage(label: str, runs: pd.DataFrame) -> Row:
    x = pd.Series(np.concatenate(list(runs.x))).dropna()
    return {
        "kind": label,
        "runs": len(runs),
        "fun held": (runs.fun <= 2).mean(),
        "fun ratio": runs.fun.median(),
        "x_err given": runs.x.map(lambda ratio: not np.isnan(ratio[0])).mean(),
        "x held": (x <= 2).mean(),
        "x ratio": x.median(),
        "digits": -np.log10(runs.gap + 1e-12).mean(),
    }


def edges(seeds: Sequence[int] = (1, 2, 3), problems: str = "") -> Rows:
    """Every problem is a tilted, slightly quartic bowl. --problems is a pattern for their names.

    A score is −log₁₀ of the true value at the answer, up to 10, at 1, 4 and 16 times the budget.
    """

    def score(case, times, seed):
        height, x = quartic_bowl(case, rng := np.random.default_rng(seed))
        if times:
            keywords = {"bounds": case["bounds"], "budget": times * case["budget"], "rng": seed}
            x = thalweg.minimize(lambda x: case["noise"](height(x), rng), x, **keywords).x
        return -np.log10(max(height(x), 1e-10))

    for name in filter(re.compile(problems).search, EDGES):
        case, columns = USUAL | EDGES[name], {"start": 0, "×1": 1, "×4": 4, "×16": 16}
        scores = {key: np.mean([score(case, k, s) for s in seeds]) for key, k in columns.items()}
        yield {"problem": name, "budget": case["budget"]} | scores
