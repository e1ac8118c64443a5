"""Reads what a simulator returned, in the order of the observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg.base.calibration.layout import Layout, in_order, numbers
from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Measurement, Outcome
from thalweg.base.outputs import Outputs

WHAT = "the simulator's outputs"


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatorOutputs(Outputs):
    """One for each observation, of which those that are `needed` must be finite.

    Where one number is observed for all, the `layout` has no shape, and any outputs will do.
    """

    layout: Layout
    needed: np.ndarray

    def read(self, measured: Measurement) -> Outcome:
        given, err = measured.value, measured.err
        try:
            if isinstance(given, float | np.floating) and not np.isfinite(given):
                return Outcome(error=f"the simulator returned {given}")
            values = self._flat(given, WHAT, spread=False)
            errors: Any = () if err is None else self._flat(err, "a Measurement's err", spread=True)
            errors = errors if err is None else np.broadcast_to(errors, values.shape)
        except ValueError as error:
            raise ObjectiveError(str(error)) from None
        if (wrong := self.needed.ravel() & ~np.isfinite(values)).any():
            name = repr(self.labels[wrong.argmax()]) if self.labels else wrong.argmax()
            return Outcome(error=f"output {name} was {values[wrong.argmax()]}")
        return Outcome(values, errors)  # type: ignore[arg-type]

    def split(self, returned: Any) -> Sequence[Any]:
        """A row for each point: of an array, a frame, or each array in a dict."""
        try:
            if hasattr(returned, "iterrows"):
                return [row for _, row in returned.iterrows()]
            if hasattr(returned, "keys"):
                rows = zip(*returned.values(), strict=True)
                return [dict(zip(returned, row, strict=True)) for row in rows]
            return list(returned)
        except (TypeError, ValueError):
            raise ObjectiveError(
                "a vectorised simulator must return a row for each point"
            ) from None

    def _flat(self, given: Any, what: str, spread: bool) -> np.ndarray:
        if self.layout.shape:
            return self.layout.aligned(given, what, self.needed, spread).ravel()
        values = in_order(given, what) if hasattr(given, "keys") else numbers(given, what)
        if not values.size:
            raise ValueError(f"{what} hold no numbers")
        return values.ravel()
