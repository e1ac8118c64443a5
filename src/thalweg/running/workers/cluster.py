"""Workers on a Dask cluster, whose size may change at any time."""

import math
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import dask
from distributed import Client, KilledWorker, get_worker
from distributed.cfexecutor import ClientExecutor

from thalweg.base.outcome import Report
from thalweg.running.objective import Call, Objective, Reply, failure
from thalweg.running.reporting import Answer, Hear, Line, Message
from thalweg.running.workers.borrowed import Borrowed, Flight, broken
from thalweg.running.workers.events import EventLine, answers_topic
from thalweg.running.workers.pool import Job
from thalweg.running.workers.restrictions import Restrictions
from thalweg.running.workers.shipping import PackedFailure, arrived, evaluate_packed, pack

CENSUS_SECONDS = 0.25  # how often the scheduler is asked which workers it has
ERRAND_THREADS = 8  # for the census, and answers to reports


def _with_backlog(threads: int) -> int:
    """A quarter more, so that a thread need not wait for the round trip through the scheduler."""
    return threads + threads // 4


class _FailedAttempt(Exception):
    """Carries a failure out of a task, since Dask retries only tasks that raise."""

    def __str__(self) -> str:
        return "the objective failed"  # Dask replaces an exception whose text is long


def _evaluate(packed: bytes, call: bytes, topic: str, trial: int, retried: bool) -> Any:
    worker = get_worker()
    reply = evaluate_packed(packed, call, partial(worker.log_event, topic, (trial, worker.address)))
    if retried and isinstance(reply, PackedFailure) and not reply.fatal:
        raise _FailedAttempt(reply)
    return reply


