"""Path patterns in .gitignore syntax, tied to the folder that they were written in."""

import os
from collections.abc import Iterable
from pathlib import Path


class Patterns:
    """Raises ValueError for a malformed pattern."""

    def __init__(self, folder: Path, lines: Iterable[str]) -> None:
        # Slow to import, and many runs meet no pattern.
        from pathspec import GitIgnoreSpec

        self._prefix = os.path.join(folder, "")
        self._spec = GitIgnoreSpec.from_lines(lines)

    def verdict(self, path: Path, is_folder: bool = False) -> bool | None:
        """True if the last matching pattern is plain, False if it is negated, None if none is."""
        relative = str(path).removeprefix(self._prefix)
        if relative == str(path):
            return None
        return self._spec.check_file(f"{relative}/" if is_folder else relative).include
