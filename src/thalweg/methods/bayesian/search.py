"""The course of Bayesian optimisation: a spread of points, then one worthiest point at a time."""

import copy
from dataclasses import dataclass, field, replace

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.methods.bayesian.acquisition import Acquisition
from thalweg.methods.bayesian.answer import answer
from thalweg.methods.bayesian.maximise import TRIES, ranked_points
from thalweg.methods.bayesian.outlook import WINDOW, Outlook
from thalweg.methods.bayesian.worth import Worth, log_chance
from thalweg.methods.design import among, spread_point, untried_point
from thalweg.methods.model import Tuning
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.methods.results import Results

ITERATIONS = 6  # of a refit, which starts from the last
REFIT_SHARE, MOST_UNFITTED = 0.04, 10  # new results, as a share and a count, that bring a refit
MOST_SUPPOSED = 100  # pending and failed points that a model takes note of
MOST_REPEATS = 12  # made only to learn the noise, which they then give to about a fifth
MOST_EQUAL_REPEATS = 4  # after the first, before equal repeats are believed
FEW_VALUES = 3  # with no more, a repeat of noise is equal about half the time
ROUGH = 0.1  # of the spread of the values
CONFIRMING = 0.1  # the last share of a noisy run, which measures the answer again
QUIET_STEPS = 5  # in a row that promise less than the tolerance, before the search stops


@dataclass
class State:
    tunings: dict[str, Tuning] = field(default_factory=dict)
    design: list[np.ndarray] = field(default_factory=list)  # what is left of the first points
    fitted: int = 0  # the number of results at the last refit
    asked: int = 0
    steps: int = 0
    quiet: int = 0
    rough: bool = False  # whether the last model left much unexplained


