import math

import matplotlib
import numpy as np
import pytest

import thalweg
from tests.report.reading import check, pictures
from thalweg import Choice, Integer, Measurement, Optimizer, Real
from thalweg.report import write_report

ALL = ["progress", "slices", "importance", "predictions", "contours", "paths"]
WITH_OPTIONS = [ALL[0], "options", *ALL[1:]]


def bowl(x):
    return (x[0] - 0.3) ** 2 + (x[1] - 0.4) ** 2


def test_the_browser_notices_errors_and_requests(browser, tmp_path):
    (page := tmp_path / "faulty.html").write_text("<img src='absent.png'><script>absent()</script>")
    messages, requests = browser.open(page)
    assert any("exceptionDetails" in message for message in messages)
    assert requests == [(tmp_path / "absent.png").as_uri()]


def test_a_campaign(browser, campaign, tmp_path):
    assert (
        check(browser, write_report(campaign, tmp_path / "r.html", objective="yield"))
        == WITH_OPTIONS
    )
    assert browser.each("h1") == ["Maximising yield running"]
    assert browser.each(".setting .name") == list(campaign.parameters)
    assert browser.each(".setting b")[3] == "ethanol"
    assert "3 failed, 2 pending" in browser.each(".remark")
    assert browser.each("#failures summary") == ["3 × RuntimeError: spilt 40.5 ml"]
    assert browser.each("#failures details p") == ["Trials 3, 17, 40"]
    assert browser.each(".warning") == []

    values = sorted((t.value for t in campaign.history if t.state == "complete"), reverse=True)
    browser.each("#trials th:nth-child(3)", "[e.click(), e.click()]")
    listed = browser.each("#trials td:nth-child(3)")
    assert [float(text) for text in listed[:-5]] == pytest.approx(values, rel=1e-5)
    assert listed[-5:] == [""] * 5 and browser.messages == []


def test_one_parameter_and_five_trials(browser, tmp_path):
    result = thalweg.minimize(lambda x: (x[0] - 0.3) ** 2, bounds=[(0, 1)], budget=5, rng=0)
    shown = check(browser, write_report(result, tmp_path / "r.html"))
    assert shown == ["progress", "slices", "predictions", "paths"]
    assert len(browser.each("#trials tbody tr")) == 5


def test_200_parameters_and_100_000_trials(browser, tmp_path):
    rng, weights = np.random.default_rng(0), np.geomspace(10, 0.01, 200)

    def f(X):
        return (X - 0.3) ** 2 @ weights + 0.1 * rng.normal(size=len(X))

    options = {"budget": 100_000, "method": "spsa", "vectorized": True, "rng": 0}
    result = thalweg.minimize(f, np.full(200, 0.7), bounds=(0, 1), **options)
    assert check(browser, path := write_report(result, tmp_path / "r.html")) == ALL
    assert len(browser.each(".setting")) == 200
    assert "disagree on which parameters matter" in browser.each(".warning")[0]
    assert sum(text.startswith("x[") for text in pictures(path)["slices"]) == 12
    listed = browser.each("#trials td:first-child", "+e.textContent")
    best = min(result.history, key=lambda trial: trial.value)
    assert len(listed) <= 500 and {best.id, len(result.history) - 1} <= set(listed)


def test_the_users_text_stays_text(browser, tmp_path):
    script, formula = "</title><script>console.log(1)</script>", r"$x^$ 温度 {{1}}"
    options = ["<img src=a>", "$a$", "a\x00b"]
    space = {'"><b>': Real(0, 1), formula: Real(0, 1), "k": Choice(options)}
    optimizer = Optimizer(space=space, rng=0)
    for i, (a, b) in enumerate(np.random.default_rng(0).random((12, 2))):
        x = dict(zip(space, (a, b, options[i % 3]), strict=True))
        optimizer.add(x, bowl([a, b]) if i else ValueError(script))
    path = write_report(optimizer, tmp_path / "r.html", title=script, objective="$ per $")
    assert check(browser, path) == WITH_OPTIONS
    assert browser.evaluate("document.title") == script and len(browser.each("script")) == 1
    assert browser.each(".setting .name") == list(space)
    assert browser.each("pre") == [f"ValueError: {script}"]
    assert {*space, "<img src=a>", "$a$", "$ per $"} <= set(pictures(path)["slices"])


def test_comparisons(browser, tmp_path):
    optimizer = Optimizer(space={name: Integer(0, 200) for name in "ab"}, budget=60, rng=0)
    for i in range(40):
        pair = optimizer.ask_pair()
        advantage = abs(pair.minus["a"] - 70) - abs(pair.plus["a"] - 70)
        optimizer.tell_pair(pair, math.nan if i == 20 else advantage)
    optimizer.ask_pair()
    path = write_report(optimizer.result(), tmp_path / "r.html")
    assert check(browser, path) == ["progress", "paths"]
    assert browser.each(".facts dd")[:2] == ["41", "1 failed, 1 pending"]
    assert browser.each("tr.failed td:first-child") == ["40"]  # the pair's id


def test_a_study_that_is_running(tmp_path):
    study, written = tmp_path / "sim.db", []

    def f(x):
        if len(written) == 12:
            write_report(study, tmp_path / "r.html")
        written.append(x)
        return Measurement(1e30 if len(written) == 3 else bowl(x), constraints=[0.8 - sum(x)])

    result = thalweg.minimize(f, bounds=[(0, 1)] * 2, budget=14, rng=0, study=study)
    page = (tmp_path / "r.html").read_text()
    assert result.nfev == 14 and "<title>sim.db</title>" in page
    assert ">running<" in page and "1 penalised" in page and "1 pending" in page
    assert set(pictures(tmp_path / "r.html")) == {*ALL, "constraints"}

    before = study.read_bytes()
    with pytest.raises(FileExistsError, match="is not a report"):
        write_report(study, study)
    assert study.read_bytes() == before


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([], []),
        ([math.nan] * 3, ["progress", "paths"]),
        ([1.0], ["progress", "paths"]),
        ([0.0] * 6, ALL),
    ],
)
def test_little_to_show(tmp_path, values, shown):
    optimizer = Optimizer([1.0, 0.0], rng=0)
    for value in values:
        optimizer.tell(optimizer.ask(), value)
    path = write_report(optimizer, tmp_path / "r.html")
    assert list(pictures(path)) == shown
    assert ("<h2>Answer" in path.read_text()) == bool(np.isfinite(values).any())


def test_pure_noise_gets_a_warning_and_the_users_settings_stay(tmp_path):
    optimizer, rng = Optimizer(bounds=[(0, 1)], rng=0), np.random.default_rng(0)
    for x in rng.random(40):
        optimizer.add([x], rng.normal())
    with matplotlib.rc_context({"text.usetex": True}):
        path = write_report(optimizer, tmp_path / "r.html")
        assert matplotlib.rcParams["text.usetex"]
    assert "predicts unseen trials poorly" in path.read_text()
