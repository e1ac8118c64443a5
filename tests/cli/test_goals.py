"""Several goals: in the TOML file, in a sheet, and in what a program prints."""

import csv
import io
import json
import math
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import thalweg
from thalweg.cli.config import read_config, read_sheet_config
from thalweg.cli.programs.readers import GoalNumbers
from thalweg.cli.programs.scores import Unreadable
from thalweg.cli.sheets.reader import read_sheet

PARAMETERS = """[parameters]
t = { low = 0, high = 10 }
"dry mass" = { levels = [1, 2, 10] }
s = { choices = ["a", "b"] }
"""


def declare(goals, top="", parameters="[parameters]\nt = { low = 0, high = 10 }\n"):
    Path("s.toml").write_text(f"{top}\n{parameters}" + f"[goals]\n{goals}" * bool(goals), "utf-8")
    return Path("s.toml")


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("=2*t^2 − dry mass/4", 17.5),
        ("-t^2 + MAX(t, 5, dry mass) * sqrt(abs(-4))", 1),
        ("exp(ln(t)) + log10(100)", 5),
        ("1 / (t - 3)", math.nan),
        ("(-t)^0.5", math.nan),
        ("t^9^9^9", math.nan),
    ],
)
def test_formulas(formula, value):
    path = declare(f"y = 'max'\nc = {{ goal = 'min', formula = '{formula}' }}", "", PARAMETERS)
    computed = read_config(path, {}).formulas["c"]({"t": 3, "dry mass": 2, "s": "a"})
    assert computed == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("c = 'highest'", "goal 'c': must be \"maximize\""),
        ("c = 'at most 3 g'", "at most 3"),
        ("c = { at_most = 3 }", "it needs goal ="),
        ("c = { goal = '<= 3', weight = 2 }", "takes no weight"),
        ("c = { goal = 'min', wieght = 2 }", "did you mean 'weight'"),
        ("c = { goal = 'min', formula = 't * y' }", "unknown parameter 'y'"),
        ("c = { goal = 'min', formula = 't * s', values.s = { a = 1 } }", "number for 'b' of 's'"),
        ("c = { goal = 'min', formula = 't # + 1' }", "write numbers and parameters"),
        ("c = { goal = 'min', formula = 'log(t)' }", "ln, log10"),
        ("c = { goal = 'min', formula = 't.real' }", "write numbers and parameters"),
        ("""c = { goal = 'min', formula = 'open("f", "w")' }""", "write numbers and parameters"),
        ("t = 'min'", 'formula = "t"'),
        ("seed = 3", "Settings go above [goals]"),
    ],
)
def test_a_wrong_goal_is_explained(cli, goal, message):
    declare(f"y = 'max'\n{goal}", "", PARAMETERS)
    assert message in cli("suggest s.toml", code=2).stderr


def results(text, goals="y = 'max'\nz = { goal = '< 3', error = 'se' }", name="r.csv"):
    if text is not None:
        Path(name).write_text(text)
    sheet = read_sheet(Path(name), read_sheet_config(declare(goals), {}))
    return ["failed" if e.failed else e.result and e.result.value for e in sheet.experiments]


def test_what_the_cells_of_several_goals_mean():
    rows = [
        "1,5%,2,.1",
        "2,6%,,",
        "3,n/a,2,-",
        "4,,,",
        "5,7%,PENDING,",
        "6,failed,2,",
        "7,NaN,NaN,",
    ]
    assert results("\n".join(["t,y,z,se", *rows, "Mean,6,2,"])) == [
        *({"y": y, "z": z} for y, z in [(5, 2), (6, None), (None, 2)]),
        *(None, None, "failed", "failed"),
    ]
    for row, column in [("1,5,n.d.,", "z"), ("1,5,<LOD,", "z"), ("1,n/a,n/a,", "y")]:
        with pytest.raises(ValueError, match=f"row 2, column '{column}'"):
            results(f"t,y,z,se\n{row}")


def test_a_price_that_the_workbook_computes_does_not_end_an_experiment():
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["t", "y", "cost", "mass"])
        for row, t in enumerate([1, 2, 3], 1):
            sheet.write(row, 0, t)
            sheet.write_formula(row, 2, f"=A{row + 1}*$H$1", value=2 * t)
        sheet.write(1, 1, 5)
        sheet.write_formula(2, 1, "=D3/A3", value=7)
    found = results(None, "y = 'max'\ncost = 'min'", "r.xlsx")
    assert found == [{"y": 5, "cost": 2}, {"y": 7, "cost": 4}, None]


