"""Programs that print as they go, and are stopped."""

import csv
import json
import math
import sys
import time
from pathlib import Path

import pytest

import thalweg
from thalweg.cli.config import Config
from thalweg.cli.programs.printed_curves import CurveFormat, CurveReader
from thalweg.cli.programs.scores import Unreadable
from thalweg.cli.programs.watching import LINE_END

RUN = "run -p x=0:1 --method vo --seed 0 --study s.db"
CURVE = [(1, 0.5), (2, 0.25), (3, 0.125)]


def read(text, **settings):
    config = Config(Path(), **{"steps": 3, "objective": "val_loss"} | settings)
    reader, parts = CurveReader(CurveFormat(config), True), LINE_END.split(text + "\n")
    lines = zip(parts[:-1:2], parts[1::2], strict=True)
    return [*(r for line, end in lines for r in reader.read(line, end == "\n")), *reader.flush()]


@pytest.mark.parametrize(
    "line",
    [
        "epoch {k} val_loss={v}\n",
        "Epoch [{k}/3], Step [100/100], Val Loss: {v}\r\n",
        "\x1b[32mINFO\x1b[0m val_loss: {v}, best_val_loss: 9\n",
        '{{"loss": 9, "val_loss": {v}, "epoch": {k}.0}}\n',
        "[{k}]\ttrain_loss:9\tval_loss:{v}\n",
        "Epoch {k}/3\n\r1/2 [=>.] - loss: 9\b\b\r2/2 [===] - 2ms/step - loss: 9 - val_loss: {v}\n",
        "\rEpoch {k}: 50%| | 1/2 [0:01, val_loss=9]\rEpoch {k}: 100%|█| 2/2 [0:02, val_loss={v}]",
        "\r 5%| | 1/20 [00:01, val_loss=9]\r100%|█| 20/20 [00:02, val_loss={v}]\n",
        "\r 33%|█ | {k}/3 [00:01<00:02, val_loss={v}]",
        "\r 33%|█ | {j}/3 [00:01<00:02, val_loss={v}]\r 33%|█ | {k}/3 [00:01<00:02, val_loss={v}]",
        "epoch {k} batch 1 val_loss=9\nepoch {k} batch 2 val_loss={v}\n",
        "epoch {k} val_loss={v}\nbest so far, epoch 1: val_loss=0.5\nmean val_loss=9\n",
        "epoch,loss,val_loss\n{k},9,\n{k},,{v}\n",
    ],
)
def test_forms_of_output(line):
    assert read("".join(line.format(j=k - 1, k=k, v=v) for k, v in CURVE)) == CURVE


def test_bare_numbers_patterns_and_nan():
    assert read("loading\n0.5\n2.5D-1\n\n0.125", objective="objective") == CURVE
    pattern = r"t=(?P<step>\d+) f (?P<value>\S+)"
    assert read("t=1 f 0.5\nt=2 f 0.25\nt=3 f 0.125", pattern=pattern) == CURVE
    for text in ("epoch 0 val_loss=NaN", "epoch val_loss\n0 nan"):
        ((step, value),) = read(text)
        assert step == 0 and math.isnan(value)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("step 500 val_loss=1", "give steps as the program counts them"),
        ("".join(f"epoch {k} val_loss=1\n" for k in (1, 2, 3, 1, 2)), "start again"),
        ("epoch 1 val_loss=0,25", "more than one plain number"),
        ("epoch;val_loss\n1;0,25", "not a plain number"),
    ],
)
def test_what_is_unclear_is_not_guessed(text, why):
    with pytest.raises(Unreadable, match=why):
        read(text)


def test_a_poor_run_gets_a_signal_and_is_no_failure(cli, script):
    script("""
trap 'touch cleaned-$2; exit 7' TERM
[ $(($2 / 2)) != 5 ] || { for k in $(seq 7); do echo "epoch $k loss=9$k"; done; sleep 30 & wait; }
for k in 1 2 3 4 5 6 7 8; do echo "epoch $k loss=0.$((9 - k))$2"; done
touch saved-$2""")
    shown = cli(f"{RUN} --steps 8 --objective loss --budget 20 -- ./sim {{x}} {{trial}}").stdout
    history = thalweg.load("s.db").history
    assert all(t.error is None for t in history) and Path("saved-0").exists()
    assert all(t.stopped and Path(f"cleaned-{t.id}").exists() for t in history[10:12])
    assert "before their last step" in shown and "cost" in shown

    cli("export s.db trials.csv"), cli("export s.db reports.csv --table reports")
    trials, reports = (
        list(csv.DictReader(Path(f"{name}.csv").read_text("utf-8-sig").splitlines()))
        for name in ("trials", "reports")
    )
    assert (trials[0]["steps"], float(trials[0]["best_step"])) == ("8", 8)
    assert reports[0] == {"trial": "0", "step": "1", "value": "0.8"}
    assert len(reports) == sum(len(t.reports) for t in history)
    assert json.loads(cli("show s.db --json").stdout)["history"][11]["stopped"] is True


