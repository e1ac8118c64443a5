"""The local model: Matérn 5/2 plus a quadratic, whose hyperparameters are tracked, not refitted."""

import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from thalweg.base.domain import Domain
from thalweg.gp.exact import Conditioned, Design
from thalweg.gp.kernels import Constant, Matern, Quadratic
from thalweg.methods.gp_newton.frame import Frame, improved_metric, numeric_distances
from thalweg.methods.samples import Samples
from thalweg.methods.warps import Warps, squeezed, typical

# Columns: the logs of the lengthscale, the quadratic's variance, even noise, noise that grows with
# the value, and the length of each choice.
EXACT_PRIOR = np.array([1.1, 0.0, -14.0, -10.0, 0.0])
NOISY_PRIOR = np.array([1.1, 0.0, -4.0, -4.0, 0.0])
PRIOR_PRECISION = np.array([1.0, 0.03, 0.02, 0.02, 0.5])
# A shorter lengthscale or a weaker quadratic would fit a rough function's dents, not its trend.
LOWEST = np.array([0.5, -3.0, -25.0, -25.0, -4.0])
HIGHEST = np.array([3.3, 14.0, 8.0, 8.0, 3.0])
# Noise hides what is not quadratic, but it is there: a pure quadratic sends probes to the corners.
NOISY_HIGHEST = np.array([2.0, 0.0, 2.5, 3.0, 3.0])
SHORTEST_STRIDE = np.array([0.02, 0.1, 0.05, 0.05, 0.02])
LONGEST_STRIDE = np.array([0.3, 1.5, 1.5, 1.5, 0.3])
EXACT_METRIC_RATE = 0.1  # longer steps overfit
NOISY_METRIC_RATE = 0.02
EXACT_PULL = 0.5  # toward the box's own metric, while there are under 3 samples per parameter
NOISY_PULL = 2.5  # the same under noise, always
NOISY_CEILING = 100.0  # in typical gaps: values are not warped under noise, but must not drown all
STATED_ERROR_WEIGHT = 4.0  # an error that the objective states counts like this many repeats
JUMPS = ((1, 3.0), (1, 12.0), (1, 7.0), (1, -3.0))  # as (column, log)
JUMP_EVIDENCE = 1.0
MOST_STEPS = 40  # to catch up with samples that came all at once


