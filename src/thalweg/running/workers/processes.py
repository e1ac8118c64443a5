"""Local workers: a loky process and a pipe each, so that one can die without the others."""

import math
import os
import signal
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from loky import cpu_count
from loky.backend import get_context

from thalweg.base.errors import WorkerError
from thalweg.running.objective import Call, Objective, Reply, failure
from thalweg.running.workers.child import BEGUN, GROUPS, READY, STARTED, serve
from thalweg.running.workers.pool import GRACE_SECONDS, Job, Pool, timed_out
from thalweg.running.workers.shipping import arrived, pack

# A scheduler signals all of a job's processes in turn. Its victims' trials have not failed.
SIGNAL_SPREAD_SECONDS = 0.5
POLL_SECONDS = 0.2  # a child of a dead worker may hold its pipe open, so deaths are also polled for
MAX_FAILED_STARTS = 3  # in a row: one may be bad luck
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        self.process = get_context("loky").Process(
            target=serve, args=(theirs, lifeline), env=environment
        )
        self.process.start()
        theirs.close()
        lifeline.close()
        self.started = self.ready = self.begun = self.dead = False
        self.job: Job | None = None
        self.deadline = math.inf

    def ask_to_end(self) -> None:
        """An idle worker leaves when its pipe closes, and a busy one gets SIGTERM."""
        self.connection.close()
        self.deadline = time.monotonic() + GRACE_SECONDS
        if self.job is not None or not self.ready:
            self._signal(signal.SIGTERM)

    def ended(self) -> bool:
        """Whether it has gone with its children, by force once its time is up."""
        if time.monotonic() < self.deadline:
            if self.process.is_alive():
                return False
            if self.job is None or not self._signal(0):
                self._lifeline.close()
                return True
            return False
        self._signal(signal.SIGKILL if GROUPS else signal.SIGTERM)
        self.process.join(GRACE_SECONDS)
        self._lifeline.close()
        return True

    def _signal(self, number: int) -> bool:
        if GROUPS:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)
                return True
        if number and self.process.is_alive():  # it has no group of its own
            os.kill(self.process.pid, number)
        return False

    def cause_of_death(self) -> str:
        code = self.process.exitcode
        if code is not None and code < 0:
            return f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return "hung up" if code is None else f"exited with status {code}"


class Processes(Pool):
    def __init__(
        self, objective: Objective, count: int, timeout: float | None, in_flight: int | None
    ) -> None:
        super().__init__()
        if count < 1 and count != -1:
            raise ValueError(f"workers must be at least 1, or -1 for every core, not {count}")
        self._cores = cpu_count()
        count = self._cores if count == -1 else count
        self.size, self._timeout = min(count, in_flight or count), timeout
        self._packed, self._failed_starts = pack(objective), 0
        self._workers: list[Worker] = []
        self._leaving: list[Worker] = []
        # Workers that each ran a thread per core would slow each other down.
        limited = self.size == 1 or any(name in os.environ for name in THREAD_LIMITS)
        share = str(max(self._cores // self.size, 1))
        self._environment = {} if limited else dict.fromkeys(THREAD_LIMITS, share)

    def free(self) -> int:
        return sum(w.ready and w.job is None and not w.dead for w in self._workers)

    def submit(self, job: Job, call: Call) -> None:
        worker = next(w for w in self._workers if w.ready and w.job is None and not w.dead)
        worker.job = job
        if worker.begun:
            self._start_clock(worker)
        self.busy += 1
        with suppress(ConnectionError):  # `collect` will find it dead
            worker.connection.send_bytes(cloudpickle.dumps(call))

    def _start_clock(self, worker: Worker) -> None:
        worker.begun, worker.deadline = True, time.monotonic() + (self._timeout or math.inf)

    def wait(self, deadline: float) -> None:
        # A core's worth at a time: if all started together, none would be ready until the end.
        booting = sum(not (worker.started or worker.dead) for worker in self._workers)
        for _ in range(min(self.size - len(self._workers), self._cores - booting)):
            self._workers.append(Worker(self._environment))
        soonest = min(deadline, *(worker.deadline for worker in self._workers))
        pipes: list[Any] = [worker.connection for worker in self._workers if not worker.dead]
        pipes += [self.switchboard.socket] if self.switchboard else []
        wait(pipes, min(max(soonest - time.monotonic(), 0), POLL_SECONDS))

    def collect(self) -> None:
        speaking = wait([worker.connection for worker in self._workers if not worker.dead], 0)
        for worker in list(self._workers):
            if worker.connection in speaking:
                self._listen(worker)
            elif time.monotonic() >= worker.deadline and (
                worker.dead or not worker.connection.poll()
            ):
                self._replace(worker)
            elif not worker.dead and not worker.process.is_alive() and not worker.connection.poll():
                self._mourn(worker)
        self._leaving = [worker for worker in self._leaving if not worker.ended()]

    def _listen(self, worker: Worker) -> None:
        try:
            message = worker.connection.recv()
            if message == STARTED:
                worker.started = True
                return worker.connection.send_bytes(self._packed)
        except (EOFError, OSError):
            return self._mourn(worker)
        if message == READY:
            worker.ready, self._failed_starts = True, 0
        elif message == BEGUN:
            self._start_clock(worker)
        elif worker.job is not None:
            self._finish(worker.job, arrived(message))
            worker.job, worker.deadline = None, math.inf
        else:  # it could not load the objective
            self.finished.append(([], arrived(message)))

    def _mourn(self, worker: Worker) -> None:
        worker.dead, worker.deadline = True, time.monotonic() + SIGNAL_SPREAD_SECONDS

    def _replace(self, worker: Worker) -> None:
        cause = f"the worker {worker.cause_of_death()}"
        if worker.job is not None:
            died = failure(ChildProcessError(cause))
            self._finish(worker.job, died if worker.dead else timed_out(self._timeout))
        self._failed_starts += not worker.ready
        if self._failed_starts >= MAX_FAILED_STARTS and not any(w.ready for w in self._workers):
            self._give_up(f"the workers cannot start: {cause}")
        self._workers.remove(worker)
        self._leaving.append(worker)
        worker.ask_to_end()

    def _finish(self, job: Job, reply: Reply) -> None:
        self.finished.append((job, reply))
        self.busy -= 1

    def _give_up(self, why: str) -> None:
        self.finished.append(([], failure(WorkerError(why), fatal=True)))

    def close(self) -> None:
        self.hang_up()
        for worker in self._workers:
            worker.ask_to_end()
        leaving, self._workers, self._leaving = self._leaving + self._workers, [], []
        while leaving := [worker for worker in leaving if not worker.ended()]:
            time.sleep(0.005)
