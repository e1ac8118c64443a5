"""The pruner that Optuna calls."""

import threading
from dataclasses import dataclass, field
from typing import Any

from optuna import Study
from optuna.pruners import BasePruner
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from thalweg.surrogate.curves import Curve, EarlyStopping


@dataclass
class _Experience:
    """Of one study. `heard` has the numbers of the trials that `stopping` has been offered."""

    stopping: EarlyStopping = field(default_factory=EarlyStopping)
    heard: set[int] = field(default_factory=set)


class ThalwegPruner(BasePruner):
    """Prunes a trial once it has little chance of being the best: thalweg's early stopping.

    It has nothing to set, and works with any sampler. All that it knows comes from the study's
    finished trials, so processes that share a storage learn from one another.
    """

    def __init__(self) -> None:
        self._studies: dict[str, _Experience] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        if not trial.intermediate_values:
            return False
        maximize = study.direction is StudyDirection.MAXIMIZE
        ended = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        with self._lock:
            known = self._studies.get(study.study_name)
            if known is None or trial.number in known.heard:  # a new study under an old name
                known = self._studies[study.study_name] = _Experience()
            for other in ended:
                if other.number not in known.heard and other.intermediate_values:
                    known.heard.add(other.number)
                    pruned = other.state is TrialState.PRUNED
                    curve = Curve.of(other.intermediate_values.items(), maximize, pruned)
                    known.stopping.learn(other.number, curve)
            return not known.stopping.go_on(Curve.of(trial.intermediate_values.items(), maximize))
