"""Variational optimisation: descend on U(ψ) = E[f(θ)] for θ ~ q(θ|ψ), a smooth bound on min f."""

from dataclasses import dataclass

from thalweg.methods.protocol import Method, Search, Task
from thalweg.methods.variational.search import VariationalSearch
from thalweg.methods.variational.settings import VariationalSettings


@dataclass(frozen=True)
class Variational(VariationalSettings, Method):
    """Draws samples from a distribution, and moves the distribution toward the better ones.

    Parameters
    ----------
    family
        "gaussian" has a mean and log σ for each parameter, and "full" a whole covariance. With
        either, choices are categorical and parameters with two values are Bernoulli. "bernoulli"
        and "categorical" are for spaces with nothing else; the latter takes integers as unordered.
        "auto" is "full" up to 100 ordered parameters, and "gaussian" past that or for tensors.
    gradient
        "natural" or "plain".
    baseline
        "rank" weights, which ignore the size of the values. Or an unbiased gradient with the
        baseline "none", "mean" or "optimal".
    samples
        For each step. By default it suits the dimension, and doubles at each restart.
    learning_rate
        ψ ← ψ − learning_rate·∇U exactly, with means in the problem's units. Left out, the step
        size is adapted, and without noise the search restarts once it has converged.
    mirrored
        Draw samples in opposite pairs. By default, unless `learning_rate` is given.
    final_samples
        How many samples of the final distribution estimate U. By default, up to one step's.
    """

    name = "vo"

    def search(self, task: Task) -> Search:
        return VariationalSearch(task, self)
