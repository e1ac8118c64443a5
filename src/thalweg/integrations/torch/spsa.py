"""SPSA on a module's parameters, in place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from thalweg.integrations.torch.probing import Closure, Group, ZerothOrder, blocks
from thalweg.maths import draws
from thalweg.maths.perturbation import Schedule, simultaneous_gradient
from thalweg.methods.differences import DifferenceScale, central_differences
from thalweg.running import checks


class SPSA(ZerothOrder):
    """Steps along a random direction Δ of ±1s, after evaluating the loss at θ + cΔ and θ − cΔ.

    Δ is made again from a seed whenever it is needed, so a step takes the memory of inference.

    Parameters
    ----------
    params
        Parameters, or groups with their own `lr`, `c`, `weight_decay`, `A`, `alpha` and `gamma`.
    lr
        How far each parameter moves in a typical step, whatever the units of the loss.
    c
        The size of the perturbation. It must be enough to change the loss.
    normalize
        If False, the step is the textbook's θ ← θ − lr·ĝ, with ĝ = (L₊ − L₋)/(2cΔ).
    gradients
        How many directions a step averages. Each costs two evaluations.
    weight_decay
        Each step also multiplies θ by 1 − lr·weight_decay.
    A, alpha, gamma
        Step n uses lr/(n + A)^α and c/n^γ. By default neither fades, which leaves `lr` to a
        scheduler.
    maximize
        Look for the largest value.
    seed
        Left out, it is drawn from PyTorch's generator.
    """

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        c: float = 1e-2,
        *,
        normalize: bool = True,
        gradients: int = 1,
        weight_decay: float = 0.0,
        A: float = 0.0,
        alpha: float = 0.0,
        gamma: float = 0.0,
        maximize: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "c": c,
                "weight_decay": weight_decay,
                "A": A,
                "alpha": alpha,
                "gamma": gamma,
            },
            seed,
            normalize=normalize,
            gradients=checks.count("gradients", gradients),
            maximize=maximize,
            recent=[],
            typical=0.0,
        )

    @torch.no_grad()
    def step(self, closure: Closure | None = None) -> torch.Tensor:
        """Take a step. `closure()` returns the loss, without `backward`. Gives its mean."""
        count, losses = self._shared["gradients"], []
        for pair in range(count - 1):
            losses += self._probe(closure, pair)
            self._move(pair, self._width)
        losses += self._probe(closure, count - 1)
        differences = self._differences(losses)
        for pair, difference in reversed(list(enumerate(differences))):
            self._descend(pair, difference, probed=pair == count - 1)
        for group, parameter in self._trained():
            if group["weight_decay"]:
                parameter.mul_(1 - self._gain(group) * group["weight_decay"])
        return self._conclude(losses)

    def _probe(self, closure: Closure | None, pair: int) -> list[float]:
        """The two losses. It leaves θ − cΔ, or if the closure raises, θ."""
        losses, side = [], 0
        try:
            for turn in (1, -2):
                self._move(pair, self._width, turn)
                side += turn
                losses.append(self._loss(closure, last=side < 0))
        except BaseException:
            self._move(pair, self._width, -side)
            raise
        return losses

    def _differences(self, losses: list[float]) -> list[float]:
        """A failed probe counts as much worse than its partner."""
        shared, differences = self._shared, central_differences(self._costs(losses))
        scale = DifferenceScale(shared["recent"], shared["typical"])
        standard = scale.standardised(differences)
        shared["recent"], shared["typical"] = scale.recent, scale.typical
        if shared["normalize"]:
            return standard
        pairs = zip(differences, standard, strict=True)
        return [d if math.isfinite(d) else s * scale.typical for d, s in pairs]

    def _descend(self, pair: int, difference: float, probed: bool) -> None:
        """One pass both steps and, for the pair that was `probed` last, returns from its probe."""
        shared = self._shared

        def distance(group: Group) -> float:
            width = 1.0 if shared["normalize"] else self._width(group)
            # The estimate where Δ is 1. Where it is −1, only the sign differs.
            slope = simultaneous_gradient(np.array([difference]), np.ones((1, 1)), width).item()
            return probed * self._width(group) - self._gain(group) * slope / shared["gradients"]

        self._move(pair, distance)

    def _move(self, pair: int, distance: Callable[[Group], float], times: int = 1) -> None:
        """θ ← θ + times·distance·Δ."""
        rng = self._generator(pair)
        for group, parameter in self._trained():
            if not group["lr"]:
                continue
            length = times * distance(group)
            for (block,) in blocks(parameter):
                block.add_(draws.signs(rng, block.shape, block), alpha=length)

    def _gain(self, group: Group) -> float:
        return float(group["lr"]) * _schedule(group).step(self._shared["steps"] + 1)

    def _width(self, group: Group) -> float:
        return group["c"] * _schedule(group).width(self._shared["steps"] + 1)


def _schedule(group: Group) -> Schedule:
    return Schedule(group["A"], group["alpha"], group["gamma"])
