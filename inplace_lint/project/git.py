"""Asks git which files it tracks."""

import os
import subprocess
from pathlib import Path

# A repository's configuration may name a program for `fsmonitor`, and linting runs none.
_LIST_FILES = ("git", "-c", "core.fsmonitor=", "ls-files", "-z")
# git sets these for a hook, and they would be wrong in any other repository, such as a submodule.
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def tracked_paths(folder: Path) -> set[str]:
    """The tracked files below a folder, and the folders that hold them. Empty without git."""
    environment = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    try:
        listed = subprocess.run(
            _LIST_FILES, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return set()
    paths = {str(folder)}
    for name in os.fsdecode(listed.stdout).split("\0"):
        path = os.path.normpath(os.path.join(folder, name))
        while path not in paths:
            paths.add(path)
            path = os.path.dirname(path)
    return paths
