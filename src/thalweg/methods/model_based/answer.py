"""The recommendation of a search with a surrogate, its value, and their error bars."""

import math
from dataclasses import replace

import numpy as np

from thalweg.base.goal import ranking
from thalweg.methods.model_based.parts import Parts, Situation
from thalweg.methods.model_based.recommendation import CAUTION, cautious_minimum, supported_answer
from thalweg.methods.model_based.regime import LOUD, QUIET, situation
from thalweg.methods.model_based.state import State
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate, Task
from thalweg.surrogate.campaign.model import LEAST_FITTED
from thalweg.surrogate.constraints import total_excess
from thalweg.surrogate.error_bars import (
    Mean,
    combined,
    expectation_where_chosen,
    replicates_error,
    unmeasured,
    widening,
)
from thalweg.surrogate.minimum import minimum_covariance
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.models import Models, fit_models
from thalweg.surrogate.prediction import Predictor
from thalweg.surrogate.spikes import spikes_by_model
from thalweg.surrogate.training import TrainingData

PLAIN_STEPS = 6  # for the noise to settle once outliers count in full
NEIGHBOURS = 30  # trials, whose residuals give the noise near the answer
LIMITING = 0.1  # the loudness from which it is noise that hides the minimum, and not the model
ABSORBED = 4  # results for each parameter, whose noise a model can fit
NO_REPEATS = "Too few points were measured twice, so the noise is what a model cannot explain."
TOO_FEW = "No x_err: too few evaluations."
RAN_AWAY = "x has run far from the start: the objective may be unbounded, or needs `scale`."


def estimate(task: Task, parts: Parts, state: State) -> Estimate:
    """May change `state`."""
    task = task.measured()
    data, probed = task.training_data(), state.noisy
    enough = data.tells_noise_from_trend
    inferred = data.campaign and (data.adjusted or (enough and not data.exact))
    inferred = inferred and not (parts.local or data.noisy_constraints.any())
    if inferred and (found := _of_campaign(data, state)) is not None:
        return found
    if data.noise.known or not enough:
        return _estimate(situation(task, data, state, parts, QUIET), parts, probed)
    # The lowest value may be luck, which only a model can judge.
    task = replace(task, noise=Predictor(data).noise)
    found = _estimate(situation(task, task.training_data(), state, parts, QUIET), parts, probed)
    return replace(found, notes=(*found.notes, NO_REPEATS))


def _of_campaign(data: TrainingData, state: State) -> Estimate | None:
    """The experiment that is surest to be good on an average plate, if any is allowed today."""
    predictor, samples = Predictor(data), data.samples
    mean, err = predictor.predict(samples.points, samples.context * data.context_unit)
    order = ranking(mean + CAUTION * err, samples.violation)
    if (row := data.first_allowed(samples, order)) is None:
        return None
    model, feasible = predictor.model, not samples.violation[row]
    z = model.mean(samples.points[[row]])
    noise = np.ptp(model.to_values(z + np.sqrt(model.noise_variance(z)) * [-0.5, 0.5]))
    measured = data.noise.stated or (data.noise.known and not data.adjusted)
    varied = len(samples) > LEAST_FITTED and np.ptp(samples.values) > 0
    return Estimate(
        point=samples.points[row],
        value=float(mean[row]),
        value_err=float(err[row]) if np.ptp(samples.values) else math.nan,
        noise=data.noise.size if measured else float(noise),
        steps=state.steps,
        feasible=feasible,
        converged=state.converged and feasible,
        trend=not (varied and data.noise.size) or model.shows_trend() or data.varies,
        notes=(NO_REPEATS,) * (not data.noise.known),
        trial=int(samples.ids[row]),
    )


def _estimate(now: Situation, parts: Parts, probed: bool) -> Estimate:
    data, state, domain, samples = now.data, now.state, now.task.domain, now.data.samples
    best, few = data.best(samples), len(samples) < min(domain.dim + 2, domain.size)
    if best is None and few:
        return best_measurement(now.task)
    if best is None and not samples.constraints.size:
        return _extrapolated(now)
    found = None if best is None else measured(now, best)
    if found is not None:
        if few:
            return replace(found, notes=(TOO_FEW,))
        if np.ptp(samples.values) == 0:
            return replace(found, converged=False, trend=False)
        if domain.ran_away(found.point):
            return replace(found, converged=False, notes=(RAN_AWAY,))
    limited = True
    if found is None or state.noisy:
        found, model, limited = _modelled(now, parts, probed)
        if not (found.trend or data.varies):
            return replace(found, converged=False)
    elif parts.local:
        model = fit_models(
            data, now.prior, state.episode.learned, samples, found.point, 1
        ).objective
    if not parts.local:
        return replace(found, notes=("No x_err: a global model is too coarse near x.",))
    if not limited:
        return replace(found, notes=("No x_err: the search has not come down to the usual noise.",))
    if not (state.noisy or found.converged) and len(model.samples) == len(samples):
        return replace(found, notes=(TOO_FEW,))  # its model still spans the whole descent
    cov, reason = minimum_covariance(model, found.point)
    if cov is not None and not state.noisy:
        cov = cov + np.outer(course := _recent_course(now, found.point), course)
    return replace(found, cov=cov, notes=(f"No x_err: {reason}.",) if reason else ())


def _extrapolated(now: Situation) -> Estimate:
    """Where every result is from other settings, only the model of them all can say anything."""
    predictor = Predictor(now.data)
    point = cautious_minimum(now, Models(predictor.model, [], [], {}))
    (value,), (err,) = predictor.predict(point[None, :], 0 * now.data.samples.context[:1])
    note = "No result is within today's settings, so x and fun are a model's guess."
    noise = now.data.noise.size
    return Estimate(point=point, value=value, value_err=err, noise=noise, steps=0, notes=(note,))


