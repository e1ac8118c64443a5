"""A missing library is reported with the command that installs it."""

import importlib
import sys

import pytest

from thalweg import newton


@pytest.mark.parametrize("extra", ["optuna", "sklearn", "torch"])
def test_an_adapter_names_its_extra(extra, monkeypatch):
    adapter = f"thalweg.integrations.{extra}"
    for name in [name for name in sys.modules if name.startswith((adapter, f"{extra}."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(adapter)


@pytest.mark.parametrize("extra", ["jax", "torch"])
def test_autodiff_names_its_extra(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"') as caught:
        newton.minimize(lambda x: x @ x, [1.0], autodiff=extra)
    assert caught.value.name == extra
