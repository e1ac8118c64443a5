"""What a fit learns from, out of many outputs. All arrays are NumPy's, (n, k)."""

import numpy as np
from scipy.linalg import eigh

MOST_OUTPUTS = 256  # used to learn hyperparameters; more cost much and hardly move them
ROUNDINGS = 100  # an output that varies by fewer, such as a conserved total, shows no function


def standardised(residuals: np.ndarray, amplitude: float | np.ndarray | None) -> np.ndarray:
    """Each output in the kernel's units: by its `amplitude`, or else by its own mean square."""
    squares = np.mean(residuals**2, axis=0) if amplitude is None else amplitude
    return residuals / np.sqrt(squares + (squares == 0))


def telling(
    residuals: np.ndarray, rounding: np.ndarray, amplitude: np.ndarray | None
) -> np.ndarray:
    """The indices of a fair sample of the outputs that vary by more than `rounding`, (k,)."""
    varied = np.flatnonzero(np.abs(residuals).max(axis=0) > ROUNDINGS * rounding)
    if len(varied) <= MOST_OUTPUTS:
        return varied if len(varied) else np.arange(1)
    if amplitude is None:
        return np.random.default_rng(0).choice(varied, MOST_OUTPUTS, replace=False)
    # The largest outputs then set the variance, so the sample spans all sizes.
    sizes = np.sum(standardised(residuals, amplitude)[:, varied] ** 2, axis=0)
    return varied[np.argsort(sizes)[np.linspace(0, len(varied) - 1, MOST_OUTPUTS).astype(int)]]


def leading_component(Z: np.ndarray) -> np.ndarray:
    """One output, (n,), with the shape that most have in common and their mean square."""
    last = Z.shape[1] - 1
    component = Z @ eigh(Z.T @ Z, subset_by_index=(last, last))[1][:, 0]
    return standardised(component, None) * np.sqrt(np.mean(Z**2))


def independent_share(Z: np.ndarray) -> float:
    """How many independent outputs these are worth, as a share of their number.

    Neighbouring samples of a curve say much the same. Counted in full, they would drown the priors.
    """
    products = Z.T @ Z
    if not (total := products.trace()):
        return 1.0
    return float(1 / np.sum((products / total) ** 2) / Z.shape[1])
