"""Adds rows to a workbook by editing the few XML parts that have to change.

No row is ever moved, since every formula, chart and name that points below it would have to follow.
"""

import re
from collections.abc import Iterator
from itertools import product, takewhile
from typing import Any

from lxml import etree
from openpyxl.formula.translate import Translator

from thalweg.cli.sheets.records import WHY, TableLayout
from thalweg.cli.tables.formulas import MAX_ROW, Area, address, references
from thalweg.cli.tables.package import Element, Package
from thalweg.cli.tables.table import Table
from thalweg.cli.tables.worksheet import Worksheet, is_set
from thalweg.cli.text import form_of

# The children of a workbook that come before its calcPr, from the one that must be there.
BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def with_rows(
    data: bytes,
    layout: TableLayout,
    last: int,
    rows: list[list[Any]],
    derived: set[int],
    reasons: list[Any],
) -> bytes:
    """The workbook with `rows`, which begin in column A, under the experiment in row `last`.

    `derived` are the columns of results whose formulas read only settings. The `reasons` get a
    column of their own, if the sheet lacks one and has room for it.
    """
    package, table, header = Package(data), layout.table, layout.header
    sheet = Worksheet(package, str(table.worksheet))
    _check_editable(sheet, table)
    written = {i for row in rows for i, value in enumerate(row, 1) if value is not None}
    top, read = (0, ()) if header is None else (header.row, header.columns.values())
    last, columns = max(last, top), written | {i + 1 for i in read}
    block = _block(table, Area(min(columns), top, max(columns), last))
    new = _place(sheet, table, block, written, len(rows))
    if header and header.why is None and any(reasons) and _can_widen(sheet, layout, block):
        style = sheet.styles(top).get(block.right)
        sheet.write(top, {block.right + 1: WHY}, {}, {block.right + 1: style} if style else {})
        rows = [[*row, reason] for row, reason in zip(rows, reasons, strict=True)]
        new = new._replace(right=block.right + 1)
    calculated = _extend_ranges(sheet, block, new)
    styles = _common_styles(sheet, block)
    for number, row in zip(new.rows, rows, strict=True):
        values = {i: value for i, value in enumerate(row, 1) if value is not None}
        formulas = {
            column: formula.translate_formula(address(number, column)).removeprefix("=")
            for column, formula in calculated.items()
            # A result that is computed from empty cells would be read as a measured 0.
            if column not in columns - derived and _is_empty(table, number, column)
        }
        sheet.write(number, values, formulas, styles)
    sheet.cover(new)
    if calculated or _feeds_a_formula(layout, new):
        _recalculate_on_load(package)
    return package.to_bytes()


def with_cells(data: bytes, layout: TableLayout, edits: dict[int, dict[int, Any]]) -> bytes:
    """The workbook with these values, by the numbers of their rows and columns."""
    package, title = Package(data), str(layout.table.worksheet)
    package.fold(package.worksheet(title)[0], edits)
    sheet = Worksheet(package, title)
    _check_editable(sheet, layout.table)
    for number, values in edits.items():
        sheet.write(number, values, {}, {})
    if any(table.formulas for table in layout.all_tables):
        _recalculate_on_load(package)
    return package.to_bytes()


def _check_editable(sheet: Worksheet, table: Table) -> None:
    if any(name.startswith("_xmlsignatures/") for name in sheet.package.names):
        raise ValueError(f"{table.path} has a digital signature, which any change would break")
    if is_set(sheet.root.find("{*}sheetProtection"), "sheet"):
        raise ValueError(f"{table} is protected")


def _is_empty(table: Table, row: int, column: int) -> bool:
    return table.cell(row, column) == "" and (row, column) not in table.formulas


def _block(table: Table, area: Area) -> Area:
    """The header and the experiments, widened to the columns with a heading that adjoin them."""
    if not area.top:
        return area

    def headed(columns: range) -> int:
        return len(list(takewhile(lambda column: table.cell(area.top, column) != "", columns)))

    left = area.left - headed(range(area.left - 1, 0, -1))
    right = area.right + headed(range(area.right + 1, len(table.rows[area.top - 1]) + 1))
    return area._replace(left=left, right=right)


def _can_widen(sheet: Worksheet, layout: TableLayout, block: Area) -> bool:
    """Whether nothing lies to its right, and no formula reads the next column.

    A table or a filter would be sorted without that column.
    """
    table, beside = layout.table, Area(block.right + 1, block.top, block.right + 1, MAX_ROW)
    return not (
        any(len(row) > block.right for row in table.rows[block.top - 1 :])
        or any(column > block.right for _, column in table.formulas)
        or any(map(beside.overlaps, sheet.areas("{*}mergeCells/{*}mergeCell")))
        or any(isinstance(area, Area) and area.overlaps(beside) for area in _read(layout))
        or sheet.tables()
        or _own_filters(sheet, block)
    )


