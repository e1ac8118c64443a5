"""From the axes that the verdict has examined to a covariance, and what has none."""

import math
from itertools import combinations

import numpy as np

from thalweg.newton.fits import Gaussian
from thalweg.newton.laplace.mode import ModeSearch
from thalweg.newton.verdict import Axis, Floor, Inspection

# Errors of the curvature beyond this share make it void, and a profile gives it to the second.
TOO_ROUGH, PROFILE_ERROR = 0.2, 0.1
# With this much rounding the mode is lost within a standard error, so less roughness is forgiven.
LOST = 0.1
# Noise over this share of the function's unit, or of its range, could hide a parabola.
BLURRED = 1e-3
# A flat direction moves a parameter that goes this much further than a parabola lets it.
MOVED = 10.0


def spread(search: ModeSearch) -> tuple[Gaussian, float] | None:
    """The Gaussian, and the relative error of its covariance.

    None if noise has hidden a curvature, for then it would be wrong to call anything flat.
    """
    look, error = search.inspection, search.error
    # A Hessian that was given need not be the function's own: it may be Fisher's information.
    floors = (Floor.PARABOLA, Floor.BOWL) if search.objective.hess else (Floor.PARABOLA,)
    rows, bowls, loose = [], [], []
    for axis in look.axes:
        if axis.floor in floors and axis.curvature > 0:
            rows.append(axis.step / math.sqrt(axis.curvature))
        elif axis.deviation is not None:
            bowls.append(axis.deviation)
        else:
            loose.append(axis)
    blurred = look.rounding > BLURRED * min(1.0, look.height)
    hidden = blurred and any(axis.floor is not Floor.LEVEL for axis in loose)
    error = max(error, PROFILE_ERROR * bool(bowls))
    # Two profiles are conjugate only if the later one holds a parameter that the earlier moves.
    tangled = any(not first[second == 0].any() for first, second in combinations(bowls, 2))
    if error > (TOO_ROUGH if look.rounding < LOST else TOO_ROUGH / 4) or tangled or hidden:
        return None
    root = np.reshape(rows + bowls, (-1, search.objective.size))
    with np.errstate(all="ignore"):
        std = np.linalg.norm(root, axis=0)
        flat = [_direction(axis, look, std) for axis in loose]
    return Gaussian(root, np.reshape(flat, (-1, len(std)))), error


def _direction(axis: Axis, look: Inspection, std: np.ndarray) -> np.ndarray:
    """The axis, in just those parameters that a walk along it moves."""
    if axis.across is None:
        return 0 * axis.step
    x, value = axis.across
    rise, chord = max(value - look.point.value, look.rounding), x - look.point.x
    shares = np.nan_to_num(np.abs(chord) / std)
    moved = (shares > MOVED * math.sqrt(rise)) | (shares == shares.max())
    # Where the valley bends, it moves parameters that its tangent does not.
    return moved * (axis.step if axis.step[moved].all() else chord)
