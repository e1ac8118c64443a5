import math

import moocore
import numpy as np
import pytest

import thalweg
from tests.report.reading import check, line, pictures
from thalweg import AtLeast, AtMost, Between, Choice, Match, Minimize, Optimizer, Real, plot
from thalweg.plot.tradeoffs import ShownFront
from thalweg.report import write_report

SCRIPT = "<script>console.log(1)</script>"


def told(goals, f, count, size=2, **options):
    optimizer = Optimizer(bounds=[(0, 1)] * size, goals=goals, rng=0, **options)
    for x in np.random.default_rng(0).random((count, size)):
        optimizer.add(x, f(x))
    return optimizer


@pytest.fixture(scope="module")
def reaction():
    """Noisy, with a formula, a limit, a failure, a value left out and a trial under way."""
    goals = {
        "yield": "max",
        "$ cost": Minimize(formula=lambda x: 10 + 9 * x["dose"]),
        SCRIPT: AtMost(3),
    }
    space = {"dose": Real(0.01, 10, log=True), "heat": Real(20, 90), "k": Choice(["<i>", "b"])}
    optimizer = Optimizer(space=space, goals=goals, noise={"yield": 1, SCRIPT: 0}, rng=0)
    rng = np.random.default_rng(0)
    for i in range(30):
        x = {
            "dose": 10 ** rng.uniform(-2, 1),
            "heat": rng.uniform(20, 90),
            "k": ["<i>", "b"][i % 2],
        }
        values = {"yield": 50 + 9 * math.log10(x["dose"]) + x["heat"] / 9 + rng.normal()}
        values[SCRIPT] = None if i == 7 else x["heat"] / 25
        optimizer.add(x, *[ValueError("spilt") if i == 3 else values] * (i < 29))
    return plot.Findings(optimizer)


def test_the_front_is_drawn_with_its_errors_limits_and_answer(reaction):
    result, (traded, limited) = reaction.whole, plot.front(reaction).axes
    assert traded.get_xlabel() == "\\$ cost\n(lower is better)"
    assert traded.get_ylabel() == "yield\n(higher is better)"
    assert line(traded, "front") == pytest.approx(result.front.values[:, [1, 0]].T)
    assert line(traded, "balanced answer")[1] == result.values["yield"]
    bars = np.array(traded.containers[0].lines[2][1].get_segments())
    assert np.ptp(bars[..., 1], axis=1) / 2 == pytest.approx(result.front.errors[:, 0])
    assert line(limited, "limit")[0].tolist() == [3, 3]
    assert line(limited, "infeasible")[0].min() > 3 > line(limited, "front")[0].max()


def test_each_goal_has_its_own_plots(reaction):
    doses, cost = line(plot.slices(reaction, ["dose"], goal="$ cost").axes[0], "model")
    assert cost == pytest.approx(10 + 9 * doses)
    # Heat is uniform over 70 degrees, and only it moves the third goal.
    texts = np.reshape([text.get_text() for text in plot.effects(reaction).axes[0].texts], (3, 3))
    assert texts[2].tolist() == ["·", f"{70 / 25 / 12**0.5:.2f}", "·"]
    assert texts[1, 1:].tolist() == ["·", "·"]
    (ax,) = plot.constraints(reaction).axes
    assert "at most 3" in ax.get_ylabel() and line(ax, "broken")[1].min() > 3
    assert reaction.objective == "yield"


def test_a_formula_is_drawn_where_it_is_defined():
    cost = Minimize(formula=lambda x: math.sqrt(x[0] - 0.03) + x[1])
    run = plot.Findings(told({"y": "max", "cost": cost}, lambda x: {"y": x[0]}, 8, noise=0))
    x, drawn = line(plot.slices(run, goal="cost").axes[0], "model")
    assert np.isnan(drawn).tolist() == (x < 0.03).tolist()
    assert run.for_goal("cost").model.effects[1] == pytest.approx(12**-0.5, rel=0.05)
    assert plot.contours(run, goal="cost").axes[0].collections


def test_the_best_of_a_target_is_the_nearest():
    run = told({"pH": Match(0.5), "b": "min"}, lambda x: {"pH": x[0], "b": x[1]}, 12, noise=0)
    values = np.array([trial.values[0] for trial in run.history])
    best = line(plot.progress(run).axes[0], "best so far")[1]
    assert best[-1] == values[abs(values - 0.5).argmin()] != values.min()
    (bands, *_) = plot.contours(run).axes[0].collections
    darkest = bands.get_paths()[bands.get_facecolor().sum(1).argmin()]
    assert darkest.vertices[:, 0] == pytest.approx(0.5, abs=0.06)


