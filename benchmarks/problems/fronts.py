"""Problems with several goals, all minimised: test functions and designs, and measured tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import moocore
import numpy as np
import pandas as pd

from benchmarks.problems.problem import reals
from thalweg import Choice, Integer

NOISE = 0.03  # of the front's extent
# For each table, the sign that makes each goal a loss, and the columns that follow from others.
TABLES = {
    "arylation": ({"yield": -1, "cost": 1}, []),
    "coupling": ({"conversion": -1, "selectivity": -1}, ["ligand_equivalent"]),
    "translation-so-en": ({"bleu": -1, "decode_time": 1}, []),
    "translation-sw-en": ({"bleu": -1, "decode_time": 1}, []),
}


class FrontProblem:
    name: str
    space: dict
    front: np.ndarray
    noisy = False

    def share(self, losses) -> float:
        """Of the true front's hypervolume, from a tenth of its extent beyond its worst values."""
        low, extent = self.front.min(0), np.ptp(self.front, axis=0)
        volume = moocore.Hypervolume(ref=np.full(len(low), 1.1))
        losses = np.array(losses)
        found = (losses[~np.isnan(losses).any(1)] - low) / extent
        return volume(found) / volume((self.front - low) / extent)


@dataclass
class Function(FrontProblem):
    """`values` takes points of the unit cube, (n, d)."""

    name: str
    dim: int
    values: Callable[[np.ndarray], np.ndarray]
    noisy: bool = False

    @property
    def space(self):
        return reals(self.dim, 0, 1)

    def truth(self, x):
        return self.values(np.array([[x[name] for name in self.space]]))[0]

    @cached_property
    def front(self):
        """Of all that a long run of pymoo's NSGA-II has tried."""
        from pymoo.algorithms.moo.nsga2 import NSGA2
        from pymoo.core.problem import Problem
        from pymoo.optimize import minimize

        tried, values = [], self.values

        class Recorded(Problem):
            def _evaluate(self, U, out):
                out["F"] = values(U)
                tried.append(out["F"])

        count = values(np.full((1, self.dim), 0.5)).shape[1]
        problem = Recorded(n_var=self.dim, n_obj=count, xl=0, xu=1)
        minimize(problem, NSGA2(100), ("n_gen", 150), seed=0)
        return moocore.filter_dominated(np.vstack(tried))


class Table(FrontProblem):
    """Text is a choice, and a number one of the table's levels. A missing row gives NaN."""

    def __init__(self, folder: Path, name: str) -> None:
        signs, implied = TABLES[name]
        table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False).drop(columns=implied)
        self.name, self.space = name, {}
        for factor in table.columns.drop(list(signs)):
            levels, numeric = np.unique(table[factor]), table[factor].dtype.kind in "if"
            self.space[factor] = Integer(0, len(levels) - 1) if numeric else Choice(list(levels))
            table[factor] = levels.searchsorted(table[factor]) if numeric else table[factor]
        losses = table.groupby(list(self.space))[list(signs)].mean() * pd.Series(signs)
        self.rows = dict(zip(losses.index, losses.to_numpy(), strict=True))
        self.front, self.worst = moocore.filter_dominated(losses.to_numpy()), losses.max().tolist()

    def truth(self, x):
        return self.rows.get(tuple(x[factor] for factor in self.space), np.full(2, np.nan))


def from_pymoo(name, **options):
    from pymoo.problems import get_problem

    f = get_problem(name, **options)
    return f.n_var, lambda U: f.evaluate(f.xl + (f.xu - f.xl) * U, return_values_of=["F"])


def from_botorch(name):
    import torch
    from botorch.test_functions import multi_objective

    f = getattr(multi_objective, name)()
    low, high = f.bounds.double().numpy()
    return f.dim, lambda U: f.evaluate_true(
        torch.tensor((low + (high - low) * U).clip(low, high))
    ).numpy()


def functions():
    yield Function("branin-currin", *from_botorch("BraninCurrin"))
    yield Function("vehicle-safety", *from_botorch("VehicleSafety"))
    yield Function("car-side-impact", *from_botorch("CarSideImpact"))
    yield Function("zdt3", *from_pymoo("zdt3", n_var=5))
    yield Function("dtlz2", *from_pymoo("dtlz2", n_var=6, n_obj=2))
    yield Function("kursawe", *from_pymoo("kursawe"))
    yield Function("wfg4", *from_pymoo("wfg4", n_var=6, n_obj=2, k=4))
    yield Function("branin-currin-noisy", *from_botorch("BraninCurrin"), noisy=True)
    yield Function("dtlz2-noisy", *from_pymoo("dtlz2", n_var=5, n_obj=3), noisy=True)
