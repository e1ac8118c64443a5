"""Adds rows to the user's only record, or leaves it exactly as it is."""

import hashlib
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from thalweg.cli.config import Config
from thalweg.cli.files import replacing
from thalweg.cli.sheets.reader import Experiment, Sheet, parse_sheet
from thalweg.cli.sheets.records import OF_SUGGESTIONS, derived_results
from thalweg.cli.tables import delimited
from thalweg.cli.tables.formats import is_workbook, new_file
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.terminal import inform
from thalweg.cli.text import is_number

OWNER_FILES = ("~${}", ".~lock.{}#")  # beside a file that is open in Excel, or in LibreOffice
Row = list[Any]


class Additions(NamedTuple):
    """Each of the `rows` begins with its parameters, and ends with its reason.

    Its place is the row that lists it, if any.
    """

    header: list[str]
    rows: list[Row]
    places: list[int | None]


class SavedMeanwhile(OSError):
    """The file is no longer what the suggestions were made from."""


@contextmanager
def sole_appender(path: Path) -> Iterator[None]:
    """A user's appends take turns, so that each sees the rows of the last as pending.

    The lock is kept out of the sheet's folder, which may be shared or synchronised. Other people
    and other programs would not heed it anyway: `append_rows` notices their changes.
    """
    key = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')}\0{path.resolve()}")).hexdigest()
    lock = FileLock(Path(tempfile.gettempdir(), f"thalweg-{key[:24]}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        inform(f"Waiting for another thalweg to finish with {path}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def append_rows(path: Path, sheet: Sheet, config: Config, new: Additions) -> list[Experiment]:
    """Returns the experiments as they are read back: those that were marked, then the others."""
    if not new.rows:
        return []
    _check_closed(path)
    placed = list(zip(new.places, new.rows, strict=True))
    marked, data = {place: row for place, row in placed if place is not None}, sheet.data or b""
    if marked:
        data = _marked(sheet, config, new.header, marked)
    if fresh := [row for place, row in placed if place is None]:
        data = _extended(path, replace(sheet, data=data), config, new.header, fresh)
    added = _read_back(path, data, sheet, config, marked, fresh)
    if sheet.data is None or is_workbook(path) or marked:
        with replacing(path, data):
            _check_unchanged(path, sheet.data)
    else:
        _write_at_end(path, sheet.data, data[len(sheet.data) :])
    return added


def _check_closed(path: Path) -> None:
    path = path.resolve()
    for form in OWNER_FILES:
        if os.path.lexists(owner := path.with_name(form.format(path.name))):
            raise OSError(
                f"{path.name} is open in a spreadsheet program, whose next save would drop the new"
                f" rows. Close it and try again. If it is not open, delete {owner}"
            )


def _marked(sheet: Sheet, config: Config, header: list[str], marked: dict[int, Row]) -> bytes:
    """Of a listed row, only the results, thalweg's own columns and empty cells change."""
    assert sheet.data is not None and sheet.layout is not None
    table, edits = sheet.layout.table, dict[int, dict[int, Any]]()
    for record in (own.record for own in sheet.candidates if own.record.row in marked):
        row, own = marked[record.row], record.header
        kept = {*(own.columns[name] for name in config.parameters), *own.others.values()}
        edits[record.row] = {
            i + 1: value
            for name, (i, *_) in columns_in(own.cells, header).items()
            if (value := row[header.index(name)]) is not None
            and (i not in kept or record.at(i) == "")
            and (record.row, i + 1) not in table.formulas
        }
    if table.worksheet is None:
        return delimited.with_cells(sheet.data, edits, table.delimiter, sheet.decimal)
    from thalweg.cli.sheets.workbook_append import with_cells

    return with_cells(sheet.data, sheet.layout, edits)


def _extended(
    path: Path, sheet: Sheet, config: Config, header: list[str], rows: list[list[Any]]
) -> bytes:
    if sheet.data is None or sheet.layout is None:
        return new_file(path, [header, *rows])
    table, own = sheet.layout.table, sheet.layout.header
    reasons = [row[-1] for row in rows if not sheet.is_listing]
    if own is None:
        rows = [header, *rows]
    else:
        source = {at[0]: header.index(name) for name, at in columns_in(own.cells, header).items()}
        places = range(len(own.cells))
        rows = [[row[source[i]] if i in source else None for i in places] for row in rows]
    if table.worksheet is not None:
        from thalweg.cli.sheets.workbook_append import with_rows

        listed = [candidate.record.row for candidate in sheet.candidates]
        last = max([0, *listed, *(experiment.row for experiment in sheet.experiments)])
        latest = (record for record in sheet.layout.records if record.row == last)
        derived = {
            r.header.columns[n] + 1 for r in latest for n in derived_results(r, table, config)
        }
        for i, heading in enumerate(own.cells if own else ()):
            if (last, i + 1) in table.percents and OF_SUGGESTIONS.fullmatch(str(heading)):
                for row in rows:  # a prediction is as shown, and the cell holds a hundredth of that
                    row[i] = float(f"{row[i] / 100:.14g}") if is_number(row[i]) else row[i]
        return with_rows(sheet.data, sheet.layout, last, rows, derived, reasons)
    delimiter = "\t" if own is None and path.suffix.lower() == ".tsv" else table.delimiter
    return delimited.with_rows(sheet.data, rows, delimiter, sheet.decimal)


def _read_back(
    path: Path, data: bytes, sheet: Sheet, config: Config, marked: dict[int, Row], fresh: list[Row]
) -> list[Experiment]:
    """The new file must hold the old experiments as they were, and the new ones as pending."""
    try:
        after = parse_sheet(path, data, config).experiments
    except ValueError as error:
        raise ValueError(f"with the new rows, the sheet could not be read: {error}") from None
    known = {experiment.row for experiment in sheet.experiments}
    old, new = [e for e in after if e.row in known], [e for e in after if e.row not in known]
    rows = [*(marked[number] for number in sorted(marked)), *fresh]
    intact = repr(old) == repr(sheet.experiments)  # a failure's NaN is unequal to itself
    if not intact or [e.result for e in new] != [None] * len(rows):
        raise ValueError("the new rows would not be read back as pending experiments")
    for experiment, row in zip(new, rows, strict=True):
        for name, meant in zip(config.parameters, row, strict=False):
            read = experiment.x.get(name)
            if read != meant and not (isinstance(read, float) and math.isclose(read, meant)):
                raise ValueError(f"{meant!r} in the column {name!r} would be read as {read!r}")
    return new


def _check_unchanged(path: Path, data: bytes | None) -> None:
    if (path.read_bytes() if path.exists() else None) != data:
        raise SavedMeanwhile(f"{path} was saved while the suggestions were being made")


def _write_at_end(path: Path, data: bytes, added: bytes) -> None:
    """In place, so that not even a row that another program adds at this moment is lost."""
    _check_unchanged(path, data)
    with path.open("ab", buffering=0) as file:
        try:
            while added:
                added = added[file.write(added) :]
            os.fsync(file.fileno())
        except OSError:  # half a row is worse than none
            file.truncate(len(data))
            raise
