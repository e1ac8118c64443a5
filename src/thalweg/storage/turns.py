"""Who may issue trials next.

A proposal is made with no lock held, and saved only if no other has come in between. So no two
runs propose from the same state. One that loses that race joins a queue in the study's head, for
which the others wait: a slow run is not overtaken for ever, and fits are not wasted twice.
"""

import secrets
import time

from thalweg.storage.leases import Leases, is_held
from thalweg.storage.schema import Head

# The first in the queue may have been suspended. It is waited for so many seconds, and so many
# times as long as its last proposal took.
TURN_SECONDS, TURN_MARGIN = 1.0, 3
POLL_SECONDS = 0.002, 0.1


class Turn:
    """One run's place. The queue holds [ticket, seconds]; a ticket above 0 is a lease's number."""

    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self.ticket: int | None = None
        self._began, self._seconds = time.monotonic(), 0.0
        self._first: list[float] = []
        self._first_since = 0.0  # by this run's clock, as another host's may differ

    def begin(self) -> None:
        self._began = time.monotonic()

    def end(self) -> None:
        self._seconds = time.monotonic() - self._began

    def has_come(self, head: Head) -> bool:
        return not head.queue or head.queue[0][0] == self.ticket

    def join(self, head: Head) -> None:
        """Keep or take a place, and drop the first in the queue if that is overdue."""
        self.ticket = self.ticket or self._leases.own or -1 - secrets.randbits(50)
        queue = dict(head.queue[self._overdue(head) :])
        queue[self.ticket] = TURN_SECONDS + TURN_MARGIN * self._seconds
        head.queue = list(map(list, queue.items()))

    def leave(self, head: Head) -> None:
        head.queue = [place for place in head.queue if place[0] != self.ticket]
        self.ticket = None

    def pause(self, head: Head) -> bool:
        """Wait a little, unless it is time to `join`. Returns whether it did."""
        if self._overdue(head) or self.ticket not in dict(head.queue):
            return False
        least, most = POLL_SECONDS
        time.sleep(min(least + (time.monotonic() - self._first_since) / 10, most))
        return True

    def _overdue(self, head: Head) -> bool:
        if self.has_come(head):
            return False
        if (first := head.queue[0]) != self._first:
            self._first, self._first_since = first, time.monotonic()
        ticket, seconds = first
        dead = ticket > 0 and not is_held(self._leases.study, ticket)
        return dead or time.monotonic() - self._first_since > seconds
