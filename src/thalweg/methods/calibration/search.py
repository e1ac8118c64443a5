"""The course of a calibration, where it differs from that of any search with a surrogate."""

from dataclasses import replace

import numpy as np

from thalweg.methods.calibration.averaging import Averaging
from thalweg.methods.calibration.descent import Descent, judge_forecasts
from thalweg.methods.calibration.local import OUTPUTS
from thalweg.methods.model_based.answer import RAN_AWAY, measured
from thalweg.methods.model_based.designs import AxisSteps
from thalweg.methods.model_based.parts import Parts, Situation
from thalweg.methods.model_based.regime import in_regime
from thalweg.methods.model_based.repeats import repeat_if_wanted
from thalweg.methods.model_based.rescaled import RescaledSearch
from thalweg.methods.model_based.restarts import ran_away
from thalweg.methods.model_based.state import State
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate, Task
from thalweg.methods.spreading import among
from thalweg.surrogate.emulator import NOISY
from thalweg.surrogate.training import TrainingData

DESIGN_SHARE = 0.6  # the most of a budget that goes to the first design
AXIS_STEP, CLOUD = 0.1, 0.3  # the length of a first step along one parameter, and along all
LOUD = 20.0  # noise decides how to search once a step promises fewer of its standard deviations
SETBACKS = 2  # misses in a row, after which noise is looked for
LATE = 6  # trials for each parameter, after which it is in any case


class FirstSteps(AxisSteps):
    """A step along each parameter. If the budget cannot pay for those, fewer in random directions,
    whose span then holds the steps: outputs seldom depend on many combinations of parameters."""

    def size(self, now: Situation) -> int:
        task, domain = now.task, now.task.domain
        if now.best is None and not now.state.noisy:
            return super().size(now)
        full = domain.dim + 1 + bool((domain.snap(domain.middle) != task.start).any())
        return full if full <= max(DESIGN_SHARE * task.budget, 3) else max(task.budget // 3, 3)

    def point(self, now: Situation) -> np.ndarray:
        task, domain = now.task, now.task.domain
        if now.state.episode.first or not len(now.data.taken) or self.size(now) > domain.dim:
            return super().point(replace(now, state=replace(now.state, noisy=False)))
        move = task.rng.standard_normal(domain.dim) * CLOUD / domain.dim**0.5
        return domain.admit(task.start + move, task.rng)


PARTS = Parts(
    FirstSteps(AXIS_STEP), local=True, exact=Descent.adapted, noisy=Averaging.fitted, confirming=0
)


class CalibrationSearch(RescaledSearch):
    """It takes the simulator for exact until its steps miss, since a repeat costs a whole run."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, PARTS)
        self.state.settled = True

    def _situation(self, data: TrainingData, trial: int) -> Situation:
        state, noise = self.state, data.noise.size
        loud = LOUD * noise > max(state.episode.gain, 0)
        noisy = state.noisy or loud or data.noisy_constraints.any()
        if noisy and not state.noisy and (learned := state.episode.learned.get(OUTPUTS)):
            state.episode.learned[OUTPUTS] = learned.expecting(NOISY)
        now = in_regime(self.task, data, state, self.parts, bool(noisy))
        judge_forecasts(now)
        return now

    def _repeat(self, now: Situation) -> np.ndarray | None:
        data, state, dim = now.data, now.state, now.task.domain.dim
        if data.noise.size or now.best is None:
            return None
        best = now.own.points[now.best]
        late = state.proposed >= LATE * (dim + 1) or now.remaining <= min(
            2, state.proposed - dim - 2
        )
        if state.episode.setbacks >= SETBACKS or late or np.ptp(now.own.values) == 0:
            return repeat_if_wanted(now)
        unsure = (now.task.seeded or len(data.waiting)) and not data.noise.known
        return best if unsure and not among(best, data.waiting) else None

    def _answer(self, task: Task, state: State) -> Estimate:
        data = task.training_data()
        noisy = state.noisy or data.noise.size > 0
        now = in_regime(task, data, state, self.parts, state.noisy)
        if (best := data.best(data.samples)) is None:
            return best_measurement(task)
        found = measured(now, best)
        if np.ptp(data.samples.values) == 0 and len(data.samples) > 1:
            return replace(found, converged=False, trend=False)
        if ran_away(found.point):
            return replace(found, converged=False, notes=(RAN_AWAY,))
        if not (noisy and state.noisy):
            return found
        step = Averaging.fitted(now)
        if step.misfit.constraints and not step.misfit.allows(step.centre):
            return found
        return replace(found, point=step.centre, trial=None, converged=state.converged)
