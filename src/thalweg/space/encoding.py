"""Points as features: coordinates in which distance means likeness, whatever the parameters' kinds.

Shapes: n points with d free parameters, c fixed ones, and f features.
"""

import numpy as np

from thalweg.space.domain import Domain

CIRCLE_RADIUS = 0.3  # in periods: opposite angles are as unlike as the ends of a range usually are
DESCRIBED_SHARE = 0.5  # of the squared distance between options, that their descriptors stand for


class Encoding:
    """Offsets from `centre`: of the numbers, then of the rest of each circle and of fixed numbers
    that past results vary, then a one-hot code of each choice, and then any descriptors of its
    options. Options are 1 apart, or with descriptors, that far in the mean square.

    Parameters
    ----------
    points, context
        (n, d) and (n, c). They may have options that the domain lacks.
    circles
        Lay angles on circles. Otherwise they are cut open opposite the centre.

    Attributes
    ----------
    parameter
        (f,): which of the d + c parameters each feature stands for.
    lengths
        How many of the features are lengths, and not part of a code.
    described
        (f,): which are descriptors.
    """

    def __init__(
        self,
        domain: Domain,
        centre: np.ndarray,
        points: np.ndarray,
        context: np.ndarray,
        circles: bool,
    ) -> None:
        self.domain, self.centre, self._fixed = domain, centre, len(domain.fixed_choices)
        self.numeric = np.flatnonzero(~domain.categorical)
        self.parameter, self.lengths = self.numeric, len(self.numeric)
        self._turning = np.flatnonzero(domain.period[self.numeric] * circles)
        varied, self.described = context.any(0), np.zeros(self.lengths, bool)
        self.plain = self.lengths == domain.dim and not (len(self._turning) or varied.any())
        if self.plain:
            return
        self._period = domain.period[self.numeric][self._turning]
        self._varied = domain.dim + np.flatnonzero(varied & ~domain.fixed_choices)
        choices = np.flatnonzero(np.append(domain.categorical, varied & domain.fixed_choices))
        seen = self._joined(points, context)
        levels = [np.union1d(self._offered(j), seen[:, j]) for j in choices.tolist()]
        self._levels = np.concatenate([np.empty(0), *levels])
        self._choices = np.repeat(choices, [len(options) for options in levels])
        self._central = self._joined(centre[None, :], None)[0, self._choices] == self._levels
        lengths = (self.numeric, self.numeric[self._turning], self._varied)
        described = [np.full(table.shape[1], j) for j, table in domain.descriptors.items()]
        self.parameter = np.concatenate([*lengths, self._choices, *described])
        self.lengths = sum(map(len, lengths))
        self.described = np.arange(len(self.parameter)) >= self.lengths + len(self._choices)
        shares = 1 - DESCRIBED_SHARE * np.isin(self._choices, list(domain.descriptors))
        self._code_scale = np.sqrt(2 / shares)

    def __call__(self, U: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        """The features, (n, f), of the points U. No `context` means today's fixed parameters."""
        offsets = self.domain.offsets(U, self.centre)
        if self.domain.conditions is not None:  # what is inactive has no offset, and no option
            active = self.domain.active(U)
            offsets, U = offsets * active, np.where(active, U, np.nan)
        if self.plain:
            return offsets
        numbers, joined = offsets[:, self.numeric], self._joined(U, context)
        angles = numbers[:, self._turning] * (2 * np.pi / self._period)
        numbers[:, self._turning] = CIRCLE_RADIUS * self._period * np.sin(angles)
        versines = CIRCLE_RADIUS * self._period * (1 - np.cos(angles))
        codes = (
            (joined[:, self._choices] == self._levels) * 1.0 - self._central
        ) / self._code_scale
        described = (self._descriptors(j, joined[:, j]) for j in self.domain.descriptors)
        return np.hstack([numbers, versines, joined[:, self._varied], codes, *described])

    def _descriptors(self, j: int, options: np.ndarray) -> np.ndarray:
        """An option that is inactive, or that the table lacks, counts as the average one."""
        table, rows = self.domain.descriptors[j], np.append(options, self.centre[j])
        rows = (rows - self.domain.lower[j]).round()
        known = rows < len(table)
        found = table[np.where(known, rows, 0).astype(int)] * known[:, None]
        return np.asarray((found[:-1] - found[-1]) * np.sqrt(DESCRIBED_SHARE))

    def pull_back(self, u: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient by the features of u, (..., f), as one by u, (..., d); 0 for choices."""
        if self.plain:
            return gradient
        size, turning = len(self.numeric), self.numeric[self._turning]
        pulled = np.zeros((*gradient.shape[:-1], self.domain.dim))
        pulled[..., self.numeric] = gradient[..., :size]
        if len(turning):
            angles = (u - self.centre)[turning] * (2 * np.pi / self._period)
            by_versine = gradient[..., size : size + len(turning)]
            along = pulled[..., turning] * np.cos(angles) + by_versine * np.sin(angles)
            pulled[..., turning] = 2 * np.pi * CIRCLE_RADIUS * along
        return pulled

    def _joined(self, U: np.ndarray, context: np.ndarray | None) -> np.ndarray:
        """Free and fixed parameters side by side, (n, d + c), for reading choices and context."""
        context = np.zeros((len(U), self._fixed)) if context is None else context
        return np.concatenate([U.round(), context], axis=1)

    def _offered(self, j: int) -> np.ndarray:
        if j >= self.domain.dim:
            return np.zeros(1)
        return np.arange(self.domain.lower[j], self.domain.upper[j] + 0.5).round()
