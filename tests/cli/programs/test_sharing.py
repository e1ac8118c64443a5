"""A study takes more commands at once, and more parameters later."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import run
from sys import executable

import thalweg


def test_a_second_command_joins_the_first(cli, script):
    script('echo "$2" >> calls; until [ "$(wc -l < calls)" -gt 1 ]; do sleep 0.02; done; echo "$1"')
    line = "run -p x=0:1 --budget 12 --method spsa --timeout 60 --study s.db -- ./sim {x} {trial}"
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run, [executable, "-m", "thalweg.cli", *shlex.split(line)], check=True)
        cli(line)
        other.result()
    assert sorted(map(int, Path("calls").read_text().split())) == list(range(12))
    assert [trial.error for trial in thalweg.load("s.db").history] == [None] * 12


def test_a_study_gains_parameters(cli, script):
    def configure(arguments, *parameters):
        lines = [f'command = "./sim {arguments}"', 'goal = "minimize"', "[parameters]"]
        Path("s.toml").write_text("\n".join([*lines, "x = { low = 0, high = 1 }", *parameters]))

    script('echo "$1"')
    configure("{x} 4 lu")
    cli("run s.toml --budget 2")
    n, solver = "n = { levels = [1, 2, 8]%s }", 'solver = { choices = ["cg", "lu"]%s }'
    configure("{x} {n} {solver}", n % "", solver % "")
    assert "previously = ..." in cli("run s.toml --budget 4", code=3).stderr
    configure("{x} {n} {solver}", n % ', previously = "4"', solver % "")
    assert "without quotes" in cli("run s.toml", code=2).stderr
    configure("{x} {n} {solver}", n % ", previously = 4", solver % ', previously = "lu"')
    cli("run s.toml --budget 4 --same-objective")
    cli("run s.toml --budget 5")
    points = [trial.x for trial in thalweg.load("s.db").history]
    assert [(x["n"], x["solver"]) for x in points[:2]] == [(4, "lu")] * 2
    assert len(points) == 5 and all(x["n"] in (1, 2, 8) for x in points[2:])
    cli("show s.toml")
    Path("results.csv").write_text("x,n,solver,objective\n")
    assert "write 4 under 'n'" in cli("suggest s.toml results.csv", code=2).stderr
