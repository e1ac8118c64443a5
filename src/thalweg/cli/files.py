"""Reading a user's file, and replacing one so that it is never half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bs4.dammit import UnicodeDammit

MAX_FILE_BYTES = 100_000_000


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    return path.read_bytes()


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding: by its byte-order mark, else UTF-8, else Windows'."""
    if not data:
        return "", "utf-8"  # UnicodeDammit would log that it cannot decode nothing
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def replacing(path: Path, data: bytes) -> Iterator[None]:
    """`data` is on disk when the block begins, and takes the place of `path` when it ends."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            if path.exists():
                path.open("r+b").close()  # a rename would ignore that it is read-only
                _copy_permissions(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield
        os.replace(draft, path)


def _copy_permissions(path: Path, draft: Path) -> None:
    """Colleagues who could edit the file still can."""
    if hasattr(os, "chown"):
        before = path.stat()
        with suppress(PermissionError):  # only root can give a file away
            os.chown(draft, -1, before.st_gid)
            os.chown(draft, before.st_uid, -1)
    shutil.copystat(path, draft)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path, data):
        pass
