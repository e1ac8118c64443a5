"""The gradient of U(ψ) = E[f(θ)] from samples θ ~ q(θ|ψ), on the array API.

∇U = E[(f − b) s] for any constant b, where s = ∇ log q is the score. Shapes: n samples, d
parameters. Gaussian samples are θ = μ + σz, or μ + zS, for standard normal rows z.
"""

import numpy as np

from thalweg.base.arrays import Array, namespace

BASELINES = ("none", "mean", "optimal", "rank")


def score_gradient(values: Array, scores: Array, baseline: str = "none", group: int = 1) -> Array:
    """The unbiased estimate of ∇U, (p,), from values, (n,), and scores, (n, p).

    Parameters
    ----------
    baseline
        "none", "mean", or "optimal" for b_i = E[s_i² f] / E[s_i²], which has the least variance.
    group
        How many samples in a row depend on each other: 2 if they are mirrored. A sample's baseline
        leaves its group out, or it would be biased.
    """
    xp, count = namespace(scores), scores.shape[0]
    if baseline == "none" or count <= group:
        return values @ scores / count
    column = (values - values.mean())[:, None]
    weights = xp.ones_like(column) if baseline == "mean" else scores * scores
    # A trace of the plain mean stands in where the other samples' scores are all 0.
    weights = weights + (1e-12 * weights.mean(0) + 1e-30)
    level = _of_others(weights * column, group) / _of_others(weights, group).clip(min=1e-30)
    excess = xp.reshape(column, (-1, group, 1)) - level[:, None, :]
    return (xp.reshape(excess, (count, -1)) * scores).mean(0)


def _of_others(terms: Array, group: int) -> Array:
    """For each group of rows, the sum over all the other groups."""
    own = namespace(terms).reshape(terms, (-1, group, terms.shape[1])).sum(1)
    return own.sum(0) - own


def rank_weights(values: np.ndarray) -> np.ndarray:
    """Weights, (n,), that are log((n + 1)/2 rank) up to a factor on either side of 0.

    Those of the better half add up to 1 and the rest to −1. Ties share their weights.
    """
    count = len(values)
    table = np.log((count + 1) / 2 / np.arange(1, count + 1))
    table /= np.where(table > 0, table.clip(min=0).sum(), -table.clip(max=0).sum() or 1.0)
    ordered, sums = np.sort(values), np.concatenate([[0.0], table.cumsum()])
    first, last = ordered.searchsorted(values, "left"), ordered.searchsorted(values, "right")
    return (sums[last] - sums[first]) / (last - first)


def diagonal_scores(z: Array, std: Array, natural: bool) -> tuple[Array, Array]:
    """The scores of μ and of log σ, each (n, d); if `natural`, times the inverse Fisher matrix."""
    return (z * std, (z * z - 1) / 2) if natural else (z / std, z * z - 1)


def diagonal_step(
    mean: Array, std: Array, z: Array, shift: Array, spread: Array
) -> tuple[Array, Array]:
    """μ and σ after a natural step. `shift` and `spread`, (n,), weigh the samples for each."""
    growth = (spread @ (z * z) - spread.sum()) / 2
    return mean + std * (shift @ z), std * namespace(z).exp(growth.clip(-1, 1))


def full_scores(z: np.ndarray, factor: np.ndarray, natural: bool) -> tuple[np.ndarray, np.ndarray]:
    """The scores of μ, (n, d), and of the factor S of the covariance SᵀS, (n, d, d)."""
    outer = z[:, :, None] * z[:, None, :] - np.eye(z.shape[1])
    if natural:
        return z @ factor, outer @ factor / 2
    inverse = np.linalg.inv(factor).T
    return z @ inverse, outer @ inverse


def categorical_scores(chosen: np.ndarray, probabilities: np.ndarray, natural: bool) -> np.ndarray:
    """The scores, (n, d, k), of the log odds against option 0. With k = 2 this is Bernoulli's.

    `chosen`, (n, d, k), is one-hot, and `probabilities` is (d, k).
    """
    if natural:
        ratios = chosen / np.maximum(probabilities, 1e-300)
        return (ratios - ratios[..., :1]) * (probabilities > 0)
    return (chosen - probabilities) * (np.arange(probabilities.shape[1]) > 0)
