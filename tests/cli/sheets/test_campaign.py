"""A laboratory's campaign from a TOML file: other tables, limits, and what is possible today."""

import csv
import io
import json
import re
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import pytest
import xlsxwriter

import thalweg
from thalweg import Above, Below
from thalweg.cli.config import read_sheet_config

TOP = 'objective = "y"\ngoal = "maximize"\n'
PARAMETERS = '[parameters]\ns = { choices = ["a", "b", "c"] }\nt = { levels = [20, 40, 60, 90] }\n'
GRID = list(product("abc", (20, 40, 60, 90)))


def truth(s, t):
    return {"a": 10, "b": 40, "c": 20}[s] + float(t) / 2


def declare(settings="", parameters=PARAMETERS):
    Path("space.toml").write_text(f"{TOP}{settings}\n{parameters}", "utf-8")


def save(name, **sheets):
    if name.endswith(".csv"):
        with open(name, "w", newline="", encoding="utf-8") as file:
            return csv.writer(file).writerows(*sheets.values())
    with xlsxwriter.Workbook(name) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)


def results(points=GRID[::2]):
    return [["s", "t", "y"], *([*x, truth(*x)] for x in points)]


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_results_as_people_write_them(cli, read):
    cells = ["<1", "> 99", "≤0,5 %", "<LOD", "ND", "Trace", "tar", "tbd", "7,5"]
    words = '[words]\nLOD = 0.2\n"n.d." = "<0.3"\ntar = "failed"\ntbd = "pending"\ny.trace = 0.1'
    declare("", f"{PARAMETERS}{words}")
    save("r.csv", rows=[["s", "t", "y"], *([*x, c] for x, c in zip(GRID, cells, strict=False))])
    values = [e.result and e.result.value for e in read("r.csv").experiments]
    expected = [Below(1), Above(99), Below(0.5), Below(0.2), Below(0.3), 0.1, float("nan"), None]
    assert repr(values) == repr([*expected, 7.5])
    shown = cli("show space.toml r.csv")
    assert "only a limit in rows 2 to 6" in shown.stderr and re.search(r"\n3 +>99", shown.stdout)


@pytest.mark.parametrize("cell", ["n.d.", "< LOQ", 'say "no"'])
def test_an_unexplained_word_shows_the_line_that_explains_it(cli, cell):
    declare()
    save("r.csv", rows=[*results(), ["a", 40, cell]])
    place, lines = cli("suggest space.toml r.csv", code=2).stderr.split("\n\n")
    assert "row 8, column 'y'" in place
    declare("", PARAMETERS + lines)
    assert "only a limit in row 8" in cli("suggest space.toml r.csv").stderr


def test_percentages_in_a_workbook_mean_what_they_show(cli, read):
    def workbook(*more):
        with xlsxwriter.Workbook("r.xlsx") as book:
            sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
            for i, row in enumerate([["s", "t", "y"], ["a", 20, 0.45], ["b", 20, "<1%"], *more]):
                sheet.write_row(i, 0, row[:2])
                sheet.write(i, 2, row[2], percent if i < 4 else None)

    declare()
    workbook(["c", 20, 0.9])
    assert [e.result.value for e in read("r.xlsx").experiments] == [45, Below(1), 90]
    declare("noise = 0.02")
    assert 'noise = "2%"' in cli("show space.toml r.xlsx", code=2).stderr
    declare('noise = "2%"')
    assert json.loads(cli("show space.toml r.xlsx --json").stdout)["noise"] == pytest.approx(2)
    workbook(["c", 20, 0.9], ["c", 40, 0.8])
    assert "only some results are in %" in cli("show space.toml r.xlsx", code=2).stderr


