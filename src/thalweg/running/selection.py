"""Which method a run uses. `auto` chooses again as constraints, plates and limits come to light."""

import math
from dataclasses import replace

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.bayesian import Bayesian
from thalweg.methods.choose import FEW_PARAMETERS, choose
from thalweg.methods.gp_newton import GPNewton
from thalweg.methods.multiobjective import ExpectedHypervolume, for_goals
from thalweg.methods.plain import Fixed
from thalweg.methods.plates.choosing import LARGE, first_by_plate
from thalweg.methods.protocol import Method, Search, Task
from thalweg.running.coarse_levels import CoarseLevels
from thalweg.running.ledger import Ledger


class Selection:
    """Starts searches, or says why the user's method cannot serve.

    Attributes
    ----------
    given
        The user's method; None for `auto`.
    chosen
        The method in use, and the reason for it.
    by_plates
        Whether its search must handle plates.
    name, description, handles_constraints, handles_plates, by_goals, tries_each_once
        Of the search that was started last.
    """

    def __init__(
        self, given: Method | None, task: Task, ledger: Ledger, levels: CoarseLevels | None
    ) -> None:
        self.given, self.task, self.ledger, self.levels = given, task, ledger, levels
        guided = bool(task.related) and not isinstance(task.goal, Misfit)
        self.by_plates = task.domain.pool is not None or guided

    def build(self, task: Task, constrained: bool = False) -> Search:
        """Choose a method afresh, and start its search."""
        self.by_plates |= self._needs_adjusting
        self.chosen: tuple[Method, str]
        if not task.domain.dim:
            self.chosen = Fixed(), "nothing to search"
        elif not self.ledger.scalar:
            self.chosen = for_goals(task, self.given)
        elif self.given is None:
            self.chosen = choose(task, constrained or self._constrained)
        else:
            self.chosen = self.given, ""
        return self.start(task)

    def start(self, task: Task) -> Search:
        """A search by the chosen method, or by the one that has to stand in for it."""
        method, reason = self.chosen
        if self.by_plates and task.paired:
            return self._start_for_plates(task, method)
        lent = task if self.levels is None else replace(task, observations=self.levels.observations)
        search = method.search(lent)
        if search.successor is not None:
            self.chosen = search.successor
            return self.start(task)
        if self.by_plates and not search.handles_plates and task.domain.dim:
            return self._start_for_plates(task, method)
        if task.paired and not search.handles_pairs:
            raise ValueError(f"method {method.name!r} cannot use comparisons; use 'spsa'")
        self.name, self.handles_constraints = method.name, search.handles_constraints
        self.handles_plates = search.handles_plates
        self.by_goals = search.handles_goals or not self.ledger.scalar
        self.tries_each_once = search.keeps_model and 1 < task.domain.size < math.inf
        self.description = f"{method.name} ({reason})" if reason else method.name
        if self._constrained and not search.handles_constraints:
            return self.build_for_constraints(task)
        return search

    def build_for_constraints(self, task: Task) -> Search:
        if self.given is not None or task.paired:
            raise ValueError(f"method {self.name!r} cannot honour constraints; use 'gp-newton'")
        return self.build(task, constrained=True)

    def build_for_plates(self, task: Task) -> Search:
        """A refusal leaves all as it was, since the next batch may do without restrictions."""
        before, self.by_plates = (self.by_plates, self.chosen), True
        try:
            return self.build(task)
        except ValueError:
            self.by_plates, self.chosen = before
            raise

    @property
    def outgrown(self) -> bool:
        """Whether the results have shown the choice to be wrong, as by a goal left unmeasured."""
        if self.ledger.adjusted and not self.handles_plates and self._needs_adjusting:
            return True
        return not (self.ledger.scalar or self.by_goals)

    def outgrown_by(self, count: int) -> bool:
        """Local steps would fill a large plate with near copies, and try few options."""
        if count < LARGE or self.given is not None or self.name != GPNewton.name:
            return False
        domain, single = self.task.domain, self.ledger.space.declared.fidelity is None
        return domain.conditions is None and single and first_by_plate(domain, count)

    @property
    def _constrained(self) -> bool:
        return self.task.domain.region is not None or bool(self.ledger.limits)

    @property
    def _needs_adjusting(self) -> bool:
        """Whether `auto` has met limits or plates, which only a campaign's model allows for."""
        task = self.task
        suits = 0 < task.domain.dim <= FEW_PARAMETERS and not isinstance(task.goal, Misfit)
        return self.ledger.adjusted and self.given is None and suits and not task.paired

    def _start_for_plates(self, task: Task, unable: Method) -> Search:
        what = "candidates" if task.domain.pool is not None else "fixed, shared or exclude"
        if task.related and (task.paired or unable is self.given):
            who = "comparisons" if task.paired else f"method {unable.name!r}"
            raise ValueError(f"{who} cannot use related campaigns; 'auto' and 'bo' can, on values")
        if task.paired:
            raise ValueError(f"comparisons cannot be kept to {what}")
        if unable is self.given:
            raise ValueError(f"method {unable.name!r} cannot keep to {what}; use 'auto' or 'bo'")
        method = Bayesian() if self.ledger.scalar else ExpectedHypervolume()
        self.chosen = method, "a campaign" if task.laboratory or self.ledger.adjusted else "plates"
        return self.start(task)
