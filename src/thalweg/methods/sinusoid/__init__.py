"""Sinusoidal coordinate descent, for the angles of a quantum circuit."""

from dataclasses import dataclass, field

from thalweg.methods.box import refuse_choices
from thalweg.methods.conjugate import ConjugateSPSA
from thalweg.methods.protocol import Method, Search, Task
from thalweg.methods.sinusoid.search import SinusoidSearch


@dataclass(frozen=True)
class Sinusoid(Method):
    """Fits a sinusoid along each angle in turn, as NFT and Rotosolve do, and tests that it fits.

    A parameter that is not declared periodic is taken for radians if it has no bounds, or bounds
    that span whole turns, such as ±π.

    Parameters
    ----------
    otherwise
        The method that takes over if some parameter is no angle, or does not act as a sinusoid.
    """

    name = "sinusoid"
    otherwise: Method = field(default_factory=ConjugateSPSA)

    def __post_init__(self) -> None:
        if not isinstance(self.otherwise, Method):
            wanted = "a settings object, such as thalweg.GPNewton()"
            raise TypeError(f"otherwise must be {wanted}, not {self.otherwise!r}")

    def search(self, task: Task) -> Search:
        refuse_choices(task, self.name)
        return SinusoidSearch(task, self.otherwise)
