"""Splits text into lines as Python does. `str.splitlines` also splits at a form feed."""

import io


def split_lines(text: str) -> list[str]:
    """Each line keeps its own ending."""
    return io.StringIO(text, newline="").readlines()


def without_ending(line: str) -> str:
    return line.rstrip("\r\n")
