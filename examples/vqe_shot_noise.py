"""Find the ground state of an Ising chain from few shots, with Qiskit's VQE and two optimisers."""

from functools import partial

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import BackendEstimatorV2
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_algorithms import VQE
from qiskit_algorithms.optimizers import NFT

import thalweg

BUDGET, SHOTS = 150, 256

chain = SparsePauliOp(["ZZII", "IZZI", "IIZZ", "XIII", "IXII", "IIXI", "IIIX"], [-1] * 7)
ansatz = real_amplitudes(4, reps=1)
start = np.random.default_rng(0).uniform(-np.pi, np.pi, ansatz.num_parameters)
optimisers = {
    "thalweg": partial(thalweg.scipy_method, maxfev=BUDGET, period=2 * np.pi, rng=0),
    "Qiskit's NFT": NFT(maxfev=BUDGET),
}

print(f"ground state: {np.linalg.eigvalsh(chain.to_matrix())[0]:.3f}")
for name, optimiser in optimisers.items():
    estimator = BackendEstimatorV2(
        backend=BasicSimulator(), options={"default_precision": SHOTS**-0.5}
    )
    found = VQE(estimator, ansatz, optimiser, initial_point=start).compute_minimum_eigenvalue(chain)
    state = Statevector(ansatz.assign_parameters(found.optimal_point))
    true = state.expectation_value(chain).real
    print(f"{name}: reports {found.eigenvalue:.3f}, where the true energy is {true:.3f}")
