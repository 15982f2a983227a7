"""Where `explain` puts a labelled bug's blamed line."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import inplace_lint
from inplace_lint.rules.errors import Error
from tests.case_files import Line, copy_unmarked
from tests.pytorch import run_program

TRACEBACK, MESSAGE = "the traceback", "the message alone"


@dataclass(frozen=True)
class Bug:
    """A copy of a program, whose paths are therefore not its traceback's."""

    folder: Path
    blamed: set[Line]
    logs: dict[str, str]

    def rank(self, log: str, **options) -> int | None:
        """From 1, or None for a miss."""
        suspects = inplace_lint.explain(self.logs[log], self.folder, **options)
        places = [(each.location.path, each.location.line) for each in suspects]
        return next((n for n, place in enumerate(places, 1) if place in self.blamed), None)


def failing(program: Path, folder: Path, **running) -> Bug | None:
    """None if PyTorch raises none of the errors, as where only the gradient is wrong."""
    outcome = run_program(program, **running)
    if not Error.in_text(outcome.error or ""):
        return None
    shutil.copytree(program, folder, dirs_exist_ok=True)  # with its config files
    logs = {TRACEBACK: unmarked(outcome.traceback), MESSAGE: outcome.error}
    return Bug(folder, copy_unmarked(program, folder), logs)


def unmarked(log: str) -> str:
    return "\n".join(line.partition("  # blame")[0] for line in log.split("\n"))