class BayesianSearch(Search):
    keeps_model = handles_constraints = True

    def __init__(self, task: Task, acquisition: Acquisition) -> None:
        self.task, self.domain, self.rng = task, task.domain, task.rng
        self.acquisition, self.state = acquisition, State()
        # Enough to see each parameter vary, yet most of a small budget is left to the model.
        self.first_points = int(max(min(self.domain.dim + 3, task.budget // 3, 30), 3))

    @property
    def finished(self) -> bool:
        return self.state.quiet >= QUIET_STEPS

    def observe(self, trial: int, value: float, err: float | None) -> None:
        """Results are read from the task, along with those obtained elsewhere."""

    def propose(self, ids: range) -> np.ndarray:
        self.results = Results(self.task)
        seen = self.results.seen
        self.taken, self.waiting = seen.points, seen.points[seen.pending]
        self._outlook: Outlook | None = None
        with one_thread():
            for _ in ids:
                if (point := self._next()) is None:
                    break
                self.state.asked += 1
                self.taken = np.vstack([self.taken, point])
                self.waiting = np.vstack([self.waiting, point])
        return self.taken[len(seen.points) :]

    def estimate(self) -> Estimate:
        results = Results(self.task)
        if (leader := results.leader()) is None:
            return best_measurement(self.task)
        with one_thread():
            estimate = answer(results, copy.deepcopy(self.state.tunings), leader)
        converged = self.state.quiet >= QUIET_STEPS and estimate.feasible
        return replace(estimate, steps=self.state.steps, converged=converged)

    def _next(self) -> np.ndarray | None:
        results, samples = self.results, self.results.samples
        if len(samples) + len(self.waiting) < self.first_points:
            return self._fresh(self._design_point())
        if (repeat := self._repeat()) is not None:
            return repeat
        if len(samples) < 3 or not (np.ptp(samples.values) or samples.violation.any()):
            return self._fresh(spread_point(self.domain, self.taken, self.rng))
        self.state.steps += 1
        outlook = self.outlook
        worth = self._worth(outlook)
        points = ranked_points(worth, self.domain, outlook.box, outlook.leaders, self.rng)
        self._note_promise(worth, points[:1])
        for point in points[:TRIES] if self.domain.region else points:
            point = self.domain.admit(point, self.rng)
            if results.noisy and len(samples) >= WINDOW // 2:
                point = outlook.stand_in(point)
            if not among(point, self.waiting if results.noisy else self.taken):
                return point
        return self._fresh(point)

    @property
    def outlook(self) -> Outlook:
        if self._outlook is None:
            state, count = self.state, int((~self.results.seen.pending).sum())
            due = count - state.fitted >= min(REFIT_SHARE * count, MOST_UNFITTED)
            self._outlook = Outlook(self.results, state.tunings, ITERATIONS * due)
            state.rough = self._outlook.model.unexplained > ROUGH
            state.fitted = count if due else state.fitted
        return self._outlook

    def _design_point(self) -> np.ndarray:
        """The start, then a Latin hypercube, which spreads over the options of a choice too."""
        if not among(self.task.start, self.taken) and not len(self.results.samples):
            return self.task.start
        if not self.state.design:
            from scipy.stats import qmc  # slow to import, and only needed here

            cube = qmc.LatinHypercube(self.domain.dim, rng=self.rng.integers(2**63))
            self.state.design = list(self.domain.from_cube(cube.random(self.first_points - 1)))
        return self.domain.admit(self.state.design.pop(), self.rng)

    def _fresh(self, point: np.ndarray) -> np.ndarray | None:
        """The point, or another if it is taken. A used-up grid is worth repeating under noise."""
        if not among(point, self.taken):
            return point
        untried = untried_point(self.domain, self.taken, self.rng)
        if untried is None and (self.results.noise or self._needs_repeat()):
            return point
        return untried

    def _needs_repeat(self) -> bool:
        """Whether another repeat is needed to tell if there is noise, and how much."""
        results, samples = self.results, self.results.samples
        if results.noise_known:
            return False
        if results.noise:
            most = MOST_REPEATS if results.noisy else MOST_EQUAL_REPEATS
            return samples.repeats < min(2 + len(samples) // 10, most)
        # Noise with few values makes equal repeats likely, and shows as ties or as roughness.
        distinct = len(np.unique(samples.values))
        if distinct <= FEW_VALUES < len(samples):  # as from a single game
            return samples.repeats < min(len(samples), MOST_REPEATS)
        doubtful = distinct < 0.9 * len(samples) or self.state.rough
        return samples.repeats < 1 + doubtful * min(len(samples) // 8, MOST_EQUAL_REPEATS)

    def _repeat(self) -> np.ndarray | None:
        """The leading point again: to learn the noise, and at the end to see if it was luck."""
        results, left = self.results, self.task.budget - self.state.asked
        in_doubt = results.noisy or results.constraints_noisy
        confirming = in_doubt and 0 < left <= CONFIRMING * self.task.budget
        if not confirming:
            if not self._needs_repeat():
                return None
            if any(among(point, results.samples.points) for point in self.waiting):
                return None
        if in_doubt and len(results.samples) >= 3:
            samples, row = self.outlook.model.samples, self.outlook.surest()
        else:
            samples, row = results.samples, results.leader()
        return None if row is None else samples.points[row]

    def _worth(self, outlook: Outlook) -> Worth:
        """Pending points are supposed to turn out as expected, and failed ones as no gain."""
        model, limits, row = outlook.model, outlook.limits, outlook.incumbent()
        feasible = row is not None and not model.samples.violation[row]
        row = outlook.order[0] if row is None else row
        best = outlook.level[row] if feasible else None if limits else outlook.level.max()
        failed = self.results.seen.points[self.results.bad][-MOST_SUPPOSED:]
        if len(failed):
            model = model.supposing(
                failed, np.maximum(model.predict(failed)[0], outlook.level[row])
            )
        if len(waiting := self.waiting[-MOST_SUPPOSED:]):
            expected = model.predict(waiting)[0]
            model = model.supposing(waiting, expected)
            limits = [
                replace(c, model=c.model.supposing(waiting, c.model.predict(waiting)[0]))
                for c in limits
            ]
            if (likely := log_chance(limits, waiting) > np.log(0.5)).any():
                best = expected[likely].min(initial=np.inf if best is None else best)
        unit, noise = 1 / model.slopes[row], model.noise * self.results.noisy
        return Worth(model, limits, self.acquisition, best, unit, self.state.steps, noise)

    def _note_promise(self, worth: Worth, point: np.ndarray) -> None:
        if self.task.tolerance is not None and worth.best is not None and not len(self.waiting):
            (mean,), (std,) = worth.model.predict(point)
            promise = (worth.best - mean + 2 * std) * worth.unit
            self.state.quiet = self.state.quiet + 1 if promise < self.task.tolerance else 0
