"""How far comparisons support leaving the start.

Where a comparison is mostly luck, the iterates wander, and their mean is worse than a good start.
The evidence is weighed on a round bowl, h/2 |x − m|², whose minimum m is normal about the start
with a spread τ. A pair x ± δ then differs by 2h δ·(x − m), and m can be integrated out.
"""

from dataclasses import dataclass

import numpy as np

SPREADS = np.geomspace(0.02, 1, 12)  # τ, as shares of half a box, or of twice the way travelled
CURVATURES = np.geomspace(0.1, 1e5, 60)[:, None]  # h, in errors of the mean slope
# Shares of m's prior variance that the data remove: the answer is the bowl's, and the iterates'.
FAINT, CLEAR = 0.4, 0.7


@dataclass
class Comparisons:
    """Sums over the pairs so far, with y for half a difference, and x measured from the start.

    Attributes
    ----------
    slopes, places
        Σ yδ and Σ δ²x, each (d,).
    weight, squares, rise, distance
        Σ δ², as a mean over the parameters; Σ y²; Σ y δ·x; and Σ δ²|x|².
    """

    slopes: np.ndarray | float = 0.0
    places: np.ndarray | float = 0.0
    count: int = 0
    weight: float = 0.0
    squares: float = 0.0
    rise: float = 0.0
    distance: float = 0.0

    def add(self, x: np.ndarray, step: np.ndarray, half_difference: float) -> None:
        y, weight = half_difference, float(step @ step) / len(step)
        self.slopes, self.places = self.slopes + y * step, self.places + weight * x
        self.count, self.weight = self.count + 1, self.weight + weight
        self.squares += y * y
        self.rise += y * float(step @ x)
        self.distance += weight * float(x @ x)

    def supported(self, average: np.ndarray) -> np.ndarray:
        """The iterates' `average` where the signal is clear, and else the bowl's best guess."""
        if not (0 < self.squares < np.inf and self.weight):
            return average
        # In units of y in which its variance is 1.
        deviation, h = np.sqrt(self.squares / self.count), CURVATURES / np.sqrt(self.weight)
        slopes, places = np.asarray(self.slopes) / deviation, np.asarray(self.places)
        spread = SPREADS * max(0.5, 2 * float(np.sqrt(np.mean(average**2))))
        precision = h**2 * self.weight + spread**-2
        pull = h**2 * (places @ places) - 2 * h * (places @ slopes) + slopes @ slopes
        evidence = h * self.rise / deviation - h**2 * (self.distance - pull / precision) / 2
        evidence -= len(average) / 2 * np.log(precision * spread**2)
        # A miss costs in proportion to h. A start is often good, so small spreads are likelier.
        weights = h / SPREADS**0.3 * np.exp(evidence - evidence.max())
        weights /= weights.sum()
        guess = (weights * h**2 / precision).sum() * places
        guess -= (weights * h / precision).sum() * slopes
        known = 1 - (weights / (precision * spread**2)).sum()
        share = np.clip((known - FAINT) / (CLEAR - FAINT), 0, 1)
        return share * average + (1 - share) * guess
