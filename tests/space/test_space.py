"""Parameters as users declare them, and the coordinates that methods get."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds

from thalweg import Choice, Integer, Real
from thalweg.space.space import Space

INF = math.inf


def drawn(space, count=4000):
    domain = space.domain
    return space.decode(domain.from_cube(np.random.default_rng(0).random((count, domain.dim))))


@pytest.mark.parametrize(
    "bounds",
    [
        [(0, 1), (-2, 5), (3, 4)],
        ([0, 1], [-2, 5], [3, 4]),
        np.array([[0, 1], [-2, 5], [3, 4]]),
        zip([0, -2, 3], [1, 5, 4], strict=True),
        pd.DataFrame({"low": [0, -2, 3], "high": [1, 5, 4]}),
        Bounds([0, -2, 3], [1, 5, 4]),
        [Real(0, 1), (-2, 5), np.array([3, 4])],
    ],
    ids=lambda bounds: type(bounds).__name__,
)
def test_every_form_of_bounds_means_the_same(bounds):
    space = Space(bounds=bounds)
    assert (space.declared.low.tolist(), space.declared.high.tolist()) == ([0, -2, 3], [1, 5, 4])
    assert space.start.tolist() == [0.5, 1.5, 3.5]
    assert not space.domain.discrete.any()


@pytest.mark.parametrize("bounds", [(0, 4), [0, 4], np.array([0, 4]), Real(0, 4), Bounds(0, 4)])
def test_one_pair_serves_every_parameter(bounds):
    table = Space([1, 2, 3], bounds).declared
    assert (table.low.tolist(), table.high.tolist()) == ([0] * 3, [4] * 3)


def test_repeated_entries_keep_their_kinds():
    whole, rate = Integer(1, 9, step=2), Real(0.1, 10, log=True)
    table = Space(bounds=[whole, rate, (0, 1), rate, whole]).declared
    assert table.step.tolist() == [2, 0, 0, 0, 2]
    assert table.log.tolist() == [False, True, False, True, False]
    assert table.high.tolist() == [9, 10, 1, 10, 9]


@pytest.mark.parametrize(
    "bounds",
    [
        [(0, None), (None, 5), (None, None)],
        [(0, INF), (-INF, 5), (-INF, INF)],
        [Real(0), Real(high=5), Real()],
        Bounds([0, -INF, -INF], [INF, 5, INF]),
    ],
)
def test_open_sides(bounds):
    space = Space([2, 2, 2], bounds)
    far = space.decode(np.array([[-1e3] * 3, [1e3] * 3]))
    assert (far[0, 0], far[1, 1]) == (0, 5)
    assert min(far[1, 0], -far[0, 1], far[1, 2], -far[0, 2]) > 1000
    assert np.isfinite(space.domain.box).all()


@pytest.mark.parametrize(
    ("keywords", "steps"),
    [
        ({"x0": [10, -1e-6, 0]}, [3, 3e-7, 1]),
        ({"x0": [0.05, -1, 2, 1, -1, 1e-6, 3]}, [0.3, 0.3, 0.6, 0.3, 0.3, 3e-7, 0.9]),
        ({"x0": [0.01, 0.1, 1, 1, 10, 100]}, [0.003, 0.03, 0.3, 0.3, 3, 30]),
        ({"x0": [10, 0], "scale": 0.5}, [0.5, 0.5]),
        ({"x0": [10, 0], "scale": [2, 7]}, [2, 7]),
        ({"bounds": [(0, 10), (0, 1)]}, [2, 0.2]),
        ({"bounds": [(0, 10), (0, 1)], "scale": 1}, [1, 0.2]),
        ({"space": {"a": Real(0, 10), "b": Real(0, 10)}, "scale": {"b": 0.1}}, [2, 0.1]),
        ({"x0": [4], "bounds": [Integer(0, 100)], "scale": 0.01}, [1]),
    ],
)
def test_the_first_step(keywords, steps):
    space = Space(**keywords)
    moved = space.decode(np.full((1, len(steps)), 0.2))[0]
    assert moved - space.start == pytest.approx(steps)


@pytest.mark.parametrize(("low", "high"), [(1e-5, 1), (3e-4, 0.3), (1e-300, 1e300)])
def test_a_log_scale_is_even_in_decades_and_reaches_its_bounds(low, high):
    space = Space(bounds=[Real(low, high, log=True)])
    shares = (np.log(drawn(space)) - math.log(low)) / (math.log(high) - math.log(low))
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)
    assert space.decode(space.domain.box).ravel().tolist() == [low, high]


@pytest.mark.parametrize(
    ("parameter", "levels"),
    [
        (Real(0, 0.5, step=0.1), [0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        (Real(0.25, 2, step=0.5), [0.25, 0.75, 1.25, 1.75]),
        (Real(-0.3, 0.3, step=0.3), [-0.3, 0, 0.3]),
        (Integer(1, 10, step=4), [1, 5, 9]),
        (Integer(-1, 1), [-1, 0, 1]),
        (Real(0, 360, step=90, periodic=True), [0, 90, 180, 270]),
    ],
)
def test_levels_are_exact_and_equally_likely(parameter, levels):
    space = Space(bounds=[parameter])
    found, counts = np.unique(drawn(space), return_counts=True)
    assert found.tolist() == levels
    assert counts / counts.sum() == pytest.approx(1 / len(levels), abs=0.03)
    assert space.decode(np.array(list(space.domain.points()))).ravel().tolist() == levels
    assert space.domain.size == len(levels)


def test_a_log_integer_favours_small_values():
    values = drawn(Space(bounds=[Integer(1, 1000, log=True)]))
    assert (values == values.round()).all()
    assert (values.min(), 15 < np.median(values) < 35, values.max() > 950) == (1, True, True)


def test_a_periodic_parameter_wraps_and_measures_the_short_way():
    space = Space([370], [Real(0, 360, periodic=True)])
    assert space.start.tolist() == [10]
    assert space.decode(np.array([[-0.25], [3.0]])).ravel() == pytest.approx([280, 10])
    ends = space.encode(np.array([[350.0], [20.0]]))
    assert 360 * space.domain.offsets(ends[0], ends[1]) == pytest.approx([-30])


def test_options_come_back_as_they_were_given():
    options = [1, 1.0, True, None, "a", (2, 3), np.arange(3), len]
    space = Space(space={"c": Choice(options)})
    for index, option in enumerate(options):
        assert space.read({"c": option}).tolist() == [index]
        assert space.present(np.array([float(index)]))["c"] is option


def test_what_cannot_vary_is_not_searched():
    fixed = {"a": Real(2, 2), "b": Choice(["only"]), "c": Integer(3, 4, step=5)}
    space = Space(space=fixed | {"d": Real(0, 1)})
    assert space.domain.dim == 1
    assert space.present(space.decode(np.ones((1, 1)))[0]) == {"a": 2, "b": "only", "c": 3, "d": 1}


@pytest.mark.parametrize("seed", range(10))
def test_points_survive_the_round_trip(seed):
    rng = np.random.default_rng(seed)
    low, width = rng.normal() * 10.0 ** rng.integers(-6, 6), 10.0 ** rng.integers(-3, 6)
    parameters = {
        "real": Real(low, low + width),
        "log": Real(abs(low), abs(low) + width, log=True),
        "whole": Integer(int(low), int(low) + int(width) + 1),
        "grid": Real(low, low + width, step=width / 7),
        "angle": Real(low, low + width, periodic=True),
        "choice": Choice(list("abc")),
    }
    space = Space(space=parameters)
    rows = drawn(space, 50)
    assert np.all((rows >= space.declared.low) & (rows <= space.declared.high))
    assert np.array_equal(space.read_many([space.present(row) for row in rows]), rows)
    assert space.decode(space.encode(rows)) == pytest.approx(rows, rel=1e-12, abs=1e-12 * width)
    assert all(space.domain.allows(u) for u in space.encode(rows))


def test_many_points_are_read_in_any_usual_form():
    named, plain, single = (
        Space(space={"a": Real(0, 1), "c": Choice(["u", "v"])}),
        Space(bounds=[(0, 1), Real(1, 9, log=True)]),
        Space(bounds=(0, 1)),
    )
    frame = pd.DataFrame({"yield": [7, 8], "c": ["v", "u"], "a": [0.1, 0.2]})
    assert named.read_many(frame).tolist() == [[0.1, 1], [0.2, 0]]
    assert named.read_many({"a": 0.1, "c": "v"}).tolist() == [[0.1, 1]]
    assert plain.read_many([0.5, 2]).tolist() == plain.read_many([[0.5, 2]]).tolist() == [[0.5, 2]]
    assert single.read_many([0.1, 0.2]).tolist() == [[0.1], [0.2]]
    assert single.read_many(0.1).tolist() == [[0.1]]
    assert plain.read_many([]).shape == named.read_many([]).shape == (0, 2)
    for points, why in (([[0, 1], [0, -1]], r"x\[1\].*log"), ([[0, 1, 2]], "3 values")):
        with pytest.raises(ValueError, match=why):
            plain.read_many(points)
    with pytest.raises(ValueError, match=r"'c'.*no value"):
        named.read_many(frame.drop(columns="c"))
    with pytest.raises(TypeError, match="must be a dict"):
        named.read_many([[0.1, 1]])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "give x0, bounds or space"),
        ({"bounds": []}, "no parameters"),
        ({"space": {}}, "no parameters"),
        ({"bounds": 5}, "bounds must be"),
        ({"bounds": [(0, 1), (0, 1, 2)]}, r"x\[1\]: expected \(low, high\)"),
        ({"bounds": [(0, 1), "ab", (0, 1)]}, r"x\[1\]: expected"),
        ({"bounds": [(0, 1), (0, math.nan)]}, r"x\[1\].*NaN"),
        ({"bounds": [(0, 1), (0, None)]}, r"x\[1\].*needs a start"),
        ({"bounds": [Real(high=5, log=True)]}, r"x\[0\].*needs a start"),
        ({"bounds": [(INF, INF)], "x0": 0}, "no number lies"),
        ({"bounds": [Choice(["a"])]}, "needs a name"),
        ({"bounds": {"a": (0, 1)}}, "space="),
        ({"bounds": (0, 1), "space": {"a": (0, 1)}}, "not both"),
        ({"bounds": Bounds([0, 0], [1, 1]), "x0": [0, 0, 0]}, "3 values, for 2"),
        ({"x0": [[1, 2], [3, 4]]}, "one-dimensional"),
        ({"x0": ["a"]}, "x0 must be numbers"),
        ({"x0": [1, 2], "scale": [1, 0]}, r"x\[1\].*scale must be positive"),
        ({"x0": [1, 2], "scale": [1, 2, 3]}, "scale has 3 values"),
        ({"space": {"k": ["a", "b"]}}, "'k'.*Choice"),
        ({"space": {"k": Choice([])}}, "'k'.*at least one"),
        ({"space": {"n": Integer(0.5, 3)}}, "'n'.*whole"),
        ({"space": {"n": Integer(0, 10**18)}}, "'n'.*within"),
        ({"space": {"n": Integer(0, 9, log=True)}}, "'n'.*log"),
        ({"space": {"t": Real(0, 1, step=0)}}, "'t'.*step must be positive"),
        ({"space": {"t": Real(0, 1, step="fine")}}, "'t'.*numbers"),
        ({"space": {"t": Real(0, periodic=True)}}, "'t'.*both bounds"),
        ({"space": {"t": Real(1, 2, periodic=True, log=True)}}, "'t'.*periodic and log"),
        ({"space": {"t": Real(0, 10, periodic=True, step=6)}}, "'t'.*divide"),
        ({"space": {"a": Real(0, 1)}, "x0": {"b": 0}}, "'b'.*not a parameter"),
        ({"space": {"a": Real(0, 1)}, "scale": {"b": 1}}, "'b'.*not a parameter"),
        ({"space": {"k": Choice(["u", "v"])}, "x0": {"k": "w"}}, r"'k'.*'w'.*\['u', 'v'\]"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Space(**keywords)


@pytest.mark.parametrize("bounds", [None, Integer(0, 9), [Real(0, 9, step=0.5)] * 10**6], ids=type)
def test_a_million_parameters(bounds):
    space = Space(np.ones(10**6), bounds)
    assert (space.decode(np.zeros((1, 10**6))) == 1).all()


def test_pandas_is_matched_by_name_and_its_missing_value_is_none():
    declared = {"a": Real(0, 10), "b": Real(0, 10), "cap": Choice(["low", None])}
    space = Space(space=declared, scale=pd.Series({"b": 1, "a": 0.1}))
    assert space.domain.transform.unit[:2] == pytest.approx([0.5, 5])
    frame = pd.DataFrame({"cap": ["low", math.nan], "b": 1, "a": 2})
    assert space.read_many(frame).tolist() == [[2, 1, 0], [2, 1, 1]]
