"""What the trials say of the goals, whichever search made them: the front, and its balance."""

import math
from functools import cached_property

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.linalg import one_thread
from thalweg.base.multiobjective.goals import Goals, undominated
from thalweg.methods.plates.menu import allowed, children, distinct, drawn, every_point, unseen
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.constraints import OutcomeConstraint, total_excess
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.goal_models import eligible, fit_setbacks
from thalweg.surrogate.goal_prediction import GoalPredictor
from thalweg.surrogate.noise import UNREPEATED
from thalweg.surrogate.warps import typical

MARGIN = 1.5  # standard errors by which a limit must be met, if any point does so
CAUTION = 1.0  # standard errors by which a value that is only predicted counts as worse
PRECISION = 1e-6  # of an outcome's usual distance from its target: a match, without a tolerance
ALIKE = 0.1  # of a goal's range; with none, nearly every run could be a trade-off, and is kept
GENERATIONS, BROOD, PARENTS = 25, 200, 8  # of a search on the models
UNSURE = "x is expected to meet the limits, but noise leaves that in doubt."
FROZEN = (
    "{!r} repeats exactly, yet jumps by about {:.2g} between points that are almost the same, as"
    " with a frozen seed. The front may be made of lucky dents: let the seed vary."
)


class GoalSearch(Search):
    """A search whose answer is read from the trials."""

    keeps_model = handles_constraints = handles_goals = True

    def __init__(self, task: Task, goals: Goals) -> None:
        self.task, self.goals = task, goals

    def data(self) -> GoalData:
        return GoalData(self.task.domain, self.goals, self.task.observations(), self.task.campaign)

    def observe(self, trial: int, value: float, err: float | None) -> None:
        """The results are read from the task, with those obtained elsewhere."""

    def estimate(self) -> Estimate:
        return Answer(self.task, self.goals).estimate(self.state.steps)

    @property
    def claims(self) -> int:
        return 0  # it finishes only on exact measurements, which need no audit

    @property
    def finished(self) -> bool:
        return self.goals.attainable and _attained(self.data(), self.task.tolerance) is not None


