"""A Jupyter notebook as one Python program, and the way back to its cells."""

import json
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..syntax.limits import UnreadableError
from ..syntax.outline import outline
from . import json_spans, magics, margins
from .lines import split_lines, without_ending

_CELL_MARK = "# notebook cell starts\n"


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


@dataclass(frozen=True)
class Cell:
    number: int  # from 1, counting cells of every kind
    source: str
    lines: list[str]
    first_line: int  # in the program
    margins: list[str]  # what the program leaves off the start of each line
    code: list[str]  # its lines in the program
    error: UnreadableError | None  # then it cannot run, and the program leaves it out

    def margin(self, line: int) -> str:
        return "".join(self.margins[line - 1 : line])

    def source_for(self, code: list[str]) -> str:
        """What it should hold, for the program to hold these lines."""
        if code == self.code:
            return self.source
        before = margins.stripped(self.lines, self.margins)
        edited = [magics.unmask(line, before) for line in code]
        ending = "\r\n" if "\r\n" in self.source else "\n"
        tail = ending if self.source.endswith(("\r", "\n")) else ""
        return ending.join(margins.restored(edited, before, self.margins)) + tail


class Notebook:
    """Raises UnreadableError for text that is not a notebook."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.cells: list[Cell] = []
        length = 0
        for number, source in _python_cells(text):
            self.cells.append(_read_cell(number, source, first_line=length + 2))
            length += 1 + len(self.cells[-1].code)
        self.program = "".join(_CELL_MARK + _joined(cell.code) for cell in self.cells)

    def locate(self, line: int) -> tuple[Cell, int]:
        """The cell that holds a line of the program, and the line's number within it."""
        index = bisect_right(self.cells, line, key=lambda cell: cell.first_line)
        cell = self.cells[max(index - 1, 0)]
        return cell, max(1, line - cell.first_line + 1)

    def describe_line(self, line: int) -> str:
        cell, line = self.locate(line)
        return f"cell {cell.number}, line {line}"

    def line_in_file(self, cell: Cell, line: int) -> int:
        """Where the JSON holds a line of a cell, for tools that know nothing of cells."""
        span = self._source_spans[cell.number - 1]
        start = span.start
        if self._text[start] == "[":
            parts = list(json_spans.items(self._text, start))
            start = parts[min(line, len(parts)) - 1].start
        return self._text.count("\n", 0, start) + 1

    def can_hold(self, program: str) -> bool:
        """Whether an edited program still divides into these cells, with their magics intact."""
        if program.count(_CELL_MARK) != len(self.cells):
            return False
        stored = Notebook(self.with_program(program)).program
        return magics.untagged(stored) == magics.untagged(program)

    def with_program(self, program: str) -> str:
        """The notebook's text with the edited cells' sources replaced, and nothing else."""
        text = self._text
        codes = program.split(_CELL_MARK)[1:]
        for cell, code in zip(reversed(self.cells), reversed(codes), strict=True):
            source = cell.source_for(code.split("\n")[:-1])
            if source != cell.source:
                span = self._source_spans[cell.number - 1]
                text = text[: span.start] + self._spell(source, text[span]) + text[span.stop :]
        return text

    def _spell(self, source: str, old: str) -> str:
        """As JSON in the manner of `old`, whose unchanged lines keep their escapes."""
        escape = self._text.isascii()
        if not old.startswith("["):
            return json.dumps(source, ensure_ascii=escape)
        spans = list(json_spans.items(old, 0))
        spelt = {json.loads(old[span]): old[span] for span in spans}
        opening, closing = old[: spans[0].start], old[spans[-1].stop :]
        separator = old[spans[0].stop : spans[1].start] if spans[1:] else f",{opening[1:]}"
        parts = (
            spelt.get(line) or json.dumps(line, ensure_ascii=escape) for line in split_lines(source)
        )
        return opening + separator.join(parts) + closing

    @cached_property
    def _source_spans(self) -> list[slice]:
        text = self._text
        cells = json_spans.items(text, json_spans.members(text, 0)["cells"].start)
        return [json_spans.members(text, cell.start).get("source", cell) for cell in cells]


def _read_cell(number: int, source: str, first_line: int) -> Cell:
    lines = [without_ending(line) for line in split_lines(source)]
    for margin in margins.possible_margins(lines):
        code = magics.mask(margins.stripped(lines, margin))
        if (error := _refusal(code)) is None:
            break
    else:
        code = magics.blank(lines)
    return Cell(number, source, lines, first_line, margin, code, error)


def _refusal(code: list[str]) -> UnreadableError | None:
    try:
        outline(Path(), _joined(code))
    except UnreadableError as error:
        return error.with_traceback(None)
    except RecursionError:
        pass  # the engine, which has a larger stack, will judge it
    return None


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _python_cells(text: str) -> list[tuple[int, str]]:
    if not text.strip():
        return []  # editors open an empty file as a new notebook
    try:
        document = json.loads(text)
        if "worksheets" in document:
            raise UnreadableError("its notebook format is older than 4; save it again in Jupyter")
        if not _is_python(document.get("metadata") or {}):
            return []
        return [
            (number, source)
            for number, cell in enumerate(document["cells"], 1)
            if cell["cell_type"] == "code" and _is_python(cell.get("metadata") or {})
            if (source := "".join(cell["source"]))
        ]
    except json.JSONDecodeError as error:
        raise UnreadableError(f"it is not valid JSON ({error.msg})", error.lineno) from None
    except KeyError as error:
        raise UnreadableError(f"it is not a Jupyter notebook (no {error} field)") from None
    except (TypeError, AttributeError, ValueError, RecursionError):
        raise UnreadableError("it is JSON, but not a Jupyter notebook") from None


def _is_python(metadata: dict[str, Any]) -> bool:
    language = (
        (metadata.get("kernelspec") or {}).get("language")
        or (metadata.get("language_info") or {}).get("name")
        or (metadata.get("vscode") or {}).get("languageId")
    )
    return not language or "python" in language.lower()
