"""Reads several numbers by their names from what a program printed, and never guesses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from thalweg.cli.programs.printed_tables import TableScanner
from thalweg.cli.programs.scores import DECIMAL, NUMBER, PLUS_MINUS, SIDE, Unreadable
from thalweg.cli.tables.headings import UNIT
from thalweg.cli.text import MAX_QUOTED, plain

STATEMENT = (
    r"(?<![\w./-])(?P<name>{names})(?: ?[(\[](?P<heading>[^()\[\]]*)[)\]])?[\"']?"
    r"(?P<link>\s*(?:=>?|:|->|\.{{2,}}|[,;|])\s*|\s+)"
    r"(?:(?:np\.\w+|tensor|array|decimal)\()?[\"']?"
    rf"(?P<value>(?:{SIDE})?{DECIMAL}|(?:[+-]?(?:nan|inf(?:inity)?)|null|none|n/?a)\b)"
    rf"(?:(?:\s*(?P<unit>(?-i:{UNIT})))?\s*{PLUS_MINUS}\s*(?P<err>{NUMBER}))?"
)
# What may stand before a name. After any other word, as in "best loss", it is another name.
APART = re.compile(rf"(?:^|[,;:|{{\[\]()*#>=\"'\t]|\s[\s-]|INFO|DEBUG|\d(?:\s*{UNIT})?)\s*$")
# What shows that there is more to a number, as in 1,234 or 0:05 or 1 min 30 s.
CONTINUED = re.compile(rf"[.,:/_+-]\d|[^\W\d]+\d|\s*(?:{UNIT}\s*)?\d|\s*[x×*]\s*10")
FOLLOWING = re.compile(rf"\s*({UNIT})(?!\s*[:=])|([^\W\d]\w*)")
ENDS_IN_A_NUMBER = re.compile(rf"\d(?:\s*{UNIT})?\W*$")


class Stated(NamedTuple):
    """A number as it was printed. `whole` says that nothing after it belongs to it."""

    line: int
    value: str
    err: str | None = None
    unit: str = ""
    whole: bool = True


class NamedNumbers:
    """Finds ``loss: 0.3``, ``loss=0.3``, JSON and the like, or else a column of a table."""

    def __init__(self, names: Sequence[str], take: str | None) -> None:
        self.names, self.take = list(names), take
        self._by_plain: dict[str, list[str]] = {}
        for name in names:
            self._by_plain.setdefault(plain(name), []).append(name)
        longest_first = sorted(names, key=len, reverse=True)
        pieces = (re.split(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", name) for name in longest_first)
        spellings = "|".join(r"[ _-]?".join(map(re.escape, parts)) for parts in pieces)
        self._pattern = re.compile(STATEMENT.format(names=spellings), re.IGNORECASE)

    def read(self, lines: Iterable[str]) -> dict[str, Stated]:
        """Those that are there. `lines` can be gone through twice."""
        found = self._chosen(self._statements(lines))
        if lacking := [name for name in self.names if name not in found]:
            found |= self._chosen(_in_tables(lines, lacking))
        for name, stated in found.items():
            if not stated.whole:
                raise Unreadable(
                    f"line {stated.line}: {name!r} is followed by more than one plain number"
                )
        return found

    def in_line(self, line: str) -> str | None:
        """The last of the numbers that a line states, if any."""
        for name, stated in reversed(list(self._statements([line]))):
            if not stated.whole:
                raise Unreadable(f"{name!r} is followed by more than one plain number in {line!r}")
            return stated.value
        return None

    def absence(self, name: str, lines: Iterable[str]) -> Unreadable:
        """Says what comes nearest to it."""
        ending = "it printed nothing"
        for number, line in enumerate(lines, 1):
            if plain(name) in plain(line):
                ending = f"line {number} comes nearest, with {line.strip()[:MAX_QUOTED]!r}"
            elif line.strip() and "comes nearest" not in ending[:30]:
                ending = f"it ends with {line.strip()[-MAX_QUOTED:]!r}"
        return Unreadable(f"there is no number named {name!r}, as in '{name}: 1.23'; {ending}")

    def _chosen(self, statements: Iterable[tuple[str, Stated]]) -> dict[str, Stated]:
        chosen: dict[str, Stated] = {}
        for name, stated in statements:
            first = chosen.setdefault(name, stated)
            if self.take == "last":
                chosen[name] = stated
            elif self.take is None and first[1:] != stated[1:]:
                raise Unreadable(
                    f"{name!r} is {first.value} in line {first.line}, and {stated.value} in line"
                    f" {stated.line}; --take last chooses"
                )
        return chosen

    def _statements(self, lines: Iterable[str]) -> Iterator[tuple[str, Stated]]:
        for number, line in enumerate(lines, 1):
            for found in self._pattern.finditer(line):
                alike = self._by_plain.get(plain(found["name"]), [])
                names = alike if len(alike) == 1 else [n for n in alike if n == found["name"]]
                if names and _stands_alone(found):
                    after = FOLLOWING.match(line, found.end())
                    unit = found["unit"] or (after and (after[1] or after[2])) or found["heading"]
                    whole = not CONTINUED.match(line, found.end())
                    yield names[0], Stated(number, found["value"], found["err"], unit or "", whole)


def _stands_alone(found: re.Match[str]) -> bool:
    """Whether the name is no part of a longer one, and the number is its own."""
    line, link = found.string, found["link"]
    before = line[max(found.start() - MAX_QUOTED, 0) : found.start()]
    if found["value"][0] in "<>≤≥" and not link.strip():
        return False  # "stops once loss < 0.1"
    if link == "=":  # as in logs of key=value, whose keys have no spaces
        return True
    first = not before.strip(" \t|\"'")
    if link.strip() in (",", ";", "|"):  # a row of a table, and not "3 failed, 5 passed"
        return first and not re.search(r"\d", line[found.end() :])
    if not link.strip() and not first and not ENDS_IN_A_NUMBER.search(line[-MAX_QUOTED:]):
        return False  # "3 errors 5 warnings"
    return APART.search(before) is not None


def _in_tables(lines: Iterable[str], names: list[str]) -> Iterator[tuple[str, Stated]]:
    for row in TableScanner((), names).rows(lines):
        if row.fits and row.is_numeric:
            yield from ((name, Stated(row.line, row.cell(name))) for name in row.header.places)
