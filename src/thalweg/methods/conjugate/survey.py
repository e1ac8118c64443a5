"""Steps along each parameter that has no bounds to give its scale, before all move at once."""

import math
from dataclasses import dataclass

import numpy as np

from thalweg.methods.box import WIDEST
from thalweg.methods.protocol import Task
from thalweg.methods.round_state import Round, RoundState
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.step_lengths import ODD, Effects, Probe, step_lengths

ORDINARY = 0.1, 10.0  # a start whose numbers all have such sizes gives steps that will do
AFFORDABLE = 20  # evaluations in the budget for each such parameter, since a step costs one
CLEAR = 100  # noise levels that a step must change the value by, for its curvature to show
PATIENCE = 12  # probes for each, after which missing results are not waited for


@dataclass(kw_only=True)
class State(RoundState):
    """Lists and arrays have an entry for each parameter. It stalls when the `factors` are final."""

    tried: list[list[Probe]]
    wanted: np.ndarray
    factors: np.ndarray
    drawn: int = 0
    mirrored: bool = False


class Survey(RoundSearch):
    state: State
    unit = 1

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.free = task.domain.guessed & ~task.domain.discrete
        first = self.free * np.where(task.start + WIDEST <= task.domain.upper, WIDEST, -WIDEST)
        self.state = State(
            tried=[[] for _ in range(self.dim)], wanted=first, factors=np.ones(self.dim)
        )

    @staticmethod
    def pays(task: Task) -> bool:
        t, free = task.domain.transform, task.domain.guessed & ~task.domain.discrete
        odd = (t.origin == 0) | (t.unit < ORDINARY[0]) | (t.unit > ORDINARY[1])
        return bool((odd & free).any() and AFFORDABLE * free.sum() <= task.budget)

    @property
    def _fills_batches(self) -> bool:
        return False

    def _size(self) -> int:
        return min(int(np.count_nonzero(self.state.wanted)), self.most)

    def _draw(self, size: int) -> Round:
        """Asked for more while it waits, it repeats the steps that are missing."""
        state, axes = self.state, np.flatnonzero(self.state.wanted)
        axes = axes[(state.drawn + np.arange(size)) % len(axes)]
        state.drawn += size
        points = np.tile(self.task.start, (size, 1))
        points[np.arange(size), axes] += state.wanted[axes]
        return Round("axes", points, {"axes": axes, "steps": state.wanted[axes]})

    def _learn(self, round_: Round) -> None:
        state, base = self.state, self.state.replicates.first
        axes, steps = round_.data["axes"], round_.data["steps"]
        if state.stalled or base is None:
            state.stalled = True
            return
        for axis, step, value in zip(axes, steps, round_.values, strict=True):
            if not math.isnan(value) and step == state.wanted[axis]:
                state.tried[axis].append((float(step), value - base.value))
                state.wanted[axis] = 0
        if not state.wanted.any():
            self._plan_steps(abs(base.value))
        state.stalled = not state.wanted.any() or state.issued > PATIENCE * (self.free.sum() + 3)

    def _plan_steps(self, size: float) -> None:
        """Correct the steps that are far off, and then mirror them to see how each line curves."""
        state, domain, start = self.state, self.task.domain, self.task.start
        if state.mirrored:
            if axes := [axis for axis, tries in enumerate(state.tried) if len(tries) == 2]:
                lengths = _even_lengths(np.array([state.tried[axis] for axis in axes]))
                state.factors[axes] = 2.0 ** np.round(np.log2(lengths / WIDEST))
            return
        effects = Effects.of(state.tried, size, self.noise)
        state.wanted, state.factors = step_lengths(domain, start, state.tried, effects, self.free)
        if not state.wanted.any() and effects.aim > CLEAR * self.noise:
            state.tried, state.mirrored = [effects.fair(tries)[-1:] for tries in state.tried], True
            back = np.array([-tries[0][0] if tries else 0 for tries in state.tried])
            state.wanted = back * (domain.lower <= start + back) * (start + back <= domain.upper)

    def _recommend(self) -> np.ndarray:
        return self.task.start

    def _details(self) -> None:
        return None


def _even_lengths(pairs: np.ndarray) -> np.ndarray:
    """The steps that have equal effects, from each parameter's two probes, (n, 2, 2).

    That effect is what a line usually has to gain, or where lines are straight, what it now is.
    """
    (steps, ahead), behind = pairs[:, 0].T, pairs[:, 1, 1]
    behind = np.where(behind < np.inf, behind, -ahead)
    slopes, bends = abs(ahead - behind) / 2, abs(ahead + behind) / 2
    effect = np.median(slopes + bends)
    gain = np.median(slopes**2 / (4 * bends + 1e-12 * slopes))
    effect = max(gain, effect / ODD) if gain < ODD * effect else effect
    return abs(steps) * 2 * effect / (slopes + np.hypot(slopes, 2 * np.sqrt(bends * effect)))
