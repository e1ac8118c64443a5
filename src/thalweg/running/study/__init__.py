"""Studies: runs that are saved in an SQLite file as they go."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from thalweg.base.result import Result
from thalweg.running.settings import Settings
from thalweg.running.study.description import settings_from
from thalweg.running.study.lock import Lock
from thalweg.running.study.saved import SavedRun
from thalweg.running.study.store import Store


def load(path: str | os.PathLike[str]) -> Result:
    """The `Result` of a saved study, which may still be running. The file is not changed.

    ``load(path).history.to_frame()`` is its trials as a DataFrame. For its parameters, goal and
    `predict`, open it with ``Optimizer(study=path)``.
    """
    run = open_study(path, Settings())
    return run.summary(run.estimate())


def open_study(
    path: str | os.PathLike[str], settings: Settings, lock: Lock | None = None
) -> SavedRun:
    """Open or create a study. Where `settings` declares no parameters, the file supplies them."""
    store = Store(path)
    if settings.declares_parameters:
        return SavedRun(settings, store, lock)
    store.path.stat()  # for the usual error where there is no such file
    with store.reading() as file, store.understanding():
        description = file.fact("settings")
        saved, missing = settings_from(description)
    given = settings.given()
    missing = {name: what for name, what in missing.items() if name not in given}
    return SavedRun(replace(saved, **given), store, lock, missing, None if given else description)


@contextmanager
def claim_study(path: str | os.PathLike[str], settings: Settings) -> Iterator[SavedRun]:
    """Open a study for the one `minimize` that may run on it."""
    with closing(Lock(Store(path))) as lock:
        yield open_study(path, settings, lock)
