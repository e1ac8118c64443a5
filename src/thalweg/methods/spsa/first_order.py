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
from thalweg.methods.box import WIDEST, Box
from thalweg.methods.differences import DifferenceScale, central_differences
from thalweg.methods.protocol import Task
from thalweg.methods.round_state import Round, RoundState
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.spsa.details import SPSADetails, one_if_equal
from thalweg.methods.spsa.gains import Calibration, Gains, schedule_notes
from thalweg.methods.spsa.shrinkage import Comparisons
from thalweg.surrogate.prediction import MAX_PARAMETERS
from thalweg.surrogate.replicates import Moments

ALONG_AXES = "axes"  # the perturbation of FDSA
AVERAGE_POWER = 3.0  # the mean is mostly of the last third of the iterates
AMPLE_STEPS = 100  # beyond these, averaging gradients loses little and saves time
MOST_GRADIENTS = 16
CLEAR_DIFFERENCE = 3.0  # perturbations widen until a typical difference is this many noise levels
SURE_OFFSET = 4.5  # standard errors, which even matches pass in under one run of a thousand
DIVERGED = 1e15  # search units from the start, where a first step is lost in rounding
SURE_GAIN = 0.99  # a search has picked its answer by the same luck that is being judged
UNPROVEN = "The comparisons do not yet show that the answer is better than the start."


@dataclass(kw_only=True)
class State(RoundState):
    """Arrays are (d,).

    Attributes
    ----------
    path
        A fading sum of the directions of recent steps.
    gathered, pairs, agreement
        For the next step: the sum of the estimates so far, from how many pairs, and its product
        with the path.
    drawn
        The pairs of all rounds.
    caution
        The factor that the guard has put on a given `a`.
    outcomes
        Of the differences in a run of comparisons.
    """

    point: Array
    average: Array
    path: Array
    gathered: Array = 0.0
    pairs: int = 0
    agreement: float = 0.0
    drawn: int = 0
    caution: float = 1.0
    outcomes: Moments = field(default_factory=Moments)
    comparisons: Comparisons = field(default_factory=Comparisons)
    scale: DifferenceScale = field(default_factory=DifferenceScale)
    calibration: Calibration = field(default_factory=Calibration)


