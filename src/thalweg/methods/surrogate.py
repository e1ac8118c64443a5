"""A model of all the results over the whole domain, whichever method gathered them."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.spatial.distance import cdist

from thalweg.base.arrays import blocks
from thalweg.base.linalg import one_thread
from thalweg.gp.data import Data
from thalweg.gp.exact import ExactPosterior, Factorisation, KernelPosterior
from thalweg.gp.sparse import SparsePosterior, choose_inducing
from thalweg.methods.features import Features
from thalweg.methods.model import MOST_FITTED, Model, Tuning, evenly
from thalweg.methods.protocol import Task
from thalweg.methods.results import Results
from thalweg.methods.samples import Samples
from thalweg.space.domain import Domain

MAX_PARAMETERS = 1000  # runs with more do not keep all their points
# Each of these keeps the work to a second or two:
MOST_EXACT = 2500  # points
MOST_POINTS, INDUCING = 100_000, 400
MOST_SPARSE_FEATURES = 12  # with more, so few inducing points know less than MOST_EXACT points do
ITERATIONS = 40  # of each fit
WARP_EVIDENCE = 3.0  # nats by which a transform must beat the plain values, as one of several tried
# Past this quantile of the gaps between points, errors grow by DOUBT for each radius of the data.
WIDE_GAP, DOUBT, MOST_DOUBT = 0.8, 2.5, 10.0  # two errors then hold the truth nine times in ten
BLOCK = 1024  # queries at a time, which bounds the memory
NODES, WEIGHTS = hermegauss(7)  # for averages over a normal distribution
WEIGHTS /= WEIGHTS.sum()


class Surrogate:
    """Predicts the objective, in its own units, at points in search coordinates."""

    def __init__(self, task: Task) -> None:
        _check(task)
        results = Results(task)
        samples = results.samples[evenly(len(results.samples), MOST_POINTS)]
        features = Features(task.domain, _box_about(task.domain, samples.points))
        with one_thread():
            self.model = _likeliest_model(features, samples, results)
        if len(samples) > MOST_EXACT:
            self.model.belief = _large_belief(self.model)
        self._fitted = X = features(samples.points[evenly(len(samples), MOST_FITTED)])
        gaps = np.sort(cdist(X, X))[:, min(1, len(X) - 1)]
        self._gap, self._radius = np.quantile(gaps, WIDE_GAP), np.sqrt(X.var(0).sum()) or np.inf
        # Under a warp, noise moves the expected value. Roughness of an exact objective does not.
        self.jitter = self.model.noise if results.noise or not samples.repeats else 0.0

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the expected value at U, (m, d); each (m,)."""
        answer = np.empty((2, len(U)))
        for rows in blocks(len(U), BLOCK):
            answer[:, rows] = self._in_values(*self.model.predict(U[rows]))
            answer[1, rows] *= self._doubt(self.model.features(U[rows]))
        return answer[0], answer[1]

    def _doubt(self, X: np.ndarray) -> np.ndarray:
        """A factor on the error, (m,): the fit was never tested over gaps wider than the data's."""
        beyond = np.maximum(cdist(X, self._fitted).min(1) - self._gap, 0) / self._radius
        return np.hypot(1, np.minimum(DOUBT * beyond, MOST_DOUBT))

    @property
    def noise(self) -> float:
        """Of one measurement: the model's misfit and its doubt at the samples add up to it."""
        samples = self.model.samples
        mean, std = self.predict(samples.points)
        return float(np.sqrt(np.mean((mean - samples.values) ** 2 + std**2)))

    def _in_values(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = self.model
        if np.ptp(model.slopes) <= 1e-9 * model.slopes[0]:
            return model.to_values(mean), std / model.slopes[0]
        z = mean[:, None] + std[:, None] * NODES
        expected = model.to_values(z[..., None] + self.jitter * NODES) @ WEIGHTS
        average = expected @ WEIGHTS
        return average, np.sqrt((expected - average[:, None]) ** 2 @ WEIGHTS)


def _check(task: Task) -> None:
    if task.paired:
        raise ValueError(
            "predict needs values, but this run has only comparisons, which do not say how good"
            " any point is; result() gives its answer"
        )
    if not 0 < task.domain.dim <= MAX_PARAMETERS:
        raise ValueError(
            f"predict takes 1 to {MAX_PARAMETERS} free parameters, not {task.domain.dim}"
        )
    if not task.observations().complete.any():
        raise ValueError("there is nothing to predict from: no trial has a value yet")


def _box_about(domain: Domain, points: np.ndarray) -> np.ndarray:
    """The domain's box, shrunk or grown to the points: a run may have kept to a corner of it."""
    low, high = points.min(0), points.max(0)
    shares = ((high - low) / np.diff(domain.box, axis=0)[0])[~domain.categorical]
    if len(points) < 10 or not shares.any():
        return domain.box
    half = np.diff(domain.box, axis=0)[0] * min(shares.max(), 1) / 2
    half = np.maximum(half, (high - low) / 2)
    return (low + high) / 2 + np.array([-half, half])


def _likeliest_model(features: Features, samples: Samples, results: Results) -> Model:
    """A fit to the plain values, unless one to warped values is clearly better.

    Where nothing says whether there is noise, each is tried both ways: a fit that starts without
    noise does not find it.
    """
    noise, scored = results.noise, []
    for rough in (False,) if results.noise_known or samples.repeats else (False, True):
        plain = Model(features, samples, Tuning(), noise, rough=rough).learn(ITERATIONS)
        warped = Model(features, samples, Tuning(), noise, rough=rough)
        warped.learn(ITERATIONS // 2, warp=True).learn(ITERATIONS // 2, warp=True)
        scored += [(plain.fitness, plain), (warped.fitness - WARP_EVIDENCE, warped)]
    return max(scored, key=lambda pair: pair[0])[1]


def _large_belief(model: Model) -> KernelPosterior:
    """Through inducing points or, with many features, from as many points as can be afforded."""
    kernel, targets = model.kernel(model.logs), model.targets
    if targets.X.shape[1] > MOST_SPARSE_FEATURES:
        targets = targets.rows(evenly(len(targets.z), MOST_EXACT))
    X, z, variance = targets.X, targets.z, targets.variance(kernel, model.unexplained)
    if len(z) <= MOST_EXACT:
        return ExactPosterior(Factorisation(kernel, X, variance), z)
    inducing = choose_inducing(kernel, Data(X, z, variance**0.5), INDUCING, float(variance.min()))
    return SparsePosterior(kernel, inducing, X, variance, z)
