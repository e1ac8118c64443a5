"""Mixes of features: at random, or a few that have every pair between them."""

import random
from dataclasses import dataclass
from itertools import combinations, count

INTERFACES = ("function", "ask", "run", "suggest")
AIMS = ("minimize", "maximize", "front", "limit", "outputs")  # the middle two have goals
METHODS = ("auto", "bo", "gp-newton")
OPTIONS = (
    *("conditions", "candidates", "descriptors", "related", "censored", "plates", "steps"),
    *("fidelity", "max_cost", "linear", "forbidden", "at_most", "measured", "noise", "failures"),
    *("batches", "workers", "kills", "target", "tolerance", "added"),
)

# Forms that some features take half of the time.
VARIANTS = {
    "formula": {"front"},  # the size is computed
    "gaps": {"front", "limit"},  # it is not always measured
    "floor": {"censored"},  # the best results are limits too
    "few": {"candidates"},  # so that they run out
    "jagged": {"noise"},  # anew at each step
    "errors": {"noise"},  # each result states its own
}

# What an interface has no way to say.
UNSAID = {
    "function": {"plates", "added"},
    "run": {"measured", "added", "tolerance"},
    "suggest": {
        "steps",
        "max_cost",
        "measured",
        "workers",
        "kills",
        "target",
        "tolerance",
        "added",
    },
    "outputs": {"censored"},
}

# Every mix that has one of these sets is refused with that reason, and no other is refused.
REFUSED = {
    ("outputs", "steps"): "no curve",
    ("outputs", "suggest"): "not from a sheet",
    ("fidelity", "suggest"): "not for a sheet",
    ("plates", "run"): "is for thalweg suggest",
    ("front", "target"): "target needs one measured goal",
    ("front", "tolerance"): "tolerance needs one measured goal",
    ("front", "gp-newton"): "follows one measured value",
    ("gp-newton", "candidates"): "cannot keep to",
    ("gp-newton", "plates"): "cannot keep to",
    ("gp-newton", "related"): "cannot use related",
}


@dataclass(frozen=True)
class Mix:
    """The `seed` is the run's, and also settles the details of each feature."""

    features: tuple[str, ...]
    seed: int
    budget: int = 12

    def __contains__(self, feature):
        if feature in VARIANTS:
            return self.any_of(*VARIANTS[feature]) and self.heads(feature)
        return feature in self.features

    @property
    def described(self):
        return [*self.features, *(variant for variant in VARIANTS if variant in self)]

    def __str__(self):
        return "-".join([*self.features, str(self.seed)])

    def any_of(self, *features):
        return any(feature in self for feature in features)

    def heads(self, question):
        """The same answer whenever the same question is asked."""
        return random.Random(f"{self.seed} {question}").random() < 0.5

    @property
    def refusals(self):
        return [why for needed, why in REFUSED.items() if set(needed) <= set(self.features)]

    @property
    def pairs(self):
        return set(map(frozenset, combinations(self.features, 2)))


def drawn(seed, budgets=(12,)):
    rng = random.Random(seed)
    kinds = [rng.choice(INTERFACES), rng.choice(AIMS), rng.choice(("auto", "auto", *METHODS))]
    unsaid, share = {o for kind in kinds for o in UNSAID.get(kind, ())}, rng.uniform(0.1, 0.8)
    options = [option for option in OPTIONS if rng.random() < share and option not in unsaid]
    return Mix((*kinds, *options), seed, rng.choice(budgets))


def working(first, budgets=(12,)):
    """Those from this seed on that are not refused."""
    return (mix for seed in count(first) if not (mix := drawn(seed, budgets)).refusals)


def possible_pairs():
    barred = [*REFUSED, *((kind, option) for kind in UNSAID for option in UNSAID[kind])]
    barred += [pair for kinds in (INTERFACES, AIMS, METHODS) for pair in combinations(kinds, 2)]
    every = combinations((*INTERFACES, *AIMS, *METHODS, *OPTIONS), 2)
    return set(map(frozenset, every)) - set(map(frozenset, barred))


def covering(among=600):
    """Each is the one that has the most pairs which those before it lack."""
    mixes = {mix: mix.pairs for mix, _ in zip(working(0), range(among), strict=False)}
    chosen, lacking = [], possible_pairs()
    while gained := mixes[best := max(mixes, key=lambda mix: len(mixes[mix] & lacking))] & lacking:
        chosen.append(best)
        lacking -= gained
    return chosen


def refused():
    """Each refusal, through every interface that can ask for it."""
    for needed in REFUSED:
        for interface in set(INTERFACES) & set(needed) or INTERFACES:
            if not UNSAID.get(interface, set()) & set(needed):
                yield Mix(tuple(dict.fromkeys((interface, *needed))), 0)
