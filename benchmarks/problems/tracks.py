"""The tracks: each is a function from a seed to its problems."""

import re

from benchmarks.problems import applied, bbob, conditional, constrained, mixed, models, simulations

# On the unit cube, with the peers' runs recorded.
ARENA = {
    "expensive": bbob.expensive,
    "moderate": bbob.moderate,
    "noisy": bbob.noisy,
    "wide": bbob.wide,
    "applied": applied.track,
    "simulations": simulations.track,
    "large-simulations": simulations.large,
}
TRACKS = ARENA | {
    "continuous": bbob.continuous,
    "mixed": mixed.track,
    "models": models.track,
    "constrained": constrained.track,
    "conditional": conditional.track,
}


def select(track, seed, pattern):
    return [problem for problem in TRACKS[track](seed) if re.search(pattern, problem.name)]
