"""Fits the local models to the samples nearest a centre."""

from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.methods.gp_newton.limits import Limit
from thalweg.methods.gp_newton.model import LocalModel
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.shape import Shape
from thalweg.methods.gp_newton.state import Episode
from thalweg.methods.samples import Samples, merge
from thalweg.methods.warps import typical

MAX_WINDOW = 180  # a fit costs its cube
NOISY_WINDOW, NOISY_PER_PARAMETER = 350, 35  # the larger; one fit then serves many evaluations
NOISY_HEIGHT = 1000  # in noise levels: higher points say nothing of the minimum that noise hides
# Standard deviations by which a constraint must be met:
MARGIN = 0.5  # most steps are then feasible, yet near the boundary
HOPEFUL_MARGIN = -1.0  # while no point is feasible
NOISY_MARGIN = 1.5  # where only the model can tell whether a point is
CONSTRAINT_STEPS = 4  # many constraints are near linear, which is far from the prior
CONSTRAINT_RANGE = 3  # in typical values; larger ones are compressed, keeping their sign
FAILURE_CHANCE = 0.4  # the most that is accepted, or
EXTRA_FAILURE_CHANCE = 0.2  # more than at the centre, where failures are common everywhere


def window(dim: int) -> int:
    """About twice as many points as a quadratic has coefficients, and more in few dimensions."""
    return int(min(0.9 * (dim + 1) * (dim + 2) + 6 * dim, MAX_WINDOW))


def fit_exact(
    scene: Scene, samples: Samples, centre: np.ndarray, shape: Shape, steps: int = 1
) -> LocalModel:
    distances = shape.distances(scene.domain, samples.points, centre)
    near = samples[np.argsort(distances)[: window(scene.domain.dim)]]
    return LocalModel(scene.domain, shape, near, centre, noisy=False, warp=True, steps=steps)


def fit_noisy(
    scene: Scene, samples: Samples, centre: np.ndarray, shape: Shape, **options: Any
) -> LocalModel:
    low = samples.values - samples.values.min() < NOISY_HEIGHT * scene.noise
    size = min(
        max(window(scene.domain.dim), low.sum()),
        max(NOISY_WINDOW, NOISY_PER_PARAMETER * scene.domain.dim),
    )
    distances = shape.distances(scene.domain, samples.points, centre) / samples.counts
    near = samples[np.argsort(distances)[:size]]
    return LocalModel(scene.domain, shape, near, centre, noisy=True, **options)


def fit_limits(scene: Scene, model: LocalModel, episode: Episode) -> list[Limit]:
    """Models of the measured constraints and of failure, around the objective's `model`."""
    domain, shapes, limits = scene.domain, episode.limit_shapes, []
    for j, measured in enumerate(scene.constraints):
        near = measured[np.isin(measured.ids, model.samples.ids)]
        noisy = bool(measured.scatter.any())
        margin = (
            NOISY_MARGIN if noisy else HOPEFUL_MARGIN if model.samples.violation.all() else MARGIN
        )
        if not noisy:
            size = CONSTRAINT_RANGE * typical(abs(near.values))
            near = replace(near, values=np.arcsinh(near.values / size))
        shape = shapes.setdefault(j, Shape.initial(domain, noisy))
        side = LocalModel(domain, shape, near, model.centre, noisy=noisy, steps=CONSTRAINT_STEPS)
        limits.append(Limit(side, -side.lowest / side.unit, margin))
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
