"""Checking from Python. Settings and `# noqa` apply as they do for the command."""

import os
from collections.abc import Iterable
from pathlib import Path

from .frontends.batch import check_all
from .frontends.checker import Checker
from .frontends.diagnostics import Diagnostic, Suspect
from .frontends.explanations import explanation_of
from .project.discovery import discover
from .project.selection import parse_selectors
from .project.settings import Configuration, Overrides, UsageError, environment_path
from .project.torch_version import parse_version
from .rules.catalogue import RULES


def check(
    *paths: str | os.PathLike[str],
    select: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    torch_version: str | None = None,
    conditional: bool | None = None,
    python: str | os.PathLike[str] | None = None,
    site_packages: bool | None = None,
) -> list[Diagnostic]:
    """Check files, notebooks and folders; by default, the working directory.

    Raises UsageError for a missing path, an unknown code or a wrong setting. A file that cannot
    be analysed gives an IPL001 diagnostic.
    """
    configuration = _configuration(
        select, ignore, torch_version, conditional, python, site_packages
    )
    jobs = [configuration.job_for(path) for path in discover(paths or [os.curdir], configuration)]
    return [each for outcome in check_all(jobs).values() for each in outcome.diagnostics]


def check_source(
    source: str,
    path: str | os.PathLike[str] = "<source>",
    *,
    select: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    torch_version: str | None = None,
    conditional: bool | None = None,
    python: str | os.PathLike[str] | None = None,
    site_packages: bool | None = None,
) -> list[Diagnostic]:
    """Check text as if it were saved at `path`, which decides its imports and its settings."""
    configuration = _configuration(
        select, ignore, torch_version, conditional, python, site_packages
    )
    job = configuration.job_for(Path(os.path.abspath(path)))
    return list(Checker().check(job, source).outcome().diagnostics)


def explain(
    text: str,
    *paths: str | os.PathLike[str],
    python: str | os.PathLike[str] | None = None,
    site_packages: bool | None = None,
) -> list[Suspect]:
    """The lines that could have caused the error in a log, best first.

    The list is empty if the text holds no such error. Raises UsageError for a missing path.
    """
    configuration = _configuration(None, (), None, None, python, site_packages)
    return list(explanation_of(text, paths, configuration).suspects)


def _configuration(
    select: str | Iterable[str] | None,
    ignore: str | Iterable[str],
    torch_version: str | None,
    conditional: bool | None,
    python: str | os.PathLike[str] | None,
    site_packages: bool | None,
) -> Configuration:
    try:
        overrides = Overrides(
            select=None if select is None else _selectors(select),
            ignore=_selectors(ignore),
            torch_version=None if torch_version is None else parse_version(torch_version),
            conditional=conditional,
            python=None if python is None else environment_path(python),
            site_packages=site_packages,
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    return Configuration(RULES, overrides)


def _selectors(codes: str | Iterable[str]) -> tuple[str, ...]:
    return parse_selectors([codes] if isinstance(codes, str) else codes, RULES)
