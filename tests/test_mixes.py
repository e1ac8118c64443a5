"""Features combine: every mix of them works, or is refused with its reason before any evaluation.

The tests cover every pair of features. To hunt among more, and with longer runs:

    THALWEG_MIXES=0:500 pytest tests/test_mixes.py -k random
"""

import math
import os
import pickle
import re
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import thalweg
from tests.mixes import generator, interfaces, problem, settings
from tests.mixes.settings import has_goals, sign

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

COVERING = generator.covering()
FIRST, COUNT = map(int, os.environ.get("THALWEG_MIXES", "0:0").split(":"))
RANDOM = list(islice(generator.working(FIRST, budgets=(8, 12, 16, 24, 40, 60)), COUNT))
SURE = 5  # standard errors, so wide that no other rounding brings a true claim beyond them


def test_the_mixes_have_every_pair_of_features():
    assert {pair for mix in COVERING for pair in mix.pairs} == generator.possible_pairs()


@pytest.mark.parametrize("mix", list(generator.refused()), ids=str)
def test_a_mix_without_meaning_is_refused_before_any_evaluation(mix, study_folder):
    with pytest.raises(ValueError, match="|".join(map(re.escape, mix.refusals))):
        interfaces.THROUGH[mix.features[0]](mix, study_folder)
    assert not problem.records(study_folder)


@pytest.mark.parametrize("mix", COVERING, ids=str)
def test_a_mix_works(mix, study_folder):
    check(mix, study_folder, report=mix in COVERING[:2])


if RANDOM:

    @pytest.mark.parametrize("mix", RANDOM, ids=str)
    def test_a_random_mix_works(mix, study_folder):
        check(mix, study_folder, report=mix.seed % 8 == 0)


def check(mix, folder, report):
    before = interfaces.killed(mix, folder) if "kills" in mix and "ask" not in mix else []
    result = interfaces.THROUGH[mix.features[0]](mix, folder)
    records = problem.records(folder)
    for record in records:
        check_point(mix, record["x"])
    if "suggest" in mix:
        assert result["nfev"] == len(records)
        source = folder / "mix.toml", folder / interfaces.SHEET
    else:
        check_trials(mix, result, records, before)
        check_forms(mix, result, thalweg.load(folder / interfaces.STUDY))
        source = (folder / interfaces.STUDY,)
    check_answer(mix, result if "suggest" in mix else as_json(result), records)
    if report:
        interfaces.command("show", *source)
        interfaces.command("report", *source, "-o", folder / "report.html")


def check_point(mix, x):
    """It has just the active parameters, with values that are allowed."""
    deep = "conditions" in mix and x["kind"] in problem.DEEP
    active = {"kind": settings.has_kind(mix), "depth": deep, "mesh": "fidelity" in mix}
    assert x.keys() == {"a", "b", *filter(active.get, active)}
    assert 0 <= x["a"] <= 1 and 0 <= x["b"] <= 2 and x.get("depth", 2) in (2, 3, 4)
    assert x.get("kind", "q") in problem.KINDS and x.get("mesh", 64) in problem.MESHES
    assert settings.meets_known_constraints(mix, x), x
    if "candidates" in mix:
        assert {name: x[name] for name in x.keys() - {"mesh"}} in settings.candidates(mix)


def check_trials(mix, result, records, before):
    """Each evaluation is one trial, but for those that a kill cut short."""
    history = [trial for trial in result.history if trial.finished]
    asked = [trial for trial in result.history if not trial.added]
    assert result.nfev == len(history) and len(asked) <= mix.budget
    assert len(history) == len(result.history) or result.status is thalweg.Status.TARGET_REACHED
    evaluated, kept = (Counter(repr(sorted(x.items())) for x in points) for points in (
        [record["x"] for record in records], [trial.x for trial in history]
    ))  # fmt: skip
    in_flight = max(settings.batch(mix), settings.WORKERS) if before else 0
    assert kept <= evaluated and (evaluated - kept).total() <= in_flight
    for trial in before:
        assert not trial.finished or facts(trial) == facts(result.history[trial.id])
    for trial in history:
        failed = {record.get("failed") for record in records if record["x"] == trial.x}
        assert bool(trial.error) in failed or trial.stopped, trial.error
    if result.status is thalweg.Status.BUDGET_SPENT:
        assert len(asked) == mix.budget
    if mix.any_of("steps", "fidelity"):
        assert result.cost == pytest.approx(
            sum(cost(mix, trial) for trial in asked if trial.finished)
        )
    if "max_cost" in mix:
        assert result.cost <= settings.max_cost(mix) + 1e-6


