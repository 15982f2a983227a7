"""Random programs that need not run, to make the linter fail: `python -m tests.fuzzing --help`."""

from tests.fuzzing.programs import program
from tests.linting import lint_source

__all__ = ["internal_errors", "program"]


def internal_errors(seed: int) -> list[str]:
    findings = lint_source(program(seed), audit=seed % 3 == 0)
    return [finding.message for finding in findings if "internal error" in finding.message]
