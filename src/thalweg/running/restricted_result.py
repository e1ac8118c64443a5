"""The answer for given conditions, such as today's humidity. Only the models can give it."""

from dataclasses import replace

import numpy as np

from thalweg.base.multiobjective.front import Front, Tradeoff
from thalweg.base.result import Result, Status
from thalweg.methods.protocol import Estimate
from thalweg.running.goal_result import GoalsResult, presented
from thalweg.running.run import Run
from thalweg.running.summary import summary
from thalweg.space.restrictions import Restrictions

MOST_TRADEOFFS = 15  # of a front that is only predicted, and so as dense as one likes
UNTRIED = "x has not been tried: it is the models' choice for the given conditions."
TRIED = "x is the best for the given conditions."


def result_within(run: Run, restrictions: Restrictions) -> Result:
    if run.paired or not run.ledger.successes:
        raise ValueError("an answer for given conditions needs a model, and no trial has a value")
    space, answer = run.space, run.driver.analysis.answer()
    U, mean, err, count = answer.within(restrictions)
    samples, lead = answer.data.samples, answer.goals.lead

    def trial_at(u: np.ndarray) -> int | None:
        return next(iter(samples.ids[samples.at(u)].tolist()), None)

    def x_at(u: np.ndarray) -> object:
        if (trial := trial_at(u)) is not None:
            return run.ledger.trials[trial].x
        return space.present(restrictions.exact(space, space.decode(u[None]))[0])

    estimate = Estimate(
        point=U[0],
        value=mean[0, lead],
        value_err=err[0, lead],
        noise=answer.data.columns[lead].noise.size,
        steps=0,
        feasible=bool(count),
        notes=(UNTRIED if trial_at(U[0]) is None else TRIED,),
    )
    result = summary(run, estimate)
    if result.status is Status.TARGET_REACHED:  # under whichever conditions
        result = summary(run, estimate, Status.STALLED)
    result = replace(result, x=x_at(U[0]))
    if not isinstance(result, GoalsResult):
        return result
    rows = np.argsort(answer.goals.losses(mean[: min(count, MOST_TRADEOFFS)])[:, :1].sum(1))
    points = [
        Tradeoff(x_at(U[i]), *presented(result.goals, mean[i], err[i]), trial_at(U[i]))
        for i in rows.tolist()
    ]
    front = Front(result.goals, points, result.front._reference)
    return replace(result, front=front, _restrictions=restrictions)
