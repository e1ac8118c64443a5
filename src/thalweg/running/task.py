"""The problem that the user's keywords stand for, as a search sees it."""

from functools import partial

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.protocol import Task
from thalweg.running import checks
from thalweg.running.goals import computed, stated_noise
from thalweg.running.ledger import Ledger
from thalweg.running.related import best_point
from thalweg.running.settings import Settings
from thalweg.surrogate.related import Related


def task_of(
    s: Settings, ledger: Ledger, budget: int, related: tuple[Related, ...], rng: np.random.Generator
) -> tuple[Task, int]:
    """Also the seed of the task's own generator, which is drawn from `rng`."""
    space, goal, domain = ledger.space, ledger.goal, ledger.space.domain
    start = np.zeros(domain.dim)
    start = domain.admit(start, rng) if domain.region or domain.pool else start
    if related and isinstance(goal, Misfit) and s.x0 is None:
        start = best_point(related, domain)  # other data's misfit can tell a descent no more
    seed = int(rng.integers(2**63))
    task = Task(
        domain=domain,
        goal=goal,
        start=start,
        budget=budget,
        noise=checks.number("noise", stated_noise(goal, s.noise), minimum=0),
        tolerance=checks.number("tolerance", s.tolerance, minimum=0),
        batch_size=checks.count("batch_size", s.batch_size),
        paired=False,
        seeded=bool(s.pass_seed),
        template=space.template,
        rng=np.random.default_rng(seed),
        observations=ledger.observations,
        computed=partial(computed, goal, space),
        related=related,
        steps=ledger.costs.tariff.steps,
    )
    return task, seed
