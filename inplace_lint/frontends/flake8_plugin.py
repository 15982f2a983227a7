"""The flake8 plugin. flake8 loads it on every run, so the analysis is imported only when used."""

import argparse
import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from flake8.style_guide import Decision, DecisionEngine

from ..project.selection import askable_codes
from ..rules.catalogue import RULES
from ..version import VERSION

if TYPE_CHECKING:
    from .flake8_run import Run


class Plugin:
    """flake8 passes the arguments by name, and applies `# noqa` and its selection afterwards."""

    name = "inplace-lint"
    version = VERSION
    _run: "ClassVar[Run | None]" = None

    def __init__(self, tree: ast.Module, lines: list[str], filename: str) -> None:
        self._tree = tree
        self._lines = lines
        self._filename = filename

    @staticmethod
    def add_options(manager: Any) -> None:
        manager.add_option(
            "--ipl-torch-version",
            type=_torch_version,
            metavar="VERSION",
            parse_from_config=True,
            help="The oldest torch that the code must run on (default: what the project declares)",
        )
        manager.add_option(
            "--ipl-python",
            metavar="PATH",
            parse_from_config=True,
            normalize_paths=True,
            help="The project's environment, or its interpreter (default: the active one or .venv)",
        )
        manager.add_option(
            "--ipl-cache-dir",
            metavar="PATH",
            parse_from_config=True,
            normalize_paths=True,
            help="Where results are kept (default: .inplace_lint_cache at the project's root)",
        )
        for flag, purpose in {
            "--ipl-no-cache": "Neither read nor write the cache",
            "--ipl-no-site-packages": "Do not read the source of installed packages",
            "--ipl-no-conditional": "Leave out the findings that rest on an assumption",
        }.items():
            manager.add_option(flag, action="store_true", parse_from_config=True, help=purpose)

    @classmethod
    def parse_options(cls, manager: Any, options: argparse.Namespace, paths: list[str]) -> None:
        """Starts each run afresh: an editor may run flake8 many times in one process."""
        cls._run = None
        if codes := _codes_to_report(options):
            from .flake8_run import Run

            try:
                cls._run = Run(options, codes)
            except ValueError as error:
                manager.parser.error(f"argument --ipl-python: {error}")

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        if self._run is None:
            return
        # The lines, not the file: an editor pipes in its unsaved buffer.
        for message in self._run.check(self._filename, "".join(self._lines), self._tree).items:
            # python-lsp-server loses all of a file's diagnostics to a line past its end.
            line = max(1, min(message.line, len(self._lines)))
            yield line, message.column, message.text, type(self)


def _codes_to_report(options: argparse.Namespace) -> frozenset[str]:
    decisions = DecisionEngine(options)
    asked = askable_codes([*(options.select or ()), *(options.extend_select or ())], RULES)
    return frozenset(code for code in asked if decisions.decision_for(code) is Decision.Selected)


def _torch_version(text: str) -> tuple[int, ...]:
    from ..project.torch_version import parse_version

    try:
        return parse_version(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
