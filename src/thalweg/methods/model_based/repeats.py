"""Which points a search with a surrogate measures again, to learn what kind of noise there is."""

import numpy as np

from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.regime import LOUD, QUIET
from thalweg.methods.spreading import among
from thalweg.surrogate.anomalies import RawTrials, twin_of
from thalweg.surrogate.noise import Doubt

ODD = 10.0  # times the gaps of the points around it, from which a value stands out
SLIGHT = 3.0  # the same for the last trial, after which the values would be called exact
GLARING, MOST_REPEATS = 300.0, 12  # an outlier that is measured again even if repeats were equal
LAST_TWINS, SPARING = 4, 25  # trials from the end, and the least budget, for a last test of a seed
LOOK_EVERY = 8  # trials, for such outliers
FIRST_ANCHOR, ANCHOR_PER_PARAMETER = 25, 4  # trials before drift is first looked for; the larger
CALM, WATCHFUL = 2.2, 1.12  # the growth of the run between looks, without and with a suspicion


def repeat_if_wanted(now: Situation) -> np.ndarray | None:
    """A point that tells whether there is noise, and how much."""
    data, noise = now.data, now.data.noise
    if now.best is None or noise.stated or not data.spares_repeat:
        return None
    points, history = [], RawTrials(data)
    if _lucky(now):
        points = [now.own.points[now.best]]
    elif noise.wants_repeat(data.samples.values, data.domain.dim):
        points = [now.own.points[now.best]]
        if noise.repeats and not noise.size:
            twins = twin_if_wanted(history, points[0]) if noise.doubt is Doubt.ROUGH else []
            points = [*twins, *history.outliers(1, least=ODD), *points]
    elif not noise.size and _ends_globally(now):
        # A global model can take a frozen seed's dents for short waves, and so seem smooth.
        points = twin_if_wanted(history, now.own.points[now.best])
    elif not noise.size and now.remaining == 1 and not data.domain.discrete.all():
        points = [*_far_below(now), *history.outliers(1, least=SLIGHT)]
    elif not noise.size and noise.repeats < MOST_REPEATS and not len(data.taken) % LOOK_EVERY:
        points = history.outliers(1, least=GLARING)
    return None if not points or among(points[0], data.waiting) else points[0]


def _ends_globally(now: Situation) -> bool:
    """Whether these are among the last trials of a global search that can spare some."""
    last = 1 < now.remaining <= LAST_TWINS and now.task.budget >= SPARING
    return last and now.state.scouted and not now.local


def _lucky(now: Situation) -> bool:
    """Whether noise seems quiet only because of one low value, which may be a rare one."""
    noise, values = now.data.noise, now.own.values
    if not noise.size or now.best is None or now.own.counts[now.best] > 1:
        return False
    without = noise.loudness(np.delete(values, now.best), now.data.domain.dim)
    return without > LOUD and now.data.loudness < QUIET


def _far_below(now: Situation) -> list[np.ndarray]:
    """The best point, if it was measured once and lies farther below the next than most above."""
    own, values = now.own, np.sort(now.own.values)
    if now.best is None or own.counts[now.best] > 1 or len(own) < 3:
        return []
    return [own.points[now.best]] * bool(values[1] - values[0] > np.median(values) - values[1])


def twin_if_wanted(history: RawTrials, point: np.ndarray) -> list[np.ndarray]:
    """Where values are rough but repeat, one shows if a seed is frozen, and two more confirm it."""
    data = history.data
    if data.domain.region:
        return []
    differences = history.twin_differences
    if len(differences) > 2 or not all(map(history.matters, differences)):
        return []
    for _ in range(len(differences) + 1):
        if not among(point := data.domain.snap(twin_of(data.domain, point)), data.taken):
            return [point]
    return []


def anchor_if_due(now: Situation) -> np.ndarray | None:
    """Under noise, an early point is measured again now and then, which shows any drift."""
    data, state, samples = now.data, now.state, now.data.samples
    first = max(FIRST_ANCHOR, ANCHOR_PER_PARAMETER * data.domain.dim)
    if not data.noise.size or state.proposed < first:
        return None
    count = len(data.seen.values)
    if state.anchor is None:
        order = np.lexsort((samples.values, -samples.counts, samples.ids > count // 2))
        if (row := data.first_allowed(samples, order)) is None:
            return None
        state.anchor = samples.points[row]
    if state.anchored * (WATCHFUL if data.drift.suspected else CALM) > count:
        return None
    state.anchored = count
    return state.anchor
