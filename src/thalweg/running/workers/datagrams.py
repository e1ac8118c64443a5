"""Lines to workers on this machine, be they threads or processes, ours or an executor's.

A datagram needs no connection, and so no thread to accept one: the run reads them when it is free.
Only numbers are sent, on the loopback interface and under a secret that the run's workers know.
"""

import os
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait

from thalweg.base.outcome import Report
from thalweg.running.reporting import Answer, Hear, Message

LOOPBACK, MAX_BYTES = "127.0.0.1", 8192
HEADER, REPORT, ANSWER = struct.Struct("<16sqqq"), struct.Struct("<dd"), struct.Struct("<16sq?")


@dataclass
class DatagramLine:
    """On another machine it is dead, and the trial runs to its end."""

    host: str
    port: int
    secret: bytes
    _socket: socket.socket | None = None
    _answered: bool = False
    _refused: bool = False

    def __reduce__(self) -> tuple[type, tuple[str, int, bytes]]:
        return DatagramLine, (self.host, self.port, self.secret)

    def send(self, message: Message) -> None:
        header = HEADER.pack(self.secret, message.trial, message.attempt, message.first)
        try:
            if self._socket is None and self.host == socket.gethostname():
                self._socket = socket.socket(type=socket.SOCK_DGRAM)
                self._socket.connect((LOOPBACK, self.port))
            if self._socket is not None:
                self._socket.send(header + b"".join(REPORT.pack(*r) for r in message.reports))
        except OSError as error:
            self._refused = isinstance(error, ConnectionError)

    def receive(self, seconds: float) -> Answer | None:
        try:
            if self._socket is not None and not self._refused:
                self._socket.settimeout(seconds)
                secret, heard, go_on = ANSWER.unpack(self._socket.recv(MAX_BYTES))
                if secret == self.secret:
                    self._answered = True
                    return Answer(heard, go_on)
        except (OSError, struct.error) as error:
            self._refused = isinstance(error, ConnectionError)
        # A port that once answered and is now closed means that the run is over.
        return Answer(0, False) if self._refused and self._answered else None

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()


class Switchboard:
    """The run's end of all the lines. It can be waited on like a file."""

    def __init__(self) -> None:
        self.socket, self._secret = socket.socket(type=socket.SOCK_DGRAM), os.urandom(16)
        self.socket.bind((LOOPBACK, 0))
        self.socket.setblocking(False)
        self._address = self.socket.getsockname()

    def line(self) -> DatagramLine:
        return DatagramLine(socket.gethostname(), self._address[1], self._secret)

    def wait(self, seconds: float) -> None:
        wait([self.socket], seconds)

    def wake(self) -> None:
        """End a `wait`, from any thread."""
        with suppress(OSError):
            self.socket.sendto(b"", self._address)

    def answer(self, hear: Hear) -> None:
        """Those that have come by now: fast workers must not keep the run here."""
        waiting = []
        with suppress(BlockingIOError):
            while True:
                with suppress(ConnectionError):  # on Windows, about an earlier answer
                    waiting.append(self.socket.recvfrom(MAX_BYTES))
        for data, sender in waiting:
            if data.startswith(self._secret):
                _, trial, attempt, first = HEADER.unpack_from(data)
                reports = list(map(Report._make, REPORT.iter_unpack(data[HEADER.size :])))
                answer = hear(Message(trial, attempt, first, reports))
                with suppress(OSError):
                    self.socket.sendto(ANSWER.pack(self._secret, *answer), sender)

    def close(self) -> None:
        with suppress(OSError):  # so that it refuses others, though forked workers hold copies
            self.socket.connect(self._address)
        self.socket.close()
