"""What a user writes for a mix: keywords, or a TOML file and its tables."""

import csv
import itertools
import json
import math
import random
import sys

from scipy.optimize import LinearConstraint

import thalweg
from tests.mixes import problem
from tests.mixes.problem import DEEP, KINDS, MESHES

MOST_WEIGHT = 1.7  # of a + b, under the linear constraint
FORBIDDEN_FROM = 1.0  # of b, for the best kind
WORKERS = 2


def has_kind(mix):
    return mix.any_of("conditions", "descriptors", "plates", "forbidden") or mix.heads("kind")


def has_goals(mix):
    return mix.any_of("front", "limit")


def sign(mix):
    return -1 if "maximize" in mix else 1


def batch(mix):
    return 1 if "batches" not in mix else 4 if mix.heads("plate") else 3


def grid(mix, a, b):
    """Every point with these values, whether or not it meets the constraints."""
    columns = {"a": a, "b": b} | ({"kind": KINDS} if has_kind(mix) else {})
    for values in itertools.product(*columns.values()):
        x = dict(zip(columns, values, strict=True))
        deep = "conditions" in mix and x["kind"] in DEEP
        yield from [x | {"depth": depth} for depth in (2, 3, 4)] if deep else [x]


def candidates(mix):
    if "few" in mix:
        return list(grid(mix, [0, 0.5], [0, 1, 1.5]))
    return list(grid(mix, [0, 0.25, 0.5, 0.75, 1], [0, 0.5, 1, 1.5, 2]))


def meets_known_constraints(mix, x):
    return not (
        ("linear" in mix and x["a"] + x["b"] > MOST_WEIGHT + 1e-8)
        or ("forbidden" in mix and x["kind"] == "q" and x["b"] >= FORBIDDEN_FROM)
        or ("at_most" in mix and x["a"] and x["b"])
    )


def earlier_results(mix):
    rows = random.Random(mix.seed).sample(list(grid(mix, [0, 0.3, 0.6, 1], [0, 0.7, 1.4, 2])), 12)
    name = "loss" if has_goals(mix) else "value"
    return [x | {name: sign(mix) * (2 * problem.loss(x) + x["a"])} for x in rows]


def added(mix):
    """Points that the user tries first, outside the budget."""
    allowed = [x for x in candidates(mix) if meets_known_constraints(mix, x)]
    rng, count = random.Random(mix.seed), min(3, len(allowed)) * ("added" in mix)
    meshes = ({"mesh": mesh} if "fidelity" in mix else {} for mesh in reversed(MESHES))
    return [x | mesh for x, mesh in zip(rng.sample(allowed, count), meshes, strict=False)]


def today(mix):
    """The keywords of `ask` for a plate: at least one of the three."""
    every = {"fixed": {"b": 1.0}, "shared": ["a"], "exclude": {"kind": ["p"]}}
    some = {key: every[key] for key in every if mix.heads(key)} or {"shared": ["a"]}
    return some if "plates" in mix else {}


def max_cost(mix):
    """What ends the run before its budget would, unless that is in seconds."""
    if "max_cost" not in mix:
        return None
    if "fidelity" in mix:
        return 2 * mix.budget + 1
    return 4 * mix.budget + 1 if "steps" in mix else 1000 if "run" in mix else mix.budget - 1


def stated_noise(mix):
    return problem.NOISE * ("noise" in mix) if mix.heads("stated") else None


def method(mix):
    return "bo" if "bo" in mix else "gp-newton" if "gp-newton" in mix else "auto"


def common(mix):
    """The settings that are the same in both forms."""
    settings = {
        "budget": mix.budget,
        "max_cost": max_cost(mix),
        "steps": problem.STEPS if "steps" in mix else None,
        "target": sign(mix) * problem.TARGET if "target" in mix else None,
        "tolerance": problem.TOLERANCE if "tolerance" in mix else None,
        "method": None if method(mix) == "auto" else method(mix),
        "noise": None if has_goals(mix) else stated_noise(mix),
    }
    return {key: value for key, value in settings.items() if value is not None}


