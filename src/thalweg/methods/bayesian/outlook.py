"""What the results so far say: the models, and the points that lead."""

from dataclasses import replace

import numpy as np

from thalweg.base.domain import Domain
from thalweg.methods.bayesian.worth import Limit, log_chance
from thalweg.methods.features import Features
from thalweg.methods.model import Model, Tuning
from thalweg.methods.samples import Samples, merge
from thalweg.methods.surrogate import Results, first_allowed
from thalweg.methods.warps import typical

WINDOW = 200  # distinct points in a model, which keeps the cost of a step level
RECENT = 30  # of them are the latest, so that the search does not go where it has just been
LEADERS = 6  # points that candidates are drawn about
FIRST_ITERATIONS = 20  # of a fit that has no earlier one to start from
PESSIMISM = 1.5  # the samples are the better places; without it, the search roams the corners
STRAIGHT = 30.0  # typical sizes of a constraint, past which it is squeezed lest it drown the rest
SURELY = 0.9  # the chance of being feasible that a recommendation should have
FAILURE_NOISE = 0.1  # a first guess, for failures that strike at random
FAILING = 0.35  # the predicted share of failures from which a place is shunned


class Outlook:
    """Models of the objective, of each measured constraint, and of where evaluations fail.

    Attributes
    ----------
    box
        (2, d): the bounds, and on an open side, as far as it is sensible to look next.
    order
        The rows of the model's samples: feasible ones first, and the lowest `level` first.
    level
        The z of each sample: as measured or, under noise, as expected.
    """

    def __init__(self, results: Results, tunings: dict[str, Tuning], iterations: int) -> None:
        self.results, self.tunings, self.iterations = results, tunings, iterations
        self.domain, samples = results.domain, results.samples
        leader = results.leader()
        centre = samples.points[results.ranking()[0] if leader is None else leader]
        self.box = _box_about(self.domain, centre)
        self.features = Features(self.domain, self.box)
        near = self._window(samples, centre)
        self.model = self._fit("objective", near, results.noise, PESSIMISM)
        self.limits = [self._limit(j, near) for j in range(near.constraints.shape[1])]
        self.level = self.model.predict(near.points)[0] if results.noise else self.model.z
        self.order = np.lexsort((self.level, near.violation))
        if results.bad.any():
            self.limits += self._failure(centre)

    @property
    def leaders(self) -> np.ndarray:
        return self.model.samples.points[self.order[:LEADERS]]

    def incumbent(self) -> int | None:
        """The best of the model's samples that is within the bounds and known constraints."""
        return first_allowed(self.domain, self.model.samples, self.order)

    def surest(self) -> int | None:
        """Under noise: the allowed sample with the lowest mean plus standard deviation."""
        near = self.model.samples
        measured = self.limits[: near.constraints.shape[1]]
        # A noisy constraint can be met by luck.
        risky = log_chance(measured, near.points) < np.log(SURELY)
        mean, std = self.model.predict(near.points)
        order = np.lexsort((mean + std, risky, near.violation))
        return first_allowed(self.domain, near, order)

    def _fit(self, name: str, samples: Samples, noise: float, pessimism: float) -> Model:
        tuning = self.tunings.setdefault(name, Tuning())
        iterations = FIRST_ITERATIONS if tuning.logs is None else self.iterations
        model = Model(self.features, samples, tuning, noise, pessimism=pessimism)
        return model.learn(iterations, warp=name == "objective")

    def _window(self, samples: Samples, centre: np.ndarray) -> Samples:
        """The latest points, those nearest the centre, and a lasting draw from the rest."""
        if len(samples) <= WINDOW:
            return samples
        offsets = self.features(samples.points) - self.features(centre[None])
        squares = (offsets**2).sum(1) / samples.counts**2
        priority = (samples.ids * 0.6180339887) % 1 / samples.counts
        priority[np.argpartition(squares, WINDOW // 2)[: WINDOW // 2]] = -1
        priority[-RECENT:] = -1
        return samples[np.sort(np.argpartition(priority, WINDOW)[:WINDOW])]

    def _limit(self, j: int, near: Samples) -> Limit:
        values = near.constraints[:, j]
        values = np.arcsinh(values / (STRAIGHT * typical(abs(values))))
        unknown = np.full(len(near), np.nan)
        column = replace(near, values=values, scatter=0 * near.scatter, variance=unknown)
        model = self._fit(f"constraint {j}", column, 0.0, PESSIMISM)
        nearest = abs(values).argmin()
        return Limit(model, model.z[nearest] - values[nearest] * model.slopes[nearest])

    def _failure(self, centre: np.ndarray) -> list[Limit]:
        """Regression on 1 for a failure and 0 for a success."""
        seen = self.results.seen
        labels = replace(seen, values=1.0 * self.results.bad, errors=np.nan * seen.errors)
        labelled = self._window(merge(labels, ~seen.pending), centre)
        if np.ptp(labelled.values) == 0:
            return []
        model = self._fit("failure", labelled, FAILURE_NOISE, 0.0)
        threshold = model.z.min() + (FAILING - labelled.values.min()) * model.slopes[0]
        return [Limit(model, threshold, model.unexplained)]


def _box_about(domain: Domain, centre: np.ndarray) -> np.ndarray:
    """The domain's box, which on open sides doubles whenever `centre` passes half way."""
    reach = 2 ** np.ceil(np.log2(np.maximum(2 * abs(centre), 1)))
    grown = np.clip([-reach, reach], domain.lower, domain.upper)
    return np.where(np.isinf(domain.upper - domain.lower) & (domain.period == 0), grown, domain.box)
