"""An acquisition function of the global surrogate, maximised over the whole domain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import scatter
from thalweg.acquisition.constrained import ConstrainedAcquisition
from thalweg.acquisition.functions import Acquisition
from thalweg.acquisition.improvement import Improvement
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.recommendation import cautious_minimum, surest_sample
from thalweg.methods.spreading import among
from thalweg.space.domain import Domain
from thalweg.surrogate.constraints import log_chance
from thalweg.surrogate.hyperparameters import LENGTH
from thalweg.surrogate.models import OBJECTIVE, Models
from thalweg.surrogate.windows import GLOBAL_WINDOW, MOST_FANTASISED

FIRST_STEPS, STEPS = 12, 1  # of the first fit, and of each later one
FAR, NEAR = 128, 192  # candidates over the whole box, and about the best points
LEADERS = 6  # points that candidates are drawn about
DECADES = 3.5  # of distance from a best point, below a lengthscale, that near candidates span
ITERATIONS = 10  # of an ascent: more give a higher score, but no better runs
MARGIN = 1.0  # the usual standard deviations by which an ascent keeps clear of a constraint
FAR_SHARE = 0.3  # of the steps, that also ascend from the best far candidate
REACH = 4.0  # of an ascent, in distances from the best point: the score has finer features near it
TRIES = 20  # of the best candidates that may turn out to be taken, before any free point will do
ALIKE = 0.04  # lengthscales for each parameter, within which noise hides any difference
NEGLIGIBLE = 0.005  # noise levels: a gain that it would take 40,000 measurements to see
QUIET_STEPS = 5  # in a row that promise less than the tolerance, before the search stops


@dataclass(frozen=True)
class Exploring:
    """The global models.

    Attributes
    ----------
    levels, order
        The z of each of their samples, as measured or under noise as expected; and the rows from
        best to worst.
    """

    models: Models
    acquisition: Acquisition
    levels: np.ndarray
    order: np.ndarray

    @classmethod
    def fitted(cls, acquisition: Acquisition, now: Situation) -> Self:
        own, episode = now.own, now.state.episode
        best = ranking(own.values, own.violation)[0] if now.best is None else now.best
        episode.centre = own.points[best]
        models = now.fit(episode.centre, STEPS if OBJECTIVE in episode.learned else FIRST_STEPS)
        model, near = models.objective, models.objective.samples
        levels = model.fitted if now.state.noisy or now.data.campaign else model.z
        noisy = [constraint for constraint in models.measured if constraint.model.prior.noisy]
        lucky = np.maximum(np.log(0.5) - log_chance(noisy, near.points), 0)
        return cls(models, acquisition, levels, ranking(levels, near.violation, lucky))

    def recommendation(self, now: Situation) -> np.ndarray:
        if (row := surest_sample(now, self.models)) is None:
            return cautious_minimum(now, self.models)
        return self.models.objective.samples.points[row]

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray:
        task, data, noisy = now.task, now.data, now.state.noisy
        acquisition = self.constrained(now)
        points = self._ranked(acquisition, task.rng)
        self.note_promise(now, acquisition, points[:1])
        for point in points[:TRIES] if task.domain.region else points:
            point = task.domain.admit(point, task.rng)
            if noisy and len(now.own) >= GLOBAL_WINDOW // 2:
                point = self._stand_in(point)
            if not among(point, data.waiting if noisy else data.taken):
                break
        return point

    def constrained(self, now: Situation) -> ConstrainedAcquisition:
        """Pending points are taken to turn out as expected, and failed ones as no gain."""
        data, model, constraints = now.data, self.models.objective, self.models.constraints
        row = data.first_allowed(model.samples, self.order)
        feasible = row is not None and not model.samples.violation[row]
        row = self.order[0] if row is None else row
        best = self.levels[row] if feasible else None if constraints else self.levels.max()
        unit, noise = 1 / model.slopes()[row], self._noise * now.state.noisy
        model = model.fantasised(data.failed[-MOST_FANTASISED:], at_least=self.levels[row])
        if data.adjusted:
            model = model.fantasised(data.limited[-MOST_FANTASISED:])
        if len(waiting := data.waiting[-MOST_FANTASISED:]):
            model = model.fantasised(waiting)
            constraints = [c.fantasised(waiting) for c in constraints]
            if (likely := log_chance(constraints, waiting) > np.log(0.5)).any():
                best = model.mean(waiting[likely]).min(initial=np.inf if best is None else best)
        criterion = Improvement(self.acquisition, best, unit, now.state.steps, noise)
        return ConstrainedAcquisition(model, criterion, constraints, criterion.logarithmic)

    def _ranked(self, acquisition: ConstrainedAcquisition, rng: np.random.Generator) -> np.ndarray:
        """Many points, the best first: random ones, and ascents from the best far and near one."""
        model, domain = acquisition.model, acquisition.model.domain
        leaders = domain.snap(model.samples.points[self.order[:LEADERS]])
        box = box_about(domain, leaders[0])
        width = np.linalg.norm(model.inputs.metric @ (box[1] - box[0])[~domain.categorical])
        reach = min(self._lengthscale, width / 2)
        # Steps of every size, half of them from the very best.
        around = leaders[np.minimum(rng.geometric(0.5, NEAR), len(leaders)) - 1]
        near = scatter(model, around, reach, NEAR, DECADES, rng, hop=0.5)
        far = domain.approach(domain.from_cube(rng.random((FAR, domain.dim)), box), leaders[0])
        U = np.vstack([near, domain.snap(far)])
        order, ends = acquisition.order(U), []
        starts = [order[0], order[order >= NEAR][0]][: 1 + (rng.random() < FAR_SHARE)]
        # The best point may lie on either side of where a model puts a constraint's edge.
        margin = MARGIN + rng.standard_normal()
        edges = [
            c if c.model.prior.noisy else replace(c, margin=margin) for c in acquisition.constraints
        ]
        climber = replace(acquisition, constraints=edges) if acquisition.weighed else acquisition
        for start in U[np.unique(starts)]:
            radius = REACH * float(model.learned.lengths(domain, start, leaders[0]))
            radius = min(radius or reach / 10, reach)
            ends.append(domain.admit(maximise(climber, start, start, radius, ITERATIONS), rng))
        if domain.discrete.any():
            count = 4 * int(domain.discrete.sum())
            ends.append(scatter(model, acquisition.ranked(*ends)[0], 0, count, 0, rng, hop=1.0))
        top = np.vstack([*ends, U[order[:TRIES]]])
        top = top if domain.region is None else top[domain.region.holding(top)]
        return np.vstack([acquisition.ranked(top, ends[0]), U[order]])

    @property
    def _lengthscale(self) -> float:
        """In the model's metric."""
        model = self.models.objective
        return float(np.exp(model.learned.ascent.logs[LENGTH])) * model.inputs.spread

    @property
    def _noise(self) -> float:
        """The standard deviation of one more z near the best point."""
        return float(np.sqrt(self.models.objective.noise_variance(self.levels[self.order[:1]])[0]))

    def _stand_in(self, point: np.ndarray) -> np.ndarray:
        """A sample that is as good as `point` to measure, or else `point`.

        Repeats share a row of the model, so that a long noisy run forgets few of its results.
        """
        model, near = self.models.objective, self.models.objective.samples
        distances = model.learned.distances(model.domain, near.points, point, near.context)
        nearest, alike = near.points[distances.argmin()], ALIKE * model.domain.dim**0.5
        if distances.min() > alike * min(self._lengthscale, 1) or not model.domain.allows(nearest):
            return point
        gain = self.levels[self.order[0]] - model.mean(point[None])[0]
        return point if gain > NEGLIGIBLE * self._noise else nearest

    def note_promise(
        self, now: Situation, acquisition: ConstrainedAcquisition, point: np.ndarray
    ) -> None:
        state, tolerance, criterion = now.state, now.task.tolerance, acquisition.criterion
        assert isinstance(criterion, Improvement)
        if tolerance is not None and criterion.best is not None and not len(now.data.waiting):
            (mean,), (std,) = acquisition.model.predict(point)
            promise = (criterion.best - mean + 2 * std) * criterion.unit
            state.quiet = state.quiet + 1 if promise < tolerance else 0
            state.converged = state.quiet >= QUIET_STEPS


def box_about(domain: Domain, centre: np.ndarray) -> np.ndarray:
    """The domain's box, which on open sides doubles whenever `centre` passes half way."""
    reach = 2 ** np.ceil(np.log2(np.maximum(2 * abs(centre), 1)))
    grown = np.clip([-reach, reach], domain.lower, domain.upper)
    return np.where(np.isinf(domain.upper - domain.lower) & (domain.period == 0), grown, domain.box)
