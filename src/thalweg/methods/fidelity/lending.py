"""The trials of lower levels, as the search on a higher one sees them.

They are matched to its level in offset and scale, and are then its *context*: the surrogate learns
how much of their shape carries over, and none of them can be its answer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.base.multiobjective.goals import Goals
from thalweg.methods.protocol import Task
from thalweg.space.encoding import Encoding
from thalweg.surrogate.discrepancy import Match, match, spread
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.samples import penalised, places


@dataclass(frozen=True)
class Level:
    """The distinct points of a level that have results.

    Attributes
    ----------
    ids, keys, counts
        (n,): the first trial at each, what is equal for it at another level, and how many trials.
    table
        (n, c): the means of the loss, the constraints and the outputs.
    noise
        (c,): of one measurement, as far as repeats and stated errors show it.
    """

    ids: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    table: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, seen: Observations, own: np.ndarray) -> "Level":
        table = np.column_stack([seen.values, seen.constraints, seen.outputs])
        errors = np.column_stack([seen.errors, np.nan * seen.constraints, seen.output_errors])
        own = own & ~penalised(np.where(own, seen.values, np.nan)) & ~seen.context.any(1)
        ids = np.flatnonzero(own & ~np.isnan(table).all(1))
        keys, first, group = np.unique(places(seen, ids), return_index=True, return_inverse=True)
        table, (sums, counts) = table[ids], np.zeros((2, len(keys), table.shape[1]))
        np.add.at(sums, group, np.nan_to_num(table))
        np.add.at(counts, group, ~np.isnan(table))
        means, order = sums / np.where(counts, counts, np.nan), np.argsort(first)
        scatter = np.nansum((table - means[group]) ** 2, 0) / max(len(ids) - len(keys), 1)
        stated = np.nansum(errors[ids] ** 2, 0) / max(len(ids), 1)
        noise = np.sqrt(np.maximum(scatter, stated))
        return cls(ids[first][order], keys[order], np.bincount(group)[order], means[order], noise)


class Lending:
    """`seen` has the trials of all `levels`. The last of the `rungs` borrows from the others."""

    def __init__(
        self, task: Task, seen: Observations, levels: np.ndarray, rungs: list[int]
    ) -> None:
        self.task, self.seen, self.levels, self.rungs = task, seen, levels, rungs
        self._outputs = 1 + seen.constraints.shape[1]  # their first column
        self._levels = [Level.of(seen, levels == level) for level in rungs]

    @cached_property
    def _groups(self) -> tuple[list[list[int]], list[int]]:
        """The columns that are matched together, and which of those groups are optimised."""
        goal, first = self.task.goal, self._outputs
        count = first + self.seen.outputs.shape[1]
        if isinstance(goal, Misfit):
            return [list(range(first, count - goal.priors)), *([j] for j in range(1, first))], [0]
        aims = [first + j for j in goal.optimised] if isinstance(goal, Goals) else []
        return [[j] for j in range(count)], aims or [0]

    def _matches(self, lower: Level, upper: Level) -> list[Match | None]:
        """For each group of columns; None where no point has been measured at both levels."""
        _, below, above = np.intersect1d(lower.keys, upper.keys, return_indices=True)
        if not len(below):
            return [None] * len(self._groups[0])
        domain, seen = self.task.domain, self.seen[lower.ids]
        V = Encoding(domain, seen.points[0], seen.points, seen.context, True)(seen.points)
        opening, found = domain.dim + 4, list[Match | None]()  # these first points are spread out
        V = V[below] / (spread(V[:opening]) * V.shape[1] ** 0.5)
        for columns in self._groups[0]:
            own, other = lower.table[:, columns], upper.table[above][:, columns]
            both = ~np.isnan(own[below, 0] + other[:, 0])
            unit = spread(own[~np.isnan(own[:, 0])][:opening])
            noise = lower.noise[columns].mean(), upper.noise[columns].mean()
            found.append(
                match(V[both], own[below][both], other[both], unit, noise) if both.any() else None
            )
        return found

    @cached_property
    def _steps(self) -> list[list[Match | None]]:
        return list(map(self._matches, self._levels[:-1], self._levels[1:]))

    @property
    def size(self) -> float:
        """Of the discrepancy in the last step up, in the goal that has the least."""
        matches = map(self._steps[-1].__getitem__, self._groups[1])
        return min((found.size for found in matches if found is not None), default=0.0)

    @property
    def pairs(self) -> int:
        """How many points show that."""
        return len(np.intersect1d(self._levels[-2].keys, self._levels[-1].keys))

    def view(self, column: int) -> Observations:
        """The borrower's trials, and a row for each point below. `column` is the fidelity's."""
        goal, first, top = self.task.goal, self._outputs, self.rungs[-1]
        seen = self.seen.only(self.levels == top)
        # Errors weigh the rows, but alone they would pass for the borrower's noise.
        weighed = not isinstance(goal, Misfit) and (seen.errors > 0).any()
        for step, level in enumerate(self._levels[:-1]):
            ids, (table, errors) = level.ids, self._matched(step)
            if isinstance(goal, Misfit) and len(ids):
                table[:, 0] = goal.weighed(table[:, first:])[0]
            seen.points[ids] = self.seen.points[ids]
            seen.context[ids, column] = self.rungs[step] - top
            seen.values[ids], seen.constraints[ids] = table[:, 0], table[:, 1:first]
            seen.outputs[ids] = table[:, first:]
            if weighed:
                seen.errors[ids], seen.output_errors[ids] = errors[:, 0], errors[:, first:]
        return seen

    def _matched(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """A level's means and their errors, on the borrower's scale."""
        level = self._levels[step]
        table, errors = level.table.copy(), level.noise / np.sqrt(level.counts)[:, None]
        for matches in self._steps[step:]:
            for columns, found in zip(self._groups[0], matches, strict=True):
                if found is not None:
                    table[:, columns] = found(table[:, columns])
                    errors[:, columns] *= found.scale
        return table, errors
