"""The benchmarks' runner, and the commands that the manual quotes. Nothing is timed here."""

import os
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.__main__ import main, parser_for
from benchmarks.catalogue import BENCHMARKS
from benchmarks.problems import circuits
from benchmarks.problems.data import sample
from benchmarks.problems.problem import Problem
from benchmarks.scoring import lead, play
from benchmarks.suites import arena
from benchmarks.suites.gp import evidence
from thalweg import Choice, Integer, Real, gp

ROOT = Path(__file__).parent.parent
MANUAL = "".join(p.read_text("utf-8") for p in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
# In backticks a command may run over lines; in a block it ends with its line.
QUOTED = re.findall(r"(?<=`)python -m benchmarks\s[^`]+|^python -m benchmarks .+", MANUAL, re.M)
# The page of figures gives only the name and the options. A hyphen marks one that is gone.
QUOTED += [
    f"python -m benchmarks {command}"
    for command in re.findall(r"`([^`]+)`", (ROOT / "docs/performance.md").read_text("utf-8"))
    if (name := command.split()[0]) in BENCHMARKS or re.fullmatch(r"[a-z]+(-[a-z]+)+", name)
    if name != "trust-exact"
]


def test_the_list_has_a_line_for_each_benchmark(capsys):
    main([])
    listed = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()[2:]]
    assert listed == [[name, summary] for name, (_, summary) in BENCHMARKS.items()]


def test_every_suite_is_in_the_list():
    suites = {path.stem for path in ROOT.glob("benchmarks/suites/[!_]*.py")}
    assert suites == {target.partition(":")[0] for target, _ in BENCHMARKS.values()}


def test_the_manual_quotes_only_benchmarks_that_exist():
    assert QUOTED
    assert {command.split()[3] for command in QUOTED} <= BENCHMARKS.keys()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_loads_and_takes_the_options_that_the_manual_gives(name):
    if BENCHMARKS[name][0].startswith("torch:") and not find_spec("torch"):
        pytest.skip("needs torch")
    parser = parser_for(name)
    assert BENCHMARKS[name][1] in parser.format_help()
    for words in (shlex.split(command, comments=True)[3:] for command in QUOTED):
        if words[0] == name:
            parser.parse_args(words[1:])


def test_an_unknown_name_is_refused():
    with pytest.raises(SystemExit, match="no benchmark 'arenna'"):
        main(["arenna"])


def test_a_pattern_that_matches_nothing_is_refused(monkeypatch):
    monkeypatch.setattr(os, "environ", {})  # where the runner sets the number of threads
    with pytest.raises(SystemExit, match="no problem matches"):
        main(["edges", "--problems", "no such problem"])


def test_the_timed_evidence_is_the_public_one():
    X, y = sample("friedman", 20)
    public = gp.GaussianProcess(gp.Matern(), noise=0.1**0.5, mean=0).condition(X, y)
    assert evidence(X, y) == pytest.approx(public.log_evidence)


def test_the_arena_keeps_its_runs_and_plays_none_twice(tmp_path, monkeypatch):
    out = tmp_path / "runs.csv"
    options = {"tracks": ["applied"], "seeds": [1], "problems": "median-fit-0", "out": out}
    rows = list(arena.run(["thalweg:spsa"], [0.1], **options))
    assert pd.read_csv(out).evals.tolist() == [40]
    assert "cma ×1, recorded" in [row.get("thalweg:spsa ×0.1 against") for row in rows]
    monkeypatch.delattr(arena, "play")
    assert list(arena.run(["thalweg:spsa"], [0.1], **options)) == rows == list(arena.report([out]))


def test_a_peer_is_scored_on_its_best_feasible_point():
    problem = Problem({"x": Real(0, 1)}, lambda p: (p["x"], [0.5 - p["x"]]), start={"x": 0.9})
    run = play("optuna_tpe", problem, seed=1, share=0.25)
    assert run.meter.count == 15
    assert 0.5 <= run.answer["x"] < 0.9


def test_random_points_give_each_level_its_share():
    problem = Problem({"n": Integer(1, 4), "c": Choice([1, 2, 3, 4])}, sum)
    rng = np.random.default_rng(0)
    points = pd.DataFrame(problem.random_point(rng) for _ in range(2000))
    assert np.allclose(points.apply(pd.Series.value_counts, normalize=True), 0.25, atol=0.03)


def test_a_lead_is_the_paired_mean_and_its_standard_error():
    assert lead([3, 1, 5], [1, 2, 0]) == {"lead": "+2.000", "±": "1.732", "won": 2, "lost": 1}


@pytest.mark.parametrize("kind", ["real", "su2", "controlled", "alternating"])
def test_the_circuits_agree_with_qiskit(kind):
    library = pytest.importorskip("qiskit.circuit.library")
    from qiskit.quantum_info import SparsePauliOp, Statevector

    rng, qubits = np.random.default_rng(0), 3
    bonds = [[0, 1], [1, 2], [2, 0]]
    terms = [(2 * pauli, bond, 1) for pauli in "XYZ" for bond in bonds] + [("Z", [0], 0.4)]
    operator = SparsePauliOp.from_sparse_list(terms, qubits)
    z = circuits.spins(qubits)
    levels = np.tile((z * np.roll(z, 1, axis=1)).sum(1), (3, 1))
    if kind == "alternating":
        ansatz, x = circuits.alternating(levels[0].copy(), 2), rng.uniform(-3, 3, 4)
        cost = SparsePauliOp.from_sparse_list([("ZZ", bond, 1) for bond in bonds], qubits)
        theirs = library.qaoa_ansatz(cost, reps=2).assign_parameters(x[[1, 3, 0, 2]])
    else:
        ansatz = circuits.layered(kind, qubits, 2)
        x = rng.uniform(-3, 3, len(ansatz.periods))
        theirs = {
            "real": library.real_amplitudes(qubits, reps=2),
            "su2": library.efficient_su2(qubits, reps=2),
            "controlled": library.n_local(qubits, "ry", "cry", "linear", reps=2),
        }[kind].assign_parameters(x)
    levels[0] += 0.4 * z[:, 0]
    ours = circuits.Circuit(ansatz, levels)
    assert ours.energy(x) == pytest.approx(Statevector(theirs).expectation_value(operator).real)
    assert ours.ground == pytest.approx(np.linalg.eigvalsh(operator.to_matrix())[0])
    assert ours.measure(x, 10**8, rng) == pytest.approx(ours.energy(x), abs=2e-3)
