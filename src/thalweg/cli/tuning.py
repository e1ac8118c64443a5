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
from thalweg.cli.answers import print_result
from thalweg.cli.display import open_display
from thalweg.cli.exits import Exit
from thalweg.cli.plan import Plan
from thalweg.cli.processes import make_room
from thalweg.cli.program import Program, ProgramFailed


def tune(plan: Plan, quiet: bool, as_json: bool) -> Exit:
    study = plan.study or Path(time.strftime(f"thalweg-%Y%m%d-%H%M%S-{secrets.token_hex(2)}.db"))
    program = Program(plan, study.with_name(study.name + ".trials"))
    search = plan.keywords()
    search.update(method=plan.method or "auto", budget=plan.budget)
    space = thalweg.Optimizer(**search).space
    program.rehearse(space.present(space.start))
    if not quiet:
        click.echo(f"{'Resuming' if study.exists() else 'Saving to'} {study}.", err=True)
    try:
        result = _search(plan, program, search | {"study": study}, quiet)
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
        how = "the same command" + f" with --study {study}" * (plan.study is None)
        click.echo(f"To resume, run {how}.", err=True)
    return code


def _search(plan: Plan, program: Program, search: dict[str, Any], quiet: bool) -> Result:
    with _workers(plan, program) as threads, closing(open_display(quiet)) as display:
        return thalweg.minimize(
            program,
            **search,
            target=plan.target,
            max_time=plan.max_time,
            rng=plan.seed,
            workers=threads,
            paired=program.paired,
            pass_seed=program.seeded,
            pass_trial=True,
            monitor=display,
            progress=False,
        )


@contextmanager
def _workers(plan: Plan, program: Program) -> Iterator[ThreadPoolExecutor]:
    """A thread waits for each program. On the way out, a further Ctrl-C ends their grace."""
    import loky

    count = loky.cpu_count() if plan.workers < 0 else plan.workers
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
