"""The settings of a campaign: where its other tables are, and what is possible today."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thalweg import AtMostOf, Forbidden
from thalweg.cli import checks
from thalweg.cli.conditions import Parameters, read_condition, value_of
from thalweg.cli.parameters import typed
from thalweg.cli.tables.columns import Place
from thalweg.cli.tables.formats import is_workbook
from thalweg.cli.tables.headings import named
from thalweg.cli.text import plain, unknown

LISTED = "pending"  # for `candidates`: the rows of the sheet itself that have no result
OF_TODAY = ("fixed", "shared", "exclude")
PLACE_KEYS = {"file": checks.path, "worksheet": checks.text, "objective": checks.text}
AT_MOST = re.compile(r"\s*at\s+most\s+(\d+)\s+of\s+(.+?)\s*", re.IGNORECASE | re.DOTALL)


def place_of(given: Any, folder: Path, sheet: Path | None) -> Place:
    """A worksheet without a file is in the workbook of the results, the `sheet`."""
    if not isinstance(given, str | dict) or not given:
        raise ValueError(f'must be a file\'s name, or {{ worksheet = "…" }}, not {given!r}')
    keys = checks.checked({"file": given} if isinstance(given, str) else given, PLACE_KEYS, "key")
    if "file" in keys:
        if not (file := folder / keys.pop("file")).is_file():
            raise ValueError(
                f'names {file}, which is no file. For a sheet, write {{ worksheet = "…" }}'
            )
        return Place(file, **keys)
    if sheet is None or not is_workbook(sheet) or not sheet.exists():
        raise ValueError('needs file = "…" too, as there is no workbook of results to look in')
    return Place(sheet, **keys)


def read_candidates(given: Any, folder: Path, sheet: Path | None) -> Place | str | bool:
    if given is False or plain(str(given)) == LISTED:
        return given and LISTED
    return place_of(given, folder, sheet)


def by_parameter(given: Any) -> dict[str, Any]:
    """For `fixed`, where a name alone leaves the value to the command line."""
    return given if isinstance(given, dict) else dict.fromkeys(checks.each(checks.text)(given))


def parameter_named(name: str, parameters: Parameters) -> str:
    if (found := named(name, list(parameters))) is None:
        raise unknown("parameter", name, parameters)
    return found


def read_forbidden(given: Any, parameters: Parameters) -> Forbidden:
    try:
        return Forbidden(read_condition(given, parameters))
    except ValueError as error:
        raise ValueError(f"forbidden: {error}") from None


def read_at_most(text: str, parameters: Parameters) -> AtMostOf | None:
    """For a constraint such as "at most 2 of NaCl, KCl, MgCl2"."""
    if not (found := AT_MOST.fullmatch(text)):
        return None
    known = "|".join(map(re.escape, sorted(parameters, key=len, reverse=True)))  # may hold commas
    names = re.findall(rf"\s*({known}|[^,]+?)\s*(?:,(?:\s*and\s)?|\sand\s|$)", found[2])
    try:
        return AtMostOf(int(found[1]), [parameter_named(name, parameters) for name in names])
    except ValueError as error:
        raise ValueError(f"constraint {text!r}: {error}") from None


@dataclass(frozen=True)
class Today:
    """What `Optimizer.ask` is told. A `fixed` value is None until it has been given."""

    fixed: dict[str, Any]
    shared: list[str]
    exclude: dict[str, list[Any]]

    @classmethod
    def read(cls, layers: list[Mapping[str, Any]], parameters: Parameters) -> "Today":
        """The options add to the file, and their `fixed` values replace its own."""
        today = cls({}, [], {})
        for key in OF_TODAY:
            try:
                for layer in layers:
                    for name, given in layer.get(key, {}).items():
                        today._enter(key, parameter_named(name, parameters), given, parameters)
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        return today

    def _enter(self, key: str, name: str, given: Any, parameters: Parameters) -> None:
        spec = parameters[name]

        def value(own: Any) -> Any:
            return value_of(
                name, own if spec.options or not isinstance(own, str) else typed(own), spec
            )

        if key == "fixed":
            self.fixed[name] = None if given is None else value(given)
        elif key == "shared":
            self.shared.extend([name] * (name not in self.shared))
        else:
            for own in given if isinstance(given, list) else [given]:
                several = isinstance(own, str) and not spec.index.matching(own)
                parts = map(str.strip, own.split(",")) if several else [own]
                self.exclude.setdefault(name, []).extend(map(value, parts))
