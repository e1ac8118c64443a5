"""What a local worker process does."""

import os
import pickle
import signal
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from thalweg.running.objective import Call, cancel, failure
from thalweg.running.workers.pool import GRACE_SECONDS
from thalweg.running.workers.shipping import portable, unpack

STARTED, READY = "started", "ready"
GROUPS = os.name == "posix"  # whether there are process groups


def serve(connection: Connection, lifeline: Connection) -> None:
    """Say STARTED, take the objective, say READY, then answer calls until the run hangs up."""
    running: list[Call] = []

    def leave(number: int, frame: Any) -> None:
        signal.signal(number, signal.SIG_IGN)
        for call in running:
            cancel(call)
        raise SystemExit(128 + number)  # so that the objective's `finally` blocks run

    if GROUPS:
        os.setsid()  # out of reach of Ctrl-C, and in one group with the objective's children
    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=_follow_parent, args=(lifeline,), daemon=True).start()
    try:
        connection.send(STARTED)
        packed = connection.recv_bytes()
        try:
            objective = unpack(packed)
        except Exception as error:
            return connection.send(portable(failure(error)))
        connection.send(READY)
        while True:
            running.append(pickle.loads(connection.recv_bytes()))
            reply = objective.evaluate(running[0])
            running.clear()
            connection.send(portable(reply))
    except (EOFError, ConnectionError):
        pass


def _follow_parent(lifeline: Connection) -> None:
    """Nothing is ever sent on the lifeline: it closes when the run's process is killed."""
    lifeline.poll(None)
    if GROUPS:
        os.killpg(0, signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
