"""Curve fits, beside SciPy, lmfit and iminuit. None gets a derivative or a sigma."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize

import thalweg
from benchmarks.problems.curves import CURVES, curves
from benchmarks.problems.nist import regressions
from benchmarks.tables import Rows
from benchmarks.timing import race

TIMED = "decay", "peak", "doublet"


def with_thalweg(model, x, y, start):
    fit = thalweg.curve_fit(model, x, y, start)
    return fit.x, fit.std, fit.success


def with_scipy(model, x, y, start, **options):
    try:
        p, cov = optimize.curve_fit(model, x, y, start, **options)
    except RuntimeError:
        return start, np.full(len(start), np.nan), False
    return p, np.sqrt(cov.diagonal()), True


def with_lmfit(model, x, y, start):
    import lmfit

    curve = lmfit.Model(model)
    fit = curve.fit(y, x=x, **dict(zip(curve.param_names, start, strict=True)))
    return np.array([p.value for p in fit.params.values()]), fit.covar, fit.success


def with_minuit(model, x, y, start, sigma):
    from iminuit import Minuit, cost

    fit = Minuit(cost.LeastSquares(x, y, sigma, model), *start).migrad().hesse()
    return np.array(fit.values), np.array(fit.errors), fit.valid


SOLVERS = {
    "thalweg": with_thalweg,
    "SciPy, tolerances 1e-13": partial(with_scipy, ftol=1e-13, xtol=1e-13, maxfev=20_000),
    "SciPy, defaults": with_scipy,
}


def counted(solver, problem):
    """The solver's parameters, errors and success, and its calls of the model."""
    calls = 0

    def model(x, *p):
        nonlocal calls
        calls += 1
        return problem.model(x, *p)

    with warnings.catch_warnings(action="ignore"):
        return *solver(model, problem.x, problem.y, problem.start), calls


def nist(folder: Path = Path("nist")) -> Rows:
    """NIST's 27 regressions from both starts. The --folder holds its .dat files.

    A fit is right within 1e-4 of the certified parameters, and its errors within 1% of theirs.
    """

    def near(found, certified, rtol):
        """Terms may change places, and widths their sign."""
        return np.allclose(np.sort(np.abs(found)), np.sort(np.abs(certified)), rtol, 0)

    problems = list(regressions(folder))
    for name, solver in SOLVERS.items():
        runs = [(counted(solver, problem), problem) for problem in problems]
        right, errors, claimed, calls = np.transpose(
            [(near(p, c.best, 1e-4), near(std, c.std, 0.01), ok, n) for (p, std, ok, n), c in runs]
        )
        yield {
            f"of {len(runs)}": name,
            "right": right.sum(),
            "with errors": (right & errors).sum(),
            "false successes": (claimed > right).sum(),
            "median calls": np.median(calls),
            "all calls": calls.sum(),
        }


def starts(seeds: Sequence[int] = range(1000, 1020), spreads: Sequence[float] = (2, 10)) -> Rows:
    """Sixteen everyday curves, from starts that are off by factors of up to --spreads.

    A fit is right if its sum of squares is within 1e-6 of SciPy's from the true parameters.
    """

    def squares(curve, p):
        with np.errstate(all="ignore"):
            return np.sum((curve.model(curve.x, *p) - curve.y) ** 2)

    for spread in spreads:
        problems = [curve for seed in seeds for curve in curves(seed, spread)]
        tight = SOLVERS["SciPy, tolerances 1e-13"]
        least = [squares(c, counted(tight, c._replace(start=c.truth))[0]) for c in problems]
        for name, solver in SOLVERS.items():
            found, _, claimed, calls = zip(*(counted(solver, c) for c in problems), strict=True)
            right = np.divide(list(map(squares, problems, found)), least) < 1 + 1e-6
            yield {
                f"of {len(problems)}, off by up to ×{spread:g}": name,
                "right": right.sum(),
                "success elsewhere": (claimed > right).sum(),
                "median calls": np.median(calls),
            }


def times(sizes: Sequence[int] = (100, 1_000_000)) -> Rows:
    """Milliseconds for a fit with its errors, from 20% off. Each solver has its defaults."""
    for size in sizes:
        for name in TIMED:
            (model, x, truth), rng = CURVES[name], np.random.default_rng(0)
            y = model(x := np.linspace(x[0], x[-1], size), *truth)
            y += (sigma := 0.02 * np.ptp(y)) * rng.normal(size=size)
            start = truth * (1 + 0.2 * rng.uniform(-1, 1, len(truth)))
            solvers = {
                "thalweg": with_thalweg,
                "SciPy": with_scipy,
                "lmfit": with_lmfit,
                "iminuit": partial(with_minuit, sigma=sigma),
            }
            calls = {who: partial(solve, model, x, y, start) for who, solve in solvers.items()}
            # Many fits in a row, as when one is made for each pixel or each resample.
            repeats = max(2000 // size, 1)
            batches = {who: partial(_repeated, call, repeats) for who, call in calls.items()}
            fits, taken = race(batches, rounds=30, seconds=12)
            best, std, _ = fits["thalweg"]
            assert all(np.allclose(p, best, 0, 0.1 * std) for p, _, _ in fits.values())
            row = {"points": size, "model": f"{name}, {len(truth)} parameters"}
            yield row | {who: 1e3 * time / repeats for who, time in taken.items()}


def _repeated(call, repeats):
    return [call() for _ in range(repeats)][-1]
