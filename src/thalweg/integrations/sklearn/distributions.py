"""`RandomizedSearchCV`'s lists and distributions as thalweg's parameters."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Real as Number
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from thalweg.space.declaration import LARGEST_INTEGER
from thalweg.space.parameters import Choice, Integer, Parameter, Real

TAIL = 1e-3  # of an endless distribution, left out: a thousand random draws reach about so far
DRAWS = 100  # which stand for a distribution that can only be sampled


class Dimension(NamedTuple):
    """What is searched, and how its coordinate becomes the estimator's setting."""

    parameter: Parameter
    setting: Callable[[Any], Any] = lambda value: value


def dimension(name: str, given: Any, random: np.random.RandomState) -> Dimension:
    if isinstance(given, Real | Integer | Choice):
        return Dimension(given)
    if hasattr(given, "ppf") and hasattr(given, "support"):
        return _from_distribution(given)
    if hasattr(given, "rvs"):
        return _from_list([given.rvs(random_state=random) for _ in range(DRAWS)])
    if isinstance(given, range) and given:
        return _from_range(given)
    if isinstance(given, np.ndarray) and given.dtype.kind in "iuf" and given.ndim == 1:
        levels = np.sort(given)  # on a long `arange`, `unique` takes many times as long
        if len(levels) > 2 and not np.isnan(levels[-1]):
            return _ordered(levels[np.append(True, levels[1:] != levels[:-1])])
    if isinstance(given, Iterable) and not isinstance(given, str) and (options := list(given)):
        return _from_list(options)
    kinds = "a list that is not empty, a SciPy distribution, a Real, an Integer or a Choice"
    raise TypeError(f"parameter {name!r} must be {kinds}, not {given!r}")


def count_of(given: Any) -> Any:
    """How many values a list has, and infinity for a distribution."""
    if isinstance(given, range):  # whose `len` overflows
        return (given[-1] - given[0]) // given.step + 1
    return len(given) if isinstance(given, Sequence | np.ndarray) else math.inf


def _from_range(given: range) -> Dimension:
    levels = given if given.step > 0 else given[::-1]
    last = count_of(levels) - 1
    if last > LARGEST_INTEGER:  # as a range of seeds may be
        return Dimension(Real(0, 1), lambda share: levels[min(round(share * last), last)])
    return _ordered(levels)


def _ordered(levels: Any) -> Dimension:
    return Dimension(Integer(0, len(levels) - 1), levels.__getitem__)


def _from_distribution(given: Any) -> Dimension:
    """By quantile, so that the search has the distribution's scale: for `loguniform`, the log."""
    low, high = given.support()
    family = getattr(given, "dist", given)
    if isinstance(family, type(stats.randint)):
        return _from_range(range(int(low), int(high) + 1))
    discrete = isinstance(family, stats.rv_discrete)
    first = TAIL if discrete or math.isinf(low) else 0.0
    last = 1 - TAIL if discrete or math.isinf(high) else 1.0
    if discrete:
        levels = np.unique(given.ppf(np.linspace(first, last, round(1 / TAIL)))).tolist()
        return _from_list([int(level) if level % 1 == 0 else level for level in levels])
    return Dimension(Real(first, last), partial(_quantile, given, low, high))


def _quantile(given: Any, low: float, high: float, share: float) -> float:
    # A draw is never at an end, where an estimator may refuse it, as with C ~ uniform(0, 4).
    return float(np.clip(given.ppf(np.clip(share, 1e-9, 1 - 1e-9)), low, high))


def _from_list(options: list[Any]) -> Dimension:
    """Numbers have an order, which the search uses. Anything else is a choice."""
    if len(options) > 2 and all(isinstance(o, Number) and not math.isnan(o) for o in options):
        # 1 and 1.0 stay apart: to `max_features` they are one feature and all of them.
        return _ordered(sorted({(option, type(option)): option for option in options}.values()))
    return Dimension(Choice(range(len(options))), options.__getitem__)
