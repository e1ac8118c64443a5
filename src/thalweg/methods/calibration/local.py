"""What both kinds of step start from: the misfit on an emulator about a point."""

import numpy as np

from thalweg.acquisition.candidates import scatter
from thalweg.acquisition.least_squares import LeastSquares
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import Goal
from thalweg.methods.calibration.rounding import Rounding, rounding_in
from thalweg.methods.model_based.parts import Situation
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.emulator import EXACT, NOISY, Emulator
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.models import fit_failure
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.windows import MAX_WINDOW, nearest

OUTPUTS = "outputs"
TOWERING = 100.0  # times the median misfit: a sample so far up a wall would spoil the plane
NOISY_HEIGHT = 1e4  # in noise levels of the misfit, within which all samples are averaged
ADDED = 0.3  # of what noise adds to the misfit, which a model of noisy runs promises to gain
HOPS = 6  # changes of a discrete parameter that a step looks at
STRAY_FAILURES = 1  # that only shorten a step; with more, a model says where they come


def noise_in(data: TrainingData, goal: Goal) -> float:
    """That of the misfit: between repeats, by a frozen seed, or by coarse rounding.

    Two runs' misfits may be close by chance, but not all of their outputs.
    """
    if not data.noise.size:
        history = RawTrials(data)
        if history.jump and history.matters(history.jump):
            return history.jump
        rounding = rounding_in(data, goal) if data.noise.known else Rounding()
        return rounding.dent * rounding.coarse
    samples, seen = data.samples, data.seen
    repeats = seen.complete & (seen.points == samples.points[samples.counts.argmax()]).all(1)
    outputs = seen.outputs[repeats & ~data.bad]
    return max(data.noise.size, ADDED * float(outputs.var(0).sum()))


def window_size(dim: int) -> int:
    """Enough for a quadratic, and for a plane however many parameters there are."""
    return min(2 * dim + 4 + dim * dim // 2, most_samples(dim))


def most_samples(dim: int) -> int:
    return max(MAX_WINDOW, 2 * dim + 4)


def window(
    data: TrainingData,
    samples: Samples,
    centre: np.ndarray,
    learned: Hyperparameters,
    noise: float | None,
) -> Samples:
    """The nearest samples: under noise, as many as are low enough to tell of the minimum."""
    domain, size = data.domain, window_size(data.domain.dim)
    if noise is not None:
        low = int((samples.values - samples.values.min() < NOISY_HEIGHT * noise).sum())
        size = min(max(size, low), most_samples(domain.dim))
    near = nearest(domain, learned, samples, centre, size, by_counts=noise is not None)
    # Rounded runs may huddle at an exact fit, and the slopes are then in those that lie higher.
    least = NOISY_HEIGHT * noise if noise and not data.noise.size else 0.0
    return near[near.values <= max(TOWERING * np.median(near.values), least)]


def local_misfit(now: Situation, centre: np.ndarray, steps: int) -> LeastSquares:
    """The next fit goes on from what this one learns."""
    data, episode, goal = now.data, now.state.episode, now.task.goal
    assert isinstance(goal, Misfit)
    prior = NOISY if now.state.noisy else EXACT
    learned = episode.learned.get(OUTPUTS) or Hyperparameters.initial(data.domain, prior)
    near = window(data, now.own, centre, learned, noise_in(data, goal) if prior.noisy else None)
    emulator = Emulator(data, prior, near, centre, learned, steps)
    episode.learned[OUTPUTS] = emulator.learned
    if now.own.constraints.size:
        return LeastSquares(emulator, goal, now.fit(centre, 1).constraints)
    if data.bad[episode.first :].sum() <= STRAY_FAILURES:
        return LeastSquares(emulator, goal)
    failure = fit_failure(data, episode.learned, centre, emulator.learned, len(near), 1)
    return LeastSquares(emulator, goal, failure)


def best_near(
    now: Situation, misfit: LeastSquares, radius: float, limits: np.ndarray
) -> np.ndarray:
    """The model's best allowed point in the ball, or after a change of a discrete parameter."""
    domain, rng, centre = now.task.domain, now.task.rng, misfit.emulator.centre
    starts = [centre]
    if domain.discrete.any():
        starts += list(np.unique(scatter(misfit.model, centre, 0, HOPS, 0, rng, hop=1.0), axis=0))
    ends = [domain.admit(misfit.minimum(start, radius, limits), rng) for start in starts]
    return ends[0] if len(ends) == 1 else misfit.ranked(np.array(ends))[0]
