"""How labels and counts depend on the latent function f. All arrays are NumPy's, (n,)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, gammaln, log_expit, ndtr, xlogy


class Likelihood(ABC):
    """p(y | f), which must be log-concave in f."""

    def checked(self, y: np.ndarray) -> np.ndarray:
        """y in the form that the other methods take. Raises ValueError for impossible values."""
        return y

    def noise_variance(self, y: np.ndarray) -> np.ndarray:
        """Roughly how uncertain each y on its own leaves f."""
        return 1 / self.derivatives(y, self.guess(y))[1]

    @abstractmethod
    def guess(self, y: np.ndarray) -> np.ndarray:
        """A finite f that roughly explains each y on its own."""

    @abstractmethod
    def log_density(self, y: np.ndarray, f: np.ndarray) -> float:
        """Σ log p(yᵢ | fᵢ)."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """∂ log p / ∂f, and the curvature W = −∂² log p / ∂f²."""

    @abstractmethod
    def skew(self, y: np.ndarray, f: np.ndarray) -> np.ndarray:
        """∂ log W / ∂f."""

    @abstractmethod
    def moments(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of y, where f is normal with `mean` and `std`."""


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """Labels 0 and 1 (or −1 and 1, or False and True), where P(1) = 1 / (1 + exp(−f))."""

    def checked(self, y: np.ndarray) -> np.ndarray:
        labels = np.unique(y).tolist()
        if not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            raise ValueError(f"Bernoulli labels must be 0 and 1, or -1 and 1; y has {labels[:5]}")
        return np.maximum(y, 0.0)

    def guess(self, y: np.ndarray) -> np.ndarray:
        return 2 * y - 1

    def log_density(self, y: np.ndarray, f: np.ndarray) -> float:
        return float(log_expit((2 * y - 1) * f).sum())

    def derivatives(self, y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        one, zero = expit(f), expit(-f)
        return np.where(y, zero, -one), one * zero

    def skew(self, y: np.ndarray, f: np.ndarray) -> np.ndarray:
        return -np.tanh(f / 2)

    def moments(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = (share * ndtr(mean / np.hypot(std, scale)) for scale, share in _logistic_mixture())
        probability = np.minimum(sum(terms), 1.0)
        return probability, np.sqrt(probability * (1 - probability))


@dataclass(frozen=True)
class Poisson(Likelihood):
    """Counts with the rate exp(f)."""

    def checked(self, y: np.ndarray) -> np.ndarray:
        if (wrong := y[(y < 0) | (y != np.round(y))]).size:
            raise ValueError(f"Poisson counts must be 0, 1, 2, ...; y has {wrong[0]}")
        return y

    def guess(self, y: np.ndarray) -> np.ndarray:
        return np.log(y + 0.5)

    def log_density(self, y: np.ndarray, f: np.ndarray) -> float:
        # Measured from the rate y, since y·f − exp(f) would cancel for large counts.
        rate = np.maximum(y, 1)
        excess, at_rate = f - np.log(rate), xlogy(y, rate) - rate - gammaln(y + 1)
        return float((y * excess - rate * np.expm1(excess) + at_rate).sum())

    def derivatives(self, y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate = np.exp(f)
        return y - rate, rate

    def skew(self, y: np.ndarray, f: np.ndarray) -> np.ndarray:
        return np.ones_like(f)

    def moments(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):  # infinity is the right answer for so vague a rate
            rate = np.exp(mean + std**2 / 2)
            return rate, np.sqrt(rate * (1 + rate * np.expm1(std**2)))


@cache
def _logistic_mixture() -> list[tuple[float, float]]:
    """Scales and shares of normal distributions that mix to the logistic one, within 1e-12.

    A logistic variable is a normal one whose scale is twice a Kolmogorov variable. Unlike
    Gauss–Hermite quadrature, this is as accurate for a wide latent distribution as a narrow one.
    """
    x, k = np.geomspace(0.18, 4.2, 24), np.arange(1, 41)[:, None]
    shares = x**2 * np.sum((-1.0) ** (k - 1) * k**2 * np.exp(-2 * (k * x) ** 2), axis=0)
    return list(zip(2 * x, shares / shares.sum(), strict=True))
