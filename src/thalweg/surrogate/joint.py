"""The objective and its measured constraints as the outputs of one local surrogate.

Shapes: d parameters and m constraints. Output 0 is the objective, less its value at the centre.
"""

from dataclasses import replace

import numpy as np

from thalweg.gp.universal import UniversalPosterior
from thalweg.space.domain import Domain
from thalweg.surrogate.compression import Compressions
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import LENGTH, LOCAL_EXACT, QUADRATIC, Hyperparameters
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.windows import MAX_WINDOW, nearest

NO_NOISE = -22.0  # the log of its variance: a step has to land on a boundary to many digits
PRIOR = replace(
    LOCAL_EXACT,
    warped=False,
    sloped=True,
    regular=None,
    centre=(1.1, 0.0, NO_NOISE, NO_NOISE, 0.0),
    lowest=(0.5, -3.0, -25.0, -25.0, -4.0),
)
LINEAR = 1e-14  # an amplitude below this is rounding


class JointModel:
    """Fitted to the samples nearest to the one in row `centre`, with one factorisation.

    Its outputs are in the user's units near 0, and may be compressed far from it.
    """

    def __init__(
        self, domain: Domain, samples: Samples, centre: int, learned: Hyperparameters
    ) -> None:
        self.domain, self.centre, self.learned = domain, samples.points[centre], learned
        # A little more than the coefficients of a quadratic.
        size = min((domain.dim + 1) * (domain.dim + 2) // 2 + 2 * domain.dim, MAX_WINDOW)
        self._near = near = nearest(domain, learned, samples, self.centre, size)
        outputs = np.column_stack([near.values - samples.values[centre], near.constraints])
        self._compressions = Compressions(outputs)
        targets = self._targets(self._compressions.values)
        self.surrogate = fit(targets, learned, 0).model
        self._columns = columns = self._compressions.likeliest(self.surrogate)
        self._unit, exact = np.take(targets.unit, columns), self.surrogate.exact
        assert isinstance(exact, UniversalPosterior)
        self._weights, plane = (
            a[:, columns].T * self._unit[:, None] for a in (exact.weights, exact.plane)
        )
        self._level = (
            targets.lowest[columns] + self._unit * self.surrogate.offset[columns] + plane[:, 0]
        )
        self._slopes = plane[:, 1:]
        self._length, self._quadratic = np.exp(learned.ascent.logs[[LENGTH, QUADRATIC]]).tolist()
        self._profile = PRIOR.kernel().profile

    def with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The compressed means, (1 + m,), and their gradients, (1 + m, d).

        This is the surrogate's `mean_with_gradient`, written out for its kernel: a step asks for it
        some twenty times, and the general kernels take four times as long over a single point.
        """
        inputs, length, quadratic = self.surrogate.inputs, self._length, self._quadratic
        v, V = inputs(u[None])[0], inputs.samples
        steps, products = v - V, V @ v + 1
        near, slope = self._profile(np.sqrt(np.vecdot(steps, steps)) / length)
        means = self._weights @ (near + quadratic * products * products) + self._slopes @ v
        rows = (2 * quadratic * products)[:, None] * V - (slope / length**2)[:, None] * steps
        return self._level + means, inputs.pull_back(u, self._weights @ rows + self._slopes)

    def std(self, u: np.ndarray) -> np.ndarray:
        """Of the compressed outputs, (1 + m,)."""
        return np.asarray(self._unit * self.surrogate.predict(u[None])[1][0, self._columns])

    def mean(self, u: np.ndarray) -> np.ndarray:
        """(1 + m,), not compressed."""
        return self._compressions.undone(self.with_gradient(u)[0], self._columns)

    def learn(self, multipliers: np.ndarray) -> Hyperparameters:
        """One step up the evidence for the Lagrangian, whose curvature is what a step needs."""
        count, weights = len(self._near), np.append(1, multipliers) * self._unit
        curved = self.surrogate.exact.amplitude[self._columns] > LINEAR
        if count <= self.domain.dim + 2 or not (curved * weights).any():
            return self.learned
        lagrangian = self._targets(self.surrogate.z[:, self._columns] @ weights)
        return fit(lagrangian, replace(self.learned, learned=count), 1).learned

    def _targets(self, values: np.ndarray) -> Targets:
        return Targets(self.domain, PRIOR, replace(self._near, values=values), self.centre, 0.0)
