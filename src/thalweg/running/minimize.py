"""The run loop."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from thalweg.base.arrays import namespace
from thalweg.base.errors import ObjectiveError
from thalweg.base.records import Trial
from thalweg.base.result import Result, Status
from thalweg.methods.protocol import Method
from thalweg.running import checks
from thalweg.running.optimizer import Optimizer
from thalweg.running.outcomes import split_batch
from thalweg.running.progress import Progress


def minimize(
    f: Callable[..., Any],
    x0: Any = None,
    *,
    bounds: Any = None,
    space: Mapping[str, Any] | None = None,
    budget: int | None = None,
    method: str | Method = "auto",
    scale: Any = None,
    noise: float | None = None,
    constraints: Any = (),
    batch_size: int | None = None,
    target: float | None = None,
    tolerance: float | None = None,
    pass_seed: bool = False,
    maximize: bool = False,
    rng: int | np.random.Generator | None = None,
    args: Any = (),
    vectorized: bool = False,
    max_time: float | None = None,
    callback: Callable[[Result], Any] | None = None,
    progress: bool | None = None,
) -> Result:
    """Find where `f` is least, in at most `budget` calls.

    A call that raises, or returns NaN or an infinity, is recorded as failed and the search steers
    away. If the first ten all fail the run stops, and `f`'s first exception is raised. Ctrl-C ends
    the run and returns the result so far.

    Parameters
    ----------
    f
        ``f(x, *args)`` returns a number or a `Measurement`. `x` is an array, or a dict for a
        `space`. Under `pass_seed` it also gets ``seed=``.
    x0, bounds, space, budget, method, scale, noise, constraints, batch_size, target, tolerance
        As for `Optimizer`, like `pass_seed`, `maximize` and `rng`.
    args
        Further arguments for `f`.
    vectorized
        `f` takes n points at once, as an (n, d) array or a dict of (n,) arrays, and returns n
        values. Its ``seed=`` is then an (n,) array.
    max_time
        Seconds after which no more evaluations are started.
    callback
        Called with the `Result` so far after each call of `f`. Returning True or raising
        StopIteration ends the run.
    progress
        Whether to show a bar. By default, on long runs in a terminal or notebook.
    """
    if not callable(f):
        raise TypeError(f"the objective comes first and must be callable, not {f!r}")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable, not {callback!r}")
    optimizer = Optimizer(
        x0,
        bounds=bounds,
        space=space,
        budget=budget,
        method=method,
        scale=scale,
        noise=noise,
        constraints=constraints,
        batch_size=batch_size,
        target=target,
        tolerance=tolerance,
        pass_seed=pass_seed,
        maximize=maximize,
        rng=rng,
    )
    objective = Objective(f, args if isinstance(args, tuple) else (args,), optimizer, vectorized)
    limit = checks.number("max_time", max_time, minimum=0)
    deadline = math.inf if limit is None else time.monotonic() + limit
    with closing(Progress(optimizer, progress)) as bar:
        try:
            _run(optimizer, objective, batch_size, deadline, callback, bar)
        except KeyboardInterrupt:
            optimizer.stop(Status.INTERRUPTED)
        except ObjectiveError as error:
            error.result = optimizer.result()
            raise
    result = optimizer.result()
    if result.status is Status.FAILED and objective.first_exception is not None:
        objective.first_exception.add_note(f"All {result.nfev} evaluations failed.")
        raise objective.first_exception
    return result


def maximize(f: Callable[..., Any], x0: Any = None, **keywords: Any) -> Result:
    """Find where `f` is greatest. Takes the keywords of `minimize`; values keep their sign."""
    return minimize(f, x0, maximize=True, **keywords)


class Objective:
    """The one gateway to the user's function. An exception becomes the trial's result."""

    def __init__(
        self, f: Callable[..., Any], args: tuple[Any, ...], optimizer: Optimizer, vectorized: bool
    ) -> None:
        self.f, self.args, self.space, self.vectorized = f, args, optimizer.space, vectorized
        self.first_exception: Exception | None = None

    def __call__(self, trials: list[Trial]) -> list[Any]:
        if not self.vectorized:
            return [self._call(trial.x, trial.seed) for trial in trials]
        rows = [trial.row for trial in trials]
        seeds = None if trials[0].seed is None else np.array([trial.seed for trial in trials])
        points = self.space.present_many(namespace(rows[0]).stack(rows))
        return split_batch(self._call(points, seeds), len(trials))

    def _call(self, x: Any, seed: Any) -> Any:
        try:
            return self.f(x, *self.args) if seed is None else self.f(x, *self.args, seed=seed)
        except Exception as error:
            self.first_exception = self.first_exception or error
            return error


def _run(
    optimizer: Optimizer,
    objective: Objective,
    batch_size: int | None,
    deadline: float,
    callback: Callable[[Result], Any] | None,
    bar: Progress,
) -> None:
    asked, in_batches = 0, objective.vectorized or batch_size is not None
    while not optimizer.done:
        trials = optimizer.ask(min(optimizer.batch if in_batches else 1, optimizer.budget - asked))
        asked += len(trials)
        for group in [trials] if objective.vectorized and trials else [[t] for t in trials]:
            for trial, returned in zip(group, objective(group), strict=True):
                optimizer.tell(trial, returned)
            bar.advance(len(group))
            if callback is not None and _asks_to_stop(callback, optimizer.result()):
                return optimizer.stop(Status.STOPPED)
            if time.monotonic() >= deadline and not optimizer.done:
                return optimizer.stop(Status.TIME_SPENT)


def _asks_to_stop(callback: Callable[[Result], Any], result: Result) -> bool:
    try:
        answer = callback(result)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)
