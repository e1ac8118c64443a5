"""Results that were obtained elsewhere: rounded, or with options that are no longer offered."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from thalweg.space.space import Space

MOST_ROUNDING = 0.01  # of a range: with coarser numbers, a row that misses a constraint misses it


def read_recorded(space: Space, x: Any, retired: bool) -> np.ndarray:
    """The row of a result obtained elsewhere; that of the table, if it is of a candidate."""
    own = space.candidates.inferred if space.candidates else ()
    if hasattr(x, "keys"):
        retire(space, {name: value for name, value in dict(x).items() if retired or name in own})
    row, pool = space.read(x), space.domain.pool
    if pool is None or space.context(row[None]).any():
        return row
    return np.where(space.labels & (row > 0), row, pool.exact(row, space.encode(row)))


def encode_recorded(space: Space, row: np.ndarray) -> np.ndarray:
    """Where a result obtained elsewhere lies, given that people round what they write down.

    Thirds are written 33.3. If only that can explain why a row misses the known constraints,
    it stands for the nearest point that meets them.
    """
    domain, point = space.domain, space.encode(row)
    if domain.region is None or not domain.dim:
        return point
    weighed = ~domain.categorical & ~space.declared.whole[space.free]  # counts are exact
    written, spacing = row[space.free][weighed], domain.spacing(point)
    rounding = max(map(_half_last_digit, written[written != 0].tolist()), default=0)
    slack = np.maximum(rounding / domain.transform.slope(point), spacing / 2)
    slack = np.minimum(slack, MOST_ROUNDING) * weighed
    if not domain.region.within(point, slack) or domain.region.holds(point):
        return point
    meant = domain.admit(point, np.random.default_rng(0))
    reach = np.minimum(np.maximum(slack, spacing), MOST_ROUNDING) * weighed  # a whole step
    return meant if np.all(abs(meant - point) <= reach * (1 + 1e-6) + 1e-12) else point


def retire(space: Space, x: Mapping[str, Any]) -> None:
    """Let `read` take any options in `x` that its choices lack. They are never proposed."""
    table = space.declared
    for i, options in table.options.items():
        if (name := (space.names or ())[i]) in x and space.option_index(i, x[name]) is None:
            table.options[i] = (*options, x[name])
            space.domain.descriptors |= space.descriptors(table.options)


def _half_last_digit(value: float) -> float:
    """0.05 for 33.3, and 0.5 for 30."""
    return 0.5 * 10.0 ** min(int(Decimal(repr(value)).normalize().as_tuple().exponent), 0)
