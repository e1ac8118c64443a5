"""What the command writes: over none of the user's files, and nothing that drives a terminal."""

import json
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

import thalweg
from thalweg.cli import main

NAMES = ["a.csv", "a.tsv", "a.xlsx", "a.json"]
ESCAPES = "\x1b]0;title\x07\x1b[2J\x1b[31mred\x1bc\x9b1m\x08\r"


def study(name, values):
    search = thalweg.Optimizer(space={"x": (0, 1)}, maximize=True, study=name)
    for value in values:
        search.tell(search.ask(), value)
    return search


@pytest.mark.parametrize("name", NAMES)
def test_an_export_replaces_only_an_earlier_one_of_its_study(cli, name):
    search = study("s.db", [1 / 3, ValueError("no, \nluck")])
    study("other.db", [1 / 3, ValueError("no, \nluck"), 3])
    pending = search.ask()
    assert "Maximising" in cli(f"export s.db {name}").stderr
    before = Path(name).read_bytes()
    assert "--force" in cli(f"export other.db {name}", code=2).stderr
    assert Path(name).read_bytes() == before
    search.tell(pending, 0.123456)
    search.tell(search.ask(), 4)
    cli(f"export s.db {name}")
    assert Path(name).read_bytes() != before
    cli(f"export other.db {name} --force")


def test_an_export_that_was_worked_on_stays(cli):
    study("s.db", [0.25, 0.5])

    def in_text(old, new):
        return lambda path: path.write_text(path.read_text().replace(old, new))

    def in_workbook(edit):
        def save(path):
            edit((book := openpyxl.load_workbook(path)).active)
            book.save(path)

        return save

    for name, edit in [
        ("a.csv", in_text(",0.25,", ",0.26,")),
        ("a.csv", in_text("added\n", "added,notes\n")),
        ("a.csv", lambda path: path.write_text(path.read_text() + "2,0.1,7\n")),
        ("a.csv", lambda path: path.write_text("\n")),
        ("a.json", in_text('"id": 1', '"id": 1, "mine": 2')),
        ("a.json", lambda path: path.write_text('{"mine": []}')),
        ("a.xlsx", in_workbook(lambda sheet: sheet.parent.create_sheet())),
        ("a.xlsx", in_workbook(lambda sheet: sheet.cell(2, 20, "mine"))),
        ("a.xlsx", in_workbook(lambda sheet: sheet.add_chart(openpyxl.chart.BarChart()))),
        ("a.xlsx", in_workbook(lambda sheet: setattr(sheet["A2"], "style", "Good"))),
    ]:
        cli(f"export s.db {name} --force")
        edit(Path(name))
        before = Path(name).read_bytes()
        cli(f"export s.db {name}", code=2)
        assert Path(name).read_bytes() == before


def test_a_report_replaces_only_an_earlier_one_of_its_data(cli):
    search = study("s.db", [1])
    study("other.db", [1])
    Path("s.html").write_text("<p>My notes")
    assert "--force" in cli("report s.db", code=2).stderr
    assert Path("s.html").read_text() == "<p>My notes"
    cli("report s.db --force")
    search.tell(search.ask(), 2)
    cli("report s.db")
    cli("report other.db -o s.html", code=2)
    Path("space.toml").write_text("goal = 'minimize'\n[parameters]\nx = { low = 0, high = 1 }")
    for name, code in (("a.csv", 0), ("a.csv", 0), ("a.tsv", 2)):
        Path(name).write_text("x,objective\n0.5,1\n")
        cli(f"report space.toml {name}", code=code)
    assert "where the data" in cli("report s.db -o s.db --force", code=2).stderr


def test_nothing_prints_a_terminal_escape(script):
    def printed(line):
        # With colour, Click strips nothing, as in a terminal.
        output = CliRunner().invoke(main, line.split(), color=True).output_bytes.decode()
        assert not set(output) & set("\x1b\x07\x9b\x08\r"), line
        return output

    Path("noise").write_text(ESCAPES, "utf-8", newline="")
    script("cat noise; cat noise >&2; exit 1")
    assert "red" in printed("run -p x=0:1 --budget 1 --study p.db -- ./sim {x}")
    space = {f"x{ESCAPES}": (0, 1), "c": thalweg.Choice([ESCAPES])}
    search = thalweg.Optimizer(space=space, study="s.db")
    for value in (1, ValueError(ESCAPES)):
        search.tell(search.ask(), value)
    for line in ("show s.db", "show s.db --json", "export s.db"):
        assert "red" in printed(line)
    choice = json.dumps(ESCAPES.strip())
    Path("t.toml").write_text(
        f"goal = 'minimize'\nobjective = {choice}\n[parameters]\nc = {{ choices = [{choice}] }}"
    )
    assert "red" in printed("suggest t.toml")
    Path("r.csv").write_text(ESCAPES, "utf-8")
    assert "red" in printed("suggest t.toml r.csv")
