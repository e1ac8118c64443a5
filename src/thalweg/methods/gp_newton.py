"""GP-Newton: a Gaussian process around the best point, with a quadratic part and a learned metric.

On a bowl it behaves like Newton's method, and elsewhere like Bayesian optimisation.
"""

from dataclasses import dataclass, replace
from functools import partial

from thalweg.acquisition.functions import ExpectedImprovement
from thalweg.methods.model_based.branching import BranchingSearch
from thalweg.methods.model_based.designs import AxisSteps, LatinHypercube
from thalweg.methods.model_based.exploring import Exploring
from thalweg.methods.model_based.parts import Parts
from thalweg.methods.model_based.probing import Probing
from thalweg.methods.model_based.rescaled import RescaledSearch
from thalweg.methods.model_based.sqp import exact_step
from thalweg.methods.protocol import Method, Search, Task
from thalweg.space.tree import most_active

MAX_PARAMETERS = 100  # the metric has d²/2 entries, which a window of points cannot inform past it
FIRST_SCOUTS = 6  # that are spread without a model
SCOUTS_PER_PARAMETER, SCOUTS_SHARE = 3, 0.6  # the most in all, and the most of the budget


def scouts(task: Task) -> int:
    """The trials that go to the whole box first. There are none where the user gave a start."""
    domain = task.domain
    offsets = abs(domain.middle) - domain.spacing(domain.middle)
    if domain.anchored.any() or (offsets[~domain.categorical] > 1e-9).any():
        return 0
    # With few parameters, a local search is soon under way.
    count = (domain.dim + most_active(domain)) / 2
    each = min(SCOUTS_PER_PARAMETER, (count + 3) / 4)
    return int(min(each * count, SCOUTS_SHARE * task.budget))


_EXPLORING = partial(Exploring.fitted, ExpectedImprovement())
SCOUTING = Parts(
    LatinHypercube(FIRST_SCOUTS), local=False, exact=_EXPLORING, noisy=_EXPLORING, confirming=0
)
PARTS = Parts(
    AxisSteps(),
    local=True,
    exact=exact_step,
    noisy=Probing.fitted,
    confirming=0.05,
    scouting=(SCOUTING, scouts),
)


@dataclass(frozen=True)
class GPNewton(Method):
    """A local Gaussian process with a quadratic part. It has nothing to tune."""

    name = "gp-newton"

    def search(self, task: Task) -> Search:
        if (count := most_active(task.domain)) > MAX_PARAMETERS:
            raise ValueError(
                f"gp-newton takes at most {MAX_PARAMETERS} free parameters, not {count}"
            )
        if task.domain.conditions is not None:
            descend = partial(RescaledSearch, parts=replace(PARTS, scouting=None))
            return BranchingSearch(task, descend, scouts)
        return RescaledSearch(task, PARTS)