@pytest.mark.parametrize("place", ['"library.csv"', '{ worksheet = "library" }'])
def test_only_candidates_are_suggested_and_none_twice(cli, place):
    rows = [[f"V{i}", s, t + 0.123456] for i, (s, t) in enumerate(GRID)]
    save("library.csv", rows=(library := [["vial", "s", "t"], *rows]))
    done = [["s", "t", "y", "vial"], *([s, t, truth(s, t), v] for v, s, t in rows[::3])]
    save("r.xlsx", Library=library, Results=done)
    declare(f"candidates = {place}", "")
    batches = [table(cli("suggest space.toml r.xlsx -n 4 --append")) for _ in range(2)]
    chosen = [[row["vial"], row["s"], float(row["t"])] for batch in batches for row in batch]
    assert sorted(chosen) == sorted(row for row in rows if row not in rows[::3])
    assert all(row["why"] for row in batches[0])


def test_parameters_narrow_the_candidates_and_a_forgotten_one_is_an_error(cli):
    save("library.csv", rows=[["s", "t"], *GRID])
    declare('candidates = "library.csv"', "[parameters]\ns = {}\nt = { low = 30, high = 70 }")
    result = cli("suggest space.toml -n 9")
    assert len(table(result)) == 6 and {row["t"] for row in table(result)} == {"40", "60"}
    assert "does not allow '20', '90' for 't'" in result.stderr
    declare('candidates = "library.csv"', "[parameters]\ns = {}")
    assert '"t" = {}' in cli("suggest space.toml", code=2).stderr


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx"])
def test_a_sheet_that_lists_every_candidate(cli, read, name):
    grid = list(product("abc", range(20, 100, 10)))
    rows = [[s, t, truth(s, t) if i % 3 == 0 else "PENDING", 0] for i, (s, t) in enumerate(grid)]
    save(name, Scope=[["s", "t", "y", "priority", "why"], *rows])
    declare("", PARAMETERS.replace("levels = [20, 40, 60, 90]", "low = 0, high = 100"))
    before = Path(name).read_bytes()
    first, second = (table(cli(f"suggest space.toml {name} -n 3 --append")) for _ in range(2))
    assert max(truth(row["s"], row["t"]) for row in first) >= 80
    marked = {int(row["row"]): (row["s"], int(row["t"])) for row in first + second}
    assert len(marked) == 6 and all(grid[row - 2] == x for row, x in marked.items())
    sheet = read(name)
    assert {e.row for e in sheet.experiments if e.result is None and e.reason} == set(marked)
    assert len(sheet.candidates) == 10
    assert "8 with a result, 6 under way" in cli(f"show space.toml {name}").stdout
    if name == "r.csv":
        lines = zip(before.splitlines(True), Path(name).read_bytes().splitlines(True), strict=True)
        assert {i for i, (old, new) in enumerate(lines, 1) if old != new} == set(marked)


def test_rows_without_a_result_are_candidates_only_where_that_is_clear(cli, read):
    declare()
    save("r.csv", rows=[["s", "t", "y"], *([*x, "PENDING"] for x in GRID)])
    assert len(read("r.csv").candidates) == 12
    save("r.csv", rows=[["s", "t", "y"], *([*x, "PENDING"] for x in GRID[1:])])
    assert len(read("r.csv").experiments) == 11
    save("r.csv", rows=[["s", "t", "y"], *(["a", t, "PENDING"] for t in range(100))])
    assert 'candidates = "pending"' in cli("suggest space.toml r.csv", code=2).stderr
    declare("candidates = false")
    assert len(read("r.csv").experiments) == 100


