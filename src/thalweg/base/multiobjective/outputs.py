"""Finds each goal's value in what an objective returned. Workers import it."""

import difflib
import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg.base.arrays import is_missing, is_tensor, to_numpy
from thalweg.base.censored import limit_and_side
from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Details, Measurement, Outcome
from thalweg.base.outputs import Outputs, read_number

MISSPELT = 0.8  # how like a missing goal's name another key is, when two of five letters swap


@dataclass(frozen=True)
class GoalOutputs(Outputs):
    """A value for each goal: by name if they are `named`, and else in order.

    None, NaN or a missing key means that a goal was not measured. Those that are `computed` from
    the parameters are left out, and filled in later.
    """

    named: bool = True
    computed: frozenset[str] = frozenset()

    @property
    def measured(self) -> list[str]:
        return [label for label in self.labels if label not in self.computed]

    def read(self, measured: Measurement) -> Outcome:
        if is_missing(measured.value) and measured.value is not None:
            return Outcome(error="the value was nan")
        if isinstance(measured.value, float) and math.isinf(measured.value):
            return Outcome(error=f"the value was {measured.value}")
        found = self._by_label(measured.value, "the objective")
        self._check_names(found)
        stated = {} if measured.err is None else self._errors(measured.err)
        read = [
            (math.nan, math.nan, 0)
            if label in self.computed
            else _number_and_error(label, found.get(label), stated.get(label))
            for label in self.labels
        ]
        values, errors, sides = zip(*read, strict=True)
        notes = {key: note for key, note in found.items() if key not in self.labels}
        for label, value in zip(self.labels, values, strict=True):
            if math.isinf(value):
                return Outcome(notes=notes, error=f"{label} was {value}")
        if all(map(math.isnan, values)):
            return Outcome(notes=notes, error="no goal had a value")
        errors = () if all(map(math.isnan, errors)) else errors
        return Outcome(values, errors, notes=notes, details=Details(censored=sides * any(sides)))

    def split(self, returned: Any) -> Sequence[Any]:
        if hasattr(returned, "keys"):
            columns = {key: _listed(returned[key]) for key in returned.keys()}  # noqa: SIM118
            lengths = {len(column) for column in columns.values() if column is not None}
            if len(lengths) != 1 or any(columns.get(name, ()) is None for name in self.measured):
                raise ObjectiveError("a vectorised objective must give n values for each goal")
            return [
                {key: returned[key] if c is None else c[i] for key, c in columns.items()}
                for i in range(lengths.pop())
            ]
        rows = _listed(returned)
        # A sequence of arrays could as well be one for each goal as one for each point.
        if rows is None or any(getattr(row, "ndim", 0) for row in rows):
            raise ObjectiveError(
                "a vectorised objective must return a dict of (n,) arrays, a list of n dicts, or"
                " for a list of k goals an (n, k) array, as from np.column_stack"
            )
        return rows

    def _by_label(self, given: Any, what: str) -> dict[Any, Any]:
        given, wanted = given._asdict() if hasattr(given, "_asdict") else given, self.measured
        if hasattr(given, "keys") and self.named:
            return dict(given)
        items = None if hasattr(given, "keys") else _listed(given)
        if items is None and len(wanted) == 1 and not (hasattr(given, "keys") or given is None):
            items = [given]
        if items is not None and len(items) == len(wanted) and (len(items) == 1 or not self.named):
            return dict(zip(wanted, items, strict=True))
        form = f"a dict with the keys {wanted}" if self.named else f"{len(wanted)} numbers in a row"
        raise ObjectiveError(f"{what} must give {form}, not {reprlib.repr(given)}")

    def _errors(self, err: Any) -> dict[Any, Any]:
        stated = self._by_label(err, "a Measurement's err")
        if unknown := [key for key in stated if key not in self.labels]:
            raise ObjectiveError(f"a Measurement's err has {unknown[0]!r}, which is not a goal")
        return stated

    def _check_names(self, found: dict[Any, Any]) -> None:
        """A misspelt name must not pass for a goal that was not measured."""
        if not (lacking := [label for label in self.measured if label not in found]):
            return
        others = {str(key).strip().lower(): key for key in found if key not in self.labels}
        for label in lacking:
            if alike := difflib.get_close_matches(label.lower(), others, 1, MISSPELT):
                raise ObjectiveError(
                    f"the result has {others[alike[0]]!r} but not the goal {label!r}; if that was"
                    " not measured, give None for it"
                )
        if len(lacking) == len(self.measured):
            raise ObjectiveError(f"the result has none of the goals {lacking}, but {list(found)}")


def _listed(given: Any) -> list[Any] | None:
    """The items along its first axis; None for a single thing."""
    if isinstance(given, list | tuple):
        return list(given)
    if not getattr(given, "ndim", 0):
        return None
    return list((to_numpy(given) if is_tensor(given) else np.asanyarray(given)).tolist())


def _number_and_error(label: str, value: Any, err: Any) -> tuple[float, float, int]:
    """With the side, if it is only a limit."""
    if isinstance(value, Measurement):
        if len(value.constraints) or value.cost is not None or value.notes:
            raise ObjectiveError(
                f"the Measurement of {label!r} takes only an err; for constraints, cost or notes,"
                " return Measurement({...}, ...) round all the goals"
            )
        value, err = value.value, err if value.err is None else value.err
    if is_missing(value):
        return math.nan, math.nan, 0
    value, side = limit_and_side(value)
    error = math.nan if is_missing(err) else read_number(err, f"the err of {label!r}")
    number = read_number(value, f"the value of {label!r}")
    return number, math.nan if error == math.inf else error, side
