"""One Newton step is Gaussian-process regression.

With Gaussian data, J(f) = ½ (f − m)ᵀK⁻¹(f − m) + ‖y − f‖² / 2σ² is quadratic. So one Newton step
from anywhere lands on the posterior mean, and the inverse Hessian is the posterior covariance.
With labels J is not quadratic, and the same iteration takes a few steps.
"""

import numpy as np

from thalweg import gp, newton

rng = np.random.default_rng(0)
x = np.linspace(0, 1, 25)
kernel, mean, noise = gp.Matern(lengthscale=0.2, variance=1.0), 0.5, 0.1
y = np.sin(6 * x) + noise * rng.normal(size=len(x))

precision = np.linalg.inv(kernel(x))
hessian = precision + np.eye(len(x)) / noise**2


def J(f):
    return 0.5 * (f - mean) @ precision @ (f - mean) + 0.5 * np.sum((y - f) ** 2) / noise**2


def gradient(f):
    return precision @ (f - mean) + (f - y) / noise**2


anywhere = 10 * rng.normal(size=len(x))
stepped = newton.minimize(J, anywhere, gradient, lambda f: hessian, max_iter=1).x
posterior = gp.GaussianProcess(kernel, noise=noise, mean=mean).condition(x, y)

mean_gap = np.abs(stepped - posterior.mean(x)).max()
cov_gap = np.abs(np.linalg.inv(hessian) - posterior.cov(x)).max()
print(f"one Newton step differs from the posterior mean by {mean_gap:.0e}")
print(f"the inverse Hessian differs from the posterior covariance by {cov_gap:.0e}")

classifier = gp.GaussianProcess(kernel, likelihood=gp.Bernoulli()).condition(x, y > 0)
print("probability of a positive value at 0.25 and 0.75:", classifier.expected([0.25, 0.75]))
