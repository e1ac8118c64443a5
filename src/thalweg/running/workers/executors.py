"""Workers of a `concurrent.futures.Executor`."""

import os
import shutil
import tempfile
import time
from concurrent import futures
from contextlib import suppress
from functools import partial
from pathlib import Path

from thalweg.running.objective import Call, Objective, Reply, failure
from thalweg.running.workers.borrowed import Borrowed, Flight, broken
from thalweg.running.workers.pool import GRACE_SECONDS, Job
from thalweg.running.workers.shipping import Errand, Parcel, WarmUp, leave_mark


class OnExecutor(Borrowed):
    """With a timeout, no clock starts until the workers have answered a round of empty calls."""

    def __init__(
        self,
        objective: Objective,
        executor: futures.Executor,
        timeout: float | None,
        in_flight: int | None,
    ) -> None:
        super().__init__(timeout)
        self._executor, self._parcel = executor, Parcel(objective)
        # The interface has no size, but the standard executors, loky's and mpi4py's keep one.
        known = getattr(executor, "_max_workers", None) or getattr(executor, "num_workers", None)
        self._workers = known or in_flight or os.cpu_count() or 1
        self.size = min(self._workers, in_flight or self._workers)
        self._cold = timeout is not None and type(executor) is not futures.ThreadPoolExecutor
        self._warm_ups: list[futures.Future[None]] = []

    def capacity(self) -> int:
        return min(self._workers, self.size + len(self.flights) - self.busy)

    def launch(self, job: Job, call: Call) -> Flight:
        if self._cold:
            self._cold = False
            self._warm_ups = [self._executor.submit(WarmUp(self._parcel)) for _ in range(self.size)]
        return Flight(job, call, self._executor.submit(Errand(self._parcel, call)))

    def note_starts(self) -> None:
        self._warm_ups = [future for future in self._warm_ups if not future.done()]
        if self._warm_ups:
            return
        for flight in self.flights:
            if flight.started is None and flight.future.running():
                flight.started = time.monotonic()

    def lost(self, error: BaseException) -> Reply:
        return failure(broken(error), fatal=True)

    def take_back(self, flight: Flight) -> bool:
        return not flight.abandoned and flight.future.cancel()

    def close(self) -> None:
        super().close()
        for future in self._warm_ups:
            future.cancel()
        told = [f.future for f in self.flights if "trial" in f.call[1] and f.future.running()]
        futures.wait(told, GRACE_SECONDS)


class OnProcessPool(OnExecutor):
    """A pool of local processes, with a timeout.

    Such a pool calls a future running once it is queued for a process that may have yet to start.
    So the worker itself marks each start, with an empty file.
    """

    _marks: Path | None = None

    def launch(self, job: Job, call: Call) -> Flight:
        self._marks = self._marks or Path(tempfile.mkdtemp(prefix="thalweg-"))
        begin = partial(leave_mark, self._marks / str(job[0].id))
        return Flight(job, call, self._executor.submit(Errand(self._parcel, call, begin)))

    def note_starts(self) -> None:
        waiting = {str(f.job[0].id): f for f in self.flights if f.started is None}
        for mark in self._marks.glob("*") if self._marks else ():
            if mark.name in waiting:
                waiting[mark.name].started = time.monotonic()
            with suppress(PermissionError):  # on Windows, while the worker still has it open
                mark.unlink()

    def close(self) -> None:
        super().close()
        if self._marks is not None:
            shutil.rmtree(self._marks, ignore_errors=True)
            self._marks = None


def on_executor(
    objective: Objective, executor: futures.Executor, timeout: float | None, in_flight: int | None
) -> OnExecutor:
    # By name, since loky's class is not the standard one, and joblib has a copy of loky's.
    local = any(kind.__name__ == "ProcessPoolExecutor" for kind in type(executor).__mro__)
    kind = OnProcessPool if local and timeout is not None else OnExecutor
    return kind(objective, executor, timeout, in_flight)