def test_new_rows_of_an_excel_table_get_its_price(cli):
    price = "=Runs[[#This Row],[t]]*2"
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet = book.add_worksheet()
        columns = [{"header": "t"}, {"header": "y"}, {"header": "cost", "formula": price}]
        sheet.add_table(0, 0, 1, 2, {"name": "Runs", "columns": columns})
        sheet.write_row(1, 0, [1, 5])
        sheet.write_formula(1, 2, price, value=2)
    declare(goals := "y = 'max'\ncost = 'min'")
    cli("suggest s.toml r.xlsx --append")
    assert openpyxl.load_workbook("r.xlsx").active["C3"].value == price
    assert results(None, goals, "r.xlsx") == [{"y": 5, "cost": 2}, None]


def test_a_workbooks_percentages_are_read_as_they_are_shown():
    with xlsxwriter.Workbook("r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["t", "y", "z", "se"])
        sheet.write_row(1, 0, [1, 70], book.add_format({"num_format": '0"%"'}))
        sheet.write_row(1, 2, [0.035, 0.001], book.add_format({"num_format": "0.0%"}))
    assert results(None, name="r.xlsx") == [{"y": 70, "z": 3.5}]


def test_a_sheet_has_a_front_and_answers_other_questions(cli):
    cost = "t * s + dry mass"
    declare(
        f"y = 'max'\ncost = {{ goal = 'min', formula = '{cost}', values.s = {{ a = 1, b = 3 }} }}",
        "noise = 0",
        PARAMETERS,
    )
    settings = [(t, m, s) for t in (9, 0, 6, 3) for m in (10, 1, 2) for s in "ab"]
    rows = [f"{t},{m},{s},{t + (m > 1)}" for t, m, s in settings]
    Path("r.csv").write_text("\n".join(["t,dry mass,s,y", *rows]))
    shown = cli("show s.toml r.csv")
    assert "Maximising y, minimising cost." in shown.stderr and "\n*  " in shown.stdout
    cli("export s.toml front.xlsx --sheet r.csv --table front")
    header, *front = openpyxl.load_workbook("front.xlsx").active.values
    assert header[:6] == ("row", "t", "dry mass", "s", "y", "cost")
    assert sorted(row[4:6] for row in front) == [(y, y + 1) for y in (0, 1, 3, 4, 6, 7, 9, 10)]
    assert all(settings[row[0] - 2] == row[1:4] for row in front)

    best = json.loads(cli("show s.toml r.csv --json --best y --limit", "cost <= 6.5").stdout)
    assert best["row"] is None and best["x"]["dry mass"] in (1, 2)
    assert best["x"]["t"] + best["x"]["dry mass"] == pytest.approx(best["values"]["cost"])
    assert 6.3 < best["values"]["cost"] <= 6.5 and best["values"]["y"] == pytest.approx(
        5.5, abs=0.3
    )
    tried = cli("show s.toml r.csv --tried --limit", "Cost under 6.5").stdout
    assert f"in row {settings.index((3, 2, 'a')) + 2}" in tried
    assert "the nearest has cost = 1" in cli("show s.toml r.csv --limit cost<0", code=2).stderr
    assert "did you mean 'cost'" in cli("show s.toml r.csv --best cots", code=2).stderr

    for row in table(cli("suggest s.toml r.csv -n 2 --append").stdout):
        price = float(row["t"]) * {"a": 1, "b": 3}[row["s"]] + float(row["dry mass"])
        assert float(row["cost"]) == pytest.approx(price) and row["predicted_y"] and not row["y"]
    assert "24 results, 2 pending" in cli("show s.toml r.csv").stderr


@pytest.mark.parametrize("setting", ["target = 7.4", "goal = 'match 7.4'"])
def test_a_sheet_is_led_to_its_target(cli, setting):
    declare("", f"objective = 'pH'\n{setting}")
    Path("r.csv").write_text("t,pH\n" + "".join(f"{t},{3 + t}\n" for t in (1, 3, 4, 6, 8, 9)))
    result = cli("suggest s.toml r.csv -n 3")
    assert "Bringing pH close to 7.4" in result.stderr
    assert float(table(result.stdout)[0]["t"]) == pytest.approx(4.4, abs=0.1)


def printed(text, goals="loss = 'min'\nrun_time = 'min'", top=""):
    found = GoalNumbers(read_config(declare(goals, top), {})).read(text.splitlines(), "out")
    return [
        each and (each.value if each.err is None else (each.value, each.err))
        for each in found.value.values()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "loss: 0.5\nrun_time: 30\ntook 3 s",
        "val_loss=9 best loss: 7\nRESULT model=a loss=0.5 run_time=3e1",
        "[INFO] epoch 3 - Loss = 5.0D-01, Run time (ms): 30",
        "run time: 30 ms loss: .5",
        '{"epoch":3,"loss":0.5,"run-time":30}',
        '{\n  "loss": 0.5,\n  "runTime": "30"\n}',
        "{'loss': np.float64(0.5), 'run_time': tensor(30., device='cpu')}",
        " loss   0.500000000\n run time ....... 30",
        "step 3 loss 0.5 run_time 30",
        "name,value\nloss,0.5\nrun_time,30",
        "model,run_time,loss\nbig net,30,0.5",
        "computing loss and run_time\nstep 1 of 2\n# loss  run_time\n----\n 0.5 30\nall done",
        "| loss | run time |\n|---|---|\n| 0.5 | 30 |",
    ],
)
def test_named_numbers_as_programs_print_them(text):
    assert printed(text) == [0.5, 30]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("val_loss: 1", "no number named 'loss'"),
        ("initial loss: 1", "line 1 comes nearest, with 'initial loss: 1'"),
        ("found 3 loss 5 gains", "no number named 'loss'"),
        ("3 loss, 5 gains", "no number named 'loss'"),
        ("loss: 1\nloss: 2", "1 in line 1, and 2 in line 2"),
        ("loss: nan", "line 1: 'loss' is nan"),
        *((f"loss: {n}", "more than one") for n in ("1,5", "0:05", "1m30s", "1 min 3 s", "3/4")),
    ],
)
def test_no_named_number_is_guessed(text, message):
    with pytest.raises(Unreadable, match=message):
        printed(f"{text}\nrun_time: 1")