def test_descriptors_are_found_by_their_options(cli):
    text = "From DFT\nSMILES;name;cone;pKa;unused\nCC;B ;1,5;n/a;\nCO;a;2;7;\nCN;c;4;8;\nN;d;9;1;\n"
    Path("d.csv").write_text(text)
    declare("", PARAMETERS.replace('"c"]', '"c"], features = "d.csv"'))
    features = read_sheet_config(Path("space.toml"), {}).parameters["s"].kind.features
    assert features["cone"].to_dict() == {"b": 1.5, "a": 2, "c": 4, "d": 9}
    assert list(features) == ["cone", "pKa"] and len(table(cli("suggest space.toml -n 2"))) == 2
    for old, new, message in [
        (";a;", ";e;", "no row for 'a'"),
        (";d;", ";c;", "'c' twice, in rows 5, 6"),
        (";4;", ";4 deg;", "row 5, column 'cone'"),
        (";\n", ";(3)\n", "row 3, column 'unused'"),
    ]:
        Path("d.csv").write_text(text.replace(old, new))
        assert message in cli("suggest space.toml", code=2).stderr


def test_earlier_campaigns_in_sheets_and_studies(cli):
    space = {"s": thalweg.Choice(list("abc")), "t": thalweg.Real(0, 100)}
    earlier = thalweg.Optimizer(space=space, maximize=True, study="old.db")
    for s, t in GRID:
        earlier.add({"s": s, "t": t}, -truth(s, t))
    alike = [["S", "T (°C)", "conv"], *([*x, 0.5 * truth(*x)] for x in GRID), ["d", 9, "<1"]]
    save("r.xlsx", Today=results(), Alike=alike, Partial=[row[1:] for row in results()])
    sheets = '{ worksheet = "Alike", objective = "conv" }, { worksheet = "Partial" }'
    declare(f'related = ["old.db", {sheets}]')
    notes = cli("suggest space.toml r.xlsx").stderr
    assert "13 earlier results" in notes and "which has no column for 's'" in notes
    related = json.loads(cli("show space.toml r.xlsx --json").stdout)["related"]
    assert related["Alike"] > 0.5 > related["old.db"]
    assert re.search(r"\nAlike .* alike", cli("show space.toml r.xlsx").stdout)


def test_what_is_possible_today(cli):
    amounts = "".join(
        f"{name} = {{ low = 0, high = 9 }}\n" for name in ("u", "v", '"w, dry"', "rh")
    )
    settings = """fixed = ["rh"]
        constraints = ["at most 1 of u, w, dry and v"]
        forbidden = [{ s = "b", u = "> 3" }]"""
    declare(settings, PARAMETERS + amounts)
    assert "--fixed 'rh=" in cli("suggest space.toml", code=2).stderr
    batch = table(cli("suggest space.toml -n 12 --fixed RH=4.56789 --shared t --exclude s=a"))
    assert len({(row["rh"], row["t"]) for row in batch}) == 1 and batch[0]["rh"] == "4.56789"
    assert {row["s"] for row in batch} == {"b", "c"}
    for row in batch:
        assert sum(float(row[name]) > 0 for name in ("u", "v", "w, dry")) <= 1
        assert row["s"] != "b" or float(row["u"]) <= 3
    assert "unknown s 'z'" in cli("suggest space.toml --exclude s=a,z", code=2).stderr


def test_plates_are_numbered_on_and_their_shifts_are_shown(cli):
    declare('plate = "plate"')
    rows = [[f"P0{k}", *x, truth(*x) + 8 * k] for k in (1, 2) for x in GRID[: 12 - 3 * k]]
    save("r.csv", rows=[["plate", "s", "t", "y"], *rows])
    assert table(cli("suggest space.toml r.csv --append"))[0]["plate"] == "P03"
    assert table(cli("suggest space.toml r.csv --plate Friday"))[0]["plate"] == "Friday"
    shifts = json.loads(cli("show space.toml r.csv --json").stdout)["plates"]
    assert shifts["P02"] - shifts["P01"] == pytest.approx(8, abs=2)


def test_show_speaks_of_rows_and_columns(cli):
    declare("fixed = { t = 60 }")
    rows = [[*x, truth(*x), f"lot {i}", "to learn more"] for i, x in enumerate(GRID)]
    save("r.csv", rows=[["s", "t", "y", "Reagent", "why"], *rows, ["a", 60, "", "", "it may win"]])
    shown = cli("show space.toml r.csv").stdout
    assert "the settings of row 8" in shown and "lot 6" in shown and "it may win" in shown
    assert "Effect on y" in shown and not re.search(r"\b(fun|nfev|x_err|bo|trials?)\b", shown)
    assert "the settings of row 9" in cli("show space.toml r.csv --fixed t=90").stdout


