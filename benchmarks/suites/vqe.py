"""thalweg on parametrised quantum circuits, beside the optimisers of qiskit-algorithms."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from qiskit_algorithms.optimizers import NFT

import thalweg
from benchmarks.peers.solvers import calibrated_spsa
from benchmarks.problems.circuits import Circuit, alternating, layered, spin_chain
from benchmarks.scoring import lead
from benchmarks.tables import Rows

FLOOR = 1e-3  # gaps below this count as equal


class Case(NamedTuple):
    """`shots` are in each basis. The start is uniform in ± `spread`."""

    ansatz: str
    qubits: int
    reps: int
    hamiltonian: str
    shots: int
    spread: float
    budget: int


CASES = {
    "real-8": Case("real", 4, 1, "ising", 500, np.pi, 300),
    "ring-15": Case("ring", 5, 2, "ising", 200, 0, 600),
    "su2-24": Case("su2", 4, 2, "random", 2000, np.pi, 800),
    "real-32": Case("real", 8, 3, "ising", 500, np.pi, 1200),
    "real-40": Case("real", 8, 4, "xxz", 1000, 0, 1500),
    "controlled-32": Case("controlled", 5, 3, "random", 500, np.pi, 1000),
    "hva-24": Case("alternating", 6, 12, "ising", 500, 0.2, 700),
    # No constant was chosen on these Hamiltonians, or on "rzz".
    "new-rzz-20": Case("rzz", 7, 1, "glass", 250, 0.3, 600),
    "new-rzz-39": Case("rzz", 6, 3, "glass", 1000, np.pi, 1200),
    "new-real-60": Case("real", 6, 9, "schwinger", 500, np.pi, 1800),
    "new-qaoa-10": Case("alternating", 7, 5, "graph", 500, 0.2, 250),
    "new-qaoa-22": Case("alternating", 7, 11, "graph", 500, 0.2, 600),
}
OTHERS = {
    "su2-200": Case("su2", 10, 9, "ising", 1000, np.pi, 6000),
    "scant-60": CASES["new-real-60"]._replace(budget=300),
}


def _ours(f, x0, periods, budget, seed, declared=True, batch_size=None):
    """With the bounds that Qiskit's VQE passes."""
    if batch_size:
        f = partial(np.apply_along_axis, f, 1)
    options = {"vectorized": bool(batch_size), "batch_size": batch_size, "rng": seed}
    options |= {"bounds": [(None, None)] * len(x0), "period": periods if declared else None}
    return thalweg.scipy_method(f, x0, maxfev=budget, **options)


def _nft(f, x0, periods, budget, seed, reset_interval):
    """It may pass `maxfev` by two, and then measures its answer."""
    return NFT(maxfev=budget - 3, reset_interval=reset_interval).minimize(f, x0)


def _spsa(f, x0, periods, budget, seed, averaged):
    optimiser = calibrated_spsa(budget, seed)
    optimiser.last_avg = optimiser.maxiter // 10 if averaged else 1
    return optimiser.minimize(f, x0)


PEERS = {
    "NFT": [partial(_nft, reset_interval=interval) for interval in (32, 4)],
    "SPSA": [partial(_spsa, averaged=averaged) for averaged in (False, True)],
}
OURS = {
    "thalweg": _ours,
    "no period": partial(_ours, declared=False),
    "by 8": partial(_ours, batch_size=8),
}


def energies(seeds: Sequence[int] = range(201, 211), cases: Sequence[str] = (*CASES,)) -> Rows:
    """The geometric mean of the answer's true energy above the ground state.

    All start from one point and are charged for every evaluation, calibration included. Each peer
    has the better of two settings in each case: NFT measures its level every 32 or 4 steps, and
    SPSA answers with its last point or the mean of the last tenth. thalweg is `scipy_method` with
    `period`; then without; then in batches of 8. Leads are over the better peer of
    each case, in digits. `--cases su2-200` has 200 angles, and `scant-60` a small budget.
    """
    digits: dict[str, list[np.ndarray]] = {name: [] for name in (*OURS, "peer")}
    errors = []
    for name in cases:
        case, logs = (CASES | OTHERS)[name], {}
        for solver, settings in (PEERS | {key: [own] for key, own in OURS.items()}).items():
            runs = np.array([[_play(own, case, seed) for seed in seeds] for own in settings])
            logs[solver] = min(np.log10(runs[..., 0].clip(FLOOR)), key=np.mean)
            errors += runs[0, :, 1].tolist() if solver in OURS else []
        yield {"circuit": name} | {solver: 10 ** own.mean() for solver, own in logs.items()}
        logs["peer"] = min((logs[peer] for peer in PEERS), key=np.mean)
        for solver, own in digits.items():
            own.append(-logs[solver])
    for solver in OURS:
        yield {"against the better peer": solver} | lead(digits[solver], digits["peer"])
    beyond = sum(not error <= 3 for error in errors)
    yield {"runs": len(errors), "median error of fun, in bars": np.median(errors), "over 3": beyond}


def _play(solver, case: Case, seed: int) -> tuple[float, float]:
    """The gap, and the error of the value that is reported, in its own standard errors."""
    rng, calls = np.random.default_rng([seed, case.qubits]), 0
    hamiltonian = spin_chain(case.hamiltonian, case.qubits, rng)
    if case.ansatz == "alternating":
        ansatz = alternating(hamiltonian[0], case.reps)
    else:
        ansatz = layered(case.ansatz, case.qubits, case.reps)
    circuit = Circuit(ansatz, hamiltonian)
    start = case.spread * rng.uniform(-1, 1, circuit.dim)

    def f(x):
        nonlocal calls
        calls += 1
        return circuit.measure(x, case.shots, rng)

    found = solver(f, start, ansatz.periods, case.budget, seed)
    assert calls <= case.budget
    error = abs(found.fun - circuit.energy(found.x)) / (getattr(found, "fun_err", 0) or np.nan)
    return circuit.gap(found.x), error