def keywords(mix):
    space = {"a": thalweg.Real(0, 1), "b": thalweg.Real(0, 2)}
    if has_kind(mix):
        features = {kind: [value, value**2] for kind, value in KINDS.items()}
        space["kind"] = thalweg.Choice(
            list(KINDS), features=features if "descriptors" in mix else None
        )
    if "conditions" in mix:
        space["depth"] = thalweg.Integer(2, 4, when={"kind": DEEP})
    if "fidelity" in mix:
        space["mesh"] = thalweg.Fidelity(list(MESHES), cost=list(MESHES.values()))
    weights = [name in ("a", "b") for name in space]
    known = {
        "linear": LinearConstraint([weights], -math.inf, MOST_WEIGHT),
        "forbidden": thalweg.Forbidden({"kind": "q", "b": thalweg.AtLeast(FORBIDDEN_FROM)}),
        "at_most": thalweg.AtMostOf(1, ["a", "b"]),
    }
    given = common(mix) | {"space": space, "rng": mix.seed}
    given["constraints"] = [constraint for name, constraint in known.items() if name in mix]
    if has_goals(mix):
        size = "min" if "front" in mix else thalweg.AtMost(problem.LARGEST_SIZE)
        if "formula" in mix:
            size = thalweg.Minimize(formula=problem.size)
        noise = None if stated_noise(mix) is None else {"loss": stated_noise(mix), "size": 0}
        given |= {"goals": {"loss": "min", "size": size}, "noise": noise}
    optional = {
        "maximize": {"maximize": True},
        "outputs": {"observed": problem.OBSERVED, "sigma": 1.0},
        "candidates": {"candidates": candidates(mix)},
        "related": {"related": {"last year": earlier_results(mix)}},
        "batches": {"batch_size": batch(mix)},
    }
    return given | {k: v for name in optional if name in mix for k, v in optional[name].items()}


def write_toml(mix, folder):
    """With the tables that it names. Returns its path."""
    parameters = {"a": {"low": 0, "high": 1}, "b": {"low": 0, "high": 2}}
    if has_kind(mix):
        parameters["kind"] = {"choices": list(KINDS)}
    if "descriptors" in mix:
        rows = [{"kind": kind, "bulk": value, "area": value**2} for kind, value in KINDS.items()]
        parameters["kind"]["features"] = write_table(folder / "kinds.csv", rows)
    if "conditions" in mix:
        parameters["depth"] = {"low": 2, "high": 4, "type": "int", "when": {"kind": DEEP}}
    if "fidelity" in mix:
        parameters["mesh"] = {"fidelity": list(MESHES), "cost": list(MESHES.values())}
    known = {"linear": f"a + b <= {MOST_WEIGHT}", "at_most": "at most 1 of a, b"}
    given = common(mix) | today(mix) | {"parameters": parameters, "seed": mix.seed}
    given["constraints"] = [text for name, text in known.items() if name in mix]
    if "forbidden" in mix:
        given["forbidden"] = [{"kind": "q", "b": f">= {FORBIDDEN_FROM}"}]
    if "candidates" in mix:
        given["candidates"] = write_table(folder / "candidates.csv", candidates(mix))
    if "related" in mix:
        renamed = {"value": "objective"}
        rows = [{renamed.get(k, k): v for k, v in row.items()} for row in earlier_results(mix)]
        given["related"] = [write_table(folder / "earlier.csv", rows)]
    if "outputs" in mix:
        rows = [{"row": i, "y": y} for i, y in enumerate(problem.OBSERVED)]
        given |= {"observed": write_table(folder / "observed.csv", rows), "sigma": 1}
    elif has_goals(mix):
        size = {"goal": "minimize" if "front" in mix else f"at most {problem.LARGEST_SIZE}"}
        size |= {"formula": "2 - a + b / 2"} if "formula" in mix else {}
        noise = {} if stated_noise(mix) is None else {"noise": stated_noise(mix)}
        size |= {"noise": 0} if noise and "formula" not in size else {}
        given["goals"] = {"loss": {"goal": "minimize"} | noise, "size": size}
    else:
        given["goal"] = "maximize" if "maximize" in mix else "minimize"
    if "run" in mix:
        script = [
            sys.executable,
            "-I",
            "-S",
            problem.__file__,
            str(folder),
            ",".join(mix.described),
        ]
        given["command"] = script + [f"--{name}={{{name}}}" for name in parameters]
        given["workers"] = batch(mix) if "batches" in mix else WORKERS if "workers" in mix else 1
    elif "plates" in mix:
        given["plate"] = "plate"
    path = folder / "mix.toml"
    path.write_text("\n".join(f"{key} = {_toml(value)}" for key, value in given.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path.name
