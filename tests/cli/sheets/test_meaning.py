"""Rows that lie outside today's space, and settings that could be misunderstood."""

import csv
import io
import json
from pathlib import Path

import pytest

GOAL = 'objective = "y"\ngoal = "maximize"\n'


def files(settings, rows):
    Path("space.toml").write_text(settings)
    Path("r.csv").write_text(rows)


def answer(cli):
    return json.loads(cli("show space.toml r.csv --json").stdout)


def suggestions(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize("command", ["suggest", "show", "report"])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "does not say whether a high or a low 'y' is good"),
        ("goal = 'minimize'\ntarget = 7.4", "both a goal and a target"),
    ],
)
def test_a_direction_in_doubt_is_an_error(cli, command, settings, message):
    files(f'objective = "y"\n{settings}\n[parameters]\nt = {{ low = 0, high = 9 }}', "t,y\n1,5\n")
    result = cli(f"{command} space.toml r.csv", code=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(("goal", "said"), [("maximize", "Maximising"), ("minimize", "Minimising")])
def test_every_output_says_which_way(cli, goal, said):
    files(
        f'objective = "y"\ngoal = "{goal}"\n[parameters]\nt = {{ low = 0, high = 9 }}', "t,y\n1,5"
    )
    assert f"{said} y." in cli("suggest space.toml r.csv").stderr
    assert f"{goal} y" in cli("show space.toml r.csv").stdout
    assert answer(cli)["goal"] == goal


def test_the_rows_of_a_removed_option_stay_data(cli):
    rows = "".join(
        f"{t},{solvent},{80 + bonus - (t - 60) ** 2 / 40}\n"
        for solvent, bonus, ts in (("Methanol", 9, range(20, 95, 10)), ("ethanol", 0, (20, 90)))
        for t in ts
    )
    space = '[parameters]\nt = { low = 20, high = 90 }\ns = { choices = ["ethanol", "water"] }'
    files(GOAL + space, f"t,s,y\n{rows}55,methanol ,88.4\n")
    result = cli("suggest space.toml r.csv -n 4")
    assert "did you mean" not in result.stderr and "Read 11 results" in result.stderr
    assert "'s' is 'Methanol' in rows 2 to 9, 12" in result.stderr
    assert {row["s"] for row in suggestions(result)} <= {"ethanol", "water"}
    assert any(abs(float(row["t"]) - 60) < 10 for row in suggestions(result))
    assert answer(cli)["x"]["s"] in ("ethanol", "water")


@pytest.mark.parametrize(
    ("pinned", "allowed"),
    [
        ("{ low = 20, high = 20 }", [20]),
        ("{ levels = [20] }", [20]),
        ("{ choices = [20] }", [20]),
        ("{ levels = [20, 110] }", [20, 110]),
        ("{ levels = [10, 20, 25] }", [10, 20, 25]),
        ("{ levels = [10, 20, 110] }", [10, 20, 110]),
    ],
)
def test_the_answer_keeps_to_what_is_allowed_today(cli, pinned, allowed):
    def truth(x, t):
        return 92 - 40 * (x - 0.3) ** 2 - (t - 80) ** 2 / 49

    rows = "".join(f"{x / 4},{t},{truth(x / 4, t):.2f}\n" for x in range(5) for t in (20, 50, 80))
    files(f"{GOAL}[parameters]\nx = {{ low = 0, high = 1 }}\nt = {pinned}", f"x,t,y\n{rows}")
    best = answer(cli)
    assert best["x"]["t"] in allowed
    assert best["fun"] == pytest.approx(truth(**best["x"]), abs=3 + 3 * (best["fun_err"] or 0))
    for row in suggestions(cli("suggest space.toml r.csv -n 2")):
        expected = truth(float(row["x"]), t := float(row["t"]))
        assert t in allowed
        assert abs(float(row["predicted"]) - expected) < 3 + 3 * float(row["predicted_std"])


@pytest.mark.parametrize(
    ("total", "third", "step"),
    [
        (100, "33.3", ""),
        (100, "33", ""),
        (1, "0.33", ""),
        (100, "33.3", ", step = 0.1"),
        (100, "33.33", ", step = 1"),
    ],
)
def test_a_mixture_rounded_as_it_was_weighed_can_be_the_answer(cli, total, third, step):
    space = "".join(f"{name} = {{ low = 0, high = {total}{step} }}\n" for name in "abc")
    shares = [
        (2, 0, 0, 20),
        (0, 2, 0, 31),
        (0, 0, 2, 12),
        (1, 1, 0, 55),
        (1, 0, 1, 47),
        (1, 1, 1, 99),
    ]
    rows = "".join(
        f"{a * total / 2},{b * total / 2},{c * total / 2},{y}\n" for a, b, c, y in shares
    )
    rows += f"{third},{third},{third},90\n{third},{third},{third},88\n"
    files(f'{GOAL}constraints = ["a + b + c = {total}"]\n[parameters]\n{space}', f"a,b,c,y\n{rows}")
    result = cli("show space.toml r.csv --json")
    x = list(json.loads(result.stdout)["x"].values())
    assert x == pytest.approx([total / 3] * 3, rel=0.03)
    assert "does not hold in row 7," in result.stderr
