"""Variational optimisation: descend on U(ψ) = E[f(θ)] for θ ~ q(θ|ψ), a smooth bound on min f."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

from thalweg.maths.score import BASELINES
from thalweg.methods.protocol import Method, Search, Task
from thalweg.methods.variational.search import VariationalSearch

FAMILIES = ("auto", "gaussian", "full", "bernoulli", "categorical")
GRADIENTS = ("natural", "plain")


@dataclass(frozen=True)
class Variational(Method):
    """Draws samples from a distribution, and moves the distribution toward the better ones.

    Parameters
    ----------
    family
        "gaussian" has a mean and log σ for each parameter, and "full" a whole covariance. With
        either, choices are categorical and parameters with two values are Bernoulli. "bernoulli"
        and "categorical" are for spaces with nothing else; the latter takes integers as unordered.
        "auto" is "full" up to 100 ordered parameters, and "gaussian" past that or for tensors.
    gradient
        "natural" or "plain".
    baseline
        "rank" weights, which ignore the size of the values. Or an unbiased gradient with the
        baseline "none", "mean" or "optimal".
    samples
        For each step. By default it suits the dimension, and doubles at each restart.
    learning_rate
        ψ ← ψ − learning_rate·∇U exactly, with means in the problem's units. Left out, the step
        size is adapted, and without noise the search restarts once it has converged.
    mirrored
        Draw samples in opposite pairs. By default, unless `learning_rate` is given.
    final_samples
        How many samples of the final distribution estimate U. By default, up to one step's.
    """

    family: str = "auto"
    gradient: str = "natural"
    baseline: str = "rank"
    samples: int | None = None
    learning_rate: float | None = None
    _: KW_ONLY
    mirrored: bool | None = None
    final_samples: int | None = None

    name = "vo"

    def __post_init__(self) -> None:
        for name, known in (("family", FAMILIES), ("gradient", GRADIENTS), ("baseline", BASELINES)):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} is one of {known}, not {getattr(self, name)!r}")
        for name in ("samples", "final_samples"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, Integral) or count < 2):
                raise ValueError(f"{name} must be a whole number of at least 2, not {count!r}")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate!r}")

    def search(self, task: Task) -> Search:
        return VariationalSearch(task, self)
