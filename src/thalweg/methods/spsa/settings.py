"""The settings of SPSA, FDSA and second-order SPSA."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from thalweg.methods.box import refuse_choices
from thalweg.methods.protocol import Method, Search, Task
from thalweg.methods.spsa.first_order import ALONG_AXES, FirstOrderSearch
from thalweg.methods.spsa.gains import Gains
from thalweg.methods.spsa.second_order import SecondOrderSearch

PERTURBATIONS = ("bernoulli", "segmented")
Gain = float | Sequence[float] | None


@dataclass(frozen=True)
class Approximation(Method):
    """The gains of x ← x − a_n ĝ, with a_n = a/(n + A)^α and c_n = c/n^γ."""

    a: Gain = None
    c: Gain = None
    A: float | None = None
    alpha: float = 0.602
    gamma: float = 0.101
    _: KW_ONLY
    average: bool | None = None

    def __post_init__(self) -> None:
        self._check(("a", "c"), ("A", "alpha", "gamma"))

    def _check(self, gains: tuple[str, ...], numbers: tuple[str, ...]) -> None:
        for name in gains:
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _positive(name, given))
        for name in numbers:
            if (given := getattr(self, name)) is not None and not 0 <= given < math.inf:
                raise ValueError(f"{name} must be a finite number of at least 0, not {given!r}")


@dataclass(frozen=True, kw_only=True)
class FirstOrder(Approximation):
    """What SPSA and FDSA share."""

    c_end: Gain = None
    r_end: Gain = None
    guard: bool | None = None
    injected_noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(("c_end", "r_end"), ("injected_noise",))
        if self.c is not None and self.c_end is not None:
            raise ValueError("give c or c_end, not both")
        if self.r_end is not None and (self.c_end is None or self.a is not None):
            raise ValueError("r_end takes the place of a, and needs c_end")

    def _search(self, task: Task, perturbation: str, gradients: int | None = None) -> Search:
        refuse_choices(task, self.name)
        return FirstOrderSearch(
            task,
            Gains(self.a, self.c, self.A, self.alpha, self.gamma, self.c_end, self.r_end),
            perturbation=perturbation,
            gradients=gradients,
            average=self.average,
            guard=self.guard,
            injected_noise=self.injected_noise,
        )


@dataclass(frozen=True)
class SPSA(FirstOrder):
    """Simultaneous perturbation: ĝ_i = [J(x + cΔ) − J(x − cΔ)] / (2cΔ_i), from two evaluations.

    Gains that are left out are calibrated as the run goes. With `a` and `c` given, the textbook
    recursion runs exactly.

    Parameters
    ----------
    a, c
        In the units of the problem, or of the logarithm for a log scale. One number, or one for
        each parameter that is not fixed.
    A, alpha, gamma
        a_n = a/(n + A)^α and c_n = c/n^γ, for n from 1. `A` defaults to a tenth of the steps.
    c_end, r_end
        The gains as engine tuners state them, in place of `c` and `a`. At the last of the planned
        steps the perturbation is `c_end`, and x moves by ``r_end * c_end * advantage``.
    average
        Recommend a mean of the later iterates. By default, under noise unless `a` is given.
    guard
        Limit each step, and go back with half the gain when a check finds that the value has
        risen. By default, unless `a` is given.
    injected_noise
        For global search: the first size of random moves, as a multiple of a first step (a fifth
        of the box, or `scale`). They fade as the run goes.
    gradients
        How many estimates are averaged for a step. By default one if `a` is given, and else a
        number that suits the dimension, the budget and the batch size.
    perturbation
        "bernoulli" for ±1, or "segmented" for uniform on ±(0.4, 1.5).
    """

    _: KW_ONLY
    gradients: int | None = None
    perturbation: str = "bernoulli"

    name = "spsa"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gradients is not None and (self.gradients < 1 or self.gradients % 1):
            raise ValueError(f"gradients must be a positive whole number, not {self.gradients!r}")
        if self.perturbation in ("uniform", "normal", "gaussian"):
            raise ValueError(
                f"{self.perturbation} perturbations are invalid: SPSA divides by them, and they"
                " come so near 0 that their inverse has no finite moments; use 'bernoulli'"
            )
        if self.perturbation not in PERTURBATIONS:
            raise ValueError(f"perturbation is one of {PERTURBATIONS}, not {self.perturbation!r}")

    def search(self, task: Task) -> Search:
        return self._search(task, self.perturbation, self.gradients and int(self.gradients))


@dataclass(frozen=True)
class FDSA(FirstOrder):
    """Finite differences: ĝ_i = [J(x + c e_i) − J(x − c e_i)] / 2c, from 2d evaluations.

    It takes the settings of `SPSA`, except for `gradients` and `perturbation`.
    """

    name = "fdsa"

    def search(self, task: Task) -> Search:
        return self._search(task, ALONG_AXES)


@dataclass(frozen=True)
class SecondOrderSPSA(Approximation):
    """SPSA with damped Newton steps, on a Hessian estimated from four evaluations at a time.

    The estimate is in ``details.hessian``. For noisy gradients see `minimize_from_gradients`.

    Parameters
    ----------
    a
        A number: a_n is the share of the Newton step that is taken. Calibrated if left out.
    c
        As for `SPSA`. Left out, the perturbations take the shape of the objective's contours.
    A, alpha, gamma, average
        As for `SPSA`.
    """

    name = "2spsa"

    def search(self, task: Task) -> Search:
        refuse_choices(task, self.name)
        if isinstance(self.a, tuple):
            raise ValueError("a must be one number: the Hessian gives each parameter its own gain")
        gains = Gains(self.a, self.c, self.A, self.alpha, self.gamma, None, None)
        return SecondOrderSearch(task, gains, self.average)


def _positive(name: str, given: float | Sequence[float]) -> float | tuple[float, ...]:
    values = np.asarray(given)
    numeric = values.dtype.kind in "iuf" and values.ndim <= 1
    if not numeric or not np.all((values > 0) & np.isfinite(values)):
        raise ValueError(f"{name} must be a positive number, or one per parameter, not {given!r}")
    return tuple(values.astype(float).tolist()) if values.ndim else float(values)
