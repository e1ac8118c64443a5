"""Draws the pictures of docs/idea.md: python tools/draw_idea.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import thalweg
from thalweg import gp, newton

IMAGES = Path(__file__).parent.parent / "docs" / "images"
TRUTH, MODEL, STEP = "0.25", "tab:blue", "tab:orange"
NOISE = 0.1
GRID = np.linspace(0, 1, 400)
PRIOR = gp.GaussianProcess(gp.RBF(lengthscale=0.13, variance=1.0), noise=NOISE)


def skewed(x):
    return np.sum(8 * np.exp(x) - 8 * x - 8)


def wavy(x):
    return np.sin(11 * x + 1.5) * (0.4 + x) - 0.2


def band(ax, x, mean, std, label):
    ax.fill_between(x, mean - 2 * std, mean + 2 * std, color=MODEL, alpha=0.18, linewidth=0)
    ax.plot(x, mean, color=MODEL, label=label)


def newton_and_laplace():
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2))
    x, start = np.linspace(-1.4, 1.4, 300), 1.0
    J = np.array([skewed(point) for point in x])
    slope, curvature = 8 * np.exp(start) - 8, 8 * np.exp(start)
    parabola = np.polynomial.Polynomial([skewed(start), slope, curvature / 2])
    move = -slope / curvature
    left.plot(x, J, color=TRUTH, label="J")
    left.plot(x, parabola(x - start), color=MODEL, label="its parabola at x₀")
    left.plot([start, start + move], [skewed(start), parabola(move)], "o", color=STEP)
    left.annotate("x₀", (start, skewed(start)), (8, -8), textcoords="offset points")
    left.annotate("x₀ − g/H", (start + move, parabola(move)), (-22, 20), textcoords="offset points")
    left.set(title="Newton: step to the parabola's minimum", xlabel="x", ylim=(-0.5, 12))
    left.legend(loc="upper left", bbox_to_anchor=(0.4, 1))

    fit, density = thalweg.laplace(skewed, [start]), np.exp(-J)
    gaussian = stats.norm(fit.mean[0], fit.std[0])
    right.plot(x, density / np.trapezoid(density, x), color=TRUTH, label="exp(−J)")
    right.plot(x, gaussian.pdf(x), color=MODEL, label="N(x*, 1/H)")
    right.errorbar(fit.mean, gaussian.pdf(fit.mean + fit.std), xerr=fit.std, fmt="o", color=STEP)
    right.set(title="Laplace: the last parabola is a Gaussian", xlabel="x")
    right.legend()
    return figure


def regression(X, y):
    """The Newton step and the regression are computed apart, and drawn over each other."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True)
    nodes = np.linspace(0, 1, 21)
    pick = np.equal.outer(X, nodes).astype(float)
    precision = np.linalg.inv(PRIOR.kernel(nodes) + 1e-6 * np.eye(len(nodes)))
    hessian, pull = precision + pick.T @ pick / NOISE**2, pick.T @ y / NOISE**2
    start = np.random.default_rng(1).normal(size=len(nodes))
    stepped = newton.minimize(
        lambda f: f @ hessian @ f / 2 - pull @ f,
        start,
        jac=lambda f: hessian @ f - pull,
        hess=lambda f: hessian,
        max_iter=1,
    ).x
    left.plot(nodes, start, ".-", color=STEP, linewidth=0.8, label="f")
    left.set(title="Start from any values", xlabel="x", ylim=(-3, 3.4))
    band(right, GRID, *PRIOR.condition(X, y).predict(GRID), "GP regression, ± 2 std")
    errors = 2 * np.sqrt(np.diag(np.linalg.inv(hessian)))
    right.errorbar(nodes, stepped, errors, fmt=".", color=STEP, linewidth=0.8, label="f ± 2√H⁻¹")
    right.set(title="After one Newton step", xlabel="x")
    for ax in (left, right):
        ax.plot(X, y, "o", color=TRUTH, label="data", zorder=3)
        ax.legend(loc="upper center", ncols=3, columnspacing=1)
    return figure


def optimisation(X, y):
    figure, axes = plt.subplots(
        2, 3, figsize=(9, 3.9), sharex=True, sharey="row", height_ratios=[3, 1]
    )
    rng = np.random.default_rng(0)
    for top, bottom in axes.T:
        posterior = PRIOR.condition(X, y)
        mean, std = posterior.predict(GRID)
        worth = np.exp(thalweg.ExpectedImprovement()(posterior.mean(X).min() - mean, std, 1)[0])
        chosen = GRID[worth.argmax()]
        top.plot(GRID, wavy(GRID), "--", color=TRUTH, linewidth=1, label="truth")
        band(top, GRID, mean, std, "belief")
        top.plot(X, y, "o", color=TRUTH, markersize=5)
        top.set(title=f"{len(X)} evaluations")
        bottom.fill_between(GRID, worth, color=STEP, alpha=0.5, linewidth=0)
        bottom.set(xlabel="x")
        for ax in (top, bottom):
            ax.axvline(chosen, color=STEP)
        X, y = np.append(X, chosen), np.append(y, wavy(chosen) + NOISE * rng.normal())
    axes[0, 2].legend(loc="upper left")
    axes[1, 0].set(ylabel="expected\nimprovement")
    return figure


def main():
    plain = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    plt.rcParams.update(plain | {"figure.constrained_layout.use": True, "axes.titlesize": 11})
    X = np.linspace(0, 1, 21)[[1, 4, 7, 11, 20]]
    y = wavy(X) + NOISE * np.random.default_rng(0).normal(size=len(X))
    newton_and_laplace().savefig(IMAGES / "idea-newton.png", dpi=130)
    regression(X, y).savefig(IMAGES / "idea-regression.png", dpi=130)
    optimisation(X, y).savefig(IMAGES / "idea-optimisation.png", dpi=130)


if __name__ == "__main__":
    main()
