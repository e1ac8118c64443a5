"""What each option of a choice, and each level, does to the expected value."""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.result import Result, with_error
from thalweg.base.trial import TrialState
from thalweg.running.expectation import Expectation
from thalweg.running.optimizer import Optimizer
from thalweg.space.space import Space
from thalweg.surrogate.prediction import MAX_PARAMETERS

COMPLETE = TrialState.COMPLETE
LEAST_RESULTS = 3  # fewer say nothing about how much the objective varies
MOST_LEVELS = 15  # with more, a curve says it better
MOST_UNTRIED = 1000  # options; of more, only those that were tried get an effect
# Settings that an option is averaged over, and predictions in all for one parameter.
LEAST_SETTINGS, MOST_SETTINGS, MOST_QUERIES = 4, 48, 4096
OWN_BIAS = 0.4  # the share of its forecasts' bias that is peculiar to an option
MOST_JOINT = 768  # points in one covariance matrix, whose cost grows with their square


class OptionEffect(NamedTuple):
    """What to expect of one option or level, on average over the other settings that were tried.

    Attributes
    ----------
    effect, error
        By how much `expected` lies above that of the parameter's average option, and the standard
        error of that difference.
    tried
        How many results have this option. With none, the effect is the model's guess.
    """

    parameter: str
    option: Any
    effect: float
    error: float
    expected: float
    tried: int

    @property
    def text(self) -> str:
        """Such as "+12.3 ± 4.1"."""
        if not self.error > 0:
            return f"{self.effect:+.4g}" if self.effect else "0"
        effect = round(self.effect, 1 - math.floor(math.log10(self.error))) + 0.0
        return "+" * (effect > 0) + with_error(effect, self.error)


def option_effects(source: Optimizer | Result, goal: str | int | None = None) -> list[OptionEffect]:
    """The effect of each option of every `Choice`, best first, and of up to 15 `Levels`, in order.

    The model of `Optimizer.predict` puts each option into the same trials, so an option gets no
    credit for having been tried in good company. `goal` is a name or a position; left out, the
    first to optimise. The list is empty until there are three results.
    """
    if not isinstance(source, Optimizer | Result):
        raise TypeError(f"expected an Optimizer or a Result, not a {type(source).__name__}")
    if isinstance(source, Optimizer):
        table = source.space.declared
    elif source.problem is None:
        raise ValueError("this Result is not that of a search, and has no trials")
    else:
        table = source.problem.declared
    listed = [j for j in (*table.options, *table.levels) if table.low[j] < table.high[j]]
    if not listed or len(table.low) > MAX_PARAMETERS:
        return []
    trials = [t for t in source.history if t.state is COMPLETE and len(t.outcome.values)]
    if (j := table.fidelity) is not None:
        trials = [t for t in trials if t.row is not None and t.row[j] == table.high[j]]
    if len(trials) < LEAST_RESULTS:
        return []
    model = Expectation.of(source, goal)
    valued = [t for t in trials if model.column is None or np.isfinite(t.values[model.column])]
    if len(rows := np.array([trial.row for trial in valued])) < LEAST_RESULTS:
        return []
    found = []
    for j in (j for j in sorted(listed) if model.space.free[j]):
        if j in table.options:
            indices = np.arange(len(table.options[j]))
            indices = (
                indices if len(indices) <= MOST_UNTRIED else np.intersect1d(indices, rows[:, j])
            )
            effects = _effects_of(model, rows, j, indices)
            found += sorted(effects, key=lambda own: model.sign * own.effect)
        elif len(table.levels[j]) <= MOST_LEVELS:
            found += _effects_of(model, rows, j, table.levels[j])
    return found


def by_parameter(effects: list[OptionEffect]) -> dict[str, list[OptionEffect]]:
    return {name: list(own) for name, own in groupby(effects, attrgetter("parameter"))}


def extremes(effects: list[OptionEffect], most: int) -> list[OptionEffect]:
    """Of one parameter's: all, or mostly the best and some of the worst."""
    worst = most // 4
    return effects if len(effects) <= most else effects[: most - worst] + effects[-worst:]


def _effects_of(
    model: Expectation, rows: np.ndarray, j: int, values: np.ndarray
) -> Iterator[OptionEffect]:
    space, count = model.space, len(values)
    if count < 2 or not len(settings := _settings(space, rows, j, MOST_QUERIES // count)):
        return
    grid = np.tile(settings, (count, 1, 1))
    grid[..., j] = values[:, None]
    grid = space.at_rest(grid)
    mean, std = (part.reshape(count, -1) for part in model.predict(np.concatenate(grid)))
    if not (defined := np.isfinite(mean).all(0)).any():  # by a goal's formula
        return
    grid, mean, std = grid[:, defined], mean[:, defined], std[:, defined]
    expected, errors = mean.mean(1), np.zeros(count)
    # Of many options, each is held against a part of the others, which stands for them all.
    parts = math.ceil(std.size / MOST_JOINT)
    for own in (np.arange(first, count, parts) for first in range(parts)):
        C, size = model.covariance(np.concatenate(grid[own]), std[own].ravel()), len(own)
        C = C.reshape(size, std.shape[1], size, -1).mean((1, 3))
        variance = np.maximum(C.diagonal() - 2 * C.mean(0) + C.mean(), 0)
        errors[own] = np.sqrt(variance * (1 - 1 / count) / (1 - 1 / size))
    if std.any():  # not a formula
        biases = (OWN_BIAS * model.bias(np.concatenate(grid)).reshape(count, -1).mean(1)) ** 2
        biases = biases * (1 - 2 / count) + biases.mean() / count  # of differences from the mean
        errors = np.sqrt((model.widening * errors) ** 2 + biases)
    tried = (rows[space.active(rows)[:, j], j] == values[:, None]).sum(1)
    name = (space.names or ())[j]
    numbers = (part.tolist() for part in (expected - expected.mean(), errors, expected, tried))
    for row, *figures in zip(grid[:, 0], *numbers, strict=True):
        yield OptionEffect(name, space.present(row)[name], *figures)


def _settings(space: Space, rows: np.ndarray, j: int, most: int) -> np.ndarray:
    """Some of the rows that have parameter j, with the fixed parameters as they are today.

    Another option may bring other parameters to life, which then take values that they have had.
    """
    active, rng = space.active(rows) & ~np.isnan(rows), np.random.default_rng(0)
    order = np.lexsort(rows.T)  # so that the order of the trials has no effect
    rows, active = np.where(space.free, rows, space.start)[order], active[order]
    for column, own, start in zip(rows.T, active.T, space.start, strict=True):
        column[~own] = rng.choice(column[own], len(own) - own.sum()) if own.any() else start
    return rng.permutation(rows[active[:, j]])[: np.clip(most, LEAST_SETTINGS, MOST_SETTINGS)]
