"""Path patterns in .gitignore syntax, tied to the folder that they were written in."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class Patterns:
    """A malformed pattern raises ValueError, or is skipped as git skips it."""

    def __init__(self, folder: Path, lines: Iterable[str], skip_malformed: bool = False) -> None:
        # Slow to import, and many runs meet no pattern.
        from pathspec import GitIgnoreSpec

        patterns: list[Any] = []
        for line in lines:
            try:
                patterns += GitIgnoreSpec.from_lines([line]).patterns
            except (ValueError, re.error):
                if not skip_malformed:
                    raise ValueError(f"{line!r} is not a valid pattern") from None
        self._spec = GitIgnoreSpec(patterns)
        self._prefix = os.path.join(folder, "")

    @classmethod
    def typed_in_shell(cls, folder: Path, cwd: Path, patterns: Iterable[str]) -> "Patterns":
        """`./vendor`, `../vendor` and an absolute path mean what they would to the shell."""
        lines = []
        for pattern in patterns:
            path = Path(os.path.normpath(cwd / pattern))
            is_path = os.path.isabs(pattern) or pattern.startswith(("./", "../"))
            is_inside = is_path and path.is_relative_to(folder)
            lines.append(f"/{path.relative_to(folder).as_posix()}" if is_inside else pattern)
        return cls(folder, lines)

    def verdict(self, path: Path, is_folder: bool = False) -> bool | None:
        """True if the last matching pattern is plain, False if it is negated, None if none is."""
        relative = str(path).removeprefix(self._prefix)
        if relative == str(path):
            return None
        return self._spec.check_file(f"{relative}/" if is_folder else relative).include
