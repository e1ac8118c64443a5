"""Trials that are inactive in part, stopped, coarse, or only a limit."""

import math

import numpy as np
import pytest

from tests.report.reading import check, line, pictures
from thalweg import Above, Below, Choice, Fidelity, Integer, Levels, Optimizer, Real, plot
from thalweg.base.outcome import Details, Outcome, Report
from thalweg.report import listings, tables, write_report


def add_curve(optimizer, values, stopped=False):
    best = int(np.nanargmin(values))
    reports = tuple(Report(step, value) for step, value in enumerate(values, 1))
    details = Details(stopped=stopped, best_step=best + 1)
    row = np.array([len(optimizer.history) / 2000])
    optimizer._run.add(row, Outcome((values[best],), reports=reports, details=details))


def test_inactive_parameters_are_left_out_and_their_conditions_named(browser, tmp_path):
    space = {
        "kind": Choice(["tree", "net", "line"]),
        "depth": Integer(2, 9, when={"kind": "tree"}),
        "width": Levels([8, 32, 512], when={"kind": "net"}),
        "never": Real(1, 2, when={"kind": "line"}),
    }
    optimizer = Optimizer(space=space, noise=0, rng=0)
    for depth in (2, 4, 7, 9):
        optimizer.add({"kind": "tree", "depth": depth}, 10 + depth)
    for width in (8, 32, 512):
        optimizer.add({"kind": "net", "width": width}, math.log2(width) - 3)
    findings = plot.Findings(optimizer.result())
    _, depth, width = plot.paths(findings).axes
    assert line(depth, "trial").tolist() == [[0, 1, 2, 3], [2, 4, 7, 9]]
    assert depth.get_ylabel() == "depth\n(if kind is tree)"
    assert width.get_yticks().tolist() == [8, 32, 512]
    _, depth, width = plot.slices(findings).axes
    assert line(depth, "model")[1, [0, -1]] == pytest.approx([12, 19], abs=1)  # through a tree
    assert line(width, "model")[0].tolist() == [8, 32, 512]
    with pytest.raises(ValueError, match="active together"):
        plot.contours(findings, ["depth", "width"])
    with pytest.raises(ValueError, match="active in no trial"):
        plot.slices(findings, ["never"])

    check(browser, write_report(findings, tmp_path / "r.html"))
    assert browser.each(".setting b") == ["net", "8", "not used", "not used"]
    assert browser.each(".unused .kind") == ["if kind is tree", "if kind is line"]
    assert browser.each("#trials tbody tr:first-child td")[3:] == ["tree", "2", ""]


def test_coarse_levels_and_limits_are_not_the_best_so_far():
    space = {"x": Real(0, 1), "mesh": Fidelity([16, 64], cost=[1, 8])}
    optimizer = Optimizer(space=space, noise=0)
    for i, (mesh, value) in enumerate([(64, 5), (16, 1), (64, Above(2)), (64, 4), (64, Below(3))]):
        optimizer.add({"x": i / 5, "mesh": mesh}, value)
    (ax,) = plot.progress(optimizer).axes
    assert line(ax, "best so far").tolist() == [[8, 25, 33, 33], [5, 4, 3, 3]]
    assert ax.get_xlabel() == "cost so far"
    for label, value in {"mesh = 16": 1, "more than this": 2, "less than this": 3}.items():
        assert line(ax, label)[1].tolist() == [value]


def test_learning_curves():
    optimizer = Optimizer(bounds=[(0, 1)], noise=0)
    add_curve(optimizer, [9, 7, 6, 5])
    add_curve(optimizer, [9, 3, 4, 6])
    add_curve(optimizer, [9, 8], stopped=True)
    add_curve(optimizer, [8, 4, math.nan], stopped=True)
    optimizer.report(optimizer.ask(), 1, 8.5)
    (ax,) = plot.curves(optimizer).axes
    legend = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"finished (2)", "stopped early (2)", "running (1)"} < legend
    assert line(ax, "trial 1")[1].tolist() == [9, 3, 4, 6]
    assert line(ax, "best at step 2").tolist() == [[2], [3]]
    assert line(ax, "failed or NaN").tolist() == [[2], [4]]
    assert "81% of the steps" in plot.Findings(optimizer).learning.summary()
    with pytest.raises(ValueError, match="no trial has reported"):
        plot.curves(Optimizer(bounds=[(0, 1)]))


def test_a_stopped_trial_is_never_the_best_so_far():
    optimizer = Optimizer(bounds=[(0, 1)], noise=0)
    for values in ([9, 7, 5], [2], [9, 6, 4]):
        add_curve(optimizer, values, stopped=len(values) < 3)
    (ax,) = plot.progress(optimizer).axes
    assert line(ax, "best so far")[1].tolist() == [5, 4, 4]
    assert line(ax, "stopped early").tolist() == [[4], [2]] and ax.get_xlabel() == "steps so far"


def test_a_thousand_curves_with_outliers_keep_their_scale(tmp_path):
    optimizer, steps = Optimizer(bounds=[(0, 1)], method="spsa"), np.arange(1, 21)
    for i, end in enumerate(np.random.default_rng(0).uniform(0.1, 0.5, 1000)):
        values = (end + 1 / steps) * (1e9 if i % 30 == 0 else 1)
        values[1] = {7: 1e300, 8: math.inf, 9: math.nan}.get(i % 10, values[1])
        add_curve(optimizer, values[: 3 if i % 4 else 20].tolist(), stopped=bool(i % 4))
    figure = plot.curves(optimizer)
    low, high = figure.axes[0].get_ylim()
    assert 0.1 < low < 0.16 and 1.1 < high < 2
    figure.savefig(tmp_path / "c.svg")
    assert (tmp_path / "c.svg").stat().st_size < 1e6


def test_only_a_report_is_replaced(tmp_path):
    optimizer, page = Optimizer(bounds=[(0, 1)]), tmp_path / "index.html"
    page.write_text(text := "<!doctype html><p>Made by thalweg, and then by me</p>")
    with pytest.raises(FileExistsError, match="is not a report"):
        write_report(optimizer, page)
    assert page.read_text() == text
    for title in ("first", "second"):
        assert title in write_report(optimizer, tmp_path / "r.html", title=title).read_text()
    assert pictures(tmp_path / "r.html") == {}


def test_a_candidates_name_is_shown_but_not_modelled():
    doses = np.linspace(0, 1, 40).tolist()
    table = {"name": [f"R{i}" for i in range(40)], "dose": doses, "k": ["a", "b"] * 20}
    optimizer = Optimizer(candidates=table, noise=0, rng=0)
    for plate in (1, 2):
        for trial in optimizer.ask(4, plate=plate):
            value = (trial.x["dose"] - 0.4) ** 2
            optimizer.tell(trial, Above(0.2) if value > 0.2 else value)
    waiting, result = optimizer.ask(plate=3), optimizer.result()
    assert [ax.get_xlabel() for ax in plot.slices(result).axes] == ["dose", "k"]
    findings = plot.Findings(optimizer.result())
    assert tables.settings(findings)[0][:2] == ("name", result.x["name"])
    header, ((_, cells),) = listings.suggestions(findings)
    assert (header[1], cells[1], cells[-1]) == ("name", waiting.x["name"], waiting.reason)
    assert [cells[:2] for _, cells in listings.plates(findings)[1]] == [["1", "4"], ["2", "4"]]
    frame = result.history.to_frame()
    assert frame["plate"].tolist() == [1] * 4 + [2] * 4 + [3] and frame["reason"].all()
    assert (frame["limit"] == ">").tolist() == [bool(trial.censored) for trial in result.history]
