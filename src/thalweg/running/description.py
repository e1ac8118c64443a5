"""A run's settings as JSON, and back."""

import hashlib
import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

from thalweg.base.goal import Goal
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.multiobjective.kinds import AtLeast, AtMost, Between
from thalweg.base.outputs import ONE_VALUE
from thalweg.methods.choose import NAMED
from thalweg.methods.protocol import Method
from thalweg.running import related, saved_candidates
from thalweg.running.method_settings import method_from
from thalweg.running.run import Run
from thalweg.running.settings import Settings
from thalweg.space.conditions import Rule
from thalweg.space.declaration import Declaration
from thalweg.space.descriptors import Descriptors
from thalweg.space.parameters import Choice, Fidelity, Integer, Levels
from thalweg.space.rules import AtMostOf, Forbidden
from thalweg.space.space import Space
from thalweg.space.units import read_scale
from thalweg.storage.connection import serialised
from thalweg.storage.layout import StandIn, keys_of, label, labels, layout_of, option_from
from thalweg.storage.plain import NotPlain, unstructure

COLUMNS = ("low", "high", "step", "log", "periodic", "whole")
KEYWORDS = ("budget", "noise", "tolerance", "batch_size", "target", "pass_seed", "maximize")


def describe(run: Run) -> dict[str, Any]:
    space, task, method = run.space, run.driver.task, run.driver.selection.given
    given = (run.cap, task.noise, task.tolerance, task.batch_size, run.stops.target, task.seeded)
    template = space.template
    description = {
        **layout_of(space),
        **{name: _column(getattr(space.declared, name)) for name in COLUMNS},
        "start": _column(space.read_start(run.settings.x0)),
        "scale": _column(read_scale(space.declared, run.settings.scale)),
        **dict(zip(KEYWORDS, (*given, run.goal.maximize), strict=True)),
        "method": "auto" if method is None else method.name,
        "method_settings": _method_settings(method),
        "tensor": None if template is None else f"{template.dtype} on {template.device}",
        **_constraints(run),
        **_rules(space),
        **_structure(space),
        **({} if run.tariff.limit is None else {"max_cost": run.tariff.limit}),
        **({} if run.curves.steps is None else {"steps": run.curves.steps}),
    }
    if tables := run.related_tables:
        choices = description["options"]
        description["related"] = [[name, related.saved(t, choices)] for name, t in tables.items()]
    if run.settings.candidates is not None:
        description["candidates"] = saved_candidates.saved(run.settings.candidates)
    if (goal := describe_goal(run.goal)) is not None:
        text, arrays = serialised(goal)
        description["goal"] = hashlib.sha256(text.encode() + arrays).hexdigest()[:32]
    return json.loads(json.dumps(description))


def describe_goal(goal: Goal) -> dict[str, Any] | None:
    """Apart from the other settings, as it may hold large arrays. None for a single value."""
    if goal.outputs is ONE_VALUE:
        return None
    keywords, missing = goal.keywords()
    described = {"labels": list(goal.outputs.labels), "keywords": keywords, "missing": missing}
    if not isinstance(goal, Goals):
        return described
    # In a list, only their kinds can show that the goals have changed places.
    kinds = [type(kind).__name__ for kind in goal.kinds]
    return described | ({"by_name": True} if goal.named else {"labels": kinds})


def settings_from(
    description: dict[str, Any], goal: dict[str, Any] | None
) -> tuple[Settings, dict[str, str]]:
    """The settings, and by keyword, what they lack because a file cannot hold it."""
    count, names = description["count"], description["names"]
    table = Declaration(names and tuple(names), np.empty(count), np.empty(count))
    for name in COLUMNS:
        getattr(table, name)[:] = _array(description[name], -np.inf if name == "low" else np.inf)
    start: Any = np.broadcast_to(_array(description["start"]), count)
    where: dict[str, Any] = {"bounds": np.column_stack([table.low, table.high])}
    missing = {"x0": "its tensors"} if description["tensor"] else {}
    if names is not None:
        space, start = table.parameters(), dict(zip(names, start.tolist(), strict=True))
        for name, texts in description["options"].items():
            space[name] = Choice(options := [option_from(text) for text in texts])
            start[name] = options[round(start[name])]
            if any(isinstance(option, StandIn) for option in options):
                missing["space"] = f"the options of {name!r}"
        where = {"space": _structured(space, description)}
    elif table.log.any() or table.periodic.any() or table.step.any():
        where = {"bounds": list(table.parameters().values())}
    method = _method_from(description)
    if method is None:
        missing["method"] = "the method's settings"
        method = description["method"] if description["method"] in NAMED else "auto"
    if description["nonlinear"] is not None:
        missing["constraints"] = "its nonlinear constraints"
    constraints = [
        LinearConstraint(c["A"], _array(c["low"], -np.inf), _array(c["high"]))
        for c in description["linear"]
    ]
    constraints += _rules_from(description, where.get("space"))
    keywords = {name: description[name] for name in KEYWORDS} | where
    if "candidates" in description:
        keywords["candidates"] = saved_candidates.restored(description["candidates"])
    keywords |= {name: description.get(name) for name in ("steps", "max_cost")}
    if goal is not None:
        keywords |= {"maximize": False, **goal["keywords"]}
        missing |= goal["missing"]
    if tables := description.get("related"):
        choices = description["options"]
        keywords["related"] = {name: related.restored(table, choices) for name, table in tables}
    scale = _array(description["scale"])
    return Settings(start, method=method, scale=scale, constraints=constraints, **keywords), missing


