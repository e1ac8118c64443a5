"""Spends evaluations on a search's claim of success, before the run believes it."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.goal import Goal, infeasible
from thalweg.methods.calibration.rounding import rounding_in
from thalweg.methods.protocol import Estimate, Task
from thalweg.methods.spreading import among
from thalweg.running.poll import Poll, PollMove
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.error_bars import Mean, replicates_error
from thalweg.surrogate.noise import ENOUGH_REPEATS, ROUNDING
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.training import TrainingData

SURE = 3  # standard errors; claims are tested again and again, so two would often be luck
PRECISION = 1e-9  # of the first values' gap: what may be left to gain, without a tolerance
DENTS = 5  # times the jumps of a function that is rough by rounding: such gains are no gains
AT_ONCE, MOST_REPEATS = 4, 40  # of the repeats that look for noise; beyond that many, they fail
SUSPECTS = 4  # a rare large value in a short history is among so many in 95% of runs
TARGET_SHARE, TARGET_LEAST = 0.4, 10  # of the trials so far: the most that measure a noisy target
POINTS_PER_PARAMETER = 4  # of a noisy poll, which may cost as much as the run before it
CENTRE = 3  # times as many measurements as a step has, since every step is compared with it
UNASKED = -1


@dataclass
class Audit:
    """Of the claim that `point` meets a `target` or, without one, is a minimum.

    It repeats measurements until noise is found or ruled out, and measures the point or polls its
    surroundings. Before it agrees, it repeats the values that stand out most.

    Attributes
    ----------
    value, value_err, noise
        As claimed, and then as measured.
    first, end
        The ids between which trials may be its own.
    queue, awaited
        What is to be proposed, and the trials whose results are not in.
    repeated, suspected
        How many repeats have looked for noise, and whether suspects were among them.
    polled
        The trials that measure the target, or that answer the poll's moves in their order.
    finding, upheld
        The poll's, and the audit's; None until they end.
    """

    point: np.ndarray
    value: float
    value_err: float
    noise: float
    first: int
    end: int
    target: float | None = None
    queue: list[PollMove] = field(default_factory=list)
    awaited: list[int] = field(default_factory=list)
    repeated: int = 0
    suspected: bool = False
    poll: Poll | None = None
    polled: list[int] = field(default_factory=list)
    finding: bool | None = None
    upheld: bool | None = None

    @classmethod
    def of(cls, claim: Estimate, first: int, target: float | None = None) -> Self:
        numbers = map(float, (claim.value, claim.value_err, np.nan_to_num(claim.noise)))
        point, (value, err, noise) = np.array(to_numpy(claim.point), float), numbers
        return cls(point, value, err, noise, first, first, target)

    def propose(self, task: Task, ids: range) -> np.ndarray:
        """Points for the first of these trials, as many as it has."""
        moves, self.queue = self.queue[: len(ids)], self.queue[len(ids) :]
        self.awaited += ids[: len(moves)]
        self.end = ids.start + len(moves)
        if UNASKED in self.polled:
            slot = 0
            for trial in ids[: len(moves)]:
                self.polled[slot := self.polled.index(UNASKED, slot)] = trial
        return np.reshape([self._placed(task, move) for move in moves], (-1, task.domain.dim))

    def fits(self, task: Task, restrictions: Restrictions | None) -> bool:
        """Whether a batch with these can have the points that are queued."""
        if restrictions is None:
            return True
        allowed = (restrictions.domain.allows(self._placed(task, move)) for move in self.queue)
        return not restrictions.shared.any() and all(allowed)

    def advance(self, task: Task) -> None:
        """Plan the next round, or come to an end. To be called once all results are in."""
        while not self.queue and self.upheld is None:
            if self.poll is not None and self.finding is None:
                if self._go_on_polling(task, self.poll):
                    continue
                return
            history = RawTrials(data := task.training_data())
            louder = history.spikes.missed_by(self.noise) or (data.noise.size and not self.noise)
            if louder or self.repeated > MOST_REPEATS or self.finding is False:
                self.upheld = False
            elif repeats := self._repeats(history):
                self.queue, self.repeated = repeats, self.repeated + len(repeats)
            elif self.target is not None:
                self._measure_target(task.goal, data, self.target)
            elif self.poll is None:
                self.poll = self._poll(task, history)
            else:
                self.upheld = True

    def _placed(self, task: Task, move: PollMove) -> np.ndarray:
        point = move.made(self.point)
        if (task.domain.region is None and task.domain.pool is None) or not move.axes:
            return point
        return task.domain.admit(point, np.random.default_rng(0))

    def _repeats(self, history: RawTrials) -> list[PollMove]:
        """Of the values most likely to be rare large ones, and if it seems exact, of the point."""
        noise, samples = history.data.noise, history.data.samples
        if noise.stated:
            return []
        lacking = min(max(ENOUGH_REPEATS, noise.doubt.value) - noise.repeats, AT_ONCE)
        count = max(lacking - 1, 0) * (not self.noise)
        if not self.suspected and (self.target is not None or self.poll is not None):
            count, self.suspected = min(SUSPECTS, 1 + len(samples) // 5), True
        odd = list(map(PollMove.onto, history.outliers(count, self.noise)))
        lacking -= len(odd)
        if self.target is not None and not self.repeated:
            lacking = max(lacking, 2 - samples.counts[samples.at(self.point)].sum())
        return odd + [PollMove([], [])] * (0 if self.noise else lacking)

    def _measure_target(self, goal: Goal, data: TrainingData, target: float) -> None:
        """By measurements alone. Under noise the first is left out: it may be why x was chosen."""
        seen = data.seen
        here = (seen.points == self.point).all(1) & seen.current
        here[self.polled] = True
        trials = np.flatnonzero(here & seen.complete)[bool(self.noise) :]
        values = seen.values[trials]
        if len(values) > bool(self.noise):
            noise = max(self.noise, float(values.std(ddof=1))) if self.noise else 0.0
            value = float(_means(goal, seen, trials[None])[0] if noise else values[0])
            mean = Mean(value, replicates_error(noise, len(values), math.inf))
            if mean.value + SURE * mean.err <= target:
                self.value, self.value_err, self.noise, self.upheld = *mean, noise, True
                return
            if mean.value - mean.err > target:
                self.upheld = False
                return
        if len(self.polled) >= max(TARGET_SHARE * self.first, TARGET_LEAST):
            self.upheld = False
        else:
            self.queue = [PollMove([], [])] * (1 + len(values) // 4)
            self.polled += [UNASKED] * len(self.queue)

    def _poll(self, task: Task, history: RawTrials) -> Poll:
        rounding = 4 * ROUNDING * abs(self.value)
        allowed = PRECISION * history.first_gap if task.tolerance is None else task.tolerance
        if not self.noise:
            jump = max(history.jump, rounding_in(history.data, task.goal).dent)
            blur = max(rounding, DENTS * jump, 1e-300)
            return Poll(self.point, max(allowed, blur), blur, noisy=False, repeats=1)
        spread = SURE * self.noise * math.sqrt(1 + 1 / CENTRE)
        affordable = max(self.first / (POINTS_PER_PARAMETER * task.domain.dim + CENTRE), 1)
        repeats = math.ceil(min(2 * spread / max(allowed, 1e-300), affordable**0.5) ** 2)
        repeats = max(repeats, task.goal.least_repeats)
        blur = max(spread / math.sqrt(repeats), rounding)
        return Poll(self.point, allowed, blur, noisy=True, repeats=repeats)

    def _go_on_polling(self, task: Task, poll: Poll) -> bool:
        """Play the poll again on the results so far, and `_ask` for the round that lacks them."""
        seen = task.observations()
        trials, centre = np.array(self.polled, int).reshape(-1, poll.repeats), CENTRE**poll.noisy
        if not len(trials):
            return self._ask(task, seen, poll, [PollMove([], [])] * centre)
        level = _means(task.goal, seen, trials[:centre].reshape(1, -1))[0]
        rises = _means(task.goal, seen, trials[centre:]) - level
        broken = infeasible(seen.constraints[trials[centre:]].mean(1))
        rises = np.where(broken, abs(rises), rises)
        constrained = task.domain.region is not None or bool(seen.constraints.size)
        steps, used = poll.steps(task.domain, constrained), 0
        try:
            moves = next(steps)
            while used < len(rises):
                moves = steps.send(rises[used : (used := used + len(moves))].tolist())
        except StopIteration as end:
            self.finding = end.value
            if math.isfinite(level):
                self.value = float(level)
                self.value_err = replicates_error(self.noise, centre * poll.repeats, math.inf)
            if (rises < -poll.blur).any() and not (end.value and poll.noisy):
                best = int(np.nanargmin(rises))
                self.point = seen.points[trials[centre + best, 0]].copy()
                self.value = float(_means(task.goal, seen, trials[centre + best][None])[0])
                self.value_err = replicates_error(self.noise, poll.repeats, math.inf)
            return True
        return self._ask(task, seen, poll, moves)

    def _ask(self, task: Task, seen: Observations, poll: Poll, moves: list[PollMove]) -> bool:
        """Queue the moves, but for those whose results are known, as at a bound or on a grid.

        Returns False, and queues none, while another trial is about to give one of those results.
        """
        placed = (self._placed(task, move) for move in moves)
        points = [np.where(task.domain.listed, u, task.domain.snap(u)) for u in placed]
        whole_history = not poll.noisy and (task.domain.discrete.any() or task.noise == 0)
        since = 0 if whole_history else self.first
        coming = seen.points[since:][(seen.current & seen.pending)[since:]]
        if not poll.noisy and any(among(point, coming) for point in points):
            return False
        known: dict[bytes, list[int]] = {}
        for trial in since + np.flatnonzero((seen.current & ~seen.pending & ~seen.stopped)[since:]):
            known.setdefault((seen.points[trial] + 0.0).tobytes(), []).append(int(trial))
        for move, point in zip(moves, points, strict=True):
            if len(trials := known.get((point + 0.0).tobytes(), [])) >= poll.repeats:
                self.polled += trials[-poll.repeats :]
            else:
                self.polled += [UNASKED] * poll.repeats
                self.queue += [move] * poll.repeats
        return True


def _means(goal: Goal, seen: Observations, trials: np.ndarray) -> np.ndarray:
    """Of the values in each row of trials; NaN where all failed."""
    complete = seen.complete
    rows = (row[complete[row]] for row in trials)
    return np.array(
        [goal.pooled(seen.values[r], seen.outputs[r]) if len(r) else np.nan for r in rows]
    )
