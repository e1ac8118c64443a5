"""Under noise: what to recommend, and where to measure so as to tell it from its rivals."""

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.methods.gp_newton.frame import numeric_distances
from thalweg.methods.gp_newton.limits import total_excess
from thalweg.methods.gp_newton.local import fit_limits, fit_noisy
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.state import Episode
from thalweg.methods.gp_newton.step import HOP, better, polish, ranked, scatter
from thalweg.methods.results import first_allowed

RIVALS = 200
WIDEST = 1.0  # spread per √d; without bounds, probes in pure noise would drift ever farther apart
HEIGHT = 8  # in noise levels: higher up, the model's misfit would outweigh the noise
REACH, DECADES = 1.0, 1.3  # of the rivals' distances, in spreads of the samples
WIDE = 0.15  # the share of rivals from farther afield, so that the samples cannot huddle
MISFIT_ALLOWANCE = 1.5  # times the noise among repeats
CAUTION = 1.0  # the recommendation minimises the mean plus this many standard deviations
TRIALS_PER_POINT, MOST_POINTS = 30, 8  # one fit serves more points as each matters less
TRIALS_PER_REPEAT = 300  # repeats merge exactly, so the model's size grows only as a logarithm
LEARNING_STEPS = 2  # the first also settles the weights of new samples


class Probes:
    """The noisy model around an episode's centre, and the point that it recommends."""

    def __init__(self, scene: Scene, episode: Episode, rng: np.random.Generator) -> None:
        self.scene, self.domain, self.rng = scene, scene.domain, rng
        self.model = fit_noisy(
            scene, scene.samples, episode.centre, episode.shape, steps=LEARNING_STEPS
        )
        self.limits = fit_limits(scene, self.model, episode)
        self.point = episode.centre = self._recommendation()

    def _recommendation(self) -> np.ndarray:
        model, limits, domain = self.model, self.limits, self.domain
        near = model.samples
        order = ranked(model, limits, near.points, -CAUTION)
        if not self.scene.constraints_noisy:
            order = order[np.argsort(near.violation[order], kind="stable")]
        row = first_allowed(domain, near, order)
        start = self.scene.task.start if row is None else near.points[row]
        if limits:  # only a point that has been measured is known to work
            return start
        radius = numeric_distances(domain, start, model.centre, model.frame.metric)
        radius += 0.3 * model.frame.spread
        point = polish(model, limits, start, model.centre, float(radius), -CAUTION)
        return better(model, limits, domain.admit(point, self.rng), start, -CAUTION)

    def plan(self, wanted: int) -> tuple[list[np.ndarray], float]:
        """At least `wanted` points to measure, and how much a rival could plausibly gain.

        Each in turn most reduces the variance of f(rival) − f(recommendation), summed over rivals
        by their chance of being better. That is often far from the minimum, as in SPSA.
        """
        model, total = self.model.expecting(self.scene.waiting), len(self.scene.taken)
        rivals, repeats = self._rivals(), 1 + total // TRIALS_PER_REPEAT
        expected, C = model.joint(rivals)
        noise, chosen, gain = model.noise_variance(expected) / repeats + 1e-300, [], None
        # The model counts its own misfit as noise, so what repeats have shown sets a limit.
        most = MISFIT_ALLOWANCE * self.scene.noise / model.unit or np.inf
        low = expected - expected[0] <= HEIGHT * np.minimum(np.sqrt(noise * repeats), most)
        for _ in range(max(min(1 + total // TRIALS_PER_POINT, MOST_POINTS), -(-wanted // repeats))):
            variance = np.maximum(C.diagonal(), 0)
            doubt = np.sqrt(np.maximum(variance + variance[0] - 2 * C[0], 1e-12 * noise[0]))
            gain = gain or model.unit * float((expected[0] - expected + 2 * doubt).max())
            weight = np.exp(-0.5 * np.clip((expected[0] - expected) / doubt, -30, 0) ** 2) / doubt
            best = (low * (weight[1:] @ (C[1:] - C[0]) ** 2) / (variance + noise)).argmax()
            C = C - np.outer(C[best], C[best] / (variance[best] + noise[best]))
            chosen.append(self.domain.admit(rivals[best], self.rng))
        return chosen * repeats, gain or 0.0

    def _rivals(self) -> np.ndarray:
        """The recommendation, and then points around it that the limits allow."""
        model, wide = self.model, int(WIDE * RIVALS)
        spread = min(model.frame.spread, WIDEST * self.domain.dim**0.5)
        near = scatter(model, self.point, REACH * spread, RIVALS - wide, DECADES, self.rng, hop=HOP)
        offsets = self.domain.offsets(model.samples.points, self.point)[:, model.numeric]
        reach = min(max(3 * spread, FIRST_STEP), np.linalg.norm(offsets, axis=1).max())
        rivals = np.vstack([near, scatter(model, self.point, reach, wide, 0.6, self.rng, hop=HOP)])
        excess = total_excess(self.limits, rivals)
        return np.vstack([self.point, rivals[excess <= np.quantile(excess, 0.1)]])
