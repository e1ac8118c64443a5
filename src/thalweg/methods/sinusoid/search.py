"""The search over angles: sweeps, tests of their fit, and without noise quasi-Newton descent."""

import math
from dataclasses import dataclass, field

import numpy as np

from thalweg.methods.angles import periods
from thalweg.methods.box import Box
from thalweg.methods.descent import DESCENT_ROOM, LBFGS, SURE_SHARE, DescentState
from thalweg.methods.protocol import Method, Task
from thalweg.methods.round_state import Round
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.sinusoid.lack_of_fit import (
    TEST_SIZE,
    LackOfFit,
    Suspect,
    contrast,
    offsets_for,
    spare_offsets,
)
from thalweg.methods.sinusoid.rotations import Rotations
from thalweg.surrogate.noise import LARGEST

OPENING_SWEEPS = 5  # while the minimum is far, they gain more than any other way
DESCENT_WIDTH = 0.01  # of the first differences, in radians
SPARE_EVERY = 24  # angles between spare probes, once each has had one
TESTING_SHARE, LEAST_TESTED = 0.03, 3  # of the budget, and angles: for testing one after another
SCANT = 10  # evaluations for each angle, with which every sweep still gains much
SCANT_CLOSING = 0.04  # the closing check then takes this share, and only one comes on the way
SETTLED = 1e-9  # of the amplitude: a step or a sweep that gains less has found a minimum
SURVEY = 4  # random points, whose mean is about that over all settings of the angles
LEAST_ORDER = 3.0  # with fewer angles to a term, probes that move them all see further into noise


@dataclass(frozen=True)
class SinusoidDetails:
    """How many sweeps and quasi-Newton steps were taken, and how often the search began anew."""

    sweeps: int
    descent_steps: int
    restarts: int


@dataclass(kw_only=True)
class State(DescentState):
    """The sweeps, the evidence on their fit, and what is due next.

    Attributes
    ----------
    turns, next_spare
        How many angles have been turned in all, and at how many a spare probe is due.
    seamed
        Whether periods that are guessed from the bounds have been tested.
    untested
        How many of the next angles are each to have a spare probe.
    epoch
        Counts the jumps of the search's point, so that rounds from before one are known.
    resumed, floor
        The sweeps that had been made when the last descent ended, and until one more is done, the
        prediction as it stood then.
    surveyed, separable
        Whether the survey of random points is over, and whether it showed that the angles hardly
        interact.
    """

    rotations: Rotations
    untested: int
    fit: LackOfFit = field(default_factory=LackOfFit)
    turns: int = 0
    next_spare: int = 0
    epoch: int = 0
    resumed: float = 0.0
    floor: float | None = None
    seamed: bool = False
    surveyed: bool = False
    separable: bool = False
    restarts: int = 0


