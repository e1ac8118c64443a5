"""Files of every format open whole, and the present one holds all that an outcome can."""

import json
import math
import multiprocessing
import os
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath
from zlib import crc32

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import Choice, Integer, Measurement, Optimizer, Real, StudyError, load, minimize
from thalweg.base.outcome import Outcome
from thalweg.cli import main
from thalweg.storage.connection import Connection, uri
from thalweg.storage.database import Database

STUDIES = Path(__file__).with_name("studies")
NAMES = sorted(file.stem for file in STUDIES.glob("*.db"))
FIRST = [name for name in NAMES if name.startswith("1-")]
SQUARE = [(0, 1), (0, 1)]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def q(x):
    return float(np.sum((x - 0.3) ** 2))


def copy(name, path):
    for file in STUDIES.glob(f"{name}.db*"):
        shutil.copyfile(file, path.with_suffix(file.suffix))


def contents(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


def sql(path, query):
    with closing(sqlite3.connect(path)) as file, file:
        return file.execute(query).fetchall()


def as_json(value):
    return json.dumps(value, default=np.ndarray.tolist, sort_keys=True)


def assert_whole(name, path):
    answer, *trials = map(json.loads, (STUDIES / f"{name}.jsonl").read_text().splitlines())
    r = load(path)
    for trial, saved in zip(r.history, trials, strict=True):
        assert as_json({field: getattr(trial, field) for field in saved}) == as_json(saved)
    assert r.status == answer["status"]
    if name in ("1-finished", "1-options", "1-mixed"):  # these had an answer in them
        assert (r.x, r.fun, r.fun_err) == (
            pytest.approx(answer["x"]),
            answer["fun"],
            answer["fun_err"],
        )
    return r


@pytest.mark.parametrize("name", NAMES)
def test_a_study_opens_whole_and_reading_changes_no_byte(name, path):
    copy(name, path)
    before = contents(path)
    assert_whole(name, path)
    opt = Optimizer(study=path)
    opt.result(), opt.pending, opt.done
    shown = CliRunner().invoke(main, ["show", str(path)])
    assert shown.exit_code == 0, shown.output
    assert contents(path) == before


def test_a_report_changes_no_byte(path, tmp_path):
    copy("1-killed", path)
    before = contents(path)
    done = CliRunner().invoke(main, ["report", str(path), "-o", str(tmp_path / "page.html")])
    assert done.exit_code == 0, done.output
    assert contents(path) == before


@pytest.mark.parametrize("name", ["1-finished", "1-killed", "2-whole"])
def test_a_read_only_study_in_a_read_only_folder_opens(name, path):
    def read():
        if not os.getuid():
            os.setuid(65534)  # root may write anywhere
        assert not os.access(path, os.W_OK) and not os.access(path.parent, os.W_OK)
        assert len(load(path).history) == count
        with pytest.raises(StudyError, match="readonly"):
            Optimizer(study=path).identity = "new"

    copy(name, path)
    count = len(load(path).history)
    for file, mode in [*((file, 0o444) for file in path.parent.iterdir()), (path.parent, 0o555)]:
        file.chmod(mode)
    (reader := multiprocessing.get_context("fork").Process(target=read)).start()
    reader.join()
    path.parent.chmod(0o755)
    assert reader.exitcode == 0


@pytest.mark.parametrize("name", FIRST)
def test_the_first_write_migrates_and_the_study_goes_on(name, path):
    copy(name, path)
    opt = Optimizer(study=path, budget=60)
    opt.identity = "mine"
    assert sql(path, "PRAGMA user_version") == [(2,)]
    before = assert_whole(name, path)
    if opt.paired:
        opt.tell_pair(opt.ask_pair(), 1.0)
    else:
        limits = [-1] * max(len(trial.constraints) for trial in before.history)
        opt.tell(opt.ask(), Measurement(1.0, constraints=limits, cost=2))
    assert load(path).nfev == before.nfev + 1
    assert os.listdir(path.parent) == [path.name]
    Optimizer(bounds=SQUARE, study=path.with_name("new.db"))
    for table in ("facts", "trials", "reports", "late_results"):
        query = f"PRAGMA table_info({table})"
        assert sql(path, query) == sql(path.with_name("new.db"), query)


def test_the_settings_of_format_1_come_back(path):
    copy("1-pairs", path)
    gains = thalweg.SPSA(c_end=[0.1, 0.2], r_end=0.5, gradients=2)
    assert Optimizer(study=path)._run.driver.selection.given == gains
    copy("1-options", path)
    bound = thalweg.Bayesian(thalweg.LowerConfidenceBound(kappa=1.5))
    assert Optimizer(study=path)._run.driver.selection.given == bound
    copy("1-mixed", path)
    opt = Optimizer(study=path)
    assert (opt.maximize, opt.budget) == (True, 20)
    assert opt.parameters == {
        "rate": Real(1e-4, 1, log=True),
        "depth": Integer(1, 9),
        "kind": Choice(["a", "b", None]),
        "phase": Real(0, 6, periodic=True),
    }
    last = opt.history[-1]
    again, new = opt.ask(2)  # trial 1 came from `ask`, and stays pending
    assert (again.id, again.x, again.seed, new.id) == (last.id, last.x, last.seed, last.id + 1)


def test_a_scale_in_a_series_comes_back_by_name(path):
    series = pytest.importorskip("pandas").Series({"b": 100.0, "a": 0.01})
    space = {"a": thalweg.Real(), "b": thalweg.Real()}
    given = Optimizer({"a": 1, "b": 1}, space=space, scale=series, study=path)
    units = (each.space.domain.transform.unit.tolist() for each in (given, Optimizer(study=path)))
    assert next(units) == next(units)


def test_the_script_of_a_finished_study_calls_nothing_and_gives_its_answer(path):
    copy("1-finished", path)
    line = LinearConstraint([[1, 1]], 0.5, np.inf)
    keywords = {"constraints": line, "maximize": True, "pass_seed": True, "study": path}
    before = load(path)
    assert repr(minimize(pytest.fail, bounds=SQUARE, budget=36, **keywords)) == repr(before)
    copy("1-options", path)
    space = {"x": Real(0, 1), "kind": Choice([None, "a"])}
    bound = thalweg.Bayesian(thalweg.LowerConfidenceBound(kappa=1.5))
    before = load(path)
    after = minimize(pytest.fail, space=space, budget=16, method=bound, study=path)
    assert repr(after).partition("No x_err")[0] == repr(before).partition("No x_err")[0]


def test_a_refused_script_leaves_format_1_as_it_is(path):
    copy("1-finished", path)
    before = contents(path)
    with pytest.raises(StudyError, match="made to maximize"):
        minimize(q, bounds=SQUARE, study=path)
    assert contents(path) == before


def test_a_kill_at_any_statement_leaves_one_format_or_the_other(path):
    def migrate(count):
        def execute(file, *arguments):
            if next(statements) == count:
                os._exit(9)
            sqlite3.Connection.execute(file, "PRAGMA cache_size = 1")  # so the file is written
            return sqlite3.Connection.execute(file, *arguments)

        opt, statements = Optimizer(study=path), iter(range(1000))
        Connection.execute = execute
        opt.identity = "mine"

    journals = 0
    for count in range(1000):
        copy("1-options", path)
        (child := multiprocessing.get_context("fork").Process(target=migrate, args=[count])).start()
        child.join()
        journals += path.with_suffix(".db-journal").exists()
        assert_whole("1-options", path)
        if not child.exitcode:
            break
        assert sql(path, "PRAGMA user_version") == [(1,)]
        assert path.read_bytes() == (STUDIES / "1-options.db").read_bytes()
        path.with_suffix(".db-journal").unlink(missing_ok=True)
    assert journals > 10
    assert sql(path, "PRAGMA user_version") == [(2,)]


def test_format_1_is_not_migrated_under_its_running_minimize(path):
    copy("1-mixed", path)
    with closing(sqlite3.connect(f"{path}-lock", isolation_level=None)) as lock:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        before = path.read_bytes()
        assert load(path).status == "running"
        for write in (
            lambda: minimize(q, study=path),
            lambda: Optimizer(study=path).ask(),
            lambda: Optimizer(study=path).tell(1, math.nan),
        ):
            with pytest.raises(StudyError, match=r"in use by a minimize of thalweg 0\.1\.0"):
                write()
        assert path.read_bytes() == before
    assert Optimizer(study=path).ask().id == 14


def test_opening_a_study_of_this_format_takes_in_its_journal(path):
    def die():
        file = sqlite3.connect(path)
        file.execute("PRAGMA cache_size = 1")
        file.execute("UPDATE trials SET x = zeroblob(9000)")
        os._exit(0)

    copy("2-whole", path)
    (child := multiprocessing.get_context("fork").Process(target=die)).start()
    child.join()
    assert len(os.listdir(path.parent)) == 2
    assert_whole("2-whole", path)
    assert contents(path) == {path.name: (STUDIES / "2-whole.db").read_bytes()}


def test_the_documented_columns_and_checksums_hold(path):
    r = minimize(q, bounds=SQUARE, budget=8, study=path)
    ((x, value),) = sql(path, "SELECT x, min(value) FROM trials")
    assert value == q(np.frombuffer(x, "<f8")) == min(trial.value for trial in r.history)
    for text, data, checksum in sql(path, "SELECT value, data, checksum FROM facts"):
        assert crc32(text.encode() + data) == checksum


def test_ten_thousand_values_some_unmeasured_come_back(path):
    values, errors = np.random.default_rng(0).random((2, 10_000))
    values[::3], errors[1::7] = np.nan, np.nan
    opt = Optimizer(bounds=SQUARE, method="spsa", study=path)
    outcomes = [Outcome(values, errors), Outcome(values[1:3]), Outcome(values[1:])]
    for trial, outcome in zip(opt.ask(3), outcomes, strict=True):
        opt._run.tell(trial, outcome, paired=False)
    for trial, outcome in zip(Optimizer(study=path).history, outcomes, strict=True):
        np.testing.assert_array_equal(trial.outcome.values, outcome.values)
        np.testing.assert_array_equal(trial.outcome.errors, outcome.errors)
    assert sql(path, "SELECT value FROM trials") == [(None,), (values[1],), (values[1],)]
    sql(path, "UPDATE trials SET errors = zeroblob(80000) WHERE id = 0")
    with pytest.raises(StudyError, match="trial 0 fails its checksum"):
        load(path)


def test_costs_notes_and_reports_are_saved_as_they_come(path):
    opt, other = (Optimizer(bounds=SQUARE, study=path) for _ in range(2))
    first, second = opt.ask(2)
    reports = [(1.0, 0.5), (2.5, math.inf), (2.5, math.nan)]
    for count, (reporter, report) in enumerate(zip((opt, other, opt), reports, strict=True), 1):
        assert reporter.report(first.id, *report)
        np.testing.assert_equal(load(path).history[0].reports, reports[:count])
    notes = {"who": "Zoë\udcff'); --", "$array": 0, "curve": [1, None, {"nan": math.nan}]}
    other.tell(first.id, Measurement(1, constraints=[-math.inf, 2], cost=0, notes=notes))
    second = opt.pending[0]
    other.report(second.id, 1, 2)
    opt.tell(second, Measurement(math.nan, cost=7.5, notes={"why": "spilt"}))
    for history in (opt.history, other.history, load(path).history):
        np.testing.assert_equal(
            [(t.reports, t.constraints, t.cost, t.notes) for t in history],
            [(reports, (-math.inf, 2), 0, notes), ([(1, 2)], (), 7.5, {"why": "spilt"})],
        )
    assert sql(path, "SELECT json_valid(constraints) FROM trials WHERE id = 0") == [(1,)]
    with pytest.raises(ValueError, match="has been told"):
        opt.report(first, 3, 0.1)


def test_further_facts_and_details_survive_a_run_that_does_not_know_them(path):
    table = np.asfortranarray(np.random.default_rng(0).random((1000, 20)))
    fact = {"rows": table, "names": np.array(["a", "é"]), "sigma": [None, table[0]]}
    opt = Optimizer(bounds=SQUARE, study=path)
    trial = opt.ask()
    with Database(path).writing() as file:
        file.set("candidates", fact)
        file.execute("""UPDATE trials SET details = '{"plate": 3}'""")
    opt.tell(trial, 1.0)
    minimize(q, bounds=SQUARE, budget=3, study=path)
    with Database(path).reading() as file:
        np.testing.assert_equal(file.fact("candidates"), fact)
    assert sql(path, "SELECT json_extract(details, '$.plate') FROM trials WHERE id = 0") == [(3,)]


def test_a_study_that_needs_a_later_feature_is_not_misread(path):
    Optimizer(bounds=SQUARE, study=path)
    with Database(path).writing() as file:
        file.set("head", file.fact("head") | {"needs": ["goals"], "goals": 3})
    for use in (load, lambda path: minimize(q, bounds=SQUARE, study=path)):
        with pytest.raises(StudyError, match="uses goals, which needs a later release"):
            use(path)


def test_a_windows_share_has_no_authority_in_its_uri(path):
    assert uri(PureWindowsPath(r"\\lab\share\a #1.db")) == "file:////lab/share/a%20%231.db"
    assert uri(PureWindowsPath(r"C:\runs\é.db")) == "file:///C:/runs/%C3%A9.db"
    Optimizer(bounds=SQUARE, study=path)
    with closing(
        sqlite3.connect(uri(Path(f"/{path}")), uri=True)
    ) as file:  # SQLite takes that form
        assert file.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.mark.parametrize("method", ["gp-newton", "bo", "spsa"])
def test_a_pickled_optimizer_goes_on_with_its_study(path, method):
    keywords = {"bounds": SQUARE, "budget": 12, "method": method, "rng": 0}
    original = opt = Optimizer(study=path, **keywords)
    while not opt.done:
        trial = opt.ask()
        opt = pickle.loads(pickle.dumps(opt))
        opt.tell(trial, q(trial.x))
    values = [trial.value for trial in minimize(q, **keywords).history]
    assert [t.value for t in opt.history] == [t.value for t in original.history] == values


def test_an_open_optimizer_follows_a_backup_that_is_put_back(path):
    opt = Optimizer(bounds=SQUARE, study=path)
    opt.tell(opt.ask(), 1.0)
    backup = path.read_bytes()
    opt.tell(opt.ask(), 2.0)
    path.write_bytes(backup)
    assert [trial.value for trial in opt.history] == [1.0]
    assert opt.ask().id == 1


def test_a_run_notices_that_its_file_was_replaced_or_has_gone(path):
    def f(x, trial):
        if trial.id == 2:
            os.replace(shutil.copy(path, path.with_name("copy")), path)
        if trial.id == 5:
            path.rename(path.with_name("moved.db"))
        return q(x)

    with pytest.raises(StudyError, match="has gone") as raised:
        minimize(f, bounds=SQUARE, study=path, pass_trial=True)
    assert (load(path.with_name("moved.db")).nfev, raised.value.result.nfev) == (5, 6)
