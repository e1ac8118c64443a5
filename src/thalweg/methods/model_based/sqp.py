"""Under exact measured constraints: sequential quadratic programming with a merit function.

It converges fast on smooth functions, from either side of a boundary. Where its steps keep missing
it rests, and the trust region's confidence bound takes over. That also ends each episode.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import scatter
from thalweg.acquisition.subproblem import SubproblemSolution, solve
from thalweg.base.goal import ranking
from thalweg.methods.model_based.parts import Situation, Step
from thalweg.methods.model_based.restarts import Progress, is_over
from thalweg.methods.model_based.state import MeritStep
from thalweg.methods.model_based.trust_region import TrustRegion
from thalweg.methods.spreading import among
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.constraints import OutcomeConstraint
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.joint import PRIOR, JointModel
from thalweg.surrogate.models import MARGIN, OBJECTIVE, Models, fit_failure
from thalweg.surrogate.windows import nearest

LAGRANGIAN = "lagrangian"
FIRST_RADIUS, LEAST_RADIUS, MOST_RADIUS = 0.5, 1e-10, 1e12
SUCCESS = 0.1  # the least share of its forecast gain that a step must deliver
SHRINK, MOST_GROWTH = 0.5, 5.0  # of the radius after a miss, and over the length of an exact step
IDLE_SHRINK = 0.1  # after (d + 1)/2 trials at which the model forecasts no gain
SHORTEST = 1e-6  # in radii: a shorter step from a feasible point is none
PENALTY = 2.0  # times a multiplier; above 1, the merit function has the problem's minimum
SLACK_WEIGHT = 0.01  # of its penalty: what a constraint that does not bind has in the Lagrangian
# A miss is a setback, and a success takes two away. Where no constraint binds, the confidence
# bound is the better search, so a miss counts for more.
PATIENCE, RECOVERY, UNBOUND_SETBACKS = 6, 2, 4
DROWNED = 10.0  # noise levels: a miss of a smaller gain shows that even slight noise matters
SETTLED = 1e-3  # of the first values' gap: with less to gain, other options are tried
COMPANIONS = 0.3  # the distance of a batch's other points from a step, in its lengths


def exact_step(now: Situation) -> Step:
    """The step for this moment, while noise is quiet."""
    episode = now.state.episode
    if now.own.constraints.size and _is_due(now):
        return SequentialQuadratic.fitted(now)
    if episode.merit.multipliers.any():
        # The objective's own metric would allow any length along what only the constraints feel.
        metric = episode.learned[LAGRANGIAN].metric
        episode.learned[OBJECTIVE] = replace(episode.learned[OBJECTIVE], metric=metric)
    return TrustRegion.adapted(now)


def _is_due(now: Situation) -> bool:
    """Judge the last step, and begin a rest if need be. Each is twice as long as the last.

    The steps' model interpolates, so any noise that matters ends them for good.
    """
    state, domain = now.state, now.task.domain
    episode, merit = state.episode, state.episode.merit
    if state.proposed < merit.resumes or domain.categorical.all():
        return False
    drowned = bool(noise := now.data.noise.size) and RawTrials(now.data).matters(noise)
    if drowned and LAGRANGIAN not in episode.learned:
        return False
    drowned = drowned or (merit.step is not None and _judge(now, merit.step))
    if drowned or merit.setbacks > PATIENCE:
        episode.radius = None  # the misses have shrunk it for nothing
    elif not _has_ended(now):
        return True
    episode.centre = now.own.points[now.best]
    episode.learned[OBJECTIVE] = episode.learned[LAGRANGIAN].expecting(now.prior)
    rest = now.task.budget if drowned else (domain.dim + 1) * 2**merit.rests
    merit.resumes, merit.rests = state.proposed + rest, merit.rests + 1
    merit.setbacks, merit.step = PATIENCE - RECOVERY, None
    return False


def _has_ended(now: Situation) -> bool:
    episode, domain, own = now.state.episode, now.task.domain, now.own
    if episode.radius is None or LAGRANGIAN not in episode.learned:
        return False
    near = nearest(domain, episode.learned[LAGRANGIAN], own, own.points[now.best], 4 * domain.dim)
    progress = Progress.of(now, near, episode.radius)
    return episode.radius < LEAST_RADIUS or is_over(now.state, domain, progress)


def _judge(now: Situation, step: MeritStep) -> bool:
    """Let the radius follow the share of its gain that a step delivers. True if noise drowns it."""
    episode, seen, dim, trial = now.state.episode, now.data.seen, now.task.domain.dim, step.trial
    merit, radius = episode.merit, episode.radius or FIRST_RADIUS
    results = int((now.own.ids >= trial).sum())
    if trial >= len(seen.values) or seen.pending[trial]:
        if results > max(dim, 2 * len(now.data.waiting)):  # its result may never come
            merit.step = None
        return False
    merit.step, share, measured = None, -math.inf, seen.constraints[trial]
    if not step.gain:
        episode.radius = radius * IDLE_SHRINK ** (2 * min(max(results, 1) / (dim + 1), 1))
        return False
    if seen.complete[trial] and not now.data.bad[trial]:
        share = (step.before - float(merit.of(seen.values[trial], measured))) / step.gain
    if not share > SUCCESS:
        episode.radius = min(SHRINK * radius, max(step.length, SHRINK * radius / MOST_GROWTH))
        merit.setbacks += 1 if merit.multipliers.any() else UNBOUND_SETBACKS
        return step.gain < DROWNED * now.data.noise.size
    # The error grows about as the square of the length. Aim for one of a half.
    missed = float(merit.multipliers @ abs(measured - step.constraints)) / step.gain
    error = max(1 - min(share, 1 / share), missed, 1e-9)
    growth = min(max(math.sqrt(0.5 / error), 1), MOST_GROWTH)
    episode.radius = min(max(SHRINK * radius, growth * step.length), MOST_RADIUS)
    merit.setbacks = max(merit.setbacks - RECOVERY, 0)
    return False


@dataclass(frozen=True)
class SequentialQuadratic:
    """The joint model about the sample of least merit, which is in `row`."""

    model: JointModel
    failure: list[OutcomeConstraint]
    row: int

    @classmethod
    def fitted(cls, now: Situation) -> Self:
        episode, domain, row = now.state.episode, now.task.domain, now.best
        merit, own = episode.merit, now.own
        if merit.penalties.any():
            # Older samples have had their turn, under other penalties.
            rivals = (own.ids > merit.considered) | own.at(episode.centre)
            rivals[row] = True
            order = ranking(merit.of(own.values, own.constraints), ~rivals, newest=True)
            row = now.data.first_allowed(own, order)
        assert row is not None
        episode.centre, merit.considered = own.points[row], int(own.ids.max())
        learned = episode.learned.setdefault(LAGRANGIAN, Hyperparameters.initial(domain, PRIOR))
        episode.radius = episode.radius or FIRST_RADIUS
        model = JointModel(domain, own, row, learned)
        count = len(model.surrogate.samples)
        failure = fit_failure(now.data, episode.learned, episode.centre, learned, count, 1)
        return cls(model, failure, row)

    @property
    def models(self) -> Models:
        return Models(self.model.surrogate, [], self.failure, {})

    def recommendation(self, now: Situation) -> np.ndarray:
        return np.asarray(now.own.points[now.best])

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray | None:
        episode, domain, model, own = now.state.episode, now.task.domain, self.model, now.own
        merit, radius = episode.merit, episode.radius or FIRST_RADIUS
        if merit.step is not None:  # give the next model its slopes there
            return self._least_known(now, merit.step.point, COMPANIONS * merit.step.length)
        # A margin would hold a feasible centre back where the objective falls only gently.
        feasible = not own.violation[self.row]
        solution = solve(model, radius, 0 if feasible else MARGIN, feasible, self.failure)
        point = domain.admit(solution.point, now.task.rng)
        expected = model.mean(point)
        gain = _priced(now, solution, model.mean(model.centre), expected)
        learned = model.learn(merit.multipliers + SLACK_WEIGHT * merit.penalties)
        episode.learned[LAGRANGIAN] = learned
        length = float(learned.lengths(domain, point, model.centre))
        settled = domain.categorical.any() and gain < SETTLED * RawTrials(now.data).first_gap
        if settled and (other := _untried_option(now)) is not None:
            return other
        if not gain > 0 or length <= SHORTEST * radius * feasible or among(point, now.data.taken):
            if domain.discrete.any():  # the trust region tries other levels
                merit.setbacks = PATIENCE + 1
                return None
            gain, length = 0.0, radius * IDLE_SHRINK ** (2 / (domain.dim + 1))
            point = self._least_known(now, model.centre, length)
        before = float(merit.of(own.values[self.row], own.constraints[self.row]))
        merit.step = MeritStep(trial, before, gain, length, point, expected[1:])
        return point

    def _least_known(self, now: Situation, around: np.ndarray, distance: float) -> np.ndarray:
        domain, rng, model = now.task.domain, now.task.rng, self.model.surrogate
        U = scatter(model, around, distance, 10 * domain.dim, 0, rng)
        return domain.admit(U[model.fantasised(now.data.waiting).predict(U)[1][:, 0].argmax()], rng)


def _priced(
    now: Situation, solution: SubproblemSolution, here: np.ndarray, there: np.ndarray
) -> float:
    """Set the penalties, and return by how much the merit falls between these outputs."""
    merit, multipliers = now.state.episode.merit, solution.multipliers
    penalties = np.maximum(PENALTY * multipliers, solution.rates)
    # They fall only by degrees, or the centre would leap to and fro.
    penalties = np.maximum(penalties, np.sqrt(penalties) * np.sqrt(merit.penalties))
    if not solution.reached:  # only in these proportions is the step sure to lower the merit
        unmet = multipliers > 0
        penalties[unmet] = multipliers[unmet] * (penalties[unmet] / multipliers[unmet]).min()
    cost = there[0] - here[0]
    relief = penalties @ (np.maximum(here[1:], 0) - np.maximum(there[1:], 0))
    # A step toward the constraints has to pay.
    factor = max(1, PENALTY * cost / relief) if relief > 0 else 1
    merit.penalties, merit.multipliers = factor * penalties, multipliers
    return float(factor * relief - cost)


def _untried_option(now: Situation) -> np.ndarray | None:
    """The centre with one choice changed, to an option not yet tried so near a minimum."""
    domain, episode = now.task.domain, now.state.episode
    for axis in np.flatnonzero(domain.categorical).tolist():
        for option in range(round(domain.lower[axis]), round(domain.upper[axis]) + 1):
            if [axis, option] not in episode.merit.options:
                episode.merit.options.append([axis, option])
                point = domain.snap(np.where(np.arange(domain.dim) == axis, option, episode.centre))
                if domain.allows(point) and not among(point, now.data.taken):
                    return point
    return None
