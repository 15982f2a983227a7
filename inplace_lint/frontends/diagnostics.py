"""A finding as the user sees it: placed in a file or a notebook's cell, with its source and fix."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Location:
    """Lines and columns count from 1, columns in code points. The end column is exclusive."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
    source: str = ""  # the text of `line`
    cell: int | None = None  # in a notebook, lines count from the start of this cell
    line_in_file: int | None = None  # in a notebook, the line of its JSON that holds `line`

    @property
    def name(self) -> str:
        path = shown_path(self.path)
        return path if self.cell is None else f"{path}:cell {self.cell}"

    def introduce(self, text: str) -> str:
        """The text, after the cell and its line, for tools that know nothing of cells."""
        return text if self.cell is None else f"Cell {self.cell}, line {self.line}: {text}"

    def __str__(self) -> str:
        return f"{self.name}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class RelatedPlace:
    label: str
    location: Location


@dataclass(frozen=True, slots=True)
class Replacement:
    location: Location
    text: str


@dataclass(frozen=True, slots=True)
class Suggestion:
    title: str
    is_safe: bool
    replacements: tuple[Replacement, ...]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: str
    problem: str
    advice: str
    location: Location
    steps: tuple[RelatedPlace, ...] = ()  # the save, the write and the backward, as they run
    fix: Suggestion | None = None
    condition: str | None = None  # all that it assumes; None if it is certain
    verdict: str | None = None  # of an audit finding: "safe", "undecided" or "hazard"
    reason: str | None = None  # for that verdict

    @property
    def message(self) -> str:
        return f"{self.problem}; {self.advice}" if self.advice else self.problem


@dataclass(frozen=True, slots=True)
class Suspect(Diagnostic):
    """A line that could have caused an error. Unless `check` reports it, it is undecided."""

    clues: tuple[str, ...] = ()  # why it fits that error


@dataclass(frozen=True, slots=True)
class Limitation:
    """One reason for which an entry point was not followed in full."""

    reason: str
    detail: str
    entry_point: str
    location: Location  # the first of its places
    places: int


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one file, after selection and `# noqa`."""

    diagnostics: tuple[Diagnostic, ...] = ()
    safe_writes: int = 0
    undecided_writes: int = 0
    entry_points: int = 0
    entry_points_cut_short: int = 0
    entry_points_narrowed: int = 0
    limitations: tuple[Limitation, ...] = ()


def shown_path(path: Path) -> str:
    """Relative to the working directory, if it lies below it."""
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))
