"""A search over vectors, with what the verdict on its end needs: axes, noise and bounds."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thalweg.maths import stencils
from thalweg.newton.iteration import EPS, NO_PROGRESS, ROUNDINGS, Move, Point, Termination
from thalweg.newton.vectors.curvature import TaylorModel
from thalweg.newton.vectors.search import SNAP, VectorSearch
from thalweg.newton.vectors.step_norm import SMALLEST_SHARE
from thalweg.newton.vectors.valleys import Valley, descend_holding, runs_off
from thalweg.newton.verdict import Axis, Floor, Inspection, Verdict

# A fall of this many roundings is plain. A parameter leaves its bound only for such a one, which
# gives differences room.
PLAIN = 100.0
# Differences have shown a parabola if its curvature is sure to this share, over Newton's step too.
STEADY = 0.2
# They do not check their mixed terms, so an axis on which this much curvature cancels is probed.
CANCELLING = 1e3
# Noise above this share of the function's range blurs the minimum too much to call it found.
NOISY = 1e-3
# A walk goes this many times as far as the point is large: along a parameter, and across several.
FAR, FAR_ACROSS = 1e12, 30.0
# It stops at these shares of a parameter, for a rate that is far too high has its effect near 0.
TOWARDS_ZERO = np.append(10.0 ** -np.arange(1, 9), 0.0)
# Of very many parameters, so many of the softest and of those that came farthest get an axis each.
SINGLED_OUT = 2
# A parameter that has grown by the first factor is taken back if nothing is lost, so many times.
# One that has grown by the second has run away.
ASTRAY, MAX_RETURNS, RAN_AWAY = 1e3, 3, 1e8
# A parameter with no size of its own gets this many times the length that rounding hides.
FELT = 1e3
# Following valleys may take this many calls, or as many as the search took.
VALLEY_CALLS = 20_000
NOISE = "noise of about {:.1g} in the function hides the minimum"


class CheckedSearch(VectorSearch):
    """After a verdict, `inspection` holds the axes, and `error` that of their curvatures."""

    inspection: Inspection
    spans: np.ndarray

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.max_restarts += self.objective.size * self.objective.bounded
        self.path: list[Point] = []
        self.max_calls, self.returns, self.error = 0, 0, 0.0

    def linearise(self, point: Point) -> Move[Point]:
        if self.solver == "dense":
            self.path.append(point)
        return super().linearise(point)

    def judge(self, end: Termination[Point]) -> Verdict:
        point, objective = end.point, self.objective
        if (self.free_at(point.x) != self.free).any():
            return Verdict(point)
        settled, stall = self._inspect(point), NO_PROGRESS if end.success else end.message
        look = self.inspection
        parabolic = look.confirm_parabolas()
        if (objective.noise or not parabolic) and self.noise_changed(point):
            if not objective.jac:
                self.stencil = None  # it was fitted to the noise
            return Verdict(point)
        if not settled and self._jac_is_wrong(point):
            return Verdict(fault=stall)
        if not (parabolic or end.success) and (floor := self._down_to_floor()):
            return Verdict(floor)
        if objective.bounded and (onward := self._change_bounds(point, parabolic)):
            return Verdict(onward)
        if not parabolic:
            self._prepare_walks()
        verdict = Verdict(home) if (home := self._return_along_level()) else look.judge()
        if look.horizon and (self.free_at(look.horizon.x) != self.free).any():
            return Verdict(look.horizon)  # a tail ends at a bound
        if verdict.onward or verdict.fault:
            self.stencil = None
            return verdict
        unavoidable = ROUNDINGS * objective.precision * abs(point.value)
        if objective.noise > max(NOISY * look.height, unavoidable):
            return Verdict(fault=NOISE.format(objective.noise))
        # Where Newton's step still promises a fall, only a walk along every axis can deny it.
        return verdict if settled or self.solver == "dense" else Verdict(fault=stall)

    def overrated(self, point: Point, unit: float) -> np.ndarray:
        """The parameters that are tiny beside their start, and so is a step worth one `unit`."""
        tiny = SMALLEST_SHARE * np.maximum(np.abs(self.objective.x0), self.step_norm.journey)
        return (np.abs(point.x) < tiny) & (tiny * self.latest.newton.weights > math.sqrt(unit))

    def lacks_scale(self, point: Point) -> bool:
        """Whether parameters that were taken to tend to zero may only be tiny, as in SI units."""
        if not (tiny := self.overrated(point, abs(point.value))).any():
            return False
        with np.errstate(all="ignore"):
            x, value = self.objective.point(np.where(tiny, 0.0, point.x))
            return bool(abs(value) > np.sum((PLAIN * EPS * x * self.latest.newton.weights) ** 2))

    def _inspect(self, point: Point) -> bool:
        """Sets up the inspection. False if Newton's step failed while it promised a plain fall."""
        (newton, slope, _, _), objective = self.latest, self.objective
        calls = objective.nfev + objective.njev
        self.max_calls = self.max_calls or calls + max(VALLEY_CALLS, calls)
        rounding = self.rounding(point.value)
        rounding += float(np.sum((ROUNDINGS * EPS * point.x * newton.weights) ** 2))
        fall = self.values[0] - point.value
        negligible = self.is_negligible(point, fall)
        settled = negligible or abs(slope) <= PLAIN * rounding
        rounding += abs(slope) * negligible
        self.inspection = Inspection(
            point,
            self._axes(point, rounding, settled),
            bool(self.free.all()),
            partial(self.reach, point),
            rounding,
            abs(slope),
            max(fall, self.extent(point, newton) ** 2),
            (lambda step: objective.given_gradient(point.x + step)) if objective.jac else None,
        )
        return settled

    def is_negligible(self, point: Point, fall: float) -> bool:
        """Whether the last step was, beside the point and beside the `fall` so far."""
        newton, slope, _, _ = self.latest
        return self.measure(point, newton)[0] <= self.tol and abs(slope) <= self.tol * fall

    def _axes(self, point: Point, rounding: float, settled: bool) -> list[Axis]:
        """Each is as long as the parameter that it moves the most is large."""
        (newton, _, _, model), x, x0 = self.latest, point.x, self.objective.x0
        # A parameter that has stayed by its start of 0 has no size but what the function gives it.
        spans = self.step_norm.spans(x)
        felt = FELT * math.sqrt(rounding) / np.asarray(newton.weights)
        self.spans = np.where((x0 == 0) & (spans < felt) & (felt < math.inf), felt, spans)
        rows, curvatures = self._conjugate_rows() if self.solver == "dense" else self._few_rows(x)
        lengths = np.abs(rows / self.spans).max(axis=1)
        rows, curvatures = rows / lengths[:, None], curvatures / lengths**2
        axes = list(map(Axis, rows, curvatures.tolist()))
        cancelled = ((rows * newton.weights) ** 2).sum(axis=1) / curvatures
        plain = settled & (curvatures > 0) & (cancelled < CANCELLING) & (cancelled * self.error < 1)
        if isinstance(model, TaylorModel) and model.skews is not None:
            for i in np.flatnonzero(plain):
                axes[i].floor = Floor.PARABOLA
        if not plain.all():
            running = self._running(point, rounding)
            for i in np.flatnonzero(~plain):
                doubt = cancelled[i] * self.error > 1 or (self._moved(axes[i]) & running).any()
                axes[i].suspect = bool(doubt or not settled)
        return axes

    def _running(self, point: Point, rounding: float) -> np.ndarray:
        """The parameters that may have run off to infinity."""
        x0 = self.objective.x0
        grown = (np.abs(point.x) > RAN_AWAY * np.abs(x0)) & (x0 != 0)
        return grown | runs_off([*self.path, point], rounding)

    def _moved(self, axis: Axis) -> np.ndarray:
        return np.abs(axis.step) > self.spans / 10

    def _conjugate_rows(self) -> tuple[np.ndarray, np.ndarray]:
        _, slope, _, model = self.latest
        if isinstance(model, np.ndarray):
            model = TaylorModel.of_matrix(model, self.free)
        else:
            drifts = 0.0 if model.skews is None else model.skews * math.sqrt(abs(slope))
            model = model._replace(errors=model.errors + drifts)
            model = model.restricted(model.errors < STEADY)
        rows, curvatures, self.error = model.conjugate_axes(self.spans)
        return rows, curvatures

    def _few_rows(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With too many axes to look at: any of doubtful curvature, a few single parameters, the
        last step, the journey, and a random mixture of them all."""
        newton, _, _, hessian = self.latest
        mixture = np.random.default_rng(0).uniform(-1, 1, len(x)) * self.step_norm.spans(x)
        doubtful = newton.doubtful() if newton.doubtful else ()
        journey, spans = x - self.objective.x0, self.spans
        softest = np.argsort(np.abs(hessian.dot(np.sign(mixture) * spans)) * spans)
        farthest = np.argsort(-np.abs(journey) / (np.abs(self.objective.x0) + EPS * spans))
        singles = [
            np.eye(1, len(x), i)[0] for i in {*softest[:SINGLED_OUT], *farthest[:SINGLED_OUT]}
        ]
        ways = (*doubtful, *singles, newton.step, journey, mixture)
        rows = np.array([way / np.abs(way).max() for way in ways if way.any()])
        return rows, np.array([row @ hessian.dot(row) for row in rows])

    def _prepare_walks(self) -> None:
        look, x0, spans = self.inspection, self.objective.x0, self.spans
        x, indices = look.point.x, np.arange(len(x0))
        scales = self.step_norm.scales(x, self.latest.newton.step)
        level = look.point.value + look.rounding
        running = self._running(look.point, look.rounding)
        moves = np.abs([axis.step for axis in look.axes]) / spans
        # Each axis is the profile of a parameter that no later one moves, and those then hold it.
        later = np.cumsum(moves[::-1] > 0, axis=0)[::-1] > (moves > 0)
        pivots = np.argmax(np.where(later, EPS, 1.0) * moves, axis=1)
        for k, (axis, i) in enumerate(zip(look.axes, moves.argmax(axis=1), strict=True)):
            axis.ran_away = bool((self._moved(axis) & running).any())
            axis.shortest = max(10 * self.tol * scales[i] / spans[i], 100 * EPS)
            axis.landmarks = tuple((np.append(x[i] * TOWARDS_ZERO, x0[i]) - x[i]) / axis.step[i])
            alone = np.count_nonzero(moves[k]) == 1
            axis.longest = FAR / (1.0 if x0[i] else min(spans[i], 1.0)) if alone else FAR_ACROSS
            held = np.isin(indices, pivots[:k]) & (moves[k] == 0)
            held[pivots[k] if axis.curvature > 0 else i] = True
            if self.solver == "dense" and (self.free & ~held).any():
                axis.relax = Valley(
                    self.objective, look.point, held, level, self.max_calls, self.descend_holding
                )

    def descend_holding(self, start: Point, held: np.ndarray, level: float) -> Point:
        return descend_holding(self.objective, start, held, level)

    def _jac_is_wrong(self, point: Point) -> bool:
        """Whether the values deny the slope that `jac` gives along Newton's step."""
        (newton, slope, _, _), objective = self.latest, self.objective
        if not objective.jac:
            return False
        noise = self.rounding(point.value)
        seen = stencils.along(objective.value, *point, newton.step, 1e-3, noise, objective.good)
        return seen.error < 0.01 and seen.first > slope * seen.step / 2 + 10 * noise

    def _down_to_floor(self) -> Point | None:
        """Newton's step across a valley alone. Beside its floor, by less than the values show, the
        curvature along a valley that bends is far out and may be negative."""
        look, model = self.inspection, self.latest.model
        if self.returns >= MAX_RETURNS or not (look.gradient and isinstance(model, TaylorModel)):
            return None
        rows, curvatures = model.principal_axes()
        across = (curvatures > 0) & (np.arange(len(rows)) > 0)
        slopes = rows[across] @ look.gradient(0 * look.point.x)
        floor = look.reach(-slopes / curvatures[across] @ rows[across])
        self.returns += 1
        return floor if floor.value <= look.point.value + look.rounding else None

    def _return_along_level(self) -> Point | None:
        """Along a level direction a step of any length may have been taken. This undoes it."""
        look, x0 = self.inspection, self.objective.x0
        x = look.point.x
        growths = np.where(x0 != 0, np.abs(x / x0), 0.0)
        for axis in look.axes if self.returns < MAX_RETURNS else ():
            i = np.argmax(growths * self._moved(axis))
            astray = axis.floor is None and (growths * self._moved(axis))[i] > ASTRAY
            for goal in (x0[i], math.copysign(10 * x0[i], x[i])) if astray else ():
                distance = (goal - x[i]) / axis.step[i]
                back = np.where(np.arange(len(x)) == i, goal, x + distance * axis.step)
                home = self.objective.point(back)
                home = axis.relax(distance, home) if axis.relax else home
                if home.value <= look.point.value + look.rounding:
                    self.returns, self.step_norm.journey = self.returns + 1, np.abs(home.x - x0)
                    return home
        return None

    def _change_bounds(self, point: Point, parabolic: bool) -> Point | None:
        """A point with one parameter moved on to a bound that is too near to tell, or off one."""
        objective, x, look = self.objective, point.x, self.inspection
        spans, indices = self.step_norm.spans(x), np.arange(len(x))
        nearest = np.where(x - objective.low < objective.high - x, objective.low, objective.high)
        for i in indices[self.free & (np.abs(nearest - x) < SNAP * spans) & (not parabolic)]:
            moved = objective.point(np.where(indices == i, nearest, x))
            if moved.value - point.value <= PLAIN / 2 * look.rounding:
                return moved
        look = replace(look, rounding=PLAIN * look.rounding)
        for i in indices[~self.free & (objective.low < objective.high)]:
            inward = 1 if x[i] == objective.low[i] else -1
            if lower := look.way_down(Axis(spans * (indices == i), longest=FAR), (inward,)):
                return lower
        return None
