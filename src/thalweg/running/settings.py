"""The keywords that define a search, as the user gave them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from thalweg.methods.protocol import Method
from thalweg.space.candidates import read_candidates


@dataclass(frozen=True)
class Settings:
    """`Optimizer` documents them, and `Run` checks them."""

    x0: Any = None
    bounds: Any = None
    space: Mapping[str, Any] | None = None
    candidates: Any = None
    budget: int | None = None
    max_cost: float | None = None
    method: str | Method = "auto"
    scale: Any = None
    noise: Any = None
    constraints: Any = ()
    batch_size: int | None = None
    steps: int | None = None
    target: float | None = None
    tolerance: float | None = None
    pass_seed: bool = False
    maximize: bool = False
    goals: Any = None
    related: Any = None
    observed: Any = None
    sigma: Any = None
    prior: Any = None
    loss: str = "linear"
    rng: int | np.random.Generator | None = None
    identity: str | None = None
    previously: Mapping[Any, Any] | None = None

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """With any candidates read, and their columns in `space`."""
        settings = cls(**{field.name: keywords[field.name] for field in fields(cls)})
        if settings.candidates is None:
            return settings
        if settings.bounds is not None:
            raise TypeError("candidates have named columns, so describe them in space, not bounds")
        space, candidates = read_candidates(settings.candidates, settings.space)
        return replace(settings, space=space, candidates=candidates)

    @property
    def declares_parameters(self) -> bool:
        return not (self.x0 is None and self.bounds is None and self.space is None)

    def given(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in pairs
            if type(value) is not type(field.default) or value != field.default
        }
