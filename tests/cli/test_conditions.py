"""`when` and uneven levels in a TOML file, for programs and for sheets."""

import csv
import io
import json
from pathlib import Path

import pytest

import thalweg

MODELS = """[parameters]
width = { levels = [8, 16, 64], when = { kind = "Net", layers = "> 1" } }
kind = { choices = ["tree", "net"] }
depth = { low = 1, high = 9, type = "int", when = { kind = ["tree"] } }
layers = { low = 1, high = 3, type = "int", when = { kind = "net" } }
"""


def test_a_program_gets_no_option_for_an_inactive_parameter(cli, script):
    script('echo "$* ${LAYERS-unset}" >> calls; echo 1')
    command = "./sim {kind} {layers} --depth {depth} --width={width}"
    Path("t.toml").write_text(f'command = "{command}"\nenv.LAYERS = "{{layers}}"\n{MODELS}')
    history = json.loads(cli("run t.toml --budget 12 --seed 0 --json").stdout)["history"]
    assert {len(trial["x"]) for trial in history} == {2, 3}
    for call, trial in zip(Path("calls").read_text().splitlines(), history, strict=True):
        form = "tree 1 --depth {depth} unset"
        if (x := trial["x"])["kind"] == "net":
            form = "net {layers}" + " --width={width}" * (x["layers"] > 1) + " {layers}"
        assert call == form.format(**x)


def test_conditions_as_options(cli):
    flags = "-p kind=a,b -p n=1:3:int -p 'd=2:9 when kind=a when n>=2' --budget 10 --seed 0 --json"
    for trial in json.loads(cli(f"run {flags} -- sh -c 'echo {{d}}' {{kind}} {{n}}").stdout)[
        "history"
    ]:
        x = trial["x"]
        assert ("d" in x) == (x["kind"] == "a" and x["n"] >= 2) and trial["value"] == x.get("d", 2)


def test_a_sheet_has_blanks_for_inactive_parameters(cli):
    Path("s.toml").write_text(f'goal = "min"\nconstraints = ["depth + width <= 16"]\n{MODELS}')
    rows = "tree,3,-,,5\nnet,,1,n/a,4\nnet,0,2,16,2\ntree,8,2,64,6\n"
    Path("r.csv").write_text(f"kind,depth,layers,width,objective\n{rows}")
    result = cli("suggest s.toml r.csv -n 6 --append")
    assert "does not hold" not in result.stderr and "out of bounds" not in result.stderr
    for row in csv.DictReader(io.StringIO(result.stdout)):
        assert (row["depth"] == "") == (row["layers"] != "") == (row["kind"] == "net")
        assert row["width"] in (("8", "16") if row["layers"] > "1" else ("",))
    answer = json.loads(cli("show s.toml r.csv --json").stdout)
    assert [len(trial["x"]) for trial in answer["history"][:4]] == [2, 2, 3, 2]
    Path("r.csv").write_text("kind,depth,layers,width,objective\nnet,,2,,1\n")
    assert "row 2, column 'width': it is empty" in cli("show s.toml r.csv", code=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["tree"]', '["trea"]', "unknown kind 'trea': did you mean 'tree'?"),
        ('{ kind = ["tree"] }', '{ knid = "tree" }', "did you mean 'kind'?"),
        ('{ kind = ["tree"] }', '"kind = tree"', "write a table"),
        ('"> 1"', '"many"', "'layers' is a number"),
        ('"net"] }', '"net"], when = { depth = 2 } }', "circle"),
    ],
)
def test_a_wrong_condition_is_named(cli, old, new, message):
    Path("s.toml").write_text('goal = "min"\n' + MODELS.replace(old, new))
    assert message in cli("suggest s.toml", code=2).stderr


def test_a_study_that_has_levels_as_a_choice_goes_on(cli):
    space = {"n": thalweg.Choice([1, 2, 8]), "x": thalweg.Real(0, 1)}
    thalweg.minimize(lambda p: p["x"], space=space, budget=3, study="s.db", rng=0)
    flags = "-p n=1,2,8 -p x=0:1 --constraint 'n + x <= 5' --study s.db --budget 6 --json"
    history = json.loads(cli(f"run {flags} -- sh -c 'echo {{x}}' {{n}}").stdout)["history"]
    assert len(history) == 6 and all(trial["x"]["n"] in (1, 2) for trial in history[3:])
