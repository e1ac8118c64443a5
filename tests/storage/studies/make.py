"""Makes the studies in this folder, each with a JSON file of what its release read from it.

``python make.py 1`` with thalweg 0.1.0 installed, or ``python make.py 2`` with the first release
of format 2. They stand for users' files, so they are never made again. 1-mixed came from a run that
was interrupted while a trial from `ask` was pending.
"""

import json
import math
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import Choice, Integer, Measurement, Optimizer, Real, minimize

SQUARE = [(0, 1), (0, 1)]
FIELDS = ("id", "x", "state", "started", "finished", "seed", "added", "value", "err", "error")


def q(x):
    return float(np.sum((x - 0.3) ** 2))


def pairs(path):
    gains = thalweg.SPSA(c_end=[0.1, 0.2], r_end=0.5, gradients=2)
    keywords = {"bounds": SQUARE, "budget": 12, "method": gains, "study": path, "rng": 0}
    opt = Optimizer(**keywords)
    for outcome in [None] * 7 + [RuntimeError("the engine crashed")]:
        pair = opt.ask_pair()
        opt.tell_pair(pair, outcome or q(pair.minus) - q(pair.plus))
    opt.ask_pair()


def options(path):
    def f(p):
        return {"a": 1, "b": 0, (2, 3): 2, None: 0.5}[p["kind"]] + (p["x"] - 0.3) ** 2

    space = {"kind": Choice(["a", "b", (2, 3)]), "x": Real(0, 1)}
    minimize(f, space=space, budget=10, study=path, rng=0)
    space = {"x": Real(0, 1), "kind": Choice([None, "a"])}
    bound = thalweg.Bayesian(thalweg.LowerConfidenceBound(kappa=1.5))
    minimize(f, space=space, budget=16, method=bound, study=path)


def finished(path):
    def f(x, seed):
        noise = 0.01 * np.random.default_rng(seed).normal()
        return math.nan if x[0] > 0.9 else Measurement(noise - q(x), constraints=[x[1] - 0.8])

    line = LinearConstraint([[1, 1]], 0.5, np.inf)
    keywords = {"constraints": line, "maximize": True, "pass_seed": True, "rng": 0}
    minimize(f, bounds=SQUARE, budget=36, study=path, **keywords)


def killed(path):
    """A trial is running, and a later write has got half way."""

    def f(x, trial):
        if trial.id == 9:
            file = sqlite3.connect(path, isolation_level=None)
            file.execute("PRAGMA cache_size = 1")
            file.execute("BEGIN")
            file.execute("UPDATE trials SET value = -1")
            file.execute("UPDATE facts SET data = zeroblob(12000) WHERE name = 'head'")
            os._exit(0)
        return q(x)

    if not os.fork():
        minimize(f, bounds=SQUARE, budget=20, method="spsa", study=path, pass_trial=True, rng=0)
    os.wait()


def whole(path):
    space = {"rate": Real(1e-4, 1, log=True), "kind": Choice(["a", "b"])}
    keywords = {"study": path, "identity": "simulator 2.1", "budget": 12, "rng": 0}
    opt = Optimizer(space=space, **keywords)
    opt.add({"rate": 0.1, "kind": "c"}, Measurement(3, constraints=[-math.inf]), retired=True)
    for trial in opt.ask(4):
        opt.report(trial, 1, 2.5)
        notes = {"operator": "B", "sizes": [1, 2]}
        opt.tell(trial, Measurement(trial.x["rate"], 0.1, [-1], cost=4.5, notes=notes))
    opt = Optimizer(space=space | {"depth": Integer(1, 9)}, previously={"depth": 3}, **keywords)
    failed, pending = opt.ask(2)
    opt.tell(failed, RuntimeError("diverged"))
    opt.report(pending, 1, math.nan)


def describe(path):
    with tempfile.TemporaryDirectory() as folder:  # 0.1.0 would roll a journal back
        for file in path.parent.glob(f"{path.name}*"):
            shutil.copy(file, folder)
        r = thalweg.load(Path(folder, path.name))
    names = (*FIELDS, "constraints", "cost", "notes", "reports")
    trials = [{n: getattr(t, n) for n in names if hasattr(t, n)} for t in r.history]
    answer = {name: getattr(r, name) for name in ("x", "x_err", "fun", "fun_err", "status")}
    lines = (json.dumps(record, default=np.ndarray.tolist) for record in (answer, *trials))
    path.with_suffix(".jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for make in {"1": (pairs, options, finished, killed), "2": (whole,)}[sys.argv[1]]:
        make(Path(__file__).with_name(f"{sys.argv[1]}-{make.__name__}.db"))
    for study in Path(__file__).parent.glob(f"{sys.argv[1]}-*.db"):
        describe(study)
