"""Draws from a density by differential evolution (ter Braak, 2006), which needs no scale."""

from collections.abc import Callable

import numpy as np

SETTLING, APART, KEPT = 200, 15, 16  # steps before the first draws, and between so many sets


def ensemble_draws(
    energy: Callable[[np.ndarray], np.ndarray], walkers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(KEPT · n, d) draws from exp(−energy), given n walkers at which it is finite.

    Half of them move at a time, each by a share of the difference between two of the others.
    """
    walkers, (count, dim), draws = walkers.copy(), walkers.shape, []
    energies, halves = energy(walkers), np.array_split(np.arange(count), 2)
    for step in range(1, SETTLING + APART * KEPT + 1):
        for own, others in (halves, halves[::-1]):
            first, second = walkers[rng.choice(others, (2, len(own)))]
            # Short moves get round the bends that the usual length cannot.
            shares = 2.38 / np.sqrt(2 * dim) * 10 ** rng.uniform(-1, 0, (len(own), 1))
            there = energy(proposed := walkers[own] + shares * (first - second))
            accepted = there - energies[own] < rng.exponential(size=len(own))
            walkers[own[accepted]], energies[own[accepted]] = proposed[accepted], there[accepted]
        if step > SETTLING and not (step - SETTLING) % APART:
            draws.append(walkers.copy())
    return np.concatenate(draws)
