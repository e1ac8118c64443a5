"""The result of a run with goals."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.multiobjective.front import Front, Tradeoff
from thalweg.base.multiobjective.goals import Goals, hypervolume
from thalweg.base.multiobjective.kinds import as_plain, read_kind
from thalweg.base.result import Result, with_error
from thalweg.methods.multiobjective.answer import Answer
from thalweg.methods.protocol import Estimate
from thalweg.space.restrictions import Restrictions
from thalweg.space.space import Space


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GoalsResult(Result):
    """A `Result` whose `x` is the best balance of the goals.

    With one goal to optimise, `fun`, `fun_err` and `noise` are that goal's. With several they
    have a number for each goal, like `values`.

    Attributes
    ----------
    values, errors
        Each goal's expected value at `x`, and its standard error: in a dict, or for a list of goals
        in an array.
    front
        The best trade-offs. It is empty if no trial meets the limits.
    goals
        Their `names` and `kinds`.
    """

    values: Any
    errors: Any
    front: Front
    goals: Goals
    _answer: Answer
    _space: Space
    _restrictions: Restrictions | None = None

    def predict(self, xs: Any, goal: str | int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The expected values at `xs` and their errors: both (n, k), or for one `goal` (n,)."""
        return predicted(self._answer, self.goals, self._space, self._space.read_many(xs), goal)

    def best(self, goals: Mapping[str | int, Any], *, tried: bool = False) -> Tradeoff:
        """The best setting for another wish, from the models and without new trials.

        Parameters
        ----------
        goals
            Some of the run's goals, by name or position, with what is now wanted of each:
            ``{"yield": "max", "cost": AtMost(40)}``. The run's other limits still hold, and so do
            the `fixed` and `exclude` of this result.
        tried
            Choose only among the settings that have been tried.

        Raises
        ------
        ValueError
            If no setting is expected to meet the limits.
        """
        answer, own = self._answer, self._answer.goals
        if not isinstance(goals, Mapping) or not goals:
            raise TypeError(f'best takes a dict such as {{"yield": "max"}}, not {goals!r}')
        kinds: dict[int, Any] = dict(own.limits)
        kinds |= {self.goals.index(name): read_kind(name, kind) for name, kind in goals.items()}
        if any(kind.formula not in (None, own.kinds[j].formula) for j, kind in kinds.items()):
            raise ValueError("best takes no new formula: give it to the run's goals")
        if not answer.eligible.any():
            raise ValueError("there is nothing to choose from: no trial has a value yet")
        if never := [own.names[j] for j in kinds if not len(answer.data.columns[j].samples)]:
            raise ValueError(f"{never[0]!r} has never been measured")
        wish = Goals.read({own.names[j]: as_plain(kind) for j, kind in kinds.items()})
        point, feasible = answer.best(wish, list(kinds), tried, self._restrictions)
        if not feasible:
            nearest = own.signs[list(kinds)] * answer.predictor.at(point, list(kinds))[0]
            said = (f"{wish.names[i]} = {nearest[i]:.4g}" for i in wish.limits)
            raise ValueError(
                f"no setting is expected to meet the limits; the nearest has {', '.join(said)}"
            )
        everything = range(len(self.goals.names))
        here = answer.data.samples.ids[answer.data.samples.at(point)].tolist()
        rows = self._space.decode(point[None])
        rows = self._restrictions.exact(self._space, rows) if self._restrictions else rows
        row = self.history[here[0]].row if here else rows[0]
        numbers = presented(self.goals, *answer.predictor.at(point, everything))
        return Tradeoff(self._space.present(row), *numbers, here[0] if here else None)

    def hypervolumes(self, steps: int | None = None) -> np.ndarray:
        """That of the front after each trial of the `history`, by today's expected values.

        With many goals and trials that is slow. `steps` updates it only at so many even steps, and
        as many more that favour the start.
        """
        answer, volumes = self._answer, np.zeros(len(self.history))
        ids = np.flatnonzero(answer.data.trials.seen.complete)
        rows, losses = answer.data.rows_of(ids), answer.losses
        counts, front = np.isin(rows, answer.feasible), losses[:0]
        last, grown = max(int(counts.sum()), 1), False
        due = {round(n) for f in (np.linspace, np.geomspace) for n in f(last, 1, steps or last)}
        trials = zip(ids[counts].tolist(), losses[rows[counts]], strict=True)
        for count, (trial, loss) in enumerate(trials, 1):
            if not (front <= loss).all(1).any():
                front, grown = np.vstack([front[~(loss <= front).all(1)], loss]), True
            if grown and count in due:
                volumes[trial], grown = hypervolume(front, answer.reference), False
        return np.maximum.accumulate(volumes)

    def of(self, goal: str | int) -> Result:
        """As a plain result, whose `fun`, `fun_err` and `noise` are this goal's."""
        j, numbers = self.goals.index(goal), (self.values, self.errors)
        fun, fun_err = (float(n[self.goals.names[j] if self.goals.named else j]) for n in numbers)
        own = j == self.goals.lead and np.isscalar(self.noise)
        noise = self.noise if own else self._answer.data.columns[j].noise.size
        return _as(Result, self, fun=fun, fun_err=fun_err, noise=noise)

    def table(self) -> list[tuple[str, str]]:
        rows = []
        for name, kind in zip(self.goals.names, self.goals.kinds, strict=True):
            one = self.of(name)
            noise = f"; noise {one.noise:.2g}" * (one.noise > 0)
            rows.append((name, f"{with_error(one.fun, one.fun_err)}  ({kind}{noise})"))
        return rows + replace(self.of(0), noise=0.0).table()[1:]


