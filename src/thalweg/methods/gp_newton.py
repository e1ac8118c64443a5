"""GP-Newton: a Gaussian process around the best point, with a quadratic part and a learned metric.

On a bowl it behaves like Newton's method, and elsewhere like Bayesian optimisation.
"""

from dataclasses import dataclass

from thalweg.methods.model_based.designs import AxisSteps
from thalweg.methods.model_based.parts import Parts
from thalweg.methods.model_based.probing import Probing
from thalweg.methods.model_based.search import ModelSearch
from thalweg.methods.model_based.trust_region import TrustRegion
from thalweg.methods.protocol import Method, Search, Task

MAX_PARAMETERS = 100  # the metric has d²/2 entries, which a window of points cannot inform past it
PARTS = Parts(
    AxisSteps(), local=True, exact=TrustRegion.adapted, noisy=Probing.fitted, confirming=0.05
)


@dataclass(frozen=True)
class GPNewton(Method):
    """A local Gaussian process with a quadratic part. It has nothing to tune."""

    name = "gp-newton"

    def search(self, task: Task) -> Search:
        if task.domain.dim > MAX_PARAMETERS:
            raise ValueError(
                f"gp-newton takes at most {MAX_PARAMETERS} free parameters, not {task.domain.dim}"
            )
        return ModelSearch(task, PARTS)
