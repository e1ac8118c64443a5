"""thalweg as the optimiser of qiskit-algorithms' VQE."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_algorithms import VQE

import thalweg
from benchmarks.peers.solvers import calibrated_spsa
from benchmarks.problems.ising import hadamard, real_amplitudes_state
from benchmarks.tables import Rows

SHOTS = 256  # in each of the two bases
CASES = [(3, 1, 200), (4, 2, 500), (6, 4, 1500)]  # qubits, entangling layers, evaluations


def energies(seeds: Sequence[int] = range(1, 13)) -> Rows:
    """The answer's true energy above the ground state of an Ising chain, with `real_amplitudes`.

    All have their defaults, start from one random point and are charged for every evaluation,
    calibration included.
    """
    for qubits, layers, budget in CASES:
        circuit = real_amplitudes(qubits, reps=layers)
        gaps = np.transpose([_contest(circuit, budget, seed) for seed in seeds])
        names = ["Qiskit's SPSA", "scipy_method", "with half the evaluations", "conjugate-spsa"]
        for name, own in zip(names, gaps, strict=True):
            row = {f"{circuit.num_parameters} angles, {budget} evaluations": name}
            wins = f"{sum(own < gaps[0])} of {len(seeds)}"
            yield row | {"median": np.median(own), "mean": own.mean(), "below Qiskit": wins}


def _contest(circuit, budget, seed):
    def gap(optimiser, allowed=budget):
        rng = np.random.default_rng([seed, circuit.num_qubits])
        chain = Chain(circuit.num_qubits, rng)
        start = rng.uniform(-np.pi, np.pi, circuit.num_parameters)
        vqe = VQE(chain, circuit, optimiser, initial_point=start)
        point = vqe.compute_minimum_eigenvalue(chain.operator).optimal_point
        assert chain.calls <= allowed
        return chain.gap(circuit, point)

    ours = partial(thalweg.scipy_method, period=2 * np.pi, rng=seed)
    return [
        gap(calibrated_spsa(budget, seed)),
        *(gap(partial(ours, maxfev=n), n) for n in (budget, budget // 2)),
        gap(partial(ours, maxfev=budget, method="conjugate-spsa")),
    ]


class Chain:
    """The Hamiltonian, and an estimator that draws shots from the exact state.

    Qiskit's own simulator draws the same shots, in many times as long.
    """

    def __init__(self, qubits, rng):
        self.rng, self.calls, field = rng, 0, rng.uniform(0.6, 1.4)
        terms = [("ZZ", [q, q + 1], -1) for q in range(qubits - 1)]
        terms += [("X", [q], -field) for q in range(qubits)]
        self.operator = SparsePauliOp.from_sparse_list(terms, qubits)
        self.matrix, self.turn = self.operator.to_matrix().real, hadamard(qubits)
        # The couplings are diagonal as they stand, and the field after a Hadamard on each qubit.
        self.levels = self.matrix.diagonal(), (self.turn @ self.matrix @ self.turn).diagonal()

    def run(self, pubs):
        [(circuit, _, points)] = pubs
        states = (real_amplitudes_state(circuit.num_qubits, point) for point in points)
        values = np.array([self._measure(state) for state in states])
        outcome = SimpleNamespace(data=SimpleNamespace(evs=values), metadata={})
        return SimpleNamespace(result=lambda: [outcome])

    def _measure(self, state):
        self.calls += 1
        counts = (self.rng.multinomial(SHOTS, s**2 / (s @ s)) for s in (state, self.turn @ state))
        return sum(c @ levels for c, levels in zip(counts, self.levels, strict=True)) / SHOTS

    def gap(self, circuit, point):
        state = real_amplitudes_state(circuit.num_qubits, point)
        assert np.allclose(state, Statevector(circuit.assign_parameters(point)).data)
        return state @ self.matrix @ state - np.linalg.eigvalsh(self.matrix)[0]
