"""What the user asks for: a TOML file, with the options of the command line laid over it."""

import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thalweg.cli.constraints import Constraint, read_constraints
from thalweg.cli.engines.spsa_input import read_engine
from thalweg.cli.files import decode, read_bytes
from thalweg.cli.parameters import ParameterSpec, declare, from_flag
from thalweg.cli.text import MAX_QUOTED, is_number, spelled, unknown

SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
GOALS = {"minimize": False, "minimise": False, "maximize": True, "maximise": True}
SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"}


@dataclass
class Config:
    """docs/command.md describes each setting. `here` is the folder that paths start from."""

    here: Path
    parameters: dict[str, ParameterSpec] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    maximize: bool | None = None  # None where no goal is stated
    objective: str = "objective"
    method: Any = None
    noise: float | None = None
    seed: int | None = None
    notes: list[str] = field(default_factory=list)  # on how an engine file was read
    # For a program:
    command: list[str] = field(default_factory=list)
    engine: Path | None = None
    study: Path | None = None
    budget: int | None = None
    workers: int = 1
    timeout: float | None = None
    grace: float = 5.0
    max_time: float | None = None
    target: float | None = None
    env: dict[str, str] = field(default_factory=dict)
    templates: dict[str, Path] = field(default_factory=dict)
    folders: bool = False
    output: str | None = None
    pattern: str | None = None
    take: str | None = None
    # For a spreadsheet:
    error: str | None = None
    decimal: str | None = None
    worksheet: str | None = None

    @property
    def columns(self) -> list[str]:
        """Those of a spreadsheet that are read."""
        return [*self.parameters, self.objective, *([self.error] if self.error else [])]

    @property
    def numeric_columns(self) -> list[str]:
        choices = {name for name, parameter in self.parameters.items() if parameter.options}
        return [name for name in self.columns if name not in choices]

    @property
    def previously(self) -> dict[str, Any]:
        return {n: p.previously for n, p in self.parameters.items() if p.previously is not None}

    def keywords(self) -> dict[str, Any]:
        """For `minimize` or `Optimizer`, with uneven levels as choices."""
        declared = self.parameters.items()
        return {
            "space": {name: parameter.kind for name, parameter in declared},
            "x0": {name: p.start for name, p in declared if p.start is not None} or None,
            "scale": {name: p.scale for name, p in declared if p.scale is not None} or None,
            "constraints": [
                constraint.for_scipy(self.parameters, dict) for constraint in self.constraints
            ],
            "maximize": bool(self.maximize),
            "noise": self.noise,
        }


def _of(kind: type, wanted: str) -> Callable[[Any], Any]:
    def checked(value: Any) -> Any:
        if type(value) is not kind:
            raise ValueError(f"must be {wanted}, not {value!r}")
        return value

    return checked


def _among(*options: str) -> Callable[[Any], str]:
    def checked(value: Any) -> str:
        if (word := str(value).strip().lower()) not in options:
            raise ValueError(f"must be {' or '.join(map(repr, options))}, not {value!r}")
        return word

    return checked


_text, _table = _of(str, "text in quotes"), _of(dict, "a table")


def _number(value: Any) -> float:
    if not is_number(value):
        raise ValueError(f"must be a number, not {value!r}")
    return value


def _whole(value: Any) -> int:
    if _number(value) % 1 or value < 0:
        raise ValueError(f"must be a whole number of at least 0, not {value!r}")
    return int(value)


def _workers(value: Any) -> int:
    if type(value) is not int or (value < 1 and value != -1):
        raise ValueError(f"must be at least 1, or -1 for one per core, not {value!r}")
    return value


def _duration(value: Any) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in SECONDS or not float(found[1]):
        raise ValueError(f"must be a time above 0, such as 90, '10m' or '2h', not {value!r}")
    return float(found[1]) * SECONDS[found[2]]


def _command(value: Any) -> list[str]:
    if isinstance(value, list):
        return [spelled(word) for word in value]
    words = shlex.split(_text(value))
    if operators := SHELL_OPERATORS.intersection(words):
        raise ValueError(f"has {min(operators)!r}, but runs without a shell: put it in a script")
    return words


READERS: dict[str, Callable[[Any], Any]] = {
    "parameters": _table,
    "constraints": lambda value: [value] if isinstance(value, str) else _of(list, "a list")(value),
    "goal": _among(*GOALS),
    "command": _command,
    "env": lambda value: {name: spelled(text) for name, text in _table(value).items()},
    "templates": lambda value: {name: _path(path) for name, path in _table(value).items()},
    "engine": lambda value: _path(value),
    "study": lambda value: _path(value),
    "workers": _workers,
    "folders": _of(bool, "true or false"),
    "take": _among("first", "last"),
    "decimal": _among(".", ","),
    **dict.fromkeys(("objective", "method", "output", "pattern", "error", "worksheet"), _text),
    **dict.fromkeys(("budget", "seed"), _whole),
    **dict.fromkeys(("noise", "target"), _number),
    **dict.fromkeys(("timeout", "grace", "max_time"), _duration),
}


