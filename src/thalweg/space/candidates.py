"""Reads a table of candidates: which kind of parameter each column is, and its rows as numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thalweg.space.declaration import geometric
from thalweg.space.parameters import Choice, Fidelity, Integer, Levels, Real, position

MOST_ROWS, MOST_CELLS = 1_000_000, 20_000_000  # scoring them all then takes about half a minute
MOST_COLUMNS = 1000  # as many parameters as a model takes
MOST_LEVELS = 24  # a column with more numbers is a range, of which the table has some points
MOST_OPTIONS = 1000  # that a model can tell apart by their names alone
FEW_ROWS = 200  # in a larger table, some rows may differ only in their names
LEAST_NUMBERED = 10  # rows, before consecutive numbers look like a count of them
SERIAL = re.compile(r"(.*[ _.-])?id|index|no\.?|nr\.?|#|entry|row|run|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Candidates:
    """
    Attributes
    ----------
    columns
        By name, (n,): numbers, or the indices of options. NaN where a cell is blank.
    labels
        For each column that only names its row, the options, of which the first is None.
    inferred
        The choices whose options were read from the table. Past results may have others.
    index
        What the table calls its rows, for messages.
    """

    columns: dict[str, np.ndarray]
    labels: dict[str, tuple[Any, ...]]
    inferred: tuple[str, ...]
    index: Sequence[Any] = ()


def read_candidates(table: Any, space: Any) -> tuple[dict[str, Any], Candidates]:
    """The whole space, with the table's columns first, and the table."""
    if not isinstance(space := {} if space is None else space, Mapping):
        raise TypeError("space must be a dict from names to Real, Integer or Choice")
    frame = _within_bounds(_frame(table, space), space)
    parameters, columns = {}, {}
    for name, cells in frame.items():
        parameters[name], columns[name] = _column(name, cells, space.get(name))
    others = {name: parameter for name, parameter in space.items() if name not in parameters}
    parents = {name for p in space.values() for name in getattr(p, "when", None) or ()}
    undescribed = {n: p for n, p in parameters.items() if n not in space and n not in parents}
    labels = {}
    for name in _naming(columns, undescribed, revisited=bool(others)):
        codes, names = _distinct(frame[name])
        labels[name], columns[name], parameters[name] = (None, *names), codes + 1.0, Choice([None])
    inferred = tuple(n for n, p in parameters.items() if isinstance(p, Choice) and n not in space)
    for name in inferred:
        if (count := len(parameters[name].options)) > MOST_OPTIONS:
            raise ValueError(
                f"candidates has {count:,} options for {name!r}, and no columns that tell them"
                " apart. Describe them, in further columns or with Choice(options, features=...)"
            )
    return parameters | others, Candidates(columns, labels, inferred, frame.index)


def _frame(table: Any, space: Mapping[str, Any]) -> Any:
    import pandas as pd  # slow to import

    try:
        frame = pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "candidates must be a data frame, a dict of equally long columns or a list of dicts,"
            f" not this {type(table).__name__} ({error})"
        ) from None
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    if not all(isinstance(name, str) for name in frame):
        raise TypeError("the columns of candidates need names, which become the parameters'")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"candidates has two columns named {twice[0]!r}")
    if len(frame) > MOST_ROWS or frame.size > MOST_CELLS or frame.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"candidates takes at most {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and"
            f" {MOST_CELLS:,} cells, not {len(frame):,} by {frame.shape[1]:,}. Give a sample of it"
        )
    blank = frame.isna()
    frame = frame.loc[~blank.all(axis=1), ~blank.all(axis=0) | frame.columns.isin(list(space))]
    if frame.empty:
        raise ValueError("candidates has no rows")
    return frame.infer_objects()


def _within_bounds(frame: Any, space: Mapping[str, Any]) -> Any:
    """The bounds that `space` gives to a column rule rows out."""
    for name in frame.columns.intersection(list(space)):
        if isinstance(parameter := _range(space[name]), Real | Integer):
            values = _numbers(name, frame[name])
            low = -np.inf if parameter.low is None else parameter.low
            high = np.inf if parameter.high is None else parameter.high
            if (frame := frame[~((values < low) | (values > high))]).empty:
                raise ValueError(f"no candidate has {name!r} within its bounds, {low} to {high}")
    return frame


def _range(entry: Any) -> Any:
    return Real(*entry) if isinstance(entry, tuple | list) and len(entry) == 2 else entry


