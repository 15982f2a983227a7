"""A fix as data, and splicing it into a text."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from ..places import Place
from ..project.lines import split_lines

Position = tuple[int, int]  # a line and a column, as in a `Place`


@dataclass(frozen=True, slots=True)
class Edit:
    place: Place  # empty for an insertion
    replacement: str

    @property
    def start(self) -> Position:
        return self.place.line, self.place.column

    @property
    def end(self) -> Position:
        return self.place.end_line, self.place.end_column


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    is_safe: bool
    edits: tuple[Edit, ...]  # in one file, in order, and never overlapping

    @property
    def path(self) -> Path:
        return self.edits[0].place.path


@dataclass(frozen=True, slots=True)
class Plan:
    """A candidate fix."""

    fix: Fix
    # An edit of the same shape that must leave the finding standing. If the finding goes with it
    # too, then the edit only blinds the analysis, as `.clone()` on a tuple would.
    control: tuple[Edit, ...] = ()
    is_guess: bool = False  # to be offered only once linting again has confirmed it


def plan(title: str, is_safe: bool, *edits: Edit) -> Plan:
    return Plan(Fix(title, is_safe, tuple(sorted(edits, key=lambda edit: edit.start))))


def spliced(text: str, edits: Iterable[Edit]) -> str:
    first = int(text.startswith("\ufeff"))
    starts = list(accumulate(map(len, split_lines(text[first:])), initial=first))
    pieces, done = [], 0
    for edit in edits:
        pieces += [text[done : starts[edit.place.line - 1] + edit.place.column], edit.replacement]
        done = starts[edit.place.end_line - 1] + edit.place.end_column
    return "".join([*pieces, text[done:]])


def moved(position: Position, edits: tuple[Edit, ...]) -> Position:
    """Where the character at a position stands after the edits."""
    for edit in reversed(edits):
        if position >= edit.end:
            *whole, last = split_lines(edit.replacement + " ")
            column = len(last) - 1 + (0 if whole else edit.place.column)
            line = position[0] - edit.place.end_line + edit.place.line + len(whole)
            is_on_line = position[0] == edit.place.end_line
            position = line, position[1] + (column - edit.place.end_column if is_on_line else 0)
        elif position > edit.start:
            position = edit.start
    return position


def line_before(line: int, edits: tuple[Edit, ...]) -> int:
    """Where a line stood before the edits. An inserted line counts as the one it was put at."""
    for edit in edits:
        if line < edit.place.line:
            break
        added = len(split_lines(edit.replacement + " ")) - 1
        if line < edit.place.line + added:
            return edit.place.line
        line += edit.place.end_line - edit.place.line - added
    return line
