"""What the run loop needs of its workers."""

from abc import ABC, abstractmethod
from collections import deque
from typing import TypeAlias

from thalweg.base.trial import Trial
from thalweg.running.objective import Call, Failure, Objective, Reply, cancel, failure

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

    def withdraw(self) -> bool:
        """Take back the jobs that no worker has begun, and say whether there were any."""
        return False

    @abstractmethod
    def close(self) -> None:
        """Cancel whatever is still running."""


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

    def close(self) -> None:
        if self.busy:
            cancel(self._call)
