"""Step-by-step fitting, on evidences whose maxima are known."""

import numpy as np
import pytest

from thalweg.gp.stepwise import MAX_CONDITION, Ascent, Hyperprior, stepped_metric


def test_the_ascent_ends_at_the_mode_of_evidence_times_prior_or_at_a_limit():
    peak, sharpness = np.array([3.0, -2.0, 9.0]), np.array([1e-2, 1e6, 5.0])
    prior = Hyperprior(*np.outer([0, 0.01, -5, 5, 0.001, 1], np.ones(3)))
    ascent = Ascent.starting(prior)
    for _ in range(80):
        ascent = ascent.stepped(sharpness * (peak - ascent.logs), prior)
    assert ascent.logs == pytest.approx([1.5, -2, 5], abs=0.01)


def test_the_metric_whitens_a_cloud_and_keeps_its_volume():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(4, 4)) * [1, 3, 10, 30]
    cloud, metric = root @ root.T, np.eye(4)
    for _ in range(400):  # the evidence is −log tr(M C Mᵀ), greatest where that is round
        seen = metric @ cloud @ metric.T
        metric = stepped_metric(metric, -4 * seen / np.trace(seen), rate=0.1, pull=0)
    assert np.linalg.det(metric) == pytest.approx(1)
    assert np.linalg.cond(metric @ cloud @ metric.T) < 1.01


def test_a_pull_brings_the_metric_back_and_none_lets_it_degenerate():
    metric, push = np.eye(2), np.diag([10.0, -10.0])
    for _ in range(300):
        metric = stepped_metric(metric, push, rate=0.1, pull=0)
    assert MAX_CONDITION / 2 < np.linalg.cond(metric) < 2 * MAX_CONDITION
    for _ in range(300):
        metric = stepped_metric(metric, 0 * push, rate=0.1, pull=1)
    assert np.linalg.cond(metric) < 1.01


def test_no_evidence_is_strong_enough_to_make_the_metric_singular():
    metric = np.eye(2)
    for _ in range(500):
        metric = stepped_metric(metric, np.diag([1e3, -1e3]), rate=0.1, pull=0)
    assert np.linalg.cond(metric) < 1e8
