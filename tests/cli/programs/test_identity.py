"""An edited command does not take over the results of the old one."""

import json
from pathlib import Path

import pytest

import thalweg

RUN = "run -p x=0:1 --study s.db"
FIRST = "--env A=1 --template in=in.tmpl -- ./sim {x} 2"


@pytest.fixture(autouse=True)
def files(scratch, script):
    script("echo $1")
    script("echo $1", "moved")
    Path("in.tmpl").write_text("mesh 16\n")
    Path("finer.tmpl").write_text("mesh 32\n")
    Path("copy.tmpl").write_bytes(b"mesh 16\r\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{x} 2", "{x} 3"),
        ("A=1", "A=2"),
        ("in.tmpl", "finer.tmpl"),
        ("--env", "--pattern (.+) --env"),
    ],
)
def test_an_edit_is_refused(cli, old, new):
    assert "Minimising objective" in cli(f"{RUN} --budget 1 {FIRST}").stderr
    result = cli(f"{RUN} --budget 2 {FIRST.replace(old, new)}", code=3)
    assert "then: A=1 ./sim '{x}' 2" in result.stderr and "--same-objective" in result.stderr
    assert not result.stdout and thalweg.load("s.db").nfev == 1


def test_what_does_not_change_the_measurement_resumes(cli):
    cli(f"{RUN} --budget 1 {FIRST}")
    cli(f"{RUN} --budget 2 -j 2 --timeout 9 {FIRST.replace('in.tmpl', 'copy.tmpl')}")
    moved = FIRST.replace("./sim", "./moved")
    cli(f"{RUN} --budget 3 --same-objective {moved}")
    cli(f"{RUN} --budget 4 {moved}")
    assert thalweg.load("s.db").nfev == 4


def test_a_command_that_never_worked_can_be_mended(cli):
    cli(f"{RUN} --budget 11 -- false {{x}}", code=1)
    cli(f"{RUN} --budget 11 -- ./sim {{x}}")
    assert thalweg.load("s.db").history[10].state == "complete"


def test_a_command_that_still_runs_keeps_its_study(cli):
    def other_command(x):
        cli(f"{RUN} --budget 2 -- ./sim {{x}}", code=3)
        return 1.0

    thalweg.minimize(other_command, space={"x": (0, 1)}, budget=1, study="s.db", identity="first")
    assert thalweg.Optimizer(study="s.db").identity == "first"
    assert thalweg.load("s.db").fun == 1


def test_show_gives_no_answer_that_the_edited_file_rules_out(cli):
    settings = 'command = "./sim {x}"\nbudget = 3\n[parameters]\nx = { low = %d, high = 9 }'
    Path("t.toml").write_text(settings % 0)
    cli("run t.toml")
    Path("t.toml").write_text(settings % 8)
    assert "no longer allows" in cli("show t.toml", code=2).stderr
    cli("export t.toml")
    cli("run t.toml")
    assert json.loads(cli("show t.toml --json").stdout)["x"]["x"] >= 8
