"""Random arrays on any back end. A NumPy generator is the one source, whatever the device."""

import math
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, namespace

SIGNS_OF_BYTE = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) - 1


def normal(rng: np.random.Generator, shape: tuple[int, ...], template: Array) -> Array:
    """Standard normal numbers with the back end, device and precision of `template`."""
    if isinstance(template, np.ndarray):
        return rng.standard_normal(shape)
    return template.new_empty(shape).normal_(generator=_on_device(rng, template))


def uniform(rng: np.random.Generator, shape: tuple[int, ...], template: Array) -> Array:
    """Uniform numbers from 0 to 1, like `template`."""
    if isinstance(template, np.ndarray):
        return rng.random(shape)
    return template.new_empty(shape).uniform_(generator=_on_device(rng, template))


def signs(rng: np.random.Generator, shape: tuple[int, ...], template: Array) -> Array:
    """−1 or 1 with equal chance, like `template`."""
    if isinstance(template, np.ndarray):
        return np.ndarray(shape, buffer=SIGNS_OF_BYTE.take(_bytes_for(rng, shape), 0))
    if template.device.type == "cpu":  # where `bernoulli_` takes 30 times as long
        bits = np.unpackbits(_bytes_for(rng, shape), count=math.prod(shape)).view(np.int8)
        drawn = (bits + bits - 1).reshape(shape)
        return namespace(template).asarray(drawn, dtype=template.dtype, device=template.device)
    return 2 * template.new_empty(shape).bernoulli_(generator=_on_device(rng, template)) - 1


def _bytes_for(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """At least a random bit for each element."""
    return rng.bit_generator.random_raw(math.prod(shape) // 32 + 1).astype(np.uint32).view(np.uint8)


def _on_device(rng: np.random.Generator, template: Array) -> Any:
    import torch

    return torch.Generator(template.device).manual_seed(int(rng.integers(2**63)))
