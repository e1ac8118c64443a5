"""Methods for several goals: one with a model of each, and one for cheap functions."""

from dataclasses import dataclass

from thalweg.base.multiobjective.goals import Goals
from thalweg.methods.bayesian import Bayesian
from thalweg.methods.multiobjective.evolution import EvolutionSearch
from thalweg.methods.multiobjective.search import HypervolumeSearch
from thalweg.methods.protocol import Method, Search, Task

MOST_MODELLED_PARAMETERS = 100  # with more, a model's window of points says little
CHEAP = 1000  # with a larger budget, a step with models would cost more than an evaluation
OPENING = 150  # trials with models that then still pay


@dataclass(frozen=True)
class ExpectedHypervolume(Method):
    """A Gaussian process for each goal; it tries what is expected to add most to the front.

    Parameters
    ----------
    until
        The number of trials after which `Evolution` takes over, if it is to.
    """

    name = "ehvi"

    until: int | None = None

    def search(self, task: Task) -> Search:
        handover = None if self.until is None else (self.until, (Evolution(), "a large budget"))
        return HypervolumeSearch(task, _checked(task, self.name), handover)


@dataclass(frozen=True)
class Evolution(Method):
    """Breeds from the best trade-offs so far, as NSGA-II does. It fits no model."""

    name = "evolution"

    def search(self, task: Task) -> Search:
        return EvolutionSearch(task, _checked(task, self.name))


GOAL_METHODS: dict[str, Method] = {m.name: m for m in (ExpectedHypervolume(), Evolution())}


def for_goals(task: Task, asked: Method | None) -> tuple[Method, str]:
    """The method where the goals cannot be put as one loss under exact limits, and why."""
    if asked is not None and asked.name in GOAL_METHODS:
        return asked, ""
    if asked is not None and not task.goal.scalar:
        if asked in (Bayesian(), Bayesian(laboratory=True)):
            return ExpectedHypervolume(), ""
        raise ValueError(
            f"method {asked.name!r} with these settings follows one measured value; for these"
            " goals use 'auto', 'ehvi' or 'evolution'"
        )
    if task.domain.dim > MOST_MODELLED_PARAMETERS:
        return Evolution(), "many parameters"
    reason = "goals that are missing, or limits with errors" if task.goal.scalar else "goals"
    return ExpectedHypervolume(OPENING if task.budget > CHEAP else None), reason


def _checked(task: Task, name: str) -> Goals:
    if not isinstance(task.goal, Goals):
        raise ValueError(f"method {name!r} needs goals=, as in thalweg.optimize")
    return task.goal
