"""Fits the local models to the samples nearest a centre."""

from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.methods.gp_newton.limits import Limit
from thalweg.methods.gp_newton.model import LocalModel, Shape
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.state import Episode
from thalweg.methods.samples import Samples, merge

WINDOW = 0.9
MAX_WINDOW = 180  # a fit costs its cube
MAX_NOISY_WINDOW = 350  # under noise one fit serves many evaluations
NOISY_HEIGHT = 1000  # in noise levels: higher points say nothing of the minimum that noise hides
CONSTRAINT_MARGIN = 0.5  # standard deviations; most steps are then feasible, yet near the boundary
FAILURE_CHANCE = 0.4  # the most that is accepted, or
EXTRA_FAILURE_CHANCE = 0.2  # more than at the centre, where failures are common everywhere


def window(dim: int) -> int:
    """About twice as many points as a quadratic has coefficients, and more in few dimensions."""
    return int(min(WINDOW * (dim + 1) * (dim + 2) + 6 * dim, MAX_WINDOW))


def fit_exact(scene: Scene, samples: Samples, centre: np.ndarray, shape: Shape) -> LocalModel:
    distances = shape.distances(scene.domain, samples.points, centre)
    near = samples[np.argsort(distances)[: window(scene.domain.dim)]]
    return LocalModel(scene.domain, shape, near, centre, noisy=False, warp=True)


def fit_noisy(
    scene: Scene, samples: Samples, centre: np.ndarray, shape: Shape, **options: Any
) -> LocalModel:
    low = samples.values - samples.values.min() < NOISY_HEIGHT * scene.noise
    size = min(max(window(scene.domain.dim), low.sum()), MAX_NOISY_WINDOW)
    distances = shape.distances(scene.domain, samples.points, centre) / samples.counts
    near = samples[np.argsort(distances)[:size]]
    return LocalModel(scene.domain, shape, near, centre, noisy=True, **options)


def fit_limits(scene: Scene, model: LocalModel, episode: Episode) -> list[Limit]:
    """Models of the measured constraints and of failure, around the objective's `model`."""
    near, domain, shapes, limits = model.samples, scene.domain, episode.limit_shapes, []
    blank = replace(near, scatter=0 * near.scatter, variance=np.nan * near.variance)
    for j, column in enumerate(near.constraints.T):
        shape = shapes.setdefault(j, Shape.initial(domain, noisy=False))
        side = LocalModel(domain, shape, replace(blank, values=column), model.centre, noisy=False)
        limits.append(Limit(side, -side.lowest / side.unit, CONSTRAINT_MARGIN))
    if scene.bad.any() and np.ptp((labelled := _failure_labels(scene, model)).values) > 0:
        shape = shapes.setdefault(-1, Shape.initial(domain, noisy=True))
        side = LocalModel(domain, shape, labelled, model.centre, noisy=True, robust=False)
        here = side.to_value(side.predict(model.centre[None, :])[0][0])
        chance = max(FAILURE_CHANCE, float(here) + EXTRA_FAILURE_CHANCE)
        limits.append(Limit(side, (chance - side.lowest) / side.unit, 0.0))
    return limits


def _failure_labels(scene: Scene, model: LocalModel) -> Samples:
    seen = scene.seen
    blank = replace(seen, errors=np.nan * seen.errors, constraints=seen.constraints[:, :0])
    labelled = merge(replace(blank, values=scene.bad * 1.0), ~seen.pending)
    distances = model.shape.distances(scene.domain, labelled.points, model.centre)
    return labelled[np.argsort(distances)[: min(len(model.samples) * 2, MAX_WINDOW)]]
