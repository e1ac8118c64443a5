"""The trials that other runs hold, and what becomes of a dead run's."""

import time
from collections.abc import Callable

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.outcome import Outcome
from thalweg.base.trial import Trial
from thalweg.running.driver import Driver
from thalweg.space.space import Space
from thalweg.storage.protocol import Storage


def covered(leased: dict[int, str | None], driver: Driver) -> dict[int, str | None]:
    """As many of them as the budget covers, which may have been lowered since they were issued."""
    excess = max(driver.ledger.asked - driver.task.budget, 0)
    return dict(sorted(leased.items())[: max(len(leased) - excess, 0)])


def adopt(
    numbers: list[int], driver: Driver, storage: Storage, seed_for: Callable[[int], int]
) -> list[Trial]:
    """These trials with a new start, or none if another run was quicker."""
    ledger, trials = driver.ledger, []
    orphans = [ledger.pending[number] for number in numbers]
    for orphan in orphans:
        # The present search's own proposals were made under today's settings.
        own = driver.search is not None and orphan.id >= driver.first
        row = orphan.row if own else _admitted(ledger.space, orphan)
        seed = seed_for(orphan.id) if orphan.seed is None and driver.task.seeded else orphan.seed
        planned = Outcome(details=orphan.outcome.details)
        trials.append(Trial(orphan.id, row, ledger.present, time.time(), seed, outcome=planned))
    moved = any(new.row is not old.row for new, old in zip(trials, orphans, strict=True))
    if not storage.reissue(orphans, trials, moved and driver.search is None):
        return []
    for trial in trials:
        ledger.enter(trial)
        ledger.ignored.discard(trial.id)
    return trials


def _admitted(space: Space, orphan: Trial) -> Array:
    """Its own row, or if today's space does not allow that, the nearest that it does."""
    row, table = space.start if orphan.row is None else to_numpy(orphan.row), space.declared
    point = space.encode(row)
    inside = np.all((row >= table.low) & (row <= table.high))  # of fixed parameters too
    if orphan.row is not None and inside and space.domain.allows(point):
        return orphan.row
    return space.decode(space.domain.admit(point, np.random.default_rng(orphan.id))[None, :])[0]
