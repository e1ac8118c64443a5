"""The local model: Matérn 5/2 plus a quadratic, in a learned metric."""

import copy
import statistics
from typing import Self

import numpy as np

from thalweg.gp.exact import ExactPosterior, Factorisation
from thalweg.gp.kernels import Constant, Matern, Quadratic
from thalweg.methods.gp_newton.frame import Frame, numeric_distances
from thalweg.methods.gp_newton.shape import Shape
from thalweg.methods.samples import Samples
from thalweg.methods.warps import Warps, squeezed, typical
from thalweg.space.domain import Domain

NOISY_CEILING = 100.0  # in typical gaps: values are not warped under noise, but must not drown all
STATED_ERROR_WEIGHT = 4.0  # an error that the objective states counts like this many repeats
JUMPS = (3.0, 12.0, 7.0, -3.0)  # logs of the quadratic's variance, tried in turn
JUMP_EVIDENCE = 1.0  # nats by which one must be better
JITTER = 1e-13  # of the prior variance
MOST_STEPS = 40  # to catch up with samples that came all at once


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
            if warp:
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
        factorisation = self.belief.factorisation.extended(
            V, noise + JITTER * self.belief.kernel.diagonal(V)
        )
        model.belief = ExactPosterior(factorisation, np.append(self.belief.y, mean), amplitude)
        return model

    @property
    def fitted(self) -> np.ndarray:
        """The mean at each sample."""
        return self.z - self._nugget * self.belief.weights[: len(self.z)]

    def _roughness(self) -> float:
        """The share of the values' spread that the model puts down to noise."""
        noise = statistics.median(self._noise.tolist()) * self.belief.amplitude  # NumPy's is slower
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
        factorisation = Factorisation(kernel, V, self._nugget + JITTER * kernel.diagonal(V))
        if self._warps is not None:
            Z = self._warps.values - self._warps.values.max(1, keepdims=True)
            white = factorisation.factor.whiten(Z.T)
            evidences = self._warps.evidences((white * white).sum(0))
            self.z = self._warps.values[evidences.argmax()]
            self._evidence = evidences.max() - factorisation.factor.log_det / 2
        self.offset = self.z.max()  # away from the samples, expect the worst
        self.belief = ExactPosterior(factorisation, self.z - self.offset, amplitude=None)

    def _try_jump(self) -> None:
        """Test one far weight for the quadratic, which small steps would never reach.

        A warp can make a quadratic look like something else, which then keeps that warp.
        """
        shape, before = self.shape, vars(self).copy()
        shape.jumps += 1
        value = JUMPS[shape.jumps % len(JUMPS)]
        if abs((usual := shape.logs[1]) - value) < 2:
            return
        shape.logs[1] = value
        self._condition()
        if self._evidence < before["_evidence"] + JUMP_EVIDENCE:
            shape.logs[1] = usual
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
        shape, belief = self.shape, self.belief
        W, gram, V = belief.sensitivity, belief.factorisation.gram, belief.points
        length, _, quadratic = gram.parameter_gradient(W)[:3]
        by_inputs = 2 * gram.input_gradient(W)
        by_noise = W.diagonal() * self._nugget + self._repeat_gradient()
        even = by_noise @ (self._even / self._noise)
        gradient = [length, quadratic, even, by_noise.sum() - even]
        if len(shape.logs) > 4:
            gradient.extend(self.frame.choice_gradient(V, by_inputs))
        shape.climb(np.array(gradient), self.domain, self.noisy)
        size, self.roughness = len(shape.metric), 0.0 if self.noisy else self._roughness()
        G = V[:, :size].T @ by_inputs[:, :size]
        shape.turn(G + G.T, len(V), self.noisy, self.roughness)

    def _repeat_gradient(self) -> np.ndarray | float:
        """What repeats and stated errors say of each sample's noise: a gradient by its log."""
        if not self.noisy:
            return 0.0
        samples, (stated, known) = self.samples, self._stated
        freedom = samples.counts - 1 + STATED_ERROR_WEIGHT * known
        squares = samples.scatter / self.unit**2 + STATED_ERROR_WEIGHT * stated
        expected = self.belief.amplitude * self._noise * self._outliers + 1e-300
        return (np.minimum(squares, 10 * freedom * expected) / expected - freedom) / 2
