"""Follow Bratu's equation, ∇²u + λ exp(u) = 0 in a square, up to where its solutions end."""

import numpy as np
from scipy import sparse

from thalweg import newton

n = 50
line = sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(n, n)) * (n + 1) ** 2
laplacian = sparse.kronsum(line, line, format="csr")


def residual(u, strength):
    return laplacian @ u.ravel() + strength * np.exp(u.ravel())


def jacobian(u, strength):
    return laplacian + sparse.diags_array(strength * np.exp(u.ravel()))


u = np.zeros((n, n))
for strength in (2, 4, 6, 6.8, 7):
    result = newton.root(residual, u, jacobian, args=(strength,))
    if result.success:
        u = result.x
        print(f"λ = {strength}: the peak is {u.max():.6f}, after {result.nit} steps")
    else:
        print(f"λ = {strength}: {result.message}")
