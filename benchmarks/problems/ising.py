"""The ground state of a transverse-field Ising chain, sought by a circuit with few shots."""

import numpy as np
from scipy import linalg

from benchmarks.problems.problem import Problem


def hadamard(qubits: int) -> np.ndarray:
    return linalg.hadamard(2**qubits) / 2 ** (qubits / 2)


def rotate(state: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """An RY gate on each qubit."""
    for q, (c, s) in enumerate(zip(np.cos(angles / 2), np.sin(angles / 2), strict=True)):
        state = (np.array([[c, -s], [s, c]]) @ state.reshape(-1, 2, 2**q)).ravel()
    return state


def ising_vqe(seed: int, qubits: int = 4, layers: int = 3, shots: int = 128) -> Problem:
    """The energy after layers of RY, with CZs on neighbours between them."""
    field = np.random.default_rng(seed).uniform(0.6, 1.4)
    spins = 1 - 2 * (np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1)
    zz, z = (spins[:, :-1] * spins[:, 1:]).sum(1), spins.sum(1)
    entangle = np.where((spins[:, :-1] < 0) & (spins[:, 1:] < 0), -1, 1).prod(1)
    turn = hadamard(qubits)

    def outcomes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        state = np.eye(2**qubits)[0]
        for layer, angles in enumerate(np.pi * (2 * x - 1).reshape(layers, qubits)):
            state = rotate(state * entangle if layer else state, angles)
        return state**2, (turn @ state) ** 2

    def mean(x: np.ndarray) -> float:
        pz, px = outcomes(x)
        return float(-pz @ zz - field * px @ z)

    def draw(x: np.ndarray, rng: np.random.Generator) -> float:
        pz, px = (rng.multinomial(shots, p / p.sum()) / shots for p in outcomes(x))
        return float(-pz @ zz - field * px @ z)

    energy = -np.diag(zz) - field * turn @ np.diag(z) @ turn
    return Problem(qubits * layers, mean, np.linalg.eigvalsh(energy)[0], 500, draw, name="vqe")
