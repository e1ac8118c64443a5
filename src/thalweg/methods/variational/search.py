"""The search of variational optimisation."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from thalweg.base.arrays import Array, copied, like, to_numpy
from thalweg.maths.perturbation import mirrored, tail_average
from thalweg.maths.score import rank_weights, score_gradient
from thalweg.methods.protocol import Task
from thalweg.methods.round_state import Round, RoundState
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.variational.categorical import CategoricalFamily
from thalweg.methods.variational.details import VariationalDetails, describe
from thalweg.methods.variational.gaussian import GaussianFamily
from thalweg.methods.variational.layout import Partition
from thalweg.methods.variational.settings import VariationalSettings
from thalweg.surrogate.noise import LARGEST
from thalweg.surrogate.replicates import Moments

AVERAGE_POWER = 4.0  # under noise the answer is a mean, mostly of the last quarter of the steps
# Interquartile ranges for a sample one σ past a bound, where clipping leaves no slope.
PENALTY = 0.3
PLATEAU_GROWTH = 1.3  # of σ, when all samples tie
COLLAPSED = 1e-12  # a smaller σ is lost in the rounding of x
FINAL_SHARE = 0.03  # the most of the budget that goes to estimating U
MOST_DOUBLINGS, MOST_NUMBERS = 6, 2**24  # limits on the samples of a step
NOISY_SAMPLES = 1.4  # times as many, since noisy ranks say less


@dataclass(kw_only=True)
class State(RoundState):
    """`age`, `lowest` and `idle`, the steps since that fell, count from the last restart.

    Attributes
    ----------
    bound, settled
        The values of the last samples, and whether they came from the distribution as it is now.
    kept
        The best of the searches before a restart.
    """

    gaussian: GaussianFamily | None
    categorical: CategoricalFamily | None
    average: Array
    age: int = 0
    lowest: float = math.inf
    idle: int = 0
    restarts: int = 0
    bound: Moments = field(default_factory=Moments)
    settled: bool = False
    kept: VariationalDetails | None = None


class VariationalSearch(RoundSearch):
    state: State

    def __init__(self, task: Task, settings: VariationalSettings) -> None:
        super().__init__(task)
        self.settings, self.layout = settings, Partition(task, settings.family)
        self.adaptive = settings.learning_rate is None
        self.mirrored = self.adaptive if settings.mirrored is None else settings.mirrored
        self.unit = 2 if self.mirrored else 1
        if self.mirrored and (settings.samples or 0) % 2:
            raise ValueError(
                "mirrored samples come in pairs: give an even number, or mirrored=False"
            )
        self.supervised = self.adaptive or task.tolerance is not None
        start = self.layout.box.start
        gaussian, categorical = self.layout.distributions(start)
        self.state = State(gaussian=gaussian, categorical=categorical, average=start)

    @property
    def _samples(self) -> int:
        usual = (4 + 3 * math.log(self.dim)) * 2 ** min(self.state.restarts, MOST_DOUBLINGS)
        usual *= NOISY_SAMPLES if self.state.replicates.noisy else 1
        return self.settings.samples or 2 * max(round(min(usual, MOST_NUMBERS / self.dim) / 2), 2)

    @property
    def _fills_batches(self) -> bool:
        return self.settings.samples is None

    @property
    def _settling(self) -> bool:
        """Whether what is left of the budget goes to estimating U."""
        final = self.settings.final_samples or min(self._samples, FINAL_SHARE * self.task.budget)
        step = self._samples if self.settings.samples else self._samples / 2
        return 0 < self.room < final + step

    def _size(self) -> int:
        return min(self.room, max(self.most, self._samples)) if self._settling else self._samples

    def takes_forecast(self, trial: int) -> bool:
        """A sample counts by how it compares with its round. Checks are measurements."""
        position = self._position(self.state.slots.get(trial, -1))
        return position is not None and self.state.rounds[position].kind == "samples"

    def _draw(self, size: int) -> Round:
        state, rng, count = self.state, self.task.rng, size // self.unit
        data: dict[str, Array] = {"restarts": state.restarts, "steps": state.steps}
        ordered = None
        if (gaussian := state.gaussian) is not None:
            z = gaussian.draw(rng, count, orthogonal=self.adaptive)
            data["z"] = mirrored(0.0, z) if self.mirrored else z
            ordered = gaussian.mean + gaussian.offsets(data["z"])
        if (categorical := state.categorical) is not None:
            quantiles = rng.random((count, len(categorical.probabilities)))
            quantiles = mirrored(0.5, quantiles - 0.5) if self.mirrored else quantiles
            data["options"] = categorical.choose(quantiles)
        points = self.layout.points(ordered, data.get("options"))
        return Round("bound" if self._settling else "samples", points, data)

    def _learn(self, round_: Round) -> None:
        state, values = self.state, np.array(round_.values)
        if round_.data["restarts"] != state.restarts:
            return
        means = values.reshape(-1, self.unit).mean(1)
        earlier = state.bound if state.settled and round_.kind == "bound" else Moments()
        state.bound = earlier.merged(means[np.isfinite(means)].tolist())
        state.settled = round_.kind == "bound"
        if state.settled:
            return
        if not len(known := np.sort(values[np.isfinite(values)])):
            return self._back_off()
        values[np.isnan(values)] = known[len(known) // 2]
        if (
            self.adaptive
            and self.settings.baseline == "rank"
            and self.settings.gradient == "natural"
        ):
            self._adapt(round_, values + self._penalties(round_.points, known))
        else:
            self._descend(
                round_, np.minimum(values, 2 * known[-1] - known[0]).clip(-LARGEST, LARGEST)
            )
        state.steps, state.age = state.steps + 1, state.age + 1
        self._after_step(float(known[0]), len(values))

    def _penalties(self, points: Array, known: np.ndarray) -> np.ndarray | float:
        layout, gaussian, quarter = self.layout, self.state.gaussian, len(known) // 4
        if gaussian is None or not layout.box.bounded:
            return 0.0
        excess = to_numpy(((layout.outside(points[:, layout.ordered]) / gaussian.std) ** 2).sum(1))
        spread = min(known[-1 - quarter] / 2 - known[quarter] / 2, LARGEST) * 2
        return PENALTY * spread * excess.astype(float) / math.sqrt(layout.size)

    def _adapt(self, round_: Round, values: np.ndarray) -> None:
        state, data = self.state, round_.data
        if values.min() == values.max():
            if state.gaussian is not None:
                state.gaussian.factor = state.gaussian.factor * PLATEAU_GROWTH
            return
        weights = rank_weights(values)
        weights /= weights.clip(min=0).sum()
        shift = weights.clip(min=0)
        if state.gaussian is not None:
            net = shift[0::2] - shift[1::2] if self.mirrored else shift
            # Steps from rounds that were under way together would overshoot if they added up.
            pace = 1 / (1 + state.steps - data["steps"])
            state.gaussian.adapt(data["z"], weights, net @ net + 1e-12, pace)
        if state.categorical is not None:
            state.categorical.adapt(data["options"], weights)

    def _descend(self, round_: Round, values: np.ndarray) -> None:
        """ψ ← ψ − rate·∇U. Without a learning rate, values and means are put in natural units."""
        settings, gaussian, categorical = self.settings, self.state.gaussian, self.state.categorical
        baseline, rate, unit = settings.baseline, settings.learning_rate, self.layout.unit
        if baseline == "rank":
            baseline, values = "none", -len(values) * rank_weights(values)
        elif baseline != "none":
            values = values - values.mean()  # before they are cut to a tensor's precision
        if rate is None:
            values = values / (math.sqrt(values @ values / len(values)) or 1.0)
            rate = len(values) / (len(values) + self.dim) / 2
            unit = 1 / float(gaussian.std.min()) if gaussian else 1.0

        def estimate(scores: Array) -> Array:
            return -rate * score_gradient(like(values, scores), scores, baseline, self.unit)

        if gaussian is not None:
            gaussian.descend(round_.data["z"], estimate, settings.gradient == "natural", unit)
            gaussian.mean = gaussian.mean.clip(-(LARGEST**0.2), LARGEST**0.2)
            gaussian.mean = gaussian.mean - self.layout.outside(gaussian.mean)
        if categorical is not None:
            categorical.descend(round_.data["options"], estimate, settings.gradient == "natural")

    def _after_step(self, lowest: float, samples: int) -> None:
        state, layout, gaussian = self.state, self.layout, self.state.gaussian
        mode = layout.mode(gaussian, state.categorical)
        state.average = tail_average(state.average, mode, state.age, AVERAGE_POWER)
        state.idle = 0 if lowest < state.lowest - 1e-13 * abs(lowest) else state.idle + 1
        state.lowest = min(state.lowest, lowest)
        if gaussian is not None:
            limits = (layout.narrowest(mode), layout.widest) if self.adaptive else (1e-18, 1e18)
            gaussian.limit(*limits)
        if self.adaptive and not state.replicates.noisy and self.task.tolerance is None:
            collapsed = gaussian is not None and float(gaussian.std.max()) < COLLAPSED
            if collapsed or state.idle > 15 + 30 * self.dim / samples:
                self._restart()

    def _restart(self) -> None:
        state, domain = self.state, self.task.domain
        state.kept = self._details()
        start = self.layout.box.moved(domain.from_cube(self.task.rng.uniform(0.1, 0.9, self.dim)))
        state.gaussian, state.categorical = self.layout.distributions(start)
        state.restarts, state.age, state.idle, state.lowest = state.restarts + 1, 0, 0, math.inf

    def _back_off(self) -> None:
        """Every sample failed."""
        if (gaussian := self.state.gaussian) is not None:
            mode = self.layout.mode(gaussian, self.state.categorical)
            gaussian.mean = self.halfway_to_safety(mode)[self.layout.ordered]
            gaussian.factor = gaussian.factor / PLATEAU_GROWTH

    def _recommend(self) -> Array:
        state, ordered = self.state, self.layout.ordered
        point = self.layout.mode(state.gaussian, state.categorical)
        if self.adaptive and state.replicates.noisy:
            point = copied(point)
            point[ordered] = state.average[ordered]
        return point

    def _details(self) -> VariationalDetails:
        state = self.state
        if state.kept is not None and not state.bound.mean < state.kept.U:
            return replace(state.kept, restarts=state.restarts)
        return describe(self.layout, state.gaussian, state.categorical, state.bound, state.restarts)
