"""Earlier campaigns, on something like today's problem."""

from dataclasses import dataclass

import numpy as np

from thalweg.surrogate.observations import Observations


@dataclass(frozen=True, eq=False)
class Related:
    """
    Attributes
    ----------
    seen
        Its results in today's coordinates. The `outputs` are today's goals, or the one loss.
    known
        (d,): which parameters it has. The others are at their start.
    descriptors
        As the domain's, with rows for the options that only it has.
    """

    name: str
    seen: Observations
    known: np.ndarray
    descriptors: dict[int, np.ndarray]
