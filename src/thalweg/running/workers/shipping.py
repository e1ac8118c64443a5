"""Carries the objective to another process, and its replies back."""

import io
import os
import pickle
import random
import socket
import traceback
import uuid
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from thalweg.base.errors import WorkerError
from thalweg.base.outcome import Outcome
from thalweg.running.objective import Call, Failure, Objective, Reply


def _global_generators() -> tuple[Any, ...]:
    return np.random.random.__self__, random.gauss.__self__  # type: ignore[attr-defined]


def _global_generator(index: int) -> Any:
    return _global_generators()[index]


class _Pickler(cloudpickle.Pickler):
    """Copies of one generator would give every worker the same noise, so each gets its own."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.random.Generator:
            return np.random.default_rng, ()
        for index, generator in enumerate(_global_generators()):
            if value is generator:
                return _global_generator, (index,)
        return super().reducer_override(value)


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def pack(objective: Objective) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump((objective, _process(), uuid.uuid4()))
    except Exception as error:
        raise WorkerError(
            f"the objective and its args cannot be sent to another process ({error});"
            " a ThreadPoolExecutor as workers needs no copy"
        ) from error
    return buffer.getvalue()


@lru_cache(maxsize=1)
def unpack(packed: bytes) -> Objective:
    """Once per worker and run, so that the objective keeps its caches."""
    objective, origin, _ = pickle.loads(packed)
    if origin != _process():
        # A forked worker, or one that imports a module that seeds them, would repeat the others.
        for generator in _global_generators():
            generator.seed()
    return objective


def evaluate_packed(packed: bytes, call: bytes) -> Any:
    return portable(unpack(packed).evaluate(pickle.loads(call)))


class _PackedFailure(NamedTuple):
    outcome: Outcome
    exception: bytes
    trace: str
    fatal: bool


def portable(reply: Reply) -> Any:
    """The reply in a form that survives pickle, which many exceptions do not."""
    if not isinstance(reply, Failure):
        return reply
    try:
        copy = cloudpickle.dumps(reply.exception)
    except Exception:
        copy = b""
    trace = "".join(traceback.format_exception(reply.exception)).rstrip()
    return _PackedFailure(reply.outcome, copy, trace, reply.fatal)


def arrived(reply: Any) -> Reply:
    """The reverse of `portable`. The traceback becomes a note on the exception."""
    if not isinstance(reply, _PackedFailure):
        return reply
    try:
        exception = pickle.loads(reply.exception)
    except Exception:
        exception = RuntimeError(reply.outcome.error)
    if not reply.fatal:
        exception.add_note(f"In a worker:\n{reply.trace}")
    return Failure(reply.outcome, exception, reply.fatal)


class Parcel:
    """The objective, packed only once an executor turns out to need a copy."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @cached_property
    def packed(self) -> bytes:
        return pack(self.objective)


class Errand:
    """One call for any executor: a thread runs it as it is, and a process gets a packed copy."""

    def __init__(self, parcel: Parcel, call: Call) -> None:
        self.parcel, self.call = parcel, call

    def __call__(self) -> Reply:
        return self.parcel.objective.evaluate(self.call)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (evaluate_packed, self.parcel.packed, cloudpickle.dumps(self.call))
