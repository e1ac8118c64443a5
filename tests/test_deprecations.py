"""The settings that make a deprecation fail a test, and what newer Pythons changed."""

import sys
import warnings

import pytest

from thalweg import newton


@pytest.mark.parametrize("category", [DeprecationWarning, PendingDeprecationWarning, FutureWarning])
@pytest.mark.parametrize("module", ["thalweg.running.loop", "__main__", __name__])
def test_our_own_deprecations_are_errors(category, module):
    with pytest.raises(category):
        warnings.warn_explicit("this will go", category, "file.py", 1, module)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_formula_may_be_annotated_with_what_only_a_type_checker_imports():
    def decay(u: Function) -> Function:  # noqa: F821
        return u.diff() + u

    result = newton.solve_operator(decay, (0, 1), lambda u: u(0) - 1)
    assert result.u(1) == pytest.approx(0.36787944117)
