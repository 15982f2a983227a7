"""A file's pending fixes as a unified diff."""

import difflib
import io
import os
from typing import TextIO

from ...excerpts import printable, wants_colour
from ...fixes.files import Original
from ..diagnostics import shown_path
from .terminal import paint

_STYLES = {"+": "32", "-": "31", "@": "36"}
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def print_diff(original: Original, new_text: str, stream: TextIO) -> None:
    """A pipe gets the file's own bytes, so that `git apply` takes the result."""
    name = os.fsencode(shown_path(original.path).replace(os.sep, "/").lstrip("/"))
    new_content = new_text.encode(original.encoding, "backslashreplace")
    old, new = io.BytesIO(original.content).readlines(), io.BytesIO(new_content).readlines()
    colour = wants_colour(stream)
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
        if stream.isatty():
            text = printable(line.decode(original.encoding, "replace").rstrip("\r\n"))
            print(paint(text, _STYLES.get(text[:1], "0"), colour), file=stream)
        else:
            stream.buffer.write(line if line.endswith(b"\n") else line + _NO_NEWLINE)
