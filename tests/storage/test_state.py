"""A search's state as plain data: it comes back exactly, or the result says that it did not."""

import json
import math
import re
import sqlite3
import sys
import types
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest

from thalweg import Optimizer, TrialState, load, minimize
from thalweg.methods.choose import METHODS
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Method, Search
from thalweg.running import checkpoints
from thalweg.running.driver import Driver
from thalweg.storage.database import Database
from thalweg.storage.plain import NotPlain, structure, unstructure

SQUARE = [(0, 1), (0, 1)]


def q(x):
    return float(np.sum((x - 0.3) ** 2))


def values(result):
    return [trial.value for trial in result.history]


class Span(NamedTuple):
    low: float
    high: np.ndarray


@dataclass(frozen=True)
class Inner:
    matrix: np.ndarray
    derived: int = field(init=False, default=3)


@dataclass(frozen=True)
class Special(Inner):
    more: int = 0


@dataclass
class Everything:
    inner: dict[int, list[Inner | None]]
    span: Span
    ids: set[int]
    state: TrialState
    loose: dict
    count: int
    either: float | np.ndarray
    later: "Inner | None" = None
    derived: int = field(init=False, default=3)


@dataclass
class Holder:
    anything: Any = None
    inner: Inner | None = None


@pytest.fixture
def round_trip(path):
    def through_the_file(value, template=None):
        Optimizer(bounds=SQUARE, study=path)
        with Database(path).writing() as file:
            file.set("test", unstructure(value))
            return structure(file.fact("test"), type(value), template)

    return through_the_file


def test_plain_data_come_back_exactly(round_trip):
    matrix = np.asfortranarray(np.arange(12.0).reshape(4, 3))
    loose = {1: "a", "1": [2**70, -math.inf, math.nan], (2, 3): {"$array": 0}, None: np.array(5)}
    inner = {7: [Inner(matrix[::2]), None], 8: [Inner(np.empty((0, 2), np.int8))]}
    span = Span(0.1, np.array([True]))
    value = Everything(inner, span, {4}, TrialState.FAILED, loose, 2.5, matrix, Inner(matrix))
    value.derived = 4
    copy = round_trip(value)
    assert repr(copy) == repr(value)
    for array in (copy.either, copy.inner[7][0].matrix):
        assert array.flags.f_contiguous and array.flags.writeable
    assert round_trip(Holder([np.float32(0.5), np.True_, np.int64(3)])) == Holder([0.5, True, 3])


def test_tensors_come_back_exactly(round_trip):
    torch = pytest.importorskip("torch")
    for tensor in (torch.rand(2, 3).T.bfloat16(), torch.tensor(1.5), torch.ones(0, 2).bool()):
        copy = round_trip(Holder(tensor), torch.empty(0)).anything
        assert copy.dtype == tensor.dtype and torch.equal(copy, tensor)


@pytest.mark.parametrize(
    "value",
    [
        *map(Holder, (q, b"x", 1j, deque([1], 3), np.array([q]), np.ma.masked_array([1.0]))),
        Holder([Inner(np.zeros(1))]),
        Holder(inner=Special(np.zeros(1))),
        Holder(inner=3),
    ],
)
def test_what_would_come_back_changed_is_refused(round_trip, value):
    with pytest.raises(NotPlain):
        round_trip(value)


@pytest.mark.parametrize("method", METHODS)
def test_sqlite_and_numpy_alone_can_read_a_state(path, method, tmp_path):
    minimize(q, bounds=SQUARE, budget=12, method=method, study=path)
    with closing(sqlite3.connect(path)) as file:
        text, data = file.execute("SELECT value, data FROM facts WHERE name = 'search'").fetchone()
    assert "state" in json.loads(text)["search"]["driver"]
    (tmp_path / "arrays").write_bytes(data)
    with (tmp_path / "arrays").open("rb") as arrays:
        assert np.load(arrays).shape == (2,)


def test_the_manual_s_own_method_resumes_with_no_further_code(path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    (source,) = [
        code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "Elite(M" in code
    ]
    monkeypatch.setitem(sys.modules, "elite", elite := types.ModuleType("elite"))
    exec(source, vars(elite))
    keywords = {"bounds": SQUARE, "budget": 60, "method": elite.Elite(samples=6), "rng": 0}
    for stop in (5, 22, 41):
        minimize(q, study=path, callback=lambda r, stop=stop: r.nfev == stop, **keywords)
    whole = minimize(q, **keywords)
    resumed = minimize(q, study=path)  # the file has the settings, and the program the class
    assert (values(resumed), resumed.message) == (values(whole), whole.message)


@dataclass(frozen=True)
class Random(Method):
    name = "random"
    keeps: str = "nothing"

    def search(self, task):
        return RandomSearch(task, {"function": q, "record": Inner(task.start)}.get(self.keeps))


class RandomSearch(Search):
    state: Holder

    def __init__(self, task, kept):
        self.task, self.kept = task, kept

    def propose(self, ids):
        self.state = Holder(self.kept)
        return self.task.domain.from_cube(self.task.rng.random((len(ids), 2)))

    def observe(self, trial, value, err):
        pass

    def estimate(self):
        return best_measurement(self.task)


@pytest.mark.parametrize(
    ("keeps", "why"),
    [("nothing", None), ("function", "a function is not plain"), ("record", "annotations of Hol")],
)
def test_a_state_that_cannot_be_restored_is_said_in_the_result(path, keeps, why):
    keywords = {"bounds": SQUARE, "budget": 6, "method": Random(keeps), "study": path}
    assert "rebuilt" not in minimize(q, callback=lambda r: r.nfev == 3, **keywords).message
    r = minimize(q, **keywords)
    assert len(set(values(r))) == 6
    assert "rebuilt" not in r.message if why is None else why in r.message


def test_a_state_from_other_code_is_never_even_tried(path, monkeypatch):
    minimize(q, bounds=SQUARE, budget=6, study=path)
    monkeypatch.setattr(Driver, "restore", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        load(path)
    for changed in ({"noise": 0}, {"budget": 7}):
        (copy := path.with_name("copy.db")).write_bytes(path.read_bytes())
        assert "rebuilt" not in Optimizer(study=copy, **changed).result().message
    monkeypatch.setattr(checkpoints, "release", lambda: "99.0")
    assert "rebuilt" not in load(path).message
