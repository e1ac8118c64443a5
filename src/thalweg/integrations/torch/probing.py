"""What the optimisers share: seeds, blocks of parameters, and calls of the closure."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from thalweg.running import checks
from thalweg.running.outcomes import read_outcome

# Perturbations exist one block at a time. A CPU wants it in its cache, and a GPU few launches.
CPU_BLOCK, DEVICE_BLOCK = 2**18, 2**24

Closure = Callable[[], Any]
Group = dict[str, Any]


class ZerothOrder(torch.optim.Optimizer):
    """An optimiser that only evaluates. The first parameter's state holds what is shared."""

    def __init__(self, params: Any, defaults: Group, seed: int | None, **shared: Any) -> None:
        super().__init__(params, defaults)
        seed = int(torch.randint(2**62, ())) if seed is None else seed
        self._shared.update(shared, seed=int(np.random.default_rng(seed).integers(2**62)), steps=0)

    def add_param_group(self, param_group: Group) -> None:
        for name, value in (self.defaults | param_group).items():
            if name in self.defaults:
                checks.number(name, float(value), minimum=0)
            if name in ("c", "std") and not value > 0:
                raise ValueError(f"{name} must be positive, not {value}")
        super().add_param_group(param_group)

    @property
    def _shared(self) -> dict[str, Any]:
        return self.state[next(p for group in self.param_groups for p in group["params"])]

    def _trained(self) -> list[tuple[Group, torch.Tensor]]:
        """The parameters that are not frozen, each with its group."""
        pairs = [(g, p) for g in self.param_groups for p in g["params"] if p.requires_grad]
        if not pairs:
            raise ValueError("there is nothing to train: no parameter has requires_grad=True")
        if odd := [p.dtype for _, p in pairs if not p.is_floating_point()]:
            raise TypeError(f"parameters must be real numbers, not {odd[0]}")
        return pairs

    def _generator(self, pair: int) -> np.random.Generator:
        """The same numbers whenever it is called for this pair of this step."""
        return np.random.default_rng([self._shared["seed"], self._shared["steps"], pair])

    def _loss(self, closure: Closure | None, last: bool) -> float:
        """NaN if it is not finite. Until the `last`, PyTorch's generators are wound back after it.

        So the probes that are compared share their dropout, and any batch that the closure draws.
        """
        if not callable(closure):
            raise TypeError("step needs a closure that returns the loss: step(lambda: loss(...))")
        devices = {p.device for group in self.param_groups for p in group["params"]}
        others = [device for device in devices if device.type != "cpu"]
        kind = others[0].type if others else "cpu"
        with torch.random.fork_rng(others, enabled=not last, device_type=kind):
            loss = closure()
        return read_outcome(loss.double().cpu() if torch.is_tensor(loss) else loss).value

    def _costs(self, losses: list[float]) -> list[float]:
        """To be minimised, with failures worst of all."""
        sign = -1 if self._shared["maximize"] else 1
        return [math.inf if math.isnan(loss) else sign * loss for loss in losses]

    def _conclude(self, losses: list[float]) -> torch.Tensor:
        self._shared["steps"] += 1
        return torch.tensor(losses, dtype=torch.float64).nanmean()


def blocks(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """Matching views that cover tensors of one shape, the first of which sets their size."""
    first = tensors[0]
    size = CPU_BLOCK if first.device.type == "cpu" else DEVICE_BLOCK
    if first.numel() <= size:
        yield tensors
    elif len(first) == 1:
        yield from blocks(*(tensor[0] for tensor in tensors))
    else:
        rows = max(size // first[0].numel(), 1)
        for parts in zip(*(tensor.split(rows) for tensor in tensors), strict=True):
            yield from blocks(*parts)