def test_an_endless_program_that_ignores_the_signal_is_killed_with_its_children(cli, script):
    script("""
trap '' TERM
(sleep 1; touch survived) &
echo 3; echo 2; echo 1; printf 0.; sleep 30""")
    cli(f"{RUN} --steps 2 --budget 1 --grace 0.05 -- ./sim {{x}}")
    (trial,) = thalweg.load("s.db").history
    assert (trial.reports, trial.value, trial.stopped) == (((1, 3), (2, 2)), 2, False)
    time.sleep(1.1)
    assert not Path("survived").exists()


@pytest.mark.parametrize("stream", ["stdout", "stderr", "open('log.txt', 'w', 1)"])
def test_values_are_read_while_it_runs_though_it_never_flushes(cli, stream):
    code = (
        f"import time; from sys import *; f = {stream}\nfor k in 4, 3, 2: print('loss', k, file=f)"
    )
    options = "--steps 2 --objective loss --budget 1 --timeout 30"
    options += " --output log.txt" * ("log" in stream)
    cli(f"{RUN} {options} --", sys.executable, "-ISc", code + "\ntime.sleep(60)", "{x}")
    assert thalweg.load("s.db").history[0].value == 3


@pytest.mark.parametrize(
    ("body", "why"),
    [("echo 1; echo oops >&2; exit 3", "oops"), ("echo loss=1", "--objective or --pattern")],
)
def test_a_program_that_crashes_or_gives_no_value_fails(cli, script, body, why):
    script(body)
    assert why in cli(f"{RUN} --steps 5 --budget 1 -- ./sim {{x}}", code=1).stderr


def test_the_example(cli, example):
    example("training")
    assert "best_step" in cli("run tune.toml --max-cost 25 --seed 0").stdout


def test_a_fidelity_and_max_cost(cli, script):
    script("echo \"$1 $2\" | awk '{ print ($1 - 0.3) ^ 2 + 0.1 / $2 }'")
    Path("t.toml").write_text("""
command = "./sim {x} {mesh}"
max_cost = 60
seed = 0
[parameters]
x = { low = 0, high = 1 }
mesh = { fidelity = [16, 64], cost = [1, 8] }""")
    result = json.loads(cli("run t.toml --json").stdout)
    assert result["x"]["mesh"] == 64
    assert (
        40 < result["cost"] == sum({16: 1, 64: 8}[t["x"]["mesh"]] for t in result["history"]) <= 60
    )
    assert "mesh" in cli("show t.toml").stdout
    cli("run t.toml -p mesh=16,64:fidelity:cost=1,8")
    assert "for thalweg run" in cli("suggest t.toml", code=2).stderr


def test_other_goals_are_read_beside_the_best_step_or_else_last(cli, script):
    script("""
echo "memory: 1"
for k in 1 2 3; do echo "epoch $k loss=$(((k - 2) * (k - 2))) f1=0.$k"; done
echo "memory: 5 MB" """)
    goals = "--goal loss=min --goal f1=max --goal memory=min"
    cli(f"run -p x=0:1 --study s.db --steps 3 --budget 1 {goals} -- ./sim {{x}}")
    (trial,) = thalweg.load("s.db").history
    assert trial.values.tolist() == [0, 0.2, 5] and trial.best_step == 2


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("--steps 5 --take last", "no take"),
        ("--steps 5 --goal a=7.4 --goal b=min", "put that goal first"),
        ("--steps 0", "steps"),
        ("--steps 5 -p m=1,2:fidelity:cost=1", "cost"),
    ],
)
def test_settings_that_cannot_work_are_refused(cli, script, options, why):
    script("touch ran")
    assert why in cli(f"{RUN} {options} -- ./sim {{x}} {{m}}", code=2).stderr
    assert not Path("ran").exists()
