"""`minimize`: puts together a run, its objective and its workers."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, cast

import numpy as np

from thalweg.base.errors import RunError, Terminated
from thalweg.base.result import Result, Status
from thalweg.base.trial import Trial
from thalweg.methods.protocol import Method
from thalweg.running import checks
from thalweg.running.calibration_result import CalibrationResult
from thalweg.running.costs import timed
from thalweg.running.goal_result import GoalsResult
from thalweg.running.goals import goal_of
from thalweg.running.interrupts import Interrupts
from thalweg.running.loop import Loop
from thalweg.running.objective import Objective
from thalweg.running.optimizer import Optimizer
from thalweg.running.progress import ProgressBar
from thalweg.running.reporting import Follower
from thalweg.running.run import Run
from thalweg.running.settings import Settings
from thalweg.running.study import as_saved, join_study, with_related
from thalweg.running.summary import concluded, result_of
from thalweg.running.workers import Inline, make_pool


def minimize(
    f: Callable[..., Any],
    x0: Any = None,
    *,
    bounds: Any = None,
    space: Mapping[str, Any] | None = None,
    candidates: Any = None,
    budget: int | None = None,
    max_cost: float | None = None,
    method: str | Method = "auto",
    scale: Any = None,
    noise: float | Mapping[str, float] | Sequence[float] | None = None,
    constraints: Any = (),
    batch_size: int | None = None,
    steps: int | None = None,
    target: float | None = None,
    tolerance: float | None = None,
    pass_seed: bool = False,
    maximize: bool = False,
    goals: Any = None,
    related: Any = None,
    observed: Any = None,
    sigma: Any = None,
    prior: Any = None,
    loss: str = "linear",
    rng: int | np.random.Generator | None = None,
    study: str | os.PathLike[str] | None = None,
    identity: str | None = None,
    previously: Mapping[Any, Any] | None = None,
    workers: Any = None,
    timeout: float | None = None,
    args: Any = (),
    vectorized: bool = False,
    paired: bool = False,
    pass_trial: bool = False,
    max_time: float | None = None,
    callback: Callable[[Result], Any] | None = None,
    monitor: Callable[[Trial, Optimizer], Any] | None = None,
    progress: bool | None = None,
) -> Result:
    """Find where `f` is least, in at most `budget` calls.

    A call that raises, or returns NaN or an infinity, is recorded as failed and the search steers
    away. If the first ten all fail the run stops, and `f`'s first exception is raised. Ctrl-C ends
    the run and returns the result so far. With a study or workers, SIGTERM saves what has finished
    and raises `Terminated`, which ends the program.

    Parameters
    ----------
    f
        ``f(x, *args)`` returns a number or a `Measurement`. `x` is an array, or a dict for a
        `space`. Under `pass_seed` it also gets ``seed=``. It may instead yield a value after each
        step, as after an epoch, and is then closed once it is no longer worth running.
    x0, bounds, space, budget, method, scale, noise, constraints, batch_size, target, tolerance
        As for `Optimizer`, like `candidates`,
        `max_cost`, `steps`, `pass_seed`, `maximize`, `goals`, `observed`,
        `sigma`, `prior`, `loss`, `related`, `rng`, `identity` and `previously`.
    study
        A file in which each result is saved as it arrives. The same call resumes from it, or
        while the first is still running, joins it and shares its budget.
    workers
        A number of local processes (−1 for one per core), a `concurrent.futures.Executor` or a
        Dask `Client`. A worker gets a new point as soon as it is free.
    timeout
        Seconds after which an evaluation fails. A local process is ended, so `f` runs in one even
        without `workers`. On an executor or a cluster the evaluation is abandoned.
    args
        Further arguments for `f`.
    vectorized
        `f` takes n points at once, as an (n, d) array or a dict of (n,) arrays, and returns n
        values. Its ``seed=`` is then an (n,) array.
    paired
        ``f(plus, minus, *args)`` returns by how much `plus` is better, as for `tell_pair`.
    pass_trial
        `f` also gets ``trial=``, a `RunningTrial`: its id, its `report`, and word of a timeout or
        an interrupt.
    max_time
        Seconds after which no more evaluations are started. Those under way are waited for.
    callback
        Called with the `Result` so far after each call of `f`. Returning True or raising
        StopIteration ends the run.
    monitor
        ``monitor(trial, optimizer)`` is called when a trial starts and again when it has been
        saved; for a pair, with its `plus` trial. Unlike `callback`, it costs no estimate.
    progress
        Whether to show a bar. By default, on long runs in a terminal or notebook.
    """
    settings = with_related(Settings.among(locals()), study)
    if not callable(f):
        raise TypeError(f"the objective comes first and must be callable, not {f!r}")
    for name, hook in (("callback", callback), ("monitor", monitor)):
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be callable, not {hook!r}")
    max_time = checks.number("max_time", max_time, minimum=0)
    arguments = args if isinstance(args, tuple) else (args,)
    goal = goal_of(full := settings if study is None else as_saved(study, settings))
    kind = vectorized, paired, pass_trial, goal.outputs, Follower(goal), timed(full)
    objective = Objective(f, arguments, *kind)
    pool = make_pool(workers, objective, timeout, checks.count("batch_size", batch_size))
    if batch_size is None and pool.size > 1 and not vectorized:
        settings = replace(settings, batch_size=pool.size * (2 if paired else 1))
    guarded = study is not None or not isinstance(pool, Inline)
    with ExitStack() as stack:
        run = Run(settings) if study is None else stack.enter_context(join_study(study, settings))
        run.expect(paired)
        interrupts = stack.enter_context(Interrupts()) if guarded else Interrupts()
        bar = stack.enter_context(closing(ProgressBar(run, progress)))
        loop = Loop(run, pool, objective, interrupts, callback, monitor, bar)
        result = _finish(loop, run, max_time)
    if result.status is Status.FAILED and loop.first_exception is not None:
        coarse = any(trial.finished and not trial.error for trial in result.history)
        which = "evaluations at the last level" if coarse else f"{result.nfev} evaluations"
        loop.first_exception.add_note(f"All {which} failed.")
        raise loop.first_exception
    return result


def maximize(f: Callable[..., Any], x0: Any = None, **keywords: Any) -> Result:
    """Find where `f` is greatest. Takes the keywords of `minimize`; values keep their sign."""
    return minimize(f, x0, maximize=True, **keywords)


def optimize(f: Callable[..., Any], x0: Any = None, *, goals: Any, **keywords: Any) -> GoalsResult:
    """Find the best trade-offs between several goals. Takes the keywords of `minimize`.

    Parameters
    ----------
    f
        Returns a dict with a number or a `Measurement` for each goal; or a sequence of them, if
        `goals` is a list. None or NaN means that a goal was not measured. Other keys are kept as
        the trial's notes.
    goals
        A dict from names to "min", "max", `Match`, `AtMost`, `AtLeast`, `Between`, `Minimize` or
        `Maximize`; or a list of those.
    """
    if goals is None:
        raise ValueError("optimize needs goals; for one value, use minimize or maximize")
    return cast(GoalsResult, minimize(f, x0, goals=goals, **keywords))


def calibrate(
    simulate: Callable[..., Any],
    observed: Any,
    x0: Any = None,
    *,
    sigma: Any = None,
    prior: Any = None,
    loss: str = "linear",
    **keywords: Any,
) -> CalibrationResult:
    """Fit a simulator's mean outputs to observations. Takes the keywords of `minimize`.

    Parameters
    ----------
    simulate
        ``simulate(x, *args)`` returns an output for each observation, or a `Measurement` of them.
        It may be exact or stochastic.
    observed
        An array, Series, frame or dict, in which NaN is missing; or one number for every output.
        Labels are matched where both sides have them, and outputs with other labels are ignored.
    sigma
        The observations' standard deviations: one for all, one for each, one for each column, or
        their covariance. Left out, one for all is estimated from the residuals.
    prior
        (mean, sd) for some of the parameters, in a dict by name or index, or in a list that may
        hold None; or an earlier `posterior`.
    loss
        "linear" for χ². "huber" and "cauchy" give less weight to observations far from the fit.
    """
    if observed is None:
        raise ValueError("calibrate needs observed values; to bring the outputs to 0, give 0")
    keywords |= {"observed": observed, "sigma": sigma, "prior": prior, "loss": loss}
    return cast(CalibrationResult, minimize(simulate, x0, **keywords))


def _finish(loop: Loop, run: Run, max_time: float | None) -> Result:
    try:
        loop.go(max_time)
    except KeyboardInterrupt:
        run.stops.ended = Status.INTERRUPTED
    except (RunError, Terminated) as error:
        run.stops.ended = Status.INTERRUPTED
        error.result = result_of(run)
        raise
    return concluded(run)
