"""Workers that belong to the user. An evaluation on them can be abandoned, but not ended."""

import math
import threading
import time
from abc import abstractmethod
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from thalweg.base.errors import WorkerError
from thalweg.running.objective import Call, Reply, cancel, failure
from thalweg.running.workers.pool import Job, Pool, timed_out
from thalweg.running.workers.shipping import arrived

POLL_SECONDS = 0.1
# With every worker stuck on an abandoned call, the run waits this many timeouts, or a minute.
STUCK_TIMEOUTS, STUCK_SECONDS = 10, 60.0


@dataclass
class Flight:
    """A submitted call. The timeout runs from `started`, so time in a queue does not count."""

    job: Job
    call: Call
    future: Any
    started: float | None = None
    abandoned: bool = False
    place: str | None = None


class Borrowed(Pool):
    """An abandoned call keeps its worker, so nothing more is sent for it until that returns."""

    def __init__(self, timeout: float | None) -> None:
        super().__init__()
        self.timeout, self.news = timeout, threading.Event()
        self.flights: list[Flight] = []
        self._last_busy = time.monotonic()

    @abstractmethod
    def capacity(self) -> int: ...

    @abstractmethod
    def launch(self, job: Job, call: Call) -> Flight: ...

    @abstractmethod
    def note_starts(self) -> None: ...

    @abstractmethod
    def lost(self, error: BaseException) -> Reply:
        """The reply for a call that failed outside the objective."""

    def free(self) -> int:
        return max(self.capacity() - len(self.flights), 0)

    def submit(self, job: Job, call: Call) -> None:
        try:
            flight = self.launch(job, call)
        except Exception as error:  # such as an executor that is broken, or shut down
            raise broken(error) from error
        self.flights.append(flight)
        self.busy += 1
        flight.future.add_done_callback(lambda _: self._wake())

    def _wake(self) -> None:
        self.news.set()
        if (switchboard := self.switchboard) is not None:
            switchboard.wake()

    def wait(self, deadline: float) -> None:
        self.note_starts()
        soonest = min([deadline, *map(self._deadline, self.flights)])
        seconds = min(max(soonest - time.monotonic(), 0), POLL_SECONDS)
        if not self.news.is_set():
            (self.switchboard or self.news).wait(seconds)

    def _deadline(self, flight: Flight) -> float:
        if self.timeout is None or flight.started is None or flight.abandoned:
            return math.inf
        return flight.started + self.timeout

    def collect(self) -> None:
        self.news.clear()
        now, flying, done = time.monotonic(), list[Flight](), list[Flight]()
        for flight in self.flights:
            (done if flight.future.done() else flying).append(flight)
        done = [flight for flight in done if not flight.abandoned]
        for flight, reply in zip(done, self.replies(done), strict=True):
            self._finish(flight, reply)
        for flight in flying:
            if now >= self._deadline(flight):
                self._finish(flight, timed_out(self.timeout))
                flight.abandoned = True
                cancel(flight.call)
        self.flights = flying
        if self.finished or len(flying) - self.busy < self.capacity():
            self._last_busy = now
        elif now - self._last_busy > max(STUCK_TIMEOUTS * (self.timeout or 0), STUCK_SECONDS):
            why = "every worker is stuck on an evaluation that timed out; workers=N can end those"
            self.finished.append(([], failure(WorkerError(why), fatal=True)))

    def replies(self, done: list[Flight]) -> list[Reply]:
        return list(map(self._reply, done))

    def _reply(self, flight: Flight) -> Reply:
        try:
            return arrived(flight.future.result())
        except (Exception, futures.CancelledError) as error:
            return self.lost(error)
        except (KeyboardInterrupt, SystemExit) as error:  # a signal reached its worker
            return failure(error, fatal=isinstance(error, KeyboardInterrupt))

    def _finish(self, flight: Flight, reply: Reply) -> None:
        self.finished.append((flight.job, reply))
        self.busy -= 1

    def withdraw(self) -> bool:
        queued = [flight for flight in self.flights if self.take_back(flight)]
        self.flights = [f for f in self.flights if not any(f is other for other in queued)]
        self.busy -= len(queued)
        return bool(queued)

    @abstractmethod
    def take_back(self, flight: Flight) -> bool: ...

    def close(self) -> None:
        for flight in self.flights:
            flight.future.cancel()
            cancel(flight.call)
        self.hang_up()


def broken(error: BaseException) -> WorkerError:
    problem = WorkerError(f"the workers cannot be used: {type(error).__name__}: {error}")
    problem.__cause__ = error
    return problem