def cost(mix, trial):
    whole = problem.MESHES[trial.x["mesh"]] if "fidelity" in mix else problem.STEPS
    return whole * (max(len(trial.reports), 1) / problem.STEPS if "steps" in mix else 1)


def facts(trial):
    told = trial.values.tolist(), trial.constraints, trial.reports, trial.censored, trial.error
    return repr((trial.x, trial.state, told, trial.stopped, trial.plate))


def check_forms(mix, result, loaded):
    """It is the same when loaded and when pickled."""
    assert "status" in repr(result) and len(result.history.to_frame()) == len(result.history)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert list(map(facts, loaded.history)) == list(map(facts, result.history))
    assert (loaded.status, loaded.cost) == (result.status, pytest.approx(result.cost))
    if not ("plates" in mix and "formula" in mix):  # which a study does not hold
        assert (loaded.x, loaded.fun) == (result.x, pytest.approx(result.fun, nan_ok=True))


def as_json(result):
    """As far as `show --json` gives it."""
    plain = {name: getattr(result, name) for name in ("x", "fun", "fun_err", "status", "message")}
    if isinstance(result, thalweg.GoalsResult):
        front = [{"x": p.x, "values": p.values, "errors": p.errors} for p in result.front]
        plain |= {"values": result.values, "errors": result.errors, "front": front}
    return plain


def feasible(mix, x):
    return not (
        ("measured" in mix and problem.excess(x) > 1e-6)
        or ("limit" in mix and problem.size(x) > problem.LARGEST_SIZE + 1e-6)
    )


def check_answer(mix, answer, records):
    x, status = answer["x"], thalweg.Status(answer["status"])
    worked = [r["x"] for r in records if r.get("failed") is False and r["x"].get("mesh", 64) == 64]
    if status in (thalweg.Status.FAILED, thalweg.Status.INFEASIBLE) or not worked:
        assert worked or status is thalweg.Status.FAILED or "suggest" in mix
        sure = not mix.any_of("kills", "plates", "censored")  # or a model judges the limits
        return None if not sure else _assert_none_feasible(mix, worked)
    if "No feasible point" in answer["message"]:
        return None
    for point in [answer, *answer.get("front", ())]:
        check_point(mix, point["x"])
        assert point["x"].get("mesh", 64) == 64 and feasible(mix, point["x"])
        if has_goals(mix):
            claims = [(point["values"][name], point["errors"][name]) for name in ("loss", "size")]
        else:
            claims = [(sign(mix) * point["fun"], point["fun_err"])]
        for (value, err), truth in zip(claims, (problem.loss, problem.size), strict=False):
            if "might have got better" in answer["message"] and truth is problem.loss:
                assert value >= truth(point["x"]) - margin(mix, err)
            elif (
                "floor" in mix and truth is problem.loss and truth(point["x"]) < problem.LEAST_LOSS
            ):
                assert value <= problem.LEAST_LOSS + margin(mix, err)
            else:
                assert value == pytest.approx(truth(point["x"]), abs=margin(mix, err)), err
    if status is thalweg.Status.TARGET_REACHED:
        assert problem.loss(x) <= problem.TARGET + margin(mix, 0)
    elif status in (thalweg.Status.CONVERGED, thalweg.Status.EXHAUSTED) and "front" not in mix:
        left = 2 * problem.TOLERANCE if "tolerance" in mix else 1e-3
        left += (problem.LEAST_LOSS - 1) * ("floor" in mix)
        assert problem.loss(x) <= least_loss(mix, records) + margin(mix, 0) + left


def _assert_none_feasible(mix, worked):
    assert not any(feasible(mix, x) for x in worked)


def margin(mix, err):
    """An error that is not known is no claim, and one value may then be all that there is."""
    noise = problem.NOISE * ("noise" in mix) * (4 if "outputs" in mix else 1)
    return SURE * ((0 if err is None or math.isnan(err) else err) + noise) + 1e-6


def least_loss(mix, records):
    fine = settings.grid(mix, np.linspace(0, 1, 41), np.linspace(0, 2, 41))
    points = settings.candidates(mix) if "candidates" in mix else fine
    allowed = (x for x in points if settings.meets_known_constraints(mix, x) and feasible(mix, x))
    failed = [{k: v for k, v in r["x"].items() if k != "mesh"} for r in records if r.get("failed")]
    working = (x for x in allowed if "failures" not in mix or (x["b"] >= 0.3 and x not in failed))
    return min(map(problem.loss, working), default=math.inf)