def _structure(space: Space) -> dict[str, Any]:
    """Uneven levels, descriptors, conditions and the fidelity, each only where there are any."""
    table, names = space.declared, space.names or ()
    when: dict[str, Any] = {}
    for rule in space.conditions.rules if space.conditions else ():
        when.setdefault(names[rule.child], {})[names[rule.parent]] = _saved_rule(rule)
    i, levels = table.fidelity, {names[i]: v.tolist() for i, v in table.levels.items()}
    fidelity = None if i is None else {"name": names[i], "cost": table.costs}
    features = {
        names[j]: {"options": labels(d.options), "coordinates": d.coordinates.tolist()}
        for j, d in table.descriptors.items()
    }
    parts = {"levels": levels, "features": features, "when": when, "fidelity": fidelity}
    return {name: part for name, part in parts.items() if part}


def _structured(space: dict[str, Any], description: dict[str, Any]) -> dict[str, Any]:
    for name, levels in description.get("levels", {}).items():
        whole = isinstance(space[name], Integer)
        space[name] = Levels(list(map(int, levels)) if whole else levels, log=space[name].log)
    for name, saved in description.get("features", {}).items():
        described = tuple(map(option_from, saved["options"]))
        features = Descriptors(np.array(saved["coordinates"]), described)
        space[name] = replace(space[name], features=features)
    for name, when in description.get("when", {}).items():
        conditions = {parent: _wanted(space[parent], wanted) for parent, wanted in when.items()}
        space[name] = replace(space[name], when=conditions)
    if fidelity := description.get("fidelity"):
        space[fidelity["name"]] = Fidelity(space[fidelity["name"]].options, fidelity["cost"])
    return space


def _saved_rule(rule: Rule) -> Any:
    return list(rule.values) or {"between": [_column(edge) for edge in rule.limits]}


def _rules(space: Space) -> dict[str, Any]:
    """Forbidden combinations and limits on ingredients, by the parameters' positions."""
    if space.domain.region is None or (rules := space.domain.region.rules) is None:
        return {}
    return {
        "forbidden": [[(r.parent, _saved_rule(r)) for r in tests] for tests in rules.forbidden],
        "at_most": [(count, list(absent.items())) for count, absent in rules.limits],
    }


def _rules_from(description: dict[str, Any], space: dict[str, Any] | None) -> list[Any]:
    keys = keys_of(description)

    def given(i: int, saved: Any) -> Any:
        return _wanted(space and space[keys[i]], saved)

    rules: list[Any] = [
        Forbidden({keys[i]: given(i, saved) for i, saved in tests})
        for tests in description.get("forbidden", ())
    ]
    return rules + [
        AtMostOf(count, {keys[i]: given(i, [value])[0] for i, value in absent})
        for count, absent in description.get("at_most", ())
    ]


def _wanted(parent: Any, saved: Any) -> Any:
    if isinstance(saved, list):
        return [parent.options[round(k)] for k in saved] if isinstance(parent, Choice) else saved
    low, high = saved["between"]
    return AtMost(high) if low is None else AtLeast(low) if high is None else Between(low, high)


def _column(values: Any) -> Any:
    """A list, or one value where all are the same. JSON has no infinity, so that is null."""
    values = np.atleast_1d(values)
    same = bool((values == values[0]).all())
    listed = [v if math.isfinite(v) else None for v in values[: 1 if same else None].tolist()]
    return listed[0] if same else listed


def _array(column: Any, infinity: float = np.inf) -> np.ndarray:
    values = np.array(column, float, ndmin=1)
    return np.where(np.isnan(values), infinity, values)


def _method_settings(method: Method | None) -> Any:
    """None for the settings that the method's name stands for."""
    if method is None:
        return None
    try:
        plain = json.loads(json.dumps(unstructure(method), default=np.ndarray.tolist))
    except NotPlain:
        return label(method)
    return None if plain == unstructure(NAMED.get(method.name)) else plain


def _method_from(description: dict[str, Any]) -> str | Method | None:
    name, settings = description["method"], description["method_settings"]
    if settings is None:
        return name if name in ("auto", *NAMED) else None
    try:
        return method_from(settings)
    except NotPlain:
        return None


def _constraints(run: Run) -> dict[str, Any]:
    domain, given = run.space.domain, run.settings.constraints
    if domain.region is None:
        return {"linear": [], "nonlinear": None}
    listed = given if isinstance(given, list | tuple) else [given]
    linear = [
        {"A": sparse.coo_array(c.A).toarray().tolist(), "low": _column(c.lb), "high": _column(c.ub)}
        for c in listed
        if isinstance(c, LinearConstraint)
    ]
    if not domain.region.curved:
        return {"linear": linear, "nonlinear": None}
    # Functions cannot be saved, but their values at a few points show when they have changed.
    probes = domain.from_cube(np.random.default_rng(0).random((3, domain.dim)))
    marks = np.hstack([domain.region.low, domain.region.high, *map(domain.region.values, probes)])
    return {"linear": linear, "nonlinear": " ".join(f"{mark:.9g}" for mark in marks)}
