"""GP-Newton's course: a first design, local searches with restarts, or probing under noise."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.base.linalg import one_thread
from thalweg.methods.design import among, spread_point, untried_point
from thalweg.methods.gp_newton.frame import numeric_distances
from thalweg.methods.gp_newton.limits import Limit, total_excess
from thalweg.methods.gp_newton.model import NOISY_PRIOR, LocalModel, Shape
from thalweg.methods.gp_newton.probes import informative
from thalweg.methods.gp_newton.step import polish, ranked, scatter
from thalweg.methods.gp_newton.uncertainty import minimum_covariance, shows_trend
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.methods.samples import Samples, merge, penalised
from thalweg.methods.warps import typical

FIRST_RADIUS = 0.18
KAPPA = 0.7
SHRINK = 0.4
ROUGH_SLOWDOWN = 50
MAX_WINDOW = 160
MAX_NOISY_WINDOW = 350
QUIET = 100
NOISY_REACH = 0.7
NOISY_DECADES = 1.3


@dataclass
class State:
    shape: Shape
    radius: float
    centre: np.ndarray
    episode: int = 0  # the id from which trials belong to the present local search
    noisy: bool = False  # whether noise is large enough to decide how to search
    steps: int = 0
    best: float = math.inf  # the incumbent's value at the last step
    best_violation: float = math.inf
    rival: float = math.inf  # the best value of earlier local searches
    converged: float = math.inf  # the best value at which a local search converged
    confirmations: int = 0
    unread: list[int] = field(default_factory=list)
    plan: list[np.ndarray] = field(default_factory=list)
    limit_shapes: dict[int, Shape] = field(default_factory=dict)
    stepping: list[int] = field(default_factory=list)
    finished: bool = False
    exhausted: bool = False


class GPNewtonSearch(Search):
    keeps_model = handles_constraints = True

    def __init__(self, task: Task) -> None:
        self.task, self.domain, self.rng = task, task.domain, task.rng
        d = self.domain.dim
        self.window = int(min(MAX_WINDOW, 0.6 * (d + 1) * (d + 2) + 4 * d))
        self.state = State(Shape.initial(self.domain, False), FIRST_RADIUS * d**0.5, task.start)

    @property
    def finished(self) -> bool:
        return self.state.finished

    @property
    def exhausted(self) -> bool:
        return self.state.exhausted

    def observe(self, trial: int, value: float, err: float | None) -> None:
        if trial in self.state.stepping:
            self.state.stepping.remove(trial)
            self.state.unread.append(trial)

    def propose(self, ids: range) -> np.ndarray:
        self.seen = seen = self.task.observations()
        self.taken, self.waiting = seen.points, seen.points[seen.pending]
        self.model: LocalModel | None = None
        self._samples: Samples | None = None
        with one_thread():
            for trial in ids:
                if (point := self._next(trial, ids.stop - trial)) is None:
                    self.state.finished = self.state.exhausted = True
                    break
                self.taken = np.vstack([self.taken, point])
                self.waiting = np.vstack([self.waiting, point])
        return self.taken[len(seen.points) :]

    @property
    def samples(self) -> Samples:
        if self._samples is None:
            self.bad = self.seen.failed | penalised(self.seen)
            self._samples = merge(self.seen, self.seen.complete & ~self.bad)
        return self._samples

    def _next(self, trial: int, wanted: int) -> np.ndarray | None:
        state, d = self.state, self.domain.dim
        if state.plan:
            return state.plan.pop(0)
        samples = self.samples
        own = samples[samples.ids >= state.episode]
        self._judge_noise(samples)
        underway = (
            (self.seen.pending[state.episode :]).sum() + len(self.taken) - len(self.seen.points)
        )
        needed = 2 * d + 3 if state.noisy else d + 2 if state.episode == 0 else d + 1
        centre = self._incumbent(own)
        flat = len(own) < 2 or (np.ptp(own.values) == 0 and not own.violation.any())
        if (
            centre is not None
            and len(own) + underway >= needed
            and self._should_repeat(own)
            and not among(own.points[centre], self.waiting)
        ):
            return own.points[centre]
        if len(own) + underway < needed or len(own) < needed / 2 or flat or centre is None:
            point = self._design_point(trial, spread=len(own) + underway >= needed)
            if point is not None:
                return point
            if centre is None or not (state.noisy or self._noise_possible(samples)):
                return None
            if not state.noisy or len(own) < 2:
                return own.points[centre]
        if state.noisy:
            return self._probe(samples, wanted)
        return self._step(trial, own, centre, wanted)

    def _noise_possible(self, samples: Samples) -> bool:
        return self.task.noise is None and (samples.repeats < 3 or bool(samples.scatter.any()))

    def _design_point(self, trial: int, spread: bool) -> np.ndarray | None:
        domain, state = self.domain, self.state
        if spread or state.episode > 0:
            point = (
                spread_point(domain, self.taken, self.rng)
                if spread
                else domain.admit(domain.from_cube(self.rng.random(domain.dim)), self.rng)
            )
        elif not among(self.task.start, self.taken):
            return self.task.start
        else:
            point = domain.middle + FIRST_STEP * self.rng.standard_normal(domain.dim)
            anywhere = domain.from_cube(self.rng.random(domain.dim))
            point = domain.admit(np.where(domain.categorical, anywhere, point), self.rng)
        return untried_point(domain, self.taken, self.rng) if among(point, self.taken) else point

    def _incumbent(self, samples: Samples) -> int | None:
        order = np.lexsort((-samples.ids, samples.values, samples.violation))
        return next((int(i) for i in order if self.domain.allows(samples.points[i])), None)

    def _noise(self, samples: Samples) -> float:
        if self.task.noise is not None:
            return self.task.noise
        if (samples.variance > 0).any():
            return float(
                np.sqrt(np.nanmedian((samples.variance * samples.counts)[samples.variance > 0]))
            )
        return float(np.sqrt(samples.scatter.sum() / max(samples.repeats, 1)))

    def _judge_noise(self, samples: Samples) -> None:
        state, noise = self.state, self._noise(samples)
        if state.noisy or noise == 0 or len(samples) < 2:
            return
        gaps = np.sort(samples.values - samples.values.min())
        if gaps[min(len(gaps) // 2, self.domain.dim + 1)] < QUIET * noise:
            state.noisy, state.episode = True, 0
            state.shape.logs[2:4] = NOISY_PRIOR[2:4]
            if (best := self._incumbent(samples)) is not None:
                state.centre = samples.points[best]

    def _should_repeat(self, own: Samples) -> bool:
        samples = self.samples
        if self.state.noisy or self.task.noise is not None or (samples.variance > 0).any():
            return False
        ties = len(np.unique(samples.values)) < 0.9 * len(samples)
        wanted = 3 if samples.scatter.any() else 1
        if ties:
            wanted = min(2 + len(samples) // 8, 20)
        return samples.repeats < wanted

    def _fit(
        self, samples: Samples, centre: np.ndarray, shape: Shape, **options: Any
    ) -> LocalModel:
        distances = shape.distances(self.domain, samples.points, centre)
        size = self.window
        if self.state.noisy:
            close = samples.values - samples.values.min() < 10 * QUIET * self._noise(samples)
            size = min(max(size, close.sum()), MAX_NOISY_WINDOW)
            distances = distances / np.sqrt(samples.counts)
        near = samples[np.argsort(distances)[:size]]
        noisy = self.state.noisy
        if self.task.noise:
            near = replace(
                near,
                variance=np.where(
                    np.isnan(near.variance), self.task.noise**2 / near.counts, near.variance
                ),
            )
        return LocalModel(self.domain, shape, near, centre, noisy=noisy, warp=not noisy, **options)

    def _limits(self, model: LocalModel, shapes: dict[int, Shape]) -> list[Limit]:
        near, limits, domain = model.samples, [], self.domain
        blank = replace(near, scatter=0 * near.scatter, variance=np.nan * near.variance)
        for j, column in enumerate(near.constraints.T):
            shape = shapes.setdefault(j, Shape.initial(domain, False))
            side = LocalModel(
                domain, shape, replace(blank, values=column), model.centre, noisy=False
            )
            limits.append(Limit(side, -side.lowest / side.unit, 0.5))
        if self.bad.any():
            labels = replace(self.seen, values=self.bad * 1.0, errors=np.nan * self.seen.errors)
            labelled = merge(labels, ~self.seen.pending)
            distances = model.shape.distances(domain, labelled.points, model.centre)
            labelled = labelled[np.argsort(distances)[: min(len(near) * 3 // 2, MAX_WINDOW)]]
            if np.ptp(labelled.values) > 0:
                shape = shapes.setdefault(-1, Shape.initial(domain, True))
                side = LocalModel(domain, shape, labelled, model.centre, noisy=True, robust=False)
                here = side.predict(model.centre[None, :])[0][0]
                limits.append(Limit(side, max(0.4 / side.unit, here + 0.2 / side.unit), 0.0))
        return limits

    def _step(self, trial: int, own: Samples, best: int, wanted: int) -> np.ndarray | None:
        state, domain, rng = self.state, self.domain, self.rng
        centre = own.points[best]
        if self.model is None:
            self.model = self._fit(own, centre, state.shape)
            self.limits = self._limits(self.model, state.limit_shapes)
            self._adapt_radius(own, best)
            state.steps += 1
            if self._episode_over(own, best):
                self._restart(trial, own, best)
                return self._next(trial, wanted)
        model, kappa = self.model.expecting(self.waiting), KAPPA * rng.exponential()
        candidates = scatter(model, centre, state.radius, 100, 1.5, rng, hop=0.3)
        order = ranked(model, self.limits, candidates, kappa)
        point = polish(model, self.limits, candidates[order[0]], state.radius, kappa)
        options = [point, *candidates[order]]
        if domain.discrete.any() or self.limits:
            options[:2] = np.array(options[:2])[
                ranked(model, self.limits, np.array(options[:2]), kappa)
            ]
        state.stepping.append(trial)
        for k, option in enumerate(options):
            if k == 1 and not domain.discrete.any() and not self.limits:
                option = scatter(model, centre, 0.3 * state.radius, 1, 0, rng)[0]
            option = domain.admit(option, rng)
            if state.shape.distances(domain, self.taken, option).min() > 1e-4 * state.radius:
                return option
        state.stepping.pop()
        state.radius = 0.0
        fresh = untried_point(domain, self.taken, rng)
        return centre if fresh is None and self._noise_possible(self.samples) else fresh

    def _adapt_radius(self, own: Samples, best: int) -> None:
        state, d = self.state, self.domain.dim
        centre, score = own.points[best], (own.violation[best], own.values[best])
        improved = state.best < math.inf and np.any(centre != state.centre)
        if improved:
            moved = numeric_distances(self.domain, centre, state.centre, state.shape.metric)
            limit = d**0.5 if np.isfinite(self.domain.upper - self.domain.lower).all() else 1e12
            state.radius = float(min(max(0.9 * state.radius, 2 * moved), limit))
        misses = max(len(state.unread) - improved, 0)
        state.radius *= SHRINK ** (
            2 * misses / (d + 1) / (1 + ROUGH_SLOWDOWN * cast(LocalModel, self.model).roughness)
        )
        state.unread, state.centre = [], centre
        state.best_violation, state.best = map(float, score)

    def _episode_over(self, own: Samples, best: int) -> bool:
        state, d, near = self.state, self.domain.dim, cast(LocalModel, self.model).samples
        low = own.values[best]
        left = np.sort(abs(near.values - low))[min(len(near) - 1, 2 * d)]
        tolerance = self.task.tolerance or 1e-9 * typical(abs(own.values[: 2 * d + 2] - low))
        flat = left < tolerance and (left > 0 or state.radius < 1e-2)
        if state.radius < 1e-9 or (len(own) > 6 * d and flat):
            if not own.violation[best]:
                same = abs(low - state.converged) < 10 * tolerance
                state.confirmations = state.confirmations + 1 if same else 0
                state.converged = min(state.converged, float(low))
                state.finished = state.confirmations >= 2 or self.task.tolerance is not None
            return True
        return (np.ptp(near.values) == 0 and not near.violation.any()) or (
            len(own) > 6 * d and 0 < 20 * left < low - state.rival
        )

    def _restart(self, trial: int, own: Samples, best: int) -> None:
        state, d = self.state, self.domain.dim
        if not own.violation[best]:
            state.rival = min(state.rival, float(own.values[best]))
        state.episode, state.radius, state.best = trial, FIRST_RADIUS * d**0.5, math.inf
        state.shape, state.limit_shapes = Shape.initial(self.domain, False), {}
        state.stepping, state.unread, self.model = [], [], None

    def _recommend(
        self, model: LocalModel, limits: list[Limit], rng: np.random.Generator
    ) -> np.ndarray:
        near = model.samples
        order = ranked(model, limits, near.points, -1)
        order = order[np.argsort(near.violation[order], kind="stable")]
        start = next(
            (near.points[i] for i in order if self.domain.allows(near.points[i])), self.task.start
        )
        if limits:
            return start
        radius = numeric_distances(self.domain, start, model.centre, model.frame.metric)
        point = polish(model, limits, start, radius + 0.3 * model.frame.spread, -1)
        both = np.array([self.domain.admit(point, rng), start])
        return both[ranked(model, limits, both, -1)[0]]

    def _probe(self, samples: Samples, wanted: int) -> np.ndarray:
        state, total = self.state, len(self.taken)
        model = self._fit(samples, state.centre, state.shape)
        limits = self._limits(model, state.limit_shapes)
        state.centre = centre = self._recommend(model, limits, self.rng)
        state.steps += 1
        others = scatter(
            model,
            centre,
            max(NOISY_REACH * model.frame.spread, 0.2),
            250,
            NOISY_DECADES,
            self.rng,
            hop=0.3,
        )
        candidates = np.vstack([centre, others])
        excess = total_excess(limits, candidates)
        allowed = excess <= np.quantile(excess, 0.1)
        repeats, count = 1 + total // 300, max(min(1 + total // 30, 8), wanted)
        chosen = informative(model.expecting(self.waiting), candidates, allowed, count, repeats)
        state.plan = [self.domain.admit(point, self.rng) for point in chosen] * repeats
        return state.plan.pop(0)

    def estimate(self) -> Estimate:
        probe = copy.copy(self)
        probe.state, probe.seen, probe._samples = (
            copy.deepcopy(self.state),
            self.task.observations(),
            None,
        )
        with one_thread():
            return probe._estimate()

    def _estimate(self) -> Estimate:
        state, samples = self.state, self.samples
        best = self._incumbent(samples)
        if best is None:
            return best_measurement(self.task)
        self._judge_noise(samples)
        point, noise = samples.points[best], self._noise(samples)
        unsure = self.task.noise is None and not samples.repeats and not noise
        estimate = Estimate(
            point=point,
            value=samples.values[best],
            value_err=math.nan if unsure else noise / math.sqrt(samples.counts[best]),
            noise=noise,
            steps=state.steps,
            trial=int(samples.ids[best]),
            feasible=not samples.violation[best],
            converged=not state.noisy and samples.values[best] <= state.converged < math.inf,
        )
        if len(samples) < self.domain.dim + 2:
            return replace(estimate, notes=("No x_err: too few evaluations.",))
        if np.ptp(samples.values) == 0:
            return replace(
                estimate, converged=False, notes=("No trend was found: every value is the same.",)
            )
        model = self._fit(
            samples,
            state.centre if state.noisy else point,
            state.shape,
            robust=False,
            steps=10 if state.noisy else 0,
        )
        limits = self._limits(model, state.limit_shapes)
        if state.noisy:
            point = self._recommend(model, limits, np.random.default_rng(0))
            (mean,), (std,) = model.predict(point[None, :])
            estimate = replace(
                estimate,
                point=point,
                trial=None,
                value=float(model.to_value(mean)),
                value_err=model.unit * std,
                noise=model.unit * math.sqrt(model.noise_variance(mean)),
            )
            if not shows_trend(model):
                return replace(estimate, notes=("No trend was found above the noise.",))
        cov, reason = minimum_covariance(model, point)
        return replace(estimate, cov=cov, notes=(f"No x_err: {reason}.",) if reason else ())
