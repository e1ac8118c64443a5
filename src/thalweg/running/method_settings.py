"""Which classes saved data may become. A file names them, but nothing is imported for it."""

from dataclasses import is_dataclass
from typing import Any, get_type_hints

from thalweg.acquisition.functions import ExpectedImprovement, LowerConfidenceBound
from thalweg.methods.protocol import Method, Search
from thalweg.storage.plain import TYPE, NotPlain


def method_from(plain: Any) -> Method:
    """Raises NotPlain unless the program has defined a method that takes these settings."""
    kinds: list[type] = [Method]
    for kind in kinds:
        kinds += kind.__subclasses__()
    known = {kind.__name__: kind for kind in (*kinds, ExpectedImprovement, LowerConfidenceBound)}
    try:
        method = _built(plain, known)
    except (KeyError, TypeError, ValueError) as error:
        raise NotPlain(f"no method has these settings: {error!r}") from error
    if not isinstance(method, Method):
        raise NotPlain("the method's settings are not plain data")
    return method


def _built(plain: Any, known: dict[str, type]) -> Any:
    if not isinstance(plain, dict):
        return plain
    parts = {name: _built(part, known) for name, part in plain.items() if name != TYPE}
    return known[plain[TYPE]](**parts) if TYPE in plain else parts


def state_type(search: Search) -> Any:
    """That of a new search's state, or if it has none yet, the one that its class declares."""
    if is_dataclass(state := getattr(search, "state", None)):
        return type(state)
    return get_type_hints(type(search))["state"]
