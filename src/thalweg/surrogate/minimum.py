"""How far the minimum of a local surrogate may lie from a point."""

from typing import NamedTuple

import numpy as np

from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.warps import LEAST_GAP

REACHES = np.geomspace(0.02, 7, 15)  # at which curvature is tested, in spreads of the samples
STEPS = np.concatenate([[0], REACHES, -REACHES])
# A rise is sure at so many standard errors; or at fewer, if it is also so many noise levels.
SIGNIFICANCE, LESSER_SIGNIFICANCE, TALL = 2.5, 1.8, 1.5
FOLLOWED, DESCENTS = 3, 8  # the softest axes, whose valleys are followed, and the steps for that
PLENTY = 30  # results for each parameter, without which the noise level is too rough for that
FEWEST = 8  # samples for each parameter, unless they are exact and a quadratic needs fewer
MANY = 12  # with more parameters it takes 2d² samples, or some axis is misread
CAUTION = 0.5  # standard errors that are taken off the curvature
DENT = 6.0  # noise levels: a lower rise may be a dent that the model has made of the noise
RIVAL, RIVAL_ERRORS = 2.0, 3.5  # a point that is within so many errors of the value, is of x too
NO_MINIMUM = "the data do not show a minimum in every direction"


class AxisCurvature(NamedTuple):
    """The row of REACHES, the second difference there, and the least error in such reaches."""

    row: int
    rise: float
    least: float


def minimum_covariance(model: Surrogate, point: np.ndarray) -> tuple[np.ndarray | None, str]:
    """The covariance of the nearby minimum about `point`, (d, d), or None and the reason.

    Along each axis of curvature, the slope and curvature are read over a reach at which the
    curvature is surely positive. The minimum lies a Newton step away, and is as uncertain as the
    slope makes that step. A straight line would run into the side of a curved valley, and take
    that for its end, so the softest axes are bent to follow its floor.
    """
    domain, inputs, size = model.domain, model.inputs, len(model.inputs.metric)
    numeric = ~domain.categorical
    if not size:
        return None, "choices have no error bars"
    if np.any((np.minimum(point - domain.lower, domain.upper - point) < 1e-12) & numeric):
        return None, "x lies on a bound"
    if domain.region is not None or model.samples.constraints.size:
        return None, "the problem has constraints"
    coefficients = np.inf if model.prior.noisy else (size + 1) * (size + 2) // 2
    fewest = min(coefficients, FEWEST * size) if size <= MANY else 2 * size**2
    if len(model.samples) < fewest:
        return None, "too few evaluations"
    hessian = model.posterior.mean_hessian(inputs(point[None, :]))[0, :size, :size]
    stiffness, turn = np.linalg.eigh(hessian)
    if abs(stiffness).min() < LEAST_GAP:
        return None, NO_MINIMUM
    axes = np.zeros((size, domain.dim))
    axes[:, numeric] = np.linalg.solve(inputs.metric, turn).T * inputs.spread
    ends, readings = [], []
    for number, axis in enumerate(axes):
        path = point + STEPS[:, None] * axis
        if number < min(FOLLOWED, size - 1):
            across = slice(number + 1, None)
            path = _on_floor(model, path, axes[across], turn[:, across] / abs(stiffness[across]))
        if (reading := _read(model, path, turn[:, number])) is None:
            return None, NO_MINIMUM
        ends.append(path[[0, 1 + reading.row, 1 + reading.row + len(REACHES)]])
        readings.append(reading)
    (middle, ahead, behind), (_, rises, least) = np.swapaxes(ends, 0, 1), np.array(readings).T
    mean, C = model.joint(np.vstack([ahead, behind]))
    newton = np.hstack([np.eye(size), -np.eye(size)]) / (2 * rises[:, None])
    shares = newton @ (C + np.outer(mean, mean)) @ newton.T  # of the arms, that the step takes
    shares += np.diag(np.maximum(least**2 - shares.diagonal(), 0))
    arms, bends = (ahead - behind) / 2, (ahead + behind) / 2 - middle
    bends *= np.sqrt(3) * shares.diagonal()[:, None]  # they grow as the square of the step
    return arms.T @ shares @ arms + bends.T @ bends, ""


def _on_floor(
    model: Surrogate, path: np.ndarray, axes: np.ndarray, newton: np.ndarray
) -> np.ndarray:
    """Each point moved downhill along the axes. `newton` turns a gradient into a step on them."""
    heights, damping = model.mean(path), np.ones((len(path), 1))
    for _ in range(DESCENTS):
        gradients = model.posterior.mean_gradient(model.inputs(path))[:, : len(newton)]
        moved = path - damping * (gradients @ newton) @ axes
        lower = (after := model.mean(moved)) < heights
        path, heights = np.where(lower[:, None], moved, path), np.where(lower, after, heights)
        damping *= np.where(lower[:, None], 1, 0.3)
    return path


def _read(model: Surrogate, path: np.ndarray, along: np.ndarray) -> AxisCurvature | None:
    """Of the reaches with a sure rise that could be a dent, the one that leaves most doubt."""
    count, (mean, C) = len(REACHES), model.joint(path)
    ahead, behind = np.eye(len(path))[1:].reshape(2, count, -1) - np.eye(len(path))[0]

    def contrast(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights @ mean, np.sqrt(np.maximum(((weights @ C) * weights).sum(1), 0))

    (rise, error), (tilt, tilt_error) = contrast(ahead + behind), contrast(ahead - behind)
    # Beyond the samples the model expects the worst, which would pass for curvature.
    seen = (model.inputs.samples - model.inputs(path[:1]))[:, : len(along)] @ along
    sampled = np.concatenate([seen.max() >= REACHES, -seen.min() >= REACHES])
    noise = np.sqrt(model.noise_variance(mean[:1])[0])
    plenty = model.prior.noisy and model.samples.counts.sum() > PLENTY * len(along)
    tall = (rise > TALL * noise) & plenty
    sure = rise > np.where(tall, LESSER_SIGNIFICANCE, SIGNIFICANCE) * error
    # The minimum must also lie within the reach, or it says nothing of the curvature there.
    sure &= abs(tilt) + tilt_error < 2 * rise
    if not len(rows := np.flatnonzero(sure & sampled[:count] & sampled[count:])):
        return None
    rows = rows[(rise[rows] < DENT * noise) | (rows == rows[0])]
    rise = rise - CAUTION * error
    row = rows[np.argmax(REACHES[rows] * np.hypot(tilt, tilt_error)[rows] / rise[rows])]
    above, doubt = contrast(np.vstack([ahead, behind]))
    rivals = sampled & (above < RIVAL * doubt) & (doubt < noise)
    farthest = abs(STEPS[1:][rivals]).max(initial=0)
    return AxisCurvature(int(row), rise[row], farthest / RIVAL_ERRORS / REACHES[row])
