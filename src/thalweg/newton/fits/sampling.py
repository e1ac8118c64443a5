"""Draws from a fit: its Gaussian's, but for where the density bends away from that."""

import warnings

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from thalweg.newton.fits.intervals import ProfileLikelihood, Refit
from thalweg.newton.fits.parameters import Parameters

# So many draws are tried on the density. One misses it if the logarithm of that has fallen twice as
# far as the Gaussian's, and by this much more.
TRIED, MARGIN = 32, 4.0
# They are tried so many times as far out too, where a rare draw may meet a pole of the model.
RARE = 2.0
# If this share misses, the valley is followed. If that share still does, the rest are too few.
MANY, TOO_MANY = 0.1, 0.5
# The floor is followed in strides of this many standard errors, at most so many, to this score.
STRIDE, MAX_STRIDES, FARTHEST = 0.3, 30, 4.0
# A stride that raises the score by this much has left the valley.
LEAP = 1.5
MISSED = (
    "these draws miss the density, so what is computed from them scatters too widely: use "
    "propagate and interval"
)


class Sampler:
    """For the mode `x` and the covariance RᵀR."""

    def __init__(
        self, parameters: Parameters, x: np.ndarray, root: np.ndarray, refit: Refit | None
    ) -> None:
        self.parameters, self.x, self.root, self.refit = parameters, x, root, refit

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        tried = np.random.default_rng(0).standard_normal((TRIED, len(self.root)))
        normals = np.concatenate([tried, rng.standard_normal((n, len(self.root)))])
        draws = self.x + normals @ self.root
        if not (self.refit and self.root.any()):
            return draws[TRIED:]
        missed = self._miss(draws, tried).mean()
        if not (missed or self._miss(self.x + RARE * tried @ self.root, RARE * tried).any()):
            return draws[TRIED:]
        bent = along_valley(self._profile(self.refit), normals) if missed > MANY else None
        if bent is not None and self._miss(bent, tried).mean() < missed:
            draws = bent
        if (miss := self._miss(draws, normals)).mean() > TOO_MANY:
            warnings.warn(MISSED, stacklevel=3)
            return self.x + normals[TRIED:] @ self.root
        draws[miss] = rng.choice(draws[~miss], np.count_nonzero(miss))
        return draws[TRIED:]

    def _miss(self, draws: np.ndarray, normals: np.ndarray) -> np.ndarray:
        assert self.refit is not None
        points = [self.x, *draws[: len(normals)].clip(*self.parameters.limits)]
        least, *values = (self.refit(point, point, point).value for point in points)
        return ~(np.array(values) - least < (normals**2).sum(axis=1) + MARGIN)

    def _profile(self, refit: Refit) -> ProfileLikelihood:
        """Of the parameter whose error its correlations widen most, which runs along the valley."""
        moved = np.flatnonzero(std := np.linalg.norm(self.root, axis=0))
        widening = np.linalg.norm(np.linalg.pinv(self.root[:, moved] / std[moved]), axis=1)
        return ProfileLikelihood(
            refit, self.parameters, self.x, moved[widening.argmax()], self.root
        )


def along_valley(profile: ProfileLikelihood, normals: np.ndarray) -> np.ndarray | None:
    """A draw for each row of standard `normals`, (n, k), or None if the floor is lost at once.

    The first normal is the signed score of the profile, which fixes its parameter. The rest are
    drawn from the Gaussian that the others have there. Splines join the places that were fitted.
    """
    centre, rank = profile.x[profile.i], normals.shape[1] - 1
    nodes = {}
    for sign in (-1, 1):
        last = -1.0
        for stride in range(MAX_STRIDES):
            t = centre + sign * stride * STRIDE * profile.stride
            if not profile.parameters.low[profile.i] <= t <= profile.parameters.high[profile.i]:
                break
            score, (x, _, gaussian) = profile.score(t) if stride else 0.0, profile.fit(t)
            if gaussian is None or len(gaussian.root) != rank or not last < score < last + LEAP:
                break
            nodes[t] = sign * score, x, _triangular(gaussian.root)
            if (last := score) > FARTHEST:
                break
    if len(places := sorted(nodes)) < 4:
        return None
    scores, floor, roots = zip(*map(nodes.get, places), strict=True)
    ts = PchipInterpolator(scores, places)(normals[:, 0].clip(scores[0], scores[-1]))
    path, spread = CubicSpline(places, floor), CubicSpline(places, roots)
    return path(ts) + [z @ spread(t) for t, z in zip(ts, normals[:, 1:], strict=True)]


def _triangular(root: np.ndarray) -> np.ndarray:
    """The one root of the same covariance that changes smoothly with it."""
    moved, smooth = root.any(axis=0), np.zeros_like(root)
    if moved.any():
        triangle = np.asarray(np.linalg.qr(root[:, moved], mode="r"))
        smooth[:, moved] = triangle * np.sign(triangle.diagonal())[:, None]
    return smooth
