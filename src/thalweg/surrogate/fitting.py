"""Fits a surrogate: a few steps up the evidence, from what the last fit learned."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from thalweg.gp.stepwise import stepped_metric
from thalweg.surrogate.hyperparameters import ADDITIVE, QUADRATIC, RELEVANCE, Hyperparameters
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.targets import Targets

MOST_STEPS = 40  # to catch up with samples that came all at once
JUMPS = (3.0, 12.0, 7.0, -3.0)  # logs of the quadratic's variance, tried in turn
JUMP_EVIDENCE = 1.0  # nats by which one must be better
EXACT_METRIC_RATE, NOISY_METRIC_RATE = 0.1, 0.014  # longer steps overfit
EXACT_PULL = 0.5  # toward the box's own metric, while there are under 3 samples per parameter
NOISY_PULL = 4.8  # the same under noise, always


class FittedSurrogate(NamedTuple):
    """A model, and the hyperparameters one step further on, for the next fit to start from."""

    model: Surrogate
    learned: Hyperparameters


def fit(targets: Targets, learned: Hyperparameters, steps: int) -> FittedSurrogate:
    prior, samples = targets.prior, targets.samples
    levels, outliers = _recalled(targets, learned)
    # Hyperparameters that have seen few of these samples, as after past results, need to catch up.
    behind = min((len(samples) - learned.learned) // 2, MOST_STEPS)
    steps = max(steps, behind) if steps and behind > 1.6 * targets.domain.dim else steps
    if not steps:
        return FittedSurrogate(Surrogate(targets, learned, levels, outliers), learned)
    for _ in range(steps):
        model = Surrogate(targets, learned, levels, outliers)
        if prior.warped and not prior.noisy:
            model = _after_jump(model)
        if prior.noisy and targets.gaps.ndim == 1:
            levels = (
                model.from_values(model.to_values(model.fitted)) if model.warp else model.fitted
            )
            outliers = _outliers(model)
        learned = _stepped(model)
    learned = replace(learned, learned=max(learned.learned, len(samples)))
    if prior.noisy and targets.gaps.ndim == 1:
        values = targets.lowest + targets.unit * levels
        learned = replace(learned, ids=samples.ids, levels=values, outliers=outliers)
    return FittedSurrogate(model, learned)


def _recalled(targets: Targets, learned: Hyperparameters) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's level and the factor on its variance, as the last fit left them."""
    outliers = np.ones(len(targets.gaps))
    if targets.gaps.ndim > 1:
        return np.zeros(len(outliers)), outliers
    if not targets.prior.noisy:
        return targets.gaps, outliers
    levels = (targets.gaps if targets.prior.warped else targets.warped[0]).copy()
    _, now, then = np.intersect1d(targets.samples.ids, learned.ids, return_indices=True)
    levels[now] = (learned.levels[then] - targets.lowest) / targets.unit
    if targets.prior.robust:
        outliers[now] = learned.outliers[then]
    return levels, outliers


def _after_jump(model: Surrogate) -> Surrogate:
    """Test one far weight for the quadratic, which small steps would never reach.

    A warp can make a quadratic look like something else, which then keeps that warp.
    """
    learned = model.learned = replace(model.learned, jumps=model.learned.jumps + 1)
    value = JUMPS[learned.jumps % len(JUMPS)]
    if abs(learned.ascent.logs[QUADRATIC] - value) < 2:
        return model
    far = replace(learned, ascent=learned.ascent.moved(QUADRATIC, value))
    other = Surrogate(model.targets, far, model.levels, model.outliers)
    return other if other.evidence >= model.evidence + JUMP_EVIDENCE else model


def _outliers(model: Surrogate) -> np.ndarray:
    if not model.prior.robust:
        return model.outliers
    exact = model.exact
    surprise = exact.weights**2 / exact.precisions() / exact.amplitude  # left out one at a time
    return model.outlier_factors(surprise * model.outliers)


def _stepped(model: Surrogate) -> Hyperparameters:
    prior, learned = model.prior, model.learned
    by_logs, by_metric = evidence_gradients(model)
    ascent = learned.ascent.stepped(by_logs, prior.hyperprior(len(by_logs)))
    if (metric := learned.metric) is not None and prior.noisy:
        metric = stepped_metric(metric, by_metric, NOISY_METRIC_RATE, NOISY_PULL)
    elif metric is not None:
        pull = EXACT_PULL * (len(model.z) < 3 * len(metric))
        metric = stepped_metric(metric, by_metric, EXACT_METRIC_RATE, pull)
    return replace(
        learned, ascent=ascent, metric=metric, spread=model.inputs.spread, warp=model.warp
    )


def evidence_gradients(model: Surrogate) -> tuple[np.ndarray, np.ndarray]:
    """By the logs, and twice that by the symmetric S, where metric ← exp(S) metric."""
    posterior, learned, encoding = model.exact, model.learned, model.inputs.encoding
    W, gram, V = posterior.sensitivity, model.factorisation.gram, posterior.points
    length, _, quadratic, *by_rest = gram.parameter_gradient(W)
    by_inputs = 2 * gram.input_gradient(W)
    by_noise = W.diagonal() * (model.nugget - model.samples.doubt) + model.by_repeats
    even = by_noise @ (model.even / model.noise)
    size = 0 if learned.metric is None else len(learned.metric)
    by_logs = np.zeros(len(learned.ascent.logs))
    quartics = by_rest[1] if model.prior.regular and model.prior.noisy else 0.0
    regular = by_rest[0] + quartics if model.prior.regular else 0.0
    by_logs[: ADDITIVE.start] = length, quadratic + quartics, even, by_noise.sum() - even, regular
    if model.prior.additive:
        by_logs[ADDITIVE] = by_rest[-2:]
    if size < V.shape[1]:
        by_features = (V * by_inputs).sum(0)[size:]
        np.add.at(by_logs[RELEVANCE], encoding.parameter[size:], by_features)
    G = V[:, :size].T @ by_inputs[:, :size]
    return by_logs, G + G.T
