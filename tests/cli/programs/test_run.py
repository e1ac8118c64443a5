"""`thalweg run`, with real child processes."""

import csv
import dataclasses
import io
import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

import thalweg

COMMAND = [sys.executable, "-m", "thalweg.cli"]
BOWL = 'awk "BEGIN { printf \\"%.12g\\n\\", ($1 - 0.3)^2 + ($2 - 7)^2 / 50 }"'
ONE = "run -p x=0:1 --budget 1 --study s.db"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(thalweg.__file__).parents[1]), prepend=os.pathsep)


def trials(study="s.db"):
    return list(thalweg.Optimizer(study=study).history)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(pid_file):
    try:
        status = Path(f"/proc/{int(Path(pid_file).read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return status.rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 143)]
)
def test_a_simulator_is_tuned_interrupted_and_resumed(cli, script, number, code):
    hang = "sleep 600 & echo $! > child; trap 'touch asked; exit 1' TERM; touch hung; wait"
    script(f'if [ "$3" = 7 ] && [ ! -e hung ]; then {hang}; fi\n{BOWL}')
    line = (
        "run -p x=0:1 -p n=1:9:int --budget 25 --seed 1 --study {} -- ./sim {{x}} {{n}} {{trial}}"
    )

    def default_signals():  # the tests may themselves run in the background, or under nohup
        signal.signal(number, signal.SIG_DFL)

    words = COMMAND + line.format("s.db").split()
    with subprocess.Popen(words, stdout=subprocess.PIPE, preexec_fn=default_signals) as run:
        try:
            wait_for(Path("hung").exists)
            assert "running" in cli("show s.db").stdout
        finally:
            run.send_signal(number)
        assert b"interrupted" in run.communicate(timeout=60)[0]
    assert run.returncode == code
    assert Path("asked").exists() and not alive("child")
    assert [trial.state for trial in trials()] == ["complete"] * 7 + ["pending"]

    resumed = json.loads(cli(line.format("s.db").replace("run", "run --json")).stdout)
    assert resumed["x"] == {"x": pytest.approx(0.3, abs=0.05), "n": 7}
    if number == signal.SIGINT:
        cli(line.format("unbroken.db"))
        assert [t.x for t in trials()] == [t.x for t in trials("unbroken.db")]


def test_the_example_runs_from_another_folder_and_resumes(cli, example):
    example("program", "job")
    cli("run job/tune.toml --budget 4")
    assert "Resuming" in cli("run job/tune.toml --budget 6").stderr
    assert [trial.state for trial in trials("job/tune.db")] == ["complete"] * 6
    assert len({trial.seed for trial in trials("job/tune.db")}) > 1
    assert "order_size" in cli("show job/tune.toml").stdout


def test_a_timeout_asks_first_then_kills_the_group_and_the_run_goes_on(cli, script):
    script(
        'if [ "$2" = 0 ]; then trap "" TERM; sleep 600 & echo $! > child\n'
        "trap 'touch asked' TERM; echo 0.5; echo stuck >&2; while :; do wait; done; fi; echo $1"
    )
    cli("run -p x=0:1 --budget 3 --study s.db --timeout 1 --grace 0.3 -- ./sim {x} {trial}")
    first, *rest = trials()
    assert "timed out after 1 s" in first.error and "stuck" in first.error
    assert [trial.value for trial in rest] == [trial.x["x"] for trial in rest]
    assert Path("asked").exists()
    wait_for(lambda: not alive("child"))


def test_workers_run_side_by_side(cli, script):
    script(
        "touch here.$2; until [ -e here.0 -a -e here.1 -a -e here.2 ]; do sleep 0.01; done; echo $1"
    )
    cli("run -p x=0:1 --budget 3 --study s.db -j 3 --timeout 20 -- ./sim {x} {trial}")
    assert [trial.state for trial in trials()] == ["complete"] * 3


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("echo 0.25; echo took 3.5 s", "must print one number"),
        (":", "printed nothing"),
        ("echo 0.25; exit 1", "exited with status 1"),
        ("echo 0.25; kill -9 $$", "killed by signal 9"),
        ("echo nan", "its result is nan"),
    ],
)
def test_a_failure_shows_the_command_and_keeps_its_stderr(cli, script, body, reason):
    script(f"echo out of licences >&2; {body}")
    message = cli("run -p x=0:1 --budget 50 --study s.db -- ./sim {x}", code=1).stderr
    assert reason in message and "command: ./sim 0.5" in message and "out of licences" in message
    assert [trial.state for trial in trials()] == ["failed"] * 10
    assert Path("s.db.trials/9/stderr.txt").read_text() == "out of licences\n"


