"""The points that open a local search, before there is a model."""

import numpy as np

from thalweg.methods.design import among
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.state import State

AXIS_STEP = 0.15  # one parameter at a time shows each one's scale
CLOUD = 0.2  # under noise all parameters move at once, by about this much


def opening_point(scene: Scene, state: State, best: np.ndarray | None) -> np.ndarray:
    """The start, the middle of the box, then steps from the `best` point. A restart is anywhere."""
    domain, rng = scene.domain, scene.task.rng
    anywhere = domain.from_cube(rng.random(domain.dim))
    if state.episode.first:
        return domain.admit(anywhere, rng)
    if not among(scene.task.start, scene.taken):
        return scene.task.start
    point = domain.middle
    if state.proposed > 1 or among(domain.snap(point), scene.taken):
        point = point if best is None else best
        move, size = rng.standard_normal(domain.dim), CLOUD
        if not state.noisy:
            side = np.where(domain.upper - point < AXIS_STEP, -1, np.sign(move))
            side = np.where(point - domain.lower < AXIS_STEP, 1, side)
            move, size = side * (np.arange(domain.dim) == state.proposed % domain.dim), AXIS_STEP
        point = point + move * np.maximum(size, domain.spacing(point))
    return domain.admit(np.where(domain.categorical, anywhere, point), rng)
