"""`suggest --append` changes nothing but what it adds, or changes nothing at all."""

import csv
import io
import os
import re
import threading
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from lxml import etree

from thalweg.cli.config import read_sheet_config
from thalweg.cli.sheets.model import Planner
from thalweg.cli.sheets.suggest import suggest_and_append

SPACE = """objective = "y"
goal = "maximize"
[parameters]
t = { low = 20, high = 90 }
solvent = { choices = ["a & <b>", "=1+1"] }
"""
HEADER = ["t", "solvent", "y"]
RUNS = [[20, "a & <b>", 31.5], [45, "a & <b>", 62.25]]
SHEET, TABLE, BOOK = "xl/worksheets/sheet1.xml", "xl/tables/table1.xml", "xl/workbook.xml"
CSV = "t,solvent,y\n20,a & <b>,31.5\n45,a & <b>,62.25\n"


@pytest.fixture(autouse=True)
def space(scratch):
    Path("space.toml").write_text(SPACE)


def workbook(more=lambda book, sheet: None, name="r.xlsx"):
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet("Runs")
        for number, row in enumerate([HEADER, *RUNS]):
            sheet.write_row(number, 0, row)
        more(book, sheet)
    rewrite(name, lambda part, xml: xml.replace(b' fullCalcOnLoad="1"', b""))  # as Excel saves it


def table(sheet, area="A1:C3", more=(), **options):
    sheet.add_table(area, {"columns": [*({"header": h} for h in HEADER), *more], **options})


def parts(name="r.xlsx"):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def rewrite(name, change, **added):
    contents = parts(name) | added
    with zipfile.ZipFile(name, "w") as archive:
        for part, data in contents.items():
            archive.writestr(part, change(part, data))


def without_rows_from(xml, first):
    root = etree.fromstring(xml)
    for row in root.findall("{*}sheetData/{*}row"):
        if int(row.get("r")) >= first:
            row.getparent().remove(row)
    root.remove(root.find("{*}dimension"))
    return etree.tostring(root, method="c14n")


def suggested(result):
    rows = csv.DictReader(io.StringIO(result.stdout))
    return [(float(row["t"]), row["solvent"].lstrip("'"), None) for row in rows]


def cells(first, last, name="r.xlsx"):
    sheet = openpyxl.load_workbook(name)["Runs"]
    return list(sheet.iter_rows(first, last, 1, 3, values_only=True))


def all_that_people_add(book, sheet):
    lists = book.add_worksheet("Lists")
    lists.write_column("A1", ["a & <b>", "water"])
    lists.write_formula("C1", "=A2", None, "water")
    table(sheet)
    sheet.data_validation("B2:B99", {"validate": "list", "source": "=Lists!$A$1:$A$2"})
    sheet.add_sparkline("F1", {"range": "Runs!C2:C3"})
    sheet.conditional_format("C2:C99", {"type": "data_bar", "data_bar_2010": True})
    sheet.write_comment("C2", "cloudy")
    sheet.write_formula("F2", "=C2*2", None, 63)
    chart = book.add_chart({"type": "scatter"})
    chart.add_series({"categories": "=Runs!$A$2:$A$3", "values": "=Runs!$C$2:$C$3"})
    sheet.insert_chart("H2", chart)
    book.add_vba_project(io.BytesIO(b"macros"), is_stream=True)


def test_every_other_part_keeps_its_bytes(cli):
    workbook(all_that_people_add, "r.xlsm")
    rewrite("r.xlsm", lambda part, data: data, **{"xl/connections.xml": b"<connections/>"})
    Path("r.xlsm").chmod(0o664)
    before = parts("r.xlsm")
    result = cli("suggest space.toml r.xlsm -n 4 --append")
    after = parts("r.xlsm")
    assert list(after) == list(before)
    assert [part for part in after if after[part] != before[part]] == [SHEET, TABLE]
    assert without_rows_from(after[SHEET], 4) == without_rows_from(before[SHEET], 4)
    assert re.findall(rb' ref="(.*?)"', after[TABLE]) == [b"A1:C7"] * 2
    with pytest.warns(UserWarning, match="extension"):  # the ones that openpyxl would have dropped
        assert cells(4, 7, "r.xlsm") == suggested(result)
    assert "=1+1" in result.stdout and b"<f>1+1" not in after[SHEET]
    assert Path("r.xlsm").stat().st_mode & 0o777 == 0o664
    assert sorted(os.listdir()) == ["r.xlsm", "space.toml"]


