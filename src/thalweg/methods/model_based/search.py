"""The course of every search with a surrogate: a first design, repeats, then steps."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.methods.model_based.answer import estimate
from thalweg.methods.model_based.designs import LEAST_MODELLED
from thalweg.methods.model_based.exploring import Exploring
from thalweg.methods.model_based.parts import Parts, Situation, Step
from thalweg.methods.model_based.plate import ImprovementJudge
from thalweg.methods.model_based.recommendation import supported_answer
from thalweg.methods.model_based.regime import LOUD, situation
from thalweg.methods.model_based.repeats import anchor_if_due, repeat_if_wanted
from thalweg.methods.model_based.restarts import reopen, roams
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.plates import reasons
from thalweg.methods.plates.choosing import by_plate, first_by_plate
from thalweg.methods.plates.filling import Opening, filled
from thalweg.methods.protocol import Estimate, Plan, Search, Task
from thalweg.methods.spreading import among, spread_point, untried_point
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.models import OBJECTIVE
from thalweg.surrogate.training import TrainingData

EARLY, EARLY_LOUD = 3, 1.6  # for this many samples a parameter, the start may just be on a plateau
SEEKING = 0.3  # the share of points that are spread over the box while none is feasible


class ModelSearch(Search):
    keeps_model = handles_constraints = True
    state: State

    def __init__(
        self, task: Task, parts: Parts, judge: type[ImprovementJudge] = ImprovementJudge
    ) -> None:
        self.task = self.outer = task  # a subclass may work in other coordinates than the run's
        self._parts, self._judge = parts, judge
        self._scouts = parts.scouting[1](task) if parts.scouting else 0
        self.state = State(Episode(0, task.start), scouted=not self._scouts)
        self._step: Step | None = None  # one fit serves all the points of a call
        self.handles_plates = not parts.local
        self._reasons: dict[int, str] = {}

    @property
    def parts(self) -> Parts:
        scouting = self._parts.scouting
        return self._parts if self.state.scouted or scouting is None else scouting[0]

    @property
    def finished(self) -> bool:
        return self.state.converged and self.state.scouted

    @property
    def claims(self) -> int:
        return self.state.claims + self.finished

    def replan(self, budget: int) -> None:
        super().replan(budget)
        self.outer = replace(self.outer, budget=budget)
        self._scouts = self._parts.scouting[1](self.outer) if self._parts.scouting else 0

    def cede(self, ids: range) -> None:
        self.state.proposed += len(ids)
        if (episode := self.state.episode).first and episode.radius is None:
            episode.first = ids.stop  # or the new episode would begin at the last minimum

    def reopen(self, first: int) -> bool:
        reopen(self.state, first)
        return True

    def observe(self, trial: int, value: float, err: float | None) -> None:
        """The results themselves are read from the task, with those obtained elsewhere."""
        self.state.episode.note_result(trial)

    def estimate(self) -> Estimate:
        task = replace(self.task, rng=np.random.default_rng(0))
        with one_thread():
            state = copy.deepcopy(self.state)
            if not state.scouted:  # the answer is the same method's, whoever has scouted
                state.episode.learned = {}
            return self._answer(task, state)

    def _answer(self, task: Task, state: State) -> Estimate:
        return estimate(task, self._parts, state)

    def plans(self) -> dict[int, Plan]:
        given, self._reasons = self._reasons, {}
        return reasons.as_plans(given)

    def propose_within(self, ids: range, restrictions: Restrictions) -> np.ndarray:
        task, state = self.task, self.state
        with one_thread():
            now = self._situation(task.training_data(state.rough), ids.start)
            repeat = partial(repeat_if_wanted, now)
            fitted = partial(self._judged, now, restrictions)
            points, why, judge, _ = filled(
                task, now.data, self._opening(now), restrictions, len(ids), repeat, fitted
            )
            whole = restrictions.domain is task.domain
            if isinstance(judge, ImprovementJudge) and len(points) and whole:
                judge.note_promise(points)
        self._reasons, state.answer = dict(zip(ids, why, strict=False)), None
        state.proposed += len(points)
        return points

    def _judged(self, now: Situation, restrictions: Restrictions) -> ImprovementJudge:
        step, self._step = self._fitted(now), None
        assert isinstance(step, Exploring)
        return self._judge(step, now, restrictions)

    def _by_plate(self, ids: range) -> bool:
        domain = self.task.domain
        if self.handles_plates and by_plate(self.task, len(ids)):
            return True
        if self.parts.local or not (self.task.related or first_by_plate(domain, len(ids))):
            return False
        data = self.task.training_data(self.state.rough)
        scouting = self.handles_plates or len(data.samples) < self._scouts
        return scouting and self._opening(self._situation(data, ids.start)).too_little

    def propose(self, ids: range) -> np.ndarray:
        if self._by_plate(ids):
            return self.propose_within(ids, Restrictions.none(self.task.domain))
        points: list[np.ndarray] = []
        data, taken = None, 0
        try:
            for trial in ids:
                if (point := self._planned()) is None:
                    data = data or self.task.training_data(self.state.rough)
                    for earlier in points[taken:]:
                        data.take(earlier)
                    taken = len(points)
                    with one_thread():
                        point = self._next(data, trial, ids.stop - trial)
                if point is None:
                    break
                if self.handles_plates:
                    self._reasons.setdefault(trial, reasons.CHECK)
                points.append(point)
                self.state.proposed += 1
        finally:
            self._step = None
        return np.reshape(points, (len(points), self.task.domain.dim))

    @property
    def _confirming(self) -> bool:
        return (
            0 < self.task.budget - self.state.proposed <= self.parts.confirming * self.task.budget
        )

    def _planned(self) -> np.ndarray | None:
        state = self.state
        if self._confirming:
            return state.answer
        state.answer = None
        return state.plan.pop(0) if state.plan else None

    def _next(self, data: TrainingData, trial: int, wanted: int) -> np.ndarray | None:
        task, state = self.task, self.state
        if not state.scouted and len(data.samples) >= self._scouts:
            best = data.best(data.samples)
            state.episode = Episode(0, task.start if best is None else data.samples.points[best])
            state.scouted, state.converged, self._step = True, False, None
        opening = self._opening(now := self._situation(data, trial))
        if opening.lacking:
            return self._unmodelled(now, trial, self.parts.design.point(now))
        if (repeat := self._repeat(now)) is not None:
            if self.handles_plates:
                self._reasons[trial] = reasons.FOR_NOISE
            return repeat
        stuck = state.noisy or not state.episode.hopeful
        seeking = self.parts.local and stuck and data.samples.violation.all()
        if opening.too_little or (seeking and task.rng.random() < SEEKING):
            return self._unmodelled(now, trial, spread_point(task.domain, data.taken, task.rng))
        step = self._fitted(now)
        if state.noisy and self._confirming:
            state.plan, state.answer = [], supported_answer(now, step)
            return state.answer
        if (point := step.point(now, trial, wanted)) is None:
            self._step = None
            return self._next(data, trial, wanted)
        point = point if state.noisy else self._untried(now, point)
        if self.handles_plates and isinstance(step, Exploring) and point is not None:
            judge, U = ImprovementJudge(step, now, Restrictions.none(task.domain)), point[None]
            self._reasons[trial] = reasons.explained(
                task.domain, U, data.taken, judge.prospects(U)
            )[0]
        return point

    def _opening(self, now: Situation) -> Opening:
        own, underway = now.own, now.data.underway_since(self.state.episode.first)
        varied = len(own) >= LEAST_MODELLED and bool(np.ptp(own.values) or own.violation.any())
        return Opening(self.parts.design.size(now), len(own), underway, varied)

    def _unmodelled(self, now: Situation, trial: int, point: np.ndarray) -> np.ndarray | None:
        if self.handles_plates:
            self._reasons[trial] = reasons.unmodelled(len(now.data.samples))
        return self._untried(now, point)

    def _situation(self, data: TrainingData, trial: int) -> Situation:
        task, parts = self.task, self.parts
        early = len(data.samples) < EARLY * task.domain.dim and parts.local
        # With every point measured, all that is left is to tell the best from its rivals.
        full = len(data.samples) >= task.domain.size
        loud = 0 if full else EARLY_LOUD if early else LOUD
        if parts.local and loud == LOUD and roams(task, data, self.state, trial, loud):
            loud = np.inf
        if self.state.episode.first == trial:
            self._step = None
        return situation(task, data, self.state, parts, loud)

    def _repeat(self, now: Situation) -> np.ndarray | None:
        if not now.state.noisy and (repeat := repeat_if_wanted(now)) is not None:
            return repeat
        return None if self._confirming else anchor_if_due(now)

    def _fitted(self, now: Situation) -> Step:
        state = self.state
        if self._step is None:
            state.steps += 1
            self._step = (self.parts.noisy if state.noisy else self.parts.exact)(now)
            learned = state.episode.learned.get(OBJECTIVE)
            state.rough = state.rough or (learned is not None and learned.rough)
        return self._step

    def _untried(self, now: Situation, point: np.ndarray) -> np.ndarray | None:
        """`point`, or another if it was tried. None if a finite domain has no other."""
        if not among(point, now.data.taken):
            return point
        return untried_point(self.task.domain, now.data.taken, self.task.rng)
