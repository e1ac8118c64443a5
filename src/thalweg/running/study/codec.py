"""Plain data to JSON and bytes, and back exactly: types, memory order and shared objects too.

Reading imports nothing and calls no code that the data name.
"""

import math
import sys
from collections import deque
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from thalweg.base.arrays import is_tensor

SCALARS = (type(None), bool, int, float, str)
COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def encode(value: Any) -> tuple[Any, bytes]:
    """An outline for JSON, and the arrays' contents. Raises TypeError unless it is plain data."""
    encoder = _Encoder()
    return encoder.encode(value), b"".join(encoder.contents)


def decode(outline: Any, contents: bytes) -> Any:
    """Raises an error of some kind where the data do not fit today's classes."""
    return _Decoder(contents).decode(outline)


class _Encoder:
    def __init__(self) -> None:
        # Holding each value keeps its id from being used again.
        self.seen: dict[int, tuple[int, Any]] = {}
        self.contents: list[bytes] = []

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
            return ["array" if kind is np.ndarray else "scalar", *self._array(np.asarray(value))]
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
            return ["tensor", *about, self._array(raw.numpy())]
        raise TypeError(f"a {kind.__name__} is not plain data")

    def _array(self, array: np.ndarray) -> list[Any]:
        # BLAS rounds differently by memory order, which would make a resumed run drift.
        by_columns = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        self.contents.append(array.tobytes("F" if by_columns else "C"))
        return [array.dtype.str, list(array.shape), "F" if by_columns else "C"]


class _Decoder:
    def __init__(self, contents: bytes) -> None:
        self.seen: list[Any] = []
        self.contents, self.offset = contents, 0

    def _array(self, dtype: str, shape: list[int], order: Any) -> np.ndarray:
        flat = np.frombuffer(self.contents, dtype, math.prod(shape), self.offset)
        self.offset += flat.nbytes
        return flat.reshape(shape, order=order).copy(order)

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
                return self._array(*parts)
            case "scalar":
                return self._array(*parts)[()]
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
                tensor.view(-1).view(torch.uint8).copy_(torch.from_numpy(self._array(*raw)))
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
