"""The one engine behind every front end: source and settings go in, a report comes out."""

import ast
import gc
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from .findings import Report, could_not_analyse
from .options import Options
from .project.modules import Project, SourceModule
from .syntax.limits import UnreadableError

__all__ = ["Engine", "Options"]

# libcst's parser and our own passes recurse as deep as the code nests, up to the stated limit.
_STACK_BYTES = 256 * 2**20
_RECURSION_LIMIT = 40_000
_BLOCKS_BETWEEN_COLLECTIONS = 1_500_000

_Result = TypeVar("_Result")


class Engine:
    """Keeps parsed modules, so reuse one for many files."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.project = Project(self.options)
        self._blocks_in_use = sys.getallocatedblocks()

    def check(
        self,
        path: Path,
        source: str | None = None,
        describe_line: Callable[[int], str] = "line {}".format,
        tree: ast.Module | None = None,
    ) -> Report:
        """Never raises: a file that cannot be analysed gets IPL001.

        `source` overrides the file, and `tree` is its parse, if the caller has one.
        """
        path = Path(os.path.abspath(path))
        self.project.dependencies = {}
        with self.project.overriding(path, source):
            try:
                module = self.project.read(path)
                report = on_large_stack(lambda: self._analyse(module, describe_line, tree))
            except Exception as error:
                report = _failed(path, error)
        return replace(report, dependencies=self.project.dependencies)

    def _analyse(
        self, module: SourceModule, describe_line: Callable[[int], str], tree: ast.Module | None
    ) -> Report:
        self._collect_old_garbage()
        if not module.split(tree):
            return Report()
        from . import analysis  # a run with nothing to analyse should not pay for importing it
        from .entries.relevance import concerns_pytorch

        if not concerns_pytorch(self.project, module):
            return Report()
        report = analysis.analyse(self.project, module, self.options, describe_line)
        if not any(finding.evidence for finding in report.findings):
            return report
        from .fixes import advised

        return replace(report, findings=advised(report.findings, self.project, describe_line))

    def _collect_old_garbage(self) -> None:
        """Paused during every check, the collector seldom gets to its oldest generation."""
        if sys.getallocatedblocks() > self._blocks_in_use + _BLOCKS_BETWEEN_COLLECTIONS:
            gc.collect()
            self._blocks_in_use = sys.getallocatedblocks()


def _failed(path: Path, error: Exception) -> Report:
    if isinstance(error, UnreadableError):
        return Report((could_not_analyse(path, str(error), error.line),))
    from . import analysis

    return Report((analysis.failure_finding(path, error),))


def _with_room_for_frames(work: Callable[[], _Result]) -> _Result:
    """CPython maps and unmaps memory whenever calls cross the end of a 16 KB block of frames.

    One huge frame makes it take a larger block, whose rest then holds the interpreter's frames.
    """
    return work()


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=2**16)


def _age_survivors() -> None:
    """Moves them to the oldest generation, or young collections would walk them twice."""
    if not gc.get_freeze_count():  # else the host has frozen objects, which must stay so
        gc.freeze()
        gc.unfreeze()


def on_large_stack(work: Callable[[], _Result]) -> _Result:
    results: list[_Result | Exception] = []

    def perform() -> None:
        try:
            results.append(_with_room_for_frames(work))
        except Exception as error:
            results.append(error)
        except BaseException as error:  # how a panic in libcst's Rust arrives
            results.append(UnreadableError(f"libcst cannot parse it ({error})"))

    thread = threading.Thread(target=perform, daemon=True)
    limit, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    was_collecting = gc.isenabled()
    gc.disable()  # trees are long-lived and entry points die whole, so each collects for itself
    try:
        thread.start()
        thread.join()
    finally:
        threading.stack_size(size)
        if was_collecting:
            _age_survivors()
            gc.enable()
        if not thread.is_alive():
            sys.setrecursionlimit(limit)
    result = results.pop()
    if isinstance(result, Exception):
        raise result
    return result
