"""`thalweg run`: puts together a program, its study and the display."""

import secrets
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

import thalweg
from thalweg import Result, Status
from thalweg.base.errors import Terminated
from thalweg.cli.config import Config
from thalweg.cli.exits import Exit
from thalweg.cli.output import print_result
from thalweg.cli.programs.processes import make_room
from thalweg.cli.programs.program import Program, ProgramFailed
from thalweg.cli.programs.progress import open_display


def tune(config: Config, quiet: bool, as_json: bool) -> Exit:
    study = config.study or Path(time.strftime(f"thalweg-%Y%m%d-%H%M%S-{secrets.token_hex(2)}.db"))
    program = Program(config, study.with_name(study.name + ".trials"))
    search = config.keywords()
    search.update(method=config.method or "auto", budget=config.budget)
    space = thalweg.Optimizer(**search).space
    program.rehearse(space.present(space.start))
    if not quiet:
        click.echo(f"{'Resuming' if study.exists() else 'Saving to'} {study}.", err=True)
    try:
        result = _search(config, program, search | {"study": study}, quiet)
        code = Exit.INTERRUPTED if result.status is Status.INTERRUPTED else Exit.OK
    except ProgramFailed as failure:
        click.echo(f"Error: no trial succeeded. The first failed because {failure}", err=True)
        return Exit.NO_ANSWER
    except Terminated as ending:
        if ending.result is None:
            raise
        result, code = ending.result, Exit.TERMINATED
    if code is Exit.OK and all(trial.error or not trial.finished for trial in result.history):
        advice = "Failures count towards the budget: raise it, or use a new study."
        click.echo(f"Error: {result.message} {advice}", err=True)
        return Exit.NO_ANSWER
    print_result(result, as_json, program.paired)
    if not quiet and any(trial.error for trial in result.history):
        click.echo(f"The output of failed trials is in {program.trials}.", err=True)
    if not quiet and result.status in (Status.INTERRUPTED, Status.TIME_SPENT):
        how = "the same command" + f" with --study {study}" * (config.study is None)
        click.echo(f"To resume, run {how}.", err=True)
    return code


def _search(config: Config, program: Program, search: dict[str, Any], quiet: bool) -> Result:
    with _workers(config, program) as threads, closing(open_display(quiet)) as display:
        return thalweg.minimize(
            program,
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
    make_room(count)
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
