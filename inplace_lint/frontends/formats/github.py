"""The `github` format: workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Sequence
from pathlib import Path

from ...excerpts import printable
from ..diagnostics import Diagnostic
from ..levels import level_of
from ..one_line import one_line
from .repository import hosted_path, repository_root

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = {**_IN_MESSAGE, **str.maketrans({":": "%3A", ",": "%2C"})}


def github(diagnostics: Sequence[Diagnostic]) -> str:
    root = repository_root()
    return "".join(_annotation(diagnostic, root) for diagnostic in diagnostics)


def _annotation(diagnostic: Diagnostic, root: Path) -> str:
    here = diagnostic.location
    properties: dict[str, object] = {
        "title": f"inplace-lint ({diagnostic.code})",
        "file": hosted_path(here.path, root).as_posix(),
        "line": here.line_in_file or here.line,
    }
    if here.cell is None:
        properties["endLine"] = here.end_line
        if here.end_line == here.line:  # GitHub takes columns only within one line
            properties |= {"col": here.column, "endColumn": here.end_column}
    listed = ",".join(
        f"{name}={printable(str(value).translate(_IN_PROPERTY))}"
        for name, value in properties.items()
    )
    # The log shows only the message, so it repeats the place.
    lines = [f"{here}: {diagnostic.code} {one_line(diagnostic.message)}"]
    lines += [f"{step.location}: {step.label}" for step in diagnostic.steps]
    message = "\n".join(map(printable, lines)).translate(_IN_MESSAGE)
    command = _COMMANDS[level_of(diagnostic.code, diagnostic.condition)]
    return f"::{command} {listed}::{message}\n"
