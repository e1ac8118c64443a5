"""`thalweg run`: puts together a program, its study and the display."""

import secrets
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import thalweg
from thalweg import Choice, History, IdentityError, Result, Status, StudyError
from thalweg.base.errors import Terminated
from thalweg.cli.campaign import LISTED
from thalweg.cli.config import Config
from thalweg.cli.exits import Exit
from thalweg.cli.files import holds_data
from thalweg.cli.observations.reader import read_observations
from thalweg.cli.output import aim_of, print_result
from thalweg.cli.programs.compared_outputs import ComparedOutputs
from thalweg.cli.programs.processes import make_room
from thalweg.cli.programs.program import Program, ProgramFailed
from thalweg.cli.programs.progress import open_display
from thalweg.cli.programs.readers import GoalNumbers, OneNumber, OutputReader
from thalweg.cli.sheets.others import read_others
from thalweg.cli.sheets.reader import Sheet
from thalweg.cli.terminal import inform


def tune(config: Config, quiet: bool, as_json: bool, same_objective: bool) -> Exit:
    noises = {name: goal.noise for name, goal in config.goals.items()} or {"": config.noise}
    if any(noise in config.with_percent_sign(name) for name, noise in noises.items()):
        raise ValueError("noise is in the units of what the program prints: write it without %")
    study = config.study or Path(time.strftime(f"thalweg-%Y%m%d-%H%M%S-{secrets.token_hex(2)}.db"))
    _keep_choices(config, study)
    search = config.keywords() | _other_tables(config)
    reader: OutputReader
    if config.observed is None:
        reader, notes = GoalNumbers(config) if config.goals else OneNumber(config), config.notes
    else:
        observations = read_observations(config)
        reader, notes = ComparedOutputs(observations, config), list(observations.notes())
        search |= observations.keywords()
    program = Program(config, study.with_name(study.name + ".trials"), reader)
    search.update(method=config.method or "auto", budget=config.budget)
    search.update(steps=config.steps, max_cost=config.max_cost)
    space = thalweg.Optimizer(**search).space
    program.rehearse(space.present(space.start))
    inform(*notes)
    if not quiet:
        inform(f"{aim_of(config)}. {'Resuming' if study.exists() else 'Saving to'} {study}.")
    if isinstance(reader, GoalNumbers):
        reader.recall(_past(study))
    search.update(f=program, study=study, identity=program.identity, previously=config.previously)
    try:
        try:
            result = _search(config, program, search, quiet)
        except IdentityError as edit:
            _accept_edit(study, edit, same_objective)
            result = _search(config, program, search, quiet)
        code = Exit.INTERRUPTED if result.status is Status.INTERRUPTED else Exit.OK
    except ProgramFailed as failure:
        inform(f"Error: no trial succeeded. The first failed because {failure}")
        return Exit.NO_ANSWER
    except Terminated as ending:
        if ending.result is None:
            raise
        result, code = ending.result, Exit.TERMINATED
    if code is Exit.OK and not _has_result(result.history):
        advice = "Failures count towards the budget: raise it, or use a new study."
        inform(f"Error: {result.message} {advice}")
        return Exit.NO_ANSWER
    print_result(result, config.objective, as_json)
    if not quiet and any(trial.error for trial in result.history):
        inform(f"The output of failed trials is in {program.trials}.")
    if not quiet and result.status in (Status.INTERRUPTED, Status.TIME_SPENT):
        how = "the same command" + f" with --study {study}" * (config.study is None)
        inform(f"To resume, run {how}.")
    return code


def _other_tables(config: Config) -> dict[str, Any]:
    sheets_only = vars(config.today) | {"plate": config.plate}
    sheets_only[f'candidates = "{LISTED}"'] = config.candidates == LISTED
    if stray := [key for key, value in sheets_only.items() if value]:
        raise ValueError(f"{stray[0]} is for thalweg suggest, which plans batches for a sheet")
    others = read_others(config, Sheet())
    config.notes += others.notes
    return others.keywords([])


def _keep_choices(config: Config, study: Path) -> None:
    """A study that began with uneven levels as a choice can only go on with them as that."""
    levelled = {name: p for name, p in config.parameters.items() if p.levels}
    saved = thalweg.Optimizer(study=study).parameters if levelled and holds_data(study) else {}
    for name, p in levelled.items():
        if isinstance(saved.get(name), Choice):
            config.parameters[name] = replace(p, kind=Choice(p.levels, when=p.when or None))


def _past(study: Path) -> History:
    return thalweg.Optimizer(study=study).history if holds_data(study) else History()


def _accept_edit(study: Path, edit: IdentityError, same_objective: bool) -> None:
    """A command that never gave a result may be mended without a word, unless it still runs."""
    saved = thalweg.Optimizer(study=study)
    history = saved.history
    under_way = any(not trial.finished for trial in history)
    if not same_objective and (
        _has_result(history) or (under_way and saved.result().status is Status.RUNNING)
    ):
        raise StudyError(
            f"the trials in {study} come from another command.\n"
            f"  then: {edit.saved}\n  now:  {edit.given}\n"
            "Give the new command its own --study. If the edit changes nothing that is measured,"
            " as when a script has moved, run it once with --same-objective."
        ) from None
    saved.identity = edit.given


def _has_result(history: History) -> bool:
    return any(trial.finished and not trial.error for trial in history)


def _search(config: Config, program: Program, search: dict[str, Any], quiet: bool) -> Result:
    with _workers(config, program) as threads, closing(open_display(quiet)) as display:
        return thalweg.minimize(
            **search,
            target=config.target,
            max_time=config.max_time,
            rng=config.seed,
            workers=threads,
            paired=program.paired,
            pass_seed=program.seeded,
            pass_trial=True,
            monitor=display,
            progress=False,
        )


@contextmanager
def _workers(config: Config, program: Program) -> Iterator[ThreadPoolExecutor]:
    """A thread waits for each program. On the way out, a further Ctrl-C ends their grace."""
    import loky

    count = loky.cpu_count() if config.workers < 0 else config.workers
    make_room(count, config.steps is not None)
    threads = ThreadPoolExecutor(count)
    # The programs are in sessions of their own, so a closed terminal would leave them running.
    hangup = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL
    if hangup:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield threads
    finally:
        try:
            threads.shutdown(cancel_futures=True)
        finally:
            program.children.hurry.set()
            if hangup:
                signal.signal(signal.SIGHUP, signal.SIG_DFL)
