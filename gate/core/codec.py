"""Converts dataclasses to and from JSON, and computes fingerprints."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str)

NOT_MASKED = {"not_masked": True}
"""Marks a field that masking must skip, such as an id or a code, because it has to read back unchanged."""


def dump(value: object, indent: int | None = None) -> bytes:
    return to_json(value, indent=indent, inf_nan_mode="null")


def dump_without_defaults(value: object) -> bytes:
    """Like `dump`, but shorter: the fields of a dataclass that have their default value are left out."""
    return _adapter(cast(Any, type(value))).dump_json(value, exclude_defaults=True)


def load(kind: type[T], data: bytes | str) -> T:
    """Raises ValueError where the data is not a `kind`."""
    return cast(T, _adapter(cast(Any, kind)).validate_json(data))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def digest(value: object) -> str:
    """A short hash of JSON-like data that ignores the order of keys. Stored files depend on it staying the same."""
    return hashlib.sha256(_CANONICAL.encode(value).encode()).hexdigest()[:16]


def map_texts(value: T, change: Callable[[str], str]) -> T:
    """Applies `change` to every text inside `value`. Parts in which nothing changes are shared, not copied."""
    kind = type(value)
    item: Any = value
    if kind is str:
        return cast(T, change(item))
    if not item:
        return value
    if isinstance(item, dict):
        mapping = {map_texts(key, change): map_texts(part, change) for key, part in item.items()}
        return value if mapping == item else cast(T, mapping)
    if kind is list or kind is tuple:
        parts = [map_texts(part, change) for part in item]
        return value if parts == list(item) else cast(T, parts if kind is list else tuple(parts))
    changed = {}
    for name in _maskable_fields(cast(Any, kind)):
        old = getattr(item, name)
        if old and type(old) not in (int, float, bool) and (new := map_texts(old, change)) is not old:
            changed[name] = new
    return cast(T, dataclasses.replace(item, **changed)) if changed else value


@cache
def _maskable_fields(kind: Any) -> tuple[str, ...]:
    if not dataclasses.is_dataclass(kind):
        return ()
    return tuple(field.name for field in dataclasses.fields(kind) if not field.metadata.get("not_masked"))
