"""Which samples a surrogate is fitted to, so that the cost of a step stays level."""

import numpy as np

from thalweg.space.domain import Domain
from thalweg.space.pool import first_of_each
from thalweg.surrogate.hyperparameters import Hyperparameters, Prior
from thalweg.surrogate.samples import Samples

MAX_WINDOW = 180  # a fit costs its cube
NOISY_WINDOW, NOISY_PER_PARAMETER = 350, 35  # the larger; one fit then serves many evaluations
NOISY_HEIGHT = 1000  # in noise levels: higher points say nothing of the minimum that noise hides
MOST_POINTS = 100_000  # that a model is conditioned on, through inducing points
GLOBAL_WINDOW = 200
MOST_FANTASISED = 100  # pending and failed points that a model takes note of
RECENT = 30  # of a selection are the latest, so that a search does not go where it has just been
TINY = np.finfo(float).tiny
CELL = 0.01  # of the samples' range in each parameter
GOLDEN = (5**0.5 - 1) / 2  # whose multiples spread evenly between whole numbers


def window(
    domain: Domain,
    prior: Prior,
    learned: Hyperparameters,
    samples: Samples,
    centre: np.ndarray,
    noise: float,
) -> tuple[Samples, Samples | None]:
    """The samples to fit to and, if noise makes more of them matter, all that do."""
    if not prior.local:
        return selection(domain, learned, samples, centre, GLOBAL_WINDOW), None
    # About twice as many points as a quadratic has coefficients, and more in few dimensions.
    size = int(min((domain.dim + 1) * (domain.dim + 2) + 7 * domain.dim, MAX_WINDOW))
    if not prior.noisy:
        return nearest(domain, learned, samples, centre, size), None
    size = max(size, (samples.values - samples.values.min() < NOISY_HEIGHT * noise).sum())
    near = nearest(domain, learned, samples, centre, min(size, MOST_POINTS), by_counts=True)
    if len(near) <= (most := max(NOISY_WINDOW, NOISY_PER_PARAMETER * domain.dim)):
        return near, None
    return selection(domain, learned, near, centre, most), near


def nearest(
    domain: Domain,
    learned: Hyperparameters,
    samples: Samples,
    centre: np.ndarray,
    size: int,
    by_counts: bool = False,
) -> Samples:
    distances = learned.distances(domain, samples.points, centre, samples.context)
    return samples[np.argsort(distances / samples.counts if by_counts else distances)[:size]]


def thinned(samples: Samples) -> Samples:
    """The best in each cell of a fine grid.

    A search that converges leaves a cluster of exact values. It would decide a warp and
    lengthscales that suit the cluster alone, under which all other results pass for noise.
    """
    order = np.argsort(samples.values, kind="stable")
    places = np.hstack([samples.points, samples.context])[order]
    cells = np.round((places - places[0]) / np.maximum(CELL * np.ptp(places, axis=0), TINY))
    return samples[np.sort(order[first_of_each(cells)])]


def selection(
    domain: Domain, learned: Hyperparameters, samples: Samples, centre: np.ndarray, size: int
) -> Samples:
    """Half the nearest, then the latest, and a lasting draw from the rest."""
    if len(samples) <= size:
        return samples
    near = nearest(domain, learned, samples, centre, size // 2, by_counts=True)
    priority = (samples.ids * GOLDEN) % 1 / samples.counts
    priority[np.isin(samples.ids, near.ids)] = priority[np.argsort(samples.ids)[-RECENT:]] = -1
    return samples[np.sort(np.argpartition(priority, size)[:size])]
