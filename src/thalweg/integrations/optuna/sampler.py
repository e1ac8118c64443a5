"""The sampler that Optuna calls."""

import threading
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from thalweg.integrations.optuna.axes import value_at
from thalweg.integrations.optuna.synchronisation import Options, Proposal, SynchronisedSearch
from thalweg.methods.choose import named
from thalweg.methods.protocol import Method
from thalweg.running import checks

USUAL_TRIALS = 100


class ThalwegSampler(BaseSampler):
    """Gives a study thalweg's search: ``optuna.create_study(sampler=ThalwegSampler())``.

    Parameters
    ----------
    seed
        Makes a study that runs one trial at a time repeatable.
    n_trials
        How many trials the study will have in all, so that the search can settle by the last. It
        is no limit: the plan doubles whenever it is used up.
    periodic
        The names of floats whose `high` is the same point as their `low`, as with an angle.
    method, noise
        As for `thalweg.minimize`, or in a study with several directions, `thalweg.optimize`.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_trials: int = USUAL_TRIALS,
        periodic: str | Collection[str] = (),
        method: str | Method = "auto",
        noise: float | Sequence[float] | None = None,
    ) -> None:
        named(method)  # refuses an unknown one now, and not in the middle of a study
        planned = checks.count("n_trials", n_trials) or USUAL_TRIALS
        angles = frozenset([periodic] if isinstance(periodic, str) else periodic)
        for size in noise if isinstance(noise, list | tuple) else [noise]:
            checks.number("noise", size, 0)
        self._options = Options(seed, planned, angles, method, noise)
        self._rng, self._lock = np.random.default_rng(seed), threading.Lock()
        self._searches: dict[str, SynchronisedSearch] = {}
        self._proposals: dict[tuple[str, int], Proposal] = {}  # of the trials under way

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def reseed_rng(self) -> None:
        self._rng = np.random.default_rng()

    # All parameters are proposed together, but handed out singly: only then does Optuna say what
    # range each has in this trial.
    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        key = study.study_name, trial.number
        with self._lock:
            if key not in self._proposals:
                search, trials = self._search(study, trial), study.get_trials(deepcopy=False)
                self._proposals[key] = search.propose(trial, trials, self._generator(trial))
            proposal = self._proposals[key]
            proposal.taken.add(param_name)
            value = proposal.value(param_name, param_distribution)
            if value is None:  # the search has yet to hear of it; `minimize` too starts mid-range
                position = self._generator(trial).random() if trial.number else 0.5
                value = value_at(param_distribution, position)
        return param_distribution.to_external_repr(value)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._proposals.pop((study.study_name, trial.number), None)

    def _search(self, study: Study, trial: FrozenTrial) -> SynchronisedSearch:
        search = self._searches.get(study.study_name)
        if search is None or trial.number in search.finished:  # a new study under an old name
            maximize = [direction is StudyDirection.MAXIMIZE for direction in study.directions]
            search = SynchronisedSearch(self._options, maximize)
            self._searches[study.study_name] = search
        return search

    def _generator(self, trial: FrozenTrial) -> np.random.Generator:
        """With the trial's number, so that processes that were given one seed still differ."""
        return np.random.default_rng([int(self._rng.integers(2**63)), trial.number])
