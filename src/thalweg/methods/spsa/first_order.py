"""SPSA and FDSA: one recursion with two stencils."""

import math
from dataclasses import dataclass, field

import numpy as np

from thalweg.base.arrays import Array, zeros
from thalweg.base.domain import FIRST_STEP
from thalweg.maths import draws
from thalweg.maths.perturbation import (
    extend_path,
    mirrored,
    segmented,
    simultaneous_gradient,
    tail_average,
)
from thalweg.methods.box import Box
from thalweg.methods.protocol import Task
from thalweg.methods.rises import Rises, rises_of
from thalweg.methods.rounds import Round, RoundSearch, RoundState
from thalweg.methods.spsa.gains import Calibration, Gains

AVERAGE_POWER = 3.0  # the mean is mostly of the last third of the iterates
AMPLE_STEPS = 200  # beyond these, averaging gradients loses little and saves time
MOST_GRADIENTS = 16
PATH = 1.0
SIGNAL = 3.0


@dataclass(frozen=True)
class SPSADetails:
    """The gains in the problem's units, each a number or one per parameter that is not fixed.

    Attributes
    ----------
    a, c, A, alpha, gamma
        Calibrated gains change as the run goes: these give the last step and perturbation.
    gradients
        The estimates that are averaged for a step.
    iterate
        The last iterate, without fixed parameters. `x` may be an average, or an earlier point.
    """

    a: Array
    c: Array
    A: float
    alpha: float
    gamma: float
    gradients: int
    iterate: Array


@dataclass(kw_only=True)
class State(RoundState):
    """`gathered` sums the estimates from `pairs` pairs, of those that the next step needs."""

    point: Array
    average: Array
    path: Array
    gathered: Array = 0.0
    pairs: int = 0
    agreement: float = 0.0
    drawn: int = 0
    caution: float = 1.0
    rises: Rises = field(default_factory=Rises)
    calibration: Calibration = field(default_factory=Calibration)


