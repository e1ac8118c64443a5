"""`thalweg suggest`, and spreadsheets as people save them."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from thalweg.cli.config import read_sheet_config
from thalweg.cli.sheets.reader import read_sheet

SPACE = """objective = "yield"
goal = "maximize"
[parameters]
"oven temp" = { low = 20, high = 2000 }
solvent = { choices = ["water", "éthanol", "=1+1"] }
"""
CLEAN = "oven temp,solvent,yield\n20.5,water,1.25\n1200,éthanol,failed\n30,=1+1,\n"
EXPECTED = [(20.5, "water", "1.25"), (1200, "éthanol", "nan"), (30, "=1+1", None)]
GERMAN = "Oven_Temp;Solvent;Yield\r\n20,5;Water;1,25\r\n1.200,0;ÉTHANOL;Failed\r\n30;'=1+1;PENDING"


@pytest.fixture(autouse=True)
def space(scratch):
    Path("space.toml").write_text(SPACE, "utf-8")


def experiments(name="r.csv"):
    sheet = read_sheet(Path(name), read_sheet_config(Path("space.toml"), {}))
    return [(*e.x.values(), e.result and str(e.result.value)) for e in sheet.experiments]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("r.xlsx")


def reaction(row):
    loss = ((float(row["temperature"]) - 62) / 30) ** 2 + math.log10(
        float(row["catalyst"])
    ) ** 2 / 3
    loss += (int(row["stirs"]) - 5) ** 2 / 60 + math.log(int(row["mesh"]) / 100) ** 2 / 6
    return 90 * math.exp(-loss) * (1 if row["solvent"] == "ethanol" else 0.8)


def test_three_rounds_of_a_campaign(cli, example):
    example("spreadsheet")
    sheet, rng, means = Path("lab.csv"), np.random.default_rng(0), []
    for _ in range(3):
        batch = table(cli("suggest space.toml lab.csv -n 8 --append").stdout)
        assert len(batch) == 8
        for row in batch:
            assert float(row["temperature"]) % 0.5 == 0 and len(row["catalyst"]) <= 7
            assert float(row["temperature"]) + 5 * int(row["stirs"]) <= 110
            assert row["mesh"] in ("40", "60", "100", "200")
            assert float(row["predicted_std"]) > 0 if means else row["predicted"] == ""
        rows = table(sheet.read_text())
        assert rows[-8:] == batch
        for row in rows[-8:]:
            row["yield"] = f"{reaction(row) + rng.normal():.1f}"
        sheet.write_text("\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
        means.append(np.mean([reaction(row) for row in batch]))
    assert means[2] > means[0] + 10
    answer = json.loads(cli("show space.toml lab.csv --json").stdout)
    assert reaction(answer["x"]) > 65 and answer["x"]["mesh"] in (40, 60, 100, 200)
    assert answer["fun"] == pytest.approx(reaction(answer["x"]), abs=6)


def test_the_same_data_give_the_same_suggestions_and_the_file_stays(cli, example):
    example("spreadsheet")
    before = Path("results.csv").read_text()
    first = cli("suggest space.toml results.csv -n 2")
    assert "10 results, 1 pending, 1 failed" in first.stderr
    assert Path("results.csv").read_text() == before
    header, *rows = before.replace(",", ";").replace(".", ",").splitlines()
    Path("other.csv").write_text("\n".join([header, *reversed(rows)]))
    assert cli("suggest space.toml other.csv -n 2").stdout == first.stdout
    cli("report space.toml results.csv")
    assert "yield" in Path("results.html").read_text()


@pytest.mark.parametrize("text", ["", "\n\n", "oven temp,solvent,yield\n"])
def test_an_empty_sheet_gets_a_design_and_pending_rows_are_not_repeated(cli, text):
    Path("r.csv").write_text(text)
    for _ in range(2):
        cli("suggest space.toml r.csv -n 4 --append")
    assert len(set(experiments())) == 8
    assert "no measured 'yield'" in cli("show space.toml r.csv", code=2).stderr
    assert "--append" in cli("suggest space.toml typo.csv", code=2).stderr


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        GERMAN.encode("cp1252"),
        CLEAN.replace("water", "water.").encode(),
        f"sep=;\nOven runs, May;;\n;;\n{GERMAN}\n;;\nMean;;1,25\n\nChecked on Friday".encode(),
        ', Yield [%] ,notes,Oven temp (°C),solvent\n,%,,°C,\n,1.25%,"a,\nb",20.5,water\n'
        '# 1,2,3,4\n,failed,,"1,200",éthanol\nsolvent,oven temp,yield\n=1+1,3e1'.encode(),
    ],
)
def test_files_as_people_save_them_are_read_and_extended(cli, data):
    Path("r.csv").write_bytes(data)
    assert experiments() == EXPECTED
    (row,) = table(cli("suggest space.toml r.csv --append").stdout)
    assert Path("r.csv").read_bytes().startswith(data)
    assert experiments() == [*EXPECTED, (float(row["oven temp"]), row["solvent"].lstrip("'"), None)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("20,water,n/a", "row 2, column 'yield': 'n/a' is not a number"),
        ("20,water,1\n\n,water,2", "row 4, column 'oven temp': it is empty"),
        ("20 C,water,1", "row 2, column 'oven temp'"),
        ("20,#N/A,1", "row 2, column 'solvent': '#N/A' does not say which option"),
        ("20,water,1,5", "row 2 has more cells"),
        ('20,water,"1,500"', "could be 1.5 or 1500"),
        ("20,water,50%\n30,water,0.6", "row 3, column 'yield'"),
        ('20,water,"1\n30,water,2', "row 2: its quotes"),
        ("20;water;1\n30,water,2", "row 2"),
    ],
)
def test_a_doubtful_cell_is_named(cli, rows, message):
    Path("r.csv").write_text(f"oven temp,solvent,yield\n{rows}\n")
    assert message in cli("suggest space.toml r.csv", code=2).stderr


def test_rows_above_the_header_are_not_dropped_in_silence(cli):
    Path("r.csv").write_text(f"Oven runs, May\n25,water,3\n{CLEAN}", "utf-8")
    assert "Skipped row 2:" in cli("suggest space.toml r.csv").stderr


def test_doubtful_headers_and_decimal_marks(cli):
    for text, message in [
        ("oven temp,solvent,yeild\n20,water,1", "no column 'yield'"),
        ("oven temp,solvent,yield,yield\n20,water,1,2", "two columns for 'yield'"),
        (f"{GERMAN}\n{CLEAN}", "header with ',' in row 5, and one with ';' in row 1"),
        (CLEAN.replace("yield", "yeild") + CLEAN, "is 'yeild' meant to be 'yield'"),
        ("run;oven temp;solvent;yield\n1;20;water;1\n30,water,2", "row 3 has several values"),
        ("oven temp;solvent;yield\n20,5;water;1.234", "could be 1.234 or 1234"),
    ]:
        Path("r.csv").write_text(text)
        assert message in cli("suggest space.toml r.csv", code=2).stderr
    Path("space.toml").write_text(f'decimal = ","\n{SPACE}', "utf-8")
    assert experiments() == [(20.5, "water", "1234.0")]


def test_workbooks(cli):
    rows = [
        ["Oven runs"],
        [],
        [None, "Oven temp", "solvent", "yield"],
        [None, "20,5", "water", 1.25],
    ]
    workbook([["read me"]], rows)
    assert experiments("r.xlsx") == EXPECTED[:1]
    cli("suggest space.toml r.xlsx -n 6 --append")
    assert {solvent for _, solvent, _ in experiments("r.xlsx")} == {"water", "éthanol", "=1+1"}
    workbook(rows, rows[:3])
    assert "--worksheet" in cli("suggest space.toml r.xlsx", code=2).stderr
    assert "1 results" in cli("suggest space.toml r.xlsx --worksheet sheet1").stderr
    workbook([*rows, [None, 30, "water", "=D4*2"]])
    assert (
        "row 5, column 'yield': it has a formula" in cli("suggest space.toml r.xlsx", code=2).stderr
    )


def test_a_mixture_adds_up_in_the_digits_that_are_printed(cli):
    Path("space.toml").write_text(
        'goal = "minimize"\n'
        'constraints = ["a + b + (dry matter) = 100", "5 <= a - b/2 <= 40", "b >= 2*n"]\n'
        "[parameters]\na = { low = 0, high = 80 }\nb = { low = 0, high = 80 }\n"
        '"dry matter" = { low = 0, high = 80 }\nn = { levels = [1, 2, 5, 10] }'
    )
    rows = table(cli("suggest space.toml -n 6").stdout)
    assert len(rows) == 6
    for a, b, c, n in ([float(cell) for cell in list(row.values())[:4]] for row in rows):
        assert a + b + c == pytest.approx(100, abs=1e-9) and n in (1, 2, 5, 10)
        assert 5 - 1e-9 <= a - b / 2 <= 40 + 1e-9 and b >= 2 * n


def test_stated_errors_old_bounds_and_a_grid_that_runs_out(cli):
    Path("space.toml").write_text(
        'goal = "minimize"\nerror = "se"\nnoise = 0\n[parameters]\nn = { levels = [1, 2, 5] }'
    )
    Path("r.csv").write_text("n,objective,se\n1,4,\n3,1,\n8,9,\n")
    result = cli("suggest space.toml r.csv -n 5")
    assert sorted(row["n"] for row in table(result.stdout)) == ["2", "5"]
    assert "Only 2" in result.stderr and "out of bounds in row 4" in result.stderr
    Path("r.csv").write_text("n,objective,se\n1,4,0.5\n")
    assert json.loads(cli("show space.toml r.csv --json").stdout)["history"][0]["err"] == 0.5


def test_without_repeats_the_answer_is_not_the_luckiest_row(cli):
    rng = np.random.default_rng(0)
    x = rng.random(60)
    y = 10 * (x - 0.4) ** 2 + 0.5 * rng.standard_normal(60)
    np.savetxt("r.csv", np.column_stack([x, y]), delimiter=",", header="x,objective")
    Path("space.toml").write_text("goal = 'minimize'\n[parameters]\nx = { low = 0, high = 1 }")
    answer = json.loads(cli("show space.toml r.csv --json").stdout)
    truth = 10 * (answer["x"]["x"] - 0.4) ** 2
    assert abs(answer["fun"] - truth) < 3 * answer["fun_err"] < truth - y.min()
    assert answer["noise"] == pytest.approx(0.5, rel=0.3)


def test_a_start_that_was_rounded_is_not_proposed_again(cli, example):
    example("spreadsheet")
    for _ in range(3):
        cli("suggest space.toml new.csv --append")
    assert len(set(experiments("new.csv"))) == 3
