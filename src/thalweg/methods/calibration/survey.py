"""Runs at the ends of the posterior's axes, which show its shape. A descent's last steps do not."""

from itertools import product

import numpy as np

from thalweg.methods.calibration.assessment import Assessment

ERRORS, LONGEST = 3.0, 0.4  # the length of an arm: in standard errors, and at most in search units
COVERED = 0.3  # in arms: a run so near to an end stands for it


def unsurveyed(assessment: Assessment, rng: np.random.Generator) -> np.ndarray:
    """The ends that no run is near, (n, d), those of the longest axes first."""
    domain, centre, ends = assessment.domain, assessment.point, []
    if (smooth := ~domain.discrete).any():
        slopes = assessment.misfit.emulator.jacobian(centre)[:, smooth]
        slopes /= np.sqrt(assessment.goal.variance(assessment.residuals))
        precisions, axes = np.linalg.eigh(slopes.T @ slopes)
        arms = np.minimum(ERRORS / np.sqrt(np.maximum(precisions, 1e-300)), LONGEST)
        # The longest bends most, so it gets its middle too.
        for axis, side in [*product(range(len(arms)), (1, -1)), (0, 0.5), (0, -0.5)]:
            end = centre.copy()
            end[smooth] += side * arms[axis] * axes[:, axis]
            end = domain.admit(end, rng)
            apart = domain.offsets(assessment.data.taken, end)[:, smooth] @ axes / arms
            ends += [end] * bool(np.linalg.norm(apart, axis=1).min() > COVERED)
    return np.reshape(ends, (-1, domain.dim))
