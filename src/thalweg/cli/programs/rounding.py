"""The last printed digit of an exact program, as the error of its outputs.

A search that took them for exact would close in until its steps change only that digit, and then
find no slope from which to give the parameters' errors.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg import History, Measurement
from thalweg.cli.observations.reader import Observation

MOST_DIGITS = 10  # with more, an output counts as not rounded
FAINT = 1e-4  # of sigma: rounding below this left the errors of test fits as they were
GUESSED_SIGMA = 0.01  # of the observations' size, where sigma is to be estimated
TELLING = 4  # distinct outputs, with which two runs are hardly equal by chance


class Rounding:
    """Of each column, from the most decimals and the most digits that it has shown."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self.places: dict[str, list[int]] = defaultdict(list)
        for i, each in enumerate(observations):
            self.places[each.column].append(i)
        self.decimals, self.digits = defaultdict[str, int](int), defaultdict[str, int](int)
        observed = np.array([each.value for each in observations])
        self.exponents = _exponents(observed)  # the outputs' too, near the fit
        guess = GUESSED_SIGMA * (abs(observed).mean() or 1)
        self.sigma = np.array([each.sigma or guess for each in observations])

    def errors(self, printed: np.ndarray) -> np.ndarray | None:
        """Standard deviations, unless they are too small to matter."""
        steps = np.zeros(len(printed))
        for name, places in self.places.items():
            values = printed[places][printed[places] != 0]
            if len(values):
                mantissas = values / 10.0 ** _exponents(values)
                self.decimals[name] = max(self.decimals[name], _decimals(values))
                self.digits[name] = max(self.digits[name], _decimals(mantissas))
                fixed = -self.decimals[name] if self.decimals[name] < MOST_DIGITS else -np.inf
                steps[places] = 10.0 ** np.maximum(
                    self.exponents[places] - self.digits[name], fixed
                )
        errors = steps / math.sqrt(12)
        return errors if np.mean((errors / self.sigma) ** 2) > FAINT**2 else None


def _exponents(values: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(np.maximum(abs(values), 1e-300)))


def _decimals(values: np.ndarray) -> int:
    values = values.clip(-1e100, 1e100)
    counts = range(MOST_DIGITS)
    exact = (n for n in counts if np.allclose(values.round(n), values, rtol=1e-14, atol=0))
    return next(exact, MOST_DIGITS)


class OnceExact:
    """Passes a program's errors on only once it is known to be `exact`, as by an equal repeat.

    For a stochastic program, they would be taken for all of its noise.
    """

    def __init__(
        self, program: Callable[..., Measurement], exact: bool | None, past: History
    ) -> None:
        self.program, self.exact, self._stated = program, exact, exact is not None
        self._seen: dict[str, int] = {}
        for trial in past:
            if len(trial.outcome.values):
                self._learn(trial.x, trial.values)

    def __call__(self, x: dict[str, Any], **keywords: Any) -> Measurement:
        measured = self.program(x, **keywords)
        self._learn(x, measured.value)
        # At round parameters, outputs may be round without having been rounded.
        fine = any(isinstance(v, float) and f"{v:.8g}" != f"{v:.12g}" for v in x.values())
        return measured if self.exact and fine else replace(measured, err=None)

    def _learn(self, x: dict[str, Any], values: np.ndarray) -> None:
        if self._stated or self.exact is False:
            return
        point = repr([f"{v:.12g}" if isinstance(v, float) else v for v in x.values()])
        outputs = hash(values.tobytes())
        if point not in self._seen:
            self._seen[point] = outputs
        elif self._seen[point] != outputs:
            self.exact = False
        elif len(np.unique(values)) >= TELLING or (values % 1).any():
            self.exact = True