class FirstOrderSearch(RoundSearch):
    state: State
    handles_pairs = True

    def __init__(
        self,
        task: Task,
        gains: Gains,
        *,
        along_axes: bool,
        gradients: int | None,
        segmented: bool,
        average: bool | None,
        guard: bool | None,
        injected_noise: float,
    ) -> None:
        super().__init__(task)
        self.box = box = Box(task, task.template)
        self.along_axes, self.segmented, self.injected_noise = along_axes, segmented, injected_noise
        self.per_step = self.dim if along_axes else gradients or self._gradients(gains)
        steps = max(task.budget // (2 * self.per_step), 1)
        a, c, self.schedule = gains.resolved(steps, task.domain.transform.unit)
        self.a: Array = None if a is None else box.moved(a)
        self.c: Array = None if c is None else box.moved(c)
        self.average = False if average is None and gains.sets_step else average
        self.guard = not gains.sets_step if guard is None else guard
        self.supervised = not task.paired and (
            self.guard or c is None or task.tolerance is not None
        )
        self.state = State(point=box.start, average=box.start, path=0 * box.start)

    def _gradients(self, gains: Gains) -> int:
        if gains.sets_step or self.task.paired:
            return 1
        affordable = min(self.task.budget // (2 * AMPLE_STEPS), self.dim // 2, MOST_GRADIENTS)
        return max(min(affordable, self.most // 16), (self.task.batch_size or 0) // 2, 1)

    def _size(self) -> int:
        if self.task.paired:
            return 2
        return min(2 * (self.per_step - self.state.drawn % self.per_step), self.most)

    @property
    def _fading(self) -> float:
        """a_n / a_1."""
        return self.schedule.step(self.state.steps + 1) / self.schedule.step(1)

    def _width(self, n: int) -> Array:
        if self.c is not None:
            return self.c * self.schedule.width(n)
        if self.task.paired or self.a is not None:
            return 0.75 * FIRST_STEP * self.schedule.width(n)
        return self.state.calibration.width(self._fading)

    def _draw(self, size: int) -> Round:
        state, box, count = self.state, self.box, size // 2
        n = state.drawn // self.per_step + 1
        if self.along_axes:
            directions = zeros((count, self.dim), state.point)
            directions[np.arange(count), (state.drawn + np.arange(count)) % self.dim] = 1
        else:
            draw = segmented if self.segmented else draws.signs
            directions = draw(self.task.rng, (count, self.dim), state.point)
        state.drawn += count
        nominal = self._width(n)
        width = box.across_grid(state.point, nominal)
        data = {"directions": directions, "width": width, "n": n}
        if self.a is None:
            # With the path as it is now: steps under way together cannot undo each other.
            data |= {"along": directions @ state.path, "stretch": width / nominal}
        if self.c is None:
            width = data["width"] = box.across_grid(state.point, box.inside(state.point, nominal))
        return Round("probes", mirrored(box.dithered(state.point, count), width * directions), data)

    def _learn(self, round_: Round) -> None:
        state, rises = self.state, rises_of(round_.values)
        if min(round_.values) == math.inf and state.evidence.lowest is not None:
            self._back_off()
        standard = self.box.moved(state.rises.standardised(rises))
        directions = round_.data["directions"]
        if self.a is None:
            move = standard @ directions
            state.agreement -= float(standard @ round_.data["along"])
            if self.box.stepped:
                move = move * round_.data["stretch"]
        else:
            move = self._textbook_move(round_, rises, standard)
        state.gathered = state.gathered + move
        state.pairs += len(rises)
        state.calibration.steer(
            state.rises.typical < SIGNAL * self.noise or not any(rises), len(rises)
        )
        if state.pairs >= self.per_step or (self.a is None and not self.along_axes):
            self._step()

    def _textbook_move(self, round_: Round, rises: list[float], standard: Array) -> Array:
        """a_n ĝ, summed over the round. A failed probe counts as much worse than its partner."""
        box, data = self.box, round_.data
        known = box.moved(np.isfinite(rises))
        stand_in = standard * self.state.rises.typical
        measured = box.moved(np.where(np.isfinite(rises), rises, 0.0)) + (1 - known) * stand_in
        if self.along_axes:
            total = measured @ data["directions"] / data["width"]
        else:
            total = len(rises) * simultaneous_gradient(measured, data["directions"], data["width"])
        return self.a * self.schedule.step(data["n"]) * total

    def _step(self) -> None:
        state, box = self.state, self.box
        estimates = state.pairs / self.dim if self.along_axes else state.pairs
        if self.a is None:
            move = self._calibrated_move(state.gathered / math.sqrt(estimates))
        else:
            move = state.gathered * (state.caution / estimates)
            if self.guard:
                move = move * (FIRST_STEP / max(float(abs(move).max()), FIRST_STEP))
        if self.injected_noise:
            # Maryak and Chin's schedule: a variance that falls as a_n / log log n.
            cooling = self._fading / math.log(math.log(state.steps + math.e**math.e))
            size = self.injected_noise * FIRST_STEP * math.sqrt(cooling)
            move = move + size * draws.normal(self.task.rng, (self.dim,), state.point)
        before, state.point = state.point, box.clip(state.point - move)
        state.steps += 1
        state.average = tail_average(state.average, state.point, state.steps, AVERAGE_POWER)
        if self.a is None:
            length = self._length(state.pairs)
            rate = min(PATH * state.pairs / (self.dim + state.pairs), 1.0)
            taken = (state.point - before) / length
            if box.stepped or self.injected_noise:
                taken = box.xp.where(taken == 0, 0.0, -state.gathered / math.sqrt(estimates))
            state.path = extend_path(state.path, taken.clip(-3, 3), rate)
            agreement = state.agreement / math.sqrt(estimates * self.dim)
            state.calibration.adapt(agreement, state.pairs / (self.dim + state.pairs))
        elif not float(abs(state.point).max()) < 1e15:
            state.point, state.stalled = before, True
        state.gathered, state.pairs, state.agreement = 0.0, 0, 0.0

    def _length(self, pairs: int) -> float:
        """The best step in each parameter on a sphere, for a gradient from so many pairs."""
        reach = self.state.calibration.reach * self._fading
        return reach * math.sqrt(pairs * self.dim) / (self.dim + pairs)

    def _calibrated_move(self, direction: Array) -> Array:
        return self._length(self.state.pairs) * direction

    def _back_off(self) -> None:
        """Move halfway to a point that worked."""
        state = self.state
        state.point = self.halfway_to_safety(state.point)
        state.calibration.reach *= 0.9
        state.calibration.clear *= 0.7

    def _retreat(self, point: Array) -> None:
        if self.guard and not self.injected_noise:
            state = self.state
            state.point = state.average = point
            state.caution /= 2
            state.calibration.reach /= 2

    def _recommend(self) -> Array:
        noisy = self.state.evidence.noisy or self.task.paired
        averaging = noisy if self.average is None else self.average
        return self.state.average if averaging else self.state.point

    def _notes(self) -> tuple[str, ...]:
        notes: tuple[str, ...] = ()
        if not self.schedule.converges:
            notes += ("The gains do not meet the conditions γ > 0, α ≤ 1 and α − γ > ½.",)
        if self.state.stalled:
            notes += ("The iteration diverged: lower a, leave it out, or set guard=True.",)
        return notes

    def _details(self) -> SPSADetails:
        state, schedule, n = self.state, self.schedule, max(self.state.steps, 1)
        transform, width = self.box.transform, self._width(n)
        if self.a is None:
            gain = self._length(self.per_step) * width / (state.rises.typical or math.nan)
            a = gain * math.sqrt(1 if self.along_axes else self.per_step) / schedule.step(n)
        else:
            a = self.a * state.caution
        a, c = a * transform.unit**2, width / schedule.width(n) * transform.unit
        gradients = 1 if self.along_axes else self.per_step
        iterate = transform.to_user(state.point, rounded=False)
        return SPSADetails(_one_if_equal(a), _one_if_equal(c), *schedule, gradients, iterate)


def _one_if_equal(gain: Array) -> Array:
    return gain if float(gain.max() - gain.min()) > 1e-6 * float(gain[0]) else float(gain[0])