def _recent_course(now: Situation, point: np.ndarray) -> np.ndarray:
    """How far the answer has just moved. An exact model that is still descending is too sure."""
    data, domain = now.data, now.task.domain
    earlier = data.samples[: -2 * (domain.dim + 1)]
    if (row := data.best(earlier)) is None:
        return np.zeros(domain.dim)
    return domain.offsets(point, earlier.points[row]) * ~domain.categorical


def measured(now: Situation, row: int) -> Estimate:
    """A sample by its own measurements alone."""
    samples, noise, state = now.data.samples, now.data.noise, now.state
    own = samples.variance[row] * samples.counts[row]
    size, freedom = (
        math.sqrt(own) if own > 0 else noise.size,
        math.inf if noise.stated else noise.repeats,
    )
    minimum = state.minima[0] if state.minima else None
    # A later search may have beaten the converged one by a rounding error.
    near = minimum is not None and abs(samples.points[row] - minimum.point).max() < 1e-4
    feasible = not samples.violation[row]
    return Estimate(
        point=samples.points[row],
        value=float(samples.values[row]),
        value_err=replicates_error(size, samples.counts[row], freedom) if noise.known else math.nan,
        noise=noise.size,
        steps=state.steps,
        trial=int(samples.ids[row]),
        feasible=feasible,
        converged=(state.converged and feasible)
        if minimum is None
        else minimum.converged and bool(near),
    )


def _modelled(now: Situation, parts: Parts, probed: bool) -> tuple[Estimate, Surrogate, bool]:
    """The model's value at the answer, weighed against any measurements of the answer itself.

    Also the model, and whether noise is what limits the search.
    """
    state = now.state
    state.noisy = True
    step = parts.noisy(now)
    point = supported_answer(now, step, probed) if state.answer is None else state.answer
    spikes, data = spikes_by_model(now.data, step.models.objective, point)
    samples = data.samples
    here = samples.at(point)
    apart = here & (state.answer is not None) & (len(samples) > 2)
    # Lesser outliers are part of the expected value too, so here they are not weighed down.
    prior = replace(now.prior, robust=False)
    models = fit_models(data, prior, state.episode.learned, samples[~apart], point, PLAIN_STEPS)
    model, total = models.objective, int(samples.counts.sum())
    count, scatter = int(samples.counts[apart].sum()), float(samples.scatter[apart].sum())
    noise, freedom = _with_repeats(_noise_near(model, point, scatter, max(count - 1, 0)), data)
    noise = now.task.noise or noise
    mean = expectation_where_chosen(model, point, noise, total)
    if count:
        mean = combined(
            mean, Mean(samples.values[apart][0], replicates_error(noise, count, math.inf))
        )
    else:
        mean = unmeasured(model, point, mean)
    found = Estimate(
        point=point,
        value=mean.value + spikes.excess,
        value_err=math.hypot(mean.err * widening(freedom), spikes.err),
        noise=now.task.noise or math.hypot(noise, spikes.noise),
        steps=state.steps,
        feasible=_feasible(now, models, point, now.data.samples.at(point)),
        converged=state.converged,
        trend=model.shows_trend(),
        trial=int(samples.ids[here][0]) if here.any() else None,
    )
    loud = data.loudness > (LIMITING if probed else LOUD) or not data.noise.known
    return found, model, loud and not spikes.missed_by(noise)


def _feasible(now: Situation, models: Models, point: np.ndarray, here: np.ndarray) -> bool:
    """By the measurements `here` or, where those are noisy, by the constraints' expected values."""
    samples = now.data.samples
    if not now.data.noisy_constraints.any():
        return not models.measured or bool(here.any() and not samples.violation[here].any())
    return not total_excess([replace(c, margin=0.0) for c in models.measured], point[None, :]).any()


def _with_repeats(modelled: float, data: TrainingData) -> tuple[float, float]:
    """The noise and its degrees of freedom. A model of few results takes much of it for signal."""
    noise, total = data.noise, int(data.samples.counts.sum())
    spare = max(total - ABSORBED * data.domain.dim, 0) / 2
    if noise.stated or spare + noise.repeats > NEIGHBOURS:
        return modelled, min(total - 1, NEIGHBOURS)
    freedom = max(spare + noise.repeats, 1)
    pooled = math.sqrt((spare * modelled**2 + noise.repeats * noise.size**2) / freedom)
    return max(modelled, pooled), freedom


def _noise_near(model: Surrogate, point: np.ndarray, scatter: float, freedom: int) -> float:
    """The noise at the answer: the model's, unless measurements at or near it show more."""
    near, posterior, slopes = model.samples, model.exact, model.slopes()
    residuals = posterior.weights / posterior.precisions() / slopes  # left out one at a time
    squares = near.counts * residuals**2 * model.nugget * posterior.precisions() + near.scatter
    order = np.argsort(model.fitted)
    order = order[: np.searchsorted(np.cumsum(near.counts[order]), NEIGHBOURS) + 1]
    # One measurement of the typical size, in case a rare outcome has not been seen nearby.
    local = (squares[order].sum() + squares.sum() / near.counts.sum()) / near.counts[order].sum()
    modelled = (model.noise_variance(model.mean(point[None, :]))[0] ** 0.5 / slopes[order[0]]) ** 2
    return math.sqrt((10 * max(local, modelled) + scatter) / (10 + freedom))
