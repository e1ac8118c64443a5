"""Plain data to JSON and back, exactly: types, memory order and shared objects are kept.

Reading imports nothing and calls no code that the data name.
"""

import base64
import sys
from collections import deque
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from thalweg.base.arrays import is_tensor

SCALARS = (type(None), bool, int, float, str)
COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def encode(value: Any) -> Any:
    """Raises TypeError for what is not plain data."""
    return _Encoder().encode(value)


def decode(data: Any) -> Any:
    """Raises an error of some kind where the data do not fit today's classes."""
    return _Decoder().decode(data)


class _Encoder:
    def __init__(self) -> None:
        # Holding each value keeps its id from being used again.
        self.seen: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if id(value) in self.seen:
            return ["same", self.seen[id(value)][0]]
        data = self._describe(value)
        self.seen[id(value)] = len(self.seen), value
        return data

    def _describe(self, value: Any) -> list[Any]:
        kind, encode = type(value), self.encode
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufcU":
            return ["array" if kind is np.ndarray else "scalar", *_from_array(np.asarray(value))]
        if kind in COLLECTIONS.values():
            return [kind.__name__, [encode(item) for item in value]]
        if kind is dict:
            return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
        if kind is deque:
            return ["deque", [encode(item) for item in value], value.maxlen]
        name = [kind.__module__, kind.__qualname__]
        if is_dataclass(kind):
            return ["record", name, {f.name: encode(getattr(value, f.name)) for f in fields(kind)}]
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return ["record", name, dict(zip(kind._fields, map(encode, value), strict=True))]
        if isinstance(value, Enum):
            return ["member", name, value.name]
        if is_tensor(value) and name[0].startswith("torch"):
            # As bytes, since NumPy lacks some of its precisions.
            raw = value.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
            about = [str(value.dtype).removeprefix("torch."), str(value.device), list(value.shape)]
            return ["tensor", *about, _from_array(raw.numpy())]
        raise TypeError(f"a {kind.__name__} is not plain data")


def _from_array(array: np.ndarray) -> list[Any]:
    # BLAS rounds differently by memory order, which would make a resumed run drift.
    order: Any = "F" if array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]) else "C"
    return [array.dtype.str, array.shape, order, base64.b64encode(array.tobytes(order)).decode()]


def _to_array(dtype: str, shape: list[int], order: Any, text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape, order=order).copy(order)


class _Decoder:
    def __init__(self) -> None:
        self.seen: list[Any] = []

    def decode(self, data: Any) -> Any:
        if type(data) in SCALARS:
            return data
        if data[0] == "same":
            return self.seen[data[1]]
        self.seen.append(value := self._build(*data))
        return value

    def _build(self, tag: str, *parts: Any) -> Any:
        decode = self.decode
        match tag:
            case "array":
                return _to_array(*parts)
            case "scalar":
                return _to_array(*parts)[()]
            case "dict":
                return {decode(key): decode(item) for key, item in parts[0]}
            case "deque":
                return deque(map(decode, parts[0]), parts[1])
            case "record":
                return _record(_find(*parts[0]), {k: decode(v) for k, v in parts[1].items()})
            case "member":
                return _find(*parts[0]).__members__[parts[1]]
            case "tensor":
                torch, (dtype, device, shape, raw) = sys.modules["torch"], parts
                tensor = torch.empty(shape, dtype=vars(torch)[dtype])
                tensor.view(-1).view(torch.uint8).copy_(torch.from_numpy(_to_array(*raw)))
                return tensor.to(device)
        return COLLECTIONS[tag](map(decode, parts[0]))


def _find(module: str, name: str) -> Any:
    found = sys.modules[module]
    for part in name.split("."):
        found = vars(found)[part]
    return found


def _record(kind: Any, values: dict[str, Any]) -> Any:
    names = kind._fields if issubclass(kind, tuple) else [field.name for field in fields(kind)]
    if list(names) != list(values):
        raise ValueError(f"the fields of {kind.__name__} have changed")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, values.values())
    record = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(record, name, value)
    return record
