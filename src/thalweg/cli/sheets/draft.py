"""`thalweg init`: drafts the TOML file for a sheet, and asks or marks what that cannot tell."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from thalweg.cli.campaign import LISTED
from thalweg.cli.goals import WORDS, from_flag, kind_of
from thalweg.cli.meanings import MEANINGS, WAITING, key_of, read_words, unexplained
from thalweg.cli.parameters import typed
from thalweg.cli.settings import MARK, MARKED
from thalweg.cli.sheets.listing import MOST_TYPED
from thalweg.cli.sheets.patterns import condition_of, describes, mixture_in, tried
from thalweg.cli.sheets.records import PRIORITY
from thalweg.cli.sheets.roles import Role, roles_in
from thalweg.cli.tables.columns import Columns, Place, columns_of, headed_tables, is_numeral
from thalweg.cli.tables.table import UNCOMPUTED
from thalweg.cli.terminal import echo, inform, printable
from thalweg.cli.text import is_number, listed, plain, spelled, unknown

FEW_WAITING = 24  # rows without a result, which are under way whatever else the sheet has


def at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def write_draft(
    sheet: Path, out: Path, goals: tuple[str, ...], worksheet: str | None, decimal: str | None
) -> None:
    if out.exists():
        raise ValueError(f"{out} exists already. Edit that, or name another file with --out")
    wanted = dict(from_flag(flag, "--goal") for flag in goals)
    tables = headed_tables(Place(sheet, worksheet), list(wanted))
    if tables[0].table.worksheet is None:
        tables = tables[:1]
    found = [columns_of(own.table, own.row, decimal) for own in tables]
    found.sort(key=lambda own: (len(own.headings(wanted)), _has_results(own)), reverse=True)
    try:
        text = "\n".join(Draft(found[0], found[1:], wanted, at_a_terminal()).lines()) + "\n"
    except ValueError as error:
        if "decimal =" in str(error):
            error.add_note("For init, that is --decimal . or --decimal ,")
        raise
    with out.open("x", encoding="utf-8") as file:
        file.write(text)
    echo(text, nl=False)
    marks = sum(MARKED.match(line) is not None for line in text.splitlines())
    task = f'Fill in each "{MARK}" ({marks} in all), check the rest' if marks else "Check it"
    files = [sheet] if out == sheet.with_suffix(".toml") else [out, sheet]
    command = shlex.join(["thalweg", "suggest", *map(str, files), "-n", "8"])
    inform(f"\nWrote {out}. {task}, and then run: {command}")


def _confirm(question: str) -> bool:
    return click.confirm(printable(question), None, err=True)


def _has_results(columns: Columns) -> bool:
    return Role.RESULT in roles_in(columns, []).values()


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_line(key, own) for key, own in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _line(key: str, value: Any, remark: str = "") -> str:
    return f"{_key(key)} = {_toml(value)}" + f"  # {remark}" * bool(remark)


class Draft:
    """`others` are the other worksheets. `wanted` has the goals that were given as options."""

    def __init__(
        self, columns: Columns, others: list[Columns], wanted: dict[str, str], asking: bool
    ) -> None:
        self.columns, self.others, self.asking = columns, others, asking
        headings = columns.headings(wanted)
        if lacking := [name for name in wanted if name not in headings]:
            raise unknown("column", lacking[0], columns.cells)
        self.goals = {headings[name]: _goal(text) for name, text in wanted.items()}
        self.roles = roles_in(columns, list(self.goals))
        self.words: dict[str | None, dict[str, Any]] = {None: {}}

    def _ask(self, question: str, read: Callable[[str], Any], default: str | None = None) -> Any:
        if not self.asking:
            return MARK

        def checked(text: str) -> Any:
            try:
                return read(text.strip())
            except ValueError as error:
                raise click.UsageError(printable(str(error))) from None

        return click.prompt(printable(question), default, value_proc=checked, err=True)

    def _with(self, role: Role) -> list[str]:
        return [heading for heading, own in self.roles.items() if own is role]

    def _settable(self) -> list[str]:
        return [h for h, role in self.roles.items() if role in (Role.SETTING, Role.UNCLEAR)]

    def lines(self) -> Iterator[str]:
        top, goals = self._goals()
        for heading in self._with(Role.UNCLEAR) + self._with(Role.DOUBTFUL) if self.asking else ():
            if self.columns.filled(heading):
                is_set = _confirm(f"Do you set {heading!r} yourself?")
                self.roles[heading] = Role.SETTING if is_set else Role.DOUBTFUL
        if not self._settable():
            raise ValueError(
                f"{self.columns.table} has no column of settings: {listed(self.roles)}"
            )
        listing, mixture = self._candidates(), mixture_in(self.columns, self._settable())
        parameters = [self._parameter(name, bool(listing)) for name in self._with(Role.SETTING)]
        yield from (*top, *self._whereabouts(), *listing)
        if mixture:
            yield _line("constraints", [mixture], "as in every row")
        yield from (*goals, "", "[parameters]  # what you set: delete any that you measure")
        yield from parameters
        for heading in self._with(Role.UNCLEAR):
            own = _toml(tried(self.columns, heading, False)[0])
            yield _line(heading, MARK, f"measured? Then delete this line. If you set it: {own}")
        for heading in self._with(Role.DOUBTFUL):
            entry, _ = tried(self.columns, heading, False)
            yield f"# {_line(heading, entry, 'if you set this yourself')}"
        rest = self._with(Role.RECORD) + self._with(Role.RESULT) * (MARK not in self.goals)
        if rest := [heading for heading in rest if heading not in ("", *self.goals)]:
            yield f"# Not taken for settings: {listed(rest)}"
        yield from self._words()

    def _goals(self) -> tuple[list[str], list[str]]:
        """The lines for the top, and for a table. Of several likely results, none is assumed."""
        likely = self._with(Role.RESULT) or self._with(Role.DOUBTFUL)
        if not self.goals:
            names = likely if len(self._with(Role.RESULT)) == 1 else [MARK]
            if self.asking:
                question = (
                    f"Which column is the result, of {listed(self.roles)}? Commas join several"
                )
                names = self._ask(question, self._columns, likely[0] if len(likely) == 1 else None)
            for name in names:
                self.goals[name] = self._ask(f"What is wanted of {name!r}: {WORDS}?", _goal)
                self.roles |= {name: Role.RESULT} if name != MARK else {}
        for heading in likely if MARK in self.goals else self.goals:
            numeric = self.columns.is_numeric(heading) or self.roles[heading] is Role.RESULT
            for cell in self.columns.filled(heading) if numeric else ():
                if cell is not UNCOMPUTED and (word := unexplained(cell)):
                    self._explain(None, word, f"{word!r} under {heading!r}")
        if len(self.goals) > 1:
            return [], ["", "[goals]", *(_line(name, goal) for name, goal in self.goals.items())]
        ((name, goal),) = self.goals.items()
        such = f", such as {listed(likely)}" * (name == MARK and bool(likely))
        what = "result" if name == MARK else repr(name)
        which = f'"maximize" if a high {what} is good, or "minimize"'
        lines = [_line("objective", name, f"the column of results{such}")]
        return [*lines, _line("goal", goal, which * (goal == MARK))], []

    def _columns(self, text: str) -> list[str]:
        names = [text] if self.columns.headings([text]) else list(map(str.strip, text.split(",")))
        headings = self.columns.headings(names)
        if lacking := [name for name in names if name not in headings]:
            raise unknown("column", lacking[0], self.columns.cells)
        return [headings[name] for name in names]

    def _explain(self, column: str | None, word: str, what: str) -> None:
        def read(text: str) -> Any:
            read_words({word: (value := typed(text))})
            if column is not None and not is_number(value):
                raise ValueError("write a number")
            return value

        own = self.words.setdefault(column, {})
        if key_of(word) not in map(key_of, own):
            own[word] = self._ask(
                f"What does {what} mean: {'a number' if column else MEANINGS}?", read
            )

    def _words(self) -> Iterator[str]:
        for column, own in self.words.items():
            if own:
                yield from ("", "[words]" if column is None else f"[words.{_key(column)}]")
                for word, meaning in own.items():
                    advice = f"the number that {'it' if word else 'an empty cell'} stands for"
                    yield _line(word, meaning, (advice if column else MEANINGS) * (meaning == MARK))

    def _whereabouts(self) -> Iterator[str]:
        if self.others:
            rest = listed(own.table.worksheet for own in self.others)
            yield _line("worksheet", self.columns.table.worksheet, f"the others are {rest}")
        results = self._with(Role.RESULT)
        for own in self.others:
            found = own.headings([*self._with(Role.SETTING), *results])
            if found.keys() & results and len(found) > 2:
                line = _line("related", [{"worksheet": own.table.worksheet}])
                yield f"# {line}  # to learn from it, if it is an earlier campaign"
                break
        if self.columns.decimal:
            yield _line("decimal", self.columns.decimal)
        for heading in self._with(Role.PLATE)[:1]:
            whole = "" not in self.columns.cells[heading]
            remark = "results may shift from one to the next" if whole else "once each row has one"
            yield "# " * (not whole) + _line("plate", heading, remark)

    def _candidates(self) -> list[str]:
        results = [self.columns.cells[h] for h in self.goals if h in self.columns.cells]
        results = results or [self.columns.cells[heading] for heading in self._with(Role.RESULT)]
        rows = [set(map(plain, cells)) for cells in zip(*results, strict=True)]
        waiting = [words for words in rows if words <= set(WAITING)]
        if any(LISTED in words for words in waiting) and self.columns.headings([PRIORITY]):
            return [
                _line("candidates", LISTED, "as in EDBO+: choose among the rows without a result")
            ]
        if len(waiting) <= min(MOST_TYPED, max(2 * (len(rows) - len(waiting)), FEW_WAITING)):
            return []
        what = f"the {len(waiting):,} rows without a result"
        if not self.asking:
            advice = f'"{LISTED}" to choose among {what}; false if all are being run'
            return [_line("candidates", MARK, advice)]
        chosen = _confirm(f"Should thalweg choose among {what}? If not, all are being run")
        return [_line("candidates", chosen and LISTED)]

    def _parameter(self, heading: str, listing: bool) -> str:
        entry, remark = tried(self.columns, heading, listing)
        settings, remark = self._with(Role.SETTING), remark * (not listing)
        if "choices" not in entry and not listing and self.asking:
            seen = entry.get("levels") or [entry["low"], entry["high"]]
            usual = (", " if "levels" in entry else " to ").join(map(str, seen))
            question = f"What may {heading!r} be: LOW to HIGH, or numbers with commas?"
            given = self._ask(question, _numbers, None if MARK in seen else usual)
            if not given.items() <= entry.items():
                entry = given
            remark = ""
        if when := condition_of(self.columns, heading, settings):
            entry["when"] = when
        elif "choices" not in entry:
            for cell in dict.fromkeys(self.columns.cells[heading]):
                if not is_numeral(cell) and cell is not UNCOMPUTED:
                    what = repr(cell) if cell else "an empty cell"
                    self._explain(heading, spelled(cell), f"{what} under {heading!r}")
        elif "" in self.columns.cells[heading]:
            entry["choices"].append("")
            remark = '"" is an empty cell'
        tables = self.others if "choices" in entry else []
        for described in [t for t in tables if describes(t, heading, entry["choices"], settings)][
            :1
        ]:
            entry["features"] = {"worksheet": described.table.worksheet}
            if (count := len(described.rows)) > len(entry["choices"]) and not listing:
                remark = f"those tried: delete choices to allow all {count} in that worksheet"
        return _line(heading, entry, remark)


def _goal(text: str) -> str:
    try:
        kind = str(kind_of(text))
    except ValueError as error:
        raise ValueError(f"the goal {error}") from None
    return kind if kind in ("maximize", "minimize") else text


def _numbers(text: str) -> dict[str, Any]:
    span = re.split(r"\s+to\s+|:|\.\.", text)
    values = [typed(part.strip()) for part in (span if len(span) == 2 else text.split(","))]
    if not all(map(is_number, values)) or (len(span) == 2 and values[0] > values[1]):
        raise ValueError("write as in 20 to 90, or 0.5, 1, 2")
    return (
        {"low": values[0], "high": values[1]} if len(span) == 2 else {"levels": sorted(set(values))}
    )
