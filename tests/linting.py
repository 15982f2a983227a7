"""Runs the linter on test programs, away from this repository's own settings."""

import tempfile
from pathlib import Path

from inplace_lint.engine import Engine, Options


def lint_file(path: Path, *, audit: bool = False) -> list:
    """Return the findings for a file where it stands."""
    return list(Engine(Options(audit=audit, torch_version=None)).check(path).findings)


def lint_source(source: str, *, audit: bool = False) -> list:
    """Return the findings for a program that is alone in its folder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "main.py")
        path.write_text(source, encoding="utf-8")
        return lint_file(path, audit=audit)


def describe(finding) -> str:
    return f"{finding.place.line}:{finding.place.column}: {finding.code} {finding.message}"
