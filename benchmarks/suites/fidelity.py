"""What cheap approximations save. Costs are in trials at the last level."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import thalweg
from benchmarks.peers import optuna as peer
from benchmarks.problems import yahpo
from benchmarks.problems.fidelity import PAIRS, bent_front, heated_rod
from benchmarks.tables import Rows
from thalweg import Fidelity, Real
from thalweg.base.multiobjective.goals import hypervolume

SHARES, FITS, SHOWN = (1 / 27, 1 / 9, 1 / 3, 1.0), 40, (10, 40 / 3, 20, 40)
TWO, ONE = Fidelity([True, False], cost=[0.1, 1]), Fidelity([False], cost=[1])
PER_PARAMETER, PRECISION = 15, 1e-3
SIGMA = 0.02


class _Spent(BaseException):
    """Ends an Optuna study."""


def subsets(
    data: Path,
    seeds: Sequence[int] = (1, 2),
    solvers: Sequence[str] = ("thalweg", "last_level", "tpe", "tpe_asha", "tpe_hyperband"),
) -> Rows:
    """`data` is a folder with YAHPO Gym's surrogate: see benchmarks/problems/yahpo.py.

    A fit costs its share of the data. The score is that of the best fit on all of it, in digits:
    3 where one random setting in 1,000 is as good.
    """
    tasks = [yahpo.Booster(data, task) for task in yahpo.TASKS]
    for solver in solvers:
        scores = []
        for task in tasks:
            for seed in seeds:
                shares, errors = np.array(_fits(solver, task, seed)).T
                counts = (shares == 1) & (shares.cumsum() <= np.c_[np.add(SHOWN, 1e-9)])
                scores.append(task.digits(np.where(counts, errors, np.inf).min(1)))
        shown = zip(SHOWN, np.mean(scores, 0), strict=True)
        error = np.std(scores, 0).max() / len(scores) ** 0.5
        yield {"solver": solver, **{f"{at:.3g}": mean for at, mean in shown}, "± at most": error}


def _fits(solver: str, task: yahpo.Booster, seed: int) -> list[tuple[float, float]]:
    if not solver.startswith("tpe"):
        shares = SHARES if solver == "thalweg" else SHARES[-1:]
        space = yahpo.BOOSTER | {"share": Fidelity(shares, cost=shares)}
        r = thalweg.minimize(lambda x: task(x, x["share"]), space=space, max_cost=FITS, rng=seed)
        return [(trial.x["share"], trial.value) for trial in r.history]
    import optuna

    fits = []
    pruner = {
        "tpe_asha": optuna.pruners.SuccessiveHalvingPruner(1, 3),
        "tpe_hyperband": optuna.pruners.HyperbandPruner(1, 27, 3),
    }.get(solver)

    def objective(trial):
        x = peer.Suggested(trial, yahpo.BOOSTER)
        for share in SHARES if pruner else SHARES[-1:]:
            if sum(cost for cost, _ in fits) + share > FITS + 1e-9:
                raise _Spent
            fits.append((share, task(x, share)))
            trial.report(fits[-1][1], round(27 * share))
            if share < 1 and trial.should_prune():
                raise optuna.TrialPruned
        return fits[-1][1]

    sampler = peer.sampler("optuna_tpe", seed, multivariate=True, group=True)
    with suppress(_Spent):
        peer.study(sampler, pruner=pruner, study_name=str(seed)).optimize(objective)
    return fits


def _run(solve, f, dim: int, fidelity: Fidelity, max_cost: float, seed: int, **keywords):
    """The result, and for each trial at the last level, the cost so far and that trial."""
    space = {f"u{i}": Real(0, 1) for i in range(dim)} | {"level": fidelity}
    r = solve(
        lambda x: f(np.array([x[f"u{i}"] for i in range(dim)]), x["level"]),
        space=space,
        max_cost=max_cost,
        rng=seed,
        **keywords,
    )
    levels = np.array([fidelity.levels.index(trial.x["level"]) for trial in r.history])
    last = np.flatnonzero(levels == len(fidelity.levels) - 1)
    return r, np.take(fidelity.cost, levels).cumsum()[last], [r.history[i] for i in last]


def _cost_to(goal: float, run, most: float) -> float:
    _, costs, trials = run
    return next((c for c, t in zip(costs, trials, strict=True) if t.value <= goal), most)


def _mean(costs: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(costs))))


def functions(seeds: Sequence[int] = range(1, 11)) -> Rows:
    """The cost of coming within a thousandth of the function's usual height above its minimum.

    A geometric mean, in which a miss counts as the whole budget of 15 (d + 1). The coarse level
    costs a tenth. It is biased, or pure noise, or the function turned about the middle.
    """
    rows = []
    for name, (f, dim, least) in PAIRS.items():
        usual = np.median([f(u, False) for u in np.random.default_rng(0).random((200, dim))])
        goal, most = least + PRECISION * (usual - least), PER_PARAMETER * (dim + 1)

        def noise(u, coarse, f=f, draw=np.random.default_rng(0).normal):  # noqa: B008
            return draw() if coarse else f(u, False)

        def turned(u, coarse, f=f):
            return f(1 - u if coarse else u, False)

        kinds = {"last level": f, "both": f, "noise": noise, "another minimum": turned}
        row = {}
        for kind, g in kinds.items():
            run = partial(
                _run, thalweg.minimize, g, dim, ONE if kind == "last level" else TWO, most
            )
            row[kind] = _mean([_cost_to(goal, run(s), most) for s in seeds])
        rows.append(row)
        yield {"function": name, **row}
    ratios = {kind: _mean([row[kind] / row["last level"] for row in rows]) for kind in rows[0]}
    yield {"function": "ratio", **ratios}


def mesh(seeds: Sequence[int] = range(1, 11), max_cost: float = 50) -> Rows:
    """Six parameters of a heated rod, from 12 sensors. A run costs as the square of its cells.

    The cost of coming within 1 and 0.1 of the least χ², as a geometric mean.
    """
    for cells in ([64], [16, 64], [8, 16, 32, 64]):
        fidelity, costs = Fidelity(cells, cost=[(n / 64) ** 2 for n in cells]), []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            truth = rng.uniform(0.15, 0.85, 6)
            observed = heated_rod(truth, 64) + SIGMA * rng.normal(size=12)
            residuals = partial(lambda u, y: (heated_rod(u, 64) - y) / SIGMA, y=observed)
            least = 2 * least_squares(residuals, truth, bounds=(0, 1)).cost
            keywords = {"observed": observed, "sigma": SIGMA}
            run = _run(thalweg.calibrate, heated_rod, 6, fidelity, max_cost, seed, **keywords)
            costs.append([_cost_to(least + gap, run, max_cost) for gap in (1, 0.1)])
        near, nearer = map(_mean, np.transpose(costs))
        yield {"cells": ", ".join(map(str, cells)), "within 1": near, "within 0.1": nearer}


def front(seeds: Sequence[int] = range(1, 6), dim: int = 8, max_cost: float = 40) -> Rows:
    """Two goals: the share of the true front's hypervolume that the last level's trials have."""
    reference = np.array([1.1, 1.1])
    whole = reference.prod() - 1 / 3
    for name, fidelity in (("last level", ONE), ("both", TWO)):
        shown, found = (max_cost / 2, max_cost), []
        for seed in seeds:
            goals = ["min", "min"]
            _, costs, trials = _run(
                thalweg.optimize, bent_front, dim, fidelity, max_cost, seed, goals=goals
            )
            values = np.array([trial.values for trial in trials])
            found.append([hypervolume(values[costs <= at + 1e-9], reference) for at in shown])
        shares = np.mean(found, 0) / whole
        yield {"levels": name, **{f"{at:g}": s for at, s in zip(shown, shares, strict=True)}}
