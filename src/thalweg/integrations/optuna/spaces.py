"""The space that an Optuna study has searched, as its trials show it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from thalweg.integrations.optuna.conditions import Need, as_when, conditions_of
from thalweg.space.declaration import LARGEST_INTEGER
from thalweg.space.parameters import Choice, Integer, Real, position

# If of so many trials only the first or the last have a parameter, the objective was edited.
LEAST_EDITED = 10
Searchable: TypeAlias = Real | Integer | Choice


def space_of(trials: Sequence[FrozenTrial]) -> dict[str, Searchable]:
    """Each is wide enough for every range and value that it has had."""
    uses: dict[str, list[tuple[Any, Any]]] = {}
    for trial in trials:
        for name, value in trial.params.items():
            uses.setdefault(name, []).append((trial.distributions[name], value))
    space = {name: _parameter(*zip(*own, strict=True)) for name, own in uses.items()}
    ended = [trial for trial in trials if trial.state.is_finished()]
    latest = {name: given for trial in ended for name, given in trial.distributions.items()}
    parents = {
        name: given for name, given in latest.items() if _can_decide(space[name], uses[name])
    }
    for name, needs in conditions_of(ended, parents).items():
        asked = [name in trial.params for trial in ended if trial.state is TrialState.COMPLETE]
        if np.count_nonzero(np.diff(asked)) != 1 or len(asked) < LEAST_EDITED:
            when = {parent: _wanted(space[parent], need) for parent, need in needs.items()}
            space[name] = replace(space[name], when=when)
    return space


def _can_decide(parameter: Searchable, uses: Sequence[tuple[Any, Any]]) -> bool:
    """Whether it is discrete, and Optuna's numbers for it are thalweg's."""
    if not isinstance(parameter, Choice):
        return parameter.step is not None
    own = [repr(option) for option in parameter.options]
    listed = (getattr(given, "choices", ()) for given in dict.fromkeys(given for given, _ in uses))
    return all([*map(repr, choices)] == own for choices in listed)


def _wanted(parent: Searchable, need: Need) -> Any:
    if isinstance(parent, Choice):
        return [parent.options[round(index)] for index in need.values]
    return (
        [*map(round, need.values)] if isinstance(parent, Integer) and need.values else as_when(need)
    )


def _parameter(distributions: Sequence[Any], values: Sequence[Any]) -> Searchable:
    if listed := [own for own in distributions if isinstance(own, CategoricalDistribution)]:
        options = (*(option for own in dict.fromkeys(listed) for option in own.choices), *values)
        return Choice([*{repr(option): option for option in options}.values()])
    ends = [*values, *(end for own in distributions for end in (own.low, own.high))]
    low, high, last = min(ends), max(ends), distributions[-1]
    steps = (np.array(ends, float) - low) / (last.step or 1)
    step, log = last.step if np.allclose(steps, steps.round()) else None, last.log and low > 0
    if all(isinstance(own, IntDistribution) for own in distributions):
        if max(-low, high) <= LARGEST_INTEGER:
            return Integer(low, high, log=log, step=step or 1)
        step = None
    return Real(low, high, log=log, step=step)


def as_number(parameter: Searchable, value: Any) -> float:
    if not isinstance(parameter, Choice):
        return float(value)
    if value != value:
        return [*map(repr, parameter.options)].index("nan")
    return position((*parameter.options,), value)
