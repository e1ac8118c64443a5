"""How much a point is worth evaluating, given what the model expects there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Protocol, TypeAlias

import numpy as np
from scipy.special import erfcx, ndtr

Scores: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

SERIES_BELOW = -100.0  # from here down, three terms of a series beat a difference that cancels
DIFFERENCE_STEP = 1e-5  # in standard deviations


class Acquisition(Protocol):
    """Any function of this form. The point with the highest score is evaluated next.

    If it has the attribute ``logarithmic = True``, the log of the chance that a point is feasible
    is added to the score. Otherwise the search keeps to points that are more likely so than not.
    `Bayesian` calls it once on made-up numbers, to check it.
    """

    def __call__(self, gain: np.ndarray, std: np.ndarray, step: int) -> np.ndarray | Scores:
        """Score m points, each on its own.

        Parameters
        ----------
        gain, std : (m,) arrays
            By how much each is expected to beat the best point so far, and the standard deviation
            of that, in the objective's units. A positive gain is good when maximising too.
        step
            1 for the first point that the model chooses, then 2, 3, ...

        Returns
        -------
        The scores, (m,), or a tuple of them and their derivatives by `gain` and by `std`.
        """


@dataclass(frozen=True)
class ExpectedImprovement:
    """log E[max(improvement − xi, 0)], accurate however unlikely an improvement is.

    Parameters
    ----------
    xi
        The least improvement that counts, in the objective's units. A larger one explores more.
    """

    xi: float = 0.0
    logarithmic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _check_weight("xi", self.xi)

    def __call__(self, gain: np.ndarray, std: np.ndarray, step: int = 1) -> Scores:
        z = (gain - self.xi) / std
        # EI = std·h, h = zΦ + φ. Below zero, h and Φ are divided by φ so that nothing underflows.
        below, low = z < 0, np.minimum(z, 0)
        log_density = -0.5 * z * z - 0.5 * math.log(2 * math.pi)
        mass = np.where(below, math.sqrt(math.pi / 2) * erfcx(low / -math.sqrt(2)), ndtr(z))
        density = np.where(below, 1.0, np.exp(log_density))
        h = z * mass + density
        if low.min(initial=0) < SERIES_BELOW:
            w = np.minimum(z, SERIES_BELOW) ** -2.0
            h = np.where(z < SERIES_BELOW, w * (1 - 3 * w + 15 * w * w), h)
        h *= std
        return np.log(h) + below * log_density, mass / h, density / h


@dataclass(frozen=True)
class LowerConfidenceBound:
    """Evaluates where mean − kappa·std is least.

    Parameters
    ----------
    kappa
        A number, or a function from the step (1, 2, ...) to one. A larger one explores more.
    """

    kappa: float | Callable[[int], float] = 2.0

    def __post_init__(self) -> None:
        if not callable(self.kappa):
            _check_weight("kappa", self.kappa)

    def __call__(self, gain: np.ndarray, std: np.ndarray, step: int = 1) -> Scores:
        kappa = self.kappa(step) if callable(self.kappa) else self.kappa
        _check_weight("kappa", kappa)
        return gain + kappa * std, np.ones_like(gain), np.full_like(std, kappa)


def scores(acquisition: Acquisition, gain: np.ndarray, std: np.ndarray, step: int) -> Scores:
    """The checked scores and their derivatives, by differences where it gives none."""
    answer = acquisition(gain, std, step)
    parts = answer if isinstance(answer, tuple) and len(answer) == 3 else (answer,)
    if any(np.shape(part) != gain.shape for part in parts) or np.isnan(parts[0]).any():
        raise ValueError(
            "an acquisition must return one score for each point, none of them NaN,"
            " or a tuple of the scores and their derivatives by gain and by std"
        )
    if isinstance(answer, tuple):
        return answer
    h, score = DIFFERENCE_STEP * std, np.asarray(answer, float)
    moved = np.array([acquisition(gain + h, std, step), acquisition(gain, std + h, step)])
    with np.errstate(invalid="ignore"):
        by_gain, by_std = np.nan_to_num((moved - score) / h, posinf=0, neginf=0)
    return score, by_gain, by_std


def _check_weight(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
