"""Runs a mix as its user would. Each function returns the result; a refusal is a ValueError."""

import csv
import json
import multiprocessing
import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

from click.testing import CliRunner

import thalweg
from tests.mixes import problem, settings
from tests.mixes.settings import WORKERS, has_goals, sign
from thalweg.cli import main
from thalweg.cli.exits import Exit

STUDY, SHEET = "mix.db", "sheet.csv"
KILLED_AT = 6  # the number of evaluations before the one during which the run dies


def measurement(mix, run, x, loss):
    value = sign(mix) * loss
    if run.limit and loss == run.loss:
        side, limit = (sign(mix) * each for each in run.limit)
        value = thalweg.Above(limit) if side > 0 else thalweg.Below(limit)
    err = problem.NOISE if "errors" in mix else None
    if has_goals(mix):
        value = {"loss": value} | ({} if "formula" in mix else {"size": run.size})
        err = err and {"loss": err}
    return thalweg.Measurement(
        run.outputs if "outputs" in mix else value,
        err,
        constraints=[problem.excess(x)] * ("measured" in mix),
        cost=1 if "max_cost" in mix else None,
    )


def evaluate(mix, folder, x):
    (run := problem.Evaluation(folder, mix.described, x)).end()
    if run.failed:
        raise RuntimeError("it broke")
    return measurement(mix, run, x, run.loss)


def train(mix, folder, x):
    (run := problem.Evaluation(folder, mix.described, x)).end()
    limit, run.limit = run.limit, None  # only a whole run's value can be a limit
    for _, loss in run.curve():
        yield measurement(mix, run, x, loss)
    if run.failed:
        raise RuntimeError("it broke")
    run.limit = limit
    return measurement(mix, run, x, run.loss) if limit else None


def through_function(mix, folder):
    f = partial(train if "steps" in mix else evaluate, mix, str(folder))
    workers = nullcontext()
    if "workers" in mix:
        processes = "kills" not in mix and mix.heads("processes")
        workers = nullcontext(WORKERS) if processes else ThreadPoolExecutor(WORKERS)
    with workers as pool:
        return thalweg.minimize(f, study=folder / STUDY, workers=pool, **settings.keywords(mix))


def through_ask(mix, folder):
    """Its workers are optimizers that share the study. One that is killed is never used again."""
    path, today = folder / STUDY, settings.today(mix)
    reopen = partial(thalweg.Optimizer, study=path, **settings.keywords(mix))
    optimizers, alive = [reopen() for _ in range(WORKERS if "workers" in mix else 1)], True
    for x in settings.added(mix):
        _tell(mix, folder, optimizers[0], optimizers[0].add(x))
    for number in range(1, 2 * mix.budget):
        optimizer = optimizers[number % len(optimizers)]
        if optimizer.done:
            break
        trials = optimizer.ask(settings.batch(mix), **today, plate=number if today else None)
        check_plate(today, [trial.x for trial in trials])
        if not trials:
            assert today and _may_run_out(mix), "it is not done, yet has nothing to ask"
            today = {}
        if "kills" in mix and alive and len(optimizer.history) > KILLED_AT:
            bare = "formula" not in mix and mix.heads("bare")
            optimizer = thalweg.Optimizer(study=path) if bare else reopen()
            assert optimizer.pending == trials
            optimizers, alive = [optimizer, *(reopen() for _ in optimizers[1:])], False
        for trial in reversed(trials):
            _tell(mix, folder, optimizer, trial)
    assert optimizer.done
    return optimizer.result()


def _may_run_out(mix):
    """Of points for a plate, as when b is fixed and so a must be 0."""
    return "candidates" in mix or ("at_most" in mix and "fixed" in settings.today(mix))


def _tell(mix, folder, optimizer, trial):
    (run := problem.Evaluation(folder, mix.described, trial.x)).end()
    loss = run.loss
    for step, loss in run.curve() if "steps" in mix else ():
        if not optimizer.report(trial, step, sign(mix) * loss):
            break
    told = RuntimeError("it broke") if run.failed else measurement(mix, run, trial.x, loss)
    optimizer.tell(trial, told)


def check_plate(today, points):
    for x in points:
        assert all(x[name] == value for name, value in today.get("fixed", {}).items())
        assert all(x[name] == points[0][name] for name in today.get("shared", ()))
        assert all(x[name] not in options for name, options in today.get("exclude", {}).items())


def command(*words):
    done = CliRunner().invoke(main, ["--traceback", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == Exit.OK, done.output
    return done.stdout


def through_run(mix, folder):
    printed = json.loads(command("run", settings.write_toml(mix, folder), "--json", "--quiet"))
    result = thalweg.load(folder / STUDY)
    assert (printed["x"], printed["status"]) == (result.x, result.status)
    return result


def through_suggest(mix, folder):
    """Returns what `show --json` says of the sheet."""
    toml, sheet, count = settings.write_toml(mix, folder), folder / SHEET, 2 + settings.batch(mix)
    for _ in range(mix.budget // count):
        command("suggest", toml, sheet, "-n", count, "--append")
        with sheet.open(newline="") as file:
            rows = list(csv.DictReader(file))
        new = [row for row in rows if not row.get("objective", row.get("loss"))]
        check_plate(settings.today(mix), list(map(_point, new)))
        for row in new:
            row |= _cells(mix, problem.Evaluation(folder, mix.described, _point(row)))
        settings.write_table(sheet, rows)
        if len(new) < count:
            assert _may_run_out(mix)
            break
    return json.loads(command("show", toml, sheet, "--json"))


def _point(row):
    kinds = {"a": float, "b": float, "kind": str, "depth": int}
    return {name: kind(row[name]) for name, kind in kinds.items() if row.get(name)}


def _cells(mix, run):
    run.end()
    value = "failed" if run.failed else run.written(sign(mix))
    return {"loss": value, "size": run.size} if has_goals(mix) else {"objective": value}


THROUGH = {
    "function": through_function,
    "ask": through_ask,
    "run": through_run,
    "suggest": through_suggest,
}


def killed(mix, folder):
    """Run it in a process that gets SIGKILL in mid-evaluation. Returns the trials that it left."""
    switch = folder / problem.KILL_SWITCH

    def doomed():
        switch.write_text(f"{os.getpid()} {KILLED_AT}")
        THROUGH[mix.features[0]](mix, folder)

    with warnings.catch_warnings(action="ignore"):  # of threads that other tests have left
        (process := multiprocessing.get_context("fork").Process(target=doomed)).start()
    try:
        process.join(120)
        assert process.exitcode in (-signal.SIGKILL, 0)
    finally:
        switch.unlink(missing_ok=True)
        process.kill()
    return thalweg.load(folder / STUDY).history
