"""Runs a child in a process group of its own, and leaves none of that group behind."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

POLL_SECONDS = 0.01
# Its two streams, three more for a moment as it starts, and those by which it is watched.
FILES_PER_CHILD, FILES_TO_WATCH, OTHER_FILES = 5, 6, 64


def make_room(children: int, watched: bool) -> None:
    """Raise the limit on open files, which would otherwise fail trials that are sound."""
    if os.name != "posix":
        return
    import resource

    needed = (FILES_PER_CHILD + FILES_TO_WATCH * watched) * children + OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < needed:
        raise ValueError(f"{children} workers need {needed} open files, but the limit is {hard}")
    if 0 <= soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


class Children:
    """A group gets SIGTERM, so that `srun` can pass it on, and SIGKILL after `grace` seconds."""

    def __init__(self, timeout: float | None, grace: float) -> None:
        self.timeout, self.grace = timeout, grace
        self.hurry = threading.Event()  # cuts every grace short

    def run(
        self, arguments: list[str], on_cancel: Callable[[Callable[[], Any]], Any], **how: Any
    ) -> str | None:
        """Why the program failed, or None if it did not. `how` is for `Popen`."""
        child = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, start_new_session=True, **how)
        # `wait(timeout)` would poll, and so add up to 50 ms to a trial.
        woken = threading.Event()

        def watch() -> None:
            child.wait()
            woken.set()

        (waiter := threading.Thread(target=watch)).start()
        on_cancel(woken.set)
        in_time = woken.wait(self.timeout)
        status = child.returncode
        self._end(child)
        waiter.join()
        if status is None:
            return "it was stopped" if in_time else f"it timed out after {self.timeout:g} s"
        if status < 0:
            return f"it was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"it exited with status {status}" if status else None

    def _end(self, child: subprocess.Popen[bytes]) -> None:
        if not hasattr(os, "killpg"):  # Windows
            return child.terminate()
        deadline = time.monotonic() + self.grace
        with suppress(ProcessLookupError, PermissionError):  # the group is gone
            os.killpg(child.pid, signal.SIGTERM)
            while time.monotonic() < deadline and not self.hurry.wait(POLL_SECONDS):
                os.killpg(child.pid, 0)
            os.killpg(child.pid, signal.SIGKILL)
