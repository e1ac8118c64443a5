"""NIST's 27 nonlinear regressions, read from a folder of its .dat files.

They are at https://www.itl.nist.gov/div898/strd/nls/nls_main.shtml.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import exp, pi
from numpy.polynomial.polynomial import polyval


def rational(x, *b):
    top = (len(b) + 1) // 2
    return polyval(x, b[:top]) / polyval(x, (1, *b[top:]))


def exponentials(x, *b):
    return sum(height * exp(-rate * x) for height, rate in zip(b[::2], b[1::2], strict=True))


def two_peaks(x, level, rate, *b):
    peaks = (height * exp(-(((x - at) / width) ** 2)) for height, at, width in (b[:3], b[3:]))
    return level * exp(-rate * x) + sum(peaks)


def seasons(x, mean, *b):
    for period, even, odd in np.reshape((12, *b), (3, 3)):
        mean = mean + even * np.cos(2 * pi * x / period) + odd * np.sin(2 * pi * x / period)
    return mean


MODELS: dict[str, Callable] = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": seasons,
    "Eckerle4": lambda x, a, b, c: a / b * exp(-(((x - c) / b) ** 2) / 2),
    "MGH09": lambda x, a, b, c, d: a * x * (x + b) / (x * (x + c) + d),
    "MGH10": lambda x, a, b, c: a * exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + exponentials(x, b, d, c, e),
    "Misra1b": lambda x, a, b: a * (1 - 1 / (1 + b * x / 2) ** 2),
    "Misra1c": lambda x, a, b: a * (1 - 1 / np.sqrt(1 + 2 * b * x)),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a * (1 + exp(b - c * x)) ** (-1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - np.arctan(c / (x - d)) / pi,
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda x, a, b: a * (1 - exp(-b * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda x, a, b, c: exp(-a * x) / (b + c * x)),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], two_peaks),
    **dict.fromkeys(["Hahn1", "Kirby2", "Thurber"], rational),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], exponentials),
}


class Regression(NamedTuple):
    """`best` and `std` are certified."""

    model: Callable
    x: np.ndarray
    y: np.ndarray
    start: np.ndarray
    best: np.ndarray
    std: np.ndarray


def regressions(folder: Path) -> Iterator[Regression]:
    """Each from both of its starts."""
    for name, model in MODELS.items():
        lines = (folder / f"{name}.dat").read_text().splitlines()
        rows = [words[2:] for words in map(str.split, lines[40:60]) if words[1:2] == ["="]]
        *starts, best, std = np.array(rows, float).T
        y, *x = np.loadtxt(lines[60:], unpack=True)
        for start in starts:
            yield Regression(model, np.squeeze(x), np.log(y) if x[1:] else y, start, best, std)
