"""The expected gain in hypervolume, against moocore's volumes and against sampling."""

from dataclasses import dataclass

import moocore
import numpy as np
import pytest

from thalweg import Match, Minimize
from thalweg.acquisition.hypervolume import SCALE, Shortfall, open_boxes
from thalweg.gp.kernels import Matern
from thalweg.gp.kernels.additive import Additive
from thalweg.methods.multiobjective.evolution import survivors


@dataclass
class Plain:
    """A model of the values themselves, or of their logarithm."""

    log: bool = False

    def to_z(self, values):
        return (np.log(values), 1 / values) if self.log else (values, np.ones(len(values)))


def sphere(count, goals, seed=0):
    points = abs(np.random.default_rng(seed).standard_normal((count, goals)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def gain(boxes, kinds, mean, std):
    volumes = 1.0
    for j, kind in enumerate(kinds):
        G = Shortfall(Plain(), kind, boxes.edges[:, j])(mean[j : j + 1], std[j : j + 1])[:, 0]
        volumes = volumes * (G[boxes.high[:, j]] - G[boxes.low[:, j]])
    return volumes.sum()


@pytest.mark.parametrize("goals", [1, 2, 3, 4])
def test_without_doubt_the_gain_is_the_added_volume(goals):
    front, reference = sphere(1 if goals == 1 else 25, goals).round(1), np.full(goals, 1.2)  # ties
    boxes = open_boxes(front, reference, np.random.default_rng(0))
    for point in 0.8 * sphere(5, goals, seed=1):
        before, after = (moocore.hypervolume(F, ref=reference) for F in (front, [*front, point]))
        found = gain(boxes, [Minimize()] * goals, point, np.full(goals, 1e-12))
        assert found == pytest.approx(after - before, abs=1e-9)


def test_the_expected_gain_with_a_match_is_the_mean_over_samples():
    rng, front, reference = np.random.default_rng(0), sphere(8, 2), np.array([1.2, 1.5])
    mean, std = np.array([0.6, 7.1]), np.array([0.3, 0.5])
    draws = mean + SCALE * std * rng.standard_t(4, (4000, 2))
    draws[:, 1] = abs(draws[:, 1] - 7.4)
    volume = moocore.Hypervolume(ref=reference)
    added = np.array([volume(np.vstack([front, draw])) for draw in draws]) - volume(front)
    found = gain(open_boxes(front, reference, rng), [Minimize(), Match(7.4)], mean, std)
    assert found == pytest.approx(added.mean(), abs=3 * added.std() / len(added) ** 0.5)


def test_a_warped_model_gains_in_the_units_of_the_goal():
    edges = np.geomspace(0.01, 3, 200)
    G = Shortfall(Plain(log=True), Minimize(), edges)(np.zeros(1), np.ones(1))
    draws = np.exp(SCALE * np.random.default_rng(0).standard_t(4, 10**6))
    assert G[-1, 0] == pytest.approx(np.maximum(3 - draws, 0).mean(), rel=3e-3)


def test_with_many_goals_the_boxes_are_few_undominated_and_as_large_as_can_be():
    front = sphere(150, 8)
    boxes = open_boxes(front, np.full(8, 1.2), np.random.default_rng(0))
    corners = np.take_along_axis(boxes.edges, boxes.high - 1, axis=0)
    assert len(corners) <= 1200 and not (front < corners[:, None]).all(2).any()
    for step in 1e-9 * np.eye(8):
        blocked = (front < (corners + step)[:, None]).all(2).any(1)
        assert (blocked | ((corners + step) > 1.2).any(1)).all()


def test_survivors_are_feasible_undominated_and_spread():
    along = np.array([0, 0.01, 0.02, 0.5, 0.98, 1])
    losses = np.vstack([np.column_stack([along, 1 - along]), [[0.7, 0.7], [-1, -1]]])
    kept = survivors(losses, np.array([0.0] * 7 + [1]), 3)
    assert sorted(kept) == [0, 3, 5]


def test_the_additive_kernel_is_a_sum_of_kernels_on_one_input_each():
    A, B, W = np.random.default_rng(0).standard_normal((3, 3, 3))
    one, (first, *others) = (
        Additive(0.7, 6.0).gram(A, B),
        (Matern(0.7, 2.0).on(j) for j in range(3)),
    )
    parts = sum(others, first).gram(A, B)
    assert one.matrix == pytest.approx(parts.matrix)
    assert one.input_gradient(W) == pytest.approx(parts.input_gradient(W))
    by_part = parts.parameter_gradient(W).reshape(3, 2)
    assert one.parameter_gradient(W) == pytest.approx(by_part.sum(0))
