"""Turns the engine's report on one file into what the user is shown."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ..findings import Finding, Report
from ..give_ups import GiveUp
from ..places import Place
from ..project import magics
from ..project.lines import split_lines, without_ending
from ..project.modules import Project
from ..project.noqa import Change, Suppressions
from ..project.notebooks import Notebook
from ..project.selection import NOT_ANALYSED, UNUSED_NOQA
from ..project.settings import Job
from ..syntax.limits import UnreadableError
from .diagnostics import (
    Diagnostic,
    Limitation,
    Location,
    Outcome,
    RelatedPlace,
    Replacement,
    Suggestion,
)
from .unused_noqa import unused_noqa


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
        text = self._text_of(self.job.path)
        return Suppressions(magics.untagged(text) if self._notebook else text)

    @cached_property
    def selected(self) -> list[Finding]:
        """In order of place, before `# noqa`."""
        found = filter(self.job.selects, (*self._raw_findings(), *self._unused_noqa))
        return sorted(found, key=lambda each: (each.place.line, each.place.column, each.code))

    @cached_property
    def findings(self) -> list[Finding]:
        return [
            finding
            for finding in self.selected
            if not self.suppressions.hides(finding.code, finding.place.line)
        ]

    def noqa_additions(self, findings: Iterable[Finding]) -> list[Change]:
        """What would hide these. A file that was not analysed must not come to look clean."""
        codes: dict[int, set[str]] = {}
        for finding in findings:
            if finding.code not in (NOT_ANALYSED, UNUSED_NOQA):
                line = self.suppressions.last_line_joined_to(finding.place.line)
                codes.setdefault(line, set()).add(finding.code)
        changes = (self.suppressions.insertion(codes[line], line) for line in sorted(codes))
        return list(filter(None, changes))

    def noqa_removals(self) -> list[Change]:
        return [self._unused_noqa[each] for each in self.findings if each.code == UNUSED_NOQA]

    def place_of(self, change: Change) -> Place:
        return Place(self.job.path, change.line, change.start, change.line, change.end)

    def _raw_findings(self) -> Iterator[Finding]:
        yield from self.report.findings
        for cell in self._notebook.cells if self._notebook else ():
            if cell.error is None:
                continue
            line = min(cell.error.line, len(cell.lines))
            if not Suppressions(cell.source).hides(NOT_ANALYSED, line):  # the program lacks it
                in_program = cell.first_line + line - 1
                place = Place(self.job.path, in_program, 0, in_program, 0)
                problem = f"this cell could not be analysed: {cell.error}"
                yield Finding(NOT_ANALYSED, problem, "", place)

    @cached_property
    def _unused_noqa(self) -> dict[Finding, Change]:
        if UNUSED_NOQA not in self.job.codes or not self.is_complete:
            return {}
        return dict(unused_noqa(self.job, self.suppressions, self.report.findings))

    def outcome(self) -> Outcome:
        report = self.report
        return Outcome(
            tuple(self.describe(finding, self.fix_for(finding)) for finding in self.findings),
            report.safe_writes,
            report.undecided_writes,
            report.entry_points,
            report.entry_points_cut_short,
            report.entry_points_narrowed,
            tuple(map(self._limitation, report.give_ups)),
        )

    def _limitation(self, give_up: GiveUp) -> Limitation:
        reason, location = give_up.reason.value, self.locate(give_up.place)
        return Limitation(reason, give_up.detail, give_up.entry_point, location, give_up.places)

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
        if finding.code == UNUSED_NOQA:
            change = self._unused_noqa[finding]
            removal = self.replacement(self.place_of(change), change.text)
            return Suggestion(finding.advice, True, (removal,))
        fix = finding.fix
        if fix is None:
            return None
        edits = tuple(self.replacement(each.place, each.replacement) for each in fix.edits)
        return Suggestion(fix.title, fix.is_safe, edits)

    def replacement(self, place: Place, text: str) -> Replacement:
        location = self.locate(place)
        if self._notebook and location.cell is not None:
            cell, line = self._notebook.locate(place.line)
            text = text.replace("\n", f"\n{cell.margin(line)}")
        return Replacement(location, text)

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
        column, end_column = (
            column + len(cell.margin(line)),
            end_column + len(cell.margin(end_line)),
        )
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
