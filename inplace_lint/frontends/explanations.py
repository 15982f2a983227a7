"""Puts a pasted error to the project's files, and gives its suspects as the user sees them."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

from .. import budgets
from ..engine import on_large_stack
from ..explaining.inquiry import Answer, Inquiry
from ..explaining.log import Failure, read_failure
from ..findings import Report
from ..places import Place
from ..project import notebooks
from ..project.discovery import discover
from ..project.modules import Project, SourceModule
from ..project.settings import Configuration, Job
from ..rules.catalogue import RULES
from ..syntax.limits import UnreadableError
from .analysis import Analysis
from .checker import Checker
from .diagnostics import Diagnostic, Location, RelatedPlace, Suspect, shown_path


@dataclass(frozen=True)
class Explanation:
    failure: Failure | None  # None if the log holds no error that the rules foresee
    suspects: tuple[Suspect, ...] = ()  # best first
    unseen: tuple[str, ...] = ()  # what could not be looked at
    script: str = ""  # of the project, at which the traceback starts


def explanation_of(
    log: str, paths: Iterable[str | os.PathLike[str]], configuration: Configuration
) -> Explanation:
    files = discover(paths or [os.curdir], configuration)
    failure = read_failure(log)
    if failure is None:
        return Explanation(None)
    workspace = _Workspace(configuration)
    inquiry = on_large_stack(lambda: Inquiry(failure, workspace.read(files), workspace.where))
    inquiry.analyse(workspace.check)
    unreadable = {**workspace.unreadable, **inquiry.unreadable}
    unseen = [f"{shown_path(path)} was not read: {why}" for path, why in unreadable.items()]
    unseen += [] if files else ["there is no Python file or notebook to look in"]
    suspects = tuple(map(workspace.describe, inquiry.answers()))
    script = shown_path(inquiry.script) if inquiry.script else ""
    return Explanation(failure, suspects, (*unseen, *inquiry.unseen()), script)


class _Workspace:
    def __init__(self, configuration: Configuration) -> None:
        self.unreadable: dict[Path, str] = {}
        self._configuration = configuration
        self._checker = Checker()
        self._deadline = time.process_time() + budgets.SECONDS_TO_EXPLAIN
        self._project = Project()
        self._notebooks: dict[Path, notebooks.Notebook] = {}
        self._analyses: dict[Path, Analysis] = {}

    def read(self, files: list[Path]) -> Iterator[SourceModule]:
        for path in files:
            try:
                if notebooks.is_notebook(path):
                    notebook = notebooks.Notebook(path.read_text(encoding="utf-8-sig"))
                    self._notebooks[path] = notebook
                    yield SourceModule(path, notebook.program)
                else:
                    yield self._project.read(path)
            except (UnreadableError, OSError, UnicodeError) as error:
                self.unreadable[path] = str(error)

    def _job(self, path: Path) -> Job:
        """The error has happened, whichever rules are selected and whichever torch is declared."""
        job = self._configuration.job_for(path, frozenset(RULES))
        return replace(job, options=replace(job.options, torch_version=(1, 0)))

    def check(self, path: Path) -> Report | None:
        job = self._job(path)
        engine = self._checker.engine_for(job)
        engine.project.deadline = self._deadline
        if engine.project.is_overdue():
            return None
        if path in self._notebooks:
            self._analyses[path] = self._checker.check(job)
        else:
            report = engine.check(path, describe_line=lambda line: f"{path.name}:{line}")
            self._analyses[path] = Analysis(job, report, engine.project, None)
        return self._analyses[path].report

    def _analysis_of(self, path: Path) -> Analysis:
        notebook = self._notebooks.get(path)
        text = notebook.program if notebook else None
        known = self._analyses.get(path)
        return known or Analysis(self._job(path), Report(), self._project, text, notebook)

    def _locate(self, place: Place) -> Location:
        is_own = place.path in self._notebooks or not self._analyses
        analysis = self._analysis_of(place.path if is_own else next(iter(self._analyses)))
        return analysis.locate(place)

    def where(self, place: Place) -> str:
        notebook = self._notebooks.get(place.path)
        return notebook.describe_line(place.line) if notebook else f"{place.path.name}:{place.line}"

    def describe(self, answer: Answer) -> Suspect:
        finding = answer.finding
        analysis = self._analysis_of(answer.checked or finding.place.path)
        described = analysis.describe(finding, analysis.fix_for(finding))
        steps = tuple(RelatedPlace(each.label, self._locate(each.place)) for each in finding.steps)
        described = replace(described, location=self._locate(finding.place), steps=steps)
        given = {each.name: getattr(described, each.name) for each in fields(Diagnostic)}
        return Suspect(**given, clues=answer.clues)
