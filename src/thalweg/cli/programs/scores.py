"""Reads a program's result from what it printed, and never guesses."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from thalweg.base.censored import LESS, MORE, Censored, limit_in
from thalweg.cli.engines.match_scores import MatchScore
from thalweg.cli.terminal import SEQUENCES
from thalweg.cli.text import MAX_QUOTED

DECIMAL, PLUS_MINUS = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?", r"(?:±|\+/?-)"
NUMBER = rf"(?:{DECIMAL}|[+-]?(?:nan|inf(?:inity)?))"
ALONE = re.compile(NUMBER, re.IGNORECASE)
SIDE = rf"[{LESS}{MORE}]=?\s*"
LABEL = re.compile(r"objective\s*[:=]\s*(.*)", re.IGNORECASE)
WITH_ERROR = re.compile(rf"({NUMBER})(?:(?:\s*{PLUS_MINUS}\s*|\s+)({NUMBER}))?", re.IGNORECASE)
# What shows that a pattern has caught only a part of a number:
BEFORE, AFTER = re.compile(r"(\d\.?|(^|[\s=:(])-|\d[eE][+-]?)$"), re.compile(r"(\.|[eEdD][+-]?)?\d")


class Unreadable(Exception):
    """The output does not hold one clear result."""


class Absent(Unreadable):
    """It holds none at all."""


class Score(NamedTuple):
    value: float | Censored
    err: float | None = None


class Scorer:
    """With a `pattern`, nothing else counts. `take` chooses among results that differ."""

    def __init__(self, pattern: str | None, take: str | None, paired: bool) -> None:
        self.take, self.paired = take, paired
        try:
            self.pattern = None if pattern is None else re.compile(pattern)
        except re.error as error:
            raise ValueError(f"the pattern {pattern!r} is no regular expression: {error}") from None
        if self.pattern is not None and not (self.pattern.groups == 1 or self._named):
            raise ValueError(
                f"the pattern {pattern!r} needs one group around the result, as in 'loss=(\\S+)',"
                " or groups named value and err, or wins and losses"
            )

    @property
    def _named(self) -> bool:
        names = {} if self.pattern is None else self.pattern.groupindex
        return "value" in names or {"wins", "losses"} <= set(names)

    def read(self, lines: Iterable[str]) -> Score:
        stated: list[str | re.Match[str]] = []  # the first and the last
        count, last, differ, match = 0, "", False, MatchScore()
        for line in filter(None, (cleaned(line).strip() for line in lines)):
            count, last = count + 1, line
            for found in self._statements(line):
                differ = differ or (bool(stated) and _words(found) != _words(stated[0]))
                stated[1:] = [found]
            if self.paired and self.pattern is None:
                match.update(line)
        if stated:
            ends = [stated[0], stated[-1]]
            if differ and self.take is None:
                first, final = (" ".join(_words(end)) for end in ends)
                raise Unreadable(
                    f"it gave several results, from {first} to {final}; --take last chooses"
                )
            return _score(ends[self.take != "first"])
        if match.margin is not None:
            return Score(match.margin)
        if self.pattern is None and count == 1 and (ALONE.fullmatch(last) or printed_limit(last)):
            return _score(last)
        raise Absent(self._nothing_found(last))

    def _statements(self, line: str) -> Iterable[str | re.Match[str]]:
        if self.pattern is not None:
            return self.pattern.finditer(line)
        return [found[1]] if (found := LABEL.fullmatch(line)) else []

    def _nothing_found(self, last: str) -> str:
        if not last:
            return "it printed nothing"
        ending = f"Its output ends with {last[-MAX_QUOTED:]!r}"
        if self.pattern is not None:
            return f"no line matches the pattern {self.pattern.pattern!r}. {ending}"
        wanted = "a match score, one number" if self.paired else "one number"
        return f"it must print {wanted} or a line 'objective: 1.23', or have a --pattern. {ending}"


def cleaned(line: str) -> str:
    """Without colours and byte-order marks."""
    return SEQUENCES.sub("", line).replace("\ufeff", "")


def _words(found: str | re.Match[str]) -> list[str]:
    return [found] if isinstance(found, str) else [group or "" for group in found.groups()]


def _score(found: str | re.Match[str]) -> Score:
    if isinstance(found, str):
        if limit := printed_limit(found):
            return Score(limit)
        if not (parts := WITH_ERROR.fullmatch(found)):
            raise Unreadable(f"'objective: {found}' is not a number with, at most, its error")
        return Score(_number(parts[1]), error_from(parts[2]))
    named = found.groupdict()
    if "wins" in named and "losses" in named:
        return Score(_number(named["wins"] or "") - _number(named["losses"] or ""))
    text = whole_group(found, "value" if "value" in named else 1)
    value = printed_limit(text) or _number(text)
    return Score(value, error_from(whole_group(found, "err")) if named.get("err") else None)


def printed_limit(text: str) -> Censored | None:
    """As an instrument prints a value beyond its range: "<0.5"."""
    if (limit := limit_in(text)) and re.fullmatch(DECIMAL, limit[1], re.IGNORECASE):
        return limit[0](_number(limit[1]))
    return None


def whole_group(found: re.Match[str], group: str | int) -> str:
    line, (start, end) = found.string, found.span(group)
    comma = end == found.end() and re.fullmatch(r"[+-]?\d+,\d", line[start : end + 2])
    if found[group] and (comma or BEFORE.search(line[:start]) or AFTER.match(line, end)):
        raise Unreadable(f"the pattern takes {found[group]!r}, a part of a number, from {line!r}")
    return found[group] or ""


def as_float(text: str) -> float:
    if not ALONE.fullmatch(text := text.strip()):
        raise Unreadable(f"its result, {text!r}, is not a number")
    return float(text.lower().replace("d", "e"))  # Fortran writes 1.0D+03


def _number(text: str) -> float:
    if not math.isfinite(value := as_float(text)):
        raise Unreadable(f"its result is {text.strip()}")
    return value


def error_from(text: str | None) -> float | None:
    if text is None or "n" in text.lower():  # NaN or infinite: unknown
        return None
    if (err := _number(text)) < 0:
        raise Unreadable(f"the error of its result cannot be negative, but is {text}")
    return err
