"""What the plots ask of `Optimizer.predict`: slices, effects, and a test on unseen trials."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from thalweg.base.outcome import Outcome
from thalweg.plot.scales import Scale
from thalweg.running.expectation import Expectation, told
from thalweg.space.declaration import Declaration
from thalweg.space.parameters import Integer, Parameter, Real

Predict = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

MOST_MODELLED = 1500  # trials; a prediction's cost grows with their square, and a page makes 10,000
EFFECT_QUERIES, LEAST_BASES = 4096, 16  # in all, and for each parameter
# Below these, the reader is told to doubt the model: R² on unseen trials, and its `agreement`.
POOR_FIT, POOR_AGREEMENT = 0.3, 0.5
FOLDS, PLENTY = 5, 300  # with this many trials, a model of half of them is nearly as good


class HeldOut(NamedTuple):
    """Measurements, with what a model that had not seen them predicted; each (m,)."""

    values: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @property
    def explained(self) -> float:
        """R², the share of the values' variance that was predicted; NaN if they are all equal."""
        spread = self.values.std()
        return 1 - np.mean(((self.values - self.mean) / spread) ** 2) if spread else math.nan


class Model:
    """Of the `outcomes` at `rows`, (n, p), which are NaN where a parameter is inactive.

    The run's `own` prediction, if it has these results already, is used in place of a new fit.
    Where that is `computed` by a formula, there is nothing to test.
    Only the `whole` results, (n,), test it: not limits, stopped trials or coarse levels.
    `keywords` are for an `Optimizer` that is told some of the outcomes.
    """

    def __init__(
        self,
        scales: Sequence[Scale],
        rows: np.ndarray,
        outcomes: Sequence[Outcome],
        whole: np.ndarray,
        own: Predict | None,
        computed: bool,
        declared: Declaration,
        **keywords: Any,
    ) -> None:
        self.scales, self.rows, self.outcomes, self.whole = scales, rows, outcomes, whole
        self.values = np.array([outcome.value for outcome in outcomes])
        self.computed, self._declared, self._keywords = computed, declared, keywords
        self.predict = own or self._given(np.arange(len(rows)))

    def through(self, centre: np.ndarray, varied: dict[int, np.ndarray]) -> tuple[np.ndarray, ...]:
        """The mean and standard deviation at `centre`, with some columns replaced by arrays."""
        shape = next(iter(varied.values())).shape
        rows = np.tile(centre, (math.prod(shape), 1))
        for column, values in varied.items():
            rows[:, column] = values.ravel()
        return tuple(part.reshape(shape) for part in self.predict(rows))

    @cached_property
    def effects(self) -> np.ndarray:
        """The standard deviation of the mean as one parameter varies, averaged over the rest; (p,).

        It is the root of Sobol's total effect, by Jansen's estimator ½E[(f(x) − f(x′))²], where x′
        is x with that parameter drawn again.
        """
        return self._effects_in(self.predict)

    @cached_property
    def effects_by_half(self) -> np.ndarray:
        """The effects in models of two separate halves of the trials, (2, p); (0, p) if too few."""
        effects = [self._effects_in(model) for _, model in self._halves]
        return np.reshape(effects, (len(effects), len(self.scales)))

    @property
    def agreement(self) -> float:
        """The share of all the effect that the two halves give to the same parameters.

        Parameters that moved together can stand in for each other, and a model that has picked the
        wrong ones may still predict well. Only other trials show that up.
        """
        if not (len(self.effects_by_half) and self.effects_by_half.any(1).all()):
            return math.nan
        squares = (self.effects_by_half / self.effects_by_half.max(1, keepdims=True)) ** 2
        return (squares / squares.sum(1, keepdims=True)).min(0).sum()

    @property
    def predicts_poorly(self) -> bool:
        return bool(len(self.held_out.values) and self.held_out.explained < POOR_FIT)

    @property
    def unsettled(self) -> bool:
        """Whether halves of the trials disagree on which parameters matter."""
        return sum(scale.free for scale in self.scales) > 1 and self.agreement < POOR_AGREEMENT

    @cached_property
    def _tried(self) -> list[Scale]:
        """Without the options that were never tried, which the model would take for average."""
        return [
            replace(scale, values=(*np.unique(column[~np.isnan(column)]),))
            if scale.options and scale.free
            else scale
            for scale, column in zip(self.scales, self.rows.T, strict=True)
        ]

    def _effects_in(self, model: Predict) -> np.ndarray:
        count = len(self.scales)
        bases = max(2 ** int(math.log2(EFFECT_QUERIES / (count + 1))), LEAST_BASES)
        cube = qmc.Sobol(2 * count, rng=0).random(bases).reshape(bases, 2, count)
        draws = np.stack([s.from_unit(cube[..., j]) for j, s in enumerate(self._tried)], axis=-1)
        rows, each = np.tile(draws[:, 0], (count + 1, 1, 1)), np.arange(count)
        rows[each + 1, :, each] = draws[:, 1].T
        mean = model(rows.reshape(-1, count))[0].reshape(count + 1, bases)
        changes = np.ma.masked_invalid(mean[1:] - mean[0])
        return np.sqrt(np.mean(changes**2, axis=1).filled(0) / 2)

    @cached_property
    def held_out(self) -> HeldOut:
        """Cross-validation: by halves where there are trials to spare, and otherwise by fifths."""
        mean, std = np.full((2, len(self.values)), np.nan)
        for unseen, model in self._halves if len(mean) >= PLENTY else self._folds(FOLDS):
            mean[unseen], std[unseen] = model(self.rows[unseen])
        tested = ~np.isnan(mean) & self.whole
        return HeldOut(self.values[tested], mean[tested], std[tested])

    @cached_property
    def _halves(self) -> list[tuple[np.ndarray, Predict]]:
        return self._folds(2)

    def _folds(self, count: int) -> list[tuple[np.ndarray, Predict]]:
        """Each fold's trials, with a model of the others. Repeats of a point stay together."""
        distinct, point = np.unique(np.nan_to_num(self.rows), axis=0, return_inverse=True)
        fold = np.random.default_rng(0).permutation(len(distinct))[point] % count
        used = np.unique(fold) if len(distinct) > 1 and not self.computed else ()
        masks = [fold == k for k in used if self.whole[fold != k].any()]
        return [(unseen, self._given(np.flatnonzero(~unseen))) for unseen in masks]

    def _given(self, chosen: np.ndarray) -> Predict:
        parents = {name for s in self.scales for name in getattr(s.parameter, "when", None) or ()}
        space = self._declared.parameters()
        numbers = (s for s in self.scales if isinstance(s.parameter, Real | Integer))
        space |= {s.name: _searched(s, s.name in parents) for s in numbers}
        outcomes = (self.outcomes[i] for i in chosen)
        optimizer = told(self.rows[chosen], outcomes, self._declared, space=space, **self._keywords)
        return Expectation.of(optimizer).predict


def _searched(scale: Scale, stepped: bool) -> Parameter:
    """Over the stretch that is shown, and without steps, unless a condition needs them."""
    step, when = scale.step if stepped else None, getattr(scale.parameter, "when", None)
    return Real(scale.low, scale.high, log=scale.log, step=step, periodic=scale.periodic, when=when)
