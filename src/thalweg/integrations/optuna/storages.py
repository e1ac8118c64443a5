"""Opens a copy of Optuna's file, since Optuna writes to those that it opens."""

import io
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from optuna import Study
from optuna.samplers import RandomSampler
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import BaseJournalBackend

from thalweg.base.errors import StudyError
from thalweg.integrations.files import optuna_format
from thalweg.storage.connection import connect, is_busy

PATIENCE = 60  # seconds, for a writer's lock
MOST_NAMED = 20  # studies, in a message


@contextmanager
def opened(path: Path, name: str | None) -> Iterator[Study]:
    """The study of that name, or else the only one that has trials."""
    path.stat()  # for the usual error where there is no such file
    if (kind := optuna_format(path)) is None:
        raise StudyError(f"{str(path)!r} is neither an SQLite file nor a journal of Optuna's")
    with ExitStack() as stack:
        with _understanding(path, Exception):  # Optuna's, SQLAlchemy's or Alembic's
            storage = _copy(path, stack) if kind == "sqlite" else JournalStorage(_Journal(path))
            names = (own.study_name for own in storage.get_all_studies())
            counts = {
                own: storage.get_n_trials(storage.get_study_id_from_name(own)) for own in names
            }
        with _understanding(path, TypeError, LookupError):
            yield Study(_chosen(path, name, counts), storage, RandomSampler())


@contextmanager
def _understanding(path: Path, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (StudyError, OSError):
        raise
    except errors as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        message = f"{str(path)!r} is damaged, or needs a later release of Optuna ({reason})"
        raise StudyError(message) from error


def _chosen(path: Path, name: str | None, counts: dict[str, int]) -> str:
    filled = [own for own in counts if counts[own]] or list(counts)
    if name in counts or (name is None and len(filled) == 1):
        return filled[0] if name is None else name
    if not counts:
        raise ValueError(f"{path} has no study yet")
    listed = [f"{own!r} ({count:,} trials)" for own, count in counts.items()][-MOST_NAMED:]
    raise ValueError(
        f"{path} has {'several studies' if name is None else f'no study {name!r}'}. With --study"
        f" NAME, or in Python read_study(path, name), choose one of {', '.join(listed)}"
        + f" and {len(counts) - len(listed)} earlier ones"
        * (len(counts) > len(listed))
    )


def _copy(path: Path, stack: ExitStack) -> BaseStorage:
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "study.db")
    if not _backed_up(path.resolve(), copy):
        for suffix in ("", "-journal", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path.resolve()}{suffix}", f"{copy}{suffix}")
    storage = RDBStorage(
        f"sqlite:///{copy}", skip_compatibility_check=True, skip_table_creation=True
    )
    stack.callback(storage.engine.dispose)
    stack.callback(storage.remove_session)
    if storage.get_current_version() != storage.get_head_version():
        storage.upgrade()
    return storage


def _backed_up(path: Path, copy: Path) -> bool:
    """Under SQLite's lock. Not where that would make files, or a killed writer left a journal."""
    with path.open("rb") as file:
        if (
            file.read(19)[-1] == 2 and not Path(f"{path}-shm").exists()
        ):  # a log that nobody has open
            return False
    with closing(connect(path, "ro", PATIENCE)) as source, closing(sqlite3.connect(copy)) as target:
        try:
            source.executescript("BEGIN; SELECT count(*) FROM studies")
        except sqlite3.OperationalError as error:
            if is_busy(error):
                raise StudyError(f"{str(path)!r} stays locked by another program") from error
            return False
        source.backup(target)
    return True


class _Journal(BaseJournalBackend):
    """As it stands now. Its last line may be half written."""

    def __init__(self, path: Path) -> None:
        data, self._logs = path.read_bytes(), list[dict[str, Any]]()
        text = io.StringIO(data.decode(json.detect_encoding(data), "replace"), newline=None)
        for number, line in enumerate(text, 1):
            try:
                self._logs += [json.loads(line)] if line.strip() else []
            except ValueError as error:
                if line.endswith("\n"):
                    raise StudyError(f"{str(path)!r} is damaged in line {number}") from error

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        raise StudyError("this journal is only read")
