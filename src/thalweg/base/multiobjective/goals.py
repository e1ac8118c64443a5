"""Several goals as one `Goal`: their signs, which outcomes are feasible, and which are best.

Shapes: n outcomes of k goals, of which m are optimised and the rest are limits. Arrays of *signed*
values are (n, k), and arrays of losses (n, m).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from thalweg.base.goal import Goal, ranking, violation
from thalweg.base.multiobjective.kinds import (
    AtMost,
    Kind,
    Limit,
    Match,
    Maximize,
    Optimised,
    as_plain,
    read_kind,
)
from thalweg.base.multiobjective.outputs import GoalOutputs
from thalweg.base.outcome import NO_DETAILS, Outcome
from thalweg.base.outputs import read_number

MAX_OPTIMISED = 20  # past ten or so, nearly every trial is a best trade-off
MAX_GOALS = 100  # with the limits: each has a model of its own
BEYOND = 0.1  # of the front's extent: how far past its worst values hypervolumes begin
MOST_EXACT_WORK, APPROXIMATING = 1e7, 20_000  # an exact volume costs up to n^(m/2); else these rays


@dataclass(frozen=True, kw_only=True)
class Goals(Goal):
    """As a plain `Goal`, it stands for its `lead`, under its limits.

    Attributes
    ----------
    names, kinds, noises
        For each goal. Those of a list are "f[0]", "f[1]", …, and a noise is None unless stated.
    named
        Whether they were given by name.
    """

    kinds: tuple[Kind, ...]
    noises: tuple[float | None, ...]
    named: bool

    @classmethod
    def read(cls, goals: Any, noise: Any = None) -> Self:
        """From the keywords `goals` and `noise`."""
        if not isinstance(goals, Mapping | list | tuple) or not goals:
            raise ValueError(
                'goals must be a dict such as {"yield": "max", "cost": AtMost(40)}, or a list such'
                f' as ["min", "min"], not {goals!r}'
            )
        named = isinstance(goals, Mapping)
        given = dict(goals) if named else {f"f[{j}]": kind for j, kind in enumerate(goals)}
        if odd := [name for name in given if not (isinstance(name, str) and name)]:
            raise ValueError(f"a goal's name must be text, not {odd[0]!r}")
        kinds = tuple(read_kind(*item) for item in given.items())
        optimised = [kind for kind in kinds if isinstance(kind, Optimised)]
        if len(optimised) > MAX_OPTIMISED or len(kinds) > MAX_GOALS:
            raise ValueError(
                f"a run takes at most {MAX_OPTIMISED} goals to optimise, and {MAX_GOALS} with the"
                f" limits, not {len(optimised)} and {len(kinds)}"
            )
        if all(kind.formula for kind in kinds):
            raise ValueError("every goal has a formula; at least one must be measured")
        noises = zip(kinds, _noises(noise, list(given)), strict=True)
        return cls(
            maximize=(optimised or kinds)[0].sign < 0,
            names=tuple(given),
            kinds=kinds,
            noises=tuple(0.0 if kind.formula else size for kind, size in noises),
            named=named,
        )

    def with_constraints(self, count: int) -> Self:
        """With a limit for each of so many measured constraints, after the goals."""
        return replace(
            self,
            names=(*self.names, *(f"constraints[{j}]" for j in range(count))),
            kinds=(*self.kinds, *[AtMost(0)] * count),
            noises=(*self.noises, *[0.0 if set(self.noises) == {0} else None] * count),
        )

    def only(self, positions: Sequence[int]) -> Self:
        """These goals, in this order."""
        parts = {name: getattr(self, name) for name in ("names", "kinds", "noises")}
        chosen: Any = {name: tuple(part[j] for j in positions) for name, part in parts.items()}
        return replace(self, **chosen)

    @cached_property
    def optimised(self) -> dict[int, Optimised]:
        """By their positions among the goals."""
        return {j: kind for j, kind in enumerate(self.kinds) if isinstance(kind, Optimised)}

    @cached_property
    def limits(self) -> dict[int, Limit]:
        return {j: kind for j, kind in enumerate(self.kinds) if isinstance(kind, Limit)}

    @cached_property
    def formulas(self) -> dict[int, Callable[[Any], float]]:
        return {j: kind.formula for j, kind in enumerate(self.kinds) if kind.formula}

    @cached_property
    def signs(self) -> np.ndarray:
        """Values times these are signed, and the reverse."""
        return np.array([kind.sign for kind in self.kinds])

    @cached_property
    def lead(self) -> int:
        """The position of the first goal to optimise, or without any, of the first."""
        return next(iter(self.optimised), 0)

    @property
    def curved(self) -> int | None:
        kind = self.optimised.get(self.lead)
        return None if kind is None or kind.formula or isinstance(kind, Match) else self.lead

    def index(self, goal: str | int) -> int:
        """The position of a goal that is given by its name or its position."""
        if goal in self.names:
            return self.names.index(goal)
        if isinstance(goal, int) and 0 <= goal < len(self.names):
            return goal
        raise ValueError(f"there is no goal {goal!r}; the run has {list(self.names)}")

    def present(self, numbers: np.ndarray) -> Any:
        """A number for each goal, (k,), as the goals were given: in a dict or in a row."""
        return dict(zip(self.names, numbers.tolist(), strict=True)) if self.named else +numbers

    def __str__(self) -> str:
        return "; ".join(map("{}: {}".format, self.names, self.kinds))

    @cached_property
    def outputs(self) -> GoalOutputs:
        return GoalOutputs(self.names, self.named, frozenset(self.names[j] for j in self.formulas))

    def keywords(self) -> tuple[dict[str, Any], dict[str, str]]:
        plain = list(map(as_plain, self.kinds))
        goals = dict(zip(self.names, plain, strict=True)) if self.named else plain
        noises = zip(self.names, self.noises, strict=True)
        noise = {name: size for name, size in noises if size is not None} or None
        formulas = ", ".join(repr(self.names[j]) for j in self.formulas)
        missing = {"goals": f"the formula of {formulas}"} if formulas else {}
        return {"goals": goals, "noise": noise}, missing

    def computed(self, x: Any) -> np.ndarray:
        """The formulas' values at x, (k,), with NaN for the other goals."""
        values = np.full(len(self.kinds), np.nan)
        for j, formula in self.formulas.items():
            value = read_number(formula(x), f"the formula of {self.names[j]!r}")
            values[j] = value if math.isfinite(value) else math.nan
        return values

    def completed(self, outcome: Outcome, trial: Any) -> Outcome:
        """With the formulas' values, and those that were only notes before they became goals."""
        noted: dict[int, Any] = {
            j: outcome.notes.get(name) for j, name in enumerate(self.names) if outcome.notes
        }
        noted = {j: note for j, note in noted.items() if type(note) in (int, float)}
        if outcome.error is not None or not (self.formulas or noted):
            return outcome
        values, columns = np.array(outcome.values), list(self.formulas)
        for j, note in noted.items():
            values[j] = note if math.isnan(values[j]) and math.isfinite(note) else values[j]
        try:
            values[columns] = self.computed(trial.x)[columns]
        except Exception:  # the result must not be lost; the search will meet the error too
            values[columns] = np.nan
        return replace(outcome, values=tuple(values.tolist()))

    def modelled(self, outcome: Outcome, row: Any) -> tuple[Any, Any]:
        return self.signs * outcome.values, super().modelled(outcome, row)[1]

    def loss(self, outcome: Outcome) -> float:
        return self._sign * outcome.values[self.lead] if len(outcome.values) else math.nan

    def loss_err(self, outcome: Outcome) -> float | None:
        err = outcome.errors[self.lead] if len(outcome.errors) else math.nan
        return None if math.isnan(err) else err

    def sides(self, outcome: Outcome) -> tuple[int, np.ndarray]:
        sides = self.signs * outcome.details.censored
        return int(sides[self.lead]), sides

    @property
    def limit_count(self) -> int:
        return len(self.limits)

    def constraints(self, outcome: Outcome) -> Sequence[float]:
        own = (kind.excess(kind.sign * outcome.values[j]) for j, kind in self.limits.items())
        return (*outcome.constraints, *own)

    @cached_property
    def scalar(self) -> bool:
        one = len(self.optimised) == 1 and not isinstance(self.kinds[self.lead], Match)
        # Such a search takes no errors of limits, and looks for their noise only with the loss's.
        exact = (0,) if self.noises[self.lead] is not None else (0, None)
        return one and not self.formulas and all(self.noises[j] in exact for j in self.limits)

    @property
    def attainable(self) -> bool:
        """Whether one point can meet every goal in full: there are only targets and limits."""
        return all(isinstance(kind, Match) for kind in self.optimised.values())

    def is_scalar_in(self, outcome: Outcome) -> bool:
        stated = len(outcome.errors) and any(outcome.errors[j] > 0 for j in self.limits)
        if (details := outcome.details) is not NO_DETAILS and self.limits:
            stated = stated or bool(details.censored) or details.plate is not None
        return not (stated or any(map(math.isnan, outcome.values)))

    def losses(self, signed: np.ndarray, doubt: np.ndarray | float = 0.0) -> np.ndarray:
        """(n, m), each made worse by its `doubt`, (n, k). What is unknown is infinite."""
        losses = np.empty((len(signed), len(self.optimised)))
        for column, (j, kind) in zip(losses.T, self.optimised.items(), strict=True):
            column[:] = kind.losses(signed[:, j])
        losses += np.broadcast_to(doubt, signed.shape)[:, list(self.optimised)]
        return np.where(np.isnan(losses), np.inf, losses)

    def violation(self, signed: np.ndarray, doubt: np.ndarray | float = 0.0) -> np.ndarray:
        """By how much each outcome breaks the limits, (n,): 0 if it meets them, given its doubt."""
        excess = np.empty((len(signed), len(self.limits)))
        for column, (j, kind) in zip(excess.T, self.limits.items(), strict=True):
            column[:] = kind.excess(signed[:, j])
        excess += np.broadcast_to(doubt, signed.shape)[:, list(self.limits)]
        unknown = np.isnan(excess)
        return violation(np.where(unknown, 0, excess)) + unknown.sum(1)

    def reference(self, front: np.ndarray, beyond: Any = BEYOND, least: Any = 0.0) -> np.ndarray:
        """The losses from which hypervolumes are measured, (m,): the user's, or past the front's.

        The front's extent counts as at least `least`.
        """
        given = np.array([kind.reference_loss for kind in self.optimised.values()])
        extent = np.maximum(np.ptp(front, axis=0), least)
        return np.where(np.isnan(given), front.max(0) + beyond * np.where(extent, extent, 1), given)

    def balance(self, front: np.ndarray) -> np.ndarray:
        """The rows of a front's losses from the most balanced to the least.

        Those within the reference come first, and then the nearest to the best value of each goal.
        """
        kinds, front = self.optimised.values(), np.where(np.isinf(front).all(0), 0, front)
        outside = (front > [kind.reference_loss for kind in kinds]).sum(1)
        known = np.ma.masked_invalid(front if outside.all() else front[outside == 0])
        best, extent = known.min(0).filled(0), known.ptp(0).filled(0)
        scales = [kind.scale or size or 1.0 for kind, size in zip(kinds, extent, strict=True)]
        gaps = (front - best) / scales * [kind.weight or 1.0 for kind in kinds]
        return ranking((gaps**2).sum(1), outside)

    @property
    def extremum(self) -> str:
        if self.scalar:
            return "maximum" if isinstance(self.kinds[self.lead], Maximize) else "minimum"
        return "point that meets the goals"


