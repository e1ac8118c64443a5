"""The experiments' rows as their author sees them, for the report."""

from contextlib import suppress

from thalweg.cli.sheets.reader import Sheet
from thalweg.cli.tables.numerals import Numerals, without_percent
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import spelled


def written_cells(sheet: Sheet) -> list[dict[str, str]]:
    """For each experiment, by heading. A column without one is left out."""
    if (layout := sheet.layout) is None:
        return []
    headers = {record.row: record.header.cells for record in layout.records}
    return [
        {
            spelled(heading): _shown(layout.table, experiment.row, column)
            for column, heading in enumerate(headers[experiment.row], 1)
            if heading != ""
        }
        for experiment in sheet.experiments
    ]


def other_numbers(sheet: Sheet) -> list[dict[str, float]]:
    """For each experiment, the cells of its other columns that surely read as one number."""
    cells = {without_percent(cell) for e in sheet.experiments for cell in e.others.values()}
    numerals = Numerals(cells, None, sheet.decimal == ".")
    found: list[dict[str, float]] = [{} for _ in sheet.experiments]
    for numbers, experiment in zip(found, sheet.experiments, strict=True):
        for name, cell in experiment.others.items():
            with suppress(ValueError):
                numbers[name] = numerals.read(without_percent(cell))
    return found


def _shown(table: Table, row: int, column: int) -> str:
    cell = table.with_percent(row, column, table.cell(row, column))
    if type(cell) in (int, float):
        return f"{cell:.12g}"
    return "" if cell is UNCOMPUTED else spelled(cell)
