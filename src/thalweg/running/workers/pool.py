"""What the run loop needs of its workers."""

from abc import ABC, abstractmethod
from collections import deque
from typing import TypeAlias

from thalweg.base.trial import Trial
from thalweg.running.objective import Call, Failure, Objective, Reply, cancel, failure
from thalweg.running.reporting import Answer, Hear, Line, Message
from thalweg.running.workers.datagrams import Switchboard

Job: TypeAlias = list[Trial]
GRACE_SECONDS = 5.0  # for a cancelled evaluation to clean up, such as by ending its own children


def timed_out(timeout: float | None) -> Failure:
    return failure(TimeoutError(f"no result within the timeout of {timeout:g} s"))


class Pool(ABC):
    """Runs calls of the objective. Times are those of `time.monotonic`.

    Attributes
    ----------
    size
        How many calls it can run at once, as far as is known at the start.
    busy
        How many jobs have been submitted, and have not yet reached `finished`.
    """

    size: int

    def __init__(self) -> None:
        self.busy = 0
        self.finished: deque[tuple[Job, Reply]] = deque()
        self.switchboard: Switchboard | None = None

    @abstractmethod
    def free(self) -> int:
        """How many more jobs it can take now."""

    @abstractmethod
    def submit(self, job: Job, call: Call) -> None: ...

    @abstractmethod
    def wait(self, deadline: float) -> None:
        """Return once there may be news, or at the deadline. An interrupt here loses nothing."""

    @abstractmethod
    def collect(self) -> None:
        """Move the replies that have arrived, and the calls that have timed out, to `finished`."""

    def line(self, hear: Hear) -> Line:
        """For a trial that is about to be submitted, to send its reports on."""
        self.switchboard = self.switchboard or Switchboard()
        return self.switchboard.line()

    def answer(self, hear: Hear) -> None:
        """Pass on the messages that have come on the lines, and send back the answers."""
        if self.switchboard is not None:
            self.switchboard.answer(hear)

    def hang_up(self) -> None:
        """Have the trials that still report told that the run is over."""
        if self.switchboard is not None:
            self.switchboard.close()
            self.switchboard = None

    def withdraw(self) -> bool:
        """Take back the jobs that no worker has begun, and say whether there were any."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Cancel whatever is still running."""


class DirectLine:
    """From an objective in the run's own thread."""

    def __init__(self, hear: Hear) -> None:
        self._hear = hear

    def send(self, message: Message) -> None:
        self._answer = self._hear(message)

    def receive(self, seconds: float) -> Answer:
        return self._answer

    def close(self) -> None:
        pass


class Inline(Pool):
    """Evaluates in this thread, while it waits."""

    size = 1

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self._evaluate = objective.evaluate

    def free(self) -> int:
        return 1

    def submit(self, job: Job, call: Call) -> None:
        self._job, self._call, self.busy = job, call, 1

    def wait(self, deadline: float) -> None:
        self.finished.append((self._job, self._evaluate(self._call)))
        self.busy = 0

    def collect(self) -> None:
        pass

    def line(self, hear: Hear) -> Line:
        return DirectLine(hear)

    def close(self) -> None:
        if self.busy:
            cancel(self._call)