@dataclass
class Shape:
    """The tracked hyperparameters, and the last fit's view of each sample."""

    metric: np.ndarray
    logs: np.ndarray
    strides: np.ndarray
    signs: np.ndarray
    spread: float = 0.3
    jumps: int = 0
    learned: int = 0  # the most samples that it has been fitted to
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    fitted: np.ndarray = field(default_factory=lambda: np.empty(0))
    outliers: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def initial(cls, domain: Domain, noisy: bool) -> Self:
        columns = _columns(domain)
        logs = (NOISY_PRIOR if noisy else EXACT_PRIOR)[columns]
        metric = np.eye(domain.dim - domain.categorical.sum())
        return cls(metric, logs, LONGEST_STRIDE[columns] / 3, np.zeros(len(logs)))

    def expect_noise(self) -> None:
        self.logs[2:4] = NOISY_PRIOR[2:4]

    def distances(self, domain: Domain, U: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """How far the points U are from the centre, choices included."""
        distances = numeric_distances(domain, U, centre, self.metric)
        if not domain.categorical.any():
            return distances
        changed = (centre != U)[..., domain.categorical]
        return np.sqrt(distances**2 + self.spread**2 * changed @ np.exp(2 * self.logs[4:]))


def _columns(domain: Domain) -> np.ndarray:
    return np.minimum(np.arange(4 + domain.categorical.sum()), 4)


class LocalModel:
    """A fit to the samples around `centre`, after `steps` steps that update `shape` in place.

    It predicts z: the gap to the lowest value in units of a typical gap, warped if `warp`.
    """

    def __init__(
        self,
        domain: Domain,
        shape: Shape,
        samples: Samples,
        centre: np.ndarray,
        *,
        noisy: bool,
        warp: bool = False,
        robust: bool = True,
        steps: int = 1,
    ) -> None:
        self.domain, self.shape, self.samples, self.centre = domain, shape, samples, centre
        self.noisy, self.lowest = noisy, samples.values.min()
        self.numeric = ~domain.categorical
        self.unit = typical(samples.values - self.lowest)
        gaps = (samples.values - self.lowest) / self.unit
        self._warps = Warps(gaps) if warp else None
        self.z = squeezed(gaps, NOISY_CEILING) if noisy else gaps
        self._fitted, self._outliers = self._recall(self.z if noisy else gaps)
        stated = samples.variance * samples.counts / self.unit**2
        self._stated = np.nan_to_num(stated), ~np.isnan(stated)
        # A shape that has seen few of these samples, as after past results, needs to catch up.
        behind = min((len(samples) - shape.learned) // 2, MOST_STEPS)
        shape.learned = max(shape.learned, len(samples))
        for _ in range(max(steps, behind) if behind > 1.6 * domain.dim else steps):
            self._condition()
            if warp and JUMPS:
                self._try_jump()
            if noisy:
                self._reweigh(robust)
            self._learn()
        if noisy:
            shape.ids, shape.outliers = samples.ids, self._outliers
            shape.fitted = self.to_value(self._fitted)

    def to_value(self, z: np.ndarray) -> np.ndarray:
        """Predictions in the objective's units. Only for a model that is not warped."""
        return self.lowest + self.unit * z

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = self.belief.predict(self.frame(U))
        return mean + self.offset, std

    def joint(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        V = self.frame(U)
        return self.belief.mean(V) + self.offset, self.belief.cov(V)

    def bound(self, u: np.ndarray, kappa: float) -> tuple[float, np.ndarray]:
        """mean − kappa·std at one point, and its gradient by the numeric parameters."""
        mean, std, slope, std_slope = self.belief.predict_with_gradients(self.frame(u[None, :]))
        value = mean[0] + self.offset - kappa * std[0]
        return value, self.frame.pull_back(slope[0] - kappa * std_slope[0])

    def noise_variance(self, z: np.ndarray) -> np.ndarray:
        """The variance of one measurement, where the model expects z."""
        even, growing = self._noise_terms
        return self.belief.amplitude * (even + growing * self._growth(z))

    def expecting(self, U: np.ndarray) -> Self:
        """The model once the points U have turned out as it predicts."""
        if not len(U):
            return self
        V, model = self.frame(U), copy.copy(self)
        mean, amplitude = self.belief.mean(V), self.belief.amplitude
        noise = self.noise_variance(mean + self.offset) / amplitude
        design = self.belief.design.extended(V, noise + 1e-13 * self.belief.kernel.diagonal(V))
        model.belief = Conditioned(design, np.append(self.belief.y, mean), amplitude)
        return model

    @property
    def fitted(self) -> np.ndarray:
        """The mean at each sample."""
        return self.z - self._nugget * self.belief.weights[: len(self.z)]

    @property
    def roughness(self) -> float:
        """The share of the values' spread that the model puts down to noise."""
        noise = np.median(self._noise) * self.belief.amplitude
        return float(np.sqrt(noise / (self.z.var() + 1e-300)))

    def _recall(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted, outliers, shape = z.copy(), np.ones(len(z)), self.shape
        if self.noisy:
            _, now, then = np.intersect1d(self.samples.ids, shape.ids, return_indices=True)
            fitted[now] = (shape.fitted[then] - self.lowest) / self.unit
            outliers[now] = shape.outliers[then]
        return fitted, outliers

    def _growth(self, z: np.ndarray) -> np.ndarray:
        return np.clip((z - self._floor) / self._typical_level, 0, 1e4) ** 2

    def _condition(self) -> None:
        shape, samples = self.shape, self.samples
        length, quadratic, even, growing, *choices = np.exp(shape.logs)
        distances = numeric_distances(self.domain, samples.points, self.centre, shape.metric)
        shape.spread = typical(distances)
        self.frame = Frame(self.domain, self.centre, shape.metric, shape.spread, np.array(choices))
        self._floor = self._fitted.min()
        self._typical_level = typical(self._fitted - self._floor)
        stated, known = self._stated
        self._even, self._noise_terms = even, (even, growing)
        if stated.any():
            self._even = even * np.where(known, 0.1 + 0.9 * stated / stated[known].mean(), 1)
        self._noise = self._even + growing * self._growth(self._fitted)
        V, kernel = self.frame(samples.points), Matern(length) + Quadratic(quadratic)
        if self.noisy:
            kernel += Constant(1 + even)
        self._nugget = self._noise * self._outliers / (samples.counts if self.noisy else 1)
        design = Design(kernel, V, self._nugget + 1e-13 * kernel.diagonal(V))
        if self._warps is not None:
            Z = self._warps.values - self._warps.values.max(1, keepdims=True)
            white = design.factor.whiten(Z.T)
            evidences = self._warps.evidences((white * white).sum(0))
            self.z = self._warps.values[evidences.argmax()]
            self._evidence = evidences.max() - design.factor.log_det / 2
        self.offset = self.z.max()  # away from the samples, expect the worst
        self.belief = Conditioned(design, self.z - self.offset, amplitude=None)

    def _try_jump(self) -> None:
        """Test one far setting of a hyperparameter, which small steps would never reach.

        A warp, say, can make a quadratic look like something else, which then keeps that warp.
        """
        shape, before = self.shape, vars(self).copy()
        shape.jumps += 1
        column, value = JUMPS[shape.jumps % len(JUMPS)]
        if abs((usual := shape.logs[column]) - value) < 2:
            return
        shape.logs[column] = value
        self._condition()
        if self._evidence < before["_evidence"] + JUMP_EVIDENCE:
            shape.logs[column] = usual
            vars(self).update(before)

    def _reweigh(self, robust: bool) -> None:
        """Follow the fitted level of each sample, and weigh outliers down as Student's t would."""
        belief = self.belief
        self._fitted = self.fitted
        if robust:
            surprise = belief.weights**2 / belief.precisions() / belief.amplitude
            self._outliers = np.maximum(1, (4 + surprise * self._outliers) / 6) ** 0.8
        else:
            self._outliers = np.ones(len(self.z))

    def _learn(self) -> None:
        shape, belief, columns = self.shape, self.belief, _columns(self.domain)
        W, gram, V = belief.sensitivity, belief.design.gram, belief.points
        length, _, quadratic = gram.parameter_gradient(W)[:3]
        by_inputs = 2 * gram.input_gradient(W)
        by_noise = W.diagonal() * self._nugget + self._repeat_gradient()
        even = by_noise @ (self._even / self._noise)
        gradient = [length, quadratic, even, by_noise.sum() - even]
        if len(shape.logs) > 4:
            gradient.extend(self.frame.choice_gradient(V, by_inputs))
        prior = (NOISY_PRIOR if self.noisy else EXACT_PRIOR)[columns]
        signs = np.sign(gradient - PRIOR_PRECISION[columns] * (shape.logs - prior))
        strides = shape.strides * np.where(signs * shape.signs > 0, 1.3, 0.6)
        strides = np.minimum(np.maximum(strides, SHORTEST_STRIDE[columns]), LONGEST_STRIDE[columns])
        logs = np.minimum(
            np.maximum(shape.logs + signs * strides, LOWEST[columns]),
            (NOISY_HIGHEST if self.noisy else HIGHEST)[columns],
        )
        shape.logs, shape.strides, shape.signs = logs, strides, signs
        size = len(shape.metric)
        G = V[:, :size].T @ by_inputs[:, :size]
        rate = NOISY_METRIC_RATE if self.noisy else EXACT_METRIC_RATE
        pull = NOISY_PULL if self.noisy else EXACT_PULL * (len(V) < 3 * size)
        shape.metric = improved_metric(shape.metric, G + G.T, rate, pull)

    def _repeat_gradient(self) -> np.ndarray | float:
        """What repeats and stated errors say of each sample's noise: a gradient by its log."""
        if not self.noisy:
            return 0.0
        samples, (stated, known) = self.samples, self._stated
        freedom = samples.counts - 1 + STATED_ERROR_WEIGHT * known
        squares = samples.scatter / self.unit**2 + STATED_ERROR_WEIGHT * stated
        ratio = squares / (self.belief.amplitude * self._noise * self._outliers)
        return (np.minimum(ratio, 10 * freedom) - freedom) / 2
