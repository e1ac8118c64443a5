"""Lines to the workers of a Dask cluster. They go by the scheduler, which both ends can reach."""

import queue
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from distributed import get_client, get_worker

from thalweg.running.reporting import Answer, Message

_SUBSCRIBING = threading.Lock()


def answers_topic(topic: str, worker: str) -> str:
    return f"{topic}-{worker}"


@cache
def _mailboxes(topic: str) -> WeakValueDictionary[int, queue.Queue[Answer]]:
    """Those of a worker's running trials. It subscribes once in a run."""
    boxes: WeakValueDictionary[int, queue.Queue[Answer]] = WeakValueDictionary()

    def deliver(event: Any) -> None:
        trial, *answer = event[1]
        if (box := boxes.get(trial)) is not None:
            box.put(Answer(*answer))

    get_client().subscribe_topic(topic, deliver)
    return boxes


@dataclass
class EventLine:
    topic: str
    _box: queue.Queue[Answer] | None = None

    def send(self, message: Message) -> None:
        worker = get_worker()
        if self._box is None:
            with _SUBSCRIBING:
                boxes = _mailboxes(answers_topic(self.topic, worker.address))
            self._box = boxes[message.trial] = queue.Queue()
        trial, attempt, first, reports = message
        pairs = list(map(tuple, reports))
        worker.log_event(self.topic, (trial, worker.address, attempt, first, pairs))

    def receive(self, seconds: float) -> Answer | None:
        assert self._box is not None
        try:
            return self._box.get(timeout=seconds)
        except queue.Empty:
            return None

    def close(self) -> None:
        self._box = None