def with_goals(
    result: Result, estimate: Estimate, answer: Answer, goals: Goals, space: Space, scalar: bool
) -> GoalsResult:
    """`scalar` says that a search for one loss made the `estimate`, which then is the front."""
    count = len(goals.names)
    mean, err = np.full((2, count), np.nan)
    mean[goals.lead], err[goals.lead] = estimate.value, result.fun_err
    others = [j for j in range(count) if j != goals.lead]
    if len(answer.data.samples) and (answer.data.allowed.any() or not np.isnan(estimate.value)):
        mean[others], err[others] = answer.predictor.at(to_numpy(estimate.point), others)
    values, errors = presented(goals, mean, err)
    if scalar:
        found = estimate.feasible and not np.isnan(estimate.value)
        points = [Tradeoff(result.x, values, errors, estimate.trial)] * bool(found)
    else:
        (means, errs), ids = answer.predictor.at_samples, answer.data.samples.ids.tolist()
        points = [
            Tradeoff(result.history[ids[row]].x, *presented(goals, means[row], errs[row]), ids[row])
            for row in answer.front.tolist()
        ]
    if len(goals.optimised) != 1:
        noise = goals.present(
            np.array([column.noise.size for column in answer.data.columns[:count]])
        )
        result = replace(result, fun=values, fun_err=errors, noise=noise)
    front = Front(goals, points, partial(getattr, answer, "reference"))
    extras = {"values": values, "errors": errors, "front": front, "goals": goals}
    return _as(GoalsResult, result, **extras, _answer=answer, _space=space)


def predicted(
    answer: Answer, goals: Goals, space: Space, rows: np.ndarray, goal: str | int | None
) -> tuple[np.ndarray, np.ndarray]:
    columns = list(range(len(goals.names))) if goal is None else [goals.index(goal)]
    if not len(answer.data.samples):
        raise ValueError("there is nothing to predict from: no trial has a value yet")
    mean, err = answer.predictor.predict(space.encode(rows), columns, space.context(rows))
    mean *= goals.signs[columns]
    return (mean, err) if goal is None else (mean[:, 0], err[:, 0])


def presented(goals: Goals, signed: np.ndarray, err: np.ndarray) -> tuple[Any, Any]:
    count = len(goals.names)
    return goals.present(goals.signs * signed[:count]), goals.present(err[:count])


def _as(kind: Any, result: Result, **changes: Any) -> Any:
    return kind(**{field.name: getattr(result, field.name) for field in fields(Result)} | changes)
