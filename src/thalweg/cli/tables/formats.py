"""Chooses the kind of file by its name. Only workbooks pay for importing openpyxl."""

from pathlib import Path
from typing import Any

from thalweg.cli.tables import delimited
from thalweg.cli.tables.table import Table
from thalweg.cli.text import plain, unknown

WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise ValueError(f"{path}: {path.suffix} files are not supported; use .xlsx or .csv")
    return path.suffix.lower() in WORKBOOKS


def candidate_tables(path: Path, data: bytes, by_line: bool = False) -> list[Table]:
    """Every way to read the file's `data`. The caller knows which columns to look for."""
    if not is_workbook(path):
        return delimited.splits(path, data, by_line)
    from thalweg.cli.tables import workbook

    return workbook.worksheets(path, data)


def named_worksheets(tables: list[Table], worksheet: str | None) -> list[Table]:
    """All of them, unless they are a workbook's and one is asked for."""
    if worksheet is None or tables[0].worksheet is None:
        return tables
    if not (named := [table for table in tables if plain(table.worksheet) == plain(worksheet)]):
        raise unknown("worksheet", worksheet, [str(table.worksheet) for table in tables])
    return named


def new_file(path: Path, rows: list[list[Any]]) -> bytes:
    if not is_workbook(path):
        return delimited.new_file(rows, "\t" if path.suffix.lower() == ".tsv" else ",")
    if path.suffix.lower() != ".xlsx":
        raise ValueError("a new workbook has no macros, so its name must end in .xlsx")
    from thalweg.cli.tables import workbook

    return workbook.new_file(rows)
