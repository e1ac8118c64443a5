"""What a run needs of its storage.

A run works on its own copy of the trials. It writes what it does, and reads what others have done
as `Changes`. No call runs a search, so no model is ever fitted under a storage's lock.
"""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from thalweg.base.outcome import Report
from thalweg.base.result import Status
from thalweg.base.trial import Trial


@dataclass(frozen=True)
class Checkpoint:
    """A search just after a proposal, when of so many `trials` it had yet to hear of `pending`.

    Attributes
    ----------
    search
        Plain data and arrays, which mean something only to the code and settings that made them.
    """

    trials: int
    pending: list[int]
    paired: bool
    keeps_model: bool
    search: dict[str, Any]


@dataclass(frozen=True)
class Changes:
    """What a storage holds beyond a run's copy.

    Attributes
    ----------
    afresh
        The run's copy is to be dropped: these are all the trials.
    started, finished
        The trials concerned as they were while pending, by id; and those of them that have
        finished since, in the order that they were told.
    ignored
        The ids of those that say nothing about today's problem.
    resume
        The run's search is out of date. It goes on from `checkpoint`, which has heard of none of
        `finished`, or is rebuilt if there is none.
    lost
        Why there is no checkpoint, where there should be one.
    company
        Whether another `minimize` is at work.
    """

    afresh: bool
    started: list[Trial]
    finished: list[Trial]
    ignored: set[int]
    resume: bool
    checkpoint: Checkpoint | None
    lost: str | None
    seeds: list[int]
    paired: bool
    keeps_model: bool
    company: bool


class Storage(Protocol):
    """Each write is atomic. A `minimize` holds a lease on the trials that it issues.

    Attributes
    ----------
    private
        Whether nothing else can ever write to it.
    shared
        Whether others are known to have a hand in it, so that `changes` is worth a call.
    uncommitted
        Whether `issue` has left a write for `commit`, or the next write, to complete.
    late
        How many results came after their trials had been issued again.
    answer
        The last that was saved, with the number of trials `told` by then.
    """

    private: bool
    shared: bool
    uncommitted: bool
    identity: str | None
    late: int
    answer: dict[str, Any] | None

    def connected(self) -> AbstractContextManager[None]:
        """Around calls that follow each other, which may then be quicker. It holds no lock."""

    def changes(self, count: int, pending: Collection[int], kept: int) -> Changes | None:
        """For a copy of `count` trials, which keeps no points of finished ones from id `kept`."""

    def forget(self) -> None:
        """The run's copy may be wrong, so the next `changes` start afresh."""

    def recall(self, trial: int) -> Any:
        """The `x` of a trial whose point was not kept."""

    def await_turn(self) -> bool:
        """Wait for those who have been trying for longer to `issue`. Returns whether it queued."""

    def issue(
        self, trials: list[Trial], checkpoint: Callable[[], Checkpoint] | None, linger: bool
    ) -> bool:
        """Save new trials, unless others have issued any since the last `changes`.

        Added trials have no `checkpoint`. Under `linger`, the write may stay `uncommitted`.
        """

    def commit(self, everything: bool = False) -> None:
        """With the reports that have waited long enough, or under `everything`, with all."""

    def report(self, trial: Trial, report: Report) -> None:
        """Under a lease, a report that closely follows a write may wait for the next one."""

    def drop_reports(self, trial: Trial) -> None:
        """Of a pending trial that has begun again."""

    def finish(self, trials: list[Trial]) -> list[Trial]:
        """Save results. Returns those that count, which leaves out the late ones."""

    def leased(self) -> dict[int, str | None]:
        """The pending trials of each other `minimize`: by id, who runs it; None if that is dead."""

    def reissue(self, orphans: list[Trial], trials: list[Trial], stale: bool) -> bool:
        """Put `trials` in the place of `orphans`, unless another run was quicker.

        `stale` drops the checkpoint.
        """

    def ending(self) -> Status | None:
        """Why the last `minimize` was cut short, if it was and no other is running."""

    def identify(self, identity: str | None) -> None: ...

    def conclude(self, answer: Callable[[], dict[str, Any]], status: Status) -> None:
        """Keep the answer of a run that has ended."""
