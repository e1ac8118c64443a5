"""Under noise: the measurements that best tell a recommendation from its rivals."""

import numpy as np

from thalweg.base import buffers
from thalweg.surrogate.model import Surrogate

HEIGHT = 10  # in noise levels: higher up, the model's misfit would outweigh the noise


def most_telling(
    model: Surrogate, rivals: np.ndarray, count: int, repeats: int, most_noise: float
) -> tuple[list[int], float]:
    """The rows of `count` points to measure `repeats` times each, and what a rival could gain.

    Row 0 is the recommendation. Each point in turn most reduces the variance of f(rival) −
    f(recommendation), summed over rivals by their chance of being better. That is often far from
    the minimum, as in SPSA. `most_noise` and the gain are in the model's units.
    """
    expected, C = model.joint(rivals)
    noise, chosen, gain = model.noise_variance(expected) / repeats + 1e-300, [], None
    low = expected - expected[0] <= HEIGHT * np.minimum(np.sqrt(noise * repeats), most_noise)
    for _ in range(count):
        variance = np.maximum(C.diagonal(), 0)
        doubt = np.sqrt(np.maximum(variance + variance[0] - 2 * C[0], 1e-12 * noise[0]))
        gain = gain or float((expected[0] - expected + 2 * doubt).max())
        weight = np.exp(-0.5 * np.clip((expected[0] - expected) / doubt, -30, 0) ** 2) / doubt
        contrasts = buffers.copy(C[1:])
        contrasts -= C[0]
        best = (
            low * (weight[1:] @ np.square(contrasts, out=contrasts)) / (variance + noise)
        ).argmax()
        C -= buffers.outer(C[best], C[best] / (variance[best] + noise[best]))
        chosen.append(int(best))
    return chosen, gain or 0.0
