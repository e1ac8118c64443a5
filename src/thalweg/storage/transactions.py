"""One run's transactions on a study, and what it has seen of the others' in between."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from thalweg.storage.connection import Connection
from thalweg.storage.database import Database
from thalweg.storage.leases import Leases
from thalweg.storage.schema import Head
from thalweg.storage.turns import Turn
from thalweg.storage.unsaved import UnsavedReports


class Transactions:
    """Every write passes through `_writing`, which notices whether another has written since.

    The public names are those of `Storage`.
    """

    def __init__(self, database: Database) -> None:
        self.database, self.leases = database, Leases(database.path)
        self.shared, self.uncommitted, self.late = True, False, 0
        self._turn, self._unsaved = Turn(self.leases), UnsavedReports()
        self._seen: Head | None = None  # as of the last `changes`, and our own writes since
        self._behind = False
        self._leased: dict[int, int] = {}  # others' pending trials, with their leases
        self._open: tuple[ExitStack, Connection, Head] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy is one more reader and writer, with no lease and no place in the queue."""
        self.commit(everything=True)
        leases, seen = Leases(self.database.path), self._seen if self.leases.own is None else None
        return vars(self) | {"leases": leases, "_turn": Turn(leases), "_seen": seen}

    def connected(self) -> AbstractContextManager[None]:
        return self.database.connected()

    def _see(self, head: Head) -> None:
        self._seen, self.late = head, head.late
        self.shared = bool(self._behind or self.leases.others(head) or head.queue or self._leased)

    def forget(self) -> None:
        self._seen, self.shared = None, True

    @contextmanager
    def _writing(self) -> Iterator[tuple[Connection, Head]]:
        """The transaction that `issue` left open, or else a new one."""
        (stack, file, head), self._open = self._open or self._begin(), None
        self.uncommitted = False
        with stack:
            self._unsaved.write(file)
            yield file, head
            if self.uncommitted:
                self._open = stack.pop_all(), file, head

    def _begin(self) -> tuple[ExitStack, Connection, Head]:
        stack = ExitStack()
        return stack, *stack.enter_context(self._transaction())

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, Head]]:
        seen = self._seen
        try:
            with self.database.writing() as file:
                head = self.database.head(file)
                self._behind |= head != seen
                yield file, head
                head.revision += 1
                file.set("head", vars(head))
        except BaseException:
            self.forget()
            raise
        if self._seen is None or seen is None or head.epoch != seen.epoch:
            self.forget()
        else:  # of others' proposals, the run hears only through `changes`
            self._see(replace(head, issued=self._seen.issued, seeds=seen.seeds))

    def commit(self, everything: bool = False) -> None:
        if self._open is not None or self._unsaved.due(everything):
            with self._writing():
                pass

    def await_turn(self) -> bool:
        head = self._seen
        while head is not None and not self._turn.has_come(head):
            if self._turn.pause(head):
                with self.database.reading() as file:
                    head = self.database.head(file)
            else:
                with self._writing() as (_, head):
                    self._turn.join(head)
        return self._turn.ticket is not None
