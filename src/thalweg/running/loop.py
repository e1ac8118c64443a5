"""The run loop: keeps the workers supplied with trials, and records what they return."""

import logging
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from thalweg.base.arrays import namespace
from thalweg.base.errors import RunError
from thalweg.base.result import Result, Status
from thalweg.base.trial import Trial
from thalweg.running.interrupts import Interrupts
from thalweg.running.listener import Listener
from thalweg.running.objective import Call, Failure, Objective, Reply, RunningTrial
from thalweg.running.optimizer import Optimizer
from thalweg.running.progress import ProgressBar
from thalweg.running.run import Run
from thalweg.running.summary import result_of
from thalweg.running.workers import Inline, Job, Pool

# Seconds for which a worker's trial stays uncommitted: a result that comes by then shares its
# commit, and for a slower one the disk syncs while it runs. Results never wait.
LINGER = 0.02
# One point that raises fails its whole call, so beyond this share of failures, calls are split.
MOST_FAILING = 0.2
# A run that waits for others' trials looks again after a tenth of its wait, within these seconds.
POLL_SECONDS = 0.01, 2.0
QUIET_SECONDS = 30  # after which it says whom it is waiting for


class Loop:
    """A job is the trials of one call of the objective: one, a pair, or a vectorised batch."""

    def __init__(
        self,
        run: Run,
        pool: Pool,
        objective: Objective,
        interrupts: Interrupts,
        callback: Callable[[Result], Any] | None,
        monitor: Callable[[Trial, Optimizer], Any] | None,
        bar: ProgressBar,
    ) -> None:
        self.run, self.pool, self.objective, self.interrupts = run, pool, objective, interrupts
        self.callback, self.monitor, self.bar = callback, monitor, bar
        self.optimizer = Optimizer._of(run)
        self.listener = Listener(run, pool, objective, interrupts)
        self.first_exception: BaseException | None = None
        self._waiting: deque[Job] = deque()
        self._idle_since: float | None = None  # with nothing to start, while others have trials
        self._explained = False
        self._started: list[Trial] = []  # of which the monitor has yet to hear
        self._watched = callback is not None or monitor is not None or bar.shown
        run.ledger.watched = self._watched
        # Whether trials may be issued before their turn, as nothing can see them or end the round.
        self._ahead = (
            isinstance(pool, Inline)
            and objective.single
            and run.storage.private
            and run.stops.target is None
            and run.driver.task.batch_size is None
            and not (self._watched or run.tariff.counts or run.ledger.many)
        )

    def go(self, max_time: float | None) -> None:
        try:
            self._turn(math.inf if max_time is None else time.monotonic() + max_time)
        finally:
            self.interrupts.held = True
            if self._ahead:
                self.run.ledger.withdraw([job[0] for job in self._waiting])
            with closing(self.pool):
                try:
                    self._salvage()
                finally:
                    self.run.storage.commit(everything=True)

    def _turn(self, deadline: float) -> None:
        run, pool, interrupts, finished = self.run, self.pool, self.interrupts, self.pool.finished
        storage, lingers = run.storage, not isinstance(pool, Inline)
        while self._supply():
            until = deadline if run.stops.ended is None else math.inf
            if self._idle_since is not None:
                self._idle(self._idle_since, until)
            else:
                pool.wait(min(until, time.monotonic() + LINGER) if storage.uncommitted else until)
            interrupts.held = True
            pool.collect()
            if self.listener.live:
                pool.answer(self.listener.hear)
            recorded: list[Trial] = []
            while finished and interrupts.caught is None:
                recorded += self._record(*finished.popleft())
            if lingers:
                storage.commit()
                run.may_linger = True  # not at first, when workers may be forked
            interrupts.held = False
            if interrupts.caught is not None:
                error, interrupts.caught = interrupts.caught, None
                raise error
            if self._watched:
                self._announce(recorded)
            if time.monotonic() >= deadline and run.stops.ended is None:
                if self._waiting or run.reason() is None or self._idle_since or pool.withdraw():
                    run.stops.ended = Status.TIME_SPENT
                deadline = math.inf

    def _idle(self, since: float, until: float) -> None:
        """Wait a little for others' trials, which this run takes on if they die."""
        now, (least, most) = time.monotonic(), POLL_SECONDS
        if now - since > QUIET_SECONDS and not self._explained:
            holders = "; ".join(sorted(set(filter(None, self.run.awaited().values()))))
            logging.getLogger("thalweg").warning("Waiting for the last trials, of %s.", holders)
            self._explained = True
        until = min(until, now + min(max((now - since) / 10, least), most))
        if self.pool.busy or not self.pool.free():
            self.pool.wait(until)
        else:
            time.sleep(max(until - now, 0))

    def _supply(self) -> bool:
        """Give each free worker a job. Returns whether there is anything to wait for."""
        run, pool, waiting = self.run, self.pool, self._waiting
        if run.stops.ended is not None:
            pool.withdraw()
            self._idle_since = None
            return pool.busy > 0
        free = pool.free()
        while free and (waiting or self._ask(free)):
            job = waiting.popleft()
            if self._ahead:
                job[0].started = time.time()
            pool.submit(job, self._call_for(job))
            free -= 1
            if self.monitor is not None:
                self._started += job[:1] if run.paired else job
                if not run.storage.uncommitted:
                    self._announce([])
        if run.storage.shared and (free or not pool.busy) and run.awaited():
            self._idle_since = self._idle_since or time.monotonic()
            return True
        self._idle_since = None
        return pool.busy > 0 or bool(waiting) or (not free and run.reason() is None)

    def _ask(self, free: int) -> bool:
        run, paired, batch_size = self.run, self.objective.paired, self.run.driver.task.batch_size
        if run.storage.shared:
            # On their own, and for a vectorised call all at once, as they are the rest of a batch.
            vectorized = self.objective.vectorized
            if trials := run.reissue(sys.maxsize if vectorized else free * (1 + paired), paired):
                whole = vectorized and math.ceil(len(trials) / self._sharers)
                return self._queue(trials, whole or 1 + paired)
        if run.reason() is not None:
            return False
        if not self.objective.vectorized:
            size = 1 + paired
            if batch_size is not None and self.pool.size == 1:
                free = max(batch_size // size, free)
            elif self._ahead:
                free = self._rest_of_round()
        else:
            size = run.driver.batch if batch_size is None else max(batch_size // self._sharers, 1)
        trials = run.issue(free * size, paired, True)
        if self.first_exception is not None and self.objective.vectorized:
            size = 1 if run.ledger.failures > MOST_FAILING * run.ledger.told else size
        if len(trials) == size:
            self._waiting.append(trials)
            return True
        return self._queue(trials, size)

    def _rest_of_round(self) -> int:
        """A search without a model has drawn its next points, and they cost less all at once."""
        driver = self.run.driver
        search = driver.search
        if search is None or search.keeps_model or search.successor or driver.auditor.running:
            return 1
        return search.batch if driver.informed else 1

    @property
    def _sharers(self) -> int:
        return max(self.pool.size, 1)

    def _queue(self, trials: list[Trial], size: int) -> bool:
        self._waiting += [trials[i : i + size] for i in range(0, len(trials), size)]
        return bool(trials)

    def _call_for(self, job: Job) -> Call:
        objective, first = self.objective, job[0]
        keywords: dict[str, Any] = {}
        if objective.pass_trial or self.listener.live:
            keywords["trial"] = RunningTrial(first.id, first.seed, self.listener.reporter(first))
        if first.seed is not None and self.run.driver.task.seeded:
            keywords["seed"] = (
                np.array([t.seed for t in job]) if objective.vectorized else first.seed
            )
        if objective.paired:
            return (first.x, job[1].x), keywords, 1
        if not objective.vectorized:
            return (first.present(first.row),), keywords, 1
        opened, block = self.run.ledger.last_opened
        if job is opened and type(block) is np.ndarray:
            stacked = block.copy()
        else:
            rows: list[Any] = [trial.row for trial in job]
            stacked = namespace(rows[0]).stack(rows)
        return (self.run.space.present_many(stacked),), keywords, len(job)

    def _record(self, job: Job, reply: Reply) -> list[Trial]:
        run = self.run
        if isinstance(reply, Failure):
            if reply.fatal:
                raise reply.exception
            self.first_exception = self.first_exception or reply.exception
            reply = [reply.outcome] * (1 if run.paired else len(job))
        if reply[0].reports or self.listener.live:
            self.listener.catch_up(job[0], reply[0].reports)
        return run.record(job, reply)

    def _announce(self, trials: list[Trial]) -> None:
        """Of the trials that have started, and of these, which have finished."""
        if trials:
            self.bar.advance()
        if self.monitor is not None:
            started, self._started = self._started, []
            for trial in started + trials:
                self.monitor(trial, self.optimizer)
        if trials and self.callback is not None:
            result = result_of(self.run)
            for _ in range(1 if self.objective.vectorized else len(trials)):
                if _asks_to_stop(self.callback, result):
                    self.run.stops.ended = self.run.stops.ended or Status.STOPPED

    def _salvage(self) -> None:
        """Keep the values that have arrived. A failure may be the interrupt's own doing."""
        self.pool.collect()
        errors: list[RunError] = []
        for job, reply in self.pool.finished:
            if not isinstance(reply, Failure):
                try:
                    self._record(job, reply)
                except RunError as error:
                    errors.append(error)
        for later in errors[1:]:
            errors[0].add_note("\n".join(getattr(later, "__notes__", [str(later)])))
        if errors:
            raise errors[0]


def _asks_to_stop(callback: Callable[[Result], Any], result: Result) -> bool:
    try:
        answer = callback(result)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)
