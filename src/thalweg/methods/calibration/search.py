"""The course of a calibration, where it differs from that of any search with a surrogate."""

from dataclasses import replace

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.calibration.averaging import Averaging
from thalweg.methods.calibration.descent import Descent, judge_forecasts
from thalweg.methods.calibration.local import OUTPUTS, noise_in
from thalweg.methods.calibration.rounding import LUCK, rounding_in
from thalweg.methods.model_based.answer import RAN_AWAY, measured
from thalweg.methods.model_based.designs import AxisSteps
from thalweg.methods.model_based.parts import Parts, Situation
from thalweg.methods.model_based.regime import in_regime
from thalweg.methods.model_based.repeats import repeat_if_wanted, twin_if_wanted
from thalweg.methods.model_based.rescaled import RescaledSearch
from thalweg.methods.model_based.scales import output_scales
from thalweg.methods.model_based.state import State
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate, Task
from thalweg.methods.spreading import among
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.emulator import NOISY
from thalweg.surrogate.training import TrainingData

DESIGN_SHARE = 0.6  # the most of a budget that goes to the first design
AXIS_STEP, CLOUD = 0.1, 0.3  # the length of a first step along one parameter, and along all
LOUD = 20.0  # noise decides how to search once a step promises fewer of its standard deviations
SETBACKS = 5  # misses in a row, after which noise is looked for
ROUGH = 3  # signs of noise, after which equal repeats suggest a frozen seed
LATE = 15  # trials for each parameter, after which it is in any case
WORTH_A_WORD = 1e-4  # of the misfit


class FirstSteps(AxisSteps):
    """A step along each parameter. If the budget cannot pay for those, fewer in random directions,
    whose span then holds the steps: outputs seldom depend on many combinations of parameters."""

    def size(self, now: Situation) -> int:
        task = now.task
        if now.best is None and not now.state.noisy:
            return super().size(now)
        full = _along_axes(task)
        return full if full <= max(DESIGN_SHARE * task.budget, 3) else max(task.budget // 3, 3)

    def point(self, now: Situation) -> np.ndarray:
        task, domain = now.task, now.task.domain
        if now.state.episode.first or not len(now.data.taken) or self.size(now) > domain.dim:
            return super().point(replace(now, state=replace(now.state, noisy=False)))
        move = task.rng.standard_normal(domain.dim) * CLOUD / domain.dim**0.5
        return domain.admit(task.start + move, task.rng)


def _along_axes(task: Task) -> int:
    """The start, the middle of the box if that is another point, and a step along each axis."""
    domain = task.domain
    return domain.dim + 1 + bool((domain.snap(domain.middle) != task.start).any())


PARTS = Parts(
    FirstSteps(AXIS_STEP), local=True, exact=Descent.adapted, noisy=Averaging.fitted, confirming=0
)


def _not_by_luck(now: Situation, found: Estimate) -> Estimate:
    """Of the runs that rounding leaves as good as the best, the best by their smooth mean."""
    data, goal, minima = now.data, now.task.goal, now.state.minima
    if not (minima and found.feasible and (size := (rounding := rounding_in(data, goal)).dent)):
        return found
    assert isinstance(goal, Misfit)
    samples, domain = data.samples, data.domain
    near = abs(domain.offsets(samples.points, found.point)).max(1) < AXIS_STEP
    rivals = (samples.values <= found.value + LUCK * size) & near & (samples.violation == 0)
    rows = [row for row in np.flatnonzero(rivals).tolist() if domain.allows(samples.points[row])]
    rows = [row for row in rows if not samples.context[row].any()]
    losses = Assessment(data, goal, found.point).misfit.losses(samples.points[rows])
    converged = minima[0].converged and minima[0].value <= found.value + LUCK * size
    notes = (rounding.note(goal),) * (size > WORTH_A_WORD * found.value)
    return replace(measured(now, rows[int(losses.argmin())]), converged=converged, notes=notes)


class CalibrationSearch(RescaledSearch):
    """It takes the simulator for exact until its steps miss, since a repeat costs a whole run."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, PARTS)

    @property
    def _first_steps(self) -> int:
        return _along_axes(self.outer)

    def _axis_scales(self, data: TrainingData, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return output_scales(data, best)

    def _situation(self, data: TrainingData, trial: int) -> Situation:
        state = self.state
        noise = 0.0 if state.noisy or not data.noise.known else noise_in(data, self.task.goal)
        loud = bool(noise) and self._is_loud(data, noise)
        noisy = bool(state.noisy or loud or data.noisy_constraints.any())
        self._step = self._step if noisy == state.noisy else None
        judge_forecasts(now := self._in_regime(self.task, data, state, noisy))
        return now

    def _is_loud(self, data: TrainingData, noise: float) -> bool:
        episode = self.state.episode
        if episode.record.suspicions >= ROUGH:
            return True
        if (
            self.state.rough and not data.noise.size
        ):  # a frozen seed, found by a descent that stalled
            return not episode.first
        return LOUD * noise > episode.record.gain

    def _in_regime(self, task: Task, data: TrainingData, state: State, noisy: bool) -> Situation:
        if noisy and not state.noisy and (learned := state.episode.learned.get(OUTPUTS)):
            state.episode.learned[OUTPUTS] = learned.expecting(NOISY)
        return in_regime(task, data, state, self.parts, noisy)

    def _repeat(self, now: Situation) -> np.ndarray | None:
        data, state, episode, dim = now.data, now.state, now.state.episode, now.task.domain.dim
        if data.noise.size or state.noisy or now.best is None:
            return None
        best, wanted = now.own.points[now.best], []
        if not data.noise.known:
            # A batch has room for a repeat, and a seed is a hint.
            hinted = episode.record.suspicions or now.task.seeded or len(data.waiting)
            dent, _, coarse = rounding_in(data, now.task.goal)
            hinted = hinted or (coarse and LOUD * dent > episode.record.gain)
            ending = now.remaining <= min(2, state.proposed - dim - 2)
            wanted = [best] * bool(hinted or ending)
        elif episode.record.suspicions >= ROUGH and not data.noise.stated:
            state.rough, wanted = True, twin_if_wanted(RawTrials(data), best)
        if wanted:
            return None if among(wanted[0], data.waiting) else wanted[0]
        late = state.proposed >= LATE * (dim + 1) or np.ptp(now.own.values) == 0
        return repeat_if_wanted(now) if late or episode.record.setbacks >= SETBACKS else None

    def _answer(self, task: Task, state: State) -> Estimate:
        data = task.training_data()
        noisy = state.noisy or (data.noise.size > 0 and len(data.samples) > 1)
        now = self._in_regime(task, data, state, noisy)
        if (best := data.best(data.samples)) is None:
            return best_measurement(task)
        found = measured(now, best)
        if np.ptp(data.samples.values) == 0 and len(data.samples) > 1:
            return replace(found, converged=False, trend=False)
        if task.domain.ran_away(found.point):
            return replace(found, converged=False, notes=(RAN_AWAY,))
        if not state.noisy:
            return _not_by_luck(now, found)
        step = Averaging.fitted(now)
        if step.misfit.constraints and not step.misfit.allows(step.centre):
            return found
        return replace(found, point=step.centre, trial=None, converged=state.converged)
