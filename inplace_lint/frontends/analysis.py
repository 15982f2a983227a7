"""Turns the engine's report on one file into what the user is shown."""

from functools import cached_property
from pathlib import Path

from ..findings import Finding, Report
from ..places import Place
from ..project.lines import split_lines, without_ending
from ..project.modules import Project
from ..project.noqa import Suppressions
from ..project.notebooks import Notebook
from ..project.selection import NOT_ANALYSED
from ..project.settings import Job
from ..syntax.limits import UnreadableError
from .diagnostics import Diagnostic, Location, Outcome, RelatedPlace, Replacement, Suggestion


class Analysis:
    """`text` is what the engine was given in place of the file, if anything."""

    def __init__(
        self,
        job: Job,
        report: Report,
        project: Project,
        text: str | None,
        notebook: Notebook | None = None,
    ) -> None:
        self.job = job
        self.report = report
        self._project = project
        self._texts = {} if text is None else {job.path: text.removeprefix("\ufeff")}
        self._lines: dict[Path, list[str]] = {}
        self._notebook = notebook

    @property
    def is_complete(self) -> bool:
        """If not, the cause may be a passing one, such as a permission or a lack of memory."""
        return all(finding.code != NOT_ANALYSED for finding in self.report.findings)

    @cached_property
    def suppressions(self) -> Suppressions:
        return Suppressions(self._text_of(self.job.path))

    @cached_property
    def findings(self) -> list[Finding]:
        shown = (
            finding
            for finding in self.report.findings
            if self.job.selects(finding)
            and not self.suppressions.hides(finding.code, finding.place.line)
        )
        return sorted(shown, key=lambda each: (each.place.line, each.place.column, each.code))

    def outcome(self) -> Outcome:
        report = self.report
        return Outcome(
            tuple(self.describe(finding, self.fix_for(finding)) for finding in self.findings),
            report.safe_writes,
            report.undecided_writes,
            report.entry_points,
            report.entry_points_cut_short,
        )

    def describe(self, finding: Finding, fix: Suggestion | None = None) -> Diagnostic:
        steps = tuple(RelatedPlace(step.label, self.locate(step.place)) for step in finding.steps)
        return Diagnostic(
            finding.code,
            finding.problem,
            finding.advice,
            self.locate(finding.place),
            steps,
            fix,
            finding.condition,
            finding.verdict,
            finding.reason,
        )

    def fix_for(self, finding: Finding) -> Suggestion | None:
        from ..fixes import edits_for  # most files have no finding

        try:
            fix = edits_for(finding, self._text_of(self.job.path))
        except Exception:  # the finding matters more; `--fix` reports the failure
            return None
        if fix is None:
            return None
        edits = tuple(Replacement(self.locate(each.place), each.replacement) for each in fix.edits)
        return Suggestion(fix.title, fix.is_safe, edits)

    def line_of(self, path: Path, line: int) -> str:
        if path not in self._lines:
            self._lines[path] = split_lines(self._text_of(path))
        return without_ending("".join(self._lines[path][line - 1 : line]))

    def locate(self, place: Place) -> Location:
        path, column, end_column = place.path, place.column + 1, place.end_column + 1
        if not (self._notebook and self._notebook.cells and path == self.job.path):
            source = self.line_of(path, place.line)
            return Location(path, place.line, column, place.end_line, end_column, source)
        cell, line = self._notebook.locate(place.line)
        end_line = line + place.end_line - place.line
        source = "".join(cell.lines[line - 1 : line])
        in_file = self._notebook.line_in_file(cell, line)
        return Location(path, line, column, end_line, end_column, source, cell.number, in_file)

    def _text_of(self, path: Path) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = self._project.read(path).text
            except UnreadableError:
                self._texts[path] = ""
        return self._texts[path]
