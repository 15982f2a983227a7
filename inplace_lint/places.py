"""Where something stands in a file."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True, slots=True)
class Place:
    """A span of text. Lines count from 1, columns from 0 in code points; the end is exclusive."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
