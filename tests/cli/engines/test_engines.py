"""Engine tuning from fishtest and OpenBench lines."""

from pathlib import Path

import pytest

import thalweg
from thalweg import Integer, Real
from thalweg.cli.engines.spsa_input import read_engine

MATCH = "./match.sh {seed} -engine option.{plus} -engine option.{minus}"


def test_a_toy_engine_is_tuned_from_an_openbench_file(cli, example):
    example("engine")
    printed = cli(f"run --engine spsa.txt --budget 150 --seed 0 --study e.db -- {MATCH}").stdout
    tuned = dict(line.split(", ") for line in printed.splitlines())
    assert list(tuned) == ["FutilityMargin", "AspirationWindow", "LmrDivisor"]
    assert abs(int(tuned["FutilityMargin"]) - 120) < 30
    assert abs(int(tuned["AspirationWindow"]) - 20) < 10
    assert abs(float(tuned["LmrDivisor"]) - 2.2) < 0.4
    assert cli("show e.db").stdout == printed
    cli(f"run --engine spsa.txt --budget 160 -j 2 --study e.db -- {MATCH}")
    assert thalweg.load("e.db").nfev == 160


def test_one_match_moves_a_parameter_by_r_times_c_times_the_score(cli, script):
    Path("p.txt").write_text("Fixed, int, 3, 3, 3, 0, 0\nA, float, 10, 0, 100, 2, 0.125")
    Path("options").write_text("uci\nsetoption name {name} value {plus}")
    script('case $1 in 12*) echo 3;; *) echo -3;; esac; echo "$ALL" > all')
    line = "--template o=options --env ALL={minus} -- ./sim {plus.A}"
    printed = cli(f"run --engine p.txt --budget 1 --study e.db {line}").stdout
    assert printed == "Fixed, 3\nA, 10.75\n"
    plus, minus = (trial.x["A"] for trial in thalweg.load("e.db").history)
    options = f"uci\nsetoption name Fixed value 3\nsetoption name A value {plus}"
    assert Path("e.db.trials/0/o").read_text() == options
    assert Path("e.db.trials/0/all").read_text() == f"Fixed=3 A={minus}\n"


@pytest.mark.parametrize(
    "data",
    [
        b"Razor[0],50,0,100,5,0.0020\nKing Safety,float,0.5,0,1,0.05,0.002",
        b"Engine 17 by its team\nRazor[0],49.7,0,100,5,2e-3\nKing Safety,float,.5,0,1,.05,.002\n",
        b"# a, 1, 2, 3\r\n\r\nRazor[0], int, 50.0, 0.0, 100.0, 5, 0.002, // why, oh why\r\n"
        b" King Safety , Float, 0.5, 0, 1, 0.05, 0.002 # new\r\n",
        b'# "quoted, and never closed\nRazor[0],50,0,100,5,0.002 // "a" b, "c\n'
        b'"King Safety",float,0.5,0,1,0.05,0.002,# "why" not',
        b"name,start,min,max,c_end,r_end,elo\nRazor[0],50,0,100,5,0.002,3\n"
        b"King Safety,float,0.5,0,1,0.05,0.002,from the last tune",
        b"Razor[0],int,50,-0.5,100.75,5,0.002\nKing Safety,float,0.5,0,1,0.05,0.002",
        b"```\nRazor[0],50,0,100,5,0.002\nKing Safety,float,0.5,0,1,0.05,0.002\n```",
        b"Razor[0],50,-0.5,100.75,5,0.002\nKing Safety,float,0.5,0,1,0.05,0.002",
        b"Razor[0],int,50,0,100,5,0.002\nKing Safety,float,0.5,0,1,0.05,0.002\n"
        b"Total,,50.5,0,101,5.05,0.004",
        b"Razor[0],50,0,100,5,0.002\nKing Safety,float,0.5,0,1,0.05,0.002\n"
        b"Summe,50.5,0,101,5.05,0.004",
        "Razor[0];50;0;100;5;0,002\nKing Safety;float;0,5;0;1;0,05;0,002".encode("utf-16"),
    ],
)
def test_lines_as_they_are(data):
    Path("p.txt").write_bytes(data)
    parameters, method, _ = read_engine(Path("p.txt"), None)
    assert {name: (p.kind, p.start) for name, p in parameters.items()} == {
        "Razor[0]": (Integer(0, 100), 50),
        "King Safety": (Real(0, 1), 0.5),
    }
    assert (method.c_end, method.r_end) == ((5, 0.05), (0.002, 0.002))


@pytest.mark.parametrize(
    ("lines", "command", "message"),
    [
        ("A,5,0,9,1", "{plus} {minus}", "line 1, 'A': a line is"),
        ("A 5 0 9 1 0.1\nB,5,0,9,1,0.1", "{plus} {minus}", "line 1"),
        ("A,5,0,9,1,0.1\nA,5,0,9,1,0.1", "{plus} {minus}", "line 2, 'A': it is given twice"),
        ("A,5\nB,5,0,9,1,0.1", "{plus} {minus}", "line 1, 'A': a line is"),
        ("A, int\nB,5,0,9,1,0.1", "{plus} {minus}", "line 1, 'A': a line is"),
        ("A=5 0 9\nB,5,0,9,1,0.1", "{plus} {minus}", "line 1"),
        ("A;5;0;9;1;0.1\nB,5,0,9,1,0.1\nC,5,0,9,1,0.1", "{plus} {minus}", "line 1"),
        ("A,5,0,9,1,0,002", "{plus} {minus}", "is a comma inside one"),
        ("A,5,0,9,1,5,0.002", "{plus} {minus}", "is a comma inside one"),
        ("name,start,min,max,r_end,c_end\nA,5,0,9,0.1,1", "{plus} {minus}", "in this order"),
        ("A,5,0,9,0,0.1", "{plus} {minus}", "c_end > 0"),
        ("A,int,0.5,0.2,0.8,1,0.1", "{plus} {minus}", "no integer lies"),
        ("A,15,0,9,1,0.1", "{plus} {minus}", "min <= start <= max"),
        ("A,0.5,0,1,0.05,0.1", "{plus} {minus}", "write float"),
        ("A,5,0,9,1,0.1", "{plus}", "never gets 'minus.A'"),
        ("A,5,0,9,1,0.1", "{minus} {plus}", "{plus} before {minus}"),
    ],
)
def test_mistakes(cli, lines, command, message):
    Path("p.txt").write_text(lines)
    assert message in cli(f"run --engine p.txt -- echo {command}", code=2).stderr


def test_no_learning_rate_fixes_a_parameter_and_alike_lines_are_no_total():
    Path("p.txt").write_text("A,5,0,9,1,0\nB,5,0,9,1,0.002\nC,10,0,18,2,0.002")
    parameters, method, notes = read_engine(Path("p.txt"), None)
    assert [p.kind for p in parameters.values()] == [Integer(5, 5), Integer(0, 9), Integer(0, 18)]
    assert (method.c_end, notes) == ((1, 2), [])


def test_skipped_lines_are_named(cli):
    Path("p.txt").write_text("Engine 17 by its team\nA,5,0,9,1,.1\nB,5,0,9,1,.1\nAll,10,0,18,2,.2")
    run = cli("run --engine p.txt --budget 1 -q --env P={plus} --env M={minus} -- echo 1")
    assert "Skipped line 1, 'Engine 17" in run.stderr and "Skipped line 4, 'All'" in run.stderr
    assert "do not yet show that the answer is better" in run.stderr
    assert "towards the winner" in run.stderr and "All" not in run.stdout
