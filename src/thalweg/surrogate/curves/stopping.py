"""Whether a run is worth going on with."""

import math
from typing import NamedTuple

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.surrogate.curves.curve import Curve, Lowest
from thalweg.surrogate.curves.forecast import Forecaster
from thalweg.surrogate.curves.rungs import Rungs, Runs

NOWHERE = np.empty(0)
# The chance of being the best that a run needs near its end. Earlier the next rung is cheap, so
# that falls as a power of the share that it has run.
CHANCE, THRIFT = 0.2, 0.55
PAST, NEGLIGIBLE = 2, 0.02  # a leader may be stopped so many rungs after its best, for such a z
DIVERGED = 2  # reports in a row that are not finite, beyond any that a run has come back from
ECHO = 3  # different values that a repeat must match, for the rest to be taken as the same
TEACHERS = 32  # of each kind: the best runs, the latest that ended, and the latest of all
UNSHARED = 0.6  # of a forecast's variance; the rest shifts its neighbours too, and hides no slope
SOFTNESS = 0.5  # of its error: within that of the best, a forecast bends away from it


class Known(NamedTuple):
    """A run that is over. It has `ended` if it would have got no lower."""

    curve: Curve
    point: np.ndarray
    lowest: Lowest
    rival: bool
    ended: bool


class Outlook(NamedTuple):
    """For each run: the loss that it would have ended at, whether that is a forecast, its
    variance as a share of that between runs, and how much higher the run may well have ended."""

    losses: np.ndarray
    forecast: np.ndarray
    doubt: np.ndarray
    leeway: np.ndarray


