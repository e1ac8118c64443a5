"""Conjugate SPSA, for many parameters: sweeps of orthogonal perturbations, and Newton steps."""

from dataclasses import dataclass

from thalweg.methods.box import refuse_choices
from thalweg.methods.conjugate.chained import ChainedSearch
from thalweg.methods.protocol import Method, Search, Task


@dataclass(frozen=True)
class ConjugateSPSA(Method):
    """SPSA along orthogonal directions, with measured curvature. It has nothing to tune."""

    name = "conjugate-spsa"

    def search(self, task: Task) -> Search:
        refuse_choices(task, self.name)
        return ChainedSearch(task)