def test_ten_goals_in_parallel_with_better_values_above():
    kinds = ["min", "max"] * 4 + [Between(-1, 0.8), AtLeast(0.1)]
    run = told(kinds, lambda x: [*x[:7], x[0], *x[7:]], 40, size=9, noise=0)
    front, (ax,) = run.result().front, plot.parallel(run).axes
    heights = np.array(ax.collections[0].get_segments())[..., 1]
    assert heights.shape == (len(front), 10)
    turns = [np.corrcoef(*pair)[0, 1] for pair in zip(heights.T, front.values.T, strict=True)]
    assert turns == pytest.approx([-1, 1] * 4 + [1, 1])
    axes = plot.front(run).axes
    assert len(axes) == 6  # the first is of the two goals that are each other's opposite
    assert (axes[0].get_xlabel()[:4], axes[0].get_ylabel()[:4]) == ("f[7]", "f[0]")


def test_hypervolume_over_time():
    goals = [Minimize(reference=1)] * 2
    run = told(goals, list, 25, noise=0)
    X = np.array([trial.x for trial in run.history])
    trials, shares = line(plot.hypervolume(run).axes[0], "hypervolume")
    volumes = np.array([moocore.hypervolume(X[: int(i) + 1], ref=[1, 1]) for i in trials])
    assert trials[-1] == 24 and shares == pytest.approx(100 * volumes / volumes[-1])
    few = run.result().hypervolumes(steps=2)
    assert few.tolist() == pytest.approx([volumes[0]] * 24 + [volumes[-1]])


def test_a_large_front_keeps_its_ends_and_its_answer():
    run = plot.Findings(told(["min", "max"], lambda x: [x[0], x[0] ** 0.5], 700, 1, noise=0))
    shown, front = ShownFront.of(run), run.whole.front
    assert len(shown.points) <= 500 < len(front)
    assert shown.values[[0, -1]].tolist() == front.values[[0, -1]].tolist()
    assert shown.points[shown.answer].x == run.whole.x


def test_the_page_gives_each_trade_offs_settings(browser, reaction, tmp_path):
    path, front = write_report(reaction, tmp_path / "r.html"), reaction.whole.front
    shown = check(browser, path, longest=6500)
    assert shown[:3] == ["front", "hypervolume", "effects"]
    assert {"slices_0", "slices_1", "slices_2", "predictions_2", "constraints"} <= set(shown)
    wishes = f"Maximising yield, minimising $ cost, keeping {SCRIPT} at most 3."
    assert browser.each("header p")[0].startswith(wishes) and len(browser.each("script")) == 1
    assert browser.each("#tradeoffs td:first-child", "+e.textContent") == [p.trial for p in front]

    def tip():
        return dict(zip(browser.each("#tip dt"), browser.each("#tip dd"), strict=True))

    browser.each(".traces", "e.scrollIntoView()")
    browser.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )
    place = "(p => [p.x, p.y])(e.getPointAtLength(0).matrixTransform(e.getScreenCTM()))"
    x, y = browser.each(".traces path", place)[1]
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
    assert browser.each("#tip b") == [f"Trial {front[1].trial}"]
    assert float(tip()["dose"]) == pytest.approx(front[1].x["dose"], rel=1e-5)
    assert tip()["k"] == front[1].x["k"] and SCRIPT in tip()

    browser.each("#tradeoffs th:nth-child(2)", "e.click()")  # which must not unlink the rows
    yields = browser.each("#tradeoffs td:nth-child(2)", "parseFloat(e.textContent)")
    assert yields == sorted(yields)
    browser.each(".traces", "e.focus()")
    browser.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowRight")
    assert browser.each("tr.lit td:first-child", "+e.textContent") == [front[2].trial]
    assert browser.each("#tip", "e.hidden") == [False] and browser.messages == []


@pytest.mark.parametrize(
    ("values", "shown", "said"),
    [
        ([], set(), "Minimising a, maximising b"),
        ([math.nan] * 2, set(), "2 failed"),
        ([{"a": 1.0}], set(), "has never been measured"),
        ([{"a": 1.0, "b": 2.0, "c": 5.0}] * 2, {"front"}, "No trial meets the limits"),
        ([{"a": 1.0, "b": 2.0, "c": 0.0}], {"front", "hypervolume"}, "has 1 setting:"),
    ],
)
def test_little_to_show_of_goals(tmp_path, values, shown, said):
    optimizer = Optimizer(bounds=[(0, 1)], goals={"a": "min", "b": "max", "c": AtMost(1)}, rng=0)
    for i, value in enumerate(values):
        optimizer.add([i / 2], value)
    path = write_report(optimizer, tmp_path / "r.html")
    assert set(pictures(path)) & {"front", "hypervolume"} == shown and said in path.read_text()


def test_mistakes_about_goals_are_named(reaction):
    plain = thalweg.minimize(lambda x: x @ x, [1.0], budget=3)
    beyond = told(["min", "min", AtMost(-1)], lambda x: [*x, 0], 3)
    for call, text in [
        (lambda: plot.front(plain), "has one objective"),
        (lambda: plot.slices(reaction, goal="Yield"), "no goal 'Yield'"),
        (lambda: plot.front(reaction, ["yield"]), "needs two goals"),
        (lambda: plot.predictions(reaction, goal=1), "it is a formula"),
        (lambda: plot.parallel(beyond), "no trial meets the limits"),
        (lambda: plot.hypervolume(beyond), "no hypervolume"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()
