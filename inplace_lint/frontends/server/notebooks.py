"""A notebook that is open in the editor. Each of its cells is a text with a URI of its own."""

import json
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from ...project.lines import split_lines, without_ending


class OpenNotebook:
    """pygls's copy will not do: cells change by range, even if the server asks for whole texts."""

    def __init__(self, params: types.DidOpenNotebookDocumentParams) -> None:
        self.cells = list(params.notebook_document.cells)
        self.texts: dict[str, types.TextDocumentItem] = {}
        self._add(params.cell_text_documents)

    def change(self, changes: types.NotebookDocumentCellChanges, codec: PositionCodec) -> None:
        if structure := changes.structure:
            array = structure.array
            self.cells[array.start : array.start + array.delete_count] = array.cells or ()
            for closed in structure.did_close or ():
                self.texts.pop(closed.uri, None)
            self._add(structure.did_open or ())
        updated = {cell.document: cell for cell in changes.data or ()}
        self.cells = [updated.get(cell.document, cell) for cell in self.cells]
        for content in changes.text_content or ():
            item = self.texts[content.document.uri]
            item.version = content.document.version
            for change in content.changes:
                item.text = _changed(item.text, change, codec)

    def text_of(self, number: int) -> types.TextDocumentItem:
        """Cells count from 1."""
        return self.texts[self.cells[number - 1].document]

    def as_saved(self) -> str:
        return json.dumps({"cells": [self._saved(cell) for cell in self.cells]})

    def _saved(self, cell: types.NotebookCell) -> dict[str, str]:
        item = self.texts.get(cell.document)
        if item and item.language_id == "python" and cell.kind == types.NotebookCellKind.Code:
            return {"cell_type": "code", "source": item.text}
        return {"cell_type": "raw"}

    def _add(self, items: Iterable[types.TextDocumentItem]) -> None:
        self.texts.update((item.uri, item) for item in items)


def _changed(text: str, change: types.TextDocumentContentChangeEvent, codec: PositionCodec) -> str:
    if not isinstance(change, types.TextDocumentContentChangePartial):
        return change.text
    lines = split_lines(text)

    def offset(position: types.Position) -> int:
        line = without_ending("".join(lines[position.line : position.line + 1]))
        units = list(accumulate(map(codec.client_num_units, line), initial=0))
        column = min(bisect_left(units, position.character), len(line))
        return sum(map(len, lines[: position.line])) + column

    return text[: offset(change.range.start)] + change.text + text[offset(change.range.end) :]
