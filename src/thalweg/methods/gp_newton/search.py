"""GP-Newton's course: a first design, then local searches with restarts, or probing under noise."""

import copy
import math

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.methods.design import among, spread_point, untried_point
from thalweg.methods.gp_newton.answer import estimate, ran_away
from thalweg.methods.gp_newton.descent import Descent
from thalweg.methods.gp_newton.opening import opening_point
from thalweg.methods.gp_newton.probes import Probes
from thalweg.methods.gp_newton.scene import NOISE_REPEATS, Scene
from thalweg.methods.gp_newton.shape import Shape
from thalweg.methods.gp_newton.state import Episode, Minimum, State
from thalweg.methods.gp_newton.uncertainty import shows_trend
from thalweg.methods.protocol import Estimate, Search, Task

LOUD = 0.3  # noise decides how to search once it is this share of the gaps between the best values
EARLY, EARLY_LOUD = 3, 2.0  # for this many samples a parameter, the start may just be on a plateau
TRIALS_PER_CONFIRMATION = 20  # under noise, a twentieth of the budget measures the answer itself
SAME_MINIMUM = 0.01  # in every coordinate
HOPELESS = 20  # a search ends where the best minimum is lower by this many times what it has left
ENOUGH_VISITS = 4  # to the only minimum ever found, from starts all over the box
MOST_MINIMA = 30  # that are remembered
SEEKING = 0.3  # the share of points that are spread over the box while none is feasible


class GPNewtonSearch(Search):
    keeps_model = handles_constraints = True
    state: State

    def __init__(self, task: Task) -> None:
        self.task, self.domain, self.rng = task, task.domain, task.rng
        self.state = State(Episode(0, task.start, Shape.initial(self.domain, noisy=False)))
        self._descent: Descent | None = None  # one fit serves all the points of a call

    @property
    def finished(self) -> bool:
        return self.state.converged

    def observe(self, trial: int, value: float, err: float | None) -> None:
        episode = self.state.episode
        if trial in episode.underway:
            episode.underway.remove(trial)
            episode.misses += 1

    def estimate(self) -> Estimate:
        with one_thread():
            return estimate(Scene(self.task), copy.deepcopy(self.state))

    def propose(self, ids: range) -> np.ndarray:
        points: list[np.ndarray] = []
        scene, self._descent = None, None
        for trial in ids:
            if (point := self._planned()) is None:
                scene = scene or Scene(self.task)
                for earlier in points[len(scene.taken) - ids.start :]:
                    scene.take(earlier)
                with one_thread():
                    point = self._next(scene, trial, ids.stop - trial)
            if point is None:
                break
            points.append(point)
            self.state.proposed += 1
        return np.reshape(points, (len(points), self.domain.dim))

    @property
    def _remaining(self) -> int:
        return self.task.budget - self.state.proposed

    @property
    def _confirming(self) -> bool:
        return 0 < self._remaining <= self.task.budget // TRIALS_PER_CONFIRMATION

    def _planned(self) -> np.ndarray | None:
        state = self.state
        if self._confirming:
            return state.answer
        state.answer = None
        return state.plan.pop(0) if state.plan else None

    def _next(self, scene: Scene, trial: int, wanted: int) -> np.ndarray | None:
        state, d = self.state, self.domain.dim
        early = len(scene.samples) < EARLY * d
        if not state.noisy and scene.noise_exceeds(EARLY_LOUD if early else LOUD):
            state.turn_noisy(scene)
        own = scene.samples[scene.samples.ids >= state.episode.first]
        best, needed = scene.best(own), 2 * d + 3 if state.noisy else d + 2
        if best is None or len(own) + scene.underway_since(state.episode.first) < needed:
            return self._fresh(
                scene, opening_point(scene, state, None if best is None else own.points[best])
            )
        state.rough = state.rough or state.episode.shape.rough
        unsure = not state.noisy and scene.wants_repeat(state.rough)
        if unsure and not among(own.points[best], scene.waiting):
            return own.points[best]
        blind = 2 * len(own) < needed or (np.ptp(own.values) == 0 and not own.violation.any())
        if blind or (scene.samples.violation.all() and self.rng.random() < SEEKING):
            return self._fresh(scene, spread_point(self.domain, scene.taken, self.rng))
        if state.noisy:
            return self._probe(scene, wanted)
        if self._descent is None:
            self._descent = Descent(scene, state.episode, own, best)
            state.steps += 1
        point = None if self._ends_here(self._descent) else self._descent.step(self._remaining)
        if point is None:
            self._restart(self._descent, trial)
            return self._next(scene, trial, wanted)
        state.episode.underway.append(trial)
        return point

    def _fresh(self, scene: Scene, point: np.ndarray) -> np.ndarray | None:
        """`point`, or another if it was tried. A used-up grid is repeated if it may be noisy."""
        if not among(point, scene.taken):
            return point
        if (other := untried_point(self.domain, scene.taken, self.rng)) is not None:
            return other
        if scene.noise == 0 and (scene.noise_known or scene.samples.repeats >= NOISE_REPEATS):
            return None
        if scene.noise > 0 and len(scene.samples) > 1 and not scene.underway_since(0):
            self.state.turn_noisy(scene)
            return self._probe(scene, 1)
        return point

    def _probe(self, scene: Scene, wanted: int) -> np.ndarray:
        state, tolerance = self.state, self.task.tolerance
        probes = Probes(scene, state.episode, self.rng)
        state.steps += 1
        if self._confirming:
            state.plan, state.answer = [], probes.point
            return probes.point
        state.plan, gain = probes.plan(wanted)
        if tolerance is not None and gain < tolerance and len(scene.samples) > 10 * self.domain.dim:
            state.converged = state.converged or shows_trend(probes.model)
        return state.plan.pop(0)

    def _ends_here(self, descent: Descent) -> bool:
        lowest = min((minimum.value for minimum in self.state.minima), default=math.inf)
        hopeless = 0 < HOPELESS * descent.left < descent.value - lowest
        return descent.converged or descent.stalled or hopeless or bool(self._known(descent))

    def _known(self, descent: Descent) -> Minimum | None:
        """The minimum, if any, that this search is only finding again."""
        for minimum in self.state.minima:
            offsets = self.domain.offsets(descent.point, minimum.point)
            if descent.value >= minimum.value and abs(offsets).max() < SAME_MINIMUM:
                return minimum
        return None

    def _restart(self, descent: Descent, trial: int) -> None:
        state = self.state
        if known := self._known(descent):
            known.visits += 1
        elif not descent.own.violation[descent.best]:
            converged = descent.converged or not self._ends_here(descent)
            converged = converged and not ran_away(descent.point)
            state.minima.append(Minimum(descent.point, descent.value, converged))
            state.minima = sorted(state.minima, key=lambda minimum: minimum.value)[:MOST_MINIMA]
        if state.minima and state.minima[0].converged and self.domain.size == math.inf:
            alone = len(state.minima) == 1 and state.minima[0].visits >= ENOUGH_VISITS
            state.converged = alone or self.task.tolerance is not None
        state.episode = Episode(trial, descent.point, Shape.initial(self.domain, noisy=False))
        self._descent = None
