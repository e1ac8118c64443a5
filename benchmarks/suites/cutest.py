"""Other people's problems in their own units: CUTEst, through S2MPJ (Gratton and Toint)."""

import contextlib
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize

import thalweg
from benchmarks.peers import least_squares
from benchmarks.scoring import BudgetSpent, warm_up
from benchmarks.tables import Rows

PER_PARAMETER, MOST_DIGITS = 50, 6.0
FEASIBLE = 1e-6  # peers come at a constraint from outside
PEERS = {
    "COBYQA": {"final_tr_radius": 1e-10, "maxfev": 10**5},
    "SLSQP": {"ftol": 1e-14, "maxiter": 10**4},
    "L-BFGS-B": {"ftol": 0, "gtol": 1e-12},
}


def costs(listing: Path, seeds: Sequence[int] = (1,), problems: str = "") -> Rows:
    """`listing` is a CSV file with each problem's `name` in S2MPJ, and its `best` known value.

    A score is in digits: how many powers of ten of the start's gap are closed, up to 6, within
    50 evaluations for each parameter and 50 more. "cost" is the geometric mean of thalweg's
    evaluations over the peer's, to reach the lower of their two scores. Peers use differences.
    "ms" is a solver's own CPU time for each evaluation.
    """
    from optiprofiler.problem_libs.s2mpj import s2mpj_load

    warm_up("thalweg")
    runs = []
    for name, best in pd.read_csv(listing)[["name", "best"]].values:
        if re.search(problems, name):
            problem = s2mpj_load(name)
            kind = "constrained" if _constraints(problem, problem.x0).size else "bounds or none"
            ours = [_curve(problem, best, partial(_thalweg, seed=seed)) for seed in seeds]
            for peer in list(PEERS)[: 2 if kind == "constrained" else 3]:
                theirs, their_ms = _curve(problem, best, partial(_scipy, method=peer))
                runs += [
                    (kind, peer, own[-1], theirs[-1], _log_cost(own, theirs), ms, their_ms)
                    for own, ms in ours
                ]
    scores = ["thalweg's digits", "peer's", "cost", "thalweg's ms", "peer's ms"]
    table = pd.DataFrame(runs, columns=["problems", "peer", *scores])
    for (kind, peer), group in table.groupby(["problems", "peer"], sort=False):
        means = group.mean(numeric_only=True).to_dict()
        yield {kind: peer, **means, "cost": np.exp(means["cost"]), "runs": len(group)}


def _constraints(problem, x):
    curved = problem.cub(x) if problem.m_nonlinear_ub else []
    return np.append(curved, problem.aub @ x - problem.bub if problem.m_linear_ub else [])


def _curve(problem, best, solve):
    """The digits after each evaluation, and the ms. A run with the most digits is not continued."""
    start = np.clip(problem.x0, problem.xl, problem.xu)
    budget, gap, curve = PER_PARAMETER * (len(start) + 1), abs(problem.fun(start) - best), [0.0]
    measuring, began = [], time.process_time()

    def measure(x):
        if len(curve) > budget or curve[-1] >= MOST_DIGITS:
            raise BudgetSpent
        before = time.process_time()
        value, excess = float(problem.fun(x)), _constraints(problem, x)
        measuring.append(time.process_time() - before)
        feasible = np.all(np.concatenate([excess, problem.xl - x, x - problem.xu]) <= FEASIBLE)
        left = (value - best) / (gap or max(abs(best), 1)) if feasible and value == value else 1
        curve.append(max(curve[-1], round(-np.log10(np.clip(left, 10**-MOST_DIGITS, 1)), 2)))
        return value, excess

    with contextlib.suppress(BudgetSpent):
        solve(measure, problem, start, budget)
    return np.array(curve), 1e3 * (time.process_time() - began - sum(measuring)) / len(measuring)


def _log_cost(ours, theirs):
    if not (level := min(ours[-1], theirs[-1])):
        return np.nan
    return np.log((ours >= level).argmax() / (theirs >= level).argmax())


def _thalweg(measure, problem, start, budget, seed):
    def f(x):
        value, excess = measure(x)
        return thalweg.Measurement(value, constraints=excess)

    thalweg.minimize(f, start, bounds=np.c_[problem.xl, problem.xu], budget=budget, rng=seed)


def _scipy(measure, problem, start, budget, method):
    known = {}

    def once(x):  # the value and the constraints come from one evaluation
        if (key := x.tobytes()) not in known:
            known[key] = measure(x)
        return known[key]

    limits = optimize.NonlinearConstraint(lambda x: once(x)[1], -np.inf, 0)
    with contextlib.suppress(ValueError, np.linalg.LinAlgError):  # scored on what it had found
        optimize.minimize(
            lambda x: once(x)[0],
            start,
            method=method,
            bounds=optimize.Bounds(problem.xl, problem.xu),
            constraints=[limits] * bool(_constraints(problem, start).size),
            options=PEERS[method],
        )


def residuals(listing: Path, seeds: Sequence[int] = (1,), problems: str = "") -> Rows:
    """`listing` is a CSV file with each problem's `name` in S2MPJ, and its `best` sum of squares.

    Only those without an objective count: their equations are the residuals. Digits and cost are as
    for `cutest`, but up to 7 digits, within 30 evaluations for each parameter and 30 more.
    """
    from optiprofiler.problem_libs.s2mpj import s2mpj_load

    runs = []
    for name, best in pd.read_csv(listing)[["name", "best"]].values:
        if re.search(problems, name) and _equations(problem := s2mpj_load(name), problem.x0).size:
            ours = [_squares(problem, best, least_squares.calibrate, seed) for seed in seeds]
            for peer, solve in (("DFO-LS", least_squares.dfols), ("SciPy", least_squares.scipy)):
                theirs = _squares(problem, best, solve, 1)
                runs += [(peer, own[-1], theirs[-1], _log_cost(own, theirs)) for own in ours]
    table = pd.DataFrame(runs, columns=["peer", "thalweg's digits", "peer's", "cost"])
    for peer, group in table.groupby("peer"):
        means = group.mean(numeric_only=True).to_dict()
        yield {"peer": peer, **means, "cost": np.exp(means["cost"]), "runs": len(group)}


def _equations(problem, x):
    return np.append(problem.ceq(x), problem.aeq @ x - problem.beq if problem.m_linear_eq else [])


@np.errstate(all="ignore")
def _squares(problem, best, solve, seed):
    start, curve = np.clip(problem.x0, problem.xl, problem.xu), [0.0]
    budget, gap = 30 * (len(start) + 1), np.sum(_equations(problem, start) ** 2) - best

    def measure(x):
        if len(curve) > budget or curve[-1] >= 7:
            raise BudgetSpent
        left = np.nan_to_num((np.sum((values := _equations(problem, x)) ** 2) - best) / gap, nan=1)
        curve.append(max(curve[-1], round(-np.log10(np.clip(left, 1e-7, 1)), 2)))
        return values

    with contextlib.suppress(BudgetSpent):
        solve(measure, start, np.c_[problem.xl, problem.xu], budget, False, seed)
    return np.array(curve)
