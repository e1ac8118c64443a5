"""Parametrised quantum circuits and their energies, on a state vector in NumPy.

Qubit q is bit q of a state's index, as in Qiskit. A layer is a function from the state and all the
angles to the next state.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

Layer = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Gates after which measuring Z measures Z, X and Y.
BASES = np.eye(2), np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([[1, -1j], [1, 1j]]) / 2**0.5
GENERATORS = {"x": np.array([[0, -1j], [-1j, 0]]), "y": np.array([[0.0, -1], [1, 0]])}  # −iσ


class Ansatz(NamedTuple):
    """Layers that act on |0…0⟩, and each angle's period."""

    qubits: int
    layers: list[Layer]
    periods: np.ndarray


@cache
def spins(qubits: int) -> np.ndarray:
    """(2^qubits, qubits): the eigenvalues of each Z."""
    return 1.0 - 2 * (np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1)


def _kron(gates: np.ndarray) -> np.ndarray:
    def pair(low, high):
        return (high[:, None, :, None] * low[:, None, :]).reshape(2 * len(low), -1)

    return reduce(pair, gates)


def _halves(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A gate for each qubit, as one matrix for the high bits and one for the low."""
    return _kron(gates[len(gates) // 2 :]), _kron(gates[: len(gates) // 2])


def _apply(high: np.ndarray, low: np.ndarray, state: np.ndarray) -> np.ndarray:
    return (high @ state.reshape(len(high), -1) @ low.T).ravel()


@lru_cache(64)  # a search that turns one angle leaves the other layers as they were
def _rotation_halves(axis: str, *angles: float) -> tuple[np.ndarray, np.ndarray]:
    half = np.array(angles)[:, None, None] / 2
    return _halves(np.cos(half) * BASES[0] + np.sin(half) * GENERATORS[axis])


def _rotations(axis: str, index: np.ndarray, state: np.ndarray, x: np.ndarray) -> np.ndarray:
    return _apply(*_rotation_halves(axis, *x[index].tolist()), state)


def _mixer(index: np.ndarray, state: np.ndarray, x: np.ndarray) -> np.ndarray:
    return _rotations("x", index, state, 2 * x)


def _phases(levels: np.ndarray, index: np.ndarray, state: np.ndarray, x: np.ndarray) -> np.ndarray:
    return state * np.exp(-0.5j * (levels @ x[index]))


def _controlled_ry(control: int, angle: int, state: np.ndarray, x: np.ndarray) -> np.ndarray:
    """On the next qubit."""
    state = state.reshape(-1, 2, 2, 2**control).copy()
    gate = np.cos(x[angle] / 2) * BASES[0] + np.sin(x[angle] / 2) * GENERATORS["y"]
    state[:, :, 1] = gate @ state[:, :, 1]
    return state.ravel()


def layered(kind: str, qubits: int, reps: int) -> Ansatz:
    """Layers of RY, and between them gates on neighbours.

    "real" and "su2" are Qiskit's `real_amplitudes` and `efficient_su2`, which has RZ after each RY.
    "ring" has CZ round a ring, and "controlled" has controlled RY, whose period is 4π. "rzz" has
    RZZ with an angle for each bond, and RX for RY after the first layer.
    """
    z, source, layers, periods = spins(qubits), np.arange(2**qubits), [], []
    for q in range(qubits - 1):
        source = source ^ ((source >> q & 1) << q + 1)
    signs = np.where((z < 0) & (np.roll(z, 1, axis=1) < 0), -1, 1).prod(1)

    def fresh(count, period=2 * np.pi):
        periods.extend([period] * count)
        return np.arange(len(periods) - count, len(periods))

    for rep in range(reps + 1):
        if rep and kind == "controlled":
            layers += [partial(_controlled_ry, q, *fresh(1, 4 * np.pi)) for q in range(qubits - 1)]
        elif rep and kind == "rzz":
            layers.append(partial(_phases, z[:, 1:] * z[:, :-1], fresh(qubits - 1)))
        elif rep:
            layers.append(lambda state, _: state * signs if kind == "ring" else state[source])
        layers.append(partial(_rotations, "x" if rep and kind == "rzz" else "y", fresh(qubits)))
        if kind == "su2":
            layers.append(partial(_phases, z, fresh(qubits)))
    return Ansatz(qubits, layers, np.array(periods))


def alternating(levels: np.ndarray, reps: int) -> Ansatz:
    """QAOA, or the Hamiltonian ansatz: from |+…+⟩, exp(−iγ `levels`) and RX(2β) by turns."""
    qubits = len(levels).bit_length() - 1
    layers: list[Layer] = [lambda state, _: np.full(len(state), len(state) ** -0.5)]
    for rep in range(reps):
        layers.append(partial(_phases, 2 * levels[:, None], np.array([2 * rep])))
        layers.append(partial(_mixer, np.full(qubits, 2 * rep + 1)))
    return Ansatz(qubits, layers, np.full(2 * reps, 2 * np.pi))


def spin_chain(kind: str, qubits: int, rng: np.random.Generator) -> np.ndarray:
    """A Hamiltonian, (3, 2^qubits): the eigenvalues of its parts in Z, in X and in Y.

    "ising" has a transverse field, "xxz" is a Heisenberg ring, "random" has terms on random pairs
    and fours of qubits, and "cut" is MaxCut on a ring with random chords. "schwinger" is the
    Schwinger model, "glass" a spin glass in a field, and "graph" MaxCut with half of all edges.
    """
    z, levels = spins(qubits), np.zeros((3, 2**qubits))
    bonds = z * np.roll(z, 1, axis=1)
    if kind == "ising":
        levels[:2] = -bonds[:, 1:].sum(1), -rng.uniform(0.6, 1.4) * z.sum(1)
    elif kind == "xxz":
        levels = np.outer([rng.uniform(0.5, 1.5), 1, 1], bonds.sum(1))
    elif kind == "random":
        levels[0] = z @ rng.normal(size=qubits)
        for basis, size in [(0, 2), (0, 2), (1, 2), (1, 4), (2, 4)] * (qubits // 2):
            levels[basis] += rng.normal(0, 0.4) * z[:, rng.permutation(qubits)[:size]].prod(1)
    elif kind == "schwinger":
        stagger = (-1) ** np.arange(qubits)
        flux = np.cumsum(z + stagger, axis=1)[:, :-1] / 2
        levels[0] = (flux**2).sum(1) + rng.uniform(-0.5, 0.5) * z @ stagger
        levels[1:] = bonds[:, 1:].sum(1) / 2
    elif kind == "glass":
        couplings = np.triu(rng.normal(0, qubits**-0.5, (qubits, qubits)), 1)
        levels[:2] = (z @ couplings * z).sum(1), -0.7 * z.sum(1)
    elif kind == "graph":
        levels[0] = (z @ np.triu(rng.random((qubits, qubits)) < 0.5, 1) * z).sum(1)
    else:
        chords = rng.permutation(qubits)[: qubits // 2 * 2].reshape(-1, 2)
        levels[0] = bonds.sum(1) + z[:, chords].prod(2).sum(1)
    return levels


class Circuit:
    """An ansatz with a Hamiltonian."""

    def __init__(self, ansatz: Ansatz, hamiltonian: np.ndarray) -> None:
        self.ansatz, self.dim, size = ansatz, len(ansatz.periods), 2**ansatz.qubits
        self.parts = [
            (_halves(np.array([basis] * ansatz.qubits)), levels)
            for basis, levels in zip(BASES, hamiltonian, strict=True)
            if levels.any()
        ]
        operator = LinearOperator((size, size), self._hamiltonian_times, dtype=complex)
        start = np.random.default_rng(0).random(size)
        self.ground = float(eigsh(operator, 1, which="SA", v0=start)[0][0])

    def _hamiltonian_times(self, state: np.ndarray) -> np.ndarray:
        return sum(
            _apply(high.conj().T, low.conj().T, levels * _apply(high, low, state))
            for (high, low), levels in self.parts
        )

    def state(self, x: np.ndarray) -> np.ndarray:
        state = np.eye(1, 2**self.ansatz.qubits)[0]
        for layer in self.ansatz.layers:
            state = layer(state, x)
        return state

    def _chances(self, x: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        state = self.state(np.asarray(x))
        return [(abs(_apply(*turn, state)) ** 2, levels) for turn, levels in self.parts]

    def energy(self, x: np.ndarray) -> float:
        return float(sum(chances @ levels for chances, levels in self._chances(x)))

    def gap(self, x: np.ndarray) -> float:
        return self.energy(x) - self.ground

    def measure(self, x: np.ndarray, shots: int, rng: np.random.Generator) -> float:
        """The mean of so many shots in each basis."""
        parts = self._chances(x)
        return float(sum(rng.multinomial(shots, p / p.sum()) @ own for p, own in parts)) / shots
