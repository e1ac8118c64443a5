import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from thalweg.base.linalg import cholesky, square_root, threads_for


@pytest.mark.parametrize("n", [1, 7, 97, 251])
def test_factor_against_numpy(n):
    root = np.random.default_rng(n).normal(size=(n, n))
    A = root @ root.T
    factor, shifted = cholesky(A, 0.5), A + 0.5 * np.eye(n)
    assert_allclose(factor.inverse, np.linalg.inv(shifted), atol=1e-11)
    assert_allclose(factor.solve(root), np.linalg.solve(shifted, root), atol=1e-11)
    assert_allclose(factor.log_det, np.linalg.slogdet(shifted)[1])
    assert factor.jitter == 0


def test_singular_matrices_get_the_least_jitter():
    assert 0 < cholesky(np.ones((50, 50))).jitter < 1e-11


@pytest.mark.parametrize("A", [[[1.0, 2.0], [2.0, 1.0]], [[1.0, np.nan], [np.nan, 1.0]]])
def test_other_matrices_are_refused(A):
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(np.array(A))


def test_an_extension_that_is_singular_is_declined():
    assert cholesky(np.ones((1, 1))).extended(np.ones((1, 2)), 0.0) is None


def test_square_root_of_a_singular_covariance():
    root = square_root(np.ones((4, 4)))
    assert_allclose(root @ root.T, 1)


def test_only_small_work_runs_on_one_thread():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = counts()
        with threads_for(100**3), threads_for(10**3):
            assert counts() == {1}
        with threads_for(3000**3):
            assert counts() == before