def _place(sheet: Worksheet, table: Table, block: Area, written: set[int], count: int) -> Area:
    """Right under the experiments if there is room, and else under all that is in their columns."""
    others = [area for area in sheet.tables().values() if not area.overlaps(block)]
    taken = [*others, *sheet.areas("{*}mergeCells/{*}mergeCell")]
    taken += sheet.areas("{*}sheetData/{*}row/{*}c/{*}f[@t='array']")
    new = block._replace(top=block.bottom + 1, bottom=block.bottom + count)
    cells = product(new.rows, new.columns)
    if any(map(new.overlaps, taken)) or not all(_is_free(table, block, written, *c) for c in cells):
        if _own_tables(sheet, block) or _own_filters(sheet, block):
            raise ValueError(
                f"{table} has no room for {count} rows under row {block.bottom}, so its table or"
                " filter cannot take them in. Insert that many empty rows there, and try again"
            )
        below = block._replace(top=new.top, bottom=max(len(table.rows), new.top))
        used = [r for r, c in product(below.rows, below.columns) if not _is_empty(table, r, c)]
        used += [area.bottom for area in taken if area.overlaps(below._replace(bottom=MAX_ROW))]
        new = new._replace(top=max(used) + 1, bottom=max(used) + count)
    if new.bottom > MAX_ROW:
        raise ValueError(f"{table} has no room for {count} more rows")
    return new


def _is_free(table: Table, block: Area, written: set[int], row: int, column: int) -> bool:
    """Rows that were prepared have formulas beside the settings, and the number of the run."""
    if _is_empty(table, row, column) or column in written:
        return _is_empty(table, row, column)
    if (formula := table.formulas.get((row, column))) is not None:
        read = references(formula, table.worksheet, table.worksheet)
        return not any(_reads_the_rows_above(area, block) for area in read)
    cell, above = (form_of(table.cell(r, column)) for r in (row, block.bottom))
    numbered = cell == above or (block.bottom == block.top and "0" in cell)
    return column == block.left < min(written) and numbered


def _reads_the_rows_above(area: Area | str, block: Area) -> bool:
    return (
        isinstance(area, Area) and area.bottom == block.bottom > area.top and area.overlaps(block)
    )


def _own_tables(sheet: Worksheet, block: Area) -> dict[str, Area]:
    return {part: area for part, area in sheet.tables().items() if area.overlaps(block)}


def _own_filters(sheet: Worksheet, block: Area) -> list[Element]:
    filters = sheet.root.iterfind("{*}autoFilter[@ref]")
    return [found for found in filters if Area.of(found.get("ref")).overlaps(block)]


def _extend_ranges(sheet: Worksheet, block: Area, new: Area) -> dict[int, Translator]:
    """Makes tables and filters cover the new rows. Returns the formulas of calculated columns."""
    calculated = {}
    for part, area in _own_tables(sheet, block).items():
        root = sheet.package.root(part)
        if root.get("tableType") == "queryTable":
            raise ValueError(f"the table {root.get('name')!r} is filled anew by a data connection")
        totals = int(root.get("totalsRowCount", 0))
        if totals and new.bottom > area.bottom - totals:
            raise ValueError(
                f"the total row of the table {root.get('name')!r} is in the way. Turn it off, or"
                f" insert {len(new.rows)} empty rows above it, and try again"
            )
        if new.bottom > area.bottom:
            _lengthen(sheet.package.edit(part), new.bottom)
            for found in root.iterfind("{*}autoFilter"):
                _lengthen(found, new.bottom)
        first = area.top + int(root.get("headerRowCount", 1))
        for column, entry in enumerate(root.iterfind("{*}tableColumns/{*}tableColumn"), area.left):
            formula = entry.find("{*}calculatedColumnFormula")
            if formula is not None and formula.text and not is_set(formula, "array"):
                calculated[column] = Translator(f"={formula.text}", address(first, column))
    for found in _own_filters(sheet, block):
        if new.bottom > Area.of(found.get("ref")).bottom:
            _lengthen(found, new.bottom)
            _lengthen_filter_name(sheet, new.bottom)
    return calculated


def _lengthen(element: Element, bottom: int) -> None:
    element.set("ref", str(Area.of(element.get("ref"))._replace(bottom=bottom)))


def _lengthen_filter_name(sheet: Worksheet, bottom: int) -> None:
    """The workbook repeats a filter's range in a hidden name."""
    package = sheet.package
    path = f"{{*}}definedNames/*[@name='_xlnm._FilterDatabase'][@localSheetId='{sheet.position}']"
    for name in package.root(package.workbook).iterfind(path):
        package.edit(package.workbook)
        name.text = re.sub(r"(:\$?[A-Z]+\$?)\d+$", rf"\g<1>{bottom}", name.text or "")


def _common_styles(sheet: Worksheet, block: Area) -> dict[int, str]:
    """Those that the last two experiments share, which leaves out the highlight of a best row."""
    if block.bottom - block.top < 2:
        return {}
    last, before = sheet.styles(block.bottom), sheet.styles(block.bottom - 1)
    shared = {column: last.get(column) for column in block.columns}
    return {
        column: style for column, style in shared.items() if style and style == before.get(column)
    }


def _feeds_a_formula(layout: TableLayout, new: Area) -> bool:
    """Whether a saved value may be out of date now. A name could stand for anything."""
    return any(isinstance(area, str) or area.overlaps(new) for area in _read(layout))


def _read(layout: TableLayout) -> Iterator[Area | str]:
    """What the workbook's formulas read of the experiments' worksheet."""
    for table in layout.all_tables:
        for formula in set(table.formulas.values()):
            yield from references(formula, table.worksheet, layout.table.worksheet)


def _recalculate_on_load(package: Package) -> None:
    root = package.root(package.workbook)
    if is_set(settings := root.find("{*}calcPr"), "fullCalcOnLoad"):
        return
    if settings is None:
        settings = root.makeelement(etree.QName(etree.QName(root).namespace, "calcPr"))
        *_, previous = root.iterchildren(*(f"{{*}}{tag}" for tag in BEFORE_CALCULATION))
        previous.addnext(settings)
    package.edit(package.workbook)
    settings.set("fullCalcOnLoad", "1")