def _column(name: str, cells: Any, described: Any) -> tuple[Any, np.ndarray]:
    """The parameter, and the cells as its numbers."""
    if isinstance(described, Fidelity):
        raise ValueError(f"{name!r} is a Fidelity, which the search sets: drop it from candidates")
    if isinstance(described, Choice):
        return described, _indices(name, cells, described)
    if described is None and cells.dtype.kind not in "iuf":
        codes, options = _distinct(cells)
        return Choice(options), codes.astype(float)
    values, described = _numbers(name, cells), _range(described)
    distinct = np.unique(values[~np.isnan(values)])
    if isinstance(described, Levels) and len(other := np.setdiff1d(distinct, described.values)):
        raise ValueError(f"candidates has {other[0]:g} for {name!r}, which is not among its Levels")
    if not len(distinct) or not isinstance(described, Real | Integer | None):
        return described, values
    whole = cells.dtype.kind in "iu" or isinstance(described, Integer)
    if whole and len(broken := distinct[distinct != distinct.round()]):
        raise ValueError(f"candidates has {broken[0]:g} for {name!r}, which is an Integer")
    if isinstance(described, Real) and described.periodic:
        return replace(described, step=None), values
    log, when = (described.log, described.when) if described else (geometric(distinct), None)
    distinct = distinct.astype(int) if whole else distinct
    if len(distinct) <= MOST_LEVELS:
        return Levels(distinct.tolist(), log=log, when=when), values
    return (Integer if whole else Real)(*distinct[[0, -1]].tolist(), log=log, when=when), values


def _numbers(name: str, cells: Any) -> np.ndarray:
    try:
        values = cells.astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"candidates must have numbers for {name!r}: {error}") from None
    if np.isinf(values).any():
        row = cells.index[np.isinf(values).argmax()]
        raise ValueError(f"candidates has an infinite {name!r}, in row {row}")
    return np.asarray(values)


def _distinct(cells: Any) -> tuple[np.ndarray, list[Any]]:
    """The index of each cell among the different ones, of which a blank is None."""
    try:
        codes, options = cells.factorize()
    except TypeError as error:
        raise TypeError(f"candidates cannot hold the cells of {cells.name!r}: {error}") from None
    blank = codes < 0
    return np.where(blank, len(options), codes), options.tolist() + [None] * bool(blank.any())


def _indices(name: str, cells: Any, choice: Choice) -> np.ndarray:
    (codes, found), options = _distinct(cells), tuple(choice.options)
    texts = {option: k for k, option in enumerate(options) if isinstance(option, str)}
    indices = np.full(len(found), np.nan)
    for k, cell in enumerate(found):
        try:
            indices[k] = texts[cell] if cell in texts else position(options, cell)
        except ValueError:
            if cell is not None:
                raise ValueError(
                    f"candidates has {cell!r} for {name!r}, which is not an option of its Choice."
                    " List it, or drop those rows"
                ) from None
    return np.asarray(indices[codes])


def _naming(
    columns: dict[str, np.ndarray], undescribed: dict[str, Any], revisited: bool
) -> list[str]:
    """The columns that name or number the rows, where the others say what the rows are.

    A few rows that are `revisited`, with other parameters changed, can be learned by name too.
    """
    import pandas as pd

    frame = pd.DataFrame(columns).drop_duplicates()
    counts, size = frame.nunique(), len(frame)
    serial, suspects = [], []
    for name, parameter in undescribed.items():
        values, count = frame[name], counts[name]
        if count == size > 1 and SERIAL.fullmatch(name.strip()):
            serial.append(name)
        elif isinstance(parameter, Choice):
            suspects += [name] * bool(count == size > 2 or count > MOST_OPTIONS)
        elif count == size >= LEAST_NUMBERED and (values == values.round()).all():
            suspects += [name] * bool(values.min() in (0, 1) and np.ptp(values) == size - 1)
    suspects = [] if revisited and size <= FEW_ROWS else suspects
    while serial or suspects:
        rest = frame.drop(columns=serial + suspects)
        told_apart = len(rest.drop_duplicates()) if rest.shape[1] else 1
        if told_apart >= (size if size <= FEW_ROWS else size / 2):
            break
        if not suspects and told_apart > 1:  # a sheet may list an experiment more than once
            break
        (suspects or serial).pop(0)
    return serial + suspects
