"""Valleys that bend: following the floor of one, and telling when a search runs off along one."""

import math
from collections.abc import Callable

import numpy as np

from thalweg.newton.iteration import EPS, Breakdown, Move, Point, iterate
from thalweg.newton.vectors.objective import SmoothObjective
from thalweg.newton.vectors.search import VectorSearch

# The way down to a floor takes at most so many steps, and ends within this share of its height.
MAX_STEPS, CLOSE = 20, 0.01
# A parameter's journey is cut into stages at these shares of it. A crawl takes so many steps each.
STAGES, CRAWL = 4.0 ** -np.arange(3, -1, -1), 2
# Each stage gains a quarter of the one before on 1/x, but over half on a parabola in log x.
DIMINISHING = 2.0


class Valley:
    """A profile about `centre`: the least value over the parameters that are not `held`.

    A value down at `level` is low enough. Once the objective has been called `max_calls` times,
    points are left as they are. `descend` takes a start, `held` and `level` to the floor.
    """

    def __init__(
        self,
        objective: SmoothObjective,
        centre: Point,
        held: np.ndarray,
        level: float,
        max_calls: int,
        descend: Callable[[Point, np.ndarray, float], Point],
    ) -> None:
        self.objective, self.centre, self.held = objective, centre, held
        self.level, self.max_calls, self.descend = level, max_calls, descend
        self.floor: dict[float, np.ndarray] = {}

    def __call__(self, distance: float, start: Point) -> Point:
        objective = self.objective
        if start.value <= self.level or objective.nfev + objective.njev > self.max_calls:
            return start
        starts = [p for p in (start, *self._guesses(distance, start.x)) if math.isfinite(p.value)]
        if not starts:
            return start
        reached = self.descend(min(starts, key=lambda p: p.value), self.held, self.level)
        self.floor[distance] = reached.x
        return reached

    def _guesses(self, distance: float, x: np.ndarray) -> list[Point]:
        """From the nearest point known on this side: straight on, and with the others unmoved."""
        if not (known := [t for t in self.floor if t * distance > 0]):
            return []
        near = min(known, key=lambda t: abs(math.log(t / distance)))
        onward = self.centre.x + (self.floor[near] - self.centre.x) * (distance / near)
        return [self.objective.point(np.where(self.held, x, y)) for y in (onward, self.floor[near])]


def descend_holding(
    objective: SmoothObjective, start: Point, held: np.ndarray, level: float
) -> Point:
    """Newton's steps down to the floor, or to `level`."""
    search = VectorSearch(objective, EPS**0.5, held=held)

    def linearise(point: Point) -> Move[Point]:
        if point.value > level:
            move = search.linearise(point)
            if -move.slope > CLOSE * (point.value - level):
                return move
        raise Breakdown("this is the floor")

    return iterate(linearise, start, 100 * EPS, MAX_STEPS).point


def runs_off(path: list[Point], rounding: float) -> np.ndarray:
    """The parameters whose journey has gained far less with each fourfold growth, for as long as
    any gain could be seen."""
    heights = np.minimum.accumulate([point.value for point in path])
    heights -= heights[-1]
    seen = np.count_nonzero(heights > rounding)
    running = np.zeros(len(path[0].x), bool)
    if seen <= CRAWL * len(STAGES):
        return running
    journeys = np.maximum.accumulate(np.abs([point.x - path[0].x for point in path[1:seen]]))
    for i, journey in enumerate(journeys.T):
        # The last stages may have been taken in a few leaps.
        running[i] = any(_diminishes(journey, heights[1:seen], share) for share in STAGES)
    return running


def _diminishes(journey: np.ndarray, heights: np.ndarray, share: float) -> bool:
    marks = share * journey[-1] * STAGES
    if np.diff(np.searchsorted(journey, marks)).min() < CRAWL:
        return False
    logs = np.log(journey.clip(marks[0] * EPS)), np.log(heights)
    left = np.exp(np.interp(np.log(marks), *logs))
    gains = -np.diff(left)
    return bool(
        (gains[:-1] > DIMINISHING * gains[1:]).all() and (share == 1 or left[-1] < gains[-1])
    )