class EarlyStopping:
    """Learns from the runs that are over, and stops none for being poor until one has ended.

    A `point` is optional: coordinates in which a parameter's range is about 1 wide. Runs at the
    same one are repeats. They measure the noise, and so go on unless they show that there is none.

    Attributes
    ----------
    superseded
        The stopped runs at whose point there is a longer one.
    """

    def __init__(self) -> None:
        self.runs: dict[int, Known] = {}
        self.rungs: Rungs | None = None
        self.superseded: list[int] = []
        self._places: dict[bytes | int, list[int]] = {}
        self._rivals: dict[bytes | int, float] = {}  # the loss at each place
        self._lapse = 0  # the most reports in a row that a run has lost and come back from
        self._idle = 0.0  # what has been spent since a run last ended, in full runs
        self._table = np.empty((0, 0))  # the columns of `Runs`, as far as they are converted
        self._forecaster: Forecaster | None = None

    def learn(
        self, key: int, curve: Curve, point: np.ndarray = NOWHERE, rival: bool = True
    ) -> int | None:
        """Take a run that is over. Unless it is a `rival`, it cannot be the answer.

        Returns the key of an earlier run, if this one was stopped as a mere repeat of that.
        """
        if key in self.runs or not len(finite := np.flatnonzero(np.isfinite(curve.losses))):
            return None
        self._lapse = max(self._lapse, int(np.diff(finite, prepend=-1).max()) - 1)
        rungs, self._forecaster = self.rungs, None
        if curve.stopped and rungs is not None:
            self._idle += rungs.shares[rungs.reached(curve.steps[-1])]
        elif not (curve.stopped or curve.lost):
            self._idle = 0.0
            if len(curve.steps) > 1 and (rungs is None or curve.steps[-1] > rungs.grid[-1]):
                self.rungs, self._table = Rungs(curve.steps), np.empty((0, 0))
        original = self._echoed(curve, point) if curve.stopped else None
        curve = curve if original is None else self.runs[original].curve
        ended = not curve.stopped or curve.lost >= DIVERGED
        self.runs[key] = Known(curve, point, curve.lowest(), rival, ended)
        self._file(key, point.tobytes() or key)
        return original

    def _file(self, key: int, place: bytes | int) -> None:
        keys, runs = self._places.setdefault(place, []), self.runs
        keys.append(key)
        keys.sort(key=lambda k: (not runs[k].ended, -runs[k].curve.steps[-1]))
        if len(keys) > 1 and not runs[keys[-1]].ended:
            self.superseded.append(keys.pop())
        if losses := [runs[k].lowest.loss for k in keys if runs[k].rival]:
            self._rivals[place] = losses[0] + sum(x - losses[0] for x in losses) / len(losses)
        else:
            self._rivals.pop(place, None)

    def go_on(
        self, curve: Curve, point: np.ndarray = NOWHERE, to_beat: float | None = None
    ) -> bool:
        """Whether a run with these reports has enough of a chance to beat a loss, or the best."""
        if lost := curve.lost:
            begun = lost < len(curve.steps) or bool(self.runs)
            return not (begun and lost >= DIVERGED + self._lapse)
        rungs = self.rungs
        if rungs is None or not self._rivals or curve.steps[-1] >= rungs.grid[-1]:
            return True
        if self.at(point):
            return self._echoed(curve, point) is None
        if not (rung := rungs.reached(curve.steps[-1])):
            return True
        with one_thread():
            forecaster, levels = self._fitted(), rungs.levels(curve)
            bar = 0.0 if to_beat is None else float(forecaster.z(np.array(to_beat)))
            if (least := float(forecaster.z(levels[: rung + 1].min()))) < bar + NEGLIGIBLE:
                if levels[: rung + 1].argmin() > rung - PAST:
                    return True
                bar = min(least - NEGLIGIBLE, bar)
            chance = forecaster(levels[None], point[None], rung).chance_below(bar)[0]
        # The longer every run has been stopped, the less the forecasts have been put to the test.
        return bool(chance >= CHANCE * rungs.shares[rung] ** THRIFT * math.exp(-self._idle))

    def due(self, earlier: float, step: float) -> bool:
        """Whether there is anything new to decide, between finite reports at these steps."""
        return self.rungs is not None and self.rungs.reached(earlier) != self.rungs.reached(step)

    def outlook(self) -> Outlook:
        """A forecast is never the best. A stopped run that is the best anyway has its own loss."""
        best = min(self._rivals.values(), default=-math.inf)
        losses = np.array([run.lowest.loss for run in self.runs.values()])
        ended, rival = np.array([(run.ended, run.rival) for run in self.runs.values()], bool).T
        leads = rival & (losses <= best) & (losses < losses[ended & rival].min(initial=np.inf))
        forecast = ~(ended | leads)
        if not (forecast.any() and self.rungs is not None and self._rivals):
            return Outlook(losses, forecast, 1.0 * forecast, (losses - losses.min()) * forecast)
        highest = losses.copy()
        with one_thread():
            forecaster, runs, doubt = self._fitted(), self._converted(), np.zeros(len(losses))
            for rung in np.unique(runs.reached[forecast]).tolist():
                rows = forecast & (runs.reached == rung)
                found = forecaster(runs.levels[rows], runs.points[rows], rung)
                doubt[rows], width = found.variance, SOFTNESS * found.variance**0.5
                z = width * np.logaddexp(0, found.mean / width) + NEGLIGIBLE**2
                hoped, feared = forecaster.losses(np.array([z, z + found.variance**0.5]))
                feared = np.maximum(feared, forecaster.if_lag_lasts(runs.levels[rows], rung))
                losses[rows], highest[rows] = np.minimum([hoped, feared], losses[rows])
        variance = np.maximum(forecaster.z(losses).var(), doubt + 1e-9)
        return Outlook(losses, forecast, UNSHARED * doubt / variance, highest - losses)

    def at(self, point: np.ndarray) -> list[int]:
        """The runs at this point that have ended, or else the longest."""
        return self._places.get(point.tobytes(), [])

    def nearest(self, point: np.ndarray) -> list[int]:
        """The runs at this point, or else those that ended nearest to it."""
        ended = (run.point for run in self.runs.values() if run.ended)
        return self.at(point) or self.at(
            min(ended, key=lambda p: math.dist(p, point), default=point)
        )

    def _echoed(self, curve: Curve, point: np.ndarray) -> int | None:
        """The first run at this point, if it has ended and all since have repeated it exactly."""
        runs = [self.runs[key] for key in self.at(point)]
        if not (runs and runs[0].ended and len(np.unique(curve.finite().losses)) >= ECHO):
            return None
        same = all(runs[0].curve.begins_as(c) for c in (curve, *(run.curve for run in runs[1:])))
        return self.at(point)[0] if same else None

    def _converted(self) -> Runs:
        rungs = self.rungs
        assert rungs is not None
        if rows := [
            [lowest.loss, rungs.reached(curve.steps[-1]), ended, *rungs.levels(curve), *point]
            for curve, point, lowest, _, ended in list(self.runs.values())[len(self._table) :]
        ]:
            self._table = np.vstack([self._table, rows]) if len(self._table) else np.array(rows)
        lowest, reached, final = self._table.T[:3]
        levels, points = np.split(self._table[:, 3:], [len(rungs.steps)], axis=1)
        return Runs(levels, points, lowest, reached.astype(int), final > 0)

    def _fitted(self) -> Forecaster:
        if self._forecaster is None:
            assert self.rungs is not None
            rows = np.arange(len((runs := self._converted()).lowest))
            kinds = np.argsort(-runs.lowest), rows[runs.ended], rows
            teachers = runs.at(np.unique(np.concatenate([kind[-TEACHERS:] for kind in kinds])))
            self._forecaster = Forecaster(self.rungs, teachers, min(self._rivals.values()))
        return self._forecaster
