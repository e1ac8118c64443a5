"""Earlier campaigns, on something like today's problem."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from thalweg.surrogate.observations import Observations

MAX_PARAMETERS = 100  # of a campaign's model, which has a curve for each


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
    models
        What has been fitted to it, which is done once.
    """

    name: str
    seen: Observations
    known: np.ndarray
    descriptors: dict[int, np.ndarray]
    models: dict[Any, Any] = field(default_factory=dict)


class Campaign(NamedTuple):
    """Marks results as a laboratory's. `column` says which output of the `related` they are."""

    related: tuple[Related, ...] = ()
    column: int = 0
