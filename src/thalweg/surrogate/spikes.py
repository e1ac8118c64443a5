"""Rare large values. They are part of the mean, but a model that is fitted to them is spoiled."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.training import TrainingData

RECENT = 5000  # trials that are looked at
INNER = 0.85  # the share of them nearest to the answer; the outermost may lie on a wall
SPIKE = 6.0  # times the upper quartile of the residuals: seven standard deviations
UNSEEN = 0.5  # spikes, on top of those that were seen, for the error of so small a count


class Spikes(NamedTuple):
    """The trials without them, and what they add to the mean, to its error and to the noise."""

    rest: TrainingData
    excess: float = 0.0
    err: float = 0.0
    noise: float = 0.0


def spikes_in(data: TrainingData, model: Surrogate, point: np.ndarray) -> Spikes:
    """The values far above a model that resists outliers. They are taken to strike anywhere."""
    seen = data.seen
    ids = np.flatnonzero(seen.complete & seen.current & ~data.bad)[-RECENT:]
    # Counts and wins tie, and how often the larger ones come is the very thing that varies.
    if len(np.unique(seen.values[ids])) < 0.5 * min(len(ids), len(data.samples)) or not len(ids):
        return Spikes(data)
    distances = model.learned.distances(data.domain, seen.points[ids], point)
    ids = ids[distances <= np.quantile(distances, INNER)]
    expected = model.to_values(model.mean(np.vstack([point, seen.points[ids]])))
    residuals, heights = seen.values[ids] - expected[1:], expected[1:] - expected[0]
    # A residual that is small beside its height above the answer may be misfit.
    large = residuals > np.maximum(SPIKE * np.quantile(abs(residuals), 0.75), heights)
    if not large.any():
        return Spikes(data)
    values, sizes = seen.values.copy(), residuals[large]
    values[ids[large]] = np.nan
    return Spikes(
        TrainingData(data.domain, replace(seen, values=values), data.stated),
        excess=float(sizes.sum()) / len(ids),
        err=math.hypot(*sizes, math.sqrt(UNSEEN) * sizes.max()) / len(ids),
        noise=math.hypot(*sizes) / math.sqrt(len(ids)),
    )
