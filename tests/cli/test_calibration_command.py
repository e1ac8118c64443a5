"""Observations as people save them, outputs as programs write them, and the fit of the two."""

import csv
import datetime
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import thalweg
from thalweg.cli.config import read_config
from thalweg.cli.observations.reader import read_observations
from thalweg.cli.programs.compared_outputs import ComparedOutputs
from thalweg.cli.programs.scores import Unreadable

CLEAN = "time,prey,wolf\n0,30.5,4\n0.3,,6\n2,1270.25,9\n"
FOUND = [((0,), 30.5), ((2,), 1270.25), ((0,), 4), ((0.3,), 6), ((2,), 9)]


def configured(observed, settings="", name="o.csv"):
    if observed is not None:
        Path(name).write_bytes(observed if isinstance(observed, bytes) else observed.encode())
    Path("f.toml").write_text(f"observed = '{name}'\n{settings}\nparameters.x.start = 1", "utf-8")
    return read_config(Path("f.toml"), {})


def observations(*given):
    return read_observations(configured(*given)).ordered


def outputs(text, settings="", observed=CLEAN):
    config = configured(observed, settings)
    reader = ComparedOutputs(read_observations(config), config)
    return reader.read(text.splitlines(), "out.txt").value.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Wolves;;\r\nYear;2024;\r\n\r\ntime;prey;wolf\r\nd;count;count\r\n2;1.270,25;9\r\n"
        "0,3;-;6\r\n0;30,5;4\r\nMean;650;6\r\nChecked on Friday;;",
        "# counted in 2024\n# time (d)  prey  wolf\n0 3.05D+01 4 ! calm\n\n.3 NaN 6\n# 1 2 3\n"
        "2.0  0.127025+004  9\nend of data",
        '"time" "prey" "wolf"\n"1" 0 30.5 4\n"2" 0.3 NA 6\n"3" 2 1270.25 9',
        "time\t\tprey\twolf\n0\t\t30.5\t4\n0.3\t\t?\t6\n2\t1270.25\t9",
        ',wolf,notes,prey,Time\n0,4,"a,\nb",30.5,0\n1,6,,#N/A,0.3\n2,9,,1270.25,2',
    ],
)
def test_observations_as_people_save_them(text):
    assert [each[1:3] for each in observations(text)] == FOUND


def test_observations_in_a_workbook():
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet, day = book.create_sheet("cases"), datetime.datetime(2024, 1, 5)
    for row in [
        ["Cases"],
        [],
        [None, "n", "region", "date"],
        [None, 3, "NA", day],
        [None, 4, "EU", day],
    ]:
        sheet.append(row)
    book.save("o.xlsx")
    config = configured(None, "", "o.xlsx")
    reader = ComparedOutputs(read_observations(config), config)
    lines = ["date region n", "2024-01-05 na 30", "2024-01-05 eu 40", "2024-01-06 eu 50"]
    assert reader.read(lines, "").value.tolist() == [40, 30]
    book.copy_worksheet(sheet)
    book.save("o.xlsx")
    with pytest.raises(ValueError, match="--worksheet"):
        read_observations(config)


