"""How many trials a run may still ask for, by its budget and its `max_cost` together."""

from thalweg.methods.protocol import Task
from thalweg.running.costs import UNLIMITED
from thalweg.running.ledger import Ledger
from thalweg.space.domain import Domain


def default_budget(domain: Domain) -> int:
    return 100 + 50 * domain.dim


def horizon(task: Task, ledger: Ledger) -> int:
    """How many trials the run is expected to ask for in all."""
    if ledger.costs.tariff.limit is None:
        return task.budget
    if (left := ledger.costs.expected()) is not None:
        return min(ledger.asked + left, task.budget)
    usual = default_budget(task.domain) * (1 + task.paired)
    return task.budget if task.budget < UNLIMITED else usual


def remaining(task: Task, ledger: Ledger) -> int:
    return max(horizon(task, ledger) - ledger.asked, 0)


def affordable(task: Task, ledger: Ledger) -> int:
    """How many trials `max_cost` lets start now. Those that are free get the default budget."""
    if ledger.costs.tariff.limit is None:
        return UNLIMITED
    count = ledger.costs.affordable()
    return remaining(task, ledger) if count == UNLIMITED else count
