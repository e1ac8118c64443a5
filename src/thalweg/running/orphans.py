"""The trials that other runs hold, and what becomes of a dead run's."""

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.trial import Trial
from thalweg.running.ledger import Ledger
from thalweg.space.space import Space


def awaited(leased: dict[int, str | None], ledger: Ledger, budget: int) -> dict[int, str | None]:
    """As many of them as the budget covers, which may have been lowered since they were issued."""
    covered = max(len(leased) - max(ledger.asked - budget, 0), 0)
    return dict(sorted(leased.items())[:covered])


def admitted(space: Space, orphan: Trial) -> Array:
    """Its own row, or if today's space does not allow that, the nearest that it does."""
    row, table = space.start if orphan.row is None else to_numpy(orphan.row), space.declared
    point = space.encode(row)
    inside = np.all((row >= table.low) & (row <= table.high))  # of fixed parameters too
    if orphan.row is not None and inside and space.domain.allows(point):
        return orphan.row
    return space.decode(space.domain.admit(point, np.random.default_rng(orphan.id))[None, :])[0]
