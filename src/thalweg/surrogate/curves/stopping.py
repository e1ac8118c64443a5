"""Whether a run is worth going on with."""

from collections.abc import Hashable

import numpy as np

from thalweg.surrogate.curves.curve import Curve

LEAST_RUNS = 3


class EarlyStopping:
    """Learns from the runs that have ended. `steps` is the last step of a full one, if known."""

    def __init__(self, steps: float | None = None) -> None:
        self.steps = steps
        self.curves: dict[Hashable, Curve] = {}

    def learn(self, key: Hashable, curve: Curve) -> None:
        """Take a run that has ended, in place of any with the same key."""
        self.curves[key] = curve

    def go_on(self, curve: Curve) -> bool:
        step = curve.steps[-1]
        others = [c.best_by(step) for c in self.curves.values() if c.steps[-1] >= step]
        return len(others) < LEAST_RUNS or bool(curve.best_by(step) <= np.median(others))
