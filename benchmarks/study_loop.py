"""The run loop's own time per evaluation, with a method and an objective that do nothing."""

import time
from dataclasses import dataclass

import numpy as np

import thalweg
from thalweg.methods.protocol import Estimate, Method, Search


class IdleSearch(Search):
    batch, state = 2, None

    def __init__(self, dim):
        self.points = {count: np.zeros((count, dim)) for count in (1, 2)}

    def propose(self, ids):
        return self.points[len(ids)]

    def observe(self, trial, value, err):
        pass

    def estimate(self):
        return Estimate(point=self.points[1][0], value=0.0, value_err=0.0, noise=0.0, steps=0)


@dataclass(frozen=True)
class Idle(Method):
    name = "idle"

    def search(self, task):
        return IdleSearch(task.domain.dim)


def microseconds(dim, vectorized, budget):
    pair = np.zeros(2)
    f = (lambda X: pair) if vectorized else (lambda x: 0.0)
    start = time.process_time()
    thalweg.minimize(
        f, np.ones(dim), budget=budget, method=Idle(), vectorized=vectorized, progress=False
    )
    return (time.process_time() - start) / budget * 1e6


if __name__ == "__main__":
    for case in ((10, False, 20_000), (10, True, 20_000), (10_000, False, 10_000)):
        best = min(microseconds(*case) for _ in range(7))
        print(f"{case[0]:>6,} parameters{', two points a call' * case[1]}: {best:.1f} µs")
