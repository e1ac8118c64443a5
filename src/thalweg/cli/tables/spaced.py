"""Tables as programs print them: with spaces between the cells, comments and Fortran's numbers."""

import re
from contextlib import suppress
from typing import Any

from thalweg.cli.tables.numerals import readings

SPACE = " "  # as a delimiter, any run of white space
HASH = r"#(?!N/A|[A-Z/0]+[!?])"  # but not a spreadsheet's error, such as #DIV/0!
COMMENT = re.compile(rf"\s*(?:{HASH}|[%!]|//)[#%!/]*\s*")
TRAILING = re.compile(rf"\s(?:{HASH}|!|//).*")
# A unit in brackets belongs to the heading before it.
CELL = re.compile(r""""([^"]*)"|(\S+(?:\s+(?:\([^()]*\)|\[[^\[\]]*\])(?!\S))?)""")
INTRICATE = re.compile(r"""["(\[#!/]|\d-\d*\.""")
GLUED = re.compile(r"(?<=\d)(?=-\d*\.\d)")  # a minus has taken the space before a number
DECIMALS = re.compile(r"(?:-?\d*\.\d+(?:[eEdD][+-]\d+)?){2,}")
# 1.5D+03, and 0.15-100, where a third digit has taken the letter's place.
FORTRAN = re.compile(r"([+-]?(?:\d+\.\d*|\.\d+))(?:[dDqQ]([+-]?\d+)|(?<=\d\d)([+-]\d{3}))")


def words(line: str) -> list[str]:
    if not INTRICATE.search(line):
        return line.split()
    cells = []
    for quoted, bare in CELL.findall(TRAILING.sub("", line)):
        cells += GLUED.split(bare) if DECIMALS.fullmatch(bare) else [quoted or bare]
    return cells


def uncommented(text: str) -> tuple[str, bool]:
    """The text without the mark that makes it a comment, and whether it had one."""
    found = COMMENT.match(text)
    return (text[found.end() :], True) if found else (text, False)


def without_index(cells: list[str], width: int, position: int) -> list[str]:
    """pandas and R number the rows, from 0 or 1, in a column with no heading."""
    numbered = len(cells) == width + 1 and cells[0] in (str(position), str(position + 1))
    return cells[1:] if numbered else cells


def number_in(cell: str) -> float | None:
    """A program groups no digits, so a point or a comma is its decimal mark."""
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        if not cell[-1:].isdigit():
            return None
    with suppress(ValueError):
        return float(from_fortran(cell.replace(",", ".").replace("−", "-")))
    values = set(readings(cell).values())
    return values.pop() if len(values) == 1 else None


def from_fortran(cell: Any) -> Any:
    found = FORTRAN.fullmatch(cell) if isinstance(cell, str) else None
    return f"{found[1]}e{found[2] or found[3]}" if found else cell
