"""Puts findings and fixes into the protocol's types and the client's column units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lsprotocol import types
from pygls.workspace import PositionCodec

from ...findings import Finding
from ...project.lines import split_lines
from ...project.selection import UNUSED_NOQA
from ..analysis import Analysis
from ..diagnostics import Location, Replacement
from ..levels import level_of
from .documents import Document, Documents

SOURCE = "inplace-lint"

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}


@dataclass(frozen=True)
class Translator:
    analysis: Analysis
    documents: Documents
    codec: PositionCodec
    document: Document

    def location_of(self, finding: Finding) -> types.Location:
        return self._location(self.analysis.locate(finding.place))

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            range=self.location_of(finding).range,
            message=finding.message,
            severity=_SEVERITIES[level_of(finding.code, finding.condition)],
            code=finding.code,
            source=SOURCE,
            tags=[types.DiagnosticTag.Unnecessary] if finding.code == UNUSED_NOQA else None,
            related_information=[
                types.DiagnosticRelatedInformation(
                    self._location(self.analysis.locate(step.place)), step.label
                )
                for step in finding.steps
                if step.place != finding.place
            ],
            data={"condition": finding.condition},
        )

    def actions(self, finding: Finding) -> Iterator[types.CodeAction]:
        if fix := self.analysis.fix_for(finding):
            title = fix.title if fix.is_safe else f"{fix.title} (may change results)"
            yield self._action(finding, title, fix.replacements, is_preferred=fix.is_safe)
        for change in self.analysis.noqa_additions([finding]):
            edit = self.analysis.replacement(self.analysis.place_of(change), change.text)
            yield self._action(finding, f"Suppress {finding.code} on this line", [edit])

    def _action(
        self, finding: Finding, title: str, edits: Iterable[Replacement], is_preferred: bool = False
    ) -> types.CodeAction:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            where = self._location(edit.location)
            changes.setdefault(where.uri, []).append(types.TextEdit(where.range, edit.text))
        return types.CodeAction(
            title=title,
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[self.diagnostic(finding)],
            is_preferred=is_preferred,
            edit=types.WorkspaceEdit(changes=dict(changes)),
        )

    def _location(self, at: Location) -> types.Location:
        notebook = self.document.notebook
        cell = notebook.text_of(at.cell) if notebook and at.cell else None

        def position(line: int, column: int) -> types.Position:
            # pygls's own conversion would also count a form feed as the end of a line.
            if cell:
                text = "".join(split_lines(cell.text)[line - 1 : line])
            else:
                text = self.analysis.line_of(at.path, line)
            return types.Position(line - 1, self.codec.client_num_units(text[: column - 1]))

        span = types.Range(position(at.line, at.column), position(at.end_line, at.end_column))
        uri = self.document.uri if at.path == self.document.path else self.documents.uri_of(at.path)
        return types.Location(cell.uri if cell else uri, span)