class SinusoidSearch(RoundSearch):
    """A round has pairs of probes, spare probes to test the fit, and the point between them."""

    state: State
    unit = 1

    def __init__(self, task: Task, otherwise: Method) -> None:
        super().__init__(task)
        self.period = periods(task.domain, unbounded=True)
        self.box, self.otherwise, self.suits = Box(task), otherwise, bool(self.period.all())
        self.radian = self.period / math.tau if self.suits else np.ones(self.dim)
        self.tested = min(max(round(TESTING_SHARE * task.budget), LEAST_TESTED), self.dim)
        if task.budget <= SCANT * self.dim:
            self.least_gap = max(task.budget // 2, self.least_gap)
            self.closing = min(max(round(SCANT_CLOSING * task.budget), 2), self.closing)
        whole = self.period * (1 - 1e-9) <= self.box.upper - self.box.lower
        self.guessed = periods(task.domain) * (whole & (task.domain.period == 0))
        self.state = State(
            rotations=Rotations.starting(task.start / self.radian),
            untested=self.tested,
            seamed=not self.guessed.any(),
            # With neither a period nor a box, a successor would not know the angles' scale.
            surveyed=not periods(task.domain).all(),
        )

    @property
    def successor(self) -> tuple[Method, str] | None:
        if not self.suits:
            return self.otherwise, "not every parameter is an angle"
        if self.state.fit.refuted:
            return self.otherwise, "an angle is not a sinusoid"
        return (self.otherwise, "the angles hardly interact") if self.state.separable else None

    @property
    def _opened(self) -> bool:
        """Whether the sweeps have come near a minimum, with room left to go on in another way."""
        sweeps = self.state.rotations.sweeps - self.state.resumed
        return sweeps >= OPENING_SWEEPS and self.room >= DESCENT_ROOM * self.dim

    @property
    def _surveying(self) -> bool:
        return not self.state.surveyed and self.noise > 0 and self._opened

    @property
    def _testing(self) -> bool:
        """Without noise, the first angles show soon enough whether a guess was wrong."""
        return self.state.fit.suspect is not None or (not self.state.seamed and self.noise > 0)

    @property
    def _blur(self) -> float:
        """The noise; or what acts like it, as do the shots of a simulator with a fixed seed."""
        return self.noise or math.sqrt(self.state.fit.misfit)

    def _size(self) -> int:
        state = self.state
        if self._testing:
            return TEST_SIZE
        if state.descent is not None:
            return min(state.descent.size(), self.most)
        if self._surveying:
            return SURVEY
        if state.untested:
            return 3 + state.rotations.needs_level(strict=True)
        return 4 if state.turns >= state.next_spare else 2 + state.rotations.needs_level()

    def _draw(self, size: int) -> Round:
        state = self.state
        if self._testing:
            if (suspect := state.fit.suspect) is None:
                suspect, state.seamed = Suspect.seam(self.box, self.guessed), True
            state.fit.suspect = None
            return Round("test", suspect.points[np.arange(size) % 4], dict(vars(suspect)))
        if state.descent is not None:
            return state.descent.draw(size, self.box)
        if self._surveying:
            state.surveyed = True
            return Round("survey", self._placed(self._anywhere((size, self.dim))))
        return self._draw_pairs(size)

    def _draw_pairs(self, size: int) -> Round:
        state, rotations, untested = self.state, self.state.rotations, self.state.untested > 0
        count = min((size - rotations.needs_level(untested)) // (2 + untested), self.dim, self.most)
        left = size - 2 * count
        spares = count if untested else min(max(left - 1, 0), count)
        together = rotations.expect_level() if left > spares else 0.0
        angles = rotations.next_angles(count)
        state.untested = max(state.untested - count, 0)
        if spares:  # at random, or they might always fall on the same angles
            state.next_spare = state.turns + int(self.task.rng.integers(2 * SPARE_EVERY))
        repeats = 1 + max(left - spares - 1, 0) // (2 * count) if count else 1  # in a large batch
        data = {
            "centre": rotations.point,
            "angles": angles,
            "repeats": repeats,
            "spares": spare_offsets(self.task.rng, spares) if spares else np.empty(0),
            "predicted": rotations.predicted,
            "together": together,
            "turns": state.turns,
            "epoch": state.epoch,
        }
        moved = np.concatenate([angles.repeat(2)] * repeats + [angles[:spares]])
        offsets = np.concatenate([[math.pi / 2, -math.pi / 2] * count * repeats, data["spares"]])
        return Round("pairs", self._probes(rotations.point, moved, offsets, size), data)

    def _probes(
        self, centre: np.ndarray, angles: np.ndarray, offsets: np.ndarray, size: int
    ) -> np.ndarray:
        """A point for each angle and offset, and then the centre until there are `size`."""
        points = centre[None, :].repeat(size, axis=0)
        points[np.arange(len(angles)), angles] += offsets
        return self._placed(points)

    def _anywhere(self, shape: int | tuple[int, int]) -> np.ndarray:
        return self.task.rng.uniform(0, math.tau, shape)

    def _placed(self, radians: np.ndarray) -> np.ndarray:
        """In search coordinates, and by whole turns within the bounds, which the run would clip."""
        points = radians * self.radian
        if not self.box.bounded:
            return points
        turns = (points - self.box.clip(points)) / self.period
        return self.box.clip(points - self.period * np.sign(turns) * np.ceil(abs(turns)))

    def _learn(self, round_: Round) -> None:
        state, values = self.state, np.array(round_.values)
        values = np.where(abs(values) > LARGEST, math.inf, values)  # as good as failed
        if round_.kind == "test":
            amplitude = state.rotations.amplitude
            state.fit.test(values, Suspect(**round_.data), self.noise, amplitude)
            state.rotations.forget_level()
        elif round_.kind == "survey":
            state.separable = 0 < state.rotations.order(values[np.isfinite(values)]) < LEAST_ORDER
        elif round_.kind == "descent":
            self._descend(round_)
        elif round_.data["epoch"] == state.epoch:
            self._turn(values, round_)
            if not self.noise:
                self._after_exact_turn()
        state.steps = state.turns + state.descent_steps

    def _turn(self, values: np.ndarray, round_: Round) -> None:
        state, rotations, data = self.state, self.state.rotations, round_.data
        angles, spares = data["angles"], data["spares"]
        paired = 2 * len(angles) * data["repeats"]
        pairs = values[:paired].reshape(data["repeats"], -1, 2).mean(0)
        if len(centres := values[paired + len(spares) :]):
            before = rotations.correction
            rotations.take_level(centres, data["predicted"], data["together"], self.noise)
            error = 0 if data["together"] else rotations.correction - before
            if not state.untested and state.fit.surprised(error, self.noise, rotations.amplitude):
                state.untested = self.tested
        level = data["predicted"] + rotations.correction
        for i, spare in enumerate(spares.tolist()):
            four = np.array([values[paired + i], *pairs[i], centres[0] if len(centres) else level])
            if state.fit.doubts(four, spare, self.noise, rotations.amplitude):
                points = self._probes(data["centre"], angles[[i] * 4], offsets_for(spare), 4)
                state.fit.suspect = Suspect(points, contrast(spare))
                return
        usable = np.isfinite(pairs.sum(1) + level)
        missed = state.turns - data["turns"]
        rotations.turn(angles[usable], pairs[usable], float(level), self._blur, missed)
        state.turns += int(usable.sum())

    def _after_exact_turn(self) -> None:
        """A descent follows the sweeps, and one more sweep tells whether it has found a minimum."""
        state, rotations, tolerance = self.state, self.state.rotations, self.task.tolerance
        if state.floor is not None and rotations.sweeps >= state.resumed + 1:
            gain, state.floor = state.floor - rotations.predicted, None
            if tolerance is not None and rotations.amplitude and gain < SURE_SHARE * tolerance:
                state.converged = True
            elif gain <= SETTLED * rotations.amplitude:
                state.rotations = Rotations.starting(self._anywhere(self.dim))
                state.epoch, state.restarts, state.resumed = state.epoch + 1, state.restarts + 1, 0
        elif self._opened:
            width = DESCENT_WIDTH * float(self.radian.min())
            state.descent = LBFGS.starting(self._placed(rotations.point), width, self.box)
            state.epoch += 1

    def _descend(self, round_: Round) -> None:
        state, rotations = self.state, self.state.rotations
        if (descent := state.descend(round_, self.box, self.noise)) is None:
            return
        least = max(SURE_SHARE * (self.task.tolerance or 0), SETTLED * rotations.amplitude)
        if descent.leaves_under(least) or descent.stage == "stalled" or self.noise:
            rotations.go_to(descent.point / self.radian)
            state.descent, state.resumed, state.floor = None, rotations.sweeps, rotations.predicted

    def _retreat(self, point: np.ndarray) -> None:
        if not self.state.restarts or self.noise:  # after a restart it is bound to be worse
            self.state.rotations.go_to(point / self.radian)
            self.state.epoch += 1

    def _recommend(self) -> np.ndarray:
        state, rotations = self.state, self.state.rotations
        if state.descent is not None:
            return state.descent.point
        blurred = self._blur > SETTLED * rotations.amplitude
        return self._placed(rotations.average if blurred else rotations.point)

    def _details(self) -> SinusoidDetails:
        state = self.state
        return SinusoidDetails(state.turns // self.dim, state.descent_steps, state.restarts)
