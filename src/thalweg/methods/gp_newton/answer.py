"""GP-Newton's recommendation, its value and their error bars."""

import math
from dataclasses import replace

import numpy as np

from thalweg.maths.student import widening
from thalweg.methods.gp_newton.limits import total_excess
from thalweg.methods.gp_newton.local import fit_exact, fit_limits, fit_noisy
from thalweg.methods.gp_newton.model import LocalModel
from thalweg.methods.gp_newton.probes import Probes
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.state import Episode, State
from thalweg.methods.gp_newton.uncertainty import minimum_covariance, shows_trend
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate

AUDIBLE = 0.01  # from this share of the gaps between the best values, the lowest may be luck
PLAIN_STEPS = 6  # for the noise to settle once outliers count in full
INFLATION = 2.0  # of the model's variance: its answer is chosen where it happens to be low
MISFIT = 5.0  # the model's own bias is like the error of a mean of n / MISFIT measurements
FARTHEST = 1e10  # search units; far beyond, steps are lost to rounding, which looks like a minimum
NEIGHBOURS = 30  # trials, whose residuals give the noise near the answer


def estimate(scene: Scene, state: State) -> Estimate:
    """May change `state`."""
    samples = scene.samples
    if (best := scene.best(samples)) is None:
        return best_measurement(scene.task)
    if not state.noisy and scene.noise_exceeds(AUDIBLE):
        state.turn_noisy(scene)
    lowest = _lowest_sample(scene, state, best)
    if len(samples) < min(scene.domain.dim + 2, scene.domain.size):
        return replace(lowest, notes=("No x_err: too few evaluations.",))
    if np.ptp(samples.values) == 0:
        return replace(lowest, converged=False, notes=("No trend was found: all values tie.",))
    if ran_away(lowest.point):
        note = "x has run far from the start: the objective may be unbounded, or needs `scale`."
        return replace(lowest, converged=False, notes=(note,))
    if state.noisy:
        found, model = _under_noise(scene, state)
        if not shows_trend(model):
            return replace(found, converged=False, notes=("No trend was found above the noise.",))
    else:
        found, model = lowest, fit_exact(scene, samples, lowest.point, state.episode.shape)
    cov, reason = minimum_covariance(scene, model, found.point)
    return replace(found, cov=cov, notes=(f"No x_err: {reason}.",) if reason else ())


def ran_away(point: np.ndarray) -> bool:
    return bool(abs(point).max() > FARTHEST)


def _lowest_sample(scene: Scene, state: State, best: int) -> Estimate:
    samples = scene.samples
    value, err = float(samples.values[best]), scene.noise / math.sqrt(samples.counts[best])
    if not scene.noise_known:
        err = err * widening(samples.repeats) if samples.repeats else math.nan
    minimum = state.minima[0] if state.minima else None
    # A later search may have beaten the converged one by a rounding error.
    near = minimum is not None and abs(samples.points[best] - minimum.point).max() < 1e-4
    return Estimate(
        point=samples.points[best],
        value=value,
        value_err=err,
        noise=scene.noise,
        steps=state.steps,
        trial=int(samples.ids[best]),
        feasible=not samples.violation[best],
        converged=minimum is not None and minimum.converged and bool(near),
    )


def _under_noise(scene: Scene, state: State) -> tuple[Estimate, LocalModel]:
    """The model's value at the answer, weighed against any measurements of the answer itself."""
    samples, episode, point = scene.samples, state.episode, state.answer
    if point is None:
        point = Probes(scene, episode, np.random.default_rng(0)).point
    here = (samples.points == point).all(1)
    apart = here & (state.answer is not None) & (len(samples) > 2)
    # Outliers are part of the expected value, so here they are not weighed down.
    model = fit_noisy(scene, samples[~apart], point, episode.shape, robust=False, steps=PLAIN_STEPS)
    (mean,), (std,) = model.predict(point[None, :])
    count, scatter = samples.counts[apart].sum(), samples.scatter[apart].sum()
    noise = _noise_near(scene, model, mean, scatter, max(count - 1, 0))
    value = float(model.to_value(mean))
    variance = INFLATION * (model.unit * std) ** 2 + noise**2 * MISFIT / samples.counts.sum()
    if count:
        direct, direct_variance = samples.values[apart][0], noise**2 / count
        # Where the two disagree by more than chance allows, it is the model that is wrong.
        variance = max(variance, (direct - value) ** 2 - direct_variance)
        share = variance / (variance + direct_variance)
        value, variance = value + share * (direct - value), share * direct_variance
    found = Estimate(
        point=point,
        value=value,
        value_err=math.sqrt(variance) * widening(min(samples.counts.sum() - 1, NEIGHBOURS)),
        noise=noise,
        steps=state.steps,
        feasible=_feasible(scene, model, episode, here),
        converged=state.converged,
    )
    return found, model


def _feasible(scene: Scene, model: LocalModel, episode: Episode, here: np.ndarray) -> bool:
    """By the measurements `here` or, where those are noisy, by the constraints' expected values."""
    if not scene.constraints_noisy:
        return not scene.constraints or bool(here.any() and not scene.samples.violation[here].any())
    limits = fit_limits(scene, model, episode)[: len(scene.constraints)]
    return not total_excess([replace(c, margin=0.0) for c in limits], model.centre[None, :]).any()


def _noise_near(scene: Scene, model: LocalModel, level: float, scatter: float, dof: int) -> float:
    """The noise at the answer: the model's, unless measurements at or near it show more."""
    near, belief = model.samples, model.belief
    if scene.task.noise:
        return scene.task.noise
    residuals = model.unit * belief.weights / belief.precisions()  # left out one at a time
    shrink = belief.factorisation.noise_variance * belief.precisions()
    squares = near.counts * residuals**2 * shrink + near.scatter
    order = np.argsort(model.fitted)
    order = order[: np.searchsorted(np.cumsum(near.counts[order]), NEIGHBOURS) + 1]
    # One measurement of the typical size, in case a rare outcome has not been seen nearby.
    local = (squares[order].sum() + squares.sum() / near.counts.sum()) / near.counts[order].sum()
    modelled = model.unit**2 * float(model.noise_variance(np.array([level]))[0])
    return math.sqrt((10 * max(local, modelled) + scatter) / (10 + dof))