def test_errors_patterns_and_goals_that_are_not_measured():
    assert printed("loss: 2\nloss: 1 ± .1\nrun_time: null", top="take = 'last'") == [(1, 0.1), None]
    goals = """a = { goal = 'min', error = 'a_se' }
        b = { goal = 'max', pattern = 'in (\\S+) s' }
        c = { goal = 'max', optional = true }"""
    assert printed("a=1 a_se=0.5\ndone in 3 s", goals) == [(1, 0.5), 3, None]
    assert printed("7", "a = '= 3'\nb = { goal = 'min', formula = 't' }") == [7]


def test_a_program_with_goals_is_run_resumed_and_exported(cli, script):
    script(
        'awk "BEGIN { print \\"loss:\\", (10 - $1)^2; print \\"time:\\", $1, \\"$(cat unit)\\" }"'
    )
    Path("unit").write_text("ms")
    goals = "loss = 'min'\ntime = 'min'\nprice = {{ goal = 'at most 100', formula = '{} * t' }}"
    declare(goals.format(2), "command = './sim {t}'\nseed = 0")
    assert "Minimising loss, minimising time, keeping" in cli("run s.toml --budget 6").stderr
    declare(goals.format(3), "command = './sim {t}'")
    answer = json.loads(cli("run s.toml --budget 8 --json --goal", "time <= 5").stdout)
    assert answer["goal"] == {"loss": "minimize", "time": "at most 5", "price": "at most 100"}
    assert answer["nfev"] == 8 and answer["values"]["time"] <= 5
    front = json.loads(cli("show s.toml --json").stdout)["front"]
    assert len(front) > 3
    assert all(p["values"]["price"] == pytest.approx(3 * p["x"]["t"]) for p in front)
    cli("export s.toml t.json")
    for trial in json.loads(Path("t.json").read_text()):
        assert trial["values"]["loss"] == pytest.approx((10 - trial["x"]["t"]) ** 2, abs=1e-3)
    assert list(table(cli("export s.db").stdout)[0])[:5] == ["id", "t", "loss", "time", "price"]
    Path("unit").write_text("s")
    cli("run s.toml --budget 9")
    assert "the unit 's', but had 'ms'" in thalweg.load("s.db").history[-1].error
