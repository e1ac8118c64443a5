"""What the plots are given: a run in any form, and names or positions."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.result import Result
from thalweg.integrations.studies import from_optuna
from thalweg.running.optimizer import Optimizer


class Sheet(NamedTuple):
    """Where the trials are the experiments of a spreadsheet.

    Attributes
    ----------
    rows, cells, numbers
        For each trial: its row; by heading, what that holds as it was written; and the numbers in
        the columns that the search does not read.
    remarks
        On the answer, in place of the result's message.
    optimizer
        That of the result, which has the model.
    """

    rows: Sequence[int]
    cells: Sequence[Mapping[str, str]]
    numbers: Sequence[Mapping[str, float]]
    remarks: str
    optimizer: Optimizer


def opened(source: Any) -> tuple[Result, Optimizer | None]:
    """Its result, and its optimizer if it has one."""
    source = from_optuna(source) or source
    if isinstance(source, str | os.PathLike):
        source = Optimizer(study=source)
    if not isinstance(source, Result | Optimizer):
        kind = type(source).__name__
        raise TypeError(f"expected a Result, an Optimizer or the path of a study, not a {kind}")
    return (source, None) if isinstance(source, Result) else (source.result(), source)


def positions(names: Sequence[str | int] | str, known: Sequence[str], what: str) -> list[int]:
    """Among the `known`, of those that are given by name or by position."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        if name not in known and name not in range(len(known)):
            listed = ", ".join(map(str, known[:10])) + ", …" * (len(known) > 10)
            raise ValueError(f"there is no {what} {name!r}; they are {listed}")
        found.append(known.index(name) if isinstance(name, str) else name)
    if not found:
        raise ValueError(f"there is no {what} to draw")
    return found


def as_numbers(x: Any) -> np.ndarray:
    return np.array(list(x.values()) if isinstance(x, Mapping) else to_numpy(x), float).ravel()
