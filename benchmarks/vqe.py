"""`scipy_method` beside Qiskit's SPSA, as the optimiser of qiskit-algorithms' VQE under shot noise.

    python benchmarks/vqe.py [--seeds 1 2 3]

The Hamiltonian is an Ising chain in a transverse field, and the circuit `real_amplitudes`. Both
optimisers have their defaults, start from one random point and are charged for every evaluation,
calibration included. The score is the true energy of the answer above the ground state.
"""

import argparse
from functools import partial
from types import SimpleNamespace

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_algorithms import VQE
from qiskit_algorithms.optimizers import SPSA
from qiskit_algorithms.utils import algorithm_globals
from scipy.linalg import hadamard
from threadpoolctl import threadpool_limits

import thalweg

SHOTS = 256  # in each of the two bases
CASES = [(3, 1, 200), (4, 2, 500), (6, 4, 1500)]  # qubits, entangling layers, evaluations


class Chain:
    """The Hamiltonian, and an estimator that draws shots from the exact state.

    Qiskit's own simulator draws the same shots, in many times as long.
    """

    def __init__(self, qubits, rng):
        self.rng, self.calls, field = rng, 0, rng.uniform(0.6, 1.4)
        terms = [("ZZ", [q, q + 1], -1) for q in range(qubits - 1)]
        terms += [("X", [q], -field) for q in range(qubits)]
        self.operator = SparsePauliOp.from_sparse_list(terms, qubits)
        self.matrix, self.turn = (
            self.operator.to_matrix().real,
            hadamard(2**qubits) / 2 ** (qubits / 2),
        )
        # The couplings are diagonal as they stand, and the field after a Hadamard on each qubit.
        self.levels = self.matrix.diagonal(), (self.turn @ self.matrix @ self.turn).diagonal()

    def run(self, pubs):
        [(circuit, _, points)] = pubs
        values = np.array([self._measure(state_of(circuit, point)) for point in points])
        outcome = SimpleNamespace(data=SimpleNamespace(evs=values), metadata={})
        return SimpleNamespace(result=lambda: [outcome])

    def _measure(self, state):
        self.calls += 1
        counts = (self.rng.multinomial(SHOTS, s**2 / (s @ s)) for s in (state, self.turn @ state))
        return sum(c @ levels for c, levels in zip(counts, self.levels, strict=True)) / SHOTS

    def gap(self, circuit, point):
        state = state_of(circuit, point)
        assert np.allclose(state, Statevector(circuit.assign_parameters(point)).data)
        return state @ self.matrix @ state - np.linalg.eigvalsh(self.matrix)[0]


def state_of(circuit, point):
    """Layers of RY, with CNOTs from each qubit to the next between them, the last pair first."""
    qubits = circuit.num_qubits
    index, state = np.arange(2**qubits), np.eye(2**qubits)[0]
    for layer, angles in enumerate(np.reshape(point, (-1, qubits))):
        for q in reversed(range(qubits - 1 if layer else 0)):
            state = state[index ^ ((index >> q & 1) << q + 1)]
        for q, (c, s) in enumerate(zip(np.cos(angles / 2), np.sin(angles / 2), strict=True)):
            state = (np.array([[c, -s], [s, c]]) @ state.reshape(-1, 2, 2**q)).ravel()
    return state


def solve(optimiser, budget, circuit, seed):
    rng = np.random.default_rng([seed, circuit.num_qubits])
    chain, start = (
        Chain(circuit.num_qubits, rng),
        rng.uniform(-np.pi, np.pi, circuit.num_parameters),
    )
    algorithm_globals.random_seed = seed
    vqe = VQE(chain, circuit, optimiser, initial_point=start)
    point = vqe.compute_minimum_eigenvalue(chain.operator).optimal_point
    assert chain.calls <= budget
    return chain.gap(circuit, point)


def contest(circuit, budget, seed):
    ours = partial(thalweg.scipy_method, period=2 * np.pi, rng=seed)
    return [
        solve(SPSA(maxiter=(budget - 51) // 2), budget, circuit, seed),
        *(solve(partial(ours, maxfev=n), n, circuit, seed) for n in (budget, budget // 2)),
        solve(partial(ours, maxfev=budget, method="conjugate-spsa"), budget, circuit, seed),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1, 13))
    seeds = parser.parse_args().seeds
    print("angles, evaluations: median (mean) for Qiskit's SPSA, thalweg, half, conjugate-spsa")
    for qubits, layers, evaluations in CASES:
        ansatz = real_amplitudes(qubits, reps=layers)
        with threadpool_limits(1):
            gaps = np.transpose([contest(ansatz, evaluations, seed) for seed in seeds])
        cells = ", ".join(f"{np.median(row):.3f} ({row.mean():.3f})" for row in gaps)
        wins = f"thalweg is lower in {(gaps[1] < gaps[0]).sum()} of {len(seeds)}"
        print(f"{ansatz.num_parameters}, {evaluations}: {cells}; {wins}", flush=True)
