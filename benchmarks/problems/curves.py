"""Curves that people fit, with seeded data and starts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy import exp


class Curve(NamedTuple):
    name: str
    model: Callable
    x: np.ndarray
    y: np.ndarray
    start: np.ndarray
    truth: np.ndarray


def peak(x, height, centre, width, level):
    return height * exp(-(((x - centre) / width) ** 2) / 2) + level


def decay(x, height, rate, level):
    return height * exp(-rate * x) + level


def two_decays(x, a, fast, b, slow):
    return a * exp(-fast * x) + b * exp(-slow * x)


def doublet(x, a, left, b, right, width, level, tilt):
    lines = a / (1 + ((x - left) / width) ** 2) + b / (1 + ((x - right) / width) ** 2)
    return lines + level + tilt * x


def dose_response(x, bottom, top, middle, hill):
    return bottom + (top - bottom) / (1 + (middle / x) ** hill)


def ringing(x, height, rate, frequency, phase):
    return height * exp(-rate * x) * np.sin(frequency * x + phase)


def absorption(x, dose, uptake, loss):
    return dose * uptake / (uptake - loss) * (exp(-loss * x) - exp(-uptake * x))


def retention(x, dry, wet, alpha, n):
    return dry + (wet - dry) / (1 + (alpha * x) ** n) ** (1 - 1 / n)


def planck(x, gain, temperature):
    return gain / x**5 / np.expm1(0.014388 / (x * temperature))


span, log_span = np.linspace, np.geomspace
# A model, the range of x, and the true parameters.
CURVES = {
    "peak": (peak, span(0, 10), (40, 4.5, 1.2, 3)),
    "decay": (decay, span(0, 5e-3), (2e3, 900, 30)),
    "two decays": (two_decays, log_span(0.02, 20), (8, 3, 2, 0.2)),
    "doublet": (doublet, span(0, 10, 120), (5, 3.5, 3, 6.5, 0.7, 1, 0.05)),
    "dose response": (dose_response, log_span(1e-9, 1e-4, 24), (5, 95, 3e-7, 1.3)),
    "ringing": (ringing, span(0, 5, 80), (2, 0.6, 3, 0.8)),
    "absorption": (absorption, log_span(0.1, 24, 14), (12, 1.5, 0.15)),
    "water retention": (retention, log_span(1, 1e4, 20), (0.08, 0.43, 0.036, 1.56)),
    "Planck": (planck, span(4e-7, 2e-6, 40), (1e-28, 3200)),
    "saturation": (lambda x, top, half: top * x / (half + x), span(0.1, 30, 12), (210, 4)),
    "Arrhenius": (lambda x, a, e: a * exp(-e / (8.314 * x)), span(290, 350, 12), (1e8, 5e4)),
    "Gompertz": (lambda x, a, b, c: a * exp(-b * exp(-c * x)), span(0, 60, 30), (5e4, 6, 0.1)),
    "logistic": (lambda x, a, k, t: a / (1 + exp(-k * (x - t))), span(0, 40), (900, 0.3, 18)),
    "power law": (lambda x, a, b, c: a * x**-b + c, log_span(1e3, 1e7, 25), (60, 0.3, 1.7)),
    "stretched": (lambda x, a, t, b: a * exp(-((x / t) ** b)), log_span(1, 1e3), (1, 80, 0.6)),
    "viscosity": (lambda x, a, b, t: a + b / (x - t), span(800, 1600, 16), (-2.5, 4500, 480)),
}


def curves(seed: int, spread: float) -> Iterator[Curve]:
    """Each has noise of 0.1 to 5% of its range, and starts off by factors of up to `spread`."""
    rng = np.random.default_rng(seed)
    for name, (model, x, truth) in CURVES.items():
        y = model(x, *truth)
        y += np.ptp(y) * 10 ** rng.uniform(-3, -1.3) * rng.normal(size=len(x))
        start = truth * spread ** rng.uniform(-1, 1, len(truth))
        yield Curve(name, model, x, y, start, np.array(truth, float))
