"""The flake8 plugin. flake8 loads it on every run, so the analysis is imported only when used."""

import argparse
import ast
import atexit
import gc
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flake8.style_guide import Decision, DecisionEngine

from ..project.selection import askable_codes
from ..rules.catalogue import RULES
from ..version import VERSION

if TYPE_CHECKING:
    from ..engine import Engine
    from ..findings import Finding
    from ..options import Options
    from ..project.settings import Configuration, Overrides

_YOUNG_COLLECTIONS_BETWEEN_FULL = 200


class Plugin:
    """flake8 passes the arguments by name, and applies `# noqa` and its selection afterwards."""

    name = "inplace-lint"
    version = VERSION

    def __init__(
        self, tree: ast.Module, lines: list[str], filename: str, options: argparse.Namespace
    ) -> None:
        self._tree = tree
        self._lines = lines
        self._filename = filename
        self._options = options

    @staticmethod
    def add_options(manager: Any) -> None:
        manager.add_option(
            "--ipl-torch-version",
            type=_torch_version,
            metavar="VERSION",
            parse_from_config=True,
            help="The oldest torch that the code must run on (default: from pyproject.toml)",
        )
        manager.add_option(
            "--ipl-python",
            metavar="PATH",
            parse_from_config=True,
            normalize_paths=True,
            help="The project's environment, or its interpreter (default: the active one or .venv)",
        )
        for flag, purpose in {
            "--ipl-no-site-packages": "Do not read the source of installed packages",
            "--ipl-no-conditional": "Leave out the findings that rest on an assumption",
        }.items():
            manager.add_option(flag, action="store_true", parse_from_config=True, help=purpose)

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        codes = _codes_to_report(self._options)
        if not codes:
            return
        from ..findings import could_not_analyse
        from .one_line import one_line

        path = Path(os.path.abspath(self._filename))
        try:
            findings = self._check(path, codes)
        except Exception as error:  # flake8 would drop the findings of every file
            findings = (could_not_analyse(path, str(error) or repr(error)),)
        for finding in findings:
            if finding.code in codes:
                # python-lsp-server loses all of a file's diagnostics to a line past its end.
                line = max(1, min(finding.place.line, len(self._lines)))
                message = f"{finding.code} {one_line(finding.message)}"
                yield line, finding.place.column, message, type(self)

    def _check(self, path: Path, codes: frozenset[str]) -> "tuple[Finding, ...]":
        job = _configuration(_overrides(self._options)).job_for(path, codes)
        # The lines, not the file: an editor pipes in its unsaved buffer.
        report = _engine(job.options).check(path, "".join(self._lines), tree=self._tree)
        return tuple(filter(job.selects, report.findings))


def _codes_to_report(options: argparse.Namespace) -> frozenset[str]:
    decisions = DecisionEngine(options)
    asked = askable_codes([*(options.select or ()), *(options.extend_select or ())], RULES)
    return frozenset(code for code in asked if decisions.decision_for(code) is Decision.Selected)


def _overrides(options: argparse.Namespace) -> "Overrides":
    from ..project.settings import Overrides, environment_path

    return Overrides(
        conditional=False if options.ipl_no_conditional else None,
        torch_version=options.ipl_torch_version,
        python=environment_path(options.ipl_python) if options.ipl_python else None,
        site_packages=False if options.ipl_no_site_packages else None,
    )


def _torch_version(text: str) -> tuple[int, ...]:
    from ..project.torch_version import parse_version

    try:
        return parse_version(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


@cache
def _configuration(overrides: "Overrides") -> "Configuration":
    from ..project.settings import Configuration

    return Configuration(RULES, overrides)


@cache
def _engine(options: "Options") -> "Engine":
    from ..engine import Engine

    # flake8's own allocations set off full collections, which would walk all that we have parsed.
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_BETWEEN_FULL)
    atexit.register(gc.freeze)  # as would the last one
    return Engine(options)
