"""The goal that the user's keywords stand for."""

from typing import Any

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import Goal
from thalweg.base.multiobjective.goals import Goals
from thalweg.running.ledger import ALWAYS_KEPT_PARAMETERS
from thalweg.running.settings import Settings
from thalweg.space.declaration import declare
from thalweg.space.space import Space


def goal_of(settings: Settings) -> Goal:
    if settings.observed is not None:
        return _misfit(settings)
    if stray := [name for name in ("sigma", "prior", "loss") if name in settings.given()]:
        raise ValueError(f"{stray[0]} needs observed=, as in thalweg.calibrate")
    if settings.goals is not None:
        return _several(settings)
    return Goal(bool(settings.maximize))


def _misfit(s: Settings) -> Misfit:
    if s.maximize or s.goals is not None:
        raise ValueError("a calibration minimises the misfit, so it takes no goals or maximize")
    table = declare(s.x0, s.bounds, s.space)
    if (count := len(table.low)) > ALWAYS_KEPT_PARAMETERS:
        raise ValueError(
            f"calibrate takes at most {ALWAYS_KEPT_PARAMETERS} parameters, not {count}"
        )
    names = table.names or [f"x[{i}]" for i in range(count)]
    misfit = Misfit.read(s.observed, s.sigma, s.noise, s.prior, s.loss, names)
    for i in set(table.options) & set(misfit.prior.indices if misfit.prior else ()):
        raise ValueError(f"{table.label(i)}: a Choice cannot have a Gaussian prior")
    return misfit


def stated_noise(goal: Goal, noise: Any) -> Any:
    """That of the loss, where the keyword gives it."""
    if isinstance(goal, Misfit):  # each trial has its own, from that of the outputs
        return 0.0 if noise is not None and goal.noise is None else None
    return goal.noises[goal.lead] if isinstance(goal, Goals) else noise


def _several(settings: Settings) -> Goals:
    goals = Goals.read(settings.goals, settings.noise)
    if settings.maximize:
        raise ValueError('maximize does not go with goals, each of which says "min" or "max"')
    if settings.target is not None and not goals.scalar:
        raise ValueError(
            'target needs one measured goal that is "min" or "max", under limits without noise;'
            " to stop at values that are good enough, make every goal a limit or a Match"
        )
    if settings.tolerance is not None and not (goals.scalar or goals.attainable):
        raise ValueError(
            "tolerance needs one measured goal to optimise, or only goals to Match: a front can"
            " always be filled in further, so set a budget"
        )
    return goals


def check_goal(goal: Goal, space: Space) -> None:
    """Before any evaluation is spent."""
    if isinstance(goal, Goals):
        for j, name in enumerate(goal.names):
            if space.candidates and name in space.candidates.columns and j not in goal.formulas:
                raise ValueError(
                    f"candidates has a column {name!r}, which is a goal. Drop it, and give any"
                    " results with Optimizer.add; if it is known already, give the goal a formula"
                )
        if (count := len(space.start)) > ALWAYS_KEPT_PARAMETERS:
            raise ValueError(f"goals take at most {ALWAYS_KEPT_PARAMETERS} parameters, not {count}")
        goal.computed(
            space.present(space.domain.pool.rows[0] if space.domain.pool else space.start)
        )


@np.errstate(over="ignore")  # an ascent may stray far along a log scale, and is clipped then
def computed(goal: Goal, space: Space, U: np.ndarray) -> np.ndarray:
    """The signed values of the goals' formulas at search points, (n, k)."""
    assert isinstance(goal, Goals)
    return goal.signs * np.array([goal.computed(space.present(row)) for row in space.decode(U)])
