"""The storage of a run without a study."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import Any

from thalweg.base.outcome import Report
from thalweg.base.result import Status
from thalweg.base.trial import Trial
from thalweg.storage.protocol import Checkpoint, Storage


class MemoryStorage(Storage):
    """The run's own copy is the only one: nothing else changes it, and every write holds."""

    def __init__(self, identity: str | None) -> None:
        self.private = True
        self.shared = self.uncommitted = False
        self.identity, self.late, self.answer = identity, 0, None

    def connected(self) -> nullcontext[None]:
        return nullcontext()

    def changes(self, count: int, pending: Collection[int], kept: int) -> None:
        return None

    def forget(self) -> None:
        pass

    def recall(self, trial: int) -> None:
        return None

    def await_turn(self) -> bool:
        return False

    def issue(
        self, trials: list[Trial], checkpoint: Callable[[], Checkpoint] | None, linger: bool
    ) -> bool:
        return True

    def commit(self, everything: bool = False) -> None:
        pass

    def report(self, trial: Trial, report: Report) -> None:
        pass

    def drop_reports(self, trial: Trial) -> None:
        pass

    def finish(self, trials: list[Trial]) -> list[Trial]:
        return trials

    def leased(self) -> dict[int, str | None]:
        return {}

    def reissue(self, orphans: list[Trial], trials: list[Trial], stale: bool) -> bool:
        return True

    def ending(self) -> None:
        return None

    def identify(self, identity: str | None) -> None:
        self.identity = identity

    def conclude(self, answer: Callable[[], dict[str, Any]], status: Status) -> None:
        pass
