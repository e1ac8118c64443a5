"""What the results so far say: the models, and the points that lead."""

from dataclasses import replace

import numpy as np

from thalweg.methods.bayesian.worth import Limit, log_chance
from thalweg.methods.features import Features
from thalweg.methods.model import Model, Tuning
from thalweg.methods.results import Results, first_allowed, scatter_of
from thalweg.methods.samples import Samples, merge
from thalweg.methods.warps import typical
from thalweg.space.domain import Domain

WINDOW = 200  # distinct points in a model, which keeps the cost of a step level
RECENT = 30  # of them are the latest, so that the search does not go where it has just been
GOLDEN = (5**0.5 - 1) / 2  # whose multiples spread evenly between whole numbers
ALIKE = 0.04  # lengthscales for each parameter, within which noise hides any difference
LEADERS = 6  # points that candidates are drawn about
FIRST_ITERATIONS = 20  # of a fit that has no earlier one to start from
PESSIMISM = 1.5  # the samples are the better places; without it, the search roams the corners
STRAIGHT = 30.0  # typical sizes of a constraint, past which it is squeezed lest it drown the rest
SAFETY = 0.4  # noise levels by which a noisy constraint is kept clear of: about twice the doubt
NEGLIGIBLE = 0.005  # noise levels: a gain that it would take 40,000 measurements to see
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
        rows = self._window(samples, centre)
        near = samples[rows]
        self.model = self._fit("objective", near, results.noise, PESSIMISM)
        self.measured = [self._limit(j, c[rows]) for j, c in enumerate(results.constraints)]
        self.limits = self.measured + (self._failure(centre) if results.bad.any() else [])
        self.level = self.model.denoised() if results.noise else self.model.z
        self.order = np.lexsort((self.level, self._lucky(), near.violation))

    @property
    def leaders(self) -> np.ndarray:
        return self.model.samples.points[self.order[:LEADERS]]

    def incumbent(self) -> int | None:
        """The best of the model's samples that is within the bounds and known constraints."""
        return first_allowed(self.domain, self.model.samples, self.order)

    def surest(self) -> int | None:
        """Under noise: the allowed sample with the lowest mean plus standard deviation."""
        near = self.model.samples
        cautious = self.level + self.model.denoised_std() * (self.results.noise > 0)
        order = np.lexsort((cautious, self._lucky(), near.violation))
        return first_allowed(self.domain, near, order)

    def stand_in(self, point: np.ndarray) -> np.ndarray:
        """A sample that is as good as `point` to measure, or else `point`.

        Repeats share a row of the model, so that a long noisy run forgets few of its results.
        """
        model, lengths = self.model, np.exp(self.model.logs[self.features.parameter])
        offsets = (model.targets.X - self.features(point[None])) / np.minimum(lengths, 1)
        squares = (offsets**2).sum(1) / self.domain.dim
        nearest = model.samples.points[squares.argmin()]
        if squares.min() > ALIKE**2 or not self.domain.allows(nearest):
            return point
        gain = self.level[self.order[0]] - model.predict(point[None])[0][0]
        return point if gain > NEGLIGIBLE * model.noise else nearest

    def _lucky(self) -> np.ndarray:
        """How unlikely each sample is to meet the noisy constraints; 0 if more likely than not."""
        noisy = [limit for limit in self.measured if limit.model.samples.scatter.any()]
        return np.maximum(np.log(0.5) - log_chance(noisy, self.model.samples.points), 0)

    def _fit(self, name: str, samples: Samples, noise: float, pessimism: float) -> Model:
        tuning = self.tunings.setdefault(name, Tuning())
        iterations = FIRST_ITERATIONS if tuning.logs is None else self.iterations
        model = Model(self.features, samples, tuning, noise, pessimism=pessimism)
        return model.learn(iterations, warp=name == "objective")

    def _window(self, samples: Samples, centre: np.ndarray) -> np.ndarray:
        """Rows: the latest, those nearest the centre, and a lasting draw from the rest."""
        if len(samples) <= WINDOW:
            return np.arange(len(samples))
        offsets = self.features(samples.points) - self.features(centre[None])
        squares = (offsets**2).sum(1) / samples.counts**2
        priority = (samples.ids * GOLDEN) % 1 / samples.counts
        priority[np.argpartition(squares, WINDOW // 2)[: WINDOW // 2]] = -1
        priority[-RECENT:] = -1
        return np.sort(np.argpartition(priority, WINDOW)[:WINDOW])

    def _limit(self, j: int, near: Samples) -> Limit:
        size = STRAIGHT * typical(abs(near.values))
        values, slopes = np.arcsinh(near.values / size), 1 / np.hypot(size, near.values)
        near = replace(near, values=values, scatter=near.scatter * slopes**2)
        model = self._fit(f"constraint {j}", near, scatter_of(near), PESSIMISM)
        nearest = abs(values).argmin()
        zero = model.z[nearest] - values[nearest] * model.slopes[nearest]
        return Limit(model, zero - SAFETY * model.unexplained * near.scatter.any())

    def _failure(self, centre: np.ndarray) -> list[Limit]:
        """Regression on 1 for a failure and 0 for a success."""
        seen = self.results.seen
        labels = replace(seen, values=1.0 * self.results.bad, errors=np.nan * seen.errors)
        labelled = merge(labels, ~seen.pending)
        labelled = labelled[self._window(labelled, centre)]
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