@pytest.mark.parametrize(
    ("text", "settings", "sigmas"),
    [
        ("t,a,b,sd(b),a_err (m)\n1,10,20,2,1", "", [1, 2]),
        ("t,a,SD,b,±\n1,10,1,20,2", "", [1, 2]),
        ("t,a,b,u\n1,10,20,2", "sigma = 'u'", [2, 2]),
        ("t,a,b,u\n1,10,20,2", "sigma = { a = '5%', b = 'u' }", [0.5, 2]),
        ("t,a,a error (%)\n1,10,5", "", [0.5]),
        ("t,a,b\n1,10,-999", "sigma = 3\nmissing = -999", [3]),
    ],
)
def test_sigma(text, settings, sigmas):
    assert [each.sigma for each in observations(text, settings)] == sigmas


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,a\n1,2\n2,<0.1", "row 3, column 'a': '<0.1' is not a number"),
        ("t,a,b\n1,2,5 mg\n2,3,6 mg", "row 2, column 'b': '5 mg' is not a number"),
        ("t,a\n1,2\n2,-9999", "row 3, column 'a': -9999 looks like a code"),
        ("t,a\n1,2\n,3", "row 3, column 't': each row needs its labels"),
        ("t,a,sd\n1,2,1\n2,3,", "row 3, column 'sd': each observation needs a sigma"),
        ("t,a,b,sd\n1,2,3,1", "a sigma for 'b', but none for 'a'"),
        ("t,a\n1,2\n2,3,5", "row 3 does not have the 2 cells"),
        ("t,a\n1,2\n2;3", "row 3 does not have the 2 cells"),
        ("t a b\n1 2 3\n2 3\n3 4 5", "line 3 does not have the 3 cells"),
        ("t;a\n1;1.234", "could be 1.234 or 1234"),
        ("1 2\n3 4", "needs a header"),
    ],
)
def test_a_doubtful_observation_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        observations(text)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "2 species\nWolf,fox,Prey (n),time\n5,0,2,2\n3,0,1,0\n9,0,9,1\n4,0,nan,0.30000001\n2 s",
            "",
        ),
        (
            "# time prey wolf\n0 1.0D0 3\nprey low at time 3\n0.3 *** 4\n2 steps left\n2 .20+001 5",
            "",
        ),
        ("   time  prey  wolf\n0   0.0  1  3\n1   0.3  7  4\n2   2.0  2  5", ""),
        ("time prey\n0 1\n2 2\n\ntime;wolf\n0;3\n0,3;4\n2;5,0\n\ntime;fox\n0;8", ""),
        ("t H W\n0 1 3\n0.3 0 4\n2 2 5", "rename = { time = 't', prey = 'H', wolf = 'W' }"),
        (
            "seed 4\n0 3 -1.0-0.5 1\n.3 4 1 1 7\n2 5 1 1 2",
            "output_columns = ['time', 'wolf', 'u', 'v', 'prey']",
        ),
        ("time prey wolf\n0 1 3\n0.2 0 3.5\n0.4 0 4.5\n1 0 4\n3 4 6", "interpolate = 'time'"),
        ("time prey wolf\n0 9 9\n0 1 3\n0.3 0 4\n2 2 5", "take = 'last'"),
    ],
)
def test_outputs_as_programs_write_them(text, settings):
    assert outputs(text, settings) == pytest.approx([1, 2, 3, 4, 5])


def test_several_labels_replicates_and_no_labels():
    by_dose = "dose,t,y\n1,5,0\n1,5,0\n1,9,0\n2,5,0\n2,9,0"
    assert outputs("t dose y\n5 2 3\n5 1 1\n9 1 2\n9 2 4", "", by_dose) == [1, 1, 2, 3, 4]
    assert outputs("a b\n1 3\n2 4\nall done", "labels = []", "a,b\n5,6\n7,") == [1, 2, 3]
    for observed in ("peak,total\n3,4", "what,value,sd\npeak,3,1\ntotal,4,1"):
        assert outputs("Total: 2\npeak = 1", "", observed) == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "in out.txt, there is nothing"),
        ("\n0 1 3", "in out.txt, no header has 'time', 'prey', 'wolf'; line 2 is '0 1 3'"),
        ("\ntime prey\n0 1", "in out.txt, line 2: the header has no 'wolf'"),
        ("time prey wolf\n0 1 3\n0.3 0 4\n2 2", "in out.txt, line 4 has 2 cells, and not 3"),
        ("time prey wolf\n0 1 3\n0.3 0 4\n2 **** 5", r"line 4: 'prey' is '\*+'"),
        ("time prey wolf\n0 1 3\n0.3 0 NaN\n2 2 5", "line 3: 'wolf' is 'NaN'"),
        (
            "time prey wolf\n0 1 3\n0.301 0 4\n2 2 5",
            r"2 to 4: there is no row for time 0.3 \(o.csv, row 3",
        ),
        (
            "time prey wolf\n0 1 3\n0 2 3\n0.3 0 4\n2 2 5",
            "lines 2 and 3 differ in 'prey' for time 0",
        ),
    ],
)
def test_a_malformed_output_names_the_file_and_the_line(text, message):
    with pytest.raises(Unreadable, match=message):
        outputs(text)


def test_nothing_is_extrapolated_and_no_unit_is_mixed_up():
    with pytest.raises(Unreadable, match="it runs from 0 to 1"):
        outputs("time prey wolf\n0 1 3\n1 2 4", "interpolate = 'time'")
    with pytest.raises(Unreadable, match="no header"):
        outputs("t,c (uM)\n1,5000", "", "t,c (mM)\n1,5")


