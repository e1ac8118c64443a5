"""What each column of an unknown sheet seems to be, for `thalweg init`."""

import re
from enum import Enum, auto
from itertools import takewhile

from thalweg.base.censored import limit_in
from thalweg.cli.described import names_rows
from thalweg.cli.meanings import FAILED, PENDING
from thalweg.cli.sheets.patterns import condition_of
from thalweg.cli.sheets.records import OF_SUGGESTIONS
from thalweg.cli.tables.columns import Columns, is_numeral
from thalweg.cli.tables.headings import without_unit
from thalweg.cli.text import plain

RESULT = re.compile(
    r"(^|[^a-z])(yield|conv(ersion)?|selectivity|(im)?purity|ee|dr|ton|tof|cost|price|result|objective"
    r"|response|score|loss|titer|titre|activity|efficiency|ausbeute|umsatz|rendement)(s|$|[^a-z])"
)
RECORD = re.compile(
    r"(run|exp(eriment)?|entry|sample|vial|well|row|lot|plate|eln|rxn|reaction)?(id|no\.?|nr\.?|number|#)?"
    r"|index|unnamed:\d+|date|datum|timestamp|operator|chemist|who|status|(note|comment|remark|observation)s?"
)
PLATE = re.compile(r"plate(id|no\.?|nr\.?|number|#)?")
DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{2,4}")


class Role(Enum):
    SETTING = auto()
    RESULT = auto()  # by its heading or its cells
    DOUBTFUL = auto()  # measured or set, and taken for measured
    UNCLEAR = auto()  # the same, but among the settings, so that it has to be asked
    PLATE = auto()
    RECORD = auto()  # such as a name, a date or a remark


def roles_in(columns: Columns, results: list[str]) -> dict[str, Role]:
    """`results` are those that the user has named. People write the settings first."""
    roles = {h: Role.RESULT if h in results else _role(columns, h) for h in columns.cells}
    numeric = [h for h, role in roles.items() if role is Role.SETTING and columns.is_numeric(h)]
    if Role.RESULT not in roles.values() and numeric:
        roles[numeric[-1]] = Role.DOUBTFUL
    order, after = list(roles.values()), False
    for i, heading in enumerate(roles):
        after |= roles[heading] in (Role.RESULT, Role.DOUBTFUL) and Role.SETTING in order[:i]
        if after and roles[heading] is Role.SETTING and not _is_designed(columns, heading):
            roles[heading] = Role.DOUBTFUL
    return roles | dict.fromkeys(_like_measurements(columns, roles), Role.UNCLEAR)


def _like_measurements(columns: Columns, roles: dict[str, Role]) -> list[str]:
    """The numbers between the last setting that comes again and the result, if other numbers do
    come again; and those that are filled in only where the result is."""
    results = [h for h, role in roles.items() if role is Role.RESULT]
    left = takewhile(lambda heading: heading not in results, roles)
    settings = [h for h in left if roles[h] is Role.SETTING]
    numeric = [h for h in settings if columns.is_numeric(h) and len(set(columns.cells[h])) > 1]
    last = list(takewhile(lambda h: not _is_designed(columns, h), reversed(settings)))
    planned = any(_is_designed(columns, h) for h in numeric)
    waiting = [plain(cell) in PENDING for h in results[:1] for cell in columns.cells[h]]

    def is_measured(heading: str) -> bool:
        cells = columns.cells[heading]
        late = any(waiting) and waiting == [cell == "" for cell in cells]
        return late or (
            planned and heading in last and not condition_of(columns, heading, settings)
        )

    return list(filter(is_measured, numeric))


def _role(columns: Columns, heading: str) -> Role:
    name, cells = plain(without_unit(heading)), columns.filled(heading)
    if PLATE.fullmatch(name) and cells:
        return Role.PLATE
    if RECORD.fullmatch(name) or OF_SUGGESTIONS.fullmatch(heading):
        return Role.RECORD
    if cells and all(DATE.fullmatch(str(cell)) for cell in cells):
        return Role.RECORD
    states = [c for c in cells if plain(c) in (*PENDING, *FAILED[:-1]) or limit_in(c)]
    if states and (len(states) == len(cells) or any(map(is_numeral, cells))):
        return Role.RESULT
    if RESULT.search(heading.lower()) and (not cells or columns.is_numeric(heading)):
        return Role.RESULT
    if not cells and columns.rows:
        return Role.DOUBTFUL
    if names_rows(columns, heading):
        return (
            Role.RECORD
            if columns.is_numeric(heading) or _is_first(columns, heading)
            else Role.DOUBTFUL
        )
    return Role.SETTING


def _is_first(columns: Columns, heading: str) -> bool:
    """And numbered, as the names of runs are."""
    numbered = all(re.search(r"\d$", str(cell)) for cell in columns.filled(heading))
    return numbered and heading == next(iter(columns.cells))


def _is_designed(columns: Columns, heading: str) -> bool:
    """A setting is never left out, and comes again."""
    cells = columns.cells[heading]
    return "" not in cells and 1 < len(set(cells)) <= len(cells) / 2
