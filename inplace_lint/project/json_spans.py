"""Finds where values stand in valid JSON text, so that one can be replaced and the rest kept."""

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")


def items(text: str, start: int) -> Iterator[slice]:
    """Of the array at `start`; or of the object there, keys and values in turn."""
    position = _skip(text, _skip(text, start) + 1)
    while text[position] not in "]}":
        _, end = _DECODER.raw_decode(text, position)
        yield slice(position, end)
        position = _skip(text, end)


def members(text: str, start: int) -> dict[str, slice]:
    spans = list(items(text, start))
    return {
        json.loads(text[key]): value for key, value in zip(spans[::2], spans[1::2], strict=True)
    }


def _skip(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position
