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

    def verdict(self, path: Path, is_folder: bool = False) -> bool | None:
        """True if the last matching pattern is plain, False if it is negated, None if none is."""
        relative = str(path).removeprefix(self._prefix)
        if relative == str(path):
            return None
        return self._spec.check_file(f"{relative}/" if is_folder else relative).include
