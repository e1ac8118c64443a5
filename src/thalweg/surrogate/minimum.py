"""How far the minimum of a local surrogate may lie from a point."""

import numpy as np

from thalweg.surrogate.model import Surrogate

REACHES = np.geomspace(0.02, 7, 15)  # at which curvature is tested, in spreads of the samples
SIGNIFICANCE = 2.5  # standard errors by which the curvature must be positive


def minimum_covariance(model: Surrogate, point: np.ndarray) -> tuple[np.ndarray | None, str]:
    """The covariance of the nearby minimum about `point`, (d, d), or None and the reason.

    Along each axis of curvature, the slope and curvature are read over the shortest reach at which
    the curvature is surely positive. The minimum lies a Newton step away, and is as uncertain as
    the slope makes that step.
    """
    domain, inputs, size = model.domain, model.inputs, len(model.inputs.metric)
    numeric = ~domain.categorical
    if not size:
        return None, "choices have no error bars"
    if np.any((np.minimum(point - domain.lower, domain.upper - point) < 1e-12) & numeric):
        return None, "x lies on a bound"
    if domain.region is not None or model.samples.constraints.size:
        return None, "the problem has constraints"
    hessian = model.posterior.mean_hessian(inputs(point[None, :]))[0, :size, :size]
    axes = np.zeros((size, domain.dim))
    axes[:, numeric] = np.linalg.solve(inputs.metric, np.linalg.eigh(hessian)[1]).T * inputs.spread
    arms, curvatures = [], []
    for axis in axes:
        if (found := _curvature(model, point, axis)) is None:
            return None, "the data do not show a minimum in every direction"
        arms.append(found[0] * axis)
        curvatures.append(found[1])
    mean, C = model.joint(np.vstack([point + arms, point - arms]))
    newton = np.hstack([np.eye(size), -np.eye(size)]) / (2 * np.array(curvatures))[:, None]
    moves = np.array(arms).T @ newton
    return moves @ (C + np.outer(mean, mean)) @ moves.T, ""


def _curvature(model: Surrogate, point: np.ndarray, axis: np.ndarray) -> tuple[float, float] | None:
    """The shortest reach with a surely positive second difference, and a cautious value of it."""
    count = len(REACHES)
    mean, C = model.joint(point + np.concatenate([[0], REACHES, -REACHES])[:, None] * axis)
    stencil = np.hstack([np.full((count, 1), -2), np.eye(count), np.eye(count)])
    rise, error = stencil @ mean, np.sqrt(np.maximum(((stencil @ C) * stencil).sum(1), 0))
    # The minimum must also lie within the reach, or it says nothing of the curvature there.
    sides = np.hstack([np.zeros((count, 1)), np.eye(count), -np.eye(count)])
    tilt = abs(sides @ mean) + np.sqrt(np.maximum(((sides @ C) * sides).sum(1), 0))
    # Beyond the samples the model expects the worst, which would pass for curvature.
    here, ahead = model.inputs(np.array([point, point + 1e-3 * axis]))
    along = (model.inputs.samples - here) @ (ahead - here) / 1e-3
    sampled = min(along.max(), -along.min()) >= REACHES
    sure = (rise > SIGNIFICANCE * error) & (tilt < 2 * rise) & sampled
    if not sure.any():
        return None
    first = sure.argmax()
    return REACHES[first], rise[first] - 0.5 * error[first]
