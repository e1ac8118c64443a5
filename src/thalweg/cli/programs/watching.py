"""Follows a running program's output, and passes its values on to the run."""

import codecs
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from thalweg.base.outcome import Report
from thalweg.cli.programs.printed_curves import CurveFormat, CurveReader
from thalweg.running.objective import RunningTrial

CHUNK_BYTES, LONGEST_LINE = 65536, 100_000
POLL_SECONDS = 0.02  # of an output file
DRAIN_SECONDS = 5.0  # to find the next value in what an ended program has left unread
LINE_END = re.compile(r"([\r\n])")


class Watcher:
    """Of one trial. The first stream that gives a value is the one that counts.

    Attributes
    ----------
    halted
        Whether it had the program stopped, whose exit status then means nothing.
    """

    def __init__(self, form: CurveFormat, trial: RunningTrial) -> None:
        self.form, self.trial, self.halted = form, trial, False
        self._stop: Callable[[], Any] = bool
        self._lock, self._over = threading.Lock(), threading.Event()
        self._streams: list[tuple[CurveReader, list[str]]] = []  # each with its unended line
        self._chosen: CurveReader | None = None
        self._error: Exception | None = None

    def on_stop(self, action: Callable[[], Any]) -> None:
        """For when the program is to end, be it for its values or because it is cancelled."""
        self.trial.on_cancel(action)
        with self._lock:
            self._stop = action
            if self.halted:
                action()

    @contextmanager
    def watching(self, out: IO[bytes], err: IO[bytes], file: Path | None) -> Iterator[list[int]]:
        """The program's standard output and error, which are copied to `out` and `err`."""
        threads = []
        try:
            with ExitStack() as stack:
                stack.callback(self._over.set)
                ends = []
                for copy, opening in ((out, _terminal), (err, os.pipe)):
                    ours, theirs = opening()
                    stack.callback(os.close, theirs)
                    ends.append(theirs)
                    threads.append(self._start(_copied(ours, copy), not file, copy is out))
                if file is not None:
                    threads.append(self._start(self._tail(file), True, True))
                yield ends
        finally:
            for thread in threads:
                self._drain(thread)

    def _drain(self, thread: threading.Thread) -> None:
        """Wait while it still finds values. A stray child may hold its stream open for ever."""
        count, reports = -1, self.trial.reporter.reports
        while thread.is_alive() and count < (count := len(reports)):
            thread.join(DRAIN_SECONDS)

    def _start(self, chunks: Iterator[bytes], read: bool, bare: bool) -> threading.Thread:
        reader, rest = CurveReader(self.form, bare), [""]
        self._streams += [(reader, rest)] * read

        def pump() -> None:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            for chunk in chunks:
                *parts, unended = LINE_END.split(rest[0] + decoder.decode(chunk))
                rest[0] = unended[-LONGEST_LINE:]
                for text, end in zip(parts[::2], parts[1::2], strict=True) if read else ():
                    self._pass_on(reader, reader.read(text, end == "\n"))

        (thread := threading.Thread(target=pump, daemon=True)).start()
        return thread

    def _tail(self, path: Path) -> Iterator[bytes]:
        """It is opened afresh each time, since some programs write their whole log anew."""
        position, over = 0, False
        while not over:
            over = self._over.wait(POLL_SECONDS)
            with suppress(OSError), path.open("rb") as file:
                file.seek(position)
                for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                    position += len(chunk)
                    yield chunk

    def _pass_on(self, reader: CurveReader, reports: Iterator[Report]) -> None:
        with self._lock:
            try:
                for report in reports if self._chosen in (None, reader) and not self._error else ():
                    self._chosen = reader
                    self._report(report, reader.numbered)
            except Exception as error:
                self._error = error
                self._halt()

    def _report(self, report: Report, numbered: bool) -> None:
        """After the last step the program may finish, as by saving its model, unless it goes on."""
        reporter = self.trial.reporter
        if reporter.reports and reporter.at_end:
            self.form.endless |= numbered
            self._halt()
        elif self.halted and reporter.unpaid:
            return  # it was printed while the signal was on its way
        elif not self.trial.report(*report) and (self.form.endless or not reporter.at_end):
            self._halt()

    def _halt(self) -> None:
        self.halted = True
        self._stop()

    def finish(self, reason: str | None) -> str | None:
        """Why the trial has failed, given why the program did. Raises Unreadable."""
        if reason is None and not self.halted:  # or the last line may have been cut off
            for reader, (rest,) in self._streams:
                self._pass_on(reader, chain(reader.read(rest, True), reader.flush()))
        if self._error is not None:
            raise self._error
        if reason is None and self._chosen is None:
            lines = [reader.last_line for reader, _ in self._streams]
            raise self.form.nothing_in(next(filter(None, lines), ""))
        return None if self.halted else reason


def _terminal() -> tuple[int, int]:
    """Most programs hold back their output for a pipe, but give a terminal each line at once."""
    with suppress(ImportError, OSError):  # on Windows, or where there are none left
        import tty

        ours, theirs = os.openpty()
        tty.setraw(theirs)
        return ours, theirs
    return os.pipe()


def _copied(number: int, copy: IO[bytes]) -> Iterator[bytes]:
    # A terminal ends with an error, and a stray child may write after the copy has been closed.
    with open(number, "rb", buffering=0) as stream, suppress(OSError, ValueError):
        for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
            copy.write(chunk)
            copy.flush()
            yield chunk
