"""What stands in a result's cell if not a number: a limit, or a word that [words] explains."""

import json
from collections.abc import Mapping
from typing import Any

from thalweg.base.censored import limit_in
from thalweg.cli.tables.numerals import readings, without_percent
from thalweg.cli.text import is_number, plain, spelled

RUNNING = "RUNNING"  # where the rows without a result are candidates
WAITING, FAILED = ("", "pending"), ("failed", "fail", "failure", "nan")
PENDING = (*WAITING, plain(RUNNING))
MEANINGS = 'a number, a limit such as "<0.5", "failed" or "pending"'
Words = dict[str | None, dict[str, Any]]  # by column, with None for every result


def key_of(word: Any) -> str:
    """n.d. is ND."""
    return plain(word).replace(".", "") or spelled(word)


def read_words(given: Any) -> Words:
    """The TOML file's [words], in which a table is for one column."""
    if not isinstance(given, dict):
        raise ValueError(f"must be a table, such as {{ trace = 0.1 }}, not {given!r}")
    tables: dict[Any, Any] = {name: own for name, own in given.items() if isinstance(own, dict)}
    tables[None] = {word: meaning for word, meaning in given.items() if word not in tables}
    return {
        column: {key_of(word): _meaning(word, meaning) for word, meaning in own.items()}
        for column, own in tables.items()
    }


def _meaning(word: str, given: Any) -> Any:
    if is_number(given) or (isinstance(given, str) and plain(given) in (*PENDING, *FAILED)):
        return given
    kind, text = limit_in(given) or (float, given)
    if not isinstance(text, str) or not (values := readings(without_percent(text))):
        raise ValueError(f"has {word!r} as {given!r}: write {MEANINGS}. Settings go above [words]")
    return kind(next(iter(values.values())))


def meant(cell: Any, words: Mapping[str, Any]) -> Any:
    """The cell itself, unless the `words` explain it."""
    if not isinstance(cell, str) or not words or readings(cell):
        return cell
    if key_of(cell) in words:
        return words[key_of(cell)]
    if (limit := limit_in(cell)) and not readings(limit[1]):  # as in <LOD
        value = words.get(key_of(limit[1]))
        if isinstance(value := getattr(value, "limit", value), int | float):
            return limit[0](value)
    return cell


def unexplained(cell: Any) -> str | None:
    """The word in a result's cell that thalweg does not know."""
    if not isinstance(cell, str) or plain(cell) in (*PENDING, *FAILED):
        return None
    word = limit[1] if (limit := limit_in(cell)) else cell
    return None if readings(without_percent(word)) else word


def request(cell: str, word: str) -> ValueError:
    line = '"<0.5"  # or a number, "failed" or "pending"' if word == cell else "0.5  # its value"
    return ValueError(
        f"{cell!r} is not a number. If it is no slip, say what it means at the end of the TOML"
        f" file:\n\n[words]\n{json.dumps(word, ensure_ascii=False)} = {line}"
    )
