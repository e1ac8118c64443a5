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
        ("target = 7.4", "distance from that"),
        ("goal = 'minimize'\ntarget = 7.4", "distance from that"),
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
