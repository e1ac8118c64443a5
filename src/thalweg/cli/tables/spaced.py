"""Tables as programs print them: with spaces between the cells, comments and Fortran's numbers."""

import re
from typing import Any

SPACE = " "  # as a delimiter, any run of white space
COMMENT = re.compile(r"\s*(?:#(?!N/A)|[%!]|//)[#%!/]*\s*")
TRAILING = re.compile(r"\s(?:#(?!N/A)|!|//).*")
# A unit in brackets belongs to the heading before it.
CELL = re.compile(r""""([^"]*)"|(\S+(?:\s+(?:\([^()]*\)|\[[^\[\]]*\])(?!\S))?)""")
INTRICATE = re.compile(r"""["(\[#!/]|\d-\d*\.""")
GLUED = re.compile(r"(?<=\d)(?=-\d*\.\d)")  # a minus has taken the space before a number
DECIMALS = re.compile(r"(?:-?\d*\.\d+(?:[eEdD][+-]\d+)?){2,}")
# 1.5D+03, and 0.15-100, where a third digit has taken the letter's place.
FORTRAN = re.compile(r"([+-]?(?:\d+\.\d*|\.\d+))(?:[dDqQ]([+-]?\d+)|([+-]\d{3}))")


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


def from_fortran(cell: Any) -> Any:
    found = FORTRAN.fullmatch(cell) if isinstance(cell, str) else None
    return f"{found[1]}e{found[2] or found[3]}" if found else cell
