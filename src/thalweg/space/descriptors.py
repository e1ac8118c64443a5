"""Descriptors of a choice's options, reduced to a few coordinates in which distance is unlikeness.

Shapes: k options, e further rows of the table, f columns and r coordinates.
"""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg.space.parameters import position

MOST_COLUMNS = 10_000  # ten seconds would go into reducing more, for a thousand options
MOST_COORDINATES = 16  # principal components; the rest counts as each option's own character
MOST_OTHERS = 1000  # rows that are kept for options that only past results may have
OUTLYING = 3.0  # standard deviations: one odd option must not make all the others look alike
DECIMALS = 5  # so that machines agree on what a study holds


@dataclass(frozen=True, eq=False)
class Descriptors:
    """
    Attributes
    ----------
    coordinates
        (k + e, r). Those of the options have mean 0, and are 1 apart in the mean square.
    options
        Which option each row describes: the choice's own, and then the others.
    """

    coordinates: np.ndarray
    options: tuple[Any, ...]

    def of(self, options: tuple[Any, ...]) -> np.ndarray:
        """A row for each of these; at the centre for one that the table lacks."""
        rows = [-1 if row is None else row for row in _rows(self.options, options)]
        return np.vstack([self.coordinates, np.zeros(self.coordinates.shape[1])])[rows]


def read_descriptors(features: Any, options: tuple[Any, ...], label: str) -> Descriptors | None:
    """None where they do not tell the options apart. `label` names the parameter in errors."""
    if isinstance(features, Descriptors):
        return features
    import pandas as pd

    try:
        if isinstance(features, Mapping):
            table = pd.DataFrame([pd.Series(row) for row in features.values()])
            index = tuple(features)
        else:
            table = pd.DataFrame(features)
            indexed = isinstance(features, pd.DataFrame | pd.Series)
            index = tuple(table.index) if indexed else options
    except (TypeError, ValueError):
        raise TypeError(
            f"{label}: features must be a frame indexed by option, a dict from options to their"
            f" descriptors, or an array with a row for each, not {reprlib.repr(features)}"
        ) from None
    if len(index) != len(table):
        raise ValueError(f"{label}: features has {len(table)} rows, for {len(options)} options")
    if (width := table.shape[1]) > MOST_COLUMNS:
        raise ValueError(f"{label}: features takes {MOST_COLUMNS:,} columns, not {width:,}")
    own = _own_rows(index, options, label)
    rows = own + sorted(set(range(len(index))) - set(own))[:MOST_OTHERS]
    coordinates = _reduced(_numbers(table.iloc[rows], label), len(own))
    described = (*options, *(index[row] for row in rows[len(own) :]))
    return Descriptors(coordinates, described) if coordinates.size else None


def _rows(index: tuple[Any, ...], options: tuple[Any, ...]) -> list[int | None]:
    texts = {name: row for row, name in enumerate(index) if isinstance(name, str)}

    def row_of(option: Any) -> int | None:
        try:
            return texts.get(option) if isinstance(option, str) else position(index, option)
        except ValueError:
            return None

    return list(map(row_of, options))


def _own_rows(index: tuple[Any, ...], options: tuple[Any, ...], label: str) -> list[int]:
    rows = _rows(index, options)
    if lacking := [option for option, row in zip(options, rows, strict=True) if row is None]:
        hint = "; index it by option, as with set_index" * (len(lacking) == len(options))
        raise ValueError(
            f"{label}: features has no row for {reprlib.repr(lacking)[1:-1]}. Its rows are"
            f" {reprlib.repr(list(index))}{hint}"
        )
    if index is not options:
        for first, option in zip(_rows(index[::-1], options), options, strict=True):
            if first is not None and len(index) - 1 - first not in rows:
                raise ValueError(f"{label}: features has two rows for {option!r}")
    return [row for row in rows if row is not None]


def _numbers(table: Any, label: str) -> np.ndarray:
    """With NaN for gaps."""
    import pandas as pd

    values = np.empty(table.shape)
    numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes], bool)
    values[:, numeric] = table.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    for j in np.flatnonzero(~numeric).tolist():
        cells = table.iloc[:, j].astype(object)
        read = pd.to_numeric(cells, errors="coerce")
        if len(text := cells[read.isna() & cells.notna() & (cells != "")]):
            raise ValueError(
                f"{label}: the column {table.columns[j]!r} of features has"
                f" {reprlib.repr(text.iloc[0])}, which is not a number. Drop the column, or code it"
                " as numbers"
            )
        values[:, j] = read.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _reduced(values: np.ndarray, count: int) -> np.ndarray:
    """The first `count` rows set the scales. A gap counts as the column's mean."""
    values = values[:, np.isfinite(values[:count]).sum(0) > 1]
    values = values / np.nanmax(abs(values[:count]), axis=0, initial=1e-300)
    values = values[:, np.nanstd(values[:count], axis=0) > 1e-12]
    if not values.size:
        return values
    Z = (values - np.nanmean(values[:count], axis=0)) / np.nanstd(values[:count], axis=0)
    Z = np.nan_to_num(Z).clip(-OUTLYING, OUTLYING)
    Z -= Z[:count].mean(0)
    if Z.shape[1] > min(MOST_COORDINATES, count - 1):
        _, sizes, axes = np.linalg.svd(Z[:count], full_matrices=False)
        axes = axes[sizes > 1e-6 * sizes[0]][:MOST_COORDINATES]
        Z = Z @ axes.T
        Z *= np.sign(Z[abs(Z[:count]).round(DECIMALS).argmax(0), range(Z.shape[1])])
    mean_square = 2 * (Z[:count] ** 2).sum() / (count - 1)
    return np.asarray((Z / np.sqrt(mean_square)).round(DECIMALS) + 0.0)
