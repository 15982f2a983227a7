"""A message as the tools that parse flake8's output can take it."""

import re

from ..excerpts import printable

# Editors look for the last `:LINE:COLUMN: ` in a line, so a message must not hold one.
_LIKE_A_LOCATION = re.compile(r"(:\d*:\d*:) ")


def one_line(message: str) -> str:
    return _LIKE_A_LOCATION.sub(r"\1", printable(" ".join(message.split())))
