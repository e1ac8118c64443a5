"""Real, periodic and categorical parameters as coordinates in which distance means likeness."""

import numpy as np

from thalweg.space.domain import Domain

CIRCLE_RADIUS = 0.3  # opposite angles are about as unlike as the ends of a range usually are
CHOICE_HEIGHT = 0.5  # of a one-hot column, which puts two options 0.7 of a range apart


class Features:
    """Maps `box`, (2, d), to a cube of side 1 about 0, angles to circles and choices to corners.

    Attributes
    ----------
    parameter
        (f,): which parameter each feature stands for.
    """

    def __init__(self, domain: Domain, box: np.ndarray) -> None:
        self.centre, self.width = box.mean(0), np.where(box[1] > box[0], box[1] - box[0], 1.0)
        self.plain = np.flatnonzero((domain.period == 0) & ~domain.categorical)
        self.turning = np.flatnonzero(domain.period)
        self.frequency = 2 * np.pi / domain.period[self.turning]
        choices = np.flatnonzero(domain.categorical)
        levels = [np.arange(domain.lower[j], domain.upper[j] + 0.5).round() for j in choices]
        self.levels = np.concatenate([np.empty(0), *levels])
        self.choice = np.repeat(choices, [len(options) for options in levels])
        self.parameter = np.concatenate([self.plain, self.turning, self.turning, self.choice])
        self.simple = len(self.plain) == domain.dim

    def __call__(self, U: np.ndarray) -> np.ndarray:
        """The features, (n, f), of the points U, (n, d)."""
        scaled = (U - self.centre) / self.width
        if self.simple:
            return scaled
        angles = U[:, self.turning] * self.frequency
        circles = CIRCLE_RADIUS * np.cos(angles), CIRCLE_RADIUS * np.sin(angles)
        corners = CHOICE_HEIGHT * (U[:, self.choice].round() == self.levels)
        return np.concatenate([scaled[:, self.plain], *circles, corners], axis=1)

    def pull_back(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient by the features X, (n, f), as one by the parameters, (n, d); 0 for choices."""
        if self.simple:
            return gradient / self.width
        pulled, p, t = np.zeros((len(X), len(self.width))), len(self.plain), len(self.turning)
        pulled[:, self.plain] = gradient[:, :p] / self.width[self.plain]
        if t:
            cos, sin = slice(p, p + t), slice(p + t, p + 2 * t)
            turn = X[:, cos] * gradient[:, sin] - X[:, sin] * gradient[:, cos]
            pulled[:, self.turning] = turn * self.frequency
        return pulled
