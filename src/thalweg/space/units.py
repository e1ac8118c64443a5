"""How long a search unit is for each parameter, from its bounds, its start and any first step."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.space.declaration import Declaration, numbers

# With an open side and no scale, the first step is this share of the start's own size.
RELATIVE_FIRST_STEP = 0.3
# This many sizes look like random draws of one kind if none is over SPREAD times their median. Of n
# such draws, the least is below the median over CHANCE·n in about 2% of starts.
FEWEST_ALIKE, SPREAD, CHANCE = 6, 10, 30
FAR_BOUNDS = 100  # times the start, or 1: people write such bounds for no limit
FAR_CENTRED_BOUNDS = 1e6  # the same about a start in their middle, which may be a mere default


def last_level(table: Declaration, anchor: np.ndarray) -> np.ndarray:
    """The upper bounds, lowered onto the grid where there is one."""
    step = np.where(table.step > 0, table.step, 1.0)
    level = anchor + np.floor((table.high - anchor) / step + 1e-9) * step
    level = np.minimum(np.round(level * table.decimals) / table.decimals, table.high)
    level[list(table.levels)] = table.high[list(table.levels)]
    return np.where((table.step > 0) & ~table.periodic, level, table.high)


@np.errstate(all="ignore")
def box_widths(table: Declaration, start: np.ndarray) -> np.ndarray:
    """Of the box, in e-folds on a log scale; infinite where a side is open, or as good as open."""
    widths = np.where(table.log, np.log(table.high) - np.log(table.low), table.high - table.low)
    centred = start == table.low / 2 + table.high / 2
    far = widths > np.where(centred, FAR_CENTRED_BOUNDS, FAR_BOUNDS) * np.maximum(abs(start), 1)
    far[[*table.options, *table.levels]] = False
    return np.where(far & ~(table.log | table.periodic), np.inf, widths)


def _sizes(table: Declaration, start: np.ndarray) -> np.ndarray:
    """In a random start, as of angles or weights, a small entry is chance and no small unit."""
    sizes = abs(start)
    alike = np.isinf(table.low) & np.isinf(table.high) & (sizes > 0)
    if table.names is not None or (count := int(alike.sum())) < FEWEST_ALIKE:
        return sizes
    median = np.median(sizes[alike])
    if sizes[alike].max() > SPREAD * median:
        return sizes
    return np.where(alike & (sizes > median / (CHANCE * count)), np.maximum(sizes, median), sizes)


def search_units(
    table: Declaration, start: np.ndarray, steps: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """The length of one search unit: the width of the box, unless the first step says less."""
    with np.errstate(divide="ignore", invalid="ignore"):
        given = np.where(table.log, np.log1p(steps / start), steps)
        guess = np.where(table.log | (start == 0), 1.0, RELATIVE_FIRST_STEP * _sizes(table, start))
        spacing = np.where(table.log, table.step / start, table.step)
    first = np.where(np.isinf(width) & np.isinf(given), guess, given)
    unit = np.minimum(width, np.maximum(first, spacing) / FIRST_STEP)
    return np.where(unit > 0, unit, 1.0)


def read_scale(table: Declaration, scale: Any) -> np.ndarray:
    """The first step for each parameter, infinite where none is given."""
    steps = np.full(len(table.low), np.inf)
    if isinstance(scale, Mapping) or (table.names and hasattr(scale, "keys")):
        scale = dict(scale)
        if unknown := scale.keys() - set(table.names or ()):
            raise ValueError(f"scale has {min(unknown, key=str)!r}, which is not a parameter")
        scale = [scale.get(name, math.inf) for name in table.names or ()]
    if scale is not None:
        if len(given := numbers(scale, "scale")) not in (1, len(steps)):
            raise ValueError(f"scale has {len(given)} values, for {len(steps)} parameters")
        steps[:] = given
    table.refuse(~(steps > 0), "scale must be positive, not {value}", steps)
    return steps
