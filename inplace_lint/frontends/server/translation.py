"""Puts findings and fixes into the protocol's types and the client's column units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from ...findings import Finding
from ...places import Place
from ..analysis import Analysis
from ..diagnostics import Replacement
from ..levels import level_of
from .documents import Documents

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

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            range=self._range(finding.place),
            message=finding.message,
            severity=_SEVERITIES[level_of(finding.code, finding.condition)],
            code=finding.code,
            source=SOURCE,
            related_information=[
                types.DiagnosticRelatedInformation(
                    types.Location(self.documents.uri_of(step.place.path), self._range(step.place)),
                    step.label,
                )
                for step in finding.steps
                if step.place != finding.place
            ],
        )

    def actions(self, finding: Finding) -> Iterator[types.CodeAction]:
        if fix := self.analysis.fix_for(finding):
            title = fix.title if fix.is_safe else f"{fix.title} (may change results)"
            edits = [(_place_of(each), each.text) for each in fix.replacements]
            yield self._action(finding, title, edits, is_preferred=fix.is_safe)
        for change in self.analysis.noqa_additions([finding]):
            edit = (self.analysis.place_of(change), change.text)
            yield self._action(finding, f"Suppress {finding.code} on this line", [edit])

    def _action(
        self,
        finding: Finding,
        title: str,
        edits: Iterable[tuple[Place, str]],
        is_preferred: bool = False,
    ) -> types.CodeAction:
        changes: dict[str, list[types.TextEdit]] = {}
        for place, text in edits:
            uri = self.documents.uri_of(place.path)
            changes.setdefault(uri, []).append(types.TextEdit(self._range(place), text))
        return types.CodeAction(
            title=title,
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[self.diagnostic(finding)],
            is_preferred=is_preferred,
            edit=types.WorkspaceEdit(changes=dict(changes)),
        )

    def _range(self, place: Place) -> types.Range:
        return types.Range(
            self._position(place.path, place.line, place.column),
            self._position(place.path, place.end_line, place.end_column),
        )

    def _position(self, path: Path, line: int, column: int) -> types.Position:
        # pygls's own conversion would also count a form feed as the end of a line.
        before = self.analysis.line_of(path, line)[:column]
        return types.Position(line - 1, self.codec.client_num_units(before))


def _place_of(replacement: Replacement) -> Place:
    at = replacement.location
    return Place(at.path, at.line, at.column - 1, at.end_line, at.end_column - 1)
