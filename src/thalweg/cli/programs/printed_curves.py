"""Reads a value for each step from the lines that a program prints as it goes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from thalweg.base.outcome import Report
from thalweg.cli.config import Config
from thalweg.cli.programs.named_numbers import NamedNumbers
from thalweg.cli.programs.printed_tables import TableScanner
from thalweg.cli.programs.scores import ALONE, Scorer, Unreadable, as_float, cleaned, whole_group
from thalweg.cli.text import MAX_QUOTED, plain

STEP_NAMES = ("epoch", "step", "iteration", "iter", "round", "generation")  # the first there counts
LABELS = [
    re.compile(rf"(?<![\w/])(?<!best ){name}[\"']?[\s:=#\[(\"']*(\d+(?:\.\d+)?)", re.IGNORECASE)
    for name in STEP_NAMES
] + [re.compile(r"^\[(\d+)\]\s")]  # as gradient boosters count
BAR_COUNT = re.compile(r"\| *(\d+)/(\d+) \[")
UNNAMED = "objective"


class Printed(NamedTuple):
    step: float | None
    value: float


class CurveFormat:
    """How a program prints its values, with what its trials so far have shown of its habits.

    Attributes
    ----------
    repeats
        Whether it prints a step on several lines, of which the last counts; None until known.
    endless
        Whether it goes on after the last step.
    """

    def __init__(self, config: Config) -> None:
        self.name, self.steps = config.curved or UNNAMED, config.steps or 0
        own = config.goals[self.name].pattern if config.goals else None
        self.pattern = Scorer(own or config.pattern, None, False).pattern
        self.named = NamedNumbers([self.name], "last")
        self.repeats: bool | None = None
        self.endless = False

    def nothing_in(self, last: str) -> Unreadable:
        if self.pattern is not None:
            why = f"no line matches the pattern {self.pattern.pattern!r}"
        elif self.name != UNNAMED:
            why = f"there is no number named {self.name!r}, as in '{self.name}=0.23'"
        else:
            why = "it must print a number on a line for each step, or have --objective or --pattern"
        ending = f"Its output ends with {last[-MAX_QUOTED:]!r}" if last else "It printed nothing"
        return Unreadable(f"{why}. {ending}")


class CurveReader:
    """Of one stream of one trial. Only where `bare` may a value stand alone on its line."""

    def __init__(self, form: CurveFormat, bare: bool) -> None:
        self.form, self.last_line, self.numbered = form, "", False
        self._bare, self._had_bare = bare and form.name == UNNAMED, False
        self._header = ""  # of a table
        self._bar_start: int | None = None
        self._held: Printed | None = None  # which a later line may still replace
        self._settled: Printed | None = None  # the last that stood on a whole line
        self._step: float | None = None  # of the last report
        self._went_back: float | None = None

    def read(self, text: str, final: bool) -> Iterator[Report]:
        """Take a line, or unless `final`, one that a carriage return lets the next overwrite."""
        if line := cleaned(text).replace("\b", "").strip():
            self.last_line = line
            if (printed := self._printed(line)) is not None and self._is_next(printed):
                self._learn_habit(printed)
                if self._held and self._held.step not in (None, printed.step):
                    yield from self.flush()
                if printed.step is None or printed.step != self._step:
                    self._held = printed
        if final and self._held is not None:
            self._settled = self._held
            if self._held.step is None or self.form.repeats is False:
                yield from self.flush()

    def _is_next(self, printed: Printed) -> bool:
        """Whether it belongs to the curve, and is no summary such as of the best epoch."""
        if (step := printed.step) is None:
            return not self.numbered
        if not self.numbered and self._step is not None:
            raise Unreadable(f"{self.last_line!r} has a step, but the values before it had none")
        if not self.numbered and step > self.form.steps:
            raise Unreadable(
                f"its first value is for step {step:g}, but steps is {self.form.steps}: give steps"
                " as the program counts them"
            )
        self.numbered, latest = True, self._held.step if self._held else self._step
        went_back = self._went_back
        self._went_back = step if latest is not None and step < latest else None
        if went_back is not None and self._went_back is not None and step > went_back:
            raise Unreadable(f"its steps start again, in {self.last_line!r}: print one curve")
        return self._went_back is None

    def _learn_habit(self, printed: Printed) -> None:
        before, form = self._settled, self.form
        if before is not None and before.step is not None and printed.value != before.value:
            form.repeats = bool(form.repeats) or printed.step == before.step

    def flush(self) -> Iterator[Report]:
        if (held := self._held) is not None:
            self._held, self._step = None, (self._step or 0) + 1 if held.step is None else held.step
            yield Report(self._step, held.value)

    def _printed(self, line: str) -> Printed | None:
        form = self.form
        if form.pattern is not None:
            if not (matches := list(form.pattern.finditer(line))):
                return None
            named = (found := matches[-1]).groupdict()
            step = as_float(named["step"]) if named.get("step") else self._step_in(line)
            return Printed(step, as_float(whole_group(found, "value" if "value" in named else 1)))
        if self._bare and ALONE.fullmatch(line):
            self._had_bare = True
            return Printed(None, as_float(line))
        if plain(form.name) not in plain(line):
            return self._row(line) if self._header else None
        if (stated := form.named.in_line(line)) is None:
            self._header = (
                line if any(name in line.lower() for name in STEP_NAMES) else self._header
            )
            return None
        if self._had_bare:
            raise Unreadable(f"it printed a number alone on a line, and then {line!r}")
        self._bare = False
        return Printed(self._step_in(line), as_float(stated)) if ALONE.fullmatch(stated) else None

    def _row(self, line: str) -> Printed | None:
        name = self.form.name
        for row in TableScanner((), [name, *STEP_NAMES]).rows([self._header, line]):
            steps = [each for each in STEP_NAMES if each in row.header.places]
            if row.fits and steps and name in row.header.places:
                cells = row.cell(steps[0]), row.cell(name)
                if all(map(ALONE.fullmatch, cells)):
                    return Printed(*map(as_float, cells))
                if ALONE.fullmatch(cells[0]) and any(map(str.isdigit, cells[1])):
                    raise Unreadable(f"{name!r} is {cells[1]!r}, not a plain number, in {line!r}")
        return None

    def _step_in(self, line: str) -> float | None:
        for label in LABELS:
            if found := label.search(line):
                return float(found[1])
        if (bar := BAR_COUNT.search(line)) and int(bar[2]) == self.form.steps:
            # A bar that has a value before it has counted anything is always one step behind.
            self._bar_start = int(bar[1]) if self._bar_start is None else self._bar_start
            return min(int(bar[1]) + (self._bar_start == 0), self.form.steps)
        return None
