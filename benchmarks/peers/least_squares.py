"""Solvers that take a vector of residuals: (residuals, start, bounds, budget, noisy, seed) → x."""

import contextlib
import warnings

import numpy as np
from scipy import optimize

import thalweg
from benchmarks.scoring import BudgetSpent


def calibrate(residuals, start, bounds, budget, noisy, seed):
    """It is not told whether there is noise."""
    return thalweg.calibrate(residuals, 0, start, sigma=1, bounds=bounds, budget=budget, rng=seed).x


def on_the_sum(residuals, start, bounds, budget, noisy, seed):
    def misfit(x):
        return np.sum(residuals(x) ** 2)

    return thalweg.minimize(misfit, start, bounds=bounds, budget=budget, rng=seed).x


def dfols(residuals, start, bounds, budget, noisy, seed, samples=1):
    import dfols

    np.random.seed(seed)  # noqa: NPY002, as it has no other
    unit, (low, high) = _scaled(start, bounds, noisy)
    found = dfols.solve(
        lambda z: residuals(z * unit),
        start / unit,
        bounds=(low.clip(-1e20), high.clip(max=1e20)) if np.isfinite(bounds).any() else None,
        rhobeg=min(0.1, 0.49 * (high - low).min()),
        rhoend=1e-8 if noisy else 1e-12,
        maxfun=budget,
        objfun_has_noise=noisy,
        nsamples=lambda *_: samples,
        do_logging=False,
    )
    return start if found.x is None else found.x * unit


def tranquilo(residuals, start, bounds, budget, noisy, seed):
    """It may finish the iteration in which its budget ends."""
    from tranquilo.tranquilo import _tranquilo

    unit, (low, high) = _scaled(start, bounds, noisy)
    with warnings.catch_warnings(action="ignore"):
        found = _tranquilo(
            functype="least_squares",
            fun=lambda z: residuals(z * unit),
            x=start / unit,
            lower_bounds=low,
            upper_bounds=high,
            noisy=noisy,
            disable_convergence=True,
            stopping_max_criterion_evaluations=budget,
            seed=seed,
        )
    return found["solution_x"] * unit


def scipy(residuals, start, bounds, budget, noisy, seed):
    """With differences, until `residuals` ends it."""
    tolerances = dict.fromkeys(["ftol", "xtol", "gtol"], 1e-15)
    with contextlib.suppress(BudgetSpent, ValueError):
        return optimize.least_squares(
            residuals, start, bounds=bounds.T, x_scale="jac", **tolerances
        ).x


def _scaled(start, bounds, noisy):
    """The peers search in units of the start. Under noise those of a box serve them better."""
    unit, widths = np.where(start != 0, abs(start), 1.0), np.ptp(bounds, axis=1)
    unit = widths if noisy and np.isfinite(widths).all() else unit
    return unit, bounds.T / unit
