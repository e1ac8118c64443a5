"""What the local model says about its own answer."""

import numpy as np

from thalweg.methods.gp_newton.model import LocalModel
from thalweg.methods.gp_newton.scene import Scene

REACHES = np.geomspace(0.02, 7, 15)  # at which curvature is tested, in spreads of the samples
SIGNIFICANCE = 2.5  # standard errors by which the curvature must be positive
TREND_EVIDENCE = 5.0  # nats over white noise; the fit's freedom buys a few on pure noise


def minimum_covariance(
    scene: Scene, model: LocalModel, point: np.ndarray
) -> tuple[np.ndarray | None, str]:
    """The covariance of the nearby minimum about `point`, (d, d), or None and the reason.

    Along each axis of curvature, the slope and curvature are read over the shortest reach at which
    the curvature is surely positive. The minimum lies a Newton step away, and is as uncertain as
    the slope makes that step.
    """
    domain, frame, size = model.domain, model.frame, len(model.frame.metric)
    numeric = ~domain.categorical
    if not size:
        return None, "choices have no error bars"
    if np.any((np.minimum(point - domain.lower, domain.upper - point) < 1e-12) & numeric):
        return None, "x lies on a bound"
    if domain.region is not None or scene.seen.constraints.size:
        return None, "the problem has constraints"
    hessian = model.belief.mean_hessian(frame(point[None, :]))[0, :size, :size]
    axes = np.zeros((size, domain.dim))
    axes[:, numeric] = np.linalg.solve(frame.metric, np.linalg.eigh(hessian)[1]).T * frame.spread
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


def _curvature(
    model: LocalModel, point: np.ndarray, axis: np.ndarray
) -> tuple[float, float] | None:
    """The shortest reach with a surely positive second difference, and a cautious value of it."""
    count = len(REACHES)
    mean, C = model.joint(point + np.concatenate([[0], REACHES, -REACHES])[:, None] * axis)
    stencil = np.hstack([np.full((count, 1), -2), np.eye(count), np.eye(count)])
    rise, error = stencil @ mean, np.sqrt(np.maximum(((stencil @ C) * stencil).sum(1), 0))
    # The minimum must also lie within the reach, or it says nothing of the curvature there.
    sides = np.hstack([np.zeros((count, 1)), np.eye(count), -np.eye(count)])
    tilt = abs(sides @ mean) + np.sqrt(np.maximum(((sides @ C) * sides).sum(1), 0))
    # Beyond the samples the model expects the worst, which would pass for curvature.
    here, ahead = model.frame(np.array([point, point + 1e-3 * axis]))
    along = (model.belief.points - here) @ (ahead - here) / 1e-3
    sampled = min(along.max(), -along.min()) >= REACHES
    sure = (rise > SIGNIFICANCE * error) & (tilt < 2 * rise) & sampled
    if not sure.any():
        return None
    first = sure.argmax()
    return REACHES[first], rise[first] - 0.5 * error[first]


def shows_trend(model: LocalModel) -> bool:
    """Whether the model explains the values clearly better than noise about a constant does."""
    z, counts = model.z, model.samples.counts
    variance = counts @ (z - np.average(z, weights=counts)) ** 2 / len(z)
    if variance == 0:
        return False
    held_out = model.belief.leave_one_out()[0] + model.offset
    residual = counts @ (z - held_out) ** 2 / len(z)
    return bool(len(z) / 2 * np.log(variance / (residual + 1e-300)) > TREND_EVIDENCE)
