from itertools import product

import numpy as np
import pytest

from tests.report.reading import line
from thalweg import Choice, Levels, Minimize, Optimizer, Real, minimize, option_effects, plot
from thalweg.plot.canvas import labels

GAIN = {"a": 6.0, "b": 0.0, "c": -6.0}


def by_option(source, name, **keywords):
    return {own.option: own for own in option_effects(source, **keywords) if own.parameter == name}


def test_a_balanced_design_gives_the_textbook_effects_and_errors():
    # With m results for each of k options, an effect's error is σ √((1 − 1/k) / m).
    rng, heats = np.random.default_rng(0), [20, 40, 110]
    optimizer = Optimizer(space={"k": Choice([*"bca"]), "heat": Levels(heats)}, maximize=True)
    for k, heat, _ in product(GAIN, heats, range(8)):
        optimizer.add({"k": k, "heat": heat}, GAIN[k] + heat / 10 + rng.normal())
    for source in (optimizer, optimizer.result()):
        found = by_option(source, "k")
        assert list(found) == ["a", "b", "c"] and list(by_option(source, "heat")) == heats
        for k, own in found.items():
            assert own.effect == pytest.approx(GAIN[k], abs=0.6) and own.tried == 24
            assert own.expected == pytest.approx(GAIN[k] + np.mean(heats) / 10, abs=1.5)
            assert own.error == pytest.approx((2 / 3 / 24) ** 0.5, rel=0.6)

    (ax,) = plot.options(optimizer, ["k"]).axes
    assert line(ax, "effect")[0] == pytest.approx([6, 0, -6], abs=0.6)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b", "c"]
    assert [text.get_text() for text in ax.texts].count("24×") == 3


def test_an_option_gets_no_credit_for_its_company():
    rng, space = np.random.default_rng(0), {"k": Choice([*"abc"]), "x": Real(0, 1)}
    optimizer, values = Optimizer(space=space, maximize=True), {"a": [], "b": []}
    for k, low in [("a", 0), ("b", 0.4)] * 14:  # the worse option is tried at the better x
        x = rng.uniform(low, low + 0.6)
        values[k].append(GAIN[k] + 40 * x + 0.1 * rng.normal())
        optimizer.add({"k": k, "x": x}, values[k][-1])
    found = by_option(optimizer, "k")
    assert np.mean(values["a"]) < np.mean(values["b"])
    assert found["a"].effect - found["b"].effect == pytest.approx(6, abs=1.5)
    assert found["c"].tried == 0 and found["c"].error > found["a"].error


def test_each_goal_has_its_own_and_a_formula_has_no_error():
    goals = {"gain": "max", "price": Minimize(formula=lambda x: 10 * "abc".index(x["k"]))}
    optimizer = Optimizer(space={"k": Choice([*"abc"]), "x": Real(0, 1)}, goals=goals)
    assert option_effects(optimizer) == []
    for k, x in product(GAIN, (0, 0.4, 1)):
        optimizer.add({"k": k, "x": x}, {"gain": x - GAIN[k]})
    assert list(by_option(optimizer.result(), "k")) == ["c", "b", "a"]
    prices = by_option(optimizer, "k", goal="price").values()
    assert [own.text for own in prices] == ["-10", "0", "+10"]
    with pytest.raises(TypeError, match="not a list"):
        option_effects([])


def test_hundreds_of_options_with_long_names_stay_apart():
    names = [f"{'tert-butyl-' * 5}{i}-{'phosphine-' * 5}" for i in range(200)]
    optimizer = Optimizer(space={"ligand": Choice(names), "x": Real(0, 1)}, noise=0.1)
    for i, x in enumerate(np.random.default_rng(0).random(40)):
        optimizer.add({"ligand": names[i % 20], "x": x}, i % 20 + x)
    findings = plot.Findings(optimizer)
    ticks = [label.get_text() for label in plot.options(findings).axes[0].get_yticklabels()]
    assert len(set(ticks)) == 17 and "(184 more)" in ticks and max(map(len, ticks)) <= 60
    ax = plot.slices(findings).axes[0]
    assert ax.get_xlabel() == "ligand\n(best 12 of 200)"
    assert len({label.get_text() for label in ax.get_xticklabels()}) == 12
    assert findings.model.effects[0] == pytest.approx(np.arange(20).std(), rel=0.3)
    assert labels(["same", "same", "$"], 8) == ["same", "same", r"\$"]


def test_a_result_gives_the_effects_of_its_optimizers_model():
    rows = [{"k": k, "x": x, "value": GAIN[k] + x} for k, x in product(GAIN, (0, 0.5, 1))]
    optimizer = Optimizer(space={"k": Choice([*"abc"]), "x": Real(0, 1)}, related=[rows], rng=0)
    for k, x in product("ab", (0.1, 0.4, 0.9)):
        optimizer.add({"k": k, "x": x}, GAIN[k] + x)
    own, again = (by_option(source, "k")["c"] for source in (optimizer, optimizer.result()))
    assert again[2:] == pytest.approx(own[2:], rel=0.02)


def test_errors_allow_for_forecasts_that_err_together():
    def train(p):
        return (GAIN[p["k"]] / 40 + (p["x"] - 0.3) ** 2 + np.exp(-step / 3) for step in range(20))

    space, held = {"k": Choice([*GAIN]), "x": Real(0, 1)}, []
    for seed in range(8):
        result = minimize(train, space=space, steps=20, max_cost=200, rng=seed)
        held += [abs(e.effect - GAIN[e.option] / 40) < 2 * e.error for e in option_effects(result)]
    assert np.mean(held) > 0.9


def test_errors_allow_for_options_that_learn_at_other_rates():
    held = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        gains, times = rng.normal(0, 0.25, 4), rng.uniform(2, 6, 4)

        def train(p, gains=gains, times=times):
            end = gains[p["k"]] + (p["x"] - 0.4) ** 2
            return (end + np.exp(-step / times[p["k"]]) for step in range(20))

        space = {"k": Choice(range(4)), "x": Real(0, 1)}
        effects = option_effects(minimize(train, space=space, steps=20, max_cost=500, rng=seed))
        ends = gains + np.exp(-19 / times)
        held += [abs(e.effect - ends[e.option] + ends.mean()) < 2 * e.error for e in effects]
    assert np.mean(held) > 0.9


def test_a_converged_cluster_does_not_turn_the_other_results_into_noise():
    gains, space = {"a": 0.25, "b": 0.02, "c": -0.12, "d": -0.15}, {"x": Real(0, 1)}
    space["k"] = Choice([*gains])

    def loss(p):
        return 1 + gains[p["k"]] + (p["x"] - 0.3) ** 2

    for seed in range(6):
        result = minimize(loss, space=space, budget=40, method="bo", rng=seed)
        found = {e.option: e.effect for e in option_effects(result)}
        assert found == pytest.approx(gains, abs=0.01)
