"""Finds columns by their headings, as people vary them."""

import re
from typing import Any

from thalweg.cli.text import plain

MAX_TITLE_ROWS = 200
BRACKETED = re.compile(r"\s*(\([^()]*\)|（[^（）]*）|\[[^\[\]]*\])$")  # the unit, after a heading
UNIT = (
    r"(?:%|°[CF]|(?:[pnuµμmckKMGT]i?)?(?:s|B|b|Hz|W|Wh|J|g|m|L|l|V|A|Pa|N|M|mol|eV|bps|ops|FLOPS)"
    r"|[kKMGhd]|min|it|ppm|(?:milli|micro|nano)?sec(?:ond)?s?|(?:minute|hour|hr|day|byte)s?)"
    r"(?:/\w+)?(?!\w)"
)


def columns_in(row: list[Any], names: list[str]) -> dict[str, list[int]]:
    """Where each name stands: as written, else loosely, else before a unit such as "(°C)"."""
    found: dict[str, list[int]] = {}
    texts = {i: cell for i, cell in enumerate(row) if isinstance(cell, str)}
    for form in (str, _loose, lambda text: _loose(BRACKETED.sub("", text))):
        places: dict[str, list[int]] = {}
        for i, text in texts.items():
            places.setdefault(form(text), []).append(i)
        for name in names:
            if name not in found and (key := name if form is str else _loose(name)) in places:
                found[name] = places.pop(key)
                for i in found[name]:
                    del texts[i]
        if len(found) == len(names):
            break
    return found


def named(text: str, names: list[str]) -> str | None:
    """The name that someone means, who may add its unit or leave that out."""
    if found := columns_in([text], names):
        return next(iter(found))
    places = columns_in(names, [text]).get(text, [])
    return names[places[0]] if len(places) == 1 else None


def without_unit(heading: str) -> str:
    """The 2 of "y[2]" is no unit."""
    found = BRACKETED.search(heading)
    return heading[: found.start()] if found and re.search(r"[^\W\d]|%", found[1]) else heading


def _loose(header: str) -> str:
    return plain(header.lstrip("'#"))  # NumPy writes its header as a comment
