"""What a finished Optuna trial tells the search."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from thalweg.base.outcome import Measurement


def measurement(
    trial: FrozenTrial,
    others: Iterable[FrozenTrial],
    constraints: Sequence[str],
    maximize: Sequence[bool],
) -> Measurement:
    """`constraints` names those of the study. A complete trial meets those that it did not set."""
    own = trial.constraints
    value: float | list[float] = math.nan
    if trial.state is TrialState.COMPLETE:
        value = trial.values if len(maximize) > 1 else trial.values[0]
    elif trial.state is TrialState.PRUNED and own.keys() >= set(constraints):
        value = _imputed(trial, [t for t in others if t.state is TrialState.COMPLETE], maximize[0])
    return Measurement(value, constraints=[own.get(name, 0.0) for name in constraints])


def _imputed(pruned: FrozenTrial, complete: list[FrozenTrial], maximize: bool) -> float:
    """The value at which a pruned trial would have ended; NaN if there is no telling.

    Its last report is from early on, and may be of another quantity. So it takes the final value
    of the complete trials that ranked as it did at that step, though never better than their best.
    Unlike a forecast, that also steers away from runs that the pruner would never let finish.
    """
    if (step := pruned.last_step) is None:
        return math.nan
    pairs = np.array([(_reported(t, step), t.value) for t in complete]).reshape(-1, 2)
    early, final = np.sort(pairs[np.isfinite(pairs).all(1)], axis=0).T
    reported = pruned.intermediate_values[step]
    if not complete:
        return reported
    if not len(early) or not math.isfinite(reported):
        return math.nan
    slope = np.ptp(final) / np.ptp(early) if np.ptp(early) else 1.0
    beyond = min(reported - early[0], 0) if maximize else max(reported - early[-1], 0)
    return float(np.interp(reported, early, final) + slope * beyond)


def _reported(trial: FrozenTrial, step: int) -> float:
    """At this step, or between the nearest that it reported at."""
    if step in (reports := trial.intermediate_values) or not reports:
        return reports.get(step, math.nan)
    return float(np.interp(step, *np.transpose(sorted(reports.items()))))
