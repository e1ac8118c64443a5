"""The objective and its measured constraints as the outputs of one local surrogate.

Shapes: d parameters and m constraints. Output 0 is the objective, less its value at the centre.
"""

from dataclasses import replace

import numpy as np

from thalweg.space.domain import Domain
from thalweg.surrogate.compression import Compressions
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import LOCAL_EXACT, Hyperparameters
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
        self._lowest, self._unit = targets.lowest[columns], np.take(targets.unit, columns)

    def with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The compressed means, (1 + m,), and their gradients, (1 + m, d)."""
        z, slopes = self.surrogate.mean_with_gradient(u)
        columns, unit = self._columns, self._unit
        return self._lowest + unit * z[columns], unit[:, None] * slopes[columns]

    def std(self, u: np.ndarray) -> np.ndarray:
        """Of the compressed outputs, (1 + m,)."""
        return np.asarray(self._unit * self.surrogate.predict(u[None])[1][0, self._columns])

    def mean(self, u: np.ndarray) -> np.ndarray:
        """(1 + m,), not compressed."""
        compressed = self._lowest + self._unit * self.surrogate.mean(u[None])[0, self._columns]
        return self._compressions.undone(compressed, self._columns)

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
