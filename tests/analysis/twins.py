"""A buggy program and its safe twin, written once, as a diff.

The first four columns are a gutter: `-` is a line of the bug only, `+` a line of the twin only.
The linter must report a line marked `# blame`, and no other. Without one, the program is safe.
"""

from dataclasses import dataclass

import pytest

from tests.linting import describe, lint_source
from tests.pytorch import AUTOGRAD_ERRORS, run_source

BLAME = "  # blame"


@dataclass(frozen=True)
class Program:
    source: str
    blamed: frozenset[int]


def _side(diff: str, dropped: str) -> Program:
    lines = [line[4:] for line in diff.splitlines() if not line.startswith(dropped)]
    blamed = {number for number, line in enumerate(lines, 1) if line.endswith(BLAME)}
    source = "".join(line.removesuffix(BLAME) + "\n" for line in lines)
    return Program(source, frozenset(blamed if dropped == "+" else ()))


class MissedError(AssertionError):
    """The linter said nothing about a bug."""


def known_miss(reason: str):
    return pytest.mark.xfail(reason=reason, raises=MissedError, strict=True)


def twins(diffs: dict[str, str], before: str = "", misses: dict[str, str] | None = None):
    """Give a test each side of each diff as `program`. `misses` says why a bug is not found."""
    programs = []
    for name, diff in diffs.items():
        if BLAME in diff:
            marks = known_miss(misses[name]) if misses and name in misses else ()
            programs.append(pytest.param(_side(before + diff, "+"), id=f"{name}-bug", marks=marks))
        programs.append(pytest.param(_side(before + diff, "-"), id=f"{name}-ok"))
    return pytest.mark.parametrize("program", programs)


def assert_pytorch_agrees(program: Program, harness: str = "{program}", **options) -> None:
    outcome = run_source(harness.replace("{program}", program.source), **options)
    if program.blamed:
        assert outcome.failed_with(*AUTOGRAD_ERRORS), f"PyTorch: {outcome.error}"
    else:
        assert outcome.error is None, f"PyTorch: {outcome.error}"


def assert_linter_agrees(program: Program) -> None:
    findings = lint_source(program.source)
    lines, reports = {each.place.line for each in findings}, [describe(each) for each in findings]
    assert all(each.code != "IPL001" for each in findings), reports
    assert lines <= program.blamed, f"unexpected: {reports}"
    if program.blamed and not lines:
        raise MissedError
