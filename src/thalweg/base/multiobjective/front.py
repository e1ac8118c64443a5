"""The best trade-offs of a run, and how they print."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.multiobjective.goals import Goals, hypervolume
from thalweg.base.result import with_error

MOST_PRINTED = 30  # rows


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """A setting, and what to expect of it.

    Attributes
    ----------
    values, errors
        Each goal's expected value and the standard error of that: in a dict, or for a list of
        goals in an array. An error is 0 where a value is exact, and NaN while nothing is known.
    trial
        The id of the latest trial at `x`; None where `x` has not been tried.
    """

    x: Any
    values: Any
    errors: Any
    trial: int | None = None


class Front(Sequence[Tradeoff]):
    """The Pareto front: trials that meet the limits, and that no other beats in every goal.

    They are ordered from best to worst in the first goal to optimise.

    Attributes
    ----------
    values, errors
        (n, k): those of all its points, with a column for each goal.
    reference
        By name, the values from which `hypervolume` is measured.
    """

    def __init__(
        self, goals: Goals, points: Sequence[Tradeoff], reference: Callable[[], np.ndarray]
    ) -> None:
        self._goals, self._points, self._reference = goals, tuple(points), reference
        self.values, self.errors = (
            np.reshape([_row(getattr(p, name)) for p in points], (-1, len(goals.names)))
            for name in ("values", "errors")
        )

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, index: int) -> Tradeoff: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Tradeoff]: ...
    def __getitem__(self, index: int | slice) -> Tradeoff | Sequence[Tradeoff]:
        return self._points[index]

    @property
    def reference(self) -> dict[str, float]:
        pairs = zip(self._goals.optimised.items(), self._reference().tolist(), strict=True)
        return {self._goals.names[j]: kind.value_at(loss) for (j, kind), loss in pairs}

    @property
    def hypervolume(self) -> float:
        """The volume of the outcomes that the front beats, up to the `reference`."""
        return hypervolume(self._goals.losses(self.values * self._goals.signs), self._reference())

    def to_frame(self) -> Any:
        """A pandas DataFrame, indexed by trial: the parameters, the goals, and ``err[goal]``."""
        names = self._goals.names
        errors = {f"err[{name}]": self.errors[:, j] for j, name in enumerate(names)}
        return self._frame(dict(zip(names, self.values.T, strict=True)) | errors)

    def _frame(self, columns: dict[str, Any]) -> Any:
        import pandas as pd

        points = pd.DataFrame([_named(point.x) for point in self])
        points = points.rename(columns={name: f"x[{name}]" for name in columns})
        frame = pd.concat([points, pd.DataFrame(columns)], axis=1)
        dtype = object if any(point.trial is None for point in self) else None
        return frame.set_axis(pd.Index([point.trial for point in self], dtype, name="trial"))

    def _table(self) -> Any:
        values, errors = self.values.T.tolist(), self.errors.T.tolist()
        cells = (list(map(_cell, *pair)) for pair in zip(values, errors, strict=True))
        return self._frame(dict(zip(self._goals.names, cells, strict=True)))

    def __repr__(self) -> str:
        if not self:
            return "<an empty Front>"
        shown = {"max_rows": MOST_PRINTED, "max_cols": 2 * len(self._goals.names) + 12}
        return str(self._table().to_string(float_format="{:.4g}".format, **shown))

    def _repr_html_(self) -> str:
        return str(self._table().to_html(float_format="{:.4g}".format, max_rows=MOST_PRINTED))


def _cell(value: float, error: float) -> str:
    return with_error(value, error) if error > 0 else f"{value:.5g}"


def _row(numbers: Any) -> Any:
    return list(numbers.values()) if isinstance(numbers, Mapping) else numbers


def _named(x: Any) -> Mapping[str, Any]:
    if isinstance(x, Mapping):
        return x
    return {f"x[{i}]": value for i, value in enumerate(to_numpy(x).ravel().tolist())}
