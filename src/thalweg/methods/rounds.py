"""The bookkeeping of searches that draw a round of probes, and step when its values are in.

Asked for more while a round is under way, such a search opens another from where it stands. Between
rounds, and at the end of the budget, it checks its recommendation: see `Replicates`.
"""

import math
from abc import abstractmethod
from bisect import bisect_right
from operator import attrgetter
from typing import Any

from thalweg.base.arrays import Array, namespace
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.methods.round_state import CHECK_GAP, CHECK_GROWTH, Round, RoundState
from thalweg.surrogate.noise import LARGEST
from thalweg.surrogate.prediction import MAX_PARAMETERS
from thalweg.surrogate.replicates import ENOUGH_FREEDOM, Check, Replicates
from thalweg.surrogate.training import TrainingData

CHECK, RECHECK, RETRY = "check", "recheck", "retry"
CHECK_SHARE = 0.04  # of the evaluations between checks: it costs about 0.02 digits
TOLERANCE_SHARE = 0.25  # the same, when checks must resolve a tolerance
FIRST_CHECK = 3  # two repeats would give too rough a first idea of the noise
MIDWAY = 0.55  # of the budget
QUORUM = 0.75  # a round that two others have overtaken is closed once this share is in
MAX_ROUND_NUMBERS = 2**18  # rounds shrink in many dimensions, so that memory stays of order d


