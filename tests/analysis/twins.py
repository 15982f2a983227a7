"""Judges a buggy program and its safe twin, under PyTorch and through the linter.

The two are written once, in `diff_format` or in `tagged_format`. The linter must report a blamed
line, and no other. A program with no blamed line is safe.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from tests.case_files import points_at
from tests.linting import describe, lint_file
from tests.pytorch import AUTOGRAD_ERRORS, run_program

MAIN = "main.py"


@dataclass(frozen=True)
class Program:
    source: str
    """The text of `main.py`."""
    blamed: frozenset[tuple[str, int]]
    """File names and line numbers."""
    other_files: Mapping[str, str] = field(default_factory=dict)


class MissedError(AssertionError):
    """The linter said nothing about a bug."""


def parametrize(pairs: Mapping[str, tuple[Program, Program]], misses: Mapping[str, str] | None):
    """Give a test each twin of each (buggy, safe) pair as `program`.

    `misses` says why a bug is not found. The linter's silence is the only failure that it excuses.
    """
    programs = []
    for name, (bug, safe) in pairs.items():
        if bug.blamed:
            marks = _known_miss(misses[name]) if misses and name in misses else ()
            programs.append(pytest.param(bug, id=f"{name}-bug", marks=marks))
        programs.append(pytest.param(replace(safe, blamed=frozenset()), id=f"{name}-ok"))
    return pytest.mark.parametrize("program", programs)


def assert_pytorch_agrees(program: Program, harness: str = "{program}", **options) -> None:
    harnessed = replace(program, source=harness.replace("{program}", program.source))
    with _written(harnessed) as folder:
        outcome = run_program(folder, **options)
    if program.blamed:
        assert outcome.failed_with(*AUTOGRAD_ERRORS), f"PyTorch: {outcome.error}"
    else:
        assert outcome.error is None, f"PyTorch: {outcome.traceback}"


def assert_linter_agrees(program: Program) -> None:
    with _written(program) as folder:
        found = [(path, each) for path in sorted(folder.rglob("*.py")) for each in lint_file(path)]
    blamed = {(folder / name, line) for name, line in program.blamed}
    unexpected = [
        f"{path.name}:{describe(each)}"
        for path, each in found
        if each.code == "IPL001" or not points_at((path, each.place.line), each.message, blamed)
    ]
    assert not unexpected, f"unexpected: {unexpected}"
    if blamed and not found:
        raise MissedError


def _known_miss(reason: str):
    return pytest.mark.xfail(reason=reason, raises=MissedError, strict=True)


@contextmanager
def _written(program: Program) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {MAIN: program.source, **program.other_files}.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        yield Path(folder)
