"""All that GP-Newton remembers between proposals. The trials themselves are the task's."""

from dataclasses import dataclass, field

import numpy as np

from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.shape import Shape


@dataclass
class Minimum:
    """Where a local search ended."""

    point: np.ndarray
    value: float
    converged: bool
    visits: int = 1


@dataclass
class Episode:
    """One local search.

    Attributes
    ----------
    first
        The id from which trials belong to it.
    centre
        The best point at the last step, or under noise the recommendation.
    radius
        Of the trust region, in the learned metric; None before the first step.
    underway, misses
        The steps whose results are awaited, and how many have come since the radius was adapted.
    limit_shapes
        Of the models of each measured constraint, and under −1, of failure.
    """

    first: int
    centre: np.ndarray
    shape: Shape
    radius: float | None = None
    underway: list[int] = field(default_factory=list)
    misses: int = 0
    limit_shapes: dict[int, Shape] = field(default_factory=dict)


@dataclass
class State:
    """
    Attributes
    ----------
    noisy
        Whether noise is large enough to decide how to search.
    plan
        Points that are chosen, but not yet proposed.
    answer
        Under noise, the point on which the end of the budget is spent, to learn its value.
    """

    episode: Episode
    noisy: bool = False
    rough: bool = False  # whether any model has left values unexplained
    proposed: int = 0
    steps: int = 0
    minima: list[Minimum] = field(default_factory=list)
    plan: list[np.ndarray] = field(default_factory=list)
    answer: np.ndarray | None = None
    converged: bool = False

    def turn_noisy(self, scene: Scene) -> None:
        """From now on there is one search, on all the trials, starting from the best of them."""
        if self.noisy:
            return
        self.noisy, episode, best = True, self.episode, scene.best(scene.samples)
        episode.first, self.minima = 0, []
        episode.shape.expect_noise()
        if best is not None:
            episode.centre = scene.samples.points[best]