class Answer:
    """Shapes: n distinct points that were tried, and k goals, the measured constraints included."""

    def __init__(self, task: Task, goals: Goals) -> None:
        self.data = GoalData(task.domain, goals, task.observations(), task.campaign)
        self.goals, self.predictor = self.data.goals, GoalPredictor(self.data, task.computed)
        self._start, self._tolerance = task.start, task.tolerance

    @cached_property
    def failure(self) -> list[OutcomeConstraint]:
        with one_thread():
            centre = self.data.samples.points[best_measured(self.data) or 0]
            return fit_setbacks(self.data, {}, centre)

    @cached_property
    def eligible(self) -> np.ndarray:
        """Which points could be the answer, whatever the goals."""
        return eligible(self.data, self.failure if np.isnan(self.data.measured).any() else [])

    @cached_property
    def feasible(self) -> np.ndarray:
        """The rows of the points that count as meeting the limits."""
        rows = np.flatnonzero(self.eligible)
        return rows[_meeting(self.goals, *(part[rows] for part in self.predictor.at_samples))]

    @cached_property
    def losses(self) -> np.ndarray:
        """Of every point, (n, m). A goal that was never measured does not count."""
        mean, err = self.predictor.at_samples
        losses = self.goals.losses(
            mean, np.nan_to_num(CAUTION * err * np.isnan(self.data.measured))
        )
        return np.where(np.isinf(losses).all(0), 0, losses)

    @cached_property
    def front(self) -> np.ndarray:
        """Its rows, from best to worst in the first loss."""
        if self.goals.attainable and (row := _attained(self.data, self._tolerance)) is not None:
            return np.array([row])
        rows = self.feasible[undominated(self.losses[self.feasible])]
        return rows[ranking(self.losses[rows, :1].sum(1))]

    @cached_property
    def reference(self) -> np.ndarray:
        """The losses from which the front's hypervolume is measured."""
        rows = self.front if len(self.front) else slice(None)
        known = np.isfinite(self.losses).all(1)
        if not known[rows].any():
            return np.full(len(self.goals.optimised), np.nan)
        front, whole = self.losses[rows][known[rows]], np.ptp(self.losses[known], axis=0)
        return self.goals.reference(front, least=whole * (np.ptp(front, axis=0) == 0))

    def to_beat(self, point: np.ndarray) -> float:
        """The least first loss of the trials that are about as good as this point in the rest.

        It is infinite for a point that is expected to widen the front.
        """
        if not (len(self.data.samples) and len(self.feasible)):
            return math.inf
        others, losses = list(self.goals.optimised)[1:], self.losses[self.feasible]
        own = self.goals.only(others).losses(self.predictor.predict(point[None], others)[0])
        if not (np.isfinite(losses).all() and (losses[:, 1:] <= own).all(1).any()):
            return math.inf
        alike = (losses[:, 1:] <= own + ALIKE * np.ptp(losses[:, 1:], axis=0)).all(1)
        return float(losses[alike, 0].min()) if np.isfinite(own).all() else math.inf

    def estimate(self, steps: int) -> Estimate:
        """At the front's most balanced point, or else the one that comes nearest to the limits."""
        data, goals, lead = self.data, self.goals, self.goals.lead
        if not data.allowed.any():
            notes = ("No result is within today's settings.",) * bool(len(data.samples))
            nan = math.nan
            return Estimate(
                point=self._start, value=nan, value_err=nan, noise=0, steps=steps, notes=notes
            )
        (mean, err), front = self.predictor.at_samples, self.front
        row = ranking(goals.violation(mean), ~data.allowed)[0]
        row = front[goals.balance(self.losses[front])[0]] if len(front) else row
        return Estimate(
            point=data.samples.points[row],
            value=mean[row, lead],
            value_err=err[row, lead],
            noise=data.columns[lead].noise.size,
            steps=steps,
            converged=goals.attainable and _attained(data, self._tolerance) is not None,
            feasible=bool(len(front)),
            notes=tuple(self._notes(row)),
            trial=int(data.samples.ids[row]),
        )

    def _notes(self, row: int) -> list[str]:
        data, goals, notes = self.data, self.goals, []
        mean, err = (part[[row]] for part in self.predictor.at_samples)
        if len(self.front) > 1:
            notes.append(f"It is the most balanced of the {len(self.front)} trade-offs in front.")
        if len(self.front) and goals.violation(mean, np.nan_to_num(MARGIN * err)).any():
            notes.append(UNSURE)
        for name, column, value in zip(goals.names, data.columns, data.measured[row], strict=True):
            if not len(column.samples):
                notes.append(f"{name!r} has never been measured.")
            elif math.isnan(value):
                notes.append(f"{name!r} was not measured at x.")
        notes += [
            FROZEN.format(*own) for own in zip(goals.names, data.jumps, strict=True) if own[1]
        ]
        unknown = any(len(column.samples) and not column.noise.known for column in data.columns)
        return notes + [UNREPEATED] * unknown

    def best(
        self, wish: Goals, columns: list[int], tried: bool, restrictions: Restrictions | None
    ) -> tuple[np.ndarray, bool]:
        """The point that serves other goals best, and whether it meets their limits.

        They are on these `columns` of the run's. Unless it must have been `tried`, it is sought on
        the models, among points where evaluations seldom fail.
        """
        domain, rows = self.data.domain, self._rows_within(restrictions)
        if tried and not rows.any():
            raise ValueError("no setting that has been tried meets the given conditions")
        open_to = None if tried or not domain.dim else restrictions or Restrictions.none(domain)
        points, _, _, count = self._sought(wish, columns, rows, open_to)
        return points[0], bool(count)

    def within(self, restrictions: Restrictions) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Points under these, the best first, with each goal's expected values and their errors.

        Also how many of them are a front that meets the limits.
        """
        rows = self._rows_within(restrictions)
        for name, column in zip(self.goals.names, self.data.columns, strict=True):
            if not len(column.samples):
                raise ValueError(f"{name!r} has never been measured")
        return self._sought(self.goals, list(range(len(self.goals.names))), rows, restrictions)

    def _rows_within(self, restrictions: Restrictions | None) -> np.ndarray:
        points = self.data.samples.points
        return self.eligible & (restrictions is None or restrictions.domain.allowing(points))

    def _sought(
        self, wish: Goals, columns: list[int], rows: np.ndarray, restrictions: Restrictions | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Among these rows of the samples, and unless there are no `restrictions`, new points."""
        samples, turned = self.data.samples, self.goals.signs[columns] * wish.signs
        points, rng = samples.points[rows], np.random.default_rng(0)
        mean, err = (part[rows][:, columns] for part in self.predictor.at_samples)
        order, count = _ranked(wish, mean * turned, err)
        for generation in range(GENERATIONS if restrictions else 0):
            assert restrictions is not None
            domain, listed = restrictions.domain, None
            points, mean, err = (part[order[:BROOD]] for part in (points, mean, err))
            if generation:
                U = distinct(children(domain, points[:PARENTS], BROOD, rng))
            elif (listed := every_point(domain)) is None:
                moved = allowed(domain, restrictions.today(samples.points))
                U = distinct(np.vstack([moved, drawn(domain, 1, rng)]))
            U = unseen(U if listed is None else listed, np.vstack([samples.points, points]))
            if (safe := total_excess(self.failure, U) == 0).any() or len(points):
                U = U[safe]
            new = self.predictor.predict(U, columns)
            points, mean, err = map(np.vstack, zip((points, mean, err), (U, *new), strict=True))
            order, count = _ranked(wish, mean * turned, err)
            if listed is not None:
                break
        return points[order], mean[order], err[order], count


