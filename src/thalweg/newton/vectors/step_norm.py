"""How long a step is, in a measure that depends on neither the units nor the origin of x."""

import numpy as np

from thalweg.newton.iteration import EPS, NOISE_LIMITED, ROUNDINGS

# A parameter that tends to zero is measured against this share of the way that it has come.
SMALLEST_SHARE = 1e-4
# It shows that by steps of over this share of its size.
VANISHING = 0.01
# It may only be tiny, so a search starts again from its end, with new scales, up to so many times.
MAX_RESCALINGS = 6


class StepNorm:
    """Measures each parameter's step against its size or its journey, whichever is less.

    Size alone would call a step of ten seconds negligible beside a date of 1.7e9 seconds.
    """

    def __init__(self, x0: np.ndarray, tol: float) -> None:
        self.x0, self.journey = x0, np.zeros_like(x0)
        self.resolution = ROUNDINGS * EPS / tol

    def measure(
        self, x: np.ndarray, step: np.ndarray, weights: np.ndarray | float = 1.0
    ) -> tuple[float, bool]:
        """The `size` and `blurred` of a Move. `weights` put the parameters in like units."""
        self.journey = np.maximum(self.journey, np.abs(x - self.x0))
        length = np.abs(step) * weights
        if (longest := length.max()) == 0:
            return 0.0, True
        # Rounding in the weightiest parameter disturbs all the others.
        extent = self.extent(x, weights)
        scale = self.scales(x, step) * weights
        scale += self.resolution * extent or longest
        return float((length / scale).max()), bool(longest <= NOISE_LIMITED * extent)

    def scales(self, x: np.ndarray, step: np.ndarray) -> np.ndarray:
        """What each parameter's step is measured against."""
        size = np.abs(x)
        vanishing = np.abs(step) > VANISHING * size
        return np.minimum(self.journey, size + vanishing * SMALLEST_SHARE * np.abs(x - self.x0))

    def spans(self, x: np.ndarray) -> np.ndarray:
        """The range that each parameter is known to have, or 1 if it has only ever been 0."""
        spans = np.abs(x) + np.abs(x - self.x0)
        return np.where(spans > 0, spans, 1.0)

    def extent(self, x: np.ndarray, weights: np.ndarray | float) -> float:
        return float(((np.abs(x) + np.abs(x - self.x0)) * weights).max())
