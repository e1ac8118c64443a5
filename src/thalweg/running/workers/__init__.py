"""Where evaluations run: in this process, in local ones, on an executor or on a Dask cluster."""

import sys
from concurrent.futures import Executor
from numbers import Integral
from typing import Any

from thalweg.running.objective import Objective
from thalweg.running.workers.pool import Inline, Job, Pool

__all__ = ["Inline", "Job", "Pool", "make_pool"]


def make_pool(workers: Any, objective: Objective, timeout: Any, in_flight: int | None) -> Pool:
    """The pool for the `workers` keyword. Nothing starts until it is asked for a free worker."""
    # Not above, where each worker would import it, and SciPy with it, before its first trial.
    from thalweg.running import checks

    timeout = checks.number("timeout", timeout, minimum=0)
    if timeout == 0:
        raise ValueError("timeout must be above 0; None means no limit")
    in_flight = in_flight and max(in_flight // (1 + objective.paired), 1)
    if workers is None or (isinstance(workers, Integral) and not isinstance(workers, bool)):
        if workers in (None, 1) and timeout is None:
            return Inline(objective)
        from thalweg.running.workers.processes import Processes

        return Processes(objective, 1 if workers is None else int(workers), timeout, in_flight)
    if "distributed" in sys.modules:
        from thalweg.running.workers.cluster import Cluster

        if Cluster.takes(workers):
            return Cluster(objective, workers, timeout, in_flight)
    if isinstance(workers, Executor):
        from thalweg.running.workers.executors import on_executor

        return on_executor(objective, workers, timeout, in_flight)
    raise TypeError(f"workers must be a count, an Executor or a Dask Client, not {workers!r}")
