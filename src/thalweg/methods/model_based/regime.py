"""Whether noise is loud enough to decide how to search. That is judged anew at every step."""

from thalweg.methods.model_based.parts import Parts, Situation
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.protocol import Task
from thalweg.surrogate.hyperparameters import PRIORS
from thalweg.surrogate.models import OBJECTIVE
from thalweg.surrogate.training import TrainingData

LOUD = 0.2  # noise decides how to search once it is this share of the gaps between the best values
QUIET = 0.01  # of those gaps: below it, the lowest value is not luck


def situation(task: Task, data: TrainingData, state: State, parts: Parts, loud: float) -> Situation:
    """Noise counts from a loudness of `loud`, and until it is quiet again."""
    samples = data.samples
    noisy = data.loudness > (min(loud, QUIET) if state.noisy else loud)
    if noisy and not (parts.local or data.noisy_constraints.any()):
        first = samples.values[: task.domain.dim + 3]
        noisy = data.noise.resolved(first - samples.values.min())
    return in_regime(task, data, state, parts, noisy)


def in_regime(task: Task, data: TrainingData, state: State, parts: Parts, noisy: bool) -> Situation:
    samples, episode = data.samples, state.episode
    if noisy != state.noisy:
        # Either way there is one search from here, on all the trials, from the best of them.
        best, learned = data.best(samples), dict(episode.learned)
        if OBJECTIVE in learned:
            learned[OBJECTIVE] = learned[OBJECTIVE].expecting(PRIORS[parts.local, noisy])
        state.episode = Episode(
            0, episode.centre if best is None else samples.points[best], learned
        )
        state.noisy, state.minima, state.plan, state.converged = noisy, [], [], False
    own = state.own(samples)
    return Situation(task, data, state, parts.local, own, data.best(own))
