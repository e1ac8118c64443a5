"""What a search that works in rounds remembers."""

from dataclasses import dataclass, field

from thalweg.base.arrays import Array
from thalweg.methods.rechecks import Rechecks
from thalweg.surrogate.replicates import Check, Replicates

# Checks come after this many evaluations, or this share of all so far, whichever is more.
CHECK_GAP, CHECK_GROWTH = 30, 0.2


@dataclass
class Round:
    """Probes that are used together.

    Attributes
    ----------
    points
        (n, d), or for a check (1, d).
    values
        NaN until told; infinite if failed.
    data
        What the search needs in order to use the values.
    first
        How many probes came before.
    stated
        The sum of the variances that came with the values.
    expected
        What a recheck should find.
    """

    kind: str
    points: Array
    data: dict[str, Array] = field(default_factory=dict)
    values: list[float] = field(default_factory=list)
    first: int = 0
    told: int = 0
    stated: float = 0.0
    expected: Check | None = None


@dataclass(kw_only=True)
class RoundState:
    """Probes are numbered as they are issued.

    Attributes
    ----------
    rounds, slots
        The open rounds, oldest first; and for each pending trial, the number of its probe.
    ceded
        How much of the budget the run has spent itself.
    disputed
        How many trials there were when it last had reason to doubt its checks.
    suspect, retried, sporadic
        A point that failed, to be tried again; when that was last done; and whether one then
        worked, which shows that failures say nothing about where they happen.
    """

    rounds: list[Round] = field(default_factory=list)
    slots: dict[int, int] = field(default_factory=dict)
    replicates: Replicates = field(default_factory=Replicates)
    rechecks: Rechecks = field(default_factory=Rechecks)
    disputed: int = 0
    issued: int = 0
    ceded: int = 0
    planned: int = 0
    last_opened: int = 0
    next_check: int = 0
    suspect: Array | None = None
    retried: int = -CHECK_GAP
    sporadic: bool = False
    steps: int = 0
    converged: bool = False
    stalled: bool = False
