"""Workers on a Dask cluster, whose size may change at any time."""

import math
import time
import uuid
from collections import Counter
from contextlib import suppress
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from distributed import KilledWorker, get_worker

from thalweg.running.objective import Call, Objective, Reply, failure
from thalweg.running.workers.executors import Borrowed, Flight, broken
from thalweg.running.workers.pool import Job
from thalweg.running.workers.shipping import evaluate_packed, pack

CENSUS_SECONDS = 0.25  # how often the scheduler is asked which workers it has


def _with_backlog(threads: int) -> int:
    """A quarter more, so that a thread need not wait for the round trip through the scheduler."""
    return threads + threads // 4


def _evaluate(packed: bytes, call: bytes, topic: str, trial: int) -> Any:
    worker = get_worker()
    worker.log_event(topic, (trial, worker.address))
    return evaluate_packed(packed, call)


class Cluster(Borrowed):
    """Keeps a call in flight for each thread, and at least one, for an adaptive cluster to see.

    Dask itself moves the call of a lost worker to another, until it has cost too many.
    """

    def __init__(
        self, objective: Objective, client: Any, timeout: float | None, in_flight: int | None
    ) -> None:
        super().__init__(timeout)
        self._client, self._in_flight, self._packed = client, in_flight, pack(objective)
        self._topic, self._shared = f"thalweg-{uuid.uuid4().hex}", None
        self._threads: dict[str, int] = {}
        self._starts: dict[int, tuple[float, str]] = {}
        self._counted = -math.inf
        self._take_census()
        self.size = in_flight or _with_backlog(sum(self._threads.values()))

    def _take_census(self) -> None:
        if time.monotonic() >= self._counted + CENSUS_SECONDS:
            try:
                self._threads, self._counted = self._client.nthreads(), time.monotonic()
            except Exception as error:
                raise broken(error) from error

    def capacity(self) -> int:
        abandoned = len(self.flights) - self.busy
        threads = sum(self._threads.values())
        if 0 < threads <= abandoned:
            return threads
        return self._in_flight + abandoned if self._in_flight else max(_with_backlog(threads), 1)

    def launch(self, job: Job, call: Call) -> Flight:
        client, trial = self._client, job[0].id
        if self._shared is None:
            client.subscribe_topic(self._topic, self._hear)
            self._shared = client.submit(bytes, self._packed, key=f"{self._topic}-objective")
        # Left to itself, Dask would queue short calls where the objective already is.
        idle = Counter(self._threads) - Counter(flight.place or "" for flight in self.flights)
        place = max(idle, key=idle.__getitem__, default=None)
        future = client.submit(
            _evaluate,
            *(self._shared, cloudpickle.dumps(call), self._topic, trial),
            key=f"{self._topic}-{trial}",
            workers=place and [place],
            allow_other_workers=place is not None,
        )
        return Flight(job, call, future, place=place)

    def _hear(self, event: Any) -> None:
        trial, address = event[1]
        self._starts[trial] = time.monotonic(), address
        self.news.set()

    def note_starts(self) -> None:
        self._take_census()
        for flight in self.flights:
            if (start := self._starts.pop(flight.job[0].id, None)) is not None:
                flight.started, flight.place = start
            gone = flight.place not in self._threads
            if gone and flight.started is not None and flight.started < self._counted:
                flight.started = flight.place = None
                if flight.abandoned:  # or Dask would let it hang another worker
                    flight.future.cancel()

    def lost(self, error: BaseException) -> Reply:
        if isinstance(error, KilledWorker):
            return failure(ChildProcessError("each worker that ran this trial died"))
        return failure(broken(error), fatal=True)

    def take_back(self, flight: Flight) -> bool:
        begun = flight.started is not None or flight.job[0].id in self._starts
        if begun or flight.abandoned or flight.place in self._threads or flight.future.done():
            return False
        flight.future.cancel()
        return True

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may have gone
            super().close()
            if self._shared is not None:
                self._client.unsubscribe_topic(self._topic)
        self.flights, self._shared = [], None
