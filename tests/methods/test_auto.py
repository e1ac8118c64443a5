"""What `auto` picks, and that it leaves no hole between few parameters and many."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

from thalweg import Choice, Integer, Optimizer, Real, minimize

ANGLE = Real(0, 360, periodic=True)
MIXED = {f"x{i}": Real(0, 1) for i in range(30)} | {"kind": Choice(["a", "b"])}


@pytest.mark.parametrize(
    ("keywords", "picked"),
    [
        ({"x0": np.ones(20), "budget": 10**5}, "gp-newton"),
        ({"x0": np.ones(21)}, "conjugate-spsa"),
        ({"x0": np.ones(40), "budget": 100}, "gp-newton"),
        ({"x0": np.ones(200), "budget": 100}, "conjugate-spsa"),
        ({"x0": np.ones(40), "pass_seed": True}, "spsa"),
        ({"x0": np.ones(40), "constraints": LinearConstraint(np.ones(40), 0, 50)}, "gp-newton"),
        ({"bounds": [Integer(0, 50)] * 40}, "conjugate-spsa"),
        ({"bounds": [Integer(0, 1)] * 300}, "vo"),
        ({"bounds": [ANGLE] * 7}, "gp-newton"),
        ({"bounds": [ANGLE] * 8}, "sinusoid"),
        ({"bounds": [(-3.14, 3.14), (0, 4 * np.pi)] * 4, "budget": 100}, "sinusoid"),
        ({"bounds": [(-np.pi, np.pi)] * 8, "budget": 99}, "gp-newton"),
        ({"bounds": [(0, np.pi)] * 8, "budget": 100}, "gp-newton"),
        ({"bounds": [(-1e12, 1e12)] * 8, "budget": 100}, "gp-newton"),
        ({"bounds": [ANGLE] * 30 + [(0, 1)]}, "conjugate-spsa"),
        ({"bounds": [Real(0, 360, step=1, periodic=True)] * 8}, "gp-newton"),
        ({"space": MIXED}, "vo"),
        ({"space": MIXED, "budget": 100}, "gp-newton"),
    ],
)
def test_the_choice_and_its_reason(keywords, picked):
    assert Optimizer(**keywords).result().method.startswith(f"{picked} (")


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize(
    ("dim", "each", "left"), [(25, 2, 0.6), (25, 10, 0.1), (60, 2, 0.5), (60, 30, 0.02)]
)
def test_every_size_makes_good_progress(dim, each, left, noise):
    def true(x):
        return np.geomspace(0.1, 1, dim) @ (x - centre) ** 2 / dim

    rng = np.random.default_rng(0)
    centre, start = rng.uniform(0.1, 0.9, (2, dim))
    r = minimize(
        lambda x: true(x) + noise / 4 * rng.standard_normal(),
        start,
        bounds=(0, 1),
        budget=each * dim,
        rng=0,
    )
    assert true(r.x) < left * true(start)