def test_no_success_in_the_time_given_is_no_answer(cli):
    assert not cli("run -p x=0:1 --max-time 0.001 -- false {x}", code=1).stdout


def test_a_mended_program_resumes(cli, script):
    script("exit 1")
    cli("run -p x=0:1 --budget 13 --study s.db -- ./sim {x}", code=1)
    script("echo $1")
    cli("run -p x=0:1 --budget 13 --study s.db -- ./sim {x}")
    assert [trial.state for trial in trials()[10:]] == ["complete"] * 3


def test_much_output_and_a_child_left_behind_hold_nothing_up(cli, script):
    script("sleep 600 & echo $! > child; seq 50000; seq 50000 >&2; echo 'objective: 2 +- 0.5'")
    cli(f"{ONE} --grace 0.2 -- ./sim {{x}}")
    assert (trials()[0].value, trials()[0].err) == (2, 0.5)
    wait_for(lambda: not alive("child"))


def test_variables_templates_and_an_output_file(cli, script):
    template = b'\xb0C {"x": {x}, "y": {y:.2f}}\r\n${HOME} {{x}} {print} {kind}'
    Path("in.tmpl").write_bytes(template)
    script('echo "loss=$SCORE" > out.txt; echo 99')
    Path("s.db.trials/0").mkdir(parents=True)
    Path("s.db.trials/0/out.txt").write_text("loss=7")
    cli(
        f"{ONE} -p y=0:3 -p kind=a,b,c --template in/put.json=in.tmpl --env SCORE={{y}}"
        " --output out.txt --pattern 'loss=(\\S+)' -- ./sim"
    )
    filled = b'\xb0C {"x": 0.5, "y": 1.50}\r\n${HOME} {x} {print} b'
    assert Path("s.db.trials/0/in/put.json").read_bytes() == filled
    assert trials()[0].value == 1.5
    assert Path("s.db.trials/0.earlier-1/out.txt").read_text() == "loss=7"


def test_a_relative_path_in_a_trials_own_folder_gets_advice(cli, script):
    script("echo 1")
    assert "{here}/sim" in cli(f"{ONE} --folders -- sh sim {{x}}", code=1).stderr
    cli("run -p x=0:1 --budget 1 --folders -- sh {here}/sim {x}")
    assert len(list(Path().glob("thalweg-*.db"))) == 1


def test_levels_and_constraints_hold_in_a_run(cli, script):
    script('echo "$1"')
    cli(
        "run -p a=1,2,5,10 -p b=0:10:step=0.5 --constraint 'a + b <= 7' --maximize --budget 8"
        " --study s.db -- ./sim {a} {b}"
    )
    assert all(t.x["a"] in (1, 2, 5) and t.x["a"] + t.x["b"] <= 7 for t in trials())


