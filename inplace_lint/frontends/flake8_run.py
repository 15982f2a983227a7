"""What the plugin does in one run of flake8, or in one of its workers."""

import argparse
import ast
import atexit
import gc
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..findings import Finding, could_not_analyse
from ..project.cache import Cache, default_folder
from ..project.settings import Configuration, Job, Overrides, environment_path
from ..rules.catalogue import RULES
from .one_line import one_line

if TYPE_CHECKING:
    from .checker import Checker

_YOUNG_COLLECTIONS_BETWEEN_FULL = 200


@dataclass(frozen=True, slots=True)
class Message:
    line: int
    column: int
    text: str


@dataclass(frozen=True, slots=True)
class Messages:
    """Of one file, before `# noqa`, which is flake8's to apply."""

    items: tuple[Message, ...]


class Run:
    def __init__(self, options: argparse.Namespace, codes: frozenset[str]) -> None:
        overrides = Overrides(
            conditional=False if options.ipl_no_conditional else None,
            torch_version=options.ipl_torch_version,
            python=environment_path(options.ipl_python) if options.ipl_python else None,
            site_packages=False if options.ipl_no_site_packages else None,
        )
        self._configuration = Configuration(RULES, overrides)
        self._codes = codes
        self._cache: Cache[Messages] | None = None
        # What an editor pipes in is new each time, and its working directory may be anywhere.
        if not options.ipl_no_cache and "-" not in options.filenames:
            folder = Path(options.ipl_cache_dir or default_folder())
            self._cache = Cache(folder, Messages)

    def check(self, filename: str, text: str, tree: ast.Module) -> Messages:
        """Never raises, since flake8 would then drop the findings of every file."""
        path = Path(os.path.abspath(filename))
        try:
            job = self._configuration.job_for(path, self._codes)
            known = self._cache.load(job, text) if self._cache else None
            return known or self._analyse(job, text, tree)
        except Exception as error:
            finding = could_not_analyse(path, str(error) or repr(error))
            return Messages((_message(finding),) if finding.code in self._codes else ())

    def _analyse(self, job: Job, text: str, tree: ast.Module) -> Messages:
        analysis = self._checker.check_python(job, text, tree)
        messages = Messages(tuple(map(_message, analysis.selected)))
        if self._cache and analysis.is_complete:
            self._cache.store(job, messages, analysis.report.dependencies, text)
        return messages

    @cached_property
    def _checker(self) -> "Checker":
        from .checker import Checker  # a run that the cache answers never loads the analysis

        # flake8's allocations set off full collections, which would walk all that we have parsed.
        gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_BETWEEN_FULL)
        atexit.register(gc.freeze)  # as would the last one
        return Checker()


def _message(finding: Finding) -> Message:
    text = f"{finding.code} {one_line(finding.message)}"
    return Message(finding.place.line, finding.place.column, text)
