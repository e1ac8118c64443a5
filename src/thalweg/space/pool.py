"""The candidates as points. Shapes: n candidates, p declared parameters and d free ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.spatial import KDTree

from thalweg.space.candidates import Candidates
from thalweg.space.declaration import Declaration
from thalweg.space.region import Region
from thalweg.space.transform import Transform

SAME = 1e-9  # in search coordinates: a number may have lost its last digits in a file


@dataclass(frozen=True, eq=False)
class Pool:
    """
    Attributes
    ----------
    rows, points
        (n, p) and (n, d). Parameters that are not in the table are at their start.
    listed, columns
        (p,) and (d,): which parameters are in the table.
    choices
        (d,).
    """

    rows: np.ndarray
    points: np.ndarray
    listed: np.ndarray
    columns: np.ndarray
    choices: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> Self:
        return replace(self, rows=self.rows[which], points=self.points[which])

    @cached_property
    def _tree(self) -> KDTree:
        # Balancing is slow on a grid, where many points share each coordinate.
        return KDTree(self.points[:, self.columns], balanced_tree=False, compact_nodes=False)

    def find(self, U: np.ndarray) -> np.ndarray:
        """Which candidate each of the points U, (..., d), is; −1 for none."""
        distances, rows = self._tree.query(
            np.nan_to_num(U[..., self.columns]), p=np.inf, distance_upper_bound=SAME
        )
        return np.where(np.isfinite(distances), rows, -1)

    def exact(self, rows: np.ndarray, U: np.ndarray) -> np.ndarray:
        """The rows of the points U, with the table's own cells for those that are candidates."""
        found = self.find(U)
        return np.where((found >= 0)[..., None] & self.listed, self.rows[found], rows)

    def joined(self, which: np.ndarray | np.intp, U: np.ndarray) -> np.ndarray:
        """These candidates, with the other parameters of U."""
        return np.where(self.columns, self.points[which], U)

    def distances(self, u: np.ndarray) -> np.ndarray:
        """Their squares, (n,)."""
        offsets = self.points - u
        return np.asarray(np.where(self.choices, offsets != 0, offsets * offsets) @ self.columns)

    def neighbours(self, u: np.ndarray) -> np.ndarray:
        """The candidates nearest to u that have each other option, and each number up and down."""
        order = np.argsort(self.distances(u), kind="stable")
        nearest: set[int] = set()
        for j in np.flatnonzero(self.columns).tolist():
            offsets = self.points[order, j] - u[j]
            sides, first = np.unique(offsets if self.choices[j] else np.sign(offsets), True)
            nearest.update(order[first[sides != 0]].tolist())
        return self.joined(np.array(sorted(nearest), int), u)


class Layout(Protocol):
    """What is needed here of the space."""

    start: np.ndarray
    free: np.ndarray

    def active(self, rows: np.ndarray) -> np.ndarray: ...


def pool_of(
    candidates: Candidates,
    table: Declaration,
    transform: Transform,
    space: Layout,
    region: Region | None,
) -> Pool | None:
    """The different candidates that may meet the constraints. None if they are all the same."""
    names, cells = table.names or (), np.column_stack(list(candidates.columns.values()))
    listed, rows = np.isin(names, list(candidates.columns)), np.tile(space.start, (len(cells), 1))
    rows[:, [names.index(name) for name in candidates.columns]] = cells
    for i in np.flatnonzero(listed).tolist():
        if others := sorted(set(table.when.get(i, ())) - set(candidates.columns)):
            raise ValueError(f"{table.label(i)}: its `when` needs {others[0]!r} among the columns")
    active = space.active(rows)
    if (blank := np.isnan(rows) & active).any():
        row, i = np.argwhere(blank)[0]
        raise ValueError(
            f"{table.label(i)}: candidates has no value for it in {blank[:, i].sum()} of its rows,"
            f" such as row {candidates.index[row]}. Fill them in, drop them, or give it a `when`"
        )
    rows, columns = np.where(active, rows, space.start), listed[space.free]
    if not columns.any():
        return None
    points = transform.to_search(rows[:, space.free])
    kept = first_of_each(points)
    if region is not None and columns.all():
        kept = kept[_meeting(region, points[kept])]
    choices = np.isin(np.flatnonzero(space.free), list(table.options))
    return Pool(rows[kept], points[kept], listed, columns, choices)


def _meeting(region: Region, points: np.ndarray) -> np.ndarray:
    if not (holding := region.holding(points)).any():
        raise ValueError("no candidate meets the constraints")
    return holding


def keys_of(U: np.ndarray) -> list[bytes]:
    """One for each point, which is the same only for the very same point."""
    rows = np.ascontiguousarray(U + 0.0)  # which turns −0 into 0
    return list(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist())


def first_of_each(U: np.ndarray) -> np.ndarray:
    """The rows of the different points."""
    first = dict(zip(reversed(keys_of(U)), range(len(U) - 1, -1, -1), strict=True))
    return np.sort(np.fromiter(first.values(), int, len(first)))
