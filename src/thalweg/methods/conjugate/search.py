"""The search of conjugate SPSA: sweeps, and quasi-Newton descent where the noise allows it."""

import math
from dataclasses import dataclass

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.maths import draws
from thalweg.methods.angles import BOWL_PROBES, bowl_probes, is_bowl, periods
from thalweg.methods.box import WIDEST, Box
from thalweg.methods.conjugate.sweeps import Sweeps
from thalweg.methods.descent import DESCENT_ROOM, LBFGS, SURE_SHARE, DescentState
from thalweg.methods.protocol import Task
from thalweg.methods.round_state import Round
from thalweg.methods.rounds import RoundSearch

OPENING_SWEEPS = 2  # they gain more than gradients do while the minimum is far
GRID_SWEEPS = 8  # after these, the rounding of integers hides what is left to gain
QUIET = 30.0  # descent needs the curvature along one axis to stand this far above the noise
AMPLE_ROOM = 60  # evaluations per parameter with which a wider search can do better than descent
ROUGH = 2.0  # on ripples, near probes find this many times more curvature than wide ones did
CRAWL, CRAWL_PROGRESS = 1e-4, 0.4  # steps this short, this late in the budget, only polish
# Lengths of the first probes among angles, in periods. An angle that many gates share, as in QAOA,
# has high harmonics, and the longer would see only the mean of such a circuit.
FIRST_TURN, WIDEST_TURN = 0.04, 0.21


@dataclass(frozen=True)
class ConjugateDetails:
    """How many sweeps and quasi-Newton steps were taken."""

    sweeps: int
    descent_steps: int


@dataclass(kw_only=True)
class State(DescentState):
    """`descended` is set once the descent has ended, and `guessing` until it has tested whether
    parameters that only look like angles need narrow probes."""

    sweeps: Sweeps
    guessing: bool = False
    descended: bool = False


class ConjugateSearch(RoundSearch):
    """It counts as stalled when an exact objective would gain more from a wider search."""

    state: State
    unit = 1

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.box = Box(task)
        off_centre = abs(task.domain.middle - task.start).max() > FIRST_STEP / 4
        self.state = State(sweeps=Sweeps.starting(task.start, "middle" if off_centre else "block"))
        if 2 * (angles := np.count_nonzero(periods(task.domain))) > self.dim:
            sweeps, root = self.state.sweeps, math.sqrt(angles)
            sweeps.width, sweeps.widen_to = FIRST_TURN / root, min(WIDEST_TURN / root, sweeps.width)
            self.state.guessing = not task.domain.period.any() and self.most >= BOWL_PROBES

    @property
    def _testing(self) -> bool:
        """Without noise, narrow probes lose nothing."""
        return self.state.guessing and self.noise > 0

    def _size(self) -> int:
        state = self.state
        if self._testing:
            return BOWL_PROBES
        size = state.descent.size() if state.descent else state.sweeps.size(self.noise > 0)
        return min(size, max(self.most, 3))

    def _draw(self, size: int) -> Round:
        if self._testing:
            self.state.guessing, centre = False, self.state.sweeps.point
            offsets = self.box.inside(centre, WIDEST) * draws.signs(
                self.box.rng, (2, self.dim), centre
            )
            return Round("bowl", bowl_probes(centre, offsets)[np.arange(size) % BOWL_PROBES])
        if self.state.descent is not None:
            return self.state.descent.draw(size, self.box)
        return self.state.sweeps.draw(size, self.box, self.noise > 0)

    def _learn(self, round_: Round) -> None:
        state, sweeps = self.state, self.state.sweeps
        if round_.kind == "bowl":
            if is_bowl(round_.values, self.noise):
                sweeps.width, sweeps.widen_to = WIDEST, 0.0
        elif round_.kind != "descent":
            if round_.kind != "middle" and round_.values[-1] == math.inf:
                sweeps.go_to(self.halfway_to_safety(sweeps.point))
            sweeps.learn(round_, self.box, self.noise, self.progress)
            if round_.kind == "line" and self._can_descend():
                state.descent = LBFGS.starting(self._best_start(), sweeps.width, self.box)
            elif self.box.stepped and not self.noise and sweeps.count >= GRID_SWEEPS:
                state.stalled = state.stalled or self._ample
        elif (descent := state.descend(round_, self.box, self.noise)) is not None:
            self._judge(descent)
        state.steps = sweeps.moves + state.descent_steps

    @property
    def _ample(self) -> bool:
        return self.room > AMPLE_ROOM * self.dim

    def _can_descend(self) -> bool:
        state, sweeps = self.state, self.state.sweeps
        return (
            not (state.descent or state.descended or self.box.stepped)
            and sweeps.count >= OPENING_SWEEPS
            and self.room >= DESCENT_ROOM * self.dim
            and sweeps.curvature * sweeps.width**2 / self.dim >= QUIET * self.noise
        )

    def _best_start(self) -> np.ndarray:
        """Wide sweeps can stray from a narrow basin, such as that of a start that was good."""
        state, lowest = self.state, self.state.replicates.lowest
        if lowest is None or self.noise or state.issued - lowest.spent < 2 * self.dim:
            return state.sweeps.point
        return self.box.clip(lowest.point)

    def _judge(self, descent: LBFGS) -> None:
        """End the descent where it has converged, or where something else would do better."""
        state, sweeps = self.state, self.state.sweeps
        state.converged = state.converged or self._within_tolerance(descent)
        ample = self._ample
        rough = ample and descent.usual_curvature() / 2 > ROUGH * sweeps.broad / self.dim
        crawling = self.progress > CRAWL_PROGRESS and max(descent.strides) < CRAWL
        blurred = descent.stage == "stalled" and not state.descent_steps and not self.noise
        if blurred and descent.strides[0] > CRAWL and self.room >= DESCENT_ROOM * self.dim:
            state.descent = LBFGS.starting(descent.point, descent.strides[0] / 100, self.box)
        elif descent.stage == "stalled" or rough or (ample and crawling):
            state.descent, state.descended, state.stalled = None, True, ample and not self.noise
            sweeps.go_to(descent.point)
            soft = np.quantile(descent.curvatures, 0.25)
            sweeps.scales = (math.sqrt(soft) / np.sqrt(descent.curvatures)).clip(1e-3, 1)
            sweeps.curvatures, sweeps.width = [], min(sweeps.width, max(descent.strides))

    def _within_tolerance(self, descent: LBFGS) -> bool:
        """Whether the model sees little left to gain, and there is reason to believe it."""
        if self.task.tolerance is None or self.noise:
            return False
        # On a bowl, descent can end before it has earned trust. On a kink it curves far more.
        smooth = descent.curvatures.sum() / 2 < ROUGH * self.state.sweeps.broad
        ended = descent.stage == "stalled" and smooth and self.state.descent_steps > 0
        least = SURE_SHARE * self.task.tolerance
        return descent.leaves_under(least) or bool(ended and 0 <= descent.promise < least)

    def _retreat(self, point: np.ndarray) -> None:
        self.state.sweeps.go_to(point)
        self.state.sweeps.caution /= 2

    def _recommend(self) -> np.ndarray:
        state = self.state
        return state.descent.point if state.descent else state.sweeps.recommendation(self.noise)

    def _details(self) -> ConjugateDetails:
        return ConjugateDetails(self.state.sweeps.count, self.state.descent_steps)
