"""Second-order SPSA from values alone.

The four probes u ± a ± b give two slopes and aᵀHb. The offsets a and b are signs times a *frame* F,
which is shaped by the Hessian so far: with equal perturbations, stiff directions would drown soft
ones in cross-talk, and a Newton step would magnify it. In the frame, the Hessian is FHFᵀ.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import lsq_linear

from thalweg.base.linalg import threads_for
from thalweg.maths import draws
from thalweg.maths.hessian import from_second_difference
from thalweg.maths.perturbation import mirrored, tail_average
from thalweg.maths.step import newton_step
from thalweg.methods.box import WIDEST, Box
from thalweg.methods.differences import DifferenceScale, central_differences
from thalweg.methods.protocol import Task
from thalweg.methods.round_state import Round, RoundState
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.spsa.details import SPSADetails, one_if_equal
from thalweg.methods.spsa.first_order import AVERAGE_POWER
from thalweg.methods.spsa.gains import Gains, schedule_notes
from thalweg.space.domain import Domain
from thalweg.surrogate.noise import LARGEST

MAX_PARAMETERS = 300  # the Hessian takes about 10 d² evaluations to learn
DAMPING = 1.5  # a random matrix's largest eigenvalue is about this many times its norm over √d
CLEAR_BEND = 30.0  # probes stay wide enough to lie this many noise levels above their centre
WIDTH_PER_DISTANCE = 2.0  # without noise, probes reach a little past the minimum
ROUNDING, NARROWEST = 1e-11, 1e-8  # as noise in a value, and as a width: rounding would spoil H
SHAPING = 2.0  # the frame follows the Hessian about as fast as that is learned
CLIFF = 1e10  # no slope makes one probe this many times higher than its neighbours
TRUST = 2.0  # d slopes move the point by at most about this many widths


@dataclass(kw_only=True)
class State(RoundState):
    """`misfit` is the root mean square of recent residuals, and `quads` counts those so far."""

    point: np.ndarray
    average: np.ndarray
    frame: np.ndarray
    hessian: np.ndarray
    scale: DifferenceScale = field(default_factory=DifferenceScale)
    second_scale: DifferenceScale = field(default_factory=DifferenceScale)
    misfit: float = 0.0
    quads: int = 0
    caution: float = 1.0


class SecondOrderSearch(RoundSearch):
    state: State
    unit = 4

    def __init__(self, task: Task, gains: Gains, average: bool | None) -> None:
        super().__init__(task)
        if self.dim > MAX_PARAMETERS:
            raise ValueError(f"2spsa takes at most {MAX_PARAMETERS} parameters, not {self.dim}")
        self.box, self.average = Box(task), average
        self.quads = max(self.dim // 4, 1)
        steps, unit = max(task.budget // (4 * self.quads), 1), task.domain.transform.unit
        _, self.c, self.schedule = gains._replace(a=None).resolved(steps, unit)
        self.a = None if gains.a is None else float(np.mean(gains.a))
        self.entries = self.dim * (self.dim + 1) / 2
        frame = np.diag(np.broadcast_to(WIDEST if self.c is None else self.c, self.dim))
        self.state = State(point=task.start, average=task.start, frame=frame, hessian=0 * frame)

    def _size(self) -> int:
        return 4 * self.quads

    def _draw(self, size: int) -> Round:
        state, box = self.state, self.box
        spread = np.sqrt((state.frame**2).sum(0))
        frame = state.frame * (box.across_grid(state.point, spread) / spread)
        left, right = draws.signs(box.rng, (2, size // 4, self.dim), state.point)
        directions = np.stack([left + right, left - right], 1).reshape(-1, self.dim) / math.sqrt(2)
        offsets = directions @ frame
        # Clipped probes would bend the Hessian, so near a bound they are centred further in.
        reach = np.minimum(abs(offsets).max(0), (box.upper - box.lower) / 2)
        centre = state.point.clip(box.lower + reach, box.upper - reach)
        points = mirrored(box.dithered(centre, size // 2), offsets)
        data = {"left": left, "right": right, "directions": directions, "frame": frame}
        return Round("probes", points, data | {"shift": state.point - centre})

    def _learn(self, round_: Round) -> None:
        state, data = self.state, round_.data
        round_.values = _cliffs_as_failures(round_.values)
        if min(round_.values) == math.inf:
            state.point, state.frame = self.halfway_to_safety(state.point), 0.7 * state.frame
            return
        differences = np.array(state.scale.standardised(central_differences(round_.values)))
        differences *= min(state.scale.typical, LARGEST) or 1.0
        with threads_for(self.dim**3):
            frame, inverse = data["frame"], np.linalg.inv(data["frame"])
            hessian, error = self._regress(frame @ state.hessian @ frame.T, round_)
            state.hessian = inverse @ hessian @ inverse.T
            pairs, shift = len(differences), data["shift"] @ inverse
            gradient = differences @ data["directions"] / pairs + hessian @ shift
            share = pairs / (pairs + self.dim)  # of the gradient's mean square is true
            radius = TRUST * self.box.licence(state.point) * math.sqrt(self.dim / share)
            damping = DAMPING * error / math.sqrt(self.dim)
            step = newton_step(gradient, hessian, damping=damping, radius=radius).step
            target = state.point + self._gain(share) * step @ frame
            state.point = project(target, hessian, damping, inverse, self.task.domain)
            distance = math.sqrt(share * (step @ step) / self.dim) * state.caution
            self._reshape(*_stiffness(hessian, damping), distance, share, math.inf in round_.values)
        state.steps += 1
        state.average = tail_average(state.average, state.point, state.steps, AVERAGE_POWER)

    def _regress(self, hessian: np.ndarray, round_: Round) -> tuple[np.ndarray, float]:
        """The Hessian in the frame after this round, and the norm of its error."""
        state, values = self.state, round_.values
        sums = [a + b for a, b in zip(values[0::2], values[1::2], strict=True)]
        noise = self.noise  # of a second difference too, as it happens
        for left, right, second in zip(
            round_.data["left"], round_.data["right"], central_differences(sums), strict=True
        ):
            if not abs(second) < LARGEST:
                continue
            state.second_scale.standardised([second])
            # After a cliff the estimate can be far too large, and regression alone forgets slowly.
            norm = float(np.linalg.norm(hessian))
            most = 3 * max(state.second_scale.recent, default=0.0)
            hessian = hessian * (most / norm if norm > most else 1.0)
            limit = 3 * max(min(norm, most), state.second_scale.typical)
            residual = max(-limit, min(second - left @ hessian @ right, limit))
            state.quads += 1
            fade = max(1 / state.quads, 1 / (self.entries / 2 + 3))
            state.misfit = math.sqrt(
                (1 - fade) * min(state.misfit, limit) ** 2 + fade * residual**2
            )
            hessian = from_second_difference(hessian, left, right, residual, self._rate(noise))
        return hessian, state.misfit * math.sqrt(self._rate(noise))

    def _rate(self, noise: float) -> float:
        """Whole steps while the residuals are more than noise, and then a running mean."""
        state = self.state
        signal = 1 - (1.5 * noise / state.misfit) ** 2 if 1.5 * noise < state.misfit else 0.0
        return max(signal, self.entries / (self.entries + state.quads))

    def _gain(self, share: float) -> float:
        state, schedule = self.state, self.schedule
        if self.a is not None:
            return self.a * schedule.step(state.steps + 1) * state.caution
        fading = schedule.step(state.steps + 1) / schedule.step(1)
        return share * state.caution * (fading if state.replicates.noisy else 1.0)

    def _reshape(
        self, stiffness: np.ndarray, axes: np.ndarray, distance: float, share: float, failed: bool
    ) -> None:
        """Even out the curvature in the frame, and size it for the distance left, or the noise."""
        state = self.state
        if self.c is not None:
            state.frame = np.diag(self.c * self.schedule.width(state.steps + 2))
            return
        usual = float(stiffness.mean())
        lowest = state.replicates.lowest
        noise = max(self.noise, ROUNDING * abs(lowest.value) if lowest else 0.0)
        clear = math.sqrt(min(2 * CLEAR_BEND * noise / self.dim, 16 * usual) / usual)
        growth = max(0.25, min(max(WIDTH_PER_DISTANCE * distance or 2.0, clear), 4.0))
        growth = min(growth, 0.5) if failed else growth
        pace = min(SHAPING * self.quads / self.entries, 0.2)
        factors = (usual / stiffness).clip(max=100) ** (pace / 2) * growth ** (share / 2)
        turn, widths, parameters = np.linalg.svd((axes * factors) @ axes.T @ state.frame)
        fitted = widths.clip(max(1e-6 * widths[0], NARROWEST), WIDEST)
        state.frame = (turn * fitted) @ parameters
        # The Hessian's error shrinks with the frame, or its damping would stall the search.
        state.misfit *= min(math.exp(2 * np.log(factors * fitted / widths).mean()), 1.0)

    def _retreat(self, point: np.ndarray) -> None:
        self.state.point = self.state.average = point
        self.state.caution = max(self.state.caution / 2, 0.05)

    def _recommend(self) -> np.ndarray:
        averaging = self.state.replicates.noisy if self.average is None else self.average
        return self.state.average if averaging else self.state.point

    def _notes(self) -> tuple[str, ...]:
        return schedule_notes(self.schedule)

    def _details(self) -> SPSADetails:
        state, schedule, transform = self.state, self.schedule, self.box.transform
        n, unit = state.steps + 1, transform.unit
        a = self._gain(2 * self.quads / (2 * self.quads + self.dim)) / schedule.step(n)
        c = one_if_equal(np.sqrt((state.frame**2).sum(0)) * unit / schedule.width(n))
        iterate = transform.to_user(state.point, rounded=False)
        hessian = state.hessian / np.outer(unit, unit)
        return SPSADetails(a, c, *schedule, 2 * self.quads, iterate, hessian)


def _cliffs_as_failures(values: list[float]) -> list[float]:
    """A stand-in such as 1e30 would take the regression hundreds of steps to forget."""
    top = max((value for value in values if value < math.inf), default=0.0)
    rest = max((abs(value) for value in values if value < top / 2), default=0.0)
    return [math.inf if v >= top / 2 else v for v in values] if 0 < CLIFF * rest < top else values


def _stiffness(hessian: np.ndarray, damping: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of |H| + damping, the matrix of the damped Newton step."""
    curvatures, axes = np.linalg.eigh(hessian)
    return abs(curvatures) + damping + 1e-12 * abs(curvatures).max() + 1e-300, axes


def project(
    target: np.ndarray, hessian: np.ndarray, damping: float, inverse: np.ndarray, domain: Domain
) -> np.ndarray:
    """The point in the bounds nearest to `target` by the Hessian, whose frame has this `inverse`.

    Newton steps that were only clipped would come to rest at the wrong place on a bound.
    """
    if np.all((target >= domain.lower) & (target <= domain.upper)):
        return target
    stiffness, axes = _stiffness(hessian, damping)
    root = (inverse @ axes * np.sqrt(stiffness)).T
    limits = (domain.lower - target, domain.upper - target)
    shift = lsq_linear(root / abs(root).max(), 0 * target, limits, method="bvls", tol=1e-14).x
    return (target + shift).clip(domain.lower, domain.upper)
