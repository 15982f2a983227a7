"""A fix, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from .places import Place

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