def test_the_example_runs_from_its_sheet_alone(cli, example):
    example("spreadsheet")
    batch = table(cli("suggest coupling.csv -n 6 --exclude ligand=L3 --append"))
    assert len({row["temperature"] for row in batch}) == 1 and batch[0]["plate"] == "P3"
    assert re.search(r"Under way:\n.*why\n14 ", cli("show coupling.csv").stdout)
    assert "thalweg init last_year.csv" in cli("suggest last_year.csv", code=2).stderr


def test_a_program_takes_candidates_and_refuses_what_is_for_plates(cli):
    save("library.csv", rows=[["s", "t"], *GRID[::2]])
    settings = "command = \"sh -c 'echo {t}' {s}\"\ncandidates = 'library.csv'"
    declare(settings, "")
    history = json.loads(cli("run space.toml --budget 4 --seed 0 --json").stdout)["history"]
    assert len(history) == 4 and all(tuple(t["x"].values()) in GRID[::2] for t in history)
    declare(f"{settings}\nshared = ['t']", "")
    assert "shared is for thalweg suggest" in cli("run space.toml", code=2).stderr


def formatted(header, rows, percent):
    """A workbook in which these columns show percentages."""
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": "0%"})
        sheet.write_row(0, 0, header)
        for i, row in enumerate(rows, 1):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell, style if header[j] in percent else None)


@pytest.mark.parametrize(
    ("settings", "percent", "complaint"),
    [
        (f"{TOP}noise = 0.05", "y", 'noise = "5%"'),  # more than the results differ by
        (f'{TOP}error = "e"', "y", "the same format"),
        (f'{TOP}error = "e"', "e", "the same format"),
        ('objective = "y"\ntarget = 0.5', "y", "target 0.5% or 50%"),
        ('[goals]\ny = "at least 0.4"\ne = "min"', "y", "limit 0.4% or 40%"),
        ('[goals]\ny = { goal = "max", noise = 0.02 }\ne = "min"', "y", "noise 0.02% or 2%"),
        ('[goals]\ny = "at least 0.8"\ne = "min"', "y", "limit 0.8% or 80%"),  # one yield is 2%
        ('[goals]\ny = { goal = "max", reference = 0.3 }\ne = "min"', "y", "reference 0.3% or"),
        ('[goals]\ny = "at least 0.4"\ne = "at most 0.4%"', "ye", "'y' in %.*limit 0.4% or"),
        (f'{TOP}noise = "2%"', "", "'y' without %, up to 0.46, but its noise is 2%"),
        ('[goals]\ny = "at least 40%"\ne = "min"', "e", "'y' without %"),
        (f'{TOP}error = "e"\nnoise = "0.5%"', "ye", None),
        ('[goals]\ny = "at least 0.4%"\ne = "min"', "y", None),
    ],
)
def test_what_may_be_a_fraction_is_not_set_against_percentages(read, settings, percent, complaint):
    Path("space.toml").write_text(f"{settings}\n{PARAMETERS}")
    formatted("stye", [["a", 20, 0.45, 0.02], ["b", 20, 0.46, 0.02], ["c", 20, 0.02, 0]], percent)
    with pytest.raises(ValueError, match=complaint) if complaint else nullcontext():
        assert read("r.xlsx").experiments[0].values("y")["y"] == 45


