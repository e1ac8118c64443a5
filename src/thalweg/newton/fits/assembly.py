"""Builds a `Fit` from a mode and its spread, and says how far its errors can be trusted."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from thalweg.base.result import Status
from thalweg.newton.fits.fit import Fit
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.fits.intervals import Refit
from thalweg.newton.fits.parameters import Parameters
from thalweg.newton.fits.portable import Portable

# A bound within this many standard errors cuts off over 2% of the Gaussian.
NEAR_BOUND = 2.0
# A fit is poor if its χ² is this unlikely, and so high that the errors would be off by a fifth.
UNLIKELY, TOO_HIGH = 1e-3, 1.5
MAX_NAMED = 6
AT_BOUND = "at a bound, with no error, and held there for the others' errors"
FLAT = "along a direction that is flat, or not a smooth parabola, so with no finite error"
UNSEEN = "the runs so far are too few to give an error"
NEAR = f"within {NEAR_BOUND:g} standard errors of a bound, which the Gaussian ignores"


def fit_at(
    parameters: Parameters,
    x: np.ndarray,
    gaussian: Gaussian | None,
    *,
    status: Status = Status.CONVERGED,
    message: str = "",
    remarks: Sequence[str] = (),
    poor: str = "",
    unfinished: bool = False,
    unseen: bool = False,
    refit: Refit | None = None,
    least: float = math.nan,
    draws: np.ndarray | None = None,
    intervals: Callable[[int, float], tuple[float, float]] | None = None,
    **fields: Any,
) -> Fit:
    """The fit at the flat mode `x`, which has no errors without a `gaussian`.

    Parameters
    ----------
    message, remarks
        Remarks follow the message of a failure, and replace that of a success.
    poor
        Why the errors mean nothing, if there is a reason other than χ².
    unfinished, unseen
        More evaluations may find a better fit; or slopes along the directions that have none.
    refit, least
        For profile intervals, and the negative log density at `x`, which it must still give.
    draws : (n, d) array
        From the posterior, where a Gaussian is too crude for samples, intervals and propagation.
    intervals
        (index, level) → (low, high), in place of profiles and draws.
    fields
        Those of `Fit`. `fun`, `method`, `nfev` and `nit` are needed.
    """
    names, low, high, d = parameters.names, parameters.low, parameters.high, len(x)
    at_bound, flat, near = np.zeros((3, d), bool)
    notes, undetermined = [], []
    cov = np.full((d, d), math.nan) if gaussian is None else gaussian.root.T @ gaussian.root
    if gaussian is not None and len(gaussian.loose):
        flat, undetermined = np.asarray(gaussian.loose.any(axis=0)), list(gaussian.loose)
    if parameters.bounded:
        at_bound = ((x == low) | (x == high)) & (low < high) & ~(cov.diagonal() > 0) & ~flat
    if gaussian is not None and parameters.bounded:
        near = np.minimum(x - low, high - x) < NEAR_BOUND * np.sqrt(cov.diagonal())
        undetermined += list(gaussian.wide(high - low))
    directions = tuple(_by_name(direction, names) for direction in undetermined if direction.any())
    if gaussian is not None and (parameters.bounded or directions):
        cov[at_bound | flat] = cov[:, at_bound | flat] = math.nan
        cov[flat, flat] = math.inf
        for note, which in (
            (AT_BOUND, at_bound),
            (UNSEEN if unseen else FLAT, flat),
            (NEAR, near & ~flat),
        ):
            if which.any():
                notes.append(f"{_listed([names[i] for i in np.flatnonzero(which)])}: {note}")
        if changes := [
            change_in_words(each) for each in directions if len(each) > 1 or not flat.any()
        ]:
            if not unseen:
                notes.append(f"the data do not determine {_listed(changes, ', nor ')}")
            elif len(changes) == 1:
                notes.append(f"the data may not determine {changes[0]}")
    chi2, dof = fields.get("chi2", math.nan), fields.get("dof", 0)
    high_chi2 = not fields.get("sigma_estimated") and chi2 > TOO_HIGH * dof > 0
    if high_chi2 and special.chdtrc(dof, chi2) < UNLIKELY:
        poor = f"χ² is {chi2:.4g} for {dof:,} degrees of freedom: the model or sigma is wrong"
        poor += ", or more runs would find a better fit" * unfinished
    if poor := poor * (gaussian is not None):
        notes.insert(0, f"the fit is too poor for its errors to mean anything ({poor})")
    notes += remarks
    if status is not Status.CONVERGED or not notes:
        notes.insert(0, message)
    return Fit(
        x=x.reshape(parameters.shape),
        x_err=np.sqrt(cov.diagonal()).reshape(parameters.shape),
        cov=cov,
        at_bound=at_bound.reshape(parameters.shape),
        flat=flat.reshape(parameters.shape),
        undetermined=() if unseen else directions,
        poor=bool(poor),
        status=status,
        message="; ".join(filter(None, notes)),
        _parameters=parameters,
        _gaussian=gaussian,
        _refit=None if refit is None else Portable(refit),
        _least=least,
        _draws=draws,
        _intervals=intervals and Portable(intervals),
        **fields,
    )


def _by_name(direction: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    moved = np.flatnonzero(direction).tolist()
    return {names[i]: float(direction[i] / direction[moved[0]]) for i in moved}


def change_in_words(direction: dict[str, float]) -> str:
    names = _listed(list(direction))
    ratio = " : ".join(f"{change:.3g}" for change in list(direction.values())[:MAX_NAMED])
    return f"a change of {names} in the ratio {ratio}" if len(direction) > 1 else names


def _listed(names: list[str], between: str = ", ") -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return between.join(map(str, names[:MAX_NAMED])) + more
