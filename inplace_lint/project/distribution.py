"""Tells a library, whose users are out of sight, from a project that holds all its callers."""

from pathlib import Path

from ..syntax.limits import UnreadableError
from .config_files import TOML, read_config
from .modules import Project

_PACKAGING_TABLES = ("project", "build-system")


def is_installed(project: Project, path: Path) -> bool:
    """Whether a file lies in a package with an installer's records beside it."""
    root = project.root_of(path)
    return any(
        name.endswith(".dist-info")
        for each in (root, root.parent)
        for name in project.names_in(each)
    )


def is_library(project: Project, path: Path) -> bool:
    return is_installed(project, path) or _is_installable(project, path)


def _is_installable(project: Project, path: Path) -> bool:
    """Whether a file lies in a package that its project declares a way to install."""
    root = project.root_of(path)
    names = project.names_in(root)
    if "__init__.py" not in project.names_in(path.parent):
        return False
    if "setup.py" in names or "pyproject.toml" not in names:
        return "setup.py" in names
    try:
        tables = read_config(project, root / "pyproject.toml", TOML).data
    except UnreadableError:
        return True
    return any(each in tables for each in _PACKAGING_TABLES)
