"""What turns the output of a trial into its result: one number, or one for each goal."""

import math
from collections.abc import Iterable
from typing import Any, Protocol

from thalweg import History, Measurement
from thalweg.cli.config import Config
from thalweg.cli.programs.named_numbers import NamedNumbers, Stated
from thalweg.cli.programs.scores import Absent, Score, Scorer, Unreadable, error_from, printed_limit
from thalweg.cli.tables.spaced import number_in
from thalweg.cli.text import is_missing
from thalweg.running.reporting import Reporter

UNIT_NOTE = "unit of {}"


class OutputReader(Protocol):
    @property
    def identity(self) -> dict[str, Any]:
        """Its settings, beyond `pattern` and `take`, that decide what is read."""

    def read(self, lines: Iterable[str], source: str) -> Measurement:
        """Raises Unreadable. `lines` can be gone through again, and come from the `source`."""


class OneNumber:
    def __init__(self, config: Config) -> None:
        self.scorer = Scorer(config.pattern, config.take, config.engine is not None)
        self.identity: dict[str, Any] = {}

    def read(self, lines: Iterable[str], source: str) -> Measurement:
        return Measurement(*self.scorer.read(lines))


class GoalNumbers:
    """Each goal by its name or its pattern. The only one that is measured needs neither."""

    def __init__(self, config: Config) -> None:
        self.goals = {name: config.goals[name] for name in config.results}
        only, take = len(self.goals) == 1, "last" if config.steps else config.take
        if config.pattern and not only:
            raise ValueError("with several goals, each has its own pattern, in the TOML file")
        patterns = {name: goal.pattern or config.pattern for name, goal in self.goals.items()}
        self.scorers = {n: Scorer(p, take, False) for n, p in patterns.items() if p}
        self.unnamed = Scorer(None, take, False) if only else None
        self._curved, self._first = config.curved, NamedNumbers([config.curved], take)
        errors = [goal.error for goal in self.goals.values() if goal.error]
        names = [name for name in self.goals if name not in self.scorers]
        self.named = NamedNumbers([*names, *errors], take) if names or errors else None
        self.identity = {f"pattern of {name}": goal.pattern for name, goal in self.goals.items()}
        self.identity |= {f"error of {name}": goal.error for name, goal in self.goals.items()}
        self._notes: dict[str, Any] = {}

    def recall(self, history: History) -> None:
        """Units have to be those of the trials so far."""
        for trial in history:
            self._notes = trial.notes | self._notes

    def read(self, lines: Iterable[str], source: str) -> Measurement:
        if (found := self._read(lines, source, list(self.goals), whole=True)) is None:
            raise Unreadable(f"in {source}, no goal has a value")
        return found

    def beside_curve(
        self, curve: Reporter, lines: Iterable[str], source: str
    ) -> Measurement | None:
        """The other goals: as printed with the best of the reports, or else last."""
        names = [name for name in self.goals if name != self._curved]
        values = [report.value for report in curve.reports if math.isfinite(report.value)]
        if not (names and values):
            return None
        best = (max if self.goals[self._curved].kind.sign < 0 else min)(values)
        own = [line for line in lines if number_in(self._first.in_line(line) or "") == best]
        return self._read([*lines, *own[:1]], source, names, curve.at_end or not curve.halted)

    def _read(
        self, lines: Iterable[str], source: str, names: list[str], whole: bool
    ) -> Measurement | None:
        """Unless the run was `whole`, any goal may be missing."""
        try:
            stated = self.named.read(lines) if self.named else {}
            scores = {name: self._score(name, stated, lines, whole) for name in names}
            notes = self._units({name: stated[name] for name in stated if scores.get(name)})
        except Unreadable as error:
            raise Unreadable(f"in {source}, {error}") from None
        values = {name: score and Measurement(*score) for name, score in scores.items()}
        return Measurement(values, notes=notes) if any(scores.values()) else None

    def _score(
        self, name: str, stated: dict[str, Stated], lines: Iterable[str], whole: bool
    ) -> Score | None:
        goal = self.goals[name]
        try:
            if name in stated:
                score = _stated(name, stated[name], goal.optional)
            elif name in self.scorers:
                score = self.scorers[name].read(lines)
            else:
                score = self._unnamed(name, lines)
        except Absent:
            if goal.optional or not whole:
                return None
            raise
        if score is None or goal.error is None:
            return score
        if goal.error not in stated:
            assert self.named is not None
            raise self.named.absence(goal.error, lines)
        return Score(score.value, error_from(stated[goal.error].value))

    def _unnamed(self, name: str, lines: Iterable[str]) -> Score:
        assert self.named is not None
        try:
            if self.unnamed is not None:
                return self.unnamed.read(lines)
        except Absent:
            pass
        raise Absent(
            f"{self.named.absence(name, lines)}. Name the goal as it is printed, give it a pattern,"
            " or if some trials do not measure it, optional = true"
        )

    def _units(self, stated: dict[str, Stated]) -> dict[str, str]:
        """Programs that print 900 ms go on to print 1.1 s."""
        units = {UNIT_NOTE.format(name): each.unit for name, each in stated.items()}
        for (note, unit), (name, each) in zip(units.items(), stated.items(), strict=True):
            if (usual := self._notes.setdefault(note, unit)).rstrip("s") != unit.rstrip("s"):
                raise Unreadable(
                    f"line {each.line}: {name!r} has the unit {unit!r}, but had {usual!r} in"
                    " another trial, and units are not converted"
                )
        return units if any(units.values()) else {}


def _stated(name: str, stated: Stated, optional: bool) -> Score | None:
    """NaN is what a computation gives when it goes wrong; null is written on purpose."""
    if limit := printed_limit(stated.value):
        return Score(limit)
    value = number_in(stated.value)
    if is_missing(stated.value) and (value is None or optional):
        return None
    if value is None or not math.isfinite(value):
        raise Unreadable(f"line {stated.line}: {name!r} is {stated.value}")
    return Score(value, error_from(stated.err))
