"""What a result of stochastic approximation says about its gains."""

from dataclasses import dataclass

import numpy as np

from thalweg.base.arrays import Array


@dataclass(frozen=True)
class SPSADetails:
    """The gains in the problem's units. Arrays leave out fixed parameters.

    Attributes
    ----------
    a, c, A, alpha, gamma
        `a` and `c` are a number, or one per parameter. Calibrated gains change as the run goes:
        these are the ones that give its last step and perturbation.
    gradients
        The estimates that are averaged for a step.
    iterate
        The last iterate, not rounded. `x` may be an average, or an earlier point.
    hessian
        Second-order SPSA's estimate, of the minimised objective; else None.
    """

    a: Array
    c: Array
    A: float
    alpha: float
    gamma: float
    gradients: int
    iterate: Array
    hessian: np.ndarray | None = None


def one_if_equal(gain: Array) -> Array:
    return gain if float(gain.max() - gain.min()) > 1e-6 * float(gain[0]) else float(gain[0])
