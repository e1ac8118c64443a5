"""Rare large values, of either sign. They are part of the mean, but a few repeats miss them.

They are taken to strike anywhere, so all the trials tell how often they come.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, percentile_filter

from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.noise import FEW_VALUES
from thalweg.surrogate.samples import places
from thalweg.surrogate.training import TrainingData

RECENT = 5000  # trials that are looked at
INNER = 0.85  # the share of them nearest to the answer; the outermost may lie on a wall
SPIKE = 6.0  # times the upper quartile of the residuals: seven standard deviations
SPIKE_RANGE = 10.0  # times the usual range of a few repeats
UNSEEN = 0.5  # spikes, on top of those that were seen, for the error of so small a count
ALL_EARLY = 1e-3  # the chance of so early a last one, below which they are first steps onto walls
NEIGHBOURS = 9  # trials in a row, whose median stands in for a model
ALIKE = 2.0  # a value is one more spike if it stands out by a proven one's size, within this factor


class Spikes(NamedTuple):
    """What they add to the mean, to its error and to the noise."""

    excess: float = 0.0
    err: float = 0.0
    noise: float = 0.0

    @classmethod
    def among(cls, trials: float, sizes: np.ndarray) -> "Spikes":
        err = math.hypot(*sizes, math.sqrt(UNSEEN) * abs(sizes).max())
        return cls(float(sizes.sum()) / trials, err / trials, math.hypot(*sizes) / trials**0.5)

    def missed_by(self, noise: float) -> bool:
        """Whether measurements with this noise cannot have had their share of them."""
        return self.noise > 2 * noise


def spikes_by_model(
    data: TrainingData, model: Surrogate, point: np.ndarray
) -> tuple[Spikes, TrainingData]:
    """The values far from a model that resists outliers; and the rest, which spoil no fit."""
    seen, ids = data.seen, _usable(data)
    # Counts and wins tie, and how often the larger ones come is the very thing that varies.
    if len(np.unique(seen.values[ids])) < 0.5 * min(len(ids), len(data.samples)) or not len(ids):
        return Spikes(), data
    distances = model.learned.distances(data.domain, seen.points[ids], point)
    reach = model.learned.distances(data.domain, model.samples.points, point).max()
    ids = ids[np.argsort(distances)][: max(math.ceil(INNER * (distances <= reach).sum()), 1)]
    expected = model.to_values(model.mean(np.vstack([point, seen.points[ids]])))
    residuals, values = seen.values[ids] - expected[1:], seen.values.copy()
    # A residual may be misfit unless it dwarfs its height, and that of trials at like distances.
    around = percentile_filter(values[ids], 75, 2 * NEIGHBOURS, mode="reflect")
    heights = np.maximum(expected[1:], around) - expected[0]
    large = abs(residuals) > np.maximum(SPIKE * np.quantile(abs(residuals), 0.75), heights)
    if not large.any():
        return Spikes(), data
    values[ids[large]] = np.nan
    rest = TrainingData(data.domain, replace(seen, values=values), data.stated)
    sure = large & (abs(residuals) > SPIKE * heights)
    if not sure.any() or np.mean(ids <= ids[sure].max()) ** sure.sum() < ALL_EARLY:
        return Spikes(), rest
    visible = sure | (SPIKE * heights < np.median(abs(residuals[sure])))
    return Spikes.among(visible.sum(), residuals[sure]), rest


def spikes_by_repeats(data: TrainingData) -> Spikes:
    """Those that a repeat has proved, and others of their size that stand out from their time."""
    ids, noise = _usable(data), data.noise
    if noise.stated or not noise.size or data.seen.outputs.size:  # outputs have their own model
        return Spikes()
    if len(np.unique(data.seen.values[ids])) <= FEW_VALUES:
        return Spikes()
    values, group = data.seen.values[ids], np.unique(places(data.seen, ids), return_inverse=True)[1]
    counts, order = np.bincount(group), np.lexsort((values, group))
    repeats = [rows for rows in np.split(order, np.cumsum(counts)) if len(rows) > 1]
    residuals = values - median_filter(values, NEIGHBOURS, mode="mirror")
    if not len(proved := _proved(values, repeats, residuals)):
        return Spikes()
    size = proved[abs(proved).argmax()]
    visible = SPIKE * median_filter(abs(residuals), 3 * NEIGHBOURS, mode="mirror") < abs(size)
    alike = visible & (counts[group] == 1) & ((ratios := residuals / size) > 1 / ALIKE)
    sizes = np.append(proved, residuals[alike & (ratios < ALIKE)])
    return Spikes.among((len(ids) + visible.sum()) / 2, sizes)


def _proved(values: np.ndarray, repeats: list[np.ndarray], residuals: np.ndarray) -> np.ndarray:
    """The sizes of those in groups of repeats, each of which lists its trials by rising value."""
    if not repeats:
        return np.empty(0)
    # Of two values, the ordinary one is that nearer to the trials about it.
    middles = [rows[(len(rows) - 1) // 2 : len(rows) // 2 + 1] for rows in repeats]
    levels = np.array([values[rows[abs(residuals[rows]).argmin()]] for rows in middles])
    offsets = [values[rows] - level for rows, level in zip(repeats, levels, strict=True)]
    spreads = np.array([np.sort(abs(offset))[(2 * len(offset)) // 3] for offset in offsets])
    least, heights = _quiet(spreads), levels - np.quantile(values - residuals, 0.05)
    # Noise may grow with the value, and then all repeats high up show it.
    high = heights > SPIKE_RANGE * least
    growth = _quiet(spreads[high] / heights[high]) if high.any() else 0
    limits = np.maximum(SPIKE_RANGE * (least + growth * heights.clip(0)), heights)
    limits += 1e-12 * abs(levels)
    return np.concatenate([o[abs(o) > limit] for o, limit in zip(offsets, limits, strict=True)])


def _quiet(spreads: np.ndarray) -> float:
    """Not their median, since a point is often repeated for being suspect."""
    return float(np.sort(spreads)[len(spreads) // 4])


def _usable(data: TrainingData) -> np.ndarray:
    return np.flatnonzero(data.seen.complete & data.seen.current & ~data.bad)[-RECENT:]
