"""Second-order SPSA where the gradient can be measured, with noise, and values are not needed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.base.result import Result, Status
from thalweg.maths import draws
from thalweg.maths.hessian import from_product
from thalweg.maths.perturbation import Schedule, tail_average
from thalweg.maths.step import newton_step
from thalweg.methods.box import WIDEST
from thalweg.methods.spsa.details import SPSADetails, one_if_equal
from thalweg.methods.spsa.second_order import MAX_PARAMETERS, project
from thalweg.space.declaration import numbers
from thalweg.space.space import Space

SCHEDULE = Schedule(A=5.0, alpha=0.602, gamma=0.101)  # Newton's steps need little delay
WIDTH = WIDEST / 2  # gradients need less room than values do to show the curvature
AVERAGE_POWER = 1.0  # Newton's method forgets its start quickly, so most iterates are worth keeping


def minimize_from_gradients(
    jac: Callable[[np.ndarray], Any],
    x0: Any,
    *,
    budget: int,
    bounds: Any = None,
    scale: Any = None,
    rng: int | np.random.Generator | None = None,
) -> Result:
    """Find a minimum from noisy gradients alone, three for each damped Newton step.

    One is measured at x, and the difference of two at x ± cΔ refines the Hessian.

    Parameters
    ----------
    jac
        ``jac(x)`` returns an unbiased estimate of the gradient, (d,).
    budget
        The most calls of `jac`.
    x0, bounds, scale, rng
        As for `minimize`, with real parameters only.

    Returns
    -------
    Result
        `x` is a mean of the later iterates, `fun` is NaN, and ``details.hessian`` is the estimate.
    """
    space, generator = Space(x0, bounds, scale=scale), np.random.default_rng(rng)
    domain, transform = space.domain, space.domain.transform
    if domain.discrete.any() or not 0 < domain.dim <= MAX_PARAMETERS:
        raise ValueError(f"gradients need from 1 to {MAX_PARAMETERS} free parameters, all real")
    if not budget >= 3:
        raise ValueError(f"budget must be at least 3, for one step, not {budget!r}")

    def gradient(u: np.ndarray) -> np.ndarray:
        x = space.present(space.decode(u[None, :])[0])
        slopes = numbers(jac(x), "the gradient")
        if slopes.shape != space.free.shape or not np.isfinite(slopes).all():
            raise ValueError(f"jac must return {len(x)} finite numbers, but at {x} gave {slopes}")
        return slopes[space.free] * transform.slope(u)

    point = average = np.zeros(domain.dim)
    hessian, misfit, steps = np.zeros((domain.dim,) * 2), 0.0, int(budget) // 3
    for n in range(1, steps + 1):
        offset = WIDTH * SCHEDULE.width(n) * draws.signs(generator, (domain.dim,), point)
        centre = point.clip(domain.lower + abs(offset), domain.upper - abs(offset))
        residual = (gradient(centre + offset) - gradient(centre - offset)) / 2 - hessian @ offset
        rate = min(1.5 * domain.dim / n, 1.0)
        hessian = from_product(hessian, offset, residual, rate)
        misfit += max(1 / n, 0.5 / domain.dim) * (residual @ residual / (offset @ offset) - misfit)
        damping = math.sqrt(rate * misfit)  # about the largest eigenvalue of the Hessian's error
        radius = FIRST_STEP * math.sqrt(domain.dim) + math.sqrt(point @ point)
        step = newton_step(gradient(point), hessian, damping=damping, radius=radius).step
        target = point + SCHEDULE.step(n) / SCHEDULE.step(1) * step
        point = project(target, hessian, damping, np.eye(domain.dim), domain)
        average = tail_average(average, point, n, AVERAGE_POWER)
    unit = transform.unit
    gains = 1 / SCHEDULE.step(1), one_if_equal(WIDTH * unit), *SCHEDULE
    return Result(
        x=space.present(space.decode(average[None, :])[0]),
        fun=math.nan,
        fun_err=math.nan,
        status=Status.BUDGET_SPENT,
        message="The budget is spent. Gradients give no value, so fun is unknown.",
        method="2spsa (from gradients)",
        nfev=3 * steps,
        nit=steps,
        details=SPSADetails(*gains, 1, transform.to_user(point), hessian / np.outer(unit, unit)),
    )