def _path(value: Any) -> Path:
    if isinstance(value, dict):
        raise ValueError('has a name with a dot in it, which needs quotes: "input.dat" = "…"')
    return (value if isinstance(value, Path) else Path(_text(value))).expanduser()


def _checked(given: dict[str, Any], folder: Path, prefix: str) -> dict[str, Any]:
    settings = {}
    for key, value in given.items():
        if key not in READERS:
            raise unknown("setting", key, READERS)
        try:
            settings[key] = READERS[key](value)
        except ValueError as error:
            raise ValueError(
                f"{prefix}{key.replace('_', '-') if prefix else key} {error}"
            ) from None
    for key in settings.keys() & {"engine", "study"}:
        settings[key] = folder / settings[key]
    templates = settings.get("templates", {})
    parameters = settings.get("parameters", {})
    return settings | {
        "templates": {name: folder / path for name, path in templates.items()},
        "parameters": {name: declare(name, entry) for name, entry in parameters.items()},
    }


def _from_file(path: Path) -> dict[str, Any]:
    text = decode(read_bytes(path))[0]
    try:
        given = tomllib.loads("\n".join(text.splitlines()))
    except tomllib.TOMLDecodeError as error:
        advice = "" if is_toml(path) else ". The TOML file comes first; engine lines need --engine"
        place = re.search(r"line (\d+)", str(error))
        line = "".join(text.splitlines()[int(place[1]) - 1 :][:1]) if place else ""
        quoted = f", in {line[:MAX_QUOTED]!r}" * bool(line)
        raise ValueError(f"{path} is not valid TOML: {error}{quoted}{advice}") from None
    try:
        return {"study": path.with_suffix(".db")} | _checked(given, path.parent, "")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def _from_flags(flags: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value not in (None, (), [])}
    if "maximize" in given:
        given["goal"] = "maximize" if given.pop("maximize") else "minimize"
    given["constraints"] = list(given.get("constraints", ()))
    given["parameters"] = {}
    for name, table in map(from_flag, given.pop("param", ())):
        if given["parameters"].setdefault(name, table) is not table:
            raise ValueError(f"--param {name} is given twice")
    for key, form in (("env", "--env NAME=TEXT"), ("templates", "--template NAME=FILE")):
        if wrong := [pair for pair in given.get(key, ()) if pair.find("=") < 1]:
            raise ValueError(f"write {form}, not {wrong[0]!r}")
        given[key] = dict(pair.split("=", 1) for pair in given.get(key, ()))
    return _checked(given, Path(), "--")


def read_config(path: Path | None, flags: dict[str, Any]) -> Config:
    saved, typed = {} if path is None else _from_file(path), _from_flags(flags)
    settings = saved | typed
    for key in ("parameters", "env", "templates"):
        settings[key] = saved.get(key, {}) | typed[key]
    constraints = [*saved.get("constraints", ()), *settings.pop("constraints")]
    here = Path() if path is None or "command" in typed else path.parent
    config = Config(here.absolute(), maximize=GOALS.get(settings.pop("goal", "")), **settings)
    if config.engine is not None:
        if config.parameters or constraints or config.method or config.target is not None:
            raise ValueError(
                "an engine file takes no other parameters, constraints, method or target"
            )
        config.parameters, config.method, config.notes = read_engine(config.engine, config.decimal)
        config.maximize = False  # a match always says by how much plus was better
    if not config.parameters:
        where = f"{path} needs a [parameters] table" if path else "give --param NAME=LOW:HIGH"
        raise ValueError(f"there are no parameters: {where}")
    config.constraints = [
        constraint
        for text in constraints
        for constraint in read_constraints(text, config.parameters)
    ]
    return config


def read_sheet_config(path: Path, flags: dict[str, Any]) -> Config:
    """Results in a sheet are as often yields as costs, so there is no default direction."""
    config = read_config(path, flags)
    name = config.objective
    if config.engine is not None:
        raise ValueError(f"{path}: an engine is tuned by thalweg run, not from a sheet")
    if config.target is not None:
        raise ValueError(
            f"{path}: target stops a run early, and has no meaning for a sheet. To bring {name!r}"
            f" close to {config.target:g}, add a column with its distance from that, name it as the"
            ' objective, and set goal = "minimize". For the highest or lowest, set only the goal'
        )
    for parameter, value in config.previously.items():
        raise ValueError(
            f"{path}: previously is for the study of a program. In a sheet, write {value} under"
            f" {parameter!r} in the earlier rows"
        )
    if config.maximize is None:
        raise ValueError(
            f'{path} does not say whether a high or a low {name!r} is good: put goal = "maximize"'
            ' or goal = "minimize" at its top'
        )
    return config
