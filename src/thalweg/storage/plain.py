"""Dataclasses to plain data and back, by cattrs. Plain data is JSON's types and NumPy arrays."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, get_args, get_origin
from zlib import crc32

import numpy as np

from thalweg.base.arrays import Array, is_tensor, namespace, to_numpy

TYPE, ITEMS, TENSOR = "$type", "$items", "$tensor"
SCALARS = frozenset((bool, int, float, str, type(None)))


class NotPlain(ValueError):
    """A value cannot be saved as plain data, or does not come back from it as it was."""


def unstructure(value: Any) -> Any:
    """Goes by the values themselves, so that a loose annotation loses nothing."""
    try:
        return _converter().unstructure(value)
    except RecursionError:
        raise NotPlain("it contains itself") from None


def structure(plain: Any, kind: Any, template: Array | None = None) -> Any:
    """The `kind` of value that gave `plain`. Tensors go to the device of `template`."""
    try:
        value = _converter().structure(_untagged(plain, template), kind)
    except (ValueError, TypeError, LookupError, NameError, AttributeError) as error:
        raise NotPlain(f"it does not fit the annotations of {kind.__name__}: {error!r}") from error
    if _outline(unstructure(value)) != _outline(plain):
        raise NotPlain(f"the annotations of {kind.__name__} do not give it back as it was")
    return value


def _outline(plain: Any) -> str:
    return json.dumps(plain, default=lambda array: (array.shape, crc32(array.tobytes())))


def _untagged(plain: Any, template: Array | None) -> Any:
    if isinstance(plain, list):
        return [_untagged(item, template) for item in plain]
    if not isinstance(plain, dict):
        return plain
    if TENSOR in plain:
        xp = namespace(template)
        device = getattr(template, "device", None)
        return xp.asarray(plain["values"], dtype=getattr(xp, plain[TENSOR]), device=device)
    if ITEMS in plain:
        pairs = _untagged(plain[ITEMS], template)
        return {tuple(key) if isinstance(key, list) else key: item for key, item in pairs}
    return {key: _untagged(item, template) for key, item in plain.items() if key != TYPE}


def _needs_nothing(kind: Any) -> bool:
    """Whether plain data already is what the annotation asks for."""
    outer = get_origin(kind) or kind
    built = isinstance(outer, type) and issubclass(outer, tuple | set | frozenset | deque | Enum)
    return not (built or is_dataclass(outer)) and all(map(_needs_nothing, get_args(kind)))


def _leaf(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if type(value) is np.ndarray and not value.dtype.hasobject:
        # BLAS rounds differently by memory order, which would make a resumed run drift.
        return value if value.flags.forc else value.copy("K")
    if is_tensor(value):
        dtype = str(value.dtype).removeprefix("torch.")
        return {TENSOR: dtype, "values": to_numpy(value.float() if dtype == "bfloat16" else value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    raise NotPlain(f"a {type(value).__name__} is not plain data")


@cache
def _converter() -> Any:
    from cattrs import Converter  # a run without a study is spared the import
    from cattrs.gen import make_dict_structure_fn

    converter = Converter(
        detailed_validation=False, unstructure_fallback_factory=lambda kind: _leaf
    )

    def plain(value: Any) -> Any:
        return value if type(value) in SCALARS else converter.unstructure(value)

    def listed(items: Any) -> list[Any]:
        return list(items if SCALARS.issuperset(map(type, items)) else map(plain, items))

    def recorder(kind: Any) -> Any:
        tag, names = {TYPE: kind.__name__}, [field.name for field in fields(kind)]
        return lambda value: tag | {name: plain(getattr(value, name)) for name in names}

    def mapping(value: Mapping[Any, Any]) -> dict[str, Any]:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: plain(item) for key, item in value.items()}
        return {ITEMS: [[plain(key), plain(item)] for key, item in value.items()]}

    def scalar(value: Any, kind: Any) -> Any:
        """Not coerced: 2.5 in a field that is called an int stays 2.5."""
        return kind(value) if issubclass(kind, Enum) else value

    def builder(kind: Any) -> Any:
        settable = not kind.__dataclass_params__.frozen
        return make_dict_structure_fn(kind, converter, _cattrs_include_init_false=settable)

    def among(kinds: Any) -> Any:
        return lambda kind: isinstance(kind, type) and issubclass(kind, kinds)

    hook = converter.register_unstructure_hook_func
    hook(among(object), _leaf)
    hook(among(Enum), lambda member: plain(member.value))
    hook(among(list | tuple), listed)
    hook(among(set | frozenset), lambda items: sorted(map(plain, items), key=repr))
    hook(lambda kind: kind is dict, mapping)
    converter.register_unstructure_hook_factory(is_dataclass, recorder)
    converter.register_unstructure_hook(bytes, _leaf)
    for kind in (bool, int, float, str):
        converter.register_structure_hook(kind, scalar)
    converter.register_structure_hook_func(_needs_nothing, lambda value, _: value)
    converter.register_structure_hook_factory(is_dataclass, builder)
    return converter
