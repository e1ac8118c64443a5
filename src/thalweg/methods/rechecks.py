"""Single measurements whose value a search without a model can foresee, unless something is amiss.

Its checks alone would miss rare large values, drift and a frozen seed. So it measures again a probe
that stands out, its first point, and a point all but equal to its lowest. Once one of these
surprises it, the run reads the whole history.
"""

import math
from dataclasses import dataclass, field, replace

from thalweg.base.arrays import Array, copied, like, to_numpy
from thalweg.space.domain import Domain
from thalweg.surrogate.anomalies import twin_of
from thalweg.surrogate.replicates import SURE, Check, Replicates

RECENT = 16  # probes, among which one may stand out
TALL = 2.0  # interquartile ranges above the upper quartile, from which a probe is suspect
WILD = 20.0  # noise levels, which the values of a check do not span by chance
SMOOTH = 1e-8  # of the values' size and range: twins of a smooth function differ by less
ANCHORS = 3  # at each check once there is doubt, since drift takes about eight to prove


@dataclass
class Rechecks:
    """
    Attributes
    ----------
    queue
        The points to measure, each with the value and the noise to expect.
    recent, top
        The values of the last few probes, and the highest of these probes.
    checks, suspects
        How many there have been. Each suspect must stand out more than the one before.
    resting
        Whether the next suspect has to wait for a check.
    doubted, shifted
        Whether there has been a surprise; and one at the first point, as under drift.
    """

    queue: list[Check] = field(default_factory=list)
    recent: list[float] = field(default_factory=list)
    top: Check | None = None
    checks: int = 0
    suspects: int = 0
    resting: bool = False
    doubted: bool = False
    shifted: bool = False

    def note_probes(self, points: Array, values: list[float], spent: int, noise: float) -> None:
        """Take a round's values, in which NaN is missing and infinity is failed."""
        if self.resting:
            return
        self.recent += (known := [value for value in values if value < math.inf])
        if known and (self.top is None or max(known) > self.top.value):
            point = copied(points[values.index(max(known))])
            self.top = Check(point, spent, max(known), 0.0, noise)
        if len(self.recent) >= RECENT and (top := self.top) is not None:
            known, self.recent, self.top = sorted(self.recent), [], None
            low, high = known[len(known) // 4], known[-1 - len(known) // 4]
            if (excess := top.value - high) > TALL ** (1 + self.suspects) * (high - low + noise):
                self.queue.append(replace(top, err=excess / 2 / SURE + noise, noise=noise))
                self.suspects, self.resting = self.suspects + 1, self.suspects > 0

    def note_check(
        self, values: list[float], noise: float, replicates: Replicates, domain: Domain
    ) -> None:
        """`noise` is as it seemed before these values, and `replicates` has taken them in."""
        self.checks, self.resting = self.checks + 1, False
        spread = max(values) - min(values)
        self.doubted |= self.checks > 1 and replicates.noisy and spread > WILD * noise
        first, lowest = replicates.first, replicates.lowest
        if first is None or lowest is None or self.checks < 2:
            return
        if replicates.noisy:
            anchor = replace(first, noise=max(first.noise, replicates.noise.size))
            self.queue += [anchor] * (ANCHORS if self.shifted else 1 - self.checks % 2)
        elif self.doubted or self.checks.bit_count() == 1:
            blur = SMOOTH * (abs(lowest.value) + abs(first.value))
            twin = like(twin_of(domain, to_numpy(lowest.point)), lowest.point)
            self.queue.append(replace(lowest, point=twin, noise=blur))

    def note_result(self, expected: Check, value: float, replicates: Replicates) -> bool:
        """Returns whether it is a surprise."""
        noise = max(expected.noise, 1e-13 * abs(value))
        if not SURE * math.hypot(noise, expected.err) < abs(value - expected.value) < math.inf:
            return False
        if expected.noise and not replicates.noisy and (lowest := replicates.lowest) is not None:
            self.queue.append(lowest)  # which tells a lucky value from a frozen seed
        self.doubted = True
        self.shifted |= replicates.noisy and expected.spent == 0
        return True
