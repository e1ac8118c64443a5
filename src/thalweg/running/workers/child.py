"""What a local worker process does."""

import itertools
import os
import pickle
import signal
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from thalweg.base.errors import Terminated
from thalweg.running.objective import Call, cancel
from thalweg.running.workers.pool import GRACE_SECONDS
from thalweg.running.workers.shipping import evaluate_on_worker, portable, unloadable, unpack

STARTED, READY, BEGUN = "started", "ready", "begun"
GROUPS = os.name == "posix"  # whether there are process groups


def serve(connection: Connection, lifeline: Connection) -> None:
    """Say STARTED, take the objective, say READY, then answer calls until the run hangs up.

    It says BEGUN once it has read its first call, which may import a library for the points.
    """
    running: list[Call] = []

    def leave(number: int, frame: Any) -> None:
        signal.signal(number, signal.SIG_IGN)
        for call in running:
            cancel(call)
        raise Terminated(128 + number)  # so that the objective's `finally` blocks run

    if GROUPS:
        os.setsid()  # out of reach of Ctrl-C, and in one group with the objective's children
    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=_follow_parent, args=(lifeline,), daemon=True).start()
    try:
        connection.send(STARTED)
        packed = connection.recv_bytes()
        try:
            objective = unpack(packed)
        except Terminated:
            raise
        except (Exception, SystemExit) as error:
            return connection.send(portable(unloadable(error)))
        connection.send(READY)
        for count in itertools.count():
            running.append(pickle.loads(connection.recv_bytes()))
            if not count:
                connection.send(BEGUN)
            reply = evaluate_on_worker(objective, running[0])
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
