"""What the user asks for: a TOML file, with the options of the command line laid over it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from thalweg import AtMostOf, Fidelity, Forbidden, Levels, Match, Maximize, Minimize
from thalweg.base.multiobjective.kinds import Kind, Optimised
from thalweg.cli import goals
from thalweg.cli.campaign import OF_TODAY, Today, read_at_most, read_forbidden
from thalweg.cli.conditions import holds, with_conditions
from thalweg.cli.constraints import Constraint, read_constraints
from thalweg.cli.engines.spsa_input import read_engine
from thalweg.cli.goals import GoalSpec
from thalweg.cli.meanings import Words
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.settings import READERS, from_file, from_flags
from thalweg.cli.tables.columns import Place
from thalweg.cli.tables.headings import named
from thalweg.cli.text import unknown

FOR_CALIBRATION = (
    *("labels", "compare", "rename", "sigma", "missing", "interpolate", "output_columns", "loss"),
)
NOT_FOR_CALIBRATION = ("goal", "goals", "objective", "error", "pattern", "engine")


@dataclass
class Config:
    """docs/command.md describes each setting. `here` is the folder that paths start from."""

    here: Path
    parameters: dict[str, ParameterSpec] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    forbidden: list[Forbidden] = field(default_factory=list)
    at_most: list[AtMostOf] = field(default_factory=list)
    candidates: Place | str | bool | None = None
    related: list[Place] = field(default_factory=list)
    maximize: bool | None = None  # None where no goal is stated
    objective: str = "objective"
    goals: dict[str, GoalSpec] = field(default_factory=dict)  # none for one minimum or maximum
    method: Any = None
    noise: float | None = None
    seed: int | None = None
    notes: list[str] = field(default_factory=list)  # on how an engine file was read
    # For a program:
    command: list[str] = field(default_factory=list)
    engine: Path | None = None
    study: Path | None = None
    budget: int | None = None
    steps: int | None = None
    max_cost: float | None = None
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
    # For a calibration:
    observed: Path | None = None
    labels: list[str] | None = None
    compare: list[str] = field(default_factory=list)
    rename: dict[str, str] = field(default_factory=dict)
    sigma: float | str | dict[str, float | str] | None = None
    missing: list[Any] | None = None
    interpolate: str | None = None
    output_columns: list[str] = field(default_factory=list)
    loss: str = "linear"
    # For a spreadsheet:
    error: str | None = None
    decimal: str | None = None
    worksheet: str | None = None
    plate: str | None = None
    words: Words = field(default_factory=dict)
    today: Today = field(default_factory=lambda: Today({}, [], {}))
    in_percent: set[tuple[str | None, float]] = field(default_factory=set)

    @property
    def results(self) -> dict[str, str | None]:
        """What each trial measures, with the name of its standard error.

        A table of candidates is read with no `objective`, and has none.
        """
        measured = {name: goal.error for name, goal in self.goals.items() if not goal.kind.formula}
        return measured or ({self.objective: self.error} if self.objective else {})

    @property
    def curved(self) -> str:
        """The result that a program prints after each of its steps."""
        optimised = (name for name, goal in self.goals.items() if isinstance(goal.kind, Optimised))
        return next(optimised, next(iter(self.goals), self.objective))

    @property
    def formulas(self) -> dict[str, Any]:
        return {name: goal.kind.formula for name, goal in self.goals.items() if goal.kind.formula}

    @property
    def columns(self) -> list[str]:
        """Those of a spreadsheet that are read."""
        results = (name for pair in self.results.items() for name in pair)
        return [*self.parameters, *filter(None, [*results, self.plate])]

    @property
    def numeric_columns(self) -> list[str]:
        choices = {name for name, parameter in self.parameters.items() if parameter.options}
        return [name for name in self.columns if name not in choices and name != self.plate]

    def words_for(self, column: str) -> dict[str, Any]:
        keys = [key for key in self.words if key and named(key, self.columns) == column]
        tables = [self.words.get(None, {})] * (column in self.results)
        return {
            k: v for own in (*tables, *map(self.words.__getitem__, keys)) for k, v in own.items()
        }

    def within_parameters(self, x: dict[str, Any]) -> bool:
        return all(self.parameters[name].allows(value) for name, value in x.items())

    def forbids(self, x: dict[str, Any]) -> bool:
        return any(holds(dict(rule.combination), x) for rule in self.forbidden)

    @property
    def unconditional(self) -> dict[str, ParameterSpec]:
        return {name: p for name, p in self.parameters.items() if not p.when}

    @property
    def previously(self) -> dict[str, Any]:
        return {n: p.previously for n, p in self.parameters.items() if p.previously is not None}

    def keywords(self) -> dict[str, Any]:
        """For `minimize` or `Optimizer`."""
        declared = self.parameters.items()
        return {
            "space": {name: parameter.kind for name, parameter in declared},
            "x0": {name: p.start for name, p in declared if p.start is not None} or None,
            "scale": {name: p.scale for name, p in declared if p.scale is not None} or None,
            "constraints": [
                *(constraint.for_scipy(self.parameters) for constraint in self.constraints),
                *self.forbidden,
                *self.at_most,
            ],
            **self.goal_keywords(),
        }

    def with_percent_sign(self, result: str) -> set[float]:
        """Those of its noise, limits and target that were written with one."""
        return {number for name, number in self.in_percent if name in (None, result)}

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        return {name: p.prior for name, p in self.parameters.items() if p.prior is not None}

    def goal_keywords(self) -> dict[str, Any]:
        if self.observed is not None:
            return {"noise": self.noise, "prior": self.priors or None, "loss": self.loss}
        if not self.goals:
            return {"maximize": bool(self.maximize), "noise": self.noise}
        return {
            "goals": {name: goal.kind for name, goal in self.goals.items()},
            "noise": {name: goal.noise for name, goal in self.goals.items()},
        }


def read_config(path: Path | None, flags: dict[str, Any], sheet: Path | None = None) -> Config:
    saved, typed = {} if path is None else from_file(path, sheet), from_flags(flags)
    settings = {key: value for key, value in (saved | typed).items() if key not in OF_TODAY}
    forbidden = settings.pop("forbidden", ())
    for key in ("parameters", "env", "templates"):
        settings[key] = saved.get(key, {}) | typed[key]
    settings["in_percent"] = {*saved.get("in_percent", ()), *typed["in_percent"]}
    constraints = [*saved.get("constraints", ()), *settings.pop("constraints")]
    here = Path() if path is None or "command" in typed else path.parent
    wanted = dict(saved.get("goals", {}))
    for name, text in settings.pop("goals").items():
        wanted[name] = goals.as_table(wanted.get(name, {})) | {"goal": text}
    if wanted and (stray := [key for key in ("goal", "objective", "error") if key in settings]):
        raise ValueError(f"{stray[0]} is for a single result: with goals, each has its own")
    _check_calibration(settings | ({"goals": wanted} if wanted else {}))
    if "steps" in settings and "take" in settings:
        raise ValueError(
            "with steps, a trial has the best value that it prints, so there is no take"
        )
    kind = settings.pop("goal", None)
    config = Config(here.absolute(), **settings)
    if isinstance(kind, Minimize | Maximize):
        config.maximize = isinstance(kind, Maximize)
    elif kind is not None:
        _aim(config, kind)
    if config.engine is not None:
        others = config.parameters or constraints or config.method or wanted or config.goals
        if others or config.target is not None:
            raise ValueError(
                "an engine file takes no other parameters, constraints, method, goals or target"
            )
        config.parameters, config.method, config.notes = read_engine(config.engine, config.decimal)
        config.maximize = False  # a match always says by how much plus was better
    if not config.parameters:
        where = f"{path} needs a [parameters] table" if path else "give --param NAME=LOW:HIGH"
        raise ValueError(f"there are no parameters: {where}")
    config.parameters = with_conditions(config.parameters)
    for text in constraints:
        if rule := read_at_most(text, config.parameters):
            config.at_most.append(rule)
        else:
            config.constraints += read_constraints(text, config.parameters)
    config.forbidden = [read_forbidden(own, config.parameters) for own in forbidden]
    config.today = Today.read([saved, typed], config.parameters)
    for name, entry in wanted.items():
        config.goals[name] = _declared(name, entry, config)
    return config


def _check_calibration(settings: dict[str, Any]) -> None:
    if "observed" in settings:
        if stray := [key for key in NOT_FOR_CALIBRATION if key in settings]:
            raise ValueError(f"with observed, the misfit is minimised, so there is no {stray[0]}")
        return
    priors = ["prior" for parameter in settings["parameters"].values() if parameter.prior]
    if stray := [key for key in FOR_CALIBRATION if key in settings] + priors:
        raise ValueError(f"{stray[0]} is for a calibration: give observed, a table of observations")


def _aim(config: Config, kind: Kind) -> None:
    """The one result has a target or a limit."""
    config.goals = {config.objective: GoalSpec(kind, config.noise, config.error)}


def _declared(name: str, entry: Any, config: Config) -> GoalSpec:
    if name in config.parameters:
        raise ValueError(
            f"{name!r} is both a parameter and a goal. To optimise it, give a goal of another name"
            f' formula = "{name}"'
        )
    try:
        goal = goals.declare_goal(name, entry, config.parameters)
    except ValueError as error:
        if name in READERS:
            error.add_note("Settings go above [goals].")
        raise
    if config.noise:
        raise ValueError(
            f"each goal has its own units, so give each its noise: {name} = {{ goal = …, noise ="
            f" {config.noise:g} }}"
        )
    return goal if goal.noise is not None else replace(goal, noise=config.noise)


def read_sheet_config(path: Path, flags: dict[str, Any], sheet: Path | None = None) -> Config:
    """Results in a sheet are as often yields as costs, so there is no default direction."""
    config = read_config(path, flags, sheet)
    name = config.objective
    if config.engine is not None:
        raise ValueError(f"{path}: an engine is tuned by thalweg run, not from a sheet")
    if config.observed is not None:
        raise ValueError(f"{path}: a calibration is made by thalweg run, not from a sheet")
    if levelled := [n for n, p in config.parameters.items() if isinstance(p.kind, Fidelity)]:
        raise ValueError(
            f"{path}: the fidelity {levelled[0]!r} is for thalweg run, not for a sheet"
        )
    if config.target is not None:
        if config.goals or config.maximize is not None:
            raise ValueError(
                f"{path} has both a goal and a target. In a sheet, target = {config.target:g} is a"
                f' value to come close to, like goal = "match {config.target:g}": remove one'
            )
        _aim(config, Match(config.target))
    for parameter, value in config.previously.items():
        raise ValueError(
            f"{path}: previously is for the study of a program. In a sheet, write {value} under"
            f" {parameter!r} in the earlier rows"
        )
    for own, p in config.parameters.items():
        if p.listed:  # evenly spaced ones too get their effects shown
            config.parameters[own] = replace(p, kind=Levels(p.listed, when=p.when or None))
    for column in filter(None, config.words):
        if named(column, config.columns) is None:
            raise ValueError(
                f"{path}: under [words], {unknown('column', column, config.columns)}. A word with a"
                ' dot in it needs quotes, as in "n.d." = 0'
            )
    if config.maximize is None and not config.goals:
        raise ValueError(
            f'{path} does not say whether a high or a low {name!r} is good: put goal = "maximize"'
            ' or goal = "minimize" at its top, or a target, or add a [goals] table'
        )
    return config
