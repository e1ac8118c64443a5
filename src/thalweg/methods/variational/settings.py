"""The settings of variational optimisation, and their checks."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

from thalweg.maths.score import BASELINES

FAMILIES = ("auto", "gaussian", "full", "bernoulli", "categorical")
GRADIENTS = ("natural", "plain")


@dataclass(frozen=True)
class VariationalSettings:
    """`Variational` describes them."""

    family: str = "auto"
    gradient: str = "natural"
    baseline: str = "rank"
    samples: int | None = None
    learning_rate: float | None = None
    _: KW_ONLY
    mirrored: bool | None = None
    final_samples: int | None = None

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
