"""Converts dataclasses to JSON values and back, checking each value against its declared type."""

import dataclasses
from enum import Enum, EnumMeta
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return [to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, Path) else value


def from_plain(kind: Any, value: Any) -> Any:
    """Raises TypeError or ValueError. Only `kind` decides what is built, never the data."""
    if type(value) is kind:
        return value
    if isinstance(kind, UnionType):
        return None if value is None else from_plain(get_args(kind)[0], value)
    if kind is Path or isinstance(kind, EnumMeta):
        return kind(value)
    if get_origin(kind) is tuple:
        return tuple(from_plain(get_args(kind)[0], item) for item in value)
    return kind(*(from_plain(*pair) for pair in zip(_field_types(kind), value, strict=True)))


@cache
def _field_types(kind: Any) -> list[Any]:
    hints = get_type_hints(kind)
    return [hints[field.name] for field in dataclasses.fields(kind)]
