"""Names, numbers and text as people type them."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

MAX_FILE_BYTES = 100_000_000
MAX_LISTED, MAX_QUOTED = 12, 120  # names, and characters, in a message


def decode(path: Path) -> tuple[str, str]:
    """The text of a file and its encoding: by its byte-order mark, else UTF-8, else Windows'."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    if not (data := path.read_bytes()):
        return "", "utf-8"  # UnicodeDammit would log that it cannot decode nothing
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def plain(name: Any) -> str:
    """A name without what people vary: case, spaces, underscores and invisible characters."""
    return re.sub(r"[\s_\u200b\ufeff]+|(?<=\w)-(?=\w)", "", _folded(name))


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold()


def listed(names: Iterable[Any]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:MAX_LISTED] + ["…"] * (len(quoted) > MAX_LISTED))


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_plain = {plain(other): other for other in known}
    close = difflib.get_close_matches(plain(name), by_plain, 1, cutoff)
    return by_plain[close[0]] if close else None


def unknown(what: str, name: str, known: Iterable[str]) -> ValueError:
    close = nearest(name, known := list(known))
    advice = f"did you mean {close!r}?" if close else f"use one of {listed(known)}"
    return ValueError(f"unknown {what} {name!r}: {advice}")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def spelled(value: Any) -> str:
    """A parameter's value for a program or a person. Numbers keep every digit."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
