"""Notes on exceptions, which Python has only from 3.11."""

import sys


def add_note(error: Exception, note: str) -> None:
    if sys.version_info >= (3, 11):
        error.add_note(note)
    else:
        vars(error).setdefault("__notes__", []).append(note)
        error.args = (f"{error}\n{note}",)