class Cluster(Borrowed):
    """Keeps a call in flight for each slot, and at least one, for an adaptive cluster to see.

    A slot is a thread that may run a trial. Dask itself moves the call of a lost worker to another,
    until it has cost too many.
    """

    @staticmethod
    def takes(workers: Any) -> bool:
        """Dask has no public way from an executor to its client and options.

        Should it rename these two, its executor is treated like any other.
        """
        if isinstance(workers, ClientExecutor):
            return hasattr(workers, "_client") and hasattr(workers, "_kwargs")
        return isinstance(workers, Client)

    def __init__(
        self, objective: Objective, workers: Any, timeout: float | None, in_flight: int | None
    ) -> None:
        super().__init__(timeout)
        # An executor tells neither the cluster's size nor when a call starts, so it is unwrapped.
        wrapped = isinstance(workers, ClientExecutor)
        self._client = workers._client if wrapped else workers
        self._options: dict[str, Any] = workers._kwargs if wrapped else {}
        in_force = dask.get_annotations() | self._options
        self._restrictions, self._retried = Restrictions(in_force), bool(in_force.get("retries"))
        self._in_flight, self._packed = in_flight, pack(objective)
        self._topic, self._subscribed = f"thalweg-{uuid.uuid4().hex}", False
        self._shared: Any = None
        self._slots: dict[str, int] = {}
        self._starts: dict[int, tuple[float, str]] = {}
        self._messages: deque[tuple[str, Message]] = deque()
        self._lines_given, self._counted = False, -math.inf
        # A round trip to a busy scheduler can take longer than a trial, so the run waits for few.
        self._errands = ThreadPoolExecutor(ERRAND_THREADS, "thalweg-dask")
        self._census: Future[tuple[float, dict[str, int]]] | None = None
        self._accept(self._count)
        self.size = in_flight or _with_backlog(sum(self._slots.values()))

    def _take_census(self) -> None:
        if self._census is not None and self._census.done():
            self._accept(self._census.result)
        elif self._census is None and time.monotonic() >= self._counted + CENSUS_SECONDS:
            self._census = self._errands.submit(self._count)

    def _count(self) -> tuple[float, dict[str, int]]:
        return time.monotonic(), self._restrictions.slots(self._client)

    def _accept(self, census: Callable[[], tuple[float, dict[str, int]]]) -> None:
        try:
            (self._counted, self._slots), self._census = census(), None
        except Exception as error:
            raise broken(error) from error

    def capacity(self) -> int:
        abandoned = len(self.flights) - self.busy
        threads = sum(self._slots.values())
        if 0 < threads <= abandoned:
            return threads
        return self._in_flight + abandoned if self._in_flight else max(_with_backlog(threads), 1)

    def launch(self, job: Job, call: Call) -> Flight:
        client, trial = self._client, job[0].id
        if not self._subscribed:
            client.subscribe_topic(self._topic, self._hear)
            self._subscribed = True
        idle = Counter(self._slots) - Counter(flight.place or "" for flight in self.flights)
        place = max(idle, key=idle.__getitem__, default=None)
        # Dask queues short calls where their inputs are, unless told to prefer another place. But a
        # preference would loosen the user's restrictions, so with those each call carries a copy.
        objective, options = self._packed, self._options
        if not self._restrictions.given:
            if self._shared is None:
                self._shared = client.submit(bytes, self._packed, key=f"{self._topic}-objective")
            objective = self._shared
            options = options | {"workers": place and [place], "allow_other_workers": bool(place)}
        arguments = objective, cloudpickle.dumps(call), self._topic, trial, self._retried
        future = client.submit(_evaluate, *arguments, key=f"{self._topic}-{trial}", **options)
        return Flight(job, call, future, place=place)

    def _hear(self, event: Any) -> None:
        trial, address, *reported = event[1]
        if reported:
            attempt, first, pairs = reported
            message = Message(trial, attempt, first, list(map(Report._make, pairs)))
            self._messages.append((address, message))
        else:
            self._starts[trial] = time.monotonic(), address
        self.news.set()

    def line(self, hear: Hear) -> Line:
        self._lines_given = True
        return EventLine(self._topic)

    def answer(self, hear: Hear) -> None:
        answers = {}
        for _ in range(len(self._messages)):
            address, message = self._messages.popleft()
            answers[address, message.trial] = hear(message)
        for (address, trial), answer in answers.items():
            self._errands.submit(self._send, address, trial, answer)  # a census shows any fault

    def _send(self, address: str, trial: int, answer: Answer) -> None:
        self._client.log_event(answers_topic(self._topic, address), (trial, *answer))

    def hang_up(self) -> None:
        for flight in self.flights if self._lines_given else ():
            if (address := self._starts.get(flight.job[0].id, (0, flight.place))[1]) is not None:
                self._send(address, flight.job[0].id, Answer(0, False))

    def note_starts(self) -> None:
        self._take_census()
        for flight in self.flights:
            if (start := self._starts.pop(flight.job[0].id, None)) is not None:
                flight.started, flight.place = start
            gone = flight.place not in self._slots
            if gone and flight.started is not None and flight.started < self._counted:
                flight.started = flight.place = None
                if flight.abandoned:  # or Dask would let it hang another worker
                    flight.future.cancel()

    def replies(self, done: list[Flight]) -> list[Reply]:
        """In one round trip, unless a task has failed."""
        if len(done) > 1 and all(flight.future.status == "finished" for flight in done):
            with suppress(Exception, CancelledError):
                return list(map(arrived, self._client.gather([flight.future for flight in done])))
        return super().replies(done)

    def lost(self, error: BaseException) -> Reply:
        if isinstance(error, _FailedAttempt):
            return arrived(error.args[0])
        if isinstance(error, KilledWorker):
            return failure(ChildProcessError("each worker that ran this trial died"))
        return failure(broken(error), fatal=True)

    def take_back(self, flight: Flight) -> bool:
        begun = flight.started is not None or flight.job[0].id in self._starts
        if begun or flight.abandoned or flight.place in self._slots or flight.future.done():
            return False
        flight.future.cancel()
        return True

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may have gone
            super().close()
            if self._subscribed:
                self._client.unsubscribe_topic(self._topic)
        self._errands.shutdown(cancel_futures=True)
        self.flights, self._shared, self._subscribed = [], None, False
