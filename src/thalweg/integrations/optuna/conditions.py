"""Which parameters an objective asks for only in some trials, and what decides that."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from thalweg.base.multiobjective.kinds import AtLeast, AtMost, Between
from thalweg.integrations.optuna.axes import internal_values
from thalweg.space.conditions import Need

MOST_PARENTS = 3  # of one parameter; more would explain anything
FEW_LEVELS = 12  # a number with no more may decide by any set of them, and not only by a range


def as_when(need: Need) -> Any:
    if need.values:
        return list(need.values)
    low, high = need.limits
    if math.isinf(low):
        return AtMost(high)
    return AtLeast(low) if math.isinf(high) else Between(low, high)


Needs: TypeAlias = dict[str, dict[str, Need]]


def conditions_of(trials: Iterable[FrozenTrial], parents: Mapping[str, Any]) -> Needs:
    """For each parameter whose absences they explain, what it needs of which `parents`.

    `parents` has the distributions of those that could be. Values are Optuna's internal ones.
    """
    told = [trial for trial in trials if trial.state.is_finished()]
    rows = list(map(internal_values, told))
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
    whole = np.array([_asked_for_all(trial) for trial in told], bool)
    complete = np.array([trial.state is TrialState.COMPLETE for trial in told], bool)
    needs: Needs = {}
    for name, column in columns.items():
        present = ~np.isnan(column)
        order = list(rows[present.argmax()])
        earlier = order[: order.index(name)]
        # A parent exists wherever its child does, and elsewhere too, which rules out circles.
        able = [
            parent
            for parent, given in parents.items()
            if _levels(given) < math.inf
            and not np.isnan(columns[parent][present]).any()
            and not np.isnan(columns[parent][~present]).all()
        ]
        able.sort(key=lambda parent: (parent not in earlier, _levels(parents[parent])))
        # An objective may also ask for a parameter only after it could have been pruned.
        for absent in (whole & ~present, complete & ~present):
            offers = {p: _need(parents[p], columns[p][present], columns[p][absent]) for p in able}
            if found := _explanation(offers, {p: columns[p][absent] for p in able}):
                needs[name] = found
                break
    return needs


def contradicts(trial: FrozenTrial, names: Iterable[str], needs: Needs) -> bool:
    """Whether the trial has other parameters, of these `names`, than the `needs` say."""
    values = internal_values(trial)
    for name in names:
        asked = needs.get(name, {}).items()
        met = all(need.met_by(np.array(values.get(p, np.nan))) for p, need in asked)
        if met != (name in values) and (name in values or _asked_for_all(trial)):
            return True
    return False


def _asked_for_all(trial: FrozenTrial) -> bool:
    return trial.state is TrialState.COMPLETE or bool(trial.intermediate_values)


def _levels(distribution: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    step = distribution.step
    return (distribution.high - distribution.low) / step + 1 if step else math.inf


def _need(distribution: Any, present: np.ndarray, absent: np.ndarray) -> Need:
    """The least that the parent's values say, given those with the child and those without."""
    low, high = float(present.min()), float(present.max())
    gaps = ((low < absent) & (absent < high) & ~np.isin(absent, present)).any()
    if isinstance(distribution, CategoricalDistribution) or (
        gaps and _levels(distribution) <= FEW_LEVELS
    ):
        return Need(tuple(np.unique(present).tolist()))
    below, above = (absent < low).any(), (absent > high).any()
    if low == high and below and above:
        return Need((low,))
    return Need(limits=(low if below else -math.inf, high if above else math.inf))


def _explanation(offers: dict[str, Need], absent: dict[str, np.ndarray]) -> dict[str, Need]:
    """Few of the offers that between them rule out every absence, or none. The first win ties."""
    left = {p: need.met_by(absent[p]) for p, need in offers.items() if need != Need()}
    chosen: dict[str, Need] = {}
    while left and len(chosen) < MOST_PARENTS:
        parent = min(left, key=lambda p: left[p].sum())
        chosen[parent], unexplained = offers[parent], left.pop(parent)
        if not unexplained.any():
            return chosen if len(unexplained) else {}
        left = {p: met & unexplained for p, met in left.items()}
    return {}