def test_a_setting_in_percent_is_the_fraction_that_its_range_must_be_in(read):
    formatted("wy", [[0.005, 1], [0.4, 2]], "w")
    declare("", "[parameters]\nw = { low = 0, high = 1 }")
    assert [e.x["w"] for e in read("r.xlsx").experiments] == [0.005, 0.4]
    declare("", '[parameters]\nw = { choices = ["0.5%", "40%"] }')
    assert [e.x["w"] for e in read("r.xlsx").experiments] == ["0.5%", "40%"]
    for own in ("low = 0, high = 100", "low = 0, high = 30", "choices = [0.5, 40, 'none']"):
        declare("", f"[parameters]\nw = {{ {own} }}")
        with pytest.raises(ValueError, match=r"shows (40|0.5)% and holds 0\."):
            read("r.xlsx")


def test_a_percent_sign_is_no_relative_noise(cli, read):
    declare('noise = "2%"')
    save("r.csv", rows=[["s", "t", "y"], ["a", 20, 45]])
    assert read("r.csv").experiments[0].result.value == 45
    save("r.csv", rows=[["s", "t", "y"], ["a", 20, 1500]])
    assert "in the units of the cells" in cli("show space.toml r.csv", code=2).stderr
    assert "write it without %" in cli("run space.toml -- echo 1", code=2).stderr


def test_show_gives_other_columns_as_the_workbook_shows_them(cli):
    declare()
    formatted(
        ["s", "t", "y", "conversion"], [["a", 20, 5, 0.3], ["b", 40, 9, 0.91]], ["conversion"]
    )
    assert "conversion: 91%" in cli("show space.toml r.xlsx").stdout


def test_a_workbook_gains_a_column_for_the_reasons_where_it_has_room(cli, read):
    declare()
    rows = [[s, t, truth(s, t) / 100, 0.5] for s, t in GRID[::2]]
    formatted(["s", "t", "y", "predicted"], rows, ["y", "predicted"])
    batches = [cli("suggest space.toml r.xlsx -n 2 --append") for _ in range(2)]
    new, printed = read("r.xlsx"), [row for batch in batches for row in table(batch)]
    assert [e.reason for e in new.experiments[6:]] == [row["why"] for row in printed]
    assert new.layout.header.cells == ["s", "t", "y", "predicted", "why"]
    assert new.layout.table.cell(8, 4) == pytest.approx(float(printed[0]["predicted"]) / 100)
    assert "column headed" not in batches[0].stderr
    save("r.xlsx", rows=[*results(), [], ["", "", "", "a remark at the side"]])
    assert "column headed 'why'" in cli("suggest space.toml r.xlsx --append").stderr
    save("r.xlsx", rows=results(), totals=[["=COUNTA(rows!D:D)"]])
    assert "column headed 'why'" in cli("suggest space.toml r.xlsx --append").stderr


@pytest.mark.parametrize("count", [1, 6])
def test_a_reason_agrees_with_the_prediction_beside_it(cli, count):
    declare()
    for points in (GRID[::2], [x for x in GRID if x[1] < 60]):
        save("r.csv", rows=results(points))
        best = max(truth(*x) for x in points)
        for row in table(cli(f"suggest space.toml r.csv -n {count}")):
            if not row["why"].startswith(("a repeat", "spreads", "first try")):
                assert row["why"].startswith("expected to beat") == (float(row["predicted"]) > best)


def test_nothing_is_traded_for_less_than_can_be_detected(cli):
    goals = '[goals]\ny = "max"\nimpurity = "min"\n[parameters]\nt = { low = 0, high = 100 }'
    Path("space.toml").write_text(goals)
    rows = [[t, t, "<0.1" if t < 50 else (t - 45) / 10] for t in range(0, 101, 10)]
    save("r.csv", rows=[["t", "y", "impurity"], *rows])
    front = json.loads(cli("show space.toml r.csv --json").stdout)["front"]
    assert sorted(point["x"]["t"] for point in front) == list(range(40, 101, 10))
    for row in table(cli("suggest space.toml r.csv -n 3")):
        assert float(row["t"]) >= 40 and float(row["predicted_impurity"]) >= 0.1
