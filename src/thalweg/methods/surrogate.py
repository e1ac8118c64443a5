"""A model of all the results over the whole domain, whichever method gathered them."""

import numpy as np

from thalweg.base.domain import Domain
from thalweg.gp import GaussianProcess
from thalweg.methods.protocol import Task
from thalweg.methods.samples import merge, penalised


def embed(domain: Domain, U: np.ndarray) -> np.ndarray:
    """The points U, (n, d), with angles put on a circle and choices one-hot."""
    turning = domain.period > 0
    radius = domain.period[turning] / (2 * np.pi)
    angles = U[:, turning] / radius
    blocks = [
        U[:, ~turning & ~domain.categorical],
        radius * np.cos(angles),
        radius * np.sin(angles),
    ]
    for j in np.flatnonzero(domain.categorical):
        blocks.append(U[:, j, None].round() == np.arange(domain.lower[j], domain.upper[j] + 0.5))
    return np.hstack(blocks)


class Surrogate:
    """Predicts the objective, in its own units, at points in search coordinates."""

    def __init__(self, task: Task) -> None:
        seen, self.domain = task.observations(), task.domain
        if not seen.complete.any():
            raise ValueError("there is nothing to predict from: no trial has a value yet")
        samples = merge(seen, seen.complete & ~penalised(seen))
        X = embed(self.domain, samples.points)
        self.posterior = GaussianProcess().fit(X, samples.values)

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.posterior.predict(embed(self.domain, U))
