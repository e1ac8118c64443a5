import numpy as np
import pandas as pd
import pytest

from thalweg.base.sigma import Sigma

COV = np.array([[4.0, 1, 0.5], [1, 9, 2], [0.5, 2, 1]])


@pytest.mark.parametrize("sigma", [None, 2, [2, np.nan, 0.5], COV])
def test_residuals_give_the_chi_square_of_the_present_observations(sigma):
    cov = np.diag(np.broadcast_to(sigma or 1, 3) ** 2.0) if np.ndim(sigma) < 2 else sigma
    cov, errors = cov[::2, ::2], Sigma(sigma, [1, np.nan, 3])
    white = errors.residuals(np.array([[2.0, 7, 1], [1, np.nan, 3]]))
    assert (white**2).sum(axis=1) == pytest.approx([[1, -2] @ np.linalg.solve(cov, [1, -2]), 0])
    assert errors.colour(white[0]) == pytest.approx([1, -2])
    assert errors.log_det == pytest.approx(np.linalg.slogdet(cov)[1])
    assert errors.std**2 == pytest.approx(cov.diagonal())


def test_labels_are_matched():
    observed, order = pd.Series([1, pd.NA, 3], list("abc"), dtype="Int64"), list("cab")
    cov = pd.DataFrame(COV, list("abc"), list("abc")).loc[order, order[::-1]]
    for sigma in (cov, pd.Series([1, 2, 3], order), {"c": 1, "b": 3, "a": 2, "z": 9}):
        assert Sigma(sigma, observed).std.tolist() == [2, 1]
    frame = pd.DataFrame({"u": [1.0, 2], "v": [3, None]})
    assert Sigma({"v": 5, "u": 4}, frame).std.tolist() == [4, 5, 4]
    with pytest.raises(ValueError, match="sigma lacks the label 'b'"):
        Sigma({"a": 1, "c": 1}, observed)


def test_masked_values_and_infinite_errors_are_left_out():
    errors = Sigma([1, 1, np.inf], np.ma.array([1, 2, 3], mask=[1, 0, 0]))
    assert errors.present.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("sigma", "observed", "words"),
    [
        ([1, 0, 1], [1, 2, 3], r"positive, but is 0.0 for \[1\]"),
        ([1, 1, np.nan], [1, 2, 3], r"nan for \[2\]"),
        ([1, 1], [1, 2, 3], "shape"),
        (np.triu(COV), [1, 2, 3], "symmetric"),
        (np.ones((3, 3)), [1, 2, 3], "positive definite"),
        (1, [1, np.inf], r"observed\[1\] is infinite"),
        (1, [np.nan], "no numbers"),
        (1, ["1,5"], "real numbers.*1,5"),
        (1, pd.Series([1j]), "real numbers"),
    ],
)
def test_bad_input_is_named(sigma, observed, words):
    with pytest.raises(ValueError, match=words):
        Sigma(sigma, observed)
