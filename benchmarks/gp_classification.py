"""Gaussian-process classification beside scikit-learn's: agreement, time and held-out log loss.

    OMP_NUM_THREADS=1 python benchmarks/gp_classification.py [sizes]

Both use Laplace's approximation with a logistic link and an RBF kernel.
"""

import sys
import warnings

import numpy as np
from gp_common import race
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from thalweg import gp


def synthetic(n):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n + 2000, 8))
    y = rng.random(len(X)) < expit(3 * np.sin(1.5 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + X[:, 3])
    return X[:n], y[:n], X[n:], y[n:]


def breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    X, test = scale(X), np.arange(len(y)) % 4 == 0
    return X[~test], y[~test], X[test], y[test]


def compare(name, X, y, held_X, held_y, lengthscale):
    process = gp.GaussianProcess(gp.RBF(lengthscale, 4.0), mean=0, likelihood=gp.Bernoulli())
    kernel = 4.0 * kernels.RBF(lengthscale)
    contests = {
        "given": (process.condition, GaussianProcessClassifier(kernel, optimizer=None).fit),
        "learned": (process.fit, GaussianProcessClassifier(kernel).fit),
    }
    for label, fits in contests.items():
        (ours, our_time), (peer, peer_time) = race([lambda fit=fit: fit(X, y) for fit in fits])
        p, q = ours.expected(held_X), peer.predict_proba(held_X)[:, 1]
        print(
            f"{name:14} n={len(y):<5} {label:8}{1e3 * our_time:9.1f} ms against "
            f"{1e3 * peer_time:9.1f} ({peer_time / our_time:4.1f}x)  log loss "
            f"{log_loss(held_y, p):.4f}, {log_loss(held_y, q):.4f}  evidence differs by "
            f"{ours.log_evidence - peer.log_marginal_likelihood_value_:.1e}, "
            f"probabilities by {np.abs(p - q).max():.1e}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    compare("breast cancer", *breast_cancer(), 5.0)
    for n in map(int, sys.argv[1:] or (100, 500, 2000)):
        compare("synthetic", *synthetic(n), np.full(8, 2.0))
