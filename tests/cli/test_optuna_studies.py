import csv
import io
import json
import math
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.report.reading import pictures

optuna = pytest.importorskip("optuna")

from optuna.storages.journal import JournalFileBackend, JournalStorage  # noqa: E402

from thalweg import Integer, Real, plot  # noqa: E402
from thalweg.integrations.optuna import read_study  # noqa: E402


def train(trial):
    kind = trial.suggest_categorical("kind", ["tree", None])
    rate = trial.suggest_float("rate", 0.01, 1 if trial.number < 6 else 100, log=True)
    end = abs(math.log10(rate)) + (trial.suggest_int("depth", 1, 9) / 9 if kind else 0.5)
    trial.set_user_attr("size", trial.number**2)
    if trial.number == 2:
        raise MemoryError
    for step in range(5):
        trial.report(math.nan if trial.number == 4 else end + 1 / (1 + step), step)
        if step == 1 and trial.number % 3 == 1:
            raise optuna.TrialPruned
    return end + 1 / 5


def traded(trial):
    x = trial.suggest_float("x", 0, 1)
    y = trial.suggest_float("y", 0, 1) if trial.suggest_categorical("k", "ab") == "a" else 0.5
    trial.set_constraint("memory", x - 0.8)
    if trial.number == 1:
        raise optuna.TrialPruned
    return x + y**2, x**0.5 - y


@pytest.fixture(scope="module")
def studies():
    one = optuna.create_study(study_name="one", sampler=optuna.samplers.RandomSampler(0))
    one.optimize(train, 14, catch=MemoryError)
    one.ask().report(3.0, 0)
    one.enqueue_trial({"kind": "tree"})
    directions, sampler = ["minimize", "maximize"], optuna.samplers.RandomSampler(0)
    two = optuna.create_study(study_name="two", directions=directions, sampler=sampler)
    two.optimize(traded, 12)
    return one, two


@pytest.fixture(scope="module")
def folder(studies, tmp_path_factory):
    folder = tmp_path_factory.mktemp("optuna")
    database = optuna.storages.RDBStorage(f"sqlite:///{folder}/both.db")
    journal = JournalStorage(JournalFileBackend(f"{folder}/one.log"))
    for storage, copied in ((database, studies), (journal, studies[:1])):
        for own in copied:
            keywords = {"study_name": own.study_name, "directions": own.directions}
            optuna.create_study(storage=storage, **keywords).add_trials(own.trials)
    database.engine.dispose()
    return folder


@pytest.fixture(autouse=True)
def files(folder, scratch):
    shutil.copytree(folder, ".", dirs_exist_ok=True)


def contents():
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().iterdir()}


def test_every_form_gives_optunas_trials_and_best(studies):
    study, before = studies[0], contents()
    for result in (
        read_study(study),
        read_study("one.log"),
        read_study("sqlite:///both.db", "one"),
    ):
        assert (result.x, result.fun) == (study.best_params, study.best_value)
        assert result.status == "running" and f"trial {study.best_trial.number}," in result.message
        for trial, own in zip(result.history, study.trials, strict=True):
            assert trial.x == own.params and trial.notes == own.user_attrs
            assert trial.stopped == (own.state.name == "PRUNED")
            states = {"FAIL": "failed", "RUNNING": "pending", "WAITING": "pending"}
            assert trial.state == states.get(own.state.name, "complete")
            np.testing.assert_equal(dict(trial.reports), own.intermediate_values)
        parameters = result.problem.declared.parameters()
        assert parameters["rate"] == Real(0.01, 100, log=True)
        assert parameters["depth"] == Integer(1, 9, when={"kind": ["tree"]})
    assert contents() == before


def test_several_directions_give_optunas_front(studies, cli):
    result = read_study(study := studies[1])
    assert {p.trial: p.x for p in result.front} == {t.number: t.params for t in study.best_trials}
    assert result.x in [trial.params for trial in study.best_trials]
    assert "best trade-offs" in cli("show both.db --study two").stdout
    assert plot.constraints(study).axes[0].get_ylabel().startswith("constraints[memory]")
    plot.front(study)


def test_the_commands(studies, cli):
    study, before = studies[0], contents()
    shown = cli("show sqlite:///both.db --study one").stdout
    assert "8 finished, 5 stopped early, 1 running" in shown and "Effect on objective" in shown
    assert json.loads(cli("show one.log --json").stdout)["x"] == study.best_params
    rows = list(csv.DictReader(io.StringIO(cli("export one.log").stdout)))
    assert [row["depth"] for row in rows] == [str(t.params.get("depth", "")) for t in study.trials]
    assert [i for i, row in enumerate(rows) if row["stopped"] == "true"] == [1, 4, 7, 10, 13]
    assert "where the data come from" in cli("report one.log -f -o one.log", code=2).stderr
    assert contents() == before
    cli("report one.log")
    assert {"progress", "curves", "options", "slices", "notes"} < set(pictures(Path("one.html")))


def test_mistakes_are_named(cli):
    assert "'one' (16 trials), 'two' (12 trials)" in cli("show both.db", code=2).stderr
    assert "no study 'One'" in cli("show both.db --study One", code=2).stderr
    lines = Path("one.log").read_bytes().splitlines(keepends=True)
    Path("cut.log").write_bytes(b"".join([*lines[:3], lines[3][:20] + b"\n", *lines[4:]]))
    assert "damaged in line 4" in cli("show cut.log", code=3).stderr
    Path("new.log").write_bytes(lines[0])
    assert "no trial with a parameter yet" in cli("show new.log", code=2).stderr


def test_a_journal_from_windows_that_is_being_written(studies):
    text = Path("one.log").read_text().replace("\n", "\r\n") + '{"op_code":4,"wor'
    Path("copy.txt").write_bytes(text.encode("utf-16"))
    assert len(read_study("copy.txt").history) == len(studies[0].trials)


def test_a_killed_writers_journal_and_a_write_ahead_log_stay_as_they_are(studies):
    with closing(sqlite3.connect("both.db")) as file:
        file.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE trial_values SET value = -1;")
        file.execute("UPDATE study_directions SET direction = zeroblob(100000)")  # which spills
        for suffix in ("", "-journal"):
            shutil.copyfile(f"both.db{suffix}", f"killed.db{suffix}")
        file.rollback()
        file.execute("PRAGMA journal_mode = WAL")
    before = contents()
    for name in ("killed.db", "both.db"):
        assert read_study(name, "one").fun == studies[0].best_value
    assert contents() == before


def test_reports_of_another_quantity_are_no_values():
    def accuracy(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.report(50 - 10 * x, 0)  # a loss
        if trial.number % 2:
            raise optuna.TrialPruned
        return x

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(accuracy, 6)
    assert [math.isnan(trial.value) for trial in read_study(study).history] == [False, True] * 3


def test_without_optuna_the_message_says_what_to_install(cli, monkeypatch):
    for name in [
        n for n in sys.modules if n.startswith(("thalweg.integrations.optuna", "optuna."))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "optuna", None)
    for name in ("one.log", "both.db"):
        error = cli(f"show {name}", code=2).stderr
        assert "is an Optuna study" in error and 'pip install ".[optuna]"' in error