def test_a_filter_grows_and_formulas_that_see_the_rows_are_recalculated(cli):
    def more(book, sheet):
        sheet.autofilter("A1:C3")
        book.add_worksheet().write_formula("A1", "=COUNT(Runs!A:A)", None, 2)

    workbook(more)
    cli("suggest space.toml r.xlsx -n 2 --append")
    assert b'<autoFilter ref="A1:C5"' in parts()[SHEET] and b"Runs!$A$1:$C$5" in parts()[BOOK]
    assert openpyxl.load_workbook("r.xlsx", read_only=True)["Runs"].max_row == 5
    assert b'fullCalcOnLoad="1"' in parts()[BOOK]


def test_new_rows_get_a_tables_calculated_columns_and_formats(cli):
    def more(book, sheet):
        table(sheet, "A1:D3", [{"header": "kelvin", "formula": "=[@t]+273"}], name="T")
        sheet.write_column("A2", [20, 45], book.add_format({"num_format": "0.0"}))
        sheet.write("C3", 62.25, book.add_format({"bold": True}))

    workbook(more)
    cli("suggest space.toml r.xlsx --append")
    t, _, y, kelvin = openpyxl.load_workbook("r.xlsx")["Runs"][4]
    assert (t.number_format, y.font.bold) == ("0.0", False)
    assert kelvin.value == "=[[#This Row],t]+273"


@pytest.mark.parametrize(
    ("more", "first"),
    [
        (lambda book, sheet: sheet.merge_range("A5:C7", "Signed off"), 8),
        (lambda book, sheet: sheet.merge_range("A4:C4", ""), 5),
        (lambda book, sheet: sheet.merge_range("A6:C7", "Signed off"), 4),
        (lambda book, sheet: sheet.write_formula("C5", "=MAX(C2:C3)", None, 62.25), 6),
        (lambda book, sheet: sheet.write_column("F1", range(30)), 4),
        (lambda book, sheet: sheet.set_row(3, options={"hidden": True}), 4),
        (lambda book, sheet: table(sheet, "A1:C6", total_row=True), 4),
    ],
)
def test_rows_go_under_the_experiments_or_else_under_what_is_in_the_way(cli, more, first):
    workbook(more)
    result = cli("suggest space.toml r.xlsx -n 2 --append")
    assert cells(first, first + 1) == suggested(result)
    assert f"as rows {first}, {first + 1}" in result.stderr and b"hidden" not in parts()[SHEET]


def test_prepared_rows_are_filled_in(cli, read):
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet = book.add_worksheet("Runs")
        sheet.write_row("A1", ["run", *HEADER, "mass"])
        sheet.write_row("A2", ["R1", *RUNS[0]])
        for row in range(3, 12):
            sheet.write(f"A{row}", f"R{row - 1}")
            sheet.write_formula(f"D{row}", f'=IF(E{row}="","",E{row}/2)', None, " ")
    cli("suggest space.toml r.xlsx -n 2 --append")
    assert [experiment.row for experiment in read("r.xlsx").experiments] == [2, 3, 4]


def test_strict_open_xml_and_cells_without_addresses(cli, read):
    def strict(part, xml):
        old = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
        xml = re.sub(old, rb"purl.oclc.org/ooxml/\1", xml)
        return re.sub(rb' r="\w+"', b"", xml) if part == SHEET else xml

    workbook(lambda book, sheet: table(sheet))
    rewrite("r.xlsx", strict)
    result = cli("suggest space.toml r.xlsx -n 2 --append")
    assert [(*e.x.values(), e.result) for e in read("r.xlsx").experiments[2:]] == suggested(result)
    assert b"openxmlformats.org/spreadsheetml" not in parts()[SHEET] + parts()[TABLE]


