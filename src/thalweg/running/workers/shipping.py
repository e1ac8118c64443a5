"""Carries the objective to another process, and its replies back."""

import io
import os
import pickle
import random
import socket
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from thalweg.base.errors import Terminated, WorkerError
from thalweg.base.outcome import Outcome
from thalweg.running.objective import Call, Failure, Objective, Reply, failure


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


def unloadable(error: BaseException) -> Failure:
    why = f"a worker could not load the objective: {type(error).__name__}: {error}"
    return failure(WorkerError(why), fatal=True)


def evaluate_on_worker(objective: Objective, call: Call) -> Reply:
    """What would end a program, such as `sys.exit`, ends only this trial and not its worker."""
    try:
        return objective.evaluate(call)
    except Terminated:
        raise
    except KeyboardInterrupt as error:
        return failure(error, fatal=True)
    except BaseException as error:
        # If every trial fails this is raised, and must not then pass for a clean exit.
        stand_in = RuntimeError(f"the objective raised {error!r}")
        stand_in.__cause__ = error
        return failure(stand_in)


def evaluate_packed(packed: bytes, call: bytes, begin: Callable[[], Any] | None = None) -> Any:
    """`begin` is called once all is loaded, since the imports for that are not the trial's time."""
    try:
        objective, arguments = unpack(packed), pickle.loads(call)
    except (Exception, SystemExit) as error:
        return portable(unloadable(error))
    if begin is not None:
        begin()
    return portable(evaluate_on_worker(objective, arguments))


class PackedFailure(NamedTuple):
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
    return PackedFailure(reply.outcome, copy, trace, reply.fatal)


def arrived(reply: Any) -> Reply:
    """The reverse of `portable`. The traceback becomes a note on the exception."""
    if not isinstance(reply, PackedFailure):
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

    def __init__(self, parcel: Parcel, call: Call, begin: Callable[[], Any] | None = None) -> None:
        self.parcel, self.call, self.begin = parcel, call, begin

    def __call__(self) -> Reply:
        if self.begin is not None:
            self.begin()
        return evaluate_on_worker(self.parcel.objective, self.call)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (
            evaluate_packed,
            self.parcel.packed,
            cloudpickle.dumps(self.call),
            self.begin,
        )


class WarmUp:
    """A call that only makes a worker start, and load the objective."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel

    def __call__(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_load, self.parcel.packed)


def _load(packed: bytes) -> None:
    with suppress(Exception, SystemExit):  # the first trial says what is wrong
        unpack(packed)


def leave_mark(path: Path) -> None:
    with suppress(FileNotFoundError):  # the run has ended
        path.touch()
