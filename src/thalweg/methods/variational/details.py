"""The final distribution and its bound, in the problem's units."""

import math
from dataclasses import dataclass

import numpy as np

from thalweg.base.arrays import Array
from thalweg.methods.variational.categorical import CategoricalFamily
from thalweg.methods.variational.gaussian import GaussianFamily
from thalweg.methods.variational.layout import Partition
from thalweg.surrogate.replicates import Moments


@dataclass(frozen=True)
class VariationalDetails:
    """The distribution that ended lowest. Indices count the parameters that are not fixed.

    Attributes
    ----------
    U, U_err
        The mean of the minimised objective under the distribution, which is no less than its
        minimum, and the standard error of that estimate. Failed samples are left out.
    mean, std
        (d,), of the Gaussian; on a log scale, its median and the spread of the logarithm. For an
        unordered parameter, its likeliest value and NaN.
    cov
        Among the ordered parameters, for the family "full"; else None.
    probabilities
        For each unordered parameter, by its index, the probability of each value in turn.
    """

    U: float
    U_err: float
    mean: Array
    std: Array
    cov: np.ndarray | None
    probabilities: dict[int, np.ndarray]
    restarts: int


def describe(
    layout: Partition,
    gaussian: GaussianFamily | None,
    categorical: CategoricalFamily | None,
    bound: Moments,
    restarts: int,
) -> VariationalDetails:
    mode = layout.mode(gaussian, categorical)
    std, cov, probabilities = math.nan * mode, None, {}
    if gaussian is not None:
        std[layout.ordered] = gaussian.std * layout.unit
        if layout.full:
            cov = (gaussian.factor * layout.unit).T @ (gaussian.factor * layout.unit)
    if categorical is not None:
        rows = zip(layout.unordered.tolist(), categorical.probabilities, layout.counts, strict=True)
        probabilities = {index: row[:count].copy() for index, row, count in rows}
    variance = bound.scatter / (bound.count - 1) / bound.count if bound.count > 1 else math.nan
    mean = layout.box.transform.to_user(mode, rounded=False)
    U = bound.mean if bound.count else math.nan
    return VariationalDetails(U, math.sqrt(variance), mean, std, cov, probabilities, restarts)
