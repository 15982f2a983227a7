"""Names files as a code host does: from the repository's root, with links resolved."""

import os
from pathlib import Path

from ...project.settings import is_repository


def repository_root() -> Path:
    here = Path.cwd()
    return next(filter(is_repository, (here, *here.parents)), here)


def hosted_path(path: Path, root: Path) -> Path:
    """Absolute only for a file outside the repository."""
    for spelling in (Path(os.path.realpath(path)), path):
        if spelling.is_relative_to(root):
            return spelling.relative_to(root)
    return path