def best_measured(data: GoalData, rng: np.random.Generator | None = None) -> int | None:
    """By the measurements alone: the row of the front's most balanced point, or of a random one."""
    if not len(rows := np.flatnonzero(data.allowed)):
        return None
    losses, broken = data.goals.losses(data.measured[rows]), data.goals.violation(data.measured)
    least = broken[rows] == broken[rows].min()
    front = np.flatnonzero(least)[undominated(losses[least])]
    return int(rows[rng.choice(front) if rng else front[data.goals.balance(losses[front])[0]]])


def _meeting(goals: Goals, mean: np.ndarray, err: np.ndarray) -> np.ndarray:
    """The rows that surely meet the limits, or if none does, that are expected to."""
    sure = goals.violation(mean, np.nan_to_num(MARGIN * err)) == 0
    return np.flatnonzero(sure if sure.any() else goals.violation(mean) == 0)


def _ranked(goals: Goals, mean: np.ndarray, err: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows from best to worst, and how many are a front that meets the limits."""
    order = ranking(goals.violation(mean, np.nan_to_num(MARGIN * err)))
    if not len(rows := _meeting(goals, mean, err)):
        return order, 0
    losses = goals.losses(mean[rows], np.nan_to_num(CAUTION * err[rows]))
    several = losses.shape[1] > 1
    front = undominated(losses) if several else np.arange(len(rows))
    front = front[goals.balance(losses[front])]
    best = rows[front[_spread(losses[front])] if several else front]
    return np.concatenate([best, order[~np.isin(order, best)]]), len(best) if several else 1


def _spread(losses: np.ndarray) -> list[int]:
    """The first row of a front, then the farthest from those before, and so on, up to a brood.

    A search that kept only the most balanced would lose the ends, by which the balance is judged.
    """
    losses = np.nan_to_num(losses, posinf=0)
    losses = losses / np.where((extent := np.ptp(losses, axis=0)) > 0, extent, 1)
    rows, gaps = [0], np.full(len(losses), np.inf)
    while len(rows) < min(len(losses), BROOD):
        gaps = np.minimum(gaps, ((losses - losses[rows[-1]]) ** 2).sum(1))
        gaps[rows[-1]] = -1
        rows.append(int(gaps.argmax()))
    return rows


def _attained(data: GoalData, tolerance: float | None) -> int | None:
    """The row of a point whose exact values match every target and meet every limit, if any."""
    if not all(column.noise.ruled_out() for column in data.columns):
        return None
    losses = data.goals.losses(data.measured)
    # The first points show how far from its target an outcome usually is.
    first = losses[: data.domain.dim + 3]
    usual = np.array([typical(column[np.isfinite(column)]) for column in first.T])
    near = (losses <= (PRECISION * usual if tolerance is None else tolerance)).all(1)
    for signed in (data.measured, data.farthest):
        near &= (data.goals.violation(signed) == 0) & (data.goals.losses(signed) == losses).all(1)
    rows = np.flatnonzero(near & data.allowed)
    return int(rows[(losses[rows] / usual).sum(1).argmin()]) if len(rows) else None
