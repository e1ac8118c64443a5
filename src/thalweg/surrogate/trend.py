"""Whether values depend on the point at all, or are only noise about a constant."""

import math
from typing import NamedTuple

EVIDENCE = 5.0  # nats; the freedom of a fitted description buys a few on pure noise


class Residuals(NamedTuple):
    """What a description leaves of some values: their degrees of freedom, and sum of squares."""

    freedom: float
    squares: float


def shows_trend(squares: float, *explained: Residuals) -> bool:
    """Whether a description is clearly likelier than one level and one noise for all values.

    That leaves these `squares`. The description leaves groups of residuals, each with its noise.
    """
    if not squares > 0:
        return False
    variance = squares / sum(part.freedom for part in explained)
    gains = (n / 2 * math.log(variance / (left / n + 1e-300)) for n, left in explained if n)
    return sum(gains) > EVIDENCE