T, Y = np.arange(6.0), np.array([1.1, 2.9, 5.2, 6.8, 9.1, 11.0])
LOOP = r"for (t = 5; t >= 0; t--) printf \"%d %.15g\n\", t, $1 + $2 * t"
LINE = f'echo t y; awk "BEGIN {{ {LOOP} }}"'


def line_fit(command, settings="", b="", y=Y):
    np.savetxt("o.txt", np.column_stack([T, y]), header="t y")
    Path("f.toml").write_text(
        f"command = '{command}'\nobserved = 'o.txt'\nsigma = 0.2\nnoise = 0\nseed = 0\n{settings}\n"
        f"[parameters]\na = {{ low = -5, high = 5 }}\nb = {{ low = -5, high = 5{b} }}"
    )


def test_a_program_is_fitted_with_the_errors_of_linear_least_squares(cli, script):
    script(f"({LINE}) > out.dat")
    line_fit("./sim {a} {b}", "output = 'out.dat'\nworkers = 2\nbudget = 16")
    ran = cli("run f.toml")
    assert "Read 6 observations of 'y'" in ran.stderr and "4 degrees of freedom" in ran.stdout
    design = np.column_stack([T**0, T]) / 0.2

    def check(design, y):
        mean, (chi2,), *_ = np.linalg.lstsq(design, y)
        std = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
        rows = list(csv.DictReader(io.StringIO(cli("export f.toml --table parameters").stdout)))
        for key, expected in [("value", mean), ("std", std), ("high", mean + 1.96 * std)]:
            assert [float(row[key]) for row in rows] == pytest.approx(expected, rel=0.01)
        assert json.loads(cli("show f.db --json").stdout)["fun"] == pytest.approx(chi2, rel=0.01)
        return mean

    a, b = check(design, Y / 0.2)
    cli("export f.toml fit.xlsx --table fit")
    header, *rows = openpyxl.load_workbook("fit.xlsx").active.values
    assert [row[header.index("fitted")] for row in rows] == pytest.approx(a + b * T, abs=0.01)
    assert "where the data come from" in cli("export f.toml o.txt --force", code=2).stderr

    # Corrected data and a prior use the runs that there are.
    line_fit("./sim {a} {b}", "output = 'out.dat'\nbudget = 30", ", prior = '1.9 ± 0.05'", Y + 1)
    cli("run f.toml")
    check(np.vstack([design, [0, 1 / 0.05]]), np.append((Y + 1) / 0.2, 1.9 / 0.05))


def test_an_outlier_and_what_the_data_do_not_determine(cli, script):
    script(LINE.replace("$1 + $2 * t", "1 + ($1 + $2) * t"))
    line_fit("./sim {a} {b}", "loss = 'cauchy'\nbudget = 20", y=1 + 2 * T + 9 * (T == 4))
    shown = " ".join(cli("run f.toml").stdout.split())
    assert "do not determine a change of a, b in the ratio 1 : -1" in shown
    assert "observations lie over 4 σ" in shown and "y 6 " in shown
    assert sum(thalweg.load("f.db").x.values()) == pytest.approx(2, abs=0.02)


def test_a_poor_fit_has_no_errors(cli, script):
    script(LINE)
    line_fit("./sim {a} {b}", "budget = 6", y=T**2)
    shown = cli("run f.toml").stdout.partition("reduced")
    assert "±" not in shown[0] and "too poor" in shown[2]
    assert cli("export f.db --table parameters").stdout.endswith(",,,\n")


def test_a_stale_output_is_never_read(cli, script):
    script("true")
    line_fit("./sim {a} {b}", "output = 'out.dat'\nbudget = 1")
    Path("f.db.trials/0").mkdir(parents=True)
    for stale in ("out.dat", "f.db.trials/0/out.dat"):
        Path(stale).write_text(Path("o.txt").read_text())
    assert "did not write out.dat in its own folder" in cli("run f.toml", code=1).stderr


@pytest.mark.parametrize("form", ["%13.6e", "%.2f"])
def test_the_example_has_the_same_errors_however_few_digits_it_prints(cli, example, form):
    example("calibration")
    Path("drug.awk").write_text(Path("drug.awk").read_text().replace("%13.6e", form))
    answer = json.loads(cli("run fit.toml --budget 30 --seed 0 --json").stdout)
    assert answer["posterior"]["std"] == pytest.approx([0.090, 0.066, 0.87], rel=0.15)
    for name, truth in {"absorption": 1.4, "clearance": 2.8, "volume": 32}.items():
        low, high = answer["posterior"]["intervals"][name]
        assert low < truth < high < 1.5 * low