def undominated(losses: np.ndarray) -> np.ndarray:
    """The rows that no other beats in one loss and equals in the rest; of equals, the first."""
    import moocore  # only runs with goals need it

    if losses.shape[1] < 2 or not len(losses):
        return ranking(losses.sum(1))[:1]
    return np.flatnonzero(moocore.is_nondominated(np.nan_to_num(losses)))


def layers(losses: np.ndarray) -> np.ndarray:
    """For each row, (n,), a number that is least on the front, next on the front of the rest, …"""
    import moocore

    if losses.shape[1] < 2 or not len(losses):
        return np.asarray(losses.sum(1))
    return np.asarray(moocore.pareto_rank(np.nan_to_num(losses)))


def hypervolume(losses: np.ndarray, reference: np.ndarray) -> float:
    """Of what the losses dominate, up to the reference. With many goals it is estimated."""
    import moocore

    inside = losses[(losses < reference).all(1)]
    if not inside.size:
        return 0.0
    if inside.shape[1] == 1:
        return float(reference[0] - inside.min())
    if len(inside) ** (inside.shape[1] / 2) > MOST_EXACT_WORK and inside.shape[1] > 3:
        return float(moocore.hv_approx(inside, ref=reference, nsamples=APPROXIMATING))
    return float(moocore.hypervolume(inside, ref=reference))


def _noises(noise: Any, names: list[str]) -> list[float | None]:
    if isinstance(noise, Mapping):
        if unknown := [name for name in noise if name not in names]:
            raise ValueError(f"noise has {unknown[0]!r}, which is not one of the goals {names}")
        sizes = [noise.get(name) for name in names]
    elif isinstance(noise, list | tuple | np.ndarray) and len(noise) == len(names):
        sizes = list(noise)
    elif noise is None or len(names) == 1 or (isinstance(noise, Real) and not noise):
        sizes = [noise] * len(names)
    else:
        raise ValueError(
            "each goal has units of its own, so noise must be 0, or give a size for each goal, as"
            f" in {{{names[0]!r}: 0.5}} or a list; not {noise!r}"
        )
    for name, size in zip(names, sizes, strict=True):
        if size is not None and not (isinstance(size, Real) and 0 <= float(size) < math.inf):
            raise ValueError(f"the noise of {name!r} must be finite and at least 0, not {size!r}")
    return [None if size is None else float(size) for size in sizes]
