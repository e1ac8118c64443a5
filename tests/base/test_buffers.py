from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

from thalweg import gp
from thalweg.base import buffers
from thalweg.gp.exact import ExactPosterior, Factorisation


def test_memory_is_used_again_but_never_while_a_view_of_it_lives():
    first = buffers.full((200, 200), 1.0, np.zeros(1))
    address, diagonal = first.ctypes.data, first.T.diagonal()[5:]
    del first
    for _ in range(3 * buffers.MOST_IDLE):
        assert buffers.full((200, 200), 2.0, diagonal).ctypes.data != address
    assert_array_equal(diagonal, 1)
    del diagonal
    assert buffers.empty((190, 210)).ctypes.data == address


def test_threads_share_no_buffers_and_kept_results_stay():
    def results(seed):
        rng = np.random.default_rng(seed)
        X, kernel = rng.random((130 + seed, 3)), gp.Matern(0.5) * gp.RBF() + gp.Quadratic()
        posterior = ExactPosterior(Factorisation(kernel, X, 0.1), X[:, 0])
        gram, W = posterior.factorisation.gram, posterior.sensitivity
        return gram.matrix, W, gram.parameter_gradient(W), posterior.cov(X)

    alone = [[array.copy() for array in results(seed)] for seed in range(24)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(results, range(24)))
    for kept, expected in zip(together, alone, strict=True):
        for array, copy in zip(kept, expected, strict=True):
            np.testing.assert_allclose(array, copy, rtol=1e-9, atol=1e-11)
