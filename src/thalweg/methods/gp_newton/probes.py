"""Under noise: where to measure so that the recommendation is best told apart from its rivals."""

import numpy as np

from thalweg.methods.gp_newton.model import LocalModel


def informative(
    model: LocalModel, candidates: np.ndarray, allowed: np.ndarray, count: int, repeats: int
) -> list[np.ndarray]:
    """`count` of the `allowed` candidates, the first of which is the recommendation.

    Each in turn most reduces the variance of f(rival) − f(recommendation), summed over rivals
    by their chance of being better. That is often far from the minimum, as in SPSA.
    """
    expected, C = model.joint(candidates)
    noise, chosen = model.noise_variance(expected) / repeats + 1e-300, []
    for _ in range(count):
        variance = np.maximum(C.diagonal(), 0)
        doubt = np.sqrt(np.maximum(variance + variance[0] - 2 * C[0], 1e-12 * noise[0]))
        lead = np.clip((expected[0] - expected) / doubt, -30, 0)
        weight = allowed * np.exp(-0.5 * lead**2) / doubt
        gain = weight[1:] @ (C[1:] - C[0]) ** 2 / (variance + noise)
        best = int(np.where(allowed, gain, -1).argmax())
        C = C - np.outer(C[best], C[best] / (variance[best] + noise[best]))
        chosen.append(candidates[best])
    return chosen