def test_a_blank_worksheet_gets_a_header(cli):
    xlsxwriter.Workbook("r.xlsx").close()
    result = cli("suggest space.toml r.xlsx -n 2 --append")
    rows = list(openpyxl.load_workbook("r.xlsx").active.iter_rows(max_col=3, values_only=True))
    assert rows == [tuple(HEADER), *suggested(result)]


@pytest.mark.parametrize(
    ("more", "message", "code"),
    [
        (lambda book, sheet: table(sheet, "A1:C4", total_row=True), "total row", 2),
        (lambda book, sheet: (table(sheet), sheet.write("A5", "Checked")), "no room", 2),
        (lambda book, sheet: (sheet.autofilter("A1:C3"), sheet.write("A4", "Ok")), "no room", 2),
        (lambda book, sheet: sheet.protect(), "is protected", 2),
        (lambda book, sheet: sheet.write_formula("C4", "=F4*2", None, 0), "read back", 2),
        (lambda book, sheet: Path("~$r.xlsx").touch(), "is open in a spreadsheet", 3),
        (lambda book, sheet: Path(".~lock.r.xlsx#").touch(), "is open in a spreadsheet", 3),
    ],
)
def test_else_the_file_is_untouched_and_the_rows_are_printed(cli, more, message, code):
    workbook(more)
    before = Path("r.xlsx").read_bytes()
    result = cli("suggest space.toml r.xlsx -n 2 --append", code=code)
    assert message in result.stderr and "paste the rows" in result.stderr
    assert len(suggested(result)) == 2 and Path("r.xlsx").read_bytes() == before


def test_no_workbook_is_made_under_a_name_for_macros(cli):
    assert ".xlsx" in cli("suggest space.toml new.xlsm --append", code=2).stderr
    assert not Path("new.xlsm").exists()


@pytest.mark.parametrize("part", [SHEET, BOOK, "xl/styles.xml", "_rels/.rels"])
def test_a_damaged_workbook_gets_a_message(cli, part):
    workbook()
    rewrite("r.xlsx", lambda name, xml: xml[:-40] if name == part else xml)
    assert "damaged" in cli("suggest space.toml r.xlsx --append", code=2).stderr


def save(name, *more):
    if name.endswith(".csv"):
        Path(name).write_text(CSV + "".join(",".join(map(str, row)) + "\n" for row in more))
    else:
        workbook(lambda book, sheet: [sheet.write_row(3 + i, 0, r) for i, r in enumerate(more)])


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx"])
@pytest.mark.parametrize(("saves", "added", "code"), [(1, 2, 0), (3, 0, 3)])
def test_rows_saved_while_it_computes_stay(cli, read, monkeypatch, name, saves, added, code):
    typed, propose = [], Planner.propose

    def slowly(planner):
        if len(typed) < saves:
            typed.append([70 + len(typed), "a & <b>", 50])
            save(name, *typed)
        return propose(planner)

    save(name)
    monkeypatch.setattr(Planner, "propose", slowly)
    result = cli(f"suggest space.toml {name} -n 2 --append", code=code)
    rows = [(*e.x.values(), e.result and e.result.value) for e in read(name).experiments]
    assert rows == [*map(tuple, RUNS + typed), *suggested(result)[:added]]


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx", "new.csv"])
def test_appends_at_once_all_survive_and_differ(read, name):
    save("r.csv"), save("r.xlsx")
    config = read_sheet_config(Path("space.toml"), {})
    job = {"target": suggest_and_append, "args": (config, Path(name), 2)}
    threads = [threading.Thread(**job) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len({e.x["t"] for e in read(name).experiments if e.result is None}) == 8


def test_a_full_disk_leaves_no_half_row(cli, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for name in ("r.csv", "r.xlsx"):
        save(name)
        before = Path(name).read_bytes()
        assert "No space" in cli(f"suggest space.toml {name} --append", code=3).stderr
        assert Path(name).read_bytes() == before
