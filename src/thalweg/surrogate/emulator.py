"""The mean of a simulator's many outputs near a point, all on one surrogate's factorisation.

A few leading components of what no plane explains teach the surrogate its hyperparameters. Its
mean is linear in the values, so the same weights then serve every output.

Shapes: n samples with d parameters and k outputs, and m queries.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.fft import dct

from thalweg.gp.kernels.stationary import InverseQuadratic
from thalweg.gp.universal import UniversalPosterior
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import Hyperparameters, Prior
from thalweg.surrogate.samples import Samples, merge, places
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData

EXACT = Prior(
    local=True,
    noisy=False,
    warped=False,
    centre=(1.1, 0.0, -22.0, -25.0, 0.0),
    precision=(1.0, 0.03, 0.02, 1.0, 0.5),
    lowest=(0.0, -25.0, -28.0, -25.0, -4.0),
    highest=(3.4, 14.0, 8.0, -25.0, 3.0),
    pessimistic=False,
    sloped=True,
    pooled=True,
    kernel=InverseQuadratic,
)
NOISY = replace(
    EXACT,
    noisy=True,
    centre=(1.1, 0.0, -3.0, -25.0, 0.0),
    lowest=(0.0, -12.0, -20.0, -25.0, -4.0),
    highest=(2.3, 3.0, 8.0, -25.0, 3.0),
)
COMPONENTS = 4  # that hyperparameters are learned from
FAINT = 1e-12  # of the leading component's variance: the rest is rounding


class Emulator:
    """Of the outputs at the samples `near`, about `centre`, after so many `steps` of learning.

    Attributes
    ----------
    model
        The surrogate of the leading components, which has the inputs and the kernel.
    learned
        The hyperparameters for the next fit.
    outputs
        (n, k): their means at the samples.
    """

    def __init__(
        self,
        data: TrainingData,
        prior: Prior,
        near: Samples,
        centre: np.ndarray,
        learned: Hyperparameters,
        steps: int,
    ) -> None:
        self.domain, self.centre = data.domain, centre
        usable = np.flatnonzero(data.seen.complete & ~data.bad)
        chosen = np.isin(places(data.seen, usable), places(data.seen, near.ids))
        # Under a frozen seed, repeats are equal but tell nothing.
        trials = data.seen[usable[chosen] if data.noise.size else near.ids]
        everything, errors = np.ones(len(trials.values), bool), trials.output_errors
        stated = np.sqrt(np.mean(errors**2, 1)) if np.isfinite(errors[:, 0]).any() else errors[:, 0]
        trials = replace(trials, errors=stated)
        self._trials, self.samples = (
            trials,
            merge(replace(trials, values=trials.outputs), everything),
        )
        self.outputs = self.samples.values
        offsets = data.domain.offsets(self.samples.points, centre)
        self._offset = self.outputs[row := abs(offsets).sum(1).argmin()]
        basis = _components(offsets, self.outputs - self._offset)
        mixed = merge(replace(trials, values=(trials.outputs - self._offset) @ basis), everything)
        steps *= len(near) > self.domain.dim + 2 and bool(np.ptp(mixed.values, axis=0).all())
        learned = replace(learned, learned=len(near))
        targets = Targets(self.domain, prior, mixed, centre, 0.0)
        self.model, self.learned = fit(targets, learned, steps)
        self.inputs = self.model.inputs
        self._posterior = UniversalPosterior(self.model.factorisation, self.outputs - self._offset)
        if not (prior.noisy or offsets[row].any()):  # the last digits of a fit need it exact there
            self._offset = self._offset - self._posterior.mean(self.inputs(centre[None]))[0]

    def mean(self, U: np.ndarray) -> np.ndarray:
        """(m, k)."""
        return self._offset + self._posterior.mean(self.inputs(U))

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the root of the diagonal of `shared_cov`, (m,)."""
        mean, std = self._posterior.predict(self.inputs(U))
        return self._offset + mean, std.reshape(len(U), -1)[:, 0]

    def jacobian(self, u: np.ndarray) -> np.ndarray:
        """Of the mean, (k, d)."""
        return self.inputs.pull_back(u, self._posterior.mean_gradient(self.inputs(u[None]))[0])

    def shared_cov(self, U: np.ndarray) -> np.ndarray:
        """(m, m). Times `doubt`ᵀ`doubt` it is the covariance of the mean's errors."""
        return self._smoother.shared_cov(self.inputs(U))

    def noise_cov(self, U: np.ndarray) -> np.ndarray:
        """(m, m). Times `noise`ᵀ`noise` it is the part of that which noise causes."""
        weights = self._smoother.mean(self.inputs(U))
        return (weights * (self.model.nugget / self.nugget)) @ weights.T

    @cached_property
    def _smoother(self) -> UniversalPosterior:
        """Its mean is the weight of each sample in any output's."""
        return UniversalPosterior(self.model.factorisation, np.eye(len(self.outputs)))

    @cached_property
    def nugget(self) -> float:
        """The variance of one run, on the scale of `shared_cov`."""
        return float(np.median(self.model.noise))

    @cached_property
    def doubt(self) -> np.ndarray:
        """(j, k): a root of the outputs' covariance, which knows which of them err together."""
        posterior, deviations = self._posterior, self._deviations
        white = self.model.factorisation.factor.lower.T @ posterior.weights
        freedom = posterior.freedom - (len(white) <= self.domain.dim + 1) + self.samples.repeats
        return np.vstack([white, deviations / self.nugget**0.5]) / max(freedom, 1) ** 0.5

    @cached_property
    def noise(self) -> np.ndarray:
        """(j, k): a root of the covariance of one run's outputs, from what the mean leaves."""
        scale = np.sqrt(self.model.nugget / self.nugget)
        leaves = self.nugget * scale[:, None] * self._smoother.weights
        freedom = float(((leaves * scale) ** 2).sum()) + self.samples.repeats
        return np.vstack([leaves @ self._posterior.y, self._deviations]) / max(freedom, 1e-6) ** 0.5

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Of repeats from their means, in no more rows than there are samples."""
        trials, samples = self._trials, self.samples
        keys = places(trials, np.arange(len(trials.values)))
        order = np.argsort(own := keys[samples.ids])
        group = order[np.searchsorted(own[order], keys)]
        repeated = samples.counts[group] > 1
        rows = trials.outputs[repeated] - self.outputs[group[repeated]]
        return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows


def _components(offsets: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(k, c): the leading directions of what no plane explains, mixed to be of like size.

    The surrogate gives each column an amplitude. Unmixed, a faint one would count as much as any.
    """
    span = np.linalg.qr(np.column_stack([np.ones(len(offsets)), offsets])).Q
    rest = outputs - span @ (span.T @ outputs)
    rest = rest / (abs(rest).max() or 1)
    tall = rest.shape[1] <= len(rest)
    variances, axes = np.linalg.eigh(rest.T @ rest if tall else rest @ rest.T)
    count = min(COMPONENTS, max(len(rest) - span.shape[1], 1))
    axes = axes[:, variances >= FAINT * variances[-1]][:, ::-1][:, :count]
    if not tall:
        axes = rest.T @ axes
        axes /= np.linalg.norm(axes, axis=0) + 1e-300
    return np.asarray(dct(axes, type=4, axis=1, norm="ortho"))