def test_awkward_choices_stay_text(cli, script):
    choices = ["a b; rm x", "<script>alert(1)</script>", "=1+1", "{seed}"]
    Path("x").touch()
    script('printf "%s\\n" "$1" >> seen; echo ${#1}')
    Path("t.toml").write_text(
        f'command = "./sim {{c}}"\nnoise = 0\n[parameters]\nc = {{ choices = {choices} }}'
    )
    cli("run t.toml")
    assert sorted(Path("seen").read_text().splitlines()) == sorted(choices)
    assert Path("x").exists()
    assert "'=1+1" in [row["c"] for row in csv.DictReader(io.StringIO(cli("export t.db").stdout))]
    cli("export t.db t.xlsx")
    cells = openpyxl.load_workbook("t.xlsx").active["B"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {(c, "s") for c in choices}
    assert cli("report t.db").stdout == "t.html\n"
    assert choices[1] not in Path("t.html").read_text()


def test_show_and_export(cli):
    names = [f"p{i}" for i in range(13)] + ["id", "value"]
    points = thalweg.minimize(
        lambda x: x["id"] if x["p0"] != 0.5 else float("nan"),
        space=dict.fromkeys(names, (0, 1)),
        budget=5,
        study="s.db",
    )
    assert [line.split()[0] for line in cli("show s.db").stdout.splitlines()[1:16]] == names
    shown = json.loads(cli("show s.db --json").stdout, parse_constant=pytest.fail)
    fields = {field.name for field in dataclasses.fields(thalweg.Result) if field.name[0] != "_"}
    assert set(shown) == fields | {"success", "goal"}
    assert (shown["x"], shown["status"]) == (points.x, "budget spent")
    assert shown["history"][0]["value"] is None
    for name in ("a.csv", "a.tsv", "a.xlsx", "a.json") * 2:
        cli(f"export s.db {name}")
    assert json.loads(Path("a.json").read_text()) == shown["history"]
    rows = list(csv.DictReader(io.StringIO(Path("a.csv").read_text())))
    assert [float(row["id"]) for row in rows] == [trial.x["id"] for trial in points.history]
    Path("lab.csv").write_text("a month,of work\n")
    cli("export s.db lab.csv", code=2)
    cli("report s.db -o lab.csv", code=2)
    assert Path("lab.csv").read_text() == "a month,of work\n"
    assert "lab.csv" in cli("show lab.csv", code=2).stderr
    cli("show a.json", code=3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-p x=1:0 -- echo {x}", "'x': low (1.0) is above high"),
        ("-p x=0-1 -- echo {x}", "LOW:HIGH"),
        ("-p x=0:1:logg -- echo {x}", "did you mean 'log'"),
        ("-p x=0,5:1 -- echo {x}", "low must be a number"),
        ("-p x=0:1 -p x=0:2 -- echo {x}", "twice"),
        ("-p x=0:1 -p y=0:1 -- echo {x}", "never gets 'y'"),
        ("-p rate=0:1 -- echo {rate} {Rate}", "did you mean {rate}"),
        ("-p x=0:1 -- echo {x:d}", "cannot show 0.5"),
        ("-p x=0:1 -- ./nothing {x}", "cannot find"),
        ("-p x=0:1 -- 'echo {x}'", "without quotes"),
        ("-p x=0:1", "no program"),
        ("-- echo 1", "no parameters"),
        ("-p x=0:1 --timeout soon -- echo {x}", "--timeout must be a time"),
        ("-p x=0:1 --pattern loss -- echo {x}", "one group"),
        ("-p x=0:1 --method simplex -- echo {x}", "unknown method"),
        ("-p x=0:1 --output ../o -- echo {x}", "within the trial's folder"),
        ("-p x=0:1 --constraint x*x<=1 -- echo {x}", "not linear"),
        ("-p x=0:1 --constraint y<=1 -- echo {x}", "unknown parameter 'y'"),
        ("-p x=0:1 echo {x}", "after --"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_file(cli, line, message):
    assert message in cli(f"run {line}", code=2).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budgte = 5", "did you mean 'budget'"),
        ("goal = 'best'", "goal must be"),
        ("budget = '5'", "budget must be a number"),
        ("command = 'sim {x} | tail'", "without a shell"),
        ("[parameters]\nx = { low = 0, high = 1 }\nbudget = 5", "go above [parameters]"),
        ("[parameters]\nx = { low = 0, high = 0,5 }", "line 2"),
        ("[parameters]\nx = { choices = ['a', 'a'] }", "twice"),
        ("[templates]\ninput.dat = 'a'", "needs quotes"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, text, message):
    Path("t.toml").write_text(text)
    error = cli("run t.toml", code=2).stderr
    assert "t.toml" in error and message in error


def test_a_terminal_shows_progress_the_best_and_failures(script):
    script('[ "$2" = 1 ] && exit 4; sleep 0.25; echo $1')
    line = "run -p x=0:1 --budget 7 -- ./sim {x} {trial}"
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(COMMAND + line.split(), stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert run.returncode == 0
    assert b"/7 done" in shown and b"best" in shown and b"exited with status 4" in shown


def test_help_imports_nothing_heavy(cli):
    words = [sys.executable, "-X", "importtime", "-m", "thalweg.cli", "--help"]
    run = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "suggest" in run.stdout and "click" in run.stderr
    assert "numpy" not in run.stderr and "rich" not in run.stderr
    assert cli("--version").stdout == f"thalweg {thalweg.__version__}\n"


def test_demo_runs_the_demo(cli, monkeypatch):
    monkeypatch.setattr("thalweg.demo.main", lambda: print("ran"))
    assert cli("demo").stdout == "ran\n"
