"""What a campaign's result says beside its answer: of earlier campaigns, plates and limits."""

import math
from dataclasses import replace

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.base.result import Result
from thalweg.methods.protocol import Estimate
from thalweg.running.driver import Driver
from thalweg.surrogate.campaign.model import LEAST_FITTED, PLAIN, CampaignSurrogate, fit_campaign
from thalweg.surrogate.observations import plate_number

AT_A_LIMIT = "A result at x was only a limit, so its value there is not known exactly."
AT_FACE_VALUE = "{} took results that are limits for their numbers; method='bo' knows better."


def with_campaign(result: Result, estimate: Estimate, driver: Driver) -> Result:
    ledger, notes = driver.ledger, []
    if not (driver.task.related or ledger.adjusted):
        return result
    related, plates = dict.fromkeys((each.name for each in driver.task.related), math.nan), {}
    if models := _models(driver):
        found = [model.likeness() for model in models if len(model.samples) >= LEAST_FITTED]
        for name in related:
            own = [each[name] for each in found if name in each]
            related[name] = float(np.mean(own)) if own else math.nan
        shifts = models[0].shifts()
        named = {t.plate: plate_number(t.plate) for t in ledger.trials if t.plate is not None}
        plates = {p: ledger.goal.to_values(shifts[n]) for p, n in named.items() if n in shifts}
    if estimate.trial is not None and ledger.trials[estimate.trial].censored:
        notes.append(AT_A_LIMIT)
    if not driver.selection.handles_plates and any(trial.censored for trial in ledger.trials):
        notes = [AT_FACE_VALUE.format(driver.selection.name)]
    message = " ".join([result.message, *notes])
    return replace(result, related=related, plates=plates, message=message)


def _models(driver: Driver) -> list[CampaignSurrogate]:
    """Of each goal that has been measured, the lead first; and of the values as they are."""
    task = driver.task
    if not driver.ledger.successes or task.paired:
        return []
    columns = driver.analysis.columns()
    wanted = (c for c in columns if len(c.samples) and c.campaign and (task.related or c.adjusted))
    with one_thread():
        return [fit_campaign(column, None, PLAIN) for column in wanted]