class FirstOrderSearch(RoundSearch):
    """The keywords are the settings of `SPSA`, and None where they are left out."""

    state: State
    handles_pairs = True

    def __init__(
        self,
        task: Task,
        gains: Gains,
        *,
        perturbation: str,
        gradients: int | None,
        average: bool | None,
        guard: bool | None,
        injected_noise: float,
    ) -> None:
        super().__init__(task)
        self.box = box = Box(task, task.template)
        self.along_axes, self.segmented = perturbation == ALONG_AXES, perturbation == "segmented"
        self.injected_noise = injected_noise
        self.per_step = self.dim if self.along_axes else gradients or self._gradients(gains)
        steps = max(task.budget // (2 * self.per_step), 1)
        a, c, self.schedule = gains.resolved(steps, task.domain.transform.unit)
        self._first_gain = self.schedule.step(1)
        self.a: Array = None if a is None else box.moved(a)
        self.c: Array = None if c is None else box.moved(c)
        # Whether a round of any size makes a step. Else steps are as the textbook has them.
        self._any_size = a is None and not self.along_axes and not task.paired
        self.average = False if average is None and gains.sets_step else average
        self.guard = not gains.sets_step if guard is None else guard
        self.supervised = not task.paired and (self.guard or task.tolerance is not None)
        self._weighs = task.paired and task.template is None and self.dim <= MAX_PARAMETERS
        self.state = State(point=box.start, average=box.start, path=0 * box.start)

    def _gradients(self, gains: Gains) -> int:
        if gains.sets_step or self.task.paired:
            return 1
        affordable = min(self.task.budget // (2 * AMPLE_STEPS), self.dim // 2, MOST_GRADIENTS)
        return max(min(affordable, self.most // 6), 1)

    def _size(self) -> int:
        if self.task.paired:
            return 2
        wanted = (
            self.per_step if self._any_size else self.per_step - self.state.drawn % self.per_step
        )
        return min(2 * wanted, self.most)

    @property
    def _fills_batches(self) -> bool:
        return self._any_size

    @property
    def _fading(self) -> float:
        """a_n / a_1."""
        return self.schedule.step(self.state.steps + 1) / self._first_gain

    def _width(self, n: int) -> Array:
        if self.c is not None:
            return self.c * self.schedule.width(n)
        if self.task.paired or self.a is not None:  # no check shows the noise
            return WIDEST * self.schedule.width(n)
        return max(self.state.calibration.width(self._fading), self.box.coarseness)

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
        fitted = box.inside(state.point, nominal) if self.c is None else nominal
        width = box.across_grid(state.point, fitted)
        data = {"directions": directions, "width": width, "n": n}
        if self.a is None:
            # With the path as it is now: steps under way together cannot undo each other.
            data["along"] = box.dot(directions, state.path)
            data["stretch"] = self._stretch(nominal)
        return Round("probes", mirrored(box.dithered(state.point, count), width * directions), data)

    def _stretch(self, nominal: Array) -> Array | None:
        """Calibrated steps are in proportion to the perturbations, where those differ."""
        if self.c is None and not self.box.stepped:
            return None
        usual = nominal if self.c is None else nominal.mean()
        return self.box.across_grid(self.state.point, nominal) / usual

    def _learn(self, round_: Round) -> None:
        state, data, differences = self.state, round_.data, central_differences(round_.values)
        if self.task.paired:
            state.outcomes = state.outcomes.merged(list(filter(math.isfinite, differences)))
            differences = [difference - self._offset for difference in differences]
        if min(round_.values) == math.inf:
            state.point = self.halfway_to_safety(state.point)
            state.calibration.back_off()
        standard = state.scale.standardised(differences)
        if self._weighs and math.isfinite(differences[0]):
            plus, minus = round_.points
            centre, limited = (plus + minus) / 2, standard[0] * state.scale.typical
            state.comparisons.add(centre - self.box.start, (plus - minus) / 2, limited)
        if self.a is None:
            weights = self.box.moved(standard)
            estimate = self.box.dot(weights, data["directions"])
            estimate = estimate if data["stretch"] is None else estimate * data["stretch"]
            state.agreement += float(self.box.dot(weights, data["along"]))
            faint = state.scale.typical < CLEAR_DIFFERENCE * self.noise or not any(differences)
            state.calibration.steer(faint, len(differences))
        else:
            estimate = self._textbook_step(round_, differences, standard)
        state.gathered = state.gathered + estimate if state.pairs else estimate
        state.pairs += len(differences)
        if state.pairs >= self.per_step or self._any_size:
            self._step()

    @property
    def _offset(self) -> float:
        """Plus and minus are drawn alike, so a lasting lead of either is the score's own zero."""
        seen = self.state.outcomes
        sure = (seen.count * seen.mean) ** 2 > SURE_OFFSET**2 * (
            seen.scatter + seen.count * seen.mean**2
        )
        return seen.mean if sure else 0.0

    def _textbook_step(
        self, round_: Round, differences: list[float], standard: list[float]
    ) -> Array:
        """a_n ĝ, summed over the round. A failed probe counts as much worse than its partner."""
        data, typical = round_.data, self.state.scale.typical
        pairs = zip(differences, standard, strict=True)
        measured = self.box.moved([d if math.isfinite(d) else s * typical for d, s in pairs])
        gain = self.schedule.step(data["n"])
        if self.along_axes:
            return gain * self.a * (measured @ data["directions"]) / data["width"]
        gradient = simultaneous_gradient(measured, data["directions"], data["width"])
        return gain * len(differences) * self.a * gradient

    def _step(self) -> None:
        state, before = self.state, self.state.point
        estimates = state.pairs / self.dim if self.along_axes else state.pairs
        if self.a is None:
            move = state.gathered * (self._length(state.pairs) / math.sqrt(estimates))
        else:
            move = state.gathered * (state.caution / estimates)
            if self.guard:
                move = move * (FIRST_STEP / max(float(abs(move).max()), FIRST_STEP))
        if self.injected_noise:
            # Maryak and Chin's schedule: a variance that falls as a_n / log log n.
            cooling = self._fading / math.log(math.log(state.steps + math.e**math.e))
            size = self.injected_noise * FIRST_STEP * math.sqrt(cooling)
            move = move + size * draws.normal(self.task.rng, (self.dim,), before)
        state.point = self.box.clip(before - move)
        if self.a is None:
            self._adapt(before, estimates)
        elif not self.guard and not float(abs(state.point).max()) < DIVERGED:
            state.point, state.stalled = before, True
        state.steps += 1
        if self._averaging:
            state.average = tail_average(state.average, state.point, state.steps, AVERAGE_POWER)
        else:
            state.average = state.point
        state.gathered, state.pairs, state.agreement = 0.0, 0, 0.0

    def _adapt(self, before: Array, estimates: float) -> None:
        state, box = self.state, self.box
        share, uphill = state.pairs / (self.dim + state.pairs), state.gathered
        if box.bounded:  # pushing against a bound is no reason for longer steps
            uphill = uphill * (state.point != before)
        if box.stepped or self.c is not None:
            uphill = uphill.clip(-3 * math.sqrt(estimates), 3 * math.sqrt(estimates))
        state.path = extend_path(state.path, uphill, share, estimates)
        state.calibration.adapt(state.agreement / math.sqrt(estimates * self.dim), share)

    def _length(self, pairs: int) -> float:
        """The best step in each parameter on a sphere, for a gradient from so many pairs."""
        reach = self.state.calibration.reach * self._fading
        return reach * math.sqrt(pairs * self.dim) / (self.dim + pairs)

    def _retreat(self, point: Array) -> None:
        if self.guard and not self.injected_noise:
            state = self.state
            state.point = state.average = point
            state.caution /= 2
            state.calibration.reach /= 2

    @property
    def _averaging(self) -> bool:
        if self.average is None:
            return self.state.replicates.noisy or self.task.paired or self.box.stepped
        return self.average

    def _recommend(self) -> Array:
        state, start = self.state, self.box.start
        bowl = state.comparisons.bowl(state.average - start) if self.average is None else None
        return state.average if bowl is None else self.box.clip(start + bowl.supported())

    @property
    def _unproven(self) -> bool:
        """Whether comparisons leave open that the rounded answer is worse than the start."""
        if not self._weighs:
            return False
        start, snap = self.box.start, self.task.domain.snap
        bowl = self.state.comparisons.bowl(self.state.average - start)
        return bowl is None or bowl.chance_of_gain(snap(self._recommend()) - start) < SURE_GAIN

    def _notes(self) -> tuple[str, ...]:
        advice = "The iteration diverged: lower a, leave it out, or set guard=True."
        notes = schedule_notes(self.schedule) + (advice,) * self.state.stalled
        offset = f"Plus led by {-2 * self._offset:.3g} on average, which is taken as a draw."
        return notes + (offset,) * bool(self._offset) + (UNPROVEN,) * self._unproven

    def _details(self) -> SPSADetails:
        state, schedule, transform = self.state, self.schedule, self.box.transform
        n, gradients = max(state.steps, 1), 1 if self.along_axes else self.per_step
        width = self._width(n)
        if self.a is None:
            slope = (state.scale.typical or math.nan) / width
            a = self._length(self.per_step) * math.sqrt(gradients) / slope / schedule.step(n)
            a = a if self.c is None else a * width / width.mean()
        else:
            a = self.a * state.caution
        a, c = a * transform.unit**2, width / schedule.width(n) * transform.unit
        iterate = transform.to_user(state.point, rounded=False)
        return SPSADetails(one_if_equal(a), one_if_equal(c), *schedule, gradients, iterate)
