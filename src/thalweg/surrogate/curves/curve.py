"""One run's reports, as losses, and where they are lowest once their jitter is averaged out."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

LEAST_TURNS, JAGGED = 3, 0.2  # changes of direction, and their share; pure noise has two thirds
NEAR = 0.8  # in logs of the step: the stretch about the lowest point by which a curve is judged
WIDTHS = np.array([0.05, 0.1, 0.2, 0.4, 0.8])  # of the smoothers that are tried, in the same unit
MOST_SMOOTHED = 100  # points; longer curves are averaged in runs of reports first
LEVERAGE = 0.9  # a smoother that gives a point this much of its own value cannot be tested on it
SPIKE = 6.0  # median jumps above its neighbours, at which a report is cut


class Lowest(NamedTuple):
    """`err` is 0 where the curve is smooth, and `loss` then is its least."""

    step: float
    loss: float
    err: float = 0.0


class Curve(NamedTuple):
    """`steps` rise, and `losses` are infinite where a report was not finite.

    `stopped` says that the run was ended early, and would have gone on by itself.
    """

    steps: np.ndarray
    losses: np.ndarray
    stopped: bool = False

    @classmethod
    def of(
        cls, reports: Iterable[tuple[float, float]], maximize: bool = False, stopped: bool = False
    ) -> Self:
        """From (step, value) pairs in any order. Of several at one step, the last counts."""
        latest = dict(reports)
        steps, values = (np.fromiter(c, float, len(latest)) for c in (latest, latest.values()))
        order = np.argsort(steps)
        losses = np.where(np.isfinite(values), -values if maximize else values, np.inf)
        return cls(steps[order], losses[order], stopped)

    @property
    def lost(self) -> int:
        """For how many of its latest reports it has not been finite."""
        return int(np.append(np.isfinite(self.losses[::-1]), True).argmax())

    def finite(self) -> Self:
        kept = np.isfinite(self.losses)
        return type(self)(self.steps[kept], self.losses[kept], self.stopped)

    def begins_as(self, start: "Curve") -> bool:
        count = len(start.steps)
        return np.array_equal((self.steps[:count], self.losses[:count]), start[:2])

    def lowest(self) -> Lowest:
        """The least of many noisy reports is luck, so a jagged curve is smoothed first."""
        steps, losses, _ = self.finite()
        best = int(losses.argmin())
        logs = np.log(ages(steps))
        rises = np.diff(losses[abs(logs - logs[best]) < NEAR])
        turns = np.count_nonzero(np.diff(rises[rises != 0] > 0))
        if turns < max(LEAST_TURNS, JAGGED * len(rises)):
            return Lowest(float(steps[best]), float(losses[best]))
        beside = np.minimum(np.append(losses[1], losses[:-1]), np.append(losses[1:], losses[-2]))
        cut = np.minimum(losses, beside + SPIKE * np.median(abs(rises[rises != 0])))
        starts = np.unique(np.geomspace(1, len(cut), MOST_SMOOTHED).astype(int)) - 1
        starts = starts if len(cut) > MOST_SMOOTHED else np.arange(len(cut))
        counts = np.diff(starts, append=len(cut))
        means, at = np.add.reduceat(cut / np.repeat(counts, counts), starts), starts + counts // 2
        row, loss, err = _smoothed(logs[at], means, abs(logs[at] - logs[best]) < NEAR)
        return Lowest(float(steps[at[row]]), max(loss, float(losses[best])), err)


def ages(steps: np.ndarray) -> np.ndarray:
    """The steps counted from the start of training, which for a first step of 0 is one before."""
    if steps[0] > 0:
        return steps
    return np.asarray(steps - steps[0] + (steps[1] - steps[0] if len(steps) > 1 else 1))


def _smoothed(logs: np.ndarray, losses: np.ndarray, near: np.ndarray) -> tuple[int, float, float]:
    """The surest low point of the smoother that predicts the `near` points best, and its error."""
    smoothers, lowest = _smoothers(logs.tobytes()), losses.min()
    gaps = np.minimum(losses - lowest, 1e100)
    fits, own = smoothers @ gaps, np.einsum("kii->ki", smoothers)
    held_out = (((gaps - fits) / np.maximum(1 - own, 1e-9))[:, near] ** 2).sum(1)
    k = int(np.where((own[:, near] < LEVERAGE).all(1), held_out, np.inf)[::-1].argmin())
    weights, fit = smoothers[-1 - k], fits[-1 - k]
    spare = ((np.eye(len(fit)) - weights)[near] ** 2).sum()
    noise = math.sqrt(((gaps - fit)[near] ** 2).sum() / max(spare, 1e-9))
    errs = noise * np.linalg.norm(weights, axis=1)
    row = int(np.where(near, fit + errs, np.inf).argmin())
    return row, float(lowest + fit[row]), float(errs[row])


@lru_cache(8)  # most runs report at the same steps
def _smoothers(key: bytes) -> np.ndarray:
    """Local linear regression at each of the widths, (k, n, n)."""
    logs = np.frombuffer(key)
    offsets = logs - logs[:, None]
    weights = np.exp(-0.5 * (offsets / WIDTHS[:, None, None]) ** 2)
    first, second = ((weights * offsets**power).sum(2, keepdims=True) for power in (1, 2))
    weights *= second + 1e-9 - first * offsets
    return np.asarray(weights / weights.sum(2, keepdims=True))