class RoundSearch(Search):
    """Subclasses say how large a round is, draw it, learn from it, and recommend a point.

    Attributes
    ----------
    unit
        Rounds have a multiple of this many probes.
    supervised
        Whether to check along the way and answer with the best point. If not, the recommendation
        is the answer whatever its value, and is checked only at the end.
    least_gap, closing
        The fewest probes between checks, and the size of the last check under noise.
    """

    state: RoundState
    unit = 2
    supervised = True

    def __init__(self, task: Task) -> None:
        self.task, self.dim = task, task.domain.dim
        self.most = max(MAX_ROUND_NUMBERS // self.dim, 2)
        self._coming: tuple[str | None, int] | None = None  # a plan, until a round opens or closes
        # Only a history that is kept whole can explain what a recheck finds.
        self._rechecking = self.dim <= MAX_PARAMETERS and not task.paired
        self._continuous = not (task.domain.discrete.any() or task.domain.period.any())
        self.least_gap = CHECK_GAP
        self.closing = max(min(round(math.sqrt(task.budget)), task.budget // 5), 1)

    @abstractmethod
    def _size(self) -> int:
        """How many probes the next round should have."""

    @abstractmethod
    def _draw(self, size: int) -> Round:
        """A round of exactly `size` probes."""

    @abstractmethod
    def _learn(self, round_: Round) -> None: ...

    @abstractmethod
    def _recommend(self) -> Array: ...

    @abstractmethod
    def _details(self) -> Any: ...

    def _retreat(self, point: Array) -> None:
        """Go back to `point`, since the search has got worse or has strayed where probes fail."""

    def _notes(self) -> tuple[str, ...]:
        return ()

    @property
    def _fills_batches(self) -> bool:
        """Whether a round may be larger than `_size` asks."""
        return True

    @property
    def noise(self) -> float:
        return math.sqrt(self.state.replicates.variance)

    @property
    def progress(self) -> float:
        """The share of the budget that is used, up to 1."""
        return min(self.state.issued / self.task.budget, 1.0)

    def halfway_to_safety(self, point: Array) -> Array:
        """For a point where the objective fails: halfway to one where it worked."""
        safe = self.state.replicates.latest or self.state.replicates.lowest
        return point if safe is None else (point + safe.point) / 2

    @property
    def finished(self) -> bool:
        return self.state.converged or self.state.stalled

    def unreviewed(self, trials: int) -> int:
        return self.state.disputed

    @property
    def batch(self) -> int:
        if not (left := self.state.planned - self.state.issued):
            self._coming = self._plan()
            left = self._coming[1]
        return left if left < self.most else self.most

    def propose(self, ids: range) -> Array:
        state, slots, blocks, trial, stop = self.state, self.state.slots, [], ids.start, ids.stop
        while trial < stop:
            if state.issued == state.planned:
                self._open()
            round_, left = state.rounds[-1], state.planned - state.issued
            count = left if left < stop - trial else stop - trial
            start = state.issued - round_.first
            rows = [0] * count if round_.kind == CHECK else slice(start, start + count)
            blocks.append(round_.points[rows])
            for slot in range(state.issued, state.issued + count):
                slots[trial] = slot
                trial += 1
            state.issued += count
        return blocks[0] if len(blocks) == 1 else namespace(blocks[0]).concat(blocks)

    def observe(self, trial: int, value: float, err: float | None) -> None:
        state = self.state
        slot, rounds = state.slots.pop(trial), state.rounds
        position = -1 if rounds and slot >= rounds[-1].first else self._position(slot)
        if position is None or slot - (round_ := rounds[position]).first >= len(round_.values):
            return  # its round went on without it
        round_.values[slot - round_.first] = value if value == value else math.inf
        round_.told += 1
        round_.stated = math.nan if err is None else round_.stated + min(err, LARGEST) ** 2
        if round_.told == len(round_.values):
            self._close(rounds.pop(position))
            if state.rechecks.doubted and round_.kind in (CHECK, RECHECK):
                state.disputed = max(trial + 1, state.disputed)
            if state.rechecks.shifted and round_.kind == CHECK:
                seen = self.task.observations()[: state.disputed]
                state.replicates.drift = TrainingData(self.task.domain, seen, None).drift.slope

    def seed_group(self, trial: int) -> int:
        position = self._position(slot := self.state.slots[trial])
        if position is None or (round_ := self.state.rounds[position]).kind == CHECK:
            return slot
        return slot - (slot - round_.first) % max(self.unit, 2)

    def _position(self, slot: int) -> int | None:
        """Of the last open round that began by this probe."""
        after = bisect_right(self.state.rounds, slot, key=attrgetter("first"))
        return after - 1 if after else None

    def replan(self, budget: int) -> None:
        super().replan(budget)
        self._coming = None

    def cede(self, ids: range) -> None:
        self.state.ceded, self._coming = self.state.ceded + len(ids), None

    @property
    def left(self) -> int:
        return self.task.budget - self.state.issued - self.state.ceded

    @property
    def room(self) -> int:
        """How many probes are left before the closing check."""
        left = self.left
        if self.task.paired:
            return left
        if self.task.noise == 0:
            return left - 1 - self.state.sporadic
        return left - (min(self.closing, 2) if self._exact else self.closing)

    @property
    def _exact(self) -> bool:
        replicates = self.state.replicates
        return not replicates.variance and replicates.noise.ruled_out(FIRST_CHECK)

    def _plan(self) -> tuple[str | None, int]:
        """The next round's kind, or None if it is the subclass's, and its size."""
        state, task = self.state, self.task
        left = self.left
        room = self.room if left > 0 else task.budget
        if room < self.unit and not task.paired:
            if self._rechecking and self.supervised and self._exact and task.noise is None:
                # The lowest point will be the answer, so it must show that it was not luck.
                return (RECHECK if left == 1 and state.replicates.lowest else CHECK), 1
            return CHECK, left if left > 0 else 1
        if self.supervised and state.issued >= state.next_check:
            return CHECK, min(self._check_size(), room)
        if state.suspect is not None:
            return RETRY, 1
        if state.rechecks.queue and left != 1:
            return RECHECK, 1
        size = self._size()
        if task.batch_size and self._fills_batches:  # to end with a batch, so that no step is late
            size += -(state.issued + size) % task.batch_size
        size = size if size < room else room
        return None, size - size % self.unit or self.unit

    def _check_size(self) -> int:
        state, task = self.state, self.task
        if state.sporadic and not state.replicates.noisy:
            return FIRST_CHECK
        if task.noise == 0:
            return 1
        if not state.issued:
            return max(min(FIRST_CHECK, task.budget // 10), 1)
        if not state.replicates.noisy:
            return 1 if state.replicates.noise.ruled_out(ENOUGH_FREEDOM) else 2
        share = CHECK_SHARE if task.tolerance is None else TOLERANCE_SHARE
        return max(round(share * self._gap()), 2)

    def _gap(self) -> int:
        return max(self.least_gap, round(CHECK_GROWTH * self.state.issued))

    def _open(self) -> None:
        state = self.state
        if len(state.rounds) > 1 and state.rounds[-2].told >= QUORUM * len(state.rounds[-2].values):
            self._close(state.rounds.pop(-2))
        (kind, size), self._coming = self._coming or self._plan(), None
        if kind == RETRY and state.suspect is not None:
            round_, state.suspect = Round(RETRY, state.suspect[None, :]), None
        elif kind == RECHECK:
            expected = state.replicates.lowest if self.left == 1 else state.rechecks.queue.pop(0)
            assert expected is not None
            round_ = Round(RECHECK, expected.point[None, :], expected=expected)
        elif kind == CHECK:
            round_ = Round(CHECK, self._to_check(size)[None, :])
            state.next_check = state.issued + size + self._gap()
        else:
            round_ = self._draw(size)
        round_.first, round_.values = state.issued, [math.nan] * size
        state.rounds.append(round_)
        state.last_opened, state.planned = state.issued, state.issued + size

    def _to_check(self, size: int) -> Array:
        replicates = self.state.replicates
        closing = size == self.left
        if closing and self.supervised and replicates.tied and not replicates.noisy:
            # The lowest point would be the answer, so it must show that it was not luck.
            return replicates.lowest.point if replicates.lowest else self._recommend()
        if closing and self.supervised and replicates.noisy and self._continuous:
            return replicates.supported(self._recommend())
        return self._recommend()

    def _close(self, round_: Round) -> None:
        state, self._coming = self.state, None
        if round_.kind == RETRY:
            state.sporadic = state.sporadic or round_.values[0] < math.inf
            return
        if round_.expected is not None:
            return self._rechecked(round_.expected, round_.values[0])
        rechecking = self._rechecking and self.supervised
        if round_.kind != CHECK:
            if not self.task.paired:
                state.replicates.note_probes(round_.points, round_.values, round_.first)
            if rechecking:
                state.rechecks.note_probes(round_.points, round_.values, round_.first, self.noise)
            if math.inf in round_.values:
                self._note_failures(round_)
            return self._learn(round_)
        before, state.replicates = state.replicates, self._checked(state.replicates, round_)
        replicates, tolerance = state.replicates, self.task.tolerance
        if 0 < round_.first <= MIDWAY * self.task.budget:
            replicates.midway = replicates.latest
        if rechecking and (values := [value for value in round_.values if value < math.inf]):
            state.rechecks.note_check(values, before.noise.size, replicates, self.task.domain)
        if replicates is before or replicates.diverged:
            if self.supervised and (safe := replicates.best or replicates.lowest) is not None:
                self._retreat(safe.point)
        elif tolerance is not None:
            state.converged = replicates.gained_under(tolerance)

    def _rechecked(self, expected: Check, value: float) -> None:
        state = self.state
        surprised = state.rechecks.note_result(expected, value, state.replicates)
        if surprised and not (expected.noise or state.replicates.noisy):  # it is not exact
            before, values = state.replicates, [expected.value, value]
            state.replicates = before.with_check(expected.point, values, math.nan, -1)
            state.next_check = state.issued

    def _note_failures(self, round_: Round) -> None:
        """A failure counts as a very high value, unless failures are known to strike anywhere."""
        state, values = self.state, round_.values
        if self.task.paired or (state.sporadic and min(values) < math.inf):
            round_.values = [math.nan if value == math.inf else value for value in values]
        elif self.supervised and not state.sporadic and state.issued >= state.retried + self._gap():
            state.suspect, state.retried = 1 * round_.points[values.index(math.inf)], state.issued

    def _checked(self, replicates: Replicates, round_: Round) -> Replicates:
        if not (values := [value for value in round_.values if value < math.inf]):
            return replicates
        stated = round_.stated / round_.told if self.task.noise is None else self.task.noise**2
        return replicates.with_check(round_.points[0], values, stated, round_.first)

    def estimate(self) -> Estimate:
        state, replicates = self.state, self.state.replicates
        for round_ in state.rounds:
            if round_.kind == CHECK:
                replicates = self._checked(replicates, round_)
        answer, notes = replicates.answer, self._notes()
        if not self.supervised:
            current = replicates.latest is not None and replicates.latest.spent == state.last_opened
            answer = replicates.latest if current else None
        if answer is None:
            point, value, err, noise = self._recommend(), math.nan, math.nan, math.nan
            reason = "Comparisons give no value" if self.task.paired else "x is not measured yet"
            notes += (f"{reason}, so fun is unknown.",)
        else:
            point, err, noise = answer.point, answer.err, answer.noise
            age = state.issued - answer.spent - (answer.count + 1) / 2
            value = answer.value + replicates.drift * age
            if not replicates.noise.known and self.task.noise is None:
                err = noise = math.nan
                notes += ("The value is a single measurement.",)
        return Estimate(
            point=point,
            value=value,
            value_err=err,
            noise=noise,
            steps=state.steps,
            converged=state.converged,
            trend=answer is None or replicates.shows_trend,
            notes=notes if self.task.paired else (*notes, "This method gives no x_err."),
            details=self._details(),
        )
