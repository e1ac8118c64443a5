"""The part of a run that is spent on the coarse levels of a `Fidelity`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.base.memo import Memo
from thalweg.base.trial import Trial
from thalweg.methods.fidelity.ladder import Ladder, LadderState, Trials
from thalweg.methods.protocol import Method, Plan, Task
from thalweg.running.ledger import Ledger
from thalweg.running.method_settings import method_from, state_type
from thalweg.storage.plain import structure
from thalweg.surrogate.observations import Observations

DROPPED = "{} = {!r} was dropped: {}."
NO_MODEL = "Only the last level was used: the others need a method with a model, such as 'bo'."


class CoarseLevels:
    """Holds the `Ladder` of a ledger's trials, once it has begun with a method that has a model."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.begun = ledger, False
        self.ladder: Ladder | None = None
        self._withheld = False
        self._lent = Memo[Observations]()

    def begin(self, task: Task, method: Method | None, state: LadderState | None = None) -> None:
        self.begun = True
        if method is not None:
            state = state or LadderState(task.domain.admit(task.start, task.rng))
            self.ladder = Ladder(task, method, state, self.ledger.fidelity_context)

    def adopt(self, method: Method) -> None:
        """The run has changed its method."""
        if (ladder := self.ladder) is not None:
            ladder.method, ladder.search, ladder.state.origin = method, None, None

    @property
    def lenders(self) -> list[int]:
        """The levels whose trials the search on the last level sees."""
        ladder, last = self.ladder, self.ledger.costs.tariff.levels - 1
        return list(ladder.state.lenders) if ladder and ladder.state.level == last else []

    def propose(self, ids: range, room: int) -> tuple[np.ndarray, dict[int, Plan]]:
        """For the first of these trials, with their levels. The rest are for the last level."""
        planned, dim = [], self.ledger.space.domain.dim
        if self.ladder is not None:
            with one_thread():
                planned = self.ladder.propose(ids, self._trials(room))
        plans = {number: Plan(level) for number, (_, level) in zip(ids, planned, strict=False)}
        return np.reshape([point for point, _ in planned], (len(planned), dim)), plans

    def _trials(self, room: int) -> Trials:
        return Trials(*self.ledger.all_levels(), self.ledger.costs.funds(), room)

    def observe(self, trial: Trial) -> None:
        if self.ladder is not None and self.ladder.search is not None and not trial.added:
            goal, outcome = self.ledger.goal, trial.outcome
            self.ladder.search.observe(trial.id, goal.loss(outcome), goal.loss_err(outcome))

    def observations(self) -> Observations:
        """For the search on the last level."""
        ledger, ladder = self.ledger, self.ladder
        if self._withheld or ladder is None or not self.lenders:
            return ledger.observations()
        key = len(ledger.trials), ledger.told, self.lenders
        return self._lent.get(key, lambda: ladder.view(self._trials(0)))

    @contextmanager
    def withheld(self) -> Iterator[None]:
        """An answer and its error bars rest on the last level's own trials."""
        self._withheld = True
        try:
            yield
        finally:
            self._withheld = False

    @property
    def notes(self) -> tuple[str, ...]:
        if self.ladder is None:
            return (NO_MODEL,) * (self.begun and self.ledger.space.domain.dim > 0)
        space, column = self.ledger.space, self.ledger.costs.tariff.column
        assert space.names is not None and column is not None
        name, levels = space.names[column], space.declared.options[column]
        dropped = sorted(self.ladder.state.dropped.items())
        return tuple(DROPPED.format(name, levels[level], why) for level, why in dropped)

    def snapshot(self, given: Method | None) -> dict[str, Any] | None:
        if (ladder := self.ladder) is None:
            return {} if self.begun else None
        search = ladder.search and ladder.search.state
        method = None if ladder.method is given else ladder.method
        return {"method": method, "state": ladder.state, "search": search}

    def restore(self, snapshot: dict[str, Any] | None, task: Task, given: Method | None) -> None:
        if not snapshot:
            self.begun = snapshot is not None
            return
        method = given if snapshot["method"] is None else method_from(snapshot["method"])
        self.begin(task, method, structure(snapshot["state"], LadderState))
        if self.ladder is not None and snapshot["search"] is not None:
            search = self.ladder.start_search()
            search.state = structure(snapshot["search"], state_type(search))
