"""Random allowed points, from the best of which an acquisition is maximised."""

import numpy as np

from thalweg.surrogate.model import Surrogate

HOP = 0.3  # the usual share of scattered points that also change a discrete parameter


def scatter(
    model: Surrogate,
    around: np.ndarray,
    radius: float,
    count: int,
    decades: float,
    rng: np.random.Generator,
    hop: float = 0.0,
) -> np.ndarray:
    """Points at distances from `around` spread over the `decades` below `radius`, (count, d).

    `around` is one point, or one for each. A share `hop` of them also moves one discrete
    parameter, however small the radius is.
    """
    domain, metric = model.domain, model.inputs.metric
    U = np.empty((count, domain.dim))
    U[:] = around
    first = U[0].copy()
    if len(metric):
        V = rng.standard_normal((count, len(metric)))
        distances = radius * 10 ** rng.uniform(-decades, 0, (count, 1))
        V *= distances / np.linalg.norm(V, axis=1)[:, None]
        U[:, ~domain.categorical] += V @ model.inputs.inverse_metric.T
    if domain.conditions is not None:  # any parameter that a move brings into being is drawn anew
        U = np.where(domain.active(around), U, domain.anywhere(count, rng))
    if hop and domain.discrete.any():
        rows = np.flatnonzero(rng.random(count) < hop)
        which = rng.choice(np.flatnonzero(domain.discrete), len(rows))
        beside = U[rows, which] + rng.choice([-1, 1], len(rows)) * domain.spacing(first)[which]
        anywhere = domain.from_cube(rng.random((len(rows), domain.dim)))[range(len(rows)), which]
        U[rows, which] = np.where(domain.categorical[which], anywhere, beside)
    return domain.snap(domain.approach(U, first))
