"""Variational optimisation on a module's parameters, which are the mean of a Gaussian."""

from typing import Any

import numpy as np
import torch

from thalweg.base.arrays import like
from thalweg.integrations.torch.probing import Closure, Group, ZerothOrder, blocks
from thalweg.maths import draws
from thalweg.maths.score import diagonal_step, rank_weights
from thalweg.running import checks


class Variational(ZerothOrder):
    """Draws weights about the present ones, and takes a natural step toward the better samples.

    Each weight has its own standard deviation, in ``state[parameter]["std"]``. Samples come in
    opposite pairs, count only by their rank, and are made again from a seed: whatever their
    number, a step keeps two more copies of the parameters.

    Parameters
    ----------
    params
        Parameters, or groups with their own `lr`, `std`, `std_lr` and `weight_decay`.
    lr
        The step of the mean, in standard deviations.
    std
        The first standard deviation. It must be enough to change the loss.
    samples
        Evaluations for each step, an even number.
    std_lr
        The rate at which standard deviations adapt, as a share of `lr`; 0 holds them.
    weight_decay
        Each step also multiplies the mean by 1 − lr·weight_decay.
    maximize
        Look for the largest value.
    seed
        Left out, it is drawn from PyTorch's generator.
    """

    def __init__(
        self,
        params: Any,
        lr: float = 0.3,
        std: float = 0.05,
        *,
        samples: int = 16,
        std_lr: float = 0.2,
        weight_decay: float = 0.0,
        maximize: bool = False,
        seed: int | None = None,
    ) -> None:
        if (checks.count("samples", samples) or 1) % 2:
            raise ValueError(f"samples come in pairs: give an even number, not {samples}")
        defaults = {"lr": lr, "std": std, "std_lr": std_lr, "weight_decay": weight_decay}
        super().__init__(params, defaults, seed, pairs=int(samples) // 2, maximize=maximize)

    @torch.no_grad()
    def step(self, closure: Closure | None = None) -> torch.Tensor:
        """Take a step. `closure()` returns the loss, without `backward`. Gives its mean."""
        moving = [(group, parameter) for group, parameter in self._trained() if group["lr"]]
        for group, parameter in moving:
            if "std" not in self.state[parameter]:
                self.state[parameter]["std"] = torch.full_like(parameter, group["std"])
        losses = self._sample(closure, [parameter for _, parameter in moving])
        weights = rank_weights(np.array(self._costs(losses))).reshape(-1, 2)
        generators = [self._generator(pair) for pair in range(len(weights))]
        for group, parameter in moving:
            self._update(group, parameter, weights, generators)
        return self._conclude(losses)

    def _sample(self, closure: Closure | None, parameters: list[torch.Tensor]) -> list[float]:
        """The losses of each pair in turn. The parameters end exactly as they began."""
        means, losses, pairs = [p.clone() for p in parameters], [], self._shared["pairs"]
        try:
            for pair in range(pairs):
                rng = self._generator(pair)
                for parameter, centre in zip(parameters, means, strict=True):
                    for block, mean, std in blocks(parameter, centre, self.state[parameter]["std"]):
                        torch.addcmul(mean, std, draws.normal(rng, block.shape, block), out=block)
                losses.append(self._loss(closure, last=False))
                for parameter, centre in zip(parameters, means, strict=True):
                    parameter.lerp_(centre, 2.0)  # its mirror image
                losses.append(self._loss(closure, last=pair == pairs - 1))
        finally:
            for parameter, centre in zip(parameters, means, strict=True):
                parameter.copy_(centre)
        return losses

    def _update(
        self,
        group: Group,
        parameter: torch.Tensor,
        weights: np.ndarray,
        generators: list[np.random.Generator],
    ) -> None:
        """The two samples of a pair pull the mean opposite ways, and the spread the same way."""
        rate = float(group["lr"])
        shift = like(rate * (weights[:, 0] - weights[:, 1]) / 2, parameter)
        spread = like(rate * group["std_lr"] * weights.sum(1), parameter)
        for mean, std in blocks(parameter, self.state[parameter]["std"]):
            z = torch.stack([draws.normal(rng, mean.shape, mean).ravel() for rng in generators])
            moved, widened = diagonal_step(mean.ravel(), std.ravel(), z, shift, spread)
            mean.copy_(moved.view(mean.shape)).mul_(1 - rate * group["weight_decay"])
            std.copy_(widened.view(std.shape))
