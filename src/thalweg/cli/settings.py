"""The settings that a TOML file or the options of the command line give, each checked alone."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

from thalweg.base.calibration.losses import LOSSES
from thalweg.cli import campaign, checks, goals
from thalweg.cli.described import declared_with_tables
from thalweg.cli.files import decode, read_bytes
from thalweg.cli.meanings import read_words
from thalweg.cli.parameters import from_flag
from thalweg.cli.text import MAX_QUOTED, spelled

# How `thalweg init` marks a value that it cannot know.
MARK = "?"
MARKED = re.compile(r'\s*[^#\s].*=\s*"\?"')
SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
PAIRS = {
    "env": "--env NAME=TEXT",
    "templates": "--template NAME=FILE",
    "fixed": "--fixed NAME=VALUE",
    "exclude": "--exclude NAME=OPTION",
}


def _workers(value: Any) -> int:
    if type(value) is not int or (value < 1 and value != -1):
        raise ValueError(f"must be at least 1, or -1 for one per core, not {value!r}")
    return value


def _sigma(value: Any) -> float | str:
    """Text is a column or a percentage, unless an option has given a number."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return value
    if checks.number(value) <= 0:
        raise ValueError(f"must be above 0, not {value!r}")
    return float(value)


def _command(value: Any) -> list[str]:
    if isinstance(value, list):
        return [spelled(word) for word in value]
    words = shlex.split(checks.text(value))
    if operators := SHELL_OPERATORS.intersection(words):
        raise ValueError(f"has {min(operators)!r}, but runs without a shell: put it in a script")
    return words


READERS: dict[str, checks.Check] = {
    "parameters": checks.table,
    "goals": checks.table,
    "constraints": checks.each(str),
    "goal": goals.kind_of,
    "command": _command,
    "env": checks.by_name(spelled),
    "rename": checks.by_name(checks.text),
    "sigma": lambda value: (checks.by_name(_sigma) if isinstance(value, dict) else _sigma)(value),
    "missing": checks.each(lambda code: code if isinstance(code, str) else checks.number(code)),
    "loss": checks.among(*LOSSES),
    **dict.fromkeys(("labels", "compare", "output_columns"), checks.each(checks.text)),
    "templates": checks.by_name(checks.path),
    "workers": _workers,
    "folders": checks.switch,
    "take": checks.among("first", "last"),
    "decimal": checks.among(".", ","),
    "words": read_words,
    "forbidden": checks.each(checks.table),
    "exclude": checks.table,
    **dict.fromkeys(("fixed", "shared"), campaign.by_parameter),
    **dict.fromkeys(("engine", "study", "observed"), checks.path),
    **dict.fromkeys(("objective", "error", "worksheet", "plate"), checks.text),
    **dict.fromkeys(("method", "output", "pattern", "interpolate"), checks.text),
    **dict.fromkeys(("budget", "seed", "steps"), checks.whole),
    **dict.fromkeys(("noise", "target"), checks.percentage),
    "max_cost": checks.number,
    **dict.fromkeys(("timeout", "grace", "max_time"), checks.duration),
}


def _checked(
    given: dict[str, Any], folder: Path, prefix: str, sheet: Path | None = None
) -> dict[str, Any]:
    places = {
        "candidates": lambda value: campaign.read_candidates(value, folder, sheet),
        "related": checks.each(lambda value: campaign.place_of(value, folder, sheet)),
    }
    settings = checks.checked(given, READERS | places, "setting", prefix)
    said = {None: [given.get(key) for key in ("noise", "target", "goal")]}
    settings["in_percent"] = {
        (name, float(number))
        for name, own in (said | settings.get("goals", {})).items()
        for number in checks.PERCENTAGE.findall(str(own))
    }
    for key in settings.keys() & {"engine", "study", "observed"}:
        settings[key] = folder / settings[key]
    templates = settings.get("templates", {})
    return settings | {
        "templates": {name: folder / path for name, path in templates.items()},
        "parameters": declared_with_tables(settings, folder, sheet),
    }


def from_file(path: Path, sheet: Path | None) -> dict[str, Any]:
    """Its other tables may be in the workbook of results, the `sheet`."""
    text = decode(read_bytes(path))[0]
    lines = enumerate(text.splitlines(), 1)
    if marked := [f"  line {number}: {line}" for number, line in lines if MARKED.match(line)]:
        raise ValueError("\n".join([f'{path} still has "{MARK}" to be filled in:', *marked]))
    try:
        given = tomllib.loads("\n".join(text.splitlines()))
    except tomllib.TOMLDecodeError as error:
        advice = "" if is_toml(path) else ". The TOML file comes first; engine lines need --engine"
        place = re.search(r"line (\d+)", str(error))
        line = "".join(text.splitlines()[int(place[1]) - 1 :][:1]) if place else ""
        quoted = f", in {line[:MAX_QUOTED]!r}" * bool(line)
        raise ValueError(f"{path} is not valid TOML: {error}{quoted}{advice}") from None
    try:
        return {"study": path.with_suffix(".db")} | _checked(given, path.parent, "", sheet)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def from_flags(flags: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value not in (None, (), [])}
    if "maximize" in given:
        given["goal"] = "maximize" if given.pop("maximize") else "minimize"
    given["constraints"] = list(given.get("constraints", ()))
    given["goals"] = dict(goals.from_flag(flag, "--goal") for flag in given.get("goals", ()))
    given["parameters"] = {}
    for name, table in map(from_flag, given.pop("param", ())):
        if given["parameters"].setdefault(name, table) is not table:
            raise ValueError(f"--param {name} is given twice")
    for key, form in PAIRS.items():
        if wrong := [pair for pair in given.get(key, ()) if pair.find("=") < 1]:
            raise ValueError(f"write {form}, not {wrong[0]!r}")
        pairs = [pair.split("=", 1) for pair in given.get(key, ())]
        given[key] = dict(pairs)
        if key == "exclude":  # which may come again for the same parameter
            given[key] = {name: [v for own, v in pairs if own == name] for name in given[key]}
    return _checked(given, Path(), "--")
