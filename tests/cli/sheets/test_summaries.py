"""Summary rows are left out, and experiments never are."""

from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

SPACE = """objective = "y"
goal = "maximize"
[parameters]
t = { low = 20, high = 90 }
p = { low = 1, high = 9 }
"""
T, P, Y = DATA = np.array(
    [[20, 35, 50, 60, 75, 90], [4, 1, 9, 2.5, 7, 3], [57.95, 78.2, 81.13, 61.9, 22.27, 9.4]]
)
STATISTICS = {
    "Max": np.max,
    "最小": np.min,
    "Mittelwert": np.mean,
    "Médiane": np.median,
    "Grand Total": np.sum,
    "SD": lambda column: column.std(ddof=1),
    "σ": np.std,
    "SEM": lambda column: column.std(ddof=1) / 6**0.5,
    "Var": lambda column: column.var(ddof=1),
    "n": len,
    "Spanne": np.ptp,
    "Best": lambda column: column[2],
}


@pytest.fixture(autouse=True)
def space(scratch):
    Path("space.toml").write_text(SPACE)


def summary(label, digits=2):
    return ",".join(f"{STATISTICS[label](column):.{digits}f}" for column in DATA)


def runs(form="{i},{row}"):
    rows = (",".join(f"{value:g}" for value in row) for row in DATA.T)
    return [form.format(i=i, row=row, who="AB"[i % 2]) for i, row in enumerate(rows, 1)]


@pytest.fixture
def rows_read(read):
    def of(*lines):
        Path("r.csv").write_text("\n".join(lines), "utf-8")
        return [experiment.row for experiment in read("r.csv").experiments]

    return of


@pytest.mark.parametrize("label", STATISTICS)
def test_a_summary_is_told_from_its_numbers(rows_read, label):
    six, numbers = [*range(2, 8)], summary(label)
    assert rows_read("run,t,p,y", *runs(), f"{label},{numbers}") == six
    assert rows_read("run,t,p,y", *runs("R{i},{row}"), f"{label},{summary(label, 0)}") == six
    assert rows_read("run,t,p,y", *runs("Run {i},{row}"), f"{label} (of 6),{numbers}") == six
    assert rows_read("who,t,p,y", *runs("{who},{row}"), f"{label},{numbers}") == six
    assert rows_read("t,p,y,note", *runs("{row},"), f"{numbers},{label}") == six
    assert rows_read("t,p,y", *runs("{row}"), f"{label},{numbers.partition(',')[2]}") == six
    assert rows_read("t,p,y", *runs("{row}"), f",,{numbers.rpartition(',')[2]}") == six
    assert rows_read("t,p,y", *runs("{row}"), ",,", numbers) == six
    assert rows_read("run,t,p,y", f"{label},{numbers}", *runs()) == [*range(3, 9)]


def test_a_block_of_summaries_with_later_rows_under_it(rows_read, cli):
    block = [f"{label},{summary(label)}" for label in STATISTICS]
    assert rows_read("run,t,p,y", *runs(), *block, "7,41,5,83.5") == [*range(2, 8), 20]
    notes = cli("show space.toml r.csv").stderr
    assert "Read 7 results" in notes and "Skipped row 8: it holds the maximum of rows" in notes


def test_summaries_of_each_batch_and_of_each_option(rows_read):
    Path("space.toml").write_text(SPACE.replace("low = 1, high = 9", "choices = ['a', 'b']"))
    first, second = ["20,a,10.52", "30,b,16.54"], ["40,a,30.52", "60,b,20.14"]
    lines = [*first, "25,Schnitt,13.53", *second, "50,Schnitt,25.33", "Ø,a,20.52", "Ø,b,18.34"]
    assert rows_read("t,p,y", *lines) == [2, 3, 5, 6]


def test_a_centre_point_a_replicate_and_a_control_stay(rows_read, cli):
    square = ["1,20,1,52,", "2,90,1,60,", "3,20,9,58,", "4,90,9,66,"]
    for last in ("5,90,9,66,again", "control,20,1,51,", "5,55,5,,centre", "5,55,5,59,centre"):
        assert rows_read("run,t,p,y,note", *square, last) == [2, 3, 4, 5, 6]
    assert "Counted row 6, although it holds the mean" in cli("show space.toml r.csv").stderr


def test_a_row_that_could_be_either_is_asked_about(rows_read):
    with pytest.raises(ValueError, match="row 9: is 'Geomean' a summary"):
        rows_read("run,t,p,y", *runs(), f"Max,{summary('Max')}", "Geomean,49.0,3.5,41.0")
    with pytest.raises(ValueError, match="row 8: is 'Max' a summary"):
        rows_read("run,t,p,y", *runs(), "Max,75,9,78.2")  # as it was before more rows came
    with pytest.raises(ValueError, match="row 8, column 'p': it is empty"):
        rows_read("run,t,p,y", *runs(), "7,41,,81.13")


def test_no_experiment_of_random_designs_is_left_out(rows_read):
    rng = np.random.default_rng(0)
    for _ in range(60):
        lines = [
            f"{i},{rng.choice(['Ann', 'Bo', 'Cy'])},{rng.choice([20, 55, 90])},"
            f"{rng.choice([1, 5, 9])},{rng.normal(60, 8):.0f},{rng.choice(['', '', 'odd', 'foam'])}"
            for i in range(15)
        ]
        assert len(rows_read("run,who,t,p,y,note", *lines)) == 15


def test_formulas_show_a_summary_whatever_its_numbers(read):
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.add_table("A1:D7", {"name": "Runs", "columns": [{"header": h} for h in "tpyz"]})
        for row, values in enumerate(DATA.T, 1):
            sheet.write_row(row, 0, values)
        rows = [
            [("=AVERAGE(A2:A3)", 27.5), ("=B7+1", 4), ("=D8/MAX(D:D)", 70)],  # an experiment
            [("=GEOMEAN(A2:A8)", 45), ("=GEOMEAN(B2:B8)", 3.6), ("=GEOMEAN($C$2:$C$8)", 44)],
            [("=A9*2", 90), ("=B9*2", 7.2), ("=C9*2", 88)],
            [("=50", 50), ("=5", 5), ("=QUARTILE(Runs[y],3)", 74)],
            [("=MODE(A2:A8)", ""), ("=MODE(B2:B8)", ""), ("=MODE(C2:C8)", "")],  # no saved values
        ]
        for row, cells in enumerate(rows, 7):
            for column, (formula, value) in enumerate(cells):
                sheet.write_formula(row, column, formula, None, value)
    assert [experiment.row for experiment in read("r.xlsx").experiments] == [*range(2, 9)]
